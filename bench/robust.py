"""Robust errors: against statsmodels, and against our own classical fit, which they may take 3 times as long as."""

import numpy as np
import statsmodels.api as sm

import fastols

from .table import OURS, line_data, read, workload

_LAGS = {"HAC": 10}
_A_THIRD = 0.33


def _fit(x, y, cov_type, **options):
    fit = fastols.fit(x, y, cov_type=cov_type, lags=_LAGS.get(cov_type), **options)
    return (*read(fit), fit.slope_stderr)


def against_statsmodels(rows, cov_type):
    x, y = line_data(rows(10**6))
    design, lags = sm.add_constant(x), {"maxlags": _LAGS[cov_type]} if cov_type in _LAGS else None

    def theirs():
        result = sm.OLS(y, design, hasconst=True).fit(cov_type=cov_type, cov_kwds=lags, use_t=True)
        return result.params[1], result.bse[1]

    np.testing.assert_allclose(_fit(x, y, cov_type)[-1], theirs()[-1], rtol=1e-9)
    return {OURS: lambda: _fit(x, y, cov_type), "statsmodels": theirs}


def _against_classical(x, y, cov_type, **options):
    return {OURS: lambda: _fit(x, y, cov_type, **options), "classical fit": lambda: _fit(x, y, "classical", **options)}


def one_fit(rows, cov_type, n, missing=0.0):
    x, y = line_data(rows(n))
    y[np.random.default_rng(1).random(len(y)) < missing] = np.nan
    return _against_classical(x, y, cov_type)


def groups(rows, cov_type, count, shuffled=True):
    x, y = line_data(rows(4_000_000))
    keys = np.random.default_rng(1).integers(0, min(count, len(x) // 40), len(x))
    return _against_classical(x, y, cov_type, by=keys if shuffled else np.sort(keys))


def series(rows, cov_type, axis, missing=0.0):
    y = np.random.default_rng(0).normal(size=(500, rows(20_000)))
    y[np.random.default_rng(1).random(y.shape) < missing] = np.nan
    return _against_classical(np.arange(500.0), y if axis == 0 else y.T.copy(), cov_type, axis=axis)


for cov_type in ("HC1", "HC3", "HAC"):
    workload(f"robust {cov_type}, 1M rows, against statsmodels", 20, against_statsmodels, cov_type=cov_type)
for cov_type in ("HC1", "HC2", "HC3", "HAC", "AR1"):
    workload(f"robust {cov_type}, 1M rows", _A_THIRD, one_fit, cov_type=cov_type, n=10**6)
for cov_type in ("HC3", "HAC"):
    for name, build, options in [
        ("100 rows", one_fit, {"n": 100}),
        ("10M rows", one_fit, {"n": 10**7}),
        ("4M rows, 5% NaN", one_fit, {"n": 4_000_000, "missing": 0.05}),
        ("4M rows, 2,000 shuffled keys", groups, {"count": 2000}),
        ("4M rows, 100,000 shuffled keys", groups, {"count": 100_000}),
        ("4M rows, 2,000 sorted keys", groups, {"count": 2000, "shuffled": False}),
        ("4M rows, 100,000 sorted keys", groups, {"count": 100_000, "shuffled": False}),
        ("500 steps × 20,000, axis 0", series, {"axis": 0}),
        ("500 steps × 20,000, axis 0, 5% NaN", series, {"axis": 0, "missing": 0.05}),
        ("500 steps × 20,000, axis 1", series, {"axis": 1}),
    ]:
        workload(f"robust {cov_type}, {name}", _A_THIRD, build, cov_type=cov_type, **options)
