"""Where the sliding windows of eight strips lie, and the pivots that cut each of them in two.

Within a strip, window i holds the positions lo[i]..hi[i]. The head is lo[first]..lo[last], and the tail is
hi[first]..hi[last]. Pivots are placed so that each window holds one. The middle is the range between the head and the
last pivot.
"""

import numpy as np

from .._compile.decorators import inline, routine
from .._compile.lanes import ALL, WIDTH
from .._compile.memory import Pointer, out_of_line, scratch, to_int
from .._math.stacks import LANES_STATE
from .strips import BEGIN, COUNT, FIRST, SPAN, STOP, STRIP, Job
from .times import IN_ORDER, TIMES, Time, count_expired, elapsed, first_disorder, first_past, minus, read_times, time_at

SHORT_MIDDLE = 64  # Up to this many rows are quicker scanned with the head.

# A plan: each lane's integers, WIDTH apart; then for windows of time, where each result's two states lie in the scans.
# TIED says that hi does not move on by one row for each result.
HEAD, HEAD_END, TAIL, TAIL_END, LAST_PIVOT, TIED, HEAD_AT = (WIDTH * i for i in range(7))
TAIL_AT = HEAD_AT + STRIP * WIDTH
PLAN = TAIL_AT + STRIP * WIDTH

# Pivots: a byte for each step along the head, then along the tail, with a bit set for each lane that meets one there.
TAIL_PIVOTS = SPAN + WIDTH
PIVOTS = 2 * TAIL_PIVOTS


@inline
def plan_rows(lanes: Pointer, results: int, window: int, shift: int, plan: Pointer, pivots: Pointer) -> None:
    """hi = position + 1 + shift, and lo = hi − window, also beyond the group: so all lanes keep in step."""
    steps = (results + WIDTH - 1) & -WIDTH
    last_pivot = steps // (window + 1) * (window + 1)
    head_steps = (last_pivot + window + WIDTH - 1) & -WIDTH if last_pivot + window <= steps + SHORT_MIDDLE else steps
    for pivot in range(0, steps + 1, window + 1):
        pivots[TAIL_PIVOTS + pivot] = ALL
        if pivot + window <= head_steps:
            pivots[pivot + window] = ALL
    for j in range(WIDTH):
        tail = lanes[FIRST + j] + 1 + shift
        plan[HEAD + j], plan[HEAD_END + j] = tail - window, tail - window + head_steps
        plan[TAIL + j], plan[TAIL_END + j] = tail, tail + steps
        plan[LAST_PIVOT + j], plan[TIED + j] = tail + last_pivot, 0


@inline
def _place_pivots(j: int, count: int, starts: Pointer, ends: Pointer, plan: Pointer, pivots: Pointer) -> int:
    """Plan as many of lane j's windows as fit the scans, and return their number.

    Window i lies from starts[i] rows after the head's start to ends[i] rows after the tail's.
    """
    offset, lane_bit = plan[TAIL + j] - plan[HEAD + j], 1 << j
    done, lo, hi, pivot, tied = 0, 0, 0, offset, False
    while done < count and starts[done] <= SPAN and ends[done] <= SPAN:
        lo, hi = to_int(starts[done]), ends[done]
        if lo > pivot:
            pivots[pivot] |= lane_bit
            pivots[TAIL_PIVOTS + hi] |= lane_bit
            pivot = offset + hi
        plan[HEAD_AT + done * WIDTH + j] = lo * LANES_STATE + j
        plan[TAIL_AT + done * WIDTH + j] = hi * LANES_STATE + j
        tied |= hi != done
        done += 1
    plan[HEAD_END + j], plan[TAIL_END + j] = plan[HEAD + j] + lo, plan[TAIL + j] + hi
    plan[LAST_PIVOT + j], plan[TIED + j] = plan[HEAD + j] + pivot, tied
    return done


@routine
def plan_times(job: Job, lanes: Pointer, results: int, span: Time, left: bool, plan: Pointer, pivots: Pointer) -> int:
    """Set each lane's COUNT to the results that it has planned. Returns the first row out of order, or IN_ORDER."""
    out_of_line()
    starts, ends, disorder = scratch(STRIP, np.float64), scratch(STRIP, np.int64), IN_ORDER
    for j in range(WIDTH):
        begin, first, count = lanes[BEGIN + j], lanes[FIRST + j], lanes[STOP + j] - lanes[FIRST + j]
        head = tail = first
        if count:
            earlier = 1 if first > begin else 0
            times = read_times(job, first - earlier, count + earlier, scratch(TIMES, np.float64))
            disorder = first_disorder(job, times, first - earlier, count + earlier, disorder)
            if disorder != IN_ORDER:  # All that follows needs times that are finite and sorted.
                continue
            now = time_at(times, earlier)
            head = first_past(job, begin, first, minus(now, span), left)
            tail = first_past(job, begin, first, now, left) if left else first + 1
            reach = SPAN + 1 if head + SPAN < first + count else first + count - head
            old = read_times(job, head, reach, scratch(TIMES, np.float64))
            count_expired(old, reach, times, earlier, count, span, left, starts)
            for i in range(count):
                ends[i] = i
            for i in range(1, count if left else 0):  # A window ends before the first of its own row's ties.
                later = elapsed(time_at(times, earlier + i - 1), time_at(times, earlier + i)) > 0.0
                ends[i] = first + i - tail if later else ends[i - 1]
        plan[HEAD + j], plan[TAIL + j] = head, tail
        lanes[COUNT + j] = _place_pivots(j, count, starts, ends, plan, pivots)
        for step in range(lanes[COUNT + j], results):
            plan[HEAD_AT + step * WIDTH + j] = plan[TAIL_AT + step * WIDTH + j] = j
    return disorder
