"""Sparse words and text, numbered by hashing. Each thread numbers its own rows; then their keys are joined."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from .._columns.column import Column, array_column, as_words
from .._columns.described import Described
from .._columns.reading import BLOCK
from .._columns.text import SPANS, WORDS, Text
from .._compile import pool
from .._compile.arrays import address_of
from . import hashing

_ROWS_PER_KEY = 8  # Numbering a key takes as long as fitting this many contiguous rows.


class Numbered(NamedTuple):
    """The key of row r is entries[lookup[numbers[r]]]. Entries are distinct, and as `hashing` describes them."""

    numbers: NDArray
    lookup: NDArray
    entries: NDArray


class _Keys(NamedTuple):
    """The `source`, `layout` and `width` of `hashing.number_keys`, and what keeps their memory alive."""

    source: NDArray
    layout: int
    width: int
    owner: object


def _keys_of(column: Column | Text) -> _Keys:
    if isinstance(column, Text):
        return _Keys(column.pieces, column.layout, column.width, column)
    described = Described(column)
    return _Keys(described.words, WORDS, 0, described)


def _keys_of_entries(entries: NDArray, layout: int) -> _Keys:
    if layout == WORDS:
        return _keys_of(as_words(array_column(entries[:, 0])))
    return _Keys(np.array([[0, len(entries), address_of(entries), 0, 0]], np.int64), SPANS, 0, entries)


def _number(keys: _Keys, first: int, last: int, step: int, tag: int, out: NDArray) -> NDArray:
    """Run `hashing.number_keys`, growing its table as needed. Returns the entries."""
    slot_words, known = 2 if keys.layout == WORDS else 4, 0
    table, entries = np.zeros((0, slot_words), np.int64), np.zeros((0, slot_words // 2), np.int64)
    while first < last:
        room = min(max(4 * known, 2 * BLOCK), known + last - first)
        bits = (room * (4 if room < 1 << 17 else 3) // 2).bit_length()
        table, old = np.zeros((1 << bits, slot_words), np.int64), table
        if known:
            hashing.rehash(old, table, 64 - bits)
        entries, old = np.empty((room, slot_words // 2), np.int64), entries
        entries[:known] = old[:known]
        first, known = hashing.number_keys(first, last, *keys[:3], table, 64 - bits, entries, known, step, tag, out)
    return entries[:known]


def numbered(column: Column | Text, threads: int) -> Numbered:
    length, keys = column.shape[0], _keys_of(column)
    tasks = pool.useful_threads(threads, _ROWS_PER_KEY * length)
    numbers = np.empty(length, np.int32 if length < 1 << 30 else np.int64)
    # Task t gives its i-th key the number i × tasks + t.
    found = pool.run(
        lambda t: _number(keys, length * t // tasks, length * (t + 1) // tasks, tasks, t, numbers), tasks, threads
    )
    entries = np.concatenate(found)
    joined = np.arange(len(entries), dtype=np.int32)
    if tasks > 1:
        entries = _number(_keys_of_entries(entries, keys.layout), 0, len(entries), 1, 0, joined)
    lookup, start = np.zeros(tasks * max(map(len, found)) + 1, np.int32), 0
    for task, part in enumerate(found):
        lookup[task::tasks][: len(part)] = joined[start : start + len(part)]
        start += len(part)
    return Numbered(numbers, lookup, entries)
