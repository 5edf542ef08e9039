"""The eight middles of a batch: nodes of the segment tree, if there is one, and two pieces whose rows are read."""

import numpy as np

from ..._compile.decorators import inline, routine
from ..._compile.lane_arrays import LaneArray
from ..._compile.lanes import WIDTH
from ..._compile.memory import Pointer, greater, lesser, out_of_line, pointer, scratch
from ..._math.factor import clear, gather_states, merge, state_size
from ..lane_rows import POSITIONS_WORDS, set_positions
from ..pivots import Plan, Slide, middle_of
from ..segment_tree import LEAF
from ..strips import MOST_STEPS, Batch, lane_of
from .rows import read_variables

PIECES = 2  # Each has at most MOST_STEPS rows: a window without a tree is no longer than both.
_BOUNDS = 2 * WIDTH


@inline
def _leaves(slide: Slide, first: int, last: int) -> tuple[int, int]:
    """The whole leaves in a range. There are none unless the first is the lower."""
    return (first + LEAF - 1) // LEAF, last // LEAF if slide.leaves else 0


@routine
def read_piece(batch: Batch, slide: Slide, plan: Plan, piece: int, variables: int, rows: Pointer) -> int:
    """Read the rows before the leaves, or those after them. Returns their steps."""
    out_of_line()
    ranges = scratch(POSITIONS_WORDS, np.int64)
    steps = 0
    for j in range(WIDTH):
        first, last = middle_of(batch, plan, j)
        first_leaf, last_leaf = _leaves(slide, first, last)
        if piece:
            first = last_leaf * LEAF if first_leaf < last_leaf else first + MOST_STEPS
        else:
            last = first_leaf * LEAF if first_leaf < last_leaf else lesser(last, first + MOST_STEPS)
        set_positions(ranges, j, first, last)
        steps = greater(steps, last - first)
    if steps:
        read_variables(batch, variables, ranges, steps, rows)
    return steps


@routine
def merge_leaves(batch: Batch, slide: Slide, plan: Plan, variables: int, nodes: LaneArray, out: LaneArray) -> None:
    """Climb from both ends, as `segment_tree` does. A lane with nothing to add takes node 0, which is empty."""
    out_of_line()
    size = state_size(variables)
    clear(out, size)
    bounds = scratch(_BOUNDS, np.int64)
    for j in range(WIDTH):
        first, last = middle_of(batch, plan, j)
        first_leaf, last_leaf = _leaves(slide, first, last)
        bounds[2 * j] = first_leaf + slide.leaves
        bounds[2 * j + 1] = last_leaf + slide.leaves
    starts = scratch(WIDTH, np.int64)
    climbing = True
    while climbing:
        climbing = False
        for end in range(2):
            taken = False
            for j in range(WIDTH):
                is_open = bounds[2 * j] < bounds[2 * j + 1]
                node = bounds[2 * j + end] - end if is_open and bounds[2 * j + end] & 1 else 0
                starts[j] = (node * batch.job.series_count + lane_of(batch, j).series) * size
                taken |= node != 0
                climbing |= is_open
            if taken:
                gather_states(pointer(slide.tree, np.float64), starts, size, nodes)
                merge(out, nodes, variables)
        for j in range(WIDTH):
            bounds[2 * j] = (bounds[2 * j] + 1) >> 1
            bounds[2 * j + 1] >>= 1
