"""Both passes of `decay`, by Welford's update of plain sums.

The means are kept as their distances from the latest row, so an offset in the data costs no digits, and they need no
second float. The latest row is always the heaviest. Rounding cannot build up, as each strip starts from an exact carry.
Syy is kept only to show that all is in range: the RSS that it gives the carries has no use but that.
"""

from math import inf, nan
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..._columns.reading import lanes_at
from ..._compile.decorators import inline, kernel
from ..._compile.lanes import WIDTH, Real, Truth, bits, load, muladd, repeat, where
from ..._compile.memory import Pointer, address, scratch
from ..._compile.structs import struct_at
from ..._math.finish import LARGEST_SQUARES, SMALLEST_SQUARES
from ..._math.state import FLOOR, State, at_least, fast_two_sum
from ..ageing import Lows
from ..decay import (
    CARRY,
    FACTORS,
    LANES_CARRY,
    Carry,
    Pass,
    age_by_rows,
    age_lanes,
    eight_carries,
    load_carries,
    store_carries,
)
from ..lane_rows import LaneRows, prefetch_ahead, read_own_rows, without_lows
from ..strip_results import keep_line, write_lines
from ..strips import Batch, assign_lanes, new_batch
from ..times import IN_ORDER
from .rounds import mark_answered, start_round
from .stretches import least

_TINY = 1e-280  # A weight or an Syy below this is about to lose digits.


class _Mean(NamedTuple):
    """It lies `behind` the latest row's value, which is latest + low."""

    latest: Real
    low: Real
    behind: Real


@inline
def _distance(mean: _Mean, value: Real, low: Real, used: Truth) -> Real:
    """From the mean to the new latest row."""
    return where(used, (value - mean.latest) + (low - mean.low), 0.0) + mean.behind


@inline
def _moved(mean: _Mean, value: Real, low: Real, used: Truth, behind: Real, has_lows: bool) -> _Mean:
    return _Mean(where(used, value, mean.latest), where(used, low, mean.low) if has_lows else mean.low, behind)


@inline
def _add_rows(
    batch: Batch,
    this_pass: Pass,
    rows: LaneRows,
    steps: int,
    factors: Pointer,
    carry: Carry,
    has_lows: bool,
    answers: bool,
) -> bool:
    """Take the carries through the rows. Returns whether all stayed in range."""
    state = carry.state[0]
    lows = carry.lows[0] if has_lows else Lows(repeat(0.0), repeat(0.0))
    x_mean = _Mean(state.x, lows.x, -state.x_low)
    y_mean = _Mean(state.y, lows.y, -state.y_low)
    n, weight, sxx = state.n, state.weight, state.sxx
    sxy = state.slope * sxx
    syy = muladd(sxy, state.slope, state.rss)
    least_syy = where(state.slope != 0.0, syy, inf)  # While y has a spread.
    faded = where((n > 0.0) & (weight < 1.0), weight, 1.0)  # No weight so far has been smaller.
    factor_stride = WIDTH if this_pass.timed else 0
    min_periods = batch.job.min_periods
    unit = batch.job.unit
    for step in range(steps):
        prefetch_ahead(rows, step)
        at = step * WIDTH
        x, x_low = load(rows.x, at), lanes_at(rows.x_low, at, -0.0)
        y, y_low = load(rows.y, at), lanes_at(rows.y_low, at, -0.0)
        used = (x == x) & (y == y)
        factor = load(factors, step * factor_stride)
        old_weight = weight * factor
        faded = faded * factor
        weight = old_weight + where(used, 1.0, 0.0)
        n = n + where(used, 1.0, 0.0)
        kept = old_weight / at_least(weight, FLOOR)
        dx = _distance(x_mean, x, x_low, used)
        dy = _distance(y_mean, y, y_low, used)
        x_mean = _moved(x_mean, x, x_low, used, kept * dx, has_lows)
        y_mean = _moved(y_mean, y, y_low, used, kept * dy, has_lows)
        lever = where(used, x_mean.behind, 0.0)
        sxx = muladd(lever, dx, sxx * factor)
        sxy = muladd(lever, dy, sxy * factor)
        syy = muladd(where(used, y_mean.behind, 0.0), dy, syy * factor)
        least_syy = where(y_mean.behind != 0.0, least(least_syy, syy), least_syy)
        if answers:
            slope = where((n >= min_periods) & (sxx >= SMALLEST_SQUARES), sxy / sxx, nan)
            intercept = muladd(-slope, x_mean.latest - x_mean.behind, y_mean.latest - y_mean.behind)
            keep_line(batch, step, muladd(slope, unit, 0.0), intercept)  # Adding 0 turns -0 into 0.
    doubtful = (least_syy < _TINY) | (faded < _TINY)
    if not answers:
        doubtful = doubtful | ((sxx < _TINY) & (sxx + abs(x_mean.behind) > 0.0))
        slope = where(sxx > 0.0, sxy / sxx, 0.0)
        x, x_low = fast_two_sum(x_mean.latest, -x_mean.behind)
        y, y_low = fast_two_sum(y_mean.latest, -y_mean.behind)
        rss = at_least(muladd(-slope, sxy, syy), 0.0)
        carry.state[0] = State(n, repeat(0.0), weight, x, x_low, y, y_low, sxx, slope, rss)
        carry.lows[0] = Lows(x_mean.low, y_mean.low)
    # What has once overflowed stays so.
    return not bits(doubtful | ~((sxx + syy < LARGEST_SQUARES) & (abs(weight) < inf)))


@inline
def _answer(batch: Batch, this_pass: Pass, steps: int, factors: Pointer, carry: Carry) -> bool:
    rows = read_own_rows(batch, steps)
    lows = carry.lows[0]
    if address(rows.x_low) | address(rows.y_low) | bits((lows.x != 0.0) | (lows.y != 0.0)):
        return _add_rows(batch, this_pass, rows, steps, factors, carry, True, this_pass.answers != 0)
    # These two copies of the loop are compiled without low parts, and one of them without answers.
    if this_pass.answers:
        return _add_rows(batch, this_pass, without_lows(rows), steps, factors, carry, False, True)
    return _add_rows(batch, this_pass, without_lows(rows), steps, factors, carry, False, False)


@kernel
def decay_by_sums(first: int, last: int, job: NDArray, window: NDArray, work: NDArray) -> bool:
    """Make one `Pass` over rounds first..last. Returns whether all their batches are answered."""
    batch = new_batch(job, work)
    this_pass = struct_at(Pass, window, 0)
    carries = scratch(LANES_CARRY, np.float64)
    carry = eight_carries(carries)
    factors = scratch(FACTORS, np.float64)
    age_by_rows(this_pass, factors)
    complete = True
    for round_number in range(first, last):
        for number in range(*start_round(batch.job, round_number)):
            steps = assign_lanes(batch, number)
            load_carries(batch, this_pass, carries, CARRY)
            in_order = age_lanes(batch, this_pass, factors, carry.ageing) == IN_ORDER
            if not (in_order and _answer(batch, this_pass, steps, factors, carry)):
                complete = False
                break
            if this_pass.answers:
                write_lines(batch, steps)
            else:
                store_carries(batch, this_pass, carries, CARRY)
            mark_answered(batch.job, number)
    return complete
