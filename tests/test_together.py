"""The features together: any split, order, container and thread count gives the exact fit."""

import pickle

import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet as pq
import xarray as xr
from hypothesis import assume, given
from hypothesis import strategies as st

import fastols
from tests.hard_data import KINDS, hard_rows, hard_weights, with_gaps
from tests.reference import MANY_FITS, WINDOWS, assert_exact, assert_line, exact
from tests.reference_several import exact_plane


def in_pieces(table):
    return pa.Table.from_batches(table.to_batches(max_chunksize=37), table.schema)


CONTAINERS = {
    "dict": lambda columns: columns,
    "lists": lambda columns: {name: values.tolist() for name, values in columns.items()},
    "strided": lambda columns: {name: values.repeat(2)[::2] for name, values in columns.items()},
    "Arrow": lambda columns: in_pieces(pa.table(columns)),
    "Polars": lambda columns: pl.from_arrow(in_pieces(pa.table(columns)), rechunk=False),
    "pandas": lambda columns: pa.table(columns).to_pandas(types_mapper=pd.ArrowDtype),
    "stream": lambda columns: in_pieces(pa.table(columns)).to_reader(),
}
KEYS = {
    "dense": lambda codes: codes - 3,
    "sparse": lambda codes: codes * 2**50,
    "floats": lambda codes: codes / 3,
    "text": lambda codes: np.char.zfill(codes.astype(str), 20),
}


@given(
    kind=st.sampled_from(sorted(KINDS.keys() - {"tiny start"})),
    n=st.sampled_from([9, 300, 2500]),
    groups=st.sampled_from([1, 4, 60]),
    key_kind=st.sampled_from(sorted(KEYS)),
    containers=st.lists(st.sampled_from(sorted(CONTAINERS)), min_size=1, max_size=5),
    weighted=st.booleans(),
    intercept=st.booleans(),
    threads=st.integers(1, 4),
    seed=st.integers(0, 99),
)
def test_one_answer(eager_threads, tmp_path, kind, n, groups, key_kind, containers, weighted, intercept, threads, seed):
    rng, (x, y) = np.random.default_rng(seed), hard_rows(kind, n, seed)
    y, keys, w = with_gaps(y, seed=seed), KEYS[key_kind](rng.integers(0, groups, n)), hard_weights(n, seed)
    parts = []
    for container, rows in zip(containers, np.array_split(rng.permutation(n), len(containers))):
        data = CONTAINERS[container]({"x": x[rows], "y": y[rows], "w": w[rows], "key": keys[rows]})
        part = fastols.Accumulator(intercept=intercept)
        parts.append(part.update("x", "y", data=data, by="key", weights="w" if weighted else None, threads=threads))
    parts[0].save(tmp_path / "state")
    fit = fastols.merge([*pickle.loads(pickle.dumps(parts[1:])), fastols.Accumulator.load(tmp_path / "state")]).fit()
    assert fit.keys.tolist() == np.unique(keys).tolist()
    assert fit.n_omitted == y.mask.sum()
    for key in fit.keys[::7]:
        rows = keys == key
        assert_exact(
            fit.group(key), x[rows], y[rows], w[rows] if weighted else None, intercept=intercept, tolerance=MANY_FITS
        )


def in_file(write, name):
    def written(columns, folder):
        write(pa.table(columns), folder / name)
        return folder / name

    return written


PLACES = {name: lambda columns, _, make=make: make(columns) for name, make in CONTAINERS.items() if name != "stream"}
PLACES |= {
    "xarray": lambda columns, _: xr.Dataset({name: ("row", values) for name, values in columns.items()}),
    "LazyFrame": lambda columns, _: pl.LazyFrame(columns),
    "Dask": lambda columns, _: dd.from_pandas(pd.DataFrame(columns), npartitions=3),
    "Parquet": in_file(lambda table, path: pq.write_table(table, path, row_group_size=29), "rows.parquet"),
    "CSV": in_file(pyarrow.csv.write_csv, "rows.csv"),
}
ERRORS = [{}, {"cov_type": "HC1"}, {"cov_type": "HC3"}, {"cluster": "firm"}, {"cluster": "year"}]


