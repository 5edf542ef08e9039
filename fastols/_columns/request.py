"""What a call asks for: its columns picked out of `data`, checked against each other, and named."""

import datetime
import os
import sys
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

import numpy as np

from .._wording import option
from .labelled import Dimensions, check_aligned, frame_dimensions, has_dimensions, strip_labels
from .libraries import FRAME_LIBRARIES, is_lazy, is_scalar, library_of
from .pairing import LABELLED_LIBRARIES, AxisLabels, holds_times, is_dask_frame, rank_of, shared_labels
from .predictors import (
    NamedColumns,
    Predictors,
    check_count,
    is_wide,
    matrix_columns,
    mixes_names_and_columns,
    with_listed_names,
)
from .recipes import refuse_recipe
from .tables import column_at, column_named, has_column, is_frame, is_table, known_names

_LABEL_TYPES = (str, int, float, np.number, datetime.date, datetime.timedelta, tuple)
_MOST_NAMES = 4096  # A longer list of numbers is a column, whatever the table's names are.


class Request(NamedTuple):
    """The arguments that say which rows to fit, as the user gave them."""

    x: Any
    y: Any
    data: Any = None
    by: Any = None
    axis: Any = None
    weights: Any = None
    on: Any = None
    weights_role: str = "weights"  # Their parameter's name, for messages.

    def with_counts(self, counts: Any) -> "Request":
        """Counts travel as a request's weights, with `Options.counted` set."""
        if counts is None:
            return self
        if self.weights is not None:
            raise ValueError(
                f"give {option('weights')} for precisions or {option('counts')} for repeated rows, not both"
            )
        return self._replace(weights=counts, weights_role="counts")


class Names(NamedTuple):
    """What results need in order to answer in the caller's terms."""

    x: str = "x"
    y: str = "y"
    keys: tuple[str, ...] = ()
    series: tuple[str, ...] | None = None  # For a list of names as y.
    library: str | None = None
    dimensions: Dimensions | None = None  # For xarray input, and for the columns of a frame.
    named: bool = False  # Whether x and y came with their names.
    x_units: str | None = None  # From xarray's attributes.
    y_units: str | None = None
    predictors: tuple[str, ...] = ()  # For several. `x` is then their sum, as a formula has it.
    predictor_units: tuple[str | None, ...] = ()

    @property
    def xarray_dimensions(self) -> Dimensions | None:
        """The dimensions, if results are to be DataArrays."""
        return self.dimensions if self.dimensions and self.dimensions.from_xarray else None

    @property
    def x_roles(self) -> list[str]:
        """The words for each predictor's column in messages."""
        return [f"x {name!r}" for name in self.predictors] or ["x"]

    def swaps(self, other: "Names") -> bool:
        """Whether one's x is the other's y, and the reverse."""
        return self.named and other.named and self.x != self.y and (self.x, self.y) == (other.y, other.x)


class Selection(NamedTuple):
    """A request's columns, each still in the user's own kind of array."""

    x: Any  # Several are `Predictors`.
    ys: list[Any]
    keys: list[Any]
    axis: int | None
    weights: Any
    on: Any
    names: Names
    labels: AxisLabels = {}
    key_roles: tuple[str, ...] = ()  # For messages: the parameter that each key column came in, such as "by".

    @property
    def xs(self) -> tuple[Any, ...]:
        return self.x.columns if isinstance(self.x, Predictors) else (self.x,)


class KeyColumns(list):
    """A `by` that is known to list key columns, or their names, and not to be one column of keys.

    Its last columns may have come in other parameters, such as "absorb". Those are its `roles`.
    """

    def __init__(self, columns: Iterable[Any] = (), roles: Iterable[str] = ()) -> None:
        super().__init__(columns)
        self.roles = tuple(roles)


class _Named(NamedTuple):
    column: Any
    name: str


def listed(names: Any) -> list[Any]:
    """`by` or `y` as a list of its names or columns."""
    return [] if names is None else list(names) if isinstance(names, list | tuple) else [names]


