"""Rows in memory to a table of states."""

import numpy as np
from numpy.typing import NDArray

from .._columns.labels import Labels
from .._math.state import N
from .._states.metadata import Metadata
from .._states.table import StateTable
from .groups import grouped_states
from .rows import Rows
from .series import reduce_series


def reduce(rows: Rows, threads: int) -> StateTable:
    keys: tuple[Labels, ...] = ()
    if rows.grouping:
        states, used = grouped_states(rows, rows.grouping, threads)
        keys = rows.grouping.labels(used)
    else:
        bounds = np.array([0, rows.length])
        states = [reduce_series((rows.x, y, rows.weights), bounds, None, threads)[0] for y in rows.ys]
    return table_of(states, keys, rows.metadata)


def table_of(states: list[NDArray], keys: tuple[Labels, ...], metadata: Metadata) -> StateTable:
    """The table of an engine's states for each y."""
    table = np.stack(states, -2) if metadata.names.series else states[0]
    metadata = metadata._replace(key_families=tuple(labels.family() for labels in keys))
    has_rows = (table.size and table.flat[N]) or table[..., N].any()  # The first state nearly always tells.
    if metadata.x_kind == "numbers" and not has_rows:
        metadata = metadata._replace(x_kind=None)  # An empty list, or one of None, may stand for any kind.
    return StateTable(table, keys, metadata)
