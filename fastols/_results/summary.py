"""Fits as text and as HTML. Only the fits that are shown get computed."""

import math
from html import escape
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._engines.evaluation import Model
from .._inputs.durations import SECOND
from .._kernels.finish import STATUSES
from .._kernels.state import MISSING
from .fields import Fields
from .frames import label_columns
from .indexing import subset

_EDGE_ROWS = 5  # A long table shows this many fits from each end.
_KEY_WIDTH = 40
_TABLE_FIELDS = ("slope", "slope_stderr", "slope_pvalue", "intercept", "r2", "n", "status")
_STARS = ((0.001, "***"), (0.01, "**"), (0.05, "*"), (0.1, "."))
Table = list[list[str]]  # The header, then the rows.


def _number(value: Any, digits: int = 4) -> str:
    return "NaN" if value != value else f"{value:.{digits}g}"


def _p_value(value: Any) -> str:
    return "<1e-300" if value < 1e-300 else _number(value, 3)


def printable(value: Any, limit: int = 200) -> str:
    """A user's name or key on one line, with no control characters, and cut short if it is long."""
    shown = str(value)
    shown = shown if len(shown) <= limit else shown[: limit - 3] + "..."
    return "".join(c if c.isprintable() else repr(c)[1:-1] for c in shown)


def _aligned(table: Table) -> list[str]:
    widths = [max(map(len, column)) for column in zip(*table)]
    rows = ([row[0].ljust(widths[0]), *map(str.rjust, row[1:], widths[1:])] for row in table)
    return ["  ".join(row).rstrip() for row in rows]


def _title(fields: Fields) -> str:
    model = fields.model
    meaning, names = model.partial.meaning, model.partial.meaning.names
    response = ", ".join(names.series[:4]) + (", ..." if names.series[4:] else "") if names.series else names.y
    title = f"{response} ~ {names.x}" + ("" if model.options.intercept else " - 1")
    title += f", by {', '.join(names.keys)}" if names.keys else ""
    return printable(title + (", weighted" if meaning.weighted else ""))


def _notes(fields: Fields) -> list[str]:
    model, notes = fields.model, []
    meaning, omitted = model.partial.meaning, int(model.partial.states[..., MISSING].sum())
    if meaning.x_kind in ("dates", "durations"):
        origin = "; x = 0 is 1970-01-01 UTC" if meaning.x_kind == "dates" else ""
        notes.append(f"The slope is per {(model.options.per or SECOND).text}{origin}.")
    if meaning.levels:
        coding = ", ".join(f"{printable(level)} = {code}" for code, level in enumerate(meaning.levels.values))
        notes.append(f"Levels of {printable(meaning.names.x)}: {coding}.")
    if model.cov_type != "classical":
        notes.append(f"Standard errors: {model.cov_type}.")
    if omitted:
        fate = "omitted for missing values" if model.options.nan_policy == "omit" else "with missing values"
        notes.append(f"{omitted:,} row{'s' * (omitted > 1)} {fate}.")
    return notes


def _coefficients(fields: Fields) -> Table:
    model, table = fields.model, [["", "Estimate", "Std. Error", "t value", "Pr(>|t|)", ""]]
    terms = {"intercept": "(Intercept)"} if model.options.intercept else {}
    for name, label in (terms | {"slope": printable(model.partial.meaning.names.x)}).items():
        p = fields[f"{name}_pvalue"]
        stars = next((stars for bound, stars in _STARS if p < bound), "")
        estimate, stderr = _number(fields[name], 6), _number(fields[f"{name}_stderr"], 5)
        table.append([label, estimate, stderr, _number(fields[f"{name}_t"]), _p_value(p), stars.ljust(3)])
    return table


def _quality(fields: Fields) -> list[str]:
    df, status = _number(fields["df"], 15 if fields["df"] % 1 == 0 else 4), STATUSES[fields["status"]]
    sigma_df = fields["n"] - 1 - fields.model.options.intercept
    return [
        f"Residual standard error: {_number(fields['sigma'])} on {max(sigma_df, 0)} degrees of freedom",
        f"Multiple R-squared: {_number(fields['r2'])},  Adjusted R-squared: {_number(fields['adj_r2'])}",
        f"F-statistic: {_number(fields['f'])} on 1 and {df} DF,  p-value: {_p_value(fields['slope_pvalue'])}",
        *([] if status == "ok" else [f"No answer: {status}."]),
    ]


