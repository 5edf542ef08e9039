"""Small calls, where Python's share of the time decides, and fits inside a Polars query."""

import numpy as np
import pandas as pd
import polars as pl

import fastols

from .groups import polars_groups, table_of
from .series import _centred
from .table import OURS, line_data, read, workload


def _by_bincount(x, y, keys):
    n = np.bincount(keys)
    sx, sy, sxx, sxy, syy = (np.bincount(keys, values) for values in (x, y, x * x, x * y, y * y))
    sxx, sxy, syy = sxx - sx * sx / n, sxy - sx * sy / n, syy - sy * sy / n
    slope = sxy / sxx
    return slope, (sy - slope * sx) / n, slope * sxy / syy


def _keyed_rows(n, groups):
    return *line_data(n), np.random.default_rng(1).integers(0, groups, n)


def few_groups(rows, n, groups):
    x, y, keys = _keyed_rows(n, groups)
    return {OURS: lambda: read(fastols.fit(x, y, by=keys)), "six np.bincounts": lambda: _by_bincount(x, y, keys)}


def frame_to_frame(rows):
    columns = dict(zip(("x", "y", "key"), _keyed_rows(2000, 50)))
    table, frame = pd.DataFrame(columns), pl.DataFrame(columns)
    return {
        OURS: lambda: fastols.fit("x", "y", data=table, by="key").to_frame(),
        "Polars, to three fields": lambda: polars_groups(frame.lazy(), ["key"]).sort("key").collect(),
    }


def few_series(rows, steps, series):
    x, y = np.arange(float(steps)), np.random.default_rng(0).normal(size=(steps, series))
    return {OURS: lambda: read(fastols.fit(x, y, axis=0)), "NumPy": lambda: _centred(x, y, 0)}


def small_robust(rows):
    x, y = line_data(100)

    def with_error(fit):
        return fit.slope, fit.slope_stderr

    return {
        OURS: lambda: with_error(fastols.fit(x, y, cov_type="HC3")),
        "our classical fit": lambda: with_error(fastols.fit(x, y)),
    }


def one_prediction(rows):
    def predicting(groups):
        keys = np.char.add("shop ", np.arange(groups).astype(str)).repeat(2)
        fit = fastols.fit(np.tile([0.0, 1], groups), np.tile([1.0, 3], groups), by=keys)
        return lambda: (fit.predict(2.0, by="shop 17"),)

    return {OURS: predicting(rows(200_000)), "the same with 1,000 groups": predicting(1000)}


def enum_update(rows):
    def updating(categories):
        kind = pl.Enum([f"shop {i}" for i in range(categories)])
        x, y, keys = _keyed_rows(100, 10)
        chunk = pl.DataFrame({"x": x, "y": y, "key": pl.Series([f"shop {key}" for key in keys], dtype=kind)})
        return lambda: read(fastols.Accumulator().update("x", "y", data=chunk, by="key").fit())

    return {OURS: updating(rows(200_000)), "the same with 1,000 categories": updating(1000)}


def in_a_query(rows, n, groups):
    frame = table_of("shuffled", groups, rows(n)).lazy()
    ours = frame.select(fastols.expr("x", "y", by="key"))
    theirs = frame.select(slope=(pl.cov("x", "y") / pl.col("x").var()).over("key"))
    return {OURS: ours.collect, "Polars": theirs.collect}


workload("small: 2,000 rows, 50 int keys", 1, few_groups, n=2000, groups=50)
workload("small: 300 rows, 7 int keys", 1, few_groups, n=300, groups=7)
workload("small: 30,000 rows, 900 int keys", 1, few_groups, n=30_000, groups=900)
workload("small: 2,000 rows, 50 keys, pandas to a frame of every field", 2, frame_to_frame)
workload("small: 60 steps × 500 series", 1.5, few_series, steps=60, series=500)
workload("small: 24 steps × 40 series", 1, few_series, steps=24, series=40)
workload("small: HC3, 100 rows", 0.33, small_robust)
workload("small: predict one row, 200,000 text groups", 0.5, one_prediction)
workload("small: update with an Enum of 200,000 categories", 0.5, enum_update)
workload("expr, 2,000 rows, 50 keys", 1, in_a_query, n=2000, groups=50)
workload("expr, 8M rows, 2,000 keys", 2, in_a_query, n=8_000_000, groups=2000)
