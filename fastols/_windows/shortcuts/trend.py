"""As `stretches`, for short windows whose x counts the rows. Then x need not be read, and Sxx is n(n² − 1)/12."""

from math import inf, nan
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..._compile.decorators import inline, kernel
from ..._compile.lanes import ALL, WIDTH, Real, bits, load, muladd, repeat, store
from ..._compile.memory import address, advance, lesser, prefetch, scratch
from ..._compile.tuples import lane_tuples
from ..._math.finish import LARGEST_SQUARES, SMALLEST_SQUARES
from ..lane_rows import CACHE_LINE, POSITIONS_WORDS, LaneColumn, read_column
from ..pivots import Slide
from ..strip_results import wants_intercept
from ..strips import Batch, columns_of, lane_of, whole_squares
from .sliding import answer_rounds, set_ranges
from .stretches import has_tiny, least, most


class _Sums(NamedTuple):
    dy: Real
    dx_dy: Real


@inline
def _plus_row(sums: _Sums, dx: float, dy: Real) -> _Sums:
    return _Sums(sums.dy + dy, muladd(dx, dy, sums.dx_dy))


@inline
def _scan(batch: Batch, y: LaneColumn, window: int, results: int, first_x: Real, intercepts: bool) -> tuple[Real, Real]:
    """Returns the least and the most |Sxy|."""
    lead = window - 1
    back = advance(y.values, lead * WIDTH)
    suffixes = lane_tuples(_Sums, batch.rest)
    per_sxx = 12.0 / (window * (window * window - 1)) if window >= batch.job.min_periods else nan
    per_row = 1.0 / window
    lowest, highest = repeat(inf), repeat(0.0)
    for start in range(0, results, window):
        origin = load(back, start * WIDTH)
        suffix = prefix = _Sums(repeat(0.0), repeat(0.0))
        suffixes[lead] = suffix
        dx = 0.0
        for i in range(lead - 1, -1, -1):
            dx -= 1.0
            suffix = _plus_row(suffix, dx, load(y.values, (start + i) * WIDTH) - origin)
            suffixes[i] = suffix
        dx = 0.0
        for step in range(start, lesser(start + window, results)):
            prefetch(y.ahead + step * CACHE_LINE)
            prefix = _plus_row(prefix, dx, load(back, step * WIDTH) - origin)
            suffix = suffixes[step - start]
            dy = suffix.dy + prefix.dy
            sxy = muladd(0.5 * lead - dx, dy, suffix.dx_dy + prefix.dx_dy)
            slope = muladd(sxy, per_sxx, 0.0)  # Adding 0 turns -0 into 0.
            store(batch.slopes, step * WIDTH, slope)
            if intercepts:
                mean_x = first_x + (step - 0.5 * lead)
                store(batch.intercepts, step * WIDTH, muladd(-slope, mean_x, muladd(dy, per_row, origin)))
            lowest, highest = least(lowest, abs(sxy)), most(highest, abs(sxy))
            dx += 1.0
    return lowest, highest


@inline
def _answer(batch: Batch, slide: Slide, results: int) -> bool:
    steps = slide.rows - 1 + results
    ranges = set_ranges(batch, slide.shift + 1 - slide.rows, steps, scratch(POSITIONS_WORDS, np.int64))
    y = read_column(batch, columns_of(batch.job).y, ranges, whole_squares(steps), batch.own_rows)
    if address(y.low):
        return False
    first_x = scratch(WIDTH, np.float64)
    for j in range(WIDTH):
        first_x[j] = lane_of(batch, j).first + slide.shift
    lowest, highest = _scan(batch, y, slide.rows, results, load(first_x, 0), wants_intercept(batch.job))
    # Sxx lies between 1/2 and 2e6, so these margins keep Sxy²/Sxx in range.
    if bits(highest * highest < 0.5 * LARGEST_SQUARES) != ALL:
        return False
    return bits(lowest * lowest >= 2e6 * SMALLEST_SQUARES) == ALL or not has_tiny(y.values, steps)


@kernel
def roll_trend(first: int, last: int, job: NDArray, window: NDArray, work: NDArray) -> bool:
    """For a `Slide` of 2 to `sliding.LONGEST_SHORT` rows that needs them all, without groups."""
    return answer_rounds(first, last, job, window, work, _answer)
