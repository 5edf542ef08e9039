"""A frame of numbers as one NumPy array, by its own library. Reading its columns one by one costs 50 µs each."""

import contextlib
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .libraries import library_of

_EXACT_BELOW = 2.0**53
# A list of names is read as a frame if it is long, and its columns short: that may copy them, and for long columns the
# copy would cost more than it saves. Benchmark: "series, 3,000 named columns".
_FEWEST_NAMES = 32
_MOST_ROWS = 1 << 14


def _if_exact(array: NDArray) -> NDArray | None:
    """An array that came from integers, unless it may have rounded some."""
    if array.dtype.kind != "f":
        return array if array.dtype.kind in "iu" else None
    largest = max(np.fmax.reduce(array, None, initial=0), -np.fmin.reduce(array, None, initial=0))
    return array if largest < _EXACT_BELOW else None


def _pandas_array(frame: Any) -> NDArray | None:
    dtypes = set(frame.dtypes.values)
    floats = all(dtype.kind == "f" for dtype in dtypes)
    if all(isinstance(dtype, np.dtype) for dtype in dtypes) and (len(dtypes) == 1 or floats):
        return np.asarray(frame)
    if not all(dtype.kind in "iuf" and getattr(dtype, "itemsize", 16) <= 8 for dtype in dtypes):
        return None
    array = frame.to_numpy(np.float64, na_value=np.nan)
    return array if floats else _if_exact(array)


def _polars_array(frame: Any) -> NDArray | None:
    dtypes = set(frame.dtypes)
    if all(dtype.is_float() for dtype in dtypes):
        return frame.to_numpy()
    if not all(dtype.is_float() or (dtype.is_integer() and "128" not in str(dtype)) for dtype in dtypes):
        return None
    # Its common type for signed and unsigned integers may be one that NumPy lacks.
    return _if_exact(frame.to_numpy()) if all(str(dtype) != "UInt64" for dtype in dtypes) else None


def _arrow_array(table: Any) -> NDArray | None:
    """Fields with metadata may be of an extension type, whose numbers stand for something else."""
    if not table.num_rows or not all(
        str(field.type) in ("double", "float") and not field.metadata for field in table.schema
    ):
        return None
    batch = table.combine_chunks().to_batches()[0] if hasattr(table, "combine_chunks") else table
    return batch.to_tensor(null_to_nan=True, row_major=False).to_numpy()


_READERS = {"pandas": _pandas_array, "polars": _polars_array, "pyarrow": _arrow_array}


def frame_array(frame: Any) -> NDArray | None:
    """The frame's values, with NaN for missing ones; or None if an array would not hold all of their meaning."""
    return _READERS[library_of(frame)](frame)


def named_array(data: Any, names: Any) -> NDArray | None:
    """Many short columns of numbers, by name, as the columns of one array. None leaves them to be read one by one."""
    library = library_of(data)
    if (
        type(names) is not list
        or len(names) < _FEWEST_NAMES
        or library not in _READERS
        or set(map(type, names)) != {str}
    ):
        return None
    if not hasattr(data, "shape") or len(data.shape) != 2 or data.shape[0] > _MOST_ROWS:
        return None
    with contextlib.suppress(Exception):  # Each library has its own error for a name that is unknown or repeated.
        frame = data.select(names) if library == "pyarrow" else data[names]
        array = frame_array(frame) if frame.shape[1] == len(names) else None
        return array if array is not None and array.dtype.kind in "biuf" else None
    return None
