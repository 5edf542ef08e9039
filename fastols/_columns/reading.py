"""Reading a block of any column as float64, with NaN for missing values.

A column is a row of integers (see `described`): where its values lie, where its mask lies, and the
addresses of the readers for their types. Contiguous float64 is read in place. Anything else is widened
into a buffer that stays in the first-level cache.
"""

from typing import NamedTuple

import numpy as np

from .._compile.decorators import inline, routine
from .._compile.lanes import Real, load, repeat
from .._compile.memory import Pointer, address, advance, call, out_of_line, pointer, scratch

BLOCK = 2048  # The most rows read at once.
BUFFER = 2 * BLOCK  # Floats that one `read` may write: the values, then their low parts.
_RAW_WORDS = 4 * BLOCK  # The widest item is a 256-bit decimal.

# A source of items. The item in row r of a series lies at ADDRESS + r·STRIDE + that series' offset.
ADDRESS = 0
STRIDE = 1
SIZE = 2  # Bytes that GATHER writes per item.
GATHER = 3  # The reader that makes scattered items contiguous.
IN_PLACE = 4  # Whether items SIZE bytes apart can be used where they lie.
PIECES = 5  # For chunked columns: the address of [count, first rows..., total rows, addresses of row 0...].
SERIES = 6  # For N-D columns: the address of [dimensions, (length, stride)...], the innermost first.
SOURCE = 7

# A column: the source of its values, the source of its mask, and then:
MASK = SOURCE
MASKED = 2 * SOURCE  # The mask byte that means missing, or NO_MASK.
CONVERT = MASKED + 1  # The reader that widens items, or 0 for those that need none.
FACTOR = MASKED + 2  # The bits of two floats whose sum scales times and decimals.
NULL = MASKED + 4  # For keys: the word that stands for a missing one.
FLOAT_SIZE = MASKED + 5  # 8 or 4 for floats with no mask and no pieces, which need no reader. Else 0.
APPLY_MASK = MASKED + 6  # The reader that writes NaN over masked values.
COLUMN = MASKED + 7
NO_MASK = -1


class RowRange(NamedTuple):
    """Which items to read: `count` rows of one series, or with `across` one row of `count` series."""

    series: int
    first: int
    length: int
    order: int  # The address of int64 row numbers, which `first` then indexes; or 0.
    across: bool


class Block(NamedTuple):
    """Floats ready for a kernel. A value is values[i] + low[i]; `low` is null where all of it is 0."""

    values: Pointer
    low: Pointer
    step: int  # Floats from one lanes value to the next.
    ahead: int  # The memory to prefetch meanwhile, and the bytes to move on at each step.
    ahead_step: int
    narrow: bool  # Whether `values` really points to float32. Only `blocks` takes these.


@inline
def series_offset(source: Pointer, series: int) -> int:
    offset = 0
    if source[SERIES]:
        shape = pointer(source[SERIES], np.int64)
        for dimension in range(shape[0] - 1):
            offset += series % shape[1 + 2 * dimension] * shape[2 + 2 * dimension]
            series //= shape[1 + 2 * dimension]
        offset += series * shape[2 * shape[0]]
    return offset


@inline
def series_stride(source: Pointer) -> int:
    return pointer(source[SERIES], np.int64)[2] if source[SERIES] else 0


@inline
def row_at(order: int, position: int) -> int:
    return pointer(order, np.int64)[position] if order else position


@inline
def piece_of(source: Pointer, row: int) -> tuple[int, int]:
    """The address that row 0 would have in the piece that holds `row`, and where that piece ends."""
    if not source[PIECES]:
        return source[ADDRESS], 1 << 62
    pieces = pointer(source[PIECES], np.int64)
    low, high = 0, pieces[0]
    while high - low > 1:
        middle = (low + high) >> 1
        if pieces[1 + middle] <= row:
            low = middle
        else:
            high = middle
    return pieces[2 + pieces[0] + low], pieces[2 + low]


