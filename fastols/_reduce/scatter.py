"""Rows to the states of their groups.

Long runs of one key go through the block loop, and other rows to `slots`. Eight rows update at once only if their
slots differ. So when groups are few each gets several slots, used in turn; among many groups, only the busy ones do.

Nothing done with a group's rows depends on which other groups the caller asks for: threads can split the groups.
"""

from math import inf

import numpy as np
from numpy.typing import NDArray

from .._columns.reading import (
    BLOCK,
    BUFFER,
    CHUNK,
    ROW_BUFFERS,
    Block,
    ColumnStruct,
    RowRange,
    item,
    read_rows,
    row_address,
    skipping,
)
from .._compile.decorators import inline, kernel, routine
from .._compile.lanes import WIDTH, bits, changes, first_lanes, load_first, repeat
from .._compile.memory import (
    Pointer,
    address,
    advance,
    out_of_line,
    pointer,
    prefetch,
    scratch,
    start_of,
    trailing_zeros,
)
from .._compile.structs import struct_at
from .._keys.codes import read_codes
from .._math.stacks import LANES_STATE, get, merge_into
from .._math.state import FIELDS, MISSING, WEIGHT, N, row_state
from .blocks import reduce_block
from .slots import AHEAD, SLOT, Slots, fold, update_slots

BUSY_BUCKETS = 512  # Each can name one busy group.
BUSY_SLOTS = 32  # Enough that an update has finished before its slot's next turn.
NEIGHBOURS = (
    64  # Groups guess their slope from the one before, within stretches this long. Threads split between those.
)
_BUSY_FROM = BLOCK // 200  # Rows in a block.
_SHORTEST_RUNS = 24  # The mean length from which runs beat single updates.
_PADDED_BLOCK = BLOCK + AHEAD + WIDTH
_NOBODY = -(1 << 62)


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
def _add_runs(
    x: Block, y: Block, w: Block, codes: Pointer, count: int, groups: int, keys_ahead: int, states: Pointer
) -> None:
    latest, stops, runs = scratch(LANES_STATE, np.float64), scratch(BLOCK, np.int64), 0
    for i in range(WIDTH):
        codes[count + i] = _NOBODY
    for i in range(0, count, WIDTH):
        ends = changes(codes, i)
        while ends:
            stops[runs] = i + 1 + trailing_zeros(ends)
            runs, ends = runs + 1, ends & (ends - 1)
    start, previous = 0, _NOBODY
    for run in range(runs):
        code, stop = codes[start], stops[run]
        for i in range(start, stop, WIDTH):
            prefetch(keys_ahead + 8 * i)
        if 0 <= code < groups:
            guess = get(latest, 0, WIDTH).slope if code // NEIGHBOURS == previous // NEIGHBOURS else 0.0
            reduce_block(
                _from(x, start), _from(y, start), _from(w, start), stop - start, start < 0, repeat(guess), latest
            )
            merge_into(states, code, get(latest, 0, WIDTH))
        start, previous = stop, code


@routine
def _find_busy(codes: Pointer, count: int, lowest: int, busy: Pointer) -> bool:
    """busy[bucket] = the code that has most of the bucket's rows, if it has many (Boyer and Moore's vote)."""
    out_of_line()
    votes, found = scratch(BUSY_BUCKETS, np.int64), False
    for bucket in range(BUSY_BUCKETS):
        votes[bucket] = 0
    for i in range(count):
        bucket = (codes[i] + lowest) & (BUSY_BUCKETS - 1)
        busy[bucket] = busy[bucket] if votes[bucket] else codes[i]
        votes[bucket] += 1 if busy[bucket] == codes[i] else -1
    for bucket in range(BUSY_BUCKETS):
        found |= votes[bucket] >= _BUSY_FROM
        busy[bucket] = busy[bucket] if votes[bucket] >= _BUSY_FROM else _NOBODY
    return found


