"""Sums of products of rows' scores over a stretch of rows, and how two stretches join.

A row has one score for each coefficient: (u, v) for one predictor. Newey and West's Bartlett-weighted sum over L lags
equals ΣBBᵀ / (L + 1), where the boxes B are the sums of every L + 1 consecutive rows, the ends padded with zeros. That
costs the same for any L. With L = 2:

    rows                a     b      c       d
    boxes               a    a+b   a+b+c   b+c+d   c+d    d
    edges             └─ first ─┘                 └─ last ─┘

A record holds the upper triangle of ΣBBᵀ by rows, then its number of rows. If other rows may precede or follow, it goes
on with its edges, which are all that a join needs: the sums of its last 1, ..., L rows, then of its first 1, ..., L.
"""

from numpy.typing import NDArray

from .._compile.decorators import inline, kernel
from .._compile.memory import Pointer, advance, start_of

UU, UV, VV, ROWS, SUMS = range(5)  # The places in a record of two scores.
EDGES_PER_LAG = 4


@inline
def rows_at(scores: int) -> int:
    """Where a record has its number of rows."""
    return scores * (scores + 1) >> 1


def record_size(lags: int, scores: int) -> int:
    return rows_at(scores) + 1 + 2 * scores * lags


@inline
def edges(record: Pointer, lags: int, scores: int = 2) -> tuple[Pointer, Pointer]:
    """The last edge and the first."""
    last = advance(record, rows_at(scores) + 1)
    return last, advance(last, scores * lags)


@inline
def add_box(record: Pointer, u: float, v: float) -> None:
    record[UU] += u * u
    record[UV] += u * v
    record[VV] += v * v


@inline
def sum_edges(record: Pointer, lags: int, scores: int = 2) -> None:
    """Turn the scores at each edge, the outermost row first, into their running sums."""
    for edge in edges(record, lags, scores):
        for i in range(scores, scores * lags):
            edge[i] += edge[i - scores]


@inline
def append_record(a: Pointer, b: Pointer, lags: int, scores: int) -> None:
    """Make record `a` that of its rows followed by b's."""
    a_last, a_first = edges(a, lags, scores)
    b_last, b_first = edges(b, lags, scores)
    for lag in range(lags):  # The boxes that hold rows of both.
        before = advance(a_last, scores * lag)
        after = advance(b_first, scores * (lags - 1 - lag))
        at = 0
        for j in range(scores):
            for k in range(j, scores):
                a[at] += before[j] * after[k] + before[k] * after[j]
                at += 1
    a_length = scores * int(a[rows_at(scores)])
    b_length = scores * int(b[rows_at(scores)])
    for i in range(scores * lags - 1, -1, -1):  # An edge longer than its stretch reaches into the other one.
        if i >= a_length:
            a_first[i] += b_first[i - a_length]
        a_last[i] = b_last[i] + (a_last[i - b_length] if i >= b_length else 0.0)
    for i in range(rows_at(scores) + 1):
        a[i] += b[i]


@kernel
def _join_records(records: NDArray, targets: NDArray, scores: int, out: NDArray) -> None:
    size = out.shape[1]
    lags = (size - rows_at(scores) - 1) // (2 * scores)
    for i in range(len(records)):
        append_record(advance(start_of(out), targets[i] * size), advance(start_of(records), i * size), lags, scores)


def join_records(records: NDArray, targets: NDArray, out: NDArray, scores: int = 2) -> None:
    """Append each record, in order, to out[its target], which starts as zeros."""
    _join_records(records, targets, scores, out)
