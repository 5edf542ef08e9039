"""The cuts of windows whose extent follows the calendar, and so differs from row to row."""

from math import inf

import numpy as np
from numpy.typing import NDArray

from .._compile.decorators import inline, kernel
from .._compile.memory import exact_fma, scratch
from .._compile.structs import struct_at
from .months import Months
from .strips import STRIP, Job
from .times import TIMES_BUFFER, Time, elapsed, minus, read_times, time_at

_SECOND = 1e9
_FARTHEST = 2.0**60  # In seconds.


@inline
def whole_seconds(time: Time) -> int:
    """Rounded down, exactly. A time that is missing or absurd gives 0."""
    seconds = np.floor(time.high / _SECOND)
    seconds += np.floor((exact_fma(-seconds, _SECOND, time.high) + time.low) / _SECOND)
    return int(seconds) if abs(seconds) < _FARTHEST else 0


@inline
def cut_before(time: Time, seconds: int, rest: Time, latest: Time) -> Time:
    """So many seconds and the `rest` before `time`, but not before the `latest` cut.

    Going back a month from 23:00 on 30 March and from 01:00 on 31 March gives times in falling order. As in Polars, a
    row that has left does not return.
    """
    high = seconds * _SECOND
    cut = minus(minus(time, Time(high, exact_fma(seconds, _SECOND, -high))), rest)
    return latest if elapsed(cut, latest) > 0.0 else cut


@kernel
def read_seconds(job: NDArray, out: NDArray) -> None:
    """The `whole_seconds` of each position of a `Job`."""
    buffer = scratch(TIMES_BUFFER, np.float64)
    for first in range(0, len(out), STRIP):
        count = min(STRIP, len(out) - first)
        times = read_times(struct_at(Job, job, 0), first, count, buffer)
        for i in range(count):
            out[first + i] = whole_seconds(time_at(times, i))


@kernel
def write_cuts(job: NDArray, bounds: NDArray, seconds_back: NDArray, rest: Time, out: NDArray) -> None:
    """out[:, position] = its cut, in the groups that `bounds` divides the positions into."""
    buffer = scratch(TIMES_BUFFER, np.float64)
    for group in range(len(bounds) - 1):
        cut = Time(-inf, 0.0)
        for first in range(bounds[group], bounds[group + 1], STRIP):
            count = min(STRIP, bounds[group + 1] - first)
            times = read_times(struct_at(Job, job, 0), first, count, buffer)
            for i in range(count):
                cut = cut_before(time_at(times, i), seconds_back[first + i], rest, cut)
                out[0, first + i], out[1, first + i] = cut


@kernel
def _write_seconds(high: NDArray, low: NDArray, out: NDArray) -> None:
    for i in range(len(out)):
        out[i] = whole_seconds(Time(high[i], low[i]))


def seconds_back(months: Months, high: NDArray, low: NDArray | None) -> NDArray:
    """How far the months reach from each of these times, which are in nanoseconds."""
    seconds = np.empty(high.size, np.int64)
    _write_seconds(high.ravel(), np.zeros(high.size) if low is None else low.ravel(), seconds)
    return months.seconds_back(seconds)
