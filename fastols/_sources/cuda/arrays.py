"""Users' GPU arrays, described without touching the device."""

import math
import sys
from typing import Any, NamedTuple

import numpy as np

from ..._columns.libraries import is_on_gpu, library_of

LEGACY_STREAM = 1  # CUDA's handle for the default stream that waits for all blocking ones.


class DeviceArray(NamedTuple):
    """Strides count items. `stream` may still be writing them, and `owner` keeps their memory alive."""

    address: int
    shape: tuple[int, ...]
    strides: tuple[int, ...]
    dtype: np.dtype
    stream: int
    owner: object

    def extent(self) -> tuple[int, int]:
        """How many items lie before the first in memory, and how many from the lowest to the highest."""
        reaches = [(length - 1) * stride for length, stride in zip(self.shape, self.strides)]
        return -sum(reach for reach in reaches if reach < 0), sum(map(abs, reaches)) + 1


def _interface(value: Any, name: str) -> tuple[dict[str, Any], object]:
    """The value's CUDA array interface, and the object that it describes."""
    if library_of(value) == "torch" and value.is_cuda:
        torch = sys.modules["torch"]
        if value.layout != torch.strided or value.is_quantized or (value.is_floating_point() and value.itemsize < 4):
            raise TypeError(f"{name} must be a dense tensor of float32, float64 or integers; found {value.type()}")
        # PyTorch's interface refuses tensors that need gradients, and omits both lazy negation and the stream.
        value = value.detach().resolve_neg()
        return {**value.__cuda_array_interface__, "stream": torch.cuda.current_stream(value.device).cuda_stream}, value
    if not is_on_gpu(value):
        raise ValueError(
            f"{name} is in host memory ({type(value).__name__}), but other columns are on a GPU. "
            "fastols copies neither: put them all on one device"
        )
    if hasattr(value, "block_until_ready"):  # JAX computes in the background, and its interface names no stream.
        value.block_until_ready()
    return value.__cuda_array_interface__, value


def device_array(value: Any, name: str) -> DeviceArray:
    interface, owner = _interface(value, name)
    dtype = np.dtype(interface["typestr"])
    shape = tuple(map(int, interface["shape"]))
    if not dtype.isnative or not (dtype.kind in "biu" or dtype.char in "fd"):
        raise TypeError(f"on a GPU, {name} must hold float32, float64, integers or booleans; found {dtype}")
    if interface.get("mask") is not None:
        raise ValueError(f"{name} has a mask, which fastols doesn't read on a GPU: mark missing values as NaN")
    address = int(interface["data"][0] or 0)
    size = dtype.itemsize
    strides = interface.get("strides") or [size * math.prod(shape[d + 1 :]) for d in range(len(shape))]
    strides = [int(stride) if length > 1 else 0 for length, stride in zip(shape, strides)]
    if any(offset % size for offset in (address, *strides)):
        raise ValueError(f"{name} is not aligned to its {size}-byte items, as a GPU needs: pass a copy")
    # With no stream named, none has to be waited for; older producers then mean the default one.
    stream = int(interface.get("stream") or LEGACY_STREAM)
    return DeviceArray(address, shape, tuple(stride // size for stride in strides), dtype, stream, owner)
