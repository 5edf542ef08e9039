"""Keys and labels that are Python objects, as JSON that keeps their type and every digit."""

import datetime
import decimal
import uuid
from collections.abc import Callable
from fractions import Fraction
from typing import Any

from .._columns.labels import family_of
from .._extras import require

_CFTIME_FIELDS = ("year", "month", "day", "hour", "minute", "second", "microsecond")


def _pandas() -> Any:
    return require("pandas", "reading these labels")


def _timestamp(text: str, zone: str | None) -> Any:
    instant = _pandas().Timestamp(text)
    return instant.tz_convert(zone) if zone else instant


# For each type's name: from a value to JSON, and back.
_TYPES: dict[str, tuple[Callable[[Any], Any], Callable[[Any], Any]]] = {
    "Decimal": (str, decimal.Decimal),
    "Fraction": (str, Fraction),
    "UUID": (str, uuid.UUID),
    "bytes": (bytes.hex, bytes.fromhex),
    "date": (str, datetime.date.fromisoformat),
    "time": (str, datetime.time.fromisoformat),
    "datetime": (str, datetime.datetime.fromisoformat),
    "tuple": (lambda items: [*map(to_json, items)], lambda items: tuple(map(from_json, items))),
    "Timestamp": (lambda t: [t.isoformat(), getattr(t.tz, "key", None)], lambda parts: _timestamp(*parts)),
    "Timedelta": (lambda span: span.isoformat(), lambda text: _pandas().Timedelta(text)),
    "Period": (lambda p: [p.ordinal, p.freqstr], lambda parts: _pandas().Period(ordinal=parts[0], freq=parts[1])),
    "Interval": (
        lambda interval: [to_json(interval.left), to_json(interval.right), interval.closed],
        lambda parts: _pandas().Interval(*map(from_json, parts)),
    ),
    "cftime": (
        lambda date: [date.calendar, *(getattr(date, field) for field in _CFTIME_FIELDS)],
        lambda parts: require("cftime", "reading these labels").datetime(*parts[1:], calendar=parts[0]),
    ),
}


def to_json(value: Any) -> Any:
    if value is None or isinstance(value, str | int | float):
        return value
    family = family_of(type(value))
    if family == "numbers" and hasattr(value, "dtype"):
        return value.item()
    kind = family if family == "cftime" else type(value).__name__
    if kind in ("NAType", "NaTType"):
        return None
    if kind not in _TYPES:
        raise TypeError(f"cannot save a key of type {kind}: use text, numbers or dates")
    return {kind: _TYPES[kind][0](value)}


def from_json(value: Any) -> Any:
    if not isinstance(value, dict):
        return value
    ((kind, content),) = value.items()
    return _TYPES[kind][1](content)
