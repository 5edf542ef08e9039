"""Rows to the states of their groups.

Runs of one key go through the block loop. Scattered rows take Welford's update, eight groups at a time, in
a hot table with one cache line per slot. A slot is folded into the full table of states before its chain
of updates is long enough to lose digits.
"""

from math import inf

import numpy as np
from numpy.typing import NDArray

from .blocks import reduce_block
from .codes import read_codes
from .columns import BLOCK, BUFFER, ROW_BUFFERS, STRIDE, Block, Rows, item, piece_of, read_rows, skipping
from .compiler import inline, kernel, routine
from .lanes import (
    WIDTH,
    Real,
    bits,
    first_lanes,
    has_repeats,
    load,
    load_first,
    load_square,
    repeat,
    store_square,
    transpose,
)  # fmt: skip
from .memory import Pointer, address, advance, out_of_line, prefetch, scratch, start_of
from .state import FIELDS, MISSING, WEIGHT, N, State, add_point, row_state
from .tables import LANES_STATE, get, merge_into

SLOT = 8  # A slot is a state without its counts. Without weights n is the weight; with them it is tallied.
_FOLD_AT = 4096
_SHORTEST_RUNS = 16  # The mean length from which runs beat single updates.
_AHEAD = 32
_SLOTS = BLOCK + _AHEAD


@inline
def _updated(slot: tuple, x: Real, x_low: Real, y: Real, y_low: Real, weight: Real) -> tuple:
    held = State(0.0, 0.0, slot[0], slot[1], slot[2], slot[3], slot[4], slot[5], slot[6], slot[7])
    s = add_point(held, State(0.0, 0.0, weight, x, x_low, y, y_low, 0.0, 0.0, 0.0))
    return s.weight, s.x, s.x_low, s.y, s.y_low, s.sxx, s.slope, s.rss


@routine
def _fold(hot: Pointer, slot: int, n: float, states: Pointer, group: int) -> None:
    out_of_line()
    p = advance(hot, slot * SLOT)
    merge_into(states, group, State(n, 0.0, p[0], p[1], p[2], p[3], p[4], p[5], p[6], p[7]))
    for field in range(SLOT):
        p[field] = 0.0


@inline
def _lanes(values: Pointer, at: int, default: float) -> Real:
    return load(values, at) if address(values) else repeat(default)


@inline
def _update_slots(
    x: Block, y: Block, w: Block, slots: Pointer, count: int, keys_ahead: int,
    hot: Pointer, tally: Pointer, copies: int, states: Pointer,
) -> None:  # fmt: skip
    """Add clean rows to the hot table. `slots` holds each row's offset there."""
    weighted = address(w.values) != 0
    for i in range(0, count, WIDTH):
        prefetch(x.ahead + (i >> 3) * x.ahead_step)
        prefetch(y.ahead + (i >> 3) * y.ahead_step)
        prefetch(keys_ahead + 8 * i)
        if not copies:
            for j in range(WIDTH):
                prefetch(address(hot) + 8 * slots[i + _AHEAD + j])
        together = i + WIDTH <= count and (copies > 0 or not has_repeats(slots, i))
        if together:
            starts = advance(slots, i)
            new = _updated(
                transpose(load_square(hot, starts, 0)),
                load(x.values, i), _lanes(x.low, i, 0.0), load(y.values, i), _lanes(y.low, i, 0.0),
                _lanes(w.values, i, 1.0),
            )  # fmt: skip
            store_square(hot, starts, 0, transpose(new))
            if not weighted and not bits(new[0] >= _FOLD_AT):
                continue
        for j in range(i, i + WIDTH if i + WIDTH < count else count):
            p, slot = advance(hot, slots[j]), slots[j] >> 3
            if not together:
                p[0], p[1], p[2], p[3], p[4], p[5], p[6], p[7] = _updated(
                    (p[0], p[1], p[2], p[3], p[4], p[5], p[6], p[7]),
                    x.values[j], item(x.low, j, 0.0), y.values[j], item(y.low, j, 0.0), item(w.values, j, 1.0),
                )  # fmt: skip
            n = p[0]
            if weighted:
                n = tally[slot] + 1.0
                tally[slot] = n if n < _FOLD_AT else 0.0
            if n >= _FOLD_AT:
                _fold(hot, slot, n, states, slot >> copies)


@inline
def _all_usable(x: Block, y: Block, w: Block, count: int) -> bool:
    odd = 0
    for i in range(0, count, WIDTH):
        size = abs(load_first(x.values, i, count - i)) + abs(load_first(y.values, i, count - i))
        if address(w.values):
            weights = load_first(w.values, i, count - i)
            size = size + weights
            odd |= bits(weights <= 0.0)
        odd |= bits(~(size < inf) & first_lanes(count - i))
    return odd == 0


