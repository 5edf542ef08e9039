"""NumPy arrays as raw memory."""

import ctypes
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from .decorators import inline
from .lanes import WIDTH
from .structs import struct_at

_OBJECT_HEADER = object.__basicsize__


class ArrayObject(NamedTuple):
    """How NumPy's `PyArrayObject` goes on after Python's header."""

    data: int
    ndim: int  # A C int, so only the low half is meaningful.
    shape: int  # This and `strides` are the addresses of one int64 for each dimension.
    strides: int


@inline
def array_object(array_id: int) -> ArrayObject:
    """In a kernel, the array with this `id`. The caller must hold the array."""
    return struct_at(ArrayObject, array_id + _OBJECT_HEADER, 0)


def address_of(array: NDArray) -> int:
    """Like `array.ctypes.data`, ten times faster."""
    return ctypes.c_int64.from_address(id(array) + _OBJECT_HEADER).value


def aligned(count: int, allocate: Callable[[int], NDArray] = np.empty) -> NDArray:
    """Floats that start on a cache line."""
    floats = allocate(count + WIDTH)
    return floats[-address_of(floats) // 8 % WIDTH :][:count]


def check_array_layout(header: int = _OBJECT_HEADER) -> None:
    """Refuse an interpreter or a NumPy whose arrays are not laid out as `ArrayObject` says."""
    probe = np.zeros((3, 5))[:, ::2]
    found = ArrayObject(*(ctypes.c_int64 * 4).from_address(id(probe) + header))
    # The addresses are followed only once the words before them have proved right.
    if found.data == probe.ctypes.data and found.ndim & 0xFFFFFFFF == probe.ndim:
        shape, strides = (tuple((ctypes.c_int64 * 2).from_address(at)) for at in (found.shape, found.strides))
        if shape == probe.shape and strides == probe.strides:
            return
    raise ImportError(f"fastols cannot read the arrays of NumPy {np.__version__} here: it needs 64-bit CPython")


check_array_layout()
