"""Prepared calls of `anova`, and of `fit` with one key to absorb or cluster by: a grouped reduction, and its use."""

from collections.abc import Callable
from typing import Any

import numpy as np

from .._reduce.driver import reduce
from .._sources.extra_keys import names_by_role, with_key_names
from .._sources.source import Source
from .._states.table import StateTable
from .cache import Prepared
from .reducers import prepare_reducer
from .signatures import Arrays


def _with_constant_x(arrays: Arrays) -> Arrays:
    _, y, weights, keys = arrays
    return np.broadcast_to(0.0, y.shape), y, weights, keys


def prepare_with_key(source: Source, role: str, finish: Callable[[StateTable], Any], arrays: Arrays) -> Prepared | None:
    """For calls like the one that read `source`, whose only key column has this role. The role "x" is an ANOVA's."""
    if source.rows is None or source.rows.metadata.series_shape:
        return None
    adapted = _with_constant_x if role == "x" else tuple
    table = reduce(source.rows, 1)
    table = with_key_names(table, names_by_role(table.metadata.names.keys, [role]))
    reducer = prepare_reducer(None, table, adapted(arrays))
    if reducer is None:
        return None

    def prepared(arrays: Arrays, index: object) -> Any:
        table = reducer(adapted(arrays))
        try:
            return table and finish(table)
        except ValueError:  # There is no answer. The general path can say which row is at fault.
            return None

    return prepared
