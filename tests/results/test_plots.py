import datetime
import io
import runpy
import sys
from pathlib import Path

import matplotlib
import matplotlib.dates
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import xarray as xr
from matplotlib.collections import PathCollection

import fastols
from fastols._results import plot_data, plot_parts

matplotlib.use("agg")
pytestmark = pytest.mark.filterwarnings("error")


@pytest.fixture(autouse=True)
def close_figures():
    yield
    plt.close("all")


@pytest.fixture
def dense(monkeypatch):
    monkeypatch.setattr(plot_parts, "MOST_MARKERS", 3)
    monkeypatch.setattr(plot_data, "_STEP", 7)


def line_rows(n=30):
    rng = np.random.default_rng(0)
    x = rng.uniform(2, 9, n)
    return x, 1 + 2 * x + rng.normal(size=n)


def drawn(x, y, residuals=False, **options):
    fit, rows = fastols.fit(x, y, **options), {name: options.get(name) for name in ("by", "data")}
    ax = (fit.plot_residuals if residuals else fit.plot)(x, y, **rows)
    ax.figure.canvas.draw()
    return fit, ax


def markers(ax):
    (points,) = (c for c in ax.collections if isinstance(c, PathCollection))
    return points


def legend(ax):
    return [text.get_text() for text in ax.get_legend().get_texts()]


@pytest.mark.parametrize("options", [{}, {"cov_type": "HC3"}, {"intercept": False}])
def test_points_line_and_bands_are_the_fits(options):
    x, y = line_rows()
    y[x.argmax()] = np.nan
    (fit, ax), kept = drawn(x, y, **options), ~np.isnan(y)
    np.testing.assert_array_equal(markers(ax).get_offsets(), np.c_[x, y][kept])
    grid, heights = ax.lines[0].get_data()
    assert (grid[0], grid[-1]) == (x[kept].min(), x[kept].max())
    assert heights == pytest.approx(fit.predict(grid))
    for band, kind in zip(ax.collections[1:], ("confidence", "prediction"), strict=True):
        corners = band.get_paths()[0].vertices
        lower, upper = fit.interval(corners[:, 0], kind)
        assert np.minimum(abs(corners[:, 1] - lower), abs(corners[:, 1] - upper)).max() < 1e-12
    assert legend(ax) == ["fit", "95% confidence", "95% prediction"]


def test_residuals():
    x, y = line_rows()
    fit, ax = drawn("dose", "gain", residuals=True, data={"dose": x, "gain": y})
    np.testing.assert_array_equal(markers(ax).get_offsets(), np.c_[x, fit.residuals(x, y)])
    assert (ax.get_xlabel(), ax.get_ylabel()) == ("dose", "residual of gain")


@pytest.mark.parametrize("table", [dict, pd.DataFrame, pl.DataFrame, pa.table])
def test_groups_get_a_colour_and_their_own_range(table):
    x, y = line_rows()
    keys = np.where(x > 5, "high", "low")
    _, ax = drawn("dose", "gain", data=table({"dose": x, "gain": y, "arm": keys}), by="arm")
    assert (ax.get_xlabel(), ax.get_ylabel(), legend(ax)) == ("dose", "gain", ["high", "low"])
    for line, handle, key in zip(ax.lines, ax.get_legend().legend_handles, ("high", "low"), strict=True):
        assert tuple(line.get_xdata()[[0, -1]]) == (x[keys == key].min(), x[keys == key].max())
        colours = markers(ax).get_facecolors()[keys == key, :3]
        assert (colours == matplotlib.colors.to_rgb(handle.get_color())).all()


def test_more_than_twelve_groups():
    (x, y), keys = line_rows(65), np.arange(65) % 13
    fit = fastols.fit(x, y, by=keys)
    with pytest.raises(ValueError, match="13 fits.* at most 12"):
        fit.plot(x, y, by=keys)
    assert not plt.get_fignums()
    assert len({line.get_color() for line in fit.plot(x[keys > 0], y[keys > 0], by=keys[keys > 0]).lines}) == 12
    ax = fit[:2].plot(x, y, by=keys)
    assert (legend(ax), len(markers(ax).get_offsets())) == (["0", "1", "(no fit)"], 65)


def test_series():
    x, y = line_rows()
    cube = np.stack([y, -y])
    fit, ax = drawn(x, cube, axis=1)
    assert [line.get_ydata()[0] for line in ax.lines] == pytest.approx(fit.predict(x.min()))
    np.testing.assert_array_equal(markers(ax).get_offsets()[1::2], np.c_[x, -y])
    _, ax = drawn("x", ["a", "b"], data={"x": x, "a": y, "b": -y, "k": x > 5}, by="k")
    assert legend(ax) == ["False, a", "False, b", "True, a", "True, b"]
    labelled = xr.DataArray(cube, {"site": ["n", "s"], "depth": x}, ("site", "depth"), "heat")
    _, ax = drawn("depth", labelled, axis="depth")
    assert (ax.get_xlabel(), ax.get_ylabel(), legend(ax)) == ("depth", "heat", ["n", "s"])


