"""A call's columns as plain NumPy arrays, where that is cheap, and their signature: all but their values."""

import functools
import sys
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy import ndarray

from .._columns.polars_columns import large_enum
from .._columns.reading import CHUNK
from .._columns.tables import known_names
from .._math.factor import MOST_PREDICTORS

MOST_VALUES = 1 << 18  # From here on threads pay, and the general path's own time is a small share.
_MOST_WITH_NULLS = 1 << 16  # Then the copy costs as much as that path. Benchmark: "100,000 rows: one fit, 5% null".

Arrays = tuple[Any, ...]  # x, y, the weights and the keys, each an array or None.
Signature = tuple[Any, ...]
# A signature, the arrays, and the index of any pandas Series among them.
PlainCall = tuple[Signature, Arrays, Any]


def _of_list(values: list[Any]) -> Any:
    kinds = set(map(type, values)) if len(values) <= MOST_VALUES else None
    if kinds == {int}:
        return array if (array := np.array(values)).dtype.kind == "i" else None
    return np.fromiter(values, np.float64, len(values)) if kinds == {float} else None


def _of_pandas(series: Any) -> Any:
    return series.values if isinstance(series.dtype, np.dtype) else None


def _of_polars(series: Any) -> Any:
    """Chunks are joined, and null floats become NaN, in a copy. Integers with nulls would lose digits."""
    if len(series) > MOST_VALUES or large_enum(series):
        return None
    polars = sys.modules["polars"]
    kind = type(series.dtype)
    is_float = kind in (polars.Float64, polars.Float32)
    if series.null_count():
        return series.to_numpy() if is_float and len(series) <= _MOST_WITH_NULLS else None
    is_plain = is_float or kind in (polars.Int64, polars.Int32)
    return series.to_numpy() if is_plain else None


def _of_arrow(chunked: Any) -> Any:
    if len(chunked) > MOST_VALUES:
        return None
    types = sys.modules["pyarrow"].types
    kind = chunked.type
    if chunked.null_count:
        is_plain = types.is_floating(kind) and len(chunked) <= _MOST_WITH_NULLS
    else:
        is_plain = types.is_floating(kind) or types.is_integer(kind)
    if is_plain and chunked.num_chunks == 1:
        return chunked.chunk(0).to_numpy(zero_copy_only=False)
    return chunked.to_numpy() if is_plain else None


def _in_pandas(frame: Any, name: str) -> Any:
    """Making the Series would take ten times as long as fitting a hundred rows."""
    position = frame.columns.get_loc(name)
    return frame._get_column_array(position) if type(position) is int else None


def _in_arrow(table: Any, name: str) -> Any:
    return None if table.schema.field(name).metadata else _of_arrow(table.column(name))  # It may name an extension.


_COLUMNS: dict[tuple[str, str], Callable[[Any], Any]] = {
    ("numpy", "ndarray"): np.asarray,
    ("builtins", "list"): _of_list,
    ("pandas", "Series"): _of_pandas,
    ("polars", "Series"): _of_polars,
    ("pyarrow", "ChunkedArray"): _of_arrow,
}
_FRAMES: dict[tuple[str, str], Callable[[Any, str], Any]] = {
    ("pandas", "DataFrame"): _in_pandas,
    ("polars", "DataFrame"): lambda frame, name: _of_polars(frame[name]),
    ("pyarrow", "Table"): _in_arrow,
}


@functools.lru_cache(256)
def _identify(kind: type) -> tuple[str, str]:
    return kind.__module__.partition(".")[0], kind.__name__


def of_arrays(arrays: Arrays, names: Signature, index: Any) -> PlainCall | None:
    signature = names
    for array in arrays:
        if array is None:
            signature += (None,)
        elif type(array) is not ndarray or array.size > MOST_VALUES:
            return None
        elif array.ndim == 1:  # A prepared call can take any stride, and some take any length.
            signature += (array.dtype,)
        else:
            signature += ((array.dtype, array.shape, array.strides),)
    # Rows may only be counted if their labels are no dates, and that depends on the labels' values.
    counts_labelled_rows = arrays[0] is None and index is not None and type(index).__name__ != "RangeIndex"
    return None if counts_labelled_rows or arrays[1] is None else (signature, arrays, index)


def _of_frame(frame: Any, names: Signature) -> PlainCall | None:
    library, _ = kind = _identify(frame.__class__)
    if kind not in _FRAMES:
        return None
    arrays = []
    for name in names:
        try:
            array = _FRAMES[kind](frame, name) if type(name) is str else None
        except Exception:  # Each library has its own error for an unknown name. The general path words ours.
            return None
        if array is None and name is not None:
            return None
        arrays.append(array)
    return of_arrays(tuple(arrays), (library, *names), frame.index if library == "pandas" else None)


def _of_columns(columns: Signature, names: Signature) -> PlainCall | None:
    arrays = []
    index = None
    for column in columns:
        array = None
        if column is not None:
            library, _ = kind = _identify(column.__class__)
            array = _COLUMNS[kind](column) if kind in _COLUMNS else None
            if array is None:
                return None
            name = getattr(column, "name", None)
            names += (library, name if type(name) is str else None)
            if library == "pandas" and column.index is not index:
                if index is not None and not column.index.equals(index):
                    return None
                index = column.index if index is None else index
        arrays.append(array)
    return of_arrays(tuple(arrays), names, index)


def _of_names(data: Any, names: Signature) -> PlainCall | None:
    if type(data) is not dict:
        return _of_frame(data, names)
    for name in names:
        if name is not None and (type(name) is not str or data.get(name) is None):
            return None
    return _of_columns(tuple([None if name is None else data[name] for name in names]), names)


def plain_call(x: Any, y: Any, weights: Any, by: Any, data: Any) -> PlainCall | None:
    """None unless every column is plain and small."""
    if data is None:
        columns = (x, y, weights, by)
        return (type(y) is ndarray and of_arrays(columns, (), None)) or _of_columns(columns, ())
    return _of_names(data, (x, y, weights, by[0] if type(by) is list and len(by) == 1 else by))


def _are_names(names: Any) -> bool:
    return 1 < len(names) <= MOST_PREDICTORS and all(type(name) is str for name in names)


def _of_predictors(x: Any, y: Any, data: Any) -> PlainCall | None:
    """Its arrays are each predictor, and then y."""
    if data is not None:
        return _of_names(data, (*x, y)) if type(x) is list and _are_names(x) else None
    if type(x) is dict:
        return _of_columns((*x.values(), y), tuple(x)) if _are_names(x) else None
    if _identify(x.__class__) not in _FRAMES or not _are_names(names := tuple(known_names(x))):
        return None
    of_frame = _of_frame(x, names)
    if of_frame is None:
        return None
    signature, xs, index = of_frame
    call = _of_columns((*xs, y), signature)
    y_index = call and call[2]
    return call if index is None or y_index is None or index.equals(y_index) else None


def matrix_call(x: Any, y: Any, data: Any) -> PlainCall | None:
    """A call with named predictors, as one with a matrix of them. None unless they are short, and of one dtype."""
    call = _of_predictors(x, y, data)
    if call is None or any(array is None or array.ndim != 1 or len(array) > CHUNK for array in call[1]):
        return None
    signature, (*xs, y), _ = call
    if len({(array.dtype, len(array)) for array in xs}) > 1 or xs[0].dtype.kind not in "iuf":
        return None
    return ("predictors", type(x), *signature), (np.array(xs).T, y, None, None), None
