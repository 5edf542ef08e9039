"""The shortcuts for windows of rows: reading them, and choosing the origins of their `stretches`."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..._columns.reading import item, lanes_at
from ..._compile.decorators import inline, kernel
from ..._compile.lanes import ALL, WIDTH, bits, load, repeat, store
from ..._compile.memory import Pointer, address, advance, greater, lesser, scratch, to_int
from ..._compile.structs import struct_at
from ..._compile.tuples import lane_tuples
from ..._math.stacks import LANES_STATE, put
from ..._math.state import State
from ..lane_rows import POSITIONS_WORDS, LaneRows, read_lanes, set_positions, without_lows
from ..pivots import Slide
from ..segment_tree import range_state
from ..strip_results import write_lines
from ..strips import STRIP, Batch, assign_lanes, lane_of, new_batch, whole_squares
from ..window_sums import sums_of_middle
from .rounds import mark_answered, start_round
from .stretches import (
    Extremes,
    Origin,
    Sums,
    Windows,
    answer_stretch,
    has_gaps,
    has_tiny,
    no_sums,
    nothing_seen,
    x_is_in_range,
    y_is_plainly_in_range,
)

LONGEST_SHORT = STRIP + 1  # The rows of all of a strip's windows are then read at once.
_FRONT = STRIP - 1  # Of a longer window.
_ORIGINS = len(Origin._fields) * WIDTH


@inline
def set_ranges(batch: Batch, offset: int, length: int, ranges: Pointer) -> Pointer:
    """In each lane, at least `length` positions from `offset` after its first."""
    for j in range(WIDTH):
        first = lane_of(batch, j).first + offset
        set_positions(ranges, j, first, first + whole_squares(length))
    return ranges


@inline
def _has_lows(rows: LaneRows) -> bool:
    return (address(rows.x_low) | address(rows.y_low)) != 0


@inline
def _has_missing(rows: LaneRows, steps: int) -> bool:
    return has_gaps(rows.y, steps) or has_gaps(rows.x, steps)


@inline
def _skipped(values: Pointer, steps: int) -> Pointer:
    return advance(values, steps * WIDTH) if address(values) else values


@inline
def _steps_to_used(rows: LaneRows, j: int, step: int, direction: int, limit: int) -> int:
    """How far it is from `step` to a row that lane j uses, or `limit`."""
    for distance in range(limit):
        at = (step + direction * distance) * WIDTH + j
        if rows.x[at] == rows.x[at] and rows.y[at] == rows.y[at]:
            return distance
    return limit


@inline
def _put_origin(origins: Pointer, j: int, rows: LaneRows, step: int) -> None:
    at = step * WIDTH + j
    origin = Origin(rows.x[at], item(rows.x_low, at, 0.0), rows.y[at], item(rows.y_low, at, 0.0))
    for field in range(len(origin)):
        origins[field * WIDTH + j] = origin[field]


@inline
def _origins_near(back: LaneRows, first: int, last: int, window: int, origins: Pointer) -> int:
    """Where a stretch's first row is missing, take the latest used one. Returns the stretch's end, up to `last`.

    The stretch must end before that row leaves, unless the windows without it are empty. If the first window is empty
    itself, the next used row is in all that are not.
    """
    end = last
    for j in range(WIDTH):
        behind = _steps_to_used(back, j, first, -1, window)
        ahead = _steps_to_used(back, j, first, 1, last - first)
        if behind < window:
            _put_origin(origins, j, back, first - behind)
            end = lesser(end, first + greater(window - behind, ahead))
        else:
            _put_origin(origins, j, back, lesser(first + ahead, last - 1))
    return end


@inline
def _scan_short(batch: Batch, front: LaneRows, window: int, results: int, skips_gaps: bool) -> Extremes:
    lead = window - 1
    back = LaneRows(
        x=_skipped(front.x, lead),
        x_low=_skipped(front.x_low, lead),
        y=_skipped(front.y, lead),
        y_low=_skipped(front.y_low, lead),
        weights=front.weights,
        x_ahead=front.x_ahead,
        y_ahead=front.y_ahead,
    )
    windows = Windows(front, back, lead, repeat(0.0), skips_gaps)
    origins = scratch(_ORIGINS, np.float64)
    seen = nothing_seen()
    first = 0
    while first < results:
        last = lesser(first + window, results)
        at = first * WIDTH
        origin = Origin(
            load(back.x, at), lanes_at(back.x_low, at, 0.0), load(back.y, at), lanes_at(back.y_low, at, 0.0)
        )
        if skips_gaps and bits((origin.x == origin.x) & (origin.y == origin.y)) != ALL:
            last = _origins_near(back, first, last, window, origins)
            origin = lane_tuples(Origin, origins)[0]
        seen = answer_stretch(batch, windows, first, last, origin, no_sums(), seen)
        first = last
    return seen


@inline
def _answer_short(batch: Batch, slide: Slide, results: int) -> bool:
    steps = slide.rows - 1 + results
    ranges = set_ranges(batch, slide.shift + 1 - slide.rows, steps, scratch(POSITIONS_WORDS, np.int64))
    rows = read_lanes(batch, ranges, steps, batch.own_rows)
    skips_gaps = batch.job.min_periods < slide.rows and _has_missing(rows, steps)
    # LLVM compiles each of these copies of the loops for what it knows there.
    if _has_lows(rows):
        seen = _scan_short(batch, rows, slide.rows, results, skips_gaps)
    elif skips_gaps:
        seen = _scan_short(batch, without_lows(rows), slide.rows, results, skips_gaps)
    else:
        seen = _scan_short(batch, without_lows(rows), slide.rows, results, skips_gaps)
    return x_is_in_range(seen) and (y_is_plainly_in_range(seen) or not has_tiny(rows.y, steps))


@inline
def _middles(batch: Batch, slide: Slide, middles: Pointer) -> State:
    for j in range(WIDTH):
        lane = lane_of(batch, j)
        middle_last = lane.first + slide.shift
        first = greater(middle_last + 1 - slide.rows + _FRONT, lane.group_first)
        last = lesser(middle_last, lane.group_last) if lane.length else first
        put(middles, j, WIDTH, range_state(batch.job, slide, lane.series, first, last))
    return lane_tuples(State, middles)[0]


@inline
def _replace_empty_middles(
    batch: Batch, front: LaneRows, back: LaneRows, results: int, empty: int, origins: Pointer
) -> bool:
    """Where the front is empty too, as at a group's start, the first used row serves. Returns whether that was all."""
    for j in range(WIDTH):
        if (empty >> j) & 1 and lane_of(batch, j).length:
            if _steps_to_used(front, j, 0, 1, _FRONT) < _FRONT:
                return False
            _put_origin(origins, j, back, _steps_to_used(back, j, 0, 1, results - 1))
    return True


