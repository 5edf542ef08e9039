"""The positions of keys among a fit's groups, in time that follows the keys asked for and not the groups."""

import weakref
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._columns.labels import Labels
from .grouping import match

Keys = tuple[Labels, ...]
Positions = dict[tuple[Any, ...], int]

_GROUPS_PER_KEY = 16  # `match` spends a sixteenth of the time on a group that a dict spends on a key.
# Up to here a dict beats the fixed cost of `match`. Benchmark: "small: predict one row, 200,000 text groups".
_FEW_KEYS = 256

# By the ids of living key columns. None marks those that were searched once, which doesn't yet pay for a dict.
_known_positions: dict[tuple[int, ...], Positions | None] = {}


def hashable(labels: Labels) -> list[Any]:
    """Keys as Python objects, with None for the missing one. Times are counts of their own unit."""
    values = labels.values.view(np.int64) if labels.values.dtype.kind in "mM" else labels.values
    items = values.tolist()
    if labels.missing is not None:
        for position in np.flatnonzero(labels.missing).tolist():
            items[position] = None
    return items


def _identity(known: Keys) -> tuple[int, ...]:
    """Registers the keys, for as long as their arrays live."""
    identity = tuple([id(labels.values) for labels in known])
    if identity not in _known_positions:
        _known_positions[identity] = None
        for labels in known:
            weakref.finalize(labels.values, _known_positions.pop, identity, None)
    return identity


def key_positions(known: Keys) -> Positions:
    """From each group's `hashable` keys to its position. It is built once."""
    identity = _identity(known)
    positions = _known_positions[identity]
    if positions is None:
        positions = _known_positions[identity] = {key: i for i, key in enumerate(zip(*map(hashable, known)))}
    return positions


def _comparable(keys: Labels, known: Labels) -> bool:
    """Whether equal keys are equal once `hashable`."""
    same_unit = known.values.dtype.kind not in "mM" or keys.values.dtype == known.values.dtype
    return same_unit and keys.family() == known.family()


def positions_among(keys: Keys, known: Keys, threads: int) -> NDArray:
    """The position of each of `keys` among `known`, or -1."""
    few = len(keys[0].values) <= max(_FEW_KEYS, len(known[0].values) // _GROUPS_PER_KEY)
    if few and len(keys) == len(known) and all(map(_comparable, keys, known)):
        if tuple([id(labels.values) for labels in known]) in _known_positions:
            positions = key_positions(known)
            return np.array([positions.get(key, -1) for key in zip(*map(hashable, keys))], np.int64)
        _identity(known)
    return match(keys, known, threads)
