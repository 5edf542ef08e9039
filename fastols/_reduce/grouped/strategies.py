"""One series of grouped rows to a state for each code: the four ways of sharing that among threads.

| the groups are                    | a task is                                  | benchmark                        |
|-----------------------------------|--------------------------------------------|----------------------------------|
| few                               | a part of the rows, with states of its own | "groups, 2,000 int keys"         |
| many, with rising codes           | some chunks, and the codes that they hold  | "groups, 100,000 sorted keys"    |
| many, each in one long run        | some of the runs                           | "groups, 100,000 clustered keys" |
| many, in any order                | a part of the rows, or a share of groups   | "groups, 1M int keys"            |

The choice and the tasks follow from the data alone, so the bits don't depend on the threads. Nor does the work: no two
tasks read the same rows, but for a few at their edges.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..._columns import readers
from ..._columns.column import Column
from ..._columns.described import Described
from ..._columns.reading import BLOCK, CHUNK
from ..._compile import pool
from ..._compile.arrays import address_of, aligned
from ..._compile.lanes import WIDTH
from ..._compile.structs import pack
from ..._keys.grouping import Grouping
from ..._math.state import FIELDS
from ..._states.table import merge_first_axis
from ..series import Triple, reduce_series
from . import dealing
from .batches import Job, Task, scatter_rows
from .screening import SHORTEST_RUNS
from .slots import BUSY_BUCKETS, SHARE_SLOTS, SLOT, fold_slots
from .sums import workspace_size

FEW_GROUPS = 7168  # Up to here, sums beat slots. Benchmark: "groups, 6,000 string keys from pandas categories".
_SCATTER_COST = 8  # A scattered row takes as long as this many contiguous ones.
_ROWS_PER_STATE = 32  # A part's own states must cost little beside its rows.
_STATES_PER_SUMS = 2  # Starting and settling a group's sums costs about as much as this many states.
_MOST_PARTS = 64
# Of rising codes, a task takes about this many, whose sums fit the cache. Benchmark: "groups, 1M sorted keys".
_CODES_PER_TASK = 8192
_MOST_CHUNKS_PER_TASK = 8
_FEWEST_ROUND_CHUNKS = 4  # Enough to pay for waking the threads; few enough that dealt rows stay in the cache.


def row_parts(length: int, slots: int) -> list[int]:
    """Bounds that cut the rows into as many parts as can each afford `slots` states of their own."""
    affordable = min(length // (_ROWS_PER_STATE * slots + 1), length // (2 * CHUNK), _MOST_PARTS)
    parts = 1 << max(affordable.bit_length() - 1, 0)  # A power of two divides evenly among most numbers of cores.
    return [min(-(-length // BLOCK) * part // parts * BLOCK, length) for part in range(parts + 1)]


def _run(tasks: list[Task], columns: Described, grouping: Grouping, states: object, threads: int) -> None:
    """`states` owns the memory that the tasks write to."""
    table = pack(tasks)
    sizes = np.cumsum([0, *(task.last - task.first for task in tasks)])
    most_groups = max(task.groups for task in tasks)
    columns.keep(states)

    def run_tasks(first_row: int, last_row: int) -> None:
        first, last = sizes[:-1].searchsorted([first_row, last_row]).tolist()
        if first < last:
            work = aligned(workspace_size(most_groups), np.zeros)
            scatter_rows(
                first, last, Job(columns.words, grouping.described.words, table, most_groups, grouping.slots), work
            )

    rows = int(sizes[-1])
    pool.run_ranges(run_tasks, rows, _SCATTER_COST * rows, threads)


class _Tasks:
    """Tasks that add to one table of states. Of those that share groups, all but the first get states of their own."""

    def __init__(self, states: NDArray) -> None:
        self._states = states
        self._tasks: list[Task] = []
        self._own_states: dict[int, list[NDArray]] = {}

    def add(self, first: int, last: int, groups: range, shared: bool = False) -> None:
        states = self._states[groups.start : groups.stop]
        if shared:
            states = np.zeros(states.shape)
            self._own_states.setdefault(groups.start, []).append(states)
        self._tasks.append(Task(first, last, groups.start, len(states), address_of(states)))

    def run(self, columns: Described, grouping: Grouping, threads: int) -> None:
        _run(self._tasks, columns, grouping, self, threads)
        for start, parts in self._own_states.items():
            held = self._states[start : start + len(parts[0])]
            held[:] = merge_first_axis(np.stack([held, *parts]), threads)


def _by_parts(columns: Triple, grouping: Grouping, threads: int) -> NDArray:
    cuts = row_parts(grouping.length, _STATES_PER_SUMS * grouping.slots)
    states = np.zeros((len(cuts) - 1, grouping.slots, FIELDS))
    tasks = [Task(first, last, 0, grouping.slots, address_of(own)) for first, last, own in zip(cuts, cuts[1:], states)]
    _run(tasks, Described(*columns), grouping, states, threads)
    return merge_first_axis(states, threads)


def _rising_ranges(grouping: Grouping) -> list[list[int]] | None:
    """The lowest and the highest code in each chunk of rows, if no chunk goes back below the one before."""
    ranges = grouping.encodings[0].chunk_ranges
    return ranges.tolist() if ranges is not None and (ranges[1:, 0] >= ranges[:-1, 1]).all() else None


def _by_chunks(columns: Triple, grouping: Grouping, ranges: list[list[int]], threads: int) -> NDArray:
    """`ranges` are those of the first key column. Neighbouring chunks share at most one of its codes."""
    states = np.zeros((grouping.slots, FIELDS))
    tasks = _Tasks(states)
    scale = grouping.slots // grouping.encodings[0].size
    span = min(max(_CODES_PER_TASK * len(ranges) // grouping.slots, 1), _MOST_CHUNKS_PER_TASK)
    taken = -1  # The highest code that an earlier task has.
    for chunk in range(0, len(ranges), span):
        lows, highs = zip(*ranges[chunk : chunk + span])
        first = chunk * CHUNK
        if lows[0] == taken:
            last = min(first + lows.count(taken) * CHUNK, grouping.length)
            tasks.add(first, last, range(taken * scale, (taken + 1) * scale), shared=True)
        groups = range(max(lows[0], taken + 1) * scale, (highs[-1] + 1) * scale)
        if groups:
            tasks.add(first, min(first + span * CHUNK, grouping.length), groups)
        taken = highs[-1]
    tasks.run(Described(*columns), grouping, threads)
    return states


def _by_runs(columns: Triple, grouping: Grouping, runs: tuple[NDArray, NDArray], threads: int) -> NDArray:
    bounds, codes = runs
    states = np.zeros((grouping.slots, FIELDS))
    of_runs = reduce_series(columns, bounds, None, threads)

    def place(first: int, last: int) -> None:
        states[codes[first:last]] = of_runs[first:last]

    pool.run_ranges(place, len(codes), _SCATTER_COST * of_runs.size, threads)
    return states


def _copies(column: Column | None) -> int:
    """The arrays that a dealt block needs for a column: its values, and their low parts if it may have any."""
    if column is None:
        return 0
    return 1 if column.convert is None or column.convert[0] in (readers.widen, readers.widen_half) else 2


class _Part(NamedTuple):
    """A part of the rows, and the tables that it goes to."""

    first: int
    last: int
    job: dealing.Job
    tables: dealing.Tables
    owners: object  # Of the memory that `job` points to.


def _run_round(parts: list[_Part], skipped: int, chunks: int, threads: int) -> None:
    """Deal `chunks` of each part's rows, after its first `skipped`; then add them."""
    shares = parts[0].job.shares

    def round_of(part: _Part) -> tuple[int, int]:
        return part.first + skipped, min(part.first + skipped + chunks * CHUNK, part.last)

    def deal(index: int) -> None:
        part = parts[index // chunks]
        first, last = round_of(part)
        start = first + index % chunks * CHUNK
        dealing.deal_rows(start, min(start + CHUNK, last), first, part.job)

    def add(index: int) -> None:
        part = parts[index // shares]
        dealing.add_rows(*round_of(part), index % shares, part.job, part.tables)

    pool.run(deal, len(parts) * chunks, threads)
    pool.run(add, len(parts) * shares, threads)


def _by_slots(columns: Triple, grouping: Grouping, threads: int) -> NDArray:
    cuts = row_parts(grouping.length, grouping.slots)
    threads = pool.useful_threads(threads, _SCATTER_COST * grouping.length)
    states = np.zeros((len(cuts) - 1, grouping.slots, FIELDS))
    shares = min(max(threads // len(states), 1), dealing.MOST_SHARES)
    if shares == 2 and len(states) > 1:  # Dealing about doubles the cost of rows whose slots fit the cache.
        shares = 1
    chunks = max(shares, _FEWEST_ROUND_CHUNKS)
    blocks = min(chunks * CHUNK, grouping.length + BLOCK) // BLOCK if shares > 1 else 1
    described = Described(*columns)

    def new_part(index: int) -> _Part:
        deals = aligned(blocks * dealing.deal_size(sum(map(_copies, columns)))).view(np.int64).reshape(blocks, -1)
        busy = np.empty((chunks, BUSY_BUCKETS + 1), np.int64)
        job = dealing.Job(described.words, grouping.described.words, shares, deals, busy)
        slots = grouping.slots + WIDTH + shares * SHARE_SLOTS
        tables = dealing.Tables(aligned(slots * SLOT, np.zeros), np.zeros(slots if columns[2] else 0), states[index])
        return _Part(cuts[index], cuts[index + 1], job, tables, (described, grouping))

    def fold(part: _Part, threads: int) -> None:
        eights = -(-grouping.slots // WIDTH)
        pool.run_ranges(lambda a, b: fold_slots(a, b, *part.tables), eights, 2 * part.tables.states.size, threads)

    def reduce_alone(index: int) -> None:
        part = new_part(index)
        dealing.add_rows(part.first, part.last, 0, part.job, part.tables)
        fold(part, 1)

    if shares == 1:
        pool.run(reduce_alone, len(states), threads)
    else:
        parts = [new_part(index) for index in range(len(states))]
        for skipped in range(0, max(part.last - part.first for part in parts), chunks * CHUNK):
            _run_round(parts, skipped, chunks, threads)
        for part in parts:
            fold(part, threads)
    return merge_first_axis(states, threads)


def states_by_code(columns: Triple, grouping: Grouping, threads: int) -> NDArray:
    """States of shape (grouping.slots, FIELDS), for columns of one series."""
    if grouping.slots <= FEW_GROUPS or not grouping.length:
        return _by_parts(columns, grouping, threads)
    ranges = _rising_ranges(grouping)
    if ranges is not None:
        return _by_chunks(columns, grouping, ranges, threads)
    runs = grouping.runs(SHORTEST_RUNS)
    if runs is not None:
        return _by_runs(columns, grouping, runs, threads)
    return _by_slots(columns, grouping, threads)
