"""Robust covariances, from a second pass over the rows."""

import functools
import math
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .._columns.described import Described
from .._columns.labels import Labels
from .._columns.options import one_of, whole_number
from .._columns.reading import CHUNK
from .._columns.request import Request
from .._columns.selecting import select
from .._compile import pool
from .._compile.arrays import address_of, aligned
from .._keys.grouping import Grouping
from .._keys.lookup import positions_among
from .._math.state import N
from .._reduce.across import band_count
from .._reduce.groups import row_parts
from .._reduce.rows import Rows, prepare
from .._reduce.series import Columns, chunked, suits_across
from .._sources.source import Source
from .._states.metadata import Metadata
from .._states.model import Model
from .._states.planes import Planes
from .._wording import option
from . import scores, scores_across, scores_several, stretches
from .hac_sums import EDGES_PER_LAG, SUMS, join_records, record_size, rows_at
from .order import are_monotone, in_order
from .rereading import OTHER_ROWS, Reread, check_same_rows, joined_rereads, reread
from .scores import Method, Scoring, Segments
from .scores_along import score_along
from .scores_groups import RUNNING, score_groups
from .stretches import Stretches

_KINDS = {
    "HC0": scores.PLAIN, "HC1": scores.PLAIN, "HC2": scores.HALF_LEVERAGE, "HC3": scores.FULL_LEVERAGE,
    "HAC": scores.PLAIN, "AR1": scores.RESIDUALS,
}  # fmt: skip
ALWAYS_ALLOWED_LAGS = 1024  # More must be checked against the rows.
_EDGE_FLOATS = 1 << 17  # 1 MB of records stays in the cache, and takes long enough to hide a call.
_SCORE_COST = 2  # Scoring a row takes as long as fitting this many.


class Robust(NamedTuple):
    cov_type: str
    lags: int
    counted: bool = False  # The weights are counts.

    @classmethod
    def checked(cls, cov_type: Any, lags: Any) -> "Robust | None":
        one_of("cov_type", cov_type, ("classical", *_KINDS))
        if (cov_type == "HAC") != (lags is not None):
            raise ValueError(f'cov_type="HAC" needs lags=, and no other takes it; found {cov_type!r} and lags={lags!r}')
        if cov_type == "classical":
            return None
        return cls(cov_type, int(cov_type == "AR1") if lags is None else whole_number("lags", lags, 0))

    @property
    def method(self) -> Method:
        return Method(_KINDS[self.cov_type], self.lags, self.counted)

    @property
    def is_serial(self) -> bool:
        """Whether the order of the rows counts."""
        return self.cov_type in ("HAC", "AR1")

    @property
    def name(self) -> str:
        return f"HAC, {self.lags} lag{'s' * (self.lags != 1)}" if self.cov_type == "HAC" else self.cov_type

    def check(self, source: Source) -> None:
        """Refuse a source before any of it is consumed."""
        if self.counted and self.is_serial:
            raise ValueError(
                f"{option('cov_type', self.cov_type)} takes the rows in order, but {option('counts')} doesn't say "
                "where a row's repeats lie: pass the repeated rows"
            )
        if not source.rereadable:
            raise ValueError(f"cov_type={self.cov_type!r} reads the rows twice, which {source.name} doesn't allow")
        if self.is_serial and not source.ordered:
            raise ValueError(
                f"cov_type={self.cov_type!r} takes each fit's rows in order, but {source.name} defines none: end its "
                "query with a sort or an ORDER BY on time"
            )


class Scores(NamedTuple):
    """Records, as `hac_sums` defines them, and the flat number of the fit that each belongs to."""

    fits: NDArray
    records: NDArray


class _Target(NamedTuple):
    """What scoring any chunk needs to know of the whole fit."""

    lines: NDArray
    totals: NDArray  # The rows of each fit.
    shape: tuple[int, ...]
    keys: tuple[Labels, ...]
    metadata: Metadata
    robust: Robust
    dated: bool  # Whether the order of the dates in x must be checked.

    @property
    def scores(self) -> int:
        """Each row has one for the height, and one for each slope."""
        return 1 + (len(self.metadata.predictors) or 1)


def _appended(records: NDArray, targets: NDArray, count: int, scores: int) -> NDArray:
    out = np.zeros((count, records.shape[-1]))
    join_records(np.ascontiguousarray(records).reshape(-1, out.shape[1]), targets.ravel(), out, scores)
    return out


