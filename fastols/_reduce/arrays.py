"""Small calls on plain 1-D arrays, each done in one kernel call.

These kernels take an array's `id` and the address of a described column of its dtype. Passing the array itself would
compile anew for each dtype, layout and writability, and describing it in Python would cost more than fitting it.
"""

import numpy as np

from .._columns.reading import ADDRESS, COLUMN, SIZE, STRIDE
from .._compile.decorators import inline, kernel
from .._compile.memory import ARRAY_FIELDS, Pointer, advance, pointer, scratch, to_int
from .._math.finish import headline
from .along import reduce_range

THREE_COLUMNS = 3 * COLUMN


@inline
def describe_array(column: Pointer, array: int, template: int) -> None:
    """A template of 0 means no column."""
    column[SIZE] = column[STRIDE] = 0
    if template:
        for word in range(COLUMN):
            column[word] = pointer(template, np.int64)[word]
        fields = pointer(array + ARRAY_FIELDS, np.int64)
        column[ADDRESS], column[STRIDE] = fields[0], pointer(fields[3], np.int64)[0]


@kernel
def fit_arrays(x: int, x_type: int, y: int, y_type: int, w: int, w_type: int, length: int) -> tuple:
    """The `headline` of one fit with an intercept, and its state's fields."""
    columns = scratch(THREE_COLUMNS, np.int64)
    describe_array(columns, x, x_type)
    describe_array(advance(columns, COLUMN), y, y_type)
    describe_array(advance(columns, 2 * COLUMN), w, w_type)
    zero = to_int(0)  # A literal would compile a second `reduce_range`.
    s = reduce_range(columns, zero, zero, length, zero)
    state = (s.n, s.missing, s.weight, s.x, s.x_low, s.y, s.y_low, s.sxx, s.slope, s.rss)
    return headline(s, True, False, 1.0), state
