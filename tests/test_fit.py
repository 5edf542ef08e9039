"""One fit: known answers, dates, levels, missing values, the cases without a full answer, and errors."""

import datetime
import math
import re
from fractions import Fraction

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import statsmodels.api as sm
from pytest import approx
from scipy import stats

import fastols
from fastols._keys import levels
from fastols._results.fields import FIELD_NAMES
from tests.reference import assert_exact

K, Y, SLOPE = np.array([1, 2, 4, 7, 9]), np.array([2, 3, 7, 11, 12]), 150 / 113
NAN, INF = math.nan, math.inf


def test_a_line_by_hand():
    fit = fastols.fit([-2, 0, 0, 2], [3, 0, 2, -1])
    assert (fit.intercept, fit.slope) == approx((1, -1), abs=1e-15)


def test_what_r_prints():
    x, y = [1, 2, 3, 4], [6, 5, 7, 10]
    fit = fastols.fit(x, y)
    printed = {
        "intercept": 3.5, "intercept_stderr": 1.7748, "intercept_t": 1.972, "intercept_pvalue": 0.187,
        "slope": 1.4, "slope_stderr": 0.6481, "slope_t": 2.160, "slope_pvalue": 0.163,
        "rss": 4.2, "sigma": 1.449, "df": 2, "r2": 0.7, "adj_r2": 0.55, "f": 4.667,
    }  # fmt: skip
    assert fit.to_dict(printed) == approx(printed, abs=5e-4)
    assert fit.residuals(x, y) == approx([1.1, -1.3, -0.7, 0.9])
    assert (fit.n, fit.mean_x, fit.mean_y, fit.sxx, fit.sxy, fit.syy) == approx((4, 2.5, 7, 5, 7, 14))
    assert (fit.status, fit.keys, fit.levels, fit.n_omitted) == ("ok", None, None, 0)


@pytest.mark.parametrize("convert", [list, np.array])
def test_fields_are_python_scalars(convert):
    fit = fastols.fit(convert(K), convert(Y))
    types = {name: type(getattr(fit, name)) for name in FIELD_NAMES}
    assert types == dict.fromkeys(FIELD_NAMES, float) | {"n": int, "df": int, "status": str}


@pytest.mark.parametrize("name", ["Norris", "NoInt1", "NoInt2"])
def test_nist(reference_data, name):
    text = (reference_data / "nist" / f"{name}.dat").read_text()
    y, x = np.loadtxt(text.splitlines()[60:], unpack=True)
    fit = fastols.fit(x, y, intercept=name == "Norris")

    def certified(label):
        return [float(word) for word in re.search(rf"{label} +(-?\d.*)", text)[1].split()]

    assert [fit.slope, fit.slope_stderr] == approx(certified("B1"), rel=1e-13, abs=0)
    assert [fit.sigma, fit.r2] == approx(certified("Standard Deviation") + certified("R-Squared"), rel=1e-13, abs=0)
    assert fit.f == approx(certified("\nRegression")[-1], rel=1e-13)
    if name == "Norris":
        assert [fit.intercept, fit.intercept_stderr] == approx(certified("B0"), rel=1e-12, abs=0)


@pytest.mark.parametrize(
    "x, y, slope",
    [
        (1.7e15 + K, Y, SLOPE),
        (1_700_000_000_000_000_000 + 100 * K, Y, SLOPE / 100),
        ((1e7 + K).astype(np.float32), Y, SLOPE),
        (K * 10**9, Y * 10**9, SLOPE),
        (K * 1e100, Y * 1e100, SLOPE),
        (K * 1e-100, Y * 1e-100, SLOPE),
        (K * 1e100, Y * 1e-100, SLOPE * 1e-200),
        (K[::-1].astype(np.uint8), Y[::-1].astype(np.uint8), SLOPE),
        (np.uint64(2**64 - 10) + K.astype(np.uint64), Y, SLOPE),
        (np.ma.array([*K, 50], mask=[0] * 5 + [1]), [*Y, 0], SLOPE),
        (np.array([*K, "NaT"], "M8[s]"), [*Y, 0], SLOPE),
        (pl.Series([*K, 50]), pl.Series([*Y, None]), SLOPE),
    ],
)
def test_inputs_that_break_other_libraries(x, y, slope):
    fit = fastols.fit(x, y)
    assert (fit.slope, fit.n) == approx((slope, 5), rel=1e-14, abs=0)


