"""The state of a set of rows, and how two states combine. Every path in fastols ends here.

With weights w, W = Σw and the weighted means x̄ and ȳ, a state holds

    n, missing       the rows used, and the rows left out for a missing value
    weight           W; +inf after an infinite value, -inf or NaN after a negative weight
    x, x_low         x̄ = x + x_low, so that a mean near 1e18 keeps its last digits; y and y_low likewise
    sxx              Σw(x − x̄)²
    slope            b = Sxy / Sxx, and 0 while Sxx is 0
    rss              Σw(y − ȳ − b(x − x̄))²

Sxy = b·Sxx and Syy = RSS + b²·Sxx follow. RSS is carried, as a sum of terms that are never negative,
because Syy − Sxy²/Sxx has no correct digit for a near-perfect fit. All zeros is the empty state.

Nothing here branches: the same functions run on floats, on SIMD lanes and on a GPU.
"""

from math import inf
from typing import NamedTuple

from .._compile.decorators import inline
from .._compile.lanes import Real, muladd, where

FLOOR = 2.0**-1022  # Stands in for a square that underflowed, so that only equal values give a sum of 0.
# Rounding grows with the length of a chain of `add_point`s. So a chain is merged into an earlier state after this many.
FOLD_ROWS = 4096
_SMALLEST = 5e-324
_NEGLIGIBLE = 2.0**-64


class State(NamedTuple):
    n: Real
    missing: Real
    weight: Real
    x: Real
    x_low: Real
    y: Real
    y_low: Real
    sxx: Real
    slope: Real
    rss: Real


FIELDS = len(State._fields)
N, MISSING, WEIGHT = map(State._fields.index, ("n", "missing", "weight"))  # Positions in a table of states.
MISSING_ROW, INFINITE_ROW, NEGATIVE_WEIGHT = range(3)  # The faults that a row may have.


@inline
def at_least(value: Real, bound: Real) -> Real:
    """The larger of the two; a NaN value stays NaN."""
    return where(bound > value, bound, value)


@inline
def empty_state(zero: Real) -> State:
    return State(zero, zero, zero, zero, zero, zero, zero, zero, zero, zero)


@inline
def row_state(x: Real, x_low: Real, y: Real, y_low: Real, weight: Real) -> State:
    """One row of any content. It is missing if it holds a NaN, and no observation if its weight is 0."""
    present = (x == x) & (y == y) & (weight == weight)
    used = present & (weight > 0.0)
    finite = used & (abs(x) < inf) & (abs(y) < inf)
    zero = where(used, 0.0, 0.0)  # A float or lanes, as the row is.
    return State(
        where(used, 1.0, 0.0),
        where(present, 0.0, 1.0),
        where(finite, weight, where(used, inf, where(weight < 0.0, -inf, 0.0))),
        where(finite, x, 0.0),
        where(finite, x_low, 0.0),
        where(finite, y, 0.0),
        where(finite, y_low, 0.0),
        zero,
        zero,
        zero,
    )


@inline
def has_fault(row: State, fault: int) -> bool:
    """Whether a `row_state` has one of the three faults."""
    if fault == MISSING_ROW:
        return row.missing > 0.0
    return row.weight == (inf if fault == INFINITE_ROW else -inf)


@inline
def fast_two_sum(high: Real, low: Real) -> tuple[Real, Real]:
    """The same sum, with `high` as near to it as a float can be (Dekker's fast two-sum)."""
    nearest = high + low
    return nearest, low - (nearest - high)


@inline
def tilt(sxx: Real, slope: Real, rss: Real, f: Real, dx: Real, dy: Real) -> tuple[Real, Real, Real]:
    """Sxx, b and RSS after a point at (dx, dy) from the mean pulls on the line with weight f.

    With e = dy − b·dx:

        Sxx' = Sxx + f·dx²
        b'   = b + f·dx·e / Sxx'  =  (Sxx·b + f·dx·dy) / Sxx'
        RSS' = RSS + f·e²·Sxx / Sxx'

    This is one square-root-free Givens rotation (Gentleman). The first form of b' does not drift over many rows, and
    keeps an exact line exact. The second is for a wild b from nearly equal x: the first would keep its error.
    """
    lever = f * dx
    pulls = f > 0.0
    before = at_least(sxx, where(pulls & (dx != 0.0) & (lever * dx < FLOOR), FLOOR, 0.0))
    after = muladd(lever, dx, before)
    inverse = 1.0 / at_least(after, FLOOR)
    kept = where(after > 0.0, before * inverse, 1.0)  # The share of Sxx' that was there before.
    gain = lever * inverse
    miss = muladd(-slope, dx, dy)
    small_step = (kept >= 0.5) | (abs(miss) <= abs(dy))
    tilted = muladd(gain, where(small_step, miss, dy), where(small_step, slope, kept * slope))
    # Where the point alone decides the slope, `kept` may underflow. RSS then grows by Sxx·(b' − b)², to rounding.
    decides = kept < _NEGLIGIBLE
    deviation = where(decides, tilted - slope, miss)
    rss = muladd(where(decides, before, f * kept) * deviation, deviation, rss)
    return after, tilted, at_least(rss, where(pulls & (dy != 0.0) & (f * dy * dy < FLOOR), FLOOR, 0.0))


@inline
def add_point(a: State, b: State) -> State:
    """Welford's update: `a`, and all of b's weight at b's mean. For one row that is the whole merge."""
    weight = a.weight + b.weight
    dx = (b.x - a.x) + (b.x_low - a.x_low)
    dy = (b.y - a.y) + (b.y_low - a.y_low)
    # The mean steps from the heavier side, so a light outlier costs it no digits.
    from_a = a.weight >= b.weight
    lighter = where(from_a, b.weight, a.weight)
    heavier = where(from_a, a.weight, b.weight)
    share = lighter / at_least(weight, _SMALLEST)
    step = where(from_a, share, -share)
    x, x_low = fast_two_sum(where(from_a, a.x, b.x), muladd(step, dx, where(from_a, a.x_low, b.x_low)))
    y, y_low = fast_two_sum(where(from_a, a.y, b.y), muladd(step, dy, where(from_a, a.y_low, b.y_low)))
    pull = where(share < FLOOR, lighter, share * heavier)  # W₁·W₂ / W, even if the share underflowed.
    sxx, slope, rss = tilt(a.sxx, a.slope, a.rss, pull, dx, dy)
    return State(a.n + b.n, a.missing + b.missing, weight, x, x_low, y, y_low, sxx, slope, rss)


@inline
def merge(a: State, b: State) -> State:
    """The state of the rows of both (Chan's merge): pool the two slopes, then add b's mean as a point.

    Sxx = Sxx₁ + Sxx₂
    b   = (Sxx₁·b₁ + Sxx₂·b₂) / Sxx
    RSS = RSS₁ + RSS₂ + (b₂ − b₁)²·Sxx₁·Sxx₂ / Sxx
    """
    sxx = a.sxx + b.sxx
    from_a = a.sxx >= b.sxx
    lesser = where(from_a, b.sxx, a.sxx)
    share = lesser / at_least(sxx, FLOOR)
    gap = b.slope - a.slope
    slope = muladd(where(from_a, share, -share), gap, where(from_a, a.slope, b.slope))
    rss = muladd(lesser * (1.0 - share) * gap, gap, a.rss + b.rss)
    return add_point(State(a.n, a.missing, a.weight, a.x, a.x_low, a.y, a.y_low, sxx, slope, rss), b)
