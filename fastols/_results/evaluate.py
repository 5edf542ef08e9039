"""Reading fitted states: statistics for each fit, and fitted values or residuals for each row."""

from math import nan
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from .._columns.reading import BLOCK, ROW_BUFFERS, Block, RowRange, read_rows
from .._compile.decorators import inline, kernel
from .._compile.lanes import WIDTH, Real, Truth, gather, load, load_first, muladd, repeat, store, store_first, where
from .._compile.memory import Pointer, address, advance, greater, lesser, prefetch, scratch, start_of, to_int
from .._math.finish import (
    OK,
    R2,
    Covariance,
    Line,
    classical,
    coefficient,
    distance,
    fitted,
    fitted_stderr,
    headline,
    line_of,
    residual,
    statistic,
)
from .._math.stacks import get, get_eight
from .._math.state import FIELDS, State, tilt
from .._reduce.arrays import THREE_COLUMNS, describe_array

FITTED, RESIDUAL, MEAN_STDERR, NEW_STDERR, LEVERAGE = range(5)  # The leverage is that of a row of weight 1.
_FITS_AHEAD = 48  # By which states are prefetched. Benchmark: "series, 12 steps × 2M".


class Fits(NamedTuple):
    """What `Model.arguments` returns."""

    states: NDArray  # (fits, FIELDS)
    covariances: NDArray  # (4, fits), or empty for classical errors.
    intercept: bool
    propagate: bool


class Question(NamedTuple):
    """What to find at each row. Given each fit's `critical` t, a standard error becomes an interval."""

    which: int
    critical: NDArray
    out: NDArray  # (ends, series, rows), or (ends, rows, series) if `across`. An interval has two ends.


class NewRows(NamedTuple):
    """Row r of series s belongs to fit groups[r] × series_fits + s; to none if its group is -1."""

    groups: NDArray  # Empty for ungrouped fits.
    series_fits: int  # If 1, all series share their group's fit.
    across: bool
    run: int  # Blocks stop after each `run` items.


class _Lines(NamedTuple):
    """The fits of eight rows."""

    line: Line
    covariance: Covariance
    critical: Real
    known: Truth


@inline
def _write(out: Pointer, index: int, values: Real, count: int) -> None:
    """As `store_first`, whose mask is slow on some CPUs. Benchmark: "corner: predict, 100,000 rows"."""
    if count >= WIDTH:
        store(out, index, values)
    else:
        store_first(out, index, values, count)


@inline
def _eight_fits(fits: Fits, numbers: Pointer) -> tuple[State, Line, Covariance]:
    starts = scratch(WIDTH, np.int64)
    for j in range(WIDTH):
        starts[j] = numbers[j] * FIELDS
    state = get_eight(start_of(fits.states), starts)
    line = line_of(state, fits.intercept, fits.propagate)
    if not fits.covariances.size:
        return state, line, classical(line)
    table = start_of(fits.covariances)
    count = len(fits.states)
    covariance = Covariance(
        gather(table, numbers, 0),
        gather(table, numbers, count),
        gather(table, numbers, 2 * count),
        gather(table, numbers, 3 * count),
    )
    return state, line, covariance


@kernel
def write_statistics(first: int, last: int, fits: Fits, unit: float, wanted: NDArray, out: NDArray) -> None:
    """out[k, i] = statistic wanted[k] of fit i."""
    numbers = scratch(WIDTH, np.int64)
    coefficients_only = True
    for k in range(len(wanted)):
        coefficients_only &= wanted[k] <= R2
    for index in range(first, last, WIDTH):
        for j in range(WIDTH):
            numbers[j] = index + j if index + j < last else index
        for line_start in range(0, WIDTH * FIELDS, WIDTH):
            prefetch(address(advance(start_of(fits.states), (index + _FITS_AHEAD) * FIELDS + line_start)))
        state, line, covariance = _eight_fits(fits, numbers)
        if coefficients_only:  # A loop of their own: ahead of the other, LLVM does the divisions of every statistic.
            for k in range(len(wanted)):
                value = where(line.status == OK, coefficient(wanted[k], line, unit), nan)
                _write(start_of(out), k * len(fits.states) + index, value, last - index)
            continue
        for k in range(len(wanted)):
            value = statistic(wanted[k], state, line, covariance, unit)
            _write(start_of(out), k * len(fits.states) + index, value, last - index)


@kernel
def read_headline(state: NDArray, intercept: bool, propagate: bool, unit: float) -> tuple:
    return headline(get(start_of(state), 0, 1), intercept, propagate, unit)


@kernel
def write_sums_about_origin(states: NDArray, out: NDArray) -> None:
    """out[:, i] = Sxx, the slope and the RSS of state i's line through the origin."""
    for i in range(len(states)):
        state = get(start_of(states), i * FIELDS, 1)
        out[0, i], out[1, i], out[2, i] = tilt(state.sxx, state.slope, state.rss, state.weight, state.x, state.y)


