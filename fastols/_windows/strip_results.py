"""The results of eight strips: taken as states in lanes, finished, and written to their rows."""

from math import nan

import numpy as np

from .._columns.reading import lanes_at, row_at
from .._compile.decorators import inline, routine
from .._compile.lanes import WIDTH, Real, load, load_square, repeat, store, store_first, store_square, transpose, where
from .._compile.memory import Pointer, address, advance, out_of_line, pointer, prefetch, scratch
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
from .._math.stacks import get_lanes, put_lanes
from .._math.state import State
from .strips import COUNT, FIRST, ROWS_SIZE, SERIES, STAGING, STRIP, VALUES, Job, LaneRows, read_lanes, side_by_side

FITTED, RESIDUAL = len(STATISTICS), len(STATISTICS) + 1
_SQUARE = WIDTH * WIDTH
_CACHED_STEPS = 32  # So many states stay in the first-level cache from one statistic to the next.


@inline
def _areas(job: Job) -> tuple[Pointer, Pointer, Pointer]:
    """Room for the results' own rows, for two statistics, and for the results' states."""
    own = advance(job.work, (WIDTH + 1) * STAGING)
    return own, advance(own, ROWS_SIZE), advance(own, ROWS_SIZE + 2 * VALUES)


@inline
def _line(job: Job, state: State) -> Line:
    s = line_of(state, job.intercept, False)
    status = where(state.n < job.min_periods, TOO_FEW_ROWS, s.status)
    return Line(status, s.df, s.x, s.x_low, s.y, s.y_low, s.sxx, s.slope, s.rss, s.centre_weight)


@inline
def record_line(job: Job, step: int, slope: Real, intercept: Real) -> None:
    """Take each lane's step-th result, for a job that is not `detailed`."""
    values = _areas(job)[1]
    store(values, step * WIDTH, slope)
    store(values, VALUES + step * WIDTH, intercept)


@inline
def record(job: Job, step: int, state: State) -> None:
    """Take the state of each lane's step-th result."""
    if job.detailed:
        put_lanes(_areas(job)[2], step, state)
    else:
        line = _line(job, state)
        slope, intercept = coefficient(SLOPE, line, job.unit), coefficient(INTERCEPT, line, job.unit)
        record_line(job, step, where(line.status == OK, slope, nan), where(line.status == OK, intercept, nan))


@routine
def _compute(job: Job, which: int, own: LaneRows, first: int, last: int) -> None:
    out_of_line()
    _, values, states = _areas(job)
    for step in range(first, last):
        state = get_lanes(states, step)
        line = _line(job, state)
        if which < FITTED:
            value = statistic(which, state, line, Covariance(repeat(1.0), repeat(0.0), repeat(1.0), line.df), job.unit)
        else:
            dx = distance(line, load(own.x, step * WIDTH), lanes_at(own.x_low, step * WIDTH, 0.0))
            miss = residual(line, dx, load(own.y, step * WIDTH), lanes_at(own.y_low, step * WIDTH, 0.0))
            value = where(line.status == OK, fitted(line, dx) if which == FITTED else miss, nan)
        store(values, step * WIDTH, value)


@inline
def _write_side_by_side(job: Job, lanes: Pointer, values: Pointer, first: int, last: int, out: Pointer) -> None:
    for step in range(first, last):
        at = row_at(job.order, lanes[FIRST] + step) * job.row_step + lanes[SERIES]
        prefetch(address(out) + 8 * at + 128)
        store(out, at, load(values, step * WIDTH))


@inline
def _write_by_lane(job: Job, lanes: Pointer, values: Pointer, first: int, last: int, out: Pointer) -> None:
    starts, turned = scratch(WIDTH, np.int64), scratch(_SQUARE, np.float64)
    for j in range(WIDTH):
        starts[j] = j * WIDTH
    for step in range(first, last, WIDTH):
        store_square(turned, starts, 0, transpose(load_square(values, starts, step * WIDTH)))
        for j in range(WIDTH):
            position, count = lanes[FIRST + j] + step, lanes[COUNT + j] - step
            series = advance(out, lanes[SERIES + j] * job.series_step)
            if job.row_step == 1 and not job.order:
                prefetch(address(series) + 8 * position + 256)
                store_first(series, position, load(turned, j * WIDTH), count)
            else:
                for i in range(count if count < WIDTH else WIDTH):
                    series[row_at(job.order, position + i) * job.row_step] = turned[j * WIDTH + i]


@routine
def write_results(job: Job, lanes: Pointer, steps: int) -> None:
    """Write what `record` took to each lane's positions FIRST..FIRST + COUNT."""
    out_of_line()
    room, values, _ = _areas(job)
    own, needs_own = LaneRows(room, room, room, room, room, 0, 0), False
    for k in range(job.output_count):
        needs_own |= job.outputs[2 * k] >= FITTED
    if needs_own:
        lasts = scratch(WIDTH, np.int64)
        for j in range(WIDTH):
            lasts[j] = lanes[FIRST + j] + lanes[COUNT + j]
        own = read_lanes(job, lanes, advance(lanes, FIRST), lasts, steps, room)
    together, chunk = job.series_step == 1 and side_by_side(lanes), _CACHED_STEPS if job.detailed else STRIP
    for first in range(0, steps, chunk):
        last = first + chunk if first + chunk < steps else steps
        for k in range(job.output_count):
            which, out = job.outputs[2 * k], pointer(job.outputs[2 * k + 1], np.float64)
            if job.detailed:
                _compute(job, which, own, first, last)
            found = values if job.detailed else advance(values, which * VALUES)
            if together:
                _write_side_by_side(job, lanes, found, first, last, out)
            else:
                _write_by_lane(job, lanes, found, first, last, out)
