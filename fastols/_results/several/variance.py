"""The sums of squares behind `anova` and `compare_slopes`, for several predictors."""

import numpy as np
from numpy.typing import NDArray

from ..._math.factor import MEANS, point_size, variables_in
from ..._math.state import WEIGHT
from ..._states.model import Model
from ..._states.planes import cross_products, factors
from ..._states.runs import merged_runs

_OUTWEIGHS = 2.0**60
_ROUNDING = 1e-20  # A pivot below this share of its column's sum of squares is rounding, in a fit that lacks an answer.


def about_centres(model: Model, threads: int) -> NDArray:
    """A copy of grouped states with their sums about their planes' centres, and their means set to 0."""
    states = model.table.states.copy()
    if not model.options.intercept:  # Merge each with a far heavier point at the origin.
        pairs = np.stack([states, np.zeros(states.shape)], 1)
        pairs[:, 1, ..., WEIGHT] = states[..., WEIGHT] * _OUTWEIGHS
        bounds = np.arange(0, 2 * len(states) + 1, 2)
        merged = merged_runs(pairs.reshape(-1, *states.shape[1:]), bounds, model.table.metadata.state_kind, threads)
        states[..., MEANS:] = merged[..., MEANS:]
    states[..., MEANS : point_size(variables_in(states.shape[-1]))] = 0.0
    return states


def ranks(states: NDArray) -> tuple[NDArray, NDArray]:
    """How many slopes each state determines, and whether rounding has made that uncertain."""
    pivots = factors(states)[0][..., :-1]
    squares = cross_products(states).diagonal(0, -2, -1)[..., :-1]
    return (pivots > 0).sum(-1), ((pivots > 0) & (pivots < _ROUNDING * squares)).any(-1)
