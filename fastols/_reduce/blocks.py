"""A block of rows to a state, with no division per row.

One SIMD loop sums dx, e, dx², dx·e and e² about a guess at the line: dx = x − x₀, e = y − y₀ − b·dx.
If the guess was poor, those sums cancel; the block is then summed again, from the cache, about its own line.

The lanes hold eight rows of one series, or with `across` one row of eight series.
"""

from math import inf
from typing import NamedTuple

import numpy as np

from .._columns.reading import Block, item
from .._compile.decorators import inline, routine
from .._compile.lanes import ALL, WIDTH, Real, bits, either, lane, load_first, muladd, repeat, total, where
from .._compile.memory import Pointer, address, out_of_line, pointer, prefetch, to_int
from .._math.stacks import put, put_lanes
from .._math.state import Guess, add_point, empty_state, row_state, state_of_sums

_STEPS_PER_SUM = 32  # Longer chains of additions would round away the 14th digit.
_MOST_CANCELLED = 8.0  # Sums that shrink more than this on centring are done again.
_ATTEMPTS = 6
_TINY = 1e-280


class _Sums(NamedTuple):
    n: Real
    weight: Real
    dx: Real
    e: Real
    dx_dx: Real
    dx_e: Real
    e_e: Real


class _Seen(NamedTuple):
    """What the sums cannot show: nonzero where dx or e ever was, and the rows of weight 0 or less."""

    dx: Real
    e: Real
    weightless: Real
    lowest_weight: Real


@inline
def block_values(block: Block, at: int, live: int) -> Real:
    if block.narrow:
        return load_first(pointer(address(block.values), np.float32), at, live)
    return load_first(block.values, at, live)


@inline
def _gap(block: Block, step: int, live: int, high: Real, low: Real) -> tuple[Real, Real]:
    values = block_values(block, step * block.step, live)
    gap = values - high
    if address(block.low):
        gap = gap + load_first(block.low, step * block.step, live)
    return values, gap - low


@inline
def _add_step(
    sums: _Sums, seen: _Seen, x: Block, y: Block, w: Block, step: int, live: int, guess: Guess
) -> tuple[_Sums, _Seen]:
    prefetch(x.ahead + step * x.ahead_step)
    prefetch(y.ahead + step * y.ahead_step)
    xs, dx = _gap(x, step, live, guess.x, guess.x_low)
    ys, dy = _gap(y, step, live, guess.y, guess.y_low)
    used = (xs == xs) & (ys == ys)
    ws, weight, weightless, lowest = repeat(1.0), sums.weight, seen.weightless, seen.lowest_weight
    if address(w.values):
        prefetch(w.ahead + step * w.ahead_step)
        ws = block_values(w, step * w.step, live)
        weightless = where(used & (ws == 0.0), weightless + 1.0, weightless)
        lowest = where(ws < lowest, ws, lowest)
        used = used & (ws > 0.0)
        ws = where(used, ws, 0.0)
        weight = weight + ws
    dx = where(used, dx, 0.0)
    e = where(used, muladd(-guess.slope, dx, dy), 0.0)
    w_dx, w_e = ws * dx, ws * e
    return _Sums(
        where(used, sums.n + 1.0, sums.n),
        weight,
        sums.dx + w_dx,
        sums.e + w_e,
        muladd(w_dx, dx, sums.dx_dx),
        muladd(w_dx, e, sums.dx_e),
        muladd(w_e, e, sums.e_e),
    ), _Seen(either(seen.dx, dx), either(seen.e, e), weightless, lowest)


@inline
def _no_sums() -> tuple[_Sums, _Seen]:
    zero = repeat(0.0)
    return _Sums(zero, zero, zero, zero, zero, zero, zero), _Seen(zero, zero, zero, zero)


@inline
def _sum_steps(x: Block, y: Block, w: Block, steps: int, guess: Guess) -> tuple[_Sums, _Seen]:
    (a, seen), step = _no_sums(), 0
    while step < steps:
        b, stop = _no_sums()[0], step + _STEPS_PER_SUM if step + _STEPS_PER_SUM < steps else steps
        while step < stop:
            b, seen = _add_step(b, seen, x, y, w, step, to_int(WIDTH), guess)
            step += 1
        a = _Sums(a[0] + b[0], a[1] + b[1], a[2] + b[2], a[3] + b[3], a[4] + b[4], a[5] + b[5], a[6] + b[6])
    return a, seen


@inline
def are_plain(x: Block, y: Block, w: Block) -> bool:
    return not address(x.low) | address(y.low) | address(w.values)


@inline
def as_plain(x: Block, y: Block) -> tuple[Block, Block, Block]:
    """Blocks that `are_plain`, in a form that lets the compiler drop the weights and the low parts."""
    none = pointer(0, np.float64)
    return (
        Block(x.values, none, x.step, x.ahead, x.ahead_step, x.narrow),
        Block(y.values, none, y.step, y.ahead, y.ahead_step, y.narrow),
        Block(none, none, 0, 0, 0, False),
    )


@routine
def _sum_plain_steps(x: Block, y: Block, steps: int, x0: Real, y0: Real, slope: Real) -> tuple[_Sums, _Seen]:
    """Most blocks have no weights and no low parts. As constants, those drop out of this copy of the loop."""
    out_of_line()
    (x, y, w), zero = as_plain(x, y), repeat(0.0)
    return _sum_steps(x, y, w, steps, Guess(x0, zero, y0, zero, slope))


