"""From a state to the statistics that users read. Like the state maths, it runs on floats and on lanes."""

from math import inf, nan
from typing import NamedTuple

from .._compile.decorators import inline
from .._compile.lanes import Real, muladd, sqrt, where
from .state import FLOOR, State, at_least, tilt

STATUSES = ("ok", "non_finite", "missing", "too_few_rows", "constant_x", "out_of_range", "collinear", "one_cluster")
OK, NON_FINITE, HAS_MISSING, TOO_FEW_ROWS, CONSTANT_X, OUT_OF_RANGE, COLLINEAR, ONE_CLUSTER = map(
    float, range(len(STATUSES))
)

# fmt: off
STATISTICS = (
    "slope", "intercept", "r2", "r", "adj_r2", "rss", "sigma", "slope_stderr", "intercept_stderr",
    "slope_t", "intercept_t", "f", "df", "mean_x", "mean_y", "sxx", "sxy", "syy", "n", "status",
)
(
    SLOPE, INTERCEPT, R2, R, ADJ_R2, RSS, SIGMA, SLOPE_STDERR, INTERCEPT_STDERR,
    SLOPE_T, INTERCEPT_T, F, DF, MEAN_X, MEAN_Y, SXX, SXY, SYY, COUNT, STATUS,
) = range(len(STATISTICS))
# fmt: on

# Sums of squares outside this range have lost digits to underflow, or are about to overflow.
SMALLEST_SQUARES, LARGEST_SQUARES = 1e-295, 1e305


class Line(NamedTuple):
    """The fitted line. It passes through its centre (x + x_low, y + y_low); the sums are about that."""

    status: Real
    df: Real
    x: Real
    x_low: Real
    y: Real
    y_low: Real
    sxx: Real
    slope: Real
    rss: Real
    centre_weight: Real  # The line's height at its centre has variance σ² / centre_weight.


class Covariance(NamedTuple):
    """The covariance of (height at the centre, slope), in units of their classical standard errors."""

    height: Real
    cross: Real
    slope: Real
    df: Real


@inline
def classical(line: Line) -> Covariance:
    one = where(line.df == line.df, 1.0, 1.0)  # A float or lanes, as the line is.
    return Covariance(one, one - one, one, line.df)


@inline
def line_of(state: State, intercept: bool, propagate: bool) -> Line:
    """Choose the model, and say whether the rows give it a full answer."""
    _, _, centre_weight, x, x_low, y, y_low, sxx, slope, rss = state
    df = state.n - 2.0
    if not intercept:  # An infinitely heavy point at the origin.
        sxx, slope, rss = tilt(sxx, slope, rss, state.weight, x, y)
        x = x_low = y = y_low = where(df == df, 0.0, 0.0)  # A float or lanes, as the state is.
        centre_weight = x + inf
        df = state.n - 1.0
    syy = muladd(slope * sxx, slope, rss)
    x_in_range = (sxx >= SMALLEST_SQUARES) & (sxx < LARGEST_SQUARES)
    y_in_range = ((syy >= SMALLEST_SQUARES) | ((rss == 0.0) & (slope == 0.0))) & (syy < LARGEST_SQUARES)
    weights_in_range = state.weight >= state.n * FLOOR  # Subnormal weights have lost their digits.
    status = where(x_in_range & y_in_range & weights_in_range, OK, OUT_OF_RANGE)
    status = where(sxx == 0.0, CONSTANT_X, status)
    status = where(df < 0.0, TOO_FEW_ROWS, status)
    status = where((state.missing > 0.0) & propagate, HAS_MISSING, status)
    status = where(abs(state.weight) < inf, status, NON_FINITE)
    return Line(status, df, x, x_low, y, y_low, sxx, slope + 0.0, where(df > 0.0, rss, 0.0), centre_weight)


@inline
def distance(line: Line, x: Real, x_low: Real) -> Real:
    """How far x lies from the line's centre, to its last digit."""
    return ((x - line.x) + x_low) - line.x_low