@routine
def _picked(block: Block, picks: Pointer, count: int, buffer: Pointer) -> Block:
    out_of_line()
    if not address(block.values):
        return block
    for i in range(count):
        buffer[i] = block.values[picks[i]]
    low = advance(buffer, BLOCK) if address(block.low) else block.low
    for i in range(count if address(low) else 0):
        low[i] = block.low[picks[i]]
    return Block(buffer, low, block.step, block.ahead, block.ahead_step, False)


@inline
def _set_aside(x: Block, y: Block, w: Block, codes: Pointer, picks: Pointer, count: int, states: Pointer) -> int:
    """Count the picked rows that can't be fitted straight into their states. Returns how many picks stay."""
    kept, odd, odd_count = 0, scratch(BLOCK, np.int64), 0
    for k in range(count):
        i = picks[k]
        weight = item(w.values, i, 1.0)
        usable = (abs(x.values[i]) < inf) & (abs(y.values[i]) < inf) & (weight > 0.0) & (weight < inf)
        picks[kept] = odd[odd_count] = i
        kept += usable
        odd_count += not usable
    for k in range(odd_count):
        i = odd[k]
        row = row_state(x.values[i], 0.0, y.values[i], 0.0, item(w.values, i, 1.0))
        state = advance(states, codes[i] * FIELDS)
        state[N] += row.n
        state[MISSING] += row.missing
        state[WEIGHT] += row.weight
    return kept


@inline
def _from(block: Block, start: int) -> Block:
    return skipping(block, start, (start >> 3) * block.ahead_step)


@inline
def _add_runs(x: Block, y: Block, w: Block, codes: Pointer, count: int, groups: int, states: Pointer) -> None:
    latest, start = scratch(LANES_STATE, np.float64), 0
    while start < count:
        code, stop = codes[start], start + 1
        while stop < count and codes[stop] == code:
            stop += 1
        if 0 <= code < groups:
            reduce_block(
                _from(x, start), _from(y, start), _from(w, start), stop - start, start < 0, repeat(0.0), latest
            )
            merge_into(states, code, get(latest, 0, WIDTH))
        start = stop


@kernel
def reduce_groups(
    first: int, last: int, columns: NDArray, digits: NDArray, lowest: int,
    hot: NDArray, tally: NDArray, copies: int, out: NDArray,
) -> None:  # fmt: skip
    """Add rows first..last to out[code − lowest], skipping those whose code lies outside `out`.

    Each group has 2**copies hot slots, used in turn, so that few groups don't wait on their own updates.
    """
    buffers, picks = scratch(ROW_BUFFERS, np.float64), scratch(BLOCK, np.int64)
    codes, slots = scratch(BLOCK, np.int64), scratch(_SLOTS, np.int64)
    states, groups, scattered = start_of(out), len(out), False
    for start in range(first, last, BLOCK):
        count = BLOCK if start + BLOCK < last else last - start
        read_codes(digits, start, count, codes)
        runs, owned = 1, 0
        for i in range(count - 1):
            runs += codes[i] != codes[i + 1]
        for i in range(count):
            codes[i] -= lowest
            owned += (codes[i] >= 0) & (codes[i] < groups)
        if not owned:
            continue
        x, y, w = read_rows(start_of(columns), Rows(0, start, count, 0, False), buffers, 8)
        if runs * _SHORTEST_RUNS <= count:
            _add_runs(x, y, w, codes, count, groups, states)
            continue
        keys_ahead = piece_of(start_of(digits), start + count)[0] + (start + count) * digits[0, STRIDE]
        clean = _all_usable(x, y, w, count)
        if owned < count or not clean:
            kept = 0
            for i in range(count):
                picks[kept] = i
                kept += (codes[i] >= 0) & (codes[i] < groups)
            count = kept if clean else _set_aside(x, y, w, codes, picks, kept, states)
            x, y = _picked(x, picks, count, buffers), _picked(y, picks, count, advance(buffers, BUFFER))
            w = _picked(w, picks, count, advance(buffers, 2 * BUFFER))
            for i in range(count):
                codes[i] = codes[picks[i]]
        for i in range(count):
            slots[i] = ((codes[i] << copies) + (i & ((1 << copies) - 1))) * SLOT
        _update_slots(x, y, w, slots, count, keys_ahead, start_of(hot), start_of(tally), copies, states)
        scattered = True
    for slot in range(groups << copies if scattered else 0):
        if hot[slot * SLOT] > 0.0:
            _fold(start_of(hot), slot, tally[slot] if len(tally) else hot[slot * SLOT], states, slot >> copies)
