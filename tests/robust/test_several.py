"""Robust errors of several predictors, against statsmodels."""

import dask.array as da
import numpy as np
import pytest
import statsmodels.api as sm

import fastols

from ..hard_planes import hard_plane, named

OPTIONS = [{"cov_type": f"HC{i}"} for i in range(4)] + [{"cov_type": "HAC", "lags": lags} for lags in (1, 7, 300)]


def assert_agrees(fit, xs, y, weights=None, intercept=True, *, cov_type, lags=None):
    x = np.column_stack(xs)
    weights = np.ones(len(y)) if weights is None else weights
    used = ~np.isnan(x).any(1) & ~np.isnan(y) & (weights > 0)
    model = sm.WLS(y[used], sm.add_constant(x[used]) if intercept else x[used], weights[used])
    peer = model.fit(cov_type=cov_type, cov_kwds=lags and {"maxlags": lags}, use_t=True)
    np.testing.assert_allclose(fit.slope_stderr, peer.bse[intercept:], rtol=1e-10)
    np.testing.assert_allclose(fit.slope_pvalue, peer.pvalues[intercept:], rtol=1e-6, atol=1e-300)
    np.testing.assert_allclose(fit.cov, peer.cov_params()[intercept:, intercept:], rtol=1e-8)
    np.testing.assert_allclose([fit.f, fit.f_pvalue], [peer.fvalue, peer.f_pvalue], rtol=1e-6, atol=1e-300)
    assert not intercept or fit.intercept_stderr == pytest.approx(peer.bse[0], rel=1e-10)
    ends = peer.get_prediction(model.exog[:4], weights=1).conf_int().T
    np.testing.assert_allclose(fit.interval(x[used][:4]), ends, rtol=1e-9)


@pytest.mark.parametrize("options", OPTIONS, ids=str)
@pytest.mark.parametrize(("kind", "weighted", "intercept"), [("normal", False, True), ("gaps", True, False)])
def test_one_fit(options, kind, weighted, intercept):
    xs, y = hard_plane(kind, 2300)
    weights = np.arange(2300) % 5 * 0.3 if weighted else None
    fit = fastols.fit(named(xs), y, weights=weights, intercept=intercept, **options)
    assert_agrees(fit, xs, y, weights, intercept, **options)


@pytest.mark.parametrize("options", [OPTIONS[3], OPTIONS[5]], ids=str)
def test_groups_series_and_chunks(options):
    xs, y = hard_plane("gaps", 600)
    cube, keys = np.column_stack([y, y * y]), np.arange(600) % 3
    for data in (cube, da.from_array(cube, (70, 1))):
        fits = fastols.fit(named(xs), data, axis=0, by=keys, **options)
        assert_agrees(fits[1, 1], [x[1::3] for x in xs], cube[1::3, 1], **options)


def test_a_long_series_is_shared_among_threads(eager_threads):
    xs, y = hard_plane("normal", 140_000)
    one, many = (fastols.fit(named(xs), y, cov_type="HAC", lags=3, threads=threads) for threads in (1, 3))
    assert np.array_equal(one.cov, many.cov)
    assert_agrees(one, xs, y, cov_type="HAC", lags=3)


def test_offsets_cost_no_digits():
    xs, y = hard_plane("offsets", 200)
    far = fastols.fit(named(xs), y, cov_type="HC3")
    near = fastols.fit(named(x - x[0] for x in xs), y - y[0], cov_type="HC3")
    np.testing.assert_allclose(far.cov, near.cov, rtol=1e-11)


def test_ar1():
    xs, y = hard_plane("normal", 400)
    y = y + np.sin(np.arange(400) / 9)
    classical, fit = fastols.fit(named(xs), y), fastols.fit(named(xs), y, cov_type="AR1")
    e = classical.residuals(named(xs), y)
    rho = e[1:] @ e[:-1] / (e @ e)
    df = 400 * (1 - rho) / (1 + rho) - 4
    np.testing.assert_allclose([fit.rho, fit.df, fit.f], [rho, df, classical.f * df / 396], rtol=1e-12)
    np.testing.assert_allclose(fit.slope_stderr, classical.slope_stderr * np.sqrt(396 / df), rtol=1e-12)


def test_a_row_of_leverage_one_and_dates_out_of_order():
    (a, b, _), y = hard_plane("normal", 50)
    assert np.isnan(fastols.fit({"a": a, "first": np.arange(50) == 0}, y, cov_type="HC3").slope_stderr).all()
    with pytest.raises(ValueError, match="both rise and fall"):
        fastols.fit({"a": a, "day": (b * 99).astype(int).astype("M8[D]")}, y, cov_type="AR1")
