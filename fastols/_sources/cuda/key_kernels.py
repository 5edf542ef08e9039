"""GPU kernels that put rows in order of their integer keys: a hash table, then a counting sort.

The table has 2ᵇ slots that hold a key, or 0 while free, and one more slot for the key 0 itself. A slot is
written once, by compare-and-swap, so a stale read can only show it free and lead to that atomic step.

Each slot has several counters, and neighbouring threads use different ones, so that a key on most of the
rows does not queue every thread at one address. A row uses the same counter in both passes.
"""

from typing import NamedTuple

import numpy as np
from numba import cuda

from ..._compile.cuda_target import Array
from ..._keys.hashing import home_slot
from .row_kernels import Series, item

_MOST_PROBES = 128
KEYS_HELD, GROUPS_LISTED, ROWS_LISTED, TALLIES = range(4)  # Atomic operations take an array and an index.


class Keys(NamedTuple):
    series: Series
    boolean: bool  # Any byte but 0 is then True.


class Table(NamedTuple):
    slots: Array
    bits: int
    salt: int  # Random, so that no set of keys collides at every size.
    copies: int  # Counters for each slot: a power of two.
    counters: Array  # [copy, slot]
    tallies: Array


def _slot_of(table: Table, key: int) -> int:
    """The key's slot, claimed if the key is new; -1 if the table is more than half full or the search too long."""
    size = 1 << table.bits
    if key == 0:
        return size
    slot = home_slot(key ^ table.salt, 0, table.bits)
    for _ in range(_MOST_PROBES):
        held = table.slots[slot]
        if held == 0:
            held = cuda.atomic.cas(table.slots, slot, 0, key)
            if held == 0:
                return slot if cuda.atomic.add(table.tallies, KEYS_HELD, 1) < size >> 1 else -1
        if held == key:
            return slot
        slot = (slot + 1) & (size - 1)
    cuda.atomic.add(table.tallies, KEYS_HELD, size)
    return -1


def _row_slot(table: Table, keys: Keys, row: int) -> int:
    key = np.int64(item(keys.series, row))
    return _slot_of(table, np.int64(key != 0) if keys.boolean else key)  # type: ignore[arg-type]


def _counter(table: Table, slot: int, row: int) -> int:
    return (row & (table.copies - 1)) * len(table.slots) + slot


def clear(words: Array) -> None:
    for index in range(cuda.grid(1), len(words), cuda.gridsize(1)):
        words[index] = 0


def count_keys(keys: Keys, length: int, table: Table) -> None:
    """Enter and count every key. Afterwards, KEYS_HELD above half the slots means that the table was too small."""
    for row in range(cuda.grid(1), length, cuda.gridsize(1)):
        slot = _row_slot(table, keys, row)
        if slot < 0:
            return
        cuda.atomic.add(table.counters, _counter(table, slot, row), 1)


def list_groups(table: Table, groups: Array) -> None:
    """Write (key, first place, rows) for each key, in any order, and turn its counts into places."""
    slot = cuda.grid(1)
    if slot >= len(table.slots):
        return
    rows = 0
    for copy in range(table.copies):
        rows += table.counters[_counter(table, slot, copy)]
    if rows == 0:
        return
    at = 3 * cuda.atomic.add(table.tallies, GROUPS_LISTED, 1)
    place = cuda.atomic.add(table.tallies, ROWS_LISTED, rows)
    groups[at], groups[at + 1], groups[at + 2] = table.slots[slot], place, rows
    for copy in range(table.copies):
        counter = _counter(table, slot, copy)
        count = table.counters[counter]
        table.counters[counter] = place
        place += count


def place_rows(keys: Keys, table: Table, order: Array) -> None:
    for row in range(cuda.grid(1), len(order), cuda.gridsize(1)):
        order[cuda.atomic.add(table.counters, _counter(table, _row_slot(table, keys, row), row), 1)] = row


def fuse_keys(major: Keys, majors: Table, minor: Keys, minors: Table, out: Array) -> None:
    """One key for two, made of their slots. `out` may be the memory of `major`."""
    for row in range(cuda.grid(1), len(out), cuda.gridsize(1)):
        out[row] = _row_slot(majors, major, row) * len(minors.slots) + _row_slot(minors, minor, row)
