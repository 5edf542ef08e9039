"""Any array-like as `Values`, and those as numbers or as keys. Every path reads its columns through here."""

import array
from collections.abc import Sequence
from typing import Any

import numpy as np

from .._extras import require
from .calendars import from_cftime
from .column import PAIR, Column, converter, viewed
from .frame_arrays import frame_array
from .libraries import library_of, refuse_gpu
from .pandas_columns import from_pandas
from .polars_columns import from_polars
from .pyarrow_columns import arrow_objects, from_pyarrow
from .scalars import typed
from .stacking import stacked
from .tables import column_at, is_frame, known_names
from .text import decimals_as_text
from .values import Objects, Values, from_array, from_sequence, numeric_column

_READERS = {"pandas": from_pandas, "polars": from_polars, "pyarrow": from_pyarrow}


def _unwrapped(value: Any) -> Any:
    """What a wrapper holds, in a form that has a reader. `np.asarray` would drop its masks, zones or categories."""
    library = library_of(value)
    if library == "xarray":
        return _unwrapped(value.data)
    if library == "dask":
        return value.compute()
    if library == "narwhals":
        return value.to_native()
    if library in (*_READERS, "numpy", "builtins"):
        return value
    refuse_gpu(value)
    if library == "torch":
        return value.detach().numpy()
    if hasattr(type(value), "__arrow_c_stream__") or hasattr(type(value), "__arrow_c_array__"):
        pyarrow = require("pyarrow", f"reading a {type(value).__name__}")
        is_stream = hasattr(type(value), "__arrow_c_stream__")
        return pyarrow.chunked_array(value) if is_stream else pyarrow.array(value)
    return list(value) if isinstance(value, Sequence) and not isinstance(value, array.array) else value


def _kind(column: Column) -> str:
    if column.dtype.kind != "M":
        return "durations" if column.dtype.kind == "m" else "numbers"
    return "dates with a time zone" if column.zone else f"{column.calendar} dates" if column.calendar else "dates"


def _from_frame(frame: Any) -> Values:
    length, width = frame.shape
    if width == 1:
        values = as_values(column_at(frame, 0))
        column = as_column(values)
        return values if column is None else viewed(column, (length, 1), [0, None])
    whole = frame_array(frame) if width else np.asarray(frame)
    if whole is not None:
        return from_array(whole)
    columns = []
    for position, name in enumerate(known_names(frame)):
        column = as_column(as_values(column_at(frame, position)))
        if column is None:
            raise TypeError(f"the frame's column {name!r} holds text or categories: select only its numbers")
        columns.append(column)
        kind, first_kind = _kind(column), _kind(columns[0])
        if kind != first_kind:
            raise TypeError(f"the frame's column {name!r} holds {kind}, but its first holds {first_kind}")
    return stacked(columns)


def as_values(value: Any) -> Values:
    if type(value) is np.ndarray:
        return from_array(value)
    if isinstance(value, Column):  # A source has read it already.
        return value
    value = _unwrapped(value)
    if isinstance(value, list | tuple):
        return from_sequence(value)
    library = library_of(value)
    if library in _READERS and hasattr(value, "__len__"):
        return _from_frame(value) if is_frame(value) else _READERS[library](value)
    if hasattr(value, "__iter__") and not hasattr(value, "__len__") and not hasattr(value, "__array__"):
        raise TypeError(f"expected an array or a list, found a {type(value).__name__}: pass chunks to Accumulator")
    array = np.asanyarray(value)  # Unlike `asarray`, it keeps the mask that a netCDF variable, say, comes with.
    mask = None if array.dtype.names else getattr(array, "mask", None)
    return from_array(np.asarray(array), mask if isinstance(mask, np.ndarray) else None)


def _objects_of(column: Any) -> list[Any]:
    library = library_of(column)
    if library == "pyarrow":
        return arrow_objects(column)
    if library == "polars":
        return column.to_list()
    return (column if library == "pandas" else np.asanyarray(column)).tolist()


def as_keys(value: Any) -> Values:
    """As `as_values`, for grouping. Kernels cannot number pairs, or half and long floats: those become objects."""
    value = value if type(value) is np.ndarray else _unwrapped(value)
    if is_frame(value) and value.shape[1] == 1:
        value = column_at(value, 0)
    elif isinstance(value, np.ndarray) and value.shape[1:] == (1,):
        value = value[:, 0]
    values = as_values(value)
    if isinstance(values, Objects) and values.shape[1:] == (1,):
        return Objects(values.shape[:1], values.items[:, 0])
    if not isinstance(values, Column) or len(values.shape) != 1:
        return values
    if values.dtype == PAIR and values.convert != converter(PAIR)[0]:
        return decimals_as_text(values)
    if values.dtype == PAIR or (values.dtype.kind == "f" and values.dtype.itemsize not in (4, 8)):
        return from_sequence(_objects_of(value))
    return values


def as_column(values: Values) -> Column | None:
    """Values as numbers or times, or None if they are text or categories."""
    if isinstance(values, Column):
        return values
    if not isinstance(values, Objects) or any(isinstance(item, str | bytes) for item in values.items.flat[:16]):
        return None
    labels = typed(values.items.ravel().tolist())
    family = labels.family()
    if family in ("text", "bytes", "Interval"):
        return None
    missing = None if labels.missing is None else labels.missing.reshape(values.shape)
    if family != "cftime":
        return numeric_column(labels.values.reshape(values.shape), missing, labels.zone)
    dates = np.full(values.shape, np.datetime64("NaT", "us"))
    dates[np.ones(values.shape, bool) if missing is None else ~missing], calendar = from_cftime(labels.present())
    return numeric_column(dates)._replace(calendar=calendar)
