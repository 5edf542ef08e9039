"""Fits as text and as HTML. Only the fits that are shown get computed."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._columns.durations import SECOND
from .._columns.labels import Labels
from .._math.finish import STATUSES
from .._math.state import MISSING, N
from .._states.metadata import Metadata
from .._states.model import Model
from .._states.table import StateTable
from .fields import Fields, by_column
from .frames import label_columns
from .indexing import subset
from .text_tables import (
    Summary,
    Table,
    aligned,
    counted,
    degrees,
    html_page,
    number,
    p_value,
    printable,
    star_key,
    stars,
)

_EDGE_ROWS = 5  # A long table shows this many fits from each end.
_KEY_WIDTH = 60
_MOST_SERIES_NAMES = 4
_TABLE_FIELDS = ("slope", "slope_stderr", "slope_pvalue", "intercept", "r2", "n", "status")
_SEVERAL_TABLE_FIELDS = ("slope", "intercept", "f_pvalue", "r2", "n", "status")


def response_name(table: StateTable) -> str:
    names = table.metadata.names
    if not names.series:
        return names.y
    more = ", ..." if len(names.series) > _MOST_SERIES_NAMES else ""
    return ", ".join(names.series[:_MOST_SERIES_NAMES]) + more


def title(model: Model) -> str:
    """The model as a formula. As in fixest, what is absorbed follows a bar."""
    metadata = model.table.metadata
    words = f"{response_name(model.table)} ~ {metadata.names.x}"
    if not model.options.intercept:
        words += " - 1"
    if model.absorbed:
        words += f" | {model.absorbed.name}"
    if metadata.names.keys:
        words += f", by {', '.join(metadata.names.keys)}"
    if metadata.weighted:
        words += ", weighted"
    return printable(words)


def omission_note(missing: int, nan_policy: str) -> list[str]:
    fate = "omitted for missing values" if nan_policy == "omit" else "with missing values"
    return [f"{counted(missing, 'row')} {fate}."] if missing else []


def _absorbed_notes(model: Model) -> list[str]:
    assert model.absorbed is not None
    name, _, groups, _ = model.absorbed
    if groups is None:
        return []
    notes = [f"Absorbed: {counted(int((groups[..., N] > 1).sum()), 'intercept')}, of {printable(name)}."]
    if alone := int((groups[..., N] == 1).sum()):
        notes.append(f"{counted(alone, 'group')} of one row dropped.")
    return notes


def _predictors(model: Model) -> list[tuple[str, Metadata]]:
    """Each one's name, and what it means."""
    metadata = model.table.metadata
    return list(zip(model.predictors, metadata.predictors)) or [(metadata.names.x, metadata)]


def _notes(fields: Fields) -> list[str]:
    model = fields.model
    notes = []
    for name, x in _predictors(model):
        if x.x_kind in ("dates", "durations"):
            slope, zero = (f"slope of {printable(name)}", printable(name)) if model.predictors else ("slope", "x")
            origin = f"; {zero} = 0 is 1970-01-01 UTC" if x.x_kind == "dates" and not model.absorbed else ""
            notes.append(f"The {slope} is per {printable((model.options.per or SECOND).text)}{origin}.")
        if x.levels:
            coding = ", ".join(f"{printable(level)} = {code}" for code, level in enumerate(x.levels.values))
            notes.append(f"Levels of {printable(name)}: {coding}.")
    if model.absorbed:
        notes += _absorbed_notes(model)
    if model.cov_type != "classical":
        rho = f", rho = {number(fields['rho'], 3)}" if model.cov_type == "AR1" and not model.shape else ""
        notes.append(f"Standard errors: {printable(model.cov_type)}{rho}.")
    return notes + omission_note(int(model.table.states[..., MISSING].sum()), model.options.nan_policy)


def _coefficient_row(label: str, fields: Fields, name: str, index: Any = ()) -> list[str]:
    value, stderr, t, p = (fields[f"{name}{part}"][index] for part in ("", "_stderr", "_t", "_pvalue"))
    return [label, number(value, 6), number(stderr, 5), number(t), p_value(p), stars(p)]


def _coefficients(fields: Fields) -> Table:
    model = fields.model
    table = [["", "Estimate", "Std. Error", "t value", "Pr(>|t|)", ""]]
    if model.options.intercept and not model.absorbed:
        table.append(_coefficient_row("(Intercept)", fields, "intercept"))
    for j, (name, x) in enumerate(_predictors(model)):
        second_level = "".join(f"[{level}]" for level in x.levels.values[1:]) if x.levels else ""
        table.append(_coefficient_row(printable(name + second_level), fields, "slope", j if model.predictors else ()))
    return table


def _quality(fields: Fields) -> list[str]:
    model = fields.model
    status = STATUSES[fields["status"]]
    # Robust errors may change `df`, but not the residuals' own.
    residual_df = model.table.states[N] - model.coefficients if status == "ok" else math.nan
    scope = "Within" if model.absorbed else "Multiple"
    lines = [
        f"Residual standard error: {number(fields['sigma'])} on {degrees(residual_df)} degrees of freedom",
        f"{scope} R-squared: {number(fields['r2'])},  Adjusted R-squared: {number(fields['adj_r2'])}",
        f"F-statistic: {number(fields['f'])} on {model.slopes} and {degrees(fields['df'])} DF,  "
        f"p-value: {p_value(fields['f_pvalue'])}",
    ]
    return lines if status == "ok" else [*lines, f"No answer: {status}."]


