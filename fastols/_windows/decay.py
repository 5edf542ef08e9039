"""Exponentially weighted fits. Each row first ages the state before it, then takes Welford's update.

That is a recurrence, so strips run in parallel as in a blocked prefix scan (reduce, then scan):

    1. `decay`          each strip's own rows           A        B        C
    2. `chain`          its carry: all rows before it   none     A        A·aged + B
    3. `decay` again    each row's fit, starting from the carry
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from .._compile.decorators import inline, kernel
from .._compile.lanes import WIDTH, bits, load
from .._compile.memory import Pointer, address, advance, greater, lesser, pointer, scratch, start_of
from .._compile.structs import struct_at
from .._compile.tuples import lane_tuples, tuples
from .._math.state import FIELDS, State, add_point, empty_state, merge
from .ageing import Lows, aged, lows_after, ready_to_finish, shifted
from .lane_rows import LaneRows, prefetch_ahead, read_own_rows, row_in_lanes
from .strip_results import keep_state, write_results
from .strips import BATCH_WORK, STRIP, Batch, Job, Lane, assign_lanes, lane_of, new_batch
from .times import IN_ORDER, TIMES_BUFFER, elapsed, first_disorder, read_times, time_at

WORK = BATCH_WORK
FACTORS = STRIP * WIDTH


class Pass(NamedTuple):
    rate: float  # A row weighs exp(rate × age).
    timed: int  # Whether age is measured in `on`, rather than in rows.
    carries: int = 0  # The address of carries[strip, series], of CARRY floats each.
    answers: int = True  # Whether this is the second pass.


class Carry(NamedTuple):
    """Pointers to the parts of a carry, of one strip or of eight in lanes."""

    state: Pointer
    lows: Pointer
    ageing: Pointer  # The factor by which the strip ages the rows before it.


_LOWS_AT = FIELDS
_AGEING_AT = _LOWS_AT + len(Lows._fields)
CARRY = _AGEING_AT + 1
LANES_CARRY = CARRY * WIDTH


@inline
def _one_carry(floats: Pointer) -> Carry:
    return Carry(tuples(State, floats), tuples(Lows, advance(floats, _LOWS_AT)), advance(floats, _AGEING_AT))


@inline
def eight_carries(floats: Pointer) -> Carry:
    lows = lane_tuples(Lows, advance(floats, _LOWS_AT * WIDTH))
    return Carry(lane_tuples(State, floats), lows, advance(floats, _AGEING_AT * WIDTH))


@inline
def _stored_carry(job: Job, this_pass: Pass, lane: Lane, size: int) -> Pointer:
    return advance(pointer(this_pass.carries, np.float64), (lane.carry * job.series_count + lane.series) * size)


@inline
def load_carries(batch: Batch, this_pass: Pass, carries: Pointer, size: int) -> None:
    """All are empty in the first pass, and so is that of a group's first strip."""
    for i in range(size * WIDTH):
        carries[i] = 0.0
    for j in range(WIDTH):
        lane = lane_of(batch, j)
        if this_pass.answers and lane.first > lane.group_first:
            stored = _stored_carry(batch.job, this_pass, lane, size)
            for field in range(size):
                carries[field * WIDTH + j] = stored[field]


@inline
def store_carries(batch: Batch, this_pass: Pass, carries: Pointer, size: int) -> None:
    for j in range(WIDTH):
        lane = lane_of(batch, j)
        if lane.length:
            stored = _stored_carry(batch.job, this_pass, lane, size)
            for field in range(size):
                stored[field] = carries[field * WIDTH + j]


@inline
def time_factors(job: Job, lane: Lane, rate: float, factors: Pointer) -> tuple[float, int]:
    """Write the factor by which each of a lane's rows ages those before it, WIDTH apart.

    Returns the time from the row before the strip to its last, and the first row out of order.
    """
    earlier = lesser(lane.first - lane.group_first, 1)
    first = lane.first - earlier
    count = earlier + lane.length
    times = read_times(job, first, count, scratch(TIMES_BUFFER, np.float64))
    previous_gap = 0.0
    factor = 1.0
    for i in range(earlier, count):
        gap = elapsed(time_at(times, greater(i - 1, 0)), time_at(times, i))
        if gap != previous_gap:  # Evenly spaced times need one exponential.
            factor = np.exp(rate * gap)
            previous_gap = gap
        factors[(i - earlier) * WIDTH] = factor
    return elapsed(time_at(times, 0), time_at(times, count - 1)), first_disorder(job, times, first, count)


