"""What one GPU thread does with its rows: batches of shifted sums, each merged into a state.

A row costs about a dozen float64 operations and no division. `_math.sums` has the method.
"""

from typing import NamedTuple

import numpy as np

from ..._columns.readers import split_integer
from ..._compile.cuda_target import Array
from ..._compile.lanes import muladd, where
from ..._math.state import State, add_point, empty_state, merge, row_state
from ..._math.sums import (
    Guess,
    Limits,
    Sums,
    are_in_range,
    is_accurate,
    next_guess,
    no_sums,
    state_of_sums,
    with_row,
    with_weight,
)

BATCH = 64
_FEWEST_FOR_SUMS = 4
_ATTEMPTS = 3
# About one of its own rows, an unweighted batch's Σdx² is at most BATCH + 1 times its Sxx. So a second
# attempt, which stalls the whole warp, is rare; and 256 roundings still leave 13 digits.
_LIMITS = Limits(shrinkage=256.0, exact_line=1e-14, wild_slope=256.0)


class Series(NamedTuple):
    """One series of one column: row r is items[start + r·stride]."""

    items: Array
    start: int
    stride: int


class Walk(NamedTuple):
    """A thread's rows. Step i visits place first + i·gap, and `row_at` knows which row lies there."""

    x: Series
    y: Series
    weights: Series
    order: Array
    first: int
    gap: int


class Row(NamedTuple):
    x: float
    x_low: float
    y: float
    y_low: float
    weight: float


class _Tally(NamedTuple):
    """The sums, and what they cannot show."""

    sums: Sums
    missing: int
    x_constant: bool
    e_constant: bool
    negative_weight: bool


def item(series: Series, row: int) -> float:
    return series.items[np.uint64(series.start + row * series.stride)]  # Unsigned: no test for wrapping around.


def read_short(series: Series, row: int) -> tuple[float, float]:
    return np.float64(item(series, row)), 0.0


def read_boolean(series: Series, row: int) -> tuple[float, float]:
    return where(item(series, row) != 0, 1.0, 0.0), 0.0


def read_long(series: Series, row: int) -> tuple[float, float]:
    return split_integer(item(series, row))  # type: ignore[arg-type]


def read_position(series: Series, row: int) -> tuple[float, float]:
    return np.float64(row), 0.0


def read_one(series: Series, row: int) -> tuple[float, float]:
    return 1.0, 0.0


def row_in_place(order: Array, place: int) -> int:
    return place


def row_in_order(order: Array, place: int) -> int:
    return np.int64(order[np.uint64(place)])  # type: ignore[return-value]


# Each launch chooses these four from the functions above.
read_x = read_y = read_weight = read_short
row_at = row_in_place


def read_row(walk: Walk, step: int) -> Row:
    row = row_at(walk.order, walk.first + step * walk.gap)
    x, x_low = read_x(walk.x, row)
    y, y_low = read_y(walk.y, row)
    return Row(x, x_low, y, y_low, read_weight(walk.weights, row)[0])


def state_of(row: Row) -> State:
    return row_state(row.x, row.x_low, row.y, row.y_low, row.weight)


def _is_present(row: Row) -> bool:
    return (row.x == row.x) & (row.y == row.y) & (row.weight == row.weight)


def _plus(tally: _Tally, row: Row, guess: Guess) -> _Tally:
    present = _is_present(row)
    used = present & (row.weight > 0.0)
    dx = where(used, (row.x - guess.x) + (row.x_low - guess.x_low), 0.0)
    e = where(used, muladd(-guess.slope, dx, (row.y - guess.y) + (row.y_low - guess.y_low)), 0.0)
    weight = where(used, row.weight, 0.0)
    return _Tally(
        with_weight(with_row(tally.sums, used, weight, dx, e), tally.sums.weight + weight),
        tally.missing + where(present, 0, 1),
        tally.x_constant & (dx == 0.0),
        tally.e_constant & (e == 0.0),
        tally.negative_weight | (row.weight < 0.0),
    )


def _read_four(walk: Walk, step: int) -> tuple[Row, Row, Row, Row]:
    return read_row(walk, step), read_row(walk, step + 1), read_row(walk, step + 2), read_row(walk, step + 3)


def _plus_four(tally: _Tally, rows: tuple[Row, Row, Row, Row], guess: Guess) -> _Tally:
    tally = _plus(_plus(tally, rows[0], guess), rows[1], guess)
    return _plus(_plus(tally, rows[2], guess), rows[3], guess)


def _sum_batch(walk: Walk, step: int, stop: int, guess: Guess) -> _Tally:
    tally = _Tally(no_sums(0.0), 0, True, True, False)
    while step + 8 <= stop:  # Eight rows' loads in flight hide the memory's latency.
        early, late = _read_four(walk, step), _read_four(walk, step + 4)
        tally = _plus_four(_plus_four(tally, early, guess), late, guess)
        step += 8
    while step < stop:
        tally = _plus(tally, read_row(walk, step), guess)
        step += 1
    return tally


def _first_guess(walk: Walk, first: int, stop: int, slope: float) -> Guess:
    """A line through the first usable row. Being a row, it makes equal values cancel exactly."""
    for step in range(first, stop):
        row = read_row(walk, step)
        if _is_present(row) & (row.weight > 0.0):
            return Guess(row.x, row.x_low, row.y, row.y_low, slope)
    return Guess(0.0, 0.0, 0.0, 0.0, slope)


def _batch_state(walk: Walk, first: int, stop: int, slope: float) -> State:
    """`slope` is a guess. A good one saves a second pass over a near-perfect line."""
    guess = _first_guess(walk, first, stop, slope)
    for _ in range(_ATTEMPTS if stop - first >= _FEWEST_FOR_SUMS else 0):
        sums, missing, x_constant, e_constant, negative_weight = _sum_batch(walk, first, stop, guess)
        state = state_of_sums(sums, np.float64(missing), guess)
        if negative_weight or not are_in_range(sums, state, x_constant, e_constant):
            break
        accurate = is_accurate(sums, state, _LIMITS)
        if accurate:
            return state
        guess = next_guess(guess, sums, state, accurate, _LIMITS)
    # Welford's update copes with what sums can't: infinities, negative weights, extreme squares.
    state = empty_state(0.0)
    for step in range(first, stop):
        state = add_point(state, state_of(read_row(walk, step)))
    return state


def reduce_walk(walk: Walk, steps: int) -> State:
    state = empty_state(0.0)
    for first in range(0, steps, BATCH):
        state = merge(state, _batch_state(walk, first, min(first + BATCH, steps), state.slope))
    return state
