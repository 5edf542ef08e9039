"""The two scans of `rolling` by shifted sums in place of states, where those meet the same bound in half the time.

The sums are taken about a row that the window itself holds, or about the mean of its middle. At most LONGEST_FRONT
rows are added to them, and centring cancels at most that factor. That leaves 11 digits of the slope and the
intercept, but none of a small RSS; and a row of low weight would be no safe origin. So other statistics, and weighted
rows, take states.
"""

from math import inf, nan
from typing import NamedTuple

from .._columns.reading import lanes_at
from .._compile.decorators import inline, routine
from .._compile.lanes import ALL, WIDTH, Real, Truth, bits, load, mask_of, muladd, repeat, where
from .._compile.memory import Pointer, advance, lesser, out_of_line, prefetch
from .._compile.tuples import gather_tuple, lane_tuples
from .._math.finish import LARGEST_SQUARES, SMALLEST_SQUARES
from .._math.state import State
from .lane_rows import CACHE_LINE, LaneRows
from .pivots import SHORT_MIDDLE, Plan, Scan
from .strip_results import keep_line
from .strips import STRIP, Batch, Job

LONGEST_FRONT = STRIP + SHORT_MIDDLE
_TINY_DY = 1e-150  # A smaller dy could underflow in dx·dy.


class _Sums(NamedTuple):
    """Of n rows, whose dx and dy are measured from the origin (x + x_low, y + y_low)."""

    n: Real
    x: Real
    x_low: Real
    y: Real
    y_low: Real
    dx: Real
    dy: Real
    dx_dx: Real
    dx_dy: Real


@inline
def _no_sums() -> _Sums:
    zero = repeat(0.0)
    return _Sums(zero, zero, zero, zero, zero, zero, zero, zero, zero)


@inline
def _is_tiny(dy: Real) -> Truth:
    return (abs(dy) < _TINY_DY) & (dy != 0.0)


@inline
def _add_row(sums: _Sums, rows: LaneRows, step: int, pivot: Truth) -> tuple[_Sums, Real]:
    """The sums with one more row, or none at a pivot; and that row's dy. The first row becomes the origin."""
    at = step * WIDTH
    x, y = load(rows.x, at), load(rows.y, at)
    x_low, y_low = lanes_at(rows.x_low, at, 0.0), lanes_at(rows.y_low, at, 0.0)
    used = (x == x) & (y == y)
    empty = sums.n == 0.0
    x0, x0_low = where(empty, x, sums.x), where(empty, x_low, sums.x_low)
    y0, y0_low = where(empty, y, sums.y), where(empty, y_low, sums.y_low)
    dx = where(used, (x - x0) + (x_low - x0_low), 0.0)
    dy = where(used, (y - y0) + (y_low - y0_low), 0.0)
    added = _Sums(
        n=where(pivot, 0.0, where(used, sums.n + 1.0, sums.n)),
        x=x0,
        x_low=x0_low,
        y=y0,
        y_low=y0_low,
        dx=where(pivot, 0.0, sums.dx + dx),
        dy=where(pivot, 0.0, sums.dy + dy),
        dx_dx=where(pivot, 0.0, muladd(dx, dx, sums.dx_dx)),
        dx_dy=where(pivot, 0.0, muladd(dx, dy, sums.dx_dy)),
    )
    return added, dy


@inline
def _line(job: Job, a: _Sums, b: _Sums) -> tuple[Real, Real]:
    """The slope and the intercept of the rows of both. b's sums move to a's origin, if a has one."""
    from_a = a.n > 0.0
    both = from_a & (b.n > 0.0)
    gap_x = where(both, (b.x - a.x) + (b.x_low - a.x_low), 0.0)
    gap_y = where(both, (b.y - a.y) + (b.y_low - a.y_low), 0.0)
    b_dx, b_dy = muladd(b.n, gap_x, b.dx), muladd(b.n, gap_y, b.dy)
    n = a.n + b.n
    dx, dy = a.dx + b_dx, a.dy + b_dy
    dx_dx = muladd(gap_x, b.dx + b_dx, a.dx_dx + b.dx_dx)
    dx_dy = muladd(gap_x, b_dy, muladd(gap_y, b.dx, a.dx_dy + b.dx_dy))

    share = 1.0 / n
    mean_dx = dx * share
    sxx = muladd(-mean_dx, dx, dx_dx)
    slope = muladd(-mean_dx, dy, dx_dy) / sxx
    ok = (n >= job.min_periods) & (sxx >= SMALLEST_SQUARES) & (sxx < LARGEST_SQUARES) & (abs(slope) < inf)
    slope = where(ok, slope + 0.0, nan)  # Adding 0 turns -0 into 0.

    x0, x0_low = where(from_a, a.x, b.x), where(from_a, a.x_low, b.x_low)
    y0, y0_low = where(from_a, a.y, b.y), where(from_a, a.y_low, b.y_low)
    intercept = muladd(-slope, x0, y0) + muladd(-slope, mean_dx + x0_low, muladd(dy, share, y0_low))
    return slope * job.unit, intercept


@inline
def sums_of_middle(middle: State) -> tuple[_Sums, Truth]:
    """A state as sums about its mean, and where its spread of y is too small to square."""
    zero = repeat(0.0)
    sxx = where(middle.weight < inf, middle.sxx, nan)
    sxy = middle.slope * middle.sxx
    syy = muladd(sxy, middle.slope, middle.rss)
    sums = _Sums(middle.n, middle.x, middle.x_low, middle.y, middle.y_low, zero, zero, sxx, sxy)
    return sums, (syy > 0.0) & (syy < SMALLEST_SQUARES)


@inline
def next_shared_pivot(plan: Plan, step: int, steps: int) -> int:
    """The next step along the front at which all lanes have a pivot, or its end."""
    while step < steps and plan.front_pivots[step] != ALL:
        step += 1
    return step


@routine
def answer_by_sums(batch: Batch, scan: Scan, plan: Plan, stack: Pointer) -> bool:
    """Keep the line of each window, none of which may be `tied`. Returns False if the sums may have underflowed."""
    out_of_line()
    suffixes = lane_tuples(_Sums, stack)
    middle, doubtful = sums_of_middle(scan.middle[0])
    prefix = _no_sums()
    start = 0
    while start < scan.results:  # From pivot to pivot, so that short windows' suffixes stay in the first-level cache.
        end = scan.steps if scan.timed else next_shared_pivot(plan, start, scan.steps)
        suffix = middle if end == scan.steps else _no_sums()
        suffixes[end - start] = suffix
        for step in range(end - 1, start - 1, -1):
            prefetch(scan.back.x_ahead + (start + end - step) * CACHE_LINE)
            suffix, dy = _add_row(suffix, scan.front, step, mask_of(plan.front_pivots[step]))
            suffixes[step - start] = suffix
            doubtful = doubtful | _is_tiny(dy)
        for step in range(start, lesser(end + 1, scan.results)):
            prefetch(scan.back.y_ahead + step * CACHE_LINE)
            if scan.timed:
                suffix = gather_tuple(suffixes, advance(plan.front_steps, step * WIDTH))
            else:
                suffix = suffixes[step - start]
            slope, intercept = _line(batch.job, suffix, prefix)
            keep_line(batch, step, slope, intercept)
            between_origins = (prefix.y - suffix.y) + (prefix.y_low - suffix.y_low)
            prefix, dy = _add_row(prefix, scan.back, step, mask_of(plan.back_pivots[step + 1]))
            doubtful = doubtful | _is_tiny(dy) | _is_tiny(between_origins)
        start = end + 1
    return not bits(doubtful)