def test_positions_masks_and_infinities():
    _, ax = drawn(None, np.ma.array([1, 9, 2, 4], mask=[0, 1, 0, 0]))
    assert markers(ax).get_offsets().tolist() == [[0, 1], [2, 2], [3, 4]]
    _, ax = drawn([1, 2, 3, np.inf, 5, 6], [1, 2, 4, 1, 2, np.nan], by=list("aaabbc"))
    assert (len(ax.lines), len(markers(ax).get_offsets())) == (1, 4)
    assert not fastols.fit([1, 2], [1, 3]).plot([], []).lines


def test_two_rows_have_no_bands():
    assert legend(drawn([1, 2], [3, 5])[1]) == ["fit"]


@pytest.mark.parametrize("unit", ["D", "s", "ns"])
def test_dates(unit):
    days = np.arange("2024-03-01", "2024-03-31", dtype="M8[D]")
    fit, ax = drawn(days.astype(f"M8[{unit}]"), line_rows()[1], per="day")
    assert markers(ax).get_offsets()[:, 0].tolist() == pytest.approx(matplotlib.dates.date2num(days), abs=1e-9)
    assert ax.lines[0].get_ydata()[[0, -1]] == pytest.approx(fit.predict(days[[0, -1]]))
    assert "Mar" in ax.xaxis.get_major_formatter().get_offset() + str(ax.get_xticklabels())


@pytest.mark.parametrize("zone", ["Asia/Tokyo", "+09:00"])
def test_dates_show_in_their_zone(zone):
    hours = pa.array([datetime.datetime(2024, 3, 1, hour) for hour in range(6)], pa.timestamp("s", zone))
    _, ax = drawn(hours, line_rows(6)[1])
    assert "10:00" in [label.get_text() for label in ax.get_xticklabels()]


def test_durations_choose_a_unit():
    _, ax = drawn(np.arange(0, 1800, 60).astype("m8[s]"), line_rows()[1])
    assert (ax.get_xlabel(), markers(ax).get_offsets()[-1, 0]) == ("x (minutes)", 29)


@pytest.mark.parametrize("dtype, label, step", [("i8", "x − 1700000000000000000", 1), ("M8[ns]", "µs after", 1e-3)])
def test_close_values_far_from_zero_stay_apart(dtype, label, step):
    x = (17 * 10**17 + np.arange(30)).astype(dtype)
    fit, ax = drawn(x, line_rows()[1])
    assert label in ax.get_xlabel()
    assert markers(ax).get_offsets()[:, 0].tolist() == pytest.approx(step * np.arange(30))
    assert ax.lines[0].get_ydata()[[0, -1]] == pytest.approx(fit.predict(x[[0, -1]]))


def test_two_levels():
    x, y = line_rows()
    _, ax = drawn(np.where(x > 5, "treated", "control"), y)
    assert [label.get_text() for label in ax.get_xticklabels()] == ["control", "treated"]
    np.testing.assert_array_equal(markers(ax).get_offsets()[:, 0].round(), x > 5)
    assert ax.lines[0].get_ydata()[[0, -1]] == pytest.approx([y[x <= 5].mean(), y[x > 5].mean()])


def test_names_stay_text():
    (x, y), bad = line_rows(), r"$\oops{$"  # As mathematics, this fails to draw.
    data = {f"x{bad}": np.where(x > 5, bad, "a"), f"y{bad}": y, f"k{bad}": ["_hidden", bad] * 15}
    _, ax = drawn(f"x{bad}", f"y{bad}", data=data, by=f"k{bad}")
    ax.figure.savefig(io.BytesIO(), format="svg")
    assert (ax.get_ylabel(), legend(ax)) == (f"y{bad}", [bad, "_hidden"])


def test_large_weights_leave_the_points_in_view():
    x, y = line_rows()
    assert np.ptp(drawn(x, y, weights=np.full(30, 1e8))[1].get_ylim()) < 2 * np.ptp(y)


def test_fits_share_given_axes():
    (x, y), ax = line_rows(), plt.subplots()[1]
    assert fastols.fit(x, y).plot(x, y, ax=ax) is fastols.fit(x, -y).plot(x, -y, ax=ax) is ax
    assert len(plt.get_fignums()) == 1
    assert ax.lines[0].get_color() != ax.lines[1].get_color()


