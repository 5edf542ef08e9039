"""Fits as text and as HTML. Only the fits that are shown get computed."""

import math
from html import escape
from typing import Any
from unicodedata import combining, east_asian_width

import numpy as np
from numpy.typing import NDArray

from .._columns.durations import SECOND
from .._columns.labels import Labels
from .._math.finish import STATUSES
from .._math.state import MISSING
from .._states.model import Model
from .fields import Fields
from .frames import label_columns
from .indexing import subset

_EDGE_ROWS = 5  # A long table shows this many fits from each end.
_KEY_WIDTH = 60
_TABLE_FIELDS = ("slope", "slope_stderr", "slope_pvalue", "intercept", "r2", "n", "status")
_STARS = ((0.001, "***"), (0.01, "**"), (0.05, "*"), (0.1, "."))
_STAR_KEY = ("---", "Signif. codes:  " + "  ".join(f"{stars} p < {bound}" for bound, stars in _STARS))
Table = list[list[str]]  # The header, then the rows.


def _number(value: Any, digits: int = 4) -> str:
    if 10**digits - 0.5 <= abs(value) < 1e9:  # Shorter than with an exponent, and easier to read.
        return f"{value:.0f}"
    return "NaN" if value != value else f"{value + 0.0:.{digits}g}"


def _counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def _p_value(value: Any) -> str:
    return "<1e-300" if value < 1e-300 else _number(value, 3)


def printable(value: Any, limit: int = 200) -> str:
    """A user's name or key on one line, with no control characters, and without its middle if it is long."""
    shown = str(value)
    shown = shown if len(shown) <= limit else f"{shown[: limit // 2]}...{shown[-(limit // 2 - 3) :]}"
    return shown if shown.isprintable() else "".join(c if c.isprintable() else repr(c)[1:-1] for c in shown)


def _width(cell: str) -> int:
    """In a terminal, East Asian characters take two columns, and combining accents none."""
    if cell.isascii():
        return len(cell)
    return sum(0 if combining(c) else 1 + (east_asian_width(c) in ("W", "F")) for c in cell)


def _aligned(table: Table, labels: int = 1) -> list[str]:
    """The first `labels` columns are flush left, and the others flush right."""
    columns = []
    for i, column in enumerate(zip(*table)):
        widths, pad = list(map(_width, column)), str.ljust if i < labels else str.rjust
        widest = max(widths)
        columns.append([pad(cell, len(cell) + widest - width) for cell, width in zip(column, widths)])
    return ["  ".join(row).rstrip() for row in zip(*columns)]


def _title(fields: Fields) -> str:
    model = fields.model
    metadata, names = model.table.metadata, model.table.metadata.names
    response = ", ".join(names.series[:4]) + (", ..." if names.series[4:] else "") if names.series else names.y
    title = f"{response} ~ {names.x}" + ("" if model.options.intercept else " - 1")
    title += f", by {', '.join(names.keys)}" if names.keys else ""
    return printable(title + (", weighted" if metadata.weighted else ""))


def _notes(fields: Fields) -> list[str]:
    model, notes = fields.model, []
    metadata, omitted = model.table.metadata, int(model.table.states[..., MISSING].sum())
    if metadata.x_kind in ("dates", "durations"):
        origin = "; x = 0 is 1970-01-01 UTC" if metadata.x_kind == "dates" else ""
        notes.append(f"The slope is per {printable((model.options.per or SECOND).text)}{origin}.")
    if metadata.levels:
        coding = ", ".join(f"{printable(level)} = {code}" for code, level in enumerate(metadata.levels.values))
        notes.append(f"Levels of {printable(metadata.names.x)}: {coding}.")
    if model.cov_type != "classical":
        notes.append(f"Standard errors: {model.cov_type}.")
    if omitted:
        fate = "omitted for missing values" if model.options.nan_policy == "omit" else "with missing values"
        notes.append(f"{_counted(omitted, 'row')} {fate}.")
    return notes


def _coefficients(fields: Fields) -> Table:
    model, table = fields.model, [["", "Estimate", "Std. Error", "t value", "Pr(>|t|)", ""]]
    metadata = model.table.metadata
    second_level = "".join(f"[{level}]" for level in metadata.levels.values[1:]) if metadata.levels else ""
    terms = {"intercept": "(Intercept)"} if model.options.intercept else {}
    for name, label in (terms | {"slope": printable(metadata.names.x + second_level)}).items():
        p = fields[f"{name}_pvalue"]
        stars = next((stars for bound, stars in _STARS if p < bound), "")
        estimate, stderr = _number(fields[name], 6), _number(fields[f"{name}_stderr"], 5)
        table.append([label, estimate, stderr, _number(fields[f"{name}_t"]), _p_value(p), stars.ljust(3)])
    return table


def _quality(fields: Fields) -> list[str]:
    df, status = _number(fields["df"], 15 if fields["df"] % 1 == 0 else 4), STATUSES[fields["status"]]
    sigma_df = fields["n"] - 1 - fields.model.options.intercept if status == "ok" else "NaN"
    return [
        f"Residual standard error: {_number(fields['sigma'])} on {sigma_df} degrees of freedom",
        f"Multiple R-squared: {_number(fields['r2'])},  Adjusted R-squared: {_number(fields['adj_r2'])}",
        f"F-statistic: {_number(fields['f'])} on 1 and {df} DF,  p-value: {_p_value(fields['slope_pvalue'])}",
        *([] if status == "ok" else [f"No answer: {status}."]),
    ]


