"""Student's t, from SciPy, which is imported on first use."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._compile import pool

SIDES = {"two-sided": 0, "less": -1, "greater": 1}  # The sign of t that each alternative expects.
_ROWS_PER_VALUE = 512  # One tail probability takes as long as fitting this many contiguous rows.


def two_sided_p(t: NDArray, df: NDArray, out: NDArray | None = None, threads: int | None = None) -> NDArray:
    """The two-sided p-value of t, for contiguous arrays of one shape. `out` may be `t`."""
    from scipy.special import stdtr

    result = np.empty(t.shape) if out is None else out

    def task(first: int, last: int) -> None:
        part = result.reshape(-1)[first:last]
        np.copysign(t.reshape(-1)[first:last], -1.0, part)  # The lower tail keeps its digits.
        stdtr(df.reshape(-1)[first:last], part, part)
        part *= 2

    pool.run_ranges(task, t.size, t.size * _ROWS_PER_VALUE, pool.thread_count(threads))
    return result


def f_pvalue(f: NDArray, slopes: int, df: NDArray) -> NDArray:
    from scipy.special import fdtrc

    return np.asarray(fdtrc(slopes, df, f))


def one_sided_p(two_sided: Any, t: Any, side: int) -> Any:
    return np.where(t * side > 0, two_sided / 2, 1 - two_sided / 2)


def checked_level(level: Any) -> Any:
    if not isinstance(level, float | np.floating) or not 0 < level < 1:
        raise ValueError(f"level must lie between 0 and 1, such as 0.95; found {level!r}")
    return level


def critical_t(df: Any, level: Any) -> Any:
    """The t that leaves `level` between −t and t."""
    from scipy.special import stdtrit

    tail = (1 - checked_level(level)) / 2
    if not np.ndim(df):
        return -stdtrit(df, tail)
    distinct, inverse = np.unique(df, return_inverse=True)  # Many fits share few values of df.
    return -stdtrit(distinct, tail)[inverse].reshape(np.shape(df))
