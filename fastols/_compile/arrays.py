"""NumPy arrays as raw memory."""

import ctypes
from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from .lanes import WIDTH
from .memory import ARRAY_FIELDS


def aligned(count: int, allocate: Callable[[int], NDArray] = np.empty) -> NDArray:
    """Floats that start on a cache line."""
    floats = allocate(count + WIDTH)
    return floats[-address_of(floats) // 8 % WIDTH :][:count]


def address_of(array: NDArray) -> int:
    """Like `array.ctypes.data`, ten times faster: the data pointer opens NumPy's C struct."""
    return ctypes.c_void_p.from_address(id(array) + ARRAY_FIELDS).value or 0
