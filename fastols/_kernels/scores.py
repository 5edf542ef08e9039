"""The second pass behind robust errors: sums of products of each row's score.

A row's score is s = w·e/σ · (1/√W, dx/√Sxx), so Σssᵀ is a `finish.Covariance`, near 1 for any scale or offset.

Newey and West's Bartlett-weighted sum over L lags equals ΣBBᵀ / (L + 1), where B runs over the sums of every
L + 1 consecutive scores, the ends padded with zeros. That costs the same for any L.

A record is (uu, uv, vv, rows) for a stretch of rows. If more may follow, it goes on with the sums of the first
and of the last 1, ..., L scores, which are all that joining two stretches needs.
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
from .memory import Pointer, address, advance, prefetch, scratch, start_of, to_int
from .state import FIELDS
from .tables import get

PLAIN, HALF_LEVERAGE, FULL_LEVERAGE, RESIDUALS = range(4)  # HC0, HC1 and HAC; HC2; HC3; AR1.
SUMS = 4
_CODES = BLOCK + WIDTH


@kernel
def write_lines(states: NDArray, intercept: bool, propagate: bool, out: NDArray) -> None:
    """What scoring needs of each fit, in one cache line."""
    for i in range(len(states)):
        line = settle(get(start_of(states), i * FIELDS, 1), intercept, propagate)
        out[i, 0], out[i, 1], out[i, 2], out[i, 3], out[i, 4] = (line.x, line.x_low, line.y, line.y_low, line.slope)
        out[i, 5] = 1.0 / sigma(line) if line.status == OK and line.rss > 0.0 else 0.0
        out[i, 6], out[i, 7] = 1.0 / sqrt(line.centre_weight), 1.0 / sqrt(line.sxx)


@inline
def _lanes(values: Pointer, at: int, live: int, default: float) -> Real:
    return load_first(values, at, live) if address(values) else repeat(default)


@inline
def _score(fit: tuple, x: Block, y: Block, w: Block, at: int, live: int, kind: int) -> tuple[Real, Real, Truth]:
    """The scores of eight rows, 0 for those not used, and which are used."""
    prefetch(x.ahead + (at >> 3) * x.ahead_step)
    prefetch(y.ahead + (at >> 3) * y.ahead_step)
    line = Line(0.0, 0.0, fit[0], fit[1], fit[2], fit[3], 0.0, fit[4], 0.0, 0.0)
    xs, ys, ws = (load_first(x.values, at, live), load_first(y.values, at, live), _lanes(w.values, at, live, 1.0))
    dx, used = distance(line, xs, _lanes(x.low, at, live, 0.0)), (xs == xs) & (ys == ys) & (ws > 0.0)
    e = residual(line, dx, ys, _lanes(y.low, at, live, 0.0)) * fit[5]
    height, lever = fit[6], dx * fit[7]
    if kind == RESIDUALS:
        return where(used, sqrt(ws) * e if address(w.values) else e, 0.0), repeat(0.0), used
    if kind != PLAIN:
        free = muladd(-ws, muladd(lever, lever, height * height), 1.0)  # 1 − leverage
        free = where(free > 1e-14, free, where(fit[5] == 0.0, 1.0, nan))  # The line must pass through this row.
        e = e / (free if kind == FULL_LEVERAGE else sqrt(free))
    return where(used, ws * e * height, 0.0), where(used, ws * e * lever, 0.0), used


@inline
def _add_boxes(u: Pointer, v: Pointer, count: int, span: int, carry: tuple, record: Pointer) -> tuple:
    """Add BBᵀ for the boxes that end at the first `count` scores. The `span` before them are at hand too."""
    (box_u, box_v), uu, uv, vv = carry, repeat(0.0), repeat(0.0), repeat(0.0)
    for i in range(0, count, WIDTH):
        live = first_lanes(count - i)
        a, b = where(live, load(u, i), 0.0), where(live, load(v, i), 0.0)
        if span > 1:
            a, b = (running(where(live, a - load(u, i - span), 0.0)), running(where(live, b - load(v, i - span), 0.0)))
            next_u, next_v = box_u + lane(a, WIDTH - 1), box_v + lane(b, WIDTH - 1)
            a, b = where(live, a + box_u, 0.0), where(live, b + box_v, 0.0)
            box_u, box_v = next_u, next_v
        uu, uv, vv = muladd(a, a, uu), muladd(a, b, uv), muladd(b, b, vv)
    record[0] += lane(total(uu), 0)
    record[1] += lane(total(uv), 0)
    record[2] += lane(total(vv), 0)
    return box_u, box_v


@kernel
def score_segments(
    first: int, last: int, columns: NDArray, bounds: NDArray, order: int, fits: NDArray, lines: NDArray,
    kind: int, lags: int, work: NDArray, out: NDArray,
) -> None:  # fmt: skip
    """out[k, s] = the record of rows bounds[k]..bounds[k + 1] of series s against lines[fits[k, s]].

    `out` starts as zeros. `work` has two rows of 2·(lags + 1) + BLOCK + WIDTH floats.
    """
    buffers, kept = scratch(ROW_BUFFERS, np.float64), scratch(_CODES, np.uint8)
    span, width, edges = lags + 1, out.shape[1], (out.shape[2] - SUMS) // 4
    u, v = advance(start_of(work), span), advance(start_of(work), work.shape[1] + span)
    for flat in range(first, last):
        segment, series = divmod(flat, width)
        record, p = (advance(start_of(out), flat * out.shape[2]), advance(start_of(lines), 8 * fits[segment, series]))
        fit = (
            repeat(p[0]),
            repeat(p[1]),
            repeat(p[2]),
            repeat(p[3]),
            repeat(p[4]),
            repeat(p[5]),
            repeat(p[6]),
            repeat(p[7]),
        )
        for i in range(-span, 0):
            u[i] = v[i] = 0.0
        carry, seen = (repeat(0.0), repeat(0.0)), 0
        for start in range(bounds[segment], bounds[segment + 1], BLOCK):
            count = BLOCK if start + BLOCK < bounds[segment + 1] else bounds[segment + 1] - start
            x, y, w = read_rows(start_of(columns), Rows(series, start, count, order, False), buffers, 8)
            gaps = 0
            for i in range(0, count, WIDTH):
                a, b, used = _score(fit, x, y, w, i, count - i, kind)
                store(u, i, a)
                store(v, i, b)
                kept[i >> 3] = bits(used)
                gaps |= bits(~used & first_lanes(count - i))
            if gaps and lags:  # Lags count usable rows.
                rows, count = count, 0
                for i in range(rows):
                    u[count], v[count] = u[i], v[i]
                    count += to_int(kept[i >> 3]) >> (i & 7) & 1
            for i in range(edges - seen if edges < seen + count else count):
                record[SUMS + seen + i], record[SUMS + edges + seen + i] = u[i], v[i]
            carry, seen = _add_boxes(u, v, count, span, carry, record), seen + count
            for i in range(-span, 0):
                u[i], v[i] = u[i + count], v[i + count]
        for i in range(lags):
            u[i] = v[i] = 0.0
        _add_boxes(u, v, lags, span, carry, record)
        record[3] = seen
        for i in range(edges):
            record[SUMS + 2 * edges + i], record[SUMS + 3 * edges + i] = u[-1 - i], v[-1 - i]
        for edge in range(4):
            for i in range(SUMS + edge * edges + 1, SUMS + (edge + 1) * edges):
                record[i] += record[i - 1]


@kernel
def score_groups(
    first: int, last: int, columns: NDArray, digits: NDArray, lines: NDArray, kind: int, out: NDArray
) -> None:
    """Without lags, order doesn't matter: add each row's products to out[code], against lines[code]."""
    buffers, codes = scratch(ROW_BUFFERS, np.float64), scratch(_CODES, np.int64)
    starts, products = scratch(WIDTH, np.int64), scratch(24, np.float64)
    for start in range(first, last, BLOCK):
        count = BLOCK if start + BLOCK < last else last - start
        read_codes(digits, start, count, codes)
        x, y, w = read_rows(start_of(columns), Rows(0, start, count, 0, False), buffers, 8)
        for i in range(WIDTH):
            codes[count + i] = 0
        for i in range(0, count, WIDTH):
            for j in range(WIDTH):
                starts[j] = 8 * codes[i + j]
            u, v, _ = _score(transpose(load_square(start_of(lines), starts, 0)), x, y, w, i, count - i, kind)
            store(products, 0, u * u)
            store(products, 8, u * v)
            store(products, 16, v * v)
            for j in range(WIDTH):
                record = advance(start_of(out), SUMS * codes[i + j])
                record[0] += products[j]
                record[1] += products[8 + j]
                record[2] += products[16 + j]


@inline
def _append(a: Pointer, b: Pointer, lags: int) -> None:
    """Make record `a` that of its rows followed by b's."""
    head, tail, rows_a, rows_b = SUMS, SUMS + 2 * lags, int(a[3]), int(b[3])
    for j in range(lags):  # The boxes that hold rows of both.
        a_u, a_v, b_u, b_v = (a[tail + j], a[tail + lags + j], b[head + lags - 1 - j], b[head + 2 * lags - 1 - j])
        a[0] += 2.0 * a_u * b_u
        a[1] += a_u * b_v + a_v * b_u
        a[2] += 2.0 * a_v * b_v
    for i in range(SUMS):
        a[i] += b[i]
    for part in (0, lags):
        for j in range(lags - 1, -1, -1):
            if j >= rows_a:
                a[head + part + j] += b[head + part + j - rows_a]
            a[tail + part + j] = b[tail + part + j] + (a[tail + part + j - rows_b] if j >= rows_b else 0.0)


@kernel
def join_records(records: NDArray, targets: NDArray, out: NDArray) -> None:
    """Append each record, in order, to out[its target], which starts as zeros."""
    size = out.shape[1]
    for i in range(len(records)):
        _append(advance(start_of(out), targets[i] * size), advance(start_of(records), i * size), (size - SUMS) // 4)
