"""Keys and levels as values: sorting them, and joining those from different chunks."""

import itertools
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray


class Labels(NamedTuple):
    """One value per group. Text, and numbers that fit no dtype, are objects."""

    values: NDArray
    missing: NDArray | None = None  # True where the key is missing; the value there means nothing.
    zone: str | None = None
    categories: NDArray | None = None  # The declared order, if the values have one.

    def take(self, positions: Any) -> "Labels":
        missing = None if self.missing is None else self.missing[positions]
        missing = missing if missing is not None and missing.any() else None
        return Labels(self.values[positions], missing, self.zone, self.categories)

    def present(self) -> NDArray:
        return self.values if self.missing is None else self.values[~self.missing]

    def public(self) -> NDArray:
        """As users see them: a missing key is NaN, NaT or None."""
        if self.missing is None:
            return self.values
        kind = self.values.dtype.kind
        values = self.values.copy() if kind in "fmM" else self.values.astype(object)
        values[self.missing] = {"f": np.nan, "m": "NaT", "M": "NaT"}.get(kind)
        return values

    def family(self) -> str | None:
        """What these keys can be mixed with: None, for anything, if there are none."""
        first = 0 if self.missing is None else np.argmin(self.missing)
        if not len(self.values) or (self.missing is not None and self.missing[first]):
            return None
        kind = self.values.dtype.kind
        if kind == "M":
            return "dates with a time zone" if self.zone else "dates without a time zone"
        if kind == "O" and isinstance(self.values[first], str | bytes):
            return "text" if isinstance(self.values[first], str) else "bytes"
        return "durations" if kind == "m" else "numbers"


def objects(values: Sequence[object]) -> NDArray:
    return np.fromiter(values, object, len(values))


def rank(labels: Labels) -> tuple[NDArray, Labels]:
    """Each label's position among the distinct ones, and those in order, the missing key last."""
    present = labels.present()
    if labels.categories is None and present.dtype != object:
        distinct, ranks = np.unique(present, return_inverse=True)
    else:
        items = present.tolist()
        first = dict(zip(items, range(len(items))))
        try:
            ordered = (
                sorted(first) if labels.categories is None else [c for c in labels.categories.tolist() if c in first]
            )
        except TypeError as error:
            raise TypeError(f"keys must be sortable: {error}") from None
        distinct = present[np.fromiter(map(first.__getitem__, ordered), np.int64, len(ordered))]
        ranks = np.fromiter(map(dict(zip(ordered, itertools.count())).__getitem__, items), np.int64, len(items))
    if labels.missing is None or not labels.missing.any():
        return ranks, labels._replace(values=distinct, missing=None)
    all_ranks = np.full(len(labels.values), len(distinct))
    all_ranks[~labels.missing] = ranks
    return all_ranks, with_missing_last(labels._replace(values=distinct))


def with_missing_last(labels: Labels) -> Labels:
    values = np.concatenate([labels.values, np.zeros(1, labels.values.dtype)])
    missing = np.zeros(len(values), bool)
    missing[-1] = True
    return labels._replace(values=values, missing=missing)


def common_family(a: str | None, b: str | None) -> str | None:
    if a and b and a != b:
        raise ValueError(f"cannot mix keys that are {a} with keys that are {b}")
    return a or b


def _common_dtype(arrays: list[NDArray]) -> np.dtype:
    """A dtype that holds every value exactly, so that distinct keys stay distinct."""
    dtypes = {array.dtype for array in arrays}
    if len(dtypes) == 1:
        return dtypes.pop()
    integers = all(dtype.kind in "iub" for dtype in dtypes)
    promoted = np.result_type(*dtypes)
    for dtype in [np.dtype("i8"), np.dtype("u8")] if integers and promoted.kind == "f" else [promoted, *dtypes]:
        with np.errstate(all="ignore"):
            pairs = [(array, array.astype(dtype)) for array in arrays]
            if all(np.array_equal(a, b.astype(a.dtype)) and (not integers or (a == b).all()) for a, b in pairs):
                return dtype
    if promoted.kind in "mM":
        raise ValueError(f"no date resolution holds all of these keys: {sorted(map(str, dtypes))}")
    return np.dtype(object)


def _common_categories(parts: list[Labels]) -> NDArray | None:
    """The longest declared order, if every other agrees with it. Otherwise keys sort by value."""
    declared = {id(part.categories): part.categories for part in parts}.values()
    if any(categories is None for categories in declared):
        return None
    longest = max(declared, key=len)  # type: ignore[arg-type]
    for categories in declared:
        if categories is not longest:
            remaining = iter(longest.tolist())  # type: ignore[union-attr]
            if not all(category in remaining for category in categories.tolist()):  # type: ignore[union-attr]
                return None
    return longest


def concatenate(parts: Sequence[Labels]) -> Labels:
    family = None
    for part in parts:
        family = common_family(family, part.family())
    known = [part for part in parts if part.family()] or [parts[0]]
    dtype = _common_dtype([part.present() for part in known])
    with np.errstate(all="ignore"):
        values = [p.values.astype(dtype, copy=False) if p.family() else np.zeros(len(p.values), dtype) for p in parts]
    missing = None
    if any(part.missing is not None for part in parts):
        missing = np.concatenate([np.zeros(len(p.values), bool) if p.missing is None else p.missing for p in parts])
    zone = known[0].zone if all(part.zone == known[0].zone for part in known) else "UTC"
    categories = _common_categories(known)
    categories = None if categories is None else categories.astype(dtype, copy=False)
    return Labels(np.concatenate(values), missing, zone, categories)
