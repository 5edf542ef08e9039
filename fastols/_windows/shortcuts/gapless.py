"""Windows of rows that have no gaps, by two-stack aggregation of four sums.

A window that needs all of its rows has no answer if one is missing, so there a NaN may simply spread through the sums.
All windows of a *stretch* hold one row, which is the origin of their suffixes and prefixes alike:

    rows               a      b      c      D      e      f      g         D is the origin
    windows of four   abc+D   bc+De  c+Def  Defg                           the next stretch starts at e

A window longer than a strip has a middle, and its mean is the origin. Either way, the bound is that of `window_sums`.
"""

from math import inf, nan
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..._columns.reading import lanes_at
from ..._compile.decorators import inline, kernel
from ..._compile.lanes import ALL, WIDTH, Real, bits, load, muladd, repeat, where
from ..._compile.memory import Pointer, address, advance, greater, lesser, scratch, to_int
from ..._compile.structs import struct_at
from ..._compile.tuples import lane_tuples
from ..._math.finish import LARGEST_SQUARES, SMALLEST_SQUARES
from ..._math.stacks import LANES_STATE, put
from ..._math.state import State
from ..lane_rows import POSITIONS_WORDS, LaneRows, prefetch_ahead, read_lanes, set_positions, without_lows
from ..pivots import Slide
from ..segment_tree import range_state
from ..strip_results import keep_line, write_lines
from ..strips import BATCH_WORK, LANE_ROWS, STRIP, Batch, assign_lanes, lane_of, new_batch, whole_squares
from ..window_sums import sums_of_middle
from .rounds import mark_answered, start_round

LONGEST_SHORT = STRIP + 1  # The rows of all of a strip's windows are then read at once.
_FRONT = STRIP - 1  # Of a longer window.
_MEAN_Y = State._fields.index("y") * WIDTH
_TINY_Y = 1e-130  # Larger values that differ do so by more than 1e-147, whose square is in range.


class _Sums(NamedTuple):
    dx: Real
    dy: Real
    dx_dx: Real
    dx_dy: Real


class _Origin(NamedTuple):
    x: Real
    x_low: Real
    y: Real
    y_low: Real


class _Extremes(NamedTuple):
    """Of the windows so far, which show whether any sum may have left float64's range. NaN is ignored."""

    least_sxx: Real
    least_explained: Real  # b²·Sxx, which is at most Syy.
    most: Real  # Of their sum.


class _Rows(NamedTuple):
    """Window i holds the front's rows from i on, any middle, and the back's rows up to and including i."""

    front: LaneRows
    back: LaneRows
    front_length: int  # Of a stretch.
    results: int
    per_row: Real  # 1/n, or NaN if that is too few.


WORK = BATCH_WORK + LANE_ROWS + (STRIP + 1) * len(_Sums._fields) * WIDTH


@inline
def _no_sums() -> _Sums:
    return _Sums(repeat(0.0), repeat(0.0), repeat(0.0), repeat(0.0))


@inline
def _plus_row(sums: _Sums, rows: LaneRows, step: int, origin: _Origin) -> _Sums:
    # Adding -0.0 changes no value, so where there are no low parts, the compiler drops those additions.
    at = step * WIDTH
    dx = (load(rows.x, at) - origin.x) + (lanes_at(rows.x_low, at, -0.0) - origin.x_low)
    dy = (load(rows.y, at) - origin.y) + (lanes_at(rows.y_low, at, -0.0) - origin.y_low)
    return _Sums(sums.dx + dx, sums.dy + dy, muladd(dx, dx, sums.dx_dx), muladd(dx, dy, sums.dx_dy))


@inline
def least(known: Real, value: Real) -> Real:
    return where(value < known, value, known)


@inline
def most(known: Real, value: Real) -> Real:
    return where(value > known, value, known)


