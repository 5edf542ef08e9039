"""A fit at new rows: fitted values, their errors, residuals, and where the line reaches a value."""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .._engines import pool
from .._engines.evaluation import Model, at_rows, statistics
from .._engines.grouping import group, match
from .._engines.partial import Meaning
from .._engines.rows import key_values, numbers, predictor
from .._inputs.column import Column, array_column, positions
from .._inputs.convert import library_of
from .._inputs.request import Request, Selection, select
from .._inputs.shapes import Layout, line_up
from .._kernels import finish
from .._kernels.state import State, empty_state
from .frames import data_array, fit_dimensions
from .indexing import subset


def _is_scalar(value: Any) -> bool:
    return isinstance(value, str) or not hasattr(value, "__len__") or getattr(value, "ndim", 1) == 0


def _new_x(x: Any, meaning: Meaning, threads: int) -> Column:
    if meaning.x_kind == "dates" and isinstance(x, list) and all(isinstance(item, str) for item in x):
        x = np.array(x, "M8")
    column, found = predictor(x, threads, meaning.levels)
    comparable = {"levels": "numbers"}
    if math.prod(column.shape) and comparable.get(found.x_kind or "", found.x_kind) != comparable.get(
        meaning.x_kind or "", meaning.x_kind
    ):
        raise TypeError(f"this fit's x holds {meaning.x_kind}, but the new x holds {found.x_kind}")
    if meaning.x_kind != "levels" and found.levels and column.dtype != bool:
        raise TypeError(f"this fit's x holds {meaning.x_kind}, but the new x holds text or categories")
    if found.x_kind == "dates" and (found.zone is None) != (meaning.zone is None):
        raise ValueError("cannot mix dates with a time zone and dates without one")
    return column


class NewRows(NamedTuple):
    """Rows at which to read a model. Results have `layout.shape` until `shaped` hands them back."""

    model: Model
    x: Column
    ys: list[Column]
    groups: NDArray | None
    layout: Layout
    shape: tuple[int, ...] | None  # The result's shape, where it isn't the layout's.
    selection: Selection

    def values(self, which: int) -> NDArray:
        if len(self.ys) > 1 or self.selection.names.series:
            layout = Layout(self.layout.shape[:-1], self.layout.axis)
            fits = [subset(self.model, (..., i)) for i in range(len(self.ys))]
            return np.stack([at_rows(fit, which, self.x, y, self.groups, layout) for fit, y in zip(fits, self.ys)], -1)
        x = self.x
        if self.model.partial.meaning.names.series and len(x.shape) > 1:
            x = x._replace(shape=(*x.shape, 1), values=x.values._replace(strides=(*x.values.strides, 0)))
            x = x._replace(mask=x.mask and x.mask._replace(strides=(*x.mask.strides, 0)))
        return at_rows(self.model, which, x, self.ys[0] if self.ys else None, self.groups, self.layout)

    def per_row(self, per_fit: NDArray) -> NDArray:
        """Values for each fit, lined up with `values`."""
        if self.groups is None:
            return per_fit
        return per_fit[self.groups] if len(per_fit) else np.full(self.layout.shape, np.nan)

    def shaped(self, values: NDArray) -> Any:
        values = np.moveaxis(values, 0, self.layout.axis) if self.shape is None else values.reshape(self.shape)
        if not values.ndim:
            return values.item()
        partial, given = self.model.partial, self.selection.names.dimensions
        fitted = partial.meaning.names.dimensions or given
        if not fitted or (self.shape is not None and not partial.states.ndim > 1):
            return values
        if self.shape is not None:
            return data_array(
                values,
                *fit_dimensions(partial if values.ndim == partial.states.ndim - 1 else partial._replace(keys=())),
            )
        dims, coordinates = fit_dimensions(partial._replace(keys=()))
        axis = given.axis if given else fitted.axis
        dims = (*dims[: self.layout.axis], axis, *dims[self.layout.axis :])
        return data_array(values, dims, coordinates | (given.coordinates if given else {}))


def _lined_up(value: Any, model: Model) -> Any:
    """A labelled array with its dimensions in the order of the fit's."""
    meaning = model.partial.meaning
    fitted = meaning.names.dimensions
    if library_of(value) != "xarray" or not fitted or not hasattr(value, "dims"):
        return value
    order = [*fitted.others[: meaning.axis], fitted.axis, *fitted.others[meaning.axis or 0 :]] if fitted.others else []
    return value.transpose(*order, ..., missing_dims="ignore")


def _select(model: Model, x: Any, y: Any, by: Any, data: Any) -> Selection:
    meaning = model.partial.meaning
    fitted = meaning.names.dimensions
    labelled = any(library_of(value) == "xarray" for value in (x, y, data))
    axis = fitted.axis if labelled and fitted and fitted.others else meaning.axis if labelled else None
    x, y, data = (_lined_up(value, model) for value in (x, y, data))
    selection = select(Request(x, y, data, by, axis))
    given = selection.names.dimensions
    if fitted and given and given.others and not fitted.agrees_with(given):
        raise ValueError("the new rows' dimensions or coordinates differ from the fit's")
    return selection


