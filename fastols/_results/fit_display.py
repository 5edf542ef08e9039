"""The methods of a `Fit` that show it, as text or as a picture."""

from typing import TYPE_CHECKING

from .._types import ColumnLike, Data
from . import summary
from .fit_rows import FitRows

if TYPE_CHECKING:
    from matplotlib.axes import Axes


class FitDisplay(FitRows):
    def summary(self, x: ColumnLike = None, y: ColumnLike = None) -> str:
        """What R's `summary(lm)` shows; for many fits, a table.

        Parameters
        ----------
        x, y : array-like, optional
            The rows, to show the quartiles of their residuals too.

        Returns
        -------
        str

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
        return summary.text(self._fields, None if y is None or self._model.shape else self.residuals(x, y))

    def __repr__(self) -> str:
        return summary.one_line(self._fields)

    def _repr_html_(self) -> str:
        return summary.html(self._fields)

    def plot(
        self, x: ColumnLike, y: ColumnLike, *, by: ColumnLike = None, data: Data = None, ax: "Axes | None" = None
    ) -> "Axes":
        """Draw the rows, the line and its bands with Matplotlib.

        Parameters
        ----------
        x, y, by, data
            The rows, as in `residuals`.
        ax : Axes, optional
            The default is a new figure.

        Returns
        -------
        Axes

        Examples
        --------
        >>> x, y = [1, 2, 3, 4], [6, 5, 7, 10]
        >>> fastols.fit(x, y).plot(x, y).figure.savefig("fit.png")
        """
        from .plots import plot_fit

        return plot_fit(self._fields, x, y, by, data, ax)

    def plot_residuals(
        self, x: ColumnLike, y: ColumnLike, *, by: ColumnLike = None, data: Data = None, ax: "Axes | None" = None
    ) -> "Axes":
        """Draw the residuals against x with Matplotlib.

        Parameters
        ----------
        x, y, by, data, ax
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
        from .plots import plot_residuals

        return plot_residuals(self._fields, x, y, by, data, ax)
