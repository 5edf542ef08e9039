"""Where a line reaches a value, and where its band holds it."""

import math
from typing import Any, NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from .._columns.calendars import to_cftime
from .._columns.libraries import is_scalar, library_of
from .._math import finish
from .._math.state import WEIGHT
from .._reduce.rows import real_array
from .._states.metadata import Metadata
from .._states.model import Model
from .._states.runs import unpacked
from .._states.table import StateTable
from .evaluation import line_sums, statistics
from .fields import FIELD_NAMES, Fields
from .fit_fields import labelled
from .new_rows import NewRows, new_rows
from .student import critical_t
from .xarrays import fit_dimensions, in_order_of

_MOST_TICKS = 9.2e18  # Just inside int64.
_TIME_KINDS = {"dates": "M8", "durations": "m8"}


def _as_times(high: NDArray, low: NDArray, kind: str) -> Any:
    """high + low nanoseconds, in microseconds if some are too far from 1970 for nanoseconds."""
    reach = np.maximum(np.maximum(abs(high), abs(low)), abs(high + low))
    needs_microseconds = ((reach >= _MOST_TICKS) & (reach < 1000 * _MOST_TICKS)).any()
    tick, unit = (1000, "us") if needs_microseconds else (1, "ns")
    valid = reach < _MOST_TICKS * tick
    # Rounding `whole` to 2¹³ ticks leaves it few enough bits for an exact product with `tick`.
    whole = np.where(valid, np.trunc(high / tick / 2**13) * 2**13, 0)
    rest = np.where(valid, np.rint(((high - whole * tick) + low) / tick), 0)
    ticks = np.where(valid, whole.astype(np.int64) + rest.astype(np.int64), np.iinfo(np.int64).min)
    return ticks.astype(f"{kind}[{unit}]")[()]


class Lines(NamedTuple):
    """What inverting lines takes: arrays that broadcast with the values of y. x is in the unit of states."""

    x: NDArray
    x_low: NDArray
    y: NDArray
    y_low: NDArray
    slope: NDArray  # NaN for a flat line, and for a fit without an answer.

    def distance_to(self, y: NDArray) -> NDArray:
        """How far from its centre each line reaches y."""
        return ((y - self.y) - self.y_low) / self.slope


class Band(NamedTuple):
    """At u = dx / √Sxx, a band's half-width is `scale` · √(noise + height + 2·cross·u + slope·u²)."""

    scale: NDArray
    height: NDArray
    cross: NDArray
    slope: NDArray
    spread: NDArray  # √Sxx


_PerFit = TypeVar("_PerFit", Lines, Band)


class Targets(NamedTuple):
    """Values of y, and the fits that each is for."""

    y: NDArray
    rows: NewRows | None  # None if `y` simply broadcasts against the fits.

    def of_fits(self, per_fit: _PerFit) -> _PerFit:
        """Arrays with a value for each fit, as ones with that of each target's fit."""
        return per_fit if self.rows is None else type(per_fit)(*map(self.rows.per_row, per_fit))

    def shaped(self, x: Any, table: StateTable) -> Any:
        """Values of x for these targets, in the caller's shape."""
        units = table.metadata.names.x_units
        if self.rows is None:
            return labelled(table, x, units=units)
        x = np.array(np.broadcast_to(x, self.rows.layout.shape))
        if self.rows.shape == ():
            return labelled(table, x.ravel()[0])
        return self.rows.in_units(units).shaped(x)


def targets_of(model: Model, y: Any, by: Any, data: Any, weights: Any) -> Targets:
    """A single y is for every fit. So is an array, which broadcasts, unless the fits are groups."""
    table = model.table
    single = is_scalar(y) and not isinstance(y, str)
    labelled_by_group = library_of(y) == "xarray" and table.keys and fit_dimensions(table, FIELD_NAMES)[0][0] in y.dims
    per_fit = single or not table.keys or (labelled_by_group and table.metadata.names.xarray_dimensions)
    if per_fit and by is None and data is None and weights is None:
        return Targets(real_array(in_order_of(table, y, "y", FIELD_NAMES), "y"), None)
    # These rows have no x, so a NaN stands in for one of any kind.
    any_x = table.metadata._replace(x_kind=None, levels=None)
    rows = new_rows(
        Model(table._replace(metadata=any_x), threads=model.threads), math.nan, None if single else y, by, data, weights
    )
    return Targets(real_array(y, "y") if single else rows.floats(rows.ys), rows)


