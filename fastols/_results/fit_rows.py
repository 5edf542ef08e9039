"""The methods of a `Fit` that read it at given rows."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._columns.libraries import is_scalar
from .._columns.options import one_of
from .._compile.pool import thread_count
from .._reduce.rows import real_array
from .._types import ColumnLike, Data, Floats, IntervalKind, XValues
from . import evaluate, prediction
from .absorbed_rows import x_and_keys
from .crossing import Targets, crossing, crossing_interval, targets_of
from .fit_fields import FitFields
from .influence import Influence, RowWeights, influence, influence_of_arrays
from .new_rows import NewRows, new_rows
from .student import critical_t


def _is_for_the_mean(kind: IntervalKind) -> bool:
    return one_of("kind", kind, ("confidence", "prediction")) == "confidence"


def _column_of(weights: Any) -> Any:
    """`weights`, unless it is one number for all rows."""
    return None if is_scalar(weights) and not isinstance(weights, str) else weights


class FitRows(FitFields):
    def _rows(self, x: Any, y: Any, by: Any, absorb: Any, data: Any, weights: Any = None) -> NewRows:
        x, by = x_and_keys(self._model, x, y, by, absorb, data)
        return new_rows(self._lines.model, x, y, by, data, _column_of(weights))

    def _weights(self, rows: NewRows | None, weights: Any, use: str) -> NDArray:
        """The rows' weights as floats that broadcast to their layout. `use` is what needs them."""
        if weights is None and self._model.table.metadata.weighted:
            raise ValueError(f"this fit is weighted, so {use} needs the rows' weights: pass weights=")
        if rows and rows.weights:
            values = rows.floats([rows.weights])
        else:
            values = real_array(1.0 if weights is None else weights, "weights")
        if (values < 0).any():
            raise ValueError(f"weights must not be negative, found {values[values < 0].flat[0]}")
        return values

    def _fitted_weights(self, rows: NewRows, weights: Any, counts: Any, use: str) -> RowWeights:
        """The weights that these rows were fitted with. Any counts were read into `rows` as their weights."""
        if counts is not None:
            if self._model.table.metadata.weighted:
                raise ValueError(f"this fit is weighted, so {use} takes weights=, and no counts=")
            return RowWeights(np.array(1.0), self._weights(rows, counts, use))
        values = self._weights(rows, weights, use)
        if not self._model.table.metadata.weighted and ((values > 0) & (values != 1)).any():
            raise ValueError(f"this fit is not weighted, so {use} takes no weights=; influence takes counts=")
        return RowWeights(values, values)

    def predict(self, x: ColumnLike, *, by: ColumnLike = None, absorb: ColumnLike = None, data: Data = None) -> Floats:
        """The line at x.

        Parameters
        ----------
        x : scalar, array-like or column name
            Of the kind that was fitted: numbers, dates, durations or levels.
        by : key, array-like or column name, optional
            For a grouped fit, each row's group. An unseen key gives NaN. With `data`, the default is the fit's keys.
        absorb : key, array-like or column name, optional
            Likewise each row's absorbed group, for a fit that has them.
        data : table, optional
            Where names are looked up.

        Returns
        -------
        float or array
            A value for each row; for a single x, a value for each fit.

        Examples
        --------
        >>> fastols.fit([1, 2, 3], [3, 5, 7]).predict([0, 10])
        array([ 1., 21.])
        """
        if by is absorb is data is None and (values := self._plain_line.at(evaluate.FITTED, x)) is not None:
            return values
        x, by = x_and_keys(self._model, x, None, by, absorb, data)
        return prediction.at_new_rows(self._lines.model, evaluate.FITTED, x, None, by, data)

    def interval(
        self,
        x: ColumnLike,
        kind: IntervalKind = "confidence",
        level: float = 0.95,
        *,
        by: ColumnLike = None,
        absorb: ColumnLike = None,
        data: Data = None,
        weights: ColumnLike = None,
    ) -> tuple[Floats, Floats]:
        """An interval about the line at x.

        Parameters
        ----------
        x, by, absorb, data
            As in `predict`.
        kind : {"confidence", "prediction"}, default "confidence"
            For the mean at x, or for one new row.
        level : float, default 0.95
        weights : float, array-like or column name, optional
            The weights of the new rows. A weighted fit's prediction interval needs them.

        Returns
        -------
        lower, upper : float or array

        Examples
        --------
        >>> fastols.fit([1, 2, 3, 4], [6, 5, 7, 10]).interval(5, "prediction")
        (0.641..., 20.358...)
        """
        for_mean = _is_for_the_mean(kind)
        x, by = x_and_keys(self._model, x, None, by, absorb, data)
        lines = self._lines
        t = critical_t(lines["df"], level)
        if for_mean or (weights is None and not self._model.table.metadata.weighted):
            which = evaluate.MEAN_STDERR if for_mean else evaluate.NEW_STDERR
            ends = self._plain_line.at(which, x, None, t) if by is data is None else None
            return ends or prediction.at_new_rows(lines.model, which, x, None, by, data, t)
        rows = new_rows(lines.model, x, None, by, data, _column_of(weights))
        with np.errstate(all="ignore"):
            noise = rows.per_row(lines["sigma"]) / np.sqrt(self._weights(rows, weights, "a prediction interval"))
            margin = rows.per_row(t) * np.hypot(rows.values(evaluate.MEAN_STDERR), noise)
            fitted = rows.values(evaluate.FITTED)
            return rows.shaped(fitted - margin), rows.shaped(fitted + margin)

    def residuals(
        self, x: ColumnLike, y: ColumnLike, *, by: ColumnLike = None, absorb: ColumnLike = None, data: Data = None
    ) -> Floats:
        """y minus the line at x.

        Parameters
        ----------
        x, y : array-like or column name
        by, absorb, data
            As in `predict`.

        Returns
        -------
        array
            In the rows' order; NaN for a missing row.

        Examples
        --------
        >>> x, y = [1, 2, 3, 4], [6, 5, 7, 10]
        >>> fastols.fit(x, y).residuals(x, y)
        array([ 1.1, -1.3, -0.7,  0.9])
        """
        if y is None:
            raise TypeError("residuals need the rows' y, found None")
        if by is absorb is data is None and (values := self._plain_line.at(evaluate.RESIDUAL, x, y)) is not None:
            return values
        x, by = x_and_keys(self._model, x, y, by, absorb, data)
        return prediction.at_new_rows(self._lines.model, evaluate.RESIDUAL, x, y, by, data)

    def influence(
        self,
        x: ColumnLike,
        y: ColumnLike,
        *,
        by: ColumnLike = None,
        absorb: ColumnLike = None,
        data: Data = None,
        weights: ColumnLike = None,
        counts: ColumnLike = None,
    ) -> Influence:
        """How much each of the fitted rows matters to its fit.

        Parameters
        ----------
        x, y, by, absorb, data
            The rows that were fitted, as in `residuals`.
        weights : array-like or column name, optional
            Their weights, which a weighted fit needs.
        counts : array-like or column name, optional
            Their counts, if the fit had any. The values are those of one of a row's repeats.

        Returns
        -------
        Influence
            `.leverage`, `.studentized` (R's `rstudent`) and `.cooks_distance`, in the rows' order. They are NaN for a
            row that is missing or has a weight or count of 0.

        Examples
        --------
        >>> x, y = [1, 2, 3, 4, 10], [1, 3, 2, 4, 0]
        >>> fastols.fit(x, y).influence(x, y).leverage
        array([0.38, 0.28, 0.22, 0.2 , 0.92])
        """
        if y is None:
            raise TypeError("influence needs the rows' y, found None")
        if by is absorb is data is weights is counts is None:
            small = influence_of_arrays(self._fields, self._plain_line, x, y)
            if small is not None:
                return small
        if weights is not None and counts is not None:
            raise ValueError("influence takes the fit's weights= or its counts=, not both")
        rows = self._rows(x, y, by, absorb, data, weights if counts is None else counts)
        row_weights = self._fitted_weights(rows, weights, counts, "influence")
        found = influence(self._model, rows, row_weights, thread_count(self._model.threads))
        return Influence(*(rows.in_units(None).shaped(values) for values in found))

    def _targets(self, y: Any, by: Any, absorb: Any, data: Any, weights: Any = None) -> Targets:
        self._model.require_one_predictor("a crossing")
        if y is None:
            raise TypeError("a crossing needs a value of y, found None")
        column = None if is_scalar(y) and not isinstance(y, str) else y
        _, by = x_and_keys(self._model, math.nan, column, by, absorb, data)
        return targets_of(self._lines.model, y, by, data, _column_of(weights))

    def crossing(
        self, y: ColumnLike, *, by: ColumnLike = None, absorb: ColumnLike = None, data: Data = None
    ) -> XValues:
        """The x at which the line reaches y.

        Parameters
        ----------
        y : scalar, array-like or column name
            A single y is read off every line. For series, an array has a value for each.
        by, absorb, data
            As in `predict`. A grouped fit needs `by` for more than one y.

        Returns
        -------
        float, datetime64, timedelta64 or array
            A date (in UTC) if x held dates. NaN or NaT for a flat line.

        Examples
        --------
        >>> fastols.fit([1, 2, 3], [3, 5, 7]).crossing(21)
        10.0
        """
        return crossing(self._lines.model, self._targets(y, by, absorb, data))

    def crossing_interval(
        self,
        y: ColumnLike,
        kind: IntervalKind = "confidence",
        level: float = 0.95,
        *,
        by: ColumnLike = None,
        absorb: ColumnLike = None,
        data: Data = None,
        weights: ColumnLike = None,
    ) -> tuple[XValues, XValues]:
        """The values of x at which a band of `interval` holds y (Fieller's interval).

        Parameters
        ----------
        y, by, absorb, data
            As in `crossing`.
        kind : {"confidence", "prediction"}, default "confidence"
            "confidence" is for where the mean reaches y. "prediction" is for the x of a new row with that y, as in
            calibration.
        level, weights
            As in `interval`.

        Returns
        -------
        lower, upper
            Of the kind that `crossing` gives. Both are NaN or NaT where the slope is not significant at this level,
            since those values are then unbounded.

        Examples
        --------
        >>> fastols.fit([1, 2, 3, 4], [2.1, 3.9, 6.2, 7.8]).crossing_interval(5)
        (2.270..., 2.729...)
        """
        for_mean = _is_for_the_mean(kind)
        targets = self._targets(y, by, absorb, data, None if for_mean else weights)
        weight = np.array(math.inf) if for_mean else self._weights(targets.rows, weights, "a prediction interval")
        return crossing_interval(self._lines, targets, level, weight)