def test_a_near_perfect_line_keeps_its_error():
    x = np.arange(1, 7)
    fit = fastols.fit(x, 3 * x + 1 + 2.0**-30 * np.array([1, -1, 0, 0, -1, 1]))
    assert fit.slope_stderr == approx(2.22629e-10, rel=1e-5, abs=0)


def test_p_values_far_into_the_tail():
    x = np.arange(50.0)
    fit = fastols.fit(x, x + 1e-3 * (-1) ** x)
    assert 0 < fit.slope_pvalue < 1e-190
    assert fit.slope_pvalue == approx(2 * stats.t.sf(fit.slope_t, 48), rel=1e-10, abs=0)


@pytest.mark.parametrize("intercept", [True, False])
@pytest.mark.parametrize("weighted", [True, False])
def test_against_statsmodels(intercept, weighted):
    rng = np.random.default_rng(0)
    x, y, w = rng.normal(3, 1, 40), rng.normal(1, 1, 40), rng.uniform(0.1, 3, 40) if weighted else None
    fit = fastols.fit(x, y, weights=w, intercept=intercept)
    peer = sm.WLS(y, sm.add_constant(x) if intercept else x, 1.0 if w is None else w).fit()
    expected = {
        "slope": peer.params[-1], "slope_stderr": peer.bse[-1], "slope_pvalue": peer.pvalues[-1], "f": peer.fvalue,
        "df": peer.df_resid, "r2": peer.rsquared, "adj_r2": peer.rsquared_adj, "rss": peer.ssr,
    }  # fmt: skip
    assert fit.to_dict(expected) == approx(expected, rel=1e-9)
    assert fit.conf_int(0.9).slope == approx(peer.conf_int(0.1)[-1])
    if intercept:
        assert fit.conf_int(0.9).intercept == approx(peer.conf_int(0.1)[0])


def test_a_row_of_weight_zero_is_no_observation():
    fit = fastols.fit([*K, 50], [*Y, 0], weights=[1] * 5 + [0])
    assert (fit.slope, fit.n, fit.df, fit.n_omitted) == approx((SLOPE, 5, 3, 0))


def test_a_missing_weight_makes_the_row_missing():
    fit = fastols.fit([*K, 50], [*Y, 0], weights=[1] * 5 + [None])
    assert (fit.slope, fit.n, fit.n_omitted) == approx((SLOPE, 5, 1))


def test_through_the_origin():
    fit = fastols.fit([2], [3], intercept=False)
    assert (fit.slope, fit.intercept, fit.df) == (1.5, 0, 0)
    fit = fastols.fit([2, 2], [1, 3], intercept=False)
    assert (fit.slope, fit.df, fit.r2, fit.sigma) == approx((1, 1, 0.8, math.sqrt(2)))
    assert np.isnan([fit.intercept_stderr, fit.intercept_t, fit.intercept_pvalue]).all()
    assert fastols.fit([1, 2], [5, 5], intercept=False).r2 == approx(0.9)


def test_positions_as_x():
    fit = fastols.fit(None, [1, None, 5, 7])
    assert (fit.slope, fit.intercept, fit.n) == approx((2, 1, 3))


@pytest.mark.parametrize(
    "index",
    [pd.date_range("2020", periods=5, tz=zone) for zone in (None, "UTC")]
    + [pd.period_range("2020", periods=5, freq="M")],
)
def test_positions_would_mislead_beside_a_date_index(index):
    with pytest.raises(ValueError, match=r"fit\(y.index, y\)"):
        fastols.fit(None, pd.Series(Y, index))


