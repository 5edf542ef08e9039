"""The plan of a batch of sliding windows: which rows to scan, and the pivots at which the scans start again.

Within a strip, the windows' starts sweep over one range of positions, the *front*, and their ends over another, the
*back*. Each window holds one *pivot*, which cuts it in two. Short windows need many pivots, and the ranges overlap:

    front    ├───────────────────────────────────────┤
    back              ├───────────────────────────────────────┤
    pivots            │         │         │         │

Long windows share one pivot, and the rows between the front and that pivot, the *middle*, lie in all of them:

    ├── front ──┤╌╌╌╌╌╌╌╌╌╌╌╌╌╌╌╌ middle ╌╌╌╌╌╌╌╌╌╌╌╌╌╌╌╌│── back ──┤
"""

from typing import NamedTuple

import numpy as np

from .._compile.decorators import inline, routine
from .._compile.lanes import ALL, WIDTH, store
from .._compile.memory import Pointer, address, advance, greater, lesser, out_of_line, pointer, scratch, to_int
from .lane_rows import POSITIONS_WORDS, LaneRows, positions_of, set_positions
from .strips import MOST_STEPS, ONE_LANE, STRIP, Batch, Job, Lane, lane_of, whole_squares
from .times import (
    IN_ORDER,
    TIMES_BUFFER,
    Time,
    Times,
    count_expired,
    elapsed,
    first_disorder,
    first_past,
    minus,
    read_times,
    skip_times,
    time_at,
    times_in_lanes,
)

# A middle of up to so many rows is scanned with the front, which is quicker than fitting it lane by lane.
# Benchmark: "rolling, window 300".
SHORT_MIDDLE = 64
_STEP_TABLE = STRIP * WIDTH


class Slide(NamedTuple):
    """A window of `rows`, or if that is 0, of time."""

    rows: int = 0
    shift: int = 0  # The rows end this many after the current one.
    extent: float = 0.0  # The time is extent + extent_low.
    extent_low: float = 0.0
    left: int = 0  # Whether it holds the rows at its cut, in place of those at the current time.
    cuts: int = 0  # For an extent that varies, the address of each position's cut, and then of their low parts.
    tree: int = 0  # The address of the segment tree, if it has `leaves`.
    leaves: int = 0


class Plan(NamedTuple):
    fronts: Pointer  # Each lane's `Positions`.
    backs: Pointer
    last_pivots: Pointer  # Each lane's, as a position.
    front_pivots: Pointer  # A byte for each step along the front, with a bit set for each lane that has a pivot there.
    back_pivots: Pointer
    front_steps: Pointer  # For windows of time: the step along the front at which each result's window starts, by lane.
    back_steps: Pointer  # And the step along the back at which it ends.


class Scan(NamedTuple):
    """The rows of a plan, read and ready to be scanned."""

    front: LaneRows
    back: LaneRows
    middle: Pointer  # To its state, in lanes.
    steps: int  # Along the longer of the two.
    results: int
    timed: bool  # Whether windows start at the plan's `front_steps`, rather than a step further for each result.
    tied: bool  # The same for their ends, and `back_steps`.


class ScanLengths(NamedTuple):
    steps: int  # Along the longer of the front and the back.
    back_steps: int
    results: int


PLAN_WORK = 2 * POSITIONS_WORDS + WIDTH + 2 * _STEP_TABLE + 2 * ONE_LANE


@inline
def new_plan(work: Pointer) -> Plan:
    fronts = pointer(address(work), np.int64)
    backs = advance(fronts, POSITIONS_WORDS)
    last_pivots = advance(backs, POSITIONS_WORDS)
    front_steps = advance(last_pivots, WIDTH)
    back_steps = advance(front_steps, _STEP_TABLE)
    front_pivots = pointer(address(advance(back_steps, _STEP_TABLE)), np.uint8)
    back_pivots = advance(front_pivots, ONE_LANE)
    return Plan(fronts, backs, last_pivots, front_pivots, back_pivots, front_steps, back_steps)


@inline
def _clear_pivots(plan: Plan) -> None:
    for step in range(ONE_LANE):
        plan.front_pivots[step] = 0
        plan.back_pivots[step] = 0


@inline
def plan_rows(batch: Batch, slide: Slide, results: int, plan: Plan) -> None:
    """Windows may reach beyond their group, where rows count as missing. So all lanes have the same pivots."""
    _clear_pivots(plan)
    back_length = whole_squares(results)
    spacing = slide.rows + 1
    last_pivot = back_length // spacing * spacing
    front_length = back_length
    if last_pivot + slide.rows <= back_length + SHORT_MIDDLE:
        front_length = whole_squares(last_pivot + slide.rows)
    for pivot in range(0, back_length + 1, spacing):
        plan.back_pivots[pivot] = ALL
        if pivot + slide.rows <= front_length:
            plan.front_pivots[pivot + slide.rows] = ALL
    for j in range(WIDTH):
        back = lane_of(batch, j).first + 1 + slide.shift
        front = back - slide.rows
        set_positions(plan.fronts, j, front, front + front_length)
        set_positions(plan.backs, j, back, back + back_length)
        plan.last_pivots[j] = back + last_pivot


@inline
def _cuts(job: Job, slide: Slide, times: Times, first: int, count: int, buffer: Pointer) -> Times:
    """The cuts of the windows at positions first..first + count, which have these times."""
    if slide.cuts:
        given = advance(pointer(slide.cuts, np.float64), first)
        return Times(given, advance(given, job.length))
    cuts = Times(buffer, advance(buffer, STRIP))
    extent = Time(slide.extent, slide.extent_low)
    for i in range(0, count, WIDTH):
        cut = minus(times_in_lanes(times, i, count - i), extent)
        store(cuts.high, i, cut.high)
        store(cuts.low, i, cut.low)
    return cuts


