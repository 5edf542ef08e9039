"""States with their keys and meaning: what every engine returns, and all that travels between machines."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .._columns.labels import Labels
from .._compile import pool
from .._keys.grouping import group_labels
from .._math.factor import MEANS
from .._math.state import N
from .kind import ONE_PREDICTOR, StateKind
from .metadata import Metadata, joined

_ROWS_PER_FLOAT = 6  # Merging one float of a state takes as long as fitting this many contiguous rows.


class StateTable(NamedTuple):
    """`states` has shape (groups, *series_shape, metadata.state_kind.size), without the groups if there are no `keys`.

    Engines never change a StateTable's arrays, so they may be shared.
    """

    states: NDArray
    keys: tuple[Labels, ...] = ()
    metadata: Metadata = Metadata()

    def public_keys(self) -> Any:
        """An array, a tuple of arrays for several key columns, or None."""
        columns = tuple(labels.public() for labels in self.keys)
        return columns[0] if len(columns) == 1 else columns or None


def _recoded(part: StateTable, metadata: Metadata) -> NDArray:
    """A chunk that held one level alone coded it 0. If it turns out to be the second, x was 1."""
    states = part.states
    for j, (own, final) in enumerate(zip(part.metadata.each_x, metadata.each_x)):
        if own.levels is None or final.levels is None or len(own.levels.values) != 1:
            continue
        if own.levels.values[0] != final.levels.values[0]:
            states = states.copy()
            states[..., MEANS + 2 * j] = states[..., N] > 0
    return states


def kernel_array(array: NDArray) -> NDArray:
    """Contiguous and writable: any other kind of array would compile its own copy of a kernel."""
    return array if array.flags.carray else array.copy()


def merge_by(
    states: NDArray, order: NDArray, bounds: NDArray, threads: int, kind: StateKind = ONE_PREDICTOR
) -> NDArray:
    """Result g merges states[order[bounds[g] : bounds[g + 1]]], pairwise."""
    groups = len(bounds) - 1
    series = math.prod(states.shape[1:-1])
    table = kernel_array(states).reshape(len(states), series, kind.size)
    out = np.empty((groups, series, kind.size))

    def task(first: int, last: int) -> None:
        kind.merge_runs(first, last, table, order, bounds, out)

    pool.run_ranges(task, groups * series, table.size * _ROWS_PER_FLOAT, threads)
    return out.reshape(groups, *states.shape[1:])


def merge_first_axis(states: NDArray, threads: int, kind: StateKind = ONE_PREDICTOR) -> NDArray:
    count = len(states)
    return states[0] if count == 1 else merge_by(states, np.arange(count), np.array([0, count]), threads, kind)[0]


def combine(parts: Sequence[StateTable], threads: int = 1) -> StateTable:
    """The states of the rows of all parts. Keys may come in any order, and more than once."""
    metadata = parts[0].metadata
    for part in parts:
        metadata = joined(metadata, part.metadata)
    states = [_recoded(part, metadata) for part in parts]
    if not metadata.key_families or (len(parts) > 1 and all(part.keys is parts[0].keys for part in parts)):
        return StateTable(merge_first_axis(np.array(states), threads, metadata.state_kind), parts[0].keys, metadata)
    grouping = group_labels([part.keys for part in parts], threads)
    order, bounds, used = grouping.sort()
    merged = merge_by(np.concatenate(states), order, bounds, threads, metadata.state_kind)
    return StateTable(merged, grouping.labels(used), metadata)
