"""Fitted states read back: statistics for each fit, and values for each new row."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._columns.column import Column
from .._columns.described import Described
from .._columns.reading import BLOCK
from .._columns.shapes import Layout
from .._compile import pool
from .._compile.lanes import WIDTH
from .._keys.encoding import NOTHING
from .._reduce.rows import placed
from .._states.model import Model
from .._states.runs import unpacked
from . import evaluate
from .evaluate import Fits, NewRows, Question

NO_INTERVAL = np.zeros(0)
_ROWS_PER_FIT = 16  # Reading one statistic takes as long as fitting this many contiguous rows.
_ROWS_PER_VALUE = 4  # The same for one value at a new row.


def headline(model: Model) -> tuple[float, float, float, float]:
    """`finish.headline` of a single fit."""
    states, _, intercept, propagate = model.arguments()
    return evaluate.read_headline(states, intercept, propagate, model.unit)


def statistics(model: Model, wanted: Sequence[int], unit: float | None = None) -> NDArray:
    """An array of shape (len(wanted), *model.shape)."""
    count = math.prod(model.shape)
    fits = Fits(*model.arguments())
    codes = np.array(wanted, np.int64)
    out = np.empty((len(codes), count))

    def task(first: int, last: int) -> None:
        evaluate.write_statistics(first, last, fits, unit or model.unit, codes, out)

    if count * _ROWS_PER_FIT < pool.SHARE_FROM:
        task(0, count)
    else:
        pool.run_ranges(task, count, count * _ROWS_PER_FIT, pool.thread_count(model.threads))
    return out.reshape(len(codes), *model.shape)


def line_sums(model: Model) -> tuple[NDArray, NDArray, NDArray]:
    """Each line's Sxx, slope and RSS about its centre, whatever its status, with x in the unit of states."""
    if model.options.intercept:
        state = unpacked(model.table.states)
        return state.sxx, state.slope, state.rss
    out = np.empty((3, math.prod(model.shape)))
    evaluate.write_sums_about_origin(model.arguments()[0], out)
    sxx, slope, rss = out.reshape(3, *model.shape)
    return sxx, slope, rss


def at_rows(
    model: Model, which: int, x: Column, y: Column | None, groups: Any, layout: Layout, critical: NDArray | None = None
) -> NDArray:
    """One of `evaluate`'s row values, in `layout.shape`. `groups` holds each row's fit, if grouped.

    Given each fit's `critical` t, the result has a first axis for an interval's two ends.
    """
    length, *others = layout.shape
    width = math.prod(others)
    described = Described(placed(x, layout), y and placed(y, layout), None)
    series_are_neighbours = layout.axis < len(others) and others[-1] > 1
    across = series_are_neighbours or 0 < length < WIDTH <= width
    run = others[-1] if across else length
    ends = 1 if critical is None else 2
    out = np.empty((ends, length, width) if across else (ends, width, length))
    rows = NewRows(NOTHING if groups is None else groups, math.prod(model.table.metadata.series_shape), across, run)
    fits = Fits(*model.arguments())
    question = Question(which, NO_INTERVAL if critical is None else np.array(critical, np.float64).reshape(-1), out)

    def task(first: int, last: int) -> None:
        evaluate.evaluate_rows(first, last, described.words, rows, fits, question)

    if model.table.states.size:
        blocks = length * width // max(run, 1) * -(-run // BLOCK)
        pool.run_ranges(task, blocks, _ROWS_PER_VALUE * out.size, pool.thread_count(model.threads))
    else:
        out.fill(np.nan)
    values = (out if across else out.swapaxes(1, 2)).reshape(ends, *layout.shape)
    return values[0] if critical is None else values