@inline
def _answer_stretch(
    batch: Batch, rows: _Rows, start: int, origin: _Origin, suffix: _Sums, seen: _Extremes
) -> _Extremes:
    suffixes = lane_tuples(_Sums, advance(batch.rest, LANE_ROWS))
    unit = batch.job.unit
    suffixes[rows.front_length] = suffix
    for i in range(rows.front_length - 1, -1, -1):
        suffix = _plus_row(suffix, rows.front, start + i, origin)
        suffixes[i] = suffix
    prefix = _no_sums()
    for step in range(start, lesser(start + rows.front_length + 1, rows.results)):
        prefetch_ahead(rows.back, step)
        prefix = _plus_row(prefix, rows.back, step, origin)
        suffix = suffixes[step - start]
        dx, dy = suffix.dx + prefix.dx, suffix.dy + prefix.dy
        mean_dx = dx * rows.per_row
        sxx = muladd(-mean_dx, dx, suffix.dx_dx + prefix.dx_dx)
        sxy = muladd(-mean_dx, dy, suffix.dx_dy + prefix.dx_dy)
        slope = sxy / sxx
        # The origin is a row or the mean, so its low parts lie far within the intercept's bound.
        intercept = muladd(-slope, origin.x + mean_dx, muladd(dy, rows.per_row, origin.y))
        keep_line(batch, step, muladd(slope, unit, 0.0), intercept)  # Adding 0 turns -0 into 0.
        explained = slope * sxy
        seen = _Extremes(
            least(seen.least_sxx, sxx), least(seen.least_explained, explained), most(seen.most, sxx + explained)
        )
    return seen


@inline
def _nothing_seen() -> _Extremes:
    return _Extremes(repeat(inf), repeat(inf), repeat(0.0))


@inline
def has_gaps(values: Pointer, steps: int) -> bool:
    for step in range(0, steps, 2):  # An infinity of each sign passes for a gap, which does no harm.
        pair = load(values, step * WIDTH) + load(values, lesser(step + 1, steps - 1) * WIDTH)
        if bits(pair != pair):
            return True
    return False


@inline
def _has_missing(rows: LaneRows, steps: int) -> bool:
    return has_gaps(rows.y, steps) or has_gaps(rows.x, steps)


@inline
def has_tiny(values: Pointer, steps: int) -> bool:
    tiny = repeat(0.0) > 0.0
    for step in range(steps):
        value = load(values, step * WIDTH)
        tiny = tiny | ((abs(value) < _TINY_Y) & (value != 0.0))
    return bits(tiny) != 0


@inline
def _x_in_range(seen: _Extremes) -> bool:
    return bits((seen.least_sxx >= SMALLEST_SQUARES) & (seen.most < LARGEST_SQUARES)) == ALL


@inline
def _y_is_plainly_in_range(seen: _Extremes) -> bool:
    """If not, a slope was either 0, or lost to underflow: `has_tiny` tells which."""
    return bits(seen.least_explained >= SMALLEST_SQUARES) == ALL


@inline
def _has_lows(rows: LaneRows) -> bool:
    return (address(rows.x_low) | address(rows.y_low)) != 0


@inline
def _skipped(values: Pointer, steps: int) -> Pointer:
    return advance(values, steps * WIDTH) if address(values) else values


@inline
def _per_row(batch: Batch, n: Real) -> Real:
    return where(n >= batch.job.min_periods, 1.0 / n, nan)


@inline
def set_ranges(batch: Batch, offset: int, length: int, ranges: Pointer) -> Pointer:
    """In each lane, `length` positions from `offset` after its first."""
    for j in range(WIDTH):
        first = lane_of(batch, j).first + offset
        set_positions(ranges, j, first, first + length)
    return ranges


@inline
def _scan_short(batch: Batch, front: LaneRows, window: int, results: int) -> _Extremes:
    lead = window - 1
    back = LaneRows(
        _skipped(front.x, lead), _skipped(front.x_low, lead), _skipped(front.y, lead), _skipped(front.y_low, lead),
        front.weights, front.x_ahead, front.y_ahead,
    )  # fmt: skip
    rows = _Rows(front, back, lead, results, _per_row(batch, repeat(window)))
    seen = _nothing_seen()
    for start in range(0, results, window):
        at = start * WIDTH
        origin = _Origin(
            load(back.x, at), lanes_at(back.x_low, at, 0.0), load(back.y, at), lanes_at(back.y_low, at, 0.0)
        )
        seen = _answer_stretch(batch, rows, start, origin, _no_sums(), seen)
    return seen


