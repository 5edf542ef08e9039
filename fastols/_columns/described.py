"""Columns as the structs that kernels read."""

import functools
from fractions import Fraction

import numpy as np
from numpy.typing import NDArray

from .._compile.arrays import address_of
from .._compile.decorators import callback
from .._compile.structs import pack
from . import readers
from .column import Column, Items, Reader
from .reading import COLUMN_WORDS, ColumnStruct, Dimension, ItemsStruct

_IN_PLACE = (readers.gather_items, readers.gather_wide)
_NO_ITEMS = ItemsStruct()
_NO_COLUMN = ColumnStruct()
_NO_WORDS = pack([_NO_COLUMN])[0]
_ADDRESS = ItemsStruct._fields.index("address")  # `values` opens a ColumnStruct.


@functools.cache
def _as_two_floats(factor: Fraction | int) -> tuple[float, float]:
    return float(factor), float(factor - Fraction(float(factor)))


def _is_plain_float(column: Column) -> bool:
    values = column.values
    return column.dtype.char in "fd" and values.gather[0] in _IN_PLACE and values.pieces is None and not column.mask


def _items_struct(items: Items, shape: tuple[int, ...], owners: list[object]) -> ItemsStruct:
    dimensions = 0
    if len(shape) > 1:
        table = pack(list(map(Dimension, shape[:0:-1], items.strides[:0:-1])))
        owners.append(table)
        dimensions = address_of(table)
    return ItemsStruct(
        address=items.address,
        stride=items.strides[0],
        size=items.size,
        gather=callback(*items.gather),
        in_place=items.gather[0] in _IN_PLACE,
        pieces=0 if items.pieces is None else address_of(items.pieces),
        piece_count=0 if items.pieces is None else len(items.pieces),
        dimensions=dimensions,
        dimension_count=len(shape) - 1,
    )


def column_struct(column: Column | None, owners: list[object]) -> ColumnStruct:
    """Rows lie along the first dimension, series along the rest. `owners` gains all that the struct points to."""
    if column is None:
        return _NO_COLUMN
    owners.append(column)
    factor, factor_low = _as_two_floats(column.factor)
    return ColumnStruct(
        values=_items_struct(column.values, column.shape, owners),
        mask=_items_struct(column.mask, column.shape, owners) if column.mask else _NO_ITEMS,
        masked=column.masked,
        apply_mask=callback(readers.apply_mask, "uint8") if column.mask else 0,
        convert=callback(*column.convert) if column.convert else 0,
        factor=factor,
        factor_low=factor_low,
        null=column.null,
        float_size=column.values.size if _is_plain_float(column) else 0,
    )


@functools.lru_cache(256)
def _words_of_kind(
    dtype: np.dtype, convert: Reader | None, factor: Fraction | int, null: int, stride: int, size: int, gather: Reader
) -> NDArray:
    """Most columns are one run of items with no mask, and then differ only in their address."""
    column = Column((0,), dtype, Items(0, (stride,), size, gather, None), convert, factor, null=null)
    return pack([column_struct(column, [])])[0]


class Described:
    """`words` has a `ColumnStruct` for each column.

    Keep this object for as long as a kernel uses `words`: it owns the memory that they point to.
    """

    def __init__(self, *columns: Column | None) -> None:
        self._owners: list[object] = []
        self.words = np.empty((len(columns), COLUMN_WORDS), np.int64)
        for position, column in enumerate(columns):
            if column is None:
                self.words[position] = _NO_WORDS
            elif column.mask or column.values.pieces is not None or len(column.shape) > 1:
                self.words[position] = pack([column_struct(column, self._owners)])
            else:
                self._owners.append(column)
                values = column.values
                self.words[position] = _words_of_kind(
                    column.dtype,
                    column.convert,
                    column.factor,
                    column.null,
                    values.strides[0],
                    values.size,
                    values.gather,
                )
                self.words[position, _ADDRESS] = values.address

    def keep(self, owner: object) -> None:
        self._owners.append(owner)
