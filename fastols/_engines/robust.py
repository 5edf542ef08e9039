"""Robust covariances, from a second pass over the rows."""

import functools
import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .._inputs.column import Described, address_of
from .._inputs.labels import Labels
from .._inputs.options import one_of, whole_number
from .._inputs.request import Request, select
from .._kernels import scores
from .._kernels.columns import BLOCK
from .._kernels.lanes import WIDTH
from .._kernels.state import N
from . import pool
from .cpu import Triple, chunked, row_parts
from .evaluation import Model
from .grouping import Grouping, match
from .rows import Rows, prepare
from .sources import Source

_KINDS = {
    "HC0": scores.PLAIN, "HC1": scores.PLAIN, "HC2": scores.HALF_LEVERAGE, "HC3": scores.FULL_LEVERAGE,
    "HAC": scores.PLAIN, "AR1": scores.RESIDUALS,
}  # fmt: skip
_ALWAYS_ALLOWED_LAGS = 1024


class Robust(NamedTuple):
    cov_type: str
    lags: int

    @classmethod
    def checked(cls, cov_type: Any, lags: Any) -> "Robust | None":
        one_of("cov_type", cov_type, ("classical", *_KINDS))
        if (cov_type == "HAC") != (lags is not None):
            raise ValueError(f'cov_type="HAC" needs lags=, and no other takes it; found {cov_type!r} and lags={lags!r}')
        if cov_type == "classical":
            return None
        return cls(cov_type, int(cov_type == "AR1") if lags is None else whole_number("lags", lags, 0))

    def check(self, source: Source) -> None:
        """Refuse a source before any of it is consumed."""
        if not source.rereadable:
            raise ValueError(f"cov_type={self.cov_type!r} reads the rows twice, which {source.name} doesn't allow")
        if self.cov_type in ("HAC", "AR1") and not source.ordered:
            raise ValueError(f"cov_type={self.cov_type!r} takes the rows in order, but {source.name} defines none")


class Scores(NamedTuple):
    """Records, as `_kernels.scores` defines them, and the flat number of the fit that each belongs to."""

    fits: NDArray
    records: NDArray


class _Target(NamedTuple):
    """What scoring any chunk needs to know of the whole fit."""

    lines: NDArray
    shape: tuple[int, ...]
    keys: tuple[Labels, ...]
    levels: Labels | None
    robust: Robust


def _joined(*parts: Scores) -> Scores:
    fits, targets = np.unique(np.concatenate([part.fits for part in parts]), return_inverse=True)
    out = np.zeros((len(fits), parts[0].records.shape[1]))
    scores.join_records(np.concatenate([part.records for part in parts]), targets, out)
    return Scores(fits, out)


def _in_order(
    columns: Triple, bounds: NDArray, order: NDArray | None, fits: NDArray, target: _Target, whole: bool, threads: int
) -> Scores:
    """`fits` has a row for each segment and a column for each series."""
    (cuts, owners), described, lags = chunked(bounds), Described(*columns), target.robust.lags
    fits, split = fits.repeat(np.diff(owners), 0), len(cuts) > len(bounds)
    out = np.zeros((*fits.shape, scores.SUMS + (4 * lags if split or not whole else 0)))
    described.keep(order)
    arguments = (
        cuts,
        0 if order is None else address_of(order),
        fits,
        target.lines,
        _KINDS[target.robust.cov_type],
        lags,
    )

    def task(first: int, last: int) -> None:
        scores.score_segments(
            first, last, described.words, *arguments, np.zeros((2, 2 * lags + 2 + BLOCK + WIDTH)), out
        )

    pool.run_ranges(task, fits.size, 2 * math.prod(columns[0].shape), threads)
    found = Scores(fits.ravel(), out.reshape(-1, out.shape[-1]))
    return _joined(found) if split else found


