"""Fits as a table, CSV or JSON, a piece of text at a time."""

import csv
import io
import json
import math
from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._columns.labels import Labels
from .._results import summary
from .._results.fields import by_column
from .._results.fit import Fit
from .._results.frames import label_columns, status_names

_ROWS_AT_ONCE = 1 << 13
_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


def _plain(key: Any) -> Any:
    if isinstance(key, bytes):
        return key.decode(errors="backslashreplace")
    return key if isinstance(key, str | int) or (isinstance(key, float) and math.isfinite(key)) else str(key)


def _keys(labels: Labels) -> list[Any]:
    """As JSON can hold them: text, numbers, booleans and None."""
    values = labels.values
    if values.dtype.kind == "M":
        whole_seconds = labels.present().astype("M8[s]") == labels.present()
        unit: Any = "s" if whole_seconds.all() and (labels.zone or values.dtype != "M8[D]") else None
        values = np.datetime_as_string(values, unit, "UTC" if labels.zone else "naive")
    keys = list(map(_plain, values if values.dtype.kind == "m" else values.tolist()))
    return keys if labels.missing is None else [None if gone else key for key, gone in zip(keys, labels.missing)]


def _field(name: str, values: NDArray) -> list[Any]:
    if name == "status":
        return status_names(values).tolist()
    return [int(v) if v.is_integer() else v for v in values.tolist()] if name == "df" else values.tolist()


def _columns(fit: Fit) -> Iterator[tuple[dict[str, list[Any]], dict[str, list[Any]]]]:
    """The keys and the fields of a few thousand fits at a time; once even if there are none."""
    fields = {
        name: values.reshape(-1) for name, values in by_column(fit._chosen(None, 0.95), fit._model.predictors).items()
    }
    keys = {name: _keys(labels) for name, labels in label_columns(fit._model.table, fields).items()}
    for first in range(0, math.prod(fit._model.shape) or 1, _ROWS_AT_ONCE):
        part = slice(first, first + _ROWS_AT_ONCE)
        yield {n: k[part] for n, k in keys.items()}, {n: _field(n, values[part]) for n, values in fields.items()}


def _inert(cell: Any) -> Any:
    """A spreadsheet takes a cell that starts with an apostrophe as text, never as a formula."""
    return f"'{cell}" if isinstance(cell, str) and cell.startswith(_FORMULA_STARTS) else cell


def as_csv(fit: Fit) -> Iterator[str]:
    for i, (keys, fields) in enumerate(_columns(fit)):
        text = io.StringIO()
        writer = csv.writer(text)
        if i == 0:
            writer.writerow(map(_inert, [*keys, *fields]))
        numbers = ([value if value == value else None for value in column] for column in fields.values())
        writer.writerows(zip(*(map(_inert, column) for column in keys.values()), *numbers))
        yield text.getvalue()


def _finite_or_none(value: Any) -> Any:
    return None if isinstance(value, float) and not math.isfinite(value) else value


def as_json(fit: Fit) -> Iterator[str]:
    encode = json.JSONEncoder(ensure_ascii=False, allow_nan=False).encode
    before = "\n"
    yield "["
    for keys, fields in _columns(fit):
        numbers = (map(_finite_or_none, column) for column in fields.values())
        names = [*keys, *fields]
        for row in zip(*keys.values(), *numbers):
            yield before + encode(dict(zip(names, row)))
            before = ",\n"
    yield "\n]\n"


def as_table(fit: Fit) -> Iterator[str]:
    yield summary.text(fit._fields, every_fit=True) + "\n"


FORMATS = {"table": as_table, "csv": as_csv, "json": as_json}
