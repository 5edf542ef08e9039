"""The scores of cells with several predictors, as `clusters` defines them for one."""

import math

import numpy as np
from numpy.typing import NDArray

from .._math.state import WEIGHT
from .._states.model import Model
from .._states.planes import Planes, factors, two_part_means
from .._states.runs import for_each_row

_FLOATS_AT_ONCE = 1 << 16  # Of states. NumPy's temporary arrays then stay in the cache.


def _scores(cells: NDArray, planes: Planes, per_sigma: NDArray) -> NDArray:
    """Each cell has a plane of its own here."""
    pivots, upper = factors(cells)
    high, low = two_part_means(cells)
    gaps = (high - planes.centres[:, ::2]) + (low - planes.centres[:, 1::2])
    to_residual = np.column_stack([-planes.slopes, np.ones(len(cells))]) * per_sigma[:, None]
    total_residual = cells[:, WEIGHT] * (gaps * to_residual).sum(1)
    within = np.einsum("cjk,cj->ck", upper, pivots * np.einsum("cjk,ck->cj", upper, to_residual))
    raw = np.column_stack([total_residual, (within + total_residual[:, None] * gaps)[:, :-1]])
    return np.einsum("cjk,ck->jc", planes.whitening, raw)


def plane_scores(cells: NDArray, model: Model, bounds: NDArray) -> list[NDArray]:
    """The scores of each run of cells against one of the model's planes: for the height, and for each slope."""
    planes = Planes.of(model)
    per_sigma = planes.per_sigma()
    series = math.prod(cells.shape[1:-1])
    fits = for_each_row(np.arange(len(per_sigma)).reshape(len(bounds) - 1, series), bounds)
    fits = np.broadcast_to(fits, (len(cells), series)).ravel()
    states = cells.reshape(-1, cells.shape[-1])
    scores = np.empty((model.slopes + 1, len(states)))
    step = _FLOATS_AT_ONCE // cells.shape[-1]
    for first in range(0, len(states), step):
        own = fits[first : first + step]
        scores[:, first : first + step] = _scores(
            states[first : first + step], Planes(*(part[own] for part in planes)), per_sigma[own]
        )
    return list(scores.reshape(len(scores), *cells.shape[:-1]))
