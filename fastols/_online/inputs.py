"""What users push, as floats with their remainders. Dates and durations become nanoseconds."""

import datetime
from collections.abc import Callable
from fractions import Fraction
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .._columns.column import NANOSECONDS, Column
from .._columns.convert import as_column, as_values
from .._columns.described import Described
from .._columns.libraries import is_scalar, library_of
from .._columns.scalars import is_null, unwrapped_scalar
from .._columns.tables import is_frame, known_names
from .._windows.definitions import Clock, clock_of
from .copying import copy_rows

NUMBERS = Clock()
_FLOAT = np.dtype(np.float64)
_DATES = Clock("dates")
_DURATIONS = Clock("durations")
_EPOCH = datetime.datetime(1970, 1, 1)
_UTC_EPOCH = _EPOCH.replace(tzinfo=datetime.UTC)

# The nearest float, the remainder, and what they stand for. A missing value stands for nothing.
Scalar = tuple[float, float, Clock | None]
MISSING: Scalar = (np.nan, 0.0, None)


class Floats(NamedTuple):
    """Contiguous, of shape (rows, series). Either may be 1, to broadcast."""

    high: Any = None
    low: Any = None  # None where all are 0.


ABSENT = Floats()


class Chunk(NamedTuple):
    """Rows for `kernels.extend_one` and `extend_many`. Without x, rows are counted; without weights, they weigh 1."""

    x: NDArray | None
    x_low: NDArray | None
    y: NDArray | None
    y_low: NDArray | None
    weights: NDArray | None
    on: NDArray | None
    on_low: NDArray | None
    seconds_back: NDArray | None  # How far a window's months reach from each row.


def out_of_order(place: str) -> ValueError:
    return ValueError(f"on must be present, finite and never decrease, but {place} breaks that")


def _exactly(value: int | Fraction, clock: Clock) -> Scalar:
    try:
        high = float(value)
    except OverflowError:
        raise ValueError("a number is out of range for float64 (beyond about 1e308): rescale it") from None
    return high, float(value - (int(high) if type(value) is int else Fraction(high))), clock


def _real(value: Any) -> Scalar:
    return (float(value), 0.0, NUMBERS) if value == value else MISSING


def _integer(value: Any) -> Scalar:
    return _exactly(int(value), NUMBERS)


def _nanoseconds(delta: datetime.timedelta) -> int:
    return ((delta.days * 86_400 + delta.seconds) * 10**6 + delta.microseconds) * 1000


def _datetime(value: datetime.datetime) -> Scalar:
    if value.tzinfo is None:
        return _exactly(_nanoseconds(value - _EPOCH), _DATES)
    return _exactly(_nanoseconds(value - _UTC_EPOCH), Clock("dates", value.tzinfo))


def _ticks(value: Any, clock: Clock | None = None) -> Scalar:
    unit, step = np.datetime_data(value.dtype)
    if unit not in NANOSECONDS:
        return _any_scalar(value)
    ticks = int(value.view(np.int64))
    if ticks == -(1 << 63):
        return MISSING
    return _exactly(ticks * step * NANOSECONDS[unit], clock or (_DATES if value.dtype.kind == "M" else _DURATIONS))


def _any_scalar(value: Any) -> Scalar:
    if is_null(value):
        return MISSING
    if library_of(value) == "pandas" and isinstance(value, datetime.datetime):
        return _ticks(value.asm8, Clock("dates", value.tzinfo))  # type: ignore[attr-defined]
    values = [value]
    column = column_of(values, "a value")
    high, low = floats_of(column, 0, 1)
    return MISSING if np.isnan(high) else (high.item(), 0.0 if low is None else low.item(), clock_of(column, values))


# Reading a value as a column of one takes a hundred times as long as a push, so the usual types are read here.
_READERS: dict[type, Callable[[Any], Scalar]] = {
    **dict.fromkeys((float, np.float64, np.float32), _real),
    **dict.fromkeys((int, bool, np.int64, np.int32, np.uint64), _integer),
    **dict.fromkeys((np.datetime64, np.timedelta64), _ticks),
    datetime.datetime: _datetime,
    datetime.date: lambda value: _exactly(_nanoseconds(value - _EPOCH.date()), _DATES),
    datetime.timedelta: lambda value: _exactly(_nanoseconds(value), _DURATIONS),
    type(None): lambda value: MISSING,
}


def is_single(value: Any) -> bool:
    if type(value) is np.ndarray:
        return not value.ndim
    return type(value) in _READERS or isinstance(value, datetime.date) or is_scalar(value)


def scalar_of(value: Any, name: str) -> Scalar:
    if reader := _READERS.get(type(value)):
        return reader(value)
    if isinstance(value, str | bytes):
        raise TypeError(f"{name} must be a number, a date or a duration, found the text {value!r}")
    if not is_single(value):
        raise ValueError(
            f"{name} must be a single value, found a {type(value).__name__}. Online takes one predictor: use "
            "extend for many rows, and Online(series=...) for many series"
        )
    return _any_scalar(unwrapped_scalar(value))


def column_of(values: Any, name: str) -> Column:
    column = as_column(as_values(values))
    if column is None:
        raise TypeError(f"{name} must hold numbers, dates or durations, found text or categories")
    return column


def floats_of(column: Column, first: int, last: int) -> Floats:
    """A copy of rows first..last."""
    high = np.empty((last - first, int(np.prod(column.shape[1:]))))
    low = np.empty(high.shape)
    described = Described(column)
    return Floats(high, low if copy_rows(described.words, first, high, low) else None)


def is_plain_row(value: Any, series: int) -> bool:
    return type(value) is np.ndarray and value.dtype == _FLOAT and value.shape == (series,)


def row_of(value: Any, name: str, series: int) -> tuple[Floats, Clock | None]:
    """One row of many series: a value for each, or one for all."""
    if is_plain_row(value, series):
        return Floats(np.ascontiguousarray(value)[None]), NUMBERS
    if is_single(value):
        high, low, clock = scalar_of(value, name)
        return Floats(np.array([[high]]), np.array([[low]]) if low else None), clock
    column = column_of(value, name)
    if column.shape != (series,):
        raise ValueError(f"{name} must have a value for each of the {series} series, found shape {column.shape}")
    return Floats(*(part if part is None else part.T for part in floats_of(column, 0, series))), clock_of(column, value)


def _series_labels(value: Any, ndim: int) -> list[Any] | None:
    """The labels along the last axis of a row (`ndim` 1) or of many (2), if it has any."""
    if type(value) is np.ndarray or type(value) is float:
        return None
    library = library_of(value)
    if ndim == 2 and is_frame(value):
        return list(known_names(value))
    if library == "pandas" and ndim == 1 and hasattr(value, "index"):
        return value.index.tolist()
    if library == "xarray" and value.ndim == ndim and value.dims[-1] in value.indexes:
        return value.indexes[value.dims[-1]].tolist()
    return None


def agreed_labels(labels: list[Any] | None, inputs: list[Any], ndim: int) -> list[Any] | None:
    """The series' labels: those known so far, or else the inputs' own. All must be the same."""
    for value in inputs:
        found = _series_labels(value, ndim)
        if found is None or len(found) == 1:  # A lone column's name is no label: it serves all series.
            continue
        if labels is None:
            labels = found
        elif found != labels:
            raise ValueError(
                "the series are labelled differently, in x and y or from row to row: put them in one order, or "
                "pass .to_numpy() to pair by position"
            )
    return labels
