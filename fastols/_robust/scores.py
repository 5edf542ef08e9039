"""The second pass behind robust errors: each row's score, summed into `records`.

A row's score is (u, v) = w·e/σ · (1/√W, dx/√Sxx), so the sums of its products are a `finish.Covariance`, near 1
for any scale or offset.
"""

from math import nan

import numpy as np
from numpy.typing import NDArray

from .._columns.reading import BLOCK, ROW_BUFFERS, Block, RowRange, read_rows
from .._compile.decorators import inline, kernel
from .._compile.lanes import (
    ALL,
    WIDTH,
    Real,
    Truth,
    bits,
    first_lanes,
    lane,
    load,
    load_first,
    muladd,
    repeat,
    running,
    sqrt,
    store,
    total,
    where,
)
from .._compile.memory import Pointer, address, advance, pointer, prefetch, scratch, start_of, to_int
from .._compile.packing import how_many, packed
from .._math.finish import OK, Line, distance, line_of, residual, sigma
from .._math.stacks import get
from .._math.state import FIELDS
from .._reduce.blocks import are_plain, as_plain, block_values
from .hac_sums import EDGES_PER_LAG, ROWS, SUMS, UU, UV, VV, edges, sum_edges

PLAIN, HALF_LEVERAGE, FULL_LEVERAGE, RESIDUALS = range(4)  # HC0, HC1 and HAC; HC2; HC3; AR1.
LINE = 8  # What scoring needs of a fit fills one cache line: its centre in four parts, slope, 1/σ, 1/√W, 1/√Sxx.
_STRIDE = 512  # Rows whose scores stay in the first-level cache until they are boxed.
_LEAST_FREEDOM = 1e-14  # A smaller 1 − leverage is rounding: the line must pass through that row.


@kernel
def write_lines(states: NDArray, intercept: bool, propagate: bool, out: NDArray) -> None:
    for i in range(len(states)):
        line = line_of(get(start_of(states), i * FIELDS, 1), intercept, propagate)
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
def _low(block: Block, step: int, live: int) -> Real:
    # The default is -0.0 because adding that changes no value, so the compiler drops the addition.
    return load_first(block.low, step * block.step, live) if address(block.low) else repeat(-0.0)


@inline
def score(fit: tuple, x: Block, y: Block, w: Block, step: int, live: int, kind: int) -> tuple[Real, Real, Truth]:
    """The scores of eight rows, 0 for those not used, and which are used."""
    prefetch(x.ahead + step * x.ahead_step)
    prefetch(y.ahead + step * y.ahead_step)
    centre_x, x_low, centre_y, y_low, slope, per_sigma, height, per_spread = fit
    line = Line(0.0, 0.0, centre_x, x_low, centre_y, y_low, 0.0, slope, 0.0, 0.0)
    xs, ys = block_values(x, step * x.step, live), block_values(y, step * y.step, live)
    ws = block_values(w, step * w.step, live) if address(w.values) else repeat(1.0)
    dx, used = distance(line, xs, _low(x, step, live)), (xs == xs) & (ys == ys) & (ws > 0.0)
    e, lever = residual(line, dx, ys, _low(y, step, live)) * per_sigma, dx * per_spread
    if kind == RESIDUALS:
        return where(used, sqrt(ws) * e if address(w.values) else e, 0.0), repeat(0.0), used
    if kind != PLAIN:
        free = muladd(-ws, muladd(lever, lever, height * height), 1.0)  # 1 − leverage
        free = where(free > _LEAST_FREEDOM, free, where(per_sigma == 0.0, 1.0, nan))
        e = e / (free if kind == FULL_LEVERAGE else sqrt(free))
    return where(used, ws * e * height, 0.0), where(used, ws * e * lever, 0.0), used


@inline
def plus_box(sums: tuple, u: Real, v: Real) -> tuple:
    return muladd(u, u, sums[UU]), muladd(u, v, sums[UV]), muladd(v, v, sums[VV])


@inline
def no_boxes() -> tuple:
    return repeat(0.0), repeat(0.0), repeat(0.0)