def new_rows(model: Model, x: Any, y: Any, by: Any, data: Any) -> NewRows:
    (_, keys, meaning), threads = model.partial, pool.thread_count(None)
    single = (
        _is_scalar(x) and x is not None and not (isinstance(x, str) and (data is not None or library_of(y) == "xarray"))
    )
    if single:
        x = [x[()] if isinstance(x, np.ndarray) else x.to_numpy()[()] if library_of(x) == "xarray" else x]
    if keys and by is None and data is not None:
        by = list(meaning.names.keys)
    if by is not None and not keys:
        raise ValueError("this fit has no groups, so it takes no by=")
    one_key = (
        by is not None
        and data is None
        and all(map(_is_scalar, by if isinstance(by, tuple) and len(keys) > 1 else [by]))
    )
    if one_key:
        by = tuple([part] for part in (by if isinstance(by, tuple) else [by]))
    selection = _select(model, x, y, by, data)
    ys = [numbers(column, "y") for column in selection.ys if column is not None]
    if ys and selection.names.series != meaning.names.series:
        raise ValueError(f"y must name this fit's series, {meaning.names.series}; found {selection.names.series}")
    grouping = None
    if selection.keys:
        count = len(selection.keys[0])
        grouping = group(key_values(selection.keys, count), threads)
    if x is None and ys:
        length = ys[0].shape[meaning.axis or 0]
        column = array_column(grouping.positions()) if grouping and not one_key else positions(length)
    else:
        column = _new_x(selection.x, meaning, threads)

    others = meaning.series_shape[: len(meaning.series_shape) - bool(meaning.names.series)]
    shapes = {"x": column.shape, **{f"y{i or ''}": y.shape for i, y in enumerate(ys)}}
    groups, shape = None, None
    if grouping:
        used = grouping.occurring()
        positions_of = np.full(grouping.slots, -1)
        positions_of[used] = match(grouping.labels(used), keys, threads)
        groups = positions_of[grouping.codes()]
        shapes |= {} if one_key else {"by": groups.shape}
    elif keys and not single:
        raise ValueError("this fit has one line per group: say which group each row is in, with by=")
    elif keys:
        groups, shape = np.arange(len(keys[0].values)), model.shape
        shapes["by"] = groups.shape
    if single and (len(shapes) > 1):
        del shapes["x"]
    elif single:
        shape = meaning.series_shape
    axis = meaning.axis or 0
    if others:
        layout = line_up({**shapes, "the fit": (*others[:axis], 1, *others[axis:])}, axis)
        if layout.shape[1:] != others:
            raise ValueError(f"the new rows have series of shape {layout.shape[1:]}, but the fit has {others}")
    else:  # One line takes an x of any shape.
        rank = len(column.shape)
        layout = line_up(shapes, rank - 1 if rank > 1 and not (keys or ys or meaning.names.series) else None)
    if one_key and groups is not None:
        groups = groups.repeat(layout.shape[0])
    layout = layout._replace(shape=(*layout.shape, *meaning.series_shape[len(others) :]))
    return NewRows(model, column, ys, groups, layout, shape, selection)


def _as_times(high: NDArray, low: NDArray, kind: str) -> Any:
    """high + low nanoseconds, in microseconds if some are too far from 1970 for nanoseconds."""
    tick = 1 if not (np.isfinite(low) & (abs(high + low) >= 9.2e18)).any() else 1000
    valid = (abs(high) < 9.2e18 * tick) & (abs(low) < 9.2e18 * tick) & (abs(high + low) < 9.2e18 * tick)
    whole = np.where(valid, np.floor(high / tick), 0)
    ticks = whole.astype(np.int64) + np.where(valid, np.rint(((high - whole * tick) + low) / tick), 0).astype(np.int64)
    times = np.where(valid, ticks, np.iinfo(np.int64).min).astype(f"{kind}8[{'ns' if tick == 1 else 'us'}]")
    return times[()]


def crossing(model: Model, y: Any) -> Any:
    target = np.asarray(y)
    if target.dtype.kind not in "biuf":
        raise TypeError(f"y must hold numbers, found {target.dtype}")
    centre = State(*np.moveaxis(model.partial.states, -1, 0)) if model.options.intercept else empty_state(0.0)
    slope = statistics(model, [finish.SLOPE], unit=1.0)[0]
    with np.errstate(all="ignore"):
        step = np.where(slope == 0, np.nan, ((target - centre.y) - centre.y_low) / slope) + centre.x_low
        kind = {"dates": "M", "durations": "m"}.get(model.partial.meaning.x_kind or "")
        if kind:
            return _as_times(np.asarray(centre.x), step, kind)
        return (centre.x + step).item() if not step.ndim else centre.x + step
