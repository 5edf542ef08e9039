"""The methods of a `Fit` that show it, as text or as a picture."""

from typing import TYPE_CHECKING, Any

from .._compile.pool import thread_count
from .._forks import IMPORTING
from .._types import ColumnLike, Data
from . import summary
from .fit_rows import FitRows
from .new_rows import NewRows

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure


class FitDisplay(FitRows):
    def summary(
        self,
        x: ColumnLike = None,
        y: ColumnLike = None,
        *,
        by: ColumnLike = None,
        absorb: ColumnLike = None,
        data: Data = None,
    ) -> str:
        """What R's `summary(lm)` shows; for many fits, a table.

        Parameters
        ----------
        x, y, by, absorb, data : optional
            The rows, as in `residuals`, to show the quartiles of their residuals too.

        Returns
        -------
        str
            A notebook shows it as a table.

        Examples
        --------
        >>> print(fastols.fit([1, 2, 3, 4], [6, 5, 7, 10]).summary())
        y ~ x
        <BLANKLINE>
        Coefficients:
                     Estimate  Std. Error  t value  Pr(>|t|)
        (Intercept)       3.5      1.7748    1.972     0.187
        x                 1.4     0.64807     2.16     0.163
        ...
        """
        residuals = None if y is None else self.residuals(x, y, by=by, absorb=absorb, data=data)
        return summary.text(self._fields, residuals)

    def __repr__(self) -> str:
        return summary.one_line(self._fields)

    def _repr_html_(self) -> str:
        return summary.text(self._fields)._repr_html_()

    def _plotted_rows(self, x: Any, y: Any, by: Any, absorb: Any, data: Any, weights: Any = None) -> NewRows:
        if y is None:
            raise TypeError("a plot needs the rows' y, found None")
        return self._rows(x, y, by, absorb, data, weights)

    def plot(
        self,
        x: ColumnLike,
        y: ColumnLike,
        *,
        by: ColumnLike = None,
        absorb: ColumnLike = None,
        data: Data = None,
        weights: ColumnLike = None,
        ax: "Axes | None" = None,
        **style: Any,
    ) -> "Axes":
        """Draw the rows, the line and its bands with Matplotlib.

        Parameters
        ----------
        x, y, by, absorb, data
            The rows, as in `residuals`.
        weights : float, optional
            The weight of a new row, for the prediction band. Without one number, a weighted fit draws no such band.
        ax : Axes, optional
            The default is a new figure.
        **style
            Matplotlib's keywords. `color` is for all that is drawn; `marker`, `markersize`, `s` and `alpha` are for
            the points; the rest, such as `label`, `linewidth` and `linestyle`, are for the line.

        Returns
        -------
        Axes

        Examples
        --------
        >>> x, y = [1, 2, 3, 4], [6, 5, 7, 10]
        >>> fastols.fit(x, y).plot(x, y).figure.savefig("fit.png")
        """
        with IMPORTING:
            from .plots import plot_fit

        self._model.require_one_predictor("plot", "use plot_residuals or plot_diagnostics")
        rows = self._plotted_rows(x, y, by, absorb, data, weights)
        weight = None if weights is None or rows.weights else float(self._weights(rows, weights, "a band"))
        return plot_fit(self._fields, rows, weight or None, ax, style)

    def plot_residuals(
        self,
        x: ColumnLike,
        y: ColumnLike,
        *,
        by: ColumnLike = None,
        absorb: ColumnLike = None,
        data: Data = None,
        ax: "Axes | None" = None,
        **style: Any,
    ) -> "Axes":
        """Draw the residuals against x with Matplotlib; for several predictors, against the fitted values.

        Parameters
        ----------
        x, y, by, absorb, data, ax, **style
            As in `plot`.

        Returns
        -------
        Axes

        Examples
        --------
        >>> x, y = [1, 2, 3, 4], [6, 5, 7, 10]
        >>> fastols.fit(x, y).plot_residuals(x, y).get_ylabel()
        'residual of y'
        """
        with IMPORTING:
            from .plots import plot_residuals

        return plot_residuals(self._fields, self._plotted_rows(x, y, by, absorb, data), ax, style)

    def plot_diagnostics(
        self,
        x: ColumnLike,
        y: ColumnLike,
        *,
        by: ColumnLike = None,
        absorb: ColumnLike = None,
        data: Data = None,
        weights: ColumnLike = None,
    ) -> "Figure":
        """Draw the four panels of R's `plot(lm)`: residuals, a normal Q-Q plot, scale-location and leverage.

        Parameters
        ----------
        x, y, by, absorb, data, weights
            The rows that were fitted, as in `influence`.

        Returns
        -------
        Figure

        Examples
        --------
        >>> x, y = [1, 2, 3, 4, 10], [1, 3, 2, 4, 0]
        >>> fastols.fit(x, y).plot_diagnostics(x, y).savefig("diagnostics.png")
        """
        with IMPORTING:
            from .diagnostics import plot_diagnostics

        rows = self._plotted_rows(x, y, by, absorb, data, weights)
        row_weights = self._fitted_weights(rows, weights, None, "plot_diagnostics")
        return plot_diagnostics(self._model, rows, row_weights, thread_count(self._model.threads))
