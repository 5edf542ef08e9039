"""Reading fitted states: statistics for each fit, and fitted values or residuals for each row."""

from math import nan

import numpy as np
from numpy.typing import NDArray

from .._columns.reading import BLOCK, ROW_BUFFERS, Block, RowRange, read_rows
from .._compile.decorators import inline, kernel
from .._compile.lanes import WIDTH, Real, gather, load, load_first, muladd, repeat, store_first, where
from .._compile.memory import Pointer, address, advance, pointer, prefetch, scratch, start_of, to_int
from .._math.finish import (
    OK,
    Covariance,
    classical,
    distance,
    fitted,
    fitted_stderr,
    headline,
    line_of,
    residual,
    statistic,
)
from .._math.stacks import get, get_eight
from .._math.state import FIELDS
from .._reduce.arrays import THREE_COLUMNS, describe_array

FITTED, RESIDUAL, MEAN_STDERR, NEW_STDERR = range(4)


@inline
def _eight_fits(states: NDArray, covariances: NDArray, intercept: bool, propagate: bool, fits: Pointer) -> tuple:
    """The state, line and covariance of the fits with these eight numbers. Without covariances, they are classical."""
    starts = scratch(WIDTH, np.int64)
    for j in range(WIDTH):
        starts[j] = fits[j] * FIELDS
    state = get_eight(start_of(states), starts)
    line = line_of(state, intercept, propagate)
    if not covariances.size:
        return state, line, classical(line)
    c, count = start_of(covariances), len(states)
    parts = gather(c, fits, 0), gather(c, fits, count), gather(c, fits, 2 * count), gather(c, fits, 3 * count)
    return state, line, Covariance(parts[0], parts[1], parts[2], parts[3])


@kernel
def write_statistics(
    first: int, last: int, states: NDArray, covariances: NDArray, intercept: bool, propagate: bool,
    unit: float, wanted: NDArray, out: NDArray,
) -> None:  # fmt: skip
    """out[k, i] = statistic wanted[k] of fit i."""
    fits = scratch(WIDTH, np.int64)
    for index in range(first, last, WIDTH):
        for j in range(WIDTH):
            fits[j] = index + j if index + j < last else index
        state, line, covariance = _eight_fits(states, covariances, intercept, propagate, fits)
        for k in range(len(wanted)):
            value = statistic(wanted[k], state, line, covariance, unit)
            store_first(start_of(out), k * len(states) + index, value, last - index)


@kernel
def read_headline(state: NDArray, intercept: bool, propagate: bool, unit: float) -> tuple:
    return headline(get(start_of(state), 0, 1), intercept, propagate, unit)


@inline
def _first(values: Pointer, at: int, count: int) -> Real:
    return load_first(values, at, count) if address(values) else repeat(0.0)


@inline
def _evaluate(which: int, fit: tuple, x: Block, y: Block, at: int, count: int, out: Pointer, upper: int) -> None:
    """Up to eight rows. `fit` is (line, covariance, t, where those apply). An interval's upper ends lie `upper` on."""
    line, covariance, t, known = fit
    prefetch(x.ahead + (at >> 3) * x.ahead_step)
    dx = where(known, distance(line, load_first(x.values, at, count), _first(x.low, at, count)), nan)
    if which == RESIDUAL:
        prefetch(y.ahead + (at >> 3) * y.ahead_step)
        value = residual(line, dx, load_first(y.values, at, count), _first(y.low, at, count))
    elif which == FITTED:
        value = fitted(line, dx)
    else:
        value = fitted_stderr(line, covariance, dx, 1.0 if which == NEW_STDERR else 0.0)
        if upper:
            store_first(out, upper + at, muladd(t, value, fitted(line, dx)), count)
            value = muladd(-t, value, fitted(line, dx))
    store_first(out, at, value, count)


@inline
def evaluate_blocks(
    first: int, last: int, columns: Pointer, walk: tuple, groups: Pointer, series_fits: int, fits: tuple, which: int,
    out: Pointer, size: int,
) -> None:  # fmt: skip
    """As `evaluate_rows`. `walk` is (run, the length of out's last axis, across)."""
    (run, inner_length, across), (states, covariances, intercept, propagate, critical) = walk, fits
    buffers, numbers, unseen = scratch(ROW_BUFFERS, np.float64), scratch(WIDTH, np.int64), scratch(WIDTH, np.float64)
    blocks_per_run, upper = (run + BLOCK - 1) // BLOCK, size if len(critical) else 0
    for block in range(first, last):
        skipped = block % blocks_per_run * BLOCK
        flat, count = block // blocks_per_run * run + skipped, BLOCK if skipped + BLOCK < run else run - skipped
        outer, inner = divmod(flat, inner_length)
        rows = RowRange(inner, outer, count, 0, True) if across else RowRange(outer, inner, count, 0, False)
        x, y, _ = read_rows(columns, rows, buffers, 8)
        series, step = (rows.series, 1 if across else 0) if series_fits > 1 else (0, 0)
        stretch = WIDTH if step or (address(groups) and not across) else count  # The rows whose lanes share their fits.
        for start in range(0, count, stretch):
            for j in range(WIDTH):
                i = start + j if start + j < count else start
                group = groups[rows.first + (0 if across else i)] if address(groups) else 0
                numbers[j], unseen[j] = (group if group > 0 else 0) * series_fits + series + i * step, group < 0
            _, line, covariance = _eight_fits(states, covariances, intercept, propagate, numbers)
            t = gather(start_of(critical), numbers, 0) if upper else repeat(0.0)
            fit = line, covariance, t, (line.status == OK) & (load(unseen, 0) == 0.0)
            for at in range(start, start + stretch, WIDTH):
                _evaluate(which, fit, x, y, at, count - at, advance(out, flat), upper)


@kernel
def evaluate_rows(
    first: int, last: int, columns: NDArray, run: int, across: bool, groups: NDArray, series_fits: int,
    states: NDArray, covariances: NDArray, intercept: bool, propagate: bool, critical: NDArray, which: int,
    out: NDArray,
) -> None:  # fmt: skip
    """Fill blocks first..last of out[0], which is (series, row), or (row, series) if `across`.

    A row belongs to fit groups[row] × series_fits + series; to none if its group is -1. With one fit per group, all
    series share it. Blocks stop after each `run` items. Given each fit's `critical` t, a standard error becomes the
    interval from out[0] to out[1].
    """
    fits, at = (
        (states, covariances, intercept, propagate, critical),
        start_of(groups) if len(groups) else pointer(0, np.int64),
    )
    walk, size = (run, out.shape[2], across), out.shape[1] * out.shape[2]
    evaluate_blocks(first, last, start_of(columns), walk, at, series_fits, fits, which, start_of(out), size)


@kernel
def evaluate_arrays(
    x: int, x_type: int, y: int, y_type: int, states: NDArray, covariances: NDArray, intercept: bool, propagate: bool,
    critical: NDArray, which: int, out: NDArray,
) -> None:  # fmt: skip
    """`evaluate_rows` for one fit. `out` has one row, or two for an interval."""
    columns, zero, length = scratch(THREE_COLUMNS, np.int64), to_int(0), out.shape[-1]
    describe_array(columns, to_int(0), x, x_type)
    describe_array(columns, to_int(1), y, y_type)
    describe_array(columns, to_int(2), zero, zero)
    fits = (states, covariances, intercept, propagate, critical)
    blocks, walk, no_groups = (length + BLOCK - 1) // BLOCK, (length, length, False), pointer(0, np.int64)
    evaluate_blocks(zero, blocks, columns, walk, no_groups, zero + 1, fits, which, start_of(out), length)
