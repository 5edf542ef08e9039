"""Keys as small integers.

Every key is read as a 64-bit word. A digit turns one column's words into codes: word − BASE, capped at SPAN
(where the missing key lands), then through LOOKUP if there is one. Several digits make one mixed-radix code.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from .._columns.reading import BLOCK, CHUNK, NO_MASK, ColumnStruct, RowRange, read_items
from .._compile.decorators import kernel, routine
from .._compile.memory import Pointer, address, call, out_of_line, pointer, scratch, start_of, to_int
from .._compile.structs import struct_at

WRITE, MARK, COUNT, PLACE, NUMBER = range(5)
_LOWEST, _HIGHEST = np.iinfo(np.int64).min, np.iinfo(np.int64).max


class EncodingStruct(NamedTuple):
    words: ColumnStruct
    base: int
    span: int
    lookup: int
    radix: int


@routine
def read_words(column: ColumnStruct, first: int, count: int, buffer: Pointer) -> Pointer:
    out_of_line()
    raw, rows = address(scratch(BLOCK, np.int64)), RowRange(0, first, count, 0, False)
    found = read_items(column.values, rows, raw if column.convert else address(buffer))
    if column.convert:
        call(column.convert, (found, count, address(buffer), 0, address(column)))
        found = address(buffer)
    if column.masked == NO_MASK:
        return pointer(found, np.int64)
    mask, masked, null = (pointer(read_items(column.mask, rows, raw), np.uint8), column.masked, column.null)
    for i in range(count):
        buffer[i] = null if mask[i] == masked else pointer(found, np.int64)[i]
    return buffer


@routine
def read_codes(digits: NDArray, first: int, count: int, codes: Pointer) -> None:
    out_of_line()
    buffer = scratch(BLOCK, np.int64)
    for index in range(len(digits)):
        digit = struct_at(EncodingStruct, digits, index)
        words = read_words(digit.words, first, count, buffer)
        base, span, lookup, radix = digit.base, np.uint64(digit.span), digit.lookup, digit.radix
        for i in range(count):
            offset = np.uint64(words[i] - base)
            code = to_int(offset if offset < span else span)
            if lookup:
                code = to_int(pointer(lookup, np.int32)[code])
            codes[i] = codes[i] * radix + code if index else code


@kernel
def scan_words(first: int, last: int, column: NDArray, length: int, out: NDArray) -> None:
    """out[chunk] = the lowest and the highest word that isn't missing."""
    buffer, null = scratch(BLOCK, np.int64), struct_at(ColumnStruct, column, 0).null
    for chunk in range(first, last):
        lowest, highest = _HIGHEST, _LOWEST
        for start in range(chunk * CHUNK, length if length < (chunk + 1) * CHUNK else (chunk + 1) * CHUNK, BLOCK):
            count = BLOCK if start + BLOCK < length else length - start
            words = read_words(struct_at(ColumnStruct, column, 0), start, count, buffer)
            for i in range(count):
                missing = -to_int(words[i] == null)  # By masks: the compiler doesn't vectorise a choice here.
                low, high = words[i] & ~missing | _HIGHEST & missing, words[i] & ~missing | _LOWEST & missing
                lowest, highest = low if low < lowest else lowest, high if high > highest else highest
        out[chunk, 0], out[chunk, 1] = lowest, highest


@kernel
def visit_codes(first: int, last: int, digits: NDArray, action: int, table: NDArray, out: NDArray) -> None:
    """For each row in first..last, with its code c:

    WRITE   out[row] = c, or table[c] if there is a table
    MARK    byte c of table = 1
    COUNT   table[c] += 1
    PLACE   out[table[c]++] = row
    NUMBER  out[row] = table[c]++
    """
    codes, marks = scratch(BLOCK, np.int64), pointer(address(start_of(table)), np.uint8)
    for start in range(first, last, BLOCK):
        count = BLOCK if start + BLOCK < last else last - start
        read_codes(digits, start, count, codes)
        if action == MARK:
            for i in range(count):
                if not marks[codes[i]]:  # Threads share the marks; writing them again would bounce cache lines.
                    marks[codes[i]] = 1
            continue
        for i in range(count):
            code, row = np.uint64(codes[i]), np.uint64(start + i)
            if action == WRITE:
                out[row] = table[code] if len(table) else codes[i]
                continue
            position = table[code]
            table[code] = position + 1
            if action == PLACE:
                out[np.uint64(position)] = row
            elif action == NUMBER:
                out[row] = position
