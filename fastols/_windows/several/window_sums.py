"""The two scans by shifted sums in place of states, for the slopes and the intercept of windows of rows.

From one pivot to the next, all sums are about one origin, so a window's are its suffix's plus its prefix's. Eliminating
them is Cholesky's method on the normal equations, which is accurate only if little cancels. That is checked for each
window, and if any fails, the batch takes states instead.

Column 0 is the root of each row's weight, and so stands for the intercept; the variables follow. Every operation runs
over many steps at once, so that loops whose length is known only at run time cost little.
"""

from math import inf, nan
from typing import NamedTuple

from numpy.typing import NDArray

from ..._compile.decorators import inline, kernel, routine
from ..._compile.lane_arrays import LaneArray, as_floats, as_lanes
from ..._compile.lanes import WIDTH, bits, muladd, repeat, sqrt, where
from ..._compile.memory import Pointer, advance, lesser, out_of_line, prefetch
from ..._compile.structs import struct_at
from ..._math.factor import MEANS, clear, copy, state_size
from ..._math.finish import SLOPE
from ..._math.plane import Reading, cross_product, make_reading
from ..._math.state import WEIGHT, N, at_least
from ..._reduce.several.workspace import BlockColumn, low_at
from ..lane_rows import CACHE_LINE
from ..pivots import PLAN_WORK, Plan, Slide, new_plan, plan_rows, scan_lengths
from ..strips import BATCH_WORK, MOST_STEPS, Batch, Output, assign_lanes, new_batch, whole_squares
from ..window_sums import LONGEST_FRONT, next_shared_pivot
from .middles import PIECES, merge_leaves, read_piece
from .results import KEPT_STEPS, write_steps
from .rows import column_room, read_variables, rows_floats

_MOST_CANCELLED = 1000.0  # It leaves 12 digits. No predictor that `plane` would call collinear passes this.
_TINY, _HUGE = 1e-280, 1e280
_PITCH = LONGEST_FRONT + 13  # Steps of one sum. The surplus keeps them out of each other's cache sets.


class _Areas(NamedTuple):
    front: Pointer
    back: Pointer
    piece: Pointer  # Rows of the middle.
    leaves: LaneArray  # The state of the middle's leaves, and room for another.
    origin: LaneArray
    spare: LaneArray
    table: LaneArray
    plan: Pointer


@inline
def _table_size(variables: int) -> int:
    """The sums, the counts, and then a batch's values of each output."""
    return ((variables + 3) * (variables + 4) >> 1) * _PITCH


@inline
def _areas(batch: Batch, variables: int) -> _Areas:
    back = advance(batch.rest, rows_floats(variables))
    piece = advance(back, rows_floats(variables))
    leaves = as_lanes(advance(piece, rows_floats(variables)))
    origin = advance(leaves, 2 * state_size(variables))
    spare = advance(origin, variables)
    table = advance(spare, (3 + variables) * KEPT_STEPS)
    return _Areas(
        batch.rest, back, piece, leaves, origin, spare, table, as_floats(advance(table, _table_size(variables)))
    )


def work_floats(variables: int) -> int:
    lanes = 2 * state_size(variables) + variables + (3 + variables) * KEPT_STEPS + _table_size(variables)
    return BATCH_WORK + 3 * rows_floats(variables) + WIDTH * lanes + PLAN_WORK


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
def _choose_origin(areas: _Areas, variables: int, start: int, end: int, last: int) -> None:
    """The mean of a sample of the rows from one pivot to the next."""
    for k in range(variables):
        total = count = repeat(0.0)
        for side in range(2):
            rows = areas.back if side else areas.front
            ones = _column(rows, variables, variables + 1)
            values = _column(rows, variables, k + 1)
            for step in range(start, last if side else end, 1 + (end - start >> 3)):
                total = total + where(ones[step] > 0.0, values[step], 0.0)
                count = count + ones[step]
        areas.origin[k] = where(count > 0.0, total / count, 0.0)


@routine
def _centre(rows: Pointer, variables: int, start: int, end: int, origin: LaneArray) -> None:
    out_of_line()
    roots = _column(rows, variables, 0)
    for k in range(variables):
        column = struct_at(BlockColumn, rows, k)
        values = _column(rows, variables, k + 1)
        high = origin[k]
        for step in range(start, end):
            gap = (values[step] - high) + low_at(column, step) if column.low else values[step] - high
            values[step] = where(roots[step] > 0.0, gap * roots[step], 0.0)


@inline
def _sums_of_leaves(leaves: LaneArray, variables: int, origin: LaneArray, gaps: LaneArray, table: LaneArray) -> None:
    """Write a state as sums about the origin, at the table's first step."""
    gaps[0] = repeat(1.0)
    for k in range(variables):
        gaps[k + 1] = (leaves[MEANS + 2 * k] - origin[k]) + leaves[MEANS + 2 * k + 1]
    for k in range(variables + 1):
        for j in range(k + 1):
            centred = cross_product(leaves, variables, j - 1, k - 1) if j else repeat(0.0)
            _sum(table, j, k)[0] = muladd(leaves[WEIGHT] * gaps[j], gaps[k], centred)
    _sum(table, 0, variables + 1)[0] = leaves[N]


