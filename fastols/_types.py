"""The types in public signatures. Nothing here is checked at run time."""

import datetime
from typing import TYPE_CHECKING, Any, Literal, TypeAlias

import numpy as np
from numpy.typing import NDArray

# Rows come from a dozen optional libraries, whose types a signature cannot name without importing them.
Data: TypeAlias = Any  # A table, a dict, an xarray Dataset, files, a stream or a Dask DataFrame.
ColumnLike: TypeAlias = Any  # An array, a list or a Series; with `data`, a column's name.
Frame: TypeAlias = Any  # A pandas or Polars DataFrame, or an Arrow Table.
PolarsExpr: TypeAlias = Any
PolarsColumn: TypeAlias = Any  # A column's name, or an expression.
XarrayDataset: TypeAlias = Any
XValues: TypeAlias = Any  # Values of x: floats, or NumPy's dates or durations; one or an array.

Axis: TypeAlias = int | str
DurationLike: TypeAlias = str | datetime.timedelta | np.timedelta64

Alternative: TypeAlias = Literal["two-sided", "less", "greater"]
Backend: TypeAlias = Literal["pandas", "polars", "pyarrow"]
Closed: TypeAlias = Literal["right", "left"]
CovType: TypeAlias = Literal["classical", "HC0", "HC1", "HC2", "HC3", "HAC", "AR1"]
IntervalKind: TypeAlias = Literal["confidence", "prediction"]
NanPolicy: TypeAlias = Literal["omit", "raise", "propagate"]

FloatArray: TypeAlias = NDArray[np.float64]

if TYPE_CHECKING:
    from ._scalar_or_array import Floats as Floats
    from ._scalar_or_array import Integers as Integers
    from ._scalar_or_array import Strings as Strings
else:
    Floats = float | np.ndarray
    Integers = int | np.ndarray
    Strings = str | np.ndarray
