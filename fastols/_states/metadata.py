"""What the numbers in states stand for, and whether two sets of states may merge."""

from typing import NamedTuple

import numpy as np

from .._columns.labels import Labels, common_family, concatenate, rank
from .._columns.request import Names
from .._keys.levels import too_many_levels
from .kind import ONE_PREDICTOR, StateKind


class Metadata(NamedTuple):
    """What the numbers in states stand for."""

    x_kind: str | None = "numbers"  # Or "dates", "durations", "levels"; None while no x has been seen.
    zone: str | None = None
    levels: Labels | None = None
    axis: int | None = None  # Where the fitted axis lay, if there were others.
    weighted: bool = False
    key_families: tuple[str | None, ...] = ()
    series_shape: tuple[int, ...] = ()
    names: Names = Names()
    state_kind: StateKind = ONE_PREDICTOR


def _joined_levels(a: Labels | None, b: Labels | None) -> Labels | None:
    if a is None or b is None or a is b:
        return a or b
    ranks, levels = rank(concatenate([a, b]))
    if len(levels.values) > 2:
        raise too_many_levels(levels.values)
    if any(part.tolist() == [1, 0] for part in np.split(ranks, [len(a.values)])):
        raise ValueError("the two levels of x come in different orders: use booleans, or declare the same categories")
    return levels


def joined(a: Metadata, b: Metadata) -> Metadata:
    """The meaning of the merge of two states, if they are alike enough to have one."""
    if a is b:
        return a
    if a.state_kind != b.state_kind:
        raise ValueError(f"cannot merge a fit of {a.state_kind} with a fit of {b.state_kind}")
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
