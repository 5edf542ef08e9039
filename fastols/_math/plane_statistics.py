"""Statistics for each fit in a table of states of several predictors."""

from math import nan

import numpy as np
from numpy.typing import NDArray

from .._compile.decorators import inline, kernel
from .._compile.lane_arrays import LaneArray, as_floats, as_lanes
from .._compile.lanes import WIDTH, Real, repeat, sqrt, where
from .._compile.memory import advance, lesser, scratch, start_of
from .factor import gather_states, state_size, triangle_row
from .finish import OK
from .plane import CULPRIT, STATUS, Reading, centred, inverse_column, make_reading, plane_size, solve, statistic

# Beside `finish.STATISTICS`, in the units of states:
AT_FAULT = -1  # The predictor that a status is about.
WHITENING = -2  # The p × p matrix D^(−1/2)·Vᵀ, by rows. It makes the centred predictors orthonormal.
EFFECTS = -3  # The slopes on those orthonormal columns. Their squares add up to the explained sum of squares.


def memory_floats(variables: int) -> int:
    return WIDTH * (1 + state_size(variables) + plane_size(variables))


@inline
def _of_factor(which: int, item: int, given: LaneArray, reading: Reading, plane: LaneArray) -> Real:
    if which == AT_FAULT:
        return plane[CULPRIT]
    last = reading.variables - 1
    j = item if which == EFFECTS else item // last
    row = triangle_row(centred(plane, given, reading), reading.variables, j)
    if which == EFFECTS:
        value = row[last] * sqrt(row[j])
    elif item % last <= j:
        value = inverse_column(plane, reading.variables, j)[item % last] / sqrt(row[j])
    else:
        value = repeat(0.0)
    return where(plane[STATUS] == OK, value, nan)


@kernel
def write_statistics(
    first: int, last: int, states: NDArray, scales: NDArray, intercept: bool, propagate: bool,
    wanted: NDArray, memory: NDArray, out: NDArray,
) -> None:  # fmt: skip
    """Each row of `wanted` is a statistic, its number of values for each fit, and where in `out` they start."""
    reading = make_reading(scales, intercept, propagate)
    size = states.shape[1]
    values = as_lanes(start_of(memory))
    state = advance(values, 1)
    plane = advance(state, size)
    starts = scratch(WIDTH, np.int64)
    for index in range(first, last, WIDTH):
        live = lesser(WIDTH, last - index)
        for i in range(WIDTH):
            starts[i] = (index + lesser(i, live - 1)) * size
        gather_states(start_of(states), starts, size, state)
        solve(state, reading, plane)
        for k in range(len(wanted)):
            which = wanted[k, 0]
            count = wanted[k, 1]
            target = advance(start_of(out), wanted[k, 2] + index * count)
            for j in range(count):
                if which < 0:
                    values[0] = _of_factor(which, j, state, reading, plane)
                else:
                    values[0] = statistic(which, j, state, reading, plane)
                for i in range(live):
                    target[i * count + j] = as_floats(values)[i]
