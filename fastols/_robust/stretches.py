"""The records of a chunk's fits, while they wait to be joined to those of other chunks.

Whole records would take memory in proportion to fits × lags, for every chunk. But an edge says nothing new beyond the
rows of its stretch, and is of no use once a stretch has all the rows of its fit. So only the rest of it is kept.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from .._compile.decorators import inline, kernel
from .._compile.memory import Pointer, advance, start_of
from .hac_sums import append_record, edges, record_size, rows_at


class Stretches(NamedTuple):
    """Item i of each array but `edges` is about one fit's rows in one stretch."""

    fits: NDArray  # Flat numbers.
    totals: NDArray  # The rows of the whole fit.
    sums: NDArray  # A record up to its edges.
    bounds: NDArray  # edges[bounds[i] : bounds[i + 1]] is what is kept of the last edge, then of the first.
    edges: NDArray
    lags: int
    scores: int


def _empty(fits: NDArray, totals: NDArray, rows: NDArray, lags: int, scores: int) -> Stretches:
    kept = np.where(rows < totals, np.minimum(rows, lags), 0).astype(np.int64)
    bounds = np.concatenate([[0], np.cumsum(2 * scores * kept)])
    sums = np.empty((len(fits), record_size(0, scores)))
    return Stretches(fits, totals, sums, bounds, np.empty(bounds[-1]), lags, scores)


@inline
def _store(record: Pointer, out: Stretches, index: int) -> None:
    for i in range(out.sums.shape[1]):
        out.sums[index, i] = record[i]
    start = out.bounds[index]
    kept = (out.bounds[index + 1] - start) >> 1
    last, first = edges(record, out.lags, out.scores)
    for i in range(kept):
        out.edges[start + i] = last[i]
        out.edges[start + kept + i] = first[i]


@inline
def _load(stretches: Stretches, index: int, record: Pointer) -> None:
    for i in range(stretches.sums.shape[1]):
        record[i] = stretches.sums[index, i]
    start = stretches.bounds[index]
    kept = (stretches.bounds[index + 1] - start) >> 1
    scores = stretches.scores
    last, first = edges(record, stretches.lags, scores)
    for i in range(kept):
        last[i] = stretches.edges[start + i]
        first[i] = stretches.edges[start + kept + i]
    for i in range(kept, scores * stretches.lags):  # Beyond the rows, the running sums stay as they are.
        last[i] = last[i - scores] if kept else 0.0
        first[i] = first[i - scores] if kept else 0.0


@kernel
def _store_all(records: NDArray, out: Stretches) -> None:
    for index in range(len(records)):
        _store(advance(start_of(records), index * records.shape[1]), out, index)


@kernel
def _join_all(parts: Stretches, order: NDArray, runs: NDArray, work: NDArray, out: Stretches) -> None:
    """Item i of `out` joins the items order[runs[i] : runs[i + 1]]. `work` has room for two records."""
    joined = start_of(work)
    following = advance(joined, work.shape[1])
    for index in range(len(runs) - 1):
        _load(parts, order[runs[index]], joined)
        for member in range(runs[index] + 1, runs[index + 1]):
            _load(parts, order[member], following)
            append_record(joined, following, parts.lags, parts.scores)
        _store(joined, out, index)


def from_records(fits: NDArray, totals: NDArray, records: NDArray, lags: int, scores: int) -> Stretches:
    out = _empty(fits, totals, records[:, rows_at(scores)], lags, scores)
    _store_all(np.ascontiguousarray(records), out)
    return out


def side_by_side(parts: Sequence[Stretches]) -> Stretches:
    """The items of all, with none joined."""
    if len(parts) == 1:
        return parts[0]
    sizes = np.concatenate([[0], *(np.diff(part.bounds) for part in parts)])
    return parts[0]._replace(
        fits=np.concatenate([part.fits for part in parts]),
        totals=np.concatenate([part.totals for part in parts]),
        sums=np.concatenate([part.sums for part in parts]),
        bounds=sizes.cumsum(),
        edges=np.concatenate([part.edges for part in parts]),
    )


def joined(*parts: Stretches) -> Stretches:
    """One stretch for each fit, from those of chunks that follow each other."""
    together = side_by_side(parts)
    order = together.fits.argsort(kind="stable")
    starts = np.flatnonzero(np.diff(together.fits[order], prepend=-1))
    if len(starts) == len(order):  # No fit has rows in two of the chunks.
        return together
    rows = np.add.reduceat(together.sums[order, rows_at(together.scores)], starts)
    first = order[starts]
    out = _empty(together.fits[first], together.totals[first], rows, together.lags, together.scores)
    work = np.empty((2, record_size(together.lags, together.scores)))
    _join_all(together, order, np.append(starts, len(order)), work, out)
    return out