def _by_segment(
    columns: Columns, bounds: NDArray, order: NDArray | None, fits: NDArray, target: _Target, whole: bool, threads: int
) -> NDArray:
    """Records for `fits`, which has a row for each segment of the rows and a column for each series."""
    lags = target.robust.lags
    described = Described(*columns)
    length = columns[0].shape[0]
    cuts, owners = chunked(bounds) if length > CHUNK else (bounds, bounds)
    # Threads share a long segment in chunks, unless the edges that join them would outweigh the rows.
    split = len(cuts) > len(bounds) and len(cuts) * record_size(lags, target.scores) <= length
    slots = np.arange(fits.size).reshape(fits.shape).repeat(np.diff(owners), 0) if split else None
    cuts, lines_of = (bounds, fits) if slots is None else (cuts, fits.take(slots))
    out = np.zeros((*lines_of.shape, record_size(lags if split or not whole else 0, target.scores)))
    described.keep(order)
    segments = Segments(cuts, 0 if order is None else address_of(order), lines_of)
    run = columns[0].shape[-1]
    work = _SCORE_COST * int(bounds[-1] - bounds[0]) * fits.shape[1]

    def along(first: int, last: int) -> None:
        scoring = Scoring(described.words, target.lines, target.robust.method)
        score_along(first, last, scoring, segments, scores.workspace(lags), out)

    def across(first: int, last: int) -> None:
        tiles, eights = (aligned(size, np.zeros) for size in scores_across.workspace_sizes(length, run, lags))
        scoring = Scoring(described.words, target.lines, target.robust.method)
        scores_across.score_across(first, last, scoring, segments, scores_across.Tiling(run, tiles, eights), out)

    def along_several(first: int, last: int) -> None:
        memory = aligned(scores_several.memory_floats(target.scores, length, target.lines.shape[1], lags), np.zeros)
        scoring = Scoring(described.words, target.lines, target.robust.method)
        scores_several.score_along(first, last, scoring, segments, memory, out)

    if target.metadata.predictors:
        pool.run_ranges(along_several, lines_of.size, work * target.scores**2, threads)
    elif out.shape[-1] == SUMS and lags <= scores_across.MOST_LAGS and suits_across(columns, len(fits), order):
        pool.run_ranges(across, band_count(lines_of.size, run), work, threads)
    else:
        pool.run_ranges(along, lines_of.size, work, threads)
    return out.reshape(-1, out.shape[-1]) if slots is None else _appended(out, slots, fits.size, target.scores)


