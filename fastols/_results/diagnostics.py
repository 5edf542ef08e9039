"""The four panels of R's `plot(lm)`."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._columns.options import Options
from .._columns.request import Request
from .._extras import scipy_module
from .._sources.source import InMemory
from .._states.model import CLASSICAL, Model
from . import evaluate, summary
from .fields import Fields
from .influence import RowWeights, coefficient_count, influence
from .new_rows import NewRows
from .plot_data import Points, points_of
from .plot_parts import VERBATIM, Scale, darker, draw_points, layer_colours, matplotlib, name_layers, offset_label

_LABELLED_ROWS = 3
_COOKS_CONTOURS = (0.5, 1.0)
_TREND_ROWS = 20_000  # A trend is that of a sample of at most this many rows.
_TREND_POINTS = 50
_FEWEST_FOR_A_TREND = 10
_MOST_NEIGHBOURS = 1500
_LABEL_HEIGHTS = (0, -8, 8)  # In points. Extreme rows often lie side by side.
_QUANTILES = 2000  # A longer Q-Q plot shows this many points from each tail, and as many between.


def _smoothed(x: NDArray, y: NDArray) -> tuple[NDArray, NDArray]:
    """A lowess curve without its robust steps: at each x, a line through the nearest rows with tricube weights."""
    neighbours = min(2 * len(x) // 3, _MOST_NEIGHBOURS)
    grid = np.linspace(x.min(), x.max(), _TREND_POINTS)
    offsets = x - grid[:, None]
    reach = np.partition(abs(offsets), neighbours, axis=1)[:, neighbours, None]
    weights = (1 - np.minimum(abs(offsets) / np.maximum(1.001 * reach, np.finfo(float).tiny), 1) ** 3) ** 3
    lines = Model(InMemory(Request(offsets, y, axis=1, weights=weights)).reduce(Options(), 1))
    return grid, Fields(lines)["intercept"]


def _draw_trend(ax: Any, points: Points, colours: list[Any]) -> None:
    for layer, colour in enumerate(colours[:-1]):
        rows = np.flatnonzero((points.layers == layer) & np.isfinite(points.x) & np.isfinite(points.y))
        if len(rows) > _TREND_ROWS:
            rows = np.random.default_rng(0).choice(rows, _TREND_ROWS)
        if len(rows) >= _FEWEST_FOR_A_TREND:
            with np.errstate(over="ignore"):
                curve = _smoothed(points.x[rows], points.y[rows])
            ax.plot(*curve, color="tab:red" if len(points.fits) == 1 else darker(colour), linewidth=1.2)


def _largest(sizes: NDArray) -> NDArray:
    """The positions of the few largest finite sizes, the largest first."""
    sizes = np.where(np.isfinite(sizes), sizes, -1.0)
    found = (
        np.argpartition(sizes, -_LABELLED_ROWS)[-_LABELLED_ROWS:]
        if len(sizes) > _LABELLED_ROWS
        else np.arange(len(sizes))
    )
    found = found[sizes[found] > 0]
    return found[np.argsort(-sizes[found])]


def _label_rows(ax: Any, points: Points, chosen: NDArray, row_numbers: NDArray) -> None:
    """Each label lies on the side of its point that faces the middle."""
    middle = sum(ax.dataLim.intervalx.tolist()) / 2
    for number, x, y, height in zip(row_numbers, points.x[chosen], points.y[chosen], _LABEL_HEIGHTS):
        offset, side = (-5, "right") if x > middle else (5, "left")
        place = {"xytext": (offset, height), "textcoords": "offset points", "ha": side, "va": "center"}
        ax.annotate(str(number), (x, y), fontsize="x-small", **place)
        ax.plot(x, y, "o", color="black", markersize=2)


def _normal_quantiles(ranks: NDArray, count: int) -> NDArray:
    """R's `qnorm(ppoints(count))`, at these ranks from 0."""
    offset = 3 / 8 if count <= 10 else 1 / 2
    return scipy_module("special").ndtri((ranks + 1 - offset) / (count + 1 - 2 * offset))


