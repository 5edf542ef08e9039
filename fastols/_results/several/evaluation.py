"""Fits of several predictors at new rows, on threads."""

import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from ..._columns.column import Column
from ..._columns.described import Described
from ..._columns.reading import BLOCK
from ..._columns.shapes import Layout
from ..._compile import pool
from ..._compile.arrays import aligned
from ..._keys.encoding import NOTHING
from ..._reduce.rows import placed
from ..._reduce.several.driver import row_cost
from ..._states.model import Model
from ..._states.planes import Planes, covariance_matrices
from ..evaluate import FITTED, LEVERAGE, NEW_STDERR, RESIDUAL
from ..indexing import subset
from . import evaluate
from .inference import eigenpairs


def _values(
    which: int, planes: NDArray, columns: Described, groups: NDArray | None, series: int, layout: Layout, threads: int
) -> NDArray:
    """`planes` has a row for each fit, and `series` of them for each group."""
    length, *others = layout.shape
    out = np.empty((math.prod(others), length))
    variables = len(columns.words) - 1
    if groups is not None:
        planes = np.concatenate([np.full((series, planes.shape[1]), np.nan), planes])
    if not planes.size:
        out.fill(np.nan)
    else:

        def task(first: int, last: int) -> None:
            memory = aligned(evaluate.memory_floats(variables, length, planes.shape[1]))
            of_rows = NOTHING if groups is None else groups
            evaluate.evaluate_rows(first, last, columns.words, of_rows, series, planes, which, memory, out)

        pool.run_ranges(task, len(out) * -(-length // BLOCK), out.size * row_cost(variables), threads)
    return out.T.reshape(layout.shape)


def _stderr_matrices(model: Model, planes: Planes) -> NDArray:
    """Each takes (1, x − centre) to terms whose squares add up to the variance of the plane at x, over σ²."""
    if not model.covariances.size:
        return planes.whitening
    values, vectors = eigenpairs(covariance_matrices(model))
    return np.sqrt(values)[..., None] * vectors.mT @ planes.whitening


def at_rows(
    model: Model, which: int, xs: Sequence[Column], y: Column | None, groups: NDArray | None, layout: Layout,
    critical: NDArray | None = None,
) -> NDArray:  # fmt: skip
    """As `_results.evaluation.at_rows`."""
    if groups is not None and len(groups) < model.shape[0]:  # A few rows must not cost as much as all groups.
        seen = np.unique(groups[groups >= 0])
        model = subset(model._replace(absorbed=None), seen)
        critical = None if critical is None else critical[seen]
        groups = np.where(groups < 0, -1, seen.searchsorted(groups))
    threads = pool.thread_count(model.threads)
    planes = Planes.of(model, threads)
    series = math.prod(model.table.metadata.series_shape)
    columns = Described(*(placed(x, layout) for x in xs), y and placed(y, layout), None)

    def values(which: int, *more: NDArray) -> NDArray:
        return _values(which, planes.packed(*more), columns, groups, series, layout, threads)

    def per_row(values: NDArray) -> NDArray:
        values = np.reshape(values, model.shape)
        return values if groups is None else np.concatenate([values, np.full((1, *values.shape[1:]), np.nan)])[groups]

    if which in (FITTED, RESIDUAL):
        return values(evaluate.FITTED if which == FITTED else evaluate.RESIDUAL)
    if which == LEVERAGE:
        return values(evaluate.VARIANCE, planes.whitening)
    with np.errstate(all="ignore"):
        variance = values(evaluate.VARIANCE, _stderr_matrices(model, planes)) + (which == NEW_STDERR)
        stderr = np.sqrt(variance, out=variance) * per_row(planes.sigma)
        if critical is None:
            return stderr
        margin = stderr * per_row(critical)
        fitted = values(evaluate.FITTED)
        return np.array([fitted - margin, fitted + margin])
