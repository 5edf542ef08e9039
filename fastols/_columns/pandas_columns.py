"""The columns of pandas, read where they lie."""

import sys
from typing import Any

import numpy as np

from .categories import declared
from .identity_cache import cached_by_identity
from .labels import Labels
from .pyarrow_columns import from_pyarrow
from .scalars import typed, zone_name
from .values import Values, from_array, numeric_column


@cached_by_identity
def _dictionary(index: Any) -> Labels:
    plain = isinstance(index.dtype, np.dtype) and index.dtype.kind != "O"
    labels = Labels(np.array(index)) if plain else typed(index.to_list())
    return labels._replace(categories=labels.values)


def from_pandas(column: Any) -> Values:
    """A Series, an Index or an extension array."""
    if isinstance(column.dtype, np.dtype):
        return from_array(np.asarray(getattr(column, "values", column)))
    pandas = sys.modules["pandas"]
    array = getattr(column, "array", column)
    if isinstance(array, pandas.Categorical):
        return declared(numeric_column(array.codes), _dictionary(array.categories))
    if isinstance(array, pandas.arrays.ArrowExtensionArray):
        return from_pyarrow(array.__arrow_array__())
    if isinstance(array, pandas.arrays.PeriodArray):
        return numeric_column(np.asarray(array.to_timestamp()))
    if isinstance(array, pandas.arrays.DatetimeArray):
        return numeric_column(np.asarray(array.tz_convert(None)), None, zone_name(array.tz))
    if isinstance(array, pandas.arrays.IntegerArray | pandas.arrays.FloatingArray | pandas.arrays.BooleanArray):
        return numeric_column(array._data, array._mask)  # The public ways to these two both copy.
    if isinstance(array, pandas.arrays.SparseArray) and array.dtype.subtype.kind in "iub":
        return from_array(np.asarray(array.astype(object)))  # Gaps would turn long integers into floats.
    return from_array(np.asanyarray(array))
