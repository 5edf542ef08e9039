"""Series that share their predictors and have no gaps share their factor too.

The predictors are made orthogonal once. Each series then needs only its products with those columns, and its own sum of
squares: p + 2 multiply-adds a value. A series for which that is not enough is left to the general walks.
"""

from math import inf

import numpy as np
from numpy.typing import NDArray

from ..._columns.reading import Block, ColumnStruct, RowRange, series_offset, series_stride
from ..._compile.decorators import inline, kernel, routine
from ..._compile.lane_arrays import LaneArray, as_floats, as_lanes
from ..._compile.lanes import WIDTH, Truth, bits, muladd, repeat, where
from ..._compile.memory import Pointer, address, advance, lesser, out_of_line, pointer, prefetch, scratch, start_of
from ..._compile.structs import struct_at
from ..._math.factor import MEANS, clear, point_size, put_lane, state_size, triangle_row
from ..._math.state import N, fast_two_sum
from ..across import BAND, TILE_ROWS, band_at, eight_of, read_tile
from .across import TILE_FLOATS, TILE_PITCH
from .along import buffer_floats, buffers_floats, read_block
from .sums import centre_stretch, no_rows, stretch_column, substitute
from .workspace import BlockColumn, Workspace, gap_at, low_at, make_workspace, set_column, values_at, workspace_floats

_MOST_CANCELLED = 4096.0  # The RSS keeps 12 digits. The bound on the slopes holds for far more.
_TINY = 1e-280
# The sums of eight series, as lanes. They are about each one's first value; a product with each column follows.
_FIRST, _FIRST_LOW, _SUM, _SQUARES, _PRODUCTS = range(5)
_AT_ONCE = 4  # Columns whose products fill the registers.
_TILE = TILE_ROWS * WIDTH


@inline
def _sums_size(predictors: int) -> int:
    return _PRODUCTS + predictors


def memory_floats(predictors: int) -> int:
    own = BAND * _sums_size(predictors) + WIDTH * state_size(predictors + 1) + TILE_FLOATS
    return workspace_floats(predictors) + buffers_floats(predictors, TILE_ROWS) + own


@inline
def _orthogonalise(work: Workspace, predictors: Pointer, rows: RowRange, buffers: Pointer) -> None:
    """Leave these rows of the orthogonal columns in the stretch."""
    read_block(work, predictors, rows, buffers, buffer_floats(TILE_ROWS))
    centre_stretch(work, 0, work.steps, 1, no_rows())
    for k in range(1, work.variables):
        substitute(work, work.steps, k)


@inline
def _prefetch_line(y: BlockColumn, gap: int, line: int) -> None:
    """One of a tile's 64 cache lines. `gap` is the bytes between series that are picked, or 0."""
    prefetch(y.ahead + ((line >> 3) * gap + (line & 7) * 64 if gap else line * y.ahead_step))


@routine
def _add_tile(work: Workspace, y: BlockColumn, gap: int, rows: int, opens: bool, sums: LaneArray) -> None:
    """Add the rows of eight series to their sums. Each of the first two loops prefetches half of another tile."""
    out_of_line()
    if opens:
        sums[_FIRST] = values_at(y, 0)
        sums[_FIRST_LOW] = low_at(y, 0)
    gaps = as_lanes(scratch(_TILE, np.float64))
    last = work.variables - 1
    total = squares = first = repeat(0.0)
    column = as_floats(stretch_column(work, last))
    for i in range(rows):
        _prefetch_line(y, gap, i >> 1)
        value = gaps[i] = gap_at(y, i, sums)
        total = total + value
        squares = muladd(value, value, squares)
        first = muladd(column[i], value, first)
    sums[_SUM] = sums[_SUM] + total
    sums[_SQUARES] = sums[_SQUARES] + squares
    sums[_PRODUCTS + last] = sums[_PRODUCTS + last] + first
    for j in range(0, last, _AT_ONCE):
        a = b = c = d = repeat(0.0)
        column_a = as_floats(stretch_column(work, j))
        column_b = as_floats(stretch_column(work, lesser(j + 1, last)))
        column_c = as_floats(stretch_column(work, lesser(j + 2, last)))
        column_d = as_floats(stretch_column(work, lesser(j + 3, last)))
        for i in range(rows):
            _prefetch_line(y, gap, (rows + i) >> 1)
            a = muladd(column_a[i], gaps[i], a)
            b = muladd(column_b[i], gaps[i], b)
            c = muladd(column_c[i], gaps[i], c)
            d = muladd(column_d[i], gaps[i], d)
        for offset, product in enumerate((a, b, c, d)):
            if j + offset < last:
                sums[_PRODUCTS + j + offset] = sums[_PRODUCTS + j + offset] + product


