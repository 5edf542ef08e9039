"""Tests, intervals and influence."""

import math
import pickle
from fractions import Fraction

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
import xarray as xr
from scipy import stats
from statsmodels.stats.multitest import multipletests
from statsmodels.stats.outliers_influence import OLSInfluence

import fastols

from ..panel.reference import panel
from ..panel.test_panel import SOURCES
from ..reference import MANY_FITS, ONE_FIT, exact, root

FRAME = pd.DataFrame(panel()).dropna().query("w > 0")
X, Y, W = (FRAME[name].to_numpy() for name in "xyw")


@pytest.mark.parametrize("cov_type", ["classical", "HC3"])
def test_given_coefficients(cov_type):
    fit = fastols.fit(X, Y, cov_type=cov_type)
    theirs = sm.OLS(Y, sm.add_constant(X)).fit(cov_type=cov_type.replace("classical", "nonrobust"), use_t=True)
    for found, hypothesis in ((fit.test(0.6), "x1 = 0.6"), (fit.test(intercept=1), "const = 1")):
        expected = theirs.t_test(hypothesis)
        assert found == pytest.approx((expected.tvalue.item(), expected.pvalue.item()))
    assert fit.test() == (fit.slope_t, fit.slope_pvalue)
    assert fit.test(alternative="greater").pvalue == pytest.approx(stats.t.sf(fit.slope_t, fit.df), abs=0)
    assert fit.test(1, alternative="less").pvalue == pytest.approx(stats.t.cdf(fit.test(1).t, fit.df), abs=0)


def test_a_hypothesis_for_each_fit():
    fits = fastols.fit("x", "y", data=FRAME, by="side")
    assert fits.test([0.5, 0.9]).pvalue.tolist() == [fits[0].test(0.5).pvalue, fits[1].test(0.9).pvalue]
    for wrong in ({"slope": [1, 2, 3]}, {"slope": 1, "intercept": 0}, {"alternative": "larger"}):
        with pytest.raises(ValueError, match=next(iter(wrong))):
            fits.test(**wrong)


@pytest.mark.parametrize("by", ["side", ["side", "year"]], ids=str)
def test_labelled_hypotheses_must_list_the_groups(by):
    fits = fastols.fit("x", "y", data=FRAME, by=by)
    table = fits.to_frame(["slope"])
    labelled = [table.set_index(by).slope, fits.to_xarray().slope][: 2 if by == "side" else 1]
    for slopes in (table.slope, *labelled):
        assert not fits.test(slopes).t.any()
    for slopes in labelled:
        with pytest.raises(ValueError, match="slope's labels differ|cannot align"):
            fits.test(slopes[::-1])


def test_a_hypothesis_for_the_missing_key():
    years = FRAME.year.astype("Int64").where(FRAME.year > FRAME.year.min())
    fits = fastols.fit(X, Y, by=years)
    means = FRAME.w.groupby(years, dropna=False).mean()
    assert fits.test(means).t.tolist() == fits.test(means.to_numpy()).t.tolist()


def test_answers_pickle_under_public_names():
    fit = fastols.fit(X, Y)
    for answer in (fit.test(), fit.conf_int(), fit.influence(X, Y)):
        pickled = pickle.dumps(answer)
        assert b"_results" not in pickled and type(pickle.loads(pickled)) is type(answer)


@pytest.mark.parametrize("table", ["to_dict", "to_frame", "to_xarray"])
def test_intervals_and_q_values_in_tables(table):
    fits = fastols.fit("x", "y", data=FRAME, by="firm")
    names = ["slope_lower", "slope_upper", "intercept_lower", "intercept_upper", "slope_qvalue"]
    for level in (0.95, 0.8, 0.95):
        found = getattr(fits, table)(names, level=level)
        np.testing.assert_array_equal([found[name] for name in names[:4]], np.concatenate(fits.conf_int(level)))
    tested = ~np.isnan(fits.slope_pvalue)
    q = np.asarray(found["slope_qvalue"])
    assert q[tested] == pytest.approx(multipletests(fits.slope_pvalue[tested], method="fdr_bh")[1])
    assert not tested.all() and np.isnan(q[~tested]).all()
    assert "slope_lower" not in getattr(fits, table)()


def test_one_fits_table():
    fit = fastols.fit(X, Y)
    assert fit.to_dict(["slope_qvalue", "slope_upper"]) == {
        "slope_qvalue": fit.slope_pvalue,
        "slope_upper": fit.conf_int().slope[1],
    }
    assert math.isnan(fastols.fit([1, 2], [1, 3]).to_dict(["slope_qvalue"])["slope_qvalue"])
    with pytest.raises(ValueError, match="level"):
        fit.to_frame(level=95)


def test_rho():
    y = np.random.default_rng(0).normal(size=(50, 3)).cumsum(0)
    fits = pickle.loads(pickle.dumps(fastols.fit(None, y, axis=0, cov_type="AR1")))
    e = fits.residuals(None, y)
    assert fits.rho == pytest.approx((e[1:] * e[:-1]).sum(0) / (e * e).sum(0))
    assert fits[1].rho == fits.to_dict(["rho"])["rho"][1] and fastols.fit(X, Y).rho is None
    assert fastols.Fit(fits._model._replace(overrides={})).rho[~np.isnan(fits.df)] == pytest.approx(
        fits.rho[~np.isnan(fits.df)]
    )


