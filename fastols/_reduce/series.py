"""Rows in memory to states, on threads.

Work is cut by the data's size alone and merged in a fixed order, so the bits don't depend on the threads.
"""

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._columns.column import Column, viewed
from .._columns.described import Described
from .._columns.reading import CHUNK
from .._compile import pool
from .._compile.arrays import address_of, aligned
from .._compile.lanes import WIDTH
from .._math.state import FIELDS
from .._states.kind import ONE_PREDICTOR, StateKind
from .._states.table import merge_by
from . import across, along

Triple = tuple[Column, Column, Column | None]  # x, y and the weights.
Columns = tuple[Any, ...]  # Any number of predictors, y, and the weights or None.
Walk = Callable[[Any, NDArray, NDArray | None, int], NDArray]  # As `reduce_segments`.

# Below this many rows, eight series at a time beat one, whatever the memory order. Benchmark: "series, 3 steps".
_SHORT_SERIES = 32
_ROWS_PER_STATE = 256  # Turning sums into a state takes as long as summing this many rows.


def varying_dimensions(strides: Sequence[int]) -> int:
    return sum(map(bool, strides))


def lead_column(columns: Columns) -> Column:
    """The column whose memory order matters most: the one that broadcasts least, and y if in doubt."""
    return max(columns[-2::-1], key=lambda column: varying_dimensions(column.values.strides))


def _in_memory_order(columns: Columns) -> tuple[Columns, list[int]]:
    """The series dimensions sorted with the nearest in memory last, and fused where evenly spaced; and that order."""
    shape = columns[0].shape
    strides = lead_column(columns).values.strides
    order = sorted(range(1, len(shape)), key=lambda d: (shape[d] > 1, -abs(strides[d]) or -math.inf))
    sources = [items for column in columns if column for items in (column.values, column.mask) if items]
    kept = [0]
    lengths = [shape[0]]
    for d in order:
        if len(kept) > 1 and all(items.strides[kept[-1]] == items.strides[d] * shape[d] for items in sources):
            kept[-1] = d
            lengths[-1] *= shape[d]
        else:
            kept.append(d)
            lengths.append(shape[d])
    kept_shape = tuple(shape[d] for d in kept)
    return tuple(c and viewed(c, kept_shape, kept)._replace(shape=tuple(lengths)) for c in columns), order


def in_dimension_order(states: NDArray, shape: tuple[int, ...], dimensions: list[int]) -> NDArray:
    """States whose series were numbered along `dimensions` of `shape`, as (segments, *shape[1:], floats)."""
    states = states.reshape(len(states), *(shape[d] for d in dimensions), states.shape[-1])
    return np.ascontiguousarray(np.moveaxis(states, range(1, len(shape)), dimensions)) if len(shape) > 2 else states


def suits_across(columns: Columns, segments: int, order: NDArray | None) -> bool:
    """Whether eight series at a time beat one: their rows lie apart, or are few."""
    length, *others = columns[0].shape
    strides = lead_column(columns).values.strides
    scattered = order is not None or abs(strides[-1]) < abs(strides[0])
    return bool(others) and others[-1] >= WIDTH and (scattered or length < _SHORT_SERIES * segments)


def reduce_segments(columns: Triple, bounds: NDArray, order: NDArray | None, threads: int) -> NDArray:
    """States of shape (segments, series, FIELDS). Segment k is rows bounds[k]..bounds[k + 1], of `order` if given."""
    length, *others = columns[0].shape
    width = math.prod(others)
    segments = len(bounds) - 1
    described = Described(*columns)
    described.keep(order)
    picks = 0 if order is None else address_of(order)
    out = np.empty((segments, width, FIELDS))

    def walk_along(first: int, last: int) -> None:
        along.reduce_along(first, last, described.words, bounds, picks, out)

    def walk_across(first: int, last: int) -> None:
        work = aligned(across.workspace_size(length, others[-1]), np.zeros)
        across.reduce_across(first, last, across.Job(described.words, bounds, picks, others[-1], out), work)

    if suits_across(columns, segments, order):
        pool.run_ranges(walk_across, segments * across.band_count(width, others[-1]), 2 * length * width, threads)
    else:
        pool.run_ranges(walk_along, segments * width, (length + _ROWS_PER_STATE * segments) * width, threads)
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


def reduce_series(
    columns: Columns, bounds: NDArray, order: NDArray | None, threads: int,
    kind: StateKind = ONE_PREDICTOR, walk: Walk = reduce_segments,
) -> NDArray:  # fmt: skip
    """States of shape (segments, *the other dimensions, kind.size). `walk` makes states of that kind."""
    shape = columns[0].shape
    dimensions = [*range(1, len(shape))]
    if len(shape) > 2:
        columns, dimensions = _in_memory_order(columns)
    cuts, owners = chunked(bounds) if shape[0] > CHUNK else (bounds, bounds)
    states = walk(columns, cuts, order, threads)
    if len(cuts) > len(bounds):
        states = merge_by(states, np.arange(len(states)), owners, threads, kind)
    return in_dimension_order(states, shape, dimensions)
