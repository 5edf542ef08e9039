"""One fit without a full answer is an error; among many it is only a status."""

import math

from .._math import finish
from .._math.state import MISSING, N
from .._sources.source import Source
from .._states.model import Absorbed, Model
from .evaluation import headline
from .fit import Fit


def _too_few_rows(model: Model) -> str:
    state = model.table.states
    reason = f"too few rows: a line needs at least {1 + model.options.intercept} usable, found {state[N]:.0f}"
    if state[MISSING]:
        reason += f" ({state[MISSING]:.0f} had a missing value)"
    if model.table.metadata.weighted:
        reason += " (rows of weight 0 don't count)"
    return reason


def _no_variation_within(absorbed: Absorbed, status: float) -> str:
    cause = "x is constant" if status == finish.CONSTANT_X else "there is at most one usable row"
    return f"no variation within any group of {absorbed.name!r}: in each, {cause}, so absorbing it leaves no slope"


def _reason(model: Model, status: float, source: Source) -> str:
    if status in (finish.NON_FINITE, finish.OUT_OF_RANGE):
        return source.unusable_values(status)
    if model.overrides.get("status") == finish.ONE_CLUSTER:
        return f"all rows lie in one cluster, and errors {model.cov_type} need at least two clusters"
    if model.absorbed and len(model.absorbed.keys.values):
        return _no_variation_within(model.absorbed, status)
    if status == finish.TOO_FEW_ROWS:
        return _too_few_rows(model)
    how = "every x is equal" if model.options.intercept else "every x is 0"
    return f"x is constant ({how}), so there is no slope"


def answered(model: Model, source: Source | None = None) -> Fit:
    """The model's Fit, unless it is a single one without an answer. `source` can say which row is at fault."""
    fit = Fit(model)
    if not model.shape:
        status, slope, intercept, r2 = headline(model)
        if status == finish.OK:
            fit.__dict__.update(slope=slope, intercept=math.nan if model.absorbed else intercept, r2=r2)
        elif status != finish.HAS_MISSING:
            raise ValueError(_reason(model, status, source or Source()))
    return fit
