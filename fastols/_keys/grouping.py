"""Several key columns to one code per row, and what follows from it: labels, row order, positions."""

import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from .._columns.column import array_column
from .._columns.labels import Labels, concatenate
from .._columns.values import Values
from .._compile import pool
from . import codes
from .encoding import NOTHING, DescribedKeys, KeyEncoding, affordable, encode, occurring
from .runs import find_runs

_ROWS_PER_VISIT = 8  # Counting or placing a row takes as long as fitting this many contiguous ones.
_ROWS_PER_COUNTER = 4  # Each task of a sort has its own counters, which must not outweigh its rows.


def check_unchanged(cursors: NDArray, expected: NDArray) -> None:
    """After a counting sort: every place was written once only if each cursor stopped where the counts said."""
    if not np.array_equal(cursors, expected):
        raise RuntimeError("the keys changed while they were being read: copy them if another thread writes to them")


class Grouping:
    """Each row has a code below `slots`. Codes rise with the sorted keys; some may have no rows."""

    def __init__(self, encodings: list[KeyEncoding], length: int, threads: int) -> None:
        self.encodings = encodings
        self.length = length
        self.threads = threads
        self.slots = math.prod(encoding.size for encoding in encodings)
        self.described = DescribedKeys(encodings)

    def labels(self, used: NDArray) -> tuple[Labels, ...]:
        """The key columns for the given codes."""
        columns: list[Labels] = []
        places = [used] if len(self.encodings) == 1 else np.unravel_index(used, [d.size or 1 for d in self.encodings])
        for encoding, place in zip(self.encodings, places):
            fused = [encoding.labels] if isinstance(encoding.labels, Labels) else encoding.labels
            columns += [labels.take(place) for labels in fused]
        return tuple(columns)

    def occurring(self) -> NDArray:
        return np.flatnonzero(occurring(self.encodings, self.slots, self.length, self.threads))

    def _visit(self, first: int, last: int, action: int, table: NDArray, out: NDArray) -> None:
        codes.visit_codes(first, last, self.described.words, action, table, out)

    def codes(self, table: NDArray = NOTHING) -> NDArray:
        """Each row's code, or that code's int64 entry in `table`."""
        out = np.empty(self.length, np.int64)
        pool.run_ranges(lambda a, b: self._visit(a, b, codes.WRITE, table, out), self.length, self.length, self.threads)
        return out

    def _counted(self, action: int) -> tuple[NDArray, NDArray]:
        """The two passes of a counting sort. Returns what `action` wrote, and the rows for each code."""
        length = self.length
        affordable_tasks = length // (_ROWS_PER_COUNTER * self.slots + 1)
        tasks = max(1, min(pool.useful_threads(self.threads, _ROWS_PER_VISIT * length), affordable_tasks))
        out = np.empty(length, np.int64)

        def visit(action: int, table: NDArray) -> None:
            def task(index: int) -> None:
                self._visit(length * index // tasks, length * (index + 1) // tasks, action, table[index], out)

            pool.run(task, tasks, tasks)

        counts = np.zeros((tasks, self.slots), np.int64)
        visit(codes.COUNT, counts)
        sizes = counts.sum(axis=0)
        ends = counts.cumsum(axis=0)
        if action == codes.PLACE:
            ends += sizes.cumsum() - sizes
        cursors = ends - counts
        visit(action, cursors)
        check_unchanged(cursors, ends)
        return out, sizes

    def sort(self) -> tuple[NDArray, NDArray, NDArray]:
        """(order, bounds, used): the rows of code used[g] are order[bounds[g] : bounds[g + 1]], rising."""
        order, sizes = self._counted(codes.PLACE)
        used = np.flatnonzero(sizes)
        return order, np.concatenate([[0], sizes[used].cumsum()]), used

    def sort_part(self, first: int, last: int) -> tuple[NDArray, NDArray]:
        """(order, bounds) of rows first..last, on one thread: those of code c are order[bounds[c] : bounds[c + 1]]."""
        bounds = np.zeros(self.slots + 2, np.int64)
        order = np.empty(last - first, np.int64)
        self._visit(first, last, codes.COUNT, bounds[2:], order)
        bounds.cumsum(out=bounds)
        ends = bounds[2:].copy()
        self._visit(first, last, codes.PLACE, bounds[1:], order)  # Placing moves each start on to the next one.
        check_unchanged(bounds[1:-1], ends)
        return order, bounds[:-1]

    def runs(self, shortest: int = 1) -> tuple[NDArray, NDArray] | None:
        """(bounds, codes), if each group's rows already lie together, as they do in most panels.

        Runs whose mean length is below `shortest` count as none.
        """

        def task(first: int, last: int) -> NDArray | None:
            out = np.empty((min(self.slots, (last - first) // shortest + 1), 2), np.int64)
            count = find_runs(first, last, self.described.words, out)
            return out[:count] if count >= 0 else None

        parts = pool.run_ranges(task, self.length, self.length, self.threads)
        if not parts or any(part is None for part in parts):
            return None
        starts, found = np.concatenate(parts).T
        changes = np.diff(found, prepend=-1) != 0  # A run may span two parts.
        starts, found = starts[changes], found[changes]
        return (np.append(starts, self.length), found) if np.bincount(found).max() == 1 else None

    def positions(self) -> NDArray:
        """Each row's position within its group."""
        return self._counted(codes.NUMBER)[0]


def _fused(grouping: Grouping) -> KeyEncoding:
    """One encoding for only those combinations that may occur."""
    encoding = encode(array_column(grouping.codes()), grouping.threads)
    combinations = np.minimum(encoding.labels.values, grouping.slots - 1)
    return encoding._replace(labels=grouping.labels(combinations), chunk_ranges=None)


def group(keys: Sequence[Values | Labels], threads: int) -> Grouping:
    length = len(keys[0].values) if isinstance(keys[0], Labels) else keys[0].shape[0]
    encodings: list[KeyEncoding] = []
    for key in keys:
        encoding = encode(key, threads)
        if math.prod(d.size for d in encodings) * encoding.size >= 1 << 62:
            encodings = [_fused(Grouping(encodings, length, threads))]
        encodings.append(encoding)
    grouping = Grouping(encodings, length, threads)
    if len(encodings) > 1 and not affordable(grouping.slots, length):
        return Grouping([_fused(grouping)], length, threads)
    return grouping


def group_labels(parts: Sequence[tuple[Labels, ...]], threads: int) -> Grouping:
    """The grouping of several sets of keys, laid end to end."""
    return group([concatenate(column) for column in zip(*parts)], threads)


def match(keys: tuple[Labels, ...], known: tuple[Labels, ...], threads: int) -> NDArray:
    """The position of each of `keys` among `known`, or -1."""
    if len(keys) != len(known):
        raise ValueError(f"this fit has {len(known)} key column(s), found {len(keys)}")
    unordered = [tuple(labels._replace(categories=None) for labels in part) for part in (known, keys)]
    grouping = group_labels(unordered, threads)
    count = len(known[0].values)
    all_codes = grouping.codes()
    positions = np.full(grouping.slots, -1)
    positions[all_codes[:count]] = np.arange(count)
    return positions[all_codes[count:]]
