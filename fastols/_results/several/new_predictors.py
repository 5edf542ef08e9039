"""The x of new rows for a fit of several predictors, in any of its forms, as a dict in the fit's order."""

from collections.abc import Mapping
from typing import Any

from ..._columns.libraries import library_of
from ..._columns.pairing import rank_of
from ..._columns.predictors import NamedColumns, default_predictor_names, in_order, matrix_columns, with_listed_names
from ..._columns.resolving import is_name_list, name_of
from ..._columns.tables import is_frame, known_names


def _as_row(x: Any, predictors: tuple[str, ...]) -> Any:
    """One labelled row, such as `df.iloc[0]` or a named tuple, as a dict. Anything else stays as it is."""
    if isinstance(x, tuple) and hasattr(x, "_fields"):
        values = dict(zip(x._fields, x))
        return values if not values.keys().isdisjoint(predictors) else tuple(x)
    library = library_of(x)
    if library not in ("pandas", "xarray") or rank_of(x) != 1 or not hasattr(type(x), "attrs"):
        return x
    labels = x.get_index(x.dims[0]) if library == "xarray" else x.index
    are_positions = labels.dtype.kind in "iu" and not all(name.isdigit() for name in predictors)
    return x if are_positions else dict(zip(labels, x.to_numpy()))


def _given(x: Any, y: Any, data: Any, predictors: tuple[str, ...]) -> NamedColumns:
    """Each column or single value with its name, in the fit's order if all its predictors are named.

    Those that have no name are named like a matrix's columns.
    """
    x = with_listed_names(x, data)
    if library_of(x) == "xarray" and isinstance(x, Mapping) and set(predictors) <= set(known_names(x)):
        return [(name, x[name]) for name in predictors]  # A Dataset's coordinates count too.
    if len(predictors) > 1:
        x = _as_row(x, predictors)
    x = in_order(x, data, predictors, surplus=not isinstance(x, list | tuple))
    if isinstance(x, Mapping):
        return [(str(name), column) for name, column in x.items()]
    if is_name_list(x, data):
        return [(str(name), name) for name in x]
    if columns := matrix_columns(x, y):
        return columns
    is_one_row = rank_of(x) == 1 and len(x) == len(predictors) > 1
    if is_one_row and name_of(x) not in predictors:  # One predictor's column may happen to be as long.
        return list(zip(default_predictor_names(len(x)), x.to_numpy() if library_of(x) == "xarray" else x))
    name = x if isinstance(x, str) and data is not None else known_names(x)[0] if is_frame(x) else "x0"
    return [] if x is None else [(str(name), x)]


def by_predictor(x: Any, y: Any, data: Any, predictors: tuple[str, ...]) -> dict[str, Any]:
    """Names are matched. Without any on either side, positions are."""
    given = _given(x.to_native() if library_of(x) == "narwhals" else x, y, data, predictors)
    names = tuple(name for name, _ in given)
    unnamed = default_predictor_names(len(names))
    if names == predictors or (len(names) == len(predictors) and unnamed in (names, predictors)):
        return {name: column for name, (_, column) in zip(predictors, given)}
    found = f"{len(names)} column{'s' * (len(names) != 1)}" if names == unnamed else names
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
