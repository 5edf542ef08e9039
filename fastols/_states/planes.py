"""States of several predictors, read as NumPy arrays: their parts, their statistics, and the planes that they give."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from .._columns.options import Options
from .._compile import pool
from .._compile.arrays import aligned
from .._math import finish
from .._math.factor import MEANS, point_size, variables_in
from .._math.plane_statistics import EFFECTS, WHITENING, memory_floats, write_statistics
from .._math.state import WEIGHT
from .metadata import Metadata
from .model import Model
from .table import kernel_array

PER_PREDICTOR = (finish.SLOPE, finish.SLOPE_STDERR, finish.SLOPE_T, finish.MEAN_X, finish.SXX, finish.SXY)
_ROWS_PER_FLOAT = 4  # Solving takes as long as fitting this many contiguous rows, for each float of the state.


def two_part_means(states: NDArray) -> tuple[NDArray, NDArray]:
    """Views of each variable's mean, as the nearest float and its remainder."""
    end = point_size(variables_in(states.shape[-1]))
    return states[..., MEANS:end:2], states[..., MEANS + 1 : end : 2]


def factors(states: NDArray) -> tuple[NDArray, NDArray]:
    """The diagonal of D, and U."""
    variables = variables_in(states.shape[-1])
    diagonal = np.arange(variables)
    upper = np.zeros((*states.shape[:-1], variables, variables))
    upper[..., *np.triu_indices(variables)] = states[..., point_size(variables) :]
    pivots = upper[..., diagonal, diagonal]
    upper[..., diagonal, diagonal] = 1.0
    return pivots, upper


def cross_products(states: NDArray) -> NDArray:
    """UᵀDU: the centred sums of products of all variables."""
    pivots, upper = factors(states)
    return upper.mT @ (pivots[..., None] * upper)


def scales_of(metadata: Metadata, options: Options) -> NDArray:
    """Each predictor's unit, and its epsilon, as `plane.make_reading` takes them."""
    options.unit(metadata.x_kind)
    times = ("dates", "durations")
    units = [options.unit(x.x_kind, x.calendar) if x.x_kind in times else 1.0 for x in metadata.predictors]
    return np.array([units, [x.epsilon for x in metadata.predictors]])


def statistics(model: Model, wanted: Sequence[int], threads: int = 1, in_units: bool = True) -> list[NDArray]:
    """With classical errors. Each has the model's shape, and then any axes of predictors."""
    scales = scales_of(model.table.metadata, model.options)
    count = scales.shape[1]
    if not in_units:
        scales[0] = 1.0
    axes = {WHITENING: (count, count), **dict.fromkeys((*PER_PREDICTOR, EFFECTS), (count,))}
    states = kernel_array(model.answering_states()).reshape(-1, model.table.states.shape[-1])
    layout = []
    end = 0
    for which in wanted:
        values = math.prod(axes.get(which, ()))
        layout.append((which, values, end))
        end += values * len(states)
    out = np.empty(end)
    propagate = model.options.nan_policy == "propagate"
    arguments = (states, scales, model.options.intercept, propagate, np.array(layout, np.int64).reshape(-1, 3))

    def task(first: int, last: int) -> None:
        write_statistics(first, last, *arguments, aligned(memory_floats(count + 1)), out)

    pool.run_ranges(task, len(states), states.size * _ROWS_PER_FLOAT, threads)
    return [
        out[start : start + values * len(states)].reshape((*model.shape, *axes.get(which, ())))
        for which, values, start in layout
    ]


class Planes(NamedTuple):
    """Fitted planes, one for each row of these arrays, in the units of states. Without an answer they are NaN."""

    centres: NDArray  # For each variable, a float and its remainder.
    slopes: NDArray
    sigma: NDArray
    # It takes (1, x − centre) to terms whose squares add up to the classical variance of the plane at x, over σ².
    whitening: NDArray

    @classmethod
    def of(cls, model: Model, threads: int = 1) -> "Planes":
        states = model.table.states.reshape(-1, model.table.states.shape[-1])
        variables = variables_in(states.shape[-1])
        slopes, sigma, of_predictors = statistics(model, [finish.SLOPE, finish.SIGMA, WHITENING], threads, False)
        centres = np.zeros((len(states), 2 * variables))
        whitening = np.zeros((len(states), variables, variables))
        whitening[:, 1:, 1:] = of_predictors.reshape(len(states), variables - 1, variables - 1)
        if model.options.intercept:
            centres[:] = states[:, MEANS : point_size(variables)]
            with np.errstate(all="ignore"):
                whitening[:, 0, 0] = 1 / np.sqrt(states[:, WEIGHT])
        return cls(centres, slopes.reshape(len(states), variables - 1), sigma.reshape(-1), whitening)

    def per_sigma(self) -> NDArray:
        """1/σ, or 0 for a fit without residuals."""
        return np.divide(1.0, self.sigma, out=np.zeros(len(self.sigma)), where=self.sigma > 0)

    def packed(self, *more: NDArray) -> NDArray:
        """A row for each plane, as `_reduce.several.at_rows` reads it."""
        parts = (self.centres, self.slopes, *more)
        return np.concatenate([part.reshape(len(part), math.prod(part.shape[1:])) for part in parts], 1)


def covariance_matrices(model: Model) -> NDArray:
    """Each fit's covariance of its `Planes.whitening` terms, over σ². For classical errors it is the identity.

    `Model.covariances` has the upper triangle of each, by rows, and then the degrees of freedom.
    """
    size = variables_in(model.table.states.shape[-1])
    if not model.covariances.size:
        return np.broadcast_to(np.eye(size), (math.prod(model.shape), size, size))
    rows, columns = np.triu_indices(size)
    matrices = np.empty((model.covariances.shape[1], size, size))
    matrices[:, rows, columns] = matrices[:, columns, rows] = model.covariances[:-1].T
    return matrices
