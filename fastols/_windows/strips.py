"""How every moving fit divides its work: into strips, eight of which are answered at once in SIMD lanes.

A *position* is a row's place once the rows are sorted by group. A *strip* is up to STRIP consecutive positions of one
group and one series. A *batch* is eight strips, one in each lane, and a *step* moves all of them on by one position:

    positions   0 ........ 255 256 ........ 511 512 ... 599 │ 600 ........ 855 856 ...
                └── lane 0 ──┘ └─── lane 1 ───┘ └─ lane 2 ┘ │ └─── lane 3 ───┘ └─ lane 4
                               the first group              │ the second group

Ranges such as first..last include `first`, and end just before `last`.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from .._columns.reading import ColumnStruct
from .._compile.decorators import inline
from .._compile.lanes import WIDTH
from .._compile.memory import Pointer, address, advance, greater, lesser, pointer, start_of
from .._compile.structs import Reference, struct_at, words_in
from .._math.stacks import LANES_STATE

# Each strip starts afresh, which favours long ones; but a batch's states must stay in a second-level cache of 512 kB.
STRIP = 256
MOST_STEPS = 2 * STRIP  # The rows that a lane may read at once.
NO_CARRY = -1


class Columns(NamedTuple):
    x: ColumnStruct
    y: ColumnStruct
    weights: ColumnStruct


class Strip(NamedTuple):
    """A strip of each series."""

    first: int
    group_first: int
    group_last: int
    carry: int  # Its place among the carries of `decay`. A group's only strip has NO_CARRY.


class Output(NamedTuple):
    statistic: int
    address: int
    predictor: int = 0  # With several, which one's statistic this is.


class Job(NamedTuple):
    """What to read, and what to write where, for one y."""

    length: int
    series_count: int
    strip_count: int
    strip_length: int  # At most STRIP.
    across: int  # Whether outputs are laid out as (row, series), rather than as (series, row).
    intercept: int
    min_periods: float
    unit: float
    output_count: int
    detailed: int  # Whether more is wanted than the slope and the intercept.
    outputs: int = 0  # The address of its `Output`s.
    columns: int = 0  # The address of its `Columns`.
    on: int = 0  # The address of the `ColumnStruct` of its times.
    order: int = 0  # The address of each position's row, or 0 where positions are rows.
    strips: int = 0  # The address of its `Strip`s, or 0 where all rows are one group.
    pending: int = 0  # The address of a byte for each batch, which `shortcuts` clear once they have answered it; or 0.


class Lane(NamedTuple):
    """The strip in one lane. Its `length` positions from `first` on are being answered now."""

    series: int
    first: int
    length: int
    strip_last: int
    group_first: int
    group_last: int
    carry: int


class Batch(NamedTuple):
    """A thread's job, the strips that it is working on, and the areas of its work space."""

    job: Job
    lanes: Pointer
    staging: Pointer  # Each lane's values and low parts, before they are interleaved.
    zeros: Pointer  # The low parts of a lane that has none.
    own_rows: Pointer  # The rows at the results' own positions.
    slopes: Pointer  # For a `detailed` job, this holds each statistic in turn.
    intercepts: Pointer
    states: Pointer
    rest: Pointer  # The kernel's own.


# Sizes in floats. The extra WIDTH keeps areas that are walked together out of each other's cache sets.
ONE_LANE = MOST_STEPS + WIDTH
ALL_LANES = MOST_STEPS * WIDTH + WIDTH
LANE_ROWS = 5 * ALL_LANES  # x and y with their low parts, and the weights.
_STAGING = 2 * WIDTH * ONE_LANE
_RESULTS = STRIP * WIDTH + WIDTH
_STATES = STRIP * LANES_STATE
_LANE_WORDS = WIDTH * words_in(Lane)
BATCH_WORK = WIDTH + _STAGING + ONE_LANE + LANE_ROWS + 2 * _RESULTS + _STATES + _LANE_WORDS


@inline
def new_batch(job: NDArray, work: NDArray) -> Batch:
    """`work` holds BATCH_WORK floats, and then the kernel's own. Each area starts on a cache line."""
    staging = pointer((address(start_of(work)) + 63) & -64, np.float64)
    zeros = advance(staging, _STAGING)
    for i in range(ONE_LANE):
        zeros[i] = 0.0
    own_rows = advance(zeros, ONE_LANE)
    slopes = advance(own_rows, LANE_ROWS)
    intercepts = advance(slopes, _RESULTS)
    states = advance(intercepts, _RESULTS)
    lanes = advance(states, _STATES)
    rest = advance(lanes, _LANE_WORDS)
    return Batch(struct_at(Job, job, 0), lanes, staging, zeros, own_rows, slopes, intercepts, states, rest)


@inline
def columns_of(job: Job) -> Columns:
    return struct_at(Columns, job.columns, 0)


@inline
def lane_of(batch: Batch, j: int) -> Reference:
    return struct_at(Lane, batch.lanes, j)


@inline
def whole_squares(steps: int) -> int:
    """Rounded up to a multiple of WIDTH, as rows are transposed in squares."""
    return (steps + WIDTH - 1) & -WIDTH


@inline
def _strip(job: Job, number: int) -> Strip:
    if not job.strips:
        return Strip(number * job.strip_length, job.strips, job.length, number)
    strip = struct_at(Strip, job.strips, number)
    return Strip(strip.first, strip.group_first, strip.group_last, strip.carry)


@inline
def assign_lanes(batch: Batch, number: int) -> int:
    """Give each lane its strip of the batch with this number, and return the longest's length; 0 if none is pending.

    Neighbouring lanes take what is neighbouring in memory: series if the job is `across`, and else strips.
    """
    job = batch.job
    longest = 0
    if job.pending and not pointer(job.pending, np.uint8)[number]:
        return longest
    for j in range(WIDTH):
        lane = lane_of(batch, j)
        flat = number * WIDTH + j
        idle = flat >= job.strip_count * job.series_count
        outer, inner = divmod(0 if idle else flat, job.series_count if job.across else job.strip_count)
        strip = _strip(job, outer if job.across else inner)
        lane.series = inner if job.across else outer
        lane.first = strip.first
        lane.length = 0 if idle else lesser(job.strip_length, strip.group_last - strip.first)
        lane.strip_last = lane.first + lane.length
        lane.group_first = strip.group_first
        lane.group_last = strip.group_last
        lane.carry = strip.carry
        longest = greater(longest, lane.length)
    return longest


@inline
def side_by_side(batch: Batch) -> bool:
    """Whether the lanes hold the same positions of eight consecutive series."""
    leader = lane_of(batch, 0)
    for j in range(1, WIDTH):
        lane = lane_of(batch, j)
        if lane.series != leader.series + j or lane.first != leader.first or lane.length != leader.length:
            return False
    return True
