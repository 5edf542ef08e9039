"""The per-fit fields of a result, as plain arrays that are computed on first use."""

from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray

from .._compile.pool import thread_count
from .._extras import scipy_module
from .._math.finish import STATISTICS, TOO_FEW_ROWS
from .._states.model import Model
from .evaluation import statistics
from .several import inference
from .student import checked_level, critical_t, f_pvalue, two_sided_p

FIELD_NAMES = (
    "slope", "intercept", "slope_stderr", "intercept_stderr", "slope_t", "intercept_t", "slope_pvalue",
    "intercept_pvalue", "f", "df", "r", "r2", "adj_r2", "rss", "sigma", "n", "mean_x", "mean_y", "sxx", "sxy",
    "syy", "status",
)  # fmt: skip
BOUNDS = ("slope_lower", "slope_upper", "intercept_lower", "intercept_upper")
ON_REQUEST = (*BOUNDS, "slope_qvalue", "rho", "f_pvalue")  # Tables have these only if `stats` names them.
P_VALUES = {"slope_pvalue": "slope_t", "intercept_pvalue": "intercept_t"}
PER_PREDICTOR = frozenset(["mean_x", "sxx", "sxy", *(name for name in (*FIELD_NAMES, *ON_REQUEST) if "slope" in name)])
INTEGER_FIELDS = {"n": np.int64, "status": np.uint8}  # A status is its position in STATUSES.
_HEADLINE = ("slope", "intercept", "r2")


def checked_names(stats: Iterable[str] | str, allowed: tuple[str, ...] = FIELD_NAMES) -> tuple[str, ...]:
    names = tuple(dict.fromkeys([stats] if isinstance(stats, str) else stats))
    for name in names:
        if name not in allowed:
            raise ValueError(f"unknown statistic {name!r}; choose from {', '.join(allowed)}")
    return names


def usual_names(model: Model) -> tuple[str, ...]:
    """The fields of a table that names none. With one predictor, F's p-value is the slope's."""
    after_f = FIELD_NAMES.index("f") + 1
    return (*FIELD_NAMES[:after_f], "f_pvalue", *FIELD_NAMES[after_f:]) if model.predictors else FIELD_NAMES


def by_column(fields: dict[str, NDArray], predictors: tuple[str, ...]) -> dict[str, NDArray]:
    """With several predictors, a field that has a value for each becomes a column for each, such as "slope_mkt"."""
    if not predictors:
        return fields
    columns: dict[str, NDArray] = {}
    for field, values in fields.items():
        if field not in PER_PREDICTOR:
            columns[field] = values
            continue
        for j, predictor in enumerate(predictors):
            name = f"{field}_{predictor}"
            while name in columns:  # The slope of "t_a" is not the t of "a".
                name += "_"
            columns[name] = values[..., j]
    return columns


def for_each_slope(values: NDArray, like: NDArray) -> NDArray:
    """Values for each fit, repeated along any last axis that `like` has for several predictors."""
    return values if np.shape(values) == like.shape else np.repeat(np.asarray(values)[..., None], like.shape[-1], -1)


def _q_values(p: NDArray) -> NDArray:
    """Benjamini and Hochberg's, over the fits that have a p-value."""
    q = np.full(p.shape, np.nan)
    tested = ~np.isnan(p)
    q[tested] = scipy_module("stats").false_discovery_control(p[tested])
    return q


class Fields(dict[str, NDArray]):
    """A model's fields by name, each read-only and of the model's shape. `level` is that of the BOUNDS.

    With several predictors, those that are PER_PREDICTOR have one more axis.
    """

    def __init__(self, model: Model, level: float = 0.95) -> None:
        self.model = model
        self.level = level
        for name, values in model.overrides.items():
            if name not in ("status", "rho"):
                self._keep(name, values.copy())

    def at_level(self, level: float) -> "Fields":
        """These fields, with what they have computed, for intervals of another level."""
        if level == self.level:
            return self
        other = Fields(self.model, checked_level(level))
        other.update({name: values for name, values in self.items() if name not in BOUNDS})
        return other

    def __missing__(self, name: str) -> NDArray:
        # One pass over the states costs about the same for a few fields as for one.
        self.compute(_HEADLINE if name in _HEADLINE else [name])
        return self[name]

    def compute(self, names: Iterable[str]) -> None:
        lacking = [name for name in names if name not in self]
        if not lacking:
            return
        tests = [name for name in lacking if name in P_VALUES]
        needed = set(lacking)
        for name in tests:
            needed |= {P_VALUES[name], "df"}
        wanted = [i for i, name in enumerate(STATISTICS) if name in needed and name not in self]
        for i, values in zip(wanted, self._statistics(wanted) if wanted else ()):
            self._keep(STATISTICS[i], values)
        for name in tests:
            t = self[P_VALUES[name]]
            self._keep(name, two_sided_p(t, for_each_slope(self["df"], t), threads=self.model.threads))
        for name in lacking:
            if name in ON_REQUEST:
                self._keep(name, np.asarray(self._on_request(name)))

    def _statistics(self, wanted: list[int]) -> list[NDArray]:
        if self.model.predictors:
            return inference.statistics(self.model, wanted, thread_count(self.model.threads))
        values = statistics(self.model, wanted)
        return [values[i, ...] for i in range(len(wanted))]

    def _on_request(self, name: str) -> NDArray:
        if name == "f_pvalue":
            return f_pvalue(self["f"], self.model.slopes, self["df"]) if self.model.predictors else self["slope_pvalue"]
        if name == "slope_qvalue" and self.model.predictors:  # Each predictor's tests are a family of their own.
            return np.stack([_q_values(self["slope_pvalue"][..., j]) for j in range(self.model.slopes)], -1)
        if name == "slope_qvalue":
            return _q_values(self["slope_pvalue"])
        if name == "rho":
            return self._rho()
        coefficient, _, end = name.partition("_")
        stderr = self[f"{coefficient}_stderr"]
        margin = for_each_slope(critical_t(self["df"], self.level), stderr) * stderr
        return self[coefficient] - margin if end == "lower" else self[coefficient] + margin

    def _rho(self) -> NDArray:
        if self.model.cov_type != "AR1":
            raise ValueError('rho is the correlation that cov_type="AR1" uses, and this fit has other errors')
        if "rho" in self.model.overrides:
            return np.where(np.isnan(self["sigma"]), np.nan, self.model.overrides["rho"])
        # Pickles of 0.1.0 don't hold it, but their df is n(1 − ρ) / (1 + ρ) less the coefficients.
        effective = self["df"] + self.model.coefficients
        return (self["n"] - effective) / (self["n"] + effective)

    def writable(self, names: tuple[str, ...]) -> dict[str, NDArray]:
        """Arrays that the caller may change. Computing a field again beats copying it, except for a p-value."""
        fresh = Fields(self.model, self.level)
        fresh.update({name: self[name].copy() for name in P_VALUES if name in names and name in self})
        fresh.compute(names)
        for values in fresh.values():
            values.flags.writeable = True
        return {name: fresh[name] for name in names}

    def _keep(self, name: str, values: NDArray) -> None:
        if name == "status" and name in self.model.overrides:
            override = self.model.overrides[name]
            values = np.where((override != 0) & (values == TOO_FEW_ROWS), override, values)
        values = values.astype(INTEGER_FIELDS[name]) if name in INTEGER_FIELDS else values
        values.flags.writeable = False
        self[name] = values
