"""Student's t, from SciPy, which is imported on first use."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._compile import pool

_ROWS_PER_VALUE = 512  # One tail probability takes as long as fitting this many contiguous rows.


def two_sided_p(t: NDArray, df: NDArray, out: NDArray | None = None, threads: int | None = None) -> NDArray:
    """For contiguous arrays of one shape. `out` may be `t`."""
    from scipy.special import stdtr

    result = np.empty(t.shape) if out is None else out

    def task(first: int, last: int) -> None:
        part = result.reshape(-1)[first:last]
        np.copysign(t.reshape(-1)[first:last], -1.0, part)  # The lower tail keeps its digits.
        stdtr(df.reshape(-1)[first:last], part, part)
        part *= 2

    pool.run_ranges(task, t.size, t.size * _ROWS_PER_VALUE, pool.thread_count(threads))
    return result


def critical_t(df: Any, level: Any) -> Any:
    """The t that leaves `level` between −t and t."""
    from scipy.special import stdtrit

    if not isinstance(level, float | np.floating) or not 0 < level < 1:
        raise ValueError(f"level must lie between 0 and 1, such as 0.95; found {level!r}")
    if not np.ndim(df):
        return -stdtrit(df, (1 - level) / 2)
    distinct, inverse = np.unique(df, return_inverse=True)  # Many fits share few values of df.
    return -stdtrit(distinct, (1 - level) / 2)[inverse].reshape(np.shape(df))