@inline
def _low_parts(block: Block, at: int, count: int) -> Real:
    return load_first(block.low, at, count) if address(block.low) else repeat(0.0)


@inline
def _evaluate_eight(
    which: int, lines: _Lines, x: Block, y: Block, at: int, count: int, out: Pointer, upper: int
) -> None:
    """Up to eight rows. An interval's upper ends lie `upper` floats on."""
    line = lines.line
    prefetch(x.ahead + (at >> 3) * x.ahead_step)
    dx = where(lines.known, distance(line, load_first(x.values, at, count), _low_parts(x, at, count)), nan)
    if which == RESIDUAL:
        prefetch(y.ahead + (at >> 3) * y.ahead_step)
        value = residual(line, dx, load_first(y.values, at, count), _low_parts(y, at, count))
    elif which == FITTED:
        value = fitted(line, dx)
    elif which == LEVERAGE:
        value = muladd(dx, dx / line.sxx, 1.0 / line.centre_weight)
    else:
        value = fitted_stderr(line, lines.covariance, dx, 1.0 if which == NEW_STDERR else 0.0)
        if upper:
            _write(out, upper + at, muladd(lines.critical, value, fitted(line, dx)), count)
            value = muladd(-lines.critical, value, fitted(line, dx))
    _write(out, at, value, count)


@inline
def _lines_at(fits: Fits, critical: NDArray, rows: NewRows, block: RowRange, start: int) -> _Lines:
    """The fits of the eight items of a block from `start` on."""
    numbers = scratch(WIDTH, np.int64)
    unseen = scratch(WIDTH, np.float64)
    for j in range(WIDTH):
        i = start + j if start + j < block.length else start
        row, series = (block.first, block.series + i) if block.across else (block.first + i, block.series)
        group = start_of(rows.groups)[row] if len(rows.groups) else 0
        numbers[j] = greater(group, 0) * rows.series_fits + (series if rows.series_fits > 1 else 0)
        unseen[j] = group < 0
    _, line, covariance = _eight_fits(fits, numbers)
    t = gather(start_of(critical), numbers, 0) if len(critical) else repeat(0.0)
    return _Lines(line, covariance, t, (line.status == OK) & (load(unseen, 0) == 0.0))


@inline
def _evaluate_blocks(first: int, last: int, columns: Pointer, rows: NewRows, fits: Fits, question: Question) -> None:
    which, critical, out = question
    buffers = scratch(ROW_BUFFERS, np.float64)
    upper = out.shape[1] * out.shape[2] if len(critical) else 0
    fits_vary = rows.series_fits > 1 if rows.across else len(rows.groups) > 0  # Within a block.
    for number in range(first, last):
        runs, blocks = divmod(number, (rows.run + BLOCK - 1) // BLOCK)
        flat = runs * rows.run + blocks * BLOCK
        count = lesser(BLOCK, rows.run - blocks * BLOCK)
        outer, inner = divmod(flat, out.shape[2])
        block = RowRange(inner, outer, count, 0, True) if rows.across else RowRange(outer, inner, count, 0, False)
        x, y, _ = read_rows(columns, block, buffers, 8)
        stretch = WIDTH if fits_vary else count
        for start in range(0, count, stretch):
            lines = _lines_at(fits, critical, rows, block, start)
            values = advance(start_of(out), flat)
            # The commonest question gets a loop of its own, in which the choices and the masks are constants.
            unmasked = count & -WIDTH if which == FITTED and not fits_vary else 0
            for at in range(0, unmasked, WIDTH):
                _evaluate_eight(to_int(FITTED), lines, x, y, at, to_int(WIDTH), values, upper)
            for at in range(start + unmasked, start + stretch, WIDTH):
                _evaluate_eight(which, lines, x, y, at, count - at, values, upper)


@kernel
def evaluate_rows(first: int, last: int, columns: NDArray, rows: NewRows, fits: Fits, question: Question) -> None:
    """Fill in blocks first..last of `question.out`."""
    _evaluate_blocks(first, last, start_of(columns), rows, fits, question)


@kernel
def evaluate_arrays(
    x: int, x_type: int, y: int, y_type: int, no_groups: NDArray, fits: tuple, which: int, critical: NDArray,
    out: NDArray,
) -> None:  # fmt: skip
    """`evaluate_rows` for one fit, at arrays given by id and template. `out` is flat: any upper ends come last."""
    columns = scratch(THREE_COLUMNS, np.int64)
    zero = to_int(0)  # Each literal would compile its own copy of a helper.
    describe_array(columns, zero, x, x_type)
    describe_array(columns, zero + 1, y, y_type)
    describe_array(columns, zero + 2, zero, zero)
    ends = 2 if len(critical) else 1
    length = len(out) // ends
    asked = Question(which, critical, out.reshape((ends, 1, length)))
    rows = NewRows(no_groups, zero + 1, False, length)
    _evaluate_blocks(zero, (length + BLOCK - 1) // BLOCK, columns, rows, Fits(*fits), asked)
