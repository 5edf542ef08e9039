"""The columns of Polars, read where they lie."""

import sys
from typing import Any

from numpy.typing import NDArray

from .arrow import read_arrow
from .categories import declared, encoded, in_own_order
from .labels import Labels
from .pyarrow_columns import arrow_column, from_pyarrow
from .scalars import typed
from .values import Values, from_sequence


def _category(categories: Any, code: int) -> str | None:
    try:
        return categories[code]
    except IndexError:  # A code between those in use, which another thread has only reserved.
        return None


def from_polars(series: Any) -> Values:
    polars = sys.modules["polars"]
    dtype = series.dtype
    if isinstance(dtype, polars.Enum):
        return declared(read_arrow(series.to_physical()), in_own_order(typed(dtype.categories.to_list())))
    if isinstance(dtype, polars.Categorical):
        # All such columns of a process share their categories, which have no order: Polars sorts them as text.
        shared = dtype.categories

        def labels_of(used: NDArray) -> Labels:
            return typed([_category(shared, code) for code in used.tolist()])

        return encoded(read_arrow(series.to_physical()), labels_of)
    if hasattr(dtype, "ext_name"):  # An Arrow extension type, such as pandas' periods.
        return from_pyarrow(arrow_column(series.to_frame().to_arrow(), series.name))
    return (None if dtype == polars.Object else read_arrow(series)) or from_sequence(series.to_list())
