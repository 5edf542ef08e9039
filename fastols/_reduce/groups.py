"""Grouped rows in memory to states, on threads."""

import operator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._columns.column import Column
from .._columns.described import Described
from .._columns.reading import BLOCK, CHUNK
from .._compile import pool
from .._compile.arrays import aligned
from .._compile.lanes import WIDTH
from .._keys.encoding import NOTHING
from .._keys.grouping import Grouping
from .._math.state import FIELDS, MISSING, N
from .._states.table import merge_first_axis
from . import scatter
from .rows import Rows
from .series import Triple, reduce_series
from .slots import SLOT

_FEW_GROUPS = 1024  # Up to here, eight hot slots per group still fit the second-level cache.
_SCATTER_COST = 8  # A scattered row takes as long as this many contiguous ones.


def row_parts(length: int, slots: int) -> list[int]:
    """Bounds that cut the rows into as many parts as can each afford a table of their own."""
    parts = 1 << max(min(length // (32 * slots + 1), length // (2 * CHUNK), 64).bit_length() - 1, 0)
    return [min(-(-length // BLOCK) * part // parts * BLOCK, length) for part in range(parts + 1)]


def _scatter(columns: Triple, grouping: Grouping, threads: int) -> NDArray:
    """A state for each code.

    Threads beyond the parts split each part's table by key, which changes no bits: each group still sees
    its rows in order.
    """
    length, slots, described = grouping.length, grouping.slots, Described(*columns)
    ranges = grouping.encodings[0].chunk_ranges if length > CHUNK else None
    in_order = ranges is not None and slots > _FEW_GROUPS and bool((ranges[1:, 0] >= ranges[:-1, 1]).all())
    cuts = [0, length] if in_order else row_parts(length, slots)
    parts = len(cuts) - 1
    copies = 0 if slots > _FEW_GROUPS or length // parts < 256 * slots else 5 if slots <= 32 else 3
    threads = pool.useful_threads(threads, _SCATTER_COST * length)
    shares = max(threads // parts, 1) if slots > _FEW_GROUPS else 1
    out, stretches = np.zeros((parts, slots, FIELDS)), -(-slots // scatter.NEIGHBOURS)
    busy_slots = scatter.BUSY_BUCKETS * scatter.BUSY_SLOTS if length >= CHUNK and not copies else 0

    def task(index: int) -> None:
        part, share = divmod(index, shares)
        first, last = cuts[part : part + 2]
        lowest, highest = (min(stretches * s // shares * scatter.NEIGHBOURS, slots) for s in (share, share + 1))
        if in_order and ranges is not None:
            scale = slots // grouping.encodings[0].size
            first = int(ranges[:, 1].searchsorted(lowest // scale)) * CHUNK
            last = min(int(ranges[:, 0].searchsorted(highest // scale, "right")) * CHUNK, length)
        hot = aligned((((highest - lowest) << copies) + busy_slots) * SLOT, np.zeros)
        tally = np.zeros(len(hot) // SLOT if columns[2] else 0)
        digits, owned = grouping.described.words, out[part, lowest:highest]
        scatter.reduce_groups(first, last, described.words, digits, lowest, hot, tally, copies, owned)

    pool.run(task, parts * shares, threads)
    return merge_first_axis(out, threads)


def _one_series(column: Column, index: tuple[int, ...]) -> Column:
    def moved(items: Any) -> Any:
        return items and items._replace(address=items.address + sum(map(operator.mul, index, items.strides[1:])))

    return column._replace(shape=column.shape[:1], values=moved(column.values), mask=moved(column.mask))


def _with_rows(states: NDArray, threads: int) -> NDArray:
    def task(first: int, last: int) -> NDArray:
        return first + np.logical_or(states[first:last, N], states[first:last, MISSING]).nonzero()[0]

    return np.concatenate(pool.run_ranges(task, len(states), FIELDS * len(states), threads) or [NOTHING])


def _taken(states: NDArray, used: NDArray) -> NDArray:
    """states[used]. If that is nearly all, they move up in place: fresh memory costs more than the copy."""
    if 8 * len(used) < 7 * len(states):
        return states.take(used, 0)
    for start in range(0, len(used), BLOCK):
        part = used[start : start + BLOCK]
        if part[-1] >= start + len(part):
            states[start : start + len(part)] = states.take(part, 0)
    return states[: len(used)]


def grouped_states(rows: Rows, grouping: Grouping, threads: int) -> tuple[list[NDArray], NDArray]:
    """The states of each y, and the codes that they belong to."""
    if rows.width >= WIDTH or not rows.width:
        order, bounds, used = grouping.sort()
        return [reduce_series((rows.x, y, rows.weights), bounds, order, threads) for y in rows.ys], used
    others, tables = rows.layout.shape[1:], []
    for y in rows.ys:
        triples = [[c and _one_series(c, index) for c in (rows.x, y, rows.weights)] for index in np.ndindex(others)]
        tables.append([_scatter(tuple(triple), grouping, threads) for triple in triples])  # type: ignore[arg-type]
    # Rows of weight 0 leave no trace in a state, yet their key occurs.
    used = grouping.occurring() if rows.weights else _with_rows(tables[0][0], threads)
    picked = [[_taken(table, used) for table in series] for series in tables]
    return [np.stack(series, 1).reshape(len(used), *others, FIELDS) if others else series[0] for series in picked], used
