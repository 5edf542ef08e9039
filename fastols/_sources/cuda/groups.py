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
from .key_kernels import GROUPS_LISTED, KEYS_HELD, TALLIES, Table
from .row_kernels import Line

_FIRST_BITS, _MORE_BITS = 12, 3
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


def _counted(gpu: Gpu, keys: Line, length: int) -> tuple[Table, int]:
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


def _key_line(gpu: Gpu, key: DeviceArray) -> Line:
    return Line(*memory_of(gpu, key, np.int64 if key.dtype.itemsize == 8 else None), key.strides[0])


def group(gpu: Gpu, keys: list[DeviceArray]) -> Groups:
    length, line = keys[0].shape[0], _key_line(gpu, keys[0])
    table, held = _counted(gpu, line, length)
    fused, fusions = gpu.empty(length, np.int64) if keys[1:] else None, []
    for key in keys[1:]:
        minor = _key_line(gpu, key)
        minors, _ = _counted(gpu, minor, length)
        if len(table.slots) * len(minors.slots) >> 63:
            raise ValueError("too many distinct keys for several key columns on a GPU: combine them into one")
        gpu.sweep(key_kernels.fuse_keys, length, line, table, minor, minors, fused)
        fusions.append((gpu.fetch(table.slots), gpu.fetch(minors.slots)))
        line = Line(fused, 0, 1)
        table, held = _counted(gpu, line, length)

    listed = gpu.empty(3 * (held + 1), np.int64)
    gpu.launch(key_kernels.list_groups, len(table.slots), table, listed)
    count = gpu.fetch(table.tallies)[GROUPS_LISTED]
    words, starts, lengths = gpu.fetch(listed).reshape(-1, 3)[:count].T
    order = gpu.empty(length, np.int32 if length < _SHORT_ORDER else np.int64)
    gpu.sweep(key_kernels.place_rows, length, line, table, order)  # It runs while the host sorts the keys.

    columns = []
    for majors, minor_keys in reversed(fusions):
        columns.append(minor_keys[words % len(minor_keys)])
        words = majors[words // len(minor_keys)]
    columns = [column.astype(key.dtype) for column, key in zip([words, *columns[::-1]], keys)]
    rising = np.lexsort(columns[::-1]) if fusions else columns[0].argsort()
    return Groups(tuple(Labels(column[rising]) for column in columns), order, starts[rising], lengths[rising])
