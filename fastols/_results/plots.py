"""Fits drawn with Matplotlib, which is imported on first use."""

from datetime import datetime
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .._columns.calendars import year_length
from .._columns.column import NANOSECONDS
from .._extras import require
from .._states.model import Model
from .fields import Fields
from .plot_data import LEVEL, Curves, Points, curves_of, density, points_of
from .summary import fit_labels, printable

MOST_MARKERS = 20_000  # Beyond this, markers hide each other and are slow to draw.
_GRID = (150, 200)
_COLOURS = (
    "tab:blue", "tab:orange", "tab:green", "tab:red", "tab:purple", "tab:brown",
    "tab:pink", "tab:olive", "tab:cyan", "navy", "gold", "darkslategray",
)  # fmt: skip
_NO_FIT = "silver"
_DURATION_UNITS = {"D": "days", "h": "hours", "m": "minutes", "s": "seconds", "ms": "ms", "us": "µs", "ns": "ns"}
_VERBATIM = {"parse_math": False, "usetex": False}  # A "$" in a user's name is not mathematics.
_JITTER_FROM, _JITTER = 20, 0.12  # At two levels, this many points are spread sideways by up to this much.


class _Scale(NamedTuple):
    """From the points' x to the axis's."""

    unit: float = 1.0
    zero: float = 0.0

    def __call__(self, x: Any) -> Any:
        return np.divide(x, self.unit) + self.zero


def _matplotlib(module: str) -> Any:
    return require(f"matplotlib.{module}", "plotting")


def _time_zone(name: str) -> Any:
    """Matplotlib knows zones by name, but Arrow may give an offset such as "+09:00"."""
    return datetime.strptime(name, "%z").tzinfo if name[0] in "+-" else name


