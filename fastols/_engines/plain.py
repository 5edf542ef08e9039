"""The short way for small calls on plain arrays, where Python's share of the time would outweigh the rows'."""

from typing import Any

import numpy as np
from numpy import ndarray
from numpy.typing import NDArray

from .._inputs.column import Described, address_of, array_column
from .._inputs.plain import plain_pair
from .._kernels.arrays import evaluate_arrays, fit_arrays
from .evaluation import NO_INTERVAL, Model
from .partial import Meaning

MOST_ROWS = 1 << 19  # From here on, threads save more than the general way costs.
MEANINGS = {False: Meaning(), True: Meaning(weighted=True)}  # Of unnamed arrays, without and with weights.


class _Templates(dict):
    """The address of a described column for each dtype of plain numbers, and 0 for other dtypes."""

    def __init__(self) -> None:
        self._owners: list[Described] = []

    def __missing__(self, dtype: np.dtype) -> int:
        if dtype.kind not in "iuf" or dtype.itemsize > 8:
            return 0
        self._owners.append(described := Described(array_column(np.zeros(0, dtype))))
        return self.setdefault(dtype, address_of(described.words))


_TEMPLATES = _Templates()


def fit_plain(x: Any, y: Any, weights: Any) -> tuple | None:
    """What `fit_arrays` returns, or None if these inputs need the general way."""
    if type(x) is not ndarray or type(y) is not ndarray or x.ndim != 1 or y.ndim != 1:
        return None
    length, x_type, y_type, w_type = len(x), _TEMPLATES[x.dtype], _TEMPLATES[y.dtype], 0
    if weights is not None:
        w_type = _TEMPLATES[weights.dtype] if type(weights) is ndarray and weights.shape == (length,) else 0
        if not w_type:
            return None
    if length != len(y) or length > MOST_ROWS or not x_type or not y_type:
        return None
    return fit_arrays(id(x), x_type, id(y), y_type, id(weights), w_type, length)


def fit_columns(x: Any, y: Any, data: Any) -> tuple[tuple | None, Meaning]:
    """`fit_plain` of lists, or of the columns of a table or a dataframe library; and what its answer means."""
    pair = plain_pair(x, y, data, MOST_ROWS)
    return (fit_plain(pair[0], pair[1], None), Meaning(names=pair[2])) if pair else (None, MEANINGS[False])


def evaluate_plain(model: Model, which: int, x: Any, y: Any, critical: NDArray | None) -> Any:
    """What `at_rows` gives for one fit of numbers, at an array or a float; or None for the general way."""
    single = type(x) is float and y is None
    x = np.array([x]) if single else x
    states, _, meaning = model.partial
    if (
        type(x) is not ndarray
        or x.ndim != 1
        or 4 * len(x) > MOST_ROWS
        or states.ndim > 1
        or meaning.x_kind != "numbers"
    ):
        return None
    x_type, y_type = _TEMPLATES[x.dtype], type(y) is ndarray and y.shape == x.shape and _TEMPLATES[y.dtype]
    if not x_type or not (y_type or y is None):
        return None
    out, t = (np.empty((1, len(x))), NO_INTERVAL) if critical is None else (np.empty((2, len(x))), np.array([critical]))
    evaluate_arrays(id(x), x_type, id(y), y_type or 0, *model.arguments(), t, which, out)
    values = out[:, 0].tolist() if single else out
    return values[0] if critical is None else tuple(values)
