"""One fit without a full answer is an error; among many it is only a status."""

import math

from .._math import finish
from .._math.plane_statistics import AT_FAULT
from .._math.state import MISSING, N
from .._sources.source import Source
from .._states import planes
from .._states.model import Absorbed, Model
from .evaluation import headline
from .fit import Fit


def _too_few_rows(model: Model) -> str:
    state = model.table.states
    what = f"{model.coefficients} coefficients need" if model.slopes > 1 else "a line needs"
    reason = f"too few rows: {what} at least {model.coefficients} usable, found {state[N]:.0f}"
    if state[MISSING]:
        reason += f" ({state[MISSING]:.0f} had a missing value)"
    if model.table.metadata.weighted:
        reason += " (rows of weight 0 don't count)"
    return reason


def _no_variation_within(absorbed: Absorbed, status: float) -> str:
    cause = "x is constant" if status == finish.CONSTANT_X else "there is at most one usable row"
    return f"no variation within any group of {absorbed.name!r}: in each, {cause}, so absorbing it leaves no slope"


def _faulty_predictor(model: Model, status: float) -> str:
    at_fault = int(planes.statistics(model, [AT_FAULT])[0])
    name = model.predictors[at_fault]
    within = f" within every group of {model.absorbed.name!r}" if model.absorbed else ""
    if status == finish.COLLINEAR:
        earlier = ", ".join(map(repr, model.predictors[:at_fault]))
        return (
            f"the predictor {name!r} is collinear{within}: it follows from {earlier} to within rounding. Leave one out"
        )
    if not model.options.intercept:
        return f"the predictor {name!r} is constant (every value is 0), so it has no slope: leave it out"
    return f"the predictor {name!r} is constant{within}, so an intercept already stands for it: leave it out"


def _reason(model: Model, status: float, source: Source) -> str:
    if status in (finish.NON_FINITE, finish.OUT_OF_RANGE):
        return source.unusable_values(status)
    if model.overrides.get("status") == finish.ONE_CLUSTER:
        return f"all rows lie in one cluster, and errors {model.cov_type} need at least two clusters"
    if model.predictors and status in (finish.CONSTANT_X, finish.COLLINEAR):
        return _faulty_predictor(model, status)
    if model.absorbed and model.predictors:
        return (
            f"too few rows: within the groups of {model.absorbed.name!r}, too few differ to give {model.slopes} slopes"
        )
    if model.absorbed and len(model.absorbed.keys.values):
        return _no_variation_within(model.absorbed, status)
    if status == finish.TOO_FEW_ROWS:
        return _too_few_rows(model)
    how = "every x is equal" if model.options.intercept else "every x is 0"
    return f"x is constant ({how}), so there is no slope"


def answered(model: Model, source: Source | None = None) -> Fit:
    """The model's Fit, unless it is a single one without an answer. `source` can say which row is at fault."""
    fit = Fit(model)
    if not model.shape and model.predictors:
        fit._fields.compute(["slope", "intercept", "r2", "status"])
        status = float(fit._fields["status"])
        if status not in (finish.OK, finish.HAS_MISSING):
            raise ValueError(_reason(model, status, source or Source()))
    elif not model.shape:
        status, slope, intercept, r2 = headline(model)
        if status == finish.OK:
            fit.__dict__.update(slope=slope, intercept=math.nan if model.absorbed else intercept, r2=r2)
        elif status != finish.HAS_MISSING:
            raise ValueError(_reason(model, status, source or Source()))
    return fit
