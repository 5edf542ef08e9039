"""The short way for small calls on plain arrays, where Python's share of the time would outweigh the rows'."""

from typing import Any

import numpy as np
from numpy import ndarray

from .._columns.column import array_column
from .._columns.described import Described
from .._compile.arrays import address_of
from .._states.metadata import Metadata
from .arrays import fit_arrays

MOST_ROWS = 1 << 19  # From here on, threads save more than the general way costs. Benchmark: "one fit, 1M rows".
PLAIN_METADATA = {False: Metadata(), True: Metadata(weighted=True)}  # Of unnamed arrays, without and with weights.


class _Templates(dict):
    """The address of a described column for each dtype of plain numbers, and 0 for other dtypes."""

    def __init__(self) -> None:
        self._owners: list[Described] = []

    def __missing__(self, dtype: np.dtype) -> int:
        if dtype.kind not in "iuf" or dtype.itemsize > 8:
            return 0
        self._owners.append(described := Described(array_column(np.zeros(0, dtype))))
        return self.setdefault(dtype, address_of(described.words))


TEMPLATES = _Templates()


def fit_plain(x: Any, y: Any, weights: Any) -> tuple | None:
    """What `fit_arrays` returns, or None if these inputs need the general way."""
    if type(x) is not ndarray or type(y) is not ndarray or x.ndim != 1 or y.ndim != 1:
        return None
    length = len(x)
    x_type = TEMPLATES[x.dtype]
    y_type = TEMPLATES[y.dtype]
    w_type = 0
    if weights is not None:
        w_type = TEMPLATES[weights.dtype] if type(weights) is ndarray and weights.shape == (length,) else 0
        if not w_type:
            return None
    if length != len(y) or length > MOST_ROWS or not x_type or not y_type:
        return None
    return fit_arrays(id(x), x_type, id(y), y_type, id(weights), w_type, length)
