"""Welford's update for scattered rows, eight groups at a time, in a table with one cache line for each slot.

Eight rows update at once only if their slots differ. So a busy group gets several slots, which it uses in turn. A slot
is folded into its group's state before its chain of updates is long enough to lose digits.

    │ a slot for each group │ share 0: spare slots, busy groups' slots │ share 1: ... │
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..._columns.reading import BLOCK, Block, item, lanes_at
from ..._compile.decorators import inline, kernel, routine
from ..._compile.lanes import WIDTH, Real, bits, has_repeats, load, load_square, repeat, store_square, transpose
from ..._compile.memory import Pointer, address, advance, lesser, out_of_line, prefetch, scratch, start_of
from ..._math.stacks import merge_eight_into, merge_into
from ..._math.state import FOLD_ROWS, State, add_point

SLOT = 8  # A slot is a state without its counts. Without weights n is the weight; with them it is tallied.
AHEAD = 32  # Rows by which slots are prefetched. Benchmark: "groups, 1M int keys".
BUSY_BUCKETS = 512  # Each can name one busy group. Benchmark for these three: "groups, 100,000 skewed keys".
_BUSY_SLOTS = 32  # Enough that an update has finished before its slot's next turn.
_BUSY_FROM = BLOCK // 200  # Rows in a block.
SHARE_SLOTS = WIDTH + BUSY_BUCKETS * _BUSY_SLOTS
_NOBODY = -1
_TURN_SHIFT = 56
_CODE_BITS = (1 << _TURN_SHIFT) - 1


class Slots(NamedTuple):
    table: Pointer
    tally: Pointer  # Null without weights.
    states: Pointer
    groups: int
    spare: int  # This share's first slot after those of the groups. The first WIDTH take rows that don't count.


@routine
def find_busy(codes: Pointer, count: int, busy: Pointer) -> bool:
    """busy[bucket] = the code that has most of the bucket's rows, if it has many (Boyer and Moore's majority vote)."""
    out_of_line()
    votes = scratch(BUSY_BUCKETS, np.int64)
    for bucket in range(BUSY_BUCKETS):
        votes[bucket] = 0
    for i in range(count):
        bucket = codes[i] & (BUSY_BUCKETS - 1)
        busy[bucket] = busy[bucket] if votes[bucket] else codes[i]
        votes[bucket] += 1 if busy[bucket] == codes[i] else -1
    found = False
    for bucket in range(BUSY_BUCKETS):
        found |= votes[bucket] >= _BUSY_FROM
        busy[bucket] = busy[bucket] if votes[bucket] >= _BUSY_FROM else _NOBODY
    return found


@inline
def mark_turns(codes: Pointer, count: int) -> None:
    """Note in the top of each code which of its slots the row would take, were its group busy."""
    for i in range(count):
        codes[i] |= (i & (_BUSY_SLOTS - 1)) << _TURN_SHIFT


@inline
def find_slots(slots: Slots, codes: Pointer, count: int, busy: Pointer, offsets: Pointer) -> None:
    """Write where each row's slot lies. If any group is busy, the codes come marked, and lose their marks."""
    for i in range(count):
        offsets[i] = (codes[i] & _CODE_BITS) * SLOT
    for i in range(count if busy[BUSY_BUCKETS] else 0):
        turn = codes[i] >> _TURN_SHIFT
        code = codes[i] = codes[i] & _CODE_BITS
        bucket = code & (BUSY_BUCKETS - 1)
        # Store to a spare item instead of choosing a value: LLVM would turn that choice into a branch.
        offsets[i if busy[bucket] == code else count] = (slots.spare + WIDTH + bucket * _BUSY_SLOTS + turn) * SLOT


@routine
def _fold(slots: Slots, slot: int, group: int) -> None:
    out_of_line()
    p = advance(slots.table, slot * SLOT)
    if not slots.spare <= slot < slots.spare + WIDTH:
        n = item(slots.tally, slot, p[0])
        merge_into(slots.states, group, State(n, 0.0, p[0], p[1], p[2], p[3], p[4], p[5], p[6], p[7]))
    for field in range(SLOT):
        p[field] = 0.0
    if address(slots.tally):
        slots.tally[slot] = 0.0


