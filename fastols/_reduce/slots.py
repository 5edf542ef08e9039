"""Welford's update for scattered rows, eight groups at a time, in a hot table with one cache line per slot.

A slot is folded into its group's full state before its chain of updates is long enough to lose digits.
"""

from typing import NamedTuple

from .._columns.reading import Block, item, lanes_at
from .._compile.decorators import inline, routine
from .._compile.lanes import WIDTH, Real, bits, has_repeats, load, load_square, store_square, transpose
from .._compile.memory import Pointer, address, advance, out_of_line, prefetch
from .._math.stacks import merge_into
from .._math.state import State, add_point

SLOT = 8  # A slot is a state without its counts. Without weights n is the weight; with them it is tallied.
AHEAD = 32  # Rows by which slots are prefetched.
_FOLD_AT = 4096


class Slots(NamedTuple):
    hot: Pointer
    tally: Pointer  # Null without weights.
    states: Pointer


@inline
def _updated(slot: tuple, x: Real, x_low: Real, y: Real, y_low: Real, weight: Real) -> tuple:
    held = State(0.0, 0.0, slot[0], slot[1], slot[2], slot[3], slot[4], slot[5], slot[6], slot[7])
    s = add_point(held, State(0.0, 0.0, weight, x, x_low, y, y_low, 0.0, 0.0, 0.0))
    return s.weight, s.x, s.x_low, s.y, s.y_low, s.sxx, s.slope, s.rss


@routine
def fold(table: Slots, slot: int, group: int) -> None:
    out_of_line()
    p = advance(table.hot, slot * SLOT)
    n = item(table.tally, slot, p[0])
    merge_into(table.states, group, State(n, 0.0, p[0], p[1], p[2], p[3], p[4], p[5], p[6], p[7]))
    for field in range(SLOT):
        p[field] = 0.0
    if address(table.tally):
        table.tally[slot] = 0.0


@inline
def update_slots(
    table: Slots, x: Block, y: Block, w: Block, codes: Pointer, offsets: Pointer, count: int, keys_ahead: int, few: bool
) -> None:
    """Add usable rows to the slots at `offsets`. `few` slots stay in the cache, and never clash."""
    hot, weighted = table.hot, address(w.values) != 0
    for i in range(0, count, WIDTH):
        prefetch(x.ahead + (i >> 3) * x.ahead_step)
        prefetch(y.ahead + (i >> 3) * y.ahead_step)
        prefetch(keys_ahead + 8 * i)
        if not few:
            for j in range(WIDTH):
                prefetch(address(hot) + 8 * offsets[i + AHEAD + j])
        together = i + WIDTH <= count and (few or not has_repeats(offsets, i))
        if together:
            starts = advance(offsets, i)
            new = _updated(
                transpose(load_square(hot, starts, 0)),
                load(x.values, i), lanes_at(x.low, i, 0.0), load(y.values, i), lanes_at(y.low, i, 0.0),
                lanes_at(w.values, i, 1.0),
            )  # fmt: skip
            store_square(hot, starts, 0, transpose(new))
            if not weighted and not bits(new[0] >= _FOLD_AT):
                continue
        for j in range(i, i + WIDTH if i + WIDTH < count else count):
            p, slot = advance(hot, offsets[j]), offsets[j] >> 3
            if not together:
                p[0], p[1], p[2], p[3], p[4], p[5], p[6], p[7] = _updated(
                    (p[0], p[1], p[2], p[3], p[4], p[5], p[6], p[7]),
                    x.values[j], item(x.low, j, 0.0), y.values[j], item(y.low, j, 0.0), item(w.values, j, 1.0),
                )  # fmt: skip
            if weighted:
                table.tally[slot] += 1.0
            if item(table.tally, slot, p[0]) >= _FOLD_AT:
                fold(table, slot, codes[j])
