"""A fitted model: states, and the options that say how to read them."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from .._columns.labels import Labels
from .._columns.options import Options
from .._columns.predictors import takes_one
from .._math.state import FIELDS, N
from .table import StateTable, kernel_array

CLASSICAL = np.zeros((4, 0))


class Absorbed(NamedTuple):
    """The groups that have an intercept each. Those of the model's key i are rows bounds[i] to bounds[i + 1]."""

    name: str
    keys: Labels
    states: NDArray | None  # By group, then by series. None after an index that mixed the model's keys and series.
    bounds: NDArray


class Model(NamedTuple):
    """States, and how to read them. Each column of `covariances`, if any, is one fit's `finish.Covariance`.

    With several predictors it is the upper triangle of a larger matrix: see `planes.covariance_matrices`.
    """

    table: StateTable
    options: Options = Options()
    covariances: NDArray = CLASSICAL
    cov_type: str = "classical"
    # Fields that the states don't give, or give wrongly, by name. A status here applies unless it is "ok".
    overrides: dict[str, NDArray] = {}
    absorbed: Absorbed | None = None
    threads: int | None = None  # Those of the call that made it, which also hold for all that is read from it later.

    @property
    def shape(self) -> tuple[int, ...]:
        return self.table.states.shape[:-1]

    @property
    def predictors(self) -> tuple[str, ...]:
        """Their names if x came as several, and else none."""
        return self.table.metadata.names.predictors

    @property
    def slopes(self) -> int:
        return len(self.predictors) or 1

    @property
    def coefficients(self) -> int:
        return self.slopes + self.options.intercept

    def require_one_predictor(self, what: str, advice: str = "") -> None:
        if self.predictors:
            raise takes_one(what, self.slopes, advice)

    @property
    def unit(self) -> float:
        return self.options.unit(self.table.metadata.x_kind, self.table.metadata.calendar)

    def answering_states(self) -> NDArray:
        """The states, with no rows where a status overrides theirs, so that kernels find no answer there."""
        if "status" not in self.overrides or not self.overrides["status"].any():
            return self.table.states
        states = self.table.states.copy()
        states[..., N] *= self.overrides["status"] == 0
        return states

    def arguments(self) -> tuple[NDArray, NDArray, bool, bool]:
        """(states, covariances, intercept, propagate), as the kernels of one predictor take them."""
        self.require_one_predictor("this call")
        states = kernel_array(self.answering_states() if self.overrides else self.table.states)
        covariances = kernel_array(self.covariances)
        return (states.reshape(-1, FIELDS), covariances, self.options.intercept, self.options.nan_policy == "propagate")
