"""A column as the kernels see it: where its items lie, and how to read them. Nothing is copied."""

import functools
import secrets
from collections.abc import Callable, Sequence
from fractions import Fraction
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .._compile.arrays import address_of
from . import readers, reading

Reader = tuple[Callable[..., int], str]  # The arguments of `callback`, which compiles on first use.

NANOSECONDS: dict[str, Any] = {
    "W": 604_800 * 10**9, "D": 86_400 * 10**9, "h": 3_600 * 10**9, "m": 60 * 10**9, "s": 10**9,
    "ms": 10**6, "us": 10**3, "ns": 1, "ps": Fraction(1, 10**3), "fs": Fraction(1, 10**6),
    "as": Fraction(1, 10**9), "generic": 1,
}  # fmt: skip
PAIR = np.dtype([("high", "f8"), ("low", "f8")])  # A number too long for one float.
BITS: Reader = (readers.gather_bits, "uint8")

# Integer keys may take any of the 2⁶⁴ words, so the missing key takes one that no data can foresee.
UNFORESEEN_WORD = secrets.randbits(63)


class Items(NamedTuple):
    """Items in memory. `owner` keeps that memory alive."""

    address: int
    strides: tuple[int, ...]
    size: int
    gather: Reader
    owner: object
    pieces: NDArray | None = None  # A `reading.Piece` in each row.


class Column(NamedTuple):
    shape: tuple[int, ...]
    dtype: np.dtype  # What the values mean; Arrow's decimals count as PAIR.
    values: Items
    convert: Reader | None
    factor: Fraction | int = 1
    mask: Items | None = None
    masked: int = reading.NO_MASK
    zone: str | None = None
    null: int = UNFORESEEN_WORD
    calendar: str | None = None  # For dates that are not in the real calendar, its name in cftime.


def gatherer(size: int) -> Reader:
    return (readers.gather_items, f"uint{8 * size}") if size <= 8 else (readers.gather_wide, "uint32")


def items_of(array: NDArray) -> Items:
    if array.dtype.kind == "b":
        gather: Reader = (readers.gather_booleans, "uint8")
    elif array.dtype.isnative:
        gather = gatherer(array.itemsize)
    else:
        gather = (readers.gather_swapped, f"uint{8 * min(array.itemsize, 8)}")
    return Items(address_of(array), array.strides, array.itemsize, gather, array)


@functools.cache
def converter(dtype: np.dtype) -> tuple[Reader | None, Fraction | int]:
    """The reader that widens a native dtype to float64, and the factor that it applies."""
    if dtype.kind in "mM":
        unit, count = np.datetime_data(dtype)
        factor = NANOSECONDS[unit] * count
        if factor == 1:
            return (readers.widen_nanoseconds, "int64"), factor
        return (readers.widen_dates if dtype.kind == "M" else readers.widen_ticks, "int64"), factor
    if dtype == np.float64:
        return None, 1
    if dtype == PAIR:
        return (readers.widen_pairs, "float64"), 1
    if dtype.kind == "f" and dtype.itemsize != 4:
        return (readers.widen_half, "uint16") if dtype.itemsize == 2 else (readers.widen_extended, "uint64"), 1
    name = "uint8" if dtype.kind == "b" else dtype.name
    return (readers.widen_long if dtype.itemsize == 8 else readers.widen, name), 1


def array_column(array: NDArray, missing: NDArray | None = None, zone: str | None = None) -> Column:
    if missing is not None and (missing.shape != array.shape or missing.dtype != bool):
        raise ValueError(f"values of shape {array.shape} have a mask of {missing.dtype} with shape {missing.shape}")
    dtype = array.dtype if array.dtype.isnative else array.dtype.newbyteorder()
    mask, masked = (None, reading.NO_MASK) if missing is None else (items_of(missing), 1)
    null = readers.NOT_A_TIME if dtype.kind in "mM" else UNFORESEEN_WORD
    return Column(array.shape, dtype, items_of(array), *converter(dtype), mask, masked, zone, null)


def with_infinite_dates(column: Any) -> Column:
    """Nanoseconds whose largest counts are infinite. Elsewhere those are the real dates of 1677 and 2262."""
    return column._replace(convert=(readers.widen_dates, "int64"))


def bit_column(values: NDArray, present: NDArray, length: int) -> Column:
    """Zeros and ones, packed as Arrow packs them. A row is missing where its bit in `present` is 0."""
    items, mask = (Items(8 * address_of(bits), (1,), 1, BITS, bits) for bits in (values, present))
    return Column((length,), np.dtype(np.uint8), items, (readers.widen, "uint8"), 1, mask, 0)


def row_range(column: Column, first: int, last: int) -> Column:
    """A view of rows first..last."""

    def moved(items: Items) -> Items:
        skipped = first * items.strides[0]
        if items.pieces is None:
            return items._replace(address=items.address + skipped)
        return items._replace(pieces=items.pieces + reading.Piece(first=-first, end=-first, origin=skipped))

    shape = (last - first, *column.shape[1:])
    return column._replace(shape=shape, values=moved(column.values), mask=column.mask and moved(column.mask))


def positions(length: int) -> Column:
    """0, 1, 2, ... with no memory behind it."""
    values = Items(0, (1,), 8, (readers.gather_positions, "float64"), None)
    return Column((length,), np.dtype(np.float64), values, None)


def as_words(column: Column) -> Column:
    """The column read as int64 key words instead of floats."""
    if column.dtype.kind == "f":
        return column._replace(convert=(readers.float_words, column.dtype.name))
    size = column.values.size
    name = f"{'uint' if column.dtype.kind in 'ub' else 'int'}{8 * size}"
    return column._replace(convert=None if size == 8 else (readers.integer_words, name))


def viewed(column: Column, shape: tuple[int, ...], dimensions: Sequence[int | None]) -> Column:
    """A view whose i-th dimension is the column's dimensions[i]. None, or a length of 1, broadcasts."""

    def view(items: Items) -> Items:
        strides = (0 if d is None or column.shape[d] != n else items.strides[d] for d, n in zip(dimensions, shape))
        return items._replace(strides=tuple(strides))

    return column._replace(shape=shape, values=view(column.values), mask=column.mask and view(column.mask))
