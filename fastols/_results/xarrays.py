"""Results as xarray objects, with the indexes and units that the input had."""

import re
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._columns.durations import SECOND
from .._columns.labelled import Coordinate, Dimensions, index_coordinate, same_labels
from .._columns.labels import Labels
from .._columns.libraries import FRAME_LIBRARIES, is_scalar, library_of
from .._columns.options import Options
from .._columns.pairing import Index, indexes_of
from .._columns.resolving import key_arguments
from .._extras import require
from .._keys.grouping import group
from .._reduce.rows import key_values
from .._states.metadata import Metadata
from .._states.table import StateTable
from .frames import status_names, unique_names
from .new_columns import group_positions

Coordinates = dict[str, Coordinate]

# The powers of y's unit and of x's in each field that has a unit.
_POWERS = {
    **dict.fromkeys(("slope", "slope_stderr", "slope_lower", "slope_upper"), (1, -1)),
    **dict.fromkeys(("intercept", "intercept_stderr", "intercept_lower", "intercept_upper"), (1, 0)),
    **dict.fromkeys(("mean_y", "sigma", "fitted", "residual"), (1, 0)),
    **dict.fromkeys(("rss", "syy"), (2, 0)),
    "mean_x": (0, 1),
    "sxx": (0, 2),
    "sxy": (1, 1),
}


def _raised(unit: str, power: int) -> str:
    unit = unit if re.fullmatch(r"[^\W\d]+", unit) else f"({unit})"
    return unit if power == 1 else f"{unit}^{power}"


def units_of(field: str | None, metadata: Metadata, options: Options) -> str | None:
    """A field's unit, such as "K / decade", if the input gave those that it is made of."""
    y_power, x_power = _POWERS.get(field or "", (0, 0))
    x, y = metadata.names.x_units, metadata.names.y_units
    if metadata.predictors and x_power:  # Each has its own.
        return None
    if metadata.x_kind in ("dates", "durations") and (x or y):
        x = (options.per or SECOND).text
    if metadata.x_kind == "levels":
        x_power = 0
    weighted_sum = metadata.weighted and field in ("sigma", "rss", "syy", "sxx", "sxy")  # Weights have a unit too.
    factors = [(unit, power) for unit, power in ((y, y_power), (x, x_power)) if power]
    if weighted_sum or not factors or not all(unit for unit, _ in factors):
        return None
    if len(factors) == 1 and factors[0][1] == 1:
        return factors[0][0]
    return (" / " if x_power < 0 else " ").join(_raised(unit or "", abs(power)) for unit, power in factors)


def pandas_labels(coordinate: Coordinate) -> Any:
    """A coordinate's values, as an Index where NumPy has no dtype for them: zoned dates, intervals and periods."""
    values = coordinate.values
    if not isinstance(values, np.ndarray):  # It is Dask's.
        return values
    pandas = require("pandas", "labelled results")
    if coordinate.zone and values.ndim == 1:
        return pandas.DatetimeIndex(values, tz="UTC").tz_convert(coordinate.zone)
    if values.ndim == 1 and values.size and library_of(values[0]) == "pandas":
        return pandas.Index(values.tolist())
    return values.copy()


def _stacked_index(coordinate: Coordinate, coordinates: Coordinates) -> Any:
    """Levels keep their order of appearance, which is the order that `unstack` gives them."""
    pandas = require("pandas", "labelled results")
    codes, levels = zip(*(pandas.factorize(pandas_labels(coordinates[name])) for name in coordinate.levels))
    return pandas.MultiIndex(levels, codes, names=coordinate.levels)


def _with_coordinates(result: Any, coordinates: Coordinates) -> Any:
    xarray = require("xarray", "to_xarray()")
    stacked = {dim: c for dim, c in coordinates.items() if c.levels and set(c.levels) <= coordinates.keys()}
    in_an_index = {*stacked, *(level for coordinate in stacked.values() for level in coordinate.levels)}
    plain = {n: (c.dims, pandas_labels(c), dict(c.attrs)) for n, c in coordinates.items() if n not in in_an_index}
    result = result.assign_coords(plain)
    for dim, coordinate in stacked.items():
        index = _stacked_index(coordinate, coordinates)
        result = result.assign_coords(xarray.Coordinates.from_pandas_multiindex(index, dim))
        for level in coordinate.levels:
            result[level].attrs.update(coordinates[level].attrs)
    return result


def _own(values: Any) -> Any:
    """xarray changes arrays in place, so it gets a copy of any that a result holds."""
    return values.copy() if isinstance(values, np.ndarray) and not values.flags.writeable else values


def data_array(
    values: Any, dims: tuple[str, ...], coordinates: Coordinates, name: str | None = None, units: str | None = None
) -> Any:
    usable = {key: c for key, c in coordinates.items() if set(c.dims) <= set(dims) and key != name}
    array = require("xarray", "to_xarray()").DataArray(_own(values), dims=dims, attrs={"units": units} if units else {})
    return _with_coordinates(array.rename(name), usable)


