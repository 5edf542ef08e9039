"""One fit without a full answer is an error; among many it is only a status."""

from .._math import finish
from .._math.state import INFINITE_ROW, MISSING, N
from .._reduce.faults import first_place
from .._sources.source import Source
from .._states.model import Model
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


def _reason(model: Model, status: float, source: Source) -> str:
    if status == finish.NON_FINITE:
        if source.rows and not first_place(source.rows, INFINITE_ROW):
            return "the sum of the weights is out of range for float64: rescale them"
        return f"{source.place(INFINITE_ROW)} has an infinite x, y or weight"
    if status == finish.TOO_FEW_ROWS:
        return _too_few_rows(model)
    if status == finish.CONSTANT_X:
        how = "every x is equal" if model.options.intercept else "every x is 0"
        return f"x is constant ({how}), so there is no slope"
    return "the spread of x or y is out of range for float64 (beyond about 1e±150): rescale it"


def answered(model: Model, source: Source | None = None) -> Fit:
    """The model's Fit, unless it is a single one without an answer. `source` can say which row is at fault."""
    fit = Fit(model)
    if not model.shape:
        status, slope, intercept, r2 = headline(model)
        if status == finish.OK:
            fit.__dict__.update(slope=slope, intercept=intercept, r2=r2)
        elif status != finish.HAS_MISSING:
            raise ValueError(_reason(model, status, source or Source()))
    return fit
