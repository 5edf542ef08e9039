"""What a call asks for: its columns picked out of `data`, checked against each other, and named."""

import difflib
import os
import sys
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from .convert import is_scalar, library_of
from .labelled import Dimensions, has_dimensions, strip_labels

_FRAME_LIBRARIES = ("pandas", "polars", "pyarrow")


class Request(NamedTuple):
    """The arguments that say which rows to fit, as the user gave them."""

    x: Any
    y: Any
    data: Any = None
    by: Any = None
    axis: Any = None
    weights: Any = None
    on: Any = None


class Names(NamedTuple):
    """What results need in order to answer in the caller's terms."""

    x: str = "x"
    y: str = "y"
    keys: tuple[str, ...] = ()
    series: tuple[str, ...] | None = None  # For a list of names as y.
    library: str | None = None
    dimensions: Dimensions | None = None  # For xarray input.


class Selection(NamedTuple):
    """A request's columns, each still in the user's own kind of array."""

    x: Any
    ys: list[Any]
    keys: list[Any]
    axis: int | None
    weights: Any
    on: Any
    names: Names
    index: Any = None  # The pandas index that the columns share.


def listed(names: Any) -> list[Any]:
    """`by` or `y` as a list of its names or columns."""
    return [] if names is None else list(names) if isinstance(names, list | tuple) else [names]


def column_names(request: Request) -> list[str]:
    """The distinct columns that a request uses, for sources that can only be read by name."""
    used = [*listed(request.x), *listed(request.y), *listed(request.by), *listed(request.weights)]
    if not all(isinstance(name, str) for name in used):
        raise TypeError("with this kind of data, x, y, by and weights must be column names")
    return list(dict.fromkeys(used))


def unknown_column(name: object, known: list[Any]) -> ValueError:
    close = difflib.get_close_matches(str(name), [str(column) for column in known], 1)
    shown = ", ".join(map(repr, known[:20])) + (", ..." if len(known) > 20 else "")
    return ValueError(f"no column {name!r}{f' (did you mean {close[0]!r}?)' if close else ''}; the columns are {shown}")


def is_table(data: object) -> bool:
    """Whether `data` holds its columns in memory."""
    if isinstance(data, Mapping) or (isinstance(data, np.ndarray) and data.dtype.names):
        return True
    kinds = {kind.__name__ for kind in type(data).__mro__}
    return library_of(data) in (*_FRAME_LIBRARIES, "xarray") and bool(kinds & {"DataFrame", "DataArray", "_Tabular"})


def _known_names(data: Any) -> list[Any]:
    if isinstance(data, np.ndarray):
        return list(data.dtype.names or ())
    if library_of(data) == "xarray":
        return [*getattr(data, "data_vars", ()), *data.coords]
    return list(data if isinstance(data, Mapping) else getattr(data, "column_names", None) or data.columns)


def _pick(data: Any, name: Any) -> Any:
    if not isinstance(name, str) and name not in _known_names(data):  # Some libraries would give that row.
        raise unknown_column(name, _known_names(data))
    try:
        column = data[name]
    except Exception:  # Each library has its own error for this.
        known = _known_names(data)
        if library_of(data) == "pandas" and name in data.index.names:
            return data.index.get_level_values(name)
        if name not in known:
            raise unknown_column(name, known) from None
        if known.count(name) == 1:
            raise
        column = None
    if column is None or type(column) is type(data) and library_of(data) == "pandas":
        raise ValueError(f"more than one column is named {name!r}")
    return column


def name_of(column: Any, default: str) -> str:
    name = getattr(column, "name", None)
    return name if isinstance(name, str) and name else default


def _resolve(data: Any, argument: Any, default: str) -> tuple[Any, str]:
    """A column and its name."""
    if data is not None and isinstance(argument, str | int):
        return _pick(data, argument), str(argument)
    if isinstance(argument, str):
        raise ValueError(f"{argument!r} names a column, so pass the table as data=")
    return argument, name_of(argument, default)


