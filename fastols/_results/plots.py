"""A fit over its rows, and its residuals against x."""

from datetime import datetime
from typing import Any, NamedTuple

import numpy as np

from .._columns.calendars import year_length
from .._columns.column import NANOSECONDS
from .._columns.durations import SECOND
from .._states.metadata import Metadata
from .._states.model import Absorbed
from . import evaluate
from .fields import Fields
from .new_rows import NewRows
from .plot_data import LEVEL, Curves, Points, curves_of, points_of, without_group_effects
from .plot_parts import (
    VERBATIM,
    Scale,
    darker,
    draw_legend,
    draw_points,
    layer_colours,
    matplotlib,
    name_layers,
    offset_label,
)
from .text_tables import number, printable

_DURATION_UNITS = {"D": "days", "h": "hours", "m": "minutes", "s": "seconds", "ms": "ms", "us": "µs", "ns": "ns"}
_JITTER_FROM = 20  # At two levels, this many points are spread sideways,
_JITTER = 0.12  # by up to this much.
_BESIDE = {"loc": "upper left", "bbox_to_anchor": (1, 1), "frameon": False}


class _Style(NamedTuple):
    """Matplotlib's keywords, by what they apply to."""

    colour: Any
    points: dict[str, Any]
    line: dict[str, Any]

    @classmethod
    def of(cls, keywords: dict[str, Any]) -> "_Style":
        line = matplotlib("cbook").normalize_kwargs(keywords, matplotlib("lines").Line2D)
        points = {name: line.pop(name) for name in ("marker", "s", "alpha") if name in line}
        if "markersize" in line:
            points["s"] = line.pop("markersize") ** 2
        matplotlib("lines").Line2D([], [], **line)  # A wrong keyword raises here, before a figure is made.
        return cls(line.pop("color", None), points, line)


def _time_zone(name: str) -> Any:
    """Matplotlib knows zones by name, but Arrow may give an offset such as "+09:00"."""
    return datetime.strptime(name, "%z").tzinfo if name[0] in "+-" else name


