"""The results of a batch: kept step by step in lanes, then finished and written to their rows."""

from math import nan

import numpy as np

from .._columns.reading import lanes_at, row_at
from .._compile.decorators import inline, routine
from .._compile.lanes import WIDTH, Real, load, load_square, repeat, store, store_square, transpose, where
from .._compile.memory import (
    Pointer,
    address,
    advance,
    greater,
    lesser,
    out_of_line,
    pointer,
    prefetch,
    scratch,
    to_int,
)
from .._compile.structs import struct_at
from .._compile.tuples import lane_tuples
from .._math.finish import (
    INTERCEPT,
    OK,
    SLOPE,
    STATISTICS,
    TOO_FEW_ROWS,
    Covariance,
    Line,
    coefficient,
    distance,
    fitted,
    line_of,
    residual,
    statistic,
)
from .._math.state import State
from .lane_rows import CACHE_LINE, LaneRows, read_own_rows
from .strips import Batch, Job, Output, lane_of, side_by_side

FITTED, RESIDUAL = len(STATISTICS), len(STATISTICS) + 1
_CACHED_STEPS = 32  # So many states are 20 kB, which stay in the first-level cache from one statistic to the next.


@inline
def window_line(state: State, intercept: bool, min_periods: float) -> Line:
    """As `line_of`, for a window that needs `min_periods` rows."""
    line = line_of(state, intercept, False)
    status = where(state.n < min_periods, TOO_FEW_ROWS, line.status)
    return Line(
        status, line.df, line.x, line.x_low, line.y, line.y_low, line.sxx, line.slope, line.rss, line.centre_weight
    )


@inline
def keep_line(batch: Batch, step: int, slope: Real, intercept: Real) -> None:
    """Keep a step's results, for a job that is not `detailed`."""
    store(batch.slopes, step * WIDTH, slope)
    store(batch.intercepts, step * WIDTH, intercept)


@inline
def keep_state(batch: Batch, step: int, state: State) -> None:
    """Keep what the job needs of the states of a step's windows."""
    job = batch.job
    if job.detailed:
        lane_tuples(State, batch.states)[step] = state
        return
    line = window_line(state, job.intercept != 0, job.min_periods)
    slope = where(line.status == OK, coefficient(SLOPE, line, job.unit), nan)
    intercept = where(line.status == OK, coefficient(INTERCEPT, line, job.unit), nan)
    keep_line(batch, step, slope, intercept)


@inline
def _against_own_row(which: int, line: Line, own: LaneRows, step: int) -> Real:
    at = step * WIDTH
    dx = distance(line, load(own.x, at), lanes_at(own.x_low, at, 0.0))
    miss = residual(line, dx, load(own.y, at), lanes_at(own.y_low, at, 0.0))
    return where(line.status == OK, fitted(line, dx) if which == FITTED else miss, nan)


@routine
def _compute(batch: Batch, which: int, own: LaneRows, first: int, last: int) -> None:
    """Put one statistic of the states of steps first..last in the place of the slopes."""
    out_of_line()
    job = batch.job
    for step in range(first, last):
        state = lane_tuples(State, batch.states)[step]
        line = window_line(state, job.intercept != 0, job.min_periods)
        if which < FITTED:
            classical = Covariance(repeat(1.0), repeat(0.0), repeat(1.0), line.df)
            value = statistic(which, state, line, classical, job.unit)
        else:
            value = _against_own_row(which, line, own, step)
        store(batch.slopes, step * WIDTH, value)


@inline
def _write_side_by_side(batch: Batch, values: Pointer, first: int, last: int, out: Pointer) -> None:
    job = batch.job
    lane = lane_of(batch, 0)
    for step in range(first, last):
        at = advance(out, row_at(job.order, lane.first + step) * job.series_count + lane.series)
        prefetch(address(at) + 2 * CACHE_LINE)  # This row of the batch after next.
        store(at, 0, load(values, step * WIDTH))


@inline
def _write_whole_squares(batch: Batch, values: Pointer, first: int, last: int, out: Pointer) -> int:
    """For rows that are contiguous in the output, as long as all lanes but idle ones have eight. Returns that step."""
    square_rows = scratch(WIDTH, np.int64)
    targets = scratch(WIDTH, np.int64)
    for j in range(WIDTH):
        lane = lane_of(batch, j)
        square_rows[j] = j * WIDTH
        target = advance(out, lane.series * batch.job.length + lane.first) if lane.length else batch.staging
        targets[j] = address(target) >> 3
        if lane.length:
            last = lesser(last, lane.length)
    last = first + (greater(last - first, 0) & -WIDTH)
    for step in range(first, last, WIDTH):
        for j in range(WIDTH):
            prefetch(((targets[j] + step) << 3) + 4 * CACHE_LINE)
        square = transpose(load_square(values, square_rows, step * WIDTH))
        store_square(pointer(0, np.float64), targets, step, square)
    return last


@inline
def _write_by_lane(batch: Batch, values: Pointer, first: int, last: int, out: Pointer) -> None:
    job = batch.job
    row_stride, series_stride = (job.series_count, 1) if job.across else (1, job.length)
    order = job.order
    if row_stride == 1 and not order:
        first = _write_whole_squares(batch, values, first, last, out)
    for start in range(first, last, _CACHED_STEPS):
        for j in range(WIDTH):
            lane = lane_of(batch, j)
            series = advance(out, lane.series * series_stride)
            position = lane.first
            for step in range(start, lesser(lesser(start + _CACHED_STEPS, last), lane.length)):
                series[row_at(order, position + step) * row_stride] = values[step * WIDTH + j]


@routine
def write_values(batch: Batch, values: Pointer, first: int, last: int, out: Pointer) -> None:
    """Write steps first..last of the interleaved `values` to their rows of an output."""
    out_of_line()
    if batch.job.across and side_by_side(batch):
        _write_side_by_side(batch, values, first, last, out)
    else:
        _write_by_lane(batch, values, first, last, out)


@inline
def wants_intercept(job: Job) -> bool:
    """For a job that is not `detailed`."""
    return job.output_count > 1 or struct_at(Output, job.outputs, 0).statistic == INTERCEPT


@inline
def write_lines(batch: Batch, steps: int) -> None:
    """Write what `keep_line` has kept to the positions that are being answered."""
    for k in range(batch.job.output_count):
        output = struct_at(Output, batch.job.outputs, k)
        values = batch.slopes if output.statistic == SLOPE else batch.intercepts
        write_values(batch, values, to_int(0), steps, pointer(output.address, np.float64))


@routine
def write_results(batch: Batch, steps: int) -> None:
    """The same for `keep_state`."""
    out_of_line()
    job = batch.job
    if not job.detailed:
        write_lines(batch, steps)
        return
    needs_own_rows = False
    for k in range(job.output_count):
        needs_own_rows |= struct_at(Output, job.outputs, k).statistic >= FITTED
    null = pointer(0, np.float64)
    own = read_own_rows(batch, steps) if needs_own_rows else LaneRows(null, null, null, null, null, 0, 0)
    for first in range(0, steps, _CACHED_STEPS):
        last = lesser(first + _CACHED_STEPS, steps)
        for k in range(job.output_count):
            output = struct_at(Output, job.outputs, k)
            _compute(batch, output.statistic, own, first, last)
            write_values(batch, batch.slopes, first, last, pointer(output.address, np.float64))
