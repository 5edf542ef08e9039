"""What all moving fits share: strips of results, eight at a time in lanes, read in and written out.

A position is a row's place once the rows are sorted by group. A strip is up to STRIP consecutive positions of one
group and one series. Each of eight strips takes a lane, so that Welford's update runs on all at once.
"""

from math import nan
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from .columns import (
    ADDRESS,
    COLUMN,
    FLOAT_SIZE,
    SIZE,
    STRIDE,
    Rows,
    lanes_at,
    read,
    row_at,
    series_offset,
    series_stride,
)
from .compiler import inline, routine
from .finish import (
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
    residual,
    settle,
    statistic,
)  # fmt: skip
from .lanes import (
    WIDTH,
    Real,
    load,
    load_first,
    load_square,
    repeat,
    store,
    store_first,
    store_square,
    transpose,
    where,
)
from .memory import Pointer, address, advance, out_of_line, pointer, prefetch, scratch, start_of
from .state import State, row_state
from .tables import LANES_STATE, get_lanes, put_lanes

STRIP = 256
SPAN = 512  # The most rows that a lane reads at once.
FITTED, RESIDUAL = len(STATISTICS), len(STATISTICS) + 1

# Each lane's integers, WIDTH apart: its series, its group's positions, and the positions to answer now and later.
SERIES, BEGIN, END, FIRST, COUNT, STOP, CARRY_NUMBER = (WIDTH * i for i in range(7))
LANE_WORDS = 7 * WIDTH

_PLANE = SPAN * WIDTH + WIDTH  # One field of the rows of eight lanes. The padding avoids cache aliasing.
ROWS_SIZE = 5 * _PLANE
_STAGING = 2 * (SPAN + WIDTH)
_VALUES = STRIP * WIDTH + WIDTH
SHARED_WORK = (WIDTH + 1) * _STAGING + ROWS_SIZE + 2 * _VALUES + STRIP * LANES_STATE
_SQUARE = WIDTH * WIDTH
_CACHED_STEPS = 32  # So many states stay in the first-level cache from one statistic to the next.


class Job(NamedTuple):
    columns: Pointer  # x, y, the weights and `on`.
    order: int
    intercept: bool
    min_periods: float
    unit: float
    outputs: Pointer  # Pairs: a statistic, and the address of its array.
    output_count: int
    detailed: bool  # Whether more is wanted than the slope and the intercept.
    row_step: int
    series_step: int
    work: Pointer  # SHARED_WORK floats.


class LaneRows(NamedTuple):
    """Rows of eight lanes. A null field is all zeros, or for the weights all ones."""

    x: Pointer
    x_low: Pointer
    y: Pointer
    y_low: Pointer
    weights: Pointer
    x_ahead: int
    y_ahead: int


@inline
def make_job(columns: NDArray, order: int, grid: tuple, model: tuple, outputs: NDArray, work: Pointer) -> Job:
    """`grid` is (rows, series, across). Each output is laid out as (series, row), or (row, series) if `across`."""
    for i in range(_STAGING):
        work[WIDTH * _STAGING + i] = 0.0  # The low parts of lanes that have none.
    detailed = False
    for k in range(len(outputs)):
        detailed |= outputs[k, 0] > INTERCEPT
    (length, width, across), (intercept, min_periods, unit) = grid, model
    row_step, series_step = (width, 1) if across else (1, length)
    return Job(
        start_of(columns), order, intercept, min_periods, unit, start_of(outputs), len(outputs), detailed,
        row_step, series_step, work,
    )  # fmt: skip


@inline
def assign_lanes(lanes: Pointer, batch: int, strips: NDArray, grid: tuple) -> int:
    """Give each lane its strip, a row (first, begin, end, carry) of `strips`. Returns the longest's length."""
    _, width, across = grid
    longest = 0
    for j in range(WIDTH):
        flat = batch * WIDTH + j
        live = flat < len(strips) * width
        outer, inner = divmod(flat if live else 0, width if across else len(strips))
        strip, lanes[SERIES + j] = (outer, inner) if across else (inner, outer)
        first, end = strips[strip, 0], strips[strip, 2]
        count = (STRIP if first + STRIP < end else end - first) if live else 0
        lanes[FIRST + j], lanes[COUNT + j], lanes[STOP + j] = first, count, first + count
        lanes[BEGIN + j], lanes[END + j], lanes[CARRY_NUMBER + j] = strips[strip, 1], end, strips[strip, 3]
        longest = count if count > longest else longest
    return longest


@inline
def _interleave(starts: Pointer, steps: int, out: Pointer) -> None:
    for step in range(0, steps, WIDTH):
        a = transpose(load_square(pointer(0, np.float64), starts, step))
        at = advance(out, step * WIDTH)
        store(at, 0, a[0]), store(at, 8, a[1]), store(at, 16, a[2]), store(at, 24, a[3])
        store(at, 32, a[4]), store(at, 40, a[5]), store(at, 48, a[6]), store(at, 56, a[7])


@inline
def _side_by_side(lanes: Pointer) -> bool:
    """Whether the lanes hold the same positions of eight consecutive series."""
    together = True
    for j in range(1, WIDTH):
        together &= (lanes[SERIES + j] == lanes[SERIES] + j) & (lanes[FIRST + j] == lanes[FIRST])
        together &= lanes[COUNT + j] == lanes[COUNT]
    return together


