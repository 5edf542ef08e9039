"""Python objects, as lists and object arrays hold them, to typed arrays with every digit."""

import datetime
import decimal
import numbers
import re
import sys
from fractions import Fraction
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .column import PAIR
from .labels import Labels, common_dtype, family_of, objects
from .libraries import library_of

_NULL_TYPES = {"NoneType", "NAType", "NaTType", "MaskedConstant"}
_ENDS_IN_ZONE = re.compile(r"\d[T ].*(Z|[+-]\d\d(:?\d\d)?)$")
_NUMPY_DATE = re.compile(r"\d{4}(-\d\d(-\d\d([T ].*)?)?)?|NaT")
_LARGEST = sys.float_info.max
_MAY_BE_NAN = (float, np.floating, decimal.Decimal, np.datetime64, np.timedelta64)


def is_null(value: object) -> bool:
    """Whether this is None, or the NA, NaT or masked of a library."""
    return type(value).__name__ in _NULL_TYPES


def unwrapped_scalar(value: Any) -> Any:
    """What a PyArrow scalar or an array of no dimensions holds. Any other single value is left as it is."""
    if library_of(value) == "pyarrow":
        return value.as_py()
    if library_of(value) == "dask":
        value = value.compute()
    if isinstance(value, np.ma.MaskedArray) and value.mask:
        return None
    return np.asarray(value)[()] if hasattr(value, "shape") else value


def zone_name(zone: datetime.tzinfo | None) -> str | None:
    """The zone's IANA name. Instants are stored in UTC, so a zone with no name is shown as that."""
    return None if zone is None else getattr(zone, "key", None) or getattr(zone, "zone", None) or "UTC"


def _instant(value: Any) -> Any:
    if hasattr(value, "start_time"):  # A pandas Period.
        value = value.start_time
    if hasattr(value, "asm8"):  # pandas' own types, which may hold nanoseconds.
        return value.asm8
    if getattr(value, "tzinfo", None):
        return np.datetime64(value.replace(tzinfo=None)) - np.timedelta64(value.utcoffset())
    return np.timedelta64(value) if isinstance(value, datetime.timedelta | np.timedelta64) else np.datetime64(value)


def _times(items: list[Any]) -> NDArray:
    """NumPy would take the finest resolution among them, and let distant dates wrap around."""
    instants = [_instant(item) for item in items]
    dtypes = dict.fromkeys(instant.dtype for instant in instants)
    if len(dtypes) == 1:
        return np.array(instants)
    return np.array(instants, common_dtype([np.array([i for i in instants if i.dtype == d]) for d in dtypes]))


def parsed_date(value: Any) -> Any:
    """An ISO string as a date, which has a zone if the string ends in one. Anything else is left as it is."""
    if not isinstance(value, str):
        return value
    text = value.strip()
    try:
        # NumPy keeps nanoseconds, but would take "20240111" or "24-01-11" to begin with a year of that many digits.
        if _NUMPY_DATE.fullmatch(text) and not _ENDS_IN_ZONE.search(text):
            return np.datetime64(text)
        return datetime.datetime.fromisoformat(text)
    except ValueError:
        raise ValueError(f'{value!r} is not an ISO date, such as "2024-01-31" or "2024-01-31T12:00+01:00"') from None


def _plain_number(value: Any) -> Any:
    if not isinstance(value, np.longdouble):
        return value.item()
    return float(value) if float(value) == value else Fraction(*value.as_integer_ratio())


def _numbers(values: list[Any], kinds: set[type]) -> NDArray:
    if all(issubclass(kind, bool | np.bool_) for kind in kinds):
        return np.array(values, bool)
    if all(issubclass(kind, float | np.float32 | np.float16) for kind in kinds):
        return np.array(values, np.float64)
    values = [_plain_number(value) if isinstance(value, np.generic) else value for value in values]
    if all(issubclass(kind, numbers.Integral) for kind in kinds):
        for dtype in (np.int64, np.uint64):
            if np.iinfo(dtype).min <= min(values) and max(values) <= np.iinfo(dtype).max:
                return np.array(values, dtype)
    elif all(isinstance(value, float) or (isinstance(value, int) and abs(value) <= 2**53) for value in values):
        return np.array(values, np.float64)
    return objects(values)


def typed(items: list[Any]) -> Labels:
    """The narrowest exact array of `items`, with None, NaN, NA, NaT and masked marked as missing."""
    kinds = set(map(type, items))
    missing = None
    present = items
    nulls = {kind for kind in kinds if kind.__name__ in _NULL_TYPES}
    if nulls or any(issubclass(kind, _MAY_BE_NAN) for kind in kinds):
        flags = [type(item) in nulls or item != item for item in items]
        if any(flags):
            missing = np.array(flags, bool)
            present = [item for item, flag in zip(items, flags) if not flag]
            kinds = set(map(type, present))
    families = sorted({family_of(kind) for kind in kinds})
    if len(families) > 1:
        raise MixedTypesError(f"one column mixes {' and '.join(families)}")
    zone = None
    if families == ["numbers"]:
        values = _numbers(present, kinds)
    elif families in (["dates"], ["durations"]):
        zones = {zone_name(getattr(item, "tzinfo", None)) for item in present}
        if None in zones and len(zones) > 1:
            raise ValueError("one column mixes dates with and without a time zone")
        values = _times(present)
        zone = zones.pop() if len(zones) == 1 else "UTC"
    else:
        values = objects(present) if present else np.zeros(0)
    if missing is None:
        return Labels(values, None, zone)
    filled = np.zeros(len(items), values.dtype)
    filled[~missing] = values
    return Labels(filled, missing, zone)


class MixedTypesError(TypeError, ValueError):
    """Text among numbers is a wrong type as y, and a wrong value among keys."""


def pairs(values: NDArray) -> NDArray:
    """Long integers, decimals and fractions, each as a float and its remainder."""
    result = np.zeros(values.shape, PAIR)
    for index, value in np.ndenumerate(values):
        if family_of(type(value)) != "numbers":
            raise TypeError(f"expected real numbers, found {type(value).__name__}")
        if abs(value) > _LARGEST and abs(value) != np.inf:
            raise ValueError("a number is out of range for float64 (beyond about 1e308): rescale it")
        high = float(value)
        result[index] = (high, float(Fraction(*value.as_integer_ratio()) - Fraction(high)) if np.isfinite(high) else 0)
    return result
