"""Scores of series that are short, or interleaved in memory: eight to a lanes value, tile by tile as in `across`.

With lags, each eight series keep their latest L scores in a ring buffer, and the sum of those. A box is that sum plus
the new score, which then replaces the oldest.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from .._columns.reading import ColumnStruct, RowRange
from .._compile.decorators import inline, kernel
from .._compile.lanes import ALL, WIDTH, Truth, bits, lane, where
from .._compile.memory import Pointer, advance, lesser, scratch, start_of, to_int
from .._compile.structs import struct_at
from .._compile.tuples import lane_tuples
from .._reduce.across import BAND, TILE_ROWS, band_at, eight_of, read_tile
from .._reduce.blocks import are_plain, as_plain
from .hac_sums import UU, UV, VV
from .scores import (
    LINE,
    Blocks,
    Method,
    Pair,
    Products,
    ScoredLine,
    Scoring,
    Segments,
    lines_in_lanes,
    no_products,
    plus_products,
    score,
)

# A missing row costs a step for each lag, so more lags go to `scores_along`. Benchmark: "robust HAC", of series.
MOST_LAGS = 32
_PAIR = len(Pair._fields) * WIDTH
_PRODUCTS = len(Products._fields) * WIDTH


class Tiling(NamedTuple):
    run: int  # So many consecutive series are evenly spaced in memory.
    tiles: NDArray  # Room for a tile each of x, y and the weights.
    eights: NDArray  # Room for an `_Eight` for each eight series of a tile.


class _Eight(NamedTuple):
    """Pointers to what eight series keep from tile to tile, in lanes."""

    fit: Pointer
    products: Pointer
    ring_sum: Pointer
    ring: Pointer


@inline
def _eight_size(lags: int) -> int:
    return LINE * WIDTH + _PRODUCTS + (1 + lags) * _PAIR


@inline
def _eight(tiling: Tiling, index: int, lags: int) -> _Eight:
    fit = advance(start_of(tiling.eights), index * _eight_size(lags))
    products = advance(fit, LINE * WIDTH)
    pairs = lane_tuples(Pair, advance(products, _PRODUCTS))
    return _Eight(lane_tuples(ScoredLine, fit), lane_tuples(Products, products), pairs, advance(pairs, 1))


@inline
def _pitch(series: int) -> int:
    """Floats for a row of a tile. The extra ones keep its rows out of each other's cache sets."""
    return ((series + WIDTH - 1) & -WIDTH) + WIDTH


def workspace_sizes(rows: int, series: int, lags: int) -> tuple[int, int]:
    """The floats for a `Tiling`'s tiles and eights. Both must start on a cache line."""
    pitch = _pitch(min(series, BAND))
    return 6 * min(rows, TILE_ROWS) * pitch, pitch // WIDTH * _eight_size(lags)


@inline
def _either(used: Truth, if_used: Pair, otherwise: Pair) -> Pair:
    return Pair(where(used, if_used.u, otherwise.u), where(used, if_used.v, otherwise.v))


@inline
def _hold_back(ring: Pointer, lags: int, used: Truth) -> None:
    """Lags count used rows only, but all lanes share a place in the ring. So the other lanes' scores turn with it."""
    before = ring[lags - 1]
    for i in range(lags):
        own = ring[i]
        ring[i] = _either(used, own, before)
        before = own


@inline
def _add_products(eight: _Eight, sums: Products) -> None:
    held = eight.products[0]
    eight.products[0] = Products(held.uu + sums.uu, held.uv + sums.uv, held.vv + sums.vv)


@inline
def _add_rows(eight: _Eight, rows: Blocks, count: int, method: Method, oldest: int) -> None:
    fit = eight.fit[0]
    ring_sum = eight.ring_sum[0]
    sums = no_products()
    all_zero = bits(
        fit.per_sigma == 0.0
    )  # The order of these lanes' scores doesn't matter, as in an all-missing series.
    for step in range(count):
        u, v, used = score(fit, rows, step, to_int(WIDTH), method)
        if method.lags:
            leaving = eight.ring[oldest]
            eight.ring[oldest] = Pair(u, v)
            if bits(used) | all_zero != ALL:
                eight.ring[oldest] = _either(used, Pair(u, v), leaving)
                _hold_back(eight.ring, method.lags, used)
            oldest = oldest + 1 if oldest + 1 < method.lags else 0
            box = Pair(where(used, ring_sum.u + u, 0.0), where(used, ring_sum.v + v, 0.0))
            change = Pair(where(used, u - leaving.u, 0.0), where(used, v - leaving.v, 0.0))
            ring_sum = Pair(ring_sum.u + change.u, ring_sum.v + change.v)
            u, v = box
        sums = plus_products(sums, u, v)
    eight.ring_sum[0] = ring_sum
    _add_products(eight, sums)


