"""Integer keys on a GPU to groups of rows. Only the distinct keys come back."""

import secrets
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..._columns.labels import Labels
from ..._compile.cuda_target import Array
from . import key_kernels
from .arrays import DeviceArray
from .device import Gpu, memory_of
from .key_kernels import GROUPS_LISTED, KEYS_HELD, TALLIES, Keys, Table
from .row_kernels import Series

_FIRST_BITS = 12
_MORE_BITS = 3
_MOST_COUNTERS = 1 << 21  # Copies stop here, where they still fit the second-level cache.
_ROWS_PER_COUNTER = 16
_SHORT_ORDER = 1 << 31  # Below this many rows, their numbers take four bytes.


class Groups(NamedTuple):
    """Sorted by key. The rows of group g are order[starts[g] : starts[g] + lengths[g]], in no fixed order."""

    keys: tuple[Labels, ...]
    order: Array
    starts: NDArray
    lengths: NDArray


def _zeros(gpu: Gpu, count: int) -> Array:
    words = gpu.empty(count, np.int64)
    gpu.sweep(key_kernels.clear, count, words)
    return words


def _counted(gpu: Gpu, keys: Keys, length: int) -> tuple[Table, int]:
    """A table just large enough for the keys that occur, and how many it holds besides 0."""
    bits = min(_FIRST_BITS, length.bit_length() + 1)
    while True:
        size = (1 << bits) + 1
        copies = 1 << max(min(_MOST_COUNTERS, length // _ROWS_PER_COUNTER) >> bits, 1).bit_length() - 1
        slots, counters, tallies = (_zeros(gpu, count) for count in (size, copies * size, TALLIES))
        table = Table(slots, bits, secrets.randbits(63), copies, counters, tallies)
        gpu.sweep(key_kernels.count_keys, length, keys, length, table)
        held = int(gpu.fetch(tallies)[KEYS_HELD])
        if held <= size // 2:
            return table, held
        bits = min(bits + _MORE_BITS, length.bit_length() + 1)


def _keys_of(gpu: Gpu, key: DeviceArray) -> Keys:
    items, start = memory_of(gpu, key, np.int64 if key.dtype.itemsize == 8 else None)
    return Keys(Series(items, start, key.strides[0]), key.dtype == bool)


def _unfused(words: NDArray, fusions: list[tuple[NDArray, NDArray]]) -> list[NDArray]:
    """The key columns behind fused words. Each fusion holds the slots of its two tables."""
    columns: list[NDArray] = []
    for majors, minors in reversed(fusions):
        columns.insert(0, minors[words % len(minors)])
        words = majors[words // len(minors)]
    return [words, *columns]


def group(gpu: Gpu, arrays: list[DeviceArray]) -> Groups:
    length = arrays[0].shape[0]
    keys = _keys_of(gpu, arrays[0])
    table, held = _counted(gpu, keys, length)
    fused = gpu.empty(length, np.int64) if arrays[1:] else None
    fusions = []
    for array in arrays[1:]:
        minor = _keys_of(gpu, array)
        minors, _ = _counted(gpu, minor, length)
        if len(table.slots) * len(minors.slots) >> 63:
            raise ValueError("too many distinct keys for several key columns on a GPU: combine them into one")
        gpu.sweep(key_kernels.fuse_keys, length, keys, table, minor, minors, fused)
        fusions.append((gpu.fetch(table.slots), gpu.fetch(minors.slots)))
        keys = Keys(Series(fused, 0, 1), False)
        table, held = _counted(gpu, keys, length)

    listed = gpu.empty(3 * (held + 1), np.int64)
    gpu.launch(key_kernels.list_groups, len(table.slots), table, listed)
    count = gpu.fetch(table.tallies)[GROUPS_LISTED]
    words, starts, lengths = gpu.fetch(listed).reshape(-1, 3)[:count].T
    order = gpu.empty(length, np.int32 if length < _SHORT_ORDER else np.int64)
    gpu.sweep(key_kernels.place_rows, length, keys, table, order)  # It runs while the host sorts the keys.

    columns = [column.astype(array.dtype) for column, array in zip(_unfused(words, fusions), arrays)]
    rising = np.lexsort(columns[::-1]) if fusions else columns[0].argsort()
    return Groups(tuple(Labels(column[rising]) for column in columns), order, starts[rising], lengths[rising])
