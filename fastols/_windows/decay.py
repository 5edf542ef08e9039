"""Exponentially weighted fits. Each row first ages the state before it, then takes Welford's update.

A first pass finds what each strip adds. Chaining those gives the state that each strip starts from, so the
second pass can answer all strips at once.

A state is kept less the low parts of its latest row. Otherwise the mean of timestamps that have gone flat would stall
a rounding away from them, and that gap would pass for a spread.
"""

import numpy as np
from numpy.typing import NDArray

from .._compile.decorators import inline, kernel
from .._compile.lanes import WIDTH, Real, bits, load, muladd, store, where
from .._compile.memory import Pointer, address, advance, prefetch, scratch, start_of
from .._math.finish import SMALLEST_SQUARES
from .._math.stacks import get, get_lanes, put, put_lanes
from .._math.state import FIELDS, FLOOR, State, add_point, empty_state, merge
from .strip_results import record, write_results
from .strips import (
    BEGIN,
    CARRY_NUMBER,
    COUNT,
    FIRST,
    LANE_WORDS,
    ROWS_SIZE,
    SERIES,
    SHARED_WORK,
    STOP,
    STRIP,
    Job,
    LaneRows,
    assign_lanes,
    make_job,
    read_lanes,
    row_in_lanes,
)
from .times import IN_ORDER, TIMES, elapsed, first_disorder, read_times, time_at

WORK = SHARED_WORK + ROWS_SIZE
# A carry: a strip's state, the low parts that it leaves out, and the factor by which it ages what came before it.
_X_LOW, _Y_LOW, _AGEING, CARRY = range(FIELDS, FIELDS + 4)
_ENDS = CARRY * WIDTH
_FACTORS = STRIP * WIDTH
_FADED_SLOPE = 1e-270


@inline
def _aged(s: State, factor: Real) -> State:
    weight, sxx, rss = s.weight * factor, s.sxx * factor, s.rss * factor
    # Denormal numbers have lost their digits, and are slow. Without its weight, the old spread would outvote new rows.
    gone = weight < SMALLEST_SQUARES
    sxx, rss = where(gone | (sxx < FLOOR), 0.0, sxx), where(gone | (rss < FLOOR), 0.0, rss)
    return State(s.n, s.missing, where(gone, 0.0, weight), s.x, s.x_low, s.y, s.y_low, sxx, s.slope, rss)


@inline
def _shifted(s: State, dx: Real, dy: Real) -> State:
    return State(s.n, s.missing, s.weight, s.x, s.x_low + dx, s.y, s.y_low + dy, s.sxx, s.slope, s.rss)


@inline
def _levelled(s: State) -> State:
    """Once a flat y has worn both its old spread and the slope down to nothing, the slope is 0, not out of range."""
    flat = (abs(s.slope) < _FADED_SLOPE) & (muladd(s.slope * s.sxx, s.slope, s.rss) < SMALLEST_SQUARES)
    slope, rss = where(flat, 0.0, s.slope), where(flat, 0.0, s.rss)
    return State(s.n, s.missing, s.weight, s.x, s.x_low, s.y, s.y_low, s.sxx, slope, rss)


@inline
def _time_factors(job: Job, lanes: Pointer, j: int, rate: float, factors: Pointer, disorder: int) -> tuple[float, int]:
    """Fill in lane j's factor for each row. Returns the time that they span, and the first row out of order."""
    earlier = 1 if lanes[FIRST + j] > lanes[BEGIN + j] else 0
    first, count = lanes[FIRST + j] - earlier, lanes[COUNT + j] + earlier
    times = read_times(job, first, count, scratch(TIMES, np.float64))
    gap, factor = 0.0, 1.0
    for i in range(earlier, count):
        previous, gap = gap, elapsed(time_at(times, i - 1 if i else 0), time_at(times, i))
        factor = factor if gap == previous else np.exp(rate * gap)
        factors[(i - earlier) * WIDTH + j] = factor
    return elapsed(time_at(times, 0), time_at(times, count - 1)), first_disorder(job, times, first, count, disorder)


@inline
def _carry(carries: NDArray, lanes: Pointer, j: int) -> Pointer:
    return advance(start_of(carries), (lanes[CARRY_NUMBER + j] * carries.shape[1] + lanes[SERIES + j]) * CARRY)