def _quartiles(residuals: Any, weighted: bool) -> list[str]:
    usable = np.asarray(residuals)[np.isfinite(np.asarray(residuals))]
    values = np.quantile(usable, [0, 0.25, 0.5, 0.75, 1], overwrite_input=True) if usable.size else np.full(5, np.nan)
    table = [["Min", "1Q", "Median", "3Q", "Max"], [*map(_number, values)]]
    return ["Residuals (unweighted):" if weighted else "Residuals:", *_aligned(table, 0), ""]


def _cell(name: str, value: Any) -> str:
    if name in ("n", "status"):
        return STATUSES[value] if name == "status" else str(value)
    return _p_value(value) if name == "slope_pvalue" else _number(value, 6 if name in ("slope", "intercept") else 4)


def _key_texts(labels: Labels) -> list[str]:
    keys: Any = labels.public()
    if keys.dtype.kind == "M":  # As short as each instant allows. A "Z" marks those that had a time zone as UTC.
        keys = np.datetime_as_string(keys, "auto", "UTC" if labels.zone else "naive", "unsafe")
    missing = np.zeros(len(keys), bool) if labels.missing is None else labels.missing
    return ["null" if absent else printable(key, _KEY_WIDTH) for key, absent in zip(keys, missing)]


def fit_labels(model: Model, fits: NDArray) -> dict[str, list[str]]:
    """Columns of text that tell the given flat positions apart: keys, coordinates, or else the index."""
    columns = label_columns(model.table, _TABLE_FIELDS, fits)
    labels = {printable(name): _key_texts(column) for name, column in columns.items()}
    if len(labels) < len(model.shape) + max(len(model.table.keys) - 1, 0):
        places = zip(*np.unravel_index(fits, model.shape)) if len(fits) else ()
        return {
            "position" if "index" in labels else "index": [", ".join(map(str, place)) for place in places],
            **labels,
        }
    return labels


def _overview(fields: Fields, every_fit: bool) -> Table:
    model, count = fields.model, math.prod(fields.model.shape)
    whole = every_fit or count <= 4 * _EDGE_ROWS
    shown: NDArray = np.arange(count) if whole else np.r_[:_EDGE_ROWS, count - _EDGE_ROWS : count]
    labels = fit_labels(model, shown)
    few = Fields(subset(model, np.unravel_index(shown, model.shape) if count else (slice(None),)))
    columns = labels | {name: [_cell(name, value) for value in few[name].ravel().tolist()] for name in _TABLE_FIELDS}
    table = [list(columns), *map(list, zip(*columns.values()))]
    if not whole:
        table.insert(1 + _EDGE_ROWS, ["..."] * len(columns))
    return table


def _census(fields: Fields) -> str:
    counts, fits = np.bincount(fields["status"].ravel(), minlength=1), _counted(fields["status"].size, "fit")
    if not counts[1:].any():
        return f"{fits}."
    return f"{fits}: {', '.join(f'{count:,} {status}' for status, count in zip(STATUSES, counts) if count)}."


def _parts(fields: Fields, every_fit: bool = False) -> tuple[Table, list[str]]:
    if fields.model.shape:
        return _overview(fields, every_fit), [_census(fields), *_notes(fields)]
    return _coefficients(fields), [*_quality(fields), *_notes(fields)]


def text(fields: Fields, residuals: Any = None, every_fit: bool = False) -> str:
    """A long table shows only its ends, unless `every_fit` is set."""
    table, footer = _parts(fields, every_fit)
    if fields.model.shape:
        body = _aligned(table, len(table[0]) - len(_TABLE_FIELDS))
    else:
        body = [] if residuals is None else _quartiles(residuals, fields.model.table.metadata.weighted)
        body += ["Coefficients:", *_aligned(table), *(_STAR_KEY if any(row[-1].strip() for row in table) else ())]
    return "\n".join([_title(fields), "", *body, "", *footer])


def html(fields: Fields) -> str:
    (header, *rows), footer = _parts(fields)
    head = "".join(f"<th>{escape(cell)}</th>" for cell in header)
    body = "".join(f"<tr>{''.join(f'<td>{escape(cell)}</td>' for cell in row)}</tr>" for row in rows)
    table = f"<table><thead><tr>{head}</tr></thead><tbody>{body}</tbody></table>"
    content = f"<p><b>{escape(_title(fields))}</b></p>{table}<p>{'<br>'.join(map(escape, footer))}</p>"
    return f'<div class="tex2jax_ignore mathjax_ignore">{content}</div>'  # Or notebooks typeset names with a "$".


def one_line(fields: Fields) -> str:
    shape = fields.model.shape
    if shape:
        return f"Fit({_title(fields)}: {' × '.join(f'{n:,}' for n in shape)} fit{'s' * (shape != (1,))})"
    shown = ", ".join(f"{name}={_number(fields[name], 6)}" for name in ("slope", "intercept", "r2"))
    return f"Fit({shown}, n={fields['n']}" + (f", status={STATUSES[fields['status']]!r})" if fields["status"] else ")")
