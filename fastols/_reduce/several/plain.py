"""The short way for a small, plain matrix of predictors, as `_reduce.plain` is for one."""

import functools
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..._columns.reading import CHUNK
from ..._columns.request import Request
from ..._columns.selecting import select
from ..._compile.lanes import WIDTH
from ..._math.factor import MOST_PREDICTORS, state_size
from ..._math.plane import plane_size
from ..._states.metadata import Metadata
from ..plain import TEMPLATES
from ..rows import prepare
from .along import memory_floats
from .matrix import fit_matrix


@functools.lru_cache(256)
def _sizes(length: int, count: int) -> tuple[int, int]:
    """The floats of `memory`, and of `out`."""
    variables = count + 1
    return memory_floats(variables, length) + WIDTH * (plane_size(variables) + 1), count + state_size(variables)


@functools.lru_cache(256)
def _metadata(dtype: np.dtype, count: int) -> Metadata:
    """What the general steps say of such a matrix."""
    return prepare(select(Request(np.empty((0, count), dtype), np.empty(0))), 1).metadata


def fit_plain_matrix(x: NDArray, y: Any) -> tuple[tuple, NDArray, Metadata] | None:
    """The status, slopes, intercept and R², the state, and its meaning; or None if these need the general steps."""
    length, count = x.shape
    if type(y) is not np.ndarray or y.shape != (length,) or not 1 < count <= MOST_PREDICTORS or length > CHUNK:
        return None
    x_type, y_type = TEMPLATES[x.dtype], TEMPLATES[y.dtype]
    if not x_type or not y_type:
        return None
    metadata = _metadata(x.dtype, count)
    memory, size = _sizes(length, count)
    out = np.empty(size)
    status, height, share = fit_matrix(
        id(x), x_type, id(y), y_type, metadata.predictors[0].epsilon, np.empty(memory), out
    )
    out.flags.writeable = False
    return (status, out[:count], height, share), out[count:], metadata
