"""Keys as small integers.

Every key is read as a 64-bit word. A column's encoding turns its words into codes, and the codes of several columns
make one, as the digits of a mixed-radix number do:

    word ──▶ word − base, capped at span (where the missing key lands) ──▶ lookup[...], if there is one ──▶ code

Another thread may change the keys between two passes. Thanks to the cap, no word gives a code that is out of range.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from .._columns.reading import BLOCK, CHUNK, NO_MASK, ColumnStruct, RowRange, read_items
from .._compile.decorators import kernel, routine
from .._compile.memory import Pointer, address, call, greater, lesser, out_of_line, pointer, scratch, start_of, to_int
from .._compile.structs import struct_at

WRITE, MARK, COUNT, PLACE, NUMBER = range(5)  # The actions of `visit_codes`.
_LOWEST, _HIGHEST = np.iinfo(np.int64).min, np.iinfo(np.int64).max


class EncodingStruct(NamedTuple):
    words: ColumnStruct
    base: int
    span: int
    lookup: int  # The address of an int32 for each of 0..span, or 0.
    radix: int  # How many codes there are.


@routine
def read_words(column: ColumnStruct, first: int, count: int, buffer: Pointer) -> Pointer:
    """The words of `count` rows, where they lie or in `buffer`."""
    out_of_line()
    raw = address(scratch(BLOCK, np.int64))
    rows = RowRange(0, first, count, 0, False)
    found = read_items(column.values, rows, raw if column.convert else address(buffer))
    if column.convert:
        call(column.convert, (found, count, address(buffer), 0, address(column)))
        found = address(buffer)
    if column.masked == NO_MASK:
        return pointer(found, np.int64)
    mask = pointer(read_items(column.mask, rows, raw), np.uint8)
    masked = column.masked
    null = column.null
    for i in range(count):
        buffer[i] = null if mask[i] == masked else pointer(found, np.int64)[i]
    return buffer


@routine
def read_codes(encodings: NDArray, first: int, count: int, codes: Pointer) -> None:
    """`encodings` has an `EncodingStruct` in each row."""
    out_of_line()
    buffer = scratch(BLOCK, np.int64)
    for index in range(len(encodings)):
        encoding = struct_at(EncodingStruct, encodings, index)
        words = read_words(encoding.words, first, count, buffer)
        base = encoding.base
        span = np.uint64(encoding.span)
        lookup = encoding.lookup
        radix = encoding.radix
        for i in range(count):
            offset = np.uint64(words[i] - base)
            code = to_int(offset if offset < span else span)
            if lookup:
                code = to_int(pointer(lookup, np.int32)[code])
            codes[i] = codes[i] * radix + code if index else code


@kernel
def scan_words(first: int, last: int, described: NDArray, length: int, out: NDArray) -> None:
    """out[chunk] = the lowest and the highest word that isn't missing, for chunks first..last."""
    column = struct_at(ColumnStruct, described, 0)
    buffer = scratch(BLOCK, np.int64)
    null = column.null
    for chunk in range(first, last):
        lowest, highest = _HIGHEST, _LOWEST
        for start in range(chunk * CHUNK, lesser(length, (chunk + 1) * CHUNK), BLOCK):
            count = lesser(BLOCK, length - start)
            words = read_words(column, start, count, buffer)
            for i in range(count):
                # A missing word is replaced through a mask of bits: LLVM would not vectorise an `if` here.
                missing = -to_int(words[i] == null)
                lowest = lesser(lowest, words[i] & ~missing | _HIGHEST & missing)
                highest = greater(highest, words[i] & ~missing | _LOWEST & missing)
        out[chunk, 0], out[chunk, 1] = lowest, highest


@kernel
def visit_codes(first: int, last: int, encodings: NDArray, action: int, table: NDArray, out: NDArray) -> None:
    """For each row in first..last, with its code c:

    WRITE   out[row] = c, or table[c] if there is a table
    MARK    byte c of table = 1
    COUNT   table[c] += 1
    PLACE   out[table[c]++] = row, if that is within `out`
    NUMBER  out[row] = table[c]++

    One kernel does all five, so that reading the codes is compiled once.
    """
    codes = scratch(BLOCK, np.int64)
    marks = pointer(address(start_of(table)), np.uint8)
    for start in range(first, last, BLOCK):
        count = lesser(BLOCK, last - start)
        read_codes(encodings, start, count, codes)
        if action == MARK:
            for i in range(count):
                if not marks[codes[i]]:  # Threads share the marks; writing them again would bounce cache lines.
                    marks[codes[i]] = 1
            continue
        for i in range(count):
            code, row = np.uint64(codes[i]), np.uint64(start + i)  # Unsigned indices need no test for wrapping around.
            if action == WRITE:
                out[row] = table[code] if len(table) else codes[i]
                continue
            position = table[code]
            table[code] = position + 1
            if action == PLACE and position < len(out):
                out[np.uint64(position)] = row
            elif action == NUMBER:
                out[row] = position