def listed_predictors(x: Any) -> list[Any]:
    """x as a list of its names or columns."""
    return list(x.values()) if isinstance(x, Mapping) else listed(x)


def column_names(request: Request) -> list[str]:
    """The distinct columns that a request uses, for sources that can only be read by name."""
    used = [*listed_predictors(request.x), *listed(request.y), *listed(request.by), *listed(request.weights)]
    if not all(isinstance(name, str) for name in used):
        raise TypeError("with this kind of data, x, y, by, weights and the like must be column names")
    return list(dict.fromkeys(used))


def name_of(column: Any) -> str | None:
    """A Dask array's `name` is only the key of its tasks."""
    if is_frame(column):
        return str(known_names(column)[0]) if column.shape[1] == 1 else None
    name = getattr(column, "name", None)
    is_name = isinstance(name, str) and (library_of(column) != "dask" or is_dask_frame(column))
    return name if is_name and name else None


def _may_be_name(value: Any) -> bool:
    """pandas takes all of these as column names, and its own periods and intervals too."""
    return isinstance(value, _LABEL_TYPES) or (library_of(value) == "pandas" and is_scalar(value))


def _is_name(argument: Any, data: Any) -> bool:
    if data is None:
        return False
    return isinstance(argument, str | int) or (_may_be_name(argument) and has_column(data, argument))


def _resolve(data: Any, argument: Any) -> tuple[Any, str | None]:
    """A column, and its name if it has one."""
    if argument is None or type(argument) is np.ndarray:
        return argument, None
    if _is_name(argument, data):
        return column_named(data, argument), str(argument)
    if isinstance(argument, str):
        raise ValueError(f"{argument!r} names a column, so pass the table as data=")
    refuse_recipe(argument)
    column = argument.to_native() if library_of(argument) == "narwhals" else argument
    return column, name_of(column)


def is_name_list(argument: Any, data: Any) -> bool:
    if not isinstance(argument, list | tuple) or data is None or not argument or _is_name(argument, data):
        return False
    if all(isinstance(name, str) for name in argument):
        return True
    if len(argument) >= _MOST_NAMES or not all(map(_may_be_name, argument)):
        return False
    return all(has_column(data, name) for name in argument)


def key_arguments(by: Any, data: Any) -> list[Any]:
    """Each key column in `by`, or its name."""
    if by is None or isinstance(by, KeyColumns):
        return list(by or ())
    if isinstance(by, list | tuple) and not by and data is not None:
        raise ValueError("by is empty: name at least one key column, or leave it out")
    if is_frame(by) and by.shape[1]:
        return [_Named(column_at(by, i), str(name)) for i, name in enumerate(known_names(by))]
    if library_of(by) == "pandas" and hasattr(type(by), "levels"):  # A MultiIndex.
        return [by.get_level_values(level) for level in range(by.nlevels)]
    if not isinstance(by, list | tuple) or not by or _is_name(by, data):
        return [by]
    # Without data, a list is one column, unless its items are columns themselves.
    several = not (is_scalar(by[0]) and is_scalar(by[-1]))
    several = several or any(type(key).__name__.endswith(("Grouper", "Expr")) for key in by[:8])
    return list(by) if several or is_name_list(by, data) else [by]


def default_key_names(count: int) -> tuple[str, ...]:
    return ("key",) if count == 1 else tuple(f"key_{i}" for i in range(count))


def _keys(by: Any, data: Any) -> tuple[list[Any], tuple[str, ...]]:
    """The key columns, and their names."""
    found = [key if isinstance(key, _Named) else _resolve(data, key) for key in key_arguments(by, data)]
    names = [name or default for (_, name), default in zip(found, default_key_names(len(found)))]
    return [column for column, _ in found], tuple(names)


