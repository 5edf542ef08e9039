"""Several predictors: one fit, groups, series that share their predictors, and rolling windows."""

import itertools

import numpy as np
import polars as pl
import polars_ds
import polars_ols
import screamer

import fastols

from .table import OURS, read, slow, workload


def plane_data(n, p, order="C", seed=0):
    """The predictors are mildly correlated, and explain about half of y."""
    rng = np.random.default_rng(seed)
    x = rng.normal(10, 3, (n, p)) + rng.normal(size=(n, 1))
    return np.asarray(x, order=order), 1 + x @ rng.normal(0, 0.3, p) + rng.normal(0, p**0.5, n)


def _normal_equations(x, y):
    """Raw cross products, centred afterwards: the fastest way in NumPy, and one that loses its digits to offsets."""
    mean_x, mean_y = np.ones(len(y)) @ x / len(y), y.mean()
    sxy = y @ x - len(y) * mean_x * mean_y
    slopes = np.linalg.solve(x.T @ x - len(y) * np.outer(mean_x, mean_x), sxy)
    return slopes, mean_y - slopes @ mean_x, slopes @ sxy / (y @ y - len(y) * mean_y * mean_y)


def one_fit(rows, p, n, order="C"):
    x, y = plane_data(rows(n), p, order)
    calls = {OURS: lambda: read(fastols.fit(x, y)), "NumPy's normal equations": lambda: _normal_equations(x, y)}
    if n > 1000 and p < 10:
        frame = pl.DataFrame(x).with_columns(y=y)
        fit = polars_ds.lin_reg(*frame.columns[:-1], target="y", add_bias=True)
        calls["polars-ds"] = slow(lambda: (frame.select(fit).item().to_numpy()[:-1],))
    return calls


def _polars_then_solve(frame, names):
    pairs = list(itertools.combinations_with_replacement(range(len(names)), 2))
    moments = [pl.cov(names[j], names[k]).alias(f"{j} {k}") for j, k in pairs] + [pl.mean(name) for name in names]
    found = frame.lazy().group_by("key").agg(moments).sort("key").collect(engine="streaming")
    products = np.empty((len(found), len(names), len(names)))
    for j, k in pairs:
        products[:, j, k] = products[:, k, j] = found[f"{j} {k}"].to_numpy()
    slopes = np.linalg.solve(products[:, :-1, :-1], products[:, :-1, -1:])[..., 0]
    means = found.select(names).to_numpy()
    explained = (slopes * products[:, :-1, -1]).sum(1)
    return slopes, means[:, -1] - (slopes * means[:, :-1]).sum(1), explained / products[:, -1, -1]


def groups(rows, keys, in_order=False, n=4_000_000):
    x, y = plane_data(rows(n), 3)
    key = np.random.default_rng(1).integers(0, max(keys * len(y) // n, 2), len(y))
    frame = pl.DataFrame(x, ["a", "b", "c"]).with_columns(y=y, key=np.sort(key) if in_order else key)
    return {
        OURS: lambda: read(fastols.fit(["a", "b", "c"], "y", data=frame, by="key")),
        "Polars, then a batched solve": lambda: _polars_then_solve(frame, ["a", "b", "c", "y"]),
    }


def _qr_and_matmul(x, y):
    q, r = np.linalg.qr(x - x.mean(0))
    mean_y = y.mean(0)
    effects = q.T @ y
    slopes = np.linalg.solve(r, effects)
    syy = np.einsum("ij,ij->j", y, y) - len(y) * mean_y * mean_y
    return slopes.T, mean_y - x.mean(0) @ slopes, np.einsum("ij,ij->j", effects, effects) / syy


def shared(rows, order, p=5, steps=504, count=50_000):
    rng = np.random.default_rng(0)
    x = rng.normal(size=(steps, p))
    y = np.asarray(x @ rng.normal(0, 0.5, (p, rows(count))) + rng.normal(size=(steps, rows(count))), order=order)
    factors = {f"factor {j}": column for j, column in enumerate(x.T)}
    return {OURS: lambda: read(fastols.fit(factors, y, axis=0)), "NumPy's QR and matmul": lambda: _qr_and_matmul(x, y)}


def rolling(rows, window, p=3, n=2_000_000):
    x, y = plane_data(rows(n), p)
    frame = pl.DataFrame(x).with_columns(y=y)
    by_polars = polars_ols.compute_rolling_least_squares(
        pl.col("y"), *map(pl.col, frame.columns[:-1]), add_intercept=True, mode="coefficients",
        rolling_kwargs=polars_ols.RollingKwargs(window_size=window, min_periods=window),
    )  # fmt: skip
    calls = {
        OURS: lambda: (fastols.rolling(x, y, window).slope,),
        "polars-ols": lambda: (frame.select(by_polars).unnest("coefficients").to_numpy()[:, :-1],),
    }
    if hasattr(screamer, "RollingMultiRegression"):  # The releases that have it need Python 3.12.
        calls["screamer"] = lambda: (screamer.RollingMultiRegression(window, p)(y, *x.T)[:, -p:],)
    return calls


workload("3 predictors, 200 rows", 1, one_fit, p=3, n=200)
for order, layout in (("C", "a matrix"), ("F", "columns")):
    workload(f"3 predictors, 8M rows, {layout}", 6, one_fit, p=3, n=8_000_000, order=order)
    workload(f"8 predictors, 4M rows, {layout}", 5, one_fit, p=8, n=4_000_000, order=order)
    workload(f"24 predictors, 2M rows, {layout}", 2, one_fit, p=24, n=2_000_000, order=order)
    workload(f"5 predictors shared by 50,000 series of 504 steps, {order} order", 4, shared, order=order)
workload("3 predictors, 4M rows, 2,000 keys", 4, groups, keys=2000)
workload("3 predictors, 4M rows, 100,000 keys", 8, groups, keys=100_000)
workload("3 predictors, 4M rows, 100,000 sorted keys", 10, groups, keys=100_000, in_order=True)
workload("3 predictors, rolling, window 250, 2M rows", 10, rolling, window=250)
workload("3 predictors, rolling, window 30, 2M rows", None, rolling, window=30)
