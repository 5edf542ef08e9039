"""Where a line reaches a value."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._columns.calendars import to_cftime
from .._math import finish
from .._math.state import State, empty_state
from .._reduce.rows import real_array
from .._states.model import Model
from .evaluation import statistics

_MOST_TICKS = 9.2e18  # Just inside int64.
_TIME_KINDS = {"dates": "M8", "durations": "m8"}


def _as_times(high: NDArray, low: NDArray, kind: str) -> Any:
    """high + low nanoseconds, in microseconds if some are too far from 1970 for nanoseconds."""
    reach = np.maximum(np.maximum(abs(high), abs(low)), abs(high + low))
    tick, unit = (1000, "us") if ((reach >= _MOST_TICKS) & (reach < 1000 * _MOST_TICKS)).any() else (1, "ns")
    valid = reach < _MOST_TICKS * tick
    # Rounding `whole` to 2¹³ ticks leaves it few enough bits for an exact product with `tick`.
    whole = np.where(valid, np.trunc(high / tick / 2**13) * 2**13, 0)
    rest = np.where(valid, np.rint(((high - whole * tick) + low) / tick), 0)
    ticks = np.where(valid, whole.astype(np.int64) + rest.astype(np.int64), np.iinfo(np.int64).min)
    return ticks.astype(f"{kind}[{unit}]")[()]


def crossing(model: Model, y: Any) -> Any:
    target = real_array(y, "y")
    centre = State(*np.moveaxis(model.table.states, -1, 0)) if model.options.intercept else empty_state(0.0)
    slope, kind = statistics(model, [finish.SLOPE], unit=1.0)[0], model.table.metadata.x_kind
    with np.errstate(all="ignore"):
        rise = (target - centre.y) - centre.y_low
        step = np.where(slope == 0, np.nan, rise / slope) + centre.x_low
        if kind not in _TIME_KINDS:
            return centre.x + step
        times = _as_times(np.asarray(centre.x), step, _TIME_KINDS[kind])
    calendar = model.table.metadata.calendar
    return to_cftime(times, calendar) if calendar else times
