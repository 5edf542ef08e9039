"""Described columns that belong to no array, and are pointed at each call's."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._columns.column import Column
from .._columns.reading import ColumnStruct
from .._compile.arrays import array_object
from .._compile.decorators import inline, kernel
from .._compile.memory import pointer
from .._compile.structs import struct_at


@inline
def _point(column: int, array_id: int) -> None:
    if column:
        items = struct_at(ColumnStruct, column, 0).values
        array = array_object(array_id)
        items.address = array.data
        if array.ndim & 0xFFFFFFFF == 1:  # The strides of other arrays are part of the signature.
            items.stride = pointer(array.strides, np.int64)[0]


@kernel
def point_columns(columns: NDArray, x: int, y: int, weights: int, keys: int) -> None:
    """Point the structs at the addresses `columns`, where those aren't 0, at the arrays with these ids."""
    _point(columns[0], x)
    _point(columns[1], y)
    _point(columns[2], weights)
    _point(columns[3], keys)


def stand_in(array: Any, length: int | None = None) -> Any:
    """Zeros with an array's signature, so that nothing prepared refers to the caller's memory.

    For an array of several dimensions it only pretends to have those strides, and must never be read.
    """
    if array is None:
        return None
    if array.ndim == 1:
        return np.zeros(len(array) if length is None else length, array.dtype)
    return np.lib.stride_tricks.as_strided(np.zeros(1, array.dtype), array.shape, array.strides, writeable=False)


def reads_in_place(column: Column | None, array: Any) -> bool:
    """Whether a column is the array itself, and not a conversion of it."""
    return array is None or (column is not None and column.values.owner is array)
