"""Reading the rows of a batch, interleaved so that one load gives a step's value in all eight lanes.

in each lane     a0 a1 a2 …    b0 b1 b2 …    …    h0 h1 h2 …
interleaved      a0 b0 … h0    a1 b1 … h1    a2 b2 … h2    …
"""

from math import nan
from typing import NamedTuple

import numpy as np

from .._columns.reading import ColumnStruct, RowRange, lanes_at, read, row_at, series_offset, series_stride
from .._compile.decorators import inline, routine
from .._compile.lanes import WIDTH, load, load_first, load_square, repeat, store, transpose
from .._compile.memory import Pointer, address, advance, greater, lesser, out_of_line, pointer, prefetch, scratch
from .._compile.structs import Reference, struct_at, words_in
from .._math.state import State, row_state
from .strips import ALL_LANES, ONE_LANE, Batch, columns_of, lane_of, side_by_side, whole_squares

CACHE_LINE = 64  # Bytes. A step consumes one line of each column, and so prefetches one.


class Positions(NamedTuple):
    first: int
    last: int


POSITIONS_WORDS = WIDTH * words_in(Positions)  # For a range in each lane.


class LaneRows(NamedTuple):
    """Interleaved rows. Null low parts are all zeros, and null weights are all ones."""

    x: Pointer
    x_low: Pointer
    y: Pointer
    y_low: Pointer
    weights: Pointer
    x_ahead: int  # Where the next batch's x probably lies, to be prefetched meanwhile.
    y_ahead: int


class LaneColumn(NamedTuple):
    values: Pointer
    low: Pointer
    ahead: int


@inline
def positions_of(ranges: Pointer, j: int) -> Reference:
    return struct_at(Positions, ranges, j)


@inline
def set_positions(ranges: Pointer, j: int, first: int, last: int) -> None:
    positions = positions_of(ranges, j)
    positions.first, positions.last = first, last


@inline
def _interleave(starts: Pointer, steps: int, out: Pointer) -> None:
    """`starts` holds each lane's address, divided by the size of a float."""
    for step in range(0, steps, WIDTH):
        square = transpose(load_square(pointer(0, np.float64), starts, step))
        for i in range(WIDTH):
            store(out, (step + i) * WIDTH, square[i])


@inline
def _is_interleaved(batch: Batch, column: ColumnStruct) -> bool:
    """Whether the lanes' values are plain floats that already lie side by side."""
    items = column.values
    if not (series_stride(items) == column.float_size > 0 and side_by_side(batch)):
        return False
    series = lane_of(batch, 0).series
    for j in range(1, WIDTH):
        if series_offset(items, series + j) - series_offset(items, series) != j * items.size:
            return False
    return True


@inline
def _copy_interleaved(batch: Batch, column: ColumnStruct, wanted: Positions, steps: int, out: Pointer) -> None:
    items = column.values
    lane = lane_of(batch, 0)
    origin = items.address + series_offset(items, lane.series)
    last = lesser(wanted.last, lane.group_last)
    for step in range(steps):
        values = repeat(nan)
        if lane.group_first <= wanted.first + step < last:
            at = origin + row_at(batch.job.order, wanted.first + step) * items.stride
            prefetch(at + 2 * CACHE_LINE)  # This row of the batch after next.
            if items.size == 8:
                values = load(pointer(at, np.float64), 0)
            else:
                values = load_first(pointer(at, np.float32), 0, WIDTH)
        store(out, step * WIDTH, values)


