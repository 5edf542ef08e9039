"""States from the moments that other systems compute."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._columns.request import Request, select
from .._keys.grouping import group
from .._math.state import FIELDS, N, State
from .._reduce.rows import key_values
from .._states.metadata import Metadata
from .._states.table import StateTable, merge_by


def _floats(value: Any, name: str) -> NDArray:
    array = np.ma.asarray(value)
    if array.dtype.kind not in "biufO":  # NumPy would read dates as ticks of any unit, and text as numerals.
        raise TypeError(f"{name} must hold real numbers, found dtype {array.dtype}")
    return np.ma.filled(array.astype(np.float64), np.nan)


def _states(moments: dict[str, Any]) -> NDArray:
    arrays = {name: _floats(value, name) for name, value in moments.items()}
    if len({array.shape for array in arrays.values()} - {()}) > 1:
        raise ValueError(f"the moments differ in shape: { ({name: a.shape for name, a in arrays.items()}) }")
    n = arrays["n"]
    if not (np.isfinite(n) & (n >= 0) & (n == np.floor(n))).all():
        raise ValueError("n must hold whole numbers that are not negative")
    # SQL gives NULL for the moments of no rows.
    n, mean_x, mean_y, sxx, sxy, syy = np.broadcast_arrays(*(np.where(n > 0, a, 0.0) for a in arrays.values()))
    for name, array in zip(arrays, (n, mean_x, mean_y, sxx, sxy, syy)):
        if not np.isfinite(array).all():
            raise ValueError(f"{name} must be finite wherever n is positive")
        if name in ("sxx", "syy") and (array < 0).any():
            raise ValueError(f"{name} is a sum of squares, but holds {array.min()}")
    slope, zero = np.divide(sxy, sxx, out=np.zeros(n.shape), where=sxx > 0), np.zeros(n.shape)
    return np.stack(State(n, zero, n, mean_x, zero, mean_y, zero, sxx, slope, np.maximum(syy - slope * sxy, 0)), -1)


def table_from_moments(n: Any, mean_x: Any, mean_y: Any, sxx: Any, sxy: Any, syy: Any, keys: Any) -> StateTable:
    states = _states({"n": n, "mean_x": mean_x, "mean_y": mean_y, "sxx": sxx, "sxy": sxy, "syy": syy})
    x_kind = "numbers" if states[..., N].any() else None  # The moments of no rows merge with any kind of x.
    if keys is None:
        return StateTable(
            states, (), Metadata(x_kind, axis=0 if states.ndim > 1 else None, series_shape=states.shape[:-1])
        )
    states, selection = (states.reshape(-1, FIELDS) if states.ndim == 1 else states, select(Request([], [], by=keys)))
    grouping = group(key_values(selection.keys, len(states)), 1)
    order, bounds, used = grouping.sort()
    labels = grouping.labels(used)
    metadata = Metadata(
        x_kind,
        axis=0 if states.ndim > 2 else None,
        key_families=tuple(column.family() for column in labels),
        series_shape=states.shape[1:-1],
        names=selection.names,
    )
    return StateTable(merge_by(states, order, bounds, 1), labels, metadata)
