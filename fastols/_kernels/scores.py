"""The second pass behind robust errors: each row's score, summed into `records`.

A row's score is (u, v) = w·e/σ · (1/√W, dx/√Sxx), so the sums of its products are a `finish.Covariance`, near 1
for any scale or offset.
"""

from math import nan

import numpy as np
from numpy.typing import NDArray

from .codes import read_codes
from .columns import BLOCK, ROW_BUFFERS, Block, Rows, read_rows
from .compiler import inline, kernel
from .finish import OK, Line, distance, residual, settle, sigma
from .lanes import (
    WIDTH,
    Real,
    Truth,
    bits,
    first_lanes,
    lane,
    load,
    load_first,
    load_square,
    muladd,
    repeat,
    running,
    sqrt,
    store,
    total,
    transpose,
    where,
)  # fmt: skip
from .memory import Pointer, address, advance, pointer, prefetch, scratch, start_of, to_int
from .records import EDGES_PER_LAG, ROWS, SUMS, UU, UV, VV, add_box, edges, sum_edges
from .state import FIELDS
from .tables import get

PLAIN, HALF_LEVERAGE, FULL_LEVERAGE, RESIDUALS = range(4)  # HC0, HC1 and HAC; HC2; HC3; AR1.
LINE = 8  # What scoring needs of a fit fills one cache line: its centre in four parts, slope, 1/σ, 1/√W, 1/√Sxx.
RUNNING = 4  # Before each record of `score_groups` with lags: the sum of its last scores, and the oldest one's place.
_PADDED = BLOCK + WIDTH
_LEAST_FREEDOM = 1e-14  # A smaller 1 − leverage is rounding: the line must pass through that row.


@kernel
def write_lines(states: NDArray, intercept: bool, propagate: bool, out: NDArray) -> None:
    for i in range(len(states)):
        line = settle(get(start_of(states), i * FIELDS, 1), intercept, propagate)
        out[i, 0], out[i, 1], out[i, 2], out[i, 3], out[i, 4] = (line.x, line.x_low, line.y, line.y_low, line.slope)
        out[i, 5] = 1.0 / sigma(line) if line.status == OK and line.rss > 0.0 else 0.0
        out[i, 6], out[i, 7] = 1.0 / sqrt(line.centre_weight), 1.0 / sqrt(line.sxx)


@inline
def _in_every_lane(p: Pointer) -> tuple:
    return (
        repeat(p[0]),
        repeat(p[1]),
        repeat(p[2]),
        repeat(p[3]),
        repeat(p[4]),
        repeat(p[5]),
        repeat(p[6]),
        repeat(p[7]),
    )


@inline
def _lanes(values: Pointer, at: int, live: int, default: float) -> Real:
    return load_first(values, at, live) if address(values) else repeat(default)


@inline
def _score(fit: tuple, x: Block, y: Block, w: Block, at: int, live: int, kind: int) -> tuple[Real, Real, Truth]:
    """The scores of eight rows, 0 for those not used, and which are used."""
    prefetch(x.ahead + (at >> 3) * x.ahead_step)
    prefetch(y.ahead + (at >> 3) * y.ahead_step)
    centre_x, x_low, centre_y, y_low, slope, per_sigma, height, per_spread = fit
    line = Line(0.0, 0.0, centre_x, x_low, centre_y, y_low, 0.0, slope, 0.0, 0.0)
    xs, ys, ws = (load_first(x.values, at, live), load_first(y.values, at, live), _lanes(w.values, at, live, 1.0))
    # The default is -0.0 because adding that changes no value, so the compiler drops the addition.
    dx, used = distance(line, xs, _lanes(x.low, at, live, -0.0)), (xs == xs) & (ys == ys) & (ws > 0.0)
    e, lever = residual(line, dx, ys, _lanes(y.low, at, live, -0.0)) * per_sigma, dx * per_spread
    if kind == RESIDUALS:
        return where(used, sqrt(ws) * e if address(w.values) else e, 0.0), repeat(0.0), used
    if kind != PLAIN:
        free = muladd(-ws, muladd(lever, lever, height * height), 1.0)  # 1 − leverage
        free = where(free > _LEAST_FREEDOM, free, where(per_sigma == 0.0, 1.0, nan))
        e = e / (free if kind == FULL_LEVERAGE else sqrt(free))
    return where(used, ws * e * height, 0.0), where(used, ws * e * lever, 0.0), used


@inline
def _add_totals(record: Pointer, uu: Real, uv: Real, vv: Real) -> None:
    record[UU] += lane(total(uu), 0)
    record[UV] += lane(total(uv), 0)
    record[VV] += lane(total(vv), 0)


