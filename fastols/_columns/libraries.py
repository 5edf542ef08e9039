"""The columns of pandas, Polars and PyArrow, read where they lie. None of the three is imported here."""

import sys
import weakref
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .arrow import read_arrow
from .column import Column
from .labels import Labels
from .scalars import typed, zone_name
from .values import Categories, Values, from_array, from_sequence, numeric_column


def _categories(
    codes: object, labels_of: Callable[[NDArray], Labels], declared: NDArray | None = None, in_order: bool = False
) -> Categories:
    assert isinstance(codes, Column)
    return Categories(codes.shape, codes._replace(null=-1), labels_of, declared, in_order)


def _within(used: NDArray, count: int) -> NDArray:
    if len(used) and not 0 <= used[0] <= used[-1] < count:
        raise ValueError(f"category codes run from {used[0]} to {used[-1]}, for {count} categories")
    return used


def _declared(codes: object, dictionary: Labels) -> Categories:
    """Codes into a dictionary whose `categories` give the keys' order."""
    values, _, _, declared = dictionary
    return _categories(codes, lambda used: dictionary.take(_within(used, len(values))), declared, declared is values)


def _dictionary(entries: list[Any]) -> Labels:
    """Arrow's dictionaries may hold nulls, and a value more than once."""
    labels, distinct = typed(entries), dict.fromkeys(entries)
    if labels.missing is None and len(distinct) == len(entries):
        return labels._replace(categories=labels.values)
    return labels._replace(categories=typed(list(distinct)).present().astype(labels.values.dtype))


_pandas_dictionaries: dict[int, Labels] = {}  # By the id of a living Index: a frame's chunks share theirs.


def _pandas_dictionary(index: Any) -> Labels:
    if id(index) not in _pandas_dictionaries:
        plain = isinstance(index.dtype, np.dtype) and index.dtype.kind != "O"
        labels = Labels(np.array(index)) if plain else typed(index.to_list())
        _pandas_dictionaries[id(index)] = labels._replace(categories=labels.values)
        weakref.finalize(index, _pandas_dictionaries.pop, id(index), None)
    return _pandas_dictionaries[id(index)]


def _from_frame(frame: Any, dtypes: Sequence[object], listed: Callable[[int], list[Any]]) -> Values:
    """A frame as a 2-D array. Beside floats or nulls, NumPy's view of it rounds long integers; those are put back."""
    array = np.asarray(frame)
    integers = [i for i, dtype in enumerate(dtypes) if "int" in str(dtype).lower()] if array.dtype == float else []
    if any((abs(array[:, i]) >= 2**53).any() for i in integers):
        array = array.astype(object)
        for i in integers:
            array[:, i] = listed(i)
    return from_array(array)


def from_pandas(value: Any) -> Values:
    if value.ndim > 1:
        if value.shape[1] == 1 and value.dtypes.iloc[0] == "category":  # NumPy's view would lose their order.
            return from_pandas(value.iloc[:, 0])
        return _from_frame(value, value.dtypes, lambda i: value.iloc[:, i].to_list())
    if isinstance(value.dtype, np.dtype):
        return from_array(np.asarray(getattr(value, "values", value)))
    array, pandas = getattr(value, "array", value), sys.modules["pandas"]
    if isinstance(array, pandas.Categorical):
        return _declared(numeric_column(array.codes), _pandas_dictionary(array.categories))
    if isinstance(array, pandas.arrays.ArrowExtensionArray):
        return from_pyarrow(array.__arrow_array__())
    if isinstance(array, pandas.arrays.PeriodArray):
        return numeric_column(np.asarray(array.to_timestamp()))
    if isinstance(array, pandas.arrays.DatetimeArray):
        return numeric_column(np.asarray(array.tz_convert(None)), None, zone_name(array.tz))
    if isinstance(array, pandas.arrays.IntegerArray | pandas.arrays.FloatingArray | pandas.arrays.BooleanArray):
        return numeric_column(array._data, array._mask)  # The public ways to these two both copy.
    return from_array(np.asarray(array))


def _polars_category(categories: Any, code: int) -> str | None:
    try:
        return categories[code]
    except IndexError:  # A code between those in use, which another thread has only reserved.
        return None


def from_polars(value: Any) -> Values:
    polars = sys.modules["polars"]
    if isinstance(value, polars.DataFrame):
        return _from_frame(value, value.dtypes, lambda i: value.to_series(i).to_list())
    dtype = value.dtype
    if isinstance(dtype, polars.Enum):
        return _declared(read_arrow(value.to_physical()), _dictionary(dtype.categories.to_list()))
    if isinstance(dtype, polars.Categorical):
        # All such columns of a process share their categories, which have no order: Polars sorts them as text.
        shared = dtype.categories

        def labels_of(used: NDArray) -> Labels:
            return typed([_polars_category(shared, code) for code in used.tolist()])

        return _categories(read_arrow(value.to_physical()), labels_of)
    return (None if dtype == polars.Object else read_arrow(value)) or from_sequence(value.to_list())


def from_pyarrow(value: Any) -> Values:
    pyarrow = sys.modules["pyarrow"]
    if isinstance(value, pyarrow.Table | pyarrow.RecordBatch):
        return _from_frame(value, value.schema.types, lambda i: value.column(i).to_pylist())
    if not isinstance(value, pyarrow.Array | pyarrow.ChunkedArray):
        return from_array(np.asarray(value))
    chunked = pyarrow.chunked_array([value]) if isinstance(value, pyarrow.Array) else value
    if not pyarrow.types.is_dictionary(chunked.type) or not chunked.num_chunks:
        return read_arrow(chunked) or from_sequence(chunked.to_pylist())
    if pyarrow.types.is_string_view(chunked.type.value_type):  # Arrow can neither take from nor unify these.
        chunked = chunked.cast(pyarrow.dictionary(chunked.type.index_type, "large_string", chunked.type.ordered))
    if chunked.num_chunks > 1 and any(chunk.dictionary.null_count for chunk in chunked.chunks):
        return from_pyarrow(chunked.cast(chunked.type.value_type))  # Arrow cannot unify such dictionaries.
    chunks = chunked.unify_dictionaries().chunks
    codes, entries = read_arrow(pyarrow.chunked_array([chunk.indices for chunk in chunks])), chunks[0].dictionary
    if chunked.type.ordered:
        return _declared(codes, _dictionary(entries.to_pylist()))
    # Any other dictionary is only an encoding, whose order is an accident of the rows.
    return _categories(codes, lambda used: typed(entries.take(_within(used, len(entries))).to_pylist()))
