"""Walking across series, eight to a lanes value: for series that are short, or interleaved in memory.

          ◀─────── a band of series ───────▶
        ┌─────────┬─────────┬─────────┬─────┬──
a tile  │  eight  │  eight  │  eight  │ ... │      Each eight of a tile is one block,
of rows ├─────────┴─────────┴─────────┴─────┤      and is merged into its band's totals.
        │   the next tile, being prefetched │
"""

from typing import NamedTuple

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
from .._compile.memory import Pointer, address, advance, lesser, out_of_line, pointer, scratch, start_of
from .._compile.structs import struct_at
from .._math.stacks import LANES_STATE, get_lanes, put_eight_at, put_lanes
from .._math.state import FIELDS, empty_state, merge
from .blocks import reduce_block

# A tile of float64 fills 256 kB, so two fit the second-level cache. Benchmark: "series, 500 steps × 50,000, axis 0".
BAND = 512
TILE_ROWS = 64
# A lower tile has too few steps to prefetch the next, so it prefetches further along its own rows.
# Benchmark: "series, 12 steps × 2M, axis 0".
_LOW_TILE = 32
_BYTES_AHEAD = 192
_BAND_STATES = BAND * FIELDS
_PADDING = 8  # Keeps the rows of a tile out of each other's cache sets.


class Job(NamedTuple):
    columns: NDArray
    bounds: NDArray  # Segment k is rows bounds[k]..bounds[k + 1].
    order: int  # As in `RowRange`.
    run: int  # Each `run` series are evenly spaced in memory. A band stays within one run.
    out: NDArray  # (segments, series, FIELDS)


@inline
def band_count(series: int, run: int) -> int:
    return series // run * ((run + BAND - 1) // BAND)