def panel_rows(seed, n=150):
    rng = np.random.default_rng(seed)
    a, b, noise = rng.normal(size=(3, n))
    firm = rng.integers(0, 4, n)
    y = np.where(rng.random(n) < 0.05, np.nan, 1e6 + 2 * a - b + firm + noise)
    keys = {"firm": firm * 10**9, "year": rng.integers(2000, 2006, n), "region": rng.choice(["north", "south"], n)}
    return {"a": a + 1e9, "b": b + firm, "y": y, "w": rng.integers(1, 4, n), **keys}


def taken(columns, rows):
    return {name: values[rows] for name, values in columns.items()}


@given(
    x=st.sampled_from([["a"], ["a", "b"]]),
    by=st.sampled_from([None, "region"]),
    absorb=st.sampled_from([None, "firm"]),
    errors=st.sampled_from(ERRORS),
    w_is=st.sampled_from([None, "weights", "counts"]),
    place=st.sampled_from(sorted(PLACES)),
    threads=st.integers(1, 4),
    seed=st.integers(0, 99),
)
def test_one_answer_for_every_model(eager_threads, tmp_path, x, by, absorb, errors, w_is, place, threads, seed):
    columns = panel_rows(seed)
    model = {"x": x if len(x) > 1 else x[0], "y": "y", "by": by, "absorb": absorb, **errors}
    shuffled = taken(columns, np.random.default_rng(seed).permutation(len(columns["y"])))
    fit = fastols.fit(**model, data=PLACES[place](shuffled, tmp_path), threads=threads, **({w_is: "w"} if w_is else {}))

    if w_is == "counts":
        columns = taken(columns, np.arange(len(columns["y"])).repeat(columns["w"]))
    weights = "w" if w_is == "weights" else None
    plain = fastols.fit(**model, data=columns, weights=weights, threads=1)
    for name in ("slope", "slope_stderr", "slope_pvalue", "r2", "n", "df"):
        np.testing.assert_allclose(getattr(fit, name), getattr(plain, name), rtol=1e-9, err_msg=name)

    rows = taken(columns, columns["region"] == "north") if by else columns
    dummies = [1 * (rows["firm"] == firm) for firm in np.unique(rows["firm"])[1:]] if absorb else []
    truth = exact_plane([rows[name] for name in x] + dummies, rows["y"], rows.get(weights))
    slopes = np.ravel(fit.group("north").slope if by else fit.slope)
    np.testing.assert_allclose(slopes, np.array(truth.slopes[: len(x)], float), rtol=1e-11)


@given(
    kind=st.sampled_from(sorted(KINDS.keys() - {"tiny start"})),
    window=st.sampled_from([3, 20, 300]),
    container=st.sampled_from(sorted(CONTAINERS.keys() - {"stream"})),
    weighted=st.booleans(),
    threads=st.integers(1, 4),
    seed=st.integers(0, 99),
)
def test_one_answer_for_a_window(eager_threads, kind, window, container, weighted, threads, seed):
    """`rolling` among other groups, `expr` and `Online` each give the exact fit of the last rows."""
    n = 700
    x, y = hard_rows(kind, n, seed)
    w = hard_weights(n, seed) if weighted else None
    truth = exact(x[-window:], y[-window:], w[-window:] if weighted else None)
    assume(truth is not None)
    columns = {"x": x.repeat(2), "y": np.stack([y[::-1], y], 1).ravel(), "key": np.arange(2 * n) % 2}
    columns |= {"w": w.repeat(2)} if weighted else {}
    stats = ["slope", "intercept", "rss"]
    options = {"by": "key", "weights": "w" if weighted else None, "stats": stats, "min_periods": 2}

    moving = fastols.rolling("x", "y", window, data=CONTAINERS[container](columns), threads=threads, **options)
    query = pl.DataFrame(columns).select(fastols.expr("x", "y", window=window, **options))["fit"][-1]
    live = fastols.Online(window, min_periods=2)
    live.extend(x[:-5], y[:-5], weights=w[:-5] if weighted else None)
    for row in range(n - 5, n):
        live.push(x[row], y[row], w[row] if weighted else 1)

    assert_line(*(getattr(moving, name)[-1] for name in stats), truth, WINDOWS)
    assert_line(*(query[name] for name in stats), truth, WINDOWS)
    assert_line(*(getattr(live, name) for name in stats), truth, WINDOWS)