def _quartiles(residuals: Any) -> list[str]:
    usable = np.asarray(residuals)[~np.isnan(residuals)]
    values = np.quantile(usable, [0, 0.25, 0.5, 0.75, 1]) if usable.size else np.full(5, np.nan)
    return ["Residuals:", *_aligned([["", "Min", "1Q", "Median", "3Q", "Max"], ["", *map(_number, values)]]), ""]


def _cell(name: str, value: Any) -> str:
    if name in ("n", "status"):
        return STATUSES[value] if name == "status" else str(value)
    return _p_value(value) if name == "slope_pvalue" else _number(value, 6 if name in ("slope", "intercept") else 4)


def fit_labels(model: Model, fits: NDArray) -> dict[str, list[str]]:
    """Columns of text that tell the given flat positions apart: keys, coordinates, or else the index."""
    labels = {
        printable(name): ["null" if key is None else printable(key, _KEY_WIDTH) for key in column.public()]
        for name, column in label_columns(model.partial, (*_TABLE_FIELDS, "index"), fits).items()
    }
    if len(labels) < len(model.shape) + max(len(model.partial.keys) - 1, 0):
        places = zip(*np.unravel_index(fits, model.shape)) if len(fits) else ()
        return {"index": [", ".join(map(str, place)) for place in places], **labels}
    return labels


def _overview(fields: Fields) -> Table:
    model, count = fields.model, math.prod(fields.model.shape)
    shown: NDArray = np.arange(count) if count <= 4 * _EDGE_ROWS else np.r_[:_EDGE_ROWS, count - _EDGE_ROWS : count]
    labels = fit_labels(model, shown)
    few = Fields(subset(model, np.unravel_index(shown, model.shape) if count else (slice(None),)))
    columns = labels | {name: [_cell(name, value) for value in few[name].ravel()] for name in _TABLE_FIELDS}
    table = [[printable(name) for name in columns], *map(list, zip(*columns.values()))]
    if len(shown) < count:
        table.insert(1 + _EDGE_ROWS, ["..."] * len(columns))
    return table


def _census(fields: Fields) -> str:
    counts = np.bincount(fields["status"].ravel(), minlength=1)
    return ", ".join(f"{count:,} {status}" for status, count in zip(STATUSES, counts) if count) or "none"


def _parts(fields: Fields) -> tuple[Table, list[str]]:
    if fields.model.shape:
        return _overview(fields), [f"{math.prod(fields.model.shape):,} fits: {_census(fields)}.", *_notes(fields)]
    return _coefficients(fields), [*_quality(fields), *_notes(fields)]


def text(fields: Fields, residuals: Any = None) -> str:
    table, footer = _parts(fields)
    lines = [_title(fields), "", *([] if residuals is None else _quartiles(residuals))]
    return "\n".join([*lines, *([] if fields.model.shape else ["Coefficients:"]), *_aligned(table), "", *footer])


def html(fields: Fields) -> str:
    (header, *rows), footer = _parts(fields)
    head = "".join(f"<th>{escape(cell)}</th>" for cell in header)
    body = "".join(f"<tr>{''.join(f'<td>{escape(cell)}</td>' for cell in row)}</tr>" for row in rows)
    table = f"<table><thead><tr>{head}</tr></thead><tbody>{body}</tbody></table>"
    return f"<div><p><b>{escape(_title(fields))}</b></p>{table}<p>{'<br>'.join(map(escape, footer))}</p></div>"


def one_line(fields: Fields) -> str:
    shape = fields.model.shape
    if shape:
        return f"Fit({_title(fields)}: {' × '.join(f'{n:,}' for n in shape)} fits)"
    shown = ", ".join(f"{name}={_number(fields[name], 6)}" for name in ("slope", "intercept", "r2"))
    return f"Fit({shown}, n={fields['n']}" + (f", status={STATUSES[fields['status']]!r})" if fields["status"] else ")")
