"""`counts`: the result is that of the repeated rows."""

import json

import numpy as np
import pytest

import fastols
from fastols._cli import main

from ..panel.reference import panel
from ..panel.test_panel import SOURCES, written

ROWS = panel(1, offset=1e9) | {"times": np.random.default_rng(0).integers(0, 4, 240)}
REPEATED = {name: column.repeat(ROWS["times"]) for name, column in ROWS.items()}


def assert_same(found, expected):
    assert found.n_omitted == expected.n_omitted
    for name in ("n", "df", "slope", "slope_stderr", "intercept_stderr", "adj_r2", "sigma", "mean_y"):
        assert np.asarray(getattr(found, name)) == pytest.approx(getattr(expected, name), rel=1e-11, nan_ok=True), name


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"intercept": False},
        {"by": "side", "cov_type": "HC3"},
        {"cov_type": "HC1"},
        {"cov_type": "HC2", "absorb": "firm"},
        {"absorb": "firm", "cluster": "year"},
        {"cluster": "firm"},
    ],
    ids=str,
)
def test_options(options):
    counted = fastols.fit("x", ["y", "other"], data=ROWS, counts="times", **options)
    repeated = fastols.fit("x", ["y", "other"], data=REPEATED, **options)
    assert_same(counted, repeated)
    assert np.array(counted.interval(1e9, "prediction")).shape == np.array(repeated.interval(1e9, "prediction")).shape


def test_robust_errors_of_series():
    cube = np.random.default_rng(0).normal(size=(240, 9))
    counted = fastols.fit(ROWS["x"], cube, axis=0, counts=ROWS["times"] * 1.0, cov_type="HC3")
    assert_same(counted, fastols.fit(REPEATED["x"], cube.repeat(ROWS["times"], 0), axis=0, cov_type="HC3"))


@pytest.mark.parametrize("source", SOURCES)
def test_sources(source, tmp_path):
    options = {"by": "side", "cov_type": "classical" if source == "arrow stream" else "HC1"}
    counted = fastols.fit("x", "y", data=SOURCES[source](ROWS, tmp_path), counts="times", **options)
    assert_same(counted, fastols.fit("x", "y", data=REPEATED, **options))


def test_accumulator_anova_and_command_line(tmp_path, capsys):
    fastols.Accumulator().update("x", "y", data=ROWS, counts="times").save(tmp_path / "counts.state")
    expected = fastols.fit("x", "y", data=REPEATED)
    assert_same(fastols.Accumulator.load(tmp_path / "counts.state").fit(), expected)
    counted, repeated = fastols.anova("year", "y", data=ROWS, counts="times"), fastols.anova("year", "y", data=REPEATED)
    assert counted.f == pytest.approx(repeated.f) and (counted.level_counts == repeated.level_counts).all()
    path = str(written(ROWS, tmp_path / "rows.csv"))
    assert main(["fit", path, "-x", "x", "-y", "y", "--counts", "times", "--format", "json"]) == 0
    assert json.loads(capsys.readouterr().out)[0]["df"] == expected.df


def test_a_row_that_never_occurred_is_not_missing():
    fit = fastols.fit([1, 2, 3, 4], [1, 3, 2, np.nan], counts=[2, 1, 1, 0], nan_policy="raise")
    assert (fit.n, fit.n_omitted) == (4, 0)
    assert fastols.fit([1, 2, 3, 4], [1, 3, 2, 5], counts=[2, 1, 1, None]).n_omitted == 1


@pytest.mark.parametrize(
    "options, words",
    [
        ({"counts": [1, 0.5, 1.5]}, "whole numbers, found 0.5"),
        ({"counts": [1, np.inf, 1]}, "whole numbers"),
        ({"counts": [1, 2]}, "counts has 2 rows"),
        ({"counts": [3, -1, 1]}, "negative"),
        ({"counts": [1, 1, 1], "weights": [1, 1, 1]}, "not both"),
        ({"counts": [1, 2, 1], "cov_type": "AR1"}, "in order"),
    ],
)
def test_refusals(options, words):
    with pytest.raises(ValueError, match=words):
        fastols.fit([1, 2, 3], [1, 2, 4], **options)
