"""Walking across series of several predictors, eight to a lanes value: for series that are interleaved in memory."""

import numpy as np
from numpy.typing import NDArray

from ..._columns.reading import Block, ColumnStruct, RowRange
from ..._compile.decorators import inline, kernel
from ..._compile.lane_arrays import as_floats, as_lanes
from ..._compile.lanes import WIDTH, repeat
from ..._compile.memory import advance, lesser, pointer, scratch, start_of
from ..._compile.structs import struct_at, words_in
from ..._math.factor import MOST_VARIABLES, clear, copy, merge, put_lane, state_size
from ..across import BAND, TILE_ROWS, band_at, eight_of, read_tile
from .blocks import forget_guess, reduce_block
from .workspace import BlockColumn, make_workspace, set_column, workspace_floats

TILE_PITCH = BAND + WIDTH  # Keeps the rows of a tile out of each other's cache sets.
TILE_FLOATS = 2 * TILE_ROWS * TILE_PITCH
_TILES = (MOST_VARIABLES + 1) * words_in(BlockColumn)
_GAPS = MOST_VARIABLES + 1


def memory_floats(variables: int) -> int:
    return workspace_floats(variables) + BAND * state_size(variables) + (variables + 1) * TILE_FLOATS


@inline
def _as_block(column: BlockColumn) -> Block:
    values = pointer(column.values, np.float64)
    low = pointer(column.low, np.float64)
    return Block(values, low, column.step, column.ahead, column.ahead_step, column.narrow != 0)


@inline
def _all_done(done: NDArray, first: int, count: int) -> bool:
    found = True
    for place in range(first, first + count):
        found &= done[place]
    return found


@kernel
def reduce_across(
    first: int,
    last: int,
    columns: NDArray,
    bounds: NDArray,
    order: int,
    run: int,
    memory: NDArray,
    out: NDArray,
    done: NDArray,
) -> None:
    """As `reduce_along`, for flat (segment, band) in first..last. Each `run` series are evenly spaced."""
    variables = len(columns) - 1
    size = state_size(variables)
    work = make_workspace(start_of(memory), variables)
    work.across = True
    totals = as_lanes(advance(start_of(memory), workspace_floats(variables)))
    buffers = advance(as_floats(totals), BAND * size)
    tiles = scratch(_TILES, np.int64)
    gaps = scratch(_GAPS, np.int64)  # For each tile, the floats from one eight of its series to the next.
    for flat in range(first, last):
        segment, series, width = band_at(flat, out.shape[1], run)
        place = segment * out.shape[1] + series
        if _all_done(done, place, width):
            continue
        eights = (width + WIDTH - 1) // WIDTH
        begin = bounds[segment]
        end = bounds[segment + 1]
        clear(totals, eights * size)
        for row in range(begin, end, TILE_ROWS):
            work.steps = TILE_ROWS if row + TILE_ROWS < end else end - row
            as_lanes(work.lengths)[0] = repeat(float(work.steps))
            rows = RowRange(series, row, work.steps, order, True)
            # Meanwhile the tile below is prefetched, or after the last one the top of the next band.
            ahead = (work.steps, 0) if row + work.steps < end else (begin - row, width)
            for k in range(variables + 1):
                column = struct_at(ColumnStruct, columns, k)
                tile, gaps[k] = read_tile(column, rows, width, TILE_PITCH, ahead, advance(buffers, k * TILE_FLOATS))
                set_column(tiles, k, tile, 0)
            for index in range(eights):
                if _all_done(done, place + index * WIDTH, lesser(WIDTH, width - index * WIDTH)):
                    continue
                for k in range(variables + 1):
                    tile = _as_block(struct_at(BlockColumn, tiles, k))
                    stride = struct_at(ColumnStruct, columns, k).values.stride
                    set_column(work.columns, k, eight_of((tile, gaps[k]), index, stride), 0)
                forget_guess(work)
                reduce_block(work)
                if row == begin:
                    copy(as_lanes(work.result), advance(totals, index * size), size)
                else:
                    merge(advance(totals, index * size), as_lanes(work.result), variables)
        for i in range(width):
            if not done[place + i]:
                put_lane(
                    advance(totals, i // WIDTH * size), i % WIDTH, size, advance(start_of(out), (place + i) * size)
                )