def _in_any_order(
    columns: Triple, grouping: Grouping, used: NDArray, fits: NDArray, target: _Target, threads: int
) -> Scores:
    lines, described, kind = (np.zeros((grouping.slots, 8)), Described(*columns), _KINDS[target.robust.cov_type])
    lines[used], cuts = target.lines[fits], row_parts(grouping.length, grouping.slots // 8)
    out = np.zeros((len(cuts) - 1, grouping.slots, scores.SUMS))

    def task(i: int) -> None:
        scores.score_groups(cuts[i], cuts[i + 1], described.words, grouping.described.words, lines, kind, out[i])

    pool.run(task, len(out), threads)
    return Scores(fits, out.sum(axis=0)[used])


def _score(target: _Target, rows: Rows, region: tuple[slice, ...], whole: bool, threads: int) -> Scores:
    grouping, series_shape = rows.grouping, target.shape[bool(target.keys) :]
    series = np.arange(math.prod(series_shape)).reshape(series_shape)[region].reshape(rows.width, len(rows.ys))
    scattered = grouping is not None and rows.width == 1 and not target.robust.lags
    order, bounds, groups = None, np.array([0, rows.length]), np.zeros(1, np.int64)
    if grouping:
        order, bounds, used = (None, bounds, grouping.occurring()) if scattered else grouping.sort()
        groups = np.arange(len(used)) if whole else match(grouping.labels(used), target.keys, threads)
        if (groups < 0).any():
            raise ValueError("the rows changed between the two passes that robust errors need")
    parts = []
    for i, y in enumerate(rows.ys):
        columns, fits = (rows.x, y, rows.weights), groups[:, None] * math.prod(series_shape) + series[:, i]
        if grouping and scattered:
            parts.append(_in_any_order(columns, grouping, used, fits[:, 0], target, threads))
        else:
            parts.append(_in_order(columns, bounds, order, fits, target, whole, threads))
    return Scores(*map(np.concatenate, zip(*parts)))


def _score_chunk(target: _Target, request: Request, region: tuple[slice, ...], threads: int) -> Scores:
    return _score(target, prepare(select(request), threads, target.levels), region, False, threads)


def _covariances(sums: NDArray, n: NDArray, parameters: int, robust: Robust) -> NDArray:
    df = n - parameters
    with np.errstate(all="ignore"):
        sums = sums / (robust.lags + 1) * (n / df if robust.cov_type == "HC1" else 1)
        if robust.cov_type != "AR1":
            return np.array([*sums, df])
        # With one lag the sum is Σe² + Σeₜeₜ₋₁, in units of σ² = Σe² / df.
        rho = np.fmax(sums[0] / df - 1, 0)
        left = n * (1 - rho) / (1 + rho) - parameters
        left = np.where((left > 0) | (rho == 0), left, np.nan)
        return np.array([df / left, np.zeros(len(n)), df / left, left])


def with_robust_errors(model: Model, robust: Robust, source: Source, threads: int) -> Model:
    (states, _, intercept, propagate), (_, keys, meaning) = model.arguments(), model.partial
    if robust.lags > max(_ALWAYS_ALLOWED_LAGS, states[:, N].max(initial=0)):
        raise ValueError(f"lags={robust.lags} is more than the rows of any fit")
    target = _Target(np.empty((len(states), 8)), model.shape, keys, meaning.levels, robust)
    scores.write_lines(states, intercept, propagate, target.lines)
    if source.rows:
        found = _score(target, source.rows, (), True, threads)
    else:
        found = source.fold(functools.partial(_score_chunk, target), _joined, threads)
    sums = np.zeros((3, len(states)))
    sums[:, found.fits] = found.records[:, :3].T
    name = f"HAC, {robust.lags} lag{'s' * (robust.lags != 1)}" if robust.cov_type == "HAC" else robust.cov_type
    return model._replace(covariances=_covariances(sums, states[:, N], 1 + intercept, robust), cov_type=name)
