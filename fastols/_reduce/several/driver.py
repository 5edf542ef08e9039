"""Rows of several predictors in memory to states, on threads."""

import math

import numpy as np
from numpy.typing import NDArray

from ..._columns.column import Column, array_column, viewed
from ..._columns.described import Described
from ..._columns.reading import CHUNK
from ..._compile import pool
from ..._compile.arrays import address_of, aligned
from ..._compile.lanes import WIDTH
from ..._keys.grouping import Grouping, group
from ..._math.state import MISSING, N
from ..._states.kind import SeveralPredictors
from ..._states.table import merge_first_axis
from ..across import band_count
from ..groups import row_parts
from ..rows import Rows
from ..series import Columns, reduce_series, suits_across
from . import across, along, scatter, shared

# Fewer series don't repay the pass over the predictors. Benchmark: "5 predictors shared by 50,000 series".
_FEWEST_SHARING = 32
# The mean rows of a group that suit `scatter`. Shorter groups would mostly be done again; longer ones sort quickly.
# Benchmarks: "3 predictors, 4M rows, 2,000 keys" and "3 predictors, 4M rows, 100,000 keys".
_SCATTERED_GROUPS = range(32, 16_384)
_GATHER_COST = 4  # A row that is picked by its number takes as long as this many in order.


def _kind(columns: Columns) -> SeveralPredictors:
    return SeveralPredictors(len(columns) - 2)


def row_cost(predictors: int) -> int:
    """Fitting one row takes as long as fitting this many of one predictor."""
    return 1 + predictors + predictors * predictors // 8


def _is_shared(column: Column) -> bool:
    return not any(column.values.strides[1:]) and not (column.mask and any(column.mask.strides[1:]))


def _share_predictors(columns: Columns, segments: int) -> bool:
    *xs, y, weights = columns
    many = len(y.shape) > 1 and y.shape[-1] >= _FEWEST_SHARING and y.shape[0] > segments * (len(xs) + 1)
    return many and weights is None and all(map(_is_shared, xs))


def _reduce_shared(columns: Columns, bounds: NDArray, out: NDArray, done: NDArray, threads: int) -> None:
    """Fill in the states that follow from one factor of the predictors, and mark them as done."""
    *xs, y, _ = columns
    alone = (*(viewed(x, x.shape[:1], [0]) for x in xs), None)
    factors = reduce_segments(alone, bounds, None, threads)[:, 0]
    if factors[:, MISSING].any() or not np.isfinite(factors).all():
        return
    predictors = Described(*alone)
    response = Described(y)
    run = y.shape[-1]

    def task(first: int, last: int) -> None:
        memory = aligned(shared.memory_floats(len(xs)))
        shared.reduce_shared(first, last, predictors.words, response.words, bounds, run, factors, memory, out, done)

    pool.run_ranges(task, len(factors) * band_count(out.shape[1], run), 2 * math.prod(y.shape), threads)


def reduce_segments(columns: Columns, bounds: NDArray, order: NDArray | None, threads: int) -> NDArray:
    """States of shape (segments, series, size)."""
    kind = _kind(columns)
    others = columns[0].shape[1:]
    width = math.prod(others)
    segments = len(bounds) - 1
    rows = int(bounds[-1] - bounds[0]) * width
    out = np.empty((segments, width, kind.size))
    described = Described(*columns)
    described.keep(order)
    picks = 0 if order is None else address_of(order)
    cost = (rows * (_GATHER_COST if picks else 1) + 64 * segments * width) * row_cost(kind.count)

    done = np.zeros(segments * width, bool)
    if order is None and _share_predictors(columns, segments):
        _reduce_shared(columns, bounds, out, done, threads)
        if done.all():
            return out

    def walk_across(first: int, last: int) -> None:
        memory = aligned(across.memory_floats(kind.count + 1))
        across.reduce_across(first, last, described.words, bounds, picks, others[-1], memory, out, done)

    def walk_along(first: int, last: int) -> None:
        memory = aligned(along.memory_floats(kind.count + 1, rows))
        along.reduce_along(first, last, described.words, bounds, picks, memory, out, done)

    if suits_across(columns, segments, order):
        pool.run_ranges(walk_across, segments * band_count(width, others[-1]), cost, threads)
    else:
        pool.run_ranges(walk_along, segments * width, cost, threads)
    return out


