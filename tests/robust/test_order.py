"""HAC and AR1 need each fit's rows in order, and every robust error needs the same rows twice."""

import dask.dataframe as dd
import duckdb
import numpy as np
import pandas as pd
import polars as pl
import pytest
from pytest import approx

import fastols
from fastols._sources.streams import batches

RNG = np.random.default_rng(0)
PANEL = pd.DataFrame(
    {"t": np.tile(pd.date_range("2024", periods=20), 2), "i": np.tile(np.arange(20), 2), "shop": np.repeat([0, 1], 20)}
).assign(y=RNG.normal(size=40).cumsum())
SOURCES = {
    "memory": lambda frame: frame,
    "batches": lambda frame: pl.from_pandas(frame).lazy(),
    "dask": lambda frame: dd.from_pandas(frame.reset_index(drop=True), 4),
}
SERIAL = pytest.mark.parametrize("options", [{"cov_type": "AR1"}, {"cov_type": "HAC", "lags": 2}], ids=str)


@SERIAL
@pytest.mark.parametrize("source", SOURCES.values(), ids=SOURCES)
def test_dates_must_be_monotone_within_a_fit(source, options, monkeypatch):
    monkeypatch.setattr(batches, "BATCH_CELLS", 20)

    def errors(frame, by="shop"):
        return fastols.fit("t", "y", data=source(frame), by=by, **options).slope_stderr

    expected = fastols.fit("t", "y", data=PANEL, by="shop", **options).slope_stderr
    assert errors(PANEL[::-1]) == approx(expected)
    assert errors(PANEL.sort_values("t")) == approx(expected)
    assert errors(PANEL.assign(y=PANEL.y.where(PANEL.shop == 0)), None) == approx(expected[0])
    for frame, by in ((PANEL.sample(frac=1, random_state=0), "shop"), (PANEL, None)):
        with pytest.raises(ValueError, match="sort the rows by date"):
            errors(frame, by)


@SERIAL
def test_dates_that_series_share(options):
    cube = RNG.normal(size=(40, 9))
    with pytest.raises(ValueError, match="rise and fall"):
        fastols.fit(PANEL.t, cube, axis=0, **options)
    cube[:20, :4] = cube[20:, 4:] = np.nan
    assert (fastols.fit(PANEL.t, cube, axis=0, **options).n == 20).all()


LAZY = pl.from_pandas(PANEL).lazy()
TOTALS = LAZY.group_by("shop", "i").agg(pl.col("y").sum())
SHOPS = pl.LazyFrame({"shop": [0, 1], "town": ["a", "b"]})
FRAME = dd.from_pandas(PANEL, 2)


def relation(ending):
    return duckdb.connect().register("panel", PANEL).sql(f"FROM panel {ending}")


@pytest.mark.parametrize(
    "query",
    [
        lambda: TOTALS,
        lambda: TOTALS.sort("shop"),
        lambda: LAZY.sort("i").unique(),
        lambda: LAZY.join(SHOPS, "shop"),
        lambda: pl.concat([LAZY.sort("i"), LAZY.unique()]),
        lambda: LAZY.sort("shop"),
        lambda: relation("ORDER BY shop"),
        lambda: relation("ORDER BY SHOP"),
        lambda: relation("ORDER BY 3"),
        lambda: relation("ORDER BY #3"),
        lambda: relation("ORDER BY random()"),
        lambda: FRAME.shuffle("shop"),
        lambda: FRAME.sort_values("shop"),
        lambda: FRAME.set_index("shop"),
        lambda: FRAME.groupby(["shop", "i"]).y.sum().reset_index(),
        lambda: FRAME.merge(FRAME[["t", "i"]].drop_duplicates(), on="i"),
    ],
)
def test_a_query_without_an_order(query):
    with pytest.raises(ValueError, match="defines none"):
        fastols.fit("i", "y", data=query(), by="shop", cov_type="AR1")


@pytest.mark.parametrize(
    "query",
    [
        lambda: TOTALS.sort("i").filter(pl.col("i") >= 0),
        lambda: LAZY.group_by("shop", "i", maintain_order=True).agg(pl.col("y").sum()),
        lambda: LAZY.join(SHOPS, "shop", maintain_order="left"),
        lambda: LAZY.sort("shop", maintain_order=True),
        lambda: relation("ORDER BY shop, i"),
        lambda: relation("ORDER BY 3, 2"),
        lambda: FRAME.shuffle("shop").sort_values("i"),
        lambda: FRAME.sort_values(["shop", "i"]),
        lambda: FRAME.set_index("t"),
    ],
)
def test_a_query_with_an_order(query):
    found, expected = (fastols.fit("i", "y", data=data, by="shop", cov_type="AR1") for data in (query(), PANEL))
    assert found.slope_stderr == approx(expected.slope_stderr)


@pytest.mark.parametrize("by", [None, "shop"])
@pytest.mark.parametrize(
    "query",
    [
        "SELECT i, sin(i) AS y, i % 2 AS shop FROM range(10000) AS r(i) USING SAMPLE 500",
        "SELECT i, random() AS y, i % 2 AS shop FROM range(500) AS r(i)",
    ],
)
def test_a_second_pass_over_other_rows(query, by):
    with pytest.raises(ValueError, match="other rows"):
        fastols.fit("i", "y", data=duckdb.connect().sql(query), by=by, cov_type="HC1")
