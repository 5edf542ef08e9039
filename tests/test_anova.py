"""`anova`, `Fit.anova` and `Fit.compare_slopes`."""

import math
import pickle
from fractions import Fraction

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
import xarray as xr
from scipy import stats
from statsmodels.stats.anova import anova_lm

import fastols
from fastols import _anova
from fastols._prepared.cache import PreparedCalls

from .panel.reference import panel
from .panel.test_panel import SOURCES, rows_where
from .reference import MANY_FITS

LEVELS, VALUES = list("aaabbbccc"), [1, 2, 3, 2, 4, 6, 7, 8, 12]


def exact_anova(levels, y, weights=None):
    """(f, df_model, df, ss_model, rss)"""
    weights = np.ones(len(y)) if weights is None else weights
    rows = [(level, Fraction(v), Fraction(w)) for level, v, w in zip(levels, y, weights) if v == v and w > 0]

    def squares(rows):
        return sum(w * v * v for _, v, w in rows) - sum(w * v for _, v, w in rows) ** 2 / sum(w for _, _, w in rows)

    found = {level for level, _, _ in rows}
    rss = sum(squares([row for row in rows if row[0] == level]) for level in found)
    between, df_model, df = squares(rows) - rss, len(found) - 1, len(rows) - len(found)
    return [float(value) for value in (between / df_model / (rss / df), df_model, df, between, rss)]


def numbers(test, at=()):
    return [np.asarray(value)[at] for value in (test.f, test.df_model, test.df, test.ss_model, test.rss)]


def close(expected):
    return pytest.approx(expected, rel=MANY_FITS, abs=0)


def test_three_levels():
    test = pickle.loads(pickle.dumps(fastols.anova(LEVELS, VALUES)))
    assert numbers(test) == close([9.75, 2, 6, 78, 24]) and test.pvalue == pytest.approx(0.0130267, abs=1e-7)
    assert (test.levels, test.level_means.tolist(), test.level_counts.tolist()) == (("a", "b", "c"), [2, 4, 9], [3] * 3)
    assert b"_results" not in pickle.dumps(test)
    with pytest.raises(ValueError, match=r"fastols\.anova"):
        fastols.fit(LEVELS, VALUES)


@pytest.mark.parametrize("name", ["SiRstv", "AtmWtAg", "SmLs07"])
def test_nist(reference_data, name):
    levels, y = np.loadtxt(reference_data / f"nist/{name}.dat", skiprows=60, unpack=True)
    assert numbers(fastols.anova(levels, y)) == close(exact_anova(levels, y))


@pytest.mark.parametrize("source", SOURCES)
def test_sources(source, tmp_path):
    data = panel(1, offset=1e12)
    tests = fastols.anova("firm", ["y", "other"], data=SOURCES[source](data, tmp_path), by="side", weights="w")
    for side in (0, 1):
        rows = rows_where(data, data["side"] == side)
        for i, y in enumerate(["y", "other"]):
            assert numbers(tests, (side, i)) == close(exact_anova(rows["firm"], rows[y], rows["w"]))
    assert tests.level_means.shape == (2, 2, len(tests.levels)) and (tests.level_counts.sum(-1) == tests.n).all()
    assert len(tests.to_frame()) == 4 and "4 tests" in tests.summary()


@pytest.mark.parametrize("width", [3, 20])
def test_series(width):
    rng = np.random.default_rng(0)
    levels, y = rng.integers(0, 4, 30), rng.normal(size=(30, width))
    expected = stats.f_oneway(*(y[levels == level] for level in range(4)))
    cube = xr.DataArray(y, {"plot": ("row", levels), "gene": np.arange(width) * 2}, ("row", "gene"))
    for tests in (
        fastols.anova(levels, y, axis=0),
        fastols.anova(levels, y.T, axis=1),
        fastols.anova(levels, pd.DataFrame(y)),
        fastols.anova("plot", cube, axis="row"),
        fastols.anova(cube["plot"], cube.chunk(row=11, gene=2), axis="row"),
    ):
        assert np.array([tests.f, tests.pvalue]) == pytest.approx(np.array(expected))
        assert tests.level_means[:, 2] == pytest.approx(y[levels == 2].mean(0))
    assert tests.f.sel(gene=4) == tests.f[2]


def test_two_levels_are_the_t_test():
    test, fit = fastols.anova(LEVELS[:6], VALUES[:6]), fastols.fit(LEVELS[:6], VALUES[:6])
    assert (test.f, test.pvalue) == close((fit.f, fit.slope_pvalue))
    assert numbers(test) == close(numbers(fit.anova()))


def test_missing_values_and_declared_order():
    levels = pd.Categorical([*LEVELS, None, "d"], ["c", "unused", "d", "a", "b"])
    test = fastols.anova(levels, [*VALUES, 100, np.nan])
    assert (test.f, test.levels, test.level_means.tolist()) == (close(9.75), ("c", "a", "b"), [9, 2, 4])
    assert "2 rows omitted" in test.summary()
    spoilt = fastols.anova(LEVELS, [np.nan, *VALUES[1:]], nan_policy="propagate")
    assert spoilt.status == "missing" and math.isnan(spoilt.f) and math.isnan(spoilt.level_means[0])
    with pytest.raises(ValueError, match="missing value"):
        fastols.anova([None, *LEVELS[1:]], VALUES, nan_policy="raise")