@inline
def _add_totals(record: Pointer, sums: tuple) -> None:
    record[UU] += lane(total(sums[UU]), 0)
    record[UV] += lane(total(sums[UV]), 0)
    record[VV] += lane(total(sums[VV]), 0)


@inline
def _add_products(fit: tuple, x: Block, y: Block, w: Block, count: int, kind: int, record: Pointer) -> None:
    """Without lags, each score is a box of its own."""
    sums = no_boxes()
    for i in range(0, count, WIDTH):
        u, v, _ = score(fit, x, y, w, i >> 3, count - i, kind)
        sums = plus_box(sums, u, v)
    _add_totals(record, sums)


@inline
def _write_scores(fit: tuple, x: Block, y: Block, w: Block, count: int, kind: int, u: Pointer, v: Pointer) -> int:
    """Write the scores of the used rows side by side, as lags count only those. Returns how many there are."""
    kept = 0
    while kept + WIDTH <= count:  # Up to the first gap, nothing has to move.
        a, b, used = score(fit, x, y, w, kept >> 3, to_int(WIDTH), kind)
        if bits(used) != ALL:
            break
        store(u, kept, a)
        store(v, kept, b)
        kept += WIDTH
    for i in range(kept, count, WIDTH):
        a, b, used = score(fit, x, y, w, i >> 3, count - i, kind)
        store(u, kept, packed(a, used))
        store(v, kept, packed(b, used))
        kept += how_many(used)
    return kept


@inline
def _boxes(scores: Pointer, at: int, span: int, before: Real) -> Real:
    """The eight boxes from `at` on. Each is the one before it, plus the score that enters, less the one that leaves."""
    if span == 2:
        return load(scores, at) + load(scores, at - 1)
    return running(load(scores, at) - load(scores, at - span)) + before


@inline
def _add_boxes(u: Pointer, v: Pointer, count: int, span: int, carry: tuple, record: Pointer) -> tuple:
    """Add the boxes that end at the first `count` scores. The `span` before them are at hand too."""
    (box_u, box_v), sums, rest = carry, no_boxes(), count & 7
    for i in range(0, count - rest, WIDTH):
        a, b = _boxes(u, i, span, box_u), _boxes(v, i, span, box_v)
        sums, box_u, box_v = plus_box(sums, a, b), repeat(lane(a, WIDTH - 1)), repeat(lane(b, WIDTH - 1))
    if rest:
        a, b, live = _boxes(u, count - rest, span, box_u), _boxes(v, count - rest, span, box_v), first_lanes(rest)
        sums = plus_box(sums, where(live, a, 0.0), where(live, b, 0.0))
        box_u, box_v = repeat(lane(a, rest - 1)), repeat(lane(b, rest - 1))
    _add_totals(record, sums)
    return box_u, box_v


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
    """Room for u and for v."""
    return np.zeros((2, 2 * (lags + 1) + BLOCK + 2 * WIDTH))


@inline
def score_buffer(work: NDArray, row: int, before: int) -> Pointer:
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
    u, v = score_buffer(work, 0, span), score_buffer(work, 1, span)
    stride = _STRIDE if 0 < 4 * lags < _STRIDE else BLOCK
    for flat in range(first, last):
        segment, series = divmod(flat, out.shape[1])
        record = advance(start_of(out), flat * out.shape[2])
        fit, (tail, head) = _in_every_lane(advance(start_of(lines), LINE * fits[segment, series])), edges(record, edge)
        for i in range(-span, 0):
            u[i] = v[i] = 0.0
        carry, seen = (repeat(0.0), repeat(0.0)), 0
        for start in range(bounds[segment], bounds[segment + 1], stride):
            count = stride if start + stride < bounds[segment + 1] else bounds[segment + 1] - start
            x, y, w = read_rows(start_of(columns), RowRange(series, start, count, order, False), buffers, 8)
            if are_plain(x, y, w):
                x, y, w = as_plain(x, y)
                count = _score_block(fit, x, y, w, count, kind, lags, u, v, record)
            else:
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
