"""Columns as the structs that kernels read."""

import functools
from collections.abc import Sequence
from fractions import Fraction

import numpy as np

from .._compile.arrays import address_of
from .._compile.decorators import callback
from . import readers, reading
from .column import Column, Items


@functools.cache
def _factor_words(factor: Fraction | int) -> list[int]:
    return np.array([float(factor), float(factor - Fraction(float(factor)))]).view(np.int64).tolist()


_IN_PLACE = (readers.gather_items, readers.gather_wide)


def _is_plain_float(column: Column) -> bool:
    values = column.values
    return column.dtype.char in "fd" and values.gather[0] in _IN_PLACE and values.pieces is None and not column.mask


class Described:
    """Columns as the integers that kernels read. Rows lie along the first dimension, series along the rest.

    Keep this object for as long as a kernel uses `words`: it owns the memory that they point to.
    """

    def __init__(self, *columns: Column | None, extra: Sequence[Sequence[int]] = ()) -> None:
        self._owners: list[object] = [columns]
        rows = [self._column(column) if column else [0] * reading.COLUMN for column in columns]
        for row, words in zip(rows, extra):
            row += words
        self.words = np.array(rows, np.int64)

    def keep(self, owner: object) -> None:
        self._owners.append(owner)

    def _column(self, column: Column) -> list[int]:
        return [
            *self._source(column.values, column.shape),
            *(self._source(column.mask, column.shape) if column.mask else [0] * reading.SOURCE),
            column.masked,
            callback(*column.convert) if column.convert else 0,
            *_factor_words(column.factor),
            column.null,
            column.values.size if _is_plain_float(column) else 0,
            callback(readers.apply_mask, "uint8") if column.mask else 0,
        ]

    def _source(self, items: Items, shape: tuple[int, ...]) -> list[int]:
        series = 0
        if len(shape) > 1:
            inner_first = [word for pair in zip(shape[:0:-1], items.strides[:0:-1]) for word in pair]
            self._owners.append(dimensions := np.array([len(shape) - 1, *inner_first], np.int64))
            series = address_of(dimensions)
        pieces = 0 if items.pieces is None else address_of(items.pieces)
        in_place = items.gather[0] in _IN_PLACE
        return [items.address, items.strides[0], items.size, callback(*items.gather), in_place, pieces, series]
