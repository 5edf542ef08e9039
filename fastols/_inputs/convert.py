"""Any array-like as one of four things: a column of numbers or times, text, categories or objects."""

import functools
import sys
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .._kernels import hashing
from .arrow import Text, read_arrow
from .column import PAIR, Column, address_of, array_column
from .labels import Labels, objects
from .scalars import pairs, typed, zone_name


class Categories(NamedTuple):
    """Integer codes into `labels`. Their order is the keys' order if `labels.categories` is set."""

    shape: tuple[int, ...]
    codes: Column
    labels: Labels


class Objects(NamedTuple):
    shape: tuple[int, ...]
    items: NDArray


Values = Column | Text | Categories | Objects
_X87 = np.finfo(np.longdouble).nmant == 63 and np.dtype(np.longdouble).itemsize == 16


@functools.lru_cache(256)
def _library_of_class(cls: type) -> str:
    packages = [kind.__module__.partition(".")[0] for kind in cls.__mro__]
    return next((name for name in packages if name in ("pandas", "polars", "pyarrow", "xarray", "torch")), packages[0])


def library_of(value: Any) -> str:
    """The top-level package that defines the value's class, or the array library that it derives from."""
    return _library_of_class(value.__class__)


def from_labels(labels: Labels) -> Column | Objects:
    if labels.values.dtype == object:
        return Objects(labels.values.shape, labels.public())
    return _from_array(labels.values, labels.missing, labels.zone)  # type: ignore[return-value]


def _from_array(array: NDArray, missing: NDArray | None = None, zone: str | None = None) -> Values:
    kind = array.dtype.kind
    if kind in "US" and missing is None and array.ndim == 1:
        pieces = np.array([[0, len(array), address_of(array), array.strides[0], 0]], np.int64)
        return Text(array.shape, hashing.FIXED, pieces, array, array.itemsize)
    if kind in "USTO":
        items = array.astype(object, copy=False)
        return Objects(array.shape, items if missing is None else np.where(missing, None, items))  # type: ignore[call-overload]
    if kind in "mM" and np.datetime_data(array.dtype)[0] in "YM":
        if kind == "m":
            raise ValueError("durations in months or years have no fixed length: convert them to days")
        array = array.astype("M8[D]")
    elif kind == "f" and array.itemsize > 8 and not _X87:
        array = pairs(array)
    elif kind not in "biufmM":
        raise TypeError(f"expected real numbers, dates or text, found dtype {array.dtype}")
    return array_column(array, missing, zone)


def _from_sequence(sequence: list | tuple) -> Values:
    kinds = set(map(type, sequence))
    if kinds <= {float, int, np.float64} or any(issubclass(kind, list | tuple) or kind is np.ndarray for kind in kinds):
        array = np.array(sequence)
        # NumPy's own choice of dtype rounds long integers among floats, and turns numbers among text to text.
        rounded = array.dtype.kind == "f" and kinds != {float} and (abs(array) >= 2**53).any()
        return _from_array(np.array(sequence, object) if rounded or array.dtype.kind in "US" else array)
    return Objects((len(sequence),), objects(sequence))


_recent_categories: dict[int, tuple[object, Labels]] = {}


def _declared(categories: Any) -> Labels:
    """Labels in their declared order. Chunks usually share their categories, so a few are remembered."""
    known = _recent_categories.get(id(categories))
    if known is None:
        labels = typed(categories.to_list() if hasattr(categories, "to_list") else categories.to_pylist())
        known = (
            categories,
            labels._replace(categories=objects(list(dict.fromkeys(labels.present()))).astype(labels.values.dtype)),
        )
        if len(_recent_categories) >= 8:
            _recent_categories.clear()
        _recent_categories[id(categories)] = known
    return known[1]


def _categories(codes: Any, labels: Labels) -> Categories:
    column = as_values(codes)
    assert isinstance(column, Column)
    return Categories(column.shape, column._replace(null=-1), labels)