@routine
def items(source: Pointer, rows: RowRange, buffer: int) -> int:
    """The address of the items in a row: where they lie, or in `buffer`."""
    out_of_line()
    offset, size, order = series_offset(source, rows.series), source[SIZE], rows.order
    done = 0
    while done < rows.length:
        position, stride, count = rows.first + done, source[STRIDE], rows.length - done
        row = row_at(order, position)
        origin, end = piece_of(source, row)
        start, picks = origin + offset + row * stride, 0
        if rows.across:
            stride = series_stride(source)
        elif order:
            start, picks = origin + offset, order + 8 * position
            if source[PIECES]:  # As far as the rows rise within this piece.
                most, count = count, 1
                while count < most and row <= row_at(order, position + count) < end:
                    count += 1
        elif row + count > end:
            count = end - row
        if count == rows.length and stride == size and source[IN_PLACE] and not picks:
            return start
        call(source[GATHER], (buffer + done * size, start, stride, picks, count, size))
        done += count
    return buffer


@routine
def _read(column: Pointer, rows: RowRange, values: Pointer, low: Pointer) -> tuple[int, int, int]:
    """The addresses of the values, of their low parts, and of the next block's items."""
    out_of_line()
    raw, out, has_low = address(scratch(_RAW_WORDS, np.int64)), address(values), 0
    found = items(column, rows, raw if column[CONVERT] else out)
    if column[CONVERT]:
        has_low = call(column[CONVERT], (found, rows.length, out, address(low), address(column)))
        found = out
    if column[MASKED] != NO_MASK:
        call(column[APPLY_MASK], (items(advance(column, MASK), rows, raw), rows.length, found, out, column[MASKED]))
        found = out
    following = row_at(rows.order, rows.first) + rows.length
    ahead = piece_of(column, following)[0] + series_offset(column, rows.series) + following * column[STRIDE]
    return found, address(low) if has_low else 0, ahead


@inline
def read(column: Pointer, rows: RowRange, values: Pointer, low: Pointer, narrowest: int) -> Block:
    """Read a block, writing to `values` and `low` if it must. A column of zeros gives a null block.

    Contiguous floats of at least `narrowest` bytes stay where they are. Whoever works through the block
    prefetches the next, so that memory is never idle.
    """
    size, stride = column[SIZE], column[STRIDE]
    found = lows = ahead = 0
    in_place = size > 0 and column[FLOAT_SIZE] >= narrowest and stride == size and not (rows.order or rows.across)
    if in_place:
        found = column[ADDRESS] + series_offset(column, rows.series) + rows.first * size
        ahead = found + rows.length * size
    elif size:
        found, lows, ahead = _read(column, rows, values, low)
    return Block(pointer(found, np.float64), pointer(lows, np.float64), 8, ahead, 8 * stride, in_place and size == 4)


@inline
def read_rows(columns: Pointer, rows: RowRange, buffers: Pointer, narrowest: int) -> tuple[Block, Block, Block]:
    """x, y and the weights, from three columns in a row. `buffers` holds ROW_BUFFERS floats."""
    x = read(columns, rows, buffers, advance(buffers, BLOCK), narrowest)
    y = read(advance(columns, COLUMN), rows, advance(buffers, BUFFER), advance(buffers, 3 * BLOCK), narrowest)
    w = read(advance(columns, 2 * COLUMN), rows, advance(buffers, 2 * BUFFER), advance(buffers, 5 * BLOCK), narrowest)
    return x, y, w


@inline
def skipping(block: Block, count: int, ahead: int) -> Block:
    """The block from its value number `count` on."""
    values = address(block.values) + (count << 2 if block.narrow else count << 3) if address(block.values) else 0
    low = advance(block.low, count) if address(block.low) else block.low
    return Block(pointer(values, np.float64), low, block.step, block.ahead + ahead, block.ahead_step, block.narrow)


ROW_BUFFERS = 3 * BUFFER


@inline
def item(values: Pointer, index: int, default: float) -> float:
    """values[index], or `default` if the pointer is null."""
    return values[index] if address(values) else default


@inline
def lanes_at(values: Pointer, index: int, default: float) -> Real:
    """Like `item`, for eight."""
    return load(values, index) if address(values) else repeat(default)


CHUNK = 32 * BLOCK  # Rows are shared among threads in whole chunks, so the bits don't depend on how.