@inline
def band_at(flat: int, series: int, run: int) -> tuple[int, int, int]:
    """The segment, the first series and the width of band number `flat`, counted through all segments."""
    runs, band = divmod(flat, (run + BAND - 1) // BAND)
    segment, first_series = divmod(runs * run + band * BAND, series)
    return segment, first_series, lesser(BAND, run - band * BAND)


def workspace_size(rows: int, series: int) -> int:
    """The floats that `reduce_across` needs: a band's totals, and three tiles with their low parts."""
    return _BAND_STATES + 6 * min(rows, TILE_ROWS) * (min(series, BAND) + WIDTH + _PADDING)


@inline
def _repeat_shared(column: ColumnStruct, tile: RowRange, buffer: Pointer) -> Pointer:
    """Write one eight of a column that all series share. Returns its low parts, or null."""
    lows = advance(buffer, tile.length * WIDTH)
    rows = RowRange(tile.series, tile.first, tile.length, tile.order, False)
    shared = read(column, rows, scratch(TILE_ROWS, np.float64), scratch(TILE_ROWS, np.float64), 8)
    for row in range(tile.length):
        store(buffer, row * WIDTH, repeat(shared.values[row]))
        store(lows, row * WIDTH, repeat(item(shared.low, row, 0.0)))
    return lows if address(shared.low) else shared.low


@inline
def _copy_rows(column: ColumnStruct, tile: RowRange, width: int, pitch: int, buffer: Pointer) -> Pointer:
    """Write a tile's rows `pitch` floats apart. Returns their low parts, or null."""
    lows = advance(buffer, tile.length * pitch)
    has_low = False
    for row in range(tile.length):
        values = advance(buffer, row * pitch)
        low = advance(lows, row * pitch)
        block = read(column, RowRange(tile.series, tile.first + row, width, tile.order, True), values, low, 8)
        if address(block.values) != address(values):
            for i in range(width):
                values[i] = block.values[i]
        if address(block.low):
            for i in range(0 if has_low else row * pitch):  # The rows before the first with low parts.
                lows[i] = 0.0
            has_low = True
        elif has_low:
            for i in range(width):
                low[i] = 0.0
    return lows if has_low else pointer(0, np.float64)


@routine
def read_tile(
    column: ColumnStruct, tile: RowRange, width: int, pitch: int, next_tile: tuple[int, int], buffer: Pointer
) -> tuple[Block, int]:
    """A tile of `width` series, and the floats from one eight of them to the next.

    `next_tile` is the (rows, series) from this tile's corner to that of the one to prefetch.
    """
    out_of_line()
    none = pointer(0, np.float64)
    size = column.values.size
    if not size:
        return Block(none, none, 0, 0, 0, False), 0
    stride = column.values.stride
    across = series_stride(column.values)
    corner = column.values.address + series_offset(column.values, tile.series) + tile.first * stride
    ahead = corner + next_tile[0] * stride + next_tile[1] * across
    if column.float_size and across == size and not (width & 7 or tile.order or stride & size - 1):
        ahead, ahead_step = (corner + _BYTES_AHEAD, stride) if tile.length < _LOW_TILE else (ahead, WIDTH * size)
        return Block(pointer(corner, np.float64), none, stride // size, ahead, ahead_step, size == 4), WIDTH
    if across == 0 and (column.masked == NO_MASK or series_stride(column.mask) == 0):
        return Block(buffer, _repeat_shared(column, tile, buffer), WIDTH, corner, 0, False), 0
    return Block(buffer, _copy_rows(column, tile, width, pitch, buffer), pitch, ahead, WIDTH * across, False), WIDTH


@inline
def eight_of(tile: tuple[Block, int], index: int, row_stride: int) -> Block:
    """The index-th eight series of a tile. Meanwhile the next tile's index-th row is prefetched, or a later eight."""
    block, gap = tile
    if block.ahead_step == row_stride:
        return skipping(block, gap * index, gap * index * (4 if block.narrow else 8))
    return skipping(block, gap * index, index * row_stride)


@inline
def _reduce_band(job: Job, segment: int, series: int, width: int, work: NDArray) -> None:
    """Leave the band's states, as lanes, at the start of `work`."""
    x = struct_at(ColumnStruct, job.columns, 0)
    y = struct_at(ColumnStruct, job.columns, 1)
    w = struct_at(ColumnStruct, job.columns, 2)
    totals = start_of(work)
    latest = scratch(_BAND_STATES, np.float64)
    buffers = advance(totals, _BAND_STATES)
    room = (len(work) - _BAND_STATES) // 3
    eights = (width + 7) >> 3
    pitch = eights * WIDTH + _PADDING
    top, bottom = job.bounds[segment], job.bounds[segment + 1]
    for index in range(eights):
        put_lanes(totals, index, empty_state(repeat(0.0)))
    hasty = top < bottom
    for row in range(top, bottom, TILE_ROWS):
        tile = RowRange(series, row, lesser(TILE_ROWS, bottom - row), job.order, True)
        # The tile below comes next, or after the last one the top of the next band.
        next_tile = (tile.length, 0) if row + tile.length < bottom else (top - row, width)
        xs = read_tile(x, tile, width, pitch, next_tile, buffers)
        ys = read_tile(y, tile, width, pitch, next_tile, advance(buffers, room))
        ws = read_tile(w, tile, width, pitch, next_tile, advance(buffers, 2 * room))
        states = totals if row == top else latest
        for index in range(eights):
            hasty = reduce_block(
                eight_of(xs, index, x.values.stride),
                eight_of(ys, index, y.values.stride),
                eight_of(ws, index, w.values.stride),
                tile.length,
                tile.across,
                get_lanes(totals, index).slope,
                advance(states, index * LANES_STATE),
                hasty,
            )
        if row > top:
            for index in range(eights):
                put_lanes(totals, index, merge(get_lanes(totals, index), get_lanes(latest, index)))


@kernel
def reduce_across(first: int, last: int, job: Job, work: NDArray) -> None:
    """Fill in the states of bands first..last."""
    all_series = job.out.shape[1]
    for flat in range(first, last):
        segment, series, width = band_at(flat, all_series, job.run)
        _reduce_band(job, segment, series, width, work)
        end = segment * all_series + series + width
        for index in range((width + 7) >> 3):
            put_eight_at(start_of(job.out), end - width + index * WIDTH, end, get_lanes(start_of(work), index))