def _from_pandas(value: Any) -> Values:
    if value.ndim > 1:
        return _from_array(value.to_numpy())
    if isinstance(value.dtype, np.dtype):
        return _from_array(np.asarray(value) if not hasattr(value, "values") else value.values)
    array, pandas = getattr(value, "array", value), sys.modules["pandas"]
    if isinstance(array, pandas.Categorical):
        return _categories(array.codes, _declared(array.categories))
    if isinstance(array, pandas.arrays.ArrowExtensionArray):
        return as_values(array.__arrow_array__())
    if isinstance(array, pandas.arrays.PeriodArray):
        return _from_array(np.asarray(array.to_timestamp()))
    if isinstance(array, pandas.arrays.DatetimeArray):
        return _from_array(np.asarray(array.tz_convert(None)), None, zone_name(array.tz))
    if isinstance(array, pandas.arrays.IntegerArray | pandas.arrays.FloatingArray | pandas.arrays.BooleanArray):
        return _from_array(array._data, array._mask)  # The public ways to these two both copy.
    return _from_array(np.asarray(array))


def _from_polars(value: Any) -> Values:
    polars = sys.modules["polars"]
    if not isinstance(value, polars.Series):
        return _from_array(np.asarray(value))
    dtype = value.dtype
    if isinstance(dtype, polars.Enum):
        return _categories(value.to_physical(), _declared(dtype.categories))
    if isinstance(dtype, polars.Categorical):  # These have no order of their own: Polars sorts them as text.
        return _categories(value.to_physical(), typed(dtype.categories.to_series().to_list()))
    column = None if dtype == polars.Object else read_arrow(value)
    return column or _from_sequence(value.to_list())


def _from_pyarrow(value: Any) -> Values:
    pyarrow = sys.modules["pyarrow"]
    if not isinstance(value, pyarrow.Array | pyarrow.ChunkedArray):
        return _from_array(np.asarray(value))
    chunked = pyarrow.chunked_array([value]) if isinstance(value, pyarrow.Array) else value
    if pyarrow.types.is_dictionary(chunked.type) and chunked.num_chunks:
        chunks = chunked.unify_dictionaries().chunks
        return _categories(pyarrow.chunked_array([c.indices for c in chunks]), _declared(chunks[0].dictionary))
    return read_arrow(chunked) or _from_sequence(chunked.to_pylist())


_LIBRARIES = {"pandas": _from_pandas, "polars": _from_polars, "pyarrow": _from_pyarrow}


def as_values(value: Any) -> Values:
    if isinstance(value, np.ndarray):
        mask = getattr(value, "mask", None) if type(value) is not np.ndarray else None
        return _from_array(np.asarray(value), mask if isinstance(mask, np.ndarray) else None)
    if isinstance(value, list | tuple):
        return _from_sequence(value)
    library = library_of(value)
    if library in _LIBRARIES and hasattr(value, "__len__"):
        return _LIBRARIES[library](value)
    if library == "xarray":
        return as_values(value.data)
    if library == "torch":
        return _from_array(value.detach().numpy())
    if hasattr(value, "__iter__") and not hasattr(value, "__len__"):
        raise TypeError(f"expected an array or a list, found a {type(value).__name__}: pass chunks to Accumulator")
    return _from_array(np.asarray(value))


def as_column(values: Values) -> Column | None:
    """Values as numbers or times, or None if they are text or categories."""
    if isinstance(values, Column):
        return values
    if not isinstance(values, Objects):
        return None
    labels = typed(values.items.ravel().tolist())
    if labels.family() in ("text", "bytes"):
        return None
    array = pairs(labels.values) if labels.values.dtype == object else labels.values
    missing = None if labels.missing is None else labels.missing.reshape(values.shape)
    if array.dtype == PAIR:
        return array_column(array.reshape(values.shape), missing)
    return _from_array(array.reshape(values.shape), missing, labels.zone)  # type: ignore[return-value]