@pytest.mark.parametrize("unit", ["D", "h", "m", "s", "ms", "us", "ns", "10s"])
@pytest.mark.parametrize("kind", "Mm")
def test_the_slope_is_per_second_in_any_resolution(kind, unit):
    fit = fastols.fit(K.astype(f"{kind}8[D]").astype(f"{kind}8[{unit}]"), Y)
    assert_exact(fit, K * 86400, Y)
    assert fit.mean_x == approx(K.mean() * 86400)


@pytest.mark.parametrize(
    "per, days",
    [
        ("day", 1), ("7d", 7), ("1h", 1 / 24), ("year", 365.25), ("2 weeks", 14), ("1h30min", 1 / 16), ("0.5D", 0.5),
        (datetime.timedelta(days=2), 2), (np.timedelta64(36, "h"), 1.5), (pd.Timedelta("3D"), 3),
    ],
)  # fmt: skip
def test_per(per, days):
    fit, in_days = fastols.fit(K.astype("M8[D]"), Y, per=per), fastols.fit(K / days, Y)
    assert fit.to_dict() == approx(in_days.to_dict())


@pytest.mark.parametrize("per", ["m", "M", "month", "3m", "1h30m", "1mo", "", "soon", "0s", np.timedelta64(1, "M")])
def test_a_per_that_is_no_fixed_duration(per):
    with pytest.raises(ValueError, match="per"):
        fastols.fit(K.astype("M8[D]"), Y, per=per)


def test_positions_would_mislead_beside_date_objects():
    with pytest.raises(ValueError, match="date index"):
        fastols.fit(None, pd.Series(Y, K.astype("M8[D]").tolist()))


def test_a_distant_date_beside_nanoseconds():
    x = [np.datetime64("3000-01-01"), np.datetime64(0, "ns")]
    assert fastols.fit(x, [376_200, 0], per="day").slope == approx(1, rel=1e-14)


def test_months_start_on_their_first_day():
    months = K.astype("M8[M]")
    assert fastols.fit(months, Y).slope == fastols.fit(months.astype("M8[D]"), Y).slope


def test_dates_keep_every_nanosecond():
    x = np.datetime64("2024-01-01", "ns") + K
    assert fastols.fit(x, Y, per="ns").slope == approx(SLOPE, rel=1e-14)
    assert fastols.fit(list(pd.DatetimeIndex(x)), Y, per="ns").slope == approx(SLOPE, rel=1e-14)


SIDES = ["Left", "Right", "Right", "Left"]


@pytest.mark.parametrize(
    "x",
    [
        SIDES, np.array(SIDES), np.array(SIDES)[:, None], np.array(SIDES, np.dtypes.StringDType()), pd.Series(SIDES),
        pd.Categorical(SIDES), pd.Categorical(SIDES, ["Left", "Middle", "Right"]), pd.DataFrame({"side": SIDES}),
        pl.Series(SIDES), pl.Series(SIDES, dtype=pl.Categorical), pa.array(SIDES), pa.array(SIDES).dictionary_encode(),
    ],
    ids=lambda x: type(x).__name__,
)  # fmt: skip
def test_two_levels_give_the_pooled_t_test(x):
    fit = fastols.fit(x, [3, 1, 2, 2])
    assert (fit.intercept, fit.slope, fit.levels) == (2.5, -1, ("Left", "Right"))
    assert fit.slope_pvalue == approx(stats.ttest_ind([3, 2], [1, 2]).pvalue)


@pytest.mark.parametrize(
    "x, named",
    [
        (pd.Categorical(SIDES, ["Right", "Left"]), ("Right", "Left")),
        (pd.Categorical(SIDES, ["Right", "Middle", "Left"]), ("Right", "Left")),
        (pl.Series(SIDES, dtype=pl.Enum(["Right", "Left"])), ("Right", "Left")),
        (pd.Categorical([1, 0, 0, 1]), (0, 1)),
        ([True, False, False, True], (False, True)),
    ],
)
def test_levels_follow_their_own_order(x, named):
    fit = fastols.fit(x, [3, 1, 2, 2])
    assert (fit.slope, fit.levels) == (1, named)
    assert fit.predict(list(named)).tolist() == [1.5, 2.5]


