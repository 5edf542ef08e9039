"""The calendars of climate models, through cftime. Their dates count from 1970-01-01 in the calendar itself."""

import datetime
import re
from fractions import Fraction
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._extras import require
from .column import NANOSECONDS

DAY = NANOSECONDS["D"]
MEAN_YEAR = Fraction(1461, 4) * DAY  # 365.25 days.

_DAYS_IN_A_YEAR = {"360_day": 360, "noleap": 365, "all_leap": 366}
_REAL_CALENDARS = ("standard", "proleptic_gregorian")  # Their dates are the same instants as NumPy's.
_SINCE_1970 = "microseconds since 1970-01-01"
_ISO_DATE = re.compile(r"(\d{4})(?:-(\d\d)(?:-(\d\d)(?:[T ](.+))?)?)?")
_BASIC_DATE = re.compile(r"(\d{4})(\d\d)(\d\d)(?:T(.+))?")


def year_length(calendar: str | None) -> Fraction:
    """In nanoseconds."""
    return Fraction(_DAYS_IN_A_YEAR[calendar] * DAY) if calendar in _DAYS_IN_A_YEAR else MEAN_YEAR


def from_cftime(dates: NDArray) -> tuple[NDArray, str | None]:
    """cftime's dates as datetime64, and their calendar unless it is the real one."""
    calendars = sorted({date.calendar for date in dates})
    if len(calendars) > 1:
        raise ValueError(f"one column mixes the calendars {' and '.join(calendars)}")
    counts = require("cftime", "reading its dates").date2num(dates, _SINCE_1970, calendars[0])
    return np.asarray(counts, np.int64).view("M8[us]"), None if calendars[0] in _REAL_CALENDARS else calendars[0]


def to_cftime(dates: Any, calendar: str) -> Any:
    """The reverse, with None for NaT."""
    dates = np.asarray(dates)
    present = ~np.isnat(dates)
    counts = dates[present].astype("M8[us]").view(np.int64)
    result = np.full(dates.shape, None)
    result[present] = require("cftime", "this calendar").num2date(counts, _SINCE_1970, calendar)
    return result[()]


def parse_in_calendar(text: str, calendar: str) -> Any:
    """An ISO date, which may be one that only this calendar has, such as the 30th of February."""
    # cftime alone would take "24-01-11" to be in the year 24, and skip whatever it cannot read.
    parts = _ISO_DATE.fullmatch(text.strip()) or _BASIC_DATE.fullmatch(text.strip())
    if not parts:
        raise ValueError(f'{text!r} is not an ISO date, such as "2024-01-30" or "2024-01-30T12:00"')
    year, month, day, clock = parts.groups()
    start = f"{year}-{month or 1}-{day or 1} {datetime.time.fromisoformat(clock or '00')}"
    return require("cftime", "this calendar").num2date(0, f"days since {start}", calendar)