def _is_name_list(argument: Any, data: Any) -> bool:
    if not isinstance(argument, list | tuple) or data is None or not argument:
        return False
    return all(isinstance(name, str) for name in argument) or (len(argument) < 4096 and _all_known(argument, data))


def _all_known(names: Any, data: Any) -> bool:
    known = _known_names(data)
    return all(isinstance(name, str | int) and name in known for name in names)


def _key_arguments(by: Any, data: Any) -> list[Any]:
    if by is None:
        return []
    if isinstance(by, list | tuple) and not by and data is not None:
        raise ValueError("by is empty: name at least one key column, or leave it out")
    if library_of(by) in _FRAME_LIBRARIES:
        if len(getattr(by, "shape", ())) == 2 and by.shape[1]:
            return [_pick(by, name) for name in _known_names(by)]
        if hasattr(type(by), "levels"):  # A pandas MultiIndex.
            return [by.get_level_values(level) for level in range(by.nlevels)]
    # Without data, a list is one column, unless its items are columns themselves.
    several = isinstance(by, list | tuple) and len(by) and not (is_scalar(by[0]) and is_scalar(by[-1]))
    return list(by) if several or _is_name_list(by, data) else [by]


def _shared_index(columns: list[Any]) -> Any:
    pandas = sys.modules.get("pandas")
    indexes = [c.index for c in columns if isinstance(c, pandas.Series | pandas.DataFrame)] if pandas else []
    for index in indexes[1:]:
        if len(index) == len(indexes[0]) and not index.equals(indexes[0]):
            raise ValueError(
                "these pandas columns have different indexes, so pairing them by label and by position would "
                "differ: align them first, or pass .to_numpy() to pair by position"
            )
    return indexes[0] if indexes else None


def _holds_times(index: Any) -> bool:
    return index.dtype.kind in "mM" or index.inferred_type in ("date", "datetime", "period", "timedelta")


def select(request: Request) -> Selection:
    data = request.data
    if data is None and library_of(request.y) == "xarray" and is_table(request.y):
        data = request.y  # Its coordinates can then be named.
    if data is not None and not is_table(data):
        kind = f"{library_of(data)} {type(data).__name__}".removeprefix("builtins ")
        kind = "path" if isinstance(data, str | os.PathLike) else kind
        raise TypeError(f"data must be a table in memory here, but found a {kind}: read, collect or compute it first")
    x, x_name = _resolve(data, request.x, "x")
    several = _is_name_list(request.y, data)
    ys = [_resolve(data, y, "y") for y in (request.y if several else [request.y])]
    by = _key_arguments(request.by, data)
    keys = [_resolve(data, key, "key" if len(by) == 1 else f"key_{i}") for i, key in enumerate(by)]
    columns = [x, _resolve(data, request.weights, "")[0], _resolve(data, request.on, "")[0]]
    columns += [column for column, _ in ys + keys]
    libraries = [library_of(value) for value in (data, *columns[3:], x) if value is not None]
    index, axis, dimensions = _shared_index(columns), request.axis, None
    if x is None and index is not None and _holds_times(index):
        raise ValueError("x=None counts rows, but y has a date index: pass it as x, as in fit(y.index, y)")
    if "xarray" in libraries and has_dimensions(columns):
        columns, axis, dimensions = strip_labels(columns, axis, len(keys))
    if axis is not None and (isinstance(axis, bool) or not hasattr(axis, "__index__")):
        raise ValueError(f"axis must be an integer, or a dimension's name for xarray input; found {axis!r}")
    names = Names(
        x_name,
        "y" if several else ys[0][1],
        tuple(name for _, name in keys),
        tuple(name for _, name in ys) if several else None,
        next((library for library in libraries if library in _FRAME_LIBRARIES), None),
        dimensions,
    )
    x, weights, on = columns[:3]
    return Selection(x, columns[3 : 3 + len(ys)], columns[3 + len(ys) :], axis, weights, on, names, index)