def series_states(columns: Columns, bounds: NDArray, order: NDArray | None, threads: int) -> NDArray:
    return reduce_series(columns, bounds, order, threads, _kind(columns), reduce_segments)


def _by_parts(responses: list[Columns], grouping: Grouping, cuts: list[int], threads: int) -> tuple[list, NDArray]:
    """Sort one part of the rows at a time, so that picking them stays within the cache."""

    def task(part: int) -> tuple[NDArray, list[NDArray]]:
        order, bounds = grouping.sort_part(cuts[part], cuts[part + 1])
        return np.diff(bounds), [series_states(columns, bounds, order, 1) for columns in responses]

    counts, tables = zip(*pool.run(task, len(cuts) - 1, threads))
    used = np.flatnonzero(sum(counts))
    kind = _kind(responses[0])
    return [merge_first_axis(np.array(parts), threads, kind)[used] for parts in zip(*tables)], used


def _scattered_part(columns: Columns, grouping: Grouping, first: int, last: int, states: NDArray) -> None:
    """Write a state for each code, of rows first..last."""
    variables = len(columns) - 1
    described = Described(*columns)
    keys = grouping.described.words
    redo = np.empty(grouping.slots, bool)
    slots = aligned(grouping.slots * scatter.slot_floats(variables), np.zeros)
    scatter.scatter_rows(
        first, last, described.words, keys, slots, aligned(scatter.memory_floats(variables)), states, redo
    )
    if redo.any():
        picked = np.empty((last - first, 2), np.int64)  # Only the pages that are written take memory.
        rows, codes = picked[: scatter.pick_rows(first, last, keys, redo, picked)].T
        again = group([array_column(codes)], 1)
        order, bounds, _ = again.sort()
        states[codes[order[bounds[:-1]]]] = series_states(columns, bounds, rows[order], 1)


def _scatter_parts(grouping: Grouping, predictors: int) -> int:
    """The parts in which to scatter the rows, each with a table of its own; or 0 if sorting them is quicker."""
    rows_per_group = grouping.length // max(grouping.slots, 1)
    if predictors > scatter.MOST_SCATTERED or grouping.length < 2 * CHUNK or rows_per_group not in _SCATTERED_GROUPS:
        return 0
    return 1 << math.isqrt(rows_per_group // 8).bit_length() - 1


def _scattered(responses: list[Columns], grouping: Grouping, parts: int, threads: int) -> tuple[list, NDArray]:
    cuts = [grouping.length * part // parts // WIDTH * WIDTH for part in range(parts)] + [grouping.length]
    kind = _kind(responses[0])

    def states_of(columns: Columns) -> NDArray:
        states = np.empty((parts, grouping.slots, kind.size))
        pool.run(lambda i: _scattered_part(columns, grouping, cuts[i], cuts[i + 1], states[i]), parts, threads)
        return merge_first_axis(states, threads, kind)

    tables = list(map(states_of, responses))
    # Rows of weight 0 leave no trace in a state, yet their key occurs.
    used = grouping.occurring() if responses[0][-1] else np.flatnonzero(tables[0][:, N] + tables[0][:, MISSING])
    return [table if len(used) == len(table) else table[used] for table in tables], used


def grouped_states(rows: Rows, grouping: Grouping, threads: int) -> tuple[list[NDArray], NDArray]:
    """The states of each y, and the codes that they belong to."""
    responses: list[Columns] = [(*rows.xs, y, rows.weights) for y in rows.ys]
    if runs := grouping.runs():
        bounds, codes = runs
        rising = slice(None) if (codes[1:] > codes[:-1]).all() else codes.argsort()
        return [series_states(columns, bounds, None, threads)[rising] for columns in responses], codes[rising]
    if len(rows.layout.shape) == 1 and (parts := _scatter_parts(grouping, len(rows.xs))):
        return _scattered(responses, grouping, parts, threads)
    cuts = row_parts(grouping.length, grouping.slots * len(responses[0]) // 2)
    if len(cuts) > 2 and len(responses[0][0].shape) == 1:
        return _by_parts(responses, grouping, cuts, threads)
    order, bounds, used = grouping.sort()
    return [series_states(columns, bounds, order, threads) for columns in responses], used
