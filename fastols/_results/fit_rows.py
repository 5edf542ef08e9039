"""The methods of a `Fit` that read it at given rows."""

from .._columns.options import one_of
from .._types import ColumnLike, Data, Floats, IntervalKind, XValues
from . import evaluate, prediction, xarrays
from .crossing import crossing
from .fields import FIELD_NAMES
from .fit_fields import FitFields
from .student import critical_t


class FitRows(FitFields):
    def predict(self, x: ColumnLike, *, by: ColumnLike = None, data: Data = None) -> Floats:
        """The line at x.

        Parameters
        ----------
        x : scalar, array-like or column name
            Of the kind that was fitted: numbers, dates, durations or levels.
        by : key, array-like or column name, optional
            For a grouped fit, each row's group. An unseen key gives NaN. With `data`, the default is the fit's keys.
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
        return prediction.at_new_rows(self._model, evaluate.FITTED, x, None, by, data)

    def interval(
        self,
        x: ColumnLike,
        kind: IntervalKind = "confidence",
        level: float = 0.95,
        *,
        by: ColumnLike = None,
        data: Data = None,
    ) -> tuple[Floats, Floats]:
        """An interval about the line at x.

        Parameters
        ----------
        x, by, data
            As in `predict`.
        kind : {"confidence", "prediction"}, default "confidence"
            For the mean at x, or for one new row.
        level : float, default 0.95

        Returns
        -------
        lower, upper : float or array

        Examples
        --------
        >>> fastols.fit([1, 2, 3, 4], [6, 5, 7, 10]).interval(5, "prediction")
        (0.641..., 20.358...)
        """
        for_mean = one_of("kind", kind, ("confidence", "prediction")) == "confidence"
        which = evaluate.MEAN_STDERR if for_mean else evaluate.NEW_STDERR
        return prediction.at_new_rows(self._model, which, x, None, by, data, critical_t(self._fields["df"], level))

    def residuals(self, x: ColumnLike, y: ColumnLike, *, by: ColumnLike = None, data: Data = None) -> Floats:
        """y minus the line at x.

        Parameters
        ----------
        x, y : array-like or column name
        by, data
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
        return prediction.at_new_rows(self._model, evaluate.RESIDUAL, x, y, by, data)

    def crossing(self, y: ColumnLike) -> XValues:
        """The x at which the line reaches y.

        Parameters
        ----------
        y : scalar or array-like

        Returns
        -------
        float, datetime64, timedelta64 or array
            A date (in UTC) if x held dates. NaN or NaT for a flat line.

        Examples
        --------
        >>> fastols.fit([1, 2, 3], [3, 5, 7]).crossing(21)
        10.0
        """
        return self._labelled(crossing(self._model, xarrays.in_order_of(self._model.table, y, FIELD_NAMES)))
