"""Rows of many groups, in any order, to `slots`: by one thread, or by several that share the groups.

Shared work goes in rounds of two steps. First each thread takes some blocks, and deals the rows of each into one hand
for each share of the groups (radix partitioning). Then each thread takes its hand of every block:

                 share 0   share 1   share 2
    block 0    │ ▪▪▪▪▪▪▪ │ ▪▪▪▪▪   │ ▪▪▪▪▪▪  │  ◀── dealt by one thread
    block 1    │ ▪▪▪▪▪   │ ▪▪▪▪▪▪▪ │ ▪▪▪▪▪▪  │  ◀── dealt by another
                   ▼          ▼         ▼       each added by one thread

A group meets its rows in the same order however many shares there are, so the bits don't depend on that.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..._columns.reading import BLOCK, CHUNK, ROW_BUFFERS, Block, RowRange, read_rows, row_address, skipping
from ..._compile.decorators import inline, kernel, routine
from ..._compile.lanes import WIDTH, gather, store
from ..._compile.memory import (
    Pointer,
    address,
    advance,
    lesser,
    out_of_line,
    pointer,
    prefetch,
    scratch,
    start_of,
    to_int,
)
from ..._compile.structs import Reference, struct_at, words_in
from ..._keys.codes import EncodingStruct, read_codes
from ..._math.state import FIELDS
from .screening import MOST_RUNS, SHORTEST_RUNS, add_odd_row, add_run, count_runs, find_odd_rows, list_runs
from .slots import (
    AHEAD,
    BUSY_BUCKETS,
    SHARE_SLOTS,
    SLOT,
    Slots,
    find_busy,
    find_slots,
    fold_busy,
    mark_turns,
    update_slots,
)

MOST_SHARES = 32  # With more, a hand is too short to pay for picking it up.
_PADDED_BLOCK = BLOCK + AHEAD + WIDTH
_STRIDE = BLOCK // 32 + 1  # Rows this far apart are taken in turn, so that short runs don't meet in one update.


class Values(NamedTuple):
    """A `Block`, in memory."""

    values: int
    low: int
    ahead: int
    ahead_step: int


class Deal(NamedTuple):
    """How a dealt block opens. Its bounds, its codes and the copies of its values follow."""

    x: Values
    y: Values
    weights: Values
    keys_ahead: int
    runs: int  # If not 0, the bounds and codes are those of long runs, which any share may have. Else those of hands.


_VALUES_WORDS = words_in(Values)
_BOUNDS = words_in(Deal)
_CODES = (_BOUNDS + 1 + max(MOST_RUNS, MOST_SHARES) + WIDTH) & -WIDTH
_COPIES = _CODES + _PADDED_BLOCK


def deal_size(copies: int) -> int:
    """The words in a dealt block that copies this many columns and low parts."""
    return _COPIES + copies * BLOCK


class Job(NamedTuple):
    columns: NDArray  # x, y and the weights.
    encodings: NDArray
    shares: int
    deals: NDArray  # A row for each block of a round. A single share deals as it goes, and needs one.
    busy: NDArray  # For each chunk of a round, `find_busy`'s codes; then whether there are any.


class Tables(NamedTuple):
    slots: NDArray
    tally: NDArray  # Empty without weights.
    states: NDArray


@inline
def _share_of(code: int, shares: int) -> int:
    """Pairs of codes go together, as CPUs fetch pairs of cache lines. A hash spreads the pairs evenly."""
    return ((code >> 1 & 0xFFFF) * 0x9E37 & 0xFFFF) * shares >> 16


@inline
def _as_block(held: Values, first: int) -> Block:
    values, low = pointer(held.values, np.float64), pointer(held.low, np.float64)
    return skipping(Block(values, low, WIDTH, held.ahead, held.ahead_step, False), first, 8 * first)


@inline
def _hold(held: Reference, block: Block) -> None:
    held.values, held.low = address(block.values), address(block.low)
    held.ahead, held.ahead_step = block.ahead, block.ahead_step


@routine
def _copy(held: Reference, picks: Pointer, count: int, out: Pointer, deal_bytes: int) -> Pointer:
    """Replace held values by a copy of the picked ones, at `out`. Returns where the copy ends."""
    out_of_line()
    if not held.values:
        return out
    values = pointer(held.values, np.float64)
    ahead = held.ahead
    ahead_step = held.ahead_step
    for start in range(0, count, WIDTH):
        prefetch(ahead + (start >> 3) * ahead_step)
        prefetch(address(advance(out, start)) + deal_bytes)
        store(out, start, gather(values, advance(picks, start), 0))
    held.values = address(out)
    held.ahead = address(out) + deal_bytes  # About where the same hand of the next block lies.
    held.ahead_step = 8 * WIDTH
    out = advance(out, BLOCK)
    if not held.low:
        return out
    low = pointer(held.low, np.float64)
    for i in range(count):
        out[i] = low[picks[i]]
    held.low = address(out)
    return advance(out, BLOCK)


@inline
def _sort_by_share(codes: Pointer, count: int, shares: int, stride: int, bounds: Pointer, picks: Pointer) -> None:
    """A counting sort of the rows, taken `stride` apart."""
    owners = scratch(BLOCK, np.uint8)
    for i in range(count):
        owners[i] = _share_of(codes[i], shares)
    bounds[0] = bounds[1] = 0
    for share in range(shares - 1):
        rows = np.uint16(0)
        for i in range(count):  # SIMD makes a pass for each share quicker than one pass of increments.
            rows = np.uint16(rows + (owners[i] == np.uint8(share)))
        bounds[share + 2] = bounds[share + 1] + rows
    ends = advance(bounds, 1)  # Each starts where its hand does.
    for offset in range(stride):
        for i in range(offset, count, stride):
            place = ends[owners[i]]
            ends[owners[i]] = place + 1
            picks[place] = i


@routine
def _deal(job: Job, start: int, count: int, words: Pointer, busy: Pointer, opens_chunk: bool, buffers: Pointer) -> None:
    """Deal a block into `words`. For a single share, its values may stay where they are, or in `buffers`."""
    out_of_line()
    deal = struct_at(Deal, words, 0)
    bounds = advance(words, _BOUNDS)
    codes = advance(words, _CODES)
    unsorted = scratch(_PADDED_BLOCK, np.int64) if job.shares > 1 else codes
    read_codes(job.encodings, start, count, unsorted)
    x, y, w = read_rows(start_of(job.columns), RowRange(0, start, count, 0, False), buffers, 8)
    _hold(deal.x, x)
    _hold(deal.y, y)
    _hold(deal.weights, w)
    deal.keys_ahead = row_address(struct_at(EncodingStruct, job.encodings, 0).words.values, 0, start + count)
    runs = count_runs(unsorted, count)
    long_runs = runs * SHORTEST_RUNS <= count
    if opens_chunk:
        busy[BUSY_BUCKETS] = not long_runs and find_busy(unsorted, count, busy)
    short_runs = not (long_runs or busy[BUSY_BUCKETS]) and 4 * runs < 3 * count
    bounds[0], bounds[1] = 0, count
    deal.runs = list_runs(unsorted, count, advance(bounds, 1)) if long_runs else 0
    if busy[BUSY_BUCKETS] and not long_runs:
        mark_turns(unsorted, count)
    if job.shares == 1 and not short_runs:
        return

    picks = scratch(_PADDED_BLOCK, np.int64)
    if long_runs:
        for i in range(count):
            picks[i] = i
    else:
        _sort_by_share(unsorted, count, job.shares, _STRIDE if short_runs else 1, bounds, picks)
    for i in range(count, count + WIDTH):
        picks[i] = 0
    if job.shares == 1:
        unsorted = scratch(BLOCK, np.int64)
        for i in range(count):
            unsorted[i] = codes[i]
    # The codes are copied as the bits of floats.
    held_codes = struct_at(Values, scratch(_VALUES_WORDS, np.int64), 0)
    _hold(
        held_codes,
        Block(pointer(address(unsorted), np.float64), pointer(0, np.float64), WIDTH, deal.keys_ahead, 64, False),
    )
    deal_bytes = 8 * job.deals.shape[1] if job.shares > 1 else 0
    _copy(held_codes, picks, count, pointer(address(codes), np.float64), deal_bytes)
    deal.keys_ahead = held_codes.ahead
    out = _copy(deal.x, picks, count, pointer(address(advance(words, _COPIES)), np.float64), deal_bytes)
    out = _copy(deal.y, picks, count, out, deal_bytes)
    _copy(deal.weights, picks, count, out, deal_bytes)


@kernel
def deal_rows(first: int, last: int, origin: int, job: Job) -> None:
    """Deal rows first..last of a round that starts at row `origin`. They start at one of its chunks."""
    buffers = scratch(ROW_BUFFERS, np.float64)
    for start in range(first, last, BLOCK):
        words = advance(start_of(job.deals), (start - origin) // BLOCK * job.deals.shape[1])
        busy = advance(start_of(job.busy), (start - origin) // CHUNK * job.busy.shape[1])
        _deal(job, start, lesser(BLOCK, last - start), words, busy, (start - origin) % CHUNK == 0, buffers)


@inline
def _add_runs(slots: Slots, words: Pointer, share: int, shares: int) -> None:
    deal = struct_at(Deal, words, 0)
    bounds = advance(words, _BOUNDS)
    first = to_int(0)
    x, y, w = _as_block(deal.x, first), _as_block(deal.y, first), _as_block(deal.weights, first)
    for run in range(deal.runs):
        code = words[_CODES + run]
        if _share_of(code, shares) == share:
            rows = bounds[run], bounds[run + 1]
            add_run(advance(slots.states, code * FIELDS), x, y, w, rows, 0.0, deal.keys_ahead)


@inline
def _add_hand(slots: Slots, words: Pointer, share: int, busy: Pointer) -> None:
    deal = struct_at(Deal, words, 0)
    first = words[_BOUNDS + share]
    count = words[_BOUNDS + share + 1] - first
    codes = advance(words, _CODES + first)
    x, y, w = _as_block(deal.x, first), _as_block(deal.y, first), _as_block(deal.weights, first)
    offsets = scratch(_PADDED_BLOCK, np.int64)
    find_slots(slots, codes, count, busy, offsets)
    odd = scratch(BLOCK, np.int64)
    for k in range(find_odd_rows(x, y, w, count, odd)):
        add_odd_row(slots.states, codes[odd[k]], x, y, w, odd[k])
        offsets[odd[k]] = (slots.spare + odd[k] % WIDTH) * SLOT
    update_slots(slots, x, y, w, codes, offsets, count, deal.keys_ahead + 8 * first)


@kernel
def add_rows(first: int, last: int, share: int, job: Job, tables: Tables) -> None:
    """Add a share of rows first..last. Unless it is the only share, they are a round that has been dealt."""
    groups = len(tables.states)
    tally = start_of(tables.tally) if len(tables.tally) else pointer(0, np.float64)
    slots = Slots(start_of(tables.slots), tally, start_of(tables.states), groups, groups + WIDTH + share * SHARE_SLOTS)
    buffers = scratch(ROW_BUFFERS, np.float64)
    dealt = job.shares > 1
    for chunk in range(first, last, CHUNK):
        busy = advance(start_of(job.busy), (chunk - first) // CHUNK * job.busy.shape[1] if dealt else 0)
        for start in range(chunk, lesser(chunk + CHUNK, last), BLOCK):
            words = advance(start_of(job.deals), (start - first) // BLOCK * job.deals.shape[1] if dealt else 0)
            if not dealt:
                _deal(job, start, lesser(BLOCK, last - start), words, busy, start == chunk, buffers)
            if struct_at(Deal, words, 0).runs:
                _add_runs(slots, words, share, job.shares)
            else:
                _add_hand(slots, words, share, busy)
        fold_busy(slots, busy)
