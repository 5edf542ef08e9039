"""What a plot shows, as plain floats: the points, their density, and each fit's line and bands."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from .._columns.column import PAIR, array_column
from .._columns.request import Names
from .._columns.shapes import Layout
from .._states.model import Model
from .._states.runs import for_each_row
from . import evaluate
from .evaluation import at_rows
from .fields import Fields
from .indexing import subset
from .new_rows import NewRows
from .student import critical_t

MOST_FITS = 12  # More colours than this can't be told apart.
LEVEL = 0.95
_CURVE_POINTS = 101
_STEP = 1 << 16  # Points handled at a time, so that NumPy's temporaries stay in the cache.
_FINEST_SHARE = 1e-12  # An axis can't resolve a range that is a smaller share of its values.

Span = tuple[float, float]


class Points(NamedTuple):
    """Each point is in a layer: layer i belongs to fits[i], and the one after those holds rows that have no fit."""

    x: NDArray  # Less `x_origin`; times are in nanoseconds.
    y: NDArray  # Less `y_origin`.
    layers: NDArray
    fits: NDArray  # Flat positions in the model.
    names: Names
    x_origin: float = 0.0
    y_origin: float = 0.0

    def steps(self) -> Iterator[tuple[NDArray, NDArray, NDArray]]:
        """(x, y, layers) of the finite points, a few at a time."""
        for start in range(0, len(self.x), _STEP):
            x, y, layers = (values[start : start + _STEP] for values in (self.x, self.y, self.layers))
            finite = np.isfinite(x) & np.isfinite(y)
            yield (x, y, layers) if finite.all() else (x[finite], y[finite], layers[finite])

    def spans(self) -> tuple[Span, Span]:
        """The least and the greatest x, and y. Without points they are +inf and -inf."""
        bounds = np.array([(x.min(), y.min(), x.max(), y.max()) for x, y, _ in self.steps() if len(x)]).reshape(-1, 4)
        left, bottom = bounds[:, :2].min(axis=0, initial=np.inf).tolist()
        right, top = bounds[:, 2:].max(axis=0, initial=-np.inf).tolist()
        return (left, right), (bottom, top)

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


def _against_fits(model: Model, rows: NewRows) -> NewRows:
    """Rows that are read against absorbed groups' lines, against their fits' own lines instead."""
    if model.absorbed is None or rows.groups is None:
        return rows
    if not model.table.keys:
        return rows._replace(model=model, groups=None)
    owners = for_each_row(np.arange(model.shape[0]), model.absorbed.bounds)
    return rows._replace(model=model, groups=np.append(owners, -1)[rows.groups])


def _layers(rows: NewRows) -> tuple[NDArray, NDArray]:
    """Each point's layer, and the fits that have points."""
    model = rows.model
    series = math.prod(model.table.metadata.series_shape)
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
        return np.tile(np.arange(series, dtype=np.uint8), math.prod(rows.layout.shape) // max(series, 1)), fits
    of_group = np.full((model.shape[0] + 1, series), len(fits), np.uint8)
    of_group[groups] = np.arange(len(fits)).reshape(len(groups), series)
    return of_group.take(rows.groups, axis=0).ravel(), fits


def _shown_names(fitted: Names, given: Names) -> Names:
    """The names that the rows came with, or else the fit's."""
    unnamed = Names()
    x = fitted.x if given.x == unnamed.x else given.x
    y = fitted.y if given.y == unnamed.y else given.y
    return fitted._replace(x=x, y=y)


def _is_too_fine(span: Span) -> bool:
    low, high = span
    return 0 <= high - low < _FINEST_SHARE * abs(low)


def _vary(values: NDArray) -> bool:
    return bool(np.fmax.reduce(values) > np.fmin.reduce(values))


def points_of(model: Model, rows: NewRows) -> Points:
    """The rows as points. Values that lie close together and far from 0 count from the least of them."""
    layers, fits = _layers(_against_fits(model, rows))
    names = _shown_names(model.table.metadata.names, rows.selection.names)
    if model.predictors:  # Their fitted values stand for them.
        x = rows.values(evaluate.FITTED)
        names = names._replace(x="fitted values")
    else:
        x = rows.floats([rows.x])
    points = Points(x.ravel(), rows.floats(rows.ys).ravel(), layers, fits, names)
    x_span, y_span = points.spans()
    if not model.predictors and _is_too_fine(x_span) and _vary(shifted := rows.floats([rows.x], x_span[0]).ravel()):
        points = points._replace(x=shifted, x_origin=x_span[0])
    if _is_too_fine(y_span) and _vary(shifted := rows.floats(rows.ys, y_span[0]).ravel()):
        points = points._replace(y=shifted, y_origin=y_span[0])
    return points


def without_group_effects(points: Points, model: Model, rows: NewRows) -> Points:
    """Each point moves up or down with its absorbed group's line, until all those lie on the fit's."""
    effects = _against_fits(model, rows).values(evaluate.RESIDUAL) - rows.values(evaluate.RESIDUAL)
    return points._replace(y=points.y - effects.ravel())


def _pairs(origin: float, offsets: NDArray) -> NDArray:
    """origin + offsets, with no digit lost."""
    pairs = np.empty(len(offsets), PAIR)
    pairs["high"], pairs["low"] = (origin, offsets) if origin else (offsets, 0.0)
    return pairs


def curves_of(model: Model, fit: int, points: Points, span: Span, weight: float | None) -> Curves:
    """One fit's curves over a span of the points' x. Without the `weight` of new rows, there is no band for them."""
    model = subset(model._replace(absorbed=None), np.unravel_index(fit, model.shape))
    fields = Fields(model)
    x = np.linspace(*span, _CURVE_POINTS)
    xs = array_column(_pairs(points.x_origin, x))
    layout = Layout(x.shape, 0)
    y = -at_rows(model, evaluate.RESIDUAL, xs, array_column(np.full(len(x), points.y_origin)), None, layout)
    stderr = at_rows(model, evaluate.MEAN_STDERR, xs, None, None, layout)
    noise = math.nan if weight is None else fields["sigma"] / math.sqrt(weight)
    t = critical_t(fields["df"], LEVEL)
    return Curves(x, y, t * stderr, t * np.hypot(stderr, noise))


def _padded(span: Span) -> Span:
    low, high = span
    room = 0.0 if low < high else 0.05 * abs(low) or 0.5
    return low - room, high + room


def density(points: Points, shape: tuple[int, int]) -> tuple[NDArray, Span, Span]:
    """The points counted by (layer, row, column) on a grid of `shape`, and the spans of x and y that it covers."""
    (left, right), (bottom, top) = map(_padded, points.spans())
    rows, columns = shape
    counts = np.zeros((len(points.fits) + 1) * rows * columns, np.int64)
    for x, y, layers in points.steps():
        row = np.minimum(((y - bottom) / (top - bottom) * rows).astype(np.int64), rows - 1)
        column = np.minimum(((x - left) / (right - left) * columns).astype(np.int64), columns - 1)
        np.add.at(counts, (layers.astype(np.int64) * rows + row) * columns + column, 1)
    return counts.reshape(-1, rows, columns), (left, right), (bottom, top)
