"""Clusters that differ from the absorbed groups, for rows in memory.

With firms absorbed and years as clusters, each cell is one row. So instead of a state for each cell, the rows are read
again once the lines are known, and memory follows the groups and the clusters.
"""

import numpy as np
from numpy.typing import NDArray

from .._columns.column import Column
from .._columns.described import Described
from .._compile import pool
from .._compile.arrays import aligned
from .._keys.grouping import Grouping
from .._reduce.groups import row_parts
from .._reduce.rows import Rows
from .._robust.scores import LINE
from .._states.model import Absorbed, Model
from .._states.runs import run_bounds, run_sums
from .absorb import counted_groups, group_lines
from .clusters import Clusters, scoring_lines
from .score_rows import SEVERAL, UNSEEN, Sums, score_rows

_SCORE_COST = 8  # Scoring a row against a scattered line takes as long as fitting this many contiguous rows.
_SERIES_AT_ONCE = 64


def _keyed_codes(grouping: Grouping) -> NDArray:
    """The codes that stand for a key in the last key column, whether or not any row has them."""
    codes = np.arange(grouping.slots)
    missing = grouping.labels(codes)[-1].missing
    return codes if missing is None else codes[~missing]


def cluster_codes(clustering: Grouping) -> NDArray:
    """The codes that occur. For one fit, clusters without rows do no harm, which can spare a pass over the keys."""
    first, *others = clustering.encodings
    none_missing = first.chunk_ranges is not None
    return _keyed_codes(clustering) if none_missing and not others else clustering.occurring()


def _group_codes(grouping: Grouping, absorbed: Absorbed) -> NDArray:
    """The codes that occur. Mostly that is all of them."""
    codes = _keyed_codes(grouping) if len(grouping.encodings) == 1 and absorbed.keys.missing is None else ()
    return np.asarray(codes) if 0 < len(codes) == len(absorbed.keys.values) else grouping.occurring()


def _sums(rows: Rows, y: Column, clustering: Grouping, lines: NDArray, threads: int) -> tuple[NDArray, NDArray]:
    """The scores and counts by (series, cluster), and by (series, group) whether it spans several clusters."""
    groups = rows.grouping
    assert groups is not None
    described = Described(rows.x, y, rows.weights)
    cuts = row_parts(rows.length, groups.slots + clustering.slots)
    parts = len(cuts) - 1
    scores = np.zeros((parts, rows.width, clustering.slots, 2))
    cluster_of = np.full((parts, rows.width, groups.slots), UNSEEN)
    strips = -(-rows.width // _SERIES_AT_ONCE)

    def task(index: int) -> None:
        part, strip = divmod(index, strips)
        some = slice(strip * _SERIES_AT_ONCE, (strip + 1) * _SERIES_AT_ONCE)
        out = Sums(scores[part, some], cluster_of[part, some])
        keys = groups.described.words, clustering.described.words
        score_rows(cuts[part], cuts[part + 1], some.start, described.words, *keys, lines[some], out)

    pool.run(task, parts * strips, pool.useful_threads(threads, _SCORE_COST * rows.length * rows.width))
    highest = cluster_of.max(axis=0)
    differs = (cluster_of == SEVERAL) | ((cluster_of != UNSEEN) & (cluster_of != highest))
    return scores.sum(axis=0), differs.any(axis=0)


def clusters_of_rows(
    rows: Rows, clustering: Grouping, used: NDArray, name: str, model: Model, threads: int
) -> Clusters:
    """`rows` are grouped as the model's absorbed groups. `clustering` is by its keys and then the cluster."""
    assert rows.grouping is not None and model.absorbed is not None and model.absorbed.states is not None
    group_codes = _group_codes(rows.grouping, model.absorbed)
    series_shape = model.table.metadata.series_shape
    lines = scoring_lines(group_lines(model))
    lines[~counted_groups(model.absorbed.states)] = np.nan
    lines = lines.reshape(len(lines), rows.width, len(rows.ys), LINE)

    scores = np.empty((len(used), rows.width, len(rows.ys), 2))
    spans = np.empty(lines.shape[:-1], bool)
    by_code = aligned(rows.width * rows.grouping.slots * LINE, np.zeros).reshape(rows.width, rows.grouping.slots, LINE)
    for i, y in enumerate(rows.ys):
        by_code[:, group_codes] = lines[:, :, i].swapaxes(0, 1)
        sums, spanning = _sums(rows, y, clustering, by_code, threads)
        scores[:, :, i] = sums[:, used].swapaxes(0, 1)
        spans[:, :, i] = spanning[:, group_codes].T
    scores = scores.reshape(len(used), *series_shape, 2)
    nested = run_sums(spans.reshape(len(spans), *series_shape), model.absorbed.bounds) == 0
    bounds = run_bounds(clustering.labels(used)[:-1], len(used))
    return Clusters(name, bounds, [scores[..., 0]], scores[..., 1] > 0, nested)