def _by_code(
    columns: Columns, grouping: Grouping, used: NDArray, fits: NDArray, target: _Target, whole: bool, threads: int
) -> NDArray:
    """Records for the `used` codes, from rows taken as they come. Each part of the rows has a table of its own."""
    lags = target.robust.lags
    described = Described(*columns)
    skipped = RUNNING if lags else 0
    lines = np.zeros((grouping.slots, scores.LINE))
    lines[used] = target.lines.take(fits, 0)
    size = skipped + record_size(lags, target.scores)
    cuts = row_parts(grouping.length, grouping.slots * size // 8)
    if len(cuts) == 2:  # A second table pays for itself much sooner than further ones.
        cuts = row_parts(grouping.length, max(grouping.slots * size // 32, grouping.length // 96))
    end = skipped + SUMS if whole and len(cuts) == 2 else size  # With nothing to join, edges are of no use.

    def task(part: int) -> NDArray:
        table = np.zeros((grouping.slots, size))
        scoring = Scoring(described.words, lines, target.robust.method)
        score_groups(cuts[part], cuts[part + 1], scoring, grouping.described.words, scores.workspace(lags), table)
        return table[used, skipped:end]

    tables = pool.run(task, len(cuts) - 1, threads)
    if len(tables) == 1:
        return tables[0]
    return _appended(np.array(tables), np.tile(np.arange(len(used)), len(tables)), len(used), target.scores)


def _walk(rows: Rows, grouping: Grouping, lags: int, threads: int) -> tuple[NDArray | None, NDArray | None, NDArray]:
    """How to visit the groups: as `Grouping.sort` says, or with no bounds if rows are best taken as they come."""
    if runs := grouping.runs():
        return None, *runs
    # Sorting the rows is slower than keeping each group's last scores, but takes only one index per row.
    if rows.width == 1 and not rows.metadata.predictors and grouping.slots * EDGES_PER_LAG * lags <= rows.length:
        return None, None, grouping.occurring()
    return grouping.sort()


def _score(target: _Target, rows: Rows, region: tuple[slice, ...], whole: bool, threads: int) -> Iterator[Scores]:
    """`whole` says that these are all the rows, so that no others will be joined to them."""
    grouping = rows.grouping
    series_shape = target.shape[bool(target.keys) :]
    series = np.arange(math.prod(series_shape)).reshape(series_shape)[region].reshape(rows.width, len(rows.ys))
    order = None
    fits = series[None]
    bounds: NDArray | None = np.array([0, rows.length])
    if grouping:
        order, bounds, used = _walk(rows, grouping, target.robust.lags, threads)
        groups = (
            np.bincount(used).cumsum()[used] - 1
            if whole
            else positions_among(grouping.labels(used), target.keys, threads)
        )
        if (groups < 0).any():
            raise ValueError(OTHER_ROWS)
        fits = groups[:, None, None] * math.prod(series_shape) + series
    # Records with edges are large, so those of a few groups at a time are made, and then kept as `stretches`.
    lags = 0 if whole else target.robust.lags
    step = max(_EDGE_FLOATS // (record_size(lags, target.scores) * max(rows.width, 1)) if lags else len(fits), 1)
    for i, y in enumerate(rows.ys):
        columns = (*rows.xs, y, rows.weights)
        own = np.ascontiguousarray(fits[..., i])
        if bounds is not None:
            for first in range(0, len(own) or 1, step):
                some = own[first : first + step]
                their_bounds = bounds[first : first + step + 1]
                yield Scores(some.ravel(), _by_segment(columns, their_bounds, order, some, target, whole, threads))
        elif grouping:
            yield Scores(own.ravel(), _by_code(columns, grouping, used, own.ravel(), target, whole, threads))


def _score_chunk(
    target: _Target, request: Request, region: tuple[slice, ...], threads: int
) -> tuple[Stretches, Reread]:
    rows = prepare(select(request), threads, target.metadata)
    again = reread(rows, region, target.shape, target.keys, target.dated, target.robust.counted, threads)
    parts = [
        stretches.from_records(fits, target.totals[fits], records, target.robust.lags, target.scores)
        for fits, records in _score(target, rows, region, False, threads)
    ]
    return stretches.side_by_side(parts), again


def _joined_chunks(earlier: tuple[Stretches, Reread], later: tuple[Stretches, Reread]) -> tuple[Stretches, Reread]:
    return stretches.joined(earlier[0], later[0]), joined_rereads(earlier[1], later[1])


def with_score_sums(model: Model, sums: NDArray, robust: Robust) -> Model:
    """The model with the errors that its fits' `score_sums` give."""
    free_rows = model.table.states[..., N].reshape(-1)
    df = free_rows - model.coefficients
    n = model.overrides["n"].reshape(-1) if model.absorbed else free_rows
    with np.errstate(all="ignore"):
        sums = sums / (robust.lags + 1) * (n / df if robust.cov_type == "HC1" else 1)
        if robust.cov_type != "AR1":
            return model._replace(covariances=np.array([*sums, df]), cov_type=robust.name)
        # With one lag the sum is Σe² + Σeₜeₜ₋₁, in units of σ² = Σe² / df.
        rho = np.fmax(sums[0] / df - 1, 0)
        left = n * (1 - rho) / (1 + rho) - (n - df)
        left = np.where((left > 0) | (rho == 0), left, np.nan)
        rows, columns = np.triu_indices(model.slopes + 1)
        covariances = np.array([*np.where((rows == columns)[:, None], df / left, 0.0), left])
    overrides = model.overrides | {"rho": rho.reshape(model.shape)}
    return model._replace(covariances=covariances, cov_type=robust.name, overrides=overrides)


def with_robust_errors(model: Model, robust: Robust, source: Source, threads: int) -> Model:
    return with_score_sums(model, score_sums(model, model.table.states, robust, source, threads), robust)


def _scored_lines(model: Model, threads: int) -> NDArray:
    """A row for each fit, as its kind's kernels take it."""
    if model.predictors:
        planes = Planes.of(model, threads)
        return planes.packed(planes.whitening, planes.per_sigma())
    states, _, intercept, propagate = model.arguments()
    lines = np.empty((len(states), scores.LINE))
    scores.write_lines(states, intercept, propagate, lines)
    return lines


def check_order(ordered: bool, robust: Robust) -> None:
    if not ordered:
        raise ValueError(
            f"{option('cov_type', robust.cov_type)} takes each fit's rows as a sequence in time, but the dates in x "
            f"both rise and fall: sort the rows by date, or with {option('by')} fit each series on its own"
        )


def score_sums(
    model: Model, first_pass: NDArray, robust: Robust, source: Source, threads: int, unchecked: NDArray | None = None
) -> NDArray:
    """For each of the model's lines, the sums of its scores' products.

    The rows gave the states `first_pass`, except where `unchecked` is true.
    """
    _, keys, metadata = model.table
    states = model.table.states.reshape(-1, metadata.state_kind.size)
    if robust.lags > max(ALWAYS_ALLOWED_LAGS, states[:, N].max(initial=0)):
        raise ValueError(f"{option('lags', robust.lags)} is more than the rows of any fit")
    dated = robust.lags > 0 and metadata.x_kind == "dates"
    meaning = Metadata(levels=metadata.levels, predictors=metadata.predictors)  # Workers need no coordinates.
    expected = first_pass.reshape(states.shape)
    target = _Target(_scored_lines(model, threads), expected[:, N], model.shape, keys, meaning, robust, dated)
    sums = np.zeros((rows_at(target.scores), len(states)))
    if source.rows:
        ordered = not dated or in_order(source.rows)
        for fits, records in _score(target, source.rows, (), True, threads):
            sums[:, fits] = records[:, : len(sums)].T
    else:
        found, again = source.fold(functools.partial(_score_chunk, target), _joined_chunks, threads)
        sums[:, found.fits] = found.sums[:, : len(sums)].T
        if unchecked is not None:
            expected = expected.copy()
            skipped = unchecked.ravel()[again.fits]
            expected[again.fits[skipped]] = again.states[skipped]
        check_same_rows(again, expected)
        ordered = again.courses is None or are_monotone(again.courses)
    check_order(ordered, robust)
    return sums
