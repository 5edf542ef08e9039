"""Rows in memory to states, on threads.

Work is cut by the data's size alone and merged in a fixed order, so the bits don't depend on the threads.
"""

import math
import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._inputs.column import Column, Described, address_of, viewed
from .._kernels import across, along, scatter
from .._kernels.along import CHUNK
from .._kernels.columns import BLOCK
from .._kernels.lanes import WIDTH
from .._kernels.slots import SLOT
from .._kernels.state import FIELDS, MISSING, N
from . import pool
from .grouping import Grouping
from .keys import NOTHING
from .partial import Partial, merge_by, merge_first_axis
from .rows import Rows

Triple = tuple[Column, Column, Column | None]  # x, y and the weights.

_SHORT_SERIES = 32  # Below this many rows, eight series at a time beat one, whatever the memory order.
_FEW_GROUPS = 1024  # Up to here, eight hot slots per group still fit the second-level cache.
_SCATTER_COST = 8  # A scattered row takes as long as this many contiguous ones.


def lead_column(columns: Triple) -> Column:
    """The column whose memory order matters most: the one that broadcasts least."""
    return max((columns[1], columns[0]), key=lambda column: sum(map(bool, column.values.strides)))


def _in_memory_order(columns: Triple) -> tuple[Triple, list[int]]:
    """The series dimensions sorted with the nearest in memory last, and fused where evenly spaced."""
    shape, strides = columns[0].shape, lead_column(columns).values.strides
    order = sorted(range(1, len(shape)), key=lambda d: (shape[d] > 1, -abs(strides[d]) or -math.inf))
    sources = [items for column in columns if column for items in (column.values, column.mask) if items]
    kept, lengths = [0], [shape[0]]
    for d in order:
        if len(kept) > 1 and all(items.strides[kept[-1]] == items.strides[d] * shape[d] for items in sources):
            kept[-1], lengths[-1] = d, lengths[-1] * shape[d]
        else:
            kept.append(d)
            lengths.append(shape[d])
    x, y, w = (c and viewed(c, tuple(shape[d] for d in kept), kept)._replace(shape=tuple(lengths)) for c in columns)
    return (x, y, w), order  # type: ignore[return-value]


def suits_across(columns: Triple, segments: int, order: NDArray | None) -> bool:
    """Whether eight series at a time beat one: their rows lie apart, or are few."""
    (length, *others), strides = columns[0].shape, lead_column(columns).values.strides
    scattered = order is not None or abs(strides[-1]) < abs(strides[0])
    return bool(others) and others[-1] >= WIDTH and (scattered or length < _SHORT_SERIES * segments)


def reduce_segments(columns: Triple, bounds: NDArray, order: NDArray | None, threads: int) -> NDArray:
    """States of shape (segments, series, FIELDS)."""
    length, *others = columns[0].shape
    width, segments, described = math.prod(others), len(bounds) - 1, Described(*columns)
    out = np.empty((segments, width, FIELDS))
    described.keep(order)
    picks = 0 if order is None else address_of(order)
    if suits_across(columns, segments, order):
        run = others[-1]

        def task(first: int, last: int) -> None:
            work = aligned(across.workspace_size(length, run), np.zeros)
            across.reduce_across(first, last, described.words, bounds, picks, run, work, out)

        pool.run_ranges(task, segments * (width // run) * -(-run // across.STRIP), 2 * length * width, threads)
    else:
        pool.run_ranges(
            lambda first, last: along.reduce_along(first, last, described.words, bounds, picks, out),
            segments * width, (length + 256 * segments) * width, threads,
        )  # fmt: skip
    return out


def chunked(bounds: NDArray) -> tuple[NDArray, NDArray]:
    """Segments cut into chunks: the chunks' bounds, and each segment's bounds among the chunks."""
    if len(bounds) == 2:
        cuts = np.array([*range(bounds[0], bounds[1] or 1, CHUNK), bounds[1]])
        return cuts, np.array([0, len(cuts) - 1])
    counts = np.maximum(-(-np.diff(bounds) // CHUNK), 1)
    owners = np.concatenate([[0], counts.cumsum()])
    starts = np.repeat(bounds[:-1] - owners[:-1] * CHUNK, counts) + np.arange(owners[-1]) * CHUNK
    return np.append(starts, bounds[-1]), owners


def _reduce_series(columns: Triple, bounds: NDArray, order: NDArray | None, threads: int) -> NDArray:
    """States of shape (segments, *the other dimensions, FIELDS)."""
    shape, dimensions = columns[0].shape, [*range(1, len(columns[0].shape))]
    if len(shape) > 2:
        columns, dimensions = _in_memory_order(columns)
    cuts, owners = chunked(bounds) if shape[0] > CHUNK else (bounds, bounds)
    states = reduce_segments(columns, cuts, order, threads)
    if len(cuts) > len(bounds):
        states = merge_by(states, np.arange(len(states)), owners, threads)
    states = states.reshape(len(states), *(shape[d] for d in dimensions), FIELDS)
    return np.ascontiguousarray(np.moveaxis(states, range(1, len(shape)), dimensions)) if len(shape) > 2 else states


def aligned(count: int, allocate: Callable[[int], NDArray] = np.empty) -> NDArray:
    """Floats that start on a cache line."""
    floats = allocate(count + WIDTH)
    return floats[-address_of(floats) // 8 % WIDTH :][:count]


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
    ranges = grouping.digits[0].chunk_ranges if length > CHUNK else None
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
            scale = slots // grouping.digits[0].size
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


def _reduce_groups(rows: Rows, grouping: Grouping, threads: int) -> tuple[list[NDArray], NDArray]:
    """The states of each y, and the codes that they belong to."""
    if rows.width >= WIDTH or not rows.width:
        order, bounds, used = grouping.sort()
        return [_reduce_series((rows.x, y, rows.weights), bounds, order, threads) for y in rows.ys], used
    others, tables = rows.layout.shape[1:], []
    for y in rows.ys:
        triples = [[c and _one_series(c, index) for c in (rows.x, y, rows.weights)] for index in np.ndindex(others)]
        tables.append([_scatter(tuple(triple), grouping, threads) for triple in triples])  # type: ignore[arg-type]
    # Rows of weight 0 leave no trace in a state, yet their key occurs.
    used = grouping.occurring() if rows.weights else _with_rows(tables[0][0], threads)
    picked = [[_taken(table, used) for table in series] for series in tables]
    return [np.stack(series, 1).reshape(len(used), *others, FIELDS) if others else series[0] for series in picked], used


def reduce(rows: Rows, threads: int) -> Partial:
    keys: tuple = ()
    if rows.grouping:
        states, used = _reduce_groups(rows, rows.grouping, threads)
        keys = rows.grouping.labels(used)
    else:
        bounds = np.array([0, rows.length])
        states = [_reduce_series((rows.x, y, rows.weights), bounds, None, threads)[0] for y in rows.ys]
    meaning = rows.meaning._replace(key_families=tuple(labels.family() for labels in keys))
    table = np.stack(states, -2) if meaning.names.series else states[0]
    if meaning.x_kind == "numbers" and not (table.size and table.flat[N]) and not table[..., N].any():
        meaning = meaning._replace(x_kind=None)  # An empty list, or one of None, may stand for any kind.
    return Partial(table, keys, meaning)
