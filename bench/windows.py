"""One line per row."""

import bottleneck
import numbagg
import numpy as np
import pandas as pd
import polars as pl
import screamer
import talib

import fastols
from fastols._windows.window_fits import WINDOW_FIELDS

from .table import OURS, line_data, workload


def _read(fits):
    return fits.slope, fits.intercept


def _line(covariance, variance, mean, x, y):
    slope = covariance(x, y) / variance(x)
    return slope, mean(y) - slope * mean(x)


def _numbagg(x, y, window, axis=-1):
    moving = (numbagg.move_cov, numbagg.move_var, numbagg.move_mean)
    return _line(*(lambda *a, f=f: f(*a, window=window, axis=axis) for f in moving), x, y)


def _from_means(mean, x, y):
    mean_x, mean_y = mean(x), mean(y)
    slope = (mean(x * y) - mean_x * mean_y) / (mean(x * x) - mean_x * mean_x)
    return slope, mean_y - slope * mean_x


def _polars_line(frame, moments, over=None):
    """Each moment is computed once. They are cov and var, or the means xy and xx; and the means mx and my."""
    c = pl.col
    if over:
        table = frame.lazy().select(pl.struct(**moments).over(over).struct.unnest())
    else:
        table = frame.lazy().select(**moments)
    slope = c("cov") / c("var") if "cov" in moments else (c("xy") - c("mx") * c("my")) / (c("xx") - c("mx") * c("mx"))
    return table.with_columns(slope=slope).select("slope", intercept=c("my") - c("slope") * c("mx")).collect()


def _polars_rows(window):
    x, y = pl.col("x"), pl.col("y")
    means = {"mx": x.rolling_mean(window), "my": y.rolling_mean(window)}
    return {"cov": pl.rolling_cov(x, y, window_size=window), "var": x.rolling_var(window), **means}


def by_rows(rows, window, n=8_000_000):
    x, y = line_data(rows(n))
    frame = pl.DataFrame({"x": x, "y": y})
    return {
        OURS: lambda: _read(fastols.rolling(x, y, window)),
        "screamer, the slope alone": lambda: (screamer.RollingBeta(window)(y, x),),
        "numbagg": lambda: _numbagg(x, y, window),
        "Bottleneck": lambda: _from_means(lambda v: bottleneck.move_mean(v, window), x, y),
        "Polars": lambda: _polars_line(frame, _polars_rows(window)),
    }


def every_statistic(rows):
    x, y = line_data(rows(2_000_000))
    stats = [name for name in WINDOW_FIELDS if "pvalue" not in name]

    def peer():
        (slope, intercept), vx, vy = _numbagg(x, y, 30), numbagg.move_var(x, window=30), numbagg.move_var(y, window=30)
        mean_x, sxx, syy = numbagg.move_mean(x, window=30), 29 * vx, 29 * vy
        r2, fitted = slope * slope * vx / vy, intercept + slope * x
        rss = syy * (1 - r2)
        sigma = np.sqrt(rss / 28)
        errors = sigma / np.sqrt(sxx), sigma * np.sqrt(1 / 30 + mean_x * mean_x / sxx)
        t, quality = slope / errors[0], (np.copysign(np.sqrt(r2), slope), 1 - (1 - r2) * 29 / 28)
        return slope, intercept, errors, t, t * t, intercept / errors[1], quality, slope * sxx, fitted, y - fitted

    return {OURS: lambda: _read(fastols.rolling(x, y, 30, stats=stats)), "numbagg and NumPy": peer}


