"""All that `linregress` reports of one small fit, in one call."""

from .._compile.decorators import kernel
from .._compile.memory import to_int
from .finish import INTERCEPT, INTERCEPT_STDERR, SLOPE, SLOPE_STDERR, SLOPE_T, R, classical, line_of, statistic
from .state import State

REPORTED = (SLOPE, INTERCEPT, R, SLOPE_T, SLOPE_STDERR, INTERCEPT_STDERR)


@kernel
def report(
    n: float, missing: float, weight: float, x: float, x_low: float, y: float, y_low: float,
    sxx: float, slope: float, rss: float,
) -> tuple:  # fmt: skip
    """The REPORTED statistics of a state. Its fields come one by one, which is the quickest way in."""
    state = State(n, missing, weight, x, x_low, y, y_low, sxx, slope, rss)
    line = line_of(state, True, False)
    covariance = classical(line)
    return (
        statistic(to_int(REPORTED[0]), state, line, covariance, 1.0),
        statistic(to_int(REPORTED[1]), state, line, covariance, 1.0),
        statistic(to_int(REPORTED[2]), state, line, covariance, 1.0),
        statistic(to_int(REPORTED[3]), state, line, covariance, 1.0),
        statistic(to_int(REPORTED[4]), state, line, covariance, 1.0),
        statistic(to_int(REPORTED[5]), state, line, covariance, 1.0),
    )
