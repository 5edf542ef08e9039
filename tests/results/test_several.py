"""Reading a fit of several predictors, against statsmodels."""

import collections
import pickle
import warnings

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import polars as pl
import pytest
import statsmodels.formula.api as smf
import xarray as xr
from numpy.testing import assert_allclose
from statsmodels.stats.anova import anova_lm

import fastols

X = ["a", "b", "c"]


@pytest.fixture
def df():
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.normal(3, 1, (120, 3)), columns=X)
    y = table.a - 0.2 * table.c + rng.normal(size=120)
    return table.assign(y=y, z=y * y, w=rng.uniform(0.5, 2, 120), key=rng.choice(list("pqr"), 120))


@pytest.mark.parametrize("intercept", [True, False])
def test_fields(df, intercept):
    fit = fastols.fit(X, "y", data=df, weights="w", intercept=intercept)
    peer = smf.wls("y ~ a + b + c" + " - 1" * (not intercept), df, weights=df.w).fit()
    own = [fit.slope, fit.slope_stderr, fit.slope_t, fit.slope_pvalue, *fit.conf_int(0.9).slope]
    theirs = [peer.params, peer.bse, peer.tvalues, peer.pvalues, *peer.conf_int(0.1).T.to_numpy()]
    assert_allclose(own, np.array(theirs)[:, intercept:], rtol=1e-10)
    own = [fit.r2, fit.r**2, fit.adj_r2, fit.f, fit.f_pvalue, fit.rss, fit.df, fit.anova().ss_model, fit.anova().pvalue]
    theirs = [peer.rsquared, peer.rsquared, peer.rsquared_adj, peer.fvalue, peer.f_pvalue, peer.ssr, peer.df_resid]
    assert_allclose(own, [*theirs, peer.ess, peer.f_pvalue], rtol=1e-10)
    assert_allclose(fit.cov, np.array(peer.cov_params())[intercept:, intercept:], rtol=1e-10)
    assert not intercept or fit.intercept_stderr == pytest.approx(peer.bse.iloc[0], rel=1e-12)
    products = np.cov(df[[*X, "y"]].T, aweights=df.w, bias=True) * df.w.sum()
    assert_allclose([*fit.sxx, fit.syy, *fit.sxy], [*products.diagonal(), *products[-1, :-1]], rtol=1e-12)
    assert_allclose(fit.mean_x, np.average(df[X], 0, df.w), rtol=1e-14)


def test_one_predictor_has_the_new_fields_too(df):
    fit, listed = fastols.fit("a", "y", data=df), fastols.fit(["a"], "y", data=df)
    assert fit.predictors == listed.predictors == ("a",) and listed.slope.shape == (1,)
    assert_allclose([fit.f_pvalue, fit.cov[0, 0]], [listed.f_pvalue, listed.cov[0, 0]], rtol=1e-11)
    assert fastols.fit("a", "y", data=df, by="key").cov.shape == (3, 1, 1)
    assert_allclose(listed.predict(df.a), fit.predict(df.a))


def test_tests_of_each_slope(df):
    fits = fastols.fit(X, "y", data=df, by="key")
    t, p = fits.test({"c": 0, "a": 1, "b": 0})
    assert_allclose(t, (fits.slope - [1, 0, 0]) / fits.slope_stderr)
    assert_allclose(p[:, 1:], fits.slope_pvalue[:, 1:])
    assert_allclose(fits.test(intercept=0).t, fits.intercept_t)
    with pytest.raises(ValueError, match="each of the predictors"):
        fits.test({"a": 1})


def test_rows(df):
    fit, peer = fastols.fit(X, "y", data=df), smf.ols("y ~ a + b + c", df).fit()
    frame, measures = peer.get_prediction(df).summary_frame(), peer.get_influence()
    assert_allclose(fit.residuals(X, "y", data=df), peer.resid, atol=1e-13)
    assert_allclose(fit.interval(df), frame[["mean_ci_lower", "mean_ci_upper"]].T, atol=1e-12)
    assert_allclose(fit.interval(df, "prediction"), frame[["obs_ci_lower", "obs_ci_upper"]].T, atol=1e-12)
    expected = [measures.hat_matrix_diag, measures.resid_studentized_external, measures.cooks_distance[0]]
    assert_allclose(fit.influence(df[X], df.y), expected, rtol=1e-9)


