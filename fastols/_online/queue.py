"""The rows of a live window, as a queue made of two stacks: rows enter and leave, and nothing is ever subtracted.

    row number    oldest ─────────────── pivot ─────────────── pushed
    slots hold    │ abc │  bc  │   c   │   d   │   e   │   f   │
                  └ the front: states ─┘└─── the back: rows ───┘     and beside them, the state of the back: def

The window is the merge of the oldest slot and the back's state. When a row of the back has to leave, the queue *flips*:
from the newest row to the oldest, each slot becomes the state of the rows from it on. So a row costs two updates and a
merge on average. Expanding and decaying fits have only the back, and one slot for their latest row.

Rounding grows with the length of a chain of updates. So the back's state has two levels, and every FOLD_ROWS its
`recent` rows are folded into the `earlier` ones.

Everything lies in one array of floats, which starts with a `Queue`. The same code serves one series, in floats, and
many, in *blocks* of eight lanes.
"""

from math import inf, nan
from typing import NamedTuple

import numpy as np

from .._compile.decorators import inline, routine
from .._compile.lanes import WIDTH, Real, repeat, where
from .._compile.memory import Pointer, address, advance, lesser, out_of_line, pointer, prefetch, to_int
from .._compile.structs import Reference, words_in
from .._compile.tuples import lane_tuples, tuples
from .._math.finish import OK, SLOPE, Line, classical, coefficient, distance, fitted, residual, statistic
from .._math.state import FIELDS, FOLD_ROWS, State, add_point, empty_state, merge, row_state
from .._windows.ageing import Lows, aged, lows_after, ready_to_finish, shifted
from .._windows.calendar_cuts import cut_before
from .._windows.lane_rows import CACHE_LINE
from .._windows.strip_results import FITTED, window_line
from .._windows.times import Time, elapsed, is_past, minus

EXPANDING, ROWS, TIME, DECAY = range(4)
READY, MUST_RESIZE, OUT_OF_ORDER = range(3)
NOT_DIRECTLY, NUMBERS, POSITIONS = range(3)
LEAST_CAPACITY = 64
_BLOCKS_AHEAD = 4  # Benchmark: "Online, 250 pushes of 3,000 series".


class Settings(NamedTuple):
    kind: int
    intercept: int
    min_periods: float
    unit: float = 1.0
    rows: int = 0
    timed: int = 0
    extent: float = 0.0  # Beside any months, a window of time spans extent + extent_low.
    extent_low: float = 0.0
    rate: float = 0.0  # A row weighs exp(rate × age).
    direct_x: int = NOT_DIRECTLY  # What `push_objects` may take x for.


class Progress(NamedTuple):
    """Rows are numbered from 0, as they come."""

    oldest: int = 0
    pivot: int = 0
    pushed: int = 0
    skipped: int = 0  # Rows that never entered, as they would have left within the same call.
    recent_rows: int = 0
    has_earlier: int = 0
    time: float = -inf  # That of the latest row, with time_low.
    time_low: float = 0.0
    fold_time: float = 0.0  # That of the last of the earlier rows.
    fold_time_low: float = 0.0
    cut: float = -inf
    cut_low: float = 0.0
    gap: float = 0.0  # The latest step in time, and its factor: even steps need one exponential.
    factor: float = 1.0


class Queue(NamedTuple):
    width: int  # 1, or the series rounded up to whole blocks.
    capacity: int  # Row i lies in slot i % capacity. Neither of these two ever changes, so every index is in bounds.
    settings: Settings
    progress: Progress


class Row(NamedTuple):
    """As it was pushed. It takes half of a slot."""

    x: Real
    x_low: Real
    y: Real
    y_low: Real
    weight: Real


class Tables(NamedTuple):
    """What follows the `Queue`, in this order. The first four have an entry for each block."""

    recent: Pointer
    earlier: Pointer
    recent_lows: Pointer  # What decaying states leave out: see `ageing`.
    earlier_lows: Pointer
    states: Pointer  # For each slot, an entry for each block.
    times: Pointer  # For each slot of a window of time.
    rows: Pointer  # The slots again, two `Row`s to an entry.
    blocks: int
    zero: Real