def _draw_quantiles(ax: Any, points: Points, colours: list[Any], chosen: NDArray, row_numbers: NDArray) -> None:
    """Each fit's residuals against the normal's quantiles, and the line through their quartiles."""
    for layer, colour in enumerate(colours[:-1]):
        ordered = np.sort(points.y[(points.layers == layer) & np.isfinite(points.y)])
        count = len(ordered)
        if not count:
            continue
        tail = np.arange(min(count, _QUANTILES))
        ranks = np.unique([*tail, *np.linspace(0, count - 1, len(tail)).astype(int), *(count - 1 - tail)])
        shown = points._replace(x=_normal_quantiles(ranks, count), y=ordered[ranks], layers=np.full(len(ranks), layer))
        draw_points(ax, shown, Scale(), colours)
        first, third = zip(scipy_module("special").ndtri([0.25, 0.75]), np.quantile(ordered, [0.25, 0.75]))
        ax.axline(first, third, color=darker(colour), linewidth=0.8, linestyle=":")
        own = points.layers[chosen] == layer
        values = points.y[chosen[own]]
        extremes = points._replace(x=_normal_quantiles(ordered.searchsorted(values), count), y=values)
        _label_rows(ax, extremes, np.arange(len(values)), row_numbers[own])


def _draw_cooks_contours(ax: Any, coefficients: float) -> None:
    """Cook's distance is r²·h / (coefficients·(1 − h)), for a standardized residual r and a leverage h."""
    ax.autoscale_view()
    ax.set(xlim=(0, ax.get_xlim()[1]), ylim=ax.get_ylim())
    leverage = np.linspace(0, min(ax.get_xlim()[1], 1), 200)[1:]
    bottom, top = ax.get_ylim()
    for distance in _COOKS_CONTOURS:
        residual = np.sqrt(distance * coefficients * (1 - leverage) / leverage)
        for side in (residual, -residual):
            if bottom < side[-1] < top:
                ax.plot(leverage, side, color="gray", linewidth=0.8, linestyle="--")
                place = {"ha": "right", "va": "bottom", "color": "gray", "fontsize": "x-small"}
                ax.annotate(
                    f"Cook's {distance:g}", (leverage[-1], side[-1]), (-2, 2), textcoords="offset points", **place
                )


def plot_diagnostics(model: Model, rows: NewRows, weights: RowWeights, threads: int) -> Any:
    points = points_of(model, rows)
    leverage, _, cooks_distance = (values.ravel() for values in influence(model, rows, weights, threads))
    residuals = rows.values(evaluate.RESIDUAL)
    with np.errstate(all="ignore"):
        fitted = points.y - residuals.ravel()
        residuals *= np.sqrt(np.where(weights.total > 0, weights.once, np.nan))
        standardized = (residuals / rows.per_row(Fields(rows.model)["sigma"])).ravel() / np.sqrt(1 - leverage)
        standardized[np.isnan(cooks_distance)] = np.nan
    series = max(residuals[:1].size, 1)
    outliers = _largest(abs(standardized))
    influential = _largest(cooks_distance)

    figure, axes = matplotlib("pyplot").subplots(2, 2, figsize=(9, 7), layout="constrained")
    (against_fitted, quantiles), (spread, against_leverage) = axes
    colours = layer_colours(len(points.fits))
    for ax, x, y, chosen in (
        (against_fitted, fitted, residuals.ravel(), outliers),
        (spread, fitted, np.sqrt(abs(standardized)), outliers),
        (against_leverage, leverage, standardized, influential),
    ):
        panel = points._replace(x=x, y=y)
        draw_points(ax, panel, Scale(), colours)
        ax.autoscale_view()
        limits = ax.get_ylim()
        _draw_trend(ax, panel, colours)
        ax.set_ylim(limits)  # Where rows are few, a curve may swing far.
        _label_rows(ax, panel, chosen, chosen // series)
        if ax is not spread:
            ax.axhline(0, color="gray", linewidth=0.8, linestyle=":")
    _draw_quantiles(quantiles, points._replace(y=standardized), colours, outliers, outliers // series)
    counts = coefficient_count(model, Fields(model._replace(covariances=CLASSICAL))["df"]).ravel()[points.fits]
    counts = np.unique(counts[np.isfinite(counts)])
    if len(counts) == 1:
        _draw_cooks_contours(against_leverage, counts[0])

    fitted_label = offset_label("Fitted values", points.y_origin)
    residual_label = "Weighted residuals" if np.ndim(weights.once) else "Residuals"
    against_fitted.set(title="Residuals vs Fitted", xlabel=fitted_label, ylabel=residual_label)
    quantiles.set(title="Normal Q-Q", xlabel="Theoretical quantiles", ylabel="Standardized residuals")
    spread.set(title="Scale-Location", xlabel=fitted_label, ylabel="√|Standardized residuals|", ylim=(0, None))
    against_leverage.set(title="Residuals vs Leverage", xlabel="Leverage", ylabel="Standardized residuals")
    figure.suptitle(summary.title(model), **VERBATIM)
    if model.shape:
        name_layers(figure, model.table, points, colours, loc="outside right upper", frameon=False)
    return figure
