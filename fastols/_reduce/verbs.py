"""The kernels behind `fastols.jit`. Users' compiled code links them in, and may cache them with itself.

So they take typed arrays, and reach no reader by its address, which would differ in the next process. They are
compiled apart from their callers, whose `fastmath` would undo the two-part means.

Their `Levels` are two states end to end: that of the recent rows, and that of all earlier ones. Rounding grows with the
length of a chain of updates, so the recent rows are folded into the earlier ones every FOLD_ROWS.
"""

import collections
import numbers
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._columns.readers import split_integer
from .._columns.reading import BLOCK, BUFFER, CHUNK, Block
from .._compile.decorators import inline, kernel
from .._compile.lanes import WIDTH, repeat
from .._compile.memory import Pointer, address, advance, pointer, scratch, start_of
from .._compile.overloads import compiled_as
from .._compile.tuples import tuples
from .._math.finish import COUNT, STATISTICS, classical, line_of, statistic
from .._math.stacks import LANES_STATE, STACK, drain, get, get_lanes, push
from .._math.state import FIELDS, FOLD_ROWS, State, add_point, empty_state, merge, row_state
from .blocks import reduce_block

NUMBERS_ONLY = "fastols.jit takes numbers, and 1-D arrays of them (for dates, use their ticks: t.view('int64'))"
Levels = tuple[float, ...]
_Values = collections.namedtuple("_Values", STATISTICS[:COUNT])  # type: ignore[misc]


@compiled_as(NUMBERS_ONLY, integer=split_integer, real=lambda value: (np.float64(value), 0.0))
def two_floats(value: Any) -> tuple[float, float]:
    """The nearest float, and the remainder."""
    if not isinstance(value, numbers.Real | np.bool_) or isinstance(value, np.timedelta64):
        raise TypeError(f"{NUMBERS_ONLY}; found {value!r}")
    high = float(value)
    return high, float(int(value) - int(high)) if isinstance(value, numbers.Integral) else 0.0


@compiled_as("", integer=lambda item: False, real=lambda item: True)
def _is_real(item: Any) -> bool:
    return not isinstance(item, numbers.Integral)


@inline
def _folded(recent: State, earlier: State) -> Levels:
    if recent.n < FOLD_ROWS:
        return recent[:] + earlier[:]
    return empty_state(0.0)[:] + merge(earlier, recent)[:]


@inline
def _recent(levels: Levels) -> State:
    return State(*levels[:FIELDS])


@inline
def _earlier(levels: Levels) -> State:
    return State(*levels[FIELDS:])


@inline
def _merged(a: State, b: State) -> State:
    """A weight of 0 means no rows, which needs no arithmetic."""
    return a if b.weight == 0.0 else b if a.weight == 0.0 else merge(a, b)


@kernel
def add_row(levels: Levels, x: tuple[float, float], y: tuple[float, float], weight: float) -> Levels:
    return _folded(add_point(_recent(levels), row_state(x[0], x[1], y[0], y[1], weight)), _earlier(levels))


@kernel
def merge_levels(a: Levels, b: Levels) -> Levels:
    return _folded(_merged(_recent(a), _recent(b)), _merged(_earlier(a), _earlier(b)))


@kernel
def finish_levels(levels: Levels, intercept: bool) -> tuple:
    """The STATISTICS before n, and n."""
    state = _merged(_earlier(levels), _recent(levels))
    line = line_of(state, intercept, False)
    values = scratch(COUNT, np.float64)
    for which in range(COUNT):
        values[which] = statistic(which, state, line, classical(line), 1.0)
    return tuples(_Values, values)[0][:] + (int(state.n),)


@inline
def _block(array: NDArray | None, first: int, count: int, buffer: Pointer) -> Block:
    """Contiguous floats stay where they are. Other items are widened into `buffer`."""
    null = pointer(0, np.float64)
    if array is None:
        return Block(null, null, WIDTH, 0, 0, False)
    stride = array.strides[0]
    start = address(start_of(array)) + first * stride
    ahead = start + count * stride
    if _is_real(array[first]) and stride == array.itemsize >= 4:
        return Block(pointer(start, np.float64), null, WIDTH, ahead, WIDTH * stride, stride == 4)
    lows = advance(buffer, BLOCK)
    has_lows = False
    for i in range(count):
        buffer[i], lows[i] = two_floats(array[np.uint64(first + i)])  # An unsigned index needs no test for wrapping.
        has_lows |= lows[i] != 0.0
    return Block(buffer, lows if has_lows else null, WIDTH, ahead, WIDTH * stride, False)


@kernel
def reduce_arrays(xs: NDArray, ys: NDArray, weights: NDArray | None) -> Levels:
    """The same blocks, and the same merges, as `along.reduce_range`."""
    if len(xs) != len(ys) or (weights is not None and len(weights) != len(xs)):
        raise ValueError("jit.reduce needs arrays of one length, but the lengths differ")
    stack = scratch(STACK, np.float64)
    latest = scratch(LANES_STATE, np.float64)
    depth = 0
    hasty = len(xs) > 0
    for first in range(0, len(xs), BLOCK):
        count = min(BLOCK, len(xs) - first)
        x = _block(xs, first, count, scratch(BUFFER, np.float64))
        y = _block(ys, first, count, scratch(BUFFER, np.float64))
        w = _block(weights, first, count, scratch(BUFFER, np.float64))
        guessed_slope = get(latest, 0, WIDTH).slope if first % CHUNK else 0.0
        hasty = reduce_block(x, y, w, count, False, repeat(guessed_slope), latest, hasty)
        depth = push(stack, depth, first // BLOCK, get_lanes(latest, 0))
    drain(stack, depth)
    return get(stack, 0, WIDTH)[:] + empty_state(0.0)[:]
