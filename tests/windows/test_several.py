"""Moving fits of several predictors, against the exact fit of each window's own rows."""

import pickle

import numpy as np
import pandas as pd
import pytest
import xarray as xr

import fastols
from fastols._windows.window_fits import WINDOW_FIELDS

from ..hard_planes import KINDS, hard_plane, named
from ..reference import WINDOWS
from ..reference_several import assert_plane, exact_plane

STATS = ["slope", "intercept", "rss"]


def check(call, xs, y, rows, weights_at, intercept=True):
    """`weights_at(row)` gives every row's weight in that row's window. Only the default stats may take sums."""
    detailed, plain = call(stats=STATS), call()
    for row in rows:
        weights = weights_at(row)
        held = weights > 0
        truth = exact_plane([x[held] for x in xs], y[held], weights[held], intercept)
        for fits in (detailed, plain):
            assert_plane(fits.slope[row], fits.intercept[row], detailed.rss[row], truth, WINDOWS)


@pytest.mark.parametrize("window", [20, 250])
@pytest.mark.parametrize("kind", KINDS)
def test_windows_of_rows(kind, window):
    if kind == "powers" and window == 20:
        pytest.skip("so short a stretch of five powers is collinear to within rounding")
    xs, y = hard_plane(kind, 700)
    steps = np.arange(700)

    def call(**options):
        return fastols.rolling(named(xs), y, window, min_periods=10, **options)

    rows = [19, 233, 233 + window, 255, 256, 511, 570, 699]
    check(call, xs, y, rows, lambda row: 1.0 * ((row - window < steps) & (steps <= row)))


@pytest.mark.parametrize(("window", "center", "intercept"), [(5, False, True), (600, True, True), (1500, False, False)])
def test_weights_groups_and_long_windows(window, center, intercept):
    xs, y = hard_plane("gaps", 6000)
    steps = np.arange(6000)
    weights = np.random.default_rng(0).lognormal(size=6000) * (steps % 11 > 0)

    def call(**options):
        options |= {"center": center, "weights": weights, "by": steps % 2, "intercept": intercept}
        return fastols.rolling(named(xs), y, window, min_periods=1, **options)

    def weights_at(row):
        last = row // 2 + (window - 1) // 2 * center
        return weights * ((last - window < steps // 2) & (steps // 2 <= last) & (steps % 2 == row % 2))

    check(call, xs, y, [40, 1501, 3333, 4096, 5999], weights_at, intercept)


@pytest.mark.parametrize("kind", ["offsets", "late dummy", "nanoseconds"])
def test_expanding(kind):
    xs, y = hard_plane(kind, 2900)
    rows = [0, 9, 300, 1279, 2400, 2899]
    check(
        lambda **options: fastols.expanding(named(xs), y, **options),
        xs,
        y,
        rows,
        lambda i: 1.0 * (np.arange(2900) <= i),
    )


@pytest.mark.parametrize("closed", ["left", "right"])
def test_windows_of_time_with_ties(closed):
    xs, y = hard_plane("offsets", 900)
    seconds = np.random.default_rng(0).integers(0, 3, 900).cumsum()

    def call(**options):
        return fastols.rolling(named(xs), y, "40s", on=seconds.astype("M8[s]"), closed=closed, **options)

    def weights_at(row):
        age = seconds[row] - seconds
        return 1.0 * ((age > 0) & (age <= 40) if closed == "left" else (age < 40) & (np.arange(900) <= row))

    check(call, xs, y, [1, 30, 255, 256, 257, 600, 899], weights_at)


@pytest.mark.parametrize("timed", [False, True])
@pytest.mark.parametrize("kind", ["normal", "offsets", "nanoseconds", "late dummy", "gaps", "spike"])
def test_ewm(kind, timed):
    xs, y = hard_plane(kind, 600)
    steps = np.arange(600)
    times = steps // 2 * 3.0 if timed else steps

    def call(**options):
        return fastols.ewm(named(xs), y, halflife=25, on=times if timed else None, **options)

    check(call, xs, y, [1, 20, 256, 599], lambda row: 0.5 ** ((times[row] - times).clip(0) / 25) * (steps <= row))


def test_every_statistic_is_that_of_a_fit():
    xs, y = hard_plane("normal", 300)
    fits = fastols.rolling(named(xs), y, 50, stats=WINDOW_FIELDS)
    fit = fastols.fit(named(x[230:280] for x in xs), y[230:280])
    fitted = fit.predict([x[279] for x in xs])
    for name in WINDOW_FIELDS:
        expected = (
            {"fitted": fitted, "residual": y[279] - fitted}[name] if not hasattr(fit, name) else getattr(fit, name)
        )
        assert getattr(fits, name)[279] == (expected if name == "status" else pytest.approx(expected, rel=1e-9))
    assert fits.status[48] == "too_few_rows" and fits.shape == (300,)


@pytest.mark.parametrize(
    "move", [lambda *a, **k: fastols.rolling(*a, 30, **k), lambda *a, **k: fastols.ewm(*a, span=9, **k)]
)
@pytest.mark.parametrize("axis", [0, 1])
def test_series_and_threads(move, axis, eager_threads):
    rng = np.random.default_rng(0)
    shared, own, y = rng.normal(size=300), *rng.normal(size=(2, 300, 19))
    x = {"shared": shared, "own": np.moveaxis(own, 0, axis).copy()}
    one, many = (move(x, np.moveaxis(y, 0, axis).copy(), axis=axis, threads=threads).slope for threads in (1, 3))
    assert np.array_equal(one, many, equal_nan=True)
    alone = move({"shared": shared, "own": own[:, 17]}, y[:, 17]).slope
    np.testing.assert_allclose(one.take(17, 1 - axis)[5:], alone[5:], rtol=1e-8)


def test_labels_dates_and_pickles():
    rng = np.random.default_rng(0)
    days = pd.date_range("2024-01-01", periods=40, name="day")
    ys = pd.DataFrame({"p": 2.0 * np.arange(40), "q": rng.normal(size=40)}, days)
    x = {"day": days, "noise": rng.normal(size=40)}
    fits = pickle.loads(pickle.dumps(fastols.rolling(x, ys, "10d", per="day")))
    assert fits.predictors == ("day", "noise") and fits.slope.shape == (40, 2, 2)
    assert list(fits.to_frame()) == ["series", "slope_day", "slope_noise", "intercept"]
    assert np.allclose(fits.to_wide("slope_day")["p"][3:], 2)
    with pytest.raises(ValueError, match="slope_day"):
        fits.to_wide("slope")
    labelled = fastols.expanding(x, xr.DataArray(ys, dims=("day", "series")), axis="day", per="day")
    assert labelled.slope.dims == labelled.to_xarray().slope.dims == ("day", "series", "predictor")
    assert np.allclose(labelled.slope.sel(predictor="day", series="p")[3:], 2)


def test_limits():
    with pytest.raises(ValueError, match="9 predictors.*at most 8"):
        fastols.rolling(np.zeros((20, 9)), np.zeros(20), 15)
    x = np.random.default_rng(0).normal(size=(40, 8))
    assert np.allclose(fastols.rolling(x, x @ np.arange(8), 20).slope[19:], np.arange(8))
    assert fastols.rolling(x[:0], x[:0, 0], 20).slope.shape == (0, 8)
    days = np.arange(20).astype("M8[D]")
    with pytest.raises(ValueError, match="on="):
        fastols.rolling({"start": days, "end": days[::-1]}, np.zeros(20), "5d")
