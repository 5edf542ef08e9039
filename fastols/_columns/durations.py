"""Durations as users write them, in nanoseconds."""

import datetime
import re
from fractions import Fraction
from typing import Any, NamedTuple

import numpy as np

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
_UNITS: dict[str, Any] = {word: NANOSECONDS[unit] for unit, words in _SPELLINGS.items() for word in words.split()}
_UNITS |= dict.fromkeys(("y", "yr", "year"), _UNITS["day"] * 1461 // 4)
_UNITS |= {"decade": 10 * _UNITS["year"], "century": 100 * _UNITS["year"]}
_TERM = re.compile(r"\s*(\d+\.?\d*|\.\d+)?\s*([a-zµ]+)\s*")


class Duration(NamedTuple):
    nanoseconds: Fraction
    text: str


SECOND = Duration(Fraction(10**9), "second")


def is_duration(value: object) -> bool:
    return isinstance(value, str | datetime.timedelta | np.timedelta64)


def _parse(text: str, name: str) -> Fraction:
    total, position, lowered = Fraction(0), 0, text.lower()
    while position < len(lowered) or not position:
        term = _TERM.match(lowered, position)
        word = term[2] if term else ""
        if word in ("m", "mo", "month", "months"):
            raise ValueError(f'{name}={text!r} is ambiguous or has no fixed length: write "min" or "30d"')
        unit = _UNITS.get(word) or (_UNITS.get(word.removesuffix("s")) if len(word) > 2 else None)
        if not term or not unit:
            raise ValueError(f'{name}={text!r} is not a duration: write, say, "90s", "5min", "1h", "7d" or "year"')
        total, position = total + Fraction(term[1] or 1) * unit, term.end()
    return total


def as_duration(value: Any, name: str) -> Duration:
    if isinstance(value, str):
        nanoseconds = _parse(value, name)
    elif is_duration(value):
        ticks = np.timedelta64(getattr(value, "asm8", value))
        unit, count = np.datetime_data(ticks.dtype)
        if unit in ("M", "generic"):
            raise ValueError(f'{name}={value!r} has no fixed length: write "30d", say')
        nanoseconds = Fraction(
            int(ticks.astype(np.int64)) * count * (_UNITS["year"] if unit == "Y" else NANOSECONDS[unit])
        )
    else:
        raise TypeError(f'{name} must be a timedelta or a string such as "1h", found {value!r}')
    if nanoseconds <= 0:
        raise ValueError(f"{name} must be positive, found {value!r}")
    return Duration(nanoseconds, str(value))
