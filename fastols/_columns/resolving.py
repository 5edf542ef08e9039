"""Whether an argument is a column, a name or a list of either, and the columns that it stands for."""

import datetime
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from .libraries import is_scalar, library_of
from .pairing import is_dask_frame
from .predictors import (
    NamedColumns,
    are_values,
    check_count,
    matrix_columns,
    mixes_names_and_columns,
    with_listed_names,
)
from .recipes import refuse_recipe
from .request import KeyColumns, Request, default_key_names
from .tables import column_at, column_named, has_column, is_frame, known_names

_LABEL_TYPES = (str, int, float, np.number, datetime.date, datetime.timedelta, tuple)
_MOST_NAMES = 4096  # A longer list of numbers is a column, whatever the table's names are.


class _Named(NamedTuple):
    column: Any
    name: str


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


def resolve(data: Any, argument: Any) -> tuple[Any, str | None]:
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


def resolve_keys(by: Any, data: Any) -> tuple[list[Any], tuple[str, ...]]:
    """The key columns, and their names."""
    found = [key if isinstance(key, _Named) else resolve(data, key) for key in key_arguments(by, data)]
    names = [name or default for (_, name), default in zip(found, default_key_names(len(found)))]
    return [column for column, _ in found], tuple(names)


def resolve_predictors(request: Request, data: Any, splits: bool) -> NamedColumns:
    """The columns of an x that holds several predictors; else none. `splits` lets a frame or a matrix be one."""
    x = with_listed_names(request.x, data)
    found: NamedColumns = []
    if isinstance(x, Mapping) or (is_name_list(x, data) and not are_values(x, data, several=splits)):
        check_count(len(x))
        pairs = x.items() if isinstance(x, Mapping) else zip(x, x)
        found = [(str(name), resolve(data, column)[0]) for name, column in pairs]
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
