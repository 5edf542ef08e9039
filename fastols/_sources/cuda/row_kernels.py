"""What one GPU thread does with its rows: batches of shifted sums, each merged into a state.

A row costs about a dozen float64 operations and no division. As in `blocks.py`, the sums are about a guess
at the line, and are taken again if they cancel.
"""

from math import inf
from typing import NamedTuple

import numpy as np

from ..._columns.readers import split_integer
from ..._compile.cuda_target import Array
from ..._compile.lanes import muladd, where
from ..._math.state import Guess, State, add_point, empty_state, merge, row_state, state_of_sums

BATCH = 64
_FEWEST_FOR_SUMS = 4
_ATTEMPTS = 3
# About one of its own rows, an unweighted batch's Σdx² is at most BATCH + 1 times its Sxx. So a second
# attempt, which stalls the whole warp, is rare; and 256 roundings still leave 13 digits.
_MOST_CANCELLED = 256.0
_TINY = 1e-280


class Line(NamedTuple):
    """One series of one column: row r is items[start + r·stride]."""

    items: Array
    start: int
    stride: int


class Walk(NamedTuple):
    """A thread's rows. Step i visits place first + i·gap, and `row_at` knows which row lies there."""

    x: Line
    y: Line
    weights: Line
    order: Array
    first: int
    gap: int


class Row(NamedTuple):
    x: float
    x_low: float
    y: float
    y_low: float
    weight: float


class _Sums(NamedTuple):
    n: int
    missing: int
    weight: float
    dx: float
    e: float
    dx_dx: float
    dx_e: float
    e_e: float
    x_varies: bool
    e_varies: bool
    negative: bool


def item(line: Line, row: int) -> float:
    return line.items[np.uint64(line.start + row * line.stride)]  # Unsigned: no test for wrapping around.


def read_short(line: Line, row: int) -> tuple[float, float]:
    return np.float64(item(line, row)), 0.0


def read_long(line: Line, row: int) -> tuple[float, float]:
    return split_integer(item(line, row))  # type: ignore[arg-type]


def read_position(line: Line, row: int) -> tuple[float, float]:
    return np.float64(row), 0.0


def read_one(line: Line, row: int) -> tuple[float, float]:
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


def _plus(sums: _Sums, row: Row, guess: Guess) -> _Sums:
    present = _is_present(row)
    used = present & (row.weight > 0.0)
    dx = where(used, (row.x - guess.x) + (row.x_low - guess.x_low), 0.0)
    e = where(used, muladd(-guess.slope, dx, (row.y - guess.y) + (row.y_low - guess.y_low)), 0.0)
    weight = where(used, row.weight, 0.0)
    w_dx, w_e = weight * dx, weight * e
    return _Sums(
        sums.n + where(used, 1, 0),
        sums.missing + where(present, 0, 1),
        sums.weight + weight,
        sums.dx + w_dx,
        sums.e + w_e,
        muladd(w_dx, dx, sums.dx_dx),
        muladd(w_dx, e, sums.dx_e),
        muladd(w_e, e, sums.e_e),
        sums.x_varies | (dx != 0.0),
        sums.e_varies | (e != 0.0),
        sums.negative | (row.weight < 0.0),
    )


def _read_four(walk: Walk, step: int) -> tuple[Row, Row, Row, Row]:
    return read_row(walk, step), read_row(walk, step + 1), read_row(walk, step + 2), read_row(walk, step + 3)


def _plus_four(sums: _Sums, rows: tuple[Row, Row, Row, Row], guess: Guess) -> _Sums:
    sums = _plus(_plus(sums, rows[0], guess), rows[1], guess)
    return _plus(_plus(sums, rows[2], guess), rows[3], guess)


def _sum_batch(walk: Walk, step: int, stop: int, guess: Guess) -> _Sums:
    sums = _Sums(0, 0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, False, False, False)
    while step + 8 <= stop:  # Eight rows' loads in flight hide the memory's latency.
        early, late = _read_four(walk, step), _read_four(walk, step + 4)
        sums = _plus_four(_plus_four(sums, early, guess), late, guess)
        step += 8
    while step < stop:
        sums = _plus(sums, read_row(walk, step), guess)
        step += 1
    return sums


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
        sums = _sum_batch(walk, first, stop, guess)
        state = state_of_sums(np.float64(sums.n), np.float64(sums.missing), sums.weight, sums, guess)
        explained = state.slope * state.sxx * state.slope
        underflow = (sums.dx_dx < _TINY) & sums.x_varies | (sums.e_e + explained < _TINY) & sums.e_varies
        extreme_weight = (sums.n > 0) & ((sums.weight < _TINY) | (sums.weight > 1.0 / _TINY))
        if underflow | extreme_weight | sums.negative or not sums.dx_dx + sums.e_e + explained < inf:
            break
        exact_line = sums.e_e < 1e-14 * explained
        if (state.sxx * _MOST_CANCELLED >= sums.dx_dx) & ((state.rss * _MOST_CANCELLED >= sums.e_e) | exact_line):
            return state
        if guess.slope != 0.0 and sums.e_e > _MOST_CANCELLED * (explained + state.rss):
            guess = Guess(guess.x, guess.x_low, guess.y, guess.y_low, 0.0)  # Worse than none: the mean is spoilt too.
        else:
            guess = Guess(state.x, state.x_low, state.y, state.y_low, state.slope)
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
