"""Which library an object comes from, and where its memory is. No library is imported here."""

import functools
from typing import Any

FRAME_LIBRARIES = ("pandas", "polars", "pyarrow")
_HOST_LIBRARIES = (*FRAME_LIBRARIES, "xarray", "dask")


@functools.lru_cache(256)
def _library_of_class(cls: type) -> str:
    packages = [kind.__module__.partition(".")[0] for kind in cls.__mro__]
    # pandas comes first, because xarray has indexes that derive from its own.
    return next((name for name in (*_HOST_LIBRARIES, "torch") if name in packages), packages[0])


def library_of(value: Any) -> str:
    """The top-level package that defines the value's class, or the array library that it derives from."""
    return _library_of_class(value.__class__)


def is_on_gpu(value: Any) -> bool:
    library = library_of(value)
    if library == "torch":
        return value.is_cuda
    try:
        return library not in _HOST_LIBRARIES and hasattr(value, "__cuda_array_interface__")
    except RuntimeError:  # JAX's arrays raise this on the host.
        return False


def refuse_gpu(value: Any) -> None:
    if is_on_gpu(value):
        raise TypeError("only fit and Accumulator.update take arrays on a GPU: copy this one to the host yourself")


def is_lazy(value: Any) -> bool:
    """Whether this is a Dask collection, or an xarray object that is backed by one."""
    library = library_of(value)
    return library == "dask" or (library == "xarray" and value.__dask_graph__() is not None)


def is_scalar(value: Any) -> bool:
    """Whether this is one value and not a column. Unlike `np.ndim`, it converts nothing."""
    return isinstance(value, str | bytes) or not hasattr(value, "__len__") or getattr(value, "ndim", 1) == 0
