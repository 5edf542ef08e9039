"""The methods of a `Fit` that give tests and intervals for its coefficients."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from .._columns.options import one_of
from .._compile.pool import thread_count
from .._reduce.rows import real_array
from .._storage import pickles
from .._types import Alternative, Floats
from . import variance
from .anova import Anova
from .fields import FIELD_NAMES, for_each_slope
from .fit_fields import FitFields
from .several.new_predictors import by_name
from .student import SIDES, critical_t, one_sided_p, two_sided_p
from .xarrays import in_order_of


@pickles.public
class TTest(NamedTuple):
    """A t statistic and its p-value."""

    t: Floats
    pvalue: Floats


@pickles.public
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
            margin = for_each_slope(t, fields[name]) * fields[f"{name}_stderr"]
            return self._labelled(fields[name] - margin, name), self._labelled(fields[name] + margin, name)

        return ConfidenceIntervals(around("slope"), around("intercept"))

    def test(
        self, slope: ArrayLike = 0, *, intercept: ArrayLike | None = None, alternative: Alternative = "two-sided"
    ) -> TTest:
        """The t-test of a given slope, or of a given intercept, with the fit's standard errors.

        Parameters
        ----------
        slope : float or array-like, default 0
            The slope under the null hypothesis: one for all fits, or one for each.
        intercept : float or array-like, optional
            Test this intercept instead.
        alternative : {"two-sided", "less", "greater"}, default "two-sided"
            "less" is that the true value lies below the given one.

        Returns
        -------
        t, pvalue : float or array

        Examples
        --------
        >>> fastols.fit([1, 2, 3, 4], [6, 5, 7, 10]).test(slope=0.5, alternative="greater")
        TTest(t=1.388..., pvalue=0.149...)
        """
        side = SIDES[one_of("alternative", alternative, tuple(SIDES))]
        if intercept is not None and np.any(np.not_equal(slope, 0)):
            raise ValueError("test takes a slope or an intercept, not both")
        name, null = ("slope", slope) if intercept is None else ("intercept", intercept)
        fields = self._fields
        shape = fields[name].shape
        axes = shape[len(self._model.shape) :]
        if axes:
            null = by_name(null, self._model.predictors, name)
        values = real_array(in_order_of(self._model.table, null, name, FIELD_NAMES, axes), name)
        try:
            values = np.broadcast_to(values, shape)
        except ValueError:
            raise ValueError(f"{name} has shape {values.shape}, but the fits have {shape}") from None
        with np.errstate(all="ignore"):
            t = np.array((fields[name] - values) / fields[f"{name}_stderr"], order="C")
        p = two_sided_p(t, for_each_slope(fields["df"], t), threads=self._model.threads)
        return TTest(self._labelled(t), self._labelled(one_sided_p(p, t, side) if side else p))

    def anova(self) -> Anova:
        """The fit's ANOVA table. Its F test is the classical one, whatever the fit's standard errors.

        Returns
        -------
        Anova

        Examples
        --------
        >>> fastols.fit([1, 2, 3, 4], [6, 5, 7, 10]).anova()
        Anova(f=4.66667, pvalue=0.163, df_model=1, df=2)
        """
        return variance.anova_of_fit(self._model)

    def compare_slopes(self) -> Anova:
        """For a grouped fit, the classical F test of one slope for all groups against one for each.

        Each group keeps its own intercept. With several series, there is a test for each.

        Returns
        -------
        Anova

        Examples
        --------
        >>> fits = fastols.fit([1, 2, 3] * 2, [1, 2, 4, 6, 3, 1], by=list("aaabbb"))
        >>> fits.compare_slopes()
        Anova(f=96, pvalue=0.0103, df_model=1, df=2)
        """
        return variance.anova_of_slopes(self._model, thread_count(self._model.threads))
