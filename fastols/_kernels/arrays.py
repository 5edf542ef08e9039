"""Small calls on plain 1-D arrays, each done in one kernel call.

These kernels take an array's `id` and the address of a described column of its dtype. Passing the array itself would
compile anew for each dtype, layout and writability, and describing it in Python would cost more than fitting it.
"""

import numpy as np
from numpy.typing import NDArray

from .along import reduce_range
from .columns import ADDRESS, BLOCK, COLUMN, SIZE, STRIDE
from .compiler import inline, kernel
from .evaluate import evaluate_blocks
from .finish import headline
from .memory import ARRAY_FIELDS, Pointer, advance, pointer, scratch, start_of, to_int

_THREE_COLUMNS = 3 * COLUMN


@inline
def _describe(column: Pointer, array: int, template: int) -> None:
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
    columns = scratch(_THREE_COLUMNS, np.int64)
    _describe(columns, x, x_type)
    _describe(advance(columns, COLUMN), y, y_type)
    _describe(advance(columns, 2 * COLUMN), w, w_type)
    zero = to_int(0)  # A literal would compile a second `reduce_range`.
    s = reduce_range(columns, zero, zero, length, zero)
    state = (s.n, s.missing, s.weight, s.x, s.x_low, s.y, s.y_low, s.sxx, s.slope, s.rss)
    return headline(s, True, False, 1.0), state


@kernel
def evaluate_arrays(
    x: int, x_type: int, y: int, y_type: int, states: NDArray, covariances: NDArray, intercept: bool, propagate: bool,
    critical: NDArray, which: int, out: NDArray,
) -> None:  # fmt: skip
    """`evaluate_rows` for one fit. `out` has one row, or two for an interval."""
    columns, zero, length = scratch(_THREE_COLUMNS, np.int64), to_int(0), out.shape[-1]
    _describe(columns, x, x_type)
    _describe(advance(columns, COLUMN), y, y_type)
    _describe(advance(columns, 2 * COLUMN), zero, zero)
    fits = (states, covariances, intercept, propagate, critical)
    blocks, walk, no_groups = (length + BLOCK - 1) // BLOCK, (length, length, False), pointer(0, np.int64)
    evaluate_blocks(zero, blocks, columns, walk, no_groups, zero + 1, fits, which, start_of(out), length)
