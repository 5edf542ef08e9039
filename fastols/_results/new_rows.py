"""A fit at new rows: which fit each row belongs to, and how the shapes line up."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .._columns.column import Column, array_column, positions
from .._columns.request import Selection
from .._columns.shapes import Layout, Shape, line_up
from .._compile import pool
from .._keys.grouping import Grouping
from .._math.state import empty_state
from .._reduce.rows import numbers
from .._states.metadata import Metadata
from .._states.model import Model
from .._states.table import StateTable
from .evaluate import FITTED
from .evaluation import at_rows
from .indexing import subset
from .new_arguments import selected
from .new_columns import group_positions, new_grouping, new_xs, new_ys
from .several import evaluation as several
from .xarrays import data_array, fit_dimensions


def values_at_rows(
    model: Model, which: int, xs: tuple[Column, ...], y: Column | None, groups: NDArray | None, layout: Layout,
    critical: NDArray | None = None,
) -> NDArray:  # fmt: skip
    """`at_rows`, for either kind of state."""
    if model.predictors:
        return several.at_rows(model, which, xs, y, groups, layout, critical)
    return at_rows(model, which, xs[0], y, groups, layout, critical)


class NewRows(NamedTuple):
    """Rows at which to read a model. Results have `layout.shape` until `shaped` hands them back."""

    model: Model
    xs: tuple[Column, ...]
    ys: list[Column]
    groups: NDArray | None  # Each row's position among the fit's groups; -1 for an unseen key.
    layout: Layout
    shape: Shape | None  # For a single x, whose result has no axis of rows: that result's shape.
    selection: Selection
    weights: Column | None = None

    @property
    def x(self) -> Column:
        """The only predictor."""
        (x,) = self.xs
        return x

    def values(self, which: int, critical: NDArray | None = None) -> NDArray:
        """What `at_rows` gives, for every series."""
        names = self.model.table.metadata.names.series
        ys: list[Column | None] = [*self.ys] or [None] * (len(names) if names else 1)
        if not names:
            return values_at_rows(self.model, which, self.xs, ys[0], self.groups, self.layout, critical)
        layout = Layout(self.layout.shape[:-1], self.layout.axis)
        results = []
        for i, y in enumerate(ys):
            t = None if critical is None else critical[..., i]
            results.append(values_at_rows(subset(self.model, (..., i)), which, self.xs, y, self.groups, layout, t))
        return np.stack(results, -1)

    def floats(self, columns: list[Column], origin: float = 0.0) -> NDArray:
        """One column, or one for each named series, as floats that count from `origin`."""
        # Reading them against the line y = x − origin keeps the last digits of long integers and of dates.
        state = empty_state(0.0)._replace(n=2.0, weight=2.0, x=origin, sxx=1.0, slope=1.0)
        line = Model(StateTable(np.array(state)))
        if not self.model.table.metadata.names.series:
            return at_rows(line, FITTED, columns[0], None, None, self.layout)
        layout = Layout(self.layout.shape[:-1], self.layout.axis)
        values = np.stack([at_rows(line, FITTED, column, None, None, layout) for column in columns], -1)
        return np.broadcast_to(values, self.layout.shape)

    def per_row(self, values: NDArray) -> NDArray:
        """A value for each of the model's fits, as that of each row's fit. The result broadcasts to the layout."""
        if self.groups is None:
            return values
        unseen = np.full((1, *values.shape[1:]), np.nan)  # Their group is -1.
        return np.concatenate([values, unseen])[self.groups]

    def in_units(self, units: str | None) -> "NewRows":
        """For `shaped` to label values that are not in the units of y."""
        table = self.model.table
        metadata = table.metadata._replace(names=table.metadata.names._replace(y_units=units))
        return self._replace(model=self.model._replace(table=table._replace(metadata=metadata)))

    def shaped(self, values: NDArray) -> Any:
        """`values` in the caller's shape, with labels if the fit or the rows came from xarray."""
        if self.shape is None:
            return labelled_rows(np.moveaxis(values, 0, self.layout.axis), self.model, self.layout, self.selection)
        values = values.reshape(self.shape)
        table = self.model.table
        if not values.ndim or not table.metadata.names.xarray_dimensions:
            return values if values.ndim else values.item()
        per_group = self.shape == self.model.shape
        dimensions = fit_dimensions(table if per_group else table._replace(keys=()))
        return data_array(values, *dimensions, units=table.metadata.names.y_units)