@inline
def _add_piece(rows: Pointer, variables: int, steps: int, table: LaneArray) -> None:
    """Add these rows to the sums at the table's first step."""
    for k in range(variables + 2):
        for j in range(k + 1 if k <= variables else 1):
            a = _column(rows, variables, j if k <= variables else k)
            b = _column(rows, variables, k)
            even = odd = repeat(0.0)
            for step in range(0, steps, 2):
                even = muladd(a[step], b[step], even)
                odd = muladd(a[step + 1], b[step + 1], odd)
            _sum(table, j, k)[0] = _sum(table, j, k)[0] + (even + odd)


@inline
def _sum_middle(
    batch: Batch, slide: Slide, plan: Plan, areas: _Areas, variables: int, is_last: bool, table: LaneArray
) -> None:
    """Only the windows of the last pivot hold the middle."""
    size = state_size(variables)
    clear(areas.leaves, size)
    if is_last:
        merge_leaves(batch, slide, plan, variables, advance(areas.leaves, size), areas.leaves)
    _sums_of_leaves(areas.leaves, variables, areas.origin, areas.spare, table)
    for piece in range(PIECES if is_last else 0):
        steps = whole_squares(read_piece(batch, slide, plan, piece, variables, areas.piece))
        if steps:
            _weigh(areas.piece, variables, steps)
            _centre(areas.piece, variables, 0, steps, areas.origin)
            _add_piece(areas.piece, variables, steps, table)


@inline
def _scan_sums(areas: _Areas, variables: int, start: int, end: int, last: int) -> None:
    """Fill the table with the sums of the windows at steps start..last. It has the middle's at `end`."""
    for k in range(variables + 2):
        for j in range(k + 1 if k <= variables else 1):
            left = j if k <= variables else k
            sums = advance(_sum(areas.table, j, k), -start)
            a = _column(areas.front, variables, left)
            b = _column(areas.front, variables, k)
            suffix = sums[end]
            for step in range(end - 1, start - 1, -1):
                suffix = muladd(a[step], b[step], suffix)
                sums[step] = suffix
            a = _column(areas.back, variables, left)
            b = _column(areas.back, variables, k)
            ahead = struct_at(BlockColumn, areas.back, j).ahead if j + 1 == k else 0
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
        intercept = origin[variables - 1]
        for j in range(variables - 1):
            slopes = _sum(table, j + 1, variables)
            intercept = muladd(-slopes[i], origin[j], intercept)
            slopes[i] = where(answered, muladd(slopes[i], reading.units[j], 0.0), nan)
        intercepts[i] = where(answered, intercept + intercepts[i], nan)
    return not bits(doubtful)


@inline
def _answer(batch: Batch, slide: Slide, plan: Plan, areas: _Areas, reading: Reading) -> bool:
    """Write the batch's results, or return False."""
    job = batch.job
    variables = reading.variables
    table = areas.table
    lengths = scan_lengths(batch, plan, False)
    read_variables(batch, variables, plan.fronts, lengths.steps, areas.front)
    read_variables(batch, variables, plan.backs, lengths.back_steps, areas.back)
    _weigh(areas.front, variables, lengths.steps)
    _weigh(areas.back, variables, lengths.back_steps)
    fewest = at_least(job.min_periods, float(variables))
    start = 0
    while start < lengths.results:
        end = next_shared_pivot(plan, start, lengths.steps)
        last = lesser(end + 1, lengths.results)
        _choose_origin(areas, variables, start, end, last)
        _centre(areas.front, variables, start, end, areas.origin)
        _centre(areas.back, variables, start, last, areas.origin)
        _sum_middle(batch, slide, plan, areas, variables, end == lengths.steps, advance(table, end - start))
        _scan_sums(areas, variables, start, end, last)
        for first in range(start, last, KEPT_STEPS):
            steps = lesser(KEPT_STEPS, last - first)
            _eliminate(advance(table, first - start), variables, steps, areas.spare)
            if not _finish(advance(table, first - start), reading, steps, fewest, areas.origin, areas.spare):
                return False
        for k in range(job.output_count):
            output = struct_at(Output, job.outputs, k)
            values = _sum(table, output.predictor + 1 if output.statistic == SLOPE else 0, variables)
            copy(values, advance(_sum(table, k, variables + 2), start), last - start)
        start = last
    for k in range(job.output_count):
        write_steps(batch, k, _sum(table, k, variables + 2), 0, lengths.results)
    return True


@kernel
def roll_by_sums(numbers: NDArray, job: NDArray, window: NDArray, work: NDArray, scales: NDArray) -> int:
    """As `rolling.roll`. The batches that are left to that move to the front of `numbers`. Returns how many."""
    batch = new_batch(job, work)
    slide = struct_at(Slide, window, 0)
    reading = make_reading(scales, True, False)
    areas = _areas(batch, reading.variables)
    plan = new_plan(areas.plan)
    left = 0
    for index in range(len(numbers)):
        plan_rows(batch, slide, assign_lanes(batch, numbers[index]), plan)
        if not _answer(batch, slide, plan, areas, reading):
            numbers[left] = numbers[index]
            left += 1
    return left
