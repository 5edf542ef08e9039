"""What one GPU thread does with its rows: batches of shifted sums, each merged into a state.

A row costs about a dozen float64 operations and no division. As in `blocks.py`, the sums are about a guess
at the line, dx = x − x₀ and e = y − y₀ − b·dx, and are taken again if they cancel.
"""

from math import inf
from typing import NamedTuple

import numpy as np

from .cuda_target import Array
from .lanes import muladd, where
from .readers import split_integer
from .state import FLOOR, State, add_point, at_least, empty_state, merge, moved, row_state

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


def _plus(sums: _Sums, row: Row, origin: Row, slope: float) -> _Sums:
    present = _is_present(row)
    used = present & (row.weight > 0.0)
    dx = where(used, (row.x - origin.x) + (row.x_low - origin.x_low), 0.0)
    e = where(used, muladd(-slope, dx, (row.y - origin.y) + (row.y_low - origin.y_low)), 0.0)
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


def _plus_four(sums: _Sums, rows: tuple[Row, Row, Row, Row], origin: Row, slope: float) -> _Sums:
    sums = _plus(_plus(sums, rows[0], origin, slope), rows[1], origin, slope)
    return _plus(_plus(sums, rows[2], origin, slope), rows[3], origin, slope)


def _sum_batch(walk: Walk, step: int, stop: int, origin: Row, slope: float) -> _Sums:
    sums = _Sums(0, 0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, False, False, False)
    while step + 8 <= stop:  # Eight rows' loads in flight hide the memory's latency.
        early, late = _read_four(walk, step), _read_four(walk, step + 4)
        sums = _plus_four(_plus_four(sums, early, origin, slope), late, origin, slope)
        step += 8
    while step < stop:
        sums = _plus(sums, read_row(walk, step), origin, slope)
        step += 1
    return sums


def _first_usable(walk: Walk, first: int, stop: int) -> Row:
    """Being a row, this origin makes equal values cancel exactly."""
    for step in range(first, stop):
        row = read_row(walk, step)
        if _is_present(row) & (row.weight > 0.0):
            return row
    return Row(0.0, 0.0, 0.0, 0.0, 0.0)


def _batch_state(walk: Walk, first: int, stop: int, guess: float) -> State:
    """`guess` is a slope. A good one saves a second pass over a near-perfect line."""
    origin = _first_usable(walk, first, stop)
    for _ in range(_ATTEMPTS if stop - first >= _FEWEST_FOR_SUMS else 0):
        sums = _sum_batch(walk, first, stop, origin, guess)
        inverse = 1.0 / at_least(sums.weight, FLOOR)
        mean_dx, mean_e = sums.dx * inverse, sums.e * inverse
        sxx, sxe = muladd(-sums.dx, mean_dx, sums.dx_dx), muladd(-sums.dx, mean_e, sums.dx_e)
        has_slope = sxx > 1e-8 * sums.dx_dx
        turn = where(has_slope, sxe / at_least(sxx, FLOOR), 0.0)
        slope = where(has_slope, guess + turn, 0.0)
        rss = at_least(muladd(-turn, sxe, muladd(-sums.e, mean_e, sums.e_e)), 0.0)
        x, x_low = moved(origin.x, origin.x_low + mean_dx)
        y, y_low = moved(origin.y, origin.y_low + muladd(guess, mean_dx, mean_e))
        explained = slope * sxx * slope
        underflow = (sums.dx_dx < _TINY) & sums.x_varies | (sums.e_e + explained < _TINY) & sums.e_varies
        extreme_weight = (sums.n > 0) & ((sums.weight < _TINY) | (sums.weight > 1.0 / _TINY))
        if underflow | extreme_weight | sums.negative or not sums.dx_dx + sums.e_e + explained < inf:
            break
        exact_line = sums.e_e < 1e-14 * explained
        if (sxx * _MOST_CANCELLED >= sums.dx_dx) & ((rss * _MOST_CANCELLED >= sums.e_e) | exact_line):
            n, missing = np.float64(sums.n), np.float64(sums.missing)
            return State(n, missing, sums.weight, x, x_low, y, y_low, sxx, slope, rss)
        if guess != 0.0 and sums.e_e > _MOST_CANCELLED * (explained + rss):
            guess = 0.0  # It did worse than none, and has spoilt the mean too.
        else:
            origin, guess = Row(x, x_low, y, y_low, 0.0), slope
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
