"""Windows that slide, by two-stack aggregation: no departing row is ever subtracted.

Each window holds a pivot (see `pivots`). Scanning the front backwards from each pivot gives the state of every run of
rows that ends there, and scanning the back forwards gives that of every run that starts there. A window is the merge
of one of each, so a row costs two updates and a merge, whatever the window:

    rows               a      b      c   │   d      e      f       │ is a pivot
    suffixes          abc     bc     c   │
    prefixes                             │   d      de    def
    windows of four   abc+d   bc+de  c+def

The backward scan starts from the state of the middle, which comes from `segment_tree`.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from .._compile.decorators import inline, kernel, routine
from .._compile.lanes import WIDTH, Truth, mask_of, repeat, where
from .._compile.memory import Pointer, address, advance, lesser, out_of_line, scratch
from .._compile.structs import struct_at
from .._compile.tuples import gather_tuple, lane_tuples
from .._math.stacks import LANES_STATE, put
from .._math.state import State, add_point, empty_state, merge
from .lane_rows import prefetch_ahead, read_lanes, row_in_lanes
from .pivots import PLAN_WORK, Plan, Scan, Slide, middle_of, move_on, new_plan, plan_windows, scan_lengths
from .segment_tree import range_state
from .strip_results import keep_state, write_results
from .strips import BATCH_WORK, LANE_ROWS, MOST_STEPS, Batch, assign_lanes, lane_of, new_batch
from .times import IN_ORDER
from .window_sums import LONGEST_FRONT, answer_by_sums

_STACK = (MOST_STEPS + 1) * LANES_STATE + WIDTH
WORK = BATCH_WORK + 2 * LANE_ROWS + 2 * _STACK + PLAN_WORK


class _Areas(NamedTuple):
    front_rows: Pointer
    back_rows: Pointer
    suffixes: Pointer
    prefixes: Pointer
    plan: Pointer


@inline
def _areas(batch: Batch) -> _Areas:
    back_rows = advance(batch.rest, LANE_ROWS)
    suffixes = advance(back_rows, LANE_ROWS)
    prefixes = advance(suffixes, _STACK)
    return _Areas(batch.rest, back_rows, suffixes, prefixes, advance(prefixes, _STACK))


@inline
def _emptied_at(pivot: Truth, state: State) -> State:
    """Windows don't count their missing rows."""
    return State(
        n=where(pivot, 0.0, state.n),
        missing=repeat(0.0),
        weight=where(pivot, 0.0, state.weight),
        x=where(pivot, 0.0, state.x),
        x_low=where(pivot, 0.0, state.x_low),
        y=where(pivot, 0.0, state.y),
        y_low=where(pivot, 0.0, state.y_low),
        sxx=where(pivot, 0.0, state.sxx),
        slope=where(pivot, 0.0, state.slope),
        rss=where(pivot, 0.0, state.rss),
    )


@routine
def _scan_states(scan: Scan, plan: Plan, suffixes: Pointer, prefixes: Pointer) -> None:
    """Both scans share a loop, so that the CPU works on one while it waits for the other's divisions."""
    out_of_line()
    suffix = scan.middle[0]
    prefix = empty_state(repeat(0.0))
    suffixes[scan.steps] = suffix
    prefixes[0] = prefix
    for step in range(scan.steps):
        prefetch_ahead(scan.back, step)
        front_step = scan.steps - 1 - step
        suffix = add_point(suffix, row_in_lanes(scan.front, front_step))
        suffix = _emptied_at(mask_of(plan.front_pivots[front_step]), suffix)
        prefix = add_point(prefix, row_in_lanes(scan.back, step))
        prefix = _emptied_at(mask_of(plan.back_pivots[step + 1]), prefix)
        suffixes[front_step] = suffix
        prefixes[step + 1] = prefix


@inline
def _answer_by_states(batch: Batch, scan: Scan, plan: Plan) -> None:
    suffixes = lane_tuples(State, _areas(batch).suffixes)
    prefixes = lane_tuples(State, _areas(batch).prefixes)
    _scan_states(scan, plan, suffixes, prefixes)
    for step in range(scan.results):
        suffix = gather_tuple(suffixes, advance(plan.front_steps, step * WIDTH)) if scan.timed else suffixes[step]
        prefix = gather_tuple(prefixes, advance(plan.back_steps, step * WIDTH)) if scan.tied else prefixes[step]
        keep_state(batch, step, merge(suffix, prefix))


@inline
def _middles(batch: Batch, slide: Slide, plan: Plan, middles: Pointer) -> Pointer:
    """The state of each lane's middle, as a table of one."""
    for j in range(WIDTH):
        first, last = middle_of(batch, plan, j)
        put(middles, j, WIDTH, range_state(batch.job, slide, lane_of(batch, j).series, first, last))
    return lane_tuples(State, middles)


@inline
def _answer(batch: Batch, slide: Slide, plan: Plan, tied: bool) -> None:
    job = batch.job
    steps, back_steps, results = scan_lengths(batch, plan, tied)
    front = read_lanes(batch, plan.fronts, steps, _areas(batch).front_rows)
    back = read_lanes(batch, plan.backs, back_steps, _areas(batch).back_rows)
    middles = _middles(batch, slide, plan, scratch(LANES_STATE, np.float64))
    scan = Scan(front, back, middles, steps, results, not slide.rows, tied)
    sums_suffice = (
        job.intercept != 0 and steps <= LONGEST_FRONT and not (tied or job.detailed or address(front.weights))
    )
    if not (sums_suffice and answer_by_sums(batch, scan, plan, _areas(batch).suffixes)):
        _answer_by_states(batch, scan, plan)
    write_results(batch, results)


@kernel
def roll(first: int, last: int, job: NDArray, window: NDArray, work: NDArray) -> int:
    """Answer batches first..last of a `Job`, for a `Slide`. Returns the first row out of order, or IN_ORDER."""
    batch = new_batch(job, work)
    slide = struct_at(Slide, window, 0)
    plan = new_plan(_areas(batch).plan)
    disorder = IN_ORDER
    for number in range(first, last):
        remaining = assign_lanes(batch, number)
        while remaining:
            row, tied = plan_windows(batch, slide, remaining, plan)
            disorder = lesser(disorder, row)
            if disorder != IN_ORDER:  # Later batches are only searched for an earlier row to report.
                break
            _answer(batch, slide, plan, tied)
            remaining = move_on(batch)
    return disorder
