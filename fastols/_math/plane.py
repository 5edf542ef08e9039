"""From the state of several predictors to the statistics that users read: what `finish` does for one.

Everything follows from V = U⁻¹. Column j of V combines the columns into what the earlier ones leave unexplained of
column j, whose sum of squares is D_j. So the last column holds the slopes, negated, and their covariance is σ²·VD⁻¹Vᵀ.
"""

from math import inf, nan
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from .._compile.decorators import inline, routine
from .._compile.lane_arrays import LaneArray, as_lanes
from .._compile.lanes import Real, Truth, muladd, repeat, sqrt, where
from .._compile.memory import Pointer, advance, out_of_line, scratch, start_of
from . import finish
from .factor import MEANS, ROW_FLOATS, copy, rotate_in, state_size, triangle_row
from .finish import LARGEST_SQUARES, OK, SMALLEST_SQUARES
from .state import MISSING, WEIGHT, N

# The squared size, relative to its terms, of what our own rounding leaves of a combination of columns that is 0.
_COMPUTED_NOISE = 1e-26
# Rounding in the inputs makes a predictor collinear only if the others also explain all but this share of it.
# Otherwise a small spread on a large offset would count as rounding.
_MOST_UNEXPLAINED = 1e-4

# A plane is an array of lanes. It opens with these, and goes on with the parts that the functions below return.
STATUS, CULPRIT, DF, RSS, EXPLAINED, CENTRE_WEIGHT, _PARTS = range(7)


class Reading(NamedTuple):
    """How to read states."""

    variables: int
    intercept: bool
    propagate: bool
    units: Pointer  # For each predictor, its unit in results, in the unit of states.
    epsilons: Pointer  # For each predictor, the relative rounding of its values as they were stored.


@inline
def make_reading(scales: NDArray, intercept: bool, propagate: bool) -> Reading:
    """`scales` has two rows: the units, and the epsilons."""
    predictors = scales.shape[1]
    return Reading(predictors + 1, intercept, propagate, start_of(scales), advance(start_of(scales), predictors))


@inline
def plane_size(variables: int) -> int:
    return _PARTS + variables + variables * variables + state_size(variables)


@inline
def _sums_of_squares(plane: LaneArray) -> LaneArray:
    return advance(plane, _PARTS)


@inline
def inverse_column(plane: LaneArray, variables: int, j: int) -> LaneArray:
    """V_ij for i up to j."""
    return advance(plane, _PARTS + variables + j * variables)


@inline
def about_origin(plane: LaneArray, variables: int) -> LaneArray:
    """Room for the state whose sums are about the origin."""
    return advance(plane, _PARTS + variables + variables * variables)


@inline
def centred(plane: LaneArray, state: LaneArray, reading: Reading) -> LaneArray:
    """The state whose means are the plane's centre, and whose sums are about that."""
    return state if reading.intercept else about_origin(plane, reading.variables)


@routine
def _move_to_origin(state: LaneArray, variables: int, out: LaneArray) -> None:
    """Add an infinitely heavy point at the origin."""
    out_of_line()
    means = as_lanes(scratch(ROW_FLOATS, np.float64))
    copy(state, out, state_size(variables))
    for k in range(variables):
        means[k] = state[MEANS + 2 * k]
        out[MEANS + 2 * k] = out[MEANS + 2 * k + 1] = repeat(0.0)
    rotate_in(out, variables, 0, state[WEIGHT], means)


@inline
def cross_product(state: LaneArray, variables: int, j: int, k: int) -> Real:
    """Item (j, k) of UᵀDU, for j ≤ k."""
    row = triangle_row(state, variables, j)
    total = row[j] if j == k else row[j] * row[k]
    for i in range(j):
        row = triangle_row(state, variables, i)
        total = muladd(row[i] * row[j], row[k], total)
    return total


@inline
def _invert_column(state: LaneArray, variables: int, j: int, column: LaneArray) -> None:
    """Back substitution."""
    column[j] = repeat(1.0)
    for i in range(j - 1, -1, -1):
        row = triangle_row(state, variables, i)
        value = -row[j]
        for k in range(i + 1, j):
            value = muladd(-row[k], column[k], value)
        column[i] = value


@inline
def _is_collinear(state: LaneArray, reading: Reading, j: int, column: LaneArray, squares: LaneArray) -> Truth:
    """Whether all that the earlier predictors leave of predictor j could be rounding, in it or in them."""
    spread = rounding = repeat(0.0)
    for i in range(j + 1):
        term = column[i] * squares[i] * column[i]
        epsilon = reading.epsilons[i]
        offset = column[i] * state[MEANS + 2 * i] * epsilon
        spread = spread + term
        rounding = muladd(offset * state[WEIGHT], offset, muladd(epsilon * epsilon, term, rounding))
    most = _MOST_UNEXPLAINED * spread
    noise = muladd(_COMPUTED_NOISE, spread, where(rounding < most, rounding, most))
    return triangle_row(state, reading.variables, j)[j] <= noise


