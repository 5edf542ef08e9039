"""Walking across series of several predictors, eight to a lanes value: for series that are interleaved in memory."""

import numpy as np
from numpy.typing import NDArray

from ..._columns.reading import Block, ColumnStruct, RowRange
from ..._compile.decorators import inline, kernel
from ..._compile.lane_arrays import as_floats, as_lanes
from ..._compile.lanes import WIDTH, repeat
from ..._compile.memory import advance, pointer, scratch, start_of
from ..._compile.structs import struct_at, words_in
from ..._math.factor import MOST_VARIABLES, clear, copy, merge, put_lane, state_size
from ..across import TILE_ROWS, eight_of, read_tile
from .blocks import forget_guess, reduce_block
from .workspace import BlockColumn, make_workspace, set_column, workspace_floats

STRIP = 256  # Series in a tile.
_PITCH = STRIP + WIDTH  # Keeps the rows of a tile out of each other's cache sets.
_TILE_FLOATS = 2 * TILE_ROWS * _PITCH
_TILES = (MOST_VARIABLES + 1) * words_in(BlockColumn)
_GAPS = MOST_VARIABLES + 1


def memory_floats(variables: int) -> int:
    return workspace_floats(variables) + STRIP * state_size(variables) + (variables + 1) * _TILE_FLOATS


@inline
def _as_block(column: BlockColumn) -> Block:
    values = pointer(column.values, np.float64)
    low = pointer(column.low, np.float64)
    return Block(values, low, column.step, column.ahead, column.ahead_step, column.narrow != 0)


@kernel
def reduce_across(
    first: int, last: int, columns: NDArray, bounds: NDArray, order: int, run: int, memory: NDArray, out: NDArray
) -> None:
    """As `reduce_along`, for flat (segment, strip) in first..last. Each `run` series are evenly spaced."""
    variables = len(columns) - 1
    size = state_size(variables)
    work = make_workspace(start_of(memory), variables)
    work.across = True
    totals = as_lanes(advance(start_of(memory), workspace_floats(variables)))
    buffers = advance(as_floats(totals), STRIP * size)
    tiles = scratch(_TILES, np.int64)
    gaps = scratch(_GAPS, np.int64)  # For each tile, the floats from one eight of its series to the next.
    strips_per_run = (run + STRIP - 1) // STRIP
    strips = out.shape[1] // run * strips_per_run
    for flat in range(first, last):
        segment = flat // strips
        skipped = flat % strips % strips_per_run * STRIP
        series = flat % strips // strips_per_run * run + skipped
        width = STRIP if skipped + STRIP < run else run - skipped
        eights = (width + WIDTH - 1) // WIDTH
        begin = bounds[segment]
        end = bounds[segment + 1]
        clear(totals, eights * size)
        for row in range(begin, end, TILE_ROWS):
            work.steps = TILE_ROWS if row + TILE_ROWS < end else end - row
            as_lanes(work.lengths)[0] = repeat(float(work.steps))
            rows = RowRange(series, row, work.steps, order, True)
            # Meanwhile the tile below is prefetched, or after the last one the top of the next strip.
            ahead = (work.steps, 0) if row + work.steps < end else (begin - row, width)
            for k in range(variables + 1):
                column = struct_at(ColumnStruct, columns, k)
                tile, gaps[k] = read_tile(column, rows, width, _PITCH, ahead, advance(buffers, k * _TILE_FLOATS))
                set_column(tiles, k, tile, 0)
            for index in range(eights):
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
            target = advance(start_of(out), (segment * out.shape[1] + series + i) * size)
            put_lane(advance(totals, i // WIDTH * size), i % WIDTH, size, target)
