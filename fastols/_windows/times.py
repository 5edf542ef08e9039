"""The column `on`: reading it in order, and comparing its values exactly."""

from math import inf

import numpy as np

from .._columns.reading import Block, ColumnStruct, RowRange, item, read, row_at
from .._compile.decorators import inline, routine
from .._compile.lanes import WIDTH, Truth, bits, first_lanes, load_first, repeat, store, where
from .._compile.memory import Pointer, address, advance, out_of_line, scratch, to_int
from .._compile.structs import struct_at
from .._math.state import fast_two_sum
from .strips import SPAN, Job

IN_ORDER = 1 << 62  # No row is out of order.
TIMES = 2 * (SPAN + 8)  # Floats in a buffer for `read_times`.
Time = tuple[float, float]  # The nearest float, and the remainder.


@routine
def read_times(job: Job, first: int, count: int, buffer: Pointer) -> Block:
    out_of_line()
    rows = RowRange(0, first, count, job.order, False)
    return read(struct_at(ColumnStruct, job.columns, 3), rows, buffer, advance(buffer, SPAN + 8), 8)


@inline
def time_at(times: Block, index: int) -> Time:
    return times.values[index], item(times.low, index, 0.0)


@inline
def elapsed(start: Time, end: Time) -> float:
    """Exact in its sign."""
    return (end[0] - start[0]) + (end[1] - start[1])


@inline
def minus(time: Time, span: Time) -> Time:
    high = time[0] - span[0]
    taken = high - time[0]  # Knuth's two-sum finds what rounding lost.
    nearest, low = fast_two_sum(high, ((time[0] - (high - taken)) - (span[0] + taken)) + (time[1] - span[1]))
    return where(high > -inf, nearest, -inf), where(high > -inf, low, 0.0)


@inline
def _is_past(time: Time, cut: Time, inclusive: bool) -> Truth:
    gap = elapsed(cut, time)
    return gap >= 0.0 if inclusive else gap > 0.0


@inline
def _times_in_lanes(times: Block, index: int, count: int) -> Time:
    low = load_first(times.low, index, count) if address(times.low) else repeat(0.0)
    return load_first(times.values, index, count), low


@inline
def count_expired(
    old: Block, reach: int, times: Block, first: int, count: int, span: Time, inclusive: bool, out: Pointer
) -> None:
    """out[i] = how many of `reach` old times are not past times[first + i] − span. Eight at once spare branches."""
    expired = 0
    for i in range(0, count, WIDTH):
        cuts, counts = minus(_times_in_lanes(times, first + i, count - i), span), repeat(expired)
        while expired < reach:
            gone = ~_is_past(time_at(old, expired), cuts, inclusive) & first_lanes(count - i)
            if not bits(gone):
                break
            counts, expired = where(gone, counts + 1.0, counts), expired + 1
        store(out, i, counts)


@inline
def first_past(job: Job, begin: int, end: int, cut: Time, inclusive: bool) -> int:
    """The first position in begin..end whose time is past `cut`, or `end`. It searches back from `end`."""
    buffer, jump = scratch(TIMES, np.float64), 1
    while begin < end:
        probe = end - jump if 2 * jump < end - begin else (begin + end) >> 1
        if _is_past(time_at(read_times(job, probe, to_int(1), buffer), 0), cut, inclusive):
            end = probe
        else:
            begin = probe + 1
        jump = 4 * jump if jump < end - begin else jump
    return end


@inline
def first_disorder(job: Job, times: Block, first: int, count: int, known: int) -> int:
    """The lowest row among `known` and these whose time is missing, infinite or before the one before it."""
    before = time_at(times, 0)
    for i in range(count):
        time = time_at(times, i)
        if not (elapsed(before, time) >= 0.0 and abs(time[0]) < inf):
            row = row_at(job.order, first + i)
            return row if row < known else known
        before = time
    return known
