"""A fit at new rows: which fit each row belongs to, and how the shapes line up."""

import functools
import itertools
import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .._columns.calendars import parse_in_calendar
from .._columns.column import Column, array_column, positions
from .._columns.convert import as_column, as_keys, as_values
from .._columns.labels import Labels, common_family, objects
from .._columns.libraries import is_scalar, library_of
from .._columns.pairing import rank_of
from .._columns.predictors import takes_one
from .._columns.request import Names, Request, Selection, select, with_table
from .._columns.scalars import is_null, parsed_date, typed
from .._columns.shapes import Layout, Shape, line_up
from .._columns.stacking import stacked
from .._columns.tables import column_at, is_frame, is_table, known_names
from .._compile import pool
from .._keys.grouping import Grouping, group
from .._keys.lookup import positions_among
from .._math.state import empty_state
from .._reduce.rows import key_values, numbers, predictor
from .._states.metadata import Metadata, about_predictor, series_names
from .._states.model import Model
from .._states.table import StateTable
from .evaluate import FITTED
from .evaluation import at_rows
from .indexing import subset
from .several import evaluation as several
from .several.new_predictors import by_predictor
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
        layout, results = Layout(self.layout.shape[:-1], self.layout.axis), []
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


def _is_labelled(value: Any) -> bool:
    return library_of(value) == "xarray" and len(getattr(value, "dims", ())) > 0


def _is_single(argument: Any, fitted_name: str, table: Any) -> bool:
    """Whether an argument is one value: neither a column, nor the name of one."""
    if argument is None or not is_scalar(argument):
        return False
    return table is None or not (isinstance(argument, str) or str(argument) == fitted_name)


def _as_list(single: Any) -> list[Any]:
    if library_of(single) == "pyarrow":
        return [single.as_py()]
    single = single.compute() if library_of(single) == "dask" else single
    if isinstance(single, np.ma.MaskedArray) and single.mask:
        return [None]
    return [np.asarray(single)[()] if hasattr(single, "shape") else single]


def _is_one_for_each_fit(x: Any, names: Names) -> bool:
    """Whether x is labelled as the fit's fields are, with no dimension of rows. `crossing` gives such an x."""
    fitted = names.xarray_dimensions
    if not fitted or names.keys or names.predictors:
        return False
    return _is_labelled(x) and set(x.dims) == set(fitted.others)


def _key_names(names: Names, table: Any) -> list[Any]:
    """The fit's key columns, as the table names them. A fit keeps names as text, but those of pandas may be any."""
    labels = known_names(table) if is_table(table) and not all(map(str.isidentifier, names.keys)) else []
    label_of = {str(label): label for label in labels}
    return [name if name in labels else label_of.get(name, name) for name in names.keys]


def _single_key(key: Any, family: str | None) -> list[Any]:
    if isinstance(key, str) and (family or "").startswith("dates"):
        date = parsed_date(key)
        common_family(family, typed([date]).family())  # Text without a zone is not in UTC, as NumPy's dates are.
        return [date]
    return _as_list(key)


def _request(metadata: Metadata, x: Any, y: Any, by: Any, data: Any) -> tuple[Request, set[str]]:
    """The arguments with each single value as a column of one row, and which of "x", "y" and "by" those are."""
    if library_of(y) == "xarray" and hasattr(type(y), "data_vars"):
        _, y, data, *_ = with_table(Request(x, y, data))
    names, table = metadata.names, data
    if by is not None and not names.keys:
        raise ValueError("this fit has no groups, so it takes no by=")
    xs = by_predictor(x, y, data, names.predictors) if names.predictors else {names.x: x}
    if y is None and data is None and names.dimensions and _is_one_for_each_fit(x, names):
        axis = names.dimensions.axis
        return Request(x.compute().drop_vars(axis, errors="ignore").expand_dims(axis), None), {"x"}
    if table is None:  # The coordinates of a labelled array can be named.
        table = next(filter(_is_labelled, [y, *xs.values()] if names.xarray_dimensions else [y]), None)
    if by is None and names.keys and table is not None and (data is not None or names.xarray_dimensions):
        by = _key_names(names, table)
    parts = list(by) if isinstance(by, tuple) and len(names.keys) > 1 else [by]
    named = data is not None or (table is not None and any(isinstance(p, str) and p in names.keys for p in parts))
    one_y = _is_single(y, names.y, table)
    one_key = by is not None and not named and all(map(is_scalar, parts))
    y = _as_list(y) if one_y else y
    singles = {name for name, single in (("y", one_y), ("by", one_key)) if single}
    for role, (name, value) in zip(names.x_roles, xs.items()):
        if _is_single(value, name, table):
            xs[name] = _as_list(value)
            singles.add(role)
    x = xs if names.predictors else xs[names.x]
    if one_key:
        by = tuple(map(_single_key, parts, itertools.cycle(metadata.key_families)))
    return Request(x, y, table, by), singles


