"""Numbering sparse words and text in the order that they first appear, with an open-addressed table.

A slot is (word, number + 1) for words. For text it is (head, number + 1, tail, length), where head and tail
hold all of a text of up to 16 bytes; a longer one is also compared with its first occurrence.
`entries[number]` is the word, or the text's (address, length). A missing text has length -1.
"""

import numpy as np
from numpy.typing import NDArray

from .._columns.reading import ColumnStruct
from .._columns.text import FIXED, OFFSETS, SPANS, VIEWS, WORDS
from .._compile.decorators import inline, kernel, routine
from .._compile.memory import Pointer, address, advance, out_of_line, pointer, prefetch, scratch, start_of, to_int
from .._compile.structs import struct_at
from .codes import read_words

_STEP = 512  # Rows whose keys, read ahead of their look-up, fit the first-level cache.
_AHEAD = 16
_MIX = np.uint64(0x9E3779B97F4A7C15)


@inline
def _mix(a: int, b: int) -> int:
    product = np.uint64(a) * _MIX
    return to_int((product ^ product >> np.uint64(32) ^ np.uint64(b)) * _MIX)


@inline
def home_slot(head: int, tail: int, shift: int) -> int:
    """Where a key's search starts, among 2**(64 − shift) slots: Fibonacci hashing, done twice."""
    return to_int(np.uint64(_mix(head, tail)) >> np.uint64(shift))


@inline
def _word(at: int) -> int:
    return pointer(at, np.int64)[0]


@inline
def _span(piece: tuple, layout: int, width: int, i: int) -> tuple[int, int]:
    items, data, validity = piece
    if validity and not pointer((validity + i) >> 3, np.uint8)[0] >> ((validity + i) & 7) & 1:
        return 0, -1
    if layout == VIEWS:
        view = pointer(items + 16 * i, np.int32)
        length = to_int(view[0])
        return items + 16 * i + 4 if length <= 12 else pointer(data, np.int64)[view[2]] + view[3], length
    if layout == OFFSETS:
        narrow = pointer(items, np.int32)
        return data + narrow[i], to_int(narrow[i + 1] - narrow[i])
    if layout == FIXED:
        return items + i * data, width
    wide = pointer(items, np.int64)
    return (wide[2 * i], wide[2 * i + 1]) if layout == SPANS else (data + wide[i], wide[i + 1] - wide[i])


@inline
def _fingerprint(at: int, length: int) -> tuple[int, int]:
    """Two words from overlapping loads, none of which leaves the text."""
    if length >= 8:
        tail = _word(at + length - 8)
        for offset in range(8, length - 8, 8):
            tail = _mix(tail, _word(at + offset))
        return _word(at), tail
    if length >= 4:
        return to_int(pointer(at, np.uint32)[0]), to_int(pointer(at + length - 4, np.uint32)[0])
    if length > 0:
        text = pointer(at, np.uint8)
        return to_int(text[0]) << 8 | to_int(text[length >> 1]), to_int(text[length - 1])
    return 0, 0


@inline
def _same_middle(a: int, b: int, length: int) -> bool:
    difference = 0
    for offset in range(8, length - 8, 8):
        difference |= _word(a + offset) ^ _word(b + offset)
    return difference == 0


@routine
def _read_text(pieces: NDArray, layout: int, width: int, first: int, count: int, out: Pointer) -> None:
    """Heads, tails, lengths and addresses, _STEP apart in `out`."""
    out_of_line()
    low, high = 0, len(pieces)
    while high - low > 1:
        middle = (low + high) >> 1
        low, high = (middle, high) if pieces[middle, 0] <= first else (low, middle)
    done = 0
    while done < count:
        piece = advance(start_of(pieces), 5 * low)
        stop, shift = count if first + count < piece[1] else piece[1] - first, first - piece[0]
        source = piece[2], piece[3], piece[4]
        for i in range(done, stop):
            at, length = _span(source, layout, width, shift + i)
            prefetch(at + 4096)
            if layout == VIEWS and 0 <= length <= 12:  # The view holds the text, padded with zeros.
                out[i], out[_STEP + i] = _word(at - 4), _word(at + 4)
            else:
                out[i], out[_STEP + i] = _fingerprint(at, length)
            out[2 * _STEP + i], out[3 * _STEP + i] = length, at
        done, low = stop, low + 1


