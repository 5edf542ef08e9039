"""Fitted states read back: statistics for each fit, and values for each new row."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy import ndarray
from numpy.typing import NDArray

from .._columns.column import Column
from .._columns.described import Described
from .._columns.reading import BLOCK
from .._columns.shapes import Layout
from .._compile import pool
from .._keys.encoding import NOTHING
from .._reduce import plain
from .._reduce.rows import placed
from .._states.model import Model
from . import evaluate
from .evaluate import evaluate_arrays

NO_INTERVAL = np.zeros(0)
_ROWS_PER_FIT = 16  # Reading one statistic takes as long as fitting this many contiguous rows.


def headline(model: Model) -> tuple[float, float, float, float]:
    """`finish.headline` of a single fit."""
    states, _, intercept, propagate = model.arguments()
    return evaluate.read_headline(states, intercept, propagate, model.unit)


def statistics(model: Model, wanted: Sequence[int], unit: float | None = None) -> NDArray:
    """An array of shape (len(wanted), *model.shape)."""
    count, codes = math.prod(model.shape), np.array(wanted, np.int64)
    arguments = (*model.arguments(), unit or model.unit, codes, out := np.empty((len(codes), count)))
    if count * _ROWS_PER_FIT < pool.SHARE_FROM:
        evaluate.write_statistics(0, count, *arguments)
    else:
        task = lambda first, last: evaluate.write_statistics(first, last, *arguments)  # noqa: E731
        pool.run_ranges(task, count, count * _ROWS_PER_FIT, pool.thread_count(None))
    return out.reshape(len(codes), *model.shape)


def at_rows(
    model: Model, which: int, x: Column, y: Column | None, groups: Any, layout: Layout, critical: NDArray | None = None
) -> NDArray:
    """One of `evaluate`'s row values, in `layout.shape`. `groups` holds each row's fit, if grouped.

    Given each fit's `critical` t, the result has a first axis for an interval's two ends.
    """
    length, *others = layout.shape
    width, described = math.prod(others), Described(placed(x, layout), y and placed(y, layout), None)
    across = bool(others) and layout.axis < len(others) and others[-1] > 1 or 0 < length < 8 <= width
    planes, t = (1, NO_INTERVAL) if critical is None else (2, np.array(critical, np.float64).reshape(-1))
    out, run = (
        (np.empty((planes, length, width)), others[-1]) if across else (np.empty((planes, width, length)), length)
    )
    rows = (run, across, NOTHING if groups is None else groups, math.prod(model.table.metadata.series_shape))
    fits: tuple[Any, ...] = (*model.arguments(), t, which, out)
    if model.table.states.size:
        pool.run_ranges(
            lambda first, last: evaluate.evaluate_rows(first, last, described.words, *rows, *fits),
            length * width // max(run, 1) * -(-run // BLOCK), 4 * out.size, pool.thread_count(None),
        )  # fmt: skip
    else:
        out.fill(np.nan)
    values = (out if across else out.swapaxes(1, 2)).reshape(planes, *layout.shape)
    return values[0] if critical is None else values


def evaluate_plain(model: Model, which: int, x: Any, y: Any, critical: NDArray | None) -> Any:
    """What `at_rows` gives for one fit of numbers, at an array or a float; or None for the general way."""
    single = type(x) is float and y is None
    x = np.array([x]) if single else x
    states, _, metadata = model.table
    if (
        type(x) is not ndarray
        or x.ndim != 1
        or 4 * len(x) > plain.MOST_ROWS
        or states.ndim > 1
        or metadata.x_kind != "numbers"
    ):
        return None
    x_type, y_type = plain.TEMPLATES[x.dtype], type(y) is ndarray and y.shape == x.shape and plain.TEMPLATES[y.dtype]
    if not x_type or not (y_type or y is None):
        return None
    out, t = (np.empty((1, len(x))), NO_INTERVAL) if critical is None else (np.empty((2, len(x))), np.array([critical]))
    evaluate_arrays(id(x), x_type, id(y), y_type or 0, *model.arguments(), t, which, out)
    values = out[:, 0].tolist() if single else out
    return values[0] if critical is None else tuple(values)
