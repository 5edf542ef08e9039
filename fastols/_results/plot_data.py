"""What a plot shows, as plain floats: the points, their density, and each fit's line and bands."""

import math
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .._columns.column import PAIR, array_column
from .._columns.request import Names
from .._columns.shapes import Layout
from .._math.state import FIELDS, empty_state
from .._states.model import Model
from .._states.table import StateTable
from . import evaluate
from .evaluation import at_rows
from .fields import Fields
from .indexing import subset
from .new_rows import NewRows, new_rows
from .student import critical_t

MOST_FITS = 12  # More colours than this can't be told apart.
LEVEL = 0.95
_CURVE_POINTS = 101
_STEP = 1 << 16  # Points handled at a time, so that NumPy's temporaries stay in the cache.
_FINEST_SHARE = 1e-12  # An axis can't resolve a range that is a smaller share of its values.


class Points(NamedTuple):
    """Each point is in a layer: layer i belongs to fits[i], and the one after those holds rows that have no fit."""

    x: NDArray  # Less `origin`; times are in nanoseconds.
    y: NDArray
    layers: NDArray
    fits: NDArray  # Flat positions in the model.
    origin: float
    names: Names

    def steps(self) -> Iterator[tuple[NDArray, NDArray, NDArray]]:
        """(x, y, layers) of the finite points, a few at a time."""
        for start in range(0, len(self.x), _STEP):
            x, y, layers = (values[start : start + _STEP] for values in (self.x, self.y, self.layers))
            finite = np.isfinite(x) & np.isfinite(y)
            yield (x, y, layers) if finite.all() else (x[finite], y[finite], layers[finite])

    def ranges(self) -> NDArray:
        """The least and the greatest x of each layer; +inf and -inf for a layer without points."""
        ranges = np.tile([[np.inf], [-np.inf]], len(self.fits) + 1)
        for x, _, layers in self.steps():
            np.minimum.at(ranges[0], layers, x)
            np.maximum.at(ranges[1], layers, x)
        return ranges.T


class Curves(NamedTuple):
    """A line, and the half-widths of its two bands."""

    x: NDArray
    y: NDArray
    confidence: NDArray
    prediction: NDArray


def _read_through(rows: NewRows, which: int, slope: float, origin: float = 0.0) -> NDArray:
    """Values against the line y = slope·(x − origin), which turns any kind of column into floats."""
    metadata = rows.model.table.metadata
    state = empty_state(0.0)._replace(n=2.0, weight=2.0, x=origin, sxx=1.0, slope=slope)
    model = Model(StateTable(np.broadcast_to(np.array(state), (*metadata.series_shape, FIELDS)), (), metadata))
    return rows._replace(model=model, groups=None).values(which).ravel()


def _layers(rows: NewRows) -> tuple[NDArray, NDArray]:
    """Each point's layer, and the fits that have points."""
    model, series = rows.model, math.prod(rows.model.table.metadata.series_shape)
    groups = np.zeros(1, np.int64)
    if rows.groups is not None:
        seen = np.zeros(model.shape[0] + 1, bool)
        seen[rows.groups] = True  # An unseen key is -1, the spare place at the end.
        groups = np.flatnonzero(seen[:-1])
    if len(groups) * series > MOST_FITS:
        raise ValueError(
            f"these rows belong to {len(groups) * series:,} fits, but a plot tells at most {MOST_FITS} apart: "
            "pick some of the fits, or pass fewer groups' rows"
        )
    fits = (groups[:, None] * series + np.arange(series)).ravel()
    if rows.groups is None:
        return np.tile(np.arange(series, dtype=np.uint8), rows.layout.shape[0]), fits
    of_group = np.full((model.shape[0] + 1, series), len(fits), np.uint8)
    of_group[groups] = np.arange(len(fits)).reshape(len(groups), series)
    return of_group.take(rows.groups, axis=0).ravel(), fits


def points_of(model: Model, x: Any, y: Any, by: Any, data: Any, residuals: bool) -> tuple[Points, NDArray]:
    """The rows as points, and their `ranges`."""
    if y is None:
        raise TypeError("a plot needs the rows' y, found None")
    rows = new_rows(model, x, y, by, data)
    layers, fits = _layers(rows)
    given, fitted, unnamed = rows.selection.names, model.table.metadata.names, Names()
    names = fitted._replace(
        x=fitted.x if given.x == unnamed.x else given.x, y=fitted.y if given.y == unnamed.y else given.y
    )
    heights = rows.values(evaluate.RESIDUAL).ravel() if residuals else _read_through(rows, evaluate.RESIDUAL, 0.0)
    points = Points(_read_through(rows, evaluate.FITTED, 1.0), heights, layers, fits, 0.0, names)
    ranges = points.ranges()
    low, high = float(ranges[:, 0].min()), float(ranges[:, 1].max())
    if 0 <= high - low < _FINEST_SHARE * abs(low):
        shifted = points._replace(x=_read_through(rows, evaluate.FITTED, 1.0, low), origin=low)
        if np.fmax.reduce(shifted.x) > np.fmin.reduce(shifted.x):
            return shifted, shifted.ranges()
    return points, ranges


def curves_of(model: Model, fit: int, origin: float, low: float, high: float) -> Curves:
    """One fit's curves from origin + low to origin + high."""
    model, x = subset(model, np.unravel_index(fit, model.shape)), np.linspace(low, high, _CURVE_POINTS)
    pairs = np.empty(len(x), PAIR)
    pairs["high"], pairs["low"] = (origin, x) if origin else (x, 0.0)
    y, mean_stderr, new_stderr = (
        at_rows(model, which, array_column(pairs), None, None, Layout(x.shape, 0))
        for which in (evaluate.FITTED, evaluate.MEAN_STDERR, evaluate.NEW_STDERR)
    )
    t = critical_t(Fields(model)["df"], LEVEL)
    return Curves(x, y, t * mean_stderr, t * new_stderr)


def _padded(low: float, high: float) -> tuple[float, float]:
    room = 0.0 if low < high else 0.05 * abs(low) or 0.5
    return low - room, high + room


def density(points: Points, shape: tuple[int, int]) -> tuple[NDArray, tuple[float, float], tuple[float, float]]:
    """The points counted by (layer, row, column) on a grid of `shape`, and the ranges of x and y that it spans."""
    bounds = np.array([(x.min(), y.min(), x.max(), y.max()) for x, y, _ in points.steps() if len(x)])
    (left, right), (bottom, top) = map(_padded, bounds[:, :2].min(axis=0), bounds[:, 2:].max(axis=0))
    rows, columns = shape
    counts = np.zeros((len(points.fits) + 1) * rows * columns, np.int64)
    for x, y, layers in points.steps():
        row = np.minimum(((y - bottom) / (top - bottom) * rows).astype(np.int64), rows - 1)
        column = np.minimum(((x - left) / (right - left) * columns).astype(np.int64), columns - 1)
        np.add.at(counts, (layers.astype(np.int64) * rows + row) * columns + column, 1)
    return counts.reshape(-1, rows, columns), (left, right), (bottom, top)
