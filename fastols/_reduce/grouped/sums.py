"""The shifted sums of `_math.sums` for many groups at once: a row adds to one cache line, its group's.

A group's guess passes through its first row of the batch. After the batch, eight groups at a time, sums that kept their
digits are merged into the groups' states. The other groups are marked as failed, and get a better guess.
"""

from math import inf
from typing import NamedTuple

import numpy as np

from ..._columns.reading import Block, item
from ..._compile.decorators import inline, routine
from ..._compile.lanes import (
    WIDTH,
    Real,
    Truth,
    bits,
    first_lanes,
    lane,
    lanes_of,
    load,
    load_square,
    muladd,
    repeat,
    store,
    store_square,
    transpose,
    where,
)
from ..._compile.memory import Pointer, address, advance, lesser, out_of_line, prefetch, scratch, to_int
from ..._compile.structs import struct_at, words_in
from ..._math.stacks import get, merge_eight_into, or_empty
from ..._math.state import FIELDS, State
from ..._math.sums import Guess, Limits, Sums, is_accurate, next_guess, state_of_sums

# With two levels of chains this long, and this much cancellation, even roundings that all lean one way leave 12 digits.
_CHAIN = 512
LONGEST_BATCH = _CHAIN * _CHAIN
_LIMITS = Limits(shrinkage=32.0, exact_line=1e-15, wild_slope=32.0)
_RSS_SHRINKAGE = 128.0  # RSS may cancel more than Syy, as the bound on its root is in terms of Syy.
_STEEPEST = 1e30  # A first guess beyond this, or below its inverse, might take the sums out of range.
AHEAD = 16  # Rows by which lines are prefetched. Benchmark: "groups, 2,000 int keys".


class GuessStruct(NamedTuple):
    x: float
    y: float
    slope: float
    failed: float  # 1 or 0.


class GroupSums(NamedTuple):
    """Arrays with an item for each group, and one more for rows that are skipped. Between batches the sums are 0."""

    running: Pointer  # A cache line: the fields of `Sums`, and a 0.
    spilled: Pointer  # The same, but for n. Each full chain of sums moves here.
    guesses: Pointer  # A `GuessStruct`. Apart from the sums, so that reading it need not wait for the row before.
    x_lows: Pointer
    y_lows: Pointer
    states: Pointer
    groups: int


_GUESS = words_in(GuessStruct)


@inline
def workspace_size(groups: int) -> int:
    return (2 * WIDTH + _GUESS + 2) * ((groups + WIDTH) & -WIDTH)


@inline
def group_sums(work: Pointer, capacity: int, states: Pointer, groups: int) -> GroupSums:
    """`work` holds `workspace_size(capacity)` floats, which start as zeros."""
    room = (capacity + WIDTH) & -WIDTH
    spilled = advance(work, WIDTH * room)
    guesses = advance(spilled, WIDTH * room)
    x_lows = advance(guesses, _GUESS * room)
    return GroupSums(work, spilled, guesses, x_lows, advance(x_lows, room), states, groups)


@inline
def has_failed(table: GroupSums, group: int) -> bool:
    return struct_at(GuessStruct, table.guesses, group).failed > 0.0


@inline
def _slope_guess(state: State) -> float:
    """The slope so far, if it explains most of y. A weaker one saves no attempt, and may be far off."""
    clear = state.slope * state.sxx * state.slope > 4.0 * state.rss and state.n > 2.0
    return state.slope if clear and 1.0 / _STEEPEST < abs(state.slope) < _STEEPEST else 0.0


@inline
def _spill(table: GroupSums, group: int) -> None:
    at = group * WIDTH
    running = load(table.running, at)
    store(table.spilled, at, load(table.spilled, at) + running)
    store(table.running, at, where(first_lanes(1), running, 0.0))


@inline
def _add_row(table: GroupSums, group: int, x: Block, y: Block, w: Block, i: int, plain: bool, guessed: bool) -> None:
    guess = struct_at(GuessStruct, table.guesses, group)
    x_low = 0.0 if plain else item(x.low, i, 0.0)
    y_low = 0.0 if plain else item(y.low, i, 0.0)
    n = to_int(table.running[group * WIDTH])
    if not n & (_CHAIN - 1):
        if n:
            _spill(table, group)
        elif not guessed and group < table.groups:
            guess.x, guess.y = x.values[i], y.values[i]
            table.x_lows[group], table.y_lows[group] = x_low, y_low
            guess.slope = _slope_guess(get(table.states, group * FIELDS, 1))
    dx = x.values[i] - guess.x
    dy = y.values[i] - guess.y
    weight = 1.0
    if not plain:
        dx += x_low - table.x_lows[group]
        dy += y_low - table.y_lows[group]
        weight = item(w.values, i, 1.0)
    e = muladd(-guess.slope, dx, dy)
    # The line is updated as one lanes value: a store for each sum takes longer.
    left = lanes_of((1.0, weight, weight, weight, weight * dx, weight * dx, weight * e, 0.0))
    right = lanes_of((1.0, 1.0, dx, e, dx, e, e, 0.0))
    store(table.running, group * WIDTH, muladd(left, right, load(table.running, group * WIDTH)))


