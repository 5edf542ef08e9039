"""The kernel of the second pass for clusters that cut across the absorbed groups."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from .._columns.reading import BLOCK, ROW_BUFFERS, RowRange, item, read_rows
from .._compile.decorators import kernel
from .._compile.memory import address, advance, prefetch, scratch, start_of
from .._keys.codes import read_codes
from .._math.finish import Line, distance, residual
from .._robust.scores import LINE

UNSEEN, SEVERAL = -1, -2  # For a group that has rows in no cluster, or in more than one.
_AHEAD = 32  # Rows by which lines are prefetched.
_PADDED = BLOCK + _AHEAD


class Sums(NamedTuple):
    """What some rows add up to. Each array has an axis of series first."""

    scores: NDArray  # For each cluster: the slope's score, and the number of rows.
    cluster_of: NDArray  # For each group: the one cluster that its rows are in, UNSEEN or SEVERAL.


@kernel
def score_rows(
    first: int, last: int, series: int, columns: NDArray, group_keys: NDArray, cluster_keys: NDArray,
    lines: NDArray, out: Sums,
) -> None:  # fmt: skip
    """Add rows first..last to `out`, for its series from `series` on. lines[s, group] is NaN for a dropped group."""
    buffers = scratch(ROW_BUFFERS, np.float64)
    groups = scratch(_PADDED, np.int64)
    clusters = scratch(BLOCK, np.int64)
    for start in range(first, last, BLOCK):
        count = BLOCK if start + BLOCK < last else last - start
        read_codes(group_keys, start, count, groups)
        read_codes(cluster_keys, start, count, clusters)
        for i in range(_AHEAD):
            groups[count + i] = 0
        for s in range(len(lines)):
            x, y, w = read_rows(start_of(columns), RowRange(series + s, start, count, 0, False), buffers, 8)
            own_lines = advance(start_of(lines), s * lines.shape[1] * LINE)
            scores = advance(start_of(out.scores), s * out.scores.shape[1] * 2)
            cluster_of = advance(start_of(out.cluster_of), s * lines.shape[1])
            for i in range(count):
                prefetch(x.ahead + (i >> 3) * x.ahead_step)
                prefetch(y.ahead + (i >> 3) * y.ahead_step)
                prefetch(address(advance(own_lines, LINE * groups[i + _AHEAD])))
                prefetch(address(advance(cluster_of, groups[i + _AHEAD])))
                p = advance(own_lines, LINE * groups[i])
                line = Line(0.0, 0.0, p[0], p[1], p[2], p[3], 0.0, p[4], 0.0, 0.0)
                per_sigma, per_spread = p[5], p[7]
                weight = item(w.values, i, 1.0)
                dx = distance(line, x.values[i], item(x.low, i, 0.0))
                score = weight * (residual(line, dx, y.values[i], item(y.low, i, 0.0)) * per_sigma) * (dx * per_spread)
                if score == score and weight > 0.0:
                    cluster = clusters[i]
                    scores[2 * cluster] += score
                    scores[2 * cluster + 1] += 1.0
                    before = cluster_of[groups[i]]
                    if before != SEVERAL and before != cluster:  # That is rare, and so is easy to predict.
                        cluster_of[groups[i]] = cluster if before == UNSEEN else SEVERAL