def test_weighted_prediction_intervals():
    fit = fastols.fit("x", "y", data=FRAME, weights="w")
    theirs = sm.WLS(Y, sm.add_constant(X), W).fit().get_prediction(sm.add_constant(X), weights=W).conf_int(obs=True)
    assert np.transpose(fit.interval("x", "prediction", data=FRAME, weights="w")) == pytest.approx(theirs)
    assert fit.interval(X[3], "prediction", weights=W[3]) == pytest.approx(theirs[3])
    assert np.transpose(fit.interval(X[3], "prediction", weights=W))[3] == pytest.approx(theirs[3])
    for weights, words in ((None, "weights="), (-1, "negative"), (W[:3], "weights")):
        with pytest.raises(ValueError, match=words):
            fit.interval(X, "prediction", weights=weights)


@pytest.mark.parametrize(
    "options", [{}, {"intercept": False}, {"cov_type": "HC3"}, {"cluster": "year"}, {"weights": "w"}], ids=str
)
@pytest.mark.parametrize("kind", ["confidence", "prediction"])
@pytest.mark.parametrize("sign", [1, -1])
def test_the_band_meets_y_at_the_ends_of_a_crossing_interval(options, kind, sign):
    fit = fastols.fit("x", sign * FRAME.y, data=FRAME, **options)
    y, weights = np.array([-40, 0.5, 3, 1e3]), 2.5 if "weights" in options else None
    lower, upper = fit.crossing_interval(y, kind, 0.9, weights=weights)
    assert (lower < fit.crossing(y)).all() and (fit.crossing(y) < upper).all()
    assert fit.interval(lower, kind, 0.9, weights=weights)[sign > 0] == pytest.approx(y, rel=1e-12)
    assert fit.interval(upper, kind, 0.9, weights=weights)[sign < 0] == pytest.approx(y, rel=1e-12)


def test_crossings_of_groups():
    data = {"k": list("aaaabbbbcccc"), "x": [1, 2, 3, 4] * 3, "y": [2, 4, 6, 8, 1, 3, 0, 2, 4, 3.1, 1.9, 1]}
    fits = fastols.fit("x", "y", data=data, by="k")
    lower, upper = fits.crossing_interval(3)
    assert (lower[0], upper[0]) == (1.5, 1.5) and np.isnan([lower[1], upper[1]]).all()
    assert (lower[2], upper[2]) == fits.crossing_interval(3, by="c") == fits[2].crossing_interval(3)
    np.testing.assert_array_equal(fits.crossing([3, 4, 3], by=["c", "a", "z"]), [fits.crossing(3)[2], 2, np.nan])
    assert fits.crossing("y", data=data)[:4].tolist() == [1, 2, 3, 4]
    for call in (fits.crossing, fits.crossing_interval):
        with pytest.raises(ValueError, match="by="):
            call([1, 2, 3])


def test_crossings_of_zoned_dates_are_accepted_back():
    days = pd.Series(pd.date_range("2024-01-01", periods=8, tz="Asia/Tokyo"))
    y = np.array([1, 2.1, 2.9, 4, 1, 3, 0, 2])
    fits = fastols.fit(days, y, by=[0] * 4 + [1] * 4)
    lower, upper = fits.crossing_interval(10)
    assert lower[0] < fits.crossing(10, by=0) < upper[0] and np.isnat([lower[1], upper[1]]).all()
    assert fits.predict(fits.crossing(10, by=0), by=0) == pytest.approx(10)
    assert fits[0].interval(lower[0])[1] == pytest.approx(10)


def test_crossings_of_labelled_series():
    cube = xr.DataArray(np.c_[Y, 2 * Y], {"depth": ("row", X, {"units": "m"}), "site": ["n", "s"]}, ("row", "site"))
    lower, _ = fastols.fit("depth", cube, axis="row").crossing_interval(xr.DataArray([3, 6], {"site": ["n", "s"]}))
    assert lower.sel(site="n") == pytest.approx(lower.sel(site="s").item()) and lower.units == "m"


@pytest.mark.parametrize(
    "formula, options",
    [("x", {"cov_type": "HC1"}), ("x - 1", {"intercept": False}), ("x + C(year)", {"absorb": "year"})],
)
def test_influence(formula, options):
    rows = FRAME[:40]
    model = smf.wls(f"y ~ {formula}", rows, weights=rows.w)
    theirs = OLSInfluence(sm.OLS(model.wendog, model.wexog).fit())
    found = fastols.fit("x", "y", data=rows, weights="w", **options).influence("x", "y", data=rows, weights="w")
    expected = theirs.hat_matrix_diag, theirs.resid_studentized_external, theirs.cooks_distance[0]
    assert np.array(found) == pytest.approx(np.array(expected), rel=1e-9)


