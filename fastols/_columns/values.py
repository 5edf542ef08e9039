"""The four forms that any input takes: a column of numbers or times, text, categories, or objects."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from .._compile.arrays import address_of
from .categories import Categories
from .column import Column, array_column, row_range
from .labels import Labels, objects
from .scalars import pairs
from .text import FIXED, Text, piece_table, text_rows

_X87 = np.finfo(np.longdouble).nmant == 63 and np.dtype(np.longdouble).itemsize == 16


class Objects(NamedTuple):
    shape: tuple[int, ...]
    items: NDArray


Values = Column | Text | Categories | Objects


def numeric_column(array: NDArray, missing: NDArray | None = None, zone: str | None = None) -> Column:
    kind = array.dtype.kind
    if kind in "mM" and np.datetime_data(array.dtype)[0] in ("Y", "M"):
        if kind == "m":
            raise ValueError("durations in months or years have no fixed length: convert them to days")
        array = array.astype("M8[D]")
    elif kind == "O" or (kind == "f" and array.itemsize > 8 and not _X87):
        array = pairs(array)
    elif kind not in "biufmM":
        raise TypeError(f"expected real numbers, dates or text, found dtype {array.dtype}")
    return array_column(array, missing, zone)


def from_array(array: NDArray, missing: NDArray | None = None) -> Values:
    kind = array.dtype.kind
    if kind not in "USTO":
        return numeric_column(array, missing)
    if kind in "US" and missing is None and array.ndim == 1:
        pieces = piece_table([0, len(array)], address_of(array), stride=array.strides[0])
        return Text(array.shape, FIXED, pieces, array, array.itemsize)
    items = array.astype(object, copy=missing is not None)
    if missing is not None:
        items[missing] = None
    return Objects(array.shape, items)


def _holds_masks(rows: object) -> bool:
    if not isinstance(rows, list | tuple):
        return isinstance(rows, np.ma.MaskedArray)
    kinds = set(map(type, rows))
    return any(issubclass(kind, list | tuple | np.ma.MaskedArray) for kind in kinds) and any(map(_holds_masks, rows))


def _with_none_for_masked(rows: object) -> object:
    """`np.array` would take the values under the masks."""
    if isinstance(rows, list | tuple):
        return [*map(_with_none_for_masked, rows)]
    if isinstance(rows, np.ma.MaskedArray):
        items = objects([*rows.data.flat]).reshape(rows.shape)
        items[np.ma.getmaskarray(rows)] = None
        return items[()]
    return rows


def from_sequence(sequence: list | tuple) -> Values:
    kinds = set(map(type, sequence))
    nested = any(issubclass(kind, list | tuple) or kind in (np.ndarray, np.ma.MaskedArray) for kind in kinds)
    if nested and _holds_masks(sequence):
        return from_array(np.array(_with_none_for_masked(sequence), object))
    if type(np.ma.masked) in kinds and not nested:  # As a key, it has no hash.
        sequence = [None if item is np.ma.masked else item for item in sequence]
    if not nested and not kinds <= {float, int, np.float64}:
        return Objects((len(sequence),), objects(sequence))
    array = np.fromiter(sequence, np.float64, len(sequence)) if kinds == {float} else np.array(sequence)
    # NumPy's own choice of dtype rounds long integers among floats, and turns numbers among text to text.
    rounded = array.dtype.kind == "f" and kinds != {float} and (abs(array) >= np.float64(2**53)).any()
    return from_array(np.array(sequence, object) if rounded or array.dtype.kind in "US" else array)


def from_labels(labels: Labels) -> Column | Objects:
    if labels.values.dtype == object:
        return Objects(labels.values.shape, labels.public())
    return numeric_column(labels.values, labels.missing, labels.zone)


def sliced(values: Values, first: int, last: int) -> Values:
    """Rows first..last of one column, without a copy."""
    shape = (last - first,)
    if isinstance(values, Column):
        return row_range(values, first, last)
    if isinstance(values, Categories):
        return values._replace(shape=shape, codes=row_range(values.codes, first, last))
    if isinstance(values, Objects):
        return Objects(shape, values.items[first:last])
    return text_rows(values, first, last)
