"""What the options of `rolling`, `expanding`, `ewm` and `Online` mean: which rows a fit holds, and what they weigh."""

import datetime
import math
import numbers
import sys
from collections.abc import Iterable
from fractions import Fraction
from typing import Any, NamedTuple

import numpy as np

from .._columns.calendars import DAY, year_length
from .._columns.column import Column
from .._columns.durations import as_duration, is_duration
from .._columns.options import flag, one_of, whole_number
from .._results.fields import P_VALUES
from .months import Months, zone_named
from .moving import Decay, RowWindow, TimeWindow, Window

ALL_ROWS = 1 << 62
INFERENCE = {
    "slope_stderr",
    "intercept_stderr",
    *P_VALUES,
    *P_VALUES.values(),
    "f",
    "f_pvalue",
    "df",
    "sigma",
    "adj_r2",
}


class Clock(NamedTuple):
    """What a column holds."""

    kind: str = "numbers"  # Or "dates" or "durations".
    zone: datetime.tzinfo | None = None
    calendar: str | None = None


def clock_of(column: Column, given: Any) -> Clock:
    """A column knows only its zone's name, which a fixed offset lacks. So the zone that was `given` comes first."""
    if not column.zone:
        return Clock({"M": "dates", "m": "durations"}.get(column.dtype.kind, "numbers"), None, column.calendar)
    zone = getattr(getattr(given, "dtype", None), "tz", None)
    if isinstance(given, list | tuple):
        zone = getattr(given[0], "tzinfo", None)
        if any(getattr(item, "tzinfo", zone) != zone for item in given):
            zone = None
    return Clock("dates", zone if isinstance(zone, datetime.tzinfo) else zone_named(column.zone))


class Definition(NamedTuple):
    window: Window  # If there is a `duration`, `window_on` has the last word.
    min_periods: int
    option: str | None = None  # The option that is measured in `on`, if any.
    duration: Any = None  # Its value, if that is a duration.

    def window_on(self, clock: Clock) -> Window:
        """The window, for an `on` that holds this. Months and years depend on its calendar."""
        if (self.duration is None) != (clock.kind == "numbers"):
            found = "dates or durations"
            fix = "give a duration instead"
            if clock.kind == "numbers":
                found = "numbers"
                fix = f"give {'width' if self.option == 'window' else self.option} as a number"
            raise ValueError(f"{self.option} doesn't suit an on of {found}: {fix}")
        if self.duration is None:
            return self.window
        if isinstance(self.window, Decay):
            return _halving(as_duration(self.duration, "halflife").length(year_length(clock.calendar)))
        duration = as_duration(self.duration, "window", calendar=clock.kind == "dates")
        months = Months(duration.months, duration.days, clock.zone, clock.calendar) if duration.months else None
        extent = duration.nanoseconds - (duration.days * DAY if months else 0)
        return self.window._replace(extent=extent, months=months)  # type: ignore[call-arg]

    def refuse_inference(self, names: Iterable[str], call: str) -> None:
        if isinstance(self.window, Decay) and (refused := [name for name in names if name in INFERENCE]):
            raise ValueError(f"{call} gives no {', '.join(refused)}: decay weights don't justify inference")


def _positive(name: str, value: Any) -> Fraction:
    number: Any = 0
    if isinstance(value, numbers.Real) and not isinstance(value, bool | np.timedelta64):
        number = int(value) if isinstance(value, np.integer) else value
        number = float(number) if isinstance(number, np.floating) else number
    if not 0 < number <= sys.float_info.max:
        raise ValueError(f"{name} must be a positive, finite number, found {value!r}")
    return Fraction(number)


def _least_rows(min_periods: Any, default: int) -> int:
    return default if min_periods is None else whole_number("min_periods", min_periods, 0)


def _halving(halflife: Fraction) -> Decay:
    return Decay(max(-math.log(2) / halflife, -sys.float_info.max))  # Finite, so that rows which tie have a weight.


def sliding(window: Any, width: Any, has_on: bool, min_periods: Any, closed: Any, center: Any) -> Definition:
    left = one_of("closed", closed, ("right", "left")) == "left"
    center = flag("center", center)
    if (window is None) == (width is None):
        raise ValueError("give either window (rows or a duration) or width (in the units of a numeric on)")
    if width is None and not is_duration(window):
        length = whole_number("window", window, 1)
        if has_on:
            raise ValueError(f"window={length} counts rows, so it takes no on=: give a duration, or width={length}")
        least = _least_rows(min_periods, length)
        if least > length:
            raise ValueError(f"min_periods={min_periods} is more than window={length}")
        if center and left:
            raise ValueError('closed="left" uses only the past, but center=True reaches into the future: choose one')
        rows_ahead = (length - 1) // 2 if center else 0
        return Definition(RowWindow(length, rows_ahead - left), least)
    if center:
        raise ValueError("center=True needs a window that counts rows")
    if width is None:
        extent = as_duration(window, "window", calendar=True).nanoseconds
        return Definition(TimeWindow(extent, left), _least_rows(min_periods, 2), "window", window)
    if not has_on:
        raise ValueError("width is in the units of on: pass on= too, such as on=x")
    return Definition(TimeWindow(_positive("width", width), left), _least_rows(min_periods, 2), "width")


def growing(min_periods: Any) -> Definition:
    return Definition(RowWindow(ALL_ROWS, 0), _least_rows(min_periods, 2))


def decaying(halflife: Any, span: Any, alpha: Any, has_on: bool, min_periods: Any) -> Definition:
    if (halflife is not None) + (span is not None) + (alpha is not None) != 1:
        raise ValueError("give exactly one of halflife, span and alpha")
    least = _least_rows(min_periods, 2)
    if is_duration(halflife):
        return Definition(_halving(as_duration(halflife, "halflife").nanoseconds), least, "halflife", halflife)
    if halflife is not None:
        return Definition(_halving(_positive("halflife", halflife)), least, "halflife" if has_on else None)
    if has_on:
        raise ValueError("span and alpha decay by rows, so they take no on=: give halflife instead")
    share = _positive("alpha", alpha) if span is None else 2 / (_positive("span", span) + 1)
    if share > 1:
        raise ValueError(
            f"alpha must be at most 1, found {alpha}" if span is None else f"span must be at least 1, found {span}"
        )
    return Definition(Decay(math.log1p(-share) if share < 1 else -math.inf), least)
