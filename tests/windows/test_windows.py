import pickle
from fractions import Fraction

import numpy as np
import pandas as pd
import polars as pl
import pytest
import xarray as xr
from hypothesis import given
from hypothesis import strategies as st

import fastols
from fastols._windows import moving
from fastols._windows.window_fits import WINDOW_FIELDS
from tests.hard_data import KINDS, hard_rows, hard_weights, with_gaps
from tests.reference import WINDOWS, assert_line, exact
from tests.windows.reference import assert_lines, exact_windows

LINE = ("slope", "intercept", "rss")
SPIKE_X = np.array([0.1, 1e9, 0.4, 0.3, 0.5, 0.8, 0.6, 0.9, 0.7, 1.2])
SPIKE_Y = np.array([0.2, -1e9, 0.7, 0.5, 0.9, 1.4, 1.3, 1.6, 1.5, 2.2])
SPIKE_SLOPES = [49 / 26, 1.5, 0.8, 10 / 7]


def check_rows(fits, rows, truth_at, underflows=False):
    for i in rows:
        if not (underflows and np.isnan(fits.slope[i])):
            assert_line(fits.slope[i], fits.intercept[i], fits.rss[i], truth_at(i), WINDOWS)


def some_rows(n):
    return [*range(0, n, max(n // 23, 1)), n // 2 - 1, n // 2 + 1, 255, 256, 257, n - 1]


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("window", [4, 255, 300, 1500, None])
@pytest.mark.parametrize("weighted", [False, True])
def test_long_windows_are_their_own_exact_fit(kind, window, weighted):
    (x, y), w = hard_rows(kind, 2600), hard_weights(2600) if weighted else np.ones(2600)
    y, options = with_gaps(y) if weighted else y, {"min_periods": 2, "weights": w if weighted else None, "stats": LINE}
    fits = fastols.rolling(x, y, window, **options) if window else fastols.expanding(x, y, **options)

    def truth_at(i):
        rows = slice(max(i + 1 - window, 0) if window else 0, i + 1)
        return exact(x[rows], y[rows], w[rows])

    check_rows(fits, some_rows(2600), truth_at, kind == "tiny start")


@pytest.fixture
def dirty_scratch(monkeypatch):
    """The kernels' work space starts with anything in it."""
    monkeypatch.setattr(moving, "work_space", lambda count: np.resize([np.nan, np.inf, 1e-200], count))


@pytest.mark.parametrize("seed", range(100))
def test_every_window_is_its_own_exact_fit(seed, dirty_scratch, eager_threads):
    rng, kinds = np.random.default_rng(seed), [kind for kind in KINDS if kind != "tiny start"]
    n, size, left = rng.choice([9, 300, 1300]), rng.choice([3, 8, 64, 256, 320, 512, 1025]) + seed % 3 - 1, seed % 4 > 1
    (x, y), w = hard_rows(kinds[seed // 2 % len(kinds)], n, seed), hard_weights(n) if seed % 7 == 0 else None
    if y.dtype.kind == "f":
        y[rng.integers(n)] = rng.choice([np.inf, 1e12, 0])
    y, keys = with_gaps(y, rng.choice([0, 0.1, 0.9])), rng.geometric(rng.choice([0.8, 1]), n)
    order, places = keys.argsort(kind="stable"), np.arange(n)
    if seed % 2:
        times = (rng.integers(1, 4, n) * (rng.random(n) < rng.choice([0.003, 0.7, 1]))).cumsum()
        window, line = {"width": size, "on": times + 2**62}, (times + keys * 10**6)[order]
        starts = line.searchsorted(line - size, "left" if left else "right")
        ends = line.searchsorted(line) if left else places + 1
    else:
        window, line = {"window": size, "center": seed % 5 == 0 and not left, "min_periods": 2}, keys[order]
        ends = places + 1 + (size - 1) // 2 * window["center"] - left
        starts, ends = np.clip([ends - size, ends], line.searchsorted(line), line.searchsorted(line, "right"))
    options = {"by": keys, "weights": w, "closed": "left" if left else "right", "intercept": seed % 11 > 0, **window}
    truths = list(exact_windows(x[order], y[order], w if w is None else w[order], options["intercept"], starts, ends))
    for stats in (LINE[:2], LINE):  # The slope and the intercept alone take a shorter way.
        fits = fastols.rolling(x, y, stats=stats, **options)
        assert_lines(fits.slope[order], fits.intercept[order], truths, 2)


@pytest.mark.parametrize("window", [256, 257, 258, 300, 513])
def test_an_outlier_as_origin_among_equal_values(window):
    for value in np.linspace(0.1, 0.9, 30):
        x = np.where(np.arange(1024) % 256 == 0, 1e3 + value, value)
        y = np.where(np.arange(1024) % 256 == 0, -77.7 * value, 1 / value)
        slopes, truth = fastols.rolling(x, y, window).slope[window:], exact(x[:2], y[:2])
        assert abs(slopes / float(truth.slope) - 1).max() < WINDOWS


@pytest.mark.parametrize("window", [2, 5, 600])
def test_y_too_small_to_square_is_never_a_wrong_slope(window):
    x = np.arange(1000) * 1e-100
    assert np.isnan(fastols.rolling(x, x * 1e-150, window).slope).all()
    assert np.isnan(fastols.ewm(x, x * 1e-150, span=window).slope).all()


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("timed", [False, True])
def test_ewm_is_the_exact_weighted_fit(kind, timed):
    x, y = hard_rows(kind, 600)
    y, on = with_gaps(y), np.random.default_rng(0).integers(0, 4, 600).cumsum() if timed else np.arange(600)
    fits = fastols.ewm(x, y, halflife=5.5, on=on if timed else None, stats=LINE)
    truth_at = lambda i: exact(x[: i + 1], y[: i + 1], 2 ** ((on[: i + 1] - on[i]) / 5.5))  # noqa: E731
    check_rows(fits, some_rows(600), truth_at, kind == "tiny start")


@pytest.mark.parametrize("spike", [[1e9], [np.inf], [1e150, 1e100, 1e9, 1e6, 1e3, 10], [1e300]])
def test_what_has_left_leaves_no_trace(spike):
    x, y = np.r_[0.1, spike, SPIKE_X[2:]], np.r_[0.2, np.negative(spike), SPIKE_Y[2:]]
    slopes = fastols.rolling(x, y, 4).slope
    assert slopes[-4:] == pytest.approx(SPIKE_SLOPES, rel=1e-14)
    assert np.isnan(slopes[:3]).all()


@pytest.mark.parametrize("unit, per_second", [("s", 1), ("ns", 1e9)])
def test_x_far_from_the_epoch(unit, per_second):
    ticks = np.round(SPIKE_X * 10).astype(int)
    x = np.datetime64("2024-01-01", unit) + ticks
    assert fastols.rolling(x, SPIKE_Y, 4).slope[-4:] == pytest.approx(
        np.array(SPIKE_SLOPES) / 10 * per_second, rel=1e-14
    )
    assert fastols.rolling(x.astype(int), SPIKE_Y, 4).slope[-4:] == pytest.approx(
        np.array(SPIKE_SLOPES) / 10, rel=1e-14
    )


@pytest.mark.parametrize("window", [4, 700, 1500])
def test_flat_stretches(window):
    noise, ramp = np.r_[np.random.default_rng(0).normal(size=999) * 1e6, np.full(2000, 0.1)], np.arange(2999) * 0.1
    assert np.isnan(fastols.rolling(noise, ramp, window).slope[999 + window - 1 :]).all()
    assert (fastols.rolling(ramp, noise, window).slope[999 + window - 1 :] == 0).all()


def test_ewm_after_a_long_flat_stretch():
    rng = np.random.default_rng(0)
    for level in (0.0, 0.1):
        moving, flat = rng.normal(size=5000), np.r_[rng.normal(size=10), np.full(4990, level)]
        assert np.isnan(fastols.ewm(flat, moving, halflife=2).slope[-100:]).all()
        slopes = fastols.ewm(moving, flat, halflife=2).slope
        assert np.isfinite(slopes[1:]).all()
        assert (slopes[-100:] == 0).all()


@pytest.mark.parametrize("rest", [1.0, np.nan])
def test_ewm_keeps_its_slope_until_nothing_is_left(rest):
    x, y = np.c_[np.random.default_rng(0).normal(size=(2, 50)), np.full((2, 3000), rest)]
    slopes = fastols.ewm(x * 1e9, y, halflife=2).slope[500:]
    assert np.isnan(slopes[-1])
    assert slopes[~np.isnan(slopes)] == pytest.approx(slopes[0], rel=1e-11, abs=0)


def test_ewm_after_a_gap_that_leaves_float64():
    x, y = np.random.default_rng(0).normal(size=(2, 10)) * [[1e18], [1e18]]
    slopes = np.array([fastols.ewm(x, y, halflife=1, on=np.r_[:8, gap, gap]).slope[8:] for gap in range(200, 1200, 5)])
    assert slopes[~np.isnan(slopes[:, 0]), 0] == pytest.approx(slopes[0, 0], rel=1e-11)
    assert slopes[:, 1] == pytest.approx((y[9] - y[8]) / (x[9] - x[8]), rel=1e-11)


@pytest.mark.parametrize("flat", [0, 1])
def test_ewm_of_long_integers_that_go_flat(flat):
    columns = 1_700_000_000_000_000_077 + np.random.default_rng(0).integers(0, 40, (2, 700))
    columns[flat, 150:] = columns[flat, 150]
    fits = fastols.ewm(*columns, halflife=3, stats=LINE)
    check_rows(fits, range(150, 700, 20), lambda i: exact(*columns[:, : i + 1], 2 ** (np.arange(-i, 1) / 3)))


def test_the_ends_of_float64_in_on():
    assert fastols.rolling(None, [1, 2, 4], width=1e308, on=[-1e308, -1e308, -9e307], stats="n").n.tolist() == [1, 2, 3]
    assert fastols.ewm(None, [1, 2, 4, 7], halflife=1e-320, on=[0, 0, 1, 1]).slope[1::2].tolist() == [1, 3]
    with pytest.raises(ValueError, match="row 4096 "):
        fastols.rolling(None, np.ones(5000), width=3, on=np.r_[:4096, -np.inf, :903], closed="left")


def test_an_infinity_stays_in_its_group_when_no_row_leaves():
    x, keys = np.arange(1200.0), np.arange(1200) % 2
    y = np.where(x == 100, np.inf, x)
    for fits in (fastols.expanding(x, y, by=keys), fastols.ewm(x, y, alpha=0.9, by=keys)):
        assert np.isnan(fits.slope[100::2]).all()
        assert fits.slope[3::2] == pytest.approx(1)


@st.composite
def tables(draw):
    """Interleaved groups whose times have ties, gaps and bursts."""
    rng, n = np.random.default_rng(draw(st.integers(0, 999))), draw(st.sampled_from([1, 5, 40, 600, 3000]))
    gaps = rng.choice(
        [0, 1, 2, 7, 900], n, p=draw(st.sampled_from([[0.3, 0.3, 0.2, 0.15, 0.05], [0.998, 0, 0.001, 0, 0.001]]))
    )
    table = pd.DataFrame({"x": rng.normal(size=n), "y": rng.integers(0, 1000, n) * 1.0, "tick": gaps.cumsum()})
    table["time"] = pd.Timestamp("2024-01-01") + pd.to_timedelta(table.tick, "s")
    table["key"] = rng.integers(0, draw(st.sampled_from([1, 2, 30])), n)
    return table.assign(y=table.y.mask(rng.random(n) < 0.1))


def assert_same_rows(fits, table, roll):
    """The same count and mean of y: so the windows hold the same rows."""
    count, mean = (
        np.concatenate([getattr(roll(part).y, name)().to_numpy() for _, part in table.groupby("key")])
        for name in ("count", "mean")
    )
    order = table.key.argsort(kind="stable")
    np.testing.assert_array_equal(fits.n[order], np.nan_to_num(count))
    np.testing.assert_allclose(fits.mean_y[order], np.where(count >= 2, mean, np.nan), rtol=1e-9)


@given(
    tables(),
    st.sampled_from([1, 2, 3, 8, 255, 256, 257, 1100, 9000]),
    st.sampled_from(["right", "left"]),
    st.booleans(),
)
def test_row_windows_agree_with_pandas(table, window, closed, center):
    options = {"closed": closed, "center": center and closed == "right", "min_periods": 0}
    fits = fastols.rolling("x", "y", window, data=table, by="key", stats=["n", "mean_y"], **options)
    assert_same_rows(fits, table, lambda part: part.rolling(window, **options))


@given(tables(), st.sampled_from([1, 2, 3, 30, 1000, 40_000]), st.sampled_from(["right", "left"]))
def test_time_windows_agree_with_pandas(table, seconds, closed):
    options = {"data": table, "by": "key", "stats": ["n", "mean_y"], "closed": closed}
    for fits in (
        fastols.rolling("x", "y", f"{seconds}s", on="time", **options),
        fastols.rolling("x", "y", width=seconds, on="tick", **options),
    ):
        assert_same_rows(fits, table, lambda part: part.rolling(f"{seconds}s", on="time", closed=closed, min_periods=0))


@given(tables(), st.sampled_from([{"halflife": 3.5}, {"span": 20}, {"alpha": 0.3}]))
def test_ewm_agrees_with_pandas(table, decay):
    ours = fastols.ewm("x", "y", data=table, by="key", stats=["mean_y", "n"], **decay)
    theirs = table.groupby("key").y.transform(lambda y: y.ewm(**decay).mean())
    np.testing.assert_allclose(ours.mean_y, theirs.where(ours.n >= 2), rtol=1e-9)


def test_a_window_of_time_is_exact_to_the_nanosecond():
    year = 365 * 86_400 * 10**9
    times = np.datetime64("2020-01-01", "ns") + np.array([0, 1, 2, year, year + 1, year + 2])
    assert fastols.rolling(times, np.arange(6), "365d", stats="n").n.tolist() == [1, 2, 3, 3, 3, 3]
    assert fastols.rolling(times, np.arange(6), "365d", stats="n", closed="left").n.tolist() == [0, 1, 2, 3, 3, 3]
    assert fastols.rolling(
        None, [1, 2, 3], width=Fraction(2**60 + 1), on=[0, 2**60, 2**60 + 1], stats="n"
    ).n.tolist() == [1, 2, 2]


@pytest.mark.parametrize("intercept", [True, False])
def test_every_statistic_is_that_of_fit(intercept):
    (x, y), w = hard_rows("normal", 50), np.linspace(1, 2, 50)
    x = np.datetime64("2024-01-01", "s") + (x * 1e6).astype(int)
    options = {"per": "day", "intercept": intercept}
    fits = fastols.rolling(x, y, 9, weights=w, stats=WINDOW_FIELDS, **options)
    fit = fastols.fit(x[32:41], y[32:41], weights=w[32:41], **options)
    expected = {**fit.to_dict(), "f_pvalue": fit.f_pvalue}
    expected |= {"fitted": fit.predict(x[40]), "residual": fit.residuals(x, y)[40]}
    found = {name: values[40] for name, values in fits.to_dict().items()}
    assert found.pop("status") == expected.pop("status")
    assert found == pytest.approx(expected, rel=1e-9, nan_ok=True)
    assert fits.status[7] == "too_few_rows"


MOVERS = {
    "rows": lambda x, y, on, **options: fastols.rolling(x, y, 20, **options),
    "long": lambda x, y, on, **options: fastols.expanding(x, y, **options),
    "time": lambda x, y, on, **options: fastols.rolling(x, y, width=33, on=on, **options),
    "ewm": lambda x, y, on, **options: fastols.ewm(x, y, halflife=9, on=on, **options),
}


@pytest.mark.parametrize("mover", MOVERS)
@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("grouped", [False, True])
def test_axes_groups_and_threads(mover, order, grouped, eager_threads):
    rng, move = np.random.default_rng(0), MOVERS[mover]
    x, on, keys = rng.normal(size=2500), rng.integers(0, 5, 2500).cumsum(), rng.integers(0, 1 + grouped, 2500)
    cube = np.array(rng.normal(size=(3, 2500, 9)), "f4", order=order)
    options = {
        "axis": 1,
        "by": keys if grouped else None,
        "stats": ["slope", "residual", "slope_pvalue"][: 3 - (mover == "ewm")],
    }
    fits = move(x, cube, on, threads=1, **options)
    np.testing.assert_array_equal(fits.slope, move(x, cube, on, threads=3, **options).slope)
    rows = keys == keys[0]
    for name, values in move(x[rows], cube[2, rows, 7], on[rows], stats=options["stats"]).to_dict().items():
        np.testing.assert_allclose(getattr(fits, name)[2, rows, 7], values, rtol=1e-8, atol=1e-12)


def test_short_groups_and_huge_windows():
    x, y = np.arange(7.0), [1, 3, 5, 7, 1, np.nan, 3]
    np.testing.assert_array_equal(fastols.rolling(x, y, 4, by=list("aaaabbb")).slope, [*[np.nan] * 3, 2, *[np.nan] * 3])
    np.testing.assert_array_equal(fastols.rolling(x, y, 10**30, min_periods=2).slope, fastols.expanding(x, y).slope)
    assert fastols.rolling(x, y, 10**30, min_periods=2, center=True).slope == pytest.approx(fastols.fit(x, y).slope)
    assert fastols.rolling([], [], 3).slope.shape == fastols.ewm([], [], span=3, by=[]).slope.shape == (0,)


def test_results_in_the_callers_terms():
    table = pd.DataFrame({"x": [1.0, 2, 4], "a": [1.0, 3, 4], "b": [0.0, 1, 3]}, index=list("pqr"))
    fits = fastols.rolling("x", "a", 2, data=table)
    assert fits.to_frame().slope.to_dict() == pytest.approx({"p": np.nan, "q": 2, "r": 0.5}, nan_ok=True)
    assert isinstance(fastols.rolling("x", "a", 2, data=pl.from_pandas(table)).to_frame(), pl.DataFrame)
    assert pickle.loads(pickle.dumps(fits)).slope[1] == 2
    with pytest.raises(AttributeError, match="add it to stats"):
        fits.r2  # noqa: B018
    both = fastols.rolling("x", ["a", "b"], 2, data=table)
    assert both.slope[1:].tolist() == [[2, 1], [0.5, 1]]
    assert both.to_frame().loc["q"].series.tolist() == ["a", "b"]
    cube = xr.DataArray([[1.0, 3, 4], [0, 1, 3]], {"site": ["u", "v"], "t": [1, 2, 4]})
    assert fastols.rolling(cube.t, cube, 2, axis="t").slope.sel(site="u", t=4) == 0.5


def test_labels_follow_their_axis():
    along = fastols.rolling(pd.Series([1, 2, 4], list("abc")), np.eye(3), 2, axis=1)
    assert "".join(along.to_frame().index) == "abcabcabc"
    across = fastols.rolling(pd.Series([1, 2, 4]), pd.DataFrame(np.eye(3)[:2], list("pq")), 2, axis=1)
    assert "".join(across.to_frame().index) == "pppqqq"
    cube = xr.DataArray(np.eye(3)[:2], {"n": ["u", "v"]}, ("n", "t"))
    frame = fastols.rolling(None, cube, 2, axis="t", stats="n").to_frame()
    assert frame.to_dict("list") == {"n_key": list("uuuvvv"), "t": [0, 1, 2] * 2, "n": [1, 2, 2] * 2}


def test_on_as_an_upright_column():
    x = np.arange(4)[:, None]
    assert fastols.rolling(x, x, width=np.longdouble(2), on=x, stats="n").n.tolist() == [1, 2, 2, 2]


@pytest.mark.parametrize("data", ["prices.csv", pl.LazyFrame({"x": [1], "y": [1]})])
def test_data_must_be_in_memory(data):
    with pytest.raises(TypeError, match="collect or compute it first"):
        fastols.expanding("x", "y", data=data)


@pytest.mark.parametrize("bad", [-1.0, np.nan, np.inf])
@pytest.mark.parametrize("row", [1, 256, 901])
@pytest.mark.parametrize("mover", ["time", "ewm"])
def test_disorder_names_its_row(bad, row, mover):
    on = np.arange(1000.0)
    on[row] = bad
    with pytest.raises(ValueError, match=f"row {row} "):
        MOVERS[mover](np.arange(1000), np.arange(1000), on, by=np.arange(1000) // 2 % 2)


@pytest.mark.parametrize(
    "call, options, message",
    [
        (fastols.rolling, {}, "either window"),
        (fastols.rolling, {"window": 0}, "at least 1"),
        (fastols.rolling, {"window": 2.5}, "integer"),
        (fastols.rolling, {"window": 2, "on": [1, 2, 3]}, "counts rows"),
        (fastols.rolling, {"window": 2, "min_periods": 3}, "more than window"),
        (fastols.rolling, {"window": 2, "closed": "both"}, "closed"),
        (fastols.rolling, {"window": 2, "stats": ["beta"]}, "beta"),
        (fastols.rolling, {"window": 2, "per": "day"}, "per="),
        (fastols.rolling, {"window": 2, "weights": [1, 1, -1], "closed": "left"}, "row 2"),
        (fastols.rolling, {"window": "1h"}, "no dates"),
        (fastols.rolling, {"window": "5m"}, "min"),
        (fastols.rolling, {"window": "1h", "on": [1, 2, 3]}, "give width"),
        (fastols.rolling, {"width": 2, "on": [1, 2]}, "3 rows"),
        (fastols.rolling, {"width": 2, "on": [1, 2, 3], "center": True}, "center"),
        (fastols.rolling, {"width": [1, 2], "on": [1, 2, 3]}, "positive"),
        (fastols.ewm, {"span": 2, "alpha": 0.5}, "exactly one"),
        (fastols.ewm, {"alpha": 1.5}, "at most 1"),
        (fastols.ewm, {"halflife": 2, "on": np.arange(3).astype("M8[D]")}, "give a duration"),
        (fastols.ewm, {"span": 2, "stats": ["slope_pvalue"]}, "inference"),
    ],
)
def test_bad_options(call, options, message):
    with pytest.raises(ValueError, match=message):
        call([1, 2, 4], [1, 3, 4], **options)
