"""One line of numbers read at plain arrays, in one kernel call. The general path would take a hundred times as long."""

import functools
from typing import Any

import numpy as np
from numpy import ndarray

from .._compile.decorators import bound
from .._keys.encoding import NOTHING
from .._math.state import FIELDS
from .._reduce import plain
from .._reduce.plain import TEMPLATES
from .._states.model import CLASSICAL, Model
from .evaluate import evaluate_arrays
from .evaluation import NO_INTERVAL

_ROWS_PER_VALUE = 4  # As in `evaluation`, which shares longer arrays among threads.


@functools.cache
def _kernel() -> Any:
    fits = (np.zeros((1, FIELDS)), CLASSICAL, True, True)
    return bound(evaluate_arrays, 0, 0, 0, 0, NOTHING, fits, 0, NO_INTERVAL, np.zeros(1)).func


class PlainLine:
    def __init__(self, model: Model) -> None:
        metadata = model.table.metadata
        applies = not (model.shape or metadata.predictors or model.absorbed) and metadata.x_kind == "numbers"
        self._fits = model.arguments() if applies else None
        self._evaluate = _kernel() if applies else None

    def at(self, which: int, x: Any, y: Any = None, critical: Any = None) -> Any:
        """What `evaluation.at_rows` gives, at an array or a single number; or None to leave it to the general path."""
        if self._evaluate is None:
            return None
        if type(x) is not ndarray:
            return self._at_number(which, x, critical) if y is None and type(x) in (float, int, np.float64) else None
        x_type = TEMPLATES[x.dtype] if x.ndim == 1 else 0
        y_type = TEMPLATES[y.dtype] if type(y) is ndarray and y.shape == x.shape else 0
        if not x_type or not (y_type or y is None):
            return None
        length = len(x)
        if _ROWS_PER_VALUE * length > plain.MOST_ROWS:
            return None
        if critical is None:
            out = np.empty(length)
            self._evaluate(id(x), x_type, id(y), y_type, NOTHING, self._fits, which, NO_INTERVAL, out)
            return out
        out = np.empty(2 * length)
        self._evaluate(id(x), x_type, 0, 0, NOTHING, self._fits, which, np.array([critical], np.float64), out)
        return out[:length], out[length:]

    def _at_number(self, which: int, x: float, critical: Any) -> Any:
        values = self.at(which, np.array([x]), None, critical)
        if values is None:  # An integer too long for NumPy.
            return None
        return values.item() if critical is None else (values[0].item(), values[1].item())