def _in_fits_order(metadata: Metadata, request: Request) -> Request:
    """With the fit's axis, and with the dimensions of xarray input in the fit's order."""
    fitted = metadata.names.xarray_dimensions
    columns = [*(request.x.values() if metadata.predictors else [request.x]), request.y]
    dims = list(dict.fromkeys(dim for value in (*columns, request.data) if _is_labelled(value) for dim in value.dims))
    if not dims:
        has_series = any(rank_of(value) > 1 for value in columns if not isinstance(value, list | tuple))
        return request._replace(axis=metadata.axis if has_series else None)
    if not fitted or not fitted.others:
        return request._replace(axis=-1 if metadata.axis is None or len(dims) == 1 else metadata.axis)
    free = [dim for dim in dims if dim not in fitted.others]
    name = free[0] if len(free) == 1 else fitted.axis
    order = [*fitted.others[: metadata.axis], name, *fitted.others[metadata.axis :]]
    *xs, y, data = (
        value.transpose(*order, ..., missing_dims="ignore") if _is_labelled(value) else value
        for value in (*columns, request.data)
    )
    return request._replace(x=dict(zip(request.x, xs)) if metadata.predictors else xs[0], y=y, data=data, axis=name)


def _check_labels(fitted: Names, given: Names) -> None:
    if given.predictors and not fitted.predictors:
        raise takes_one("this fit", len(given.predictors), "pass its column alone")
    if fitted.swaps(given):
        raise ValueError(f"this is a fit of {fitted.y!r} on {fitted.x!r}, but x and y are given the other way round")
    both_have_series = fitted.dimensions and given.dimensions and fitted.dimensions.others and given.dimensions.others
    if both_have_series and not fitted.dimensions.agrees_with(given.dimensions):  # type: ignore[union-attr, arg-type]
        raise ValueError("the new rows' column labels, dimensions or coordinates differ from the fit's")
    units = [(fitted.x_units, given.x_units), (fitted.y_units, given.y_units)]
    for own, new in (*units, *zip(fitted.predictor_units, given.predictor_units)):
        if own and new and own != new:
            raise ValueError(f"the fit's values are in {own!r}, but the new rows' are in {new!r}")


def selected(
    metadata: Metadata, x: Any, y: Any, by: Any, data: Any, lazy: bool = False, weights: Any = None
) -> tuple[Selection, set[str]]:
    """The columns, checked against the fit's labels, and which of "x", "y" and "by" are single values."""
    request, singles = _request(metadata, x, y, by, data)
    selection = select(_in_fits_order(metadata, request._replace(weights=weights)), lazy, splits=False)
    _check_labels(metadata.names, selection.names)
    fitted, given = metadata.names.keys, selection.names.keys
    if fitted != given and sorted(fitted) == sorted(set(given)):  # The same key columns, in another order.
        selection = selection._replace(keys=[selection.keys[given.index(name)] for name in fitted])
    return selection, singles


def _are_utc(column: Any) -> bool:
    """NumPy's dates have no zone. They are how a zoned fit hands back its keys and crossings: in UTC."""
    if isinstance(column, list | tuple):
        return all(isinstance(item, np.datetime64) or is_null(item) for item in column)
    return library_of(column) in ("numpy", "xarray") and column.dtype.kind == "M"


def _parsed_dates(x: Any, calendar: str | None, threads: int) -> Any:
    """Text, in any container, as the dates that it spells. Each distinct text is parsed once."""
    parse = parsed_date if calendar is None else functools.partial(parse_in_calendar, calendar=calendar)
    if isinstance(x, list | tuple) and rank_of(x) == 1:
        return [parse(item) if isinstance(item, str) else item for item in x]
    values = as_values(x)
    column = as_column(values)
    if column is not None or len(values.shape) != 1:
        return column or x
    grouping = group([values], threads)
    used = grouping.occurring()
    (texts,) = grouping.labels(used)
    dates = np.full(grouping.slots, None)
    dates[used] = objects([parse(text) if isinstance(text, str) else text for text in texts.public()])
    return dates[grouping.codes()].tolist()


