"""Windows of rows by two-stack aggregation of five sums.

All windows of a *stretch* hold one row, the origin of their suffixes and prefixes alike. So a window's sums are
simply its suffix's plus its prefix's, and their bound is that of `window_sums`:

    rows               a      b      c      D      e      f      g         D is the origin
    windows of four   abc+D   bc+De  c+Def  Defg                           the next stretch starts at h
"""

from math import inf, nan
from typing import NamedTuple

from ..._columns.reading import lanes_at
from ..._compile.decorators import inline
from ..._compile.lanes import ALL, WIDTH, Real, bits, load, muladd, repeat, store, where
from ..._compile.memory import Pointer, advance, lesser
from ..._compile.tuples import lane_tuples
from ..._math.finish import LARGEST_SQUARES, SMALLEST_SQUARES
from ..._math.state import at_least
from ..lane_rows import LaneRows, prefetch_ahead
from ..strip_results import keep_line
from ..strips import BATCH_WORK, LANE_ROWS, STRIP, Batch

_TINY_Y = 1e-130  # Larger values that differ do so by more than 1e-147, whose square is in range.


class Sums(NamedTuple):
    dx: Real
    dy: Real
    dx_dx: Real
    dx_dy: Real


class Origin(NamedTuple):
    x: Real
    x_low: Real
    y: Real
    y_low: Real


class Extremes(NamedTuple):
    """Of the windows so far. They show whether any sum may have left float64's range. NaN is ignored."""

    least_sxx: Real
    least_explained: Real  # b²·Sxx, which is at most Syy.
    most: Real  # Of their sum.


class Windows(NamedTuple):
    """Window i holds the front's rows from i on, any middle, and the back's rows up to and including i."""

    front: LaneRows
    back: LaneRows
    front_length: int  # The rows that a stretch's first window takes from the front.
    middle_rows: Real
    # If this is False, a NaN spreads through the sums. That is quicker, and suits a window that needs all its rows.
    skips_gaps: bool


_SUFFIXES = (STRIP + 1) * len(Sums._fields) * WIDTH
WORK = BATCH_WORK + LANE_ROWS + _SUFFIXES + (STRIP + 1) * WIDTH


@inline
def no_sums() -> Sums:
    return Sums(repeat(0.0), repeat(0.0), repeat(0.0), repeat(0.0))


@inline
def nothing_seen() -> Extremes:
    return Extremes(repeat(inf), repeat(inf), repeat(0.0))


@inline
def least(known: Real, value: Real) -> Real:
    return where(value < known, value, known)


@inline
def most(known: Real, value: Real) -> Real:
    return where(value > known, value, known)


@inline
def _plus_row(sums: Sums, n: Real, rows: LaneRows, step: int, origin: Origin, skips_gaps: bool) -> tuple[Sums, Real]:
    """The sums, and with `skips_gaps` their number of rows."""
    at = step * WIDTH
    x, y = load(rows.x, at), load(rows.y, at)
    # Adding -0.0 changes no value, so where there are no low parts, the compiler drops those additions.
    dx = (x - origin.x) + (lanes_at(rows.x_low, at, -0.0) - origin.x_low)
    dy = (y - origin.y) + (lanes_at(rows.y_low, at, -0.0) - origin.y_low)
    if skips_gaps:
        used = (x == x) & (y == y)
        dx, dy = where(used, dx, 0.0), where(used, dy, 0.0)
        n = n + where(used, 1.0, 0.0)
    return Sums(sums.dx + dx, sums.dy + dy, muladd(dx, dx, sums.dx_dx), muladd(dx, dy, sums.dx_dy)), n


@inline
def answer_stretch(
    batch: Batch, windows: Windows, first: int, last: int, origin: Origin, middle: Sums, seen: Extremes
) -> Extremes:
    """Keep the lines of windows first..last."""
    suffixes = lane_tuples(Sums, advance(batch.rest, LANE_ROWS))
    suffix_rows = advance(batch.rest, LANE_ROWS + _SUFFIXES)
    unit = batch.job.unit
    fewest = at_least(batch.job.min_periods, 2.0)
    suffix = middle
    n = windows.middle_rows
    suffixes[windows.front_length] = suffix
    store(suffix_rows, windows.front_length * WIDTH, n)
    for i in range(windows.front_length - 1, -1, -1):
        suffix, n = _plus_row(suffix, n, windows.front, first + i, origin, windows.skips_gaps)
        suffixes[i] = suffix
        if windows.skips_gaps:
            store(suffix_rows, i * WIDTH, n)

    per_row = _inverse(windows.middle_rows + (windows.front_length + 1), fewest)
    prefix = no_sums()
    n = repeat(0.0)
    for step in range(first, last):
        prefetch_ahead(windows.back, step)
        prefix, n = _plus_row(prefix, n, windows.back, step, origin, windows.skips_gaps)
        suffix = suffixes[step - first]
        if windows.skips_gaps:
            per_row = _inverse(load(suffix_rows, (step - first) * WIDTH) + n, fewest)
        dx, dy = suffix.dx + prefix.dx, suffix.dy + prefix.dy
        mean_dx = dx * per_row
        sxx = muladd(-mean_dx, dx, suffix.dx_dx + prefix.dx_dx)
        sxy = muladd(-mean_dx, dy, suffix.dx_dy + prefix.dx_dy)
        slope = sxy / sxx
        # The origin is a row or a mean, so its low parts lie far within the intercept's bound.
        intercept = muladd(-slope, origin.x + mean_dx, muladd(dy, per_row, origin.y))
        keep_line(batch, step, muladd(slope, unit, 0.0), intercept)  # Adding 0 turns -0 into 0.
        explained = slope * sxy
        seen = Extremes(
            least(seen.least_sxx, sxx), least(seen.least_explained, explained), most(seen.most, sxx + explained)
        )
    return seen


@inline
def _inverse(n: Real, fewest: float) -> Real:
    return where(n >= fewest, 1.0 / n, nan)


@inline
def x_is_in_range(seen: Extremes) -> bool:
    return bits((seen.least_sxx >= SMALLEST_SQUARES) & (seen.most < LARGEST_SQUARES)) == ALL


@inline
def y_is_plainly_in_range(seen: Extremes) -> bool:
    """If not, a slope was either 0, or lost to underflow: `has_tiny` tells which."""
    return bits(seen.least_explained >= SMALLEST_SQUARES) == ALL


@inline
def has_tiny(values: Pointer, steps: int) -> bool:
    tiny = repeat(0.0) > 0.0
    for step in range(steps):
        value = load(values, step * WIDTH)
        tiny = tiny | ((abs(value) < _TINY_Y) & (value != 0.0))
    return bits(tiny) != 0


@inline
def has_gaps(values: Pointer, steps: int) -> bool:
    for step in range(0, steps, 2):  # An infinity of each sign passes for a gap, which does no harm.
        pair = load(values, step * WIDTH) + load(values, lesser(step + 1, steps - 1) * WIDTH)
        if bits(pair != pair):
            return True
    return False