@inline
def _read_lane(batch: Batch, column: ColumnStruct, j: int, wanted: Positions, steps: int) -> LaneColumn:
    """`steps` values of lane j: where they lie if they can be used there, and else in its staging area."""
    lane = lane_of(batch, j)
    first = greater(wanted.first, lane.group_first)
    count = greater(lesser(wanted.last, lane.group_last) - first, 0)
    padding = first - wanted.first if count else 0
    values = advance(batch.staging, 2 * j * ONE_LANE)
    low = batch.zeros
    ahead = 0
    if count:
        low_room = advance(values, ONE_LANE)
        rows = RowRange(lane.series, first, count, batch.job.order, False)
        block = read(column, rows, advance(values, padding), advance(low_room, padding), 8)
        ahead = block.ahead
        if address(block.low):
            low = low_room
        if count == steps and address(block.values) % 8 == 0:
            return LaneColumn(block.values, low, ahead)
        if address(block.values) != address(advance(values, padding)):
            for i in range(count):
                values[padding + i] = block.values[i]
    for i in range(padding):
        values[i] = nan
    for i in range(padding + count, steps):
        values[i] = nan
    return LaneColumn(values, low, ahead)


@routine
def read_column(batch: Batch, column: ColumnStruct, ranges: Pointer, steps: int, out: Pointer) -> LaneColumn:
    """The values go to `out`, and any low parts after them."""
    out_of_line()
    null = pointer(0, np.float64)
    ahead = 0
    if not column.values.size:
        return LaneColumn(null, null, ahead)
    if _is_interleaved(batch, column):
        _copy_interleaved(batch, column, positions_of(ranges, 0), steps, out)
        return LaneColumn(out, null, ahead)
    value_starts = scratch(WIDTH, np.int64)
    low_starts = scratch(WIDTH, np.int64)
    has_low = False
    for j in range(WIDTH):
        found = _read_lane(batch, column, j, positions_of(ranges, j), steps)
        value_starts[j] = address(found.values) >> 3
        low_starts[j] = address(found.low) >> 3
        has_low |= address(found.low) != address(batch.zeros)
        ahead = found.ahead or ahead
    _interleave(value_starts, steps, out)
    if not has_low:
        return LaneColumn(out, null, ahead)
    _interleave(low_starts, steps, advance(out, ALL_LANES))
    return LaneColumn(out, advance(out, ALL_LANES), ahead)


@inline
def read_lanes(batch: Batch, ranges: Pointer, steps: int, out: Pointer) -> LaneRows:
    """Each lane's range of `Positions`, then missing rows up to `steps`. Rows outside its group are missing too.

    `out` holds LANE_ROWS floats.
    """
    steps = whole_squares(steps)
    columns = columns_of(batch.job)
    weights = read_column(batch, columns.weights, ranges, steps, out)
    x = read_column(batch, columns.x, ranges, steps, advance(out, ALL_LANES))
    y = read_column(batch, columns.y, ranges, steps, advance(out, 3 * ALL_LANES))
    return LaneRows(x.values, x.low, y.values, y.low, weights.values, x.ahead, y.ahead)


@inline
def own_positions(batch: Batch, ranges: Pointer) -> Pointer:
    """Fill in the positions that are being answered."""
    for j in range(WIDTH):
        lane = lane_of(batch, j)
        set_positions(ranges, j, lane.first, lane.first + lane.length)
    return ranges


@inline
def read_own_rows(batch: Batch, steps: int) -> LaneRows:
    """The rows at the positions that are being answered."""
    ranges = own_positions(batch, scratch(POSITIONS_WORDS, np.int64))
    return read_lanes(batch, ranges, steps, batch.own_rows)


@inline
def without_lows(rows: LaneRows) -> LaneRows:
    """Unweighted rows that have no low parts, in a form that lets the compiler see it."""
    null = pointer(0, np.float64)
    return LaneRows(rows.x, null, rows.y, null, null, rows.x_ahead, rows.y_ahead)


@inline
def prefetch_ahead(rows: LaneRows, step: int) -> None:
    prefetch(rows.x_ahead + step * CACHE_LINE)
    prefetch(rows.y_ahead + step * CACHE_LINE)


@inline
def row_in_lanes(rows: LaneRows, step: int) -> State:
    at = step * WIDTH
    x_low, y_low = lanes_at(rows.x_low, at, 0.0), lanes_at(rows.y_low, at, 0.0)
    return row_state(load(rows.x, at), x_low, load(rows.y, at), y_low, lanes_at(rows.weights, at, 1.0))