@inline
def _add_overhang(eight: _Eight, lags: int, oldest: int) -> None:
    """The boxes that reach beyond the last row."""
    sums = no_products()
    box = eight.ring_sum[0]
    for _ in range(lags):
        sums = plus_products(sums, box.u, box.v)
        box = Pair(box.u - eight.ring[oldest].u, box.v - eight.ring[oldest].v)
        oldest = oldest + 1 if oldest + 1 < lags else 0
    _add_products(eight, sums)


@inline
def _start(eight: _Eight, scoring: Scoring, fits: Pointer, live: int) -> None:
    """Lanes beyond the `live` ones repeat the first fit."""
    starts = scratch(WIDTH, np.int64)
    for j in range(WIDTH):
        starts[j] = LINE * fits[j if j < live else 0]
    eight.fit[0] = lines_in_lanes(scoring.lines, starts)
    nothing = no_products()
    eight.products[0] = nothing
    eight.ring_sum[0] = Pair(nothing.uu, nothing.vv)
    for i in range(scoring.method.lags):
        eight.ring[i] = eight.ring_sum[0]


@inline
def _add_tile(
    scoring: Scoring, tiling: Tiling, tile: RowRange, width: int, ahead: tuple[int, int], oldest: int
) -> None:
    x = struct_at(ColumnStruct, scoring.columns, 0)
    y = struct_at(ColumnStruct, scoring.columns, 1)
    w = struct_at(ColumnStruct, scoring.columns, 2)
    room = len(tiling.tiles) // 3
    x_tile = read_tile(x, tile, width, _pitch(width), ahead, start_of(tiling.tiles))
    y_tile = read_tile(y, tile, width, _pitch(width), ahead, advance(start_of(tiling.tiles), room))
    w_tile = read_tile(w, tile, width, _pitch(width), ahead, advance(start_of(tiling.tiles), 2 * room))
    for i in range((width + WIDTH - 1) // WIDTH):
        eight = _eight(tiling, i, scoring.method.lags)
        xs = eight_of(x_tile, i, x.values.stride)
        ys = eight_of(y_tile, i, y.values.stride)
        weights = eight_of(w_tile, i, w.values.stride)
        if are_plain(xs, ys, weights):  # This copy of the loop is compiled without weights and low parts.
            _add_rows(eight, Blocks(*as_plain(xs, ys)), tile.length, scoring.method, oldest)
        else:
            _add_rows(eight, Blocks(xs, ys, weights), tile.length, scoring.method, oldest)


@kernel
def score_across(first: int, last: int, scoring: Scoring, segments: Segments, tiling: Tiling, out: NDArray) -> None:
    """As `score_along` without edges. Each of first..last is a band of `across`."""
    lags = scoring.method.lags
    ring_size = lags or 1
    for flat in range(first, last):
        segment, series, width = band_at(flat, out.shape[1], tiling.run)
        fits = advance(start_of(segments.fits), segment * out.shape[1] + series)
        top, bottom = segments.bounds[segment], segments.bounds[segment + 1]
        for i in range(0, width, WIDTH):
            _start(_eight(tiling, i // WIDTH, lags), scoring, advance(fits, i), width - i)
        for row in range(top, bottom, TILE_ROWS):
            tile = RowRange(series, row, lesser(TILE_ROWS, bottom - row), segments.order, True)
            # Meanwhile the tile below is prefetched, or after the last one the top of the next band.
            ahead = (tile.length, 0) if row + tile.length < bottom else (top - row, width)
            _add_tile(scoring, tiling, tile, width, ahead, (row - top) % ring_size)
        for i in range(0, width, WIDTH):
            eight = _eight(tiling, i // WIDTH, lags)
            _add_overhang(eight, lags, (bottom - top) % ring_size)
            sums = eight.products[0]
            for j in range(lesser(WIDTH, width - i)):
                out[segment, series + i + j, UU] = lane(sums.uu, j)
                out[segment, series + i + j, UV] = lane(sums.uv, j)
                out[segment, series + i + j, VV] = lane(sums.vv, j)