@inline
def _answer_short(batch: Batch, slide: Slide, results: int) -> bool:
    steps = slide.rows - 1 + results
    ranges = set_ranges(batch, slide.shift + 1 - slide.rows, whole_squares(steps), scratch(POSITIONS_WORDS, np.int64))
    rows = read_lanes(batch, ranges, steps, batch.own_rows)
    if batch.job.min_periods < slide.rows and _has_missing(rows, steps):
        return False
    if _has_lows(rows):
        seen = _scan_short(batch, rows, slide.rows, results)
    else:  # This copy of the loops is compiled without low parts.
        seen = _scan_short(batch, without_lows(rows), slide.rows, results)
    return _x_in_range(seen) and (_y_is_plainly_in_range(seen) or not has_tiny(rows.y, steps))


@inline
def _answer_long(batch: Batch, slide: Slide, results: int) -> bool:
    job = batch.job
    front_offset = slide.shift + 1 - slide.rows
    ranges = scratch(POSITIONS_WORDS, np.int64)
    back = read_lanes(batch, set_ranges(batch, slide.shift, whole_squares(results), ranges), results, batch.own_rows)
    front = read_lanes(batch, set_ranges(batch, front_offset, STRIP, ranges), to_int(STRIP), batch.rest)
    if job.min_periods < slide.rows and (_has_missing(front, _FRONT) or _has_missing(back, results)):
        return False
    middles = scratch(LANES_STATE, np.float64)
    for j in range(WIDTH):
        lane = lane_of(batch, j)
        first = greater(lane.first + front_offset + _FRONT, lane.group_first)
        last = lesser(lane.first + slide.shift, lane.group_last) if lane.length else first
        put(middles, j, WIDTH, range_state(job, slide, lane.series, first, last))
    middle, doubtful = sums_of_middle(lane_tuples(State, middles)[0])
    per_row = _per_row(batch, middle.n + (_FRONT + 1))
    origin = _Origin(middle.x, middle.x_low, middle.y, middle.y_low)
    sums = _Sums(middle.dx, middle.dy, middle.dx_dx, middle.dx_dy)
    start = to_int(0)
    if _has_lows(front) or _has_lows(back):
        rows = _Rows(front, back, to_int(_FRONT), results, per_row)
        seen = _answer_stretch(batch, rows, start, origin, sums, _nothing_seen())
    else:
        rows = _Rows(without_lows(front), without_lows(back), to_int(_FRONT), results, per_row)
        seen = _answer_stretch(batch, rows, start, origin, sums, _nothing_seen())
    has_no_origin = (middle.n == 0.0) & (per_row > 0.0)
    if bits(doubtful | has_no_origin) or not _x_in_range(seen):
        return False
    return _y_is_plainly_in_range(seen) or not (
        has_tiny(front.y, _FRONT) or has_tiny(back.y, results) or has_tiny(advance(middles, _MEAN_Y), 1)
    )


@inline
def answer_rounds(first: int, last: int, job: NDArray, window: NDArray, work: NDArray, answer: Any) -> bool:
    """Returns whether all batches are answered."""
    batch = new_batch(job, work)
    slide = struct_at(Slide, window, 0)
    complete = True
    for round_number in range(first, last):
        for number in range(*start_round(batch.job, round_number)):
            results = assign_lanes(batch, number)
            if not answer(batch, slide, results):
                complete = False
                break
            write_lines(batch, results)
            mark_answered(batch.job, number)
    return complete


@kernel
def roll_short(first: int, last: int, job: NDArray, window: NDArray, work: NDArray) -> bool:
    """For a `Slide` of up to LONGEST_SHORT rows."""
    return answer_rounds(first, last, job, window, work, _answer_short)


@kernel
def roll_long(first: int, last: int, job: NDArray, window: NDArray, work: NDArray) -> bool:
    return answer_rounds(first, last, job, window, work, _answer_long)