_FOUR_STEPS, _HOMES = 4 * _STEP, _STEP + _AHEAD


@kernel
def number_keys(
    first: int, last: int, source: NDArray, layout: int, width: int,
    table: NDArray, shift: int, entries: NDArray, known: int, step: int, tag: int, out: NDArray,
) -> tuple[int, int]:  # fmt: skip
    """out[row] = the key's number × step + tag. Returns the row reached before `entries` could fill up,
    and the keys known by then. `source` is one column for WORDS, and the pieces for text.
    """
    keys, homes = scratch(_FOUR_STEPS, np.int64), scratch(_HOMES, np.int64)
    slots, slot_words, wrap, text = start_of(table), table.shape[1], table.size - 1, layout != WORDS
    for start in range(first, last, _STEP):
        count = _STEP if start + _STEP < last else last - start
        if known + count > len(entries):
            return start, known
        heads = keys
        if text:
            _read_text(source, layout, width, start, count, keys)
        else:
            heads = read_words(struct_at(ColumnStruct, source, 0), start, count, keys)
        for i in range(count):
            homes[i] = home_slot(heads[i], keys[_STEP + i] if text else 0, shift) * slot_words
        for i in range(count):
            prefetch(address(slots) + 8 * homes[i + _AHEAD])
            slot, head, at = homes[i], heads[i], keys[3 * _STEP + i]
            tail, length = keys[_STEP + i], keys[2 * _STEP + i]
            while True:
                number = slots[slot + 1] - 1
                if number < 0:
                    number, known = known, known + 1
                    slots[slot], slots[slot + 1], entries[number, 0] = head, known, at if text else head
                    if text:
                        slots[slot + 2], slots[slot + 3], entries[number, 1] = tail, length, length
                    break
                same = slots[slot] == head and (not text or (slots[slot + 2] == tail and slots[slot + 3] == length))
                if same and (not text or length <= 16 or _same_middle(at, entries[number, 0], length)):
                    break
                slot = (slot + slot_words) & wrap
            out[np.uint64(start + i)] = number * step + tag
    return last, known


@kernel
def rehash(old: NDArray, new: NDArray, shift: int) -> None:
    for slot in range(len(old)):
        if old[slot, 1]:
            home = home_slot(old[slot, 0], old[slot, 2] if old.shape[1] > 2 else 0, shift)
            while new[home, 1]:
                home = (home + 1) & (len(new) - 1)
            for word in range(old.shape[1]):
                new[home, word] = old[slot, word]


@kernel
def leading_words(spans: NDArray, out: NDArray) -> None:
    """Each text's first eight bytes past the start that all share, as a number that sorts as they do."""
    shared, model = 1 << 62, 0
    for row in range(len(spans)):
        at, length = spans[row, 0], spans[row, 1]
        if length >= 0:
            model, most, same = model or at, length if length < shared else shared, 0
            while same < most and pointer(at, np.uint8)[same] == pointer(model, np.uint8)[same]:
                same += 1
            shared = same
    for row in range(len(spans)):
        word = 0
        for i in range(shared, shared + 8):
            word = word << 8 | (to_int(pointer(spans[row, 0], np.uint8)[i]) if i < spans[row, 1] else 0)
        out[row] = word


@kernel
def join_text(spans: NDArray, separator: int, out: NDArray) -> None:
    position = 0
    for row in range(len(spans)):
        prefetch(spans[row + _AHEAD if row + _AHEAD < len(spans) else row, 0])
        for i in range(spans[row, 1]):
            out[position] = pointer(spans[row, 0], np.uint8)[i]
            position += 1
        out[position] = separator
        position += 1