def labelled_rows(values: Any, model: Model, layout: Layout, selection: Selection) -> Any:
    """Values in the caller's shape as a DataArray, if the fit or the rows came from xarray."""
    names = model.table.metadata.names
    fitted, given = names.xarray_dimensions, selection.names.xarray_dimensions
    # The rows' labels serve if they name every dimension; else the fit's, if it has any beside the rows'.
    complete = given and len(given.others) + 1 + bool(names.series) == values.ndim
    labels = given if complete else fitted if fitted and fitted.others else None
    if labels is None:
        return values
    metadata = model.table.metadata._replace(names=names._replace(dimensions=labels))
    others, coordinates = fit_dimensions(model.table._replace(keys=(), metadata=metadata))
    dims = (*others[: layout.axis], (given or labels).axis, *others[layout.axis :])
    return data_array(values, dims, coordinates | (given.coordinates if given else {}), units=names.y_units)


def layout_of(shapes: dict[str, Shape], metadata: Metadata) -> Layout:
    """The rows first, then the fit's series."""
    named = bool(metadata.names.series)
    others = metadata.series_shape[: -1 if named else None]
    axis = metadata.axis or 0
    if others:
        layout = line_up({**shapes, "the fit": (*others[:axis], 1, *others[axis:])}, axis)
        if layout.shape[1:] != others:
            raise ValueError(f"the new rows have series of shape {layout.shape[1:]}, but the fit has {others}")
    else:
        # One line takes arrays of any shape, as long as they share it.
        shape, *more = set(shapes.values())
        any_shape = not (more or named or metadata.key_families) and shape[1:] not in ((), (1,))
        layout = line_up(shapes, len(shape) - 1 if any_shape else None)
    return layout._replace(shape=(*layout.shape, *metadata.series_shape[len(others) :]))


def new_rows(model: Model, x: Any, y: Any, by: Any, data: Any, weights: Any = None) -> NewRows:
    """The arguments of `predict` or `residuals`, read as `fit` reads them. A single value stands for every row."""
    return rows_of(model, *selected(model.table.metadata, x, y, by, data, weights=weights))


def _xs(
    selection: Selection, metadata: Metadata, ys: list[Column], grouping: Grouping | None, threads: int
) -> tuple[Column, ...]:
    """x=None counts the rows, within the groups of any `grouping`."""
    if selection.x is not None:
        return new_xs(selection, metadata, threads)
    if grouping:
        return (array_column(grouping.positions()),)
    if not ys or not ys[0].shape:
        raise TypeError("x=None counts the rows of y, and there is none: pass the positions as x")
    shape = ys[0].shape
    return (positions(shape[min(metadata.axis or 0, len(shape) - 1)]),)


def rows_of(model: Model, selection: Selection, singles: set[str]) -> NewRows:
    """`singles` are the roles of the columns that hold one value for all rows."""
    _, keys, metadata = model.table
    threads = pool.thread_count(model.threads)
    ys = new_ys(selection, metadata)
    grouping = new_grouping(selection, threads)
    one_key = "by" in singles
    xs = _xs(selection, metadata, ys, None if one_key else grouping, threads)
    weights = None if selection.weights is None else numbers(selection.weights, "weights")

    shapes = {role: x.shape for role, x in zip(metadata.names.x_roles, xs)}
    shapes |= {f"y{i or ''}": y.shape for i, y in enumerate(ys)}
    if grouping and not one_key:
        shapes[selection.key_roles[0]] = (grouping.length,)
    if weights:
        shapes["weights"] = weights.shape
    shapes = {name: shape for name, shape in shapes.items() if name not in singles}

    if keys and not grouping:  # Without by=, one x is read off every group's line.
        if shapes or ys:
            raise ValueError("this fit has one line per group: say which group each row is in, with by=")
        every = np.arange(model.shape[0])
        return NewRows(model, xs, ys, every, layout_of({"x": every.shape}, metadata), model.shape, selection)
    layout = layout_of(shapes or {"x": (1,)}, metadata)
    groups = group_positions(grouping, selection.keys, keys) if grouping else None
    if groups is not None and one_key:
        groups = groups.repeat(layout.shape[0])
    return NewRows(model, xs, ys, groups, layout, None if shapes else metadata.series_shape, selection, weights)
