"""Durations as users write them."""

import datetime
import re
from collections.abc import Iterator
from fractions import Fraction
from typing import Any, NamedTuple

import numpy as np

from .calendars import DAY, MEAN_YEAR
from .column import NANOSECONDS

_SPELLINGS = {
    "ns": "ns nanosecond",
    "us": "us µs microsecond",
    "ms": "ms millisecond",
    "s": "s sec second",
    "m": "min minute",
    "h": "h hr hour",
    "D": "d day",
    "W": "w week",
}
_FIXED_UNITS = {word: NANOSECONDS[unit] for unit, words in _SPELLINGS.items() for word in words.split()}
_MONTHS_IN = {
    "mo": 1, "month": 1, "q": 3, "quarter": 3, "y": 12, "yr": 12, "year": 12, "decade": 120, "century": 1200,
}  # fmt: skip
_TERM = re.compile(r"\s*(\d+\.?\d*|\.\d+)?\s*([A-Za-zµ]+)\s*")
# To some libraries these are minutes and milliseconds, and to pandas they are months.
_AMBIGUOUS = re.compile(r"m|M[sSeE]?")


class Duration(NamedTuple):
    """`nanoseconds` includes the `years`, at their mean length. Calendar `months` come on top of it."""

    nanoseconds: Fraction
    text: str
    years: Fraction = Fraction(0)
    months: int = 0
    days: int = 0  # Beside months, the whole days and weeks among the nanoseconds. They follow the clock's changes.

    def length(self, year: Fraction) -> Fraction:
        """In nanoseconds, in a calendar whose years have this many."""
        return self.nanoseconds + self.years * (year - MEAN_YEAR)


SECOND = Duration(Fraction(10**9), "second")


def is_duration(value: object) -> bool:
    return isinstance(value, str | datetime.timedelta | np.timedelta64)


def _terms(text: str, name: str, calendar: bool) -> Iterator[tuple[Fraction, str]]:
    """Each count with its unit, which is a key of _FIXED_UNITS or _MONTHS_IN."""
    position = 0
    while position < len(text) or not position:
        term = _TERM.match(text, position)
        word = term[2] if term else ""
        if _AMBIGUOUS.fullmatch(word):
            month = "1mo" if calendar else "30.4375d"
            raise ValueError(
                f'{name}={text!r} is ambiguous: write "ms" for milliseconds, "min" for minutes, "{month}" for a month'
            )
        unit = word.lower()
        if len(unit) > 2:
            unit = unit.removesuffix("s")
        if not term or (unit not in _FIXED_UNITS and unit not in _MONTHS_IN):
            raise ValueError(f'{name}={text!r} is not a duration: write, say, "90s", "5min", "1h", "7d" or "year"')
        yield Fraction(term[1] or 1), unit
        position = term.end()


def _term_of(value: Any, name: str) -> tuple[Fraction, str]:
    ticks = np.timedelta64(getattr(value, "asm8", value))
    unit, step = np.datetime_data(ticks.dtype)
    count = Fraction(int(ticks.astype(np.int64)) * step)
    if unit == "generic":
        raise ValueError(f'{name}={value!r} has no unit: write "30d", say')
    if unit in ("Y", "M"):
        return count, "year" if unit == "Y" else "month"
    return count * NANOSECONDS[unit], "ns"


def as_duration(value: Any, name: str, calendar: bool = False) -> Duration:
    """With `calendar`, years and months are counted as months. Without, a year has its mean length."""
    if not is_duration(value):
        raise TypeError(f'{name} must be a timedelta or a string such as "1h", found {value!r}')
    terms = list(_terms(value, name, calendar)) if isinstance(value, str) else [_term_of(value, name)]
    fixed = sum((count * _FIXED_UNITS.get(unit, 0) for count, unit in terms), Fraction(0))
    months = sum((count * _MONTHS_IN.get(unit, 0) for count, unit in terms), Fraction(0))
    mean_length = fixed + months / 12 * MEAN_YEAR
    if mean_length <= 0:
        raise ValueError(f"{name} must be positive, found {value!r}")
    in_days = f'"{float(mean_length / DAY):.10g}d"'
    if calendar:
        if months.denominator != 1:
            raise ValueError(f"{name}={value!r} is not a whole number of months: write it in days, as {in_days}")
        days = sum(count * _FIXED_UNITS[unit] // DAY for count, unit in terms if _FIXED_UNITS.get(unit, 0) >= DAY)
        return Duration(fixed, str(value), months=int(months), days=days if months else 0)
    if any(0 < _MONTHS_IN.get(unit, 0) < 12 for _, unit in terms):
        raise ValueError(f"{name}={value!r} has no fixed length, as months differ: for their mean, write {in_days}")
    return Duration(mean_length, str(value), years=months / 12)
