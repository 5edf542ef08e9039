"""The second pass behind robust errors: each row's score against its fitted line.

A row's score is (u, v) = w·e/σ · (1/√W, dx/√Sxx), so the sums of its products are a `finish.Covariance`, near 1
for any scale or offset. Three kernels sum them, one for each way in which rows lie in memory: `scores_along`,
`scores_across` and `scores_groups`.
"""

from math import nan
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from .._columns.reading import BLOCK, Block
from .._compile.decorators import inline, kernel
from .._compile.lanes import WIDTH, Real, Truth, load_first, load_square, muladd, repeat, sqrt, transpose, where
from .._compile.memory import Pointer, address, advance, pointer, prefetch, start_of
from .._compile.tuples import tuples
from .._math.finish import OK, Line, distance, line_of, residual, sigma
from .._math.state import State
from .._reduce.blocks import block_values

PLAIN = 0  # HC0, HC1 and HAC.
HALF_LEVERAGE = 1  # HC2 divides each residual by √(1 − leverage).
FULL_LEVERAGE = 2  # HC3 divides it by 1 − leverage.
RESIDUALS = 3  # AR1 needs only the residuals, as u.
_LEAST_FREEDOM = 1e-14  # A smaller 1 − leverage is rounding: the line must pass through that row.


class Method(NamedTuple):
    kind: int
    lags: int
    counted: bool = False  # Whether a weight says how often its row occurred. Then there are no lags.


class Scoring(NamedTuple):
    """What every kernel takes."""

    columns: NDArray  # x, y and the weights, described.
    lines: NDArray  # `ScoredLine`s.
    method: Method


class Segments(NamedTuple):
    """Segment k holds the rows order[bounds[k] : bounds[k + 1]]. Its series s is scored against lines[fits[k, s]]."""

    bounds: NDArray
    order: int  # An address, or 0 for rows in their own order.
    fits: NDArray


class ScoredLine(NamedTuple):
    """What scoring needs of a fit. It fills one cache line, and eight of them are one transposition from lanes."""

    x: Real
    x_low: Real
    y: Real
    y_low: Real
    slope: Real
    per_sigma: Real  # 1/σ, or 0 if there is no fit or no residual.
    per_root_weight: Real  # 1/√W
    per_root_sxx: Real


LINE = len(ScoredLine._fields)


class Blocks(NamedTuple):
    x: Block
    y: Block
    weights: Block


class Pair(NamedTuple):
    """Something of u, and the same of v."""

    u: Real
    v: Real


class Products(NamedTuple):
    """Sums of products of scores, or of their boxes (see `hac_sums`)."""

    uu: Real
    uv: Real
    vv: Real


@kernel
def write_lines(states: NDArray, intercept: bool, propagate: bool, out: NDArray) -> None:
    """A `ScoredLine` for each state."""
    for i in range(len(states)):
        line = line_of(tuples(State, start_of(states))[i], intercept, propagate)
        tuples(ScoredLine, start_of(out))[i] = ScoredLine(
            x=line.x,
            x_low=line.x_low,
            y=line.y,
            y_low=line.y_low,
            slope=line.slope,
            per_sigma=1.0 / sigma(line) if line.status == OK and line.rss > 0.0 else 0.0,
            per_root_weight=1.0 / sqrt(line.centre_weight),
            per_root_sxx=1.0 / sqrt(line.sxx),
        )


@inline
def lines_in_lanes(lines: NDArray, starts: Pointer) -> ScoredLine:
    """Lane j takes the line that begins starts[j] floats into `lines`."""
    return ScoredLine(*transpose(load_square(start_of(lines), starts, 0)))


@inline
def _low_parts(block: Block, step: int, live: int) -> Real:
    # The default is -0.0 because adding that changes no value, so the compiler drops the addition.
    return load_first(block.low, step * block.step, live) if address(block.low) else repeat(-0.0)


@inline
def score(fit: ScoredLine, rows: Blocks, step: int, live: int, method: Method) -> tuple[Real, Real, Truth]:
    """(u, v, used) for the first `live` of the eight rows at a step. Rows that are not used score 0."""
    prefetch(rows.x.ahead + step * rows.x.ahead_step)
    prefetch(rows.y.ahead + step * rows.y.ahead_step)
    weighted = address(rows.weights.values) != 0
    x = block_values(rows.x, step * rows.x.step, live)
    y = block_values(rows.y, step * rows.y.step, live)
    weight = block_values(rows.weights, step * rows.weights.step, live) if weighted else repeat(1.0)
    used = (x == x) & (y == y) & (weight > 0.0)

    line = Line(0.0, 0.0, fit.x, fit.x_low, fit.y, fit.y_low, 0.0, fit.slope, 0.0, 0.0)
    dx = distance(line, x, _low_parts(rows.x, step, live))
    e = residual(line, dx, y, _low_parts(rows.y, step, live)) * fit.per_sigma
    if method.kind == RESIDUALS:
        return where(used, sqrt(weight) * e if weighted else e, 0.0), repeat(0.0), used

    # A row that occurred c times stands for c rows of weight 1, whose products add up to those of √c times one score.
    counted = weighted and method.counted
    height = fit.per_root_weight
    lever = dx * fit.per_root_sxx
    if method.kind != PLAIN:
        own_weight = repeat(1.0) if counted else weight
        freedom = muladd(-own_weight, muladd(lever, lever, height * height), 1.0)  # 1 − leverage
        freedom = where(freedom > _LEAST_FREEDOM, freedom, where(fit.per_sigma == 0.0, 1.0, nan))
        e = e / (freedom if method.kind == FULL_LEVERAGE else sqrt(freedom))
    e = (sqrt(weight) if counted else weight) * e
    return where(used, e * height, 0.0), where(used, e * lever, 0.0), used


@inline
def no_products() -> Products:
    return Products(repeat(0.0), repeat(0.0), repeat(0.0))


@inline
def plus_products(sums: Products, u: Real, v: Real) -> Products:
    return Products(muladd(u, u, sums.uu), muladd(u, v, sums.uv), muladd(v, v, sums.vv))


def workspace(lags: int) -> NDArray:
    """Room for a block's u and for its v, with the scores of the lags before and after it."""
    return np.zeros((2, 2 * (lags + 1) + BLOCK + 2 * WIDTH))


@inline
def score_buffer(work: NDArray, row: int, before: int) -> Pointer:
    """The start of a cache line in a row of the workspace, with at least `before` floats before it."""
    earliest = address(advance(start_of(work), row * work.shape[1] + before))
    return pointer((earliest + 63) & -64, np.float64)
