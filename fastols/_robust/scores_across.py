"""Scores of series that are short, or interleaved in memory: eight series to a lanes value, as in `across`.

Each eight keeps, as lanes: its fits, its ΣBBᵀ, the sum (u, v) of its last L scores, and a ring of those scores.
"""

import numpy as np
from numpy.typing import NDArray

from .._columns.reading import Block, ColumnStruct, RowRange
from .._compile.decorators import inline, kernel
from .._compile.lanes import ALL, WIDTH, Truth, bits, load, load_square, store, transpose, where
from .._compile.memory import Pointer, advance, scratch, start_of, to_int
from .._compile.structs import struct_at
from .._reduce.across import STRIP, TILE_ROWS, eight_of, read_tile
from .._reduce.blocks import are_plain, as_plain
from .hac_sums import ROWS, UU, UV, VV
from .scores import LINE, no_boxes, plus_box, score

MOST_LAGS = 32  # A missing row costs a step for each lag.
_PAIR = 2 * WIDTH
_SUMS = LINE * WIDTH
_CARRY = _SUMS + ROWS * WIDTH
_RING = _CARRY + _PAIR


@inline
def _kept_size(lags: int) -> int:
    return _RING + lags * _PAIR


@inline
def _pitch(series: int) -> int:
    """Floats for a row of a tile. The extra ones keep its rows out of each other's cache sets."""
    return (series + 7 & -WIDTH) + WIDTH


def workspace_sizes(rows: int, series: int, lags: int) -> tuple[int, int]:
    """The floats that `score_across` needs for tiles, and for what the eights keep."""
    pitch = _pitch(min(series, STRIP))
    return 6 * min(rows, TILE_ROWS) * pitch, pitch // WIDTH * _kept_size(lags)


@inline
def _delay(ring: Pointer, lags: int, used: Truth) -> None:
    """Lags count used rows only, so in the other lanes the scores move on with the ring's position."""
    u, v = load(ring, (lags - 1) * _PAIR), load(ring, (lags - 1) * _PAIR + WIDTH)
    for at in range(0, lags * _PAIR, _PAIR):
        own_u, own_v = load(ring, at), load(ring, at + WIDTH)
        store(ring, at, where(used, own_u, u))
        store(ring, at + WIDTH, where(used, own_v, v))
        u, v = own_u, own_v


@inline
def _add_sums(kept: Pointer, sums: tuple) -> None:
    p = advance(kept, _SUMS)
    store(p, UU * WIDTH, load(p, UU * WIDTH) + sums[UU])
    store(p, UV * WIDTH, load(p, UV * WIDTH) + sums[UV])
    store(p, VV * WIDTH, load(p, VV * WIDTH) + sums[VV])


@inline
def _add_rows(kept: Pointer, x: Block, y: Block, w: Block, count: int, kind: int, lags: int, oldest: int) -> None:
    p, ring, sums = kept, advance(kept, _RING), no_boxes()
    fit = load(p, 0), load(p, 8), load(p, 16), load(p, 24), load(p, 32), load(p, 40), load(p, 48), load(p, 56)
    carry_u, carry_v, at = load(kept, _CARRY), load(kept, _CARRY + WIDTH), oldest * _PAIR
    needless = bits(fit[5] == 0.0)  # No residuals, or no fit, as for a series that is missing throughout.
    for step in range(count):
        u, v, used = score(fit, x, y, w, step, to_int(WIDTH), kind)
        if lags:
            box_u, box_v, old_u, old_v = carry_u + u, carry_v + v, load(ring, at), load(ring, at + WIDTH)
            store(ring, at, u)
            store(ring, at + WIDTH, v)
            if bits(used) | needless != ALL:
                store(ring, at, where(used, u, old_u))
                store(ring, at + WIDTH, where(used, v, old_v))
                _delay(ring, lags, used)
            carry_u, carry_v = carry_u + where(used, u - old_u, 0.0), carry_v + where(used, v - old_v, 0.0)
            u, v, at = where(used, box_u, 0.0), where(used, box_v, 0.0), at + _PAIR if at + _PAIR < lags * _PAIR else 0
        sums = plus_box(sums, u, v)
    store(kept, _CARRY, carry_u)
    store(kept, _CARRY + WIDTH, carry_v)
    _add_sums(kept, sums)


