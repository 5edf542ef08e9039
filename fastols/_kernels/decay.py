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
    COUNT,
    END,
    FIRST,
    LANE_WORDS,
    ROWS_SIZE,
    SERIES,
    SHARED_WORK,
    STOP,
    STRIP,
    STRIP_NUMBER,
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


@inline
def _aged(s: State, factor: Real) -> State:
    weight, sxx, rss = s.weight * factor, s.sxx * factor, s.rss * factor
    # Denormal numbers have lost their digits, and are slow.
    weight, sxx, rss = where(weight < FLOOR, 0.0, weight), where(sxx < FLOOR, 0.0, sxx), where(rss < FLOOR, 0.0, rss)
    return State(s.n, s.missing, weight, s.x, s.x_low, s.y, s.y_low, sxx, s.slope, rss)


@inline
def _levelled(s: State, row: State) -> State:
    """Once y has been flat for so long that its old spread leaves float64, the slope is 0, not out of range."""
    near = abs((row.y - s.y) + (row.y_low - s.y_low)) < 1e-200
    flat = near & (row.weight > 0.0) & (muladd(s.slope * s.sxx, s.slope, s.rss) < SMALLEST_SQUARES)
    y, y_low = where(flat, row.y, s.y), where(flat, row.y_low, s.y_low)
    return State(
        s.n, s.missing, s.weight, s.x, s.x_low, y, y_low, s.sxx, where(flat, 0.0, s.slope), where(flat, 0.0, s.rss)
    )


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


@kernel
def decay(
    first: int, last: int, columns: NDArray, order: int, strips: NDArray, across: bool, model: tuple, wanted: NDArray,
    out: NDArray, work: NDArray, rate: float, timed: bool, carries: NDArray, answer: bool,
) -> int:  # fmt: skip
    """One pass over batches first..last. A row weighs exp(rate × age). Returns as `rolling.roll` does.

    The first pass writes what each strip adds to carries[strip, series]; with `answer`, strips start from those.
    """
    job, disorder = make_job(columns, order, model, wanted, out, across, start_of(work)), IN_ORDER
    lanes, factors, ends = (
        scratch(LANE_WORDS, np.int64),
        scratch(_FACTORS, np.float64),
        scratch(LANES_STATE, np.float64),
    )
    width, row_factor = out.shape[2 if across else 1], repeat(np.exp(rate))
    for batch in range(first, last):
        steps = assign_lanes(lanes, batch, strips, width, across)
        put_lanes(ends, 0, empty_state(repeat(0.0)))
        for j in range(WIDTH):
            at, age = (lanes[STRIP_NUMBER + j] * width + lanes[SERIES + j]) * CARRY, float(STRIP)
            if timed and lanes[COUNT + j]:
                age, disorder = _time_factors(job, lanes, j, rate, factors, disorder)
            if answer and lanes[FIRST + j] > lanes[BEGIN + j]:
                put(ends, j, WIDTH, get(start_of(carries), at, 1))
            elif not answer and lanes[COUNT + j] and lanes[STOP + j] < lanes[END + j]:
                start_of(carries)[at + FIELDS] = np.exp(rate * age)
        rows = read_lanes(
            job, lanes, advance(lanes, FIRST), advance(lanes, STOP), steps, advance(job.work, SHARED_WORK)
        )
        state = get_lanes(ends, 0)
        for step in range(steps):
            prefetch(rows.x_ahead + 64 * step)
            prefetch(rows.y_ahead + 64 * step)
            row = row_in_lanes(rows, step)
            state = add_point(_aged(state, load(factors, step * WIDTH) if timed else row_factor), row)
            if answer:
                record(job, step, _levelled(state, row))
        if answer:
            write_results(job, lanes, steps)
            continue
        put_lanes(ends, 0, state)
        for j in range(WIDTH):
            if lanes[COUNT + j] and lanes[STOP + j] < lanes[END + j]:
                put(
                    start_of(carries),
                    (lanes[STRIP_NUMBER + j] * width + lanes[SERIES + j]) * CARRY,
                    1,
                    get(ends, j, WIDTH),
                )
    return disorder


@kernel
def chain(strips: NDArray, carries: NDArray) -> None:
    """Replace what each strip adds by the state that it starts from. `strips` are in order of position."""
    for series in range(carries.shape[1]):
        state = empty_state(0.0)
        for strip in range(len(strips)):
            first, begin, end = strips[strip, 0], strips[strip, 1], strips[strip, 2]
            if begin + STRIP < end:
                carry = advance(start_of(carries), (strip * carries.shape[1] + series) * CARRY)
                added, state = get(carry, 0, 1), state if first > begin else empty_state(0.0)
                put(carry, 0, 1, state)
                state = merge(_aged(state, carry[FIELDS]), added)
