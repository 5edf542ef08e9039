"""Inputs and methods that the headline rows don't show. They have no goals; the peer is the best at hand."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import xarray as xr

import fastols

from .groups import table_of
from .one_fit import by_hand, polars_line
from .table import OURS, line_data, read, workload

CONTAINERS = {
    "pandas": pd.DataFrame,
    "Polars": pl.DataFrame,
    "Arrow": pa.table,
    "xarray": lambda columns: xr.Dataset({name: ("row", values) for name, values in columns.items()}),
    "lists": lambda columns: {name: values.tolist() for name, values in columns.items()},
}


def contained(rows, container, n):
    x, y = line_data(rows(n))
    data, frame = CONTAINERS[container]({"x": x, "y": y}), pl.DataFrame({"x": x, "y": y})
    calls = {
        OURS: lambda: read(fastols.fit("x", "y", data=data)),
        "NumPy": lambda: by_hand(np.asarray(data["x"]), np.asarray(data["y"])),
    }
    return calls if container == "lists" else {**calls, "Polars": lambda: polars_line(frame)}


def _half_missing(x, y):
    return x, np.where(np.random.default_rng(1).random(len(y)) < 0.5, np.nan, y)


SHAPES = {
    "columns of a C-order table": lambda x, y: np.stack([x, y, y], 1).T[:2],
    "int32 x, float32 y": lambda x, y: ((x * 1000).astype("i4"), y.astype("f4")),
    "big-endian": lambda x, y: (x.astype(">f8"), y.astype(">f8")),
    "half missing": _half_missing,
    "an exact line": lambda x, y: (x, 3 * x + 1),
    "constant stretches": lambda x, y: (x[::3000].repeat(3000)[: len(x)], y[::3000].repeat(3000)[: len(x)]),
    "a random walk": lambda x, y: (np.arange(len(x)), (y - y.mean()).cumsum()),
}


def shaped(rows, shape):
    x, y = SHAPES[shape](*line_data(rows(8_000_000)))
    frame = pl.DataFrame(
        {name: v.astype(v.dtype.newbyteorder("=")) for name, v in (("x", x), ("y", y))}, nan_to_null=True
    )
    usable = frame.drop_nulls if frame["y"].has_nulls() else lambda: frame
    return {OURS: lambda: read(fastols.fit(x, y)), "Polars": lambda: polars_line(usable())}


def small_chunks(rows):
    whole = pa.table(dict(zip("xy", line_data(rows(8_000_000)))))
    table = pa.Table.from_batches(whole.to_batches(max_chunksize=1000))
    frame = pl.from_arrow(table, rechunk=False)
    return {OURS: lambda: read(fastols.fit("x", "y", data=table)), "Polars": lambda: polars_line(frame)}


def method(rows, name, n):
    x, y = line_data(rows(n))
    fit = fastols.fit(x, y)
    slope, intercept, mean, sigma, sxx, t = fit.slope, fit.intercept, fit.mean_x, fit.sigma, fit.sxx, 1.96

    def band():
        centre, margin = intercept + slope * x, t * sigma * np.sqrt(1 / len(x) + (x - mean) ** 2 / sxx)
        return centre - margin, centre + margin

    ours, peer = {
        "predict": (lambda: (fit.predict(x),), lambda: (intercept + slope * x,)),
        "residuals": (lambda: (fit.residuals(x, y),), lambda: (y - (intercept + slope * x),)),
        "interval": (lambda: fit.interval(x), band),
    }[name]
    return {OURS: ours, "NumPy": peer}


def grouped_residuals(rows):
    frame = table_of("shuffled", 2000, rows(8_000_000))
    fit = fastols.fit("x", "y", data=frame, by="key")
    lines, miss = (
        fit.to_frame(["slope", "intercept"]),
        pl.col("y") - pl.col("intercept") - pl.col("slope") * pl.col("x"),
    )
    joined = frame.lazy().join(lines.lazy(), "key", "left", maintain_order="left").select(miss)
    return {
        OURS: lambda: (fit.residuals("x", "y", data=frame),),
        "Polars": lambda: (joined.collect(engine="streaming").to_series().to_numpy(),),
    }


for size, count in {"100": 100, "100,000": 100_000, "30M": 30_000_000}.items():
    for name in CONTAINERS:
        if name != "lists" or count < 10**6:
            workload(f"corner: {size} rows from {name}", None, contained, container=name, n=count)
    for name in ("predict", "residuals", "interval"):
        workload(f"corner: {name}, {size} rows", None, method, name=name, n=count)
for name in SHAPES:
    workload(f"corner: 8M rows, {name}", None, shaped, shape=name)
workload("corner: 8M rows in 8,000 Arrow chunks", None, small_chunks)
workload("corner: residuals, 8M rows, 2,000 keys", None, grouped_residuals)
