"""The input's type picks the engine. An engine is imported only when it is needed."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from .._columns.convert import is_on_gpu, library_of
from .._columns.request import Request, is_table
from .source import InMemory, Source


def _arrays(request: Request) -> list[Any]:
    """Every object in the request that might hold rows."""
    by = request.by if isinstance(request.by, tuple | list) and len(request.by) < 64 else [request.by]
    given = [request.x, request.y, request.weights, *by]
    if isinstance(request.data, Mapping):
        names = [*given, *(request.y if isinstance(request.y, list | tuple) else ())]
        given += [request.data.get(name) for name in names if isinstance(name, str | int)]
    else:
        given.append(request.data)
    arrays = [value for value in given if value is not None and not isinstance(value, str | np.ndarray)]
    return [getattr(value, "data", value) if library_of(value) == "xarray" else value for value in arrays]


def open_source(request: Request, progress: bool | None = None) -> Source:
    arrays = _arrays(request)
    if any(library_of(value).startswith("dask") for value in arrays):
        from .dask.source import DaskSource

        return DaskSource(request)
    if any(map(is_on_gpu, arrays)):
        from .cuda.source import CudaSource

        return CudaSource(request)
    if request.data is not None and not is_table(request.data):
        from .streams.source import StreamSource

        return StreamSource(request, progress)
    return InMemory(request)