def _lines_of(model: Model) -> Lines:
    slope = statistics(model, [finish.SLOPE], unit=1.0)[0]
    states = model.table.states if model.options.intercept else np.zeros_like(model.table.states)
    centre = unpacked(states)
    return Lines(centre.x, centre.x_low, centre.y, centre.y_low, np.where(slope == 0, np.nan, slope))


def _band_of(fields: Fields, level: float) -> Band:
    model = fields.model
    height, cross, slope = model.covariances[:3].reshape(3, *model.shape) if model.covariances.size else (1.0, 0.0, 1.0)
    with np.errstate(all="ignore"):
        per_weight = model.options.intercept / model.table.states[..., WEIGHT]
        scale = critical_t(fields["df"], level) * fields["sigma"]
        spread = np.sqrt(line_sums(model)[0])
        return Band(
            scale, height * per_weight, cross * np.sqrt(per_weight), np.broadcast_to(slope, model.shape), spread
        )


def _as_x(lines: Lines, distance: NDArray, metadata: Metadata) -> Any:
    """The x at these distances from the lines' centres: floats, dates or durations."""
    step = distance + lines.x_low
    if metadata.x_kind not in _TIME_KINDS:
        return lines.x + step
    times = _as_times(np.asarray(lines.x), step, _TIME_KINDS[metadata.x_kind])
    return to_cftime(times, metadata.calendar) if metadata.calendar else times


def _fieller(lines: Lines, band: Band, y: NDArray, noise: NDArray | float) -> tuple[NDArray, NDArray]:
    """The two distances between which the band holds y; NaN where the slope is too uncertain to bound them.

    At v = u − u₀ from the crossing, the line lies v / g of the band's `scale` from y. So the ends solve
    v² = g²·(V + 2·C·v + slope·v²), with V the band's variance at the crossing and C half its derivative.
    """
    crossing = lines.distance_to(y)
    u = crossing / band.spread
    g = abs(band.scale / (lines.slope * band.spread))
    tilt = band.cross + band.slope * u
    variance = np.maximum(band.height + u * (band.cross + tilt), 0) + noise
    bounded = 1 - g * g * band.slope
    bounded = np.where(bounded > 0, bounded, np.nan)
    root = np.sqrt((g * tilt) ** 2 + bounded * variance)
    # The far end first, and the near one from their product: neither then cancels.
    far = g * tilt + np.copysign(root, tilt)
    ends = g * far / bounded, np.where(far == 0, 0 * bounded, -g * variance / far)
    lower, upper = np.minimum(*ends), np.maximum(*ends)
    unbounded = ~np.isfinite(upper - lower)
    return (
        np.where(unbounded, np.nan, crossing + lower * band.spread),
        np.where(unbounded, np.nan, crossing + upper * band.spread),
    )


def crossing(model: Model, targets: Targets) -> Any:
    lines = targets.of_fits(_lines_of(model))
    with np.errstate(all="ignore"):
        x = _as_x(lines, lines.distance_to(targets.y), model.table.metadata)
    return targets.shaped(x, model.table)


def crossing_interval(fields: Fields, targets: Targets, level: float, weight: NDArray) -> tuple[Any, Any]:
    """`weight` is that of a new row; for the band of the mean, it is infinite."""
    table = fields.model.table
    lines = targets.of_fits(_lines_of(fields.model))
    band = targets.of_fits(_band_of(fields, level))
    with np.errstate(all="ignore"):
        ends = _fieller(lines, band, targets.y, 1 / weight)
        lower, upper = (targets.shaped(_as_x(lines, end, table.metadata), table) for end in ends)
    return lower, upper
