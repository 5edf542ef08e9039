"""Student's t, from SciPy, which is imported on first use."""

import functools
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._compile import pool
from .._extras import scipy_module
from .._states.table import kernel_array
from . import tail_tables

SIDES = {"two-sided": 0, "less": -1, "greater": 1}  # The sign of t that each alternative expects.
_ROWS_PER_VALUE = 512  # One of SciPy's tail probabilities takes as long as fitting this many contiguous rows.
# A df gets a table once it has this many values. Benchmark: "rolling with p-values".
_TABLE_FROM = 3 * tail_tables.VALUES_PER_TABLE
_SAMPLE = 4096  # Values of df that are looked at to find the common ones.
_STEP = 1 << 15  # Values that stay in the cache from one stage to the next.


def _exact_p(t: NDArray, df: NDArray) -> NDArray:
    return 2 * scipy_module("special").stdtr(df, -np.abs(t))  # The lower tail keeps its digits.


def _common_tables(df: NDArray) -> tail_tables.Tables | None:
    if len(df) < _TABLE_FROM:
        return None
    step = len(df) // _SAMPLE | 1  # Odd, as series often come in powers of two.
    found, counts = np.unique(df[::step], return_counts=True)
    common = found[(counts * step >= _TABLE_FROM) & (counts > 1) & (found > 0)]
    return tail_tables.tabulate(common, _exact_p) if len(common) else None


def _interpolate(t: NDArray, df: NDArray, tables: tail_tables.Tables, out: NDArray) -> None:
    log_p = np.empty(len(t))
    left = np.empty(len(t), np.int64)
    left = left[: tail_tables.log_p_values(kernel_array(t), kernel_array(df), tables, log_p, left)]
    exact = _exact_p(t[left], df[left])
    np.exp(log_p, out)
    out[left] = exact


def two_sided_p(t: NDArray, df: NDArray, out: NDArray | None = None, threads: int | None = None) -> NDArray:
    """The two-sided p-value of t, for contiguous arrays of one shape. `out` may be `t`."""
    if out is None and t.size * _ROWS_PER_VALUE < pool.SHARE_FROM:
        return np.asarray(_exact_p(t, df))
    result = np.empty(t.shape) if out is None else out
    flat_t = t.reshape(-1)
    flat_df = df.reshape(-1).astype(np.float64, copy=False)
    flat_p = result.reshape(-1)
    tables = _common_tables(flat_df)

    def task(first: int, last: int) -> None:
        for start in range(first, last, _STEP):
            part = slice(start, min(start + _STEP, last))
            if tables:
                _interpolate(flat_t[part], flat_df[part], tables, flat_p[part])
            else:
                flat_p[part] = _exact_p(flat_t[part], flat_df[part])

    cost = _ROWS_PER_VALUE // 16 if tables else _ROWS_PER_VALUE
    pool.run_ranges(task, t.size, t.size * cost, pool.thread_count(threads))
    return result


def f_pvalue(f: NDArray, slopes: int, df: NDArray) -> NDArray:
    return np.asarray(scipy_module("special").fdtrc(slopes, df, f))


def one_sided_p(two_sided: Any, t: Any, side: int) -> Any:
    return np.where(t * side > 0, two_sided / 2, 1 - two_sided / 2)


def checked_level(level: Any) -> Any:
    if not isinstance(level, float | np.floating) or not 0 < level < 1:
        raise ValueError(f"level must lie between 0 and 1, such as 0.95; found {level!r}")
    return level


def _quantile(df: Any, level: Any) -> Any:
    return -scipy_module("special").stdtrit(df, (1 - level) / 2)


_one_quantile = functools.lru_cache(256, typed=True)(_quantile)


def critical_t(df: Any, level: Any) -> Any:
    """The t that leaves `level` between −t and t."""
    checked_level(level)
    if not getattr(df, "ndim", 0):
        return _one_quantile(float(df), level)
    distinct, inverse = np.unique(df, return_inverse=True)  # Many fits share few values of df.
    return _quantile(distinct, level)[inverse].reshape(df.shape)
