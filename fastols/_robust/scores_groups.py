"""Scores of groups whose rows are interleaved, taken as they come."""

import numpy as np
from numpy.typing import NDArray

from .._columns.reading import BLOCK, ROW_BUFFERS, RowRange, read_rows
from .._compile.decorators import inline, kernel
from .._compile.lanes import WIDTH, bits, load_square, store, transpose
from .._compile.memory import Pointer, address, advance, prefetch, scratch, start_of, to_int
from .._keys.codes import read_codes
from .hac_sums import ROWS, add_box, edges, sum_edges
from .scores import LINE, score, score_buffer

RUNNING = 4  # Before each record with lags: the sum of its last scores, and the oldest one's place.
_CACHED = 1 << 17  # Floats in a table that the second-level cache holds.
_AHEAD = 2 * WIDTH  # In a larger table, a record is fetched this many rows before it is needed.
_PADDED = BLOCK + _AHEAD


@inline
def _push(slot: Pointer, lags: int, u: float, v: float) -> None:
    """Add a group's next score. Until `_close`, its record's tail is a ring of the last scores."""
    record, oldest = advance(slot, RUNNING), to_int(slot[2])
    (ring, head), seen = edges(record, lags), record[ROWS]
    box_u, box_v = slot[0] + u, slot[1] + v
    slot[0], slot[1] = box_u - ring[oldest], box_v - ring[oldest + 1]
    slot[2], ring[oldest], ring[oldest + 1] = oldest + 2 if oldest + 2 < 2 * lags else 0, u, v
    add_box(record, box_u, box_v)
    record[ROWS] = seen + 1.0
    if seen < lags:
        head[2 * int(seen)], head[2 * int(seen) + 1] = u, v


@inline
def _close(slot: Pointer, lags: int, spare: Pointer) -> None:
    record, oldest = advance(slot, RUNNING), to_int(slot[2])
    tail, _ = edges(record, lags)
    for i in range(2 * lags):
        spare[i] = tail[i]
    for i in range(0, 2 * lags, 2):
        oldest = (oldest if oldest else 2 * lags) - 2
        tail[i], tail[i + 1] = spare[oldest], spare[oldest + 1]
    sum_edges(record, lags)
    for i in range(0, 2 * lags, 2):  # The boxes that overhang the end.
        add_box(record, tail[i], tail[i + 1])


@kernel
def score_groups(
    first: int, last: int, columns: NDArray, digits: NDArray, lines: NDArray,
    kind: int, lags: int, work: NDArray, out: NDArray,
) -> None:  # fmt: skip
    """out[code] = the record of that code's rows in first..last, against lines[code]. It starts as zeros."""
    buffers, codes = scratch(ROW_BUFFERS, np.float64), scratch(_PADDED, np.int64)
    starts, used = scratch(WIDTH, np.int64), scratch(BLOCK, np.uint8)
    u, v, size = score_buffer(work, 0, 0), score_buffer(work, 1, 0), out.shape[1]
    large = out.size > _CACHED
    for start in range(first, last, BLOCK):
        count = BLOCK if start + BLOCK < last else last - start
        read_codes(digits, start, count, codes)
        x, y, w = read_rows(start_of(columns), RowRange(0, start, count, 0, False), buffers, 8)
        for i in range(_AHEAD):
            codes[count + i] = 0
        for i in range(0, count, WIDTH):
            for j in range(WIDTH):
                starts[j] = LINE * codes[i + j]
            a, b, mask = score(transpose(load_square(start_of(lines), starts, 0)), x, y, w, i >> 3, count - i, kind)
            store(u, i, a)
            store(v, i, b)
            used[i >> 3] = bits(mask)
        for i in range(count):
            slot = advance(start_of(out), size * codes[i])
            if not lags:
                add_box(slot, u[i], v[i])
            elif to_int(used[i >> 3]) >> (i & 7) & 1:
                if large:
                    later = address(advance(start_of(out), size * codes[i + _AHEAD]))
                    prefetch(later), prefetch(later + 64), prefetch(later + 128), prefetch(later + 192)
                _push(slot, lags, u[i], v[i])
    for code in range(len(out) if lags else 0):
        _close(advance(start_of(out), size * code), lags, u)