@inline
def _sum_block(x: Block, y: Block, w: Block, count: int, across: bool, guess: Guess) -> tuple[_Sums, _Seen]:
    steps = count if across else count >> 3
    if not are_plain(x, y, w) or bits(either(guess.x_low, guess.y_low) != 0.0):
        a, seen = _sum_steps(x, y, w, steps, guess)
    else:
        a, seen = _sum_plain_steps(x, y, steps, guess.x, guess.y, guess.slope)
    if not across and count & 7:
        a, seen = _add_step(a, seen, x, y, w, steps, count & 7, guess)
    if not across:
        a = _Sums(total(a[0]), total(a[1]), total(a[2]), total(a[3]), total(a[4]), total(a[5]), total(a[6]))
        seen = _Seen(seen.dx, seen.e, total(seen.weightless), seen.lowest_weight)
    return a, seen


@inline
def _first_guess(x: Block, y: Block, w: Block, count: int, across: bool, slope: Real) -> Guess:
    """A line through a usable row near the middle. Being a row, it makes equal values cancel exactly."""
    x_high = x_low = y_high = y_low = repeat(0.0)
    found, position = x_high > 0.0, count >> 1
    for _ in range(count):
        step, live = (position, WIDTH) if across else (0, 1)
        shift = 0 if across else position
        xs = block_values(x, step * x.step + shift, live)
        ys = block_values(y, step * y.step + shift, live)
        new = ~found & (xs == xs) & (ys == ys)
        if address(w.values):
            new = new & (block_values(w, step * w.step + shift, live) > 0.0)
        x_high, y_high, found = where(new, xs, x_high), where(new, ys, y_high), found | new
        if address(x.low):
            x_low = where(new, load_first(x.low, step * x.step + shift, live), x_low)
        if address(y.low):
            y_low = where(new, load_first(y.low, step * y.step + shift, live), y_low)
        if bits(found) == (ALL if across else 1):
            break
        position = position + 1 if position + 1 < count else 0
    if not across:
        x_high, x_low = repeat(lane(x_high, 0)), repeat(lane(x_low, 0))
        y_high, y_low = repeat(lane(y_high, 0)), repeat(lane(y_low, 0))
    return Guess(x_high, x_low, y_high, y_low, where(abs(slope) < inf, slope, 0.0))


@routine
def _row_by_row(x: Block, y: Block, w: Block, count: int, across: bool, series: int, out: Pointer) -> None:
    """Welford's update copes with what sums can't: infinities, negative weights, extreme squares."""
    out_of_line()
    state = empty_state(0.0)
    for i in range(count):
        at_x, at_y, at_w = (i * x.step + series, i * y.step + series, i * w.step + series) if across else (i, i, i)
        x_low, y_low = item(x.low, at_x, 0.0), item(y.low, at_y, 0.0)
        state = add_point(
            state,
            row_state(
                lane(block_values(x, at_x, 1), 0),
                x_low,
                lane(block_values(y, at_y, 1), 0),
                y_low,
                lane(block_values(w, at_w, 1), 0) if address(w.values) else 1.0,
            ),
        )
    put(out, series, WIDTH, state)


@routine
def reduce_block(x: Block, y: Block, w: Block, count: int, across: bool, slope: Real, out: Pointer) -> None:
    """Put the state of `count` rows at `out`, as lanes: in lane 0, or with `across` in each lane.

    `slope` is a guess. A good one saves a second pass over a near-perfect line.
    """
    out_of_line()
    guess = _first_guess(x, y, w, count, across, slope)
    unsettled = ALL
    for _ in range(_ATTEMPTS):
        sums, seen = _sum_block(x, y, w, count, across, guess)
        weight = sums.weight if address(w.values) else sums.n
        state = state_of_sums(sums.n, float(count) - sums.n - seen.weightless, weight, sums, guess)
        put_lanes(out, 0, state)

        _, _, _, mean_x, x_low, mean_y, y_low, sxx, slope, rss = state
        explained = slope * sxx * slope
        exact_line = sums.e_e < 1e-17 * explained
        settled = (sxx * _MOST_CANCELLED >= sums.dx_dx) & ((rss * _MOST_CANCELLED >= sums.e_e) | exact_line)
        underflow = (sums.dx_dx < _TINY) & (seen.dx != 0.0) | (sums.e_e + explained < _TINY) & (seen.e != 0.0)
        strange = bits(underflow | ~(sums.dx_dx + sums.e_e + weight < inf) | (seen.lowest_weight < 0.0))
        unsettled = bits(~settled) | strange
        if unsettled == strange or (strange and not across):
            break
        # A guessed slope that did worse than none has spoilt the mean too: drop it and keep the point.
        wild = (sums.e_e > 64.0 * (explained + rss)) & (guess.slope != 0.0)
        stay = settled | wild
        guess = Guess(
            where(stay, guess.x, mean_x),
            where(stay, guess.x_low, x_low),
            where(stay, guess.y, mean_y),
            where(stay, guess.y_low, y_low),
            where(settled, guess.slope, where(wild, 0.0, slope)),
        )
    if unsettled:
        for series in range(WIDTH if across else 1):
            if not across or unsettled >> series & 1:
                _row_by_row(x, y, w, count, across, series, out)