def _date_axis(ax: Any, metadata: Metadata, origin: float) -> tuple[Scale, str]:
    """Set up the ticks. Returns the scale, and a remark for the label."""
    if metadata.calendar:  # Matplotlib knows only the real calendar, so the axis counts years.
        year = float(year_length(metadata.calendar))
        return Scale(year, 1970 + origin / year), f"year, {metadata.calendar} calendar"
    if origin:
        start = np.datetime64(int(origin) // 1000, "us")
        return Scale(1e3, origin % 1e3 / 1e3), f"µs after {start}{' UTC' if metadata.zone else ''}"
    dates = matplotlib("dates")
    zone = _time_zone(metadata.zone or "UTC")
    locator = dates.AutoDateLocator(zone, 3, 8)
    ax.xaxis_date(zone)
    ax.xaxis.set_major_locator(locator)
    ax.xaxis.set_major_formatter(dates.ConciseDateFormatter(locator, zone))
    return Scale(NANOSECONDS["D"], dates.date2num(np.datetime64(0, "s"))), metadata.zone or ""


def _duration_scale(points: Points) -> tuple[Scale, str]:
    """The largest unit that gives a few ticks, and its name."""
    (low, high), _ = points.spans()
    span = 0 if points.x_origin else high - low
    unit = next((unit for unit in _DURATION_UNITS if span >= 3 * NANOSECONDS[unit]), "ns")
    return Scale(NANOSECONDS[unit]), _DURATION_UNITS[unit]


def _x_axis(ax: Any, metadata: Metadata, points: Points) -> Scale:
    """Set up the ticks and the label for this kind of x."""
    label = printable(points.names.x)
    scale = Scale()
    remark = ""
    if metadata.x_kind == "dates":
        scale, remark = _date_axis(ax, metadata, points.x_origin)
    else:
        label = offset_label(label, points.x_origin)
    if metadata.x_kind == "durations":
        scale, remark = _duration_scale(points)
    if metadata.levels:
        levels = [printable(level) for level in metadata.levels.values]
        ax.set_xticks(range(len(levels)), levels, **VERBATIM)
        ax.set_xlim(-0.5, 1.5)
    ax.set_xlabel(f"{label} ({remark})" if remark else label, **VERBATIM)
    return scale


def _jittered(points: Points, metadata: Metadata) -> Points:
    if not metadata.levels or sum(len(x) for x, _, _ in points.steps()) < _JITTER_FROM:
        return points
    return points._replace(x=points.x + np.random.default_rng(0).uniform(-_JITTER, _JITTER, len(points.x)))


def _response(points: Points) -> str:
    return printable(", ".join(points.names.series or [points.names.y]), 60)


def _absorbed_name(absorbed: Absorbed) -> str:
    return (
        "group" if absorbed.name == "absorb" else printable(absorbed.name, 24)
    )  # Unnamed keys take their parameter's.


def _equation(fields: Fields, points: Points) -> str:
    """The line and its R². For dates the intercept, which lies in 1970, would say nothing."""
    model = fields.model
    slope = number(fields["slope"]).replace("-", "−", int(fields["slope"] < 0))
    if model.table.metadata.x_kind in ("dates", "durations"):
        line = f"slope = {slope} per {printable((model.options.per or SECOND).text)}"
    else:
        line = f"{printable(_response(points), 24)} = {slope} {printable(points.names.x, 24)}"
        if model.absorbed:
            line += f" + effect of {_absorbed_name(model.absorbed)}"
        elif model.options.intercept:
            line += f" {'−' if fields['intercept'] < 0 else '+'} {number(abs(fields['intercept']))}"
    return f"{line}\n{'within ' if model.absorbed else ''}R² = {number(fields['r2'], 3)}"


class _Canvas(NamedTuple):
    ax: Any
    scale: Scale
    colours: list[Any]


def _draw_rows(fields: Fields, points: Points, ax: Any, style: _Style) -> _Canvas:
    """The axes, the points, and for many fits their legend."""
    table = fields.model.table
    own_figure = ax is None
    if own_figure:
        _, ax = matplotlib("pyplot").subplots(layout="constrained")
    colours = layer_colours(len(points.fits), len(ax.lines))  # A second fit on one Axes takes the next colour.
    if style.colour is not None:
        colours[:-1] = [style.colour] * len(points.fits)
    meaning = Metadata() if table.metadata.predictors else table.metadata
    scale = _x_axis(ax, meaning, points)
    draw_points(ax, _jittered(points, meaning), scale, colours, **style.points)
    if fields.model.shape:
        name_layers(ax, table, points, colours, **(_BESIDE if own_figure else {}))
    return _Canvas(ax, scale, colours)


def _draw_curves(ax: Any, curves: Curves, colour: Any, shade: float, style: _Style, remark: str) -> list[Any]:
    """Returns what was drawn. `remark` is for the name of the prediction band."""
    x, y, confidence, prediction = curves
    if not np.isfinite(y).any():
        return []
    usual = {"color": darker(colour) if style.colour is None else colour, "linewidth": 1.8, "label": "fit"}
    drawn = ax.plot(x, y, **usual | style.line)
    if np.isfinite(confidence).any():
        name = f"{LEVEL:.0%} confidence"
        drawn.append(ax.fill_between(x, y - confidence, y + confidence, color=colour, alpha=shade, lw=0, label=name))
    if np.isfinite(prediction).any():
        name = f"{LEVEL:.0%} prediction{remark}"
        band = {"facecolor": (colour, shade**2), "edgecolor": (darker(colour), 0.6), "lw": 0.6, "linestyle": "--"}
        drawn.append(ax.fill_between(x, y - prediction, y + prediction, label=name, **band))
    return drawn


def plot_fit(fields: Fields, rows: NewRows, weight: float | None, ax: Any, keywords: dict[str, Any]) -> Any:
    """The rows, and each fit's line and bands over the range of its rows' x. `weight` is that of a new row."""
    model = fields.model
    style = _Style.of(keywords)
    points = points_of(model, rows)
    label = offset_label(_response(points), points.y_origin)
    if model.absorbed:
        points = without_group_effects(points, model, rows)
        label += f", less the effect of {_absorbed_name(model.absorbed)}"
    ax, scale, colours = _draw_rows(fields, points, ax, style)
    remark = "" if weight is None else f", weight {number(weight)}"
    if weight is None and not model.table.metadata.weighted:
        weight = 1.0
    shade = 0.3 / max(len(points.fits), 1) ** 0.5  # Many bands on top of each other must not hide the points.
    for fit, (low, high), colour in zip(points.fits, points.ranges(), colours):
        if low <= high:
            curves = curves_of(model, fit, points, (low, high), weight)
            drawn = _draw_curves(ax, curves._replace(x=scale(curves.x)), colour, shade, style, remark)
            if drawn and not model.shape:
                draw_legend(ax, drawn, [artist.get_label() for artist in drawn], title=_equation(fields, points))
    ax.set_ylabel(label, **VERBATIM)
    ax.autoscale_view()
    return ax


def plot_residuals(fields: Fields, rows: NewRows, ax: Any, keywords: dict[str, Any]) -> Any:
    """The residuals against x, and a line at 0."""
    style = _Style.of(keywords)
    points = points_of(fields.model, rows)._replace(y=rows.values(evaluate.RESIDUAL).ravel(), y_origin=0.0)
    ax = _draw_rows(fields, points, ax, style).ax
    ax.axhline(0, **{"color": "black", "linewidth": 0.8} | style.line)
    ax.set_ylabel(f"residual of {_response(points)}", **VERBATIM)
    ax.autoscale_view()
    return ax