@inline
def age_by_rows(this_pass: Pass, factors: Pointer) -> None:
    """Times replace these factors, except past a lane's last row."""
    factor = np.exp(this_pass.rate)
    for i in range(FACTORS if this_pass.timed else WIDTH):
        factors[i] = factor


@inline
def age_lanes(batch: Batch, this_pass: Pass, factors: Pointer, ageing: Pointer) -> int:
    """Write the factors of times, and in the first pass each strip's `ageing`. Returns the first row out of order."""
    disorder = IN_ORDER
    for j in range(WIDTH):
        age = float(batch.job.strip_length)
        if this_pass.timed and lane_of(batch, j).length:
            age, row = time_factors(batch.job, lane_of(batch, j), this_pass.rate, advance(factors, j))
            disorder = lesser(disorder, row)
        if not this_pass.answers:
            ageing[j] = np.exp(this_pass.rate * age)
    return disorder


@inline
def _add_rows(batch: Batch, this_pass: Pass, rows: LaneRows, steps: int, factors: Pointer, carry: Carry) -> None:
    """Take the carries through the rows."""
    state = carry.state[0]
    lows = carry.lows[0]
    has_lows = address(rows.x_low) | address(rows.y_low) | bits((lows.x != 0.0) | (lows.y != 0.0))
    factor_stride = WIDTH if this_pass.timed else 0
    for step in range(steps):
        prefetch_ahead(rows, step)
        row = row_in_lanes(rows, step)
        if has_lows:
            new_lows = lows_after(lows, row)
            state = shifted(state, lows.x - new_lows.x, lows.y - new_lows.y)
            row = shifted(row, -row.x_low, -row.y_low)
            lows = new_lows
        state = add_point(aged(state, load(factors, step * factor_stride)), row)
        if this_pass.answers:
            keep_state(batch, step, ready_to_finish(state, lows))
    carry.state[0] = state
    carry.lows[0] = lows


@kernel
def decay(first: int, last: int, job: NDArray, window: NDArray, work: NDArray) -> int:
    """Make one `Pass` over batches first..last of a `Job`. Returns the first row out of order, or IN_ORDER."""
    batch = new_batch(job, work)
    this_pass = struct_at(Pass, window, 0)
    carries = scratch(LANES_CARRY, np.float64)
    carry = eight_carries(carries)
    factors = scratch(FACTORS, np.float64)
    age_by_rows(this_pass, factors)
    disorder = IN_ORDER
    for number in range(first, last):
        steps = assign_lanes(batch, number)
        if not steps:
            continue
        load_carries(batch, this_pass, carries, CARRY)
        disorder = lesser(disorder, age_lanes(batch, this_pass, factors, carry.ageing))
        _add_rows(batch, this_pass, read_own_rows(batch, steps), steps, factors, carry)
        if this_pass.answers:
            write_results(batch, steps)
        else:
            store_carries(batch, this_pass, carries, CARRY)
    return disorder


@kernel
def chain(opens_group: NDArray, carries: NDArray) -> None:
    """Replace each strip's own state by that of all its group's rows before it."""
    strip_count, series_count, _ = carries.shape
    for series in range(series_count):
        state = empty_state(0.0)
        lows = Lows(0.0, 0.0)
        for strip in range(strip_count):
            if opens_group[strip]:
                state = empty_state(0.0)
            carry = _one_carry(advance(start_of(carries), (strip * series_count + series) * CARRY))
            own = carry.state[0]
            new_lows = carry.lows[0] if own.n else lows
            carry.state[0] = state
            carry.lows[0] = lows
            state = shifted(aged(state, carry.ageing[0]), lows.x - new_lows.x, lows.y - new_lows.y)
            state = merge(state, own)
            lows = new_lows
