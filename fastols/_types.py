"""The types in public signatures. Nothing here is checked at run time."""

import datetime
from typing import Any, Literal, TypeAlias

import numpy as np
from numpy.typing import NDArray

# Rows come from a dozen optional libraries, whose types a signature cannot name without importing them.
Data: TypeAlias = Any  # A table, a dict, an xarray Dataset, files, a stream or a Dask DataFrame.
ColumnLike: TypeAlias = Any  # An array, a list or a Series; with `data`, a column's name.
Frame: TypeAlias = Any  # A pandas or Polars DataFrame, or an Arrow Table.

Axis: TypeAlias = int | str
DurationLike: TypeAlias = str | datetime.timedelta | np.timedelta64

Alternative: TypeAlias = Literal["two-sided", "less", "greater"]
Backend: TypeAlias = Literal["pandas", "polars", "pyarrow"]
Closed: TypeAlias = Literal["right", "left"]
CovType: TypeAlias = Literal["classical", "HC0", "HC1", "HC2", "HC3", "HAC", "AR1"]
IntervalKind: TypeAlias = Literal["confidence", "prediction"]
NanPolicy: TypeAlias = Literal["omit", "raise", "propagate"]

FloatArray: TypeAlias = NDArray[np.float64]
