"""A fit at new rows: which fit each row belongs to, how the shapes line up, and the values there."""

import itertools
import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .._columns.column import Column, array_column, positions
from .._columns.convert import as_keys, is_scalar, library_of
from .._columns.labels import Labels
from .._columns.request import Request, Selection, select
from .._columns.scalars import is_null, parsed_date
from .._columns.shapes import Layout, Shape, line_up
from .._compile import pool
from .._keys.grouping import Grouping, group, match
from .._reduce.rows import key_values, numbers, predictor
from .._states.metadata import Metadata
from .._states.model import Model
from .evaluation import at_rows, evaluate_plain
from .frames import data_array, fit_dimensions
from .indexing import subset


class NewRows(NamedTuple):
    """Rows at which to read a model. Results have `layout.shape` until `shaped` hands them back."""

    model: Model
    x: Column
    ys: list[Column]
    groups: NDArray | None  # Each row's position among the fit's groups; -1 for an unseen key.
    layout: Layout
    shape: Shape | None  # For a single x, whose result has no axis of rows: that result's shape.
    selection: Selection

    def values(self, which: int, critical: NDArray | None = None) -> NDArray:
        """What `at_rows` gives, for every series."""
        names = self.model.table.metadata.names.series
        ys: list[Column | None] = [*self.ys] or [None] * (len(names) if names else 1)
        if not names:
            return at_rows(self.model, which, self.x, ys[0], self.groups, self.layout, critical)
        layout, results = Layout(self.layout.shape[:-1], self.layout.axis), []
        for i, y in enumerate(ys):
            t = None if critical is None else critical[..., i]
            results.append(at_rows(subset(self.model, (..., i)), which, self.x, y, self.groups, layout, t))
        return np.stack(results, -1)

    def shaped(self, values: NDArray) -> Any:
        """`values` in the caller's shape, with labels if the fit or the rows came from xarray."""
        if self.shape is None:
            return self._labelled_rows(np.moveaxis(values, 0, self.layout.axis))
        values, table = values.reshape(self.shape), self.model.table
        if not values.ndim or not table.metadata.names.dimensions:
            return values if values.ndim else values.item()
        per_group = self.shape == self.model.shape
        return data_array(values, *fit_dimensions(table if per_group else table._replace(keys=())))

    def _labelled_rows(self, values: NDArray) -> Any:
        table, axis = self.model.table._replace(keys=()), self.layout.axis
        fitted, given = table.metadata.names.dimensions, self.selection.names.dimensions
        # The rows' labels serve if they name every dimension; else the fit's, if it has any beside the rows'.
        complete = given and len(given.others) + 1 + bool(table.metadata.names.series) == values.ndim
        labels = given if complete else fitted if fitted and fitted.others else None
        if labels is None:
            return values
        metadata = table.metadata._replace(names=table.metadata.names._replace(dimensions=labels))
        others, coordinates = fit_dimensions(table._replace(metadata=metadata))
        dims = (*others[:axis], (given or labels).axis, *others[axis:])
        return data_array(values, dims, coordinates | (given.coordinates if given else {}))


def _is_labelled(value: Any) -> bool:
    return library_of(value) == "xarray" and len(getattr(value, "dims", ())) > 0


def _is_single(argument: Any, fitted_name: str, table: Any) -> bool:
    """Whether an argument is one value: neither a column, nor the name of one."""
    if argument is None or not is_scalar(argument):
        return False
    return table is None or not (isinstance(argument, str) or str(argument) == fitted_name)


def _as_list(single: Any) -> list[Any]:
    return [np.asarray(single)[()] if hasattr(single, "shape") else single]


def _request(metadata: Metadata, x: Any, y: Any, by: Any, data: Any) -> tuple[Request, set[str]]:
    """The arguments with each single value as a column of one row, and which of "x", "y" and "by" those are."""
    names, table = metadata.names, data
    if by is not None and not names.keys:
        raise ValueError("this fit has no groups, so it takes no by=")
    if table is None:  # The coordinates of a labelled array can be named.
        table = y if _is_labelled(y) else x if _is_labelled(x) and names.dimensions else None
    if by is None and names.keys and table is not None and (data is not None or names.dimensions):
        by = list(names.keys)
    parts = list(by) if isinstance(by, tuple) and len(names.keys) > 1 else [by]
    named = data is not None or (table is not None and any(isinstance(p, str) and p in names.keys for p in parts))
    one_x, one_y = _is_single(x, names.x, table), _is_single(y, names.y, table)
    one_key = by is not None and not named and all(map(is_scalar, parts))
    x, y = _as_list(x) if one_x else x, _as_list(y) if one_y else y
    singles = {name for name, single in (("x", one_x), ("y", one_y), ("by", one_key)) if single}
    if one_key:
        dated = [(family or "").startswith("dates") for family in metadata.key_families]
        by = tuple(_as_list(parsed_date(p) if date else p) for p, date in zip(parts, itertools.cycle(dated)))
    return Request(x, y, table, by), singles


