"""The options that choose the model, checked once."""

from typing import Any, NamedTuple

import numpy as np

from .._wording import option, terms
from .calendars import year_length
from .durations import SECOND, Duration, as_duration


def one_of(name: str, value: Any, allowed: tuple[str, ...]) -> str:
    if not isinstance(value, str) or value not in allowed:
        raise ValueError(f"{name} must be one of {', '.join(map(repr, allowed))}; found {value!r}")
    return value


def flag(name: str, value: Any) -> bool:
    if not isinstance(value, int | np.bool_) or value not in (0, 1):
        raise ValueError(f"{name} must be True or False, found {value!r}")
    return bool(value)


def whole_number(name: str, value: Any, least: int) -> int:
    if isinstance(value, bool | np.timedelta64) or not isinstance(value, int | np.integer) or value < least:
        raise ValueError(f"{name} must be an integer of at least {least}, found {value!r}")
    return int(value)


class Options(NamedTuple):
    intercept: bool = True
    per: Duration | None = None
    nan_policy: str = "omit"
    # These two say how a source's rows become states. They are no part of the states' meaning, and are not saved.
    counted: bool = False  # The weights are counts.
    y_alone: bool = False  # There is no predictor: only the states' counts, mean of y and Syy mean anything.

    @classmethod
    def checked(cls, intercept: Any, per: Any, nan_policy: Any) -> "Options":
        return cls(
            flag("intercept", intercept),
            None if per is None else as_duration(per, "per"),
            one_of("nan_policy", nan_policy, ("omit", "raise", "propagate")),
        )

    def comparable(self) -> tuple[Any, ...]:
        """The options, whichever way `per` was spelt."""
        return self.intercept, (self.per or SECOND).nanoseconds, self.nan_policy

    def unit(self, x_kind: str | None, calendar: str | None = None) -> float:
        """The unit of x in results, in the unit of states: for times, those are nanoseconds."""
        if x_kind in ("dates", "durations"):
            return float((self.per or SECOND).length(year_length(calendar)))
        if self.per and x_kind:
            hint = terms(python="", command_line="; for dates in CSV such as 20241231, pass --date-format %Y%m%d")
            per = option("per", self.per.text)
            raise ValueError(f"{per} needs an x of dates or durations, but x holds {x_kind}{hint}")
        return 1.0