@inline
def _add_products(fit: tuple, x: Block, y: Block, w: Block, count: int, kind: int, record: Pointer) -> None:
    """Without lags, each score is a box of its own."""
    uu = uv = vv = repeat(0.0)
    for i in range(0, count, WIDTH):
        u, v, _ = _score(fit, x, y, w, i, count - i, kind)
        uu, uv, vv = muladd(u, u, uu), muladd(u, v, uv), muladd(v, v, vv)
    _add_totals(record, uu, uv, vv)


@inline
def _write_scores(fit: tuple, x: Block, y: Block, w: Block, count: int, kind: int, u: Pointer, v: Pointer) -> int:
    """Write the scores of the used rows side by side, as lags count only those. Returns how many there are."""
    masks, gaps = scratch(_PADDED, np.uint8), 0
    for i in range(0, count, WIDTH):
        a, b, used = _score(fit, x, y, w, i, count - i, kind)
        store(u, i, a)
        store(v, i, b)
        masks[i >> 3] = bits(used)
        gaps |= bits(~used & first_lanes(count - i))
    if not gaps:
        return count
    kept = 0
    for i in range(0, count, WIDTH):
        mask = to_int(masks[i >> 3])
        for j in range(WIDTH):
            u[kept], v[kept] = u[i + j], v[i + j]
            kept += mask >> j & 1
    return kept


@inline
def _add_boxes(u: Pointer, v: Pointer, count: int, span: int, carry: tuple, record: Pointer) -> tuple:
    """Add the boxes that end at the first `count` scores. The `span` before them are at hand too."""
    (box_u, box_v), uu, uv, vv = carry, repeat(0.0), repeat(0.0), repeat(0.0)
    for i in range(0, count, WIDTH):
        live = first_lanes(count - i)
        if span == 2:
            a, b = load(u, i) + load(u, i - 1), load(v, i) + load(v, i - 1)
        else:  # Each box is the one before it, plus the score that enters, less the one that leaves.
            a = running(where(live, load(u, i) - load(u, i - span), 0.0))
            b = running(where(live, load(v, i) - load(v, i - span), 0.0))
            a, b, box_u, box_v = a + box_u, b + box_v, box_u + lane(a, WIDTH - 1), box_v + lane(b, WIDTH - 1)
        a, b = where(live, a, 0.0), where(live, b, 0.0)
        uu, uv, vv = muladd(a, a, uu), muladd(a, b, uv), muladd(b, b, vv)
    _add_totals(record, uu, uv, vv)
    return box_u, box_v


@inline
def _bare(block: Block, values: Pointer) -> Block:
    return Block(values, pointer(0, np.float64), block.step, block.ahead, block.ahead_step, False)


@inline
def _score_block(
    fit: tuple, x: Block, y: Block, w: Block, count: int, kind: int, lags: int, u: Pointer, v: Pointer, record: Pointer
) -> int:
    """Without lags, add a block to the record. With them, write its scores, and return how many."""
    if lags:
        return _write_scores(fit, x, y, w, count, kind, u, v)
    _add_products(fit, x, y, w, count, kind, record)
    return 0


def workspace(lags: int) -> NDArray:
    """For either kernel below: room for u and for v."""
    return np.zeros((2, 2 * (lags + 1) + _PADDED + WIDTH))


@inline
def _score_buffer(work: NDArray, row: int, before: int) -> Pointer:
    """The start of a cache line in a row of the workspace, with at least `before` floats before it."""
    return pointer(address(advance(start_of(work), row * work.shape[1] + before)) + 63 & -64, np.float64)


