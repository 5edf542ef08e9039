"""F tests from states: of a fit, of equal slopes, and of equal means.

No sum of squares is taken as the difference of two others, so a weak effect keeps its digits.
"""

import numpy as np
from numpy.typing import NDArray

from .._columns.options import Options
from .._extras import scipy_module
from .._math import finish
from .._math.plane_statistics import EFFECTS
from .._math.state import FIELDS, MISSING, N, State
from .._sources.source import Source
from .._states import planes
from .._states.model import CLASSICAL, Model
from .._states.runs import merged_runs, run_bounds, run_sums, run_table, unpacked
from .._states.table import StateTable
from . import summary
from .anova import Anova, Wording
from .evaluation import line_sums
from .fields import Fields
from .several import variance as several
from .text_tables import printable

Columns = dict[str, NDArray]


def _columns(ss_model: NDArray, df_model: NDArray, rss: NDArray, df: NDArray, n: NDArray, status: NDArray) -> Columns:
    with np.errstate(all="ignore"):
        f = (ss_model / df_model) / (rss / df)
    values = {
        "f": f,
        "pvalue": scipy_module("special").fdtrc(df_model, df, f),
        "df_model": df_model,
        "df": df,
        "ss_model": ss_model,
        "rss": rss,
    }
    answered = status == finish.OK
    columns = {name: np.where(answered, value, np.nan) for name, value in values.items()}
    return columns | {"n": np.array(n, np.int64), "status": np.array(status, np.uint8)}


def _status(whole: State, squares: NDArray, df_model: NDArray, df: NDArray, nan_policy: str) -> NDArray:
    """In the order of `finish.line_of`. `whole` has the counts and the weight of all rows."""
    in_range = (squares == 0) | ((squares >= finish.SMALLEST_SQUARES) & (squares < finish.LARGEST_SQUARES))
    causes = {
        finish.NON_FINITE: ~np.isfinite(whole.weight),
        finish.HAS_MISSING: (whole.missing > 0) & (nan_policy == "propagate"),
        finish.CONSTANT_X: (df_model < 1) & (whole.n > 1),
        finish.TOO_FEW_ROWS: df < 1,
        finish.OUT_OF_RANGE: ~in_range,
    }
    status = np.full(np.shape(df), finish.OK)
    for code, applies in reversed(causes.items()):
        status[applies] = code
    return status


def _raise_for_one(status: NDArray, reasons: dict[float, str], source: Source) -> None:
    """As for fits, a single test without an answer is an error."""
    if not status.ndim and status not in (finish.OK, finish.HAS_MISSING):
        raise ValueError(reasons.get(float(status)) or source.unusable_values(float(status)))


def _only(states: NDArray, names: tuple[str, ...]) -> NDArray:
    """The states with their counts, their weight and the named fields, and 0 for the rest."""
    return np.where([name in ("n", "missing", "weight", *names) for name in State._fields], states, 0.0)


def _notes(model: Model) -> list[str]:
    notes = summary.omission_note(int(model.table.states[..., MISSING].sum()), model.options.nan_policy)
    if model.cov_type != "classical":
        notes.append(f"This test is classical, though the fit's errors are {printable(model.cov_type)}.")
    return notes


def anova_of_fit(model: Model) -> Anova:
    fields = Fields(model._replace(covariances=CLASSICAL))
    with np.errstate(all="ignore"):
        if model.predictors:
            explained = np.square(planes.statistics(model, [EFFECTS])[0]).sum(-1)
        else:
            sxx, slope, _ = line_sums(model)
            explained = slope * sxx * slope
    slopes = np.full(model.shape, float(model.slopes))
    columns = _columns(explained, slopes, fields["rss"], fields["df"], fields["n"], fields["status"])
    return Anova(columns, model.table, Wording(summary.title(model), model.table.metadata.names.x, _notes(model)))


def _about_centres(model: Model, threads: int) -> NDArray:
    """The states with their sums about their lines' centres, and their means set to 0."""
    if model.predictors:
        return several.about_centres(model, threads)
    states = _only(model.table.states, ())
    group = unpacked(states)
    group.sxx[...], group.slope[...], group.rss[...] = line_sums(model)
    return states


