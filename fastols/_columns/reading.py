"""Reading a block of any column as float64, with NaN for missing values.

Kernels see a column as a `ColumnStruct`, which `described` fills in. Contiguous float64 is read in place. Anything else
takes up to three steps, each through a function of `readers`, into buffers that stay in the first-level cache:

    items in memory ──gather──▶ contiguous items ──convert──▶ float64 (+ low parts) ──apply_mask──▶ NaN where missing
"""

from typing import NamedTuple

import numpy as np

from .._compile.decorators import inline, routine
from .._compile.lanes import WIDTH, Real, load, repeat
from .._compile.memory import Pointer, address, advance, call, out_of_line, pointer, scratch
from .._compile.structs import struct_at, words_in

BLOCK = 2048  # The most rows read at once. x and y then fit a first-level cache of 32 kB, for a second pass.
CHUNK = 32 * BLOCK  # Rows are shared among threads in whole chunks, so the bits don't depend on how.
BUFFER = 2 * BLOCK  # Floats that one `read` may write: the values, then their low parts.
ROW_BUFFERS = 3 * BUFFER  # The same for `read_rows`.
NO_MASK = -1
_RAW_WORDS = 4 * BLOCK  # The widest item is a 256-bit decimal.


class ItemsStruct(NamedTuple):
    """The item in row r of a series lies at address + r·stride + that series' offset."""

    address: int = 0
    stride: int = 0
    size: int = 0  # Bytes that `gather` writes per item; 0 if there are no items.
    gather: int = 0  # The reader that makes scattered items contiguous.
    in_place: int = 0  # Whether items `size` bytes apart can be used where they lie.
    pieces: int = 0  # For a column in pieces, the address of a `Piece` for each, in order.
    piece_count: int = 0
    dimensions: int = 0  # For an N-D column, the address of a `Dimension` for each axis of series, the innermost first.
    dimension_count: int = 0


class Piece(NamedTuple):
    """Rows first..end of a column. In Python, each field may hold that of many pieces."""

    first: int
    end: int
    origin: int  # The address that row 0 of the whole column would have in this piece.


class Dimension(NamedTuple):
    length: int
    stride: int


class ColumnStruct(NamedTuple):
    """The default stands for an absent column."""

    values: ItemsStruct = ItemsStruct()
    mask: ItemsStruct = ItemsStruct()
    masked: int = NO_MASK  # The mask byte that means missing.
    apply_mask: int = 0  # The reader that writes NaN over masked values.
    convert: int = 0  # The reader that widens items, or 0 for those that need none.
    factor: float = 1.0  # Times and decimals are scaled by factor + factor_low.
    factor_low: float = 0.0
    null: int = 0  # For keys: the word that stands for a missing one.
    float_size: int = 0  # 8 or 4 for floats with no mask and no pieces, which need no reader. Else 0.


COLUMN_WORDS = words_in(ColumnStruct)


class RowRange(NamedTuple):
    """Which items to read: `length` rows of one series, or with `across` one row of `length` series."""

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
    ahead: int  # The memory to prefetch meanwhile.
    ahead_step: int  # The bytes by which that moves on at each step.
    narrow: bool  # Whether `values` really points to float32. Only `blocks` takes these.


@inline
def series_offset(items: ItemsStruct, series: int) -> int:
    """The bytes from the first series to this one."""
    if not items.dimension_count:
        return 0
    offset = 0
    outermost = items.dimension_count - 1
    for index in range(outermost):
        dimension = struct_at(Dimension, items.dimensions, index)
        offset += series % dimension.length * dimension.stride
        series //= dimension.length
    return offset + series * struct_at(Dimension, items.dimensions, outermost).stride


@inline
def series_stride(items: ItemsStruct) -> int:
    """The bytes between neighbouring series."""
    return struct_at(Dimension, items.dimensions, 0).stride if items.dimension_count else 0


@inline
def row_at(order: int, position: int) -> int:
    return pointer(order, np.int64)[position] if order else position


@inline
def piece_of(items: ItemsStruct, row: int) -> tuple[int, int]:
    """The `origin` and the `end` of the piece that holds `row`, by binary search."""
    if not items.pieces:
        return items.address, 1 << 62
    low, high = 0, items.piece_count
    while high - low > 1:
        middle = (low + high) >> 1
        if struct_at(Piece, items.pieces, middle).first <= row:
            low = middle
        else:
            high = middle
    piece = struct_at(Piece, items.pieces, low)
    return piece.origin, piece.end


