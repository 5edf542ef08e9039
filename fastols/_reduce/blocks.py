"""A block of rows to a state, by the shifted sums of `_math.sums`, in one SIMD loop.

    the first guess ──▶ sum the block ──▶ accurate? ──yes──▶ its state
                           ▲                 │ no            (out of range, or too many attempts: row by row)
                           └── next guess ◀──┘

A second attempt finds the block in the cache. The lanes hold eight rows of one series, or with `across` one row of
eight series. A step is one lanes value.
"""

from math import inf
from typing import NamedTuple

import numpy as np

from .._columns.reading import Block, item
from .._compile.decorators import inline, routine
from .._compile.lanes import ALL, WIDTH, Real, bits, either, lane, load_first, muladd, repeat, total, where
from .._compile.memory import Pointer, address, lesser, out_of_line, pointer, prefetch, to_int
from .._math.stacks import put, put_lanes
from .._math.state import add_point, empty_state, row_state
from .._math.sums import (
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

# These hold one fit to 14 digits: tests/reduce/test_accuracy.py, and `python -m bench.accuracy`.
_STEPS_PER_SUM = 32  # The longest chain of additions.
_LIMITS = Limits(shrinkage=8.0, exact_line=1e-17, wild_slope=64.0)
_ATTEMPTS = 6
_SHORT_SEARCH = 8  # Rows. Benchmark: "series, 30% all missing".


class _Seen(NamedTuple):
    """What the sums cannot show."""

    dx: Real  # Not 0 if any dx was not.
    e: Real
    weightless: Real  # Rows of weight 0, which are neither used nor missing.
    lowest_weight: Real


@inline
def block_values(block: Block, at: int, live: int) -> Real:
    if block.narrow:
        return load_first(pointer(address(block.values), np.float32), at, live)
    return load_first(block.values, at, live)


@inline
def _shifted(block: Block, step: int, live: int, high: Real, low: Real) -> tuple[Real, Real]:
    """The values at a step, and their distances from high + low."""
    values = block_values(block, step * block.step, live)
    distances = values - high
    if address(block.low):
        distances = distances + load_first(block.low, step * block.step, live)
    return values, distances - low


@inline
def _add_step(
    sums: Sums, seen: _Seen, x: Block, y: Block, w: Block, step: int, live: int, guess: Guess
) -> tuple[Sums, _Seen]:
    prefetch(x.ahead + step * x.ahead_step)
    prefetch(y.ahead + step * y.ahead_step)
    xs, dx = _shifted(x, step, live, guess.x, guess.x_low)
    ys, dy = _shifted(y, step, live, guess.y, guess.y_low)
    used = (xs == xs) & (ys == ys)
    weights = repeat(1.0)
    _, _, weightless, lowest_weight = seen
    if address(w.values):
        prefetch(w.ahead + step * w.ahead_step)
        weights = block_values(w, step * w.step, live)
        weightless = where(used & (weights == 0.0), weightless + 1.0, weightless)
        lowest_weight = where(weights < lowest_weight, weights, lowest_weight)
        used = used & (weights > 0.0)
        weights = where(used, weights, 0.0)
        sums = with_weight(sums, sums.weight + weights)
    dx = where(used, dx, 0.0)
    e = where(used, muladd(-guess.slope, dx, dy), 0.0)
    seen = _Seen(either(seen.dx, dx), either(seen.e, e), weightless, lowest_weight)
    return with_row(sums, used, weights, dx, e), seen


@inline
def _added(a: Sums, b: Sums) -> Sums:
    return Sums(a[0] + b[0], a[1] + b[1], a[2] + b[2], a[3] + b[3], a[4] + b[4], a[5] + b[5], a[6] + b[6])


@inline
def _sum_steps(x: Block, y: Block, w: Block, steps: int, guess: Guess) -> tuple[Sums, _Seen]:
    zero = repeat(0.0)
    a = no_sums(zero)
    seen = _Seen(zero, zero, zero, zero)
    step = 0
    while step < steps:
        b = no_sums(zero)
        stop = lesser(step + _STEPS_PER_SUM, steps)
        while step < stop:
            b, seen = _add_step(b, seen, x, y, w, step, to_int(WIDTH), guess)
            step += 1
        a = _added(a, b)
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
def _sum_plain_steps(x: Block, y: Block, steps: int, x0: Real, y0: Real, slope: Real) -> tuple[Sums, _Seen]:
    """Most blocks have no weights and no low parts. As constants, those drop out of this copy of the loop."""
    out_of_line()
    x, y, w = as_plain(x, y)
    zero = repeat(0.0)
    return _sum_steps(x, y, w, steps, Guess(x0, zero, y0, zero, slope))


@routine
def _sum_complete_steps(x: Block, y: Block, steps: int, guess: Guess) -> Sums:
    """For unweighted rows with no gaps, and no low parts of y: half the work, and the same bits. A gap gives NaN."""
    out_of_line()
    zero = repeat(0.0)
    a = no_sums(zero)
    step = 0
    while step < steps:
        b = no_sums(zero)
        stop = lesser(step + _STEPS_PER_SUM, steps)
        while step < stop:
            prefetch(x.ahead + step * x.ahead_step)
            prefetch(y.ahead + step * y.ahead_step)
            _, dx = _shifted(x, step, to_int(WIDTH), guess.x, guess.x_low)
            dy = (block_values(y, step * y.step, to_int(WIDTH)) - guess.y) - guess.y_low
            b = with_row(b, zero == zero, repeat(1.0), dx, muladd(-guess.slope, dx, dy))
            step += 1
        a = _added(a, b)
    return Sums(repeat(float(steps)), zero, a.dx, a.e, a.dx_dx, a.dx_e, a.e_e)


@inline
def _sum_block(x: Block, y: Block, w: Block, count: int, across: bool, guess: Guess, hasty: bool) -> tuple[Sums, _Seen]:
    """If `hasty`, a gap or a sum of 0 makes the sums seem out of range."""
    steps = count if across else count >> 3
    if hasty:
        a = _sum_complete_steps(x, y, steps, guess)
        seen = _Seen(repeat(1.0), repeat(1.0), repeat(0.0), repeat(0.0))
    elif not are_plain(x, y, w) or bits(either(guess.x_low, guess.y_low) != 0.0):
        a, seen = _sum_steps(x, y, w, steps, guess)
    else:
        a, seen = _sum_plain_steps(x, y, steps, guess.x, guess.y, guess.slope)
    if not across and count & 7:
        a, seen = _add_step(a, seen, x, y, w, steps, count & 7, guess)
    if not across:
        a = Sums(total(a[0]), total(a[1]), total(a[2]), total(a[3]), total(a[4]), total(a[5]), total(a[6]))
        seen = _Seen(seen.dx, seen.e, total(seen.weightless), seen.lowest_weight)
    return with_weight(a, a.weight if address(w.values) else a.n), seen


@inline
def _first_guess(x: Block, y: Block, w: Block, count: int, across: bool, slope: Real, most: int) -> tuple[Guess, int]:
    """A line through a usable row near the middle. Being a row, it makes equal values cancel exactly.

    It looks at `most` rows, and also returns a bit for each lane in which none of those was usable.
    """
    x_high = x_low = y_high = y_low = repeat(0.0)
    found = x_high > 0.0  # In no lane yet.
    live = WIDTH if across else 1
    lanes = ALL if across else 1
    row = count >> 1
    for _ in range(lesser(count, most)):
        at_x, at_y, at_w = _places(x, y, w, row, across)
        xs = block_values(x, at_x, live)
        ys = block_values(y, at_y, live)
        new = ~found & (xs == xs) & (ys == ys)
        if address(w.values):
            new = new & (block_values(w, at_w, live) > 0.0)
        x_high = where(new, xs, x_high)
        y_high = where(new, ys, y_high)
        if address(x.low):
            x_low = where(new, load_first(x.low, at_x, live), x_low)
        if address(y.low):
            y_low = where(new, load_first(y.low, at_y, live), y_low)
        found = found | new
        if bits(found) == lanes:
            break
        row = row + 1 if row + 1 < count else 0
    if not across:
        x_high, x_low = repeat(lane(x_high, 0)), repeat(lane(x_low, 0))
        y_high, y_low = repeat(lane(y_high, 0)), repeat(lane(y_low, 0))
    return Guess(x_high, x_low, y_high, y_low, where(abs(slope) < inf, slope, 0.0)), bits(found) ^ lanes


@inline
def _places(x: Block, y: Block, w: Block, row: int, across: bool) -> tuple[int, int, int]:
    """Where a row starts in each block."""
    return (row * x.step, row * y.step, row * w.step) if across else (row, row, row)


@routine
def _row_by_row(x: Block, y: Block, w: Block, count: int, across: bool, series: int, out: Pointer) -> None:
    """Welford's update copes with what sums can't: infinities, negative weights, extreme squares."""
    out_of_line()
    state = empty_state(0.0)
    for row in range(count):
        at_x, at_y, at_w = _places(x, y, w, row, across)
        point = row_state(
            lane(block_values(x, at_x + series, 1), 0),
            item(x.low, at_x + series, 0.0),
            lane(block_values(y, at_y + series, 1), 0),
            item(y.low, at_y + series, 0.0),
            lane(block_values(w, at_w + series, 1), 0) if address(w.values) else 1.0,
        )
        state = add_point(state, point)
    put(out, series, WIDTH, state)


@routine
def reduce_block(
    x: Block, y: Block, w: Block, count: int, across: bool, slope: Real, out: Pointer, hasty: bool
) -> bool:
    """Put the state of `count` rows at `out`, as lanes: in lane 0, or with `across` in each lane.

    `slope` is a guess. A good one saves a second pass over a near-perfect line. `hasty` is the guess that no row is
    missing and nothing is constant, and changes no bit. Returns whether that was so, as a guess for the next block.
    """
    out_of_line()
    hasty &= not address(w.values) | address(y.low)
    search = to_int(_SHORT_SEARCH)  # A series with no usable row would otherwise be read twice.
    unguessed = attempts = 0
    guess = Guess(slope, slope, slope, slope, slope)
    while True:
        if not attempts:
            guess, unguessed = _first_guess(x, y, w, count, across, slope, search)
            hasty &= not unguessed
        sums, seen = _sum_block(x, y, w, count, across, guess, hasty)
        if search < count and not attempts and unguessed & bits(sums.n > 0.0):
            search = count
            continue
        state = state_of_sums(sums, float(count) - sums.n - seen.weightless, guess)
        hopeless = bits(~are_in_range(sums, state, seen.dx == 0.0, seen.e == 0.0) | (seen.lowest_weight < 0.0))
        if hopeless and hasty:
            hasty = False
            continue
        put_lanes(out, 0, state)
        accurate = is_accurate(sums, state, _LIMITS)
        failed = bits(~accurate) | hopeless  # A bit for each lane.
        attempts += 1
        if failed == hopeless or (hopeless and not across) or attempts == _ATTEMPTS:
            break
        guess = next_guess(guess, sums, state, accurate, _LIMITS)
    if failed:
        for series in range(WIDTH if across else 1):
            if not across or failed >> series & 1:
                _row_by_row(x, y, w, count, across, series, out)
    return not (failed or bits((sums.n < float(count)) | (sums.dx_dx == 0.0) | (sums.e_e == 0.0)))