def _quartiles(residuals: Any, weighted: bool) -> tuple[str, Table]:
    """A table, and its caption."""
    values = np.asarray(residuals)
    usable = values[np.isfinite(values)]
    quartiles = np.quantile(usable, [0, 0.25, 0.5, 0.75, 1], overwrite_input=True) if usable.size else [math.nan] * 5
    table = [["Min", "1Q", "Median", "3Q", "Max"], [number(value) for value in quartiles]]
    return "Residuals (unweighted):" if weighted else "Residuals:", table


def _cell(name: str, value: Any) -> str:
    if name == "status":
        return STATUSES[value]
    if name in ("n", "df", "df_model"):
        return degrees(value)
    if name in ("pvalue", "slope_pvalue", "f_pvalue"):
        return p_value(value)
    return number(value, 6 if name in ("slope", "intercept") else 4)


def key_texts(labels: Labels) -> list[str]:
    keys: Any = labels.public()
    if keys.dtype.kind == "M":  # As short as each instant allows. A "Z" marks those that had a time zone as UTC.
        keys = np.datetime_as_string(keys, "auto", "UTC" if labels.zone else "naive", "unsafe")
    missing = np.zeros(len(keys), bool) if labels.missing is None else labels.missing
    return ["null" if absent else printable(key, _KEY_WIDTH) for key, absent in zip(keys, missing)]


def fit_labels(table: StateTable, fits: NDArray, taken: Any = _TABLE_FIELDS) -> dict[str, list[str]]:
    """Columns of text that tell the given flat positions apart: keys, coordinates, or else the index."""
    shape = table.states.shape[:-1]
    labels = {printable(name): key_texts(column) for name, column in label_columns(table, taken, fits).items()}
    labelled_axes = len(labels) - max(len(table.keys) - 1, 0)  # All key columns lie along one axis.
    if labelled_axes >= len(shape):
        return labels
    places = zip(*np.unravel_index(fits, shape)) if len(fits) else ()
    heading = "position" if "index" in labels else "index"
    return {heading: [", ".join(map(str, place)) for place in places], **labels}


def shown_positions(count: int) -> NDArray:
    """The rows that a table of `count` shows: all, or those at its ends."""
    return np.arange(count) if count <= 4 * _EDGE_ROWS else np.r_[:_EDGE_ROWS, count - _EDGE_ROWS : count]


def table_of_rows(columns: dict[str, list[str]], count: int) -> Table:
    """`columns` hold the `shown_positions` of `count` rows, or all of them."""
    rows = [list(row) for row in zip(*columns.values())]
    if len(rows) < count:
        rows.insert(_EDGE_ROWS, ["..."] * len(columns))
    return [list(columns), *rows]


def overview(table: StateTable, shown: NDArray, values: dict[str, NDArray]) -> Table:
    """A row for each of the `shown` flat positions: its labels, then its `values`."""
    cells = {name: [_cell(name, value) for value in column.ravel().tolist()] for name, column in values.items()}
    return table_of_rows(fit_labels(table, shown, values) | cells, math.prod(table.states.shape[:-1]))


def census(statuses: NDArray, noun: str) -> str:
    """How many there are, and of which statuses."""
    counts = np.bincount(statuses.ravel(), minlength=1)
    total = counted(statuses.size, noun)
    if not counts[1:].any():
        return f"{total}."
    return f"{total}: {', '.join(f'{count:,} {status}' for status, count in zip(STATUSES, counts) if count)}."


def _many_fits(fields: Fields, every_fit: bool) -> tuple[Table, int, list[str]]:
    """The table, how many of its columns are labels, and the lines below it."""
    model = fields.model
    count = math.prod(model.shape)
    shown = np.arange(count) if every_fit else shown_positions(count)
    few = Fields(
        subset(model._replace(absorbed=None), np.unravel_index(shown, model.shape) if count else (slice(None),))
    )
    values = {name: few[name] for name in (_SEVERAL_TABLE_FIELDS if model.predictors else _TABLE_FIELDS)}
    values = {printable(name): column for name, column in by_column(values, model.predictors).items()}
    table = overview(model.table, shown, values)
    return table, len(table[0]) - len(values), [census(fields["status"], "fit"), *_notes(fields)]


def text(fields: Fields, residuals: Any = None, every_fit: bool = False) -> Summary:
    """A long table shows only its ends, unless `every_fit` is set; that leaves out the HTML."""
    model = fields.model
    if model.shape:
        table, labels, footer = _many_fits(fields, every_fit)
        body = aligned(table, labels)
    else:
        table = _coefficients(fields)
        footer = [*_quality(fields), *_notes(fields)]
        body = ["Coefficients:", *aligned(table), *star_key(table)]
    tables = [("", table)]
    if residuals is not None:
        caption, quartiles = _quartiles(residuals, model.table.metadata.weighted)
        tables = [(caption, quartiles), ("Fits:" if model.shape else "Coefficients:", table)]
        body = [caption, *aligned(quartiles, 0), "", *body]
    html = "" if every_fit else html_page(title(model), tables, footer)
    return Summary("\n".join([title(model), "", *body, "", *footer]), html)


def how_many(shape: tuple[int, ...], noun: str) -> str:
    return f"{' × '.join(f'{length:,}' for length in shape)} {noun}{'' if shape == (1,) else 's'}"


def one_line(fields: Fields) -> str:
    model = fields.model
    if model.shape:
        return f"Fit({title(model)}: {how_many(model.shape, 'fit')})"
    headline = by_column({name: fields[name] for name in ("slope", "intercept", "r2")}, model.predictors)
    parts = [f"{printable(name)}={number(value, 6)}" for name, value in headline.items()]
    parts.append(f"n={fields['n']}")
    if fields["status"]:
        parts.append(f"status={STATUSES[fields['status']]!r}")
    return f"Fit({', '.join(parts)})"
