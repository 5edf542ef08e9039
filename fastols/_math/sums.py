"""The shifted-data algorithm: rows to a state with no division per row.

Rows are summed about a guess at their line, as dx = x − x₀ and e = y − y₀ − b·dx:

    y │            ·  ╱ the guess
      │        ·    ╱·
      │          ╱┊e            Sxx = Σw·dx² − (Σw·dx)² / W
      │    ·  ●┄┄┄·             and likewise for the slope and RSS
      │     ╱  dx
      └────────────── x         ● = (x₀, y₀)

Those differences cancel if the guess was poor, which the sums themselves show. The rows are then summed again about the
line just found. The CPU's blocks and the GPU's batches both go by these rules.
"""

from math import inf
from typing import NamedTuple

from .._compile.decorators import inline
from .._compile.lanes import Real, Truth, muladd, where
from .state import FLOOR, State, at_least, fast_two_sum

_TINY = 1e-280  # A smaller sum may have terms that underflowed.
_NO_SPREAD = 1e-8  # If less of Σw·dx² survives centring, what is left says nothing of the slope.


class Guess(NamedTuple):
    """A line through (x + x_low, y + y_low)."""

    x: Real
    x_low: Real
    y: Real
    y_low: Real
    slope: Real


class Sums(NamedTuple):
    """The rows used, and the totals of w, w·dx, w·e, w·dx², w·dx·e and w·e²."""

    n: Real
    weight: Real
    dx: Real
    e: Real
    dx_dx: Real
    dx_e: Real
    e_e: Real


class Limits(NamedTuple):
    """How much cancellation an engine accepts."""

    shrinkage: float  # The factor by which a sum of squares may shrink on centring.
    exact_line: float  # Below this share of the explained squares, Σw·e² is rounding noise and may cancel freely.
    wild_slope: float  # A guessed slope that leaves this many times Syy did worse than none.


@inline
def no_sums(zero: Real) -> Sums:
    return Sums(zero, zero, zero, zero, zero, zero, zero)


@inline
def with_row(sums: Sums, used: Truth, weight: Real, dx: Real, e: Real) -> Sums:
    """The sums after one more row, but for `Sums.weight`, which unweighted rows spare. Unused rows come as zeros."""
    weighted_dx = weight * dx
    weighted_e = weight * e
    return Sums(
        where(used, sums.n + 1.0, sums.n),
        sums.weight,
        sums.dx + weighted_dx,
        sums.e + weighted_e,
        muladd(weighted_dx, dx, sums.dx_dx),
        muladd(weighted_dx, e, sums.dx_e),
        muladd(weighted_e, e, sums.e_e),
    )


@inline
def with_weight(sums: Sums, weight: Real) -> Sums:
    return Sums(sums.n, weight, sums.dx, sums.e, sums.dx_dx, sums.dx_e, sums.e_e)


@inline
def state_of_sums(sums: Sums, missing: Real, guess: Guess) -> State:
    mean_dx = sums.dx / at_least(sums.weight, FLOOR)
    mean_e = sums.e / at_least(sums.weight, FLOOR)
    sxx = muladd(-sums.dx, mean_dx, sums.dx_dx)
    sxe = muladd(-sums.dx, mean_e, sums.dx_e)
    see = muladd(-sums.e, mean_e, sums.e_e)
    has_slope = sxx > _NO_SPREAD * sums.dx_dx
    correction = where(has_slope, sxe / at_least(sxx, FLOOR), 0.0)
    slope = where(has_slope, guess.slope + correction, 0.0)
    rss = at_least(muladd(-correction, sxe, see), 0.0)
    x, x_low = fast_two_sum(guess.x, guess.x_low + mean_dx)
    y, y_low = fast_two_sum(guess.y, guess.y_low + muladd(guess.slope, mean_dx, mean_e))
    return State(sums.n, missing, sums.weight, x, x_low, y, y_low, sxx, slope, rss)


@inline
def _explained(state: State) -> Real:
    return state.slope * state.sxx * state.slope


@inline
def is_accurate(sums: Sums, state: State, limits: Limits) -> Truth:
    """Whether the state of these sums kept its digits, provided that they `are_in_range`."""
    rss_kept = (state.rss * limits.shrinkage >= sums.e_e) | (sums.e_e < limits.exact_line * _explained(state))
    return (state.sxx * limits.shrinkage >= sums.dx_dx) & rss_kept


@inline
def are_in_range(sums: Sums, state: State, x_constant: Truth, e_constant: Truth) -> Truth:
    """Whether nothing overflowed or underflowed. Otherwise only Welford's update will do, row by row.

    `x_constant` and `e_constant` say that every dx or e was 0, so that a sum of 0 is no underflow.
    """
    syy = sums.e_e + _explained(state)
    large_enough = ((sums.dx_dx >= _TINY) | x_constant) & ((syy >= _TINY) | e_constant)
    weight_in_range = ((sums.weight >= _TINY) | (sums.n == 0.0)) & (sums.weight * _TINY < 1.0)
    return large_enough & weight_in_range & (sums.dx_dx + syy < inf)


@inline
def next_guess(guess: Guess, sums: Sums, state: State, accurate: Truth, limits: Limits) -> Guess:
    """The line just found. But a wild slope has spoilt the mean too: then the point stays, and the slope goes."""
    wild = (sums.e_e > limits.wild_slope * (_explained(state) + state.rss)) & (guess.slope != 0.0)
    stay = accurate | wild
    return Guess(
        where(stay, guess.x, state.x),
        where(stay, guess.x_low, state.x_low),
        where(stay, guess.y, state.y),
        where(stay, guess.y_low, state.y_low),
        where(accurate, guess.slope, where(wild, 0.0, state.slope)),
    )
