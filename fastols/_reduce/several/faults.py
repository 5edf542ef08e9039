"""Finding the first row with an infinity, among those that no predictor lacks."""

import math

import numpy as np

from ..._columns.column import row_range
from ..._columns.reading import CHUNK
from ..._columns.stacking import as_floats
from ..series import Columns


def first_infinity(columns: Columns) -> tuple[int, int]:
    """Its (row, series), or (-1, -1). Only a single fit reports one, so this need not be quick for many series."""
    length, *others = columns[0].shape
    for first in range(0, length, CHUNK):
        last = min(first + CHUNK, length)
        values = np.array([as_floats(row_range(column, first, last)) for column in columns if column])
        infinite = np.isinf(values).any(0) & ~np.isnan(values).any(0)
        if columns[-1]:
            infinite &= values[-1] > 0
        if infinite.any():
            row, series = divmod(int(infinite.argmax()), math.prod(others))
            return first + row, series
    return -1, -1
