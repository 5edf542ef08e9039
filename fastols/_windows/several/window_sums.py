"""The two scans by shifted sums in place of states, for the slopes and the intercept of windows of rows.

From one pivot to the next, all sums are about one origin, so a window's are its suffix's plus its prefix's. Eliminating
them is Cholesky's method on the normal equations, which is accurate only if little cancels. That is checked for each
window, and if any fails, the batch takes states instead.

Column 0 is the root of each row's weight, and so stands for the intercept; the variables follow. Every operation runs
over many steps at once, so that loops whose length is known only at run time cost little.
"""

from math import inf, nan

from ..._compile.decorators import inline, routine
from ..._compile.lane_arrays import LaneArray, as_lanes
from ..._compile.lanes import bits, muladd, repeat, sqrt, where
from ..._compile.memory import Pointer, advance, out_of_line, prefetch
from ..._compile.structs import struct_at
from ..._math.factor import MEANS, state_size
from ..._math.finish import SLOPE
from ..._math.plane import Reading, cross_product
from ..._math.state import WEIGHT, N
from ..._reduce.several.workspace import BlockColumn, low_at
from ..lane_rows import CACHE_LINE
from ..pivots import Plan, ScanLengths
from ..strips import MOST_STEPS, Batch, Output
from ..window_sums import LONGEST_FRONT, next_shared_pivot
from .results import KEPT_STEPS, write_steps
from .rows import column_room

_MOST_CANCELLED = 1000.0  # It leaves 12 digits. No predictor that `plane` would call collinear passes this.
_TINY, _HUGE = 1e-280, 1e280
_PITCH = LONGEST_FRONT + 13  # Steps of one sum. The surplus keeps them out of each other's cache sets.


@inline
def _column(rows: Pointer, variables: int, k: int) -> LaneArray:
    """Column k of the sums' terms. After the variables comes 1 for each row that is used."""
    if k == 0 or k > variables:
        return advance(as_lanes(column_room(rows, variables, variables)), MOST_STEPS + 1 if k else 0)
    return as_lanes(column_room(rows, variables, k - 1))


@inline
def _sum(table: LaneArray, j: int, k: int) -> LaneArray:
    """The sums of column j times column k, for j ≤ k. Item (0, variables + 1) counts the rows."""
    return advance(table, ((k * (k + 1) >> 1) + j) * _PITCH)


@routine
def _weigh(rows: Pointer, variables: int, steps: int) -> None:
    out_of_line()
    roots = _column(rows, variables, 0)
    ones = _column(rows, variables, variables + 1)
    weighted = struct_at(BlockColumn, rows, variables).values != 0
    for step in range(steps):
        used = roots[step] > 0.0 if weighted else repeat(1.0) > 0.0
        for k in range(variables):
            value = as_lanes(column_room(rows, variables, k))[step]
            used = used & (value == value)
        ones[step] = where(used, 1.0, 0.0)
        roots[step] = where(used, sqrt(roots[step]), 0.0) if weighted else ones[step]


@inline
def _choose_origin(front: Pointer, variables: int, start: int, end: int, middle: LaneArray, origin: LaneArray) -> None:
    """The mean of the middle if it has rows, and else that of the front's."""
    ones = _column(front, variables, variables + 1)
    for k in range(variables):
        values = _column(front, variables, k + 1)
        total = count = repeat(0.0)
        for step in range(start, end, 1 + (end - start >> 4)):
            total = total + where(ones[step] > 0.0, values[step], 0.0)
            count = count + ones[step]
        origin[2 * k] = where(middle[N] > 0.0, middle[MEANS + 2 * k], where(count > 0.0, total / count, 0.0))
        origin[2 * k + 1] = middle[MEANS + 2 * k + 1]


@routine
def _centre(rows: Pointer, variables: int, start: int, end: int, origin: LaneArray) -> None:
    out_of_line()
    roots = _column(rows, variables, 0)
    for k in range(variables):
        column = struct_at(BlockColumn, rows, k)
        values = _column(rows, variables, k + 1)
        high = origin[2 * k]
        low = origin[2 * k + 1]
        for step in range(start, end):
            gap = (values[step] - high) + low_at(column, step) if column.low else values[step] - high
            values[step] = where(roots[step] > 0.0, (gap - low) * roots[step], 0.0)


@inline
def _scan_sums(
    front: Pointer, back: Pointer, variables: int, start: int, end: int, last: int, middle: LaneArray, table: LaneArray
) -> None:
    """Fill the table with the sums of the windows at steps start..last."""
    for k in range(variables + 2):
        for j in range(k + 1 if k <= variables else 1):
            left = k if k > variables else j
            suffix = repeat(0.0)
            if k > variables or k == 0:
                suffix = middle[N if k else WEIGHT]
            elif j:
                suffix = cross_product(middle, variables, j - 1, k - 1)
            sums = advance(_sum(table, j, k), -start)
            a = _column(front, variables, left)
            b = _column(front, variables, k)
            sums[end] = suffix
            for step in range(end - 1, start - 1, -1):
                suffix = muladd(a[step], b[step], suffix)
                sums[step] = suffix
            a = _column(back, variables, left)
            b = _column(back, variables, k)
            ahead = struct_at(BlockColumn, back, j).ahead if j + 1 == k else 0
            prefix = repeat(0.0)
            for step in range(start, last):
                if ahead:
                    prefetch(ahead + step * CACHE_LINE)
                sums[step] = sums[step] + prefix
                prefix = muladd(a[step], b[step], prefix)


