"""A column of text or other bytes, and the ways in which those may lie in memory."""

import decimal
import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .column import Column, Items
from .reading import Piece

# The layouts: items of one width, Arrow's 32-bit and 64-bit offsets, and Arrow's views.
FIXED, OFFSETS, LARGE_OFFSETS, VIEWS = range(4)


class TextPiece(NamedTuple):
    """Rows first..end of a column. It is a struct for kernels; in Python, each field may hold that of many pieces."""

    first: int
    end: int
    items: int  # The address of the first row's item, offset or view.
    stride: int  # For FIXED, the bytes from one item to the next.
    data: int  # The address of the bytes that offsets point into, or of the list of buffers that views do.
    validity: int  # The address of the first row's validity bit, counted in bits; or 0 if none is missing.


class Text(NamedTuple):
    shape: tuple[int, ...]
    layout: int
    pieces: NDArray  # A `TextPiece` in each row.
    owner: Any
    width: int = 0  # For FIXED, the bytes in an item.
    decode: Callable[[list[bytes]], list[Any]] | None = None  # For bytes that are not text, what they stand for.


def piece_table(starts: Any, items: Any, stride: Any = 0, data: Any = 0, validity: Any = 0) -> NDArray:
    """`Text.pieces`, for pieces that hold rows starts[i]..starts[i + 1]."""
    table = np.empty((len(starts) - 1, len(TextPiece._fields)), np.int64)
    for column, values in zip(table.T, TextPiece(starts[:-1], starts[1:], items, stride, data, validity)):
        column[:] = values
    return table


def text_rows(text: Text, first: int, last: int) -> Text:
    """A view of rows first..last."""
    shift = TextPiece(first=first, end=first, items=0, stride=0, data=0, validity=0)
    return text._replace(shape=(last - first,), pieces=text.pieces - shift)


def _piece_starts(items: Items, length: int) -> tuple[NDArray, NDArray]:
    """The bounds of the pieces' rows, and the address of each piece's first item."""
    if items.pieces is None:
        return np.array([0, length]), np.array([items.address])
    pieces: Any = Piece(*items.pieces.T)
    return np.append(pieces.first, pieces.end[-1]), pieces.origin + pieces.first * items.strides[0]


def decimals_as_text(column: Column) -> Text:
    """Arrow's decimals as their bytes, which are equal exactly where the numbers are."""
    (length,) = column.shape
    exponent = round(math.log10(column.factor))

    def decode(contents: list[bytes]) -> list[decimal.Decimal]:
        scale = decimal.Context(prec=decimal.MAX_PREC).scaleb  # The thread's own context might round.
        return [scale(int.from_bytes(content, "little", signed=True), exponent) for content in contents]

    bounds, addresses = _piece_starts(column.values, length)
    validity = _piece_starts(column.mask, length)[1] if column.mask else 0
    pieces = piece_table(bounds, addresses, stride=column.values.size, validity=validity)
    return Text(column.shape, FIXED, pieces, column, column.values.size, decode)
