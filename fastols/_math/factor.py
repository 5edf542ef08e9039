"""The state of rows with several predictors: Gentleman's square-root-free Givens factor.

The p predictors and then y are the p + 1 `variables`. Their centred cross products are UᵀDU, with D diagonal and U
unit upper triangular. A state holds

    n, missing, weight     as in `state`
    the means              for each column, a float and its remainder
    the triangle           row by row: D_j, then U_jk for k > j

D_j is what the earlier columns leave unexplained of column j's sum of squares, so the last D is the RSS. With one
predictor these are exactly the fields of `state.State`, and `rotate_in` is its `tilt`. All zeros is the empty state.

p is a run-time value, so states lie in memory, eight side by side as arrays of lanes. A *point* is the start
of a state, up to its means: a row, or all the weight of some rows at their mean.
"""

import math
from math import inf

import numpy as np
from numpy.typing import NDArray

from .._compile.decorators import inline, kernel, routine
from .._compile.lane_arrays import LaneArray, as_floats, as_lanes
from .._compile.lanes import WIDTH, Real, Truth, bits, gather, load, muladd, repeat, where
from .._compile.memory import Pointer, advance, out_of_line, scratch, start_of
from .state import FLOOR, MISSING, WEIGHT, N, at_least, fast_two_sum

MOST_PREDICTORS = 32
MOST_VARIABLES = MOST_PREDICTORS + 1
MEANS = 3  # Column k's mean is state[MEANS + 2k] + state[MEANS + 2k + 1].
ROW_FLOATS = MOST_VARIABLES * WIDTH  # Floats in the longest row of lanes.
_LEAST_FLOAT = 5e-324
_NEGLIGIBLE = 2.0**-64


@inline
def point_size(variables: int) -> int:
    return MEANS + 2 * variables


@inline
def state_size(variables: int) -> int:
    return MEANS + 2 * variables + (variables * (variables + 1) >> 1)


def variables_in(size: int) -> int:
    """The inverse of `state_size`."""
    return (math.isqrt(8 * size + 1) - 5) // 2


@inline
def triangle_row(state: LaneArray, variables: int, j: int) -> LaneArray:
    """Item j is D_j, and each later item k is U_jk."""
    return advance(state, MEANS + (2 + j) * variables - (j * (j + 1) >> 1))


@inline
def clear(values: LaneArray, count: int) -> None:
    for i in range(count):
        values[i] = repeat(0.0)


@inline
def copy(source: LaneArray, target: LaneArray, count: int) -> None:
    for i in range(count):
        target[i] = source[i]


@inline
def copy_where(chosen: Truth, source: LaneArray, target: LaneArray, count: int) -> None:
    for i in range(count):
        target[i] = where(chosen, source[i], target[i])


@inline
def put_lane(state: LaneArray, index: int, size: int, out: Pointer) -> None:
    """Write one of the eight states to a table."""
    floats = advance(as_floats(state), index)
    for field in range(size):
        out[field] = floats[field * WIDTH]


@inline
def gather_states(table: Pointer, starts: Pointer, size: int, out: LaneArray) -> None:
    """The states at table[starts[0]], ..., table[starts[7]], as lanes."""
    for field in range(size):
        out[field] = gather(table, starts, field)


@inline
def weigh_row(point: LaneArray, variables: int, weight: Real, exists: Truth) -> None:
    """Complete a point whose means hold a row of any content, by the rules of `state.row_state`."""
    present = weight == weight
    finite = present
    for k in range(variables):
        value = point[MEANS + 2 * k]
        present = present & (value == value)
        finite = finite & (abs(value) < inf)
    used = exists & present & (weight > 0.0)
    finite = finite & used
    point[N] = where(used, 1.0, 0.0)
    point[MISSING] = where(exists & ~present, 1.0, 0.0)
    point[WEIGHT] = where(finite, weight, where(used, inf, where(exists & (weight < 0.0), -inf, 0.0)))
    for field in range(MEANS, MEANS + 2 * variables):
        point[field] = where(finite, point[field], 0.0)


