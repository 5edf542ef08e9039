"""Standard errors and F for several predictors, from any covariance of a plane's orthonormal terms."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from ..._math import finish
from ..._math.plane_statistics import EFFECTS
from ..._states import planes
from ..._states.model import Model
from ..._states.planes import Planes, covariance_matrices, scales_of

_SINGULAR = 1e-12  # An eigenvalue below this share of the largest is rounding, as with fewer clusters than slopes.


def eigenpairs(matrices: NDArray) -> tuple[NDArray, NDArray]:
    """As `np.linalg.eigh`, for covariances: no value is negative, and all are NaN for a matrix that holds any."""
    finite = np.isfinite(matrices).all((1, 2))
    values, vectors = np.linalg.eigh(np.where(finite[:, None, None], matrices, 0.0))
    return np.where(finite[:, None], np.maximum(values, 0.0), np.nan), vectors


def _slope_loadings(model: Model, fitted: Planes) -> NDArray:
    """Column j has the change in slope j for one standard error of each orthonormal term."""
    units = scales_of(model.table.metadata, model.options)[0]
    return fitted.whitening[:, 1:, 1:] * units * fitted.sigma[:, None, None]


def slope_covariances(model: Model, threads: int) -> NDArray:
    loadings = _slope_loadings(model, Planes.of(model, threads))
    with np.errstate(all="ignore"):
        found = loadings.mT @ covariance_matrices(model)[:, 1:, 1:] @ loadings
    return ((found + found.mT) / 2).reshape(*model.shape, *found.shape[1:])


def _wald_f(model: Model, fitted: Planes, matrices: NDArray, threads: int) -> NDArray:
    effects, classical = planes.statistics(model, [EFFECTS, finish.F], threads)
    values, vectors = eigenpairs(matrices[:, 1:, 1:])
    parts = np.einsum("fjk,fj->fk", vectors, effects.reshape(fitted.slopes.shape) / fitted.sigma[:, None])
    f = np.where(values[:, 0] > _SINGULAR * values[:, -1], (parts * parts / values).mean(1), np.nan)
    return np.where(fitted.sigma == 0, classical.reshape(-1), f)


def _robust(which: int, classical: NDArray, model: Model, fitted: Planes, threads: int) -> NDArray:
    """A statistic that depends on the kind of errors, given its classical value."""
    matrices = covariance_matrices(model)
    if which == finish.DF:
        return np.where(np.isnan(classical.reshape(-1)), np.nan, model.covariances[-1])
    if which == finish.F:
        return _wald_f(model, fitted, matrices, threads)
    if which in (finish.SLOPE_STDERR, finish.SLOPE_T):
        terms = fitted.whitening[:, 1:, 1:]
        matrices = matrices[:, 1:, 1:]
    else:
        origin = np.column_stack([np.ones(len(matrices)), -fitted.centres[:, :-2:2]])
        terms = fitted.whitening @ origin[..., None]
    terms = terms / np.abs(terms).max(1, keepdims=True)  # Keeps the squares in range.
    inflation = np.sqrt(np.maximum((terms * (matrices @ terms)).sum(1), 0) / (terms * terms).sum(1))
    inflation = np.where(fitted.sigma[:, None] == 0, 1.0, inflation).reshape(classical.shape)
    return classical / inflation if which in (finish.SLOPE_T, finish.INTERCEPT_T) else classical * inflation


def statistics(model: Model, wanted: Sequence[int], threads: int) -> list[NDArray]:
    """Each of `finish.STATISTICS` that is wanted, with the model's kind of errors."""
    found = planes.statistics(model, wanted, threads)
    places = [i for i, which in enumerate(wanted) if finish.SLOPE_STDERR <= which <= finish.DF]
    if model.covariances.size and places:
        fitted = Planes.of(model, threads)
        with np.errstate(all="ignore"):
            for i in places:
                found[i] = np.asarray(_robust(wanted[i], found[i], model, fitted, threads)).reshape(found[i].shape)
    return found
