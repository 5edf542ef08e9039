"""States with their keys and meaning: what every engine returns, and all that travels between machines."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .._inputs.labels import Labels, common_family, concatenate, holds, rank
from .._inputs.request import Names
from .._kernels.state import FIELDS, N, State
from .._kernels.tables import merge_runs
from . import pool
from .grouping import group_labels

_X = State._fields.index("x")
_ROWS_PER_MERGE = 64  # A merge takes as long as fitting this many contiguous rows.


class Meaning(NamedTuple):
    """What the numbers in states stand for."""

    x_kind: str | None = "numbers"  # Or "dates", "durations", "levels"; None while no x has been seen.
    zone: str | None = None
    levels: Labels | None = None
    axis: int | None = None  # Where the fitted axis lay, if there were others.
    weighted: bool = False
    key_families: tuple[str | None, ...] = ()
    series_shape: tuple[int, ...] = ()
    names: Names = Names()


class Partial(NamedTuple):
    """`states` has shape (groups, *series_shape, FIELDS), without the groups if there are no `keys`.

    Engines never change a Partial's arrays, so they may be shared.
    """

    states: NDArray
    keys: tuple[Labels, ...] = ()
    meaning: Meaning = Meaning()

    def public_keys(self) -> Any:
        """An array, a tuple of arrays for several key columns, or None."""
        columns = tuple(labels.public() for labels in self.keys)
        return columns[0] if len(columns) == 1 else columns or None


def too_many_levels(levels: NDArray) -> ValueError:
    shown = ", ".join(map(repr, levels[:4].tolist())) + (", ..." if len(levels) > 4 else "")
    return ValueError(
        f"x has {len(levels)} levels ({shown}), but a line compares only two; for one fit per level, use by="
    )


def _joined_levels(a: Labels | None, b: Labels | None) -> Labels | None:
    if a is None or b is None or a is b:
        return a or b
    ranks, levels = rank(concatenate([a, b]))
    if len(levels.values) > 2:
        raise too_many_levels(levels.values)
    if any(part.tolist() == [1, 0] for part in np.split(ranks, [len(a.values)])):
        raise ValueError("the two levels of x come in different orders: use booleans, or declare the same categories")
    return levels


def joined(a: Meaning, b: Meaning) -> Meaning:
    """The meaning of the merge of two states, if they are alike enough to have one."""
    if a is b:
        return a
    if a.x_kind and b.x_kind and a.x_kind != b.x_kind:
        raise ValueError(f"cannot merge an x of {a.x_kind} with an x of {b.x_kind}")
    if a.x_kind and b.x_kind and (a.zone is None) != (b.zone is None):
        raise ValueError("cannot merge dates with a time zone and dates without one")
    if len(a.key_families) != len(b.key_families):
        counts = [f"grouped by {len(m.key_families)} key column(s)" if m.key_families else "ungrouped" for m in (a, b)]
        raise ValueError(f"cannot merge rows that are {counts[0]} with rows that are {counts[1]}")
    if a.names.keys != b.names.keys and sorted(a.names.keys) == sorted(b.names.keys):
        raise ValueError(f"cannot merge keys in different orders: {a.names.keys} and {b.names.keys}")
    if a.series_shape != b.series_shape or a.names.series != b.names.series:
        found = [m.names.series or m.series_shape for m in (a, b)]
        raise ValueError(f"cannot merge different series: {found[0]} and {found[1]}")
    if a.names.dimensions and b.names.dimensions and not a.names.dimensions.agrees_with(b.names.dimensions):
        raise ValueError("cannot merge xarray input whose other dimensions or their coordinates differ")
    return (a if a.x_kind else b)._replace(
        levels=_joined_levels(a.levels, b.levels),
        weighted=a.weighted or b.weighted,
        key_families=tuple(map(common_family, a.key_families, b.key_families)),
    )


def _recoded(part: Partial, levels: Labels | None) -> NDArray:
    """A chunk that held one level alone coded it 0. If it turns out to be the second, x was 1."""
    own = part.meaning.levels
    if own is None or levels is None or len(own.values) != 1 or own.values[0] == levels.values[0]:
        return part.states
    states = part.states.copy()
    states[..., _X] = states[..., N] > 0
    return states


def kernel_array(array: NDArray) -> NDArray:
    """Contiguous and writable: any other kind of array would compile its own copy of a kernel."""
    return array if array.flags.carray else array.copy()


def merge_by(states: NDArray, order: NDArray, bounds: NDArray, threads: int) -> NDArray:
    """Result g merges states[order[bounds[g] : bounds[g + 1]]], pairwise."""
    table = kernel_array(states).reshape(len(states), states[0].size // FIELDS if len(states) else 0, FIELDS)
    out = np.empty((len(bounds) - 1, *table.shape[1:]))
    pool.run_ranges(
        lambda first, last: merge_runs(first, last, table, order, bounds, out),
        out.size // FIELDS, table.size // FIELDS * _ROWS_PER_MERGE, threads,
    )  # fmt: skip
    return out.reshape(len(out), *states.shape[1:])


def merge_first_axis(states: NDArray, threads: int) -> NDArray:
    count = len(states)
    return states[0] if count == 1 else merge_by(states, np.arange(count), np.array([0, count]), threads)[0]


def combine(parts: Sequence[Partial], threads: int = 1) -> Partial:
    """The states of the rows of all parts. Keys may come in any order, and more than once."""
    meaning = parts[0].meaning
    for part in parts:
        meaning = joined(meaning, part.meaning)
    states = [_recoded(part, meaning.levels) for part in parts]
    if not meaning.key_families:
        return Partial(merge_first_axis(np.array(states), threads), (), meaning)
    grouping = group_labels([part.keys for part in parts], threads)
    order, bounds, used = grouping.sort()
    return Partial(merge_by(np.concatenate(states), order, bounds, threads), grouping.labels(used), meaning)


def _may_clash(part: Partial, held: Sequence[Partial]) -> bool:
    """Whether date keys might have no resolution in common. Merging them now then fails one update, not every read."""
    for i, labels in enumerate(part.keys):
        if labels.values.dtype.kind in "mM":
            dtypes = {other.keys[i].values.dtype for other in held if other.keys[i].family()} or {labels.values.dtype}
            if len(dtypes | {labels.values.dtype}) > 1 and not holds(np.result_type(*dtypes), labels.present()):
                return True
    return False


class Pile(NamedTuple):
    """Partials waiting to be merged. Immutable, so an update that fails leaves no trace.

    They merge in batches of equal depth, as a counter carries. That keeps chains of merges short, and the
    average cost of adding one in proportion to its own size.
    """

    parts: tuple[Partial, ...] = ()
    depths: tuple[int, ...] = ()
    meaning: Meaning | None = None
    floats: int = 0

    def plus(self, part: Partial, threads: int = 1) -> "Pile":
        meaning = joined(self.meaning, part.meaning) if self.meaning else part.meaning
        parts, depths, floats = (*self.parts, part), (*self.depths, 0), self.floats + part.states.size
        while len(parts) >= _BATCH and depths[-_BATCH] == depths[-1]:
            parts, depths = ((*parts[:-_BATCH], combine(parts[-_BATCH:], threads)), (*depths[:-_BATCH], depths[-1] + 1))
            floats = sum(part.states.size for part in parts)
        if len(parts) > 1 and (
            floats > 2 * parts[0].states.size + _SLACK or (part.keys and _may_clash(part, self.parts))
        ):
            whole = combine(parts, threads)
            return Pile((whole,), depths[:1], meaning, whole.states.size)
        return Pile(parts, depths, meaning, floats)

    def whole(self, threads: int = 1) -> Partial:
        if len(self.parts) > 1:
            return combine(self.parts, threads)
        return self.parts[0] if self.parts else Partial(np.zeros(FIELDS), (), Meaning(x_kind=None))


_BATCH = 32
_SLACK = FIELDS << 17  # Beyond this, and twice the size of the oldest part, all parts merge to save memory.
