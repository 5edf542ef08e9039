"""A block of rows with several predictors to a state.

About a good guess the columns are nearly orthogonal, so the small matrix of their products can be factored without
losing digits. Its U, multiplied onto the guess's, is the block's. If the guess was poor, the block is summed again,
from the cache, about its own state. Rotating rows in one by one is the last resort.
"""

from math import inf

import numpy as np

from ..._compile.decorators import inline, routine
from ..._compile.lane_arrays import LaneArray, as_lanes
from ..._compile.lanes import ALL, WIDTH, Real, Truth, bits, lane, muladd, repeat, total, where
from ..._compile.memory import advance, out_of_line, scratch, trailing_zeros
from ..._math.factor import (
    MEANS,
    ROW_FLOATS,
    add_point,
    clear,
    copy,
    copy_where,
    merge,
    point_size,
    state_size,
    triangle_row,
)
from ..._math.plane import cross_product
from ..._math.state import FLOOR, MISSING, WEIGHT, N, at_least, fast_two_sum
from .sums import Tally, centre_stretch, guessed_columns, no_rows, stretch_column, sum_block
from .workspace import Workspace, read_point

# The product of the pivots' shares of their diagonal items is a determinant, which bounds the smallest eigenvalue.
# Sums that leave less than this are done again. Many fits are held to 1e-12, and one fit to 1e-14.
_LEAST_SHARE_ALONG = 1 / 8
_LEAST_SHARE_ACROSS = 1 / 64
_ATTEMPTS = 6
_SAMPLED_STEPS = 8
TINY = 1e-280


@inline
def _spread_lane(values: LaneArray, index: int, count: int, out: LaneArray) -> None:
    for i in range(count):
        out[i] = repeat(lane(values[i], index))


@inline
def _centre_on_a_row(work: Workspace) -> None:
    """Being a row, the centre makes equal values cancel exactly."""
    size = point_size(work.variables)
    guess = as_lanes(work.guess)
    point = as_lanes(work.point)
    length = as_lanes(work.lengths)[0]
    clear(guess, size)
    found = length <= 0.0
    for step in range(work.steps):
        read_point(work.columns, work.variables, step, length, point)
        usable = (point[WEIGHT] > 0.0) & (point[WEIGHT] < inf) & ~found
        if work.across:
            copy_where(usable, point, guess, size)
            found = found | usable
            if bits(found) == ALL:
                break
        elif bits(usable):
            _spread_lane(point, trailing_zeros(bits(usable)), size, guess)
            break


@inline
def _centre_on_a_sample(work: Workspace) -> None:
    """A single row lies about √p standard deviations from the mean, which would cost one fit a digit."""
    steps = _SAMPLED_STEPS if work.steps > _SAMPLED_STEPS else work.steps
    gap = work.steps // steps
    weight = at_least(total(centre_stretch(work, gap >> 1, steps, gap, no_rows()).weight), FLOOR)
    roots = stretch_column(work, work.variables)
    for k in range(work.variables):
        values = stretch_column(work, k)
        shift = repeat(0.0)
        for i in range(steps):
            shift = muladd(values[i], roots[i], shift)
        shift = total(shift) / weight
        centre = advance(as_lanes(work.guess), MEANS + 2 * k)
        centre[0], centre[1] = fast_two_sum(centre[0], centre[1] + where(abs(shift) < inf, shift, 0.0))


@inline
def _add_up_lanes(work: Workspace, tally: Tally) -> Tally:
    sums = as_lanes(work.sums)
    seen = as_lanes(work.seen)
    for j in range(work.variables):
        row = advance(as_lanes(work.products), j * (work.variables + 1))
        for k in range(j, work.variables):
            row[k] = total(row[k])
        sums[j] = total(sums[j])
        seen[j] = total(seen[j])
    return Tally(total(tally.n), total(tally.weight), total(tally.weightless), total(tally.lowest_weight))


@inline
def _is_rounding(work: Workspace, squares: LaneArray, j: int, pivot: Real) -> Truth:
    """Whether the guess explains column j to its last digit, and builds no other column on what is left of it."""
    guess = as_lanes(work.guess)
    explained = repeat(0.0)
    for i in range(j):
        factor = triangle_row(guess, work.variables, i)[j]
        explained = muladd(factor * squares[i], factor, explained)
    found = (pivot <= 1e-31 * explained) & (squares[j] <= 1e-17 * explained)
    for k in range(j + 1, work.variables):
        found = found & (triangle_row(guess, work.variables, j)[k] == 0.0)
    return found


@inline
def factor_products(work: Workspace, weight: Real, squares: LaneArray) -> tuple[Real, Real]:
    """Turn the products into their D and U, and the sums into means. Returns the shares of x and y that are left."""
    variables = work.variables
    padded = variables + 1
    products = as_lanes(work.products)
    sums = as_lanes(work.sums)
    per_weight = 1.0 / at_least(weight, FLOOR)
    for j in range(variables):
        row = advance(products, j * padded)
        squares[j] = row[j]
        mean = sums[j] * per_weight
        for k in range(j, variables):
            row[k] = muladd(-mean, sums[k], row[k])
        sums[j] = mean
    x_share = y_share = repeat(1.0)
    for j in range(variables):
        row = advance(products, j * padded)
        pivot = row[j]
        ignored = (squares[j] == 0.0) | _is_rounding(work, squares, j, pivot)
        solid = (pivot > 1e-8 * squares[j]) & ~ignored
        x_share = x_share * y_share  # y is the last column, and is judged on its own.
        y_share = where(ignored, 1.0, where(solid, pivot / squares[j], 0.0))
        row[j] = where(solid, pivot, 0.0)
        inverse = where(solid, 1.0 / pivot, 0.0)
        for i in range(j + 1, variables):
            factor = row[i] * inverse
            below = advance(products, i * padded)
            for k in range(i, variables):
                below[k] = muladd(-factor, row[k], below[k])
            row[i] = factor
    return x_share, y_share


