"""Walking along a series: one fit, or many whose own rows are neighbours in memory."""

import numpy as np
from numpy.typing import NDArray

from .._columns.reading import BLOCK, CHUNK, ROW_BUFFERS, RowRange, read_rows
from .._compile.decorators import inline, kernel
from .._compile.lanes import WIDTH, repeat
from .._compile.memory import Pointer, lesser, scratch, start_of
from .._math.stacks import LANES_STATE, STACK, drain, get, get_lanes, push, put
from .._math.state import FIELDS, State
from .blocks import reduce_block


@inline
def reduce_range(columns: Pointer, series: int, first: int, last: int, order: int, hasty: bool) -> State:
    """The state of rows first..last of one series. `hasty` is the guess that none of the first are missing."""
    buffers = scratch(ROW_BUFFERS, np.float64)
    stack = scratch(STACK, np.float64)
    latest = scratch(LANES_STATE, np.float64)
    start = first
    depth = pushed = 0
    while start < last:
        # A block guesses the slope of the one before. A chunk's first cannot: another thread may have had that.
        slope = get(latest, 0, WIDTH).slope if (start - first) & (CHUNK - 1) else 0.0
        count = lesser(BLOCK, last - start)
        x, y, w = read_rows(columns, RowRange(series, start, count, order, False), buffers, 4)
        hasty = reduce_block(x, y, w, count, False, repeat(slope), latest, hasty)
        depth = push(stack, depth, pushed, get_lanes(latest, 0))
        start += count
        pushed += 1
    drain(stack, depth)
    return get(stack, 0, WIDTH)


@kernel
def reduce_along(first: int, last: int, columns: NDArray, bounds: NDArray, order: int, out: NDArray) -> None:
    """out[k, s] = the state of rows bounds[k]..bounds[k + 1] of series s, for flat (k, s) in first..last."""
    width = out.shape[1]
    segment, series = first // width, first % width
    hasty = first < last
    for flat in range(first, last):
        state = reduce_range(start_of(columns), series, bounds[segment], bounds[segment + 1], order, hasty)
        hasty = state.missing == 0.0 or state.n == 0.0  # Gaps are likely where the series before had some.
        put(start_of(out), flat * FIELDS, 1, state)
        segment, series = (segment, series + 1) if series + 1 < width else (segment + 1, 0)
