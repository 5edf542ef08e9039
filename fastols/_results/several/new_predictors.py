"""The x of new rows for a fit of several predictors, in any of its forms, as a dict in the fit's order."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from ..._columns.libraries import library_of
from ..._columns.pairing import rank_of
from ..._columns.predictors import default_predictor_names, in_order, matrix_columns, with_listed_names
from ..._columns.request import is_name_list
from ..._columns.tables import is_frame, known_names


def _given(x: Any, y: Any, data: Any, predictors: tuple[str, ...]) -> list[tuple[str, Any]]:
    """Each column or single value with its name. Those that have none are named like a matrix's columns."""
    x = with_listed_names(x, data)
    library = library_of(x)
    if library == "xarray" and isinstance(x, Mapping) and set(predictors) <= set(known_names(x)):
        return [(name, x[name]) for name in predictors]  # A Dataset's coordinates count too.
    if library in ("pandas", "xarray") and rank_of(x) == 1 and len(predictors) > 1:  # One row of a frame.
        labels = x.get_index(x.dims[0]) if library == "xarray" else getattr(x, "index", np.arange(0))
        x = list(x.to_numpy()) if labels.dtype.kind in "iu" else dict(zip(labels, x.to_numpy()))
    x = in_order(x, data, predictors, surplus=not isinstance(x, list | tuple))
    if isinstance(x, Mapping):
        return [(str(name), column) for name, column in x.items()]
    if is_name_list(x, data):
        return [(str(name), name) for name in x]
    if columns := matrix_columns(x, y):
        return columns
    if rank_of(x) == 1 and len(x) == len(predictors) > 1:
        return list(zip(default_predictor_names(len(x)), x))
    name = x if isinstance(x, str) and data is not None else known_names(x)[0] if is_frame(x) else "x0"
    return [] if x is None else [(str(name), x)]


def by_predictor(x: Any, y: Any, data: Any, predictors: tuple[str, ...]) -> dict[str, Any]:
    """Names are matched. Without any on either side, positions are."""
    given = _given(x.to_native() if library_of(x) == "narwhals" else x, y, data, predictors)
    names = tuple(name for name, _ in given)
    if sorted(names) == sorted(predictors):
        return {name: dict(given)[name] for name in predictors}
    if len(names) == len(predictors) and default_predictor_names(len(names)) in (names, predictors):
        return {name: column for name, (_, column) in zip(predictors, given)}
    found = f"{len(names)} column{'s' * (len(names) != 1)}" if names == default_predictor_names(len(names)) else names
    raise ValueError(
        f"this fit's predictors are {predictors}, but x has {found}: pass them by name, or as an array with a column "
        "for each"
    )


def by_name(values: Any, predictors: tuple[str, ...], what: str) -> Any:
    """A dict or a Series with a value for each predictor, as a list in their order. Anything else stays as it is."""
    if not isinstance(values, Mapping) and not (library_of(values) == "pandas" and rank_of(values) == 1):
        return values
    named = {str(name): value for name, value in values.items()}
    if named.keys() != set(predictors):
        raise ValueError(f"{what} must have a value for each of the predictors {predictors}, found {tuple(named)}")
    return [named[name] for name in predictors]
