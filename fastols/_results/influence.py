"""How much each row matters to its fit: leverage, studentized residuals and Cook's distance.

For a gross outlier the usual formulas cancel in the RSS without that row, and for a far x in 1 − leverage. Those are
the rows that users look for, so their fits are made again without them.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .._columns.column import array_column
from .._columns.shapes import Layout
from .._keys.grouping import group
from .._math.state import N
from .._panel.absorb import absorbing, group_lines
from .._reduce.driver import reduce
from .._reduce.rows import Rows, placed
from .._states.model import CLASSICAL, Model
from .._states.runs import for_each_row, run_sums
from .._storage import pickles
from .._types import Floats
from . import evaluate
from .fields import Fields
from .influence_formulas import Deletion, cooks_distance, deletion, has_cancelled, studentized, write_measures
from .new_rows import NewRows
from .plain_line import PlainLine

_MOST_REFITS = 3  # Each drops one row of each fit, and hardly a fit has more that dominate it.
_LEAST_FREEDOM = 1e-14  # A smaller 1 − leverage is rounding: the line must pass through that row.


@pickles.public
class Influence(NamedTuple):
    """A value for each row; NaN for a row that is missing or has weight 0."""

    leverage: Floats
    studentized: Floats
    cooks_distance: Floats


class RowWeights(NamedTuple):
    """Arrays that broadcast to the rows' layout. They differ only for rows with counts."""

    once: NDArray  # The weight of one occurrence of the row.
    total: NDArray  # That of all its occurrences.


def _per_line(model: Model, values: NDArray) -> NDArray:
    """A value for each fit, as one for each of the lines that rows are read against."""
    if model.absorbed is None:
        return values
    bounds = model.absorbed.bounds
    return for_each_row(values.reshape(len(bounds) - 1, *model.table.metadata.series_shape), bounds)


def coefficient_count(model: Model, df: NDArray) -> NDArray:
    count = model.table.states[..., N] - df
    if model.absorbed is None or model.absorbed.states is None:
        return count
    return count - 1 + run_sums(model.absorbed.states[..., N] > 0, model.absorbed.bounds).reshape(model.shape)


def _refitted(model: Model, rows: NewRows, weights: NDArray, threads: int) -> NewRows:
    """The rows, against the lines that they give with these weights."""
    table = rows.model.table
    named = bool(table.metadata.names.series)
    layout = Layout(rows.layout.shape[:-1], rows.layout.axis) if named else rows.layout
    grouping = None if rows.groups is None else group([array_column(rows.groups)], threads)
    metadata = table.metadata._replace(names=table.metadata.names._replace(series=None))
    states = np.zeros(table.states.shape)
    for i, y in enumerate(rows.ys):
        own_weights = array_column(weights[..., i] if named else weights)
        xs = tuple(placed(x, layout) for x in rows.xs)
        found = reduce(Rows(xs, [placed(y, layout)], own_weights, grouping, layout, metadata), threads)
        out = states[..., i, :] if named else states
        if grouping:
            lines = found.keys[0].values
            out[lines[lines >= 0]] = found.states[lines >= 0]
        elif found.states.shape == out.shape:
            out[...] = found.states
    table = table._replace(states=states)
    lines_model = (
        group_lines(absorbing(table, model.options, threads)) if model.absorbed else Model(table, model.options)
    )
    return rows._replace(model=lines_model._replace(threads=threads))


def _refine(
    found: Deletion, model: Model, rows: NewRows, weights: RowWeights, rss: NDArray, df: NDArray, threads: int
) -> None:
    """Correct, in place, the rows whose differences cancelled."""
    shape = rows.layout.shape
    suspect = has_cancelled(found, rss) & (df > 1)
    if not suspect.any():
        return
    if model.absorbed and model.absorbed.states is not None:
        suspect &= rows.per_row(model.absorbed.states[..., N]) > 1
    fits = np.broadcast_to(rows.per_row(_per_line(model, np.arange(np.prod(model.shape)).reshape(model.shape))), shape)
    for _ in range(_MOST_REFITS):
        places = np.nonzero(suspect)
        if not len(places[0]):
            return
        firsts = np.unique(fits[places], return_index=True)[1]
        dropped = tuple(axis[firsts] for axis in places)
        suspect[dropped] = False
        others = np.array(np.broadcast_to(weights.total, shape))
        weight = np.broadcast_to(weights.once, shape)[dropped]
        others[dropped] -= weight
        without = _refitted(model, rows, others, threads)
        reach = weight * without.values(evaluate.LEVERAGE)[dropped]
        miss = np.sqrt(weight) * without.values(evaluate.RESIDUAL)[dropped]
        rest = np.broadcast_to(without.per_row(Fields(without.model)["rss"]), shape)[dropped]
        # These may be other rows than were fitted. Then the parts don't add up to the fit's RSS.
        agrees = np.isclose(rest + miss * miss / (1 + reach), np.broadcast_to(rss, shape)[dropped], rtol=1e-7, atol=0)
        for values, better in zip(found, (reach / (1 + reach), 1 / (1 + reach), miss, rest)):
            values[dropped] = np.where(agrees, better, values[dropped])


def influence(model: Model, rows: NewRows, weights: RowWeights, threads: int) -> tuple[NDArray, NDArray, NDArray]:
    """The three measures in the rows' layout. For an absorbing model, `rows` are read against its groups' lines."""
    fields = Fields(model._replace(covariances=CLASSICAL))
    rss, df, coefficients = (
        rows.per_row(_per_line(model, values))
        for values in (fields["rss"], fields["df"], coefficient_count(model, fields["df"]))
    )
    with np.errstate(all="ignore"):
        residual = rows.values(evaluate.RESIDUAL) * np.sqrt(np.where(weights.total > 0, weights.once, np.nan))
        leverage = rows.values(evaluate.LEVERAGE) * weights.once
        leverage[np.isnan(residual)] = np.nan
        found = deletion(residual, leverage, rss)
        on_the_line = found.freedom < _LEAST_FREEDOM
        found.miss[on_the_line] = found.rss[on_the_line] = np.nan
        np.maximum(found.rss, 0, out=found.rss)
        _refine(found, model, rows, weights, rss, df, threads)
        return leverage, studentized(found, np.where(df > 1, df, np.nan)), cooks_distance(found, rss, df, coefficients)


def influence_of_arrays(fields: Fields, line: PlainLine, x: Any, y: Any) -> Influence | None:
    """The fast path for one unweighted line and two plain arrays. None leaves the call to `influence`."""
    model = fields.model
    residuals = None if model.table.metadata.weighted else line.at(evaluate.RESIDUAL, x, y)
    if residuals is None:
        return None
    coefficients = float(model.coefficients)
    df = model.table.states.item(N) - coefficients
    leverages = line.at(evaluate.LEVERAGE, x)
    distances: Any = np.empty(len(x))
    if df > 1 and write_measures(residuals, leverages, fields["rss"].item(), df, coefficients, distances):
        return Influence(leverages, residuals, distances)
    return None
