"""`rolling`'s two scans by shifted sums, four times as fast, for the cases where those meet the same bound.

The sums are taken about a row that the window itself holds, or about the mean of its middle range. At most LONGEST_HEAD
rows are added to them, and centring cancels at most that factor. That leaves 11 digits of the slope and the
intercept, but none of a small RSS, and a row of low weight would be no safe origin: all else takes full states.
"""

from math import inf, nan
from typing import NamedTuple

from .._columns.reading import lanes_at
from .._compile.decorators import inline, routine
from .._compile.lanes import ALL, WIDTH, Real, Truth, bits, gather, load, mask_of, muladd, repeat, store, where
from .._compile.memory import Pointer, address, advance, out_of_line, prefetch
from .._math.finish import LARGEST_SQUARES, SMALLEST_SQUARES
from .._math.stacks import LANES_STATE, get_lanes
from .pivots import SHORT_MIDDLE, TAIL_PIVOTS
from .strip_results import record_line
from .strips import STRIP, Job, LaneRows

LONGEST_HEAD = STRIP + SHORT_MIDDLE
_TINY_STEP = 1e-150  # A smaller dy could underflow in dx·dy.


class _Sums(NamedTuple):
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
def _add_row(s: _Sums, rows: LaneRows, step: int, pivot: Truth) -> tuple[_Sums, Truth]:
    """The sums with one more row, or empty at a pivot; and where that row's dy is too small to trust."""
    x, y = load(rows.x, step * WIDTH), load(rows.y, step * WIDTH)
    x_low, y_low = lanes_at(rows.x_low, step * WIDTH, 0.0), lanes_at(rows.y_low, step * WIDTH, 0.0)
    used, empty = (x == x) & (y == y), s.n == 0.0
    x0, x0_low = where(empty, x, s.x), where(empty, x_low, s.x_low)
    y0, y0_low = where(empty, y, s.y), where(empty, y_low, s.y_low)
    dx, dy = where(used, (x - x0) + (x_low - x0_low), 0.0), where(used, (y - y0) + (y_low - y0_low), 0.0)
    added = _Sums(
        where(pivot, 0.0, where(used, s.n + 1.0, s.n)), x0, x0_low, y0, y0_low,
        where(pivot, 0.0, s.dx + dx), where(pivot, 0.0, s.dy + dy),
        where(pivot, 0.0, muladd(dx, dx, s.dx_dx)), where(pivot, 0.0, muladd(dx, dy, s.dx_dy)),
    )  # fmt: skip
    return added, (abs(dy) < _TINY_STEP) & (dy != 0.0)


@inline
def _line(job: Job, a: _Sums, b: _Sums) -> tuple[Real, Real]:
    """The slope and the intercept of the rows of both, from their sums about one origin."""
    from_a, n = a.n > 0.0, a.n + b.n
    both = from_a & (b.n > 0.0)
    gap_x, gap_y = (
        where(both, (b.x - a.x) + (b.x_low - a.x_low), 0.0),
        where(both, (b.y - a.y) + (b.y_low - a.y_low), 0.0),
    )
    b_dx, b_dy = muladd(b.n, gap_x, b.dx), muladd(b.n, gap_y, b.dy)
    dx, dy, share = a.dx + b_dx, a.dy + b_dy, 1.0 / n
    mean_dx = dx * share
    sxx = muladd(-mean_dx, dx, muladd(gap_x, b.dx + b_dx, a.dx_dx + b.dx_dx))
    sxy = muladd(-mean_dx, dy, muladd(gap_x, b_dy, muladd(gap_y, b.dx, a.dx_dy + b.dx_dy)))
    slope = sxy / sxx
    ok = (n >= job.min_periods) & (sxx >= SMALLEST_SQUARES) & (sxx < LARGEST_SQUARES) & (abs(slope) < inf)
    slope = where(ok, slope + 0.0, nan)
    rest = muladd(-slope, mean_dx + where(from_a, a.x_low, b.x_low), muladd(dy, share, where(from_a, a.y_low, b.y_low)))
    return slope * job.unit, muladd(-slope, where(from_a, a.x, b.x), where(from_a, a.y, b.y)) + rest


@inline
def _put(scan: Pointer, step: int, s: _Sums) -> None:
    p = advance(scan, step * LANES_STATE)
    store(p, 0, s[0]), store(p, 8, s[1]), store(p, 16, s[2]), store(p, 24, s[3]), store(p, 32, s[4])
    store(p, 40, s[5]), store(p, 48, s[6]), store(p, 56, s[7]), store(p, 64, s[8])


@inline
def _get(scan: Pointer, step: int, head_at: Pointer) -> _Sums:
    """The head's sums for the step-th result."""
    if address(head_at):
        p, at = scan, advance(head_at, step * WIDTH)
        return _Sums(
            gather(p, at, 0), gather(p, at, 8), gather(p, at, 16), gather(p, at, 24), gather(p, at, 32),
            gather(p, at, 40), gather(p, at, 48), gather(p, at, 56), gather(p, at, 64),
        )  # fmt: skip
    p = advance(scan, step * LANES_STATE)
    return _Sums(
        load(p, 0), load(p, 8), load(p, 16), load(p, 24), load(p, 32), load(p, 40), load(p, 48), load(p, 56),
        load(p, 64),
    )  # fmt: skip


@inline
def _stretch_end(pivots: Pointer, start: int, steps: int) -> int:
    """The head's next step at which all lanes meet a pivot, or its end."""
    while start < steps and pivots[start] != ALL:
        start += 1
    return start


@routine
def record_by_sums(
    job: Job, head: LaneRows, tail: LaneRows, steps: int, results: int, pivots: Pointer, head_at: Pointer,
    middles: Pointer, scan: Pointer,
) -> bool:  # fmt: skip
    """Record each window, and return whether the sums held.

    Each result takes one more row of the tail. With a null `head_at`, it also drops one of the head's `steps` rows.
    """
    out_of_line()
    middle, zero = get_lanes(middles, 0), repeat(0.0)
    sxy = middle.slope * middle.sxx
    syy = muladd(sxy, middle.slope, middle.rss)
    doubts = bits((syy > 0.0) & (syy < SMALLEST_SQUARES))
    sxx = where(middle.weight < inf, middle.sxx, nan)
    whole = _Sums(middle.n, middle.x, middle.x_low, middle.y, middle.y_low, zero, zero, sxx, sxy)
    empty = _Sums(zero, zero, zero, zero, zero, zero, zero, zero, zero)
    forward, tiny, start = empty, zero > 0.0, 0
    while start < results:  # From pivot to pivot, so that the sums of short windows stay in the first-level cache.
        end = steps if address(head_at) else _stretch_end(pivots, start, steps)
        back = whole if end == steps else empty
        _put(scan, end - start, back)
        for step in range(end - 1, start - 1, -1):
            prefetch(tail.x_ahead + 64 * (start + end - step))
            back, small = _add_row(back, head, step, mask_of(pivots[step]))
            _put(scan, step - start, back)
            tiny = tiny | small
        for step in range(start, end + 1 if end < results else results):
            prefetch(tail.y_ahead + 64 * step)
            back = _get(scan, step - start, head_at)
            slope, intercept = _line(job, back, forward)
            record_line(job, step, slope, intercept)
            gap = abs((forward.y - back.y) + (forward.y_low - back.y_low))
            forward, small = _add_row(forward, tail, step, mask_of(pivots[TAIL_PIVOTS + step + 1]))
            tiny = tiny | small | (gap < _TINY_STEP) & (gap != 0.0)
        start = end + 1
    return not (doubts | bits(tiny))
