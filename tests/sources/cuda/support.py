"""Arrays on a GPU if there is one, and on Numba's simulator otherwise. Import this before `numba.cuda`."""

import ctypes
import importlib.util
import os

import numba
import numpy as np
import pytest


def _has_gpu():
    try:
        driver, count = ctypes.CDLL("nvcuda.dll" if os.name == "nt" else "libcuda.so.1"), ctypes.c_int()
    except OSError:
        return False
    return driver.cuInit(0) == 0 and driver.cuDeviceGetCount(ctypes.byref(count)) == 0 and count.value > 0


HAS_COMPILER = importlib.util.find_spec("numba_cuda") is not None
SIMULATED = bool(numba.config.ENABLE_CUDASIM) or not (HAS_COMPILER and _has_gpu())
if SIMULATED:
    os.environ["NUMBA_ENABLE_CUDASIM"] = "1"
    numba.config.reload_config()

from numba import cuda  # noqa: E402

# Simulated threads compute with NumPy's scalars, which warn where a GPU silently gives inf or wraps around.
quiet_simulator = pytest.mark.filterwarnings("ignore:.*encountered in scalar:RuntimeWarning")
on_simulator = pytest.mark.skipif(not SIMULATED, reason="needs the simulator")
on_gpu = pytest.mark.skipif(SIMULATED, reason="needs a GPU")


def rows(simulated, real):
    return simulated if SIMULATED else real


class OnDevice:
    """A copy of an array, with its strides, that offers only a length and the CUDA array interface."""

    def __init__(self, array, **overrides):
        array = np.asarray(array)
        address = 0
        if array.size:
            low, high = np.lib.array_utils.byte_bounds(array)
            memory = np.frombuffer(ctypes.string_at(low, high - low), np.uint8).copy()
            self._memory = memory if SIMULATED else cuda.to_device(memory)
            base = memory.ctypes.data if SIMULATED else self._memory.__cuda_array_interface__["data"][0]
            address = base + array.ctypes.data - low
        self._interface = {**array.__array_interface__, "data": (address, True), "version": 3, **overrides}

    def __len__(self):
        return self._interface["shape"][0]

    @property
    def __cuda_array_interface__(self):
        return self._interface


def moved(value):
    """Every array in `value` on the device."""
    if isinstance(value, tuple):
        return tuple(map(moved, value))
    if isinstance(value, dict):
        return {name: moved(item) for name, item in value.items()}
    return OnDevice(value) if isinstance(value, np.ndarray) else value
