"""The column `on`: reading it by position, and comparing its values exactly.

Its values are called times, also where they are numbers. A window's *cut* is the time at which it starts.
"""

from math import inf
from typing import NamedTuple

import numpy as np

from .._columns.reading import ColumnStruct, RowRange, item, read, row_at
from .._compile.decorators import inline, routine
from .._compile.lanes import WIDTH, Real, Truth, bits, first_lanes, load_first, repeat, store, where
from .._compile.memory import Pointer, address, advance, out_of_line, scratch, to_int
from .._compile.structs import struct_at
from .._math.state import fast_two_sum
from .strips import ONE_LANE, Job

IN_ORDER = 1 << 62  # In place of the first row whose time is out of order: there is none.
TIMES_BUFFER = 2 * ONE_LANE  # Floats for `read_times`.


class Time(NamedTuple):
    """The nearest float, and the remainder. Together they hold any 64-bit integer."""

    high: Real
    low: Real


class Times(NamedTuple):
    high: Pointer
    low: Pointer  # Null if all are 0.


@routine
def read_times(job: Job, first: int, count: int, buffer: Pointer) -> Times:
    out_of_line()
    rows = RowRange(0, first, count, job.order, False)
    block = read(struct_at(ColumnStruct, job.on, 0), rows, buffer, advance(buffer, ONE_LANE), 8)
    return Times(block.values, block.low)


@inline
def time_at(times: Times, index: int) -> Time:
    return Time(times.high[index], item(times.low, index, 0.0))


@inline
def skip_times(times: Times, count: int) -> Times:
    return Times(advance(times.high, count), advance(times.low, count) if address(times.low) else times.low)


@inline
def times_in_lanes(times: Times, index: int, count: int) -> Time:
    low = load_first(times.low, index, count) if address(times.low) else repeat(0.0)
    return Time(load_first(times.high, index, count), low)


@inline
def elapsed(start: Time, end: Time) -> Real:
    """Its sign is exact."""
    return (end.high - start.high) + (end.low - start.low)


@inline
def minus(time: Time, extent: Time) -> Time:
    """By Knuth's two-sum, which finds what rounding lost. The result is -inf where it overflows."""
    high = time.high - extent.high
    taken = high - time.high
    lost = (time.high - (high - taken)) - (extent.high + taken)
    nearest, low = fast_two_sum(high, lost + (time.low - extent.low))
    return Time(where(high > -inf, nearest, -inf), where(high > -inf, low, 0.0))


@inline
def is_past(time: Time, cut: Time, inclusive: bool) -> Truth:
    gap = elapsed(cut, time)
    return gap >= 0.0 if inclusive else gap > 0.0


@inline
def count_expired(old: Times, old_count: int, cuts: Times, cut_count: int, inclusive: bool, out: Pointer) -> None:
    """out[i] = how many of the `old` times are not past cuts[i].

    This is a merge of two sorted lists. It takes eight cuts at once, as each cut would cost a mispredicted branch.
    """
    expired = 0
    for i in range(0, cut_count, WIDTH):
        eight_cuts = times_in_lanes(cuts, i, cut_count - i)
        counts = repeat(expired)
        while expired < old_count:
            gone = ~is_past(time_at(old, expired), eight_cuts, inclusive) & first_lanes(cut_count - i)
            if not bits(gone):
                break
            counts = where(gone, counts + 1.0, counts)
            expired += 1
        store(out, i, counts)


@inline
def first_past(job: Job, first: int, last: int, cut: Time, inclusive: bool) -> int:
    """The first position in first..last whose time is past `cut`, or `last`.

    It is a galloping search back from `last`, so a short window costs few probes.
    """
    buffer = scratch(TIMES_BUFFER, np.float64)
    jump = 1
    while first < last:
        probe = last - jump if 2 * jump < last - first else (first + last) >> 1
        if is_past(time_at(read_times(job, probe, to_int(1), buffer), 0), cut, inclusive):
            last = probe
        else:
            first = probe + 1
        if jump < last - first:
            jump *= 4
    return last


@inline
def first_disorder(job: Job, times: Times, first: int, count: int) -> int:
    """The first row at positions first..first + count whose time is missing, infinite or falls; or IN_ORDER."""
    previous = time_at(times, 0)
    for i in range(count):
        time = time_at(times, i)
        if not (elapsed(previous, time) >= 0.0 and abs(time.high) < inf):
            return row_at(job.order, first + i)
        previous = time
    return IN_ORDER
