"""Rows of few groups to their states, a batch at a time.

    a block of long runs of one key ──▶ each run goes through `blocks` ─────────────┐
    any other block ──┬─▶ ordinary rows ──▶ `sums` ──▶ accurate? ──yes─────────────▶├──▶ the groups' states
                      │                       ▲           │ no                      │
                      │                       └─ again, with a better guess         │
                      └─▶ missing, infinite or extreme rows ──▶ Welford's update ───┘

Welford's update also takes the rows of a group that fails every attempt.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..._columns.reading import BLOCK, ROW_BUFFERS, Block, RowRange, read_rows, row_address
from ..._compile.decorators import inline, kernel
from ..._compile.memory import Pointer, advance, lesser, pointer, scratch, start_of
from ..._compile.structs import struct_at
from ..._keys.codes import EncodingStruct, read_codes
from ..._math.state import FIELDS
from ..blocks import are_plain
from .screening import MOST_RUNS, SHORTEST_RUNS, add_odd_row, add_one_row, add_run, count_runs, find_odd_rows, list_runs
from .sums import AHEAD, LONGEST_BATCH, GroupSums, add_plain_rows, add_rows, group_sums, has_failed, settle

_ATTEMPTS = 3
# A task's first batch is short, so that most rows meet a slope from earlier ones. A near-perfect line then needs no
# second attempt.
_FIRST_ROWS_PER_GROUP = 8
_PADDED_BLOCK = BLOCK + AHEAD
_BLOCKS = LONGEST_BATCH // BLOCK
_SETTLED, _ORDINARY, _MIXED = range(3)  # What the first attempt found in a block.


class Task(NamedTuple):
    """Add those of rows first..last whose codes lie in lowest..lowest + groups to the states at an address."""

    first: int
    last: int
    lowest: int
    groups: int
    states: int


class Job(NamedTuple):
    columns: NDArray  # x, y and the weights.
    encodings: NDArray
    tasks: NDArray
    most_groups: int  # Of any task.
    codes: int  # How many there are.


@inline
def _read_groups(job: Job, task: Task, start: int, count: int, codes: Pointer) -> int:
    """Each row's group within the task, or `task.groups` for a row that is not its own. Returns the number of runs."""
    read_codes(job.encodings, start, count, codes)
    lowest = task.lowest
    groups = np.uint64(task.groups)
    for i in range(count if task.groups < job.codes else 0):
        group = np.uint64(codes[i] - lowest)
        codes[i] = group if group < groups else groups
    return count_runs(codes, count)


@inline
def _add_runs(table: GroupSums, codes: Pointer, x: Block, y: Block, w: Block, count: int, keys_ahead: int) -> None:
    stops = scratch(MOST_RUNS, np.int64)
    slope = 0.0  # Each run guesses that of the one before.
    start = 0
    for run in range(list_runs(codes, count, stops)):
        if codes[run] < table.groups:
            state = advance(table.states, codes[run] * FIELDS)
            slope = add_run(state, x, y, w, (start, stops[run]), slope, keys_ahead)
        start = stops[run]


@inline
def _set_aside(table: GroupSums, codes: Pointer, x: Block, y: Block, w: Block, count: int, add: bool) -> bool:
    """Have the sums skip the odd rows, and if `add`, put those straight into their states. Returns whether any are."""
    odd = scratch(BLOCK, np.int64)
    odd_count = find_odd_rows(x, y, w, count, odd)
    for k in range(odd_count):
        if add and codes[odd[k]] < table.groups:
            add_odd_row(table.states, codes[odd[k]], x, y, w, odd[k])
        codes[odd[k]] = table.groups
    return odd_count > 0


@inline
def _pick_failed(table: GroupSums, codes: Pointer, count: int, picks: Pointer) -> int:
    picked = 0
    for i in range(count):
        if has_failed(table, codes[i]):
            picks[picked] = i
            picked += 1
    return picked


@inline
def _reduce_batch(job: Job, task: Task, table: GroupSums, first: int, last: int) -> None:
    buffers = scratch(ROW_BUFFERS, np.float64)
    codes = scratch(_PADDED_BLOCK, np.int64)
    picks = scratch(BLOCK, np.int64)
    found = scratch(_BLOCKS, np.int64)
    keys = struct_at(EncodingStruct, job.encodings, 0).words.values
    summed = False
    plain = True  # Once a block has had low parts, so may the guesses.
    for attempt in range(_ATTEMPTS + 1):
        for start in range(first, last, BLOCK):
            block = (start - first) // BLOCK
            if attempt and found[block] == _SETTLED:
                continue
            count = lesser(BLOCK, last - start)
            runs = _read_groups(job, task, start, count, codes)
            x, y, w = read_rows(start_of(job.columns), RowRange(0, start, count, 0, False), buffers, 8)
            keys_ahead = row_address(keys, 0, start + count)
            if runs * SHORTEST_RUNS <= count:
                _add_runs(table, codes, x, y, w, count, keys_ahead)
                found[block] = _SETTLED
                continue
            if not attempt or found[block] == _MIXED:
                found[block] = _MIXED if _set_aside(table, codes, x, y, w, count, attempt == 0) else _ORDINARY
            if not attempt:
                summed = True
                plain &= are_plain(x, y, w)
                if plain:
                    add_plain_rows(table, codes, x, y, count, keys_ahead)
                else:
                    add_rows(table, codes, x, y, w, pointer(0, np.int64), count)
                continue
            picked = _pick_failed(table, codes, count, picks)
            if not picked:
                found[block] = _SETTLED
            elif attempt < _ATTEMPTS:
                add_rows(table, codes, x, y, w, picks, picked)
            else:
                for k in range(picked):
                    add_one_row(table.states, codes[picks[k]], x, y, w, picks[k])
        if not summed or attempt == _ATTEMPTS or not settle(table):
            return


@inline
def first_batch_rows(rows: int, groups: int) -> int:
    """A task's bits depend on its number of groups only through this. A short batch must leave rows worth another."""
    short = max(BLOCK, _FIRST_ROWS_PER_GROUP * groups)
    return min(short if 4 * short < rows else rows, LONGEST_BATCH)


@kernel
def scatter_rows(first: int, last: int, job: Job, work: NDArray) -> None:
    """Do tasks first..last. `work` is `sums.workspace_size(job.most_groups)` aligned zeros, or used before."""
    for index in range(first, last):
        task = struct_at(Task, job.tasks, index)
        table = group_sums(start_of(work), job.most_groups, pointer(task.states, np.float64), task.groups)
        start = task.first
        stop = start + first_batch_rows(task.last - start, task.groups)
        while start < task.last:
            _reduce_batch(job, task, table, start, stop)
            start = stop
            stop = lesser(start + LONGEST_BATCH, task.last)
