"""Going back by calendar months, as Polars does: to the same day and time of day, or to a shorter month's last day.

Times here are whole seconds since 1970.
"""

import bisect
import datetime
import functools
import re
import zoneinfo
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

_DAY = 86_400
_COMMON_YEAR = [31, 28, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31]
_LEAP_YEAR = [31, 29, *_COMMON_YEAR[2:]]
# The lengths of the months from January 1970 on, until they repeat.
_MODEL_CALENDARS = {
    "360_day": [30],
    "noleap": _COMMON_YEAR,
    "all_leap": _LEAP_YEAR,
    "julian": _COMMON_YEAR * 2 + _LEAP_YEAR + _COMMON_YEAR,
}
_ZONED_DAYS = (-719_160, 2_932_890)  # Python's dates run from the year 1 to 9999. Beyond them, no clock changes.
_FIXED_OFFSET = re.compile(r"[+-]\d\d:?\d\d")
_FARTHEST = 1 << 40  # In months or days. No `on` spans more, and the seconds still fit 64 bits.


class Months(NamedTuple):
    """The part of a window that follows the calendar and the local clock."""

    months: int
    days: int
    zone: datetime.tzinfo | None = None
    calendar: str | None = None  # One of cftime's, or else the Gregorian.

    def seconds_back(self, times: NDArray) -> NDArray:
        """How far it reaches back from each of these times."""
        if self.zone is None or self.zone is datetime.UTC:
            return self._days_back(times // _DAY) * _DAY
        offsets = _offsets(times, self.zone)
        local = times + offsets
        local -= self._days_back(local // _DAY) * _DAY
        return times - (local - _offsets_of_local(local, offsets, self.zone))

    def _days_back(self, days: NDArray) -> NDArray:
        starts = _month_starts(self.calendar)
        cycle_months = len(starts) - 1
        cycle_days = starts[-1]
        day_in_cycle = days % cycle_days
        month = starts.searchsorted(day_in_cycle, "right") - 1
        cycles, earlier_month = np.divmod(month - min(self.months, _FARTHEST), cycle_months)
        earlier_day = np.minimum(starts[earlier_month] + (day_in_cycle - starts[month]), starts[earlier_month + 1] - 1)
        return day_in_cycle - (cycles * cycle_days + earlier_day) + min(self.days, _FARTHEST)


def zone_named(name: str) -> datetime.tzinfo:
    if name == "UTC":
        return datetime.UTC
    if _FIXED_OFFSET.fullmatch(name):
        return datetime.datetime.strptime(name, "%z").tzinfo  # type: ignore[return-value]
    return zoneinfo.ZoneInfo(name)


@functools.cache
def _month_starts(calendar: str | None) -> NDArray:
    """The first day of each month in one cycle of the calendar, and of the next cycle."""
    if calendar is None:
        return np.arange(400 * 12 + 1).astype("M8[M]").astype("M8[D]").view(np.int64)
    return np.cumsum([0, *_MODEL_CALENDARS[calendar]])


def _offset_at(time: int, zone: datetime.tzinfo) -> int:
    utc = datetime.datetime(1970, 1, 1, tzinfo=datetime.UTC) + datetime.timedelta(seconds=time)
    return int((utc.astimezone(zone).replace(tzinfo=datetime.UTC) - utc).total_seconds())


def _offsets(times: NDArray, zone: datetime.tzinfo) -> NDArray:
    """Local time less UTC. The zone is asked about each day that occurs, and a change within one is bisected."""
    days = np.clip(times // _DAY, *_ZONED_DAYS)
    changes: list[int] = []
    offsets: list[int] = []
    for day in np.unique(np.append(days[1:][days[1:] != days[:-1]], days[0])).tolist():
        start = day * _DAY
        offset = _offset_at(start, zone)
        if not offsets or offset != offsets[-1]:
            changes.append(start)
            offsets.append(offset)
        if (later_offset := _offset_at(start + _DAY, zone)) != offset:
            seconds = range(start, start + _DAY)
            changes.append(
                start + bisect.bisect(seconds, False, key=lambda time: _offset_at(time, zone) != offsets[-1])
            )
            offsets.append(later_offset)
    return np.array(offsets)[np.searchsorted(changes[1:], times, "right")]


def _offsets_of_local(local: NDArray, own: NDArray, zone: datetime.tzinfo) -> NDArray:
    """The offset of each local time. One that occurred twice keeps the row's `own`; one that was skipped, the other."""
    before = _offsets(local - _DAY, zone)
    after = _offsets(local + _DAY, zone)
    near = np.flatnonzero(before != after)
    if len(near):
        fits_before = _offsets(local[near] - before[near], zone) == before[near]
        fits_after = _offsets(local[near] - after[near], zone) == after[near]
        takes_after = np.where(fits_before == fits_after, (own[near] == after[near]) == fits_after, fits_after)
        before[near] = np.where(takes_after, after[near], before[near])
    return before