def exact_influence(x, y, i):
    whole, rest = exact(x, y), exact(np.delete(x, i), np.delete(y, i))
    leverage = 1 / whole.weight + (Fraction(x[i]) - whole.centre_x) ** 2 / whole.sxx
    miss = Fraction(y[i]) - rest.predict(x[i])
    studentized = float(miss) * root((1 - leverage) * (len(x) - 3) / rest.rss)
    return [float(leverage), studentized, float(miss**2 * leverage * (len(x) - 2) / (2 * whole.rss))]


@pytest.mark.parametrize("spike", [(0, 0), (0, 1e10), (1e9, 0), (1e7, 1e9)])
def test_gross_outliers_keep_their_digits(spike):
    x, y = X[:24] + 1e12, Y[:24] + 1e12
    x[[3, 20]] += spike[0]
    y[[3, 20]] += spike[1]
    halves = np.arange(24) // 12
    expected = exact_influence(x[12:], y[12:], 8)
    data = {"x": x, "y": y, "z": Y[:24], "half": halves}
    alone = fastols.fit(x[12:], y[12:]).influence(x[12:], y[12:])
    named = fastols.fit("x", ["z", "y"], data=data, by="half").influence("x", ["z", "y"], data=data)
    absorbed = fastols.fit(x, y, by=halves, absorb=halves).influence(x, y, by=halves, absorb=halves)
    sliced = fastols.fit(x.reshape(2, 12), y.reshape(2, 12), axis=1).influence(x.reshape(2, 12), y.reshape(2, 12))
    for found, at in ((alone, 8), (named, (20, 1)), (absorbed, 20), (sliced, (1, 8))):
        leverage, studentized, distance = (values[at] for values in found)
        assert [leverage, studentized] == pytest.approx(expected[:2], rel=MANY_FITS, abs=0)
        # Cook's distance divides by the fit's RSS, whose root has a bound in terms of Syy.
        whole = exact(x[12:], y[12:])
        assert distance == pytest.approx(expected[2], rel=MANY_FITS + 2 * ONE_FIT * root(whole.syy / whole.rss), abs=0)


@pytest.mark.parametrize("source", ["pandas", "polars", "xarray"])
def test_influence_of_rows_that_were_not_used(source):
    rows = panel()
    data = SOURCES[source](rows, None)
    fits = fastols.fit("x", "y", data=data, by="side", weights="w")
    found = fits.influence("x", "y", data=data, weights="w")
    assert (np.isnan(found) == (np.isnan(rows["y"]) | (rows["w"] == 0))).all()
    assert np.nansum(found.leverage) == pytest.approx(4)
    with pytest.raises(ValueError, match="weights="):
        fits.influence("x", "y", data=data)


@pytest.mark.parametrize("options", [{}, {"intercept": False, "cov_type": "HC3"}], ids=str)
def test_influence_of_plain_arrays(options):
    y = np.where(np.arange(len(Y)) == 5, np.nan, Y)
    fit = fastols.fit(X, y, **options)
    np.testing.assert_array_equal(fit.influence(X, y), fit.influence(X.tolist(), y.tolist()))


@pytest.mark.parametrize("absorb", [None, np.arange(8) // 4])
def test_influence_of_counted_rows_is_that_of_one_repeat(absorb):
    x, y, counts = X[:8], Y[:8].copy(), np.array([2, 1, 3, 0, 1, 2, 1, 1])
    y[4] = 1e10
    fit = fastols.fit(x, y, counts=counts, absorb=absorb)
    found = np.array(fit.influence(x, y, counts=counts, absorb=absorb))
    rows = np.arange(8).repeat(counts)
    repeated = {"x": x[rows], "y": y[rows], "absorb": None if absorb is None else absorb[rows]}
    assert found[:, rows] == pytest.approx(np.array(fastols.fit(**repeated).influence(**repeated)), rel=1e-9, abs=1e-14)
    assert np.isnan(found[:, 3]).all() and 1e9 < found[1, 4] < math.inf


def test_influence_takes_only_the_kind_of_weights_that_was_fitted():
    counts = np.arange(len(X)) % 3
    with pytest.raises(ValueError, match="not weighted"):
        fastols.fit(X, Y, counts=counts).influence(X, Y, weights=counts)
    with pytest.raises(ValueError, match="no counts="):
        fastols.fit(X, Y, weights=W).influence(X, Y, counts=counts)


def test_a_row_that_the_line_must_pass_through():
    x, y = ["a", "a", "a", "a", "b"], [1, 2, 4, 3, 9]
    leverage, studentized, distance = (values[-1] for values in fastols.fit(x, y).influence(x, y))
    assert leverage == pytest.approx(1) and math.isnan(studentized) and math.isnan(distance)


def test_a_summary_is_text_that_shows_as_a_table():
    summary = fastols.fit("x", "y", data=FRAME).summary("x", "y", data=FRAME)
    assert isinstance(summary, str) and repr(summary) == summary and "Median" in summary
    assert summary._repr_html_().count("<table>") == 2 and type(pickle.loads(pickle.dumps(summary))) is str
    assert "Median" in fastols.fit(X, Y, by=X > 4).summary(X, Y, by=X > 4)
