"""A selection made ready for kernels: typed, lined up with the fitted axis first, and grouped."""

import math
from typing import Any, NamedTuple

import numpy as np

from .._inputs.column import Column, Described, array_column, positions, viewed
from .._inputs.convert import Categories, Values, as_column, as_values
from .._inputs.labels import Labels
from .._inputs.request import Selection
from .._inputs.shapes import Layout, line_up
from .._kernels import evaluate
from .grouping import Grouping, group, match
from .partial import Meaning, too_many_levels

_BOOLEANS = Labels(np.array([False, True]))
_KINDS = {"M": "dates", "m": "durations"}


class Rows(NamedTuple):
    """Every column has `layout.shape`."""

    x: Column
    ys: list[Column]
    weights: Column | None
    grouping: Grouping | None
    layout: Layout
    meaning: Meaning

    @property
    def length(self) -> int:
        return self.layout.shape[0]

    @property
    def width(self) -> int:
        """The series in each y."""
        return math.prod(self.layout.shape[1:])


def numbers(value: Any, name: str) -> Column:
    column = as_column(as_values(value))
    if column is None:
        raise TypeError(f"{name} must hold numbers, found text or categories")
    if column.dtype.kind in "mM":
        raise TypeError(f"{name} must hold numbers, found {column.dtype}: divide by a duration to choose their unit")
    return column


def _coded(values: Values, levels: Labels | None, threads: int) -> tuple[Column, Labels]:
    """Text or categories as 0 and 1, by the given levels or else by those that occur."""
    if len(values.shape) != 1:
        raise ValueError(f"an x of text or categories must be one column, found shape {values.shape}")
    grouping = group([values], threads)
    used = grouping.occurring()
    (found,) = grouping.labels(used)
    if found.missing is not None:
        used, found = used[~found.missing], found.take(~found.missing)
    if levels is None:
        declared = values.labels.categories if isinstance(values, Categories) else None
        levels = found._replace(values=declared) if declared is not None and len(declared) == 2 else found
        if len(levels.values) > 2:
            raise too_many_levels(levels.values)
    codes, where = np.full(grouping.slots, np.nan, np.float32), match((found,), (levels,), threads)
    if (where < 0).any():
        raise ValueError(f"x holds {found.values[where < 0][0]!r}, but the fit's levels are {levels.values.tolist()}")
    codes[used] = where
    return array_column(codes[grouping.codes()]), levels


def predictor(value: Any, threads: int, levels: Labels | None = None) -> tuple[Column, Meaning]:
    """x as a column, and what it means. `levels` are those of an existing fit."""
    values = as_values(value)
    column = as_column(values)
    if column is None or (levels and levels.family() == "numbers" and levels.values.dtype != bool):
        column, levels = _coded(values, levels, threads)
        return column, Meaning("levels" if len(levels.values) else None, levels=levels if len(levels.values) else None)
    if column.dtype == bool:
        return column, Meaning("levels", levels=_BOOLEANS)
    return column, Meaning(_KINDS.get(column.dtype.kind, "numbers"), column.zone)


def key_values(keys: list[Any], length: int) -> list[Values]:
    columns = [as_values(key[:, 0] if isinstance(key, np.ndarray) and key.shape[1:] == (1,) else key) for key in keys]
    for column in columns:
        if column.shape != (length,):
            raise ValueError(f"by must have one key for each of the {length} rows, found shape {column.shape}")
    return columns


def placed(column: Column, layout: Layout) -> Column:
    return (
        column
        if column.shape == layout.shape and not layout.axis
        else viewed(column, layout.shape, layout.dimensions(column.shape))
    )


def prepare(selection: Selection, threads: int, levels: Labels | None = None) -> Rows:
    names = selection.names
    labels = [f"y {name!r}" for name in names.series] if names.series else ["y"]
    columns = {label: numbers(y, label) for label, y in zip(labels, selection.ys)}
    meaning = Meaning()
    if selection.x is not None:
        x, meaning = predictor(selection.x, threads, levels)
        columns = {"x": x, **columns}
    if selection.weights is not None:
        columns["weights"] = numbers(selection.weights, "weights")
    layout = line_up({name: column.shape for name, column in columns.items()}, selection.axis)
    grouping = group(key_values(selection.keys, layout.shape[0]), threads) if selection.keys else None
    if selection.x is None:
        columns["x"] = array_column(grouping.positions()) if grouping else positions(layout.shape[0])
    columns = {name: placed(column, layout) for name, column in columns.items()}
    meaning = meaning._replace(
        axis=layout.axis if len(layout.shape) > 1 else None,
        weighted="weights" in columns,
        series_shape=(*layout.shape[1:], *([len(names.series)] if names.series else [])),
        names=names._replace(dimensions=names.dimensions and names.dimensions.without_axis()),
    )
    return Rows(columns["x"], [columns[label] for label in labels], columns.get("weights"), grouping, layout, meaning)


def locate(rows: Rows, fault: int) -> str:
    """Words for the first row with one of `evaluate`'s faults, or "" if none has it."""
    found = []
    for y in rows.ys:
        described = Described(rows.x, y, rows.weights)
        found.append(evaluate.find_row(described.words, rows.length, rows.width, fault))
    row, series = min((place for place in found if place[0] >= 0), default=(-1, -1))
    if row < 0 or rows.width == 1:
        return f"row {row}" if row >= 0 else ""
    index = [int(i) for i in np.unravel_index(series, rows.layout.shape[1:])]
    index.insert(rows.layout.axis, row)
    return f"row {row}, at index {tuple(index)}"
