"""Windows that slide, with no departing row ever subtracted.

Within a strip, window i holds the positions lo[i]..hi[i]. Pivots are placed so that each window holds one. Scanning
back from each pivot gives the state of the rows before it, scanning forward that of the rows after it, and a window is
the merge of one of each. So a row costs two updates and a merge, whatever the window.

The backward scan covers the head, lo[first]..lo[last], and starts from the state of the range between that and the
last pivot. The forward scan covers the tail, hi[first]..hi[last].
"""

import numpy as np
from numpy.typing import NDArray

from .clock import IN_ORDER, TIMES, Time, elapsed, first_disorder, first_past, is_past, minus, read_times, time_at
from .compiler import inline, kernel, routine
from .lanes import ALL, WIDTH, Truth, gather, mask_of, repeat, where
from .memory import Pointer, address, advance, out_of_line, prefetch, scratch, start_of
from .ranges import range_state
from .state import State, add_point, empty_state, merge
from .strips import (
    BEGIN,
    COUNT,
    END,
    FIRST,
    LANE_WORDS,
    ROWS_SIZE,
    SERIES,
    SHARED_WORK,
    SPAN,
    STOP,
    STRIP,
    Job,
    LaneRows,
    assign_lanes,
    make_job,
    read_lanes,
    record,
    row_in_lanes,
    write_results,
)  # fmt: skip
from .tables import LANES_STATE, get_lanes, put, put_lanes
from .window_sums import record_by_sums

_SHORT_MIDDLE = 64
_SCAN = (SPAN + 1) * LANES_STATE + WIDTH
WORK = SHARED_WORK + 2 * ROWS_SIZE + 2 * _SCAN

# A plan: each lane's integers, WIDTH apart; then for windows of time, where each result's two states lie in the
# scans; then a byte for each step of each scan, with a bit set for each lane that meets a pivot there.
_HEAD, _HEAD_END, _TAIL, _TAIL_END, _LAST_PIVOT, _HEAD_AT = (WIDTH * i for i in range(6))
_TAIL_AT = _HEAD_AT + STRIP * WIDTH
_PLAN = _TAIL_AT + STRIP * WIDTH
_TAIL_PIVOTS = SPAN + WIDTH
_PIVOTS = 2 * _TAIL_PIVOTS


@inline
def _plan_rows(lanes: Pointer, steps: int, window: int, shift: int, plan: Pointer, pivots: Pointer) -> None:
    """hi = position + 1 + shift, and lo = hi − window, also beyond the group: so all lanes keep in step."""
    last_pivot = steps // (window + 1) * (window + 1)
    # A short middle range is quicker scanned with the head.
    head_steps = (last_pivot + window + WIDTH - 1) & -WIDTH if last_pivot + window <= steps + _SHORT_MIDDLE else steps
    for pivot in range(0, steps + 1, window + 1):
        pivots[_TAIL_PIVOTS + pivot] = ALL
        if pivot + window <= head_steps:
            pivots[pivot + window] = ALL
    for j in range(WIDTH):
        tail = lanes[FIRST + j] + 1 + shift
        plan[_HEAD + j], plan[_HEAD_END + j] = tail - window, tail - window + head_steps
        plan[_TAIL + j], plan[_TAIL_END + j] = tail, tail + steps
        plan[_LAST_PIVOT + j] = tail + last_pivot


@routine
def _plan_times(job: Job, lanes: Pointer, j: int, span: Time, left: bool, plan: Pointer, pivots: Pointer) -> int:
    """Plan lane j for as many of its results as fit the scans. Returns its first row out of order, or IN_ORDER."""
    out_of_line()
    first, begin, count = lanes[FIRST + j], lanes[BEGIN + j], lanes[STOP + j] - lanes[FIRST + j]
    lo = hi = head = tail = pivot = first
    done, disorder, earlier = 0, IN_ORDER, 1 if first > begin else 0
    if count:
        times = read_times(job, first - earlier, count + earlier, scratch(TIMES, np.float64))
        disorder = first_disorder(job, times, first - earlier, count + earlier, disorder)
        now = time_at(times, earlier)
        hi = tail = pivot = first_past(job, begin, first, now, left) if left else first + 1
        lo = head = first_past(job, begin, first, minus(now, span), left)
        old = read_times(
            job, head, SPAN + 1 if head + SPAN < first + count else first + count - head, scratch(TIMES, np.float64)
        )
        pivots[_TAIL_PIVOTS] |= 1 << j
        while done < count:
            before, now, position = now, time_at(times, earlier + done), first + done
            cut, next_lo = minus(now, span), lo
            while (
                next_lo < position and next_lo - head <= SPAN and not is_past(time_at(old, next_lo - head), cut, left)
            ):
                next_lo += 1
            next_hi = (position if elapsed(before, now) > 0.0 else hi) if left else position + 1
            if done and (next_lo - head > SPAN or next_hi - tail > SPAN):
                break
            lo, hi = next_lo if done else lo, next_hi
            if lo > pivot:
                pivots[pivot - head] |= 1 << j
                pivots[_TAIL_PIVOTS + hi - tail] |= 1 << j
                pivot = hi
            plan[_HEAD_AT + done * WIDTH + j] = (lo - head) * LANES_STATE + j
            plan[_TAIL_AT + done * WIDTH + j] = (hi - tail) * LANES_STATE + j
            done += 1
    for step in range(done, STRIP):
        plan[_HEAD_AT + step * WIDTH + j] = plan[_TAIL_AT + step * WIDTH + j] = j
    lanes[COUNT + j], plan[_LAST_PIVOT + j] = done, pivot
    plan[_HEAD + j], plan[_HEAD_END + j], plan[_TAIL + j], plan[_TAIL_END + j] = head, lo, tail, hi
    return disorder


