"""Any column's rows as the plain arrays that the queue's kernels take."""

import numpy as np
from numpy.typing import NDArray

from .._columns.reading import BLOCK, BUFFER, ColumnStruct, RowRange, item, read
from .._compile.decorators import kernel
from .._compile.memory import address, advance, lesser, scratch
from .._compile.structs import struct_at


@kernel
def copy_rows(column: NDArray, first: int, high: NDArray, low: NDArray) -> bool:
    """Fill in high[row, series] and its remainders, from row `first` on. Returns whether there may be any."""
    buffer = scratch(BUFFER, np.float64)
    rows, series_count = high.shape
    has_low = False
    for series in range(series_count):
        for start in range(0, rows, BLOCK):
            part = RowRange(series, first + start, lesser(BLOCK, rows - start), 0, False)
            block = read(struct_at(ColumnStruct, column, 0), part, buffer, advance(buffer, BLOCK), 8)
            has_low |= address(block.low) != 0
            for i in range(part.length):
                high[start + i, series] = block.values[i]
                low[start + i, series] = item(block.low, i, 0.0)
    return has_low
