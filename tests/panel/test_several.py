"""Fixed effects and clusters with several predictors, against statsmodels with a dummy for each group."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose

import fastols

X = ["a", "b"]


@pytest.fixture
def df():
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"firm": rng.integers(0, 12, 300), "year": rng.integers(0, 9, 300), "w": rng.random(300)})
    a, b, noise = rng.normal(size=(3, 300))
    return table.assign(a=a + table.firm, b=b + a, y=a - b + table.firm**2 + noise * (1 + table.year))


def test_grunfeld(reference_data):
    data = pd.read_csv(reference_data / "real" / "grunfeld.csv")
    pooled = fastols.fit(["value", "capital"], "invest", data=data)
    assert_allclose(
        [pooled.slope, pooled.slope_stderr], [[0.11453436, 0.22751413], [0.00551883, 0.02422825]], atol=1e-8
    )
    within = fastols.fit(["value", "capital"], "invest", data=data, absorb="firm", cluster="firm")
    assert_allclose([within.slope, within.slope_stderr], [[0.11012912, 0.31003344], [0.01510827, 0.0524724]], atol=1e-8)


@pytest.mark.parametrize(("absorb", "cluster"), [("firm", None), ("firm", "year"), (None, "year")])
def test_against_dummies(df, absorb, cluster):
    errors = {"cov_type": "cluster", "cov_kwds": {"groups": df[cluster]}} if cluster else {}
    peer = smf.wls("y ~ a + b" + " + C(firm)" * bool(absorb), df, weights=df.w).fit(use_t=True, **errors)
    rows = fastols.Accumulator().update(X, "y", data=df, weights="w", by=list(filter(None, [cluster, absorb])))
    for fit in (
        fastols.fit(X, "y", data=df, weights="w", absorb=absorb, cluster=cluster),
        rows.fit(absorb=absorb, cluster=cluster),
    ):
        assert_allclose([fit.slope, fit.slope_pvalue], [peer.params[X], peer.pvalues[X]], rtol=1e-8)
        assert_allclose(fit.cov, np.array(peer.cov_params())[-2:, -2:], rtol=1e-9)
        assert fit.f == pytest.approx(peer.f_test("a = 0, b = 0").fvalue, rel=1e-9)
        assert_allclose(fit.residuals(X, "y", data=df), peer.resid, atol=1e-10)


def test_many_fits_and_offsets(df):
    df[X] = (df[X] + 1e12) - 1e12
    far = df.assign(a=df.a + 1e12, half=np.arange(300) % 2, z=-df.y)
    fits = fastols.fit(X, ["y", "z"], data=far, by="half", absorb="firm", cluster="year")
    alone = fastols.fit(X, "y", data=df[1::2], absorb="firm", cluster="year")
    assert_allclose([-fits.slope[1, 1], fits.slope_stderr[1, 1]], [alone.slope, alone.slope_stderr], rtol=1e-11)


def test_what_cannot_be_answered(df):
    with pytest.raises(ValueError, match="'size' is constant within every group of 'firm'"):
        fastols.fit(["a", "size"], "y", data=df.assign(size=df.firm * 0.1), absorb="firm")
    with pytest.raises(ValueError, match="one cluster"):
        fastols.fit(X, "y", data=df, cluster=np.zeros(300))
    two_clusters = fastols.fit(X, "y", data=df, cluster=df.firm % 2)
    assert np.isnan(two_clusters.f) and np.isfinite(two_clusters.slope_stderr).all()
