"""Walking along series of several predictors: a long one block by block, and short ones eight at a time."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..._columns.reading import BLOCK, Block, ColumnStruct, RowRange, read, row_address
from ..._compile.decorators import inline, kernel, routine
from ..._compile.lane_arrays import LaneArray, as_floats, as_lanes
from ..._compile.lanes import WIDTH
from ..._compile.memory import Pointer, address, advance, out_of_line, pointer, scratch, start_of
from ..._compile.structs import Reference, struct_at, words_in
from ..._math.factor import clear, copy, merge, put_lane, state_size
from .blocks import forget_guess, reduce_block
from .workspace import Workspace, make_workspace, set_column, workspace_floats

SHORT = BLOCK // WIDTH  # Eight series of up to this many rows make one block.


class _Short(NamedTuple):
    """A short series that waits for seven more."""

    series: int
    first: int
    length: int
    flat: int


_QUEUE = WIDTH * words_in(_Short)


@inline
def buffer_floats(rows: int) -> int:
    """The floats that one column's values take, and again its low parts. Lanes read on past their last row."""
    return ((rows if rows < BLOCK else BLOCK) + (rows if rows < SHORT else SHORT) + 3 * WIDTH) & -WIDTH


@inline
def buffers_floats(variables: int, rows: int) -> int:
    """The buffers of all columns. Each is followed by the starts of its lanes."""
    return (variables + 1) * (2 * buffer_floats(rows) + WIDTH)


@inline
def memory_floats(variables: int, rows: int) -> int:
    """The memory for a walk that reads at most `rows` rows in all."""
    return workspace_floats(variables) + WIDTH * state_size(variables) + buffers_floats(variables, rows)


@inline
def _copy_floats(source: Pointer, target: Pointer, count: int) -> None:
    if address(source) != address(target):
        for i in range(count):
            target[i] = source[i]


@inline
def _read_column(work: Workspace, columns: Pointer, k: int, rows: RowRange, buffer: Pointer, room: int) -> None:
    """Make column k of the block these rows, eight to a step."""
    column = struct_at(ColumnStruct, columns, k)
    stride = column.values.stride
    whole_steps = not rows.length & (WIDTH - 1)
    if whole_steps and column.float_size == 8 and stride > 8 and not (stride & 7 or rows.order):
        # The columns of a matrix in C order are picked where they lie. Each prefetches its share of the cache lines.
        starts = pointer(address(advance(buffer, 2 * room)), np.int64)
        for j in range(WIDTH):
            starts[j] = j * (stride >> 3)
        first = row_address(column.values, rows.series, rows.first)
        ahead = first + rows.length * stride + 64 * k % (WIDTH * stride)
        block = Block(pointer(first, np.float64), pointer(0, np.float64), stride, ahead, WIDTH * stride, False)
        set_column(work.columns, k, block, address(starts))
        return
    block = read(column, rows, buffer, advance(buffer, room), 4 if whole_steps else 8)
    if address(block.values) and not whole_steps:  # The last step must not read past the column's end.
        _copy_floats(block.values, buffer, rows.length)
        block = Block(buffer, block.low, block.step, block.ahead, block.ahead_step, False)
    set_column(work.columns, k, block, 0)


@routine
def read_block(work: Reference, columns: Pointer, rows: RowRange, buffers: Pointer, room: int) -> None:
    """Make the workspace's block these rows of one series. `room` is `buffer_floats`."""
    out_of_line()
    for k in range(work.variables + 1):
        _read_column(work, columns, k, rows, advance(buffers, k * (2 * room + WIDTH)), room)
    work.across = False
    work.steps = (rows.length + WIDTH - 1) // WIDTH
    for j in range(WIDTH):
        as_floats(work.lengths)[j] = (rows.length - j + WIDTH - 1) // WIDTH


@inline
def reduce_range(
    work: Workspace, columns: Pointer, rows: RowRange, buffers: Pointer, room: int, out: LaneArray
) -> None:
    """Put the state of any number of rows of one series in every lane of `out`."""
    size = state_size(work.variables)
    forget_guess(work)
    clear(out, size)
    for done in range(0, rows.length, BLOCK):
        count = BLOCK if done + BLOCK < rows.length else rows.length - done
        read_block(work, columns, RowRange(rows.series, rows.first + done, count, rows.order, False), buffers, room)
        reduce_block(work)
        if done:
            merge(out, as_lanes(work.result), work.variables)
        else:
            copy(as_lanes(work.result), out, size)