def anova_of_slopes(model: Model, threads: int) -> Anova:
    """One slope for all groups against one for each. A group whose x is constant has no slope, but has residuals."""
    table = model.table
    if not table.keys:
        raise ValueError("compare_slopes compares groups, and this fit has none: pass by= to fit")
    slopes_alone = _about_centres(model, threads)
    group_rss = slopes_alone[..., -1].copy()  # In either kind of state, the RSS comes last.
    slopes_alone[..., -1] = 0.0
    # Merged without their means and residuals, the states' RSS is Σ Sxx_g·(b_g − b)².
    bounds = np.array([0, len(slopes_alone)])
    merged = merged_runs(slopes_alone, bounds, table.metadata.state_kind, threads)
    pooled = unpacked(merged[0][..., [*range(FIELDS - 1), -1]])  # Only its counts, weight and RSS are read.
    with np.errstate(all="ignore"):
        ranks, uncertain = several.ranks(slopes_alone)
        slope_count = ranks.sum(axis=0)
        df_model = slope_count - np.maximum(several.ranks(merged[0])[0], 1.0)
        intercept_count = (slopes_alone[..., N] > 0).sum(axis=0) * model.options.intercept
        df = pooled.n - slope_count - intercept_count
        rss = group_rss.sum(axis=0)
        status = _status(pooled, rss + pooled.rss, df_model, df, model.options.nan_policy)
    statuses = np.where(uncertain, finish.COLLINEAR, Fields(model)["status"])
    for fault in (finish.OUT_OF_RANGE, finish.COLLINEAR):
        status = np.where((statuses == fault).any(axis=0) & (status == finish.OK), fault, status)
    reasons = {
        finish.COLLINEAR: "the predictors are collinear in some group, so its slopes are not determined: leave it out",
        finish.CONSTANT_X: "fewer than two groups have a slope, so there are none to compare",
        finish.TOO_FEW_ROWS: "too few rows: no group has more than its line needs, which leaves no degrees of freedom",
    }
    _raise_for_one(status, reasons, Source())
    rows = model.overrides["n"].sum(axis=0) if "n" in model.overrides else pooled.n
    x = table.metadata.names.x
    term = ":".join([f"({x})" if model.slopes > 1 else x, *table.metadata.names.keys])
    return Anova(
        _columns(pooled.rss, df_model, rss, df, rows, status),
        run_table(table, 0, bounds, merged),
        Wording(f"equal slopes in {summary.title(model)}", term, _notes(model)),
    )


def anova_of_levels(cells: StateTable, options: Options, source: Source, threads: int) -> Anova:
    """One-way ANOVA. The last key column of `cells` is the level, and there is a test for each key of the others."""
    key_count = len(cells.keys) - 1
    bounds = run_bounds(cells.keys[:key_count], len(cells.states))
    # Merged with only their means of y, the states' RSS is Σ W_g·(ȳ_g − ȳ)², to the means' last digits.
    merged = merged_runs(_only(cells.states, ("y", "y_low")), bounds, cells.metadata.state_kind, threads)
    table = run_table(cells, key_count, bounds, merged)
    whole = unpacked(table.states)
    cell = unpacked(cells.states)
    with np.errstate(all="ignore"):
        rss = run_sums(cell.rss + cell.slope * cell.sxx * cell.slope, bounds).reshape(whole.n.shape)
        levels = run_sums(cell.n > 0, bounds).reshape(whole.n.shape)
        status = _status(whole, rss + whole.rss, levels - 1, whole.n - levels, options.nan_policy)
    name = cells.metadata.names.keys[-1]
    if not status.ndim:
        reasons = {
            finish.CONSTANT_X: f"{name!r} has only one level, so there are no means to compare",
            finish.TOO_FEW_ROWS: f"too few rows: no level of {name!r} has two, so there is no variation within any",
        }
        _raise_for_one(status, reasons, source)
    named = table.metadata._replace(names=table.metadata.names._replace(x=name))
    model = Model(table._replace(metadata=named), options)
    columns = _columns(whole.rss, levels - 1, rss, whole.n - levels, whole.n, status)
    return Anova(columns, model.table, Wording(summary.title(model), name, _notes(model)), cells)
