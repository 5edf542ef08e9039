"""Fitted states read back: statistics for each fit, and values for each new row."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .._inputs.column import Column, Described
from .._inputs.options import Options
from .._inputs.shapes import Layout
from .._kernels import evaluate
from .._kernels.columns import BLOCK
from .._kernels.state import FIELDS
from . import pool
from .keys import NOTHING
from .partial import Partial, kernel_array
from .rows import placed

CLASSICAL = np.zeros((4, 0))
NO_INTERVAL = np.zeros(0)
_ROWS_PER_FIT = 16  # Reading one statistic takes as long as fitting this many contiguous rows.


class Model(NamedTuple):
    """States, and how to read them. Each column of `covariances`, if any, is one fit's `finish.Covariance`."""

    partial: Partial
    options: Options = Options()
    covariances: NDArray = CLASSICAL
    cov_type: str = "classical"

    @property
    def shape(self) -> tuple[int, ...]:
        return self.partial.states.shape[:-1]

    @property
    def unit(self) -> float:
        return self.options.unit(self.partial.meaning.x_kind)

    def arguments(self) -> tuple[NDArray, NDArray, bool, bool]:
        """(states, covariances, intercept, propagate), as kernels take them."""
        states, covariances = kernel_array(self.partial.states), kernel_array(self.covariances)
        return (states.reshape(-1, FIELDS), covariances, self.options.intercept, self.options.nan_policy == "propagate")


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
    rows = (run, across, NOTHING if groups is None else groups, math.prod(model.partial.meaning.series_shape))
    fits: tuple[Any, ...] = (*model.arguments(), t, which, out)
    if model.partial.states.size:
        pool.run_ranges(
            lambda first, last: evaluate.evaluate_rows(first, last, described.words, *rows, *fits),
            length * width // max(run, 1) * -(-run // BLOCK), 4 * out.size, pool.thread_count(None),
        )  # fmt: skip
    else:
        out.fill(np.nan)
    values = (out if across else out.swapaxes(1, 2)).reshape(planes, *layout.shape)
    return values[0] if critical is None else values