@routine
def _subtract_products(target: LaneArray, a: LaneArray, b: LaneArray, steps: int) -> None:
    out_of_line()
    for i in range(steps):
        target[i] = muladd(-a[i], b[i], target[i])


@inline
def _eliminate(table: LaneArray, variables: int, steps: int, spare: LaneArray) -> None:
    """Leave the coefficients in y's column, and in `spare` the factor by which each step's sums cancelled."""
    inverses = advance(spare, KEPT_STEPS)
    for k in range(variables + 1):
        for i in range(steps):
            spare[(2 + k) * KEPT_STEPS + i] = _sum(table, k, k)[i]
    for j in range(variables):
        pivots = _sum(table, j, j)
        squares = advance(spare, (2 + j) * KEPT_STEPS)
        for i in range(steps):
            inverses[i] = 1.0 / pivots[i]
            cancelled = spare[i] * squares[i] * inverses[i] if j else repeat(1.0)
            spare[i] = where((pivots[i] > _TINY) & (squares[i] < _HUGE), cancelled, inf)
        for k in range(variables, j, -1):
            factors = _sum(table, j, k)
            diagonal = _sum(table, k, k)
            for i in range(steps):
                product = factors[i]
                factors[i] = product * inverses[i]
                diagonal[i] = muladd(-product, factors[i], diagonal[i])
            for row in range(j + 1, k):
                _subtract_products(_sum(table, row, k), _sum(table, j, row), factors, steps)
        if j == 0:
            syy = _sum(table, variables, variables)
            squares = advance(spare, (2 + variables) * KEPT_STEPS)
            for i in range(steps):
                sound = (syy[i] * _MOST_CANCELLED > squares[i]) & (syy[i] > _TINY) & (squares[i] < _HUGE)
                spare[i] = where(sound, spare[i], inf)
    for j in range(variables - 2, -1, -1):
        for k in range(j + 1, variables):
            _subtract_products(_sum(table, j, variables), _sum(table, j, k), _sum(table, k, variables), steps)


@inline
def _finish(
    table: LaneArray, reading: Reading, steps: int, fewest: float, origin: LaneArray, cancelled: LaneArray
) -> bool:
    """Put the intercept and the slopes in their final form. Returns False if any may have lost its digits."""
    variables = reading.variables
    counts = _sum(table, 0, variables + 1)
    intercepts = _sum(table, 0, variables)
    doubtful = repeat(0.0) > 0.0
    for i in range(steps):
        answered = counts[i] >= fewest
        doubtful = doubtful | (answered & ~(cancelled[i] <= _MOST_CANCELLED))
        high = origin[2 * variables - 2]
        low = origin[2 * variables - 1] + intercepts[i]
        for j in range(variables - 1):
            slopes = _sum(table, j + 1, variables)
            high = muladd(-slopes[i], origin[2 * j], high)
            low = muladd(-slopes[i], origin[2 * j + 1], low)
            slopes[i] = where(answered, muladd(slopes[i], reading.units[j], 0.0), nan)
        intercepts[i] = where(answered, high + low, nan)
    return not bits(doubtful)


@routine
def answer_by_sums(
    batch: Batch, plan: Plan, lengths: ScanLengths, front: Pointer, back: Pointer, states: LaneArray, reading: Reading
) -> bool:
    """Write the results, or return False. `states` opens with the middle; the rest is ours, as are the rows."""
    out_of_line()
    job = batch.job
    variables = reading.variables
    size = state_size(variables)
    empty = advance(states, size)
    origin = advance(empty, size)
    spare = advance(origin, size)
    table = advance(spare, (3 + variables) * KEPT_STEPS)
    fewest = max(job.min_periods, float(variables))
    for field in range(size):
        empty[field] = repeat(0.0)
    _weigh(front, variables, lengths.steps)
    _weigh(back, variables, lengths.back_steps)
    start = 0
    while start < lengths.results:
        end = next_shared_pivot(plan, start, lengths.steps)
        last = min(end + 1, lengths.results)
        middle = states if end == lengths.steps else empty
        _choose_origin(front, variables, start, end, middle, origin)
        _centre(front, variables, start, end, origin)
        _centre(back, variables, start, last, origin)
        _scan_sums(front, back, variables, start, end, last, middle, table)
        for first in range(start, last, KEPT_STEPS):
            steps = min(KEPT_STEPS, last - first)
            _eliminate(advance(table, first - start), variables, steps, spare)
            if not _finish(advance(table, first - start), reading, steps, fewest, origin, spare):
                return False
        for k in range(job.output_count):
            output = struct_at(Output, job.outputs, k)
            values = _sum(table, output.predictor + 1 if output.statistic == SLOPE else 0, variables)
            kept = _sum(table, k, variables + 2)
            for step in range(start, last):
                kept[step] = values[step - start]
        start = last
    for k in range(job.output_count):
        write_steps(batch, k, _sum(table, k, variables + 2), 0, lengths.results)
    return True