def _x_axis(ax: Any, model: Model, points: Points, ranges: NDArray) -> _Scale:
    """Set up the ticks and the label for this kind of x."""
    metadata, label, scale = model.table.metadata, printable(points.names.x), _Scale()
    if metadata.calendar:  # Matplotlib knows only the real calendar, so the axis counts years.
        year = float(year_length(metadata.calendar))
        label += f" (year, {metadata.calendar} calendar)"
        scale = _Scale(year, 1970 + points.origin / year)
    elif points.origin and metadata.x_kind == "dates":
        start = np.datetime64(int(points.origin) // 1000, "us")
        label += f" (µs after {start}{' UTC' if metadata.zone else ''})"
        scale = _Scale(1e3, points.origin % 1e3 / 1e3)
    elif points.origin:
        label = f"{label} − {points.origin:.20g}" + (" (ns)" if metadata.x_kind == "durations" else "")
    elif metadata.x_kind == "dates":
        dates, zone = _matplotlib("dates"), _time_zone(metadata.zone or "UTC")
        ax.xaxis_date(zone)
        ax.xaxis.set_major_locator(locator := dates.AutoDateLocator(zone, 3, 8))
        ax.xaxis.set_major_formatter(dates.ConciseDateFormatter(locator, zone))
        label += f" ({metadata.zone})" if metadata.zone else ""
        scale = _Scale(NANOSECONDS["D"], dates.date2num(np.datetime64(0, "s")))
    elif metadata.x_kind == "durations":
        span = ranges[:, 1].max() - ranges[:, 0].min()
        unit = next((unit for unit in _DURATION_UNITS if span >= 3 * NANOSECONDS[unit]), "ns")
        label, scale = f"{label} ({_DURATION_UNITS[unit]})", _Scale(NANOSECONDS[unit])
    elif metadata.levels:
        levels = [printable(level) for level in metadata.levels.values]
        ax.set_xticks(range(len(levels)), levels, **_VERBATIM)
        ax.set_xlim(-0.5, 1.5)
    ax.set_xlabel(label, **_VERBATIM)
    return scale


def _draw_density(ax: Any, points: Points, scale: _Scale, colours: list[str]) -> None:
    """Each cell mixes its points' colours. Opacity follows the logarithm of the count, and a lone point shows."""
    counts, across, up = density(points, _GRID)
    total, rgb = counts.sum(axis=0), _matplotlib("colors").to_rgba_array(colours)[:, :3]
    mixed = np.tensordot(counts / np.maximum(total, 1), rgb, (0, 0)).clip(0, 1)
    opacity = np.where(total > 0, 0.35 + 0.65 * np.log(np.maximum(total, 1)) / np.log(max(total.max(), 2)), 0)
    extent = (*scale(across), *up)
    image = ax.imshow(np.dstack([mixed, opacity]), origin="lower", extent=extent, aspect="auto")
    image.sticky_edges.x[:] = image.sticky_edges.y[:] = []  # Keep the usual margins.


def _draw_points(ax: Any, model: Model, points: Points, scale: _Scale, colours: list[str]) -> None:
    count = sum(len(x) for x, _, _ in points.steps())
    if model.table.metadata.levels and count >= _JITTER_FROM:
        points = points._replace(x=points.x + np.random.default_rng(0).uniform(-_JITTER, _JITTER, len(points.x)))
    if count > MOST_MARKERS:
        _draw_density(ax, points, scale, colours)
    elif count:
        x, y, layers = map(np.concatenate, zip(*points.steps()))
        size, opacity = np.clip(400 / count**0.5, 4, 36), np.clip(20 / count**0.5, 0.3, 0.85)
        rgba = _matplotlib("colors").to_rgba_array(colours)[layers]
        ax.scatter(scale(x), y, size, rgba, alpha=opacity, linewidths=0, zorder=1.5)


def _draw_fit(ax: Any, curves: Curves, scale: _Scale, colour: str, shade: float, weighted: bool) -> dict[str, Any]:
    """Returns what was drawn, by its name in a legend."""
    x, y, confidence, prediction = curves._replace(x=scale(curves.x))
    if not np.isfinite(y).any():
        return {}
    darker = tuple(0.6 * part for part in _matplotlib("colors").to_rgb(colour))  # To stand out from dense points.
    drawn = {"fit": ax.plot(x, y, color=darker, linewidth=1.8, label="fit")[0]}
    if np.isfinite(confidence).any():
        name = f"{LEVEL:.0%} confidence"
        drawn[name] = ax.fill_between(x, y - confidence, y + confidence, color=colour, alpha=shade, lw=0, label=name)
        name, limits = f"{LEVEL:.0%} prediction" + (", weight 1" if weighted else ""), ax.dataLim.frozen()
        style = {"facecolor": (colour, shade**2), "edgecolor": (darker, 0.6), "linewidth": 0.6, "linestyle": "--"}
        drawn[name] = ax.fill_between(x, y - prediction, y + prediction, label=name, **style)
        if weighted:  # Where weights are large, the band for a weight of 1 would dwarf the points.
            ax.dataLim.set(limits)
    return drawn


def _legend(ax: Any, handles: list[Any], labels: list[str], **options: Any) -> None:
    # Labels are set afterwards, because Matplotlib hides those that begin with "_".
    legend = ax.legend(handles, ["-"] * len(labels), fontsize="small", title_fontsize="small", **options)
    for text, label in zip(legend.get_texts(), labels):
        text.set(text=label, **_VERBATIM)
    legend.get_title().set(**_VERBATIM)


def _name_layers(ax: Any, model: Model, points: Points, ranges: NDArray, colours: list[str], beside: bool) -> None:
    columns = fit_labels(model, points.fits)
    labels = [", ".join(parts) for parts in zip(*columns.values())] + (["(no fit)"] if ranges[-1, 0] < np.inf else [])
    handles = [_matplotlib("lines").Line2D([], [], color=c, marker="o", linestyle="") for c in colours[: len(labels)]]
    place = {"loc": "upper left", "bbox_to_anchor": (1, 1), "frameon": False} if beside else {}
    if labels:
        _legend(ax, handles, labels, title=", ".join(columns), **place)


def _plot(model: Model, x: Any, y: Any, by: Any, data: Any, ax: Any, residuals: bool) -> Any:
    points, ranges = points_of(model, x, y, by, data, residuals)
    own_figure = ax is None
    if own_figure:
        ax = _matplotlib("pyplot").subplots(layout="constrained")[1]
    # A second fit on the same Axes goes on to the next colour.
    colours = [_COLOURS[(len(ax.lines) + i) % len(_COLOURS)] for i in range(len(points.fits))] + [_NO_FIT]
    scale, drawn = _x_axis(ax, model, points, ranges), {}
    _draw_points(ax, model, points, scale, colours)
    if residuals:
        ax.axhline(0, color="black", linewidth=0.8)
    else:
        shade = 0.3 / max(len(points.fits), 1) ** 0.5  # Many bands on top of each other must not hide the points.
        for fit, (low, high), colour in zip(points.fits, ranges, colours):
            if low <= high:
                curves = curves_of(model, fit, points.origin, low, high)
                drawn = _draw_fit(ax, curves, scale, colour, shade, model.table.metadata.weighted)
    if model.shape:
        _name_layers(ax, model, points, ranges, colours, own_figure)
    elif drawn:
        _legend(ax, list(drawn.values()), list(drawn))
    response = printable(", ".join(points.names.series or [points.names.y]), 60)
    ax.set_ylabel(f"residual of {response}" if residuals else response, **_VERBATIM)
    ax.autoscale_view()
    return ax


def plot_fit(fields: Fields, x: Any, y: Any, by: Any, data: Any, ax: Any) -> Any:
    """The rows, and each fit's line and bands over the range of its rows' x."""
    return _plot(fields.model, x, y, by, data, ax, residuals=False)


def plot_residuals(fields: Fields, x: Any, y: Any, by: Any, data: Any, ax: Any) -> Any:
    """The residuals against x, and a line at 0."""
    return _plot(fields.model, x, y, by, data, ax, residuals=True)