@inline
def _finish(shared: LaneArray, predictors: int, sums: LaneArray, state: LaneArray) -> Truth:
    """Extend the predictors' state by each series' column. Returns where that has kept its digits."""
    variables = predictors + 1
    for field in range(point_size(predictors)):
        state[field] = shared[field]
    mean = sums[_SUM] / shared[N]
    y = MEANS + 2 * predictors
    state[y], state[y + 1] = fast_two_sum(sums[_FIRST], sums[_FIRST_LOW] + mean)
    rss = muladd(-mean, sums[_SUM], sums[_SQUARES])
    for j in range(predictors):
        row = triangle_row(state, variables, j)
        for k in range(j, predictors):
            row[k] = triangle_row(shared, predictors, j)[k]
        row[predictors] = where(row[j] > 0.0, sums[_PRODUCTS + j] / row[j], 0.0)
        rss = muladd(-row[predictors], sums[_PRODUCTS + j], rss)
    triangle_row(state, variables, predictors)[predictors] = rss
    return (rss * _MOST_CANCELLED >= sums[_SQUARES]) & (sums[_SQUARES] > _TINY) & (sums[_SQUARES] < inf)


@inline
def _picked_eight(y: ColumnStruct, series: int, live: int, row: int, starts: Pointer) -> Block:
    """Eight series whose own rows are neighbours, where they lie."""
    gap = series_stride(y.values)
    for j in range(WIDTH):
        starts[j] = lesser(j, live - 1) * gap >> 3
    corner = y.values.address + series_offset(y.values, series) + 8 * row
    return Block(pointer(corner, np.float64), pointer(0, np.float64), 1, corner + WIDTH * gap, 0, False)


@kernel
def reduce_shared(
    first: int, last: int, predictors: NDArray, response: NDArray, bounds: NDArray, run: int, shared: NDArray,
    memory: NDArray, out: NDArray, done: NDArray,
) -> None:  # fmt: skip
    """As `reduce_across`, given each segment's `shared` state of the predictors alone. `done` says which succeeded."""
    count = len(predictors) - 1
    size = _sums_size(count)
    work = make_workspace(start_of(memory), count)
    buffers = advance(start_of(memory), workspace_floats(count))
    sums = as_lanes(advance(buffers, buffers_floats(count, TILE_ROWS)))
    state = advance(sums, BAND // WIDTH * size)
    tile_buffer = as_floats(advance(state, out.shape[2]))
    y = struct_at(ColumnStruct, response, 0)
    picked = y.float_size == 8 and y.values.stride == 8 and not series_stride(y.values) & 7
    gap = series_stride(y.values) if picked else 0
    eight = scratch(WIDTH, np.int64)
    starts = scratch(WIDTH, np.int64)
    for flat in range(first, last):
        segment, series, width = band_at(flat, out.shape[1], run)
        eights = (width + WIDTH - 1) // WIDTH
        top, bottom = bounds[segment], bounds[segment + 1]
        for field in range(shared.shape[1]):
            as_lanes(work.guess)[field] = repeat(shared[segment, field])
        clear(sums, eights * size)
        for row in range(top, bottom, TILE_ROWS):
            rows = lesser(TILE_ROWS, bottom - row)
            _orthogonalise(work, start_of(predictors), RowRange(0, row, rows, 0, False), buffers)
            next_tile = (rows, 0) if row + rows < bottom else (top - row, width)
            tile = (_picked_eight(y, series, WIDTH, row, starts), 0)
            if not picked:
                tile = read_tile(y, RowRange(series, row, rows, 0, True), width, TILE_PITCH, next_tile, tile_buffer)
            for index in range(eights):
                own = advance(sums, index * size)
                if picked:
                    block = _picked_eight(y, series + index * WIDTH, width - index * WIDTH, row, starts)
                    set_column(eight, 0, block, address(starts))
                else:
                    set_column(eight, 0, eight_of(tile, index, y.values.stride), 0)
                if bits(own[_SUM] == own[_SUM]):  # Otherwise all eight have had a gap.
                    _add_tile(work, struct_at(BlockColumn, eight, 0), gap, rows, row == top, own)
        for index in range(eights):
            sound = bits(_finish(as_lanes(work.guess), count, advance(sums, index * size), state))
            for j in range(lesser(WIDTH, width - index * WIDTH)):
                place = segment * out.shape[1] + series + index * WIDTH + j
                put_lane(state, j, out.shape[2], advance(start_of(out), place * out.shape[2]))
                done[place] = sound >> j & 1
