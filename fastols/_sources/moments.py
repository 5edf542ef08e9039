"""States from the moments that other systems compute."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._columns.pairing import shared_labels
from .._columns.request import Request
from .._columns.selecting import select
from .._keys.grouping import group
from .._math.state import N, State
from .._reduce.rows import key_values, real_array
from .._states.metadata import Metadata
from .._states.table import StateTable, merge_by

_ROUNDING = 1e-4  # How far r² may stray from what is possible: other systems' moments can have as few as five digits.


def _check_possible(n: NDArray, sxx: NDArray, sxy: NDArray, syy: NDArray) -> None:
    most = np.sqrt(sxx) * np.sqrt(syy)
    faults = {
        "sxy² is more than sxx × syy, which would make r² more than 1": abs(sxy) > most * (1 + _ROUNDING),
        "one row has no spread, but sxx or syy is not 0": (n == 1) & ((sxx > 0) | (syy > 0)),
        "two rows lie on their line, but sxy² is less than sxx × syy": (n == 2)
        & (abs(sxy) < most * (1 - 100 * _ROUNDING)),
    }
    for fault, where in faults.items():
        if where.any():
            place = f" at position {', '.join(map(str, np.argwhere(where)[0]))}" if where.ndim else ""
            raise ValueError(f"no rows have these moments{place}: {fault}. They must be sums about the means")


def _states(moments: dict[str, Any]) -> NDArray:
    arrays = {name: real_array(value, name) for name, value in moments.items()}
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
    _check_possible(n, sxx, sxy, syy)
    slope = np.divide(sxy, sxx, out=np.zeros(n.shape), where=sxx > 0)
    zero = np.zeros(n.shape)
    return np.stack(State(n, zero, n, mean_x, zero, mean_y, zero, sxx, slope, np.maximum(syy - slope * sxy, 0)), -1)


def table_from_moments(n: Any, mean_x: Any, mean_y: Any, sxx: Any, sxy: Any, syy: Any, keys: Any) -> StateTable:
    moments = {"n": n, "mean_x": mean_x, "mean_y": mean_y, "sxx": sxx, "sxy": sxy, "syy": syy}
    states = _states(moments)
    selection = select(Request([], [], by=keys))
    shared_labels([*moments.items(), *(("keys", key) for key in selection.keys)], 0, states.ndim - 1, {})
    x_kind = "numbers" if states[..., N].any() else None  # The moments of no rows merge with any kind of x.
    if keys is None:
        return StateTable(
            states, (), Metadata(x_kind, axis=0 if states.ndim > 1 else None, series_shape=states.shape[:-1])
        )
    states = np.atleast_2d(states)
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
