"""The per-fit fields of a result, as plain arrays that are computed on first use."""

from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray

from .._math.finish import STATISTICS
from .._states.model import Model
from .evaluation import statistics
from .student import two_sided_p

FIELD_NAMES = (
    "slope", "intercept", "slope_stderr", "intercept_stderr", "slope_t", "intercept_t", "slope_pvalue",
    "intercept_pvalue", "f", "df", "r", "r2", "adj_r2", "rss", "sigma", "n", "mean_x", "mean_y", "sxx", "sxy",
    "syy", "status",
)  # fmt: skip
P_VALUES = {"slope_pvalue": "slope_t", "intercept_pvalue": "intercept_t"}
INTEGER_FIELDS = {"n": np.int64, "status": np.uint8}  # A status is its position in STATUSES.
_HEADLINE = ("slope", "intercept", "r2")


def checked_names(stats: Iterable[str] | str, allowed: tuple[str, ...] = FIELD_NAMES) -> tuple[str, ...]:
    names = tuple(dict.fromkeys([stats] if isinstance(stats, str) else stats))
    for name in names:
        if name not in allowed:
            raise ValueError(f"unknown statistic {name!r}; choose from {', '.join(allowed)}")
    return names


class Fields(dict[str, NDArray]):
    """A model's fields by name, each read-only and of the model's shape."""

    def __init__(self, model: Model) -> None:
        self.model = model

    def __missing__(self, name: str) -> NDArray:
        # One pass over the states costs about the same for a few fields as for one.
        self.compute(_HEADLINE if name in _HEADLINE else [name])
        return self[name]

    def compute(self, names: Iterable[str]) -> None:
        lacking = [name for name in names if name not in self]
        tests = [name for name in lacking if name in P_VALUES]
        needed = set(lacking)
        for name in tests:
            needed |= {P_VALUES[name], "df"}
        wanted = [i for i, name in enumerate(STATISTICS) if name in needed and name not in self]
        values = statistics(self.model, wanted) if wanted else np.zeros(0)
        for position, i in enumerate(wanted):
            self._keep(STATISTICS[i], values[position, ...])
        for name in tests:
            self._keep(name, two_sided_p(self[P_VALUES[name]], self["df"]))

    def writable(self, names: tuple[str, ...]) -> dict[str, NDArray]:
        """Arrays that the caller may change. Computing a field again beats copying it, except for a p-value."""
        fresh = Fields(self.model)
        fresh.update({name: self[name].copy() for name in P_VALUES if name in names and name in self})
        fresh.compute(names)
        for values in fresh.values():
            values.flags.writeable = True
        return {name: fresh[name] for name in names}

    def _keep(self, name: str, values: NDArray) -> None:
        values = values.astype(INTEGER_FIELDS[name]) if name in INTEGER_FIELDS else values
        values.flags.writeable = False
        self[name] = values
