"""Reading text keys for the hash table, and the bytes of the distinct ones for their labels.

A text's fingerprint is two words and its length. Up to WHOLE bytes, equal fingerprints mean equal texts.
A missing text has length -1.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from .._columns.text import FIXED, OFFSETS, VIEWS, TextPiece
from .._compile.decorators import inline, kernel, routine
from .._compile.memory import Pointer, lesser, out_of_line, pointer, prefetch, to_int
from .._compile.structs import Reference, struct_at

WHOLE = 16
_INLINE = 12  # An Arrow view holds a text of up to this many bytes itself, padded with zeros.
_GOLDEN = np.uint64(0x9E3779B97F4A7C15)
_BYTES_AHEAD = 4096
_TEXTS_AHEAD = 16


class Fingerprint(NamedTuple):
    head: int
    tail: int
    length: int
    address: int


class Entry(NamedTuple):
    """A distinct key."""

    word: int  # The key's word, or the address of its text.
    length: int
    end: int  # One past a row that has this key; 0 if no key took this entry.


@inline
def mix(a: int, b: int) -> int:
    """Fibonacci hashing, done twice. The high bits are the good ones."""
    product = np.uint64(a) * _GOLDEN
    return to_int((product ^ product >> np.uint64(32) ^ np.uint64(b)) * _GOLDEN)


@inline
def _word(at: int) -> int:
    return pointer(at, np.int64)[0]


@inline
def _byte(at: int) -> int:
    return to_int(pointer(at, np.uint8)[0])


@inline
def _take_fingerprint(out: Reference, at: int, length: int) -> None:
    """From overlapping loads, none of which leaves the text."""
    head = tail = 0
    if length >= 8:
        head = _word(at)
        tail = _word(at + length - 8)
        for offset in range(8, length - 8, 8):
            tail = mix(tail, _word(at + offset))
    elif length >= 4:
        head = to_int(pointer(at, np.uint32)[0])
        tail = to_int(pointer(at + length - 4, np.uint32)[0])
    elif length > 0:
        head = _byte(at) << 8 | _byte(at + (length >> 1))
        tail = _byte(at + length - 1)
    out.head, out.tail, out.length, out.address = head, tail, length, at


@inline
def same_middle(a: int, b: int, length: int) -> bool:
    """Whether two long texts of one fingerprint, at these addresses, are equal."""
    difference = 0
    for offset in range(8, length - 8, 8):
        difference |= _word(a + offset) ^ _word(b + offset)
    return difference == 0


@inline
def _locate(piece: TextPiece, layout: int, width: int, row: int) -> tuple[int, int]:
    """The address and the length of a piece's row."""
    if layout == VIEWS:
        view = pointer(piece.items + 16 * row, np.int32)  # The length, four bytes, a buffer's number, an offset.
        length = to_int(view[0])
        if length <= _INLINE:
            return piece.items + 16 * row + 4, length
        return pointer(piece.data, np.int64)[view[2]] + view[3], length
    if layout == FIXED:
        return piece.items + row * piece.stride, width
    if layout == OFFSETS:
        narrow = pointer(piece.items, np.int32)
        return piece.data + narrow[row], to_int(narrow[row + 1] - narrow[row])
    wide = pointer(piece.items, np.int64)
    return piece.data + wide[row], wide[row + 1] - wide[row]


@inline
def _take_view(out: Reference, view: int) -> None:
    """Of a text that lies within its view."""
    out.head = _word(view)
    out.tail = _word(view + 8)
    out.length = _word(view) & 0xFFFFFFFF
    out.address = view + 4


@inline
def _read_short_views(views: int, first: int, last: int, out: Pointer) -> int:
    """The commonest text keys get a loop of their own. Returns `last`, or the first row whose text lies elsewhere."""
    for i in range(first, last):
        view = views + 16 * i
        if _word(view) & 0xFFFFFFFF > _INLINE:
            return i
        prefetch(view + _BYTES_AHEAD)
        _take_view(struct_at(Fingerprint, out, i), view)
    return last


@routine
def read_fingerprints(pieces: NDArray, layout: int, width: int, first: int, count: int, out: Pointer) -> None:
    """Write a `Fingerprint` for each of `count` rows from `first` on."""
    out_of_line()
    low, high = 0, len(pieces)
    while high - low > 1:
        middle = (low + high) >> 1
        low, high = (middle, high) if struct_at(TextPiece, pieces, middle).first <= first else (low, middle)
    done = 0
    while done < count:
        held = struct_at(TextPiece, pieces, low)
        piece = TextPiece(held.first, held.end, held.items, held.stride, held.data, held.validity)  # In registers.
        stop = lesser(count, piece.end - first)
        if layout == VIEWS and not piece.validity:
            done = _read_short_views(piece.items + 16 * (first - piece.first), done, stop, out)
        for i in range(done, stop):
            row = first + i - piece.first
            key = struct_at(Fingerprint, out, i)
            bit = piece.validity + row
            if piece.validity and not _byte(bit >> 3) >> (bit & 7) & 1:
                key.head, key.tail, key.length, key.address = 0, 0, -1, 0
                continue
            at, length = _locate(piece, layout, width, row)
            prefetch(at + _BYTES_AHEAD)
            if layout == VIEWS and length <= _INLINE:
                _take_view(key, at - 4)
            else:
                _take_fingerprint(key, at, length)
        done = stop
        low += 1


@kernel
def leading_words(entries: NDArray, out: NDArray) -> None:
    """Each text's first eight bytes past the prefix that all share, as a number that sorts as they do."""
    shared = 1 << 62
    model = 0
    for row in range(len(entries)):
        text = struct_at(Entry, entries, row)
        if text.length >= 0:
            model = model or text.word
            same = 0
            while same < lesser(text.length, shared) and _byte(text.word + same) == _byte(model + same):
                same += 1
            shared = same
    for row in range(len(entries)):
        text = struct_at(Entry, entries, row)
        word = 0
        for i in range(shared, shared + 8):
            word = word << 8 | (_byte(text.word + i) if i < text.length else 0)
        out[row] = word


@kernel
def join_text(entries: NDArray, separator: int, out: NDArray) -> None:
    """Copy each text to `out`, with a separator after it."""
    position = 0
    for row in range(len(entries)):
        prefetch(struct_at(Entry, entries, lesser(row + _TEXTS_AHEAD, len(entries) - 1)).word)
        text = struct_at(Entry, entries, row)
        for i in range(text.length):
            out[position] = _byte(text.word + i)
            position += 1
        out[position] = separator
        position += 1