@inline
def row_address(items: ItemsStruct, series: int, row: int) -> int:
    return piece_of(items, row)[0] + series_offset(items, series) + row * items.stride


@routine
def read_items(items: ItemsStruct, rows: RowRange, buffer: int) -> int:
    """The address of these items, side by side: where they lie, or in `buffer`."""
    out_of_line()
    offset = series_offset(items, rows.series)
    done = 0
    while done < rows.length:
        position = rows.first + done
        count = rows.length - done
        row = row_at(rows.order, position)
        origin, end = piece_of(items, row)
        stride = items.stride
        start = origin + offset + row * stride
        picks = 0
        if rows.across:
            stride = series_stride(items)
        elif rows.order:
            start = origin + offset
            picks = rows.order + 8 * position
            if items.pieces:  # As far as the rows rise within this piece.
                count = 1
                while done + count < rows.length and row <= row_at(rows.order, position + count) < end:
                    count += 1
        elif row + count > end:
            count = end - row
        if count == rows.length and stride == items.size and items.in_place and not picks:
            return start
        call(items.gather, (buffer + done * items.size, start, stride, picks, count, items.size))
        done += count
    return buffer


@routine
def _read_converted(column: ColumnStruct, rows: RowRange, values: Pointer, low: Pointer) -> tuple[int, int, int]:
    """The addresses of the values, of their low parts, and of the next block's items."""
    out_of_line()
    raw = address(scratch(_RAW_WORDS, np.int64))
    out = address(values)
    has_low = 0
    found = read_items(column.values, rows, raw if column.convert else out)
    if column.convert:
        has_low = call(column.convert, (found, rows.length, out, address(low), address(column)))
        found = out
    if column.masked != NO_MASK:
        call(column.apply_mask, (read_items(column.mask, rows, raw), rows.length, found, out, column.masked))
        found = out
    ahead = row_address(column.values, rows.series, row_at(rows.order, rows.first) + rows.length)
    return found, address(low) if has_low else 0, ahead


@inline
def read(column: ColumnStruct, rows: RowRange, values: Pointer, low: Pointer, narrowest: int) -> Block:
    """Read a block, writing to `values` and `low` if it must. An absent column gives a null block.

    Contiguous floats of at least `narrowest` bytes stay where they are. Whoever works through the block
    prefetches the next, so that memory is never idle.
    """
    size = column.values.size
    stride = column.values.stride
    found = lows = ahead = 0
    in_place = size > 0 and column.float_size >= narrowest and stride == size and not (rows.order or rows.across)
    if in_place:
        found = column.values.address + series_offset(column.values, rows.series) + rows.first * size
        ahead = found + rows.length * size
    elif size:
        found, lows, ahead = _read_converted(column, rows, values, low)
    narrow = in_place and size == 4
    return Block(pointer(found, np.float64), pointer(lows, np.float64), WIDTH, ahead, WIDTH * stride, narrow)


@inline
def read_rows(columns: Pointer, rows: RowRange, buffers: Pointer, narrowest: int) -> tuple[Block, Block, Block]:
    """x, y and the weights, from the first three `columns`. `buffers` holds ROW_BUFFERS floats."""
    x = read(struct_at(ColumnStruct, columns, 0), rows, buffers, advance(buffers, BLOCK), narrowest)
    buffers = advance(buffers, BUFFER)
    y = read(struct_at(ColumnStruct, columns, 1), rows, buffers, advance(buffers, BLOCK), narrowest)
    buffers = advance(buffers, BUFFER)
    w = read(struct_at(ColumnStruct, columns, 2), rows, buffers, advance(buffers, BLOCK), narrowest)
    return x, y, w


@inline
def skipping(block: Block, count: int, ahead: int) -> Block:
    """The block from its value number `count` on, prefetching `ahead` bytes further."""
    values = address(block.values)
    if values:
        values += count << 2 if block.narrow else count << 3
    low = advance(block.low, count) if address(block.low) else block.low
    return Block(pointer(values, np.float64), low, block.step, block.ahead + ahead, block.ahead_step, block.narrow)


@inline
def item(values: Pointer, index: int, default: float) -> float:
    """values[index], or `default` if the pointer is null."""
    return values[index] if address(values) else default


@inline
def lanes_at(values: Pointer, index: int, default: float) -> Real:
    """Like `item`, for eight."""
    return load(values, index) if address(values) else repeat(default)
