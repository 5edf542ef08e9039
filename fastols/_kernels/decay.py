"""Exponentially weighted fits. Each row first ages the state before it, then takes Welford's update.

A first pass finds what each strip adds. Chaining those gives the state that each strip starts from, so the
second pass can answer all strips at once.
"""

import numpy as np
from numpy.typing import NDArray

from .clock import IN_ORDER, TIMES, elapsed, first_disorder, read_times, time_at
from .compiler import inline, kernel
from .finish import SMALLEST_SQUARES
from .lanes import WIDTH, Real, load, muladd, repeat, where
from .memory import Pointer, advance, prefetch, scratch, start_of
from .state import FIELDS, FLOOR, State, add_point, empty_state, merge
from .strips import (
    BEGIN,
    CARRY_NUMBER,
    COUNT,
    END,
    FIRST,
    LANE_WORDS,
    ROWS_SIZE,
    SERIES,
    SHARED_WORK,
    STOP,
    STRIP,
    Job,
    assign_lanes,
    make_job,
    read_lanes,
    record,
    row_in_lanes,
    write_results,
)  # fmt: skip
from .tables import LANES_STATE, get, get_lanes, put, put_lanes

WORK = SHARED_WORK + ROWS_SIZE
CARRY = FIELDS + 1  # A strip's state, then the factor by which the strip ages what came before it.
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
def _goes_on(lanes: Pointer, j: int) -> bool:
    """Whether another strip follows lane j's in its group."""
    return lanes[COUNT + j] > 0 and lanes[STOP + j] < lanes[END + j]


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
    ends, buffer, row_factor = scratch(LANES_STATE, np.float64), advance(job.work, SHARED_WORK), repeat(np.exp(rate))
    for i in range(_FACTORS if timed else 0):
        factors[i] = 1.0  # For lanes past their last row.
    for batch in range(first, last):
        steps = assign_lanes(lanes, batch, strips, grid)
        put_lanes(ends, 0, empty_state(repeat(0.0)))
        for j in range(WIDTH):
            age = float(STRIP)
            if timed and lanes[COUNT + j]:
                age, disorder = _time_factors(job, lanes, j, rate, factors, disorder)
            if answer and lanes[FIRST + j] > lanes[BEGIN + j]:
                put(ends, j, WIDTH, get(_carry(carries, lanes, j), 0, 1))
            elif not answer and _goes_on(lanes, j):
                _carry(carries, lanes, j)[FIELDS] = np.exp(rate * age)
        rows = read_lanes(job, lanes, advance(lanes, FIRST), advance(lanes, STOP), steps, buffer)
        state = get_lanes(ends, 0)
        for step in range(steps):
            prefetch(rows.x_ahead + 64 * step)
            prefetch(rows.y_ahead + 64 * step)
            factor = load(factors, step * WIDTH) if timed else row_factor
            state = add_point(_aged(state, factor), row_in_lanes(rows, step))
            if answer:
                record(job, step, _levelled(state))
        if answer:
            write_results(job, lanes, steps)
            continue
        put_lanes(ends, 0, state)
        for j in range(WIDTH):
            if _goes_on(lanes, j):
                put(_carry(carries, lanes, j), 0, 1, get(ends, j, WIDTH))
    return disorder


@kernel
def chain(opens: NDArray, carries: NDArray) -> None:
    """Replace what each strip adds by the state that it starts from. `opens` marks each group's first strip."""
    for series in range(carries.shape[1]):
        state = empty_state(0.0)
        for strip in range(len(carries)):
            carry = advance(start_of(carries), (strip * carries.shape[1] + series) * CARRY)
            added, state = get(carry, 0, 1), empty_state(0.0) if opens[strip] else state
            put(carry, 0, 1, state)
            state = merge(_aged(state, carry[FIELDS]), added)