@kernel
def score_segments(
    first: int, last: int, columns: NDArray, bounds: NDArray, order: int, fits: NDArray, lines: NDArray,
    kind: int, lags: int, work: NDArray, out: NDArray,
) -> None:  # fmt: skip
    """out[k, s] = the record of rows bounds[k]..bounds[k + 1] of series s against lines[fits[k, s]].

    `out` starts as zeros, and its size says whether records have edges.
    """
    buffers, span, edge = scratch(ROW_BUFFERS, np.float64), lags + 1, (out.shape[2] - SUMS) // EDGES_PER_LAG
    u, v = _score_buffer(work, 0, span), _score_buffer(work, 1, span)
    for flat in range(first, last):
        segment, series = divmod(flat, out.shape[1])
        record = advance(start_of(out), flat * out.shape[2])
        fit, (tail, head) = _in_every_lane(advance(start_of(lines), LINE * fits[segment, series])), edges(record, edge)
        for i in range(-span, 0):
            u[i] = v[i] = 0.0
        carry, seen = (repeat(0.0), repeat(0.0)), 0
        for start in range(bounds[segment], bounds[segment + 1], BLOCK):
            count = BLOCK if start + BLOCK < bounds[segment + 1] else bounds[segment + 1] - start
            x, y, w = read_rows(start_of(columns), Rows(series, start, count, order, False), buffers, 8)
            if address(x.low) | address(y.low) | address(w.values):
                count = _score_block(fit, x, y, w, count, kind, lags, u, v, record)
            else:  # The same again, compiled with the knowledge that these three are absent.
                x, y, w = _bare(x, x.values), _bare(y, y.values), _bare(w, pointer(0, np.float64))
                count = _score_block(fit, x, y, w, count, kind, lags, u, v, record)
            for i in range(edge - seen if edge < seen + count else count):
                head[2 * (seen + i)], head[2 * (seen + i) + 1] = u[i], v[i]
            carry, seen = _add_boxes(u, v, count, span, carry, record), seen + count
            for i in range(-span, 0):
                u[i], v[i] = u[i + count], v[i + count]
        for i in range(lags):
            u[i] = v[i] = 0.0
        _add_boxes(u, v, lags, span, carry, record)
        record[ROWS] = seen
        for i in range(edge):
            tail[2 * i], tail[2 * i + 1] = u[-1 - i], v[-1 - i]
        sum_edges(record, edge)


@inline
def _push(slot: Pointer, lags: int, u: float, v: float) -> None:
    """Add a group's next score. Until `_close`, its record's tail is a ring of the last scores."""
    record, oldest = advance(slot, RUNNING), to_int(slot[2])
    (ring, head), seen = edges(record, lags), record[ROWS]
    box_u, box_v = slot[0] + u, slot[1] + v
    slot[0], slot[1] = box_u - ring[oldest], box_v - ring[oldest + 1]
    slot[2], ring[oldest], ring[oldest + 1] = oldest + 2 if oldest + 2 < 2 * lags else 0, u, v
    add_box(record, box_u, box_v)
    record[ROWS] = seen + 1.0
    if seen < lags:
        head[2 * int(seen)], head[2 * int(seen) + 1] = u, v


@inline
def _close(slot: Pointer, lags: int, spare: Pointer) -> None:
    record, oldest = advance(slot, RUNNING), to_int(slot[2])
    tail, _ = edges(record, lags)
    for i in range(2 * lags):
        spare[i] = tail[i]
    for i in range(0, 2 * lags, 2):
        oldest = (oldest if oldest else 2 * lags) - 2
        tail[i], tail[i + 1] = spare[oldest], spare[oldest + 1]
    sum_edges(record, lags)
    for i in range(0, 2 * lags, 2):  # The boxes that overhang the end.
        add_box(record, tail[i], tail[i + 1])


@kernel
def score_groups(
    first: int, last: int, columns: NDArray, digits: NDArray, lines: NDArray, kind: int, lags: int,
    work: NDArray, out: NDArray,
) -> None:  # fmt: skip
    """out[code] = the record of that code's rows in first..last, against lines[code]. It starts as zeros."""
    buffers, codes = scratch(ROW_BUFFERS, np.float64), scratch(_PADDED, np.int64)
    starts, used = scratch(WIDTH, np.int64), scratch(_PADDED, np.uint8)
    u, v, size = _score_buffer(work, 0, 0), _score_buffer(work, 1, 0), out.shape[1]
    for start in range(first, last, BLOCK):
        count = BLOCK if start + BLOCK < last else last - start
        read_codes(digits, start, count, codes)
        x, y, w = read_rows(start_of(columns), Rows(0, start, count, 0, False), buffers, 8)
        for i in range(WIDTH):
            codes[count + i] = 0
        for i in range(0, count, WIDTH):
            for j in range(WIDTH):
                starts[j] = LINE * codes[i + j]
            a, b, mask = _score(transpose(load_square(start_of(lines), starts, 0)), x, y, w, i, count - i, kind)
            store(u, i, a)
            store(v, i, b)
            used[i >> 3] = bits(mask)
        for i in range(count):
            slot = advance(start_of(out), size * codes[i])
            if not lags:
                add_box(slot, u[i], v[i])
            elif to_int(used[i >> 3]) >> (i & 7) & 1:
                _push(slot, lags, u[i], v[i])
    for code in range(len(out) if lags else 0):
        _close(advance(start_of(out), size * code), lags, u)
