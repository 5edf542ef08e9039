"""Cluster-robust errors: the rows' scores are added within each cluster, and then squared.

A cell is the rows of one absorbed group in one cluster. Their scores sum to what the cell's state gives:

    height   W·ē
    slope    Sxx·(b_cell − b) + W·(x̄_cell − x̄)·ē

where ē is the cell's mean residual, and x̄ the mean of its absorbed group, or else of its fit. Scores are in the units
of `_robust.scores`, so that the sums of their products are a `finish.Covariance`.
"""

import itertools
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from .._keys.grouping import group_labels
from .._math.finish import OK, ONE_CLUSTER
from .._math.state import N
from .._robust import scores
from .._states.model import Model
from .._states.runs import for_each_row, run_bounds, run_sums, unpacked
from .._states.table import StateTable
from .absorb import counted_groups, group_lines
from .plane_scores import plane_scores


class Clusters(NamedTuple):
    """The clusters of all fits, those of each fit in a run. Arrays have the series' axes after their first."""

    name: str
    bounds: NDArray
    scores: list[NDArray]  # For the height, unless that is absorbed; and for each slope.
    occupied: NDArray  # Whether the cluster has a row that counts.
    nested: NDArray | bool  # For each fit: whether each of its absorbed groups lies in one cluster.


def scoring_lines(model: Model) -> NDArray:
    """For each of the model's fits, the floats of `scores.write_lines`."""
    states, _, intercept, propagate = model.arguments()
    lines = np.empty((len(states), scores.LINE))
    scores.write_lines(states, intercept, propagate, lines)
    return lines.reshape(model.shape[0] if model.table.keys else 1, *model.table.metadata.series_shape, scores.LINE)


def _cell_scores(cells: NDArray, model: Model, bounds: NDArray) -> list[NDArray]:
    """The scores of each run of cells against one of the model's lines."""
    if model.predictors:
        return plane_scores(cells, model, bounds)
    cell = unpacked(cells)
    lines = np.moveaxis(for_each_row(scoring_lines(model), bounds), -1, 0)
    x, x_low, y, y_low, slope, per_sigma, per_height, per_spread = lines
    dx = (cell.x - x) + (cell.x_low - x_low)
    total_residual = cell.weight * (((cell.y - y) + (cell.y_low - y_low)) - slope * dx) * per_sigma
    tilt = cell.sxx * per_spread * (cell.slope - slope) * per_sigma
    return [total_residual * per_height, tilt + total_residual * (dx * per_spread)]


def _group_scores(groups: NDArray, model: Model, bounds: NDArray) -> list[NDArray]:
    """`_cell_scores` of whole absorbed groups, whose mean residual is 0."""
    if model.predictors:
        return plane_scores(groups, group_lines(model), np.arange(len(groups) + 1))[1:]
    group = unpacked(groups)
    *_, slope, per_sigma, _, per_spread = np.moveaxis(scoring_lines(model), -1, 0)
    slope, per_sigma, per_spread = (for_each_row(part, bounds) for part in (slope, per_sigma, per_spread))
    return [group.sxx * per_spread * (group.slope - slope) * per_sigma]


def clusters_of_cells(cells: StateTable, bounds: NDArray, model: Model, threads: int) -> Clusters:
    """The last key column of `cells` is the cluster. `bounds` has the cells of each absorbed group, or fit."""
    name = cells.metadata.names.keys[-1]
    occupied = cells.states[..., N] > 0
    with np.errstate(all="ignore"):  # Fits without an answer give NaN.
        if model.absorbed is None:
            found = [np.where(occupied, score, 0.0) for score in _cell_scores(cells.states, model, bounds)]
            return Clusters(name, bounds, found, occupied, False)
        assert model.absorbed.states is not None
        counted = counted_groups(model.absorbed.states)
        if len(cells.keys) == len(model.table.keys) + 1:
            found = _group_scores(cells.states, model, model.absorbed.bounds)
            return Clusters(name, model.absorbed.bounds, found, counted, True)
        occupied &= for_each_row(counted, bounds)
        found = [np.where(occupied, score, 0.0) for score in _cell_scores(cells.states, group_lines(model), bounds)[1:]]
    nested = run_sums(run_sums(occupied, bounds) > 1, model.absorbed.bounds) == 0

    grouping = group_labels([(*cells.keys[:-2], cells.keys[-1])], threads)
    order, cell_bounds, used = grouping.sort()
    return Clusters(
        name,
        run_bounds(grouping.labels(used)[:-1], len(used)),
        [run_sums(score[order], cell_bounds) for score in found],
        run_sums(occupied[order], cell_bounds) > 0,
        nested,
    )


def clustered(model: Model, clusters: Clusters) -> Model:
    """The model with errors from its clusters, on one degree of freedom fewer than there are.

    The small-sample factor is G/(G − 1) · (N − 1)/(N − K), for G clusters, N rows and K coefficients. As in pyfixest,
    absorbed intercepts count as one coefficient if they are nested in the clusters.
    """

    def total(values: NDArray) -> NDArray:
        return run_sums(values, clusters.bounds).reshape(-1)

    count = total(clusters.occupied)
    coefficients = model.coefficients
    free_rows = model.table.states[..., N].reshape(-1)
    rows = model.overrides["n"].reshape(-1) if model.absorbed else free_rows
    with np.errstate(all="ignore"):
        df = np.where(np.ravel(clusters.nested), rows, free_rows) - coefficients
        factor = count / (count - 1) * (rows - 1) / df
        pairs = itertools.combinations_with_replacement(clusters.scores, 2)
        sums = np.array([factor * total(a * b) for a, b in pairs])
        covariances = (
            absorbed_covariances(sums, count - 1, model.slopes) if model.absorbed else np.array([*sums, count - 1])
        )
    status = np.where((count == 1) & (free_rows >= coefficients), ONE_CLUSTER, OK)
    overrides: dict[str, NDArray] = {
        "n": rows.astype(np.int64).reshape(model.shape),
        "status": status.astype(np.uint8).reshape(model.shape),
    }
    return model._replace(
        covariances=covariances, cov_type=f"clustered by {clusters.name}", overrides=model.overrides | overrides
    )


def absorbed_covariances(of_slopes: NDArray, df: NDArray, slopes: int) -> NDArray:
    """A sandwich says nothing sound of one group's height, so that keeps its classical variance."""
    return np.array([np.ones(len(df)), *np.zeros((slopes, len(df))), *of_slopes, df])
