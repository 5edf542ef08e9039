"""`plot_diagnostics`."""

import matplotlib.pyplot as plt
import numpy as np
import pytest
from scipy import stats

import fastols
from fastols._results import diagnostics

from ..panel.reference import panel
from .test_plots import close_figures, dense, line_rows, markers, pytestmark  # noqa: F401


def test_the_four_panels():
    x, y = line_rows()
    y[7] += 9
    w = np.linspace(1, 3, 30)
    fit = fastols.fit(x, y, weights=w)
    figure = fit.plot_diagnostics(x, y, weights=w)
    figure.canvas.draw()
    fitted, e, leverage = fit.predict(x), fit.residuals(x, y) * w**0.5, fit.influence(x, y, weights=w).leverage
    standardized = e / fit.sigma / np.sqrt(1 - leverage)
    normal = stats.norm.ppf((np.arange(30) + 0.5) / 30)
    expected = [
        (fitted, e),
        (normal, np.sort(standardized)),
        (fitted, abs(standardized) ** 0.5),
        (leverage, standardized),
    ]
    for ax, points in zip(figure.axes, expected, strict=True):
        np.testing.assert_allclose(markers(ax).get_offsets().T, points, atol=1e-12)
        assert "7" in [text.get_text() for text in ax.texts]


def test_many_rows_are_a_density_and_keep_their_tails(dense, monkeypatch):  # noqa: F811
    monkeypatch.setattr(diagnostics, "_QUANTILES", 5)
    monkeypatch.setattr(diagnostics, "_TREND_ROWS", 50)
    x, y = line_rows(200)
    y[0] = 500
    figure = fastols.fit(x, y).plot_diagnostics(x, y)
    figure.canvas.draw()
    assert all(ax.images for ax in figure.axes) and figure.axes[1].get_ylim()[1] > 14


@pytest.mark.parametrize("options", [{"by": "side"}, {"absorb": "firm"}, {"by": "region", "absorb": "firm"}], ids=str)
def test_groups(options):
    data = panel()
    figure = fastols.fit("x", "y", data=data, **options).plot_diagnostics("x", "y", data=data)
    figure.canvas.draw()
    assert len(figure.axes) == 4 and len(figure.legends) == ("by" in options)


@pytest.mark.parametrize("y", [[1, 3], [1, 2, 3], [5, 5, 5, 5]])
def test_fits_without_residuals(y):
    figure = fastols.fit(None, y).plot_diagnostics(None, y)
    figure.canvas.draw()
    assert len(markers(figure.axes[0]).get_offsets()) == len(y) and plt.get_fignums() == [figure.number]
