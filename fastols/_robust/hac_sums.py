"""Sums of products of scores (u, v) over a stretch of rows, and how two stretches join.

Newey and West's Bartlett-weighted sum over L lags equals ΣBBᵀ / (L + 1), where the boxes B are the sums of every
L + 1 consecutive scores, the ends padded with zeros. That costs the same for any L.

A record holds ΣBBᵀ as (uu, uv, vv), then its rows. If other rows may precede or follow, it goes on with its edges,
which are all that a join needs: as (u, v) pairs, the sums of its last 1, ..., L scores, then of its first 1, ..., L.
"""

from numpy.typing import NDArray

from .._compile.decorators import inline, kernel
from .._compile.memory import Pointer, advance, start_of

UU, UV, VV, ROWS, SUMS = range(5)
EDGES_PER_LAG = 4


@inline
def edges(record: Pointer, lags: int) -> tuple[Pointer, Pointer]:
    """The tail and the head."""
    return advance(record, SUMS), advance(record, SUMS + 2 * lags)


@inline
def add_box(record: Pointer, u: float, v: float) -> None:
    record[UU] += u * u
    record[UV] += u * v
    record[VV] += v * v


@inline
def sum_edges(record: Pointer, lags: int) -> None:
    """Turn the scores at each edge, the outermost first, into their running sums."""
    for edge in edges(record, lags):
        for i in range(2, 2 * lags):
            edge[i] += edge[i - 2]


@inline
def _append(a: Pointer, b: Pointer, lags: int) -> None:
    """Make record `a` that of its rows followed by b's."""
    (a_tail, a_head), (b_tail, b_head) = edges(a, lags), edges(b, lags)
    for j in range(lags):  # The boxes that hold rows of both.
        before, after = advance(a_tail, 2 * j), advance(b_head, 2 * (lags - 1 - j))
        a[UU] += 2.0 * before[0] * after[0]
        a[UV] += before[0] * after[1] + before[1] * after[0]
        a[VV] += 2.0 * before[1] * after[1]
    a_length, b_length = 2 * int(a[ROWS]), 2 * int(b[ROWS])
    for i in range(2 * lags - 1, -1, -1):  # An edge longer than its stretch reaches into the other one.
        if i >= a_length:
            a_head[i] += b_head[i - a_length]
        a_tail[i] = b_tail[i] + (a_tail[i - b_length] if i >= b_length else 0.0)
    for i in range(SUMS):
        a[i] += b[i]


@kernel
def join_records(records: NDArray, targets: NDArray, out: NDArray) -> None:
    """Append each record, in order, to out[its target], which starts as zeros."""
    size = out.shape[1]
    lags = (size - SUMS) // EDGES_PER_LAG
    for i in range(len(records)):
        _append(advance(start_of(out), targets[i] * size), advance(start_of(records), i * size), lags)