def _predictors(request: Request, data: Any, splits: bool) -> NamedColumns:
    """The columns of an x that holds several predictors; else none. `splits` lets a frame or a matrix be one."""
    x = with_listed_names(request.x, data)
    found: NamedColumns = []
    if isinstance(x, Mapping) or is_name_list(x, data):
        check_count(len(x))
        pairs = x.items() if isinstance(x, Mapping) else zip(x, x)
        found = [(str(name), _resolve(data, column)[0]) for name, column in pairs]
    elif isinstance(x, list | tuple) and not x and data is not None:
        check_count(0)
    elif isinstance(x, list | tuple) and data is not None and mixes_names_and_columns(x):
        raise ValueError("x mixes names and columns: pass a dict, as in {'a': 'a', 'b': column}")
    elif splits and request.axis is None and not _is_name(x, data):
        found = matrix_columns(x.to_native() if library_of(x) == "narwhals" else x, request.y) or []
    names = [name for name, _ in found]
    for name, column in found:
        if names.count(name) > 1:
            raise ValueError(f"more than one predictor is named {name!r}")
        if column is None:
            raise ValueError(f"the predictor {name!r} is None: pass the rows' positions, as in np.arange(len(y))")
    return found


def with_table(request: Request) -> Request:
    """An xarray object as y is a table too: its coordinates can be named, and a Dataset's variables are its series."""
    if library_of(request.y) != "xarray" or not is_table(request.y):
        return request
    if not hasattr(type(request.y), "data_vars"):
        return request if request.data is not None else request._replace(data=request.y)
    if request.data is not None or not request.y.data_vars:
        raise ValueError("a Dataset as y needs at least one variable, and takes the place of data=")
    return request._replace(data=request.y, y=list(request.y.data_vars))


def _checked_table(data: Any) -> Any:
    if data is None or is_table(data):
        return data
    kind = f"{library_of(data)} {type(data).__name__}".removeprefix("builtins ")
    kind = "path" if isinstance(data, str | os.PathLike) else kind
    raise TypeError(f"data must be a table in memory here, but found a {kind}: read, collect or compute it first")


def columns_of(selection: Selection) -> list[Any]:
    return [*selection.xs, selection.weights, selection.on, *selection.ys, *selection.keys]


def with_columns(selection: Selection, columns: list[Any]) -> Selection:
    predictors = len(selection.xs)
    x = Predictors(tuple(columns[:predictors])) if isinstance(selection.x, Predictors) else columns[0]
    weights, on, *rest = columns[predictors:]
    count = len(selection.ys)
    return selection._replace(x=x, weights=weights, on=on, ys=rest[:count], keys=rest[count:])


def _computed(selection: Selection) -> Selection:
    """With Dask's columns in memory, from one pass over what they share."""
    columns = columns_of(selection)
    lazy = [i for i, column in enumerate(columns) if is_lazy(column)]
    if lazy:
        for i, column in zip(lazy, sys.modules["dask"].compute(*(columns[i] for i in lazy))):
            columns[i] = column
    return with_columns(selection, columns)


def _units(columns: list[Any]) -> str | None:
    """The `units` attribute of xarray columns, if all have the same."""
    units = {column.attrs.get("units") if library_of(column) == "xarray" else None for column in columns}
    (only, *others) = units
    return only if isinstance(only, str) and not others else None


def _without_xarray(selection: Selection, aligned: bool) -> Selection:
    """The columns are known to be `aligned` if one xarray object holds them all."""
    columns = columns_of(selection)
    names = selection.names._replace(x_units=_units([selection.x]), y_units=_units(selection.ys))
    if names.predictors:
        names = names._replace(predictor_units=tuple(_units([x]) for x in selection.xs))
    if not has_dimensions(columns):
        return selection._replace(names=names)
    if not aligned:
        check_aligned(columns)
    columns, axis, dimensions, labels = strip_labels(columns, [*selection.ys, *columns], selection.axis)
    if selection.x is None and (name := dimensions.axis_coordinate()):
        raise ValueError(
            f"x=None counts positions, but {dimensions.axis!r} has a coordinate: pass it, as in fit(y[{name!r}], y)"
        )
    selection = with_columns(selection, columns)
    return selection._replace(axis=axis, names=names._replace(dimensions=dimensions), labels=labels)


