"""A fitted model: states, and the options that say how to read them."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from .._columns.options import Options
from .._math.state import FIELDS
from .table import StateTable, kernel_array

CLASSICAL = np.zeros((4, 0))


class Model(NamedTuple):
    """States, and how to read them. Each column of `covariances`, if any, is one fit's `finish.Covariance`."""

    table: StateTable
    options: Options = Options()
    covariances: NDArray = CLASSICAL
    cov_type: str = "classical"

    @property
    def shape(self) -> tuple[int, ...]:
        return self.table.states.shape[:-1]

    @property
    def unit(self) -> float:
        return self.options.unit(self.table.metadata.x_kind, self.table.metadata.calendar)

    def arguments(self) -> tuple[NDArray, NDArray, bool, bool]:
        """(states, covariances, intercept, propagate), as kernels take them."""
        states, covariances = kernel_array(self.table.states), kernel_array(self.covariances)
        return (states.reshape(-1, FIELDS), covariances, self.options.intercept, self.options.nan_policy == "propagate")