def interleaved(rows):
    x, y = line_data(rows(4_000_000))
    frame = pl.DataFrame({"x": x, "y": y, "ticker": np.random.default_rng(1).integers(0, len(x) // 2500, len(x))})
    each = {name: moment.over("ticker") for name, moment in _polars_rows(250).items()}
    return {
        OURS: lambda: _read(fastols.rolling("x", "y", 250, data=frame, by="ticker")),
        "Polars": lambda: _polars_line(frame, each),
        "Polars, one struct": lambda: _polars_line(frame, _polars_rows(250), "ticker"),
    }


def by_time(rows):
    x, y = line_data(rows(2_000_000))
    times = np.datetime64("2024-01-01", "us") + np.random.default_rng(1).integers(1, 2 * 10**6, len(x)).cumsum()
    frame = pl.DataFrame({"x": x, "y": y, "t": times})
    a, b = pl.col("x"), pl.col("y")
    means = {name: v.rolling_mean_by("t", "5m") for name, v in {"mx": a, "my": b, "xx": a * a, "xy": a * b}.items()}
    return {
        OURS: lambda: _read(fastols.rolling("x", "y", "5min", on="t", data=frame)),
        "Polars": lambda: _polars_line(frame, means),
    }


def decaying(rows, n=8_000_000):
    x, y = line_data(rows(n))
    moving = (numbagg.move_exp_nancov, numbagg.move_exp_nanvar, numbagg.move_exp_nanmean)
    return {
        OURS: lambda: _read(fastols.ewm(x, y, alpha=0.02)),
        "screamer, the slope alone": lambda: (screamer.EwBeta(alpha=0.02)(y, x),),
        "numbagg": lambda: _line(*(lambda *a, f=f: f(*a, alpha=0.02) for f in moving), x, y),
    }


def with_gaps(rows):
    x, y = line_data(rows(8_000_000))
    y[np.random.default_rng(1).random(len(y)) < 0.05] = np.nan
    x_where_y = np.where(np.isnan(y), np.nan, x)
    mean = lambda v: bottleneck.move_mean(v, 60, min_count=30)  # noqa: E731
    return {
        OURS: lambda: _read(fastols.rolling(x, y, 60, min_periods=30)),
        "Bottleneck": lambda: _from_means(mean, x_where_y, y),
    }


def trend(rows):
    _, y = line_data(rows(8_000_000))
    return {
        OURS: lambda: (fastols.rolling(None, y, 30, stats=["slope"]).slope,),
        "TA-Lib": lambda: (talib.LINEARREG_SLOPE(y, 30),),
    }


def p_values(rows):
    x, y = line_data(rows(4_000_000))
    return {
        OURS: lambda: (fastols.rolling(x, y, 30, stats=["slope_t", "slope_pvalue"]).slope_t,),
        "fastols, t alone": lambda: (fastols.rolling(x, y, 30, stats=["slope_t"]).slope_t,),
    }


def named_columns(rows, library):
    rng = np.random.default_rng(0)
    x = rng.normal(size=2500)
    columns = {f"y{i}": x + rng.normal(size=2500) for i in range(rows(7_500_000) // 2500)}
    frame, names = library.DataFrame({"x": x, **columns}), list(columns)
    return {
        OURS: lambda: _read(fastols.rolling("x", names, 250, data=frame)),
        "numbagg": lambda: _numbagg(x[:, None], frame[names].to_numpy(), 250, axis=0),
    }


def panel(rows):
    rng = np.random.default_rng(0)
    x = rng.normal(size=(2500, 1))
    y = x + rng.normal(size=(2500, rows(8_000_000) // 2500))
    mean = lambda v: bottleneck.move_mean(v, 250, axis=0)  # noqa: E731
    return {
        OURS: lambda: _read(fastols.rolling(x[:, 0], y, 250, axis=0)),
        "numbagg": lambda: _numbagg(x, y, 250, axis=0),
        "Bottleneck": lambda: _from_means(mean, x, y),
    }


workload("rolling, 8M rows, window 30", 5, by_rows, window=30)
workload("rolling, window 300", None, by_rows, window=300)
workload("rolling, window 1,000", None, by_rows, window=1000)
workload("rolling, window 5,000", 3, by_rows, window=5000)
workload("rolling, window 250, 1,600 interleaved groups, 4M rows", 3, interleaved)
workload("rolling, 5-minute window, 2M rows", 3, by_time)
workload("ewm, 8M rows", 3, decaying)
workload("rolling, window 60, 5% NaN", 2, with_gaps)
workload("rolling trend, x=None, window 30", 2, trend)
workload("rolling with p-values, 4M rows", 0.33, p_values)
workload("rolling, window 250, 3,000 named pandas columns of 2,500 rows", 2, named_columns, library=pd)
workload("rolling, window 250, 3,000 named Polars columns of 2,500 rows", 2, named_columns, library=pl)
workload("rolling, every statistic but p-values, 2M rows", None, every_statistic)
workload("rolling, window 250, panel of 2,500 × 3,200", None, panel)
workload("rolling, 1,000 rows, window 30", 1, by_rows, window=30, n=1000)
workload("ewm, 1,000 rows", 1, decaying, n=1000)
workload("ewm, 20,000 rows", 1, decaying, n=20_000)
workload("ewm, 100,000 rows", 2, decaying, n=100_000)
workload("rolling, 100,000 rows, window 30", 2, by_rows, window=30, n=100_000)
