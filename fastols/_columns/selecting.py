"""From a `Request` to a `Selection`: its columns picked out of `data`, named, and checked against each other."""

import os
import sys
from typing import Any

import numpy as np

from .labelled import check_aligned, frame_dimensions, has_dimensions, strip_labels
from .libraries import FRAME_LIBRARIES, is_lazy, library_of
from .pairing import LABELLED_LIBRARIES, holds_times, is_dask_frame, rank_of, shared_labels
from .predictors import Predictors, is_wide
from .request import KeyColumns, Names, Request, Selection, columns_of, with_columns, with_table
from .resolving import is_name_list, resolve, resolve_keys, resolve_predictors
from .tables import is_table


def _checked_table(data: Any) -> Any:
    if data is None or is_table(data):
        return data
    kind = f"{library_of(data)} {type(data).__name__}".removeprefix("builtins ")
    kind = "path" if isinstance(data, str | os.PathLike) else kind
    raise TypeError(f"data must be a table in memory here, but found a {kind}: read, collect or compute it first")


def _computed(selection: Selection) -> Selection:
    """With Dask's columns in memory, from one pass over what they share."""
    columns = columns_of(selection)
    lazy = [i for i, column in enumerate(columns) if is_lazy(column)]
    if lazy:
        for i, column in zip(lazy, sys.modules["dask"].compute(*(columns[i] for i in lazy))):
            columns[i] = column
    return with_columns(selection, columns)


def _units(columns: list[Any]) -> str | None:
    """The `units` attribute of xarray columns, if all have the same."""
    units = {column.attrs.get("units") if library_of(column) == "xarray" else None for column in columns}
    (only, *others) = units
    return only if isinstance(only, str) and not others else None


def _without_xarray(selection: Selection, aligned: bool) -> Selection:
    """The columns are known to be `aligned` if one xarray object holds them all."""
    columns = columns_of(selection)
    names = selection.names._replace(x_units=_units([selection.x]), y_units=_units(selection.ys))
    if names.predictors:
        names = names._replace(predictor_units=tuple(_units([x]) for x in selection.xs))
    if not has_dimensions(columns):
        return selection._replace(names=names)
    if not aligned:
        check_aligned(columns)
    columns, axis, dimensions, labels = strip_labels(columns, [*selection.ys, *columns], selection.axis)
    if selection.x is None and (name := dimensions.axis_coordinate()):
        raise ValueError(
            f"x=None counts positions, but {dimensions.axis!r} has a coordinate: pass it, as in fit(y[{name!r}], y)"
        )
    selection = with_columns(selection, columns)
    return selection._replace(axis=axis, names=names._replace(dimensions=dimensions), labels=labels)


def _paired(selection: Selection, weights_role: str) -> Selection:
    """With the labels that its columns share, once those are seen to agree."""
    x, ys, keys, axis, weights, on, names, known, key_roles = selection
    if axis is None and any(map(is_wide, ys)):
        axis = 0
    rank = max(1, *map(rank_of, [*ys, *selection.xs, weights]))
    if not -rank <= (axis or 0) < rank:  # That is refused with the shapes.
        return selection
    position = (axis or 0) % rank
    xs = zip(names.x_roles, selection.xs)
    roles = [*(("y", y) for y in ys), *xs, (weights_role, weights), ("on", on), *zip(key_roles, keys)]
    labels = shared_labels(roles, position, rank, known)
    if x is None and position in labels and holds_times(labels[position]):
        raise ValueError(
            "x=None counts rows, but y has a date index along them: pass its dates as x, as in fit(y.index, y), or "
            "y.index.get_level_values(level) for a MultiIndex, or pd.to_datetime(y.columns) with axis=1"
        )
    if axis is not None and not names.dimensions:
        longest = _longest_axes([*ys, *selection.xs, weights], rank)
        series = {at: index for at, index in labels.items() if len(index) > 1 or longest[at] == 1}
        dimensions = frame_dimensions(series, position, rank, "column" if names.series else "series")
        names = names._replace(dimensions=dimensions)
    return selection._replace(axis=axis, names=names, labels=labels)


def _longest_axes(columns: list[Any], rank: int) -> list[int]:
    """The inputs' common length along each axis, as far as those of two or more dimensions show it."""
    longest = [1] * rank
    for column in columns:
        if rank_of(column) > 1:
            shape = (2, len(column.columns)) if is_dask_frame(column) else np.shape(column)
            for at, length in enumerate(shape, rank - len(shape)):
                longest[at] = max(longest[at], length)
    return longest


def select(request: Request, lazy: bool = False, splits: bool = True) -> Selection:
    """Dask's columns are computed, unless they are to stay `lazy`.

    Unless it `splits`, a frame or a matrix as x is one predictor even without an axis.
    """
    request = with_table(request)
    data = _checked_table(request.data)
    predictors = dict(resolve_predictors(request, data, splits))
    x, x_name = (
        (Predictors(tuple(predictors.values())), " + ".join(predictors)) if predictors else resolve(data, request.x)
    )
    several = is_name_list(request.y, data)
    ys, y_names = zip(*(resolve(data, y) for y in (request.y if several else [request.y])))
    keys, key_names = resolve_keys(request.by, data)
    weights, _ = resolve(data, request.weights)
    on, _ = resolve(data, request.on)
    libraries = [
        library_of(value) for value in (data, *ys, *keys, x, *predictors.values(), weights, on) if value is not None
    ]
    names = Names(
        x=x_name or "x",
        y="y" if several else y_names[0] or "y",
        keys=key_names,
        series=y_names if several else None,
        library=next((library for library in libraries if library in FRAME_LIBRARIES), None),
        named=bool(x_name and y_names[0] and not several and not predictors),
        predictors=tuple(predictors),
        predictor_units=(None,) * len(predictors),
    )
    other_roles = request.by.roles if isinstance(request.by, KeyColumns) else ()
    key_roles = ("by",) * (len(keys) - len(other_roles)) + other_roles
    selection = Selection(x, list(ys), keys, request.axis, weights, on, names, key_roles=key_roles)
    is_labelled = not LABELLED_LIBRARIES.isdisjoint(libraries)
    if is_labelled and not lazy and "dask" in sys.modules:
        selection = _computed(selection)
    if "xarray" in libraries:
        arguments = (request.x, request.y, request.by, request.weights, request.on)
        all_named = all(argument is None or isinstance(argument, str) for argument in arguments)
        selection = _without_xarray(selection, aligned=all_named and library_of(data) == "xarray")
    axis = selection.axis
    if axis is not None and (isinstance(axis, bool) or not hasattr(axis, "__index__")):
        raise ValueError(f"axis must be an integer, or a dimension's name for xarray input; found {axis!r}")
    return _paired(selection, request.weights_role) if is_labelled else selection