def _paired(selection: Selection, weights_role: str) -> Selection:
    """With the labels that its columns share, once those are seen to agree."""
    x, ys, keys, axis, weights, on, names, known, key_roles = selection
    if axis is None and any(map(is_wide, ys)):
        axis = 0
    rank = max(1, *map(rank_of, [*ys, *selection.xs, weights]))
    if not -rank <= (axis or 0) < rank:  # That is refused with the shapes.
        return selection
    position = (axis or 0) % rank
    xs = zip(names.x_roles, selection.xs)
    roles = [*(("y", y) for y in ys), *xs, (weights_role, weights), ("on", on), *zip(key_roles, keys)]
    labels = shared_labels(roles, position, rank, known)
    if x is None and position in labels and holds_times(labels[position]):
        raise ValueError(
            "x=None counts rows, but y has a date index along them: pass its dates as x, as in fit(y.index, y), or "
            "y.index.get_level_values(level) for a MultiIndex, or pd.to_datetime(y.columns) with axis=1"
        )
    if axis is not None and not names.dimensions:
        longest = _longest_axes([*ys, *selection.xs, weights], rank)
        series = {at: index for at, index in labels.items() if len(index) > 1 or longest[at] == 1}
        dimensions = frame_dimensions(series, position, rank, "column" if names.series else "series")
        names = names._replace(dimensions=dimensions)
    return selection._replace(axis=axis, names=names, labels=labels)


def _longest_axes(columns: list[Any], rank: int) -> list[int]:
    """The inputs' common length along each axis, as far as those of two or more dimensions show it."""
    longest = [1] * rank
    for column in columns:
        if rank_of(column) > 1:
            shape = (2, len(column.columns)) if is_dask_frame(column) else np.shape(column)
            for at, length in enumerate(shape, rank - len(shape)):
                longest[at] = max(longest[at], length)
    return longest


def select(request: Request, lazy: bool = False, splits: bool = True) -> Selection:
    """Dask's columns are computed, unless they are to stay `lazy`.

    Unless it `splits`, a frame or a matrix as x is one predictor even without an axis.
    """
    request = with_table(request)
    data = _checked_table(request.data)
    predictors = dict(_predictors(request, data, splits))
    x, x_name = (
        (Predictors(tuple(predictors.values())), " + ".join(predictors)) if predictors else _resolve(data, request.x)
    )
    several = is_name_list(request.y, data)
    ys, y_names = zip(*(_resolve(data, y) for y in (request.y if several else [request.y])))
    keys, key_names = _keys(request.by, data)
    weights, _ = _resolve(data, request.weights)
    on, _ = _resolve(data, request.on)
    libraries = [
        library_of(value) for value in (data, *ys, *keys, x, *predictors.values(), weights, on) if value is not None
    ]
    names = Names(
        x=x_name or "x",
        y="y" if several else y_names[0] or "y",
        keys=key_names,
        series=y_names if several else None,
        library=next((library for library in libraries if library in FRAME_LIBRARIES), None),
        named=bool(x_name and y_names[0] and not several and not predictors),
        predictors=tuple(predictors),
        predictor_units=(None,) * len(predictors),
    )
    other_roles = request.by.roles if isinstance(request.by, KeyColumns) else ()
    key_roles = ("by",) * (len(keys) - len(other_roles)) + other_roles
    selection = Selection(x, list(ys), keys, request.axis, weights, on, names, key_roles=key_roles)
    is_labelled = not LABELLED_LIBRARIES.isdisjoint(libraries)
    if is_labelled and not lazy and "dask" in sys.modules:
        selection = _computed(selection)
    if "xarray" in libraries:
        arguments = (request.x, request.y, request.by, request.weights, request.on)
        all_named = all(argument is None or isinstance(argument, str) for argument in arguments)
        selection = _without_xarray(selection, aligned=all_named and library_of(data) == "xarray")
    axis = selection.axis
    if axis is not None and (isinstance(axis, bool) or not hasattr(axis, "__index__")):
        raise ValueError(f"axis must be an integer, or a dimension's name for xarray input; found {axis!r}")
    return _paired(selection, request.weights_role) if is_labelled else selection
