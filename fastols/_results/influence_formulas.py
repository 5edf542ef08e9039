"""The formulas of `influence`, for arrays and for the kernel that answers small calls.

With e a row's residual times √w, h its leverage, and d = e / (1 − h) its residual from the fit without it:

    RSS without it = RSS − e·d        studentized = e / √((1 − h) · RSS without it / (df − 1))
    Cook's distance = d²·h / (coefficients · σ²)
"""

from math import nan
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .._compile.decorators import inline, kernel

_CANCELS_BELOW = 1e-3  # Of the RSS, or of 1: a smaller difference has lost over three digits.


class Deletion(NamedTuple):
    """What leaving out a row does: floats for one row, or arrays."""

    leverage: Any
    freedom: Any  # 1 − leverage
    miss: Any  # √w times the row's residual from the fit without it.
    rss: Any  # Of the fit without it.


@inline
def deletion(residual: Any, leverage: Any, rss: Any) -> Deletion:
    freedom = 1 - leverage
    miss = residual / freedom
    return Deletion(leverage, freedom, miss, rss - residual * miss)


@inline
def has_cancelled(row: Deletion, rss: Any) -> Any:
    return (row.rss < _CANCELS_BELOW * rss) | (row.freedom < _CANCELS_BELOW)


@inline
def studentized(row: Deletion, df: Any) -> Any:
    return row.miss * np.sqrt(row.freedom * (df - 1) / row.rss)


@inline
def cooks_distance(row: Deletion, rss: Any, df: Any, coefficients: Any) -> Any:
    return row.miss * row.miss * row.leverage * (df / (coefficients * rss))


@kernel
def write_measures(
    residuals: NDArray, leverages: NDArray, rss: float, df: float, coefficients: float, distances: NDArray
) -> bool:
    """Studentize `residuals` in place, and fill in `distances`. Returns whether the formulas held for every row."""
    cancelled = False
    for i in range(len(residuals)):
        leverages[i] = leverages[i] if residuals[i] == residuals[i] else nan
        row = deletion(residuals[i], leverages[i], rss)
        cancelled |= has_cancelled(row, rss)
        residuals[i] = studentized(row, df)
        distances[i] = cooks_distance(row, rss, df, coefficients)
    return not cancelled
