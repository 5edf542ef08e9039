"""Columns that are, or cheaply become, plain NumPy arrays. Anything else gives None, and takes the general way."""

import functools
import sys
from collections.abc import Callable
from typing import Any

import numpy as np

from .libraries import library_of
from .request import Names, name_of
from .tables import column_named


def _of_list(values: list[Any]) -> Any:
    kinds = set(map(type, values))
    if kinds == {int}:
        return array if (array := np.array(values)).dtype.kind == "i" else None
    return np.fromiter(values, np.float64, len(values)) if kinds == {float} else None


def _of_pandas(series: Any) -> Any:
    return series.values if isinstance(series.dtype, np.dtype) else None


def _of_polars(series: Any) -> Any:
    polars = sys.modules["polars"]
    plain = type(series.dtype) in (polars.Float64, polars.Float32, polars.Int64, polars.Int32)
    return series.to_numpy() if plain and series.n_chunks() == 1 and not series.null_count() else None


def _of_arrow(chunked: Any) -> Any:
    types = sys.modules["pyarrow"].types
    plain = chunked.num_chunks == 1 and (types.is_floating(chunked.type) or types.is_integer(chunked.type))
    return chunked.chunk(0).to_numpy() if plain and not chunked.null_count else None


_COLUMNS: dict[tuple[str, str], Callable[[Any], Any]] = {
    ("numpy", "ndarray"): np.asarray,
    ("builtins", "list"): _of_list,
    ("pandas", "Series"): _of_pandas,
    ("polars", "Series"): _of_polars,
    ("pyarrow", "ChunkedArray"): _of_arrow,
}
_TABLES = {("builtins", "dict"), ("pandas", "DataFrame"), ("polars", "DataFrame"), ("pyarrow", "Table")}


@functools.lru_cache(256)
def _identify(kind: type) -> tuple[str, str]:
    return kind.__module__.partition(".")[0], kind.__name__


def plain_pair(x: Any, y: Any, data: Any, longest: int) -> tuple[Any, Any, Names] | None:
    """x and y as arrays, and their names, as `request.select` would give them."""
    if data is None:
        x_name, y_name = name_of(x), name_of(y)
    elif type(x) is type(y) is str and _identify(data.__class__) in _TABLES:
        try:
            x_name, y_name, x, y = x, y, column_named(data, x), column_named(data, y)
        except Exception:  # The general way words the error.
            return None
    else:
        return None
    x_kind, y_kind = _identify(x.__class__), _identify(y.__class__)
    if x_kind != y_kind or x_kind not in _COLUMNS or (x_kind[0] != "numpy" and len(x) > longest):
        return None
    if x_kind[0] == "pandas" and library_of(data) != "pandas" and not x.index.equals(y.index):
        return None
    library = x_kind[0] if x_kind[0] not in ("numpy", "builtins") else None
    names = Names(x_name or "x", y_name or "y", library=library, named=bool(x_name and y_name))
    return _COLUMNS[x_kind](x), _COLUMNS[y_kind](y), names