@inline
def _find_windows(job: Job, slide: Slide, lane: Lane, times: Times, starts: Pointer, ends: Pointer) -> tuple[int, int]:
    """Where a lane's front and back begin. Window i lies from starts[i] rows after one to ends[i] after the other."""
    count = lane.strip_last - lane.first
    left = slide.left != 0
    cuts = _cuts(job, slide, times, lane.first, count, scratch(TIMES_BUFFER, np.float64))
    front = first_past(job, lane.group_first, lane.first, time_at(cuts, 0), left)
    old_count = lesser(MOST_STEPS + 1, lane.strip_last - front)
    old = read_times(job, front, old_count, scratch(TIMES_BUFFER, np.float64))
    count_expired(old, old_count, cuts, count, left, starts)
    if not left:
        for i in range(count):
            ends[i] = i
        return front, lane.first + 1
    # Each window ends before the first row that ties with its own.
    back = first_past(job, lane.group_first, lane.first, time_at(times, 0), left)
    ends[0] = 0
    for i in range(1, count):
        ties = elapsed(time_at(times, i - 1), time_at(times, i)) == 0.0
        ends[i] = ends[i - 1] if ties else lane.first + i - back
    return front, back


@inline
def _place_pivots(plan: Plan, j: int, front: int, back: int, count: int, starts: Pointer, ends: Pointer) -> int:
    """Plan as many of lane j's `count` windows as fit in MOST_STEPS, and return their number.

    Once a window starts beyond the latest pivot, its end becomes the next one.
    """
    pivot = back - front  # In steps along the front.
    planned = start = end = 0
    while planned < count and starts[planned] <= MOST_STEPS and ends[planned] <= MOST_STEPS:
        start, end = to_int(starts[planned]), ends[planned]
        if start > pivot:
            plan.front_pivots[pivot] |= 1 << j
            plan.back_pivots[end] |= 1 << j
            pivot = back - front + end
        plan.front_steps[planned * WIDTH + j] = start
        plan.back_steps[planned * WIDTH + j] = end
        planned += 1
    set_positions(plan.fronts, j, front, front + start)
    set_positions(plan.backs, j, back, back + end)
    plan.last_pivots[j] = front + pivot
    return planned


@routine
def plan_times(batch: Batch, slide: Slide, results: int, plan: Plan) -> tuple[int, bool]:
    """Plan windows of time, and shorten each lane to those that fit. The others wait for another round.

    Returns the first row out of order, and whether ties keep any window's end from moving on by a row each step.
    """
    out_of_line()
    _clear_pivots(plan)
    starts = scratch(STRIP, np.float64)
    ends = scratch(STRIP, np.int64)
    disorder = IN_ORDER
    tied = False
    for j in range(WIDTH):
        lane = lane_of(batch, j)
        count = lane.strip_last - lane.first
        front = back = lane.first
        if count:
            earlier = lesser(lane.first - lane.group_first, 1)  # The row before the strip is checked for order too.
            times = read_times(batch.job, lane.first - earlier, earlier + count, scratch(TIMES_BUFFER, np.float64))
            disorder = lesser(disorder, first_disorder(batch.job, times, lane.first - earlier, earlier + count))
            if disorder != IN_ORDER:  # All that follows needs times that are finite and sorted.
                continue
            front, back = _find_windows(batch.job, slide, lane, skip_times(times, earlier), starts, ends)
        lane.length = _place_pivots(plan, j, front, back, count, starts, ends)
        if slide.left:
            for step in range(lane.length):
                tied |= ends[step] != step
        for step in range(lane.length, results):
            plan.front_steps[step * WIDTH + j] = 0
            plan.back_steps[step * WIDTH + j] = 0
    return disorder, tied


@inline
def plan_windows(batch: Batch, slide: Slide, results: int, plan: Plan) -> tuple[int, bool]:
    """Plan windows of either kind. Returns as `plan_times` does."""
    if slide.rows:
        plan_rows(batch, slide, results, plan)
        return IN_ORDER, False
    return plan_times(batch, slide, results, plan)


@inline
def longest(ranges: Pointer) -> int:
    steps = 0
    for j in range(WIDTH):
        steps = greater(steps, positions_of(ranges, j).last - positions_of(ranges, j).first)
    return steps


@inline
def scan_lengths(batch: Batch, plan: Plan, tied: bool) -> ScanLengths:
    results = 0
    for j in range(WIDTH):
        results = greater(results, lane_of(batch, j).length)
    back_steps = longest(plan.backs) if tied else greater(longest(plan.backs), results)
    return ScanLengths(greater(longest(plan.fronts), back_steps), back_steps, results)


@inline
def middle_of(batch: Batch, plan: Plan, j: int) -> tuple[int, int]:
    """The positions of lane j's middle. It is empty unless the first is the lower."""
    lane = lane_of(batch, j)
    first = greater(positions_of(plan.fronts, j).last, lane.group_first)
    return first, lesser(plan.last_pivots[j], lane.group_last) if lane.length else first


@inline
def move_on(batch: Batch) -> int:
    """Step each lane past what it has answered. Returns the most positions that any has left."""
    remaining = 0
    for j in range(WIDTH):
        lane = lane_of(batch, j)
        lane.first += lane.length
        remaining = greater(remaining, lane.strip_last - lane.first)
    return remaining
