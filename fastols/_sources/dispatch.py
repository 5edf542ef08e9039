"""The input's type picks the engine. An engine is imported only when it is needed."""

import itertools
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from .._columns.libraries import is_on_gpu, library_of
from .._columns.predictors import with_listed_names
from .._columns.request import Request, with_table
from .._columns.tables import is_table
from .._forks import IMPORTING
from .._math.factor import MOST_PREDICTORS
from .source import InMemory, Source

_MOST_KEYS = 64


def _arrays(request: Request) -> list[Any]:
    """Every object in the request that might hold rows."""
    request = with_table(request)
    data = request.data
    arguments = (request.x, request.y, request.weights, request.by)
    given = [*arguments, *_listed(request.by, _MOST_KEYS)]
    if isinstance(request.x, Mapping):
        given += itertools.islice(request.x.values(), MOST_PREDICTORS)
    if isinstance(data, Mapping):  # Only the columns that are named count. A Dataset is a mapping too.
        names = [*given, *_listed(request.x, len(data)), *_listed(request.y, len(data))]
        given += [data.get(name) for name in names if isinstance(name, str | int)]
    else:
        given.append(data)
    arrays = [value for value in given if value is not None and not isinstance(value, str | np.ndarray)]
    return [getattr(value, "data", value) if library_of(value) == "xarray" else value for value in arrays]


def _listed(argument: Any, most: int) -> Sequence[Any]:
    """The names or columns in a list. A longer list than `most` is itself a column."""
    return argument if isinstance(argument, list | tuple) and len(argument) <= most else ()


def open_source(request: Request, progress: bool | None = None) -> Source:
    arrays = _arrays(request)
    if any(library_of(value) == "dask" for value in arrays):
        with IMPORTING:
            from .dask.source import DaskSource

        return DaskSource(request)
    if any(map(is_on_gpu, arrays)):
        with IMPORTING:
            from .cuda.source import CudaSource

        return CudaSource(request)
    if request.data is not None and not is_table(request.data):
        with IMPORTING:
            from .streams.source import StreamSource

        return StreamSource(request._replace(x=with_listed_names(request.x, request.data)), progress)
    return InMemory(request)
