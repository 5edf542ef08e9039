"""The device that holds a call's arrays: its context, stream, memory and launches."""

import contextlib
import math
from collections.abc import Iterator
from typing import Any

import numpy as np
from numba import cuda
from numpy.typing import DTypeLike, NDArray

from ..._compile import cuda_target
from ..._compile.cuda_target import SIMULATED, Array, Choices, compiled
from ..._extras import require
from .arrays import DeviceArray

_RETURN_FROM = 1 << 26  # Numba frees lazily. From this many bytes on, other libraries would miss them.


class Gpu:
    """All work goes to one stream, in order."""

    block = 128  # Fits every card, however many registers a kernel takes.
    fewest_blocks = 128  # Numba warns about fewer; spare threads return at once.
    busy_threads = 1 << 18  # Enough to fill the largest cards.

    def __init__(self, number: int, streams: list[int]) -> None:
        self._number = number
        self._allocated = 0
        self._in_use: list[object] = []  # What queued work points to.
        self._stream = self._join(streams)

    @staticmethod
    def holding(address: int) -> int:
        require("numba_cuda", "Fitting arrays on a GPU")
        return cuda_target.device_holding(address)

    @staticmethod
    def context(number: int) -> Any:
        return cuda_target.device_context(number)

    def _join(self, streams: list[int]) -> Any:
        """Queue behind the first producer, and wait for the others."""
        for other in streams[1:]:
            cuda.external_stream(other).synchronize()
        return cuda.external_stream(streams[0])

    def view(self, address: int, count: int, dtype: np.dtype) -> Array:
        interface = {"shape": (count,), "typestr": dtype.str, "data": (address, False), "version": 3}
        return cuda.from_cuda_array_interface(interface)

    def empty(self, count: int, dtype: DTypeLike) -> Array:
        self._allocated += count * np.dtype(dtype).itemsize
        return cuda.device_array(count, dtype, stream=self._stream)

    def send(self, values: NDArray) -> Array:
        self._allocated += values.nbytes
        self._in_use.append(values)
        return cuda.to_device(values, stream=self._stream)

    def fetch(self, array: Array) -> NDArray:
        values = array.copy_to_host(stream=self._stream)
        self._wait()
        return values

    def launch(self, kernel: Any, threads: int, *arguments: Any, choices: Choices = ()) -> None:
        blocks = max(-(-threads // self.block), self.fewest_blocks)
        self._in_use.append(arguments)
        compiled(kernel, choices, arguments, self._number)[blocks, self.block, self._stream](*arguments)

    def sweep(self, kernel: Any, items: int, *arguments: Any, choices: Choices = ()) -> None:
        """Launch a kernel whose threads loop over the items."""
        self.launch(kernel, min(items, self.busy_threads), *arguments, choices=choices)

    def _wait(self) -> None:
        self._stream.synchronize()
        self._in_use.clear()

    def close(self) -> None:
        """After this, users may overwrite or free their arrays, from any stream."""
        self._wait()
        if self._allocated >= _RETURN_FROM:
            cuda_target.free_now()


class Simulator(Gpu):
    """Numba's simulator: its device memory is the host's, and each of its threads is one of Python's."""

    block = 4
    fewest_blocks = 1
    busy_threads = 8

    @staticmethod
    def holding(address: int) -> int:
        return 0

    @staticmethod
    def context(number: int) -> Any:
        return contextlib.nullcontext()

    def _join(self, streams: list[int]) -> Any:
        return cuda.stream()

    def view(self, address: int, count: int, dtype: np.dtype) -> Array:
        return cuda_target.simulated_view(address, count, dtype)

    def close(self) -> None:
        self._wait()


@contextlib.contextmanager
def device_of(arrays: dict[str, DeviceArray]) -> Iterator[Gpu]:
    """The device that holds all of `arrays`, made current for a while. At least one must have items."""
    kind = Simulator if SIMULATED else Gpu
    arrays = {name: array for name, array in arrays.items() if math.prod(array.shape)}
    numbers = {name: kind.holding(array.address) for name, array in arrays.items()}
    if len(set(numbers.values())) > 1:
        places = ", ".join(f"{name} is on GPU {number}" for name, number in numbers.items())
        raise ValueError(f"{places}. fastols copies none of them: put them all on one device")
    (number,) = set(numbers.values())
    streams = list(dict.fromkeys(array.stream for array in arrays.values()))
    with kind.context(number), contextlib.closing(kind(number, streams)) as gpu:
        yield gpu


def memory_of(gpu: Gpu, array: DeviceArray, dtype: DTypeLike | None = None) -> tuple[Array, int]:
    """All memory that the array spans, as one dimension of `dtype`, and where in that its first item lies."""
    start, count = array.extent()
    dtype = np.dtype(np.uint8 if array.dtype == bool else dtype or array.dtype)
    return gpu.view(array.address - start * dtype.itemsize, count, dtype), start