@inline
def rotate_in(state: LaneArray, variables: int, first: int, weight: Real, values: LaneArray) -> None:
    """Add weight·vvᵀ to UᵀDU, for a row v that is 0 before column `first`. This uses up `values`.

    Each column takes one `state.tilt`. What it misses of the later columns goes on to the next, with less weight.
    """
    for j in range(first, variables):
        row = triangle_row(state, variables, j)
        value = values[j]
        lever = weight * value
        underflows = (weight > 0.0) & (value != 0.0) & (lever * value < FLOOR)
        before = at_least(row[j], where(underflows, FLOOR, 0.0))
        after = muladd(lever, value, before)
        row[j] = after
        if j + 1 == variables:
            break
        inverse = 1.0 / at_least(after, FLOOR)
        kept = where(after > 0.0, before * inverse, 1.0)
        gain = lever * inverse
        small_step = kept >= 0.5
        share = where(small_step, 1.0, kept)
        # Where v alone decides this row of U, `kept` may underflow. The old row then goes on in its place.
        decides = kept < _NEGLIGIBLE
        any_decides = bits(decides)
        for k in range(j + 1, variables):
            miss = muladd(-value, row[k], values[k])
            tilted = muladd(gain, where(small_step, miss, values[k]), share * row[k])
            values[k] = where(decides, tilted - row[k], miss) if any_decides else miss
            row[k] = tilted
        weight = where(decides, before, weight * kept)


@routine
def add_point(state: LaneArray, point: LaneArray, variables: int) -> None:
    """Welford's update, as `state.add_point`."""
    out_of_line()
    gaps = as_lanes(scratch(ROW_FLOATS, np.float64))
    weight = state[WEIGHT] + point[WEIGHT]
    from_state = state[WEIGHT] >= point[WEIGHT]
    heavier = where(from_state, state[WEIGHT], point[WEIGHT])
    lighter = where(from_state, point[WEIGHT], state[WEIGHT])
    share = lighter / at_least(weight, _LEAST_FLOAT)
    step = where(from_state, share, -share)
    state[N] = state[N] + point[N]
    state[MISSING] = state[MISSING] + point[MISSING]
    state[WEIGHT] = weight
    for k in range(variables):
        high = MEANS + 2 * k
        low = high + 1
        gap = (point[high] - state[high]) + (point[low] - state[low])
        moved = muladd(step, gap, where(from_state, state[low], point[low]))
        state[high], state[low] = fast_two_sum(where(from_state, state[high], point[high]), moved)
        gaps[k] = gap
    rotate_in(state, variables, 0, where(share < FLOOR, lighter, share * heavier), gaps)


@routine
def merge(state: LaneArray, other: LaneArray, variables: int) -> None:
    """Add the rows of `other`: each row of its U enters with weight D, and then its mean as a point."""
    out_of_line()
    values = as_lanes(scratch(ROW_FLOATS, np.float64))
    for j in range(variables):
        row = triangle_row(other, variables, j)
        values[j] = repeat(1.0)
        for k in range(j + 1, variables):
            values[k] = row[k]
        rotate_in(state, variables, j, row[j], values)
    add_point(state, other, variables)


@kernel
def merge_runs(
    first: int, last: int, states: NDArray, order: NDArray, bounds: NDArray, variables: int, work: NDArray, out: NDArray
) -> None:
    """As `stacks.merge_runs`. `work` is a stack of states in lanes, deep enough for the longest run."""
    _, width, size = states.shape
    starts = scratch(WIDTH, np.int64)
    running = scratch(WIDTH, np.float64)  # 0 where a shorter run among the eight has ended.
    stack = as_lanes(start_of(work))
    for flat in range(first, last, WIDTH):
        live = WIDTH if flat + WIDTH < last else last - flat
        clear(stack, size)
        depth = 0
        position = 0
        more = True
        while more:
            more = False
            for j in range(WIDTH):
                group = (flat + j) // width
                starts[j] = 0
                running[j] = 0.0
                if j < live and bounds[group] + position < bounds[group + 1]:
                    starts[j] = (order[bounds[group] + position] * width + (flat + j) % width) * size
                    running[j] = 1.0
                    more |= bounds[group] + position + 1 < bounds[group + 1]
            top = advance(stack, depth * size)
            for field in range(size):
                top[field] = where(load(running, 0) > 0.0, gather(start_of(states), starts, field), 0.0)
            # States merge pairwise, as a binary counter carries, so that rounding grows with log n.
            carries = position
            while depth and (carries & 1 or not more):
                depth -= 1
                carries >>= 1
                merge(advance(stack, depth * size), advance(stack, (depth + 1) * size), variables)
            depth += 1
            position += 1
        for j in range(live):
            put_lane(stack, j, size, advance(start_of(out), (flat + j) * size))