@pytest.mark.parametrize(
    "convert",
    [
        list,
        pd.Categorical,
        pl.Series,
        lambda x: pa.chunked_array([x[:11], x[11:]]),
        lambda x: pa.chunked_array([x[:11], x[11:]]).dictionary_encode(),
    ],
)
@pytest.mark.parametrize("start", [[None] * 9, ["b"] * 17, ["a"] * 17, []])
def test_levels_coded_a_slice_at_a_time(monkeypatch, convert, start):
    monkeypatch.setattr(levels, "_SLICE", 8)
    rng = np.random.default_rng(0)
    x = start + rng.choice(["a", "b", None], 29).tolist()
    y = rng.normal(size=len(x))
    fit = fastols.fit(convert(x), y)
    assert_exact(fit, [None if level is None else fit.levels.index(level) for level in x], y)
    with pytest.raises(ValueError, match="4 levels.*anova"):
        fastols.fit(convert([*x, "c", *x, "d"]), [*y, 0, *y, 0])


def test_nan_policy():
    x, y = [*K, 3, None], [*Y, NAN, 4]
    assert (fastols.fit(x, y).n, fastols.fit(x, y).n_omitted) == (5, 2)
    with pytest.raises(ValueError, match="row 5 has a missing value"):
        fastols.fit(x, y, nan_policy="raise")
    fit = fastols.fit(x, y, nan_policy="propagate")
    assert fit.status == "missing" and np.isnan([fit.slope, fit.sigma, fit.predict(1), fit.crossing(1)]).all()
    assert fastols.fit(K, Y, nan_policy="propagate").slope == fastols.fit(K, Y, nan_policy="raise").slope


NO_ANSWER = [
    ([1, 2, INF], [1, 2, 3], None, "non_finite", "row 2 has an infinite"),
    ([1, 1], [-INF, 2], None, "non_finite", "row 0 has an infinite"),
    ([1, 2, 3], [1, 2, 3], [1, INF, 1], "non_finite", "row 1 has an infinite"),
    ([1], [1], None, "too_few_rows", "found 1"),
    ([1, NAN], [NAN, 2], None, "too_few_rows", "2 had a missing value"),
    ([1, 2], [1, 2], [1, 0], "too_few_rows", "weight 0"),
    ([0.1] * 3, [1, 2, 3], None, "constant_x", "every x is equal"),
    ([1e200, 2e200, 4e200], [1, 2, 3], None, "out_of_range", "out of range"),
    ([1e-200, 2e-200, 4e-200], [1, 2, 3], None, "out_of_range", "out of range"),
    ([1, 2, 3], [1e308, -1e308, 1e308], None, "out_of_range", "out of range"),
]


@pytest.mark.parametrize("x, y, weights, status, message", NO_ANSWER)
def test_without_a_full_answer(x, y, weights, status, message):
    for convert in (list, np.array):
        with pytest.raises(ValueError, match=message):
            fastols.fit(convert(x), convert(y), weights=weights and convert(weights))
    many = fastols.fit(x, y, weights=weights, by=[0] * len(x))
    assert many.status.tolist() == [status]
    answers = [many.slope, many.slope_pvalue, many.r2, many.predict(1), many.crossing(1), *many.interval(1)]
    assert np.isnan([*answers, *many.conf_int().slope]).all()


@pytest.mark.parametrize("x", [["a"] * 3, pd.Categorical(["a"] * 3, ["a", "b"]), [True] * 3])
def test_one_level_is_a_constant_x(x):
    with pytest.raises(ValueError, match="constant"):
        fastols.fit(x, [1, 2, 3])


def test_only_zeros_are_constant_through_the_origin():
    with pytest.raises(ValueError, match="every x is 0"):
        fastols.fit([0, 0], [1, 2], intercept=False)


def test_no_epsilon_makes_x_constant():
    assert fastols.fit([1, 1 + 2**-52], [0, 1]).slope == 2**52


