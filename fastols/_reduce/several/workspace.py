"""The memory in which a block of rows with several predictors is reduced, and the block's columns within it."""

from typing import NamedTuple

import numpy as np

from ..._columns.reading import Block
from ..._compile.decorators import inline, routine
from ..._compile.lane_arrays import LaneArray
from ..._compile.lanes import WIDTH, Real, gather, load, load_first, repeat, where
from ..._compile.memory import Pointer, address, out_of_line, pointer
from ..._compile.structs import Reference, struct_at, words_in
from ..._math.factor import MEANS, point_size, state_size, weigh_row

STRETCH = 32  # The most steps that are summed at once. Longer chains of additions would round away the 14th digit.
PITCH = STRETCH + 5  # Keeps the columns of a stretch out of each other's cache sets, and lets loops run over by a few.
LANE_BYTES = 8 * WIDTH


class BlockColumn(NamedTuple):
    """One column of a block: a `Block`, in memory. Each step of it is eight floats, one for each lane."""

    values: int
    low: int
    step: int
    ahead: int
    ahead_step: int
    narrow: int
    lane_starts: int  # 0 if a step's floats are neighbours. Else the address of eight offsets, in floats.


class Workspace(NamedTuple):
    """A block's size, then addresses. All but `columns` are arrays of lanes."""

    variables: int
    steps: int
    across: int  # Whether each lane is a fit of its own. If not, a step is eight rows of one fit.
    columns: int  # A `BlockColumn` for each predictor, y and the weights.
    lengths: int  # The steps that hold a row, for each lane.
    guess: int  # A state, of which the means and U count.
    stretch: int  # Some steps of each column, about the guess; then the square roots of their weights.
    products: int  # The sums of their products: item j·(variables + 1) + k, for j ≤ k.
    sums: int
    seen: int  # For each column, not zero if any of its values differed from the guess.
    point: int
    spare: int  # A state.
    result: int  # The block's state.


_HEADER = 2  # Lanes values that a `Workspace` takes.
assert words_in(Workspace) <= _HEADER * WIDTH and words_in(BlockColumn) <= WIDTH


@inline
def workspace_floats(variables: int) -> int:
    padded = variables + 1
    return WIDTH * (_HEADER + 1 + padded * (3 + PITCH + padded) + point_size(variables) + 3 * state_size(variables))


@routine
def make_workspace(memory: Pointer, variables: int) -> Reference:
    """A workspace in `workspace_floats` of aligned memory."""
    out_of_line()
    padded = variables + 1
    work = struct_at(Workspace, memory, 0)
    work.variables = variables
    work.columns = address(memory) + LANE_BYTES * _HEADER
    work.lengths = work.columns + LANE_BYTES * padded
    work.guess = work.lengths + LANE_BYTES
    work.stretch = work.guess + LANE_BYTES * state_size(variables)
    work.products = work.stretch + LANE_BYTES * padded * PITCH
    work.sums = work.products + LANE_BYTES * padded * padded
    work.seen = work.sums + LANE_BYTES * padded
    work.point = work.seen + LANE_BYTES * padded
    work.spare = work.point + LANE_BYTES * point_size(variables)
    work.result = work.spare + LANE_BYTES * state_size(variables)
    return work


@inline
def set_column(columns: int, index: int, block: Block, lane_starts: int) -> None:
    column = struct_at(BlockColumn, columns, index)
    column.values = address(block.values)
    column.low = address(block.low)
    column.step = block.step
    column.ahead = block.ahead
    column.ahead_step = block.ahead_step
    column.narrow = block.narrow
    column.lane_starts = lane_starts


@inline
def _floats_at(column: BlockColumn, start: int, step: int) -> Real:
    floats = pointer(start, np.float64)
    if column.lane_starts:
        return gather(floats, pointer(column.lane_starts, np.int64), step * column.step)
    return load(floats, step * column.step)


@inline
def values_at(column: BlockColumn, step: int) -> Real:
    if column.narrow:
        return load_first(pointer(column.values, np.float32), step * column.step, WIDTH)
    return _floats_at(column, column.values, step)


@inline
def low_at(column: BlockColumn, step: int) -> Real:
    if not column.low:
        return repeat(0.0)
    low = _floats_at(column, column.low, step)
    return where(low == low, low, 0.0)  # That of an infinity must not make it a missing value.


@inline
def gap_at(column: BlockColumn, step: int, centre: LaneArray) -> Real:
    """How far the values lie from centre[0] + centre[1], to their last digit."""
    return ((values_at(column, step) - centre[0]) + low_at(column, step)) - centre[1]


@routine
def read_point(columns: int, variables: int, step: int, length: Real, point: LaneArray) -> None:
    """One step of a block's columns, as points. Each lane has `length` rows."""
    out_of_line()
    for k in range(variables):
        column = struct_at(BlockColumn, columns, k)
        point[MEANS + 2 * k] = values_at(column, step)
        point[MEANS + 2 * k + 1] = low_at(column, step)
    weights = struct_at(BlockColumn, columns, variables)
    weigh_row(point, variables, values_at(weights, step) if weights.values else repeat(1.0), length > float(step))
