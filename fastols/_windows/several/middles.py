"""The states of the eight middles of a batch, from a segment tree as in `segment_tree`."""

import numpy as np

from ..._columns.reading import BLOCK, RowRange
from ..._compile.decorators import inline, routine
from ..._compile.lane_arrays import LaneArray, as_floats, as_lanes
from ..._compile.lanes import WIDTH, mask_of
from ..._compile.memory import Pointer, advance, out_of_line, pointer, scratch
from ..._math.factor import clear, copy_where, gather_states, merge, state_size
from ..._reduce.several.along import buffer_floats, buffers_floats, reduce_range
from ..._reduce.several.workspace import make_workspace, workspace_floats
from ..pivots import Plan, Slide, middle_of
from ..segment_tree import LEAF
from ..strips import Batch, lane_of

_BOUNDS = 2 * WIDTH


@inline
def middles_floats(variables: int) -> int:
    return workspace_floats(variables) + 2 * WIDTH * state_size(variables) + buffers_floats(variables, BLOCK)


@inline
def _add_nodes(batch: Batch, slide: Slide, bounds: Pointer, variables: int, nodes: LaneArray, out: LaneArray) -> None:
    """Climb from both ends of each lane's range of nodes. A lane with nothing to add takes node 0, which is empty."""
    size = state_size(variables)
    starts = scratch(WIDTH, np.int64)
    climbing = True
    while climbing:
        climbing = False
        for end in range(2):
            taken = False
            for j in range(WIDTH):
                low, high = bounds[2 * j], bounds[2 * j + 1]
                node = bounds[2 * j + end] - end if low < high and bounds[2 * j + end] & 1 else 0
                starts[j] = (node * batch.job.series_count + lane_of(batch, j).series) * size
                taken |= node != 0
                climbing |= low < high
            if taken:
                gather_states(pointer(slide.tree, np.float64), starts, size, nodes)
                merge(out, nodes, variables)
        for j in range(WIDTH):
            bounds[2 * j] = (bounds[2 * j] + 1) >> 1
            bounds[2 * j + 1] >>= 1


@routine
def put_middles(batch: Batch, slide: Slide, plan: Plan, variables: int, memory: Pointer, out: LaneArray) -> None:
    out_of_line()
    job = batch.job
    size = state_size(variables)
    work = make_workspace(memory, variables)
    one_end = as_lanes(advance(memory, workspace_floats(variables)))
    ends = advance(one_end, size)
    buffers = as_floats(advance(ends, size))
    bounds = scratch(_BOUNDS, np.int64)
    clear(out, size)
    for end in range(2 if slide.leaves else 1):
        clear(ends, size)
        for j in range(WIDTH):
            first, last = middle_of(batch, plan, j)
            first_leaf = (first + LEAF - 1) // LEAF
            last_leaf = last // LEAF
            bounds[2 * j] = first_leaf + slide.leaves
            bounds[2 * j + 1] = last_leaf + slide.leaves
            if slide.leaves and first_leaf < last_leaf:
                first, last = (last_leaf * LEAF, last) if end else (first, first_leaf * LEAF)
            elif end:
                continue
            if first < last:
                rows = RowRange(lane_of(batch, j).series, first, last - first, job.order, False)
                reduce_range(work, pointer(job.columns, np.int64), rows, buffers, buffer_floats(BLOCK), one_end)
                copy_where(mask_of(1 << j), one_end, ends, size)
        merge(out, ends, variables)
    if slide.leaves:
        _add_nodes(batch, slide, bounds, variables, ends, out)
