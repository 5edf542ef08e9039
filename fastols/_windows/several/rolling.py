"""Windows of several predictors that slide, by the two-stack aggregation of `_windows.rolling`."""

from math import inf
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..._compile.decorators import inline, kernel, routine
from ..._compile.lane_arrays import LaneArray, as_floats, as_lanes
from ..._compile.lanes import WIDTH, gather, mask_of, repeat, where
from ..._compile.memory import Pointer, address, advance, lesser, out_of_line, scratch
from ..._compile.structs import struct_at
from ..._math.factor import add_point, clear, copy, merge, state_size
from ..._math.plane import make_reading
from ..._reduce.several.workspace import read_point
from ..pivots import PLAN_WORK, Plan, ScanLengths, Slide, move_on, new_plan, plan_windows, scan_lengths
from ..strips import BATCH_WORK, MOST_STEPS, Batch, assign_lanes, new_batch
from ..times import IN_ORDER
from .middles import PIECES, merge_leaves, read_piece
from .results import Results, keep_state, needs_own_rows, new_results, read_own_rows, results_floats
from .rows import read_variables, rows_floats

_STACK = MOST_STEPS + 2  # States.


class _Areas(NamedTuple):
    front: Pointer
    back: Pointer
    states: LaneArray  # Three, and then the two stacks.
    plan: Pointer


@inline
def _areas(batch: Batch, variables: int) -> _Areas:
    front = advance(batch.rest, results_floats(variables, batch.job.output_count))
    back = advance(front, rows_floats(variables))
    states = as_lanes(advance(back, rows_floats(variables)))
    return _Areas(front, back, states, as_floats(advance(states, (3 + 2 * _STACK) * state_size(variables))))


def work_floats(variables: int, outputs: int) -> int:
    states = (3 + 2 * _STACK) * WIDTH * state_size(variables)
    return BATCH_WORK + results_floats(variables, outputs) + 2 * rows_floats(variables) + states + PLAN_WORK


@routine
def _add_row(state: LaneArray, rows: Pointer, step: int, variables: int, pivots: int, point: LaneArray) -> None:
    """Lanes that have reached a pivot start again."""
    out_of_line()
    read_point(address(rows), variables, step, repeat(inf), point)
    add_point(state, point, variables)
    for field in range(state_size(variables) if pivots else 0):
        state[field] = where(mask_of(pivots), 0.0, state[field])


@inline
def _gather_from(stack: LaneArray, steps: Pointer, size: int, out: LaneArray) -> None:
    starts = scratch(WIDTH, np.int64)
    for j in range(WIDTH):
        starts[j] = steps[j] * size * WIDTH + j
    for field in range(size):
        out[field] = gather(as_floats(stack), starts, field * WIDTH)


@inline
def _scan(
    batch: Batch, plan: Plan, lengths: ScanLengths, timed: bool, tied: bool, areas: _Areas, results: Results
) -> None:
    variables = results.reading.variables
    size = state_size(variables)
    window = areas.states  # It starts as the middle.
    prefix = advance(window, size)
    point = advance(prefix, size)
    suffixes = advance(point, size)
    prefixes = advance(suffixes, _STACK * size)
    copy(window, advance(suffixes, lengths.steps * size), size)
    for step in range(lengths.steps - 1, -1, -1):
        suffix = advance(suffixes, step * size)
        copy(advance(suffix, size), suffix, size)
        _add_row(suffix, areas.front, step, variables, plan.front_pivots[step], point)
    clear(prefix, size)
    for step in range(lengths.back_steps + 1 if tied else 0):  # Only ties make lanes ask for prefixes out of step.
        copy(prefix, advance(prefixes, step * size), size)
        if step < lengths.back_steps:
            _add_row(prefix, areas.back, step, variables, plan.back_pivots[step + 1], point)
    if needs_own_rows(batch):
        read_own_rows(batch, results, lengths.results)
    for step in range(lengths.results):
        if timed:
            _gather_from(suffixes, advance(plan.front_steps, step * WIDTH), size, window)
        else:
            window = advance(suffixes, step * size)
        if tied:
            _gather_from(prefixes, advance(plan.back_steps, step * WIDTH), size, prefix)
        merge(window, prefix, variables)
        keep_state(batch, results, step, lengths.results, window)
        if not tied:
            _add_row(prefix, areas.back, step, variables, plan.back_pivots[step + 1], point)


@inline
def _answer(batch: Batch, slide: Slide, plan: Plan, tied: bool, areas: _Areas, results: Results) -> None:
    variables = results.reading.variables
    middle = areas.states
    spare = advance(middle, state_size(variables))
    merge_leaves(batch, slide, plan, variables, spare, middle)
    for piece in range(PIECES):
        for step in range(read_piece(batch, slide, plan, piece, variables, areas.front)):
            _add_row(middle, areas.front, step, variables, 0, spare)
    lengths = scan_lengths(batch, plan, tied)
    read_variables(batch, variables, plan.fronts, lengths.steps, areas.front)
    read_variables(batch, variables, plan.backs, lengths.back_steps, areas.back)
    _scan(batch, plan, lengths, not slide.rows, tied, areas, results)


@kernel
def roll(numbers: NDArray, job: NDArray, window: NDArray, work: NDArray, scales: NDArray) -> int:
    """As `_windows.rolling.roll`, for the batches with these numbers. `scales` are those of `make_reading`."""
    batch = new_batch(job, work)
    slide = struct_at(Slide, window, 0)
    results = new_results(batch, make_reading(scales, batch.job.intercept != 0, False))
    areas = _areas(batch, results.reading.variables)
    plan = new_plan(areas.plan)
    disorder = IN_ORDER
    for index in range(len(numbers)):
        remaining = assign_lanes(batch, numbers[index])
        while remaining:
            row, tied = plan_windows(batch, slide, remaining, plan)
            disorder = lesser(disorder, row)
            if disorder != IN_ORDER:  # Later batches are only searched for an earlier row to report.
                break
            _answer(batch, slide, plan, tied, areas, results)
            remaining = move_on(batch)
    return disorder
