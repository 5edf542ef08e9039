"""Scores of one series at a time, eight consecutive rows to a lanes value.

With lags, a block's scores are first written side by side, after the last L + 1 of the block before. Each box is then a
running sum: the box before it, plus the score that enters, less the one that leaves.
"""

import numpy as np
from numpy.typing import NDArray

from .._columns.reading import BLOCK, ROW_BUFFERS, RowRange, read_rows
from .._compile.decorators import inline, kernel
from .._compile.lanes import ALL, WIDTH, Real, bits, first_lanes, lane, load, repeat, running, store, total, where
from .._compile.memory import Pointer, advance, lesser, scratch, start_of, to_int
from .._compile.packing import how_many, packed
from .._reduce.blocks import are_plain, as_plain
from .hac_sums import EDGES_PER_LAG, ROWS, SUMS, UU, UV, VV, edges, sum_edges
from .scores import (
    LINE,
    Blocks,
    Method,
    Pair,
    Products,
    ScoredLine,
    Scoring,
    Segments,
    lines_in_lanes,
    no_products,
    plus_products,
    score,
    score_buffer,
)

# So many rows and their scores, 16 kB, stay in the first-level cache until they are boxed. Many lags take whole blocks
# instead, as their scores are moved after each. Benchmark: "robust HAC, 1M rows".
_CACHED_ROWS = 512


@inline
def _add_totals(record: Pointer, sums: Products) -> None:
    record[UU] += lane(total(sums.uu), 0)
    record[UV] += lane(total(sums.uv), 0)
    record[VV] += lane(total(sums.vv), 0)


@inline
def _add_products(fit: ScoredLine, rows: Blocks, count: int, method: Method, record: Pointer) -> None:
    """Without lags, each score is a box of its own."""
    sums = no_products()
    for i in range(0, count, WIDTH):
        u, v, _ = score(fit, rows, i >> 3, count - i, method)
        sums = plus_products(sums, u, v)
    _add_totals(record, sums)


@inline
def _write_scores(fit: ScoredLine, rows: Blocks, count: int, method: Method, scores: Pair) -> int:
    """Write the scores of the used rows side by side, as lags count only those. Returns how many there are."""
    written = 0
    while written + WIDTH <= count:  # Up to the first gap, nothing has to move.
        u, v, used = score(fit, rows, written >> 3, to_int(WIDTH), method)
        if bits(used) != ALL:
            break
        store(scores.u, written, u)
        store(scores.v, written, v)
        written += WIDTH
    for i in range(written, count, WIDTH):
        u, v, used = score(fit, rows, i >> 3, count - i, method)
        store(scores.u, written, packed(u, used))
        store(scores.v, written, packed(v, used))
        written += how_many(used)
    return written


@inline
def _score_block(fit: ScoredLine, rows: Blocks, count: int, method: Method, scores: Pair, record: Pointer) -> int:
    """Without lags, add a block to the record. With them, write its scores, and return how many."""
    if method.lags:
        return _write_scores(fit, rows, count, method, scores)
    _add_products(fit, rows, count, method, record)
    return 0


@inline
def _eight_boxes(scores: Pointer, at: int, lags: int, box_before: Real) -> Real:
    if lags == 1:
        return load(scores, at) + load(scores, at - 1)
    return running(load(scores, at) - load(scores, at - lags - 1)) + box_before


@inline
def _add_boxes(scores: Pair, count: int, lags: int, box: Pair, record: Pointer) -> Pair:
    """Add the boxes that end at the first `count` scores. `box` is the one before them; the last is returned."""
    sums = no_products()
    rest = count & (WIDTH - 1)
    for i in range(0, count - rest, WIDTH):
        u = _eight_boxes(scores.u, i, lags, box.u)
        v = _eight_boxes(scores.v, i, lags, box.v)
        sums = plus_products(sums, u, v)
        box = Pair(repeat(lane(u, WIDTH - 1)), repeat(lane(v, WIDTH - 1)))
    if rest:
        u = _eight_boxes(scores.u, count - rest, lags, box.u)
        v = _eight_boxes(scores.v, count - rest, lags, box.v)
        sums = plus_products(sums, where(first_lanes(rest), u, 0.0), where(first_lanes(rest), v, 0.0))
        box = Pair(repeat(lane(u, rest - 1)), repeat(lane(v, rest - 1)))
    _add_totals(record, sums)
    return box


@inline
def _clear(scores: Pair, first: int, last: int) -> None:
    for i in range(first, last):
        scores.u[i] = scores.v[i] = 0.0


@inline
def _copy_to_edge(edge: Pointer, place: int, scores: Pair, index: int) -> None:
    edge[2 * place] = scores.u[index]
    edge[2 * place + 1] = scores.v[index]


@inline
def _score_rows(scoring: Scoring, fit: ScoredLine, rows: RowRange, scores: Pair, record: Pointer, edge: int) -> None:
    """Fill in the record of these rows, whose edges hold `edge` scores each."""
    method = scoring.method
    lags = method.lags
    buffers = scratch(ROW_BUFFERS, np.float64)
    last_edge, first_edge = edges(record, edge)
    _clear(scores, -lags - 1, to_int(0))
    box = Pair(repeat(0.0), repeat(0.0))
    seen = 0
    end = rows.first + rows.length
    block_rows = _CACHED_ROWS if 0 < 4 * lags < _CACHED_ROWS else BLOCK
    for start in range(rows.first, end, block_rows):
        block = RowRange(rows.series, start, lesser(block_rows, end - start), rows.order, False)
        x, y, weights = read_rows(start_of(scoring.columns), block, buffers, 8)
        if are_plain(x, y, weights):  # This copy of the loop is compiled without weights and low parts.
            count = _score_block(fit, Blocks(*as_plain(x, y)), block.length, method, scores, record)
        else:
            count = _score_block(fit, Blocks(x, y, weights), block.length, method, scores, record)
        for i in range(lesser(count, edge - seen)):
            _copy_to_edge(first_edge, seen + i, scores, i)
        box = _add_boxes(scores, count, lags, box, record)
        seen += count
        for i in range(-lags - 1, 0):
            scores.u[i] = scores.u[i + count]
            scores.v[i] = scores.v[i + count]
    _clear(scores, to_int(0), lags)
    _add_boxes(scores, lags, lags, box, record)  # Those that reach beyond the last row.
    record[ROWS] = seen
    for i in range(edge):
        _copy_to_edge(last_edge, i, scores, -1 - i)
    sum_edges(record, edge)


@kernel
def score_along(first: int, last: int, scoring: Scoring, segments: Segments, work: NDArray, out: NDArray) -> None:
    """out[k, s] = the record of series s in segment k, for flat (k, s) in first..last.

    `out` starts as zeros, and its size says whether records have edges.
    """
    _, series_count, record_size = out.shape
    edge = (record_size - SUMS) // EDGES_PER_LAG
    lags = scoring.method.lags
    scores = Pair(score_buffer(work, 0, lags + 1), score_buffer(work, 1, lags + 1))
    starts = scratch(WIDTH, np.int64)
    for flat in range(first, last):
        segment, series = divmod(flat, series_count)
        for j in range(WIDTH):
            starts[j] = LINE * segments.fits[segment, series]
        start = segments.bounds[segment]
        rows = RowRange(series, start, segments.bounds[segment + 1] - start, segments.order, False)
        record = advance(start_of(out), flat * record_size)
        _score_rows(scoring, lines_in_lanes(scoring.lines, starts), rows, scores, record, edge)
