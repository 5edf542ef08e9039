"""Statistics for each fit of several predictors."""

import numpy as np
from numpy.typing import NDArray

from ..._compile.decorators import inline, kernel
from ..._compile.lane_arrays import as_lanes
from ..._compile.lanes import WIDTH, lane
from ..._compile.memory import advance, scratch, start_of
from ..._math.factor import gather_states, state_size
from ..._math.plane import CULPRIT, make_reading, plane_size, solve, statistic

WHICH_PREDICTOR = -1  # Beside `finish.STATISTICS`: the predictor that a status is about.


@inline
def memory_floats(variables: int) -> int:
    return WIDTH * (state_size(variables) + plane_size(variables))


@kernel
def write_statistics(
    first: int, last: int, states: NDArray, scales: NDArray, intercept: bool, propagate: bool,
    wanted: NDArray, memory: NDArray, out: NDArray,
) -> None:  # fmt: skip
    """Each row of `wanted` is a statistic, its values for each fit (1 or p), and where in `out` they start."""
    reading = make_reading(scales, intercept, propagate)
    size = states.shape[1]
    state = as_lanes(start_of(memory))
    plane = advance(state, size)
    starts = scratch(WIDTH, np.int64)
    for index in range(first, last, WIDTH):
        live = WIDTH if index + WIDTH < last else last - index
        for i in range(WIDTH):
            starts[i] = (index + i if i < live else index) * size
        gather_states(start_of(states), starts, size, state)
        solve(state, reading, plane)
        for k in range(len(wanted)):
            which = wanted[k, 0]
            count = wanted[k, 1]
            for j in range(count):
                values = plane[CULPRIT] if which == WHICH_PREDICTOR else statistic(which, j, state, reading, plane)
                for i in range(live):
                    out[wanted[k, 2] + (index + i) * count + j] = lane(values, i)
