"""Kinds of state: all that tables, merges and storage need to know of one."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from .._compile.arrays import aligned
from .._compile.lanes import WIDTH
from .._math import factor, stacks
from .._math.state import FIELDS


class StateKind(Protocol):
    """A state is `size` floats, which open with n, missing and weight.

    Kinds compare equal if their states may merge, and pickle, so that tables can travel between machines.
    """

    def __str__(self) -> str:
        """What such states are fits of, for messages."""

    @property
    def size(self) -> int: ...

    def empty(self) -> NDArray:
        """The state of no rows."""

    def merge_runs(self, first: int, last: int, states: NDArray, order: NDArray, bounds: NDArray, out: NDArray) -> None:
        """out[g, s] = the merge of states[order[bounds[g] : bounds[g + 1]], s], for flat (g, s) in first..last.

        It runs without the GIL, and its bits do not depend on `first` and `last`.
        """


@dataclass(frozen=True)
class OnePredictor:
    """The kind of `_math.state.State`."""

    size = FIELDS
    merge_runs = staticmethod(stacks.merge_runs)

    def __str__(self) -> str:
        return "one predictor"

    def empty(self) -> NDArray:
        return np.zeros(FIELDS)


ONE_PREDICTOR = OnePredictor()


@dataclass(frozen=True)
class SeveralPredictors:
    """The kind of `_math.factor`."""

    count: int

    def __str__(self) -> str:
        return f"a list of {self.count} predictor{'s' * (self.count != 1)}"

    @property
    def size(self) -> int:
        return factor.state_size(self.count + 1)

    def empty(self) -> NDArray:
        return np.zeros(self.size)

    def merge_runs(self, first: int, last: int, states: NDArray, order: NDArray, bounds: NDArray, out: NDArray) -> None:
        stack = aligned((len(order).bit_length() + 1) * self.size * WIDTH)
        factor.merge_runs(first, last, states, order, bounds, self.count + 1, stack, out)
