"""One line per slice of an array."""

import numpy as np
import pandas as pd
import polars as pl
import xarray as xr

import fastols

from .table import OURS, read, slow, workload


def _centred(x, y, axis):
    dx, mean_y = x - x.mean(), y.mean(axis, keepdims=True)
    dy = y - mean_y
    sxx, sxy, syy = dx @ dx, dx @ dy if axis == 0 else dy @ dx, np.einsum(f"ij,ij->{'ji'[axis]}", dy, dy)
    return sxy / sxx, mean_y.ravel() - sxy / sxx * x.mean(), sxy * sxy / (sxx * syy)


def _masked(x, y, axis):
    y, dx = y if axis == 0 else y.T, x - x.mean()
    present = ~np.isnan(y)
    filled = np.where(present, y, 0)
    n, sx, sxx = np.stack([np.ones_like(dx), dx, dx * dx]) @ present.astype(y.dtype)
    (sy, sxy), syy = np.stack([np.ones_like(dx), dx]) @ filled, np.einsum("ij,ij->j", filled, filled)
    sxx, sxy, syy = sxx - sx * sx / n, sxy - sx * sy / n, syy - sy * sy / n
    return sxy / sxx, sy / n - sxy / sxx * (sx / n + x.mean()), sxy * sxy / (sxx * syy)


def series(rows, axis, steps=500, count=50_000, gaps=False, absent=0.0):
    rng, x = np.random.default_rng(0), np.arange(steps, dtype="f4" if gaps else "f8")
    y = rng.normal(size=(steps, rows(count))).astype(x.dtype) + x[:, None] / 100
    y[:, rng.random(y.shape[1]) < absent] = np.nan
    if gaps:
        y[rng.random(y.shape) < 0.02] = np.nan
    y = y if axis == 0 else np.ascontiguousarray(y.T)
    calls = {
        OURS: lambda: read(fastols.fit(x, y, axis=axis)),
        "NumPy": lambda: (_masked if gaps else _centred)(x, y, axis),
    }
    if axis == 0 and steps == 500 and not (gaps or absent):
        cube = xr.DataArray(y, {"time": x}, ("time", "pixel"))
        calls["xarray polyfit"] = slow(lambda: (cube.polyfit("time", 1).polyfit_coefficients[0].values,))
    return calls


def wide_frame(rows, library, nullable=False):
    rng = np.random.default_rng(0)
    x = rng.normal(size=2500)
    names = [f"stock {i}" for i in range(rows(3000))]
    frame = library.DataFrame({"x": x} | {name: x + rng.normal(size=len(x)) for name in names})
    frame = frame.astype("Float64") if nullable else frame
    to_array = (lambda: frame[names].to_numpy(float)) if nullable else (lambda: frame[names].to_numpy())
    return {OURS: lambda: read(fastols.fit("x", names, data=frame)), "NumPy": lambda: _centred(x, to_array(), 0)}


for axis in (0, 1):
    workload(f"series, 500 steps × 50,000, axis {axis}", 8, series, axis=axis)
    workload(f"series, 30% all missing, axis {axis}", 8, series, axis=axis, absent=0.3)
    workload(f"series, 12 steps × 2M, axis {axis}", 2.5, series, axis=axis, steps=12, count=2_000_000)
    workload(f"series, float32 with 2% gaps, axis {axis}", 10, series, axis=axis, gaps=True)
workload("series, 3 steps × 3M", None, series, axis=1, steps=3, count=3_000_000)
workload("series, 3,000 named columns of 2,500 rows, pandas", 2, wide_frame, library=pd)
workload("series, 3,000 named columns of 2,500 rows, Polars", 2, wide_frame, library=pl)
workload("series, the same in nullable pandas columns", None, wide_frame, library=pd, nullable=True)
