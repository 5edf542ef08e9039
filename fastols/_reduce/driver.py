"""Rows in memory to a table of states."""

import numpy as np
from numpy.typing import NDArray

from .._columns.column import array_column
from .._columns.labels import Labels
from .._columns.options import Options
from .._math.state import MISSING, N
from .._states.metadata import Metadata
from .._states.table import StateTable
from .counts import as_repeated, refuse_fractions
from .groups import grouped_states
from .rows import Rows
from .series import reduce_series
from .several import driver as several

_ORDINARY = Options()


def reduce(rows: Rows, threads: int, options: Options = _ORDINARY) -> StateTable:
    if options.counted:
        assert rows.weights is not None
        refuse_fractions(rows.weights, threads)
    if options.y_alone:
        rows = rows._replace(xs=(array_column(np.broadcast_to(0.0, rows.layout.shape)),))
    states, keys = _states(rows, threads)
    if not options.counted:
        return table_of(states, keys, rows.metadata)
    totals = None
    if any(own[..., MISSING].any() for own in states):
        assert rows.weights is not None
        (totals,), _ = _states(rows.alone(rows.weights), threads)
    return table_of([as_repeated(own, totals) for own in states], keys, rows.metadata._replace(weighted=False))


def _states(rows: Rows, threads: int) -> tuple[list[NDArray], tuple[Labels, ...]]:
    """The states of each y, and their keys."""
    if rows.grouping:
        walk = several.grouped_states if rows.metadata.predictors else grouped_states
        states, used = walk(rows, rows.grouping, threads)
        return states, rows.grouping.labels(used)
    bounds = np.array([0, rows.length])
    along = several.series_states if rows.metadata.predictors else reduce_series
    return [along((*rows.xs, y, rows.weights), bounds, None, threads)[0] for y in rows.ys], ()


def table_of(states: list[NDArray], keys: tuple[Labels, ...], metadata: Metadata) -> StateTable:
    """The table of an engine's states for each y. A single y may hold all the named series."""
    table = np.stack(states, -2) if len(states) == len(metadata.names.series or ()) else states[0]
    metadata = metadata._replace(key_families=tuple(labels.family() for labels in keys))
    has_rows = (table.size and table.flat[N]) or table[..., N].any()  # The first state nearly always tells.
    return StateTable(table, keys, metadata if has_rows else _without_rows(metadata))


def _without_rows(metadata: Metadata) -> Metadata:
    """An empty list, or one of None, reads as numbers, but may stand for any kind."""
    if metadata.predictors:
        return metadata.with_predictors(map(_without_rows, metadata.predictors))
    return metadata._replace(x_kind=None) if metadata.x_kind == "numbers" else metadata
