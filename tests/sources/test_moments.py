"""`Accumulator.from_moments`, fed by a database."""

import duckdb
import numpy as np
import pandas as pd
import pytest

import fastols
from fastols import Accumulator

MOMENTS = """regr_count(y, x) AS n, regr_avgx(y, x) AS mean_x, regr_avgy(y, x) AS mean_y,
    regr_sxx(y, x) AS sxx, regr_sxy(y, x) AS sxy, regr_syy(y, x) AS syy"""
NAMES = ("n", "mean_x", "mean_y", "sxx", "sxy", "syy")
FETCHERS = {
    "pandas": lambda result: result.df(),
    "polars": lambda result: result.pl(),
    "arrow": lambda result: result.to_arrow_table(),
    "numpy": lambda result: result.fetchnumpy(),
    "lists": lambda result: dict(zip(result.columns, map(list, zip(*result.fetchall())))),
}


@pytest.fixture
def rows():
    """Among the groups: a NULL key, one whose every y is NULL, one of a single row, one of constant x."""
    rng = np.random.default_rng(0)
    x = rng.normal(5, 2, 400)
    rows = pd.DataFrame({"x": x, "y": 3 - x + rng.normal(size=400), "shop": rng.choice(["a", "b", None], 400)})
    rows["size"] = pd.array(rng.choice([1, 2, None], 400), "Int64")
    rows.loc[::17, "y"] = np.nan
    rows.loc[:4, ["shop", "y"]] = "no y", np.nan
    rows.loc[5, "shop"] = "one row"
    rows.loc[6:9, ["shop", "x"]] = "same x", 0.5
    return rows


def query(rows, sql):
    return duckdb.connect().register("rows", rows).sql(sql)


def assert_same(found, expected):
    for field in ("n", "slope", "intercept", "r2", "slope_stderr", "intercept_stderr", "slope_pvalue"):
        np.testing.assert_allclose(getattr(found, field), getattr(expected, field), rtol=1e-9, strict=True)
    np.testing.assert_equal([found.keys, found.status], [expected.keys, expected.status])


def test_one_fit(rows):
    moments = dict(zip(NAMES, query(rows, f"SELECT {MOMENTS} FROM rows").fetchall()[0]))
    assert_same(Accumulator.from_moments(**moments).fit(), fastols.fit("x", "y", data=rows))


@pytest.mark.parametrize("fetch", FETCHERS.values(), ids=FETCHERS)
@pytest.mark.parametrize("by", [["shop"], ["size"], ["shop", "size"]], ids=str)
def test_groups(rows, fetch, by):
    table = fetch(query(rows, f"SELECT {', '.join(by)}, {MOMENTS} FROM rows GROUP BY ALL"))
    keys = tuple(table[name] for name in by) if len(by) > 1 else table[by[0]]
    found = Accumulator.from_moments(**{name: table[name] for name in NAMES}, keys=keys).fit()
    assert_same(found, fastols.fit("x", "y", data=rows, by=by))


def test_moments_merge_with_rows_and_repeated_keys_with_each_other(rows):
    table = query(rows[:300], f"SELECT shop, {MOMENTS} FROM rows GROUP BY shop, size").df()
    total = Accumulator.from_moments(**table[list(NAMES)], keys=table["shop"])
    total.update("x", "y", data=rows[300:], by="shop")
    assert_same(total.fit(), fastols.fit("x", "y", data=rows, by="shop"))
    assert total.fit().to_frame().columns[0] == "shop"


def test_the_moments_of_no_rows_add_nothing(rows):
    nothing = Accumulator.from_moments(**dict(zip(NAMES, query(rows[:0], f"SELECT {MOMENTS} FROM rows").fetchall()[0])))
    with pytest.raises(ValueError, match="too few rows"):
        nothing.fit()
    days = np.arange(5).astype("M8[D]")
    assert (nothing + Accumulator().update(days, [0, 1, 2, 3, 4])).fit().slope == pytest.approx(1 / 86400)
    table = query(rows[:0], f"SELECT shop, {MOMENTS} FROM rows GROUP BY shop").df()
    assert len(Accumulator.from_moments(**table[list(NAMES)], keys=table["shop"]).fit()) == 0


def test_a_negative_rss_is_clamped():
    fit = Accumulator.from_moments(n=5, mean_x=0, mean_y=1, sxx=2, sxy=4, syy=8 - 1e-14).fit()
    assert (fit.slope, fit.intercept, fit.rss, fit.r) == (2, 1, 0, 1)


@pytest.mark.parametrize(
    "change, error, message",
    [
        ({"n": -1}, ValueError, "whole numbers"),
        ({"n": 2.5}, ValueError, "whole numbers"),
        ({"sxx": -1}, ValueError, "sxx is a sum of squares"),
        ({"sxy": None}, ValueError, "sxy must be finite"),
        ({"mean_x": [0, 1], "syy": [9, 9, 9]}, ValueError, "differ in shape"),
        ({"n": [5, 5], "keys": ["a"]}, ValueError, "one key for each of the 2"),
        ({"mean_x": 1j}, TypeError, "expected real numbers"),
        ({"mean_x": np.datetime64("2020-01-01")}, TypeError, "mean_x must hold"),
    ],
)
def test_impossible_moments(change, error, message):
    with pytest.raises(error, match=message):
        Accumulator.from_moments(**{"n": 5, "mean_x": 0, "mean_y": 1, "sxx": 2, "sxy": 4, "syy": 9} | change)
