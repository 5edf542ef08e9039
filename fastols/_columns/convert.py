"""Any array-like as `Values`, and those as numbers or as keys."""

import functools
from typing import Any

import numpy as np

from .column import PAIR, Column
from .libraries import from_pandas, from_polars, from_pyarrow
from .scalars import typed
from .values import Objects, Values, from_array, from_sequence, numeric_column

_READERS = {"pandas": from_pandas, "polars": from_polars, "pyarrow": from_pyarrow}


@functools.lru_cache(256)
def _library_of_class(cls: type) -> str:
    packages = [kind.__module__.partition(".")[0] for kind in cls.__mro__]
    return next((name for name in packages if name in (*_READERS, "xarray", "torch")), packages[0])


def library_of(value: Any) -> str:
    """The top-level package that defines the value's class, or the array library that it derives from."""
    return _library_of_class(value.__class__)


def is_on_gpu(value: Any) -> bool:
    if library_of(value) == "torch":
        return value.is_cuda
    try:  # JAX's arrays have the attribute in their class, and raise from it on the host.
        return hasattr(type(value), "__cuda_array_interface__") and hasattr(value, "__cuda_array_interface__")
    except RuntimeError:
        return False


def refuse_gpu(value: Any) -> None:
    if is_on_gpu(value):
        raise TypeError("only fit and Accumulator.update take arrays on a GPU: copy this one to the host yourself")


def is_scalar(value: Any) -> bool:
    """Whether this is one value and not a column. Unlike `np.ndim`, it converts nothing."""
    return isinstance(value, str | bytes) or not hasattr(value, "__len__") or getattr(value, "ndim", 1) == 0


def as_values(value: Any) -> Values:
    if type(value) is np.ndarray:
        return from_array(value)
    if isinstance(value, np.ndarray):
        mask = None if value.dtype.names else getattr(value, "mask", None)
        return from_array(np.asarray(value), mask if isinstance(mask, np.ndarray) else None)
    if isinstance(value, list | tuple):
        return from_sequence(value)
    library = library_of(value)
    if library in _READERS and hasattr(value, "__len__"):
        return _READERS[library](value)
    if library == "xarray":
        return as_values(value.data)
    refuse_gpu(value)
    if library == "torch":
        return from_array(value.detach().numpy())
    if hasattr(value, "__iter__") and not hasattr(value, "__len__"):
        raise TypeError(f"expected an array or a list, found a {type(value).__name__}: pass chunks to Accumulator")
    return from_array(np.asarray(value))


def as_keys(value: Any) -> Values:
    """As `as_values`, for grouping. Kernels cannot number decimals, or half and long floats: those become objects."""
    if isinstance(value, np.ndarray) and value.shape[1:] == (1,):
        value = value[:, 0]
    values = as_values(value)
    if isinstance(values, Objects) and values.shape[1:] == (1,):
        return Objects(values.shape[:1], values.items[:, 0])
    if not isinstance(values, Column) or len(values.shape) != 1:
        return values
    if values.dtype == PAIR or (values.dtype.kind == "f" and values.dtype.itemsize not in (4, 8)):
        methods = (getattr(value, name, None) for name in ("to_pylist", "to_list", "tolist"))
        return from_sequence(next(filter(None, methods), lambda: np.asarray(value).tolist())())
    return values


def as_column(values: Values) -> Column | None:
    """Values as numbers or times, or None if they are text or categories."""
    if isinstance(values, Column):
        return values
    if not isinstance(values, Objects) or any(isinstance(item, str | bytes) for item in values.items.flat[:16]):
        return None
    labels = typed(values.items.ravel().tolist())
    if labels.family() in ("text", "bytes"):
        return None
    missing = None if labels.missing is None else labels.missing.reshape(values.shape)
    return numeric_column(labels.values.reshape(values.shape), missing, labels.zone)
