"""One line through all rows."""

import os
import subprocess
import sys

import numba
import numpy as np
import polars as pl
import scipy.stats
import statsmodels.api as sm

import fastols
from fastols._compile import pool

from .table import FLOOR, OURS, line_data, read, slow, workload


def by_hand(x, y):
    mean_x, mean_y = x.mean(), y.mean()
    dx, dy = x - mean_x, y - mean_y
    sxx, sxy, syy = dx @ dx, dx @ dy, dy @ dy
    return sxy / sxx, mean_y - sxy / sxx * mean_x, sxy * sxy / (sxx * syy)


def polars_moments(x):
    y = pl.col("y")
    return {"cov": pl.cov(x, y), "vx": x.var(), "vy": y.var(), "mx": x.mean(), "my": y.mean()}


def polars_line(frame, x=None, unit=1.0):
    cov, vx, vy, mx, my = frame.select(**polars_moments(pl.col("x") if x is None else x)).row(0)
    return cov / vx * unit, my - cov / vx * mx, cov * cov / (vx * vy)


@numba.njit(nogil=True)
def _touch(x, y):
    bits = 0
    for i in range(len(x)):
        bits |= x[i] ^ y[i]
    return bits


def bare_read(x, y):
    x, y = x.view(np.int64), y.view(np.int64)
    pool.run_ranges(lambda a, b: _touch(x[a:b], y[a:b]), len(x), len(x), pool.thread_count(None))


def plain(rows, n, dtype="f8"):
    x, y = (v.astype(dtype) for v in line_data(rows(n)))
    frame = pl.DataFrame({"x": x, "y": y})
    calls = {
        OURS: lambda: read(fastols.fit(x, y)),
        "NumPy": lambda: by_hand(x, y),
        "Polars": lambda: polars_line(frame),
    }
    calls["SciPy"] = slow(lambda: tuple(scipy.stats.linregress(x, y)))
    if n == 10**6:
        calls["statsmodels"] = slow(lambda: (sm.OLS(y, sm.add_constant(x)).fit().params[1],))
    if n > 10**7:
        calls[FLOOR] = lambda: bare_read(x, y)
    return calls


def missing(rows, nulls):
    x, y = line_data(rows(8_000_000))
    y[np.random.default_rng(1).random(len(y)) < 0.05] = np.nan
    frame = pl.DataFrame({"x": x, "y": y}, nan_to_null=True)
    ours = (lambda: read(fastols.fit("x", "y", data=frame))) if nulls else (lambda: read(fastols.fit(x, y)))
    return {OURS: ours, "Polars": lambda: polars_line(frame.drop_nulls())}


def weighted(rows):
    import polars_ds

    x, y = line_data(rows(8_000_000))
    w = np.random.default_rng(1).uniform(0.5, 2, len(x))
    frame = pl.DataFrame({"x": x, "y": y, "w": w})
    line = polars_ds.simple_lin_reg("x", target="y", weights="w", add_bias=True)
    return {OURS: lambda: read(fastols.fit(x, y, weights=w)), "polars-ds": lambda: tuple(frame.select(line).item())}


def dates(rows):
    _, y = line_data(rows(8_000_000))
    x = np.datetime64("2024-01-01", "ns") + np.random.default_rng(1).integers(1, 10**9, len(y)).cumsum()
    y += np.linspace(0, 10, len(y))
    frame, number = pl.DataFrame({"x": x, "y": y}), pl.col("x").to_physical().cast(pl.Float64)
    return {OURS: lambda: read(fastols.fit(x, y)), "Polars": lambda: polars_line(frame, number, 1e9)}


def new_process(rows):
    def run(call):
        code = f"import numpy as np; x = np.arange(100.0); {call}"
        return (float(subprocess.check_output([sys.executable, "-c", code], env=os.environ)),)

    return {
        OURS: lambda: run("import fastols; print(fastols.fit(x, x * x).slope)"),
        "SciPy": lambda: run("import scipy.stats; print(scipy.stats.linregress(x, x * x).slope)"),
    }


workload("one fit, 100 rows", 3, plain, n=100)
workload("one fit, 10,000 rows", 3, plain, n=10_000)
workload("one fit, 1M rows", 5, plain, n=10**6)
workload("one fit, 30M rows", 4, plain, n=30_000_000)
workload("one fit, 30M rows, float32", 6, plain, n=30_000_000, dtype="f4")
workload("one fit, 8M rows, 5% NaN", 6, missing, nulls=False)
workload("one fit, 8M rows, 5% null in Polars", 6, missing, nulls=True)
workload("one fit, 8M rows, weighted", 15, weighted)
workload("one fit, 8M rows, x in datetime64[ns]", 6, dates)
workload("one fit in a new process, cache warm", 1, new_process)
