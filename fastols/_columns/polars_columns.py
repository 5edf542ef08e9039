"""The columns of Polars, read where they lie."""

import collections
import sys
from typing import Any

from numpy.typing import NDArray

from .arrow import read_arrow
from .categories import declared, encoded, in_own_order
from .labels import Labels
from .pyarrow_columns import arrow_column, from_pyarrow
from .scalars import typed
from .values import Values, from_sequence

# Even asking for an Enum's dtype copies all of its categories. So the latest large ones are kept, each with an empty
# Series of its type, which Polars compares in constant time.
_LARGE_ENUM = 256  # Benchmark: "small: update with an Enum of 200,000 categories".
_large_enums: collections.deque[tuple[Any, Labels]] = collections.deque(maxlen=4)


def _category(categories: Any, code: int) -> str | None:
    try:
        return categories[code]
    except IndexError:  # A code between those in use, which another thread has only reserved.
        return None


def large_enum(series: Any) -> Labels | None:
    """The categories, if the series is of one of the large Enums that are kept."""
    for model, dictionary in tuple(_large_enums):
        if series.clear().equals(model, check_dtypes=True):
            return dictionary
    return None


def from_polars(series: Any) -> Values:
    polars = sys.modules["polars"]
    if dictionary := large_enum(series):
        return declared(read_arrow(series.to_physical()), dictionary)
    dtype = series.dtype
    if isinstance(dtype, polars.Enum):
        dictionary = in_own_order(typed(dtype.categories.to_list()))
        if len(dictionary.values) >= _LARGE_ENUM:
            _large_enums.appendleft((series.clear(), dictionary))
        return declared(read_arrow(series.to_physical()), dictionary)
    if isinstance(dtype, polars.Categorical):
        # All such columns of a process share their categories, which have no order: Polars sorts them as text.
        shared = dtype.categories

        def labels_of(used: NDArray) -> Labels:
            return typed([_category(shared, code) for code in used.tolist()])

        return encoded(read_arrow(series.to_physical()), labels_of)
    if hasattr(dtype, "ext_name"):  # An Arrow extension type, such as pandas' periods.
        return from_pyarrow(arrow_column(series.to_frame().to_arrow(), series.name))
    return (None if dtype == polars.Object else read_arrow(series)) or from_sequence(series.to_list())
