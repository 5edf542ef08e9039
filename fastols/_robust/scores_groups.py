"""Scores of groups whose rows are interleaved, taken as they come.

Each group has a slot in a table. With lags, a slot starts with a `_Running`, and its record's last edge serves as a
ring buffer of the latest L scores until the end.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from .._columns.reading import BLOCK, ROW_BUFFERS, RowRange, read_rows
from .._compile.decorators import inline, kernel
from .._compile.lanes import WIDTH, bits, store
from .._compile.memory import Pointer, address, advance, lesser, prefetch, scratch, start_of, to_int
from .._compile.structs import struct_at, words_in
from .._keys.codes import read_codes
from .hac_sums import ROWS, add_box, edges, sum_edges
from .scores import LINE, Blocks, Scoring, lines_in_lanes, score, score_buffer


class _Running(NamedTuple):
    u: float  # The sum of the scores in the ring.
    v: float
    oldest: int  # Where in the ring the oldest lies, in floats.
    padding: int


RUNNING = words_in(_Running)
# A table of more floats than this, 1 MB, outgrows the second-level cache. Slots are then prefetched _AHEAD rows before
# their turn. Benchmark: "robust HAC, 4M rows, 100,000 shuffled keys".
_CACHED = 1 << 17
_AHEAD = 2 * WIDTH
_PREFETCHED_BYTES = 256
_PADDED_BLOCK = BLOCK + _AHEAD


@inline
def _push(slot: Pointer, lags: int, u: float, v: float) -> None:
    """Add the box that ends at a group's next score."""
    running = struct_at(_Running, slot, 0)
    record = advance(slot, RUNNING)
    ring, first_edge = edges(record, lags)
    oldest = running.oldest
    seen = record[ROWS]
    box_u, box_v = running.u + u, running.v + v
    running.u, running.v = box_u - ring[oldest], box_v - ring[oldest + 1]
    running.oldest = oldest + 2 if oldest + 2 < 2 * lags else 0
    ring[oldest], ring[oldest + 1] = u, v
    add_box(record, box_u, box_v)
    record[ROWS] = seen + 1.0
    if seen < lags:
        first_edge[2 * int(seen)], first_edge[2 * int(seen) + 1] = u, v


@inline
def _close(slot: Pointer, lags: int, ring: Pointer) -> None:
    """Turn a slot's ring into its last edge, by way of a copy in `ring`, and add the boxes beyond its last row."""
    record = advance(slot, RUNNING)
    last_edge, _ = edges(record, lags)
    for i in range(2 * lags):
        ring[i] = last_edge[i]
    at = struct_at(_Running, slot, 0).oldest
    for i in range(0, 2 * lags, 2):  # From the newest score back.
        at = (at if at else 2 * lags) - 2
        last_edge[i], last_edge[i + 1] = ring[at], ring[at + 1]
    sum_edges(record, lags)
    for i in range(0, 2 * lags, 2):
        add_box(record, last_edge[i], last_edge[i + 1])


@inline
def _slot(table: NDArray, code: int) -> Pointer:
    return advance(start_of(table), code * table.shape[1])


@kernel
def score_groups(first: int, last: int, scoring: Scoring, keys: NDArray, work: NDArray, out: NDArray) -> None:
    """out[code] = the slot of that code's rows in first..last, scored against lines[code]. It starts as zeros."""
    buffers = scratch(ROW_BUFFERS, np.float64)
    codes = scratch(_PADDED_BLOCK, np.int64)
    starts = scratch(WIDTH, np.int64)
    used_bits = scratch(BLOCK, np.uint8)
    us, vs = score_buffer(work, 0, 0), score_buffer(work, 1, 0)
    lags = scoring.method.lags
    for start in range(first, last, BLOCK):
        count = lesser(BLOCK, last - start)
        read_codes(keys, start, count, codes)
        for i in range(_AHEAD):
            codes[count + i] = 0
        rows = Blocks(*read_rows(start_of(scoring.columns), RowRange(0, start, count, 0, False), buffers, 8))
        for i in range(0, count, WIDTH):
            for j in range(WIDTH):
                starts[j] = LINE * codes[i + j]
            u, v, used = score(lines_in_lanes(scoring.lines, starts), rows, i >> 3, count - i, scoring.method)
            store(us, i, u)
            store(vs, i, v)
            used_bits[i >> 3] = bits(used)
        for i in range(count):
            if not lags:
                add_box(_slot(out, codes[i]), us[i], vs[i])
            elif (to_int(used_bits[i >> 3]) >> (i & 7)) & 1:
                if out.size > _CACHED:
                    for line in range(0, _PREFETCHED_BYTES, 64):
                        prefetch(address(_slot(out, codes[i + _AHEAD])) + line)
                _push(_slot(out, codes[i]), lags, us[i], vs[i])
    if lags:
        for code in range(len(out)):
            _close(_slot(out, code), lags, us)
