"""The methods of a `Fit` that give tests and intervals for its coefficients."""

from typing import NamedTuple

from .._types import Floats
from .fit_fields import FitFields
from .student import critical_t


class ConfidenceIntervals(NamedTuple):
    """Each is (lower, upper)."""

    slope: tuple[Floats, Floats]
    intercept: tuple[Floats, Floats]


class FitInference(FitFields):
    def conf_int(self, level: float = 0.95) -> ConfidenceIntervals:
        """Confidence intervals for the slope and the intercept.

        Parameters
        ----------
        level : float, default 0.95

        Returns
        -------
        ConfidenceIntervals
            `.slope` and `.intercept`, each (lower, upper).

        Examples
        --------
        >>> fastols.fit([1, 2, 3, 4], [6, 5, 7, 10]).conf_int().slope
        (-1.388..., 4.188...)
        """
        fields = self._fields
        t = critical_t(fields["df"], level)

        def around(name: str) -> tuple[Floats, Floats]:
            margin = t * fields[f"{name}_stderr"]
            return self._labelled(fields[name] - margin, name), self._labelled(fields[name] + margin, name)

        return ConfidenceIntervals(around("slope"), around("intercept"))
