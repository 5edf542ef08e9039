"""Results in the caller's library: dataframes through narwhals, and xarray."""

import importlib.util
import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._columns.convert import library_of
from .._columns.labelled import Coordinate, Dimensions
from .._columns.labels import Labels, objects
from .._columns.options import one_of
from .._extras import require
from .._math.finish import STATUSES
from .._states.table import StateTable

_BACKENDS = ("pandas", "polars", "pyarrow")


def status_names(codes: NDArray) -> NDArray:
    return np.array(STATUSES)[codes]


def _unique_names(names: tuple[str, ...], taken: Any) -> list[str]:
    """A key column named like a field, such as "n", must not be overwritten by it."""
    chosen: list[str] = []
    for name in names:
        while name in taken or name in chosen:
            name += "_key"
        chosen.append(name)
    return chosen


def label_columns(table: StateTable, taken: Any, fits: NDArray | None = None) -> dict[str, Labels]:
    """What tells fits apart: keys, coordinates, series. One row for each of `fits`, or for all in C order."""
    shape, names = table.states.shape[:-1], table.metadata.names
    found = [(name, 0, labels) for name, labels in zip(names.keys, table.keys)]
    _, others, coordinates = names.dimensions or Dimensions("", (), {})
    for i, dim in enumerate(others, bool(table.keys)):
        coordinate = coordinates.get(dim)
        found.append((dim, i, Labels(coordinate.values if coordinate else np.arange(shape[i]))))
    if names.series:
        found.append(("series", len(shape) - 1, Labels(objects(names.series))))
    columns = [labels for _, _, labels in found]
    if found and (fits is not None or len(shape) > 1):
        fits = np.arange(math.prod(shape)) if fits is None else fits
        columns = [labels.take(fits // (math.prod(shape[i + 1 :]) or 1) % shape[i]) for _, i, labels in found]
    return dict(zip(_unique_names(tuple(name for name, _, _ in found), taken), columns))


def _frame_dtype(dtype: np.dtype) -> np.dtype:
    """Dataframes take few of NumPy's units of time."""
    if dtype.kind not in "mM" or dtype == "M8[D]":
        return dtype
    unit = np.datetime_data(dtype)[0]
    return np.dtype(f"{dtype.kind}8[{unit if unit in ('us', 'ns') else 'ns' if unit in ('ps', 'fs', 'as') else 'ms'}]")


def _key_series(nw: Any, name: str, labels: Labels, backend: str) -> Any:
    kind, values = labels.values.dtype.kind, labels.public()
    if kind in "iub" and labels.missing is not None:
        if backend == "pandas":
            arrays = require("pandas", "to_frame()").arrays
            nullable = arrays.BooleanArray if kind == "b" else arrays.IntegerArray
            return nw.new_series(name, nullable(labels.values, labels.missing, copy=True), backend=backend)
        dtype = nw.new_series(name, labels.values[:0], backend=backend).dtype
        return nw.new_series(name, values.tolist(), dtype, backend=backend)
    if kind == "O":
        exact = backend == "pandas" and labels.family() == "numbers"  # From a list, it would infer floats.
        dtype = None if labels.family() else nw.String
        series = nw.new_series(name, values.copy() if exact else values.tolist(), dtype, backend=backend)
    else:
        values = values.astype(_frame_dtype(values.dtype), copy=backend == "pandas")
        series = nw.new_series(name, values, backend=backend)
    if kind == "f" and labels.missing is not None:
        return series.fill_nan(None)
    if labels.zone:
        zone = "UTC" if backend == "polars" and labels.zone[0] in "+-" else labels.zone  # It has no fixed offsets.
        return series.dt.replace_time_zone("UTC").dt.convert_time_zone(zone)
    if labels.categories is not None and labels.family() == "text" and backend != "pyarrow":
        return series.cast(nw.Enum(labels.categories.tolist()))
    return series


def backend_name(backend: Any) -> str:
    """A dataframe library that is installed, given its name or module, or None for the first."""
    if backend is None:
        backend = next((name for name in _BACKENDS if importlib.util.find_spec(name)), None)
        if backend is None:
            raise ImportError("to_frame needs pandas, Polars or PyArrow: pip install pandas, or use to_dict()")
    return one_of("backend", getattr(backend, "__name__", backend), _BACKENDS)


def make_frame(keys: dict[str, Labels], fields: dict[str, NDArray], backend: Any, copy: bool = True) -> Any:
    """Polars and Arrow share the fields' memory. pandas frames can be changed, so by default they copy it."""
    import narwhals as nw

    backend = backend_name(backend)
    library = require(backend, f"to_frame(backend={backend!r})")
    columns = {name: _key_series(nw, name, labels, backend).to_native() for name, labels in keys.items()}
    columns |= {name: values.reshape(-1) for name, values in fields.items()}
    if "status" in fields:
        names = nw.new_series("status", list(STATUSES), backend=backend).to_native()
        codes = columns["status"]
        columns["status"] = names.gather(codes) if backend == "polars" else getattr(names, "array", names).take(codes)
    if backend == "pandas":
        return library.DataFrame(columns, copy=copy)
    return nw.from_dict(columns, backend=backend).to_native()


def data_array(values: Any, dims: tuple[str, ...], coordinates: dict[str, Coordinate], name: str | None = None) -> Any:
    usable = {key: tuple(c) for key, c in coordinates.items() if set(c.dims) <= set(dims) and key != name}
    return require("xarray", "to_xarray()").DataArray(values, usable, dims, name)


def dataset(fields: dict[str, NDArray], dims: tuple[str, ...], coordinates: dict[str, Coordinate]) -> Any:
    labels = tuple(dict.fromkeys([*dims, *coordinates]))
    name_of = dict(zip(labels, _unique_names(labels, fields)))
    variables = {n: ([name_of[d] for d in dims], status_names(v) if n == "status" else v) for n, v in fields.items()}
    renamed = {name_of[n]: ([name_of[d] for d in c.dims], c.values, c.attrs) for n, c in coordinates.items()}
    return require("xarray", "to_xarray()").Dataset(variables, renamed)


def fit_dimensions(table: StateTable, taken: Any = ()) -> tuple[tuple[str, ...], dict[str, Coordinate]]:
    """The dimensions and coordinates of per-fit fields."""
    names = table.metadata.names
    numbered = tuple(f"dim_{i}" for i in range(len(table.metadata.series_shape) - bool(names.series)))
    axis, dims, coordinates = names.dimensions or Dimensions("", numbered, {})
    coordinates = dict(coordinates)
    if names.series:
        dims, coordinates["series"] = (*dims, "series"), Coordinate(("series",), np.array(names.series), {})
    if table.keys:  # As in xarray's groupby, "time.month" gives the dimension "month".
        keys = _unique_names(tuple(name.removeprefix(f"{axis}.") for name in names.keys), {*taken, *dims})
        dims = (keys[0] if len(keys) == 1 else "group", *dims)
        coordinates |= {name: Coordinate(dims[:1], labels.public(), {}) for name, labels in zip(keys, table.keys)}
    return dims, coordinates


def in_order_of(table: StateTable, value: Any, taken: Any) -> Any:
    """A DataArray of values for each fit, lined up with the fits by label. Anything else is left as it is."""
    if library_of(value) != "xarray" or not table.metadata.names.dimensions:
        return value
    fits = data_array(np.broadcast_to(0.0, table.states.shape[:-1]), *fit_dimensions(table, taken))
    if not set(value.dims) <= set(fits.dims):
        raise ValueError(f"y has the dimensions {value.dims}, but the fits have {fits.dims}")
    return (
        require("xarray", "crossing()").align(value, fits, join="exact")[0].broadcast_like(fits).transpose(*fits.dims)
    )
