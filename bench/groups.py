"""One line per key."""

import duckdb
import numpy as np
import pandas as pd
import polars as pl
import polars_ols
import scipy.special
import scipy.stats

import fastols

from .one_fit import polars_moments
from .table import OURS, line_data, read, slow, workload


def polars_groups(lazy, keys):
    cov, vx, vy, mx, my = map(pl.col, ("cov", "vx", "vy", "mx", "my"))
    moments = lazy.group_by(keys).agg(**polars_moments(pl.col("x")))
    return moments.select(*keys, slope=cov / vx, intercept=my - cov / vx * mx, r2=cov * cov / (vx * vy))


def duckdb_query(source, keys):
    names = ", ".join(keys)
    fields = "regr_slope(y, x) AS slope, regr_intercept(y, x) AS intercept, regr_r2(y, x) AS r2"
    return f"SELECT {names}, {fields} FROM {source} GROUP BY {names}"


def make_keys(kind, groups, n):
    rng = np.random.default_rng(1)
    codes = np.minimum(rng.zipf(1.3, n), groups) - 1 if kind == "skewed" else rng.integers(0, groups, n)
    if kind == "two":
        return {"key": codes // 60, "key2": codes % 60}
    if kind == "text":
        return {"key": pl.Series([f"sku-{i * 7919 % 10**6}" for i in range(groups)]).gather(codes)}
    if kind == "binary":
        return {"key": make_keys("text", groups, n)["key"].cast(pl.Binary)}
    if kind == "decimal":
        return {"key": pl.Series(codes).cast(pl.Decimal(12, 2))}
    if kind == "clustered":
        return {"key": rng.permutation(groups)[np.sort(codes)]}
    if kind == "sparse":
        return {"key": rng.integers(0, 2**62, groups)[codes]}
    return {"key": np.sort(codes) if kind == "sorted" else codes}


CONTAINERS = {
    "Polars": lambda frame: frame,
    "Arrow": lambda frame: frame.to_arrow(),
    "pandas": lambda frame: frame.to_pandas(),
    "pandas categories": lambda frame: frame.to_pandas().astype({"key": "category"}),
    "NumPy": lambda frame: {name: frame[name].to_numpy() for name in frame.columns},
    "NumPy str": lambda frame: {**CONTAINERS["NumPy"](frame), "key": frame["key"].to_numpy().astype(str)},
    "shared objects": lambda frame: {**CONTAINERS["NumPy"](frame), "key": _shared(frame["key"])},
}


def _shared(keys):
    codes, distinct = pd.factorize(keys.to_numpy())
    return distinct[codes]


def table_of(kind, groups, n):
    x, y = line_data(n)
    return pl.DataFrame({"x": x, "y": y, **make_keys(kind, groups, n)})


def grouped(rows, groups, kind="shuffled", container="Polars", n=8_000_000):
    frame = table_of(kind, groups, rows(n))
    keys, data, database = frame.columns[2:], CONTAINERS[container](frame), duckdb.connect()
    database.from_arrow(frame.to_arrow()).create("rows")
    calls = {
        OURS: lambda: read(fastols.fit("x", "y", data=data, by=keys)),
        "Polars": lambda: polars_groups(frame.lazy(), keys).collect(engine="streaming"),
        "DuckDB": lambda: database.sql(duckdb_query("rows", keys)).pl(),
    }
    if n < 1000:
        calls["Polars in memory"] = lambda: polars_groups(frame.lazy(), keys).collect(engine="in-memory")
    if groups == 2000 and container == "pandas":
        each = lambda g: scipy.stats.linregress(g.x, g.y).slope if len(g) > 1 else np.nan  # noqa: E731
        calls["groupby.apply(linregress)"] = slow(lambda: (data.groupby("key").apply(each),))
        line = polars_ols.compute_least_squares("y", "x", add_intercept=True, mode="coefficients").first()
        calls["polars-ols"] = slow(lambda: frame.group_by("key").agg(slope=line.struct.field("x")))
    return calls


def with_p_values(rows):
    frame = table_of("shuffled", 10**6, rows(8_000_000))

    def polars():
        cov, vx, vy, df = pl.col("cov"), pl.col("vx"), pl.col("vy"), pl.col("n").cast(pl.Float64) - 2
        moments = frame.lazy().group_by("key").agg(n=pl.len(), **polars_moments(pl.col("x")))
        table = moments.select("key", df=df, slope=cov / vx, t=cov * (df / (vx * vy - cov * cov)).sqrt())
        table = table.collect(engine="streaming")
        return table.with_columns(p=2 * scipy.special.stdtr(table["df"].to_numpy(), -table["t"].abs().to_numpy()))

    wanted = ["slope", "slope_t", "slope_pvalue"]
    return {OURS: lambda: fastols.fit("x", "y", data=frame, by="key").to_frame(wanted), "Polars": polars}


def in_chunks(rows, groups):
    frame = table_of("shuffled", groups, rows(10**6))
    x, y, keys = (np.array_split(frame[name].to_numpy(), len(frame) // 1000) for name in frame.columns)

    def ours():
        accumulator = fastols.Accumulator()
        for a, b, key in zip(x, y, keys):
            accumulator.update(a, b, by=key if groups > 1 else None)
        return read(accumulator.fit())

    def raw_sums():
        sums = np.zeros((6, groups) if groups > 1 else 6)
        for a, b, key in zip(x, y, keys):
            if groups == 1:
                sums += len(a), a.sum(), b.sum(), a @ a, a @ b, b @ b
            else:
                sums += [np.bincount(key, terms, groups) for terms in (None, a, b, a * a, a * b, b * b)]
        n, sx, sy, sxx, sxy, _ = sums
        return ((sxy - sx * sy / n) / (sxx - sx * sx / n),)

    return {OURS: ours, "NumPy raw sums (unsafe)": raw_sums}


workload("groups, 8M rows, 10 int keys", 4, grouped, groups=10)
workload("groups, 2,000 int keys", 4, grouped, groups=2000)
workload("groups, 100,000 int keys", 15, grouped, groups=100_000)
workload("groups, 1M int keys", 7, grouped, groups=10**6)
workload("groups, 100,000 sorted keys", 10, grouped, groups=100_000, kind="sorted")
workload("groups, 1M sorted keys", None, grouped, groups=10**6, kind="sorted")
workload("groups, 100,000 sparse 62-bit keys", 7, grouped, groups=100_000, kind="sparse")
workload("groups, 100,000 skewed keys", None, grouped, groups=100_000, kind="skewed")
workload("groups, 6,000 string keys", 3, grouped, groups=6000, kind="text")
workload("groups, 100,000 clustered keys", None, grouped, groups=100_000, kind="clustered")
workload("groups, 6,000 binary keys", None, grouped, groups=6000, kind="binary")
workload("groups, 2,000 decimal keys", None, grouped, groups=2000, kind="decimal")
workload("groups, 1M string keys", None, grouped, groups=10**6, kind="text")
workload("groups, two int keys, 12,000 groups", 3, grouped, groups=12_000, kind="two")
for name in ("NumPy", "pandas", "Arrow"):
    workload(f"groups, 2,000 int keys from {name}", 3, grouped, groups=2000, container=name)
for name in ("pandas", "pandas categories", "Arrow", "NumPy str", "shared objects", "NumPy"):
    source = "distinct objects" if name == "NumPy" else name
    workload(f"groups, 6,000 string keys from {source}", None, grouped, groups=6000, kind="text", container=name)
workload("groups, 1M keys, to_frame with p-values", None, with_p_values)
workload("groups, 200 rows, 10 keys", None, grouped, groups=10, n=200)
workload("Accumulator, 1,000 chunks of 1,000 rows", None, in_chunks, groups=1)
workload("Accumulator, the same with 100 keys", None, in_chunks, groups=100)