@routine
def solve(given: LaneArray, reading: Reading, plane: LaneArray) -> None:
    """Choose the model, say whether the rows give it a full answer, and invert U."""
    out_of_line()
    variables = reading.variables
    last = variables - 1
    if not reading.intercept:
        _move_to_origin(given, variables, about_origin(plane, variables))
    state = centred(plane, given, reading)
    squares = _sums_of_squares(plane)
    status = culprit = explained = repeat(0.0)
    for j in range(last):
        row = triangle_row(state, variables, j)
        column = inverse_column(plane, variables, j)
        _invert_column(state, variables, j, column)
        squares[j] = cross_product(state, variables, j, j)
        explained = muladd(row[last] * row[j], row[last], explained)
        fault = where(row[j] >= SMALLEST_SQUARES, OK, finish.OUT_OF_RANGE)
        if j:
            fault = where(_is_collinear(state, reading, j, column, squares), finish.COLLINEAR, fault)
        fault = where((squares[j] >= SMALLEST_SQUARES) & (squares[j] < LARGEST_SQUARES), fault, finish.OUT_OF_RANGE)
        constant = squares[j] == 0.0
        named = (status == OK) | (constant & (status != finish.CONSTANT_X))
        status = where(named, where(constant, finish.CONSTANT_X, fault), status)
        culprit = where(named, float(j), culprit)
    _invert_column(state, variables, last, inverse_column(plane, variables, last))
    rss = triangle_row(state, variables, last)[last]
    syy = explained + rss
    y_in_range = ((syy >= SMALLEST_SQUARES) | (syy == 0.0)) & (syy < LARGEST_SQUARES)
    df = state[N] - float(last + reading.intercept)
    status = where((status == OK) & ~y_in_range, finish.OUT_OF_RANGE, status)
    status = where(df < 0.0, finish.TOO_FEW_ROWS, status)
    status = where((state[MISSING] > 0.0) & reading.propagate, finish.HAS_MISSING, status)
    plane[STATUS] = where(abs(state[WEIGHT]) < inf, status, finish.NON_FINITE)
    plane[CULPRIT] = culprit
    plane[DF] = df
    plane[RSS] = where(df > 0.0, rss, 0.0)
    plane[EXPLAINED] = explained
    plane[CENTRE_WEIGHT] = state[WEIGHT] if reading.intercept else repeat(inf)


@inline
def slope(plane: LaneArray, variables: int, j: int) -> Real:
    return 0.0 - inverse_column(plane, variables, variables - 1)[j]


@inline
def sigma(plane: LaneArray) -> Real:
    return where(plane[DF] > 0.0, sqrt(plane[RSS] / plane[DF]), nan)


@inline
def r2(plane: LaneArray) -> Real:
    return plane[EXPLAINED] / (plane[EXPLAINED] + plane[RSS])


@inline
def intercept(plane: LaneArray, state: LaneArray, variables: int) -> Real:
    weights = inverse_column(plane, variables, variables - 1)
    high = low = repeat(0.0)
    for k in range(variables - 1, -1, -1):
        high = muladd(weights[k], state[MEANS + 2 * k], high)
        low = muladd(weights[k], state[MEANS + 2 * k + 1], low)
    return high + low


@inline
def _intercept_stderr(plane: LaneArray, state: LaneArray, variables: int) -> Real:
    variance = 1.0 / state[WEIGHT]
    for j in range(variables - 1):
        column = inverse_column(plane, variables, j)
        lever = repeat(0.0)
        for i in range(j + 1):
            lever = muladd(column[i], state[MEANS + 2 * i], lever)
        variance = muladd(lever / triangle_row(state, variables, j)[j], lever, variance)
    return sigma(plane) * sqrt(variance)


@inline
def _slope_stderr(plane: LaneArray, state: LaneArray, variables: int, j: int) -> Real:
    variance = repeat(0.0)
    for k in range(j, variables - 1):
        item = inverse_column(plane, variables, k)[j]
        variance = muladd(item / triangle_row(state, variables, k)[k], item, variance)
    return sigma(plane) * sqrt(variance)


@inline
def _quality(which: int, plane: LaneArray, predictors: int) -> Real:
    df = plane[DF]
    if which == finish.DF:
        return df
    if which == finish.RSS:
        return plane[RSS]
    if which == finish.SIGMA:
        return sigma(plane)
    if which == finish.F:
        return where(df > 0.0, plane[EXPLAINED] / plane[RSS] * (df / float(predictors)), nan)
    if which == finish.ADJ_R2:
        return where(df > 0.0, 1.0 - (1.0 - r2(plane)) * (df + float(predictors)) / df, nan)
    return r2(plane) if which == finish.R2 else sqrt(r2(plane))


@routine
def statistic(which: int, j: int, given: LaneArray, reading: Reading, plane: LaneArray) -> Real:
    """One of `finish.STATISTICS` with classical errors; of predictor j, if each has its own."""
    out_of_line()
    variables = reading.variables
    last = variables - 1
    state = centred(plane, given, reading)
    unit = reading.units[j]
    if which == finish.SLOPE:
        value = slope(plane, variables, j) * unit
    elif which == finish.INTERCEPT:
        value = intercept(plane, state, variables)
    elif which == finish.COUNT:
        return given[N]
    elif which == finish.STATUS:
        return plane[STATUS]
    elif (which == finish.SLOPE_STDERR) | (which == finish.SLOPE_T):
        stderr = _slope_stderr(plane, state, variables, j)
        value = stderr * unit if which == finish.SLOPE_STDERR else slope(plane, variables, j) / stderr
    elif (which == finish.INTERCEPT_STDERR) | (which == finish.INTERCEPT_T):
        stderr = _intercept_stderr(plane, state, variables) if reading.intercept else repeat(nan)
        value = stderr if which == finish.INTERCEPT_STDERR else intercept(plane, state, variables) / stderr
    elif which == finish.MEAN_X:
        value = given[MEANS + 2 * j] / unit
    elif which == finish.MEAN_Y:
        value = given[MEANS + 2 * last]
    elif (which == finish.SXX) | (which == finish.SXY) | (which == finish.SYY):
        left = last if which == finish.SYY else j
        right = j if which == finish.SXX else last
        value = cross_product(given, variables, left, right)
        value = value / (unit if left < last else 1.0) / (unit if right < last else 1.0)
    else:
        value = _quality(which, plane, last)
    return where(plane[STATUS] == OK, value, nan)
