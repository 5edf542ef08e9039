"""The state of any range of rows, in time that barely grows with its length.

A pyramid holds the state of every LEAF rows, of every two leaves, of every four, and so on. A range is a few of its
nodes and two ragged ends. Nothing is ever subtracted, so rows outside a range leave no trace in it.
"""

import numpy as np
from numpy.typing import NDArray

from .._compile.decorators import inline, kernel, routine
from .._compile.memory import Pointer, advance, out_of_line, scratch, start_of
from .._math.stacks import get, merge_into, put
from .._math.state import FIELDS, State, empty_state
from .._reduce.along import reduce_range

LEAF = 256


@kernel
def build_pyramids(pyramids: NDArray) -> None:
    """pyramids[node, series]: the second half holds the leaves, and node i becomes the merge of 2i and 2i + 1."""
    nodes, width = start_of(pyramids), pyramids.shape[1]
    for i in range(len(pyramids) // 2 - 1, 0, -1):
        for series in range(width):
            put(nodes, (i * width + series) * FIELDS, 1, get(nodes, (2 * i * width + series) * FIELDS, 1))
            merge_into(nodes, i * width + series, get(nodes, ((2 * i + 1) * width + series) * FIELDS, 1))


@routine
def _add_rows(total: Pointer, columns: Pointer, series: int, first: int, last: int, order: int) -> None:
    """Out of line, since each inlined copy of `reduce_range` would take 128 KiB of stack."""
    out_of_line()
    merge_into(total, 0, reduce_range(columns, series, first, last, order))


@inline
def range_state(columns: Pointer, series: int, first: int, last: int, order: int, pyramids: NDArray) -> State:
    """Without pyramids, every row of the range is read."""
    total, nodes, leaves = scratch(FIELDS, np.float64), advance(start_of(pyramids), series * FIELDS), len(pyramids) // 2
    put(total, 0, 1, empty_state(0.0))
    low, high = (first + LEAF - 1) // LEAF, last // LEAF
    if not leaves or low >= high:
        low = high = 0
    ends = (first, low * LEAF, high * LEAF, last) if high else (first, last, last, last)
    for end in range(0, 4, 2):
        if ends[end] < ends[end + 1]:
            _add_rows(total, columns, series, ends[end], ends[end + 1], order)
    low, high, step = low + leaves, high + leaves, pyramids.shape[1] * FIELDS
    while low < high:
        if low & 1:
            merge_into(total, 0, get(nodes, low * step, 1))
        if high & 1:
            merge_into(total, 0, get(nodes, (high - 1) * step, 1))
        low, high = (low + 1) >> 1, high >> 1
    return get(total, 0, 1)
