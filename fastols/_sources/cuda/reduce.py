"""Rows on a GPU to states: how the work is cut, and the launches."""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..._columns.shapes import Layout
from ..._compile.cuda_target import Choices
from ..._math.state import FIELDS
from ..._reduce.series import in_dimension_order, varying_dimensions
from . import fit_kernels, row_kernels
from .arrays import DeviceArray
from .device import Gpu, memory_of
from .fit_kernels import FAN_IN, Columns, Segments, Strided
from .groups import Groups

_WARP = 32
_FEWEST_ROWS = 32  # For one thread: enough to pay for writing its state.
_MOST_ROWS = 2048  # Keeps a thread's chain of merges short.
_SECTOR = 4  # Threads that share the rows of a long series, so that they use all of each 32 bytes fetched.


class DeviceRows(NamedTuple):
    """x and the weights may be absent."""

    x: DeviceArray | None
    y: DeviceArray
    weights: DeviceArray | None
    layout: Layout

    def strides(self, array: DeviceArray) -> list[int]:
        """Along each dimension of the layout; 0 where the array broadcasts."""
        return [0 if d is None else array.strides[d] for d in self.layout.dimensions(array.shape)]

    def lead_strides(self) -> list[int]:
        """Those of the column whose memory order matters most: the one that broadcasts least."""
        arrays = [array for array in (self.y, self.x, self.weights) if array]
        return [abs(s) for s in max(map(self.strides, arrays), key=varying_dimensions)]

    def columns(self, gpu: Gpu, dimensions: list[int]) -> Columns:
        """With the series numbered along `dimensions`, the last varying fastest."""

        def strided(array: DeviceArray) -> Strided:
            strides = self.strides(array)
            return Strided(*memory_of(gpu, array), strides[0], tuple(strides[d] for d in dimensions[::-1]) or (0,))

        y = strided(self.y)
        shape = tuple(self.layout.shape[d] for d in dimensions[::-1]) or (1,)
        # A kernel takes no None. For an absent column it gets y, which its reader ignores.
        x, weights = (strided(array) if array else y for array in (self.x, self.weights))
        return Columns(x, y, weights, shape, math.prod(shape))

    def readers(self) -> Choices:
        return (
            ("read_x", _reader(self.x) if self.x else row_kernels.read_position),
            ("read_y", _reader(self.y)),
            ("read_weight", _reader(self.weights) if self.weights else row_kernels.read_one),
        )


def _reader(array: DeviceArray) -> Any:
    if array.dtype == bool:
        return row_kernels.read_boolean
    return row_kernels.read_long if array.dtype.kind in "iu" and array.dtype.itemsize == 8 else row_kernels.read_short


def _part_counts(gpu: Gpu, lengths: NDArray, width: int, across: bool) -> NDArray:
    """How many threads share each segment of each series."""
    rows = min(max(int(lengths.sum()) * width // gpu.busy_threads, _FEWEST_ROWS), _MOST_ROWS)
    counts = -(-lengths // rows)
    if not across:
        counts = np.where(lengths >= _SECTOR * _FEWEST_ROWS, np.maximum(counts, _SECTOR), counts)
    return np.where(counts > _WARP, -(-counts // _WARP) * _WARP, counts)  # Whole warps keep their loads aligned.


def _segments(gpu: Gpu, counts: NDArray, lengths: NDArray, groups: Groups | None) -> Segments:
    if groups is None:  # Tuples need no transfer.
        return Segments((0, int(counts[0])), (0,), (int(lengths[0]),))
    fields = np.append(0, counts.cumsum()), groups.starts, lengths
    return Segments(*map(gpu.send, fields))


def reduce(gpu: Gpu, rows: DeviceRows, groups: Groups | None) -> NDArray:
    """States of shape (groups or 1, *series, FIELDS). There must be rows, and series."""
    shape = rows.layout.shape
    strides = rows.lead_strides()
    dimensions = sorted(range(1, len(shape)), key=lambda d: -(strides[d] or math.inf))
    across = bool(dimensions) and 0 < strides[dimensions[-1]] < (strides[0] or math.inf)
    columns = rows.columns(gpu, dimensions)
    lengths = groups.lengths if groups else np.array(shape[:1])
    counts = _part_counts(gpu, lengths, columns.width, across)
    segments = _segments(gpu, counts, lengths, groups)
    parts = int(counts.sum())
    threads = parts * columns.width

    states = out = gpu.empty(threads * FIELDS, np.float64)
    order, row_at = (groups.order, row_kernels.row_in_order) if groups else ((0,), row_kernels.row_in_place)
    choices = (*rows.readers(), ("row_at", row_at))
    gpu.launch(fit_kernels.reduce_parts, threads, columns, order, segments, parts, across, states, choices=choices)

    most = counts.max()
    if most > 1:
        out = gpu.empty(len(lengths) * columns.width * FIELDS, np.float64)
        shrunk = 1
        while shrunk < most:
            gpu.launch(fit_kernels.merge_parts, threads, states, segments, parts, columns.width, shrunk, out)
            shrunk *= FAN_IN
    return in_dimension_order(gpu.fetch(out).reshape(len(lengths), -1, FIELDS), shape, dimensions)


def first_fault(gpu: Gpu, rows: DeviceRows, fault: int) -> int:
    """The flat position, in the layout, of the first row with this fault; else the layout's size."""
    shape = rows.layout.shape
    columns = rows.columns(gpu, [*range(1, len(shape))])
    found = gpu.send(np.array([math.prod(shape)]))
    gpu.sweep(fit_kernels.find_fault, math.prod(shape), columns, shape[0], fault, found, choices=rows.readers())
    return int(gpu.fetch(found)[0])
