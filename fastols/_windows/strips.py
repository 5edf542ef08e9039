"""What all moving fits share: strips of results, eight at a time in lanes, and reading their rows.

A position is a row's place once the rows are sorted by group. A strip is up to STRIP consecutive positions of one
group and one series. Each of eight strips takes a lane, so that Welford's update runs on all at once.
"""

from math import nan
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from .._columns.reading import ColumnStruct, RowRange, lanes_at, read, row_at, series_offset, series_stride
from .._compile.decorators import inline, routine
from .._compile.lanes import WIDTH, load, load_first, load_square, repeat, store, transpose
from .._compile.memory import Pointer, address, advance, out_of_line, pointer, prefetch, scratch, start_of
from .._compile.structs import struct_at
from .._math.finish import INTERCEPT
from .._math.stacks import LANES_STATE
from .._math.state import State, row_state

STRIP = 256
SPAN = 512  # The most rows that a lane reads at once.

# Each lane's integers, WIDTH apart: its series, its group's positions, and the positions to answer now and later.
SERIES, BEGIN, END, FIRST, COUNT, STOP, CARRY_NUMBER = (WIDTH * i for i in range(7))
LANE_WORDS = 7 * WIDTH

_PLANE = SPAN * WIDTH + WIDTH  # One field of the rows of eight lanes. The padding avoids cache aliasing.
ROWS_SIZE = 5 * _PLANE
STAGING = 2 * (SPAN + WIDTH)
VALUES = STRIP * WIDTH + WIDTH
SHARED_WORK = (WIDTH + 1) * STAGING + ROWS_SIZE + 2 * VALUES + STRIP * LANES_STATE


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
    for i in range(STAGING):
        work[WIDTH * STAGING + i] = 0.0  # The low parts of lanes that have none.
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
def side_by_side(lanes: Pointer) -> bool:
    """Whether the lanes hold the same positions of eight consecutive series."""
    together = True
    for j in range(1, WIDTH):
        together &= (lanes[SERIES + j] == lanes[SERIES] + j) & (lanes[FIRST + j] == lanes[FIRST])
        together &= lanes[COUNT + j] == lanes[COUNT]
    return together


@inline
def _copy_side_by_side(
    job: Job, column: ColumnStruct, lanes: Pointer, first: int, last: int, steps: int, out: Pointer
) -> None:
    corner = column.values.address + series_offset(column.values, lanes[SERIES])
    for step in range(steps):
        values = repeat(nan)
        if lanes[BEGIN] <= first + step < lanes[END] and first + step < last:
            at = corner + row_at(job.order, first + step) * column.values.stride
            prefetch(at + 128)
            if column.values.size == 8:
                values = load(pointer(at, np.float64), 0)
            else:
                values = load_first(pointer(at, np.float32), 0, WIDTH)
        store(out, step * WIDTH, values)


@routine
def _read_field(
    job: Job, column: ColumnStruct, lanes: Pointer, firsts: Pointer, lasts: Pointer, steps: int, out: Pointer
) -> tuple[Pointer, Pointer, int]:
    out_of_line()
    none, ahead, has_low = pointer(0, np.float64), 0, False
    if not column.values.size:
        return none, none, ahead
    adjacent = series_stride(column.values) == column.float_size > 0 and side_by_side(lanes)
    for j in range(WIDTH - 1 if adjacent else 0):
        adjacent &= (
            series_offset(column.values, lanes[SERIES] + j + 1) - series_offset(column.values, lanes[SERIES] + j)
            == column.values.size
        )
    if adjacent:
        _copy_side_by_side(job, column, lanes, firsts[0], lasts[0], steps, out)
        return out, none, ahead
    values_at, lows_at, zeros = scratch(WIDTH, np.int64), scratch(WIDTH, np.int64), advance(job.work, WIDTH * STAGING)
    for j in range(WIDTH):
        first = firsts[j] if firsts[j] > lanes[BEGIN + j] else lanes[BEGIN + j]
        last = lasts[j] if lasts[j] < lanes[END + j] else lanes[END + j]
        before, count = (first - firsts[j], last - first) if last > first else (0, 0)
        values, lows = advance(job.work, j * STAGING), advance(job.work, j * STAGING + SPAN + WIDTH)
        lows_at[j] = address(zeros) >> 3
        if count:
            rows = RowRange(lanes[SERIES + j], first, count, job.order, False)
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
    w = _read_field(job, struct_at(ColumnStruct, job.columns, 2), lanes, firsts, lasts, steps, out)[0]
    x, x_low, x_ahead = _read_field(
        job, struct_at(ColumnStruct, job.columns, 0), lanes, firsts, lasts, steps, advance(out, _PLANE)
    )
    y = _read_field(job, struct_at(ColumnStruct, job.columns, 1), lanes, firsts, lasts, steps, advance(out, 3 * _PLANE))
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