def test_two_rows_give_a_line_without_errors():
    fit = fastols.fit([1, 3], [2, 8])
    assert (fit.slope, fit.intercept, fit.status, fit.df, fit.r) == (3, -1, "ok", 0, 1)
    unknown = [fit.sigma, fit.slope_stderr, fit.intercept_stderr, fit.slope_t, fit.slope_pvalue, fit.intercept_pvalue]
    assert np.isnan([*unknown, *fit.conf_int().slope, *fit.interval(2)]).all()


def test_equal_y():
    fit = fastols.fit([0.1, 0.7, 3], [0.7] * 3)
    assert (fit.slope, fit.intercept, fit.rss, fit.slope_stderr, fit.intercept_stderr) == (0, 0.7, 0, 0, 0)
    assert np.isnan([fit.r, fit.r2, fit.slope_pvalue]).all()


def test_r_stays_in_range():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(3, 5000))
    assert (abs(fastols.fit(x, x * rng.normal(size=5000) + 0.1, axis=0).r) <= 1).all()


ZONED, NAIVE = datetime.datetime(2020, 1, 1, tzinfo=datetime.UTC), datetime.datetime(2020, 1, 2)


@pytest.mark.parametrize(
    "arguments, error, message",
    [
        ({"x": K + 1j}, TypeError, "complex"),
        ({"y": [1j, 2, 3, 4, 5]}, TypeError, "complex"),
        ({"y": list("abcde")}, TypeError, "y must hold numbers"),
        ({"y": ["1", 2, 3, 4, 5]}, TypeError, "y must hold numbers"),
        ({"y": pd.Categorical(Y)}, TypeError, "y must hold numbers"),
        ({"y": K.astype("M8[D]")}, TypeError, "y must hold numbers"),
        ({"weights": list("abcde")}, TypeError, "weights must hold numbers"),
        ({"x": ["a", 1, 2, 3, 4]}, TypeError, "mixes numbers and text"),
        ({"x": iter(K)}, TypeError, "Accumulator"),
        ({"x": set(K)}, TypeError, "found set"),
        ({"x": [10**400, *K[1:].tolist()]}, ValueError, "out of range"),
        ({"x": [Fraction(10**400), *K[1:].tolist()]}, ValueError, "out of range"),
        ({"x": list("abcde")}, ValueError, "5 levels.*anova"),
        ({"x": K[:4]}, ValueError, "x has 4 rows, y has 5 rows"),
        ({"x": K[:1]}, ValueError, "x has 1 rows"),
        ({"weights": np.ones(4)}, ValueError, "weights has 4 rows"),
        ({"x": 3}, ValueError, "single value"),
        ({"x": np.ones((5, 2, 2))}, ValueError, "one column.*axis="),
        ({"x": [], "y": []}, ValueError, "found 0"),
        ({"x": [ZONED, NAIVE], "y": [1, 2]}, ValueError, "time zone"),
        ({"x": K.astype("m8[M]")}, ValueError, "no fixed length"),
        ({"weights": np.array([1, 1, -1, 1, 1])}, ValueError, "negative.*row 2"),
        ({"weights": [1e308] * 5}, ValueError, "sum of the weights"),
        ({"x": [np.datetime64("3000"), np.datetime64(1, "ns")], "y": [1, 2]}, ValueError, "no date resolution"),
        ({"per": "day"}, ValueError, "dates or durations"),
        ({"per": 60}, TypeError, "per must be"),
        ({"nan_policy": "drop"}, ValueError, "found 'drop'"),
        ({"intercept": "no"}, ValueError, "found 'no'"),
        ({"threads": 0}, ValueError, "found 0"),
        ({"axis": "time"}, ValueError, "found 'time'"),
        ({"x": "price"}, ValueError, "data="),
        ({"x": "prize", "data": {"price": K}}, ValueError, "did you mean 'price'"),
        ({"x": pd.Series(K), "y": pd.Series(Y, index=range(4, -1, -1))}, ValueError, "different indexes"),
    ],
)
def test_errors_say_what_was_found(arguments, error, message):
    with pytest.raises(error, match=message):
        fastols.fit(**{"x": K, "y": Y} | arguments)
