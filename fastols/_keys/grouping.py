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
from .encoding import NOTHING, KeyEncoding, affordable, describe, make_digit, occurring
from .runs import find_runs


class Grouping:
    """Each row has a code below `slots`. Codes rise with the sorted keys; some may have no rows."""

    def __init__(self, digits: list[KeyEncoding], length: int, threads: int) -> None:
        self.digits, self.length, self.threads = digits, length, threads
        self.slots = math.prod(digit.size for digit in digits)
        self.described = describe(digits)

    def labels(self, used: NDArray) -> tuple[Labels, ...]:
        """The key columns for the given codes."""
        columns: list[Labels] = []
        places = [used] if len(self.digits) == 1 else np.unravel_index(used, [d.size or 1 for d in self.digits])
        for digit, place in zip(self.digits, places):
            columns += [
                labels.take(place) for labels in ([digit.labels] if isinstance(digit.labels, Labels) else digit.labels)
            ]
        return tuple(columns)

    def occurring(self) -> NDArray:
        return np.flatnonzero(occurring(self.digits, self.slots, self.length, self.threads))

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
        tasks = max(1, min(pool.useful_threads(self.threads, 8 * length), length // (4 * self.slots + 1)))
        counts, out = np.zeros((tasks, self.slots), np.int64), np.empty(length, np.int64)

        def visit(action: int, table: NDArray) -> None:
            pool.run(
                lambda t: self._visit(length * t // tasks, length * (t + 1) // tasks, action, table[t], out),
                tasks,
                tasks,
            )

        visit(codes.COUNT, counts)
        sizes = counts.sum(axis=0)
        visit(action, counts.cumsum(axis=0) - counts + (sizes.cumsum() - sizes if action == codes.PLACE else 0))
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
        self._visit(first, last, codes.PLACE, bounds[1:], order)  # Placing moves each start on to the next one.
        return order, bounds[:-1]

    def runs(self) -> tuple[NDArray, NDArray] | None:
        """(bounds, codes), if each group's rows already lie together, as they do in most panels."""

        def task(first: int, last: int) -> NDArray | None:
            out = np.empty((min(self.slots, last - first), 2), np.int64)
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
    """One digit for only those combinations that may occur."""
    digit = make_digit(array_column(grouping.codes()), grouping.threads)
    combinations = np.minimum(digit.labels.values, grouping.slots - 1)
    return digit._replace(labels=grouping.labels(combinations), chunk_ranges=None)


def group(keys: Sequence[Values | Labels], threads: int) -> Grouping:
    length = len(keys[0].values) if isinstance(keys[0], Labels) else keys[0].shape[0]
    digits: list[KeyEncoding] = []
    for key in keys:
        digit = make_digit(key, threads)
        if math.prod(d.size for d in digits) * digit.size >= 1 << 62:
            digits = [_fused(Grouping(digits, length, threads))]
        digits.append(digit)
    grouping = Grouping(digits, length, threads)
    if len(digits) > 1 and not affordable(grouping.slots, length):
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
    grouping, count = group_labels(unordered, threads), len(known[0].values)
    all_codes, positions = grouping.codes(), np.full(grouping.slots, -1)
    positions[all_codes[:count]] = np.arange(count)
    return positions[all_codes[count:]]