@inline
def _add_overhang(kept: Pointer, lags: int, oldest: int) -> None:
    """The boxes that reach beyond the last row."""
    sums, u, v = no_boxes(), load(kept, _CARRY), load(kept, _CARRY + WIDTH)
    for _ in range(lags):
        sums, at = plus_box(sums, u, v), _RING + oldest * _PAIR
        u, v, oldest = u - load(kept, at), v - load(kept, at + WIDTH), oldest + 1 if oldest + 1 < lags else 0
    _add_sums(kept, sums)


@inline
def _start(kept: Pointer, lags: int, lines: Pointer, fits: Pointer, live: int) -> None:
    starts = scratch(WIDTH, np.int64)
    for j in range(WIDTH):
        starts[j] = LINE * fits[j if j < live else 0]
    fit = transpose(load_square(lines, starts, 0))
    for i in range(LINE):
        store(kept, i * WIDTH, fit[i])
    for i in range(_SUMS, _kept_size(lags)):
        kept[i] = 0.0


@kernel
def score_across(
    first: int, last: int, columns: NDArray, bounds: NDArray, order: int, fits: NDArray, lines: NDArray,
    kind: int, lags: int, run: int, tiles: NDArray, eights: NDArray, out: NDArray,
) -> None:  # fmt: skip
    """As `score_segments` without edges, for flat (segment, strip) in first..last. `run` series are evenly spaced."""
    x = struct_at(ColumnStruct, columns, 0)
    y = struct_at(ColumnStruct, columns, 1)
    w = struct_at(ColumnStruct, columns, 2)
    per_run, room, size = (run + STRIP - 1) // STRIP, len(tiles) // 3, _kept_size(lags)
    for flat in range(first, last):
        runs, skipped = flat // per_run, flat % per_run * STRIP
        segment, series = divmod(runs * run + skipped, out.shape[1])
        top, end, width = bounds[segment], bounds[segment + 1], min(STRIP, run - skipped)
        own_fits, count = advance(start_of(fits), runs * run + skipped), (width + 7) >> 3
        for i in range(count):
            _start(advance(start_of(eights), i * size), lags, start_of(lines), advance(own_fits, 8 * i), width - 8 * i)
        for row in range(top, end, TILE_ROWS):
            tile, pitch = RowRange(series, row, min(TILE_ROWS, end - row), order, True), _pitch(width)
            ahead = (tile.length, 0) if row + tile.length < end else (top - row, width)
            xs = read_tile(x, tile, width, pitch, ahead, start_of(tiles))
            ys = read_tile(y, tile, width, pitch, ahead, advance(start_of(tiles), room))
            ws = read_tile(w, tile, width, pitch, ahead, advance(start_of(tiles), 2 * room))
            oldest = (row - top) % max(lags, 1)
            for i in range(count):
                a, b, c = (
                    eight_of(xs, i, x.values.stride),
                    eight_of(ys, i, y.values.stride),
                    eight_of(ws, i, w.values.stride),
                )
                if are_plain(a, b, c):
                    a, b, c = as_plain(a, b)
                    _add_rows(advance(start_of(eights), i * size), a, b, c, tile.length, kind, lags, oldest)
                else:
                    _add_rows(advance(start_of(eights), i * size), a, b, c, tile.length, kind, lags, oldest)
        for i in range(count):
            _add_overhang(advance(start_of(eights), i * size), lags, (end - top) % max(lags, 1))
        for i in range(width):
            for which in range(ROWS):
                out[segment, series + i, which] = eights[(i >> 3) * size + _SUMS + which * WIDTH + (i & 7)]