@inline
def fitted(line: Line, dx: Real) -> Real:
    return muladd(line.slope, dx, line.y) + line.y_low


@inline
def residual(line: Line, dx: Real, y: Real, y_low: Real) -> Real:
    return muladd(-line.slope, dx, ((y - line.y) + y_low) - line.y_low)


@inline
def sigma(line: Line) -> Real:
    return where(line.df > 0.0, sqrt(line.rss / line.df), nan)


@inline
def fitted_stderr(line: Line, covariance: Covariance, dx: Real, noise: float) -> Real:
    """The standard error of the line at dx, with `noise` times σ added in quadrature."""
    height = 1.0 / sqrt(line.centre_weight)
    lever = dx * (1.0 / sqrt(line.sxx))
    scale = at_least(height + abs(lever) + noise, SMALLEST_SQUARES)  # Keeps the squares below in range.
    shrink = 1.0 / scale
    height, lever, extra = height * shrink, lever * shrink, noise * shrink
    variance = height * (covariance.height * height + 2.0 * covariance.cross * lever) + covariance.slope * lever * lever
    return sigma(line) * scale * sqrt(at_least(variance, 0.0) + extra * extra)


@inline
def coefficient(which: int, line: Line, unit: float) -> Real:
    """SLOPE, INTERCEPT or R2, whatever the status. Most callers read nothing else."""
    if which == SLOPE:
        return line.slope * unit
    if which == INTERCEPT:
        return muladd(-line.slope, line.x, line.y) + muladd(-line.slope, line.x_low, line.y_low)
    explained = line.slope * line.sxx * line.slope
    return explained / (explained + line.rss)


@inline
def headline(state: State, intercept: bool, propagate: bool, unit: float) -> tuple[Real, Real, Real, Real]:
    """(status, slope, intercept, r2); the last three mean nothing unless the status is OK."""
    line = line_of(state, intercept, propagate)
    return (
        line.status,
        coefficient(SLOPE, line, unit),
        coefficient(INTERCEPT, line, unit),
        coefficient(R2, line, unit),
    )


@inline
def _quality(which: int, line: Line) -> Real:
    if which == RSS:
        return line.rss
    if which == SIGMA:
        return sigma(line)
    r2 = coefficient(R2, line, 1.0)
    if which == R:
        return where(line.slope < 0.0, -sqrt(r2), sqrt(r2))
    return where(line.df > 0.0, 1.0 - (1.0 - r2) * (line.df + 1.0) / line.df, nan)


@inline
def _inference(which: int, line: Line, covariance: Covariance, unit: float) -> Real:
    if which == DF:
        return covariance.df
    if (which == INTERCEPT_STDERR) | (which == INTERCEPT_T):
        stderr = where(line.centre_weight < inf, fitted_stderr(line, covariance, -line.x, 0.0), nan)
        return stderr if which == INTERCEPT_STDERR else coefficient(INTERCEPT, line, unit) / stderr
    stderr = sigma(line) * sqrt(covariance.slope) / sqrt(line.sxx)
    if which == SLOPE_STDERR:
        return stderr * unit
    t = line.slope / stderr
    return t if which == SLOPE_T else t * t


@inline
def _moment(which: int, state: State, unit: float) -> Real:
    if which == MEAN_X:
        return state.x / unit
    if which == MEAN_Y:
        return state.y
    if which == SXX:
        return state.sxx / unit / unit
    sxy = state.slope * state.sxx
    return sxy / unit if which == SXY else muladd(sxy, state.slope, state.rss)


@inline
def statistic(which: int, state: State, line: Line, covariance: Covariance, unit: float) -> Real:
    """One of STATISTICS, with x in multiples of `unit`. Without a full answer, all but two are NaN."""
    if which <= R2:
        value = coefficient(which, line, unit)
    elif which <= SIGMA:
        value = _quality(which, line)
    elif which <= DF:
        value = _inference(which, line, covariance, unit)
    elif which <= SYY:
        value = _moment(which, state, unit)
    else:
        return state.n if which == COUNT else line.status
    return where(line.status == OK, value, nan)
