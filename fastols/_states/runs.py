"""A table's rows as runs: since its keys are sorted, the rows that agree in their first key columns lie together.

Run r is the rows bounds[r] to bounds[r + 1]. Only a table without rows has an empty run.
"""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from .._columns.labels import Labels
from .._math.state import MISSING, N, State
from .kind import StateKind
from .table import StateTable, merge_by

_PIECE = 512  # States. Runs merge eight at a time, so a long one is quicker in pieces.


def unpacked(states: NDArray) -> State:
    """Each field of an array of states, as a view."""
    return State(*states.transpose(-1, *range(states.ndim - 1)))


def run_bounds(keys: Sequence[Labels], length: int) -> NDArray:
    """The runs of equal keys. Without key columns, all rows are one run."""
    if not keys:
        return np.array([0, length])
    starts = np.zeros(length, bool)
    starts[:1] = True
    for labels in keys:
        differs = labels.values[1:] != labels.values[:-1]
        if labels.missing is not None:
            before, after = labels.missing[:-1], labels.missing[1:]
            differs = np.where(before | after, before != after, differs)
        starts[1:] |= differs
    return np.append(np.flatnonzero(starts), length)


def run_sums(values: NDArray, bounds: NDArray) -> NDArray:
    """The sum of each run, along the first axis. Booleans are counted."""
    if len(bounds) == 2:
        return values.sum(axis=0, dtype=np.float64)[None]
    return np.add.reduceat(values, bounds[:-1], dtype=np.float64)


def for_each_row(values: NDArray, bounds: NDArray) -> NDArray:
    """A value for each run, repeated for each of its rows."""
    if len(bounds) == 2:
        return np.broadcast_to(values, (bounds[1], *values.shape[1:]))
    return values.repeat(np.diff(bounds), axis=0)


def merged_runs(states: NDArray, bounds: NDArray, kind: StateKind, threads: int) -> NDArray:
    """The merge of each run's states."""
    if len(states) > _PIECE and np.diff(bounds).max() > _PIECE:
        # Pieces count from their run's start, so that no run's bits depend on the others.
        counts = -(-np.diff(bounds) // _PIECE)
        piece_bounds = np.append(0, counts.cumsum())
        steps = np.arange(piece_bounds[-1]) - piece_bounds[:-1].repeat(counts)
        cuts = np.append(bounds[:-1].repeat(counts) + _PIECE * steps, len(states))
        states = merge_by(states, np.arange(len(states)), cuts, threads, kind)
        bounds = piece_bounds
    return merge_by(states, np.arange(len(states)), bounds, threads, kind)


def run_table(table: StateTable, key_count: int, bounds: NDArray, states: NDArray) -> StateTable:
    """`states`, one for each run, under the table's first `key_count` key columns."""
    metadata = table.metadata
    metadata = metadata._replace(
        key_families=metadata.key_families[:key_count],
        names=metadata.names._replace(keys=metadata.names.keys[:key_count]),
    )
    keys = tuple(labels.take(bounds[:-1]) for labels in table.keys[:key_count])
    return StateTable(states if keys else states[0], keys, metadata)


def coarser(table: StateTable, key_count: int, threads: int) -> tuple[StateTable, NDArray]:
    """The table by only its first `key_count` key columns, and the runs that were merged for it."""
    if key_count == len(table.keys):
        return table, np.arange(len(table.states) + 1)
    bounds = run_bounds(table.keys[:key_count], len(table.states))
    states = merged_runs(table.states, bounds, table.metadata.state_kind, threads)
    return run_table(table, key_count, bounds, states), bounds


def omitting_missing_keys(table: StateTable, first: int, nan_policy: str) -> StateTable:
    """For key columns that are part of the model, from `first` on: rows that lack such a key count as missing."""
    states = table.states
    for name, labels in zip(table.metadata.names.keys[first:], table.keys[first:]):
        if labels.missing is None:
            continue
        if nan_policy == "raise":
            raise ValueError(f'a row has a missing value in {name!r}, and nan_policy="raise"')
        left_out = states[labels.missing, ..., N] + states[labels.missing, ..., MISSING]
        states = states.copy()
        states[labels.missing] = 0.0
        states[labels.missing, ..., MISSING] = left_out
    return table._replace(states=states)