@inline
def fold_busy(slots: Slots, busy: Pointer) -> None:
    for bucket in range(BUSY_BUCKETS if busy[BUSY_BUCKETS] else 0):
        first = slots.spare + WIDTH + bucket * _BUSY_SLOTS
        for slot in range(first, first if busy[bucket] == _NOBODY else first + _BUSY_SLOTS):
            if slots.table[slot * SLOT] > 0.0:
                _fold(slots, slot, busy[bucket])


@kernel
def fold_slots(first: int, last: int, table: NDArray, tally: NDArray, states: NDArray) -> None:
    """Merge the slots of eights first..last of the groups into their states."""
    lines = scratch(WIDTH, np.int64)
    for j in range(WIDTH):
        lines[j] = j * SLOT
    for group in range(first * WIDTH, last * WIDTH, WIDTH):
        s = transpose(load_square(start_of(table), lines, group * SLOT))
        n = load(start_of(tally), group) if len(tally) else s[0]
        state = State(n, repeat(0.0), s[0], s[1], s[2], s[3], s[4], s[5], s[6], s[7])
        merge_eight_into(start_of(states), group, len(states), state)


@inline
def _updated(slot: tuple, x: Real, x_low: Real, y: Real, y_low: Real, weight: Real) -> tuple:
    held = State(0.0, 0.0, slot[0], slot[1], slot[2], slot[3], slot[4], slot[5], slot[6], slot[7])
    s = add_point(held, State(0.0, 0.0, weight, x, x_low, y, y_low, 0.0, 0.0, 0.0))
    return s.weight, s.x, s.x_low, s.y, s.y_low, s.sxx, s.slope, s.rss


@inline
def update_slots(
    slots: Slots, x: Block, y: Block, w: Block, codes: Pointer, offsets: Pointer, count: int, keys_ahead: int
) -> None:
    """Add rows to the slots at `offsets`, which is readable AHEAD + WIDTH items past `count`."""
    table = slots.table
    weighted = address(w.values) != 0
    for i in range(lesser(AHEAD, count)):
        prefetch(address(table) + 8 * offsets[i])
    for i in range(0, count, WIDTH):
        prefetch(x.ahead + (i >> 3) * x.ahead_step)
        prefetch(y.ahead + (i >> 3) * y.ahead_step)
        prefetch(keys_ahead + 8 * i)
        if i + AHEAD < count:
            for j in range(WIDTH):
                prefetch(address(table) + 8 * offsets[i + AHEAD + j])
        together = i + WIDTH <= count and not has_repeats(offsets, i)
        if together:
            starts = advance(offsets, i)
            new = _updated(
                transpose(load_square(table, starts, 0)),
                load(x.values, i), lanes_at(x.low, i, 0.0), load(y.values, i), lanes_at(y.low, i, 0.0),
                lanes_at(w.values, i, 1.0),
            )  # fmt: skip
            store_square(table, starts, 0, transpose(new))
            if not weighted and not bits(new[0] >= FOLD_ROWS):
                continue
        for j in range(i, lesser(i + WIDTH, count)):
            p = advance(table, offsets[j])
            slot = offsets[j] // SLOT
            if not together:
                p[0], p[1], p[2], p[3], p[4], p[5], p[6], p[7] = _updated(
                    (p[0], p[1], p[2], p[3], p[4], p[5], p[6], p[7]),
                    x.values[j], item(x.low, j, 0.0), y.values[j], item(y.low, j, 0.0), item(w.values, j, 1.0),
                )  # fmt: skip
            if weighted:
                slots.tally[slot] += 1.0
            if item(slots.tally, slot, p[0]) >= FOLD_ROWS:
                _fold(slots, slot, codes[j])