@inline
def _read_shorts(
    column: ColumnStruct, queue: Pointer, count: int, every: RowRange, buffer: Pointer, room: int
) -> Block:
    """The series' rows, end to end in the buffer. Those that follow each other are read in one go.

    `every` has the rows of all segments.
    """
    order = every.order
    lows = advance(buffer, room)
    has_low = False
    filled = length = 0
    for j in range(count):
        short = struct_at(_Short, queue, j)
        following = struct_at(_Short, queue, j + 1)
        length += short.length
        end = short.first + short.length
        if j + 1 < count and following.series == short.series and following.first == end:
            continue
        rows = RowRange(short.series, end - length, length, order, False)
        block = read(column, rows, advance(buffer, filled), advance(lows, filled), 8)
        room_after = end + SHORT <= every.first + every.length  # Shorter lanes read on past their last row.
        if j + 1 == count and not filled and column.float_size and room_after:
            return Block(block.values, block.low, 1, block.ahead, 0 if order else block.ahead_step, False)
        _copy_floats(block.values, advance(buffer, filled), length)
        if address(block.low) and not has_low:
            has_low = True
            for i in range(filled):
                lows[i] = 0.0
        elif has_low and not address(block.low):
            for i in range(filled, filled + length):
                lows[i] = 0.0
        filled += length
        length = 0
    ahead = row_address(column.values, rows.series, end)
    ahead_step = 0 if order else WIDTH * column.values.stride
    return Block(buffer, lows if has_low else pointer(0, np.float64), 1, ahead, ahead_step, False)


@routine
def _reduce_shorts(
    work: Reference,
    columns: Pointer,
    queue: Pointer,
    count: int,
    every: RowRange,
    buffers: Pointer,
    room: int,
    out: Pointer,
) -> None:
    out_of_line()
    starts = scratch(WIDTH, np.int64)
    work.across = True
    work.steps = filled = 0
    for j in range(WIDTH):
        length = struct_at(_Short, queue, j).length if j < count else 0
        starts[j] = filled
        as_floats(work.lengths)[j] = length
        work.steps = length if length > work.steps else work.steps
        filled += length
    none = pointer(0, np.float64)
    for k in range(work.variables + 1):
        column = struct_at(ColumnStruct, columns, k)
        block = Block(none, none, 0, 0, 0, False)
        if column.values.size:
            block = _read_shorts(column, queue, count, every, advance(buffers, k * (2 * room + WIDTH)), room)
        set_column(work.columns, k, block, address(starts))
    forget_guess(work)
    reduce_block(work)
    size = state_size(work.variables)
    for j in range(count):
        put_lane(as_lanes(work.result), j, size, advance(out, struct_at(_Short, queue, j).flat * size))


@kernel
def reduce_along(
    first: int, last: int, columns: NDArray, bounds: NDArray, order: int, memory: NDArray, out: NDArray, done: NDArray
) -> None:
    """out[k, s] = the state of rows bounds[k]..bounds[k + 1] of series s, for flat (k, s) in first..last.

    Those that are `done` are skipped. `memory` has `memory_floats` for the rows of all series.
    """
    segments, width, size = out.shape
    variables = len(columns) - 1
    work = make_workspace(start_of(memory), variables)
    total = as_lanes(advance(start_of(memory), workspace_floats(variables)))
    buffers = as_floats(advance(total, size))
    room = buffer_floats((bounds[segments] - bounds[0]) * width)
    every = RowRange(0, bounds[0], bounds[segments] - bounds[0], order, False)
    queue = scratch(_QUEUE, np.int64)
    waiting = 0
    for flat in range(first, last):
        segment = flat // width
        rows = RowRange(flat - segment * width, bounds[segment], bounds[segment + 1] - bounds[segment], order, False)
        is_short = 0 < rows.length <= SHORT and segments * width >= WIDTH
        if is_short and not done[flat]:
            short = struct_at(_Short, queue, waiting)
            short.series = rows.series
            short.first = rows.first
            short.length = rows.length
            short.flat = flat
            waiting += 1
        elif not done[flat]:
            reduce_range(work, start_of(columns), rows, buffers, room, total)
            put_lane(total, 0, size, advance(start_of(out), flat * size))
        if waiting == WIDTH or (waiting and flat + 1 == last):
            _reduce_shorts(work, start_of(columns), queue, waiting, every, buffers, room, start_of(out))
            waiting = 0