@inline
def _times_guess(guess: LaneArray, variables: int, values: LaneArray, first: int, k: int) -> Real:
    """Item k of a row that starts at column `first`, times the guess's U."""
    result = values[k]
    for j in range(first, k):
        result = muladd(values[j], triangle_row(guess, variables, j)[k], result)
    return result


@inline
def write_state(work: Workspace, tally: Tally, rows: Real) -> None:
    variables = work.variables
    guess = as_lanes(work.guess)
    state = as_lanes(work.result)
    state[N] = tally.n
    state[MISSING] = rows - tally.n - tally.weightless
    state[WEIGHT] = tally.weight
    for j in range(variables):
        high = MEANS + 2 * j
        shift = _times_guess(guess, variables, as_lanes(work.sums), 0, j)
        state[high], state[high + 1] = fast_two_sum(guess[high], guess[high + 1] + shift)
        factored = advance(as_lanes(work.products), j * (variables + 1))
        row = triangle_row(state, variables, j)
        row[j] = factored[j]
        for k in range(j + 1, variables):
            row[k] = _times_guess(guess, variables, factored, j + 1, k) + triangle_row(guess, variables, j)[k]


@inline
def _improve_slopes(work: Workspace, changes: LaneArray) -> None:
    """Move the guess to the block's means and slopes. Predictors that needed no guess go on costing none."""
    last = work.variables - 1
    guess = as_lanes(work.guess)
    copy(as_lanes(work.result), guess, point_size(work.variables))
    for j in range(last - 1, -1, -1):
        factored = advance(as_lanes(work.products), j * (last + 2))
        change = factored[last]
        for k in range(j + 1, last):
            change = muladd(-factored[k], changes[k], change)
        changes[j] = change
        row = triangle_row(guess, work.variables, j)
        row[last] = row[last] + change


@routine
def _row_by_row(work: Workspace, chosen: Truth) -> None:
    """Rotations cope with what sums can't: infinities, negative weights, extreme squares, too few rows."""
    out_of_line()
    size = state_size(work.variables)
    states = as_lanes(work.spare)
    result = as_lanes(work.result)
    clear(states, size)
    for step in range(work.steps):
        read_point(work.columns, work.variables, step, as_lanes(work.lengths)[0], as_lanes(work.point))
        add_point(states, as_lanes(work.point), work.variables)
    if work.across:
        copy_where(chosen, states, result, size)
        return
    guess = as_lanes(work.guess)
    clear(result, size)
    for index in range(WIDTH):
        _spread_lane(states, index, size, guess)
        merge(result, guess, work.variables)
    clear(guess, size)


@inline
def forget_guess(work: Workspace) -> None:
    clear(as_lanes(work.guess), state_size(work.variables))


@routine
def reduce_block(work: Workspace) -> None:
    """Put the block's state in `result`: in every lane, or with `across` one in each.

    Along a series, the guess's U stays from the block before. A good one saves a second pass over correlated columns.
    """
    out_of_line()
    variables = work.variables
    guess = as_lanes(work.guess)
    state = as_lanes(work.result)
    squares = as_lanes(scratch(ROW_FLOATS, np.float64))
    rows = as_lanes(work.lengths)[0]
    least_share = _LEAST_SHARE_ACROSS if work.across else _LEAST_SHARE_ALONG
    inherited = guessed_columns(work) != 0
    _centre_on_a_row(work)
    if not work.across:
        rows = total(rows)
        _centre_on_a_sample(work)
    for attempt in range(_ATTEMPTS):
        tally = sum_block(work)
        if not work.across:
            tally = _add_up_lanes(work, tally)
        x_share, y_share = factor_products(work, tally.weight, squares)
        write_state(work, tally, rows)

        settled = (x_share >= least_share) & (y_share >= least_share)
        too_few = (tally.n > 0.0) & (tally.n <= float(variables))
        strange = too_few | (tally.lowest_weight < 0.0) | ~(tally.weight < inf)
        misled = tally.n < 0.0
        for k in range(variables):
            spread = cross_product(state, variables, k, k)
            underflow = (spread + squares[k] < TINY) & (as_lanes(work.seen)[k] != 0.0)
            strange = strange | underflow | ~(spread + squares[k] < inf)
            misled = misled | (squares[k] > 64.0 * spread)
        if bits(settled | strange) == ALL:
            break
        if inherited and not attempt and bits(misled):  # A U that did worse than none has spoilt the means too.
            clear(advance(guess, point_size(variables)), state_size(variables) - point_size(variables))
        elif not work.across and bits(x_share >= least_share):
            _improve_slopes(work, squares)
        else:
            copy_where(~(settled | strange), state, guess, state_size(variables))
    if bits(strange | ~settled):
        _row_by_row(work, strange | ~settled)
