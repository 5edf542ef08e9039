"""Walking across series, eight to a lanes value: for series that are short, or interleaved in memory."""

import numpy as np
from numpy.typing import NDArray

from .._columns.reading import (
    NO_MASK,
    Block,
    ColumnStruct,
    RowRange,
    item,
    read,
    series_offset,
    series_stride,
    skipping,
)
from .._compile.decorators import inline, kernel, routine
from .._compile.lanes import WIDTH, repeat, store
from .._compile.memory import Pointer, address, advance, out_of_line, pointer, scratch, start_of
from .._compile.structs import struct_at
from .._math.stacks import LANES_STATE, get, get_lanes, put, put_lanes
from .._math.state import FIELDS, empty_state, merge
from .blocks import reduce_block

STRIP = 512  # Series in a tile.
TILE_ROWS = 64
_STRIP_STATES = STRIP * FIELDS
_PADDING = 8  # Keeps the rows of a tile out of each other's cache sets.


def workspace_size(rows: int, series: int) -> int:
    """The floats of workspace that `reduce_across` needs."""
    return 6 * min(rows, TILE_ROWS) * (min(series, STRIP) + WIDTH + _PADDING) + STRIP * FIELDS


@routine
def read_tile(
    column: ColumnStruct, tile: RowRange, width: int, pitch: int, next_tile: tuple[int, int], buffer: Pointer
) -> tuple[Block, int]:
    """A tile of `width` series, and the floats from one eight of them to the next."""
    out_of_line()
    none, size = pointer(0, np.float64), column.values.size
    if not size:
        return Block(none, none, 0, 0, 0, False), 0
    stride, across = column.values.stride, series_stride(column.values)
    corner = column.values.address + series_offset(column.values, tile.series) + tile.first * stride
    ahead = corner + next_tile[0] * stride + next_tile[1] * across
    if column.float_size and across == size and not (width & 7 or tile.order or stride & size - 1):
        return Block(pointer(corner, np.float64), none, stride // size, ahead, 8 * size, size == 4), WIDTH
    if across == 0 and (column.masked == NO_MASK or series_stride(column.mask) == 0):
        lows, rows = (
            advance(buffer, tile.length * WIDTH),
            RowRange(tile.series, tile.first, tile.length, tile.order, False),
        )
        shared = read(column, rows, scratch(TILE_ROWS, np.float64), scratch(TILE_ROWS, np.float64), 8)
        for row in range(tile.length):
            store(buffer, row * WIDTH, repeat(shared.values[row]))
            store(lows, row * WIDTH, repeat(item(shared.low, row, 0.0)))
        return Block(buffer, lows if address(shared.low) else none, WIDTH, corner, 0, False), 0
    lows, has_low = advance(buffer, tile.length * pitch), False
    for row in range(tile.length):
        values, low = advance(buffer, row * pitch), advance(lows, row * pitch)
        block = read(column, RowRange(tile.series, tile.first + row, width, tile.order, True), values, low, 8)
        if address(block.values) != address(values):
            for i in range(width):
                values[i] = block.values[i]
        if address(block.low):
            for i in range(0 if has_low else row * pitch):
                lows[i] = 0.0
            has_low = True
        elif has_low:
            for i in range(width):
                low[i] = 0.0
    return Block(buffer, lows if has_low else none, pitch, ahead, 8 * across, False), WIDTH


@inline
def eight_of(tile: tuple[Block, int], index: int, row_stride: int) -> Block:
    """The index-th eight series of a tile. Meanwhile the index-th row of the next tile is prefetched."""
    return skipping(tile[0], tile[1] * index, index * row_stride)


@kernel
def reduce_across(
    first: int, last: int, columns: NDArray, bounds: NDArray, order: int, run: int, work: NDArray, out: NDArray
) -> None:
    """As `reduce_along`, for flat (segment, strip) in first..last. Each `run` series are evenly spaced."""
    x = struct_at(ColumnStruct, columns, 0)
    y = struct_at(ColumnStruct, columns, 1)
    w = struct_at(ColumnStruct, columns, 2)
    latest, totals = scratch(_STRIP_STATES, np.float64), start_of(work)
    buffers, room = advance(totals, STRIP * FIELDS), (len(work) - STRIP * FIELDS) // 3
    strips_per_run = (run + STRIP - 1) // STRIP
    strips = out.shape[1] // run * strips_per_run
    for flat in range(first, last):
        segment, strip = flat // strips, flat % strips
        skipped = strip % strips_per_run * STRIP
        series, width = (strip // strips_per_run * run + skipped, STRIP if skipped + STRIP < run else run - skipped)
        eights = (width + 7) >> 3
        pitch = eights * WIDTH + _PADDING
        for index in range(eights):
            put_lanes(totals, index, empty_state(repeat(0.0)))
        for row in range(bounds[segment], bounds[segment + 1], TILE_ROWS):
            count = TILE_ROWS if row + TILE_ROWS < bounds[segment + 1] else bounds[segment + 1] - row
            tile = RowRange(series, row, count, order, True)
            # Meanwhile the tile below is prefetched, or after the last one the top of the next strip.
            ahead = (count, 0) if row + count < bounds[segment + 1] else (bounds[segment] - row, width)
            xs = read_tile(x, tile, width, pitch, ahead, buffers)
            ys = read_tile(y, tile, width, pitch, ahead, advance(buffers, room))
            ws = read_tile(w, tile, width, pitch, ahead, advance(buffers, 2 * room))
            states = totals if row == bounds[segment] else latest
            for index in range(eights):
                reduce_block(
                    eight_of(xs, index, x.values.stride), eight_of(ys, index, y.values.stride),
                    eight_of(ws, index, w.values.stride),
                    count, tile.across, get_lanes(totals, index).slope, advance(states, index * LANES_STATE),
                )  # fmt: skip
            for index in range(0 if row == bounds[segment] else eights):
                put_lanes(totals, index, merge(get_lanes(totals, index), get_lanes(latest, index)))
        for i in range(width):
            state_of_one = get(totals, (i >> 3) * LANES_STATE + (i & 7), WIDTH)
            put(start_of(out), (segment * out.shape[1] + series + i) * FIELDS, 1, state_of_one)