def test_density_counts_every_point_in_its_layer(dense):
    x, y = line_rows(200)
    y[:9] = np.nan
    fit = fastols.fit(x, y, by=x > 5)
    counts, across, up = plot_data.density(plot_data.points_of(fit._model, fit._rows(x, y, x > 5, None, None)), (5, 8))
    for layer in (0, 1):
        rows = ((x > 5) == layer) & ~np.isnan(y)
        np.testing.assert_array_equal(counts[layer], np.histogram2d(y[rows], x[rows], (5, 8), (up, across))[0])
    assert counts.sum() == 191


@pytest.mark.parametrize("residuals", [False, True])
def test_density_shows_a_lone_outlier(dense, residuals):
    x, y = line_rows(5000)
    y[0] = 500
    _, ax = drawn(x, y, residuals)
    assert not any(isinstance(c, PathCollection) for c in ax.collections)
    assert ax.images[0].get_array()[-1, :, 3].max() > 0.3
    assert ax.get_ylim()[1] > ax.images[0].get_extent()[3] > 450


def test_density_of_constant_y(dense):
    bottom, top = drawn(np.arange(9), np.zeros(9))[1].images[0].get_extent()[2:]
    assert bottom < 0 < top


def test_missing_matplotlib_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "matplotlib.pyplot", None)
    with pytest.raises(ImportError, match=r"\.\[plot\]"):
        drawn([1, 2], [3, 5])


def test_example(tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "argv", ["plot_fit.py", str(tmp_path / "out.png")])
    runpy.run_path(str(Path(__file__).parents[2] / "examples" / "plot_fit.py"))
    assert plt.imread(tmp_path / "out.png").shape[:2] == (324, 900)


def test_the_equation():
    def equation(x, **options):
        return drawn(x, [6, 5, 7, 10], **options)[1].get_legend().get_title().get_text()

    assert equation([11, 12, 13, 14]) == "y = 1.4 x − 10.5\nR² = 0.7"
    assert equation(np.arange(4).astype("M8[D]"), per="day").startswith("slope = 1.4 per day")


def test_styling():
    x, y = line_rows()
    fit = fastols.fit(x, y)
    ax = fit.plot(x, y, c="red", lw=4, ls=":", label="trend", marker="x", ms=3, alpha=0.5)
    (line,) = ax.lines
    assert (line.get_color(), line.get_linewidth(), line.get_linestyle(), legend(ax)[0]) == ("red", 4, ":", "trend")
    assert (markers(ax).get_facecolors()[0].tolist(), markers(ax).get_sizes()[0]) == ([1, 0, 0, 0.5], 9)
    with plt.rc_context({"axes.prop_cycle": plt.cycler(color=["lime"])}):
        assert markers(fit.plot_residuals(x, y)).get_facecolors()[0, :3].tolist() == [0, 1, 0]
    with pytest.raises(AttributeError, match="colour"):
        fit.plot(x, y, colour="red")


def test_a_weighted_fit_has_a_prediction_band_only_for_a_given_weight():
    x, y = line_rows()
    fit = fastols.fit(x, y, weights=x)
    assert legend(fit.plot(x, y)) == legend(fit.plot(x, y, weights=x)) == ["fit", "95% confidence"]
    ax = fit.plot(x, y, weights=4)
    assert legend(ax)[-1] == "95% prediction, weight 4"
    assert ax.collections[-1].get_paths()[0].vertices[:, 1].max() == pytest.approx(
        fit.interval(x.max(), "prediction", weights=4)[1]
    )


@pytest.mark.parametrize("base", [1e15, -1e15, 2**62])
def test_close_values_of_y_far_from_zero_stay_apart(base):
    steps = np.array([0, 3, 1, 5, 4, 6])
    _, ax = drawn(np.arange(6), base + steps)
    assert markers(ax).get_offsets()[:, 1].tolist() == steps.tolist() and np.ptp(ax.get_ylim()) < 20
    assert ax.lines[0].get_ydata()[[0, -1]] == pytest.approx(fastols.fit(None, steps).predict([0, 5]))
    assert f"{abs(int(base))}" in ax.get_ylabel()


def test_absorbed_effects_are_taken_out_of_the_points():
    x, y = line_rows(60)
    keys = np.arange(60) % 20
    fit = fastols.fit(x, y + 100 * keys, absorb=keys)
    ax = fit.plot(x, y + 100 * keys, absorb=keys)
    line = fit.mean_y + fit.slope * (x - fit.mean_x)
    np.testing.assert_allclose(markers(ax).get_offsets()[:, 1] - line, fit.residuals(x, y + 100 * keys, absorb=keys))
    assert ax.lines[0].get_ydata()[0] == pytest.approx(line.min())
