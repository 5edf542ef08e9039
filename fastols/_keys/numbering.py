"""Sparse words and text, numbered on threads. When their hash table is full, all threads stop, and it grows."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from .._columns.column import Column
from .._columns.described import Described
from .._columns.text import Text
from .._compile import pool
from . import hashing
from .fingerprints import Entry
from .hashing import NUMBERS_AT_ONCE, Keys, Table

_ROWS_PER_KEY = 8  # Numbering a key takes as long as fitting this many contiguous rows.
_FIRST_ROOM = 4096  # Keys.
_GROWTH = 4
# A smaller table is kept under half full, for short searches; a larger one fuller, to stay in the cache.
# Benchmarks: "groups, 6,000 string keys" and "groups, 1M string keys".
_LARGE_ROOM = 1 << 17


class Numbered(NamedTuple):
    """The key of row r is entries[lookup[numbers[r]]]. Each row of `entries` is the `Entry` of a distinct key."""

    numbers: NDArray
    lookup: NDArray
    entries: NDArray


def _empty_table(room: int, slot_words: int) -> Table:
    bits = (room * (4 if room < _LARGE_ROOM else 3) // 2).bit_length()
    entries = np.zeros((room, len(Entry._fields)), np.int64)
    return Table(np.zeros((1 << bits, slot_words), np.int64), bits, entries, np.zeros(1, np.int64))


def _grown(old: Table, room: int, threads: int) -> Table:
    table = _empty_table(room, old.slots.shape[1])
    table.entries[: len(old.entries)] = old.entries
    table.reserved[0] = len(old.entries)
    pool.run_ranges(
        lambda first, last: hashing.rehash(first, last, old.slots, table),
        len(old.slots), _ROWS_PER_KEY * len(old.slots), threads,
    )  # fmt: skip
    return table


def numbered(column: Column | Text, threads: int) -> Numbered:
    length = column.shape[0]
    if isinstance(column, Text):
        owner: object = column
        keys = Keys(column.pieces, column.layout, column.width)
        slot_words = hashing.TEXT_SLOT
    else:
        owner = described = Described(column)
        keys = Keys(described.words, hashing.WORDS, 0)
        slot_words = hashing.WORD_SLOT
    tasks = pool.useful_threads(threads, _ROWS_PER_KEY * length)
    reached = [length * task // tasks for task in range(tasks)]
    ends = [*reached[1:], length]
    numbers = np.empty(length, np.int32 if length < 1 << 30 else np.int64)
    wasted = tasks * NUMBERS_AT_ONCE  # Numbers that threads may reserve and never use.
    table = _empty_table(min(_FIRST_ROOM, length + wasted), slot_words)

    def task(index: int, keep_alive: object = owner) -> int:
        return hashing.number_keys(reached[index], ends[index], keys, table, numbers)

    while (reached := pool.run(task, tasks, threads)) != ends:
        known = len(table.entries)
        rows_left = sum(ends) - sum(reached)
        table = _grown(table, min(_GROWTH * known, known + rows_left + wasted), threads)

    entries = table.entries[: table.reserved[0]]
    used = np.flatnonzero(Entry(*entries.T).end)
    lookup = np.zeros(len(entries) + 1, np.int32)
    lookup[used] = np.arange(len(used))
    return Numbered(numbers, lookup, entries.take(used, 0))
