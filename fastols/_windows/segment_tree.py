"""The state of any range of rows, from a segment tree, in time that grows with the logarithm of its length.

A leaf is the state of LEAF rows, and node i is the merge of nodes 2i and 2i + 1. A range is a few nodes (*) and two
ragged ends, whose rows are read. Nothing is ever subtracted, so rows outside a range leave no trace in it.

    │               1               │
    │       2       │       3       │
    │   4   │  *5   │   6   │   7   │
    │ 8 │*9 │10 │11 │*12│13 │14 │15 │    the leaves
      ~~├───────────────┤~               a range
"""

import numpy as np
from numpy.typing import NDArray

from .._compile.decorators import inline, kernel, routine
from .._compile.memory import Pointer, out_of_line, pointer, scratch, start_of
from .._compile.tuples import tuples
from .._math.stacks import merge_into
from .._math.state import FIELDS, State, empty_state
from .._reduce.along import reduce_range
from .pivots import Slide
from .strips import STRIP, Job

LEAF = STRIP  # Then the tree takes under a byte for each row, and a strip reads at most two strips' worth of ends.


@kernel
def build_tree(tree: NDArray) -> None:
    """Fill in the first half of tree[node, series] from the second, which holds the leaves."""
    nodes = tuples(State, start_of(tree))
    series_count = tree.shape[1]
    for node in range(len(tree) // 2 - 1, 0, -1):
        for series in range(series_count):
            parent = node * series_count + series
            left_child = 2 * node * series_count + series
            nodes[parent] = nodes[left_child]
            merge_into(start_of(tree), parent, nodes[left_child + series_count])


@routine
def _add_rows(total: Pointer, job: Job, series: int, first: int, last: int) -> None:
    """Out of line, since each inlined copy of `reduce_range` would take 128 KiB of stack."""
    out_of_line()
    if first < last:
        columns = pointer(job.columns, np.int64)
        merge_into(total, 0, reduce_range(columns, series, first, last, job.order, first < last))


@inline
def range_state(job: Job, slide: Slide, series: int, first: int, last: int) -> State:
    """Without a tree, every row of the range is read."""
    total = scratch(FIELDS, np.float64)
    tuples(State, total)[0] = empty_state(0.0)
    first_leaf = (first + LEAF - 1) // LEAF
    last_leaf = last // LEAF
    if not slide.leaves or first_leaf >= last_leaf:
        _add_rows(total, job, series, first, last)
        return tuples(State, total)[0]
    _add_rows(total, job, series, first, first_leaf * LEAF)
    _add_rows(total, job, series, last_leaf * LEAF, last)
    nodes = tuples(State, pointer(slide.tree, np.float64))
    low, high = first_leaf + slide.leaves, last_leaf + slide.leaves
    while low < high:  # Climb from both ends, taking each node whose parent would reach beyond the range.
        if low & 1:
            merge_into(total, 0, nodes[low * job.series_count + series])
        if high & 1:
            merge_into(total, 0, nodes[(high - 1) * job.series_count + series])
        low, high = (low + 1) >> 1, high >> 1
    return tuples(State, total)[0]