HEADER = -(-words_in(Queue) // WIDTH) * WIDTH
_LOWS = len(Lows._fields)
BACK = 2 * (FIELDS + _LOWS)  # Floats in the first four tables, for each series.


@inline
def _areas(queue: Queue) -> tuple[Pointer, ...]:
    recent = advance(pointer(address(queue), np.float64), HEADER)
    earlier = advance(recent, FIELDS * queue.width)
    recent_lows = advance(earlier, FIELDS * queue.width)
    earlier_lows = advance(recent_lows, _LOWS * queue.width)
    slots = advance(earlier_lows, _LOWS * queue.width)
    return recent, earlier, recent_lows, earlier_lows, slots, advance(slots, queue.capacity * FIELDS * queue.width)


@inline
def one_series(queue: Queue) -> Tables:
    recent, earlier, recent_lows, earlier_lows, slots, times = _areas(queue)
    return Tables(
        recent=tuples(State, recent),
        earlier=tuples(State, earlier),
        recent_lows=tuples(Lows, recent_lows),
        earlier_lows=tuples(Lows, earlier_lows),
        states=tuples(State, slots),
        times=tuples(Time, times),
        rows=tuples(Row, slots),
        blocks=to_int(1),
        zero=0.0,
    )


@inline
def many_series(queue: Queue) -> Tables:
    recent, earlier, recent_lows, earlier_lows, slots, times = _areas(queue)
    return Tables(
        recent=lane_tuples(State, recent),
        earlier=lane_tuples(State, earlier),
        recent_lows=lane_tuples(Lows, recent_lows),
        earlier_lows=lane_tuples(Lows, earlier_lows),
        states=lane_tuples(State, slots),
        times=tuples(Time, times),
        rows=lane_tuples(Row, slots),
        blocks=queue.width // WIDTH,
        zero=repeat(0.0),
    )


@inline
def _slot(queue: Queue, number: int) -> int:
    return to_int(np.uint64(number) % np.uint64(queue.capacity))


@inline
def must_resize(queue: Queue) -> bool:
    """Such a queue takes no more rows, so it can be copied while other threads run."""
    held = queue.progress.pushed - queue.progress.oldest
    if queue.settings.kind == TIME:
        return held >= queue.capacity or (held < queue.capacity // 8 and queue.capacity > LEAST_CAPACITY)
    return queue.settings.kind == ROWS and held >= queue.capacity and queue.capacity < queue.settings.rows


@inline
def _earlier_ageing(queue: Queue) -> float:
    """The factor by which the earlier rows have aged since they were folded."""
    progress = queue.progress
    if queue.settings.kind != DECAY or not progress.has_earlier:
        return 1.0
    age = float(progress.recent_rows)
    if queue.settings.timed:
        age = elapsed(Time(progress.fold_time, progress.fold_time_low), Time(progress.time, progress.time_low))
    return np.exp(queue.settings.rate * age)


@routine
def _with_earlier(queue: Queue, tables: Tables, block: int, ageing: float) -> State:
    out_of_line()
    earlier = tables.earlier[block]
    if queue.settings.kind == DECAY:
        then, now = tables.earlier_lows[block], tables.recent_lows[block]
        earlier = shifted(aged(earlier, tables.zero + ageing), then.x - now.x, then.y - now.y)
    return merge(earlier, tables.recent[block])


@routine
def _fold(queue: Reference, tables: Tables) -> None:
    out_of_line()
    progress = queue.progress
    ageing = _earlier_ageing(queue)
    for block in range(tables.blocks):
        folded = _with_earlier(queue, tables, block, ageing) if progress.has_earlier else tables.recent[block]
        tables.earlier[block] = folded
        tables.earlier_lows[block] = tables.recent_lows[block]
        tables.recent[block] = empty_state(tables.zero)
    progress.recent_rows = 0
    progress.has_earlier = True
    progress.fold_time, progress.fold_time_low = progress.time, progress.time_low


@inline
def _empty_back(queue: Reference, tables: Tables) -> None:
    queue.progress.recent_rows = 0
    queue.progress.has_earlier = False
    for block in range(tables.blocks):
        tables.recent[block] = empty_state(tables.zero)


@inline
def prefetch_slot(tables: Tables, entry: int, fields: int) -> None:
    """Start loading the first fields of a later block's entry. Many series' slots seldom fit the cache."""
    for field in range(fields):
        prefetch(address(advance(tables.states, entry + _BLOCKS_AHEAD)) + field * CACHE_LINE)


@routine
def _flip(queue: Reference, tables: Tables) -> None:
    out_of_line()
    progress = queue.progress
    _empty_back(queue, tables)
    newer = tables.recent
    for age in range(lesser(progress.pushed - progress.oldest, queue.capacity)):
        first_entry = _slot(queue, progress.pushed - 1 - age) * tables.blocks
        slot = advance(tables.states, first_entry)
        for block in range(tables.blocks):
            if tables.blocks > 1:
                prefetch_slot(tables, first_entry + block, FIELDS)
            slot[block] = add_point(newer[block], row_state(*tables.rows[2 * (first_entry + block)]))
        newer = slot
        progress.recent_rows += 1
        if progress.has_earlier or progress.recent_rows >= FOLD_ROWS:  # A long flip takes two levels too.
            newer = tables.recent
            for block in range(tables.blocks):
                tables.recent[block] = slot[block]
                if progress.has_earlier:
                    slot[block] = _with_earlier(queue, tables, block, 1.0)
            if progress.recent_rows >= FOLD_ROWS:
                _fold(queue, tables)
    _empty_back(queue, tables)
    progress.pivot = progress.pushed


@inline
def _expire(queue: Reference, tables: Tables, time: Time, seconds_back: int) -> None:
    progress = queue.progress
    extent = Time(queue.settings.extent, queue.settings.extent_low)
    if seconds_back:
        cut = cut_before(time, seconds_back, extent, Time(progress.cut, progress.cut_low))
    else:
        cut = minus(time, extent)
    progress.cut, progress.cut_low = cut
    while progress.oldest < progress.pushed and not is_past(tables.times[_slot(queue, progress.oldest)], cut, False):
        progress.oldest += 1
    tables.times[_slot(queue, progress.pushed)] = time


@inline
def make_room(queue: Reference, tables: Tables, time: Time, seconds_back: int) -> int:
    """Count one more row, and let those go that leave with it. Unless this returns READY, nothing has changed.

    `seconds_back` is how far a window's months reach from this time.
    """
    settings = queue.settings
    progress = queue.progress
    gap = 1.0
    if settings.timed:
        gap = elapsed(Time(progress.time, progress.time_low), time)
        if not (gap >= 0.0 and abs(time.high) < inf):
            return OUT_OF_ORDER
    if must_resize(queue):
        return MUST_RESIZE
    if settings.kind == TIME:
        _expire(queue, tables, time, seconds_back)
    elif settings.kind == ROWS and progress.pushed - progress.oldest >= settings.rows:
        progress.oldest += 1
    elif settings.kind == DECAY and gap != progress.gap:
        progress.gap = gap
        progress.factor = np.exp(settings.rate * gap)
    if progress.oldest > progress.pivot:
        _flip(queue, tables)
    if progress.recent_rows >= FOLD_ROWS:
        _fold(queue, tables)
    progress.time, progress.time_low = time
    progress.pushed += 1
    progress.recent_rows += 1
    return READY


class Places(NamedTuple):
    """What all blocks share after `make_room`."""

    newest: int  # The first entry of that slot.
    oldest: int  # The same, or -1 if the front is empty.
    decays: bool
    has_earlier: bool
    earlier_ageing: float


@inline
def places_of(queue: Queue, tables: Tables) -> Places:
    progress = queue.progress
    oldest = _slot(queue, progress.oldest) * tables.blocks if progress.oldest < progress.pivot else -1
    newest = _slot(queue, progress.pushed - 1) * tables.blocks
    return Places(newest, oldest, queue.settings.kind == DECAY, progress.has_earlier != 0, _earlier_ageing(queue))


@inline
def add_row(queue: Queue, tables: Tables, places: Places, block: int, row: Row) -> None:
    tables.rows[2 * (places.newest + block)] = row
    state = tables.recent[block]
    point = row_state(*row)
    if places.decays:
        lows = tables.recent_lows[block]
        new_lows = lows_after(lows, point)
        tables.recent_lows[block] = new_lows
        state = aged(shifted(state, lows.x - new_lows.x, lows.y - new_lows.y), tables.zero + queue.progress.factor)
        point = shifted(point, -point.x_low, -point.y_low)
    tables.recent[block] = add_point(state, point)


@inline
def window_state(queue: Queue, tables: Tables, places: Places, block: int) -> State:
    state = tables.recent[block]
    if places.has_earlier:
        state = _with_earlier(queue, tables, block, places.earlier_ageing)
    if places.oldest >= 0:
        return merge(tables.states[places.oldest + block], state)
    return ready_to_finish(state, tables.recent_lows[block]) if places.decays else state


@inline
def line_of_window(queue: Queue, state: State) -> Line:
    return window_line(state, queue.settings.intercept != 0, queue.settings.min_periods)


@inline
def window_slope(queue: Queue, tables: Tables, places: Places, block: int) -> Real:
    line = line_of_window(queue, window_state(queue, tables, places, block))
    return where(line.status == OK, coefficient(SLOPE, line, queue.settings.unit), nan)


@inline
def window_statistic(queue: Queue, tables: Tables, places: Places, block: int, which: int) -> Real:
    """One of STATISTICS, or the latest row's FITTED value or RESIDUAL."""
    state = window_state(queue, tables, places, block)
    line = line_of_window(queue, state)
    if which < FITTED:
        return statistic(which, state, line, classical(line), queue.settings.unit)
    row = tables.rows[2 * (places.newest + block)]
    dx = distance(line, row.x, row.x_low)
    return where(line.status == OK, fitted(line, dx) if which == FITTED else residual(line, dx, row.y, row.y_low), nan)