@pytest.mark.parametrize(
    "levels, y, status, words",
    [
        ("aaa", [1, 2, 4], "constant_x", "one level"),
        ("abc", [1, 2, 4], "too_few_rows", "no variation within"),
        ("aab", [np.nan] * 3, "too_few_rows", "too few rows"),
        ("aab", [1, np.inf, 4], "non_finite", "row 1 has an infinite"),
        ("aab", [1e200, 2e200, 4], "out_of_range", "rescale"),
    ],
)
def test_no_answer(levels, y, status, words):
    with pytest.raises(ValueError, match=words):
        fastols.anova(list(levels), y)
    tests = fastols.anova([*levels, *LEVELS], y + VALUES, by=[0] * 3 + [1] * 9)
    assert tests.status.tolist() == [status, "ok"] and math.isnan(tests.pvalue[0]) and tests.f[1] == close(9.75)
    assert list(tests.to_frame().columns)[:2] == ["key", "f"]


def test_no_rows_and_bad_arguments():
    with pytest.raises(ValueError, match="too few rows"):
        fastols.anova([], [])
    with pytest.raises(ValueError, match="x must have one key for each of the 9 rows"):
        fastols.anova(LEVELS[1:], VALUES)
    with pytest.raises(ValueError, match="x takes one column"):
        fastols.anova(["firm", "year"], "y", data=panel())


@pytest.mark.parametrize("table", [dict, pd.DataFrame])
def test_a_repeated_call_gives_the_same_bits(table, monkeypatch):
    def run(seed, **changes):
        test = fastols.anova("year", "y", data=table(panel(seed) | changes))
        return numbers(test), test.summary(), test.levels, test.level_means.tolist()

    monkeypatch.setattr(_anova, "_prepared", PreparedCalls())
    expected = run(1)
    run(2)
    with monkeypatch.context() as patch:
        patch.setattr(_anova, "open_source", None)
        assert run(1) == expected
    with pytest.raises(ValueError, match="row 0 has an infinite"):
        run(1, y=np.full(240, np.inf))


def test_names_stay_text():
    html = fastols.anova("<b>", "y", data={"<b>": LEVELS, "y": VALUES}).summary()._repr_html_()
    assert "&lt;b&gt;" in html and "<td><b>" not in html


@pytest.mark.parametrize(
    "formula, options",
    [("x", {"cov_type": "HC3"}), ("x - 1", {"intercept": False}), ("C(firm) + x", {"absorb": "firm"})],
)
def test_a_fits_table(formula, options):
    frame = pd.DataFrame(panel(2)).dropna().query("w > 0")
    table = anova_lm(smf.wls(f"y ~ {formula}", frame, weights=frame.w).fit(), typ=2)
    test = fastols.fit("x", "y", data=frame, weights="w", **options).anova()
    (ss_model, df_model, f, p), (rss, df, _, _) = table.loc["x"], table.loc["Residual"]
    assert [*numbers(test), test.pvalue] == pytest.approx([f, df_model, df, ss_model, rss, p], rel=1e-9, abs=0)


def test_grunfelds_slopes(reference_data):
    test = fastols.fit("value", "invest", data=reference_data / "real/grunfeld.csv", by="firm").compare_slopes()
    assert (test.f, test.df_model, test.df) == (pytest.approx(1.811492, abs=1e-6), 10, 198)


@pytest.mark.filterwarnings("ignore:.*rank")
@pytest.mark.parametrize(
    "own, options", [("C(firm)", {}), ("0", {"intercept": False}), ("C(firm):C(side)", {"absorb": "side"})]
)
def test_equal_slopes(own, options):
    frame = pd.DataFrame(panel(3)).dropna().query("w > 0")
    common, each = (smf.wls(f"y ~ {own} + {x}", frame, weights=frame.w).fit() for x in ("x", "x:C(firm)"))
    f, p, df_model = each.compare_f_test(common)
    tests = fastols.fit("x", ["other", "y"], data=frame, by="firm", weights="w", **options).compare_slopes()
    assert numbers(tests, 1) == pytest.approx([f, df_model, each.df_resid, common.ssr - each.ssr, each.ssr])
    assert tests.pvalue[1] == pytest.approx(p)


def test_nearly_equal_slopes_keep_their_digits():
    x, noise = np.array([0.0, 1, 2]), np.array([1e3, -2e3, 1e3])
    test = fastols.fit([*x, *x], [*noise, *(noise + x * 2.0**-20)], by=[0, 0, 0, 1, 1, 1]).compare_slopes()
    assert test.ss_model == pytest.approx(2.0**-40, rel=1e-6)


def test_slopes_need_groups():
    with pytest.raises(ValueError, match="by="):
        fastols.fit([1, 2, 3], [1, 2, 4]).compare_slopes()
    with pytest.raises(ValueError, match="fewer than two groups"):
        fastols.fit([1, 2, 3, 1], [1, 2, 4, 1], by=[0, 0, 0, 1]).compare_slopes()