@inline
def _unless(stop: Truth, s: State) -> State:
    return State(
        where(stop, 0.0, s.n), repeat(0.0), where(stop, 0.0, s.weight),
        where(stop, 0.0, s.x), where(stop, 0.0, s.x_low), where(stop, 0.0, s.y), where(stop, 0.0, s.y_low),
        where(stop, 0.0, s.sxx), where(stop, 0.0, s.slope), where(stop, 0.0, s.rss),
    )  # fmt: skip


@routine
def _scan(head: LaneRows, tail: LaneRows, steps: int, pivots: Pointer, before: Pointer, after: Pointer) -> None:
    """Both scans in one loop, so that each fills the other's waits. before[steps] holds the backward one's start."""
    out_of_line()
    back, forward = get_lanes(before, steps), empty_state(repeat(0.0))
    put_lanes(after, 0, forward)
    for step in range(steps):
        prefetch(tail.x_ahead + 64 * step)
        prefetch(tail.y_ahead + 64 * step)
        row = steps - 1 - step
        back = _unless(mask_of(pivots[row]), add_point(back, row_in_lanes(head, row)))
        forward = _unless(mask_of(pivots[_TAIL_PIVOTS + step + 1]), add_point(forward, row_in_lanes(tail, step)))
        put_lanes(before, row, back)
        put_lanes(after, step + 1, forward)


@inline
def _gathered(p: Pointer, at: Pointer) -> State:
    return State(
        gather(p, at, 0), repeat(0.0), gather(p, at, 16), gather(p, at, 24), gather(p, at, 32), gather(p, at, 40),
        gather(p, at, 48), gather(p, at, 56), gather(p, at, 64), gather(p, at, 72),
    )  # fmt: skip


@inline
def _longest(words: Pointer, starts: int, ends: int) -> int:
    longest = 0
    for j in range(WIDTH):
        longest = words[ends + j] - words[starts + j] if words[ends + j] - words[starts + j] > longest else longest
    return longest


@inline
def _answer(job: Job, lanes: Pointer, plan: Pointer, pivots: Pointer, timed: bool, pyramids: NDArray) -> None:
    rows = advance(job.work, SHARED_WORK)
    before, after = advance(rows, 2 * ROWS_SIZE), advance(rows, 2 * ROWS_SIZE + _SCAN)
    head_steps, tail_steps, results = _longest(plan, _HEAD, _HEAD_END), _longest(plan, _TAIL, _TAIL_END), 0
    steps = head_steps if head_steps > tail_steps else tail_steps
    head = read_lanes(job, lanes, advance(plan, _HEAD), advance(plan, _HEAD_END), steps, rows)
    tail = read_lanes(job, lanes, advance(plan, _TAIL), advance(plan, _TAIL_END), tail_steps, advance(rows, ROWS_SIZE))
    for j in range(WIDTH):
        first = plan[_HEAD_END + j] if plan[_HEAD_END + j] > lanes[BEGIN + j] else lanes[BEGIN + j]
        last = plan[_LAST_PIVOT + j] if plan[_LAST_PIVOT + j] < lanes[END + j] else lanes[END + j]
        middle = range_state(
            job.columns, lanes[SERIES + j], first, last if lanes[COUNT + j] else first, job.order, pyramids
        )
        put(before, steps * LANES_STATE + j, WIDTH, middle)
        results = lanes[COUNT + j] if lanes[COUNT + j] > results else results
    simple = job.intercept and not (timed or job.detailed or address(head.weights))
    recorded = simple and record_by_sums(
        job, head, tail, (steps, results), (pivots, advance(pivots, _TAIL_PIVOTS)), before
    )
    if not recorded:
        _scan(head, tail, steps, pivots, before, after)
    for step in range(0 if recorded else results):
        if timed:
            a = _gathered(before, advance(plan, _HEAD_AT + step * WIDTH))
            b = _gathered(after, advance(plan, _TAIL_AT + step * WIDTH))
        else:
            a, b = get_lanes(before, step), get_lanes(after, step)
        record(job, step, merge(a, b))
    write_results(job, lanes, results)


@kernel
def roll(
    first: int, last: int, columns: NDArray, order: int, strips: NDArray, across: bool, model: tuple, wanted: NDArray,
    out: NDArray, work: NDArray, window: int, shift: int, span: Time, pyramids: NDArray,
) -> int:  # fmt: skip
    """Answer batches first..last of eight strips. Returns the first row whose time is out of order, or IN_ORDER.

    A window of 0 rows means one of `span` in time; then a `shift` of -1 leaves out the current time.
    """
    job = make_job(columns, order, model, wanted, out, across, start_of(work))
    lanes, plan, pivots = scratch(LANE_WORDS, np.int64), scratch(_PLAN, np.int64), scratch(_PIVOTS, np.uint8)
    disorder = IN_ORDER
    for batch in range(first, last):
        left_to_do = assign_lanes(lanes, batch, strips, out.shape[2 if across else 1], across)
        while left_to_do:
            for i in range(_PIVOTS):
                pivots[i] = 0
            if window:
                _plan_rows(lanes, (left_to_do + WIDTH - 1) & -WIDTH, window, shift, plan, pivots)
            for j in range(0 if window else WIDTH):
                row = _plan_times(job, lanes, j, span, shift < 0, plan, pivots)
                disorder = row if row < disorder else disorder
            if disorder != IN_ORDER:
                break
            _answer(job, lanes, plan, pivots, not window, pyramids)
            for j in range(WIDTH):
                lanes[FIRST + j] += lanes[COUNT + j]
            left_to_do = _longest(lanes, FIRST, STOP)
    return disorder