@inline
def _pick_rows(codes: Pointer, count: int, groups: int, spread: bool, picks: Pointer) -> int:
    """The rows of our groups. If `spread`, rows that are far apart come in turn, so that short runs don't clash."""
    kept, gap = 0, BLOCK // 32 + 1 if spread else 1
    for offset in range(gap):
        for i in range(offset, count, gap):
            picks[kept] = i
            kept += (codes[i] >= 0) & (codes[i] < groups)
    return kept


@kernel
def reduce_groups(
    first: int, last: int, columns: NDArray, digits: NDArray, lowest: int,
    hot: NDArray, tally: NDArray, copies: int, out: NDArray,
) -> None:  # fmt: skip
    """Add rows first..last to out[code − lowest], skipping those whose code lies outside `out`.

    `hot` starts as zeros, with 2**copies slots for each group and, if it is longer, the busy groups' slots.
    """
    buffers, chosen = scratch(ROW_BUFFERS, np.float64), scratch(ROW_BUFFERS, np.float64)
    picks, busy = scratch(BLOCK, np.int64), scratch(BUSY_BUCKETS, np.int64)
    codes, offsets = scratch(_PADDED_BLOCK, np.int64), scratch(_PADDED_BLOCK, np.int64)
    table = Slots(start_of(hot), start_of(tally) if len(tally) else pointer(0, np.float64), start_of(out))
    groups, scattered, any_busy = len(out), False, False
    for chunk in range(first // CHUNK * CHUNK, last, CHUNK):
        begin, end = chunk if chunk > first else first, chunk + CHUNK if chunk + CHUNK < last else last
        for start in range(begin, end, BLOCK):
            count = BLOCK if start + BLOCK < end else end - start
            read_codes(digits, start, count, codes)
            runs, owned = 1, 0
            for i in range(count - 1):
                runs += codes[i] != codes[i + 1]
            for i in range(count):
                codes[i] -= lowest
                owned += (codes[i] >= 0) & (codes[i] < groups)
            long_runs = runs * _SHORTEST_RUNS <= count
            if start == begin:
                any_busy = (
                    len(hot) > (groups << copies) * SLOT and not long_runs and _find_busy(codes, count, lowest, busy)
                )
            if not owned:
                continue
            x, y, w = read_rows(start_of(columns), RowRange(0, start, count, 0, False), buffers, 8)
            keys_ahead = row_address(struct_at(ColumnStruct, digits, 0).values, 0, start + count)
            if long_runs:
                _add_runs(x, y, w, codes, count, groups, keys_ahead, table.states)
                continue
            clean, spread = _all_usable(x, y, w, count), not (copies or any_busy) and 4 * runs < 3 * count
            picked = owned < count or spread or not clean
            if picked:
                count = _pick_rows(codes, count, groups, spread, picks)
                count = count if clean else _set_aside(x, y, w, codes, picks, count, table.states)
                x, y = _picked(x, picks, count, chosen), _picked(y, picks, count, advance(chosen, BUFFER))
                w = _picked(w, picks, count, advance(chosen, 2 * BUFFER))
                for i in range(count):
                    offsets[i] = codes[picks[i]]
                codes, offsets = offsets, codes
            for i in range(count):
                offsets[i] = ((codes[i] << copies) + (i & ((1 << copies) - 1))) * SLOT
            for i in range(count if any_busy else 0):
                bucket = (codes[i] + lowest) & (BUSY_BUCKETS - 1)
                extra = (groups + bucket * BUSY_SLOTS + ((picks[i] if picked else i) & (BUSY_SLOTS - 1))) * SLOT
                offsets[i if busy[bucket] == codes[i] else count] = extra  # A choice of value would become a branch.
            update_slots(table, x, y, w, codes, offsets, count, keys_ahead, copies > 0)
            scattered = True
        for bucket in range(BUSY_BUCKETS if any_busy else 0):
            for slot in range(groups + bucket * BUSY_SLOTS, groups + (bucket + 1) * BUSY_SLOTS):
                if busy[bucket] != _NOBODY and hot[slot * SLOT] > 0.0:
                    fold(table, slot, busy[bucket])
    for slot in range(groups << copies if scattered else 0):
        if hot[slot * SLOT] > 0.0:
            fold(table, slot, slot >> copies)