def _new_x(x: Any, metadata: Metadata, threads: int) -> Column:
    """x as a column, if it is of the fit's kind. For two levels, their codes will do."""
    if isinstance(x, list) and x and all(map(is_null, x)):  # These could stand for any kind.
        return array_column(np.full(len(x), np.nan))
    given = _parsed_dates(x, metadata.calendar, threads) if metadata.x_kind == "dates" else x
    if metadata.x_kind in ("numbers", "durations"):
        given = as_column(as_values(x))
        if given is None:
            raise TypeError(f"this fit's x holds {metadata.x_kind}, but the new x holds text or categories")
    column, found = predictor(given, threads, metadata.levels)
    if not math.prod(column.shape) or not found.x_kind or not metadata.x_kind:
        return column
    kind = "numbers" if column.dtype == bool and not metadata.levels else found.x_kind
    if kind != metadata.x_kind and (kind, metadata.x_kind) != ("numbers", "levels"):
        raise TypeError(f"this fit's x holds {metadata.x_kind}, but the new x holds {kind}")
    if bool(found.zone) != bool(metadata.zone) and not (metadata.zone and _are_utc(x)):
        fix = f'give the new x its zone, as in x.tz_localize({metadata.zone!r}) or "2024-01-31T12:00Z"'
        raise ValueError(
            f"cannot mix dates with a time zone and dates without one: {fix if metadata.zone else 'the fit has none'}"
        )
    if found.calendar != metadata.calendar:
        own, new = metadata.calendar or "standard", found.calendar or "standard"
        raise ValueError(f"this fit's dates are in the {own} calendar, but the new x is in the {new} one")
    return column


def _new_xs(selection: Selection, metadata: Metadata, threads: int) -> tuple[Column, ...]:
    if not metadata.predictors:
        return (_new_x(selection.x, metadata, threads),)
    columns = []
    for name, x, meaning in zip(metadata.names.predictors, selection.xs, metadata.predictors):
        with about_predictor(name):
            columns.append(_new_x(x, meaning, threads))
    return tuple(columns)


def _ys(selection: Selection, metadata: Metadata) -> list[Column]:
    """A list of names and a frame of the same columns may stand for each other."""
    given, names = selection.ys, selection.names.series
    if given[0] is None:
        return []
    if metadata.names.series and is_frame(given[0]):
        names = tuple(map(str, known_names(given[0])))
        given = [column_at(given[0], i) for i in range(len(names))]
    if (names or metadata.names.series) and names != series_names(metadata):
        raise ValueError(f"y must name this fit's series, {series_names(metadata)}; found {names}")
    ys = [numbers(column, "y") for column in given]
    return [stacked(ys)] if names and not metadata.names.series else ys


def _grouping(columns: list[Any], threads: int) -> Grouping | None:
    if not columns:
        return None
    first = as_keys(columns[0])
    if len(first.shape) != 1:
        raise ValueError(f"by must have one key for each row, found shape {first.shape}")
    return group([first, *key_values(columns[1:], first.shape[0])], threads)


def _groups(grouping: Grouping, columns: list[Any], keys: tuple[Labels, ...]) -> NDArray:
    """Each row's position among `keys`, or -1. `grouping` is that of `columns`."""
    used = grouping.occurring()
    found = list(grouping.labels(used))
    for i, (column, known) in enumerate(zip(columns, keys)):
        if known.zone and _are_utc(column):
            found[i] = found[i]._replace(zone=known.zone)
    of_code = np.full(grouping.slots, -1)
    of_code[used] = positions_among(tuple(found), keys, grouping.threads)
    return grouping.codes(of_code)


def layout_of(shapes: dict[str, Shape], metadata: Metadata) -> Layout:
    """The rows first, then the fit's series."""
    named = bool(metadata.names.series)
    others, axis = metadata.series_shape[: -1 if named else None], metadata.axis or 0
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


def rows_of(model: Model, selection: Selection, singles: set[str]) -> NewRows:
    _, keys, metadata = model.table
    threads = pool.thread_count(model.threads)
    ys, grouping = _ys(selection, metadata), _grouping(selection.keys, threads)
    if selection.x is not None:
        xs = _new_xs(selection, metadata, threads)
    elif grouping and "by" not in singles:
        xs = (array_column(grouping.positions()),)
    elif ys and ys[0].shape:
        xs = (positions(ys[0].shape[min(metadata.axis or 0, len(ys[0].shape) - 1)]),)
    else:
        raise TypeError("x=None counts the rows of y, and there is none: pass the positions as x")
    shapes = {role: x.shape for role, x in zip(metadata.names.x_roles, xs)}
    shapes |= {f"y{i or ''}": y.shape for i, y in enumerate(ys)}
    shapes |= {"by": (grouping.length,)} if grouping else {}
    weights = None if selection.weights is None else numbers(selection.weights, "weights")
    shapes |= {"weights": weights.shape} if weights else {}
    shapes = {name: shape for name, shape in shapes.items() if name not in singles}

    if keys and not grouping:  # Without by=, one x is read off every group's line.
        if shapes or ys:
            raise ValueError("this fit has one line per group: say which group each row is in, with by=")
        every = np.arange(model.shape[0])
        return NewRows(model, xs, ys, every, layout_of({"x": every.shape}, metadata), model.shape, selection)
    layout = layout_of(shapes or {"x": (1,)}, metadata)
    groups = _groups(grouping, selection.keys, keys) if grouping else None
    if groups is not None and "by" in singles:
        groups = groups.repeat(layout.shape[0])
    return NewRows(model, xs, ys, groups, layout, None if shapes else metadata.series_shape, selection, weights)