@inline
def _answer_long(batch: Batch, slide: Slide, results: int) -> bool:
    """The strip is one stretch, and the origin is the mean of its middle."""
    ranges = scratch(POSITIONS_WORDS, np.int64)
    back = read_lanes(batch, set_ranges(batch, slide.shift, results, ranges), results, batch.own_rows)
    front = read_lanes(
        batch, set_ranges(batch, slide.shift + 1 - slide.rows, _FRONT, ranges), to_int(_FRONT), batch.rest
    )
    middle, doubtful = sums_of_middle(_middles(batch, slide, scratch(LANES_STATE, np.float64)))
    origins = scratch(_ORIGINS, np.float64)
    lane_tuples(Origin, origins)[0] = Origin(middle.x, middle.x_low, middle.y, middle.y_low)
    skips_gaps = False
    if batch.job.min_periods < slide.rows:
        skips_gaps = _has_missing(front, _FRONT) or _has_missing(back, results)
        if not _replace_empty_middles(batch, front, back, results, bits(middle.n == 0.0), origins):
            return False
    origin = lane_tuples(Origin, origins)[0]
    sums = Sums(middle.dx, middle.dy, middle.dx_dx, middle.dx_dy)
    if skips_gaps or _has_lows(front) or _has_lows(back):
        windows = Windows(front, back, to_int(_FRONT), middle.n, skips_gaps)
        seen = answer_stretch(batch, windows, to_int(0), results, origin, sums, nothing_seen())
    else:  # This copy of the loops is compiled without either.
        windows = Windows(without_lows(front), without_lows(back), to_int(_FRONT), middle.n, skips_gaps)
        seen = answer_stretch(batch, windows, to_int(0), results, origin, sums, nothing_seen())
    if bits(doubtful) or not x_is_in_range(seen):
        return False
    if y_is_plainly_in_range(seen):
        return True
    store(origins, 0, origin.y)
    return not (has_tiny(front.y, _FRONT) or has_tiny(back.y, results) or has_tiny(origins, 1))


@inline
def answer_rounds(first: int, last: int, job: NDArray, window: NDArray, work: NDArray, answer: Any) -> bool:
    """Returns whether all of their batches are answered."""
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
