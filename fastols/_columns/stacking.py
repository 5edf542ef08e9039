"""Columns of any kind side by side, as one array. Only frames that NumPy cannot view need this copy."""

import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from .._compile.decorators import kernel
from .._compile.memory import advance, scratch
from .._compile.structs import struct_at
from .column import PAIR, Column, array_column
from .described import Described
from .reading import BLOCK, BUFFER, ColumnStruct, RowRange, item, read


@kernel
def _copy_column(column: NDArray, series: int, values: NDArray, low: NDArray) -> bool:
    """Write each row as the nearest float, and its remainder if that is not 0. Returns whether any was not."""
    buffer = scratch(BUFFER, np.float64)
    has_low = False
    for start in range(0, len(values), BLOCK):
        count = BLOCK if start + BLOCK < len(values) else len(values) - start
        block = read(
            struct_at(ColumnStruct, column, 0),
            RowRange(series, start, count, 0, False),
            buffer,
            advance(buffer, BLOCK),
            8,
        )
        for i in range(count):
            values[start + i] = block.values[i]
            remainder = item(block.low, i, 0.0)
            if abs(remainder) > 0.0:
                low[start + i] = remainder
                has_low = True
    return has_low


def stacked(columns: Sequence[Column]) -> Column:
    """A column of shape (rows, columns), with every digit. All must be of one kind."""
    values = np.empty((len(columns), columns[0].shape[0]))
    low = np.zeros(values.shape)  # Its memory is only touched where there are remainders.
    has_low = False
    for column, row, low_row in zip(columns, values, low):
        described = Described(column)
        has_low |= _copy_column(described.words, 0, row, low_row)
    result = array_column((np.stack([values, low], -1).view(PAIR)[..., 0] if has_low else values).T)
    if columns[0].dtype.kind in "mM":  # They are now nanoseconds.
        return result._replace(dtype=columns[0].dtype, zone=columns[0].zone, calendar=columns[0].calendar)
    return result


def as_floats(column: Column) -> NDArray:
    """A copy of any column's values as the nearest floats, with NaN for those that are missing."""
    length, *others = column.shape
    values = np.empty((math.prod(others), length))
    described = Described(column)
    for series, row in enumerate(values):
        _copy_column(described.words, series, row, np.empty(length))
    return np.moveaxis(values.reshape(*others, length), -1, 0)