@inline
def _copy_side_by_side(
    job: Job, column: Pointer, lanes: Pointer, first: int, last: int, steps: int, out: Pointer
) -> None:
    corner = column[ADDRESS] + series_offset(column, lanes[SERIES])
    for step in range(steps):
        values = repeat(nan)
        if lanes[BEGIN] <= first + step < lanes[END] and first + step < last:
            at = corner + row_at(job.order, first + step) * column[STRIDE]
            prefetch(at + 128)
            if column[SIZE] == 8:
                values = load(pointer(at, np.float64), 0)
            else:
                values = load_first(pointer(at, np.float32), 0, WIDTH)
        store(out, step * WIDTH, values)


@routine
def _read_field(
    job: Job, column: Pointer, lanes: Pointer, firsts: Pointer, lasts: Pointer, steps: int, out: Pointer
) -> tuple[Pointer, Pointer, int]:
    out_of_line()
    none, ahead, has_low = pointer(0, np.float64), 0, False
    if not column[SIZE]:
        return none, none, ahead
    adjacent = series_stride(column) == column[FLOAT_SIZE] > 0 and _side_by_side(lanes)
    for j in range(WIDTH - 1 if adjacent else 0):
        adjacent &= (
            series_offset(column, lanes[SERIES] + j + 1) - series_offset(column, lanes[SERIES] + j) == column[SIZE]
        )
    if adjacent:
        _copy_side_by_side(job, column, lanes, firsts[0], lasts[0], steps, out)
        return out, none, ahead
    values_at, lows_at, zeros = scratch(WIDTH, np.int64), scratch(WIDTH, np.int64), advance(job.work, WIDTH * _STAGING)
    for j in range(WIDTH):
        first = firsts[j] if firsts[j] > lanes[BEGIN + j] else lanes[BEGIN + j]
        last = lasts[j] if lasts[j] < lanes[END + j] else lanes[END + j]
        before, count = (first - firsts[j], last - first) if last > first else (0, 0)
        values, lows = advance(job.work, j * _STAGING), advance(job.work, j * _STAGING + SPAN + WIDTH)
        lows_at[j] = address(zeros) >> 3
        if count:
            rows = Rows(lanes[SERIES + j], first, count, job.order, False)
            block = read(column, rows, advance(values, before), advance(lows, before), 8)
            ahead = block.ahead
            if address(block.low):
                lows_at[j], has_low = address(lows) >> 3, True
            if count == steps and not address(block.values) & 7:
                values = block.values
            elif address(block.values) != address(advance(values, before)):
                for i in range(count):
                    values[before + i] = block.values[i]
        for i in range(before):
            values[i] = nan
        for i in range(before + count, steps):
            values[i] = nan
        values_at[j] = address(values) >> 3
    _interleave(values_at, steps, out)
    if has_low:
        _interleave(lows_at, steps, advance(out, _PLANE))
    return out, advance(out, _PLANE) if has_low else none, ahead


@inline
def read_lanes(job: Job, lanes: Pointer, firsts: Pointer, lasts: Pointer, steps: int, out: Pointer) -> LaneRows:
    """Each lane's positions firsts..lasts, then missing rows up to `steps`. Rows outside its group are missing."""
    steps = (steps + WIDTH - 1) & -WIDTH
    w = _read_field(job, advance(job.columns, 2 * COLUMN), lanes, firsts, lasts, steps, out)[0]
    x, x_low, x_ahead = _read_field(job, job.columns, lanes, firsts, lasts, steps, advance(out, _PLANE))
    y = _read_field(job, advance(job.columns, COLUMN), lanes, firsts, lasts, steps, advance(out, 3 * _PLANE))
    return LaneRows(x, x_low, y[0], y[1], w, x_ahead, y[2])


@inline
def row_in_lanes(rows: LaneRows, step: int) -> State:
    x, y = load(rows.x, step * WIDTH), load(rows.y, step * WIDTH)
    return row_state(
        x,
        lanes_at(rows.x_low, step * WIDTH, 0.0),
        y,
        lanes_at(rows.y_low, step * WIDTH, 0.0),
        lanes_at(rows.weights, step * WIDTH, 1.0),
    )


@inline
def _areas(job: Job) -> tuple[Pointer, Pointer, Pointer]:
    """Room for the results' own rows, for two statistics, and for the results' states."""
    own = advance(job.work, (WIDTH + 1) * _STAGING)
    return own, advance(own, ROWS_SIZE), advance(own, ROWS_SIZE + 2 * _VALUES)


@inline
def _line(job: Job, state: State) -> Line:
    s = settle(state, job.intercept, False)
    status = where(state.n < job.min_periods, TOO_FEW_ROWS, s.status)
    return Line(status, s.df, s.x, s.x_low, s.y, s.y_low, s.sxx, s.slope, s.rss, s.centre_weight)


@inline
def record_line(job: Job, step: int, slope: Real, intercept: Real) -> None:
    """Take each lane's step-th result, for a job that is not `detailed`."""
    values = _areas(job)[1]
    store(values, step * WIDTH, slope)
    store(values, _VALUES + step * WIDTH, intercept)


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
    together, chunk = job.series_step == 1 and _side_by_side(lanes), _CACHED_STEPS if job.detailed else STRIP
    for first in range(0, steps, chunk):
        last = first + chunk if first + chunk < steps else steps
        for k in range(job.output_count):
            which, out = job.outputs[2 * k], pointer(job.outputs[2 * k + 1], np.float64)
            if job.detailed:
                _compute(job, which, own, first, last)
            found = values if job.detailed else advance(values, which * _VALUES)
            if together:
                _write_side_by_side(job, lanes, found, first, last, out)
            else:
                _write_by_lane(job, lanes, found, first, last, out)