def dataset(fields: dict[str, NDArray], table: StateTable, options: Options, taken: Any = ()) -> Any:
    dims, coordinates = field_dimensions(table, max((values.ndim for values in fields.values()), default=0), taken)
    labels = tuple(dict.fromkeys([*dims, *coordinates]))
    name_of = dict(zip(labels, unique_names(labels, fields)))

    def renamed(names: tuple[str, ...]) -> tuple[str, ...]:
        return tuple(name_of[name] for name in names)

    variables = {}
    for name, values in fields.items():
        units = units_of(name, table.metadata, options)
        values = status_names(values) if name == "status" else _own(values)
        variables[name] = renamed(dims[: values.ndim]), values, {"units": units} if units else {}
    coordinates = {
        name_of[n]: c._replace(dims=renamed(c.dims), levels=renamed(c.levels)) for n, c in coordinates.items()
    }
    return _with_coordinates(require("xarray", "to_xarray()").Dataset(variables), coordinates)


def fit_dimensions(table: StateTable, taken: Any = ()) -> tuple[tuple[str, ...], Coordinates]:
    """The dimensions and coordinates of per-fit fields."""
    names = table.metadata.names
    numbered = tuple(f"dim_{i}" for i in range(len(table.metadata.series_shape) - bool(names.series)))
    dimensions = names.dimensions or Dimensions("", numbered, {})
    dims = dimensions.others
    coordinates = dict(dimensions.coordinates)
    if names.series:
        dims = (*dims, "series")
        coordinates["series"] = Coordinate(("series",), np.array(names.series), {})
    if table.keys:  # As in xarray's groupby, "time.month" gives the dimension "month".
        keys = unique_names(tuple(name.removeprefix(f"{dimensions.axis}.") for name in names.keys), {*taken, *dims})
        dims = (keys[0] if len(keys) == 1 else "group", *dims)
        for name, labels in zip(keys, table.keys):
            coordinates[name] = Coordinate(dims[:1], labels.public(), {}, labels.zone)
    return dims, coordinates


def field_dimensions(table: StateTable, rank: int, taken: Any = ()) -> tuple[tuple[str, ...], Coordinates]:
    """The `fit_dimensions`, and then as many of predictors as a field of this rank has."""
    dims, coordinates = fit_dimensions(table, taken)
    names = table.metadata.names
    for dim in unique_names(("predictor", "other_predictor")[: max(rank - len(dims), 0)], {*dims, *coordinates}):
        dims = (*dims, dim)
        coordinates[dim] = Coordinate((dim,), np.array(names.predictors or [names.x]), {})
    return dims, coordinates


def _holds_keys(index: Index, keys: tuple[Labels, ...]) -> bool:
    """Whether an index lists these groups in order. pandas' default one, which `to_frame` has, gives no labels."""
    if type(index).__name__ == "RangeIndex" and (index.start, index.step) == (0, 1):
        return True
    columns = key_arguments(index, None)
    found = group_positions(group(key_values(columns, len(index)), 1), columns, keys)
    return np.array_equal(found, np.arange(len(keys[0].values)))


def _agrees(table: StateTable, index: Index, dims: tuple[str, ...], dim: str, coordinates: Coordinates) -> bool:
    """Whether a frame's labels are the fits' along one of their dimensions."""
    if table.keys and dim == dims[0]:
        return _holds_keys(index, table.keys)
    if dim not in coordinates:
        return True
    is_name_list = table.metadata.names.series and dim == dims[-1]  # Those names are kept as text.
    labels = index_coordinate(dim, [*map(str, index)] if is_name_list else index).values
    return same_labels(labels, coordinates[dim].values)


def in_order_of(table: StateTable, value: Any, name: str, taken: Any, axes: tuple[int, ...] = ()) -> Any:
    """Labelled values for each fit, and along any `axes` of predictors, lined up with the fits. Others are kept."""
    names = table.metadata.names
    has_labels = names.dimensions or names.series or table.keys or axes
    if not has_labels or library_of(value) not in ("xarray", *FRAME_LIBRARIES) or is_scalar(value):
        return value
    shape = (*table.states.shape[:-1], *axes)
    dims, coordinates = field_dimensions(table, len(shape), taken)
    if library_of(value) != "xarray":
        for dim, index in zip(dims[::-1], indexes_of(value)[::-1]):
            if index is not None and not _agrees(table, index, dims, dim, coordinates):
                raise ValueError(
                    f"{name}'s labels differ from the fit's along {dim!r}: align them, or pass .to_numpy()"
                )
        return value
    fits = data_array(np.zeros(shape), dims, coordinates)
    if not set(value.dims) <= set(fits.dims):
        raise ValueError(f"{name} has the dimensions {value.dims}, but the fits have {fits.dims}")
    aligned, _ = require("xarray", "crossing()").align(value, fits, join="exact")
    return aligned.broadcast_like(fits).transpose(*fits.dims)