@inline
def _advance(job: Job, rows: LaneRows, steps: int, factors: Pointer, stride: int, ends: Pointer, answer: bool) -> None:
    """Take the carries in `ends` through the rows. Each step's factors lie `stride` floats after the last's."""
    state, x_low, y_low = get_lanes(ends, 0), load(ends, _X_LOW * WIDTH), load(ends, _Y_LOW * WIDTH)
    has_lows = address(rows.x_low) | address(rows.y_low) | bits((x_low != 0.0) | (y_low != 0.0))
    for step in range(steps):
        prefetch(rows.x_ahead + 64 * step)
        prefetch(rows.y_ahead + 64 * step)
        row = row_in_lanes(rows, step)
        if has_lows:
            x_next, y_next = where(row.n > 0.0, row.x_low, x_low), where(row.n > 0.0, row.y_low, y_low)
            state, row = _shifted(state, x_low - x_next, y_low - y_next), _shifted(row, -row.x_low, -row.y_low)
            x_low, y_low = x_next, y_next
        state = add_point(_aged(state, load(factors, step * stride)), row)
        if answer:
            record(job, step, _levelled(_shifted(state, x_low, y_low)))
    put_lanes(ends, 0, state)
    store(ends, _X_LOW * WIDTH, x_low), store(ends, _Y_LOW * WIDTH, y_low)


@kernel
def decay(
    first: int, last: int, columns: NDArray, order: int, strips: NDArray, grid: tuple, model: tuple, outputs: NDArray,
    work: NDArray, rate: float, timed: bool, carries: NDArray, answer: bool,
) -> int:  # fmt: skip
    """One pass over batches first..last. A row weighs exp(rate × age). Returns as `rolling.roll` does.

    The first pass writes what each strip adds to carries[its carry, series]; with `answer`, strips start from those.
    """
    job, disorder = make_job(columns, order, grid, model, outputs, start_of(work)), IN_ORDER
    lanes, factors = scratch(LANE_WORDS, np.int64), scratch(_FACTORS, np.float64)
    ends, buffer = scratch(_ENDS, np.float64), advance(job.work, SHARED_WORK)
    factors[0] = np.exp(rate)
    for i in range(1, _FACTORS if timed else WIDTH):  # Times replace these, except in lanes past their last row.
        factors[i] = factors[0]
    for batch in range(first, last):
        steps = assign_lanes(lanes, batch, strips, grid)
        for i in range(_ENDS):
            ends[i] = 0.0
        for j in range(WIDTH):
            age = float(STRIP)
            if timed and lanes[COUNT + j]:
                age, disorder = _time_factors(job, lanes, j, rate, factors, disorder)
            if answer and lanes[FIRST + j] > lanes[BEGIN + j]:
                for field in range(_AGEING):
                    ends[field * WIDTH + j] = _carry(carries, lanes, j)[field]
            elif not answer:
                ends[_AGEING * WIDTH + j] = np.exp(rate * age)
        rows = read_lanes(job, lanes, advance(lanes, FIRST), advance(lanes, STOP), steps, buffer)
        _advance(job, rows, steps, factors, WIDTH if timed else 0, ends, answer)
        if answer:
            write_results(job, lanes, steps)
            continue
        for j in range(WIDTH):
            for field in range(CARRY if lanes[COUNT + j] else 0):
                _carry(carries, lanes, j)[field] = ends[field * WIDTH + j]
    return disorder


@kernel
def chain(opens: NDArray, carries: NDArray) -> None:
    """Replace what each strip adds by the state that it starts from. `opens` marks each group's first strip."""
    for series in range(carries.shape[1]):
        state, lows = empty_state(0.0), (0.0, 0.0)
        for strip in range(len(carries)):
            carry = advance(start_of(carries), (strip * carries.shape[1] + series) * CARRY)
            added, state = get(carry, 0, 1), empty_state(0.0) if opens[strip] else state
            following = (carry[_X_LOW], carry[_Y_LOW]) if added.n else lows
            put(carry, 0, 1, state)
            carry[_X_LOW], carry[_Y_LOW] = lows
            state = _shifted(_aged(state, carry[_AGEING]), lows[0] - following[0], lows[1] - following[1])
            state, lows = merge(state, added), following
