"""Walking along a series: one fit, or many whose own rows are neighbours in memory."""

import numpy as np
from numpy.typing import NDArray

from .blocks import reduce_block
from .columns import ADDRESS, BLOCK, COLUMN, ROW_BUFFERS, SIZE, STRIDE, Rows, read_rows
from .compiler import inline, kernel
from .finish import headline
from .lanes import WIDTH, repeat
from .memory import Pointer, advance, pointer, scratch, start_of, to_int
from .state import FIELDS, State
from .tables import LANES_STATE, STACK, drain, get, get_lanes, push, put

CHUNK = 32 * BLOCK  # Rows are shared among threads in whole chunks, so the bits don't depend on how.
_THREE_COLUMNS = 3 * COLUMN
_ARRAY_FIELDS = object.__basicsize__  # Where NumPy's C struct keeps (data, ndim, shape, strides).


@inline
def reduce_range(columns: Pointer, series: int, first: int, last: int, order: int) -> State:
    """The state of rows first..last of one series."""
    buffers, stack = scratch(ROW_BUFFERS, np.float64), scratch(STACK, np.float64)
    latest = scratch(LANES_STATE, np.float64)
    start, depth, pushed = first, 0, 0
    while start < last:
        slope = get(latest, 0, WIDTH).slope if (start - first) & (CHUNK - 1) else 0.0
        count = BLOCK if start + BLOCK < last else last - start
        x, y, w = read_rows(columns, Rows(series, start, count, order, False), buffers, 4)
        reduce_block(x, y, w, count, False, repeat(slope), latest)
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
    for flat in range(first, last):
        state = reduce_range(start_of(columns), series, bounds[segment], bounds[segment + 1], order)
        put(start_of(out), flat * FIELDS, 1, state)
        segment, series = (segment, series + 1) if series + 1 < width else (segment + 1, 0)


@inline
def _describe(column: Pointer, array: int, template: int) -> None:
    for word in range(COLUMN):
        column[word] = pointer(template, np.int64)[word]
    fields = pointer(array + _ARRAY_FIELDS, np.int64)
    column[ADDRESS], column[STRIDE] = fields[0], pointer(fields[3], np.int64)[0]


@kernel
def fit_arrays(x: int, x_type: int, y: int, y_type: int, w: int, w_type: int, length: int) -> tuple:
    """The whole of a small fit in one call: its `headline`, and its state's fields.

    It takes the `id` of each 1-D array and the address of a column of its dtype (0 for no weights).
    Passing the arrays themselves would compile anew for each dtype, layout and writability.
    """
    columns = scratch(_THREE_COLUMNS, np.int64)
    _describe(columns, x, x_type)
    _describe(advance(columns, COLUMN), y, y_type)
    columns[2 * COLUMN + SIZE] = columns[2 * COLUMN + STRIDE] = 0
    if w_type:
        _describe(advance(columns, 2 * COLUMN), w, w_type)
    zero = to_int(0)  # A literal would compile a second `reduce_range`.
    s = reduce_range(columns, zero, zero, length, zero)
    state = (s.n, s.missing, s.weight, s.x, s.x_low, s.y, s.y_low, s.sxx, s.slope, s.rss)
    return headline(s, True, False, 1.0), state
