"""Reading fitted states: statistics for each fit, and fitted values or residuals for each row."""

from math import inf, nan

import numpy as np
from numpy.typing import NDArray

from .columns import BLOCK, ROW_BUFFERS, Rows, item, read_rows
from .compiler import inline, kernel
from .finish import (
    OK,
    Covariance,
    Line,
    classical,
    distance,
    fitted,
    fitted_stderr,
    headline,
    residual,
    settle,
    sigma,
    statistic,
)
from .lanes import WIDTH, load_first, repeat, store_first
from .memory import advance, scratch, start_of, to_int
from .state import FIELDS, row_state
from .tables import get, get_eight

FITTED, RESIDUAL, MEAN_STDERR, NEW_STDERR = range(4)
MISSING_ROW, INFINITE_ROW, NEGATIVE_WEIGHT = range(3)


@inline
def _fit_at(
    states: NDArray, covariances: NDArray, index: int, intercept: bool, propagate: bool
) -> tuple[Line, Covariance]:
    state = get(start_of(states), index * FIELDS, 1)
    line = settle(state, intercept, propagate)
    if not covariances.size:
        return line, classical(line)
    c = covariances
    return line, Covariance(c[0, index], c[1, index], c[2, index], c[3, index])


@kernel
def write_statistics(
    first: int, last: int, states: NDArray, covariances: NDArray, intercept: bool, propagate: bool,
    unit: float, wanted: NDArray, out: NDArray,
) -> None:  # fmt: skip
    """out[k, i] = statistic wanted[k] of fit i. With no covariances, the errors are classical."""
    starts = scratch(WIDTH, np.int64)
    for index in range(first, last, WIDTH):
        for j in range(WIDTH):
            starts[j] = (index + j if index + j < last else index) * FIELDS
        state = get_eight(start_of(states), starts)
        line = settle(state, intercept, propagate)
        covariance = Covariance(repeat(1.0), repeat(0.0), repeat(1.0), line.df)
        if covariances.size:
            c, count = advance(start_of(covariances), index), len(states)
            covariance = Covariance(
                load_first(c, 0, last - index),
                load_first(c, count, last - index),
                load_first(c, 2 * count, last - index),
                load_first(c, 3 * count, last - index),
            )
        for k in range(len(wanted)):
            value = statistic(wanted[k], state, line, covariance, unit)
            store_first(start_of(out), k * len(states) + index, value, last - index)


@kernel
def read_headline(state: NDArray, intercept: bool, propagate: bool, unit: float) -> tuple:
    return headline(get(start_of(state), 0, 1), intercept, propagate, unit)


@inline
def _at_row(which: int, line: Line, covariance: Covariance, dx: float, y: float, y_low: float) -> float:
    if which == FITTED:
        value = fitted(line, dx)
    elif which == RESIDUAL:
        value = residual(line, dx, y, y_low)
    else:
        value = fitted_stderr(line, covariance, dx)
        if which == NEW_STDERR:
            value = np.hypot(value, sigma(line))
    return value if line.status == OK else nan


@kernel
def evaluate_rows(
    first: int, last: int, columns: NDArray, run: int, across: bool, groups: NDArray, series_fits: int,
    states: NDArray, covariances: NDArray, intercept: bool, propagate: bool, which: int, out: NDArray,
) -> None:  # fmt: skip
    """Fill blocks first..last of `out`, which is (series, row), or (row, series) if `across`.

    A row belongs to fit groups[row] × series_fits + series; to none if its group is -1. With one fit per
    group, all series share it. Blocks stop after each `run` items.
    """
    buffers, blocks_per_run = scratch(ROW_BUFFERS, np.float64), (run + BLOCK - 1) // BLOCK
    for block in range(first, last):
        skipped = block % blocks_per_run * BLOCK
        flat, count = (block // blocks_per_run * run + skipped, BLOCK if skipped + BLOCK < run else run - skipped)
        outer, inner = flat // out.shape[1], flat % out.shape[1]
        rows = Rows(inner, outer, count, 0, True) if across else Rows(outer, inner, count, 0, False)
        x, y, _ = read_rows(start_of(columns), rows, buffers, 8)
        values = advance(start_of(out), flat)
        series, step = (rows.series, to_int(across)) if series_fits > 1 else (0, 0)
        if not len(groups) and not step:
            line, covariance = _fit_at(states, covariances, series, intercept, propagate)
            for i in range(count):
                dx = distance(line, x.values[i], item(x.low, i, 0.0))
                values[i] = _at_row(which, line, covariance, dx, item(y.values, i, 0.0), item(y.low, i, 0.0))
            continue
        for i in range(count):
            group = groups[rows.first + (0 if across else i)] if len(groups) else 0
            values[i] = nan
            if group >= 0:
                index = group * series_fits + series + i * step
                line, covariance = _fit_at(states, covariances, index, intercept, propagate)
                dx = distance(line, x.values[i], item(x.low, i, 0.0))
                values[i] = _at_row(which, line, covariance, dx, item(y.values, i, 0.0), item(y.low, i, 0.0))


@kernel
def find_row(columns: NDArray, length: int, width: int, fault: int) -> tuple[int, int]:
    """The first (row, series) with the given fault, or (-1, -1)."""
    buffers, found = scratch(ROW_BUFFERS, np.float64), (-1, -1)
    for start in range(0, length, BLOCK):
        count = BLOCK if start + BLOCK < length else length - start
        for series in range(width):
            x, y, w = read_rows(start_of(columns), Rows(series, start, count, 0, False), buffers, 8)
            for i in range(count):
                row = row_state(x.values[i], 0.0, y.values[i], 0.0, item(w.values, i, 1.0))
                if row.missing if fault == MISSING_ROW else row.weight == (inf if fault == INFINITE_ROW else -inf):
                    found, count = (start + i, series), i
                    break
        if found[0] >= 0:
            break
    return found
