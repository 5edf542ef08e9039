"""Windows that slide, with no departing row ever subtracted.

Each window holds a pivot (see `plans`). Scanning the head back from each pivot gives the state of the rows before it,
scanning the tail forward that of the rows after it, and a window is the merge of one of each. So a row costs two
updates and a merge, whatever the window. The backward scan starts from the state of the middle range.
"""

import numpy as np
from numpy.typing import NDArray

from .._compile.decorators import inline, kernel, routine
from .._compile.lanes import WIDTH, Truth, gather, mask_of, repeat, where
from .._compile.memory import Pointer, address, advance, out_of_line, pointer, prefetch, scratch, start_of
from .._math.stacks import LANES_STATE, get_lanes, put, put_lanes
from .._math.state import State, add_point, empty_state, merge
from .pivots import (
    HEAD,
    HEAD_AT,
    HEAD_END,
    LAST_PIVOT,
    PIVOTS,
    PLAN,
    TAIL,
    TAIL_AT,
    TAIL_END,
    TAIL_PIVOTS,
    TIED,
    plan_rows,
    plan_times,
)
from .ranges import range_state
from .strip_results import record, write_results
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
    Job,
    LaneRows,
    assign_lanes,
    make_job,
    read_lanes,
    row_in_lanes,
)
from .times import IN_ORDER, Time
from .window_sums import LONGEST_HEAD, record_by_sums

_SCAN = (SPAN + 1) * LANES_STATE + WIDTH
WORK = SHARED_WORK + 2 * ROWS_SIZE + 2 * _SCAN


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
        forward = _unless(mask_of(pivots[TAIL_PIVOTS + step + 1]), add_point(forward, row_in_lanes(tail, step)))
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
def _put_middles(job: Job, lanes: Pointer, plan: Pointer, pyramids: NDArray, out: Pointer) -> None:
    for j in range(WIDTH):
        first = plan[HEAD_END + j] if plan[HEAD_END + j] > lanes[BEGIN + j] else lanes[BEGIN + j]
        last = plan[LAST_PIVOT + j] if plan[LAST_PIVOT + j] < lanes[END + j] else lanes[END + j]
        last = last if lanes[COUNT + j] else first
        put(out, j, WIDTH, range_state(job.columns, lanes[SERIES + j], first, last, job.order, pyramids))


@inline
def _answer(job: Job, lanes: Pointer, plan: Pointer, pivots: Pointer, timed: bool, pyramids: NDArray) -> None:
    rows = advance(job.work, SHARED_WORK)
    before, after = advance(rows, 2 * ROWS_SIZE), advance(rows, 2 * ROWS_SIZE + _SCAN)
    results, tied = 0, False
    for j in range(WIDTH):
        results = lanes[COUNT + j] if lanes[COUNT + j] > results else results
        tied |= plan[TIED + j] != 0
    head_steps, tail_steps = _longest(plan, HEAD, HEAD_END), _longest(plan, TAIL, TAIL_END)
    tail_steps = tail_steps if tied or tail_steps > results else results
    steps = head_steps if head_steps > tail_steps else tail_steps
    head = read_lanes(job, lanes, advance(plan, HEAD), advance(plan, HEAD_END), steps, rows)
    tail = read_lanes(job, lanes, advance(plan, TAIL), advance(plan, TAIL_END), tail_steps, advance(rows, ROWS_SIZE))
    middles = advance(before, steps * LANES_STATE)
    _put_middles(job, lanes, plan, pyramids, middles)
    head_at = advance(plan, HEAD_AT) if timed else pointer(0, np.int64)
    simple = job.intercept and steps <= LONGEST_HEAD and not (tied or job.detailed or address(head.weights))
    if not (simple and record_by_sums(job, head, tail, steps, results, pivots, head_at, middles, after)):
        _scan(head, tail, steps, pivots, before, after)
        for step in range(results):
            a = _gathered(before, advance(head_at, step * WIDTH)) if timed else get_lanes(before, step)
            b = _gathered(after, advance(plan, TAIL_AT + step * WIDTH)) if tied else get_lanes(after, step)
            record(job, step, merge(a, b))
    write_results(job, lanes, results)


@kernel
def roll(
    first: int, last: int, columns: NDArray, order: int, strips: NDArray, grid: tuple, model: tuple, outputs: NDArray,
    work: NDArray, window: int, shift: int, span: Time, pyramids: NDArray,
) -> int:  # fmt: skip
    """Answer batches first..last of eight strips. Returns the first row whose time is out of order, or IN_ORDER.

    A window of 0 rows means one of `span` in time; then a `shift` of -1 leaves out the current time.
    """
    job = make_job(columns, order, grid, model, outputs, start_of(work))
    lanes, plan, pivots = scratch(LANE_WORDS, np.int64), scratch(PLAN, np.int64), scratch(PIVOTS, np.uint8)
    disorder = IN_ORDER
    for batch in range(first, last):
        left_to_do = assign_lanes(lanes, batch, strips, grid)
        while left_to_do:
            for i in range(PIVOTS):
                pivots[i] = 0
            if window:
                plan_rows(lanes, left_to_do, window, shift, plan, pivots)
            else:
                row = plan_times(job, lanes, left_to_do, span, shift < 0, plan, pivots)
                disorder = row if row < disorder else disorder
            if disorder != IN_ORDER:
                break
            _answer(job, lanes, plan, pivots, not window, pyramids)
            for j in range(WIDTH):
                lanes[FIRST + j] += lanes[COUNT + j]
            left_to_do = _longest(lanes, FIRST, STOP)
    return disorder
