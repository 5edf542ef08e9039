import datetime
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
import xarray as xr

import fastols
from fastols._results import fields, summary

X, Y = np.array([1.0, 2, 3, 4, 5, 6, 7]), np.array([2.0, 3, 7, 6, 11, 13, np.nan])


def words(text):
    return [line.split() for line in text.splitlines()]


def test_one_fit_reads_as_in_r():
    fit = fastols.fit("dose", "gain", data={"dose": X, "gain": Y})
    assert fit.summary(X, Y).splitlines() == [
        "gain ~ dose",
        "",
        "Residuals:",
        "   Min       1Q  Median      3Q    Max",
        "-2.114  -0.3857     0.5  0.6357  1.114",
        "",
        "Coefficients:",
        "             Estimate  Std. Error  t value  Pr(>|t|)",
        "(Intercept)      -0.8       1.239  -0.6457     0.554",
        "dose          2.22857     0.31816    7.005   0.00219  **",
        "---",
        "Signif. codes:  *** p < 0.001  ** p < 0.01  * p < 0.05  . p < 0.1",
        "",
        "Residual standard error: 1.331 on 4 degrees of freedom",
        "Multiple R-squared: 0.9246,  Adjusted R-squared: 0.9058",
        "F-statistic: 49.06 on 1 and 4 DF,  p-value: 0.00219",
        "1 row omitted for missing values.",
    ]
    assert repr(fit) == "Fit(slope=2.22857, intercept=-0.8, r2=0.92462, n=6)"


@pytest.mark.parametrize(
    "x, options, shown",
    [
        (X.astype("M8[D]"), {}, "The slope is per second; x = 0 is 1970-01-01 UTC."),
        (X.astype("m8[D]"), {"per": "week"}, "The slope is per week."),
        (list("abababa"), {}, "x[b]"),
        (list("abababa"), {}, "Levels of x: a = 0, b = 1."),
        (X, {"intercept": False}, "y ~ x - 1"),
        (X, {"intercept": False}, "on 5 degrees of freedom"),
        (X, {"weights": X}, "Residuals (unweighted):"),
        (X, {"cov_type": "HAC", "lags": 2}, "Standard errors: HAC, 2 lags."),
        (X, {"nan_policy": "propagate"}, "No answer: missing.\n1 row with missing values."),
    ],
)
def test_the_model_is_stated(x, options, shown):
    assert shown in fastols.fit(x, Y, **options).summary(x, Y)


def test_two_rows_and_large_values():
    text = fastols.fit([0, 1], [0, 12_345_678]).summary()
    assert ["x", "12345678", "NaN", "NaN", "NaN"] in words(text)
    assert "Signif" not in text


def test_groups():
    fit = fastols.fit(X, Y, by=([1.5, 1.5, 1.5, np.nan, np.nan, 2, 2], list("aaabbcc")))
    assert words(fit.summary())[2:] == [
        ["key_0", "key_1", "slope", "slope_stderr", "slope_pvalue", "intercept", "r2", "n", "status"],
        ["1.5", "a", "2.5", "0.866", "0.212", "-1", "0.8929", "3", "ok"],
        ["2.0", "c", "NaN", "NaN", "NaN", "NaN", "NaN", "1", "too_few_rows"],
        ["null", "b", "5", "NaN", "NaN", "-14", "1", "2", "ok"],
        [],
        ["3", "fits:", "2", "ok,", "1", "too_few_rows."],
        ["1", "row", "omitted", "for", "missing", "values."],
    ]
    assert repr(fit) == "Fit(y ~ x, by key_0, key_1: 3 fits)"
    assert "status='too_few_rows'" in repr(fit[1])
    assert fastols.fit([], [], by=[]).summary().endswith("0 fits.")


@pytest.mark.parametrize(
    "key, shown",
    [
        (pd.Timestamp("2024-03-01"), "2024-03-01"),
        (pd.Timestamp("2024-03-01 12:30", tz="Asia/Tokyo"), "2024-03-01T03:30Z"),
        (datetime.date(2024, 3, 1), "2024-03-01"),
        ("a" * 100 + "z", "a" * 30 + "..." + "a" * 26 + "z"),
    ],
)
def test_keys_are_short(key, shown):
    assert words(fastols.fit(X, Y, by=pd.Series([key] * 7)).summary())[3][0] == shown


def test_series_are_named():
    cube = xr.DataArray(np.c_[Y, -Y], {"depth": X, "site": ["north", "south"]}, ("depth", "site"))
    for fit, first in [
        (fastols.fit("depth", cube, axis="depth"), ["site", "north", "south"]),
        (fastols.fit("x", ["a", "b"], data={"x": X, "a": Y, "b": -Y}), ["series", "a", "b"]),
        (fastols.fit(X, cube.values, axis=0), ["index", "0", "1"]),
    ]:
        assert [row[0] for row in words(fit.summary())[2:5]] == first


def test_of_many_fits_only_those_shown_are_computed(monkeypatch):
    fit, tested = fastols.fit(None, np.random.default_rng(0).normal(size=(4, 30, 50)), axis=0), []
    compute = fields.two_sided_p
    monkeypatch.setattr(fields, "two_sided_p", lambda t, df, threads: tested.append(t.size) or compute(t, df))
    rows = words(fit.summary())
    assert (len(rows), rows[8][0], rows[-1], tested) == (16, "...", ["1,500", "fits."], [10])
    assert rows[-3][:3] == ["29,", "49", f"{fit.slope[-1, -1]:.6g}"]
    assert repr(fit) == "Fit(y ~ x: 30 × 50 fits)"
    assert len(summary.text(fit._fields, every_fit=True).splitlines()) == 1505


@pytest.mark.parametrize("grouped", [False, True])
def test_names_and_keys_stay_text(grouped):
    bad = '<script>"&$\x1b[2J\n'
    data = {f"x{bad}": ["a", bad] * 3 + ["a"], f"y{bad}": Y, f"k{bad}": [bad] * 7}
    fit = fastols.fit(f"x{bad}", f"y{bad}", data=data, by=f"k{bad}" if grouped else None)
    page = ElementTree.fromstring(fit._repr_html_().replace("<br>", "<br/>"))
    assert {node.tag for node in page.iter()} <= {"div", "p", "b", "br", "table", "thead", "tbody", "tr", "th", "td"}
    assert any('<script>"&$\\x1b[2J\\n' in (cell.text or "") for cell in page.iter("td"))
    assert all(line.isprintable() for line in [repr(fit), *fit.summary().split("\n")])


def test_wide_and_combining_characters_keep_the_columns_aligned():
    lines = fastols.fit([1, 2] * 3, [1, 2] * 3, by=np.repeat(["abcd", "cafe\u0301", "東京"], 2)).summary().splitlines()
    assert lines[3].removeprefix("abcd") == lines[4].removeprefix("cafe\u0301") == lines[5].removeprefix("東京")


def test_a_fit_without_an_answer_has_no_degrees_of_freedom():
    text = fastols.fit([1, 2, 3, None], [1, 2, 4, 3], nan_policy="propagate").summary()
    assert "on NaN degrees of freedom" in text
