"""Results as a dataframe of the caller's library, through narwhals."""

import functools
import importlib.util
import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._columns.labelled import Dimensions
from .._columns.labels import Labels, family_of, objects
from .._columns.libraries import library_of
from .._columns.options import one_of
from .._extras import require
from .._math.finish import STATUSES
from .._states.table import StateTable

_FEW_FITS = 4096  # Benchmark: "small: 2,000 rows, 50 keys, pandas to a frame of every field".
_BACKENDS = ("pandas", "polars", "pyarrow")


def status_names(codes: NDArray) -> NDArray:
    return np.array(STATUSES)[codes]


def unique_names(names: tuple[str, ...], taken: Any) -> list[str]:
    """A key column named like a field, such as "n", must not be overwritten by it."""
    chosen: list[str] = []
    for name in names:
        while name in taken or name in chosen:
            name += "_key"
        chosen.append(name)
    return chosen


def label_columns(table: StateTable, taken: Any, fits: NDArray | None = None) -> dict[str, Labels]:
    """What tells fits apart: keys, coordinates, series. One row for each of `fits`, or for all in C order."""
    shape = table.states.shape[:-1]
    names = table.metadata.names
    found = [(name, 0, labels) for name, labels in zip(names.keys, table.keys)]
    dimensions = names.dimensions or Dimensions("", (), {})
    for i, dim in enumerate(dimensions.others, bool(table.keys)):
        index = dimensions.coordinates.get(dim)
        if index is None:
            found.append((dim, i, Labels(np.arange(shape[i]))))
        else:
            parts = {name: dimensions.coordinates[name] for name in index.levels or [dim]}
            found += [(name, i, Labels(part.values, None, part.zone)) for name, part in parts.items()]
    if names.series:
        found.append(("series", len(shape) - 1, Labels(objects(names.series))))
    columns = [labels for _, _, labels in found]
    if found and (fits is not None or len(shape) > 1):
        fits = np.arange(math.prod(shape)) if fits is None else fits
        columns = [labels.take(fits // (math.prod(shape[i + 1 :]) or 1) % shape[i]) for _, i, labels in found]
    return dict(zip(unique_names(tuple(name for name, _, _ in found), taken), columns))


def _frame_dtype(dtype: np.dtype) -> np.dtype:
    """Dataframes take few of NumPy's units of time."""
    if dtype.kind not in "mM" or dtype == "M8[D]":
        return dtype
    unit = np.datetime_data(dtype)[0]
    return np.dtype(f"{dtype.kind}8[{unit if unit in ('us', 'ns') else 'ns' if unit in ('ps', 'fs', 'as') else 'ms'}]")


def _has_a_type(labels: Labels, name: str) -> bool:
    """Whether all three libraries have a type for these objects. Only a frame's labels may mix types."""
    if name == "series" and len({family_of(kind) for kind in set(map(type, labels.values))}) > 1:
        return False
    is_period = len(labels.values) and library_of(labels.values[0]) == "pandas"
    return labels.family() in (None, "text", "bytes", "numbers", "dates", "time") and not is_period


def _key_series(nw: Any, name: str, labels: Labels, backend: str) -> Any:
    kind = labels.values.dtype.kind
    values = labels.public()
    if kind in "iub" and labels.missing is not None:
        if backend == "pandas":
            arrays = require("pandas", "to_frame()").arrays
            nullable = arrays.BooleanArray if kind == "b" else arrays.IntegerArray
            return nw.new_series(name, nullable(labels.values, labels.missing, copy=True), backend=backend)
        dtype = nw.new_series(name, labels.values[:0], backend=backend).dtype
        return nw.new_series(name, values.tolist(), dtype, backend=backend)
    if kind == "O" and not _has_a_type(labels, name):
        if backend == "pandas":
            return nw.from_native(require("pandas", "to_frame()").Series(values.tolist(), name=name), series_only=True)
        return nw.new_series(name, [None if key is None else str(key) for key in values], nw.String, backend=backend)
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
    backend = backend_name(backend)
    library = require(backend, f"to_frame(backend={backend!r})")
    columns = {name: _key_column(name, labels, backend) for name, labels in keys.items()}
    for name, values in fields.items():
        columns[name] = values.flatten() if copy and backend == "pandas" else values.reshape(-1)
    if "status" in fields:
        columns["status"] = _status_column(columns["status"], backend)
    return _pandas_frame(library, columns) if backend == "pandas" else _with_nulls(library, columns)


@functools.cache
def _statuses(backend: str) -> Any:
    names = require("narwhals", "to_frame()").new_series("status", list(STATUSES), backend=backend).to_native()
    return getattr(names, "array", names)


@functools.lru_cache(16)
def _all_ok(count: int) -> Any:
    return _statuses("pandas").take(np.zeros(count, np.intp))


def _status_column(codes: NDArray, backend: str) -> Any:
    if backend == "pandas" and len(codes) <= _FEW_FITS and not codes.any():  # Its `take` costs more than these fits.
        return _all_ok(len(codes)).copy()
    return _statuses(backend).gather(codes) if backend == "polars" else _statuses(backend).take(codes)


def _key_column(name: str, labels: Labels, backend: str) -> Any:
    if labels.values.dtype.kind in "iub" and labels.missing is None:  # Every library takes these as they are.
        return labels.values.copy()
    return _key_series(require("narwhals", "to_frame()"), name, labels, backend).to_native()


@functools.lru_cache(64)
def _column_index(names: tuple[str, ...]) -> Any:
    return require("pandas", "to_frame()").Index(names)


def _pandas_frame(pandas: Any, columns: dict[str, Any]) -> Any:
    """It takes the columns over. pandas 3 can be handed blocks, which for a few fits is ten times as fast."""
    if not columns or pandas.__version__.startswith("2."):
        return pandas.DataFrame(columns, copy=False)
    blocks = []
    for position, column in zip(np.arange(len(columns))[:, None], columns.values()):
        if isinstance(column, pandas.Series):
            column = column.to_numpy(copy=True) if isinstance(column.dtype, np.dtype) else column.array
        blocks.append((column[None] if isinstance(column, np.ndarray) else column, position))
    create = require("pandas.api.internals", "to_frame()").create_dataframe_from_blocks
    return create(blocks, pandas.RangeIndex(len(column)), _column_index(tuple(columns)).view())


def wide_frame(field: str, values: NDArray, index: Any, columns: Any, backend: Any) -> Any:
    """One field, with a frame's column for each of its own. Only pandas has an index."""
    backend = backend_name(backend)
    library = require(backend, f"to_wide(backend={backend!r})")
    values = status_names(values) if field == "status" else values
    if backend == "pandas":
        return library.DataFrame(values, index, columns, copy=True)
    names = unique_names(tuple(map(str, columns)), ())
    return _with_nulls(library, dict(zip(names, values.T)))


def _with_nulls(library: Any, columns: dict[str, Any]) -> Any:
    """A frame of Polars or PyArrow. To them NaN is a value, so a field without an answer is null."""
    if library.__name__ == "polars":
        return library.DataFrame(columns, nan_to_null=True)
    arrays = {n: library.array(c, from_pandas=True) if isinstance(c, np.ndarray) else c for n, c in columns.items()}
    return library.table(arrays)