def _select(metadata: Metadata, request: Request) -> Selection:
    """The columns, with the dimensions of xarray input in the fit's order."""
    fitted = metadata.names.dimensions
    dims = list(dict.fromkeys(dim for value in request[:3] if _is_labelled(value) for dim in value.dims))
    if not dims:
        return select(request)
    if not fitted or not fitted.others:
        return select(request._replace(axis=-1 if metadata.axis is None or len(dims) == 1 else metadata.axis))
    free = [dim for dim in dims if dim not in fitted.others]
    name = free[0] if len(free) == 1 else fitted.axis
    order = [*fitted.others[: metadata.axis], name, *fitted.others[metadata.axis :]]
    x, y, data = (v.transpose(*order, ..., missing_dims="ignore") if _is_labelled(v) else v for v in request[:3])
    selection = select(Request(x, y, data, request.by, name))
    given = selection.names.dimensions
    if given and given.others and not fitted.agrees_with(given):
        raise ValueError("the new rows' dimensions or coordinates differ from the fit's")
    return selection


def _new_x(x: Any, metadata: Metadata, threads: int) -> Column:
    """x as a column, if it is of the fit's kind. For two levels, their codes will do."""
    if isinstance(x, list) and x and all(map(is_null, x)):  # These could stand for any kind.
        return array_column(np.full(len(x), np.nan))
    if metadata.x_kind == "dates" and (
        isinstance(x, list | tuple) or (isinstance(x, np.ndarray) and x.dtype.kind == "U")
    ):
        x = [parsed_date(item) for item in x]
    column, found = predictor(x, threads, metadata.levels)
    if not math.prod(column.shape) or not found.x_kind or not metadata.x_kind:
        return column
    kind = "numbers" if column.dtype == bool and not metadata.levels else found.x_kind
    if kind != metadata.x_kind and (kind, metadata.x_kind) != ("numbers", "levels"):
        words = {"levels": "text or categories"}
        raise TypeError(f"this fit's x holds {metadata.x_kind}, but the new x holds {words.get(kind, kind)}")
    if (found.zone is None) != (metadata.zone is None):
        hint = "; for dates in UTC, as crossing gives them, pass pd.to_datetime(x, utc=True)" if metadata.zone else ""
        raise ValueError(f"cannot mix dates with a time zone and dates without one{hint}")
    return column


def _ys(selection: Selection, metadata: Metadata) -> list[Column]:
    ys = [numbers(column, "y") for column in selection.ys if column is not None]
    if ys and selection.names.series != metadata.names.series:
        raise ValueError(f"y must name this fit's series, {metadata.names.series}; found {selection.names.series}")
    return ys


def _grouping(columns: list[Any], threads: int) -> Grouping | None:
    if not columns:
        return None
    first = as_keys(columns[0])
    if len(first.shape) != 1:
        raise ValueError(f"by must have one key for each row, found shape {first.shape}")
    return group([first, *key_values(columns[1:], first.shape[0])], threads)


def _groups(grouping: Grouping, keys: tuple[Labels, ...]) -> NDArray:
    """Each row's position among `keys`, or -1."""
    used, of_code = grouping.occurring(), np.full(grouping.slots, -1)
    of_code[used] = match(grouping.labels(used), keys, grouping.threads)
    return grouping.codes(of_code)


def _layout(shapes: dict[str, Shape], metadata: Metadata) -> Layout:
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


def new_rows(model: Model, x: Any, y: Any, by: Any, data: Any) -> NewRows:
    """The arguments of `predict` or `residuals`, read as `fit` reads them. A single value stands for every row."""
    (_, keys, metadata), threads = model.table, pool.thread_count(None)
    request, singles = _request(metadata, x, y, by, data)
    selection = _select(metadata, request)
    ys, grouping = _ys(selection, metadata), _grouping(selection.keys, threads)
    if x is not None:
        column = _new_x(selection.x, metadata, threads)
    elif grouping and "by" not in singles:
        column = array_column(grouping.positions())
    elif ys and ys[0].shape:
        column = positions(ys[0].shape[min(metadata.axis or 0, len(ys[0].shape) - 1)])
    else:
        raise TypeError("x=None counts the rows of y, and there is none: pass the positions as x")
    shapes = {"x": column.shape} | {f"y{i or ''}": y.shape for i, y in enumerate(ys)}
    shapes |= {"by": (grouping.length,)} if grouping else {}
    shapes = {name: shape for name, shape in shapes.items() if name not in singles}

    if keys and not grouping:  # Without by=, one x is read off every group's line.
        if shapes or ys:
            raise ValueError("this fit has one line per group: say which group each row is in, with by=")
        every = np.arange(model.shape[0])
        return NewRows(model, column, ys, every, _layout({"x": every.shape}, metadata), model.shape, selection)
    layout = _layout(shapes or {"x": (1,)}, metadata)
    groups = _groups(grouping, keys) if grouping else None
    if groups is not None and "by" in singles:
        groups = groups.repeat(layout.shape[0])
    return NewRows(model, column, ys, groups, layout, None if shapes else metadata.series_shape, selection)


def at_new_rows(model: Model, which: int, x: Any, y: Any, by: Any, data: Any, critical: NDArray | None = None) -> Any:
    """One of `evaluate`'s row values in the caller's terms; with each fit's `critical` t, an interval's two ends."""
    values = evaluate_plain(model, which, x, y, critical) if by is None and data is None else None
    if values is not None:
        return values
    rows = new_rows(model, x, y, by, data)
    values = rows.values(which, critical)
    return rows.shaped(values) if critical is None else tuple(map(rows.shaped, values))
