"""A selection made ready for kernels: typed, lined up with the fitted axis first, and grouped."""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .._columns.column import Column, array_column, positions, viewed
from .._columns.convert import as_column, as_keys, as_values
from .._columns.labels import Labels
from .._columns.libraries import is_scalar, refuse_gpu
from .._columns.request import Names, Selection
from .._columns.shapes import Layout, line_up
from .._columns.stacking import as_floats
from .._columns.values import Values
from .._keys.grouping import Grouping, group
from .._keys.levels import coded
from .._states.metadata import Metadata, about_predictor

_BOOLEANS = Labels(np.array([False, True]))
_KINDS = {"M": "dates", "m": "durations"}


class Rows(NamedTuple):
    """Every column has `layout.shape`."""

    xs: tuple[Column, ...]
    ys: list[Column]
    weights: Column | None
    grouping: Grouping | None
    layout: Layout
    metadata: Metadata

    @property
    def x(self) -> Column:
        """The only predictor."""
        (x,) = self.xs
        return x

    def alone(self, column: Column) -> "Rows":
        """The same rows, with one column as both their only predictor and their only y."""
        return self._replace(xs=(column,), ys=[column], metadata=Metadata(None, weighted=self.weights is not None))

    @property
    def times(self) -> list[Column]:
        """The predictors that hold dates, or if none does, durations."""
        kinds = [x.x_kind for x in self.metadata.each_x]
        timed = self.metadata.x_kind in _KINDS.values()
        return [x for x, kind in zip(self.xs, kinds) if timed and kind == self.metadata.x_kind]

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


def real_array(value: Any, name: str) -> NDArray:
    """A copy of a few numbers, or of one, as floats with NaN for those that are missing."""
    if type(value) in (float, int):
        return np.array(value, np.float64)
    refuse_gpu(value)
    single = is_scalar(value)
    column = numbers(np.asanyarray(value).reshape(1) if single else value, name)
    return as_floats(column).reshape(() if single else column.shape)


def _are_values(levels: Labels | None, column: Column) -> bool:
    """Whether a fit's levels are themselves numbers or times, so that this column holds them and not 0 and 1."""
    if levels is None or levels.values.dtype == bool or column.dtype == bool:
        return False
    return column.dtype.kind in "mM" or (levels.family() == "numbers" and levels.values.tolist() != [0, 1])


def predictor(value: Any, threads: int, levels: Labels | None = None) -> tuple[Column, Metadata]:
    """x as a column, and what it means. `levels` are those of an existing fit."""
    values = as_values(value)
    column = as_column(values)
    if column is None or _are_values(levels, column):
        column, levels = coded(as_keys(value) if column or len(values.shape) > 1 else values, levels, threads)
        return column, Metadata("levels", levels=levels) if len(levels.values) else Metadata(None)
    if column.dtype == bool:
        return column, Metadata("levels", levels=_BOOLEANS)
    return column, Metadata(_KINDS.get(column.dtype.kind, "numbers"), column.zone, calendar=column.calendar)


def _epsilon(column: Column) -> float:
    """Twice a float's spacing, as a column that was computed from others has been rounded a few times."""
    return 2 * float(np.finfo(column.dtype).eps) if column.dtype.kind == "f" else 0.0


def _predictors(selection: Selection, threads: int, known: Metadata | None) -> tuple[dict[str, Column], Metadata]:
    """x's columns, each under the words for it in messages, and what they mean."""
    names = selection.names.predictors
    if selection.x is None:
        return {}, Metadata()
    if not names:
        x, metadata = predictor(selection.x, threads, known and known.levels)
        return {"x": x}, metadata
    columns = []
    meanings = []
    for j, (name, value) in enumerate(zip(names, selection.xs)):
        with about_predictor(name):
            x, meaning = predictor(value, threads, known and known.predictors[j].levels)
        columns.append(x)
        meanings.append(meaning._replace(epsilon=_epsilon(x)))
    return dict(zip(selection.names.x_roles, columns)), Metadata().with_predictors(meanings)


def key_values(keys: list[Any], length: int, name: str = "by") -> list[Values]:
    columns = [as_keys(key) for key in keys]
    for column in columns:
        if column.shape != (length,):
            raise ValueError(f"{name} must have one key for each of the {length} rows, found shape {column.shape}")
    return columns


def placed(column: Column, layout: Layout) -> Column:
    return (
        column
        if column.shape == layout.shape and not layout.axis
        else viewed(column, layout.shape, layout.dimensions(column.shape))
    )


def laid_out(x_metadata: Metadata, names: Names, layout: Layout, weighted: bool) -> Metadata:
    """All that states stand for but their keys, given what x does."""
    return x_metadata._replace(
        axis=layout.axis if len(layout.shape) > 1 else None,
        weighted=weighted,
        series_shape=(*layout.shape[1:], *([len(names.series)] if names.series else [])),
        names=names._replace(dimensions=names.dimensions and names.dimensions.without_axis()),
    )


def prepare(selection: Selection, threads: int, known: Metadata | None = None, counted: bool = False) -> Rows:
    """Levels are coded as in `known`, the metadata of an existing fit. Messages call `counted` weights counts."""
    names = selection.names
    labels = [f"y {name!r}" for name in names.series[: len(selection.ys)]] if names.series else ["y"]
    columns = {label: numbers(y, label) for label, y in zip(labels, selection.ys)}
    xs, metadata = _predictors(selection, threads, known)
    columns = xs | columns
    weights = "counts" if counted else "weights"
    if selection.weights is not None:
        columns[weights] = numbers(selection.weights, weights)
    layout = line_up({name: column.shape for name, column in columns.items()}, selection.axis)
    grouping = group(key_values(selection.keys, layout.shape[0]), threads) if selection.keys else None
    if selection.x is None:
        columns["x"] = array_column(grouping.positions()) if grouping else positions(layout.shape[0])
    columns = {name: placed(column, layout) for name, column in columns.items()}
    metadata = laid_out(metadata, names, layout, weighted=weights in columns)
    predictors = tuple(columns[label] for label in xs or ["x"])
    return Rows(predictors, [columns[label] for label in labels], columns.get(weights), grouping, layout, metadata)
