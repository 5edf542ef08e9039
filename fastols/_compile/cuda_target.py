"""Plain Python functions as CUDA kernels.

The state maths is registered with Numba's CPU target, under options that its CUDA target lacks. So a kernel, and
every function that it reaches, is bound anew here: the same code objects, with globals that name device
functions. That also lets a caller exchange a function, which is how each dtype gets its reader.
"""

import ctypes
import functools
from collections.abc import Callable
from types import FunctionType
from typing import Any

import numpy as np
from numba import config, cuda

Array = Any  # One-dimensional, in device memory.
Choices = tuple[tuple[str, Callable[..., Any]], ...]  # Global names, and the functions to put in their place.

SIMULATED = bool(config.ENABLE_CUDASIM)


def rebound(kernel: Any, choices: Choices, helper: Callable[[Any], Any]) -> Any:
    """A copy of `kernel` that calls helper(f) wherever it would call a function f, at any depth."""
    chosen = dict(choices)
    namespaces: dict[str, dict[str, Any]] = {}

    def copy(function: Any) -> Any:
        namespace = namespaces.setdefault(function.__module__, dict(function.__globals__))
        for name in function.__code__.co_names:
            called = chosen.get(name, function.__globals__.get(name))
            if isinstance(called, FunctionType):
                namespace[name] = wrapped(called)
        return FunctionType(function.__code__, namespace)

    wrapped = functools.cache(lambda function: helper(copy(function)))
    return copy(kernel)


def _device_function(function: Any) -> Any:
    # The simulator runs plain functions as they are, and several times faster.
    return function if SIMULATED else cuda.jit(device=True, forceinline=True)(function)


def device_kernel(kernel: Any, choices: Choices) -> Any:
    return cuda.jit(rebound(kernel, choices, _device_function))


def _kind(argument: Any) -> object:
    return tuple(map(_kind, argument)) if isinstance(argument, tuple) else getattr(argument, "dtype", type(argument))


_COMPILED: dict[object, Any] = {}


def compiled(kernel: Any, choices: Choices, arguments: tuple[Any, ...], device: int) -> Any:
    """The kernel for such arguments on the current device, whose architecture may differ from the others'.

    Numba would work out the types of nested tuples again at every launch, while the device waits.
    """
    key = kernel, choices, _kind(arguments), device
    if key not in _COMPILED:
        _COMPILED[key] = device_kernel(kernel, choices).specialize(*arguments)
    return _COMPILED[key]


def device_holding(address: int) -> int:
    driver = cuda.cudadrv.driver
    ordinal = driver.binding.CUpointer_attribute.CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL
    return int(driver.driver.cuPointerGetAttribute(ordinal, address))


def device_context(number: int) -> Any:
    """Makes the device current within a `with`, and the caller's own again afterwards."""
    driver = cuda.cudadrv.driver.driver
    callers = driver.cuCtxGetCurrent()
    cuda.gpus[number].get_primary_context()
    if int(driver.cuCtxGetCurrent()) != int(callers):  # Numba's first use of another device drops it.
        driver.cuCtxPushCurrent(callers)
    return cuda.gpus[number]


def free_now() -> None:
    """Give back the device memory that Numba would free later."""
    cuda.current_context().memory_manager.deallocations.clear()


def simulated_view(address: int, count: int, dtype: np.dtype) -> Array:
    """Host memory as an array of the simulator."""
    memory = (ctypes.c_char * (count * dtype.itemsize)).from_address(address)
    return cuda.cudadrv.devicearray.FakeCUDAArray(np.frombuffer(memoryview(memory), dtype))
