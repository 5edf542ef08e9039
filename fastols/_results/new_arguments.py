"""The arguments of `predict` and its kin, as a selection of columns whose labels agree with the fit's."""

import itertools
from typing import Any

from .._columns.labels import common_family
from .._columns.libraries import is_scalar, library_of
from .._columns.pairing import rank_of
from .._columns.predictors import takes_one
from .._columns.request import Names, Request, Selection, with_table
from .._columns.scalars import parsed_date, typed, unwrapped_scalar
from .._columns.selecting import select
from .._columns.tables import is_table, known_names
from .._states.metadata import Metadata
from .several.new_predictors import by_predictor


def _is_labelled(value: Any) -> bool:
    return library_of(value) == "xarray" and len(getattr(value, "dims", ())) > 0


def _is_single(argument: Any, fitted_name: str, table: Any) -> bool:
    """Whether an argument is one value: neither a column, nor the name of one."""
    if argument is None or not is_scalar(argument):
        return False
    return table is None or not (isinstance(argument, str) or str(argument) == fitted_name)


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
    return [unwrapped_scalar(key)]


def _table_of(names: Names, xs: dict[str, Any], y: Any, data: Any) -> Any:
    """Where names are looked up: in `data`, or else among the coordinates of a labelled array."""
    if data is not None:
        return data
    arrays = [y, *xs.values()] if names.xarray_dimensions else [y]
    return next(filter(_is_labelled, arrays), None)


def _single_keys(metadata: Metadata, by: Any, data: Any, table: Any) -> tuple[list[Any], ...] | None:
    """If `by` is one group's key, its parts as columns of one row. None if it holds columns or their names."""
    key_names = metadata.names.keys
    parts = list(by) if isinstance(by, tuple) and len(key_names) > 1 else [by]
    names_a_coordinate = table is not None and any(isinstance(part, str) and part in key_names for part in parts)
    if by is None or data is not None or names_a_coordinate or not all(map(is_scalar, parts)):
        return None
    return tuple(map(_single_key, parts, itertools.cycle(metadata.key_families)))


def _request(metadata: Metadata, x: Any, y: Any, by: Any, data: Any) -> tuple[Request, set[str]]:
    """The arguments with each single value as a column of one row, and which of "x", "y" and "by" those are."""
    names = metadata.names
    if by is not None and not names.keys:
        raise ValueError("this fit has no groups, so it takes no by=")
    if library_of(y) == "xarray" and hasattr(type(y), "data_vars"):  # A Dataset is the table, and names the series.
        _, y, data, *_ = with_table(Request(x, y, data))
    if y is None and data is None and names.dimensions and _is_one_for_each_fit(x, names):
        axis = names.dimensions.axis
        return Request(x.compute().drop_vars(axis, errors="ignore").expand_dims(axis), None), {"x"}

    xs = by_predictor(x, y, data, names.predictors) if names.predictors else {names.x: x}
    table = _table_of(names, xs, y, data)
    singles = set()
    for role, (name, value) in zip(names.x_roles, xs.items()):
        if _is_single(value, name, table):
            xs[name] = [unwrapped_scalar(value)]
            singles.add(role)
    if _is_single(y, names.y, table):
        y = [unwrapped_scalar(y)]
        singles.add("y")
    if key := _single_keys(metadata, by, data, table):
        by = key
        singles.add("by")
    elif by is None and names.keys and table is not None and (data is not None or names.xarray_dimensions):
        by = _key_names(names, table)
    return Request(xs if names.predictors else xs[names.x], y, table, by), singles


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
