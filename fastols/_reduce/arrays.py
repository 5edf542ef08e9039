"""Small calls on plain 1-D arrays, each done in one kernel call.

These kernels take an array's `id` and the address of a described column of its dtype. Passing the array itself would
compile anew for each dtype, layout and writability, and describing it in Python would cost more than fitting it.
"""

import numpy as np

from .._columns.reading import COLUMN_WORDS, ColumnStruct
from .._compile.arrays import array_object
from .._compile.decorators import inline, kernel
from .._compile.memory import Pointer, pointer, scratch, to_int
from .._compile.structs import struct_at
from .._math.finish import headline
from .along import reduce_range

THREE_COLUMNS = 3 * COLUMN_WORDS


@inline
def describe_array(columns: Pointer, index: int, array_id: int, template: int) -> None:
    """Make column number `index` a copy of `template` that points to this array. A template of 0 means no column."""
    items = struct_at(ColumnStruct, columns, index).values
    if not template:
        items.size = items.stride = 0
        return
    for word in range(COLUMN_WORDS):
        columns[index * COLUMN_WORDS + word] = pointer(template, np.int64)[word]
    array = array_object(array_id)
    items.address = array.data
    items.stride = pointer(array.strides, np.int64)[0]


@kernel
def fit_arrays(x: int, x_type: int, y: int, y_type: int, w: int, w_type: int, length: int) -> tuple:
    """The `headline` of one fit with an intercept, and its state's fields."""
    columns = scratch(THREE_COLUMNS, np.int64)
    describe_array(columns, to_int(0), x, x_type)
    describe_array(columns, to_int(1), y, y_type)
    describe_array(columns, to_int(2), w, w_type)
    zero = to_int(0)  # A literal would compile a second `reduce_range`.
    s = reduce_range(columns, zero, zero, length, zero, length > 0)
    state = (s.n, s.missing, s.weight, s.x, s.x_low, s.y, s.y_low, s.sxx, s.slope, s.rss)
    return headline(s, True, False, 1.0), state
