"""Grouped rows in memory to the states of the groups that occur."""

import operator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._columns.column import Column
from .._columns.reading import BLOCK
from .._compile import pool
from .._compile.lanes import WIDTH
from .._keys.encoding import NOTHING
from .._keys.grouping import Grouping
from .._math.state import FIELDS, MISSING, N
from .grouped.strategies import row_parts as row_parts
from .grouped.strategies import states_by_code
from .rows import Rows
from .series import reduce_series


def _one_series(column: Column, index: tuple[int, ...]) -> Column:
    def moved(items: Any) -> Any:
        return items and items._replace(address=items.address + sum(map(operator.mul, index, items.strides[1:])))

    return column._replace(shape=column.shape[:1], values=moved(column.values), mask=moved(column.mask))


def _with_rows(states: NDArray, threads: int) -> NDArray:
    """The positions of the states that have seen a row."""

    def task(first: int, last: int) -> NDArray:
        empty = first + np.flatnonzero(states[first:last, N] == 0)
        return empty[states[empty, MISSING] == 0]

    unused = pool.run_ranges(task, len(states), states.size, threads)
    return np.delete(np.arange(len(states)), np.concatenate([NOTHING, *unused]))


def _taken(states: NDArray, used: NDArray, threads: int) -> NDArray:
    """states[used]. If that is nearly all, they move up in place: fresh memory costs more than the copy."""
    if not len(used) or used[-1] < len(used):
        return states[: len(used)]
    if 8 * len(used) < 7 * len(states):
        return states.take(used, 0)

    def save_tail(first: int, last: int) -> tuple[int, int, NDArray]:
        """The last states of a range come from where the next range will write."""
        cut = max(first, int(used.searchsorted(last)))
        return first, cut, states.take(used[cut:last], 0)

    def move(index: int) -> None:
        first, cut, tail = ranges[index]
        for start in range(first, cut, BLOCK):
            stop = min(start + BLOCK, cut)
            states[start:stop] = states.take(used[start:stop], 0)
        states[cut : cut + len(tail)] = tail

    ranges = pool.run_ranges(save_tail, len(used), states.size, threads)
    pool.run(move, len(ranges), threads)
    return states[: len(used)]


def grouped_states(rows: Rows, grouping: Grouping, threads: int) -> tuple[list[NDArray], NDArray]:
    """The states of each y, and the codes that they belong to."""
    if rows.width >= WIDTH or not rows.width:  # One sort of the rows then serves eight series at a time.
        order, bounds, used = grouping.sort()
        return [reduce_series((rows.x, y, rows.weights), bounds, order, threads) for y in rows.ys], used
    others = rows.layout.shape[1:]
    tables = []
    for y in rows.ys:
        triples: Any = (
            [c and _one_series(c, index) for c in (rows.x, y, rows.weights)] for index in np.ndindex(others)
        )
        tables.append([states_by_code(tuple(triple), grouping, threads) for triple in triples])
    # Rows of weight 0 leave no trace in a state, yet their key occurs.
    used = grouping.occurring() if rows.weights else _with_rows(tables[0][0], threads)
    picked = [[_taken(table, used, threads) for table in series] for series in tables]
    return [np.stack(series, 1).reshape(len(used), *others, FIELDS) if others else series[0] for series in picked], used