def test_a_gross_outlier_keeps_its_digits(df):
    df.loc[5, "y"] = 1e9
    without = fastols.fit(X, "y", data=df.drop(5))
    stderr = np.diff(without.interval(df.loc[5, X], "prediction", 0.95))[0] / np.diff(without.conf_int().intercept)[0]
    expected = (1e9 - without.predict(df.loc[5, X])) / (stderr * without.intercept_stderr)
    assert fastols.fit(X, "y", data=df).influence(X, "y", data=df).studentized[5] == pytest.approx(expected, rel=1e-9)


def test_new_rows_are_matched_by_name(df):
    fit = fastols.fit(X, "y", data=df)
    expected = fit.intercept + df[X].to_numpy() @ fit.slope
    forms = [
        df,
        df[X[::-1]],
        df[X].to_numpy(),
        df[X].to_numpy().tolist(),
        pl.from_pandas(df[X[::-1]]),
        dict(df[X[::-1]]),
        df.to_records(),
        xr.DataArray(df[X[::-1]].to_numpy().T, {"term": X[::-1]}, ("term", "row")),
    ]
    for x in forms:
        assert_allclose(fit.predict(x), expected)
    assert_allclose(fit.predict(X[::-1], data=df), expected)
    values = df.loc[0, X].tolist()
    named = [df.loc[0, X[::-1]], df.loc[0, X].to_dict(), xr.DataArray(values[::-1], {"term": X[::-1]})]
    tuples = [next(df.itertuples()), collections.namedtuple("Row", X[::-1])(*values[::-1])]
    for row in (*named, *tuples, values, pd.Series(values), xr.DataArray(values)):
        assert fit.predict(row) == pytest.approx(expected[0])
    assert_allclose(fit.predict({"a": [0, 1], "b": 0, "c": 0}), fit.intercept + np.array([0, fit.slope[0]]))
    for wrong in (df[["a", "b", "w"]], df[["a", "b"]], df[["a", "b"]].to_numpy(), df.a.to_numpy(), 1.0, None):
        with pytest.raises(ValueError, match="this fit's predictors are"):
            fit.predict(wrong)
    with pytest.raises(ValueError, match="takes one predictor"):
        fastols.fit("a", "y", data=df).predict(X, data=df)


def test_columns_are_not_taken_for_rows(df):
    fit = fastols.fit(X, "y", data=df)
    for column in (df.a[:3], pl.from_pandas(df.a[:3]), df.a[:3].to_xarray()):
        with pytest.raises(ValueError, match="x has 1 column"):
            fit.predict(column)
    for labelled in ([df[name][:3] for name in X], df[X].to_dict("records")):
        with pytest.raises(TypeError, match="as a frame, or a dict of columns"):
            fit.predict(labelled)


@pytest.mark.parametrize("names", [["x1", "x0"], ["x1", "x2"], [1, 0]])
def test_names_that_look_like_positions(df, names):
    x = df[["a", "b"]].set_axis(names, axis=1)
    fit = fastols.fit(x, df.y)
    expected = fit.intercept + x.to_numpy() @ fit.slope
    for rows in (x, x.to_numpy(), x[names[::-1]]):
        assert_allclose(fit.predict(rows), expected)
    for row in (x.iloc[0], x.iloc[0].tolist(), x[names[::-1]].iloc[0]):
        assert fit.predict(row) == pytest.approx(expected[0])


def test_rows_of_groups_and_of_named_series(df):
    fits = fastols.fit(X, ["y", "z"], data=df, by="key", cov_type="HC1")
    rows = df[df.key == "q"]
    alone = fastols.fit(X, "z", data=rows, cov_type="HC1")
    assert_allclose(fits.residuals(X, ["y", "z"], data=df)[df.key == "q", 1], alone.residuals(rows, rows.z), atol=1e-12)
    assert_allclose(np.array(fits.interval(X, data=rows[:2]))[..., 1], alone.interval(rows[:2]))
    assert np.isnan(fits.predict(df[:2], by=["unseen", "p"])).tolist() == [[True, True], [False, False]]
    assert np.isnan(fits.interval(df[:1], by="unseen")).all()
    assert fits.predict([1, 2, 3])[1, 1] == pytest.approx(alone.predict([1, 2, 3]))
    assert_allclose(pickle.loads(pickle.dumps(fits)).group("q")[1].cov, alone.cov)


