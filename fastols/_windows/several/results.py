"""The results of a batch: finished step by step, and written to their rows a stretch at a time."""

from math import nan
from typing import NamedTuple

import numpy as np

from ..._compile.decorators import inline, routine
from ..._compile.lane_arrays import LaneArray, as_floats, as_lanes
from ..._compile.lanes import WIDTH, Real, muladd, repeat, where
from ..._compile.memory import Pointer, advance, out_of_line, pointer, scratch
from ..._compile.structs import struct_at
from ..._math.factor import MEANS
from ..._math.finish import OK, TOO_FEW_ROWS
from ..._math.plane import STATUS, Reading, centred, plane_size, slope, solve, statistic
from ..._math.state import N
from ..._reduce.several.workspace import BlockColumn, gap_at
from ..lane_rows import POSITIONS_WORDS, own_positions
from ..strip_results import FITTED, write_values
from ..strips import Batch, Output
from .rows import read_variables, rows_floats

KEPT_STEPS = 32


class Results(NamedTuple):
    reading: Reading
    plane: LaneArray
    kept: LaneArray  # KEPT_STEPS values of each output.
    own_rows: Pointer  # The rows at the results' own positions.


@inline
def results_floats(variables: int, outputs: int) -> int:
    return WIDTH * (plane_size(variables) + outputs * KEPT_STEPS) + rows_floats(variables)


@inline
def new_results(batch: Batch, reading: Reading) -> Results:
    """They open the kernel's own part of the work space."""
    plane = as_lanes(batch.rest)
    kept = advance(plane, plane_size(reading.variables))
    return Results(reading, plane, kept, as_floats(advance(kept, batch.job.output_count * KEPT_STEPS)))


@inline
def needs_own_rows(batch: Batch) -> bool:
    needed = False
    for k in range(batch.job.output_count):
        needed |= struct_at(Output, batch.job.outputs, k).statistic >= FITTED
    return needed


@inline
def read_own_rows(batch: Batch, results: Results, steps: int) -> None:
    ranges = own_positions(batch, scratch(POSITIONS_WORDS, np.int64))
    read_variables(batch, results.reading.variables, ranges, steps, results.own_rows)


@inline
def _against_own_row(which: int, results: Results, given: LaneArray, step: int) -> Real:
    reading, plane, _, own_rows = results
    last = reading.variables - 1
    centre = advance(centred(plane, given, reading), MEANS)
    rise = repeat(0.0)
    for j in range(last):
        gap = gap_at(struct_at(BlockColumn, own_rows, j), step, advance(centre, 2 * j))
        rise = muladd(slope(plane, reading.variables, j), gap, rise)
    y = advance(centre, 2 * last)
    value = (rise + y[1]) + y[0] if which == FITTED else gap_at(struct_at(BlockColumn, own_rows, last), step, y) - rise
    return where(plane[STATUS] == OK, value, nan)


@routine
def write_steps(batch: Batch, k: int, values: LaneArray, first: int, last: int) -> None:
    """Write steps first..last of output k, whose values start with the first."""
    out_of_line()
    out = pointer(struct_at(Output, batch.job.outputs, k).address, np.float64)
    write_values(batch, as_floats(advance(values, -first)), first, last, out)


@routine
def keep_state(batch: Batch, results: Results, step: int, steps: int, state: LaneArray) -> None:
    """Take the states of the windows at one of `steps` steps. They must come in order."""
    out_of_line()
    job = batch.job
    plane = results.plane
    solve(state, results.reading, plane)
    plane[STATUS] = where(state[N] < job.min_periods, TOO_FEW_ROWS, plane[STATUS])
    place = step % KEPT_STEPS
    for k in range(job.output_count):
        output = struct_at(Output, job.outputs, k)
        kept = advance(results.kept, k * KEPT_STEPS)
        if output.statistic < FITTED:
            kept[place] = statistic(output.statistic, output.predictor, state, results.reading, plane)
        else:
            kept[place] = _against_own_row(output.statistic, results, state, step)
        if place + 1 == KEPT_STEPS or step + 1 == steps:
            write_steps(batch, k, kept, step - place, step + 1)
