"""Numbering sparse words and text, in one hash table that all threads share (open addressing, linear probing).

A slot's `number` tells its state, and changes only from left to right:

    0: free  ──a thread claims it──▶  _WRITING  ──it has written the key──▶  the key's number + 1

Once a key is in, finding it writes nothing, so the work and the memory don't grow with the threads. Which key gets
which number depends on timing, and means nothing: `encoding` sorts the keys.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from .._columns.reading import ColumnStruct
from .._compile.atomics import claim, fetch_add, load_acquire, store_release
from .._compile.decorators import inline, kernel, routine
from .._compile.memory import Pointer, address, advance, lesser, out_of_line, prefetch, scratch, start_of, to_int
from .._compile.structs import struct_at, words_in
from .codes import read_words
from .fingerprints import WHOLE, Entry, Fingerprint, mix, read_fingerprints, same_middle

WORDS = -1  # In place of a layout of text.
WORD_SLOT, TEXT_SLOT = 2, 4  # The words in a slot.
NUMBERS_AT_ONCE = 64  # A thread reserves this many, so that threads seldom meet at the counter.
_WRITING = -1
_STEP = 512  # Rows whose keys, read ahead of their look-up, fit the first-level cache.
_AHEAD = 24  # Rows by which slots are prefetched. Benchmark: "groups, 100,000 sparse 62-bit keys".
_PADDED_STEP = _STEP + _AHEAD
_KEY_WORDS = words_in(Fingerprint)
_STEP_WORDS = _STEP * _KEY_WORDS


class Slot(NamedTuple):
    number: int
    head: int  # The word, or the head of a text's fingerprint. A table of words ends its slots here.
    tail: int
    length: int


class Keys(NamedTuple):
    source: NDArray  # A described column of words, or the pieces of a text.
    layout: int
    width: int


class Table(NamedTuple):
    slots: NDArray  # (2**bits, WORD_SLOT or TEXT_SLOT)
    bits: int
    entries: NDArray  # An `Entry` for each number.
    reserved: NDArray  # Its one item counts the numbers given out, and may overshoot.


@inline
def home_slot(head: int, tail: int, bits: int) -> int:
    """Where a key's search starts, among 2**bits slots."""
    return to_int(np.uint64(mix(head, tail)) >> np.uint64(64 - bits))


@inline
def _holds_text(table: Table, slot: Slot, number: int, key: Fingerprint) -> bool:
    if (slot.head ^ key.head) | (slot.tail ^ key.tail) | (slot.length ^ key.length):
        return False
    return key.length <= WHOLE or same_middle(key.address, struct_at(Entry, table.entries, number).word, key.length)


@routine
def _number_of(table: Table, home: int, key: Fingerprint, row: int, spare: Pointer) -> int:
    """The key's number. A new key takes the next of spare[0]..spare[1]; or returns -1 if the table is full."""
    out_of_line()
    is_text = table.slots.shape[1] == TEXT_SLOT
    at = home
    while True:
        slot = struct_at(Slot, advance(start_of(table.slots), at), 0)
        number = load_acquire(address(slot)) - 1
        if number >= 0:
            if _holds_text(table, slot, number, key) if is_text else slot.head == key.head:
                return number
            at = (at + table.slots.shape[1]) & (table.slots.size - 1)
            continue
        if spare[0] == spare[1]:
            start = fetch_add(address(start_of(table.reserved)), NUMBERS_AT_ONCE)
            if start >= len(table.entries):
                return -1
            spare[0] = start
            spare[1] = lesser(start + NUMBERS_AT_ONCE, len(table.entries))
        # The entry comes first: a page fault after the claim would keep other threads waiting.
        number = spare[0]
        entry = struct_at(Entry, table.entries, number)
        entry.word, entry.length = key.address, key.length
        if claim(address(slot), _WRITING):
            slot.head = key.head
            if is_text:
                slot.tail, slot.length = key.tail, key.length
            store_release(address(slot), number + 1)
            entry.end = row + 1
            spare[0] += 1
            return number


@kernel
def number_keys(first: int, last: int, keys: Keys, table: Table, out: NDArray) -> int:
    """out[row] = the number of its key. Returns `last`, or the row at which the table was full."""
    buffer = scratch(_STEP_WORDS, np.int64)
    homes = scratch(_PADDED_STEP, np.int64)
    spare = scratch(2, np.int64)
    spare[0] = spare[1] = 0
    slots = address(start_of(table.slots))
    word_key = struct_at(Fingerprint, scratch(_KEY_WORDS, np.int64), 0)
    word_key.length = 0
    for start in range(first, last, _STEP):
        count = lesser(_STEP, last - start)
        numbers = advance(start_of(out), start)
        # Most keys are known, and lie in their home slot. The loops look no further themselves.
        if keys.layout == WORDS:
            words = read_words(struct_at(ColumnStruct, keys.source, 0), start, count, buffer)
            for i in range(count):
                homes[i] = home_slot(words[i], 0, table.bits) * WORD_SLOT
            for i in range(count):
                prefetch(slots + 8 * homes[i + _AHEAD])
                slot = struct_at(Slot, slots + 8 * homes[i], 0)
                number = load_acquire(address(slot)) - 1
                if number < 0 or slot.head != words[i]:
                    word_key.head = word_key.address = words[i]
                    number = _number_of(table, homes[i], word_key, start + i, spare)
                    if number < 0:
                        return start + i
                numbers[i] = number
            continue
        read_fingerprints(keys.source, keys.layout, keys.width, start, count, buffer)
        for i in range(count):
            key = struct_at(Fingerprint, buffer, i)
            homes[i] = home_slot(key.head, key.tail, table.bits) * TEXT_SLOT
        for i in range(count):
            prefetch(slots + 8 * homes[i + _AHEAD])
            key = struct_at(Fingerprint, buffer, i)
            slot = struct_at(Slot, slots + 8 * homes[i], 0)
            number = load_acquire(address(slot)) - 1
            if number < 0 or not _holds_text(table, slot, number, key):
                number = _number_of(table, homes[i], key, start + i, spare)
                if number < 0:
                    return start + i
            numbers[i] = number
    return last


@kernel
def rehash(first: int, last: int, old: NDArray, table: Table) -> None:
    """Move old slots first..last to a larger table."""
    slot_words = old.shape[1]
    for index in range(first, last):
        source = advance(start_of(old), index * slot_words)
        slot = struct_at(Slot, source, 0)
        if slot.number:
            at = home_slot(slot.head, slot.tail if slot_words == TEXT_SLOT else 0, table.bits) * slot_words
            while not claim(address(start_of(table.slots)) + 8 * at, slot.number):
                at = (at + slot_words) & (table.slots.size - 1)
            for word in range(1, slot_words):
                start_of(table.slots)[at + word] = source[word]
