"""Arrow arrays to and from NumPy and lists.

PyArrow's own conversions import pandas. That takes longer than reading most files, and fails while Python exits.
"""

import functools
from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..._extras import require

_PROBE_ROWS = 256


@functools.cache
def pyarrow(module: str = "") -> Any:
    return require(f"pyarrow.{module}".rstrip("."), "reading files and streams")


def from_numpy(values: NDArray) -> Any:
    """For contiguous numbers and times. Nothing is copied."""
    arrow = pyarrow()
    buffers = [None, arrow.py_buffer(values.view(np.uint8))]
    return arrow.Array.from_buffers(arrow.from_numpy_dtype(values.dtype), len(values), buffers)


def from_texts(texts: Iterable[str | None]) -> Any:
    arrow = pyarrow()
    texts = list(texts)
    encoded = [(text or "").encode(errors="backslashreplace") for text in texts]
    present = np.packbits(np.array([text is not None for text in texts], bool), bitorder="little")
    offsets = np.cumsum([0, *map(len, encoded)], dtype=np.int32)
    buffers = [arrow.py_buffer(part) for part in (present, offsets, b"".join(encoded))]
    return arrow.Array.from_buffers(arrow.string(), len(texts), buffers)


def to_numpy(array: Any, dtype: Any) -> NDArray:
    """A view of an array of fixed width. What stands under a null means nothing."""
    return np.frombuffer(array.buffers()[1] or b"", dtype)[array.offset :][: len(array)]


def to_flags(booleans: Any) -> NDArray:
    """True where the array is true and not null."""
    flags = to_numpy(booleans.cast("uint8"), bool)
    return flags & to_flags(booleans.is_valid()) if booleans.null_count else flags


def to_floats(array: Any) -> NDArray:
    """A float64 array's values, with NaN for nulls."""
    values = to_numpy(array, np.float64)
    return np.where(to_flags(array.is_valid()), values, np.nan) if array.null_count else values


def text_bytes(array: Any) -> tuple[NDArray, NDArray]:
    """The offsets of a string or binary array, counted from 0, and the bytes that they index."""
    _, offset_buffer, data = array.buffers()
    offsets = np.frombuffer(offset_buffer, np.int32, len(array) + 1, 4 * array.offset)
    first, last = offsets[0], offsets[-1]
    return offsets - first if first else offsets, np.frombuffer(data or b"", np.uint8)[first:last]


def nulled(array: Any, booleans: Any) -> Any:
    """The array, with nulls where `booleans` is true."""
    null = pyarrow().nulls(1, array.type)[0]
    return pyarrow("compute").if_else(booleans, null, array)


def cast_or_none(array: Any, kind: Any) -> Any:
    """None if any value is not of this kind."""
    try:
        if len(array) > 16 * _PROBE_ROWS:  # A cast that fails on many values is slow, so a few are tried first.
            array[:_PROBE_ROWS].cast(kind)
        return array.cast(kind)
    except pyarrow().ArrowInvalid:
        return None