@pytest.mark.parametrize("backend", ["pandas", "polars", "pyarrow"])
def test_frames(df, backend):
    fits = fastols.fit(X, "y", data=df, by="key")
    frame = pl.DataFrame(fits.to_frame(["slope", "slope_lower", "slope_qvalue", "n"], backend))
    assert frame.columns[:5] == ["key", "slope_a", "slope_b", "slope_c", "slope_lower_a"]
    assert_allclose(frame["slope_lower_b"], fits.conf_int().slope[0][:, 1])
    assert {"slope_stderr_c", "mean_x_a", "f_pvalue"} <= set(pl.DataFrame(fits.to_frame(backend=backend)).columns)
    assert fits[0].to_dict()["slope_b"] == fits.slope[0, 1]


def test_xarray():
    rng = np.random.default_rng(0)
    time = pd.date_range("2000", periods=60, freq="MS")
    cube = xr.DataArray(rng.normal(size=(60, 2, 3)), {"time": time, "lat": [5, 6]}, ("time", "lat", "lon"))
    enso = xr.DataArray(rng.normal(size=60), {"time": time})
    x = {"time": cube.time, "enso": enso}
    fits = fastols.fit(x, cube + 3 * enso, axis="time", per="decade")
    assert (
        fits.slope.dims == fits.to_xarray().slope_t.dims == fits.conf_int().slope[0].dims == ("lat", "lon", "predictor")
    )
    assert fits.r2.dims == ("lat", "lon") and fits.cov.shape == (2, 3, 2, 2)
    alone = fastols.fit({"time": time, "enso": enso.values}, (cube + 3 * enso).values[:, 1, 2], per="decade")
    assert_allclose(fits.slope.sel(lat=6)[2], alone.slope)
    residuals = fits.residuals(x, (cube + 3 * enso).transpose("lon", "time", "lat"))
    xr.testing.assert_allclose(residuals + fits.predict(x), cube + 3 * enso)
    assert fits.predict({"time": np.datetime64("2030-01-01"), "enso": 0.0}).dims == ("lat", "lon")
    matrix = xr.DataArray(np.array([enso, enso**2]), {"term": ["e", "e2"], "time": time}, ("term", "time"))
    assert fastols.fit(matrix, cube[:, 0, 0]).predictors == ("e", "e2")
    with pytest.raises(ValueError, match="different coordinates"):
        fastols.fit(x | {"enso": enso[::-1]}, cube, axis="time")


@pytest.mark.parametrize("intercept", [True, False])
def test_compare_slopes(df, intercept):
    df.loc[df.key == "p", "b"] = 0.0
    found = fastols.fit(X, "y", data=df, by="key", intercept=intercept).compare_slopes()
    effects = "key" if intercept else "0"
    with warnings.catch_warnings(action="ignore"):  # One slope is not determined.
        table = anova_lm(*(smf.ols(f"y ~ {effects} + (a + b + c){by}", df).fit() for by in ("", ":key")))
    assert_allclose([found.f, found.df_model, found.df], table.loc[1, ["F", "df_diff", "df_resid"]], rtol=1e-9)


def test_summary_and_plots(df):
    df["day"] = pd.date_range("2024-01-01", periods=120)
    df["arm"] = np.where(df.b > 3, "treated", "control")
    x = ["a", "day", "arm"]
    fit = fastols.fit(x, "y", data=df, per="day")
    text = fit.summary(x, "y", data=df)
    for part in ("y ~ a + day + arm", "Residuals:", "arm[treated]", "on 3 and 116 DF", "slope of day is per day"):
        assert part in text
    assert fit.levels == (None, None, ("control", "treated")) and "slope_a=" in repr(fit)
    assert "slope_arm" in fastols.fit(x, "y", data=df, by="key").summary()
    ax = fit.plot_residuals(x, "y", data=df)
    assert_allclose(ax.collections[0].get_offsets()[:, 0], fit.predict(df))
    assert len(fit.plot_diagnostics(x, "y", data=df).axes) == 4
    plt.close("all")
    for call in (lambda: fit.plot(x, "y", data=df), lambda: fit.crossing(1), lambda: fit.crossing_interval(1)):
        with pytest.raises(ValueError, match="takes one predictor"):
            call()
