"""`expr` gives, inside a lazy query, what `fit` and the windows give outside one."""

import numpy as np
import polars as pl
import pytest
from pytest import approx

import fastols
from fastols import _expr
from fastols._windows.window_fits import WINDOW_FIELDS

from .hard_data import hard_rows

X, Y = hard_rows("normal", 300)
RNG = np.random.default_rng(0)
FRAME = pl.DataFrame(
    {
        "x": X,
        "y": np.where(RNG.random(300) < 0.1, np.nan, Y),
        "w": RNG.random(300),
        "t": np.arange(300).astype("M8[D]"),
        "shop": ["alone", None, None, None, *RNG.choice(list("abc"), 296).tolist()],
        "half": np.arange(300) // 150,
    },
    nan_to_null=True,
)


def collected(expression, engine="auto"):
    query = FRAME.lazy().select(expression)
    result = query.collect(engine=engine)
    assert result.schema == query.collect_schema()
    return result.to_series()


@pytest.mark.parametrize("engine", ["in-memory", "streaming"])
@pytest.mark.parametrize("options", [{}, {"weights": "w", "intercept": False}, {"cov_type": "HC1"}], ids=str)
@pytest.mark.parametrize("by", [["shop"], ["shop", "half"]])
def test_each_row_gets_its_groups_fit(by, options, engine):
    found = collected(fastols.expr("x", "y", by=by, stats=list(WINDOW_FIELDS), **options), engine).struct.unnest()
    fit = fastols.fit("x", "y", data=FRAME, by=by, **options)
    expected = FRAME.select(by).join(fit.to_frame(), by, "left", nulls_equal=True, maintain_order="left").drop(by)
    assert found.select(expected.columns).equals(expected)
    assert found["fitted"].to_numpy() == approx(fit.predict("x", data=FRAME), nan_ok=True)
    assert found["residual"].to_numpy() == approx(fit.residuals("x", "y", data=FRAME), nan_ok=True)
    assert not found["residual"].is_nan().any()


@pytest.mark.parametrize("options", [{}, {"weights": "w", "intercept": False}, {"cov_type": "HC1"}], ids=str)
@pytest.mark.parametrize("by", ["half", pl.int_range(300).mod(170) * 10**12])
def test_few_rows_take_a_shorter_way_to_the_same_bits(by, options, monkeypatch):
    stats = [name for name in WINDOW_FIELDS if name not in ("fitted", "residual")]
    found = [collected(fastols.expr("x", "y", by=by, stats=stats, **options)) for _ in range(4)]
    monkeypatch.setattr(_expr, "_FEW_ROWS", -1)
    expected = collected(fastols.expr("x", "y", by=by, stats=stats, **options))
    assert all(series.equals(expected) for series in found)


def test_one_line_and_one_without_an_answer():
    slope = fastols.fit("t", "y", data=FRAME, per="day").slope
    assert collected(fastols.expr("t", "y", per="day")).to_list() == [slope] * 300
    assert collected(fastols.expr(pl.lit(1.0), "y")).null_count() == 300
    assert collected(fastols.expr("x", pl.lit(2.0))).to_list() == [0] * 300
    with pytest.raises(TypeError, match="each key must be one value"):
        collected(fastols.expr("x", "y", by=pl.struct("shop", "half")))
    assert FRAME[:0].select(fastols.expr("x", "y", by="shop", stats=["n", "status"])).shape == (0, 1)


@pytest.mark.parametrize(
    "call, options",
    [
        (fastols.rolling, {"window": 9, "min_periods": 3, "closed": "left"}),
        (fastols.rolling, {"window": "20d", "on": "t"}),
        (fastols.rolling, {"width": 0.5, "on": "half"}),
        (fastols.ewm, {"halflife": 5}),
    ],
)
def test_each_row_gets_its_windows_fit(call, options):
    stats = ["slope", "residual", "n", "status"]
    found = collected(fastols.expr("x", "y", by="shop", stats=stats, **options)).struct.unnest()
    assert found.equals(call("x", "y", data=FRAME, by="shop", stats=stats, **options).to_frame())


def test_later_steps_do_not_change_the_rows_that_are_fitted():
    query = FRAME.lazy().with_columns(fastols.expr(pl.col("x") * 2, "y", by=pl.col("half") > 0))
    slopes = fastols.fit("x", "y", data=FRAME, by="half").slope / 2
    assert query.filter(pl.col("x") > 0).head(2).collect()["slope"].to_list() == approx([slopes[0]] * 2)
    assert FRAME.select(fastols.expr("x", "y").over("half"))["slope"][-1] == approx(2 * slopes[1])


def test_all_groups_are_fitted_in_one_call(monkeypatch):
    calls = []
    fit_source = _expr.fit_source
    monkeypatch.setattr(_expr, "fit_source", lambda *arguments: calls.append(1) or fit_source(*arguments))
    collected(fastols.expr("x", "y", by="shop", stats=["slope", "r2", "residual"]))
    assert calls == [1]


@pytest.mark.parametrize(
    "options, cause",
    [
        ({"stats": "slop"}, "unknown statistic"),
        ({"on": "t"}, "moving fits"),
        ({"window": 3, "cov_type": "HC1"}, "classical"),
        ({"window": 3, "halflife": 3}, "halflife excludes"),
        ({"by": pl.all()}, "one column"),
    ],
)
def test_refusals_come_before_the_query_runs(options, cause):
    with pytest.raises(ValueError, match=cause):
        fastols.expr("x", "y", **options)
