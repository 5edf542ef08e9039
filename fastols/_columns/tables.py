"""Tables in memory: which objects are one, the names that they hold, and a column by its name."""

import difflib
import functools
import sys
from collections.abc import Mapping
from typing import Any

import numpy as np

from .libraries import FRAME_LIBRARIES, library_of
from .pyarrow_columns import arrow_column


@functools.lru_cache(256)
def _is_frame_class(cls: type) -> bool:
    frames = {"pandas": ["DataFrame"], "polars": ["DataFrame"], "pyarrow": ["Table", "RecordBatch"]}
    loaded = [(sys.modules[library], names) for library, names in frames.items() if library in sys.modules]
    return any(issubclass(cls, getattr(module, name)) for module, names in loaded for name in names)


def is_frame(value: Any) -> bool:
    """Whether this is a table of pandas, Polars or PyArrow that holds its rows in memory."""
    return library_of(value) in FRAME_LIBRARIES and _is_frame_class(value.__class__)


def is_table(data: object) -> bool:
    """Whether `data` holds named columns in memory."""
    if is_frame(data) or isinstance(data, Mapping):
        return True
    if isinstance(data, np.ndarray):
        return bool(data.dtype.names)
    return library_of(data) == "xarray" and hasattr(type(data), "coords")


def known_names(data: Any) -> list[Any]:
    if isinstance(data, np.ndarray):
        return list(data.dtype.names or ())
    library = library_of(data)
    if library == "xarray":
        return [*getattr(data, "data_vars", ()), *data.coords]
    if library == "pyarrow":
        return data.column_names
    return list(data if isinstance(data, Mapping) else data.columns)


def has_column(data: Any, name: Any) -> bool:
    try:
        return name in set(known_names(data))
    except TypeError:  # It has no hash, as a tuple of arrays hasn't.
        return False


def unknown_column(name: object, known: list[Any]) -> ValueError:
    close = difflib.get_close_matches(str(name), [str(column) for column in known], 1)
    shown = ", ".join(map(repr, known[:20])) + (", ..." if len(known) > 20 else "")
    return ValueError(f"no column {name!r}{f' (did you mean {close[0]!r}?)' if close else ''}; the columns are {shown}")


def column_at(frame: Any, position: int) -> Any:
    library = library_of(frame)
    if library == "pyarrow":
        return arrow_column(frame, position)
    return frame.to_series(position) if library == "polars" else frame.iloc[:, position]


def column_named(data: Any, name: Any) -> Any:
    """A column, or a level of a pandas index. In a mapping, None stands for a name that is ambiguous."""
    library = library_of(data)
    if not isinstance(name, str) and not has_column(data, name):  # Some libraries would give that row.
        raise unknown_column(name, known_names(data))
    try:
        column = arrow_column(data, name) if library == "pyarrow" else data[name]
    except Exception:  # Each library has its own error for this.
        known = known_names(data)
        if library == "pandas" and name in data.index.names and name not in known:
            return data.index.get_level_values(name)
        if name not in known:
            raise unknown_column(name, known) from None
        if known.count(name) == 1:
            raise
        column = None
    if library == "pandas" and is_frame(column) and not has_column(data, name):
        raise unknown_column(name, known_names(data))  # It is only the first level of several names.
    if column is None or (library == "pandas" and is_frame(column)):
        raise ValueError(f"more than one column is named {name!r}")
    return column


def cut(column: Any, index: tuple[slice, ...]) -> Any:
    """Part of a column or a frame, in its own type, so that it keeps its meaning."""
    library = library_of(column)
    if hasattr(column, "iloc"):
        return column.iloc[index if len(index) > 1 else index[0]]
    if library == "pyarrow" and index:
        part = column.select(range(column.num_columns)[index[1]]) if is_frame(column) else column
        # A slice would take its parent's whole buffers along when pickled.
        return part.take(np.arange(*index[0].indices(len(column))))
    if len(index) == 1:
        return column[index[0]]
    if index and isinstance(column, list | tuple):
        return [cut(row, index[1:]) for row in column[index[0]]]
    return column[index] if index else column