@routine
def add_plain_rows(table: GroupSums, codes: Pointer, x: Block, y: Block, count: int, keys_ahead: int) -> None:
    """A first attempt at rows without weights or low parts. `codes` is readable AHEAD items past `count`."""
    out_of_line()
    for start in range(0, count, WIDTH):
        prefetch(x.ahead + (start >> 3) * x.ahead_step)
        prefetch(y.ahead + (start >> 3) * y.ahead_step)
        prefetch(keys_ahead + 8 * start)
        for i in range(start, lesser(start + WIDTH, count)):
            prefetch(address(advance(table.running, WIDTH * codes[i + AHEAD])))
            _add_row(table, codes[i], x, y, y, i, True, False)


@routine
def add_rows(table: GroupSums, codes: Pointer, x: Block, y: Block, w: Block, picks: Pointer, count: int) -> None:
    """The first `count` rows; or, at a later attempt, that many `picks`."""
    out_of_line()
    for k in range(count):
        i = picks[k] if address(picks) else k
        prefetch(x.ahead + (i >> 3) * x.ahead_step)
        prefetch(y.ahead + (i >> 3) * y.ahead_step)
        prefetch(address(advance(table.running, WIDTH * codes[i + AHEAD])))
        _add_row(table, codes[i], x, y, w, i, False, address(picks) != 0)


@inline
def _take_sums(table: GroupSums, first: int, lines: Pointer) -> Sums:
    """Those of eight groups from `first` on, which are cleared. `lines` holds the offsets of eight neighbours."""
    zero = repeat(0.0)
    zeros = (zero, zero, zero, zero, zero, zero, zero, zero)
    a = transpose(load_square(table.running, lines, first * WIDTH))
    store_square(table.running, lines, first * WIDTH, zeros)
    if not bits(a[0] > _CHAIN):
        return Sums(a[0], a[1], a[2], a[3], a[4], a[5], a[6])
    b = transpose(load_square(table.spilled, lines, first * WIDTH))
    store_square(table.spilled, lines, first * WIDTH, zeros)
    return Sums(a[0], a[1] + b[1], a[2] + b[2], a[3] + b[3], a[4] + b[4], a[5] + b[5], a[6] + b[6])


@inline
def _put_guesses(table: GroupSums, first: int, guess: Guess, failed: int) -> None:
    store(table.x_lows, first, guess.x_low)
    store(table.y_lows, first, guess.y_low)
    for j in range(WIDTH):
        own = struct_at(GuessStruct, table.guesses, first + j)
        own.x, own.y, own.slope = lane(guess.x, j), lane(guess.y, j), lane(guess.slope, j)
        own.failed = failed >> j & 1


@inline
def _judged(sums: Sums, guess: Guess) -> tuple[State, Truth]:
    """The state of the sums, and whether it is accurate."""
    s = state_of_sums(sums, repeat(0.0), guess)
    syy = muladd(s.slope * s.sxx, s.slope, s.rss)
    # Two rows leave no residual, so theirs need not come out of the sums. Small groups would often fail on that.
    on_a_line = (sums.n == 2.0) & (s.sxx > 0.0)
    trusted = _with_rss(s, where(on_a_line, inf, s.rss * (_RSS_SHRINKAGE / _LIMITS.shrinkage)))
    accurate = is_accurate(sums, trusted, _LIMITS) & (sums.e_e <= _LIMITS.shrinkage * syy) & (sums.e_e < inf)
    return _with_rss(s, where(on_a_line, 0.0, s.rss)), accurate


@inline
def _with_rss(s: State, rss: Real) -> State:
    return State(s.n, s.missing, s.weight, s.x, s.x_low, s.y, s.y_low, s.sxx, s.slope, rss)


@routine
def settle(table: GroupSums) -> bool:
    """Merge the accurate sums into their states, and clear all. Returns whether any group failed."""
    out_of_line()
    lines = scratch(WIDTH, np.int64)
    guesses = scratch(WIDTH, np.int64)
    for j in range(WIDTH):
        lines[j] = j * WIDTH
        guesses[j] = j * _GUESS
    any_failed = False
    for first in range(0, table.groups + 1, WIDTH):
        sums = _take_sums(table, first, lines)
        for j in range(WIDTH):
            struct_at(GuessStruct, table.guesses, first + j).failed = 0.0
        live = first_lanes(table.groups - first) & (sums.n > 0.0)
        if not bits(live):
            continue
        x, y, slope, _, _, _, _, _ = transpose(load_square(table.guesses, guesses, first * _GUESS))
        guess = Guess(x, load(table.x_lows, first), y, load(table.y_lows, first), slope)
        state, accurate = _judged(sums, guess)
        failed = bits(live & ~accurate)
        if failed:
            any_failed = True
            _put_guesses(table, first, next_guess(guess, sums, state, accurate, _LIMITS), failed)
        merge_eight_into(table.states, first, table.groups, or_empty(state, live & accurate))
    return any_failed
