"""A `cov_type` for fits that absorb groups: each row is scored against its own group's line."""

import numpy as np
from numpy.typing import NDArray

from .._columns.column import array_column
from .._columns.options import Options
from .._columns.request import Request, Selection
from .._keys.grouping import group
from .._math.state import N, empty_state
from .._panel.absorb import counted_groups, group_lines, means_of
from .._panel.clusters import absorbed_covariances
from .._robust.covariance import Robust, check_order, score_sums, with_score_sums
from .._robust.order import in_order
from .._sources.source import InMemory, Source
from .._states.kind import ONE_PREDICTOR
from .._states.model import Model
from .._states.runs import for_each_row, run_sums
from .._states.table import StateTable
from . import evaluate
from .new_rows import NewRows


def _sums_of_groups(model: Model, robust: Robust, source: Source, threads: int) -> NDArray:
    """Without lags, the groups' sums add up. A row's leverage in its group is that of a fit with dummies."""
    assert model.absorbed is not None
    _, keys, groups, bounds = model.absorbed
    assert groups is not None
    # The states of rows without a key were emptied, so a second read can't be held to them.
    keyless = None if keys.missing is None else np.broadcast_to(keys.missing, groups.shape[-2::-1]).T
    sums = score_sums(group_lines(model), groups, robust, source, threads, unchecked=keyless)
    sums = np.where(counted_groups(groups), sums.reshape(len(sums), *groups.shape[:-1]), 0.0)
    return np.array([run_sums(part, bounds).ravel() for part in sums])


def _less_group_means(rows: NewRows, predictor: int, groups: NDArray) -> NDArray:
    """A predictor less its group's mean, to its last digit; NaN in groups that don't count. `groups` are states."""
    # These are the fitted values of the lines y = x − x̄.
    means = means_of(groups)[..., 2 * predictor :]
    line = empty_state(0.0)._replace(n=2.0 * counted_groups(groups), weight=2.0, sxx=1.0, slope=1.0)
    states = np.stack(np.broadcast_arrays(*line._replace(x=means[..., 0], x_low=means[..., 1])), -1)
    table = rows.model.table
    names = table.metadata.names._replace(predictors=())
    metadata = table.metadata._replace(names=names, predictors=(), state_kind=ONE_PREDICTOR)
    lines = Model(StateTable(states, table.keys, metadata), threads=rows.model.threads)
    return rows._replace(model=lines, xs=(rows.xs[predictor],)).values(evaluate.FITTED)


def _sums_in_order(model: Model, robust: Robust, source: Source, threads: int) -> NDArray:
    """Neighbouring rows lie in different groups. So these are the sums of a plain fit of the rows less their means."""
    rows = source.rows
    assert rows and rows.grouping and model.absorbed and model.absorbed.states is not None
    used = rows.grouping.occurring()
    of_code = np.zeros(rows.grouping.slots, np.int64)
    of_code[used] = np.arange(len(used))
    groups = rows.grouping.codes(of_code)
    fits = for_each_row(np.arange(len(model.absorbed.bounds) - 1), model.absorbed.bounds)[groups]
    if robust.lags and model.table.metadata.x_kind == "dates":
        check_order(in_order(rows._replace(grouping=group([array_column(fits)], threads))), robust)

    layout = rows.layout._replace(shape=(rows.length, *model.table.metadata.series_shape))
    selection = Selection(None, [], [], None, None, None, rows.metadata.names)
    within = NewRows(group_lines(model), rows.xs, rows.ys, groups, layout, None, selection)
    xs = [_less_group_means(within, j, model.absorbed.states) for j in range(model.slopes)]
    weights = within.floats([rows.weights]) if rows.weights else None
    x = dict(zip(model.predictors, xs)) or xs[0]
    centred = InMemory(Request(x, within.values(evaluate.RESIDUAL), by=fits, axis=0, weights=weights))
    plain = Model(centred.reduce(Options(), threads), threads=threads)
    sums = score_sums(plain, plain.table.states, robust, centred, threads)
    with np.errstate(all="ignore"):  # The sums are in units of σ², and that fit's σ has more degrees of freedom.
        own_df, plain_df = (fit.table.states[..., N].ravel() - model.coefficients for fit in (model, plain))
        return sums * own_df / plain_df


def with_absorbed_errors(model: Model, robust: Robust, source: Source, threads: int) -> Model:
    sums_of = _sums_in_order if robust.is_serial else _sums_of_groups
    model = with_score_sums(model, sums_of(model, robust, source, threads), robust)
    if robust.cov_type == "AR1":
        return model
    of_slopes = model.covariances[1 + model.slopes : -1]
    df = model.covariances[-1]
    return model._replace(covariances=absorbed_covariances(of_slopes, df, model.slopes))
