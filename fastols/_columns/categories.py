"""Columns of integer codes into a dictionary of values."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from .column import Column
from .labels import Labels


class Categories(NamedTuple):
    """Integer codes, with -1 or a mask for missing rows."""

    shape: tuple[int, ...]
    codes: Column
    labels_of: Callable[[NDArray], Labels]  # For rising codes. Only those in use need be looked up.
    declared: NDArray | None  # The categories in their own order, if they have one.
    in_order: bool  # Whether the codes are positions in `declared`.


def checked_codes(used: NDArray, count: int) -> NDArray:
    if len(used) and not 0 <= used[0] <= used[-1] < count:
        raise ValueError(f"category codes run from {used[0]} to {used[-1]}, for {count} categories")
    return used


def encoded(codes: object, labels_of: Callable[[NDArray], Labels]) -> Categories:
    """Codes that are only an encoding: their values sort as they would without it."""
    assert isinstance(codes, Column)
    return Categories(codes.shape, codes._replace(null=-1), labels_of, None, False)


def declared(codes: object, dictionary: Labels) -> Categories:
    """Codes into a dictionary whose `categories` give the order of its values."""
    categories = encoded(codes, lambda used: dictionary.take(checked_codes(used, len(dictionary.values))))
    return categories._replace(declared=dictionary.categories, in_order=dictionary.categories is dictionary.values)


def in_own_order(entries: Labels) -> Labels:
    """A dictionary's entries, declared to be in order. Arrow's may hold nulls, and a value more than once."""
    present = entries.present()
    first_places = dict(zip(present.tolist()[::-1], range(len(present) - 1, -1, -1)))
    if len(first_places) == len(entries.values):
        return entries._replace(categories=entries.values)
    return entries._replace(categories=present[np.array(sorted(first_places.values()), np.intp)])
