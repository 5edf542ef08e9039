"""Keys and levels as values: sorting them, and joining those from different chunks."""

import datetime
import decimal
import functools
import itertools
import numbers
import operator
import re
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .identity_cache import cached_by_identity

_FAMILIES: dict[str, Any] = {
    "text": str,
    "bytes": bytes,
    "dates": (datetime.date, np.datetime64),
    "durations": (datetime.timedelta, np.timedelta64),
    "numbers": (numbers.Real, decimal.Decimal, np.bool_),
}


def family_of(kind: type) -> str:
    """Values of one family can be compared with each other. Any other type is a family of its own."""
    if kind.__name__ == "Period":  # pandas' periods stand for their first instant.
        return "dates"
    if kind.__module__.startswith("cftime"):
        return "cftime"
    return next((name for name, kinds in _FAMILIES.items() if issubclass(kind, kinds)), kind.__name__)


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
        """As users see them: a missing key is NaN, NaT or None. It is read-only, as results share their labels."""
        values = self.values.view() if self.missing is None else self._filled()
        values.flags.writeable = False
        return values

    def _filled(self) -> NDArray:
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
        if kind == "O":
            return family_of(type(self.values[first]))
        return "durations" if kind == "m" else "numbers"


def objects(values: Sequence[object]) -> NDArray:
    return np.fromiter(values, object, len(values))


@cached_by_identity
def _places(categories: NDArray) -> dict[Any, int]:
    return dict(zip(categories.tolist(), itertools.count()))


def _ranked_in_python(values: NDArray, categories: NDArray | None) -> tuple[NDArray, NDArray]:
    """What `np.unique` gives with its inverse, but quick for objects that are nearly sorted, or in a declared order."""
    items = values.tolist()
    if categories is not None:
        places = _places(categories)
        _, first, ranks = np.unique(np.fromiter(map(places.__getitem__, items), np.int64), True, True)
        return values[first], ranks
    try:
        if all(map(operator.lt, items, itertools.islice(items, 1, None))):
            return values, np.arange(len(items))
        order = np.fromiter(sorted(range(len(items)), key=items.__getitem__), np.int64, len(items))
    except TypeError as error:
        raise TypeError(f"keys must be sortable: {error}") from None
    ordered = values[order]
    ranks = np.empty(len(items), np.int64)
    new = np.concatenate([[True], ordered[1:] != ordered[:-1]])
    ranks[order] = new.cumsum() - 1
    return ordered[new], ranks


def rank(labels: Labels) -> tuple[NDArray, Labels]:
    """Each label's position among the distinct ones, and those in order, the missing key last."""
    present = labels.present()
    if labels.categories is None and present.dtype != object:
        distinct, ranks = np.unique(present, return_inverse=True)
    else:
        distinct, ranks = _ranked_in_python(present, labels.categories)
    if labels.missing is None or not labels.missing.any():
        return ranks, labels._replace(values=distinct, missing=None)
    all_ranks = np.full(len(labels.values), len(distinct))
    all_ranks[~labels.missing] = ranks
    return all_ranks, with_missing_last(labels._replace(values=distinct, missing=None))


def with_missing_last(labels: Labels) -> Labels:
    values = np.concatenate([labels.values, np.zeros(1, labels.values.dtype)])
    missing = np.zeros(len(values), bool)
    missing[-1] = True
    if labels.missing is not None:
        missing[:-1] = labels.missing
    return labels._replace(values=values, missing=missing)


def common_family(a: str | None, b: str | None) -> str | None:
    if a and b and a != b:
        hint = " (those read from CSV are text: convert the others with .astype(str))" if "text" in (a, b) else ""
        raise ValueError(f"cannot mix keys that are {a} with keys that are {b}{hint}")
    return a or b


def holds(dtype: np.dtype, array: NDArray) -> bool:
    """Whether casting to `dtype` keeps every value."""
    with np.errstate(all="ignore"):
        try:
            cast = array.astype(dtype)
            back = cast.astype(array.dtype)
        except OverflowError:  # Dates: NumPy wraps them before 2.5.
            return False
        wrapped = array.dtype.kind in "iu" and dtype.kind in "iu" and (array != cast).any()
        return not wrapped and np.array_equal(array, back)


def common_dtype(arrays: list[NDArray]) -> np.dtype:
    """A dtype that holds every value exactly, so that distinct keys stay distinct."""
    dtypes = list(dict.fromkeys(array.dtype for array in arrays))
    if len(dtypes) == 1:
        return dtypes[0]
    promoted = np.result_type(*dtypes)
    mixed_signs = promoted.kind == "f" and all(dtype.kind != "f" for dtype in dtypes)
    for dtype in [np.dtype("i8"), np.dtype("u8")] if mixed_signs else [promoted, *dtypes]:
        if all(holds(dtype, array) for array in arrays):
            return dtype
    if promoted.kind in "mM":
        raise ValueError(f"no date resolution holds all of these values: {sorted(map(str, dtypes))}")
    return np.dtype(object)


def _is_subsequence(some: NDArray, of: NDArray) -> bool:
    remaining = iter(of.tolist())
    return all(item in remaining for item in some.tolist())


def number_order(keys: NDArray) -> NDArray | None:
    """The distinct keys, sorted as numbers, if all of them are text that spells an integer."""
    items = keys.tolist()
    spells_integer = re.compile(r"[-+]?[0-9]{1,40}").fullmatch
    if not all(isinstance(key, str) and spells_integer(key) for key in items):
        return None
    return objects(sorted(sorted(set(items)), key=int))


def _common_categories(parts: list[Labels], dtype: np.dtype) -> NDArray | None:
    """The longest declared order, if every other agrees with it; number order, if all are in it; or else none."""
    if any(part.categories is None for part in parts):
        return None
    distinct = {id(part.categories): part.categories for part in parts if part.categories is not None}
    with np.errstate(all="ignore"):
        *others, longest = sorted((order.astype(dtype, copy=False) for order in distinct.values()), key=len)
    if all(_is_subsequence(order, longest) for order in others):
        return longest
    union = number_order(np.concatenate([longest, *others])) if longest.dtype == object else None
    if union is None:
        return None
    numbered = ([*map(int, order)] for order in (longest, *others))
    return union if all(order == sorted(order) for order in numbered) else None


def concatenate(parts: Sequence[Labels]) -> Labels:
    families = [part.family() for part in parts]
    functools.reduce(common_family, families)
    # A part with no key present has no say in the type.
    known = list(itertools.compress(parts, families)) or [parts[0]]
    dtype = common_dtype([part.present() for part in known])
    with np.errstate(all="ignore"):
        values = [
            part.values.astype(dtype, copy=False) if family else np.zeros(len(part.values), dtype)
            for part, family in zip(parts, families)
        ]
    missing = None
    if any(part.missing is not None for part in parts):
        missing = np.concatenate([np.zeros(len(p.values), bool) if p.missing is None else p.missing for p in parts])
    zone = known[0].zone if all(part.zone == known[0].zone for part in known) else "UTC"
    return Labels(np.concatenate(values), missing, zone, _common_categories(known, dtype))
