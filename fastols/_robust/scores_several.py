"""The second pass behind robust errors, for several predictors: what `scores` does for one.

A row's p + 1 scores are w·e/σ · (1/√W, z), where z is x − x̄ in coordinates whose cross products are the identity.
"""

from math import nan

from numpy.typing import NDArray

from .._columns.reading import BLOCK, RowRange
from .._compile.decorators import inline, kernel, routine
from .._compile.lane_arrays import LaneArray, as_floats, as_lanes
from .._compile.lanes import (
    ALL,
    WIDTH,
    bits,
    first_lanes,
    lane,
    load,
    muladd,
    repeat,
    running,
    sqrt,
    store,
    total,
    where,
)
from .._compile.memory import Pointer, advance, out_of_line, start_of
from .._compile.packing import how_many, packed
from .._compile.structs import struct_at
from .._math.factor import clear
from .._reduce.several.along import buffer_floats, buffers_floats, read_block
from .._reduce.several.at_rows import centre_row, residual, transformed
from .._reduce.several.sums import add_products, stretch_column
from .._reduce.several.workspace import STRETCH, BlockColumn, Workspace, make_workspace, values_at, workspace_floats
from .hac_sums import edges, rows_at, sum_edges
from .scores import FULL_LEVERAGE, PLAIN, RESIDUALS, Method, Scoring, Segments

_LEAST_FREEDOM = 1e-11  # A smaller 1 − leverage is rounding: the plane must pass through that row.
_STRETCH_ROWS = STRETCH * WIDTH


@inline
def _history_floats(lags: int) -> int:
    """Room for one kind of score: the last lags + 1 of earlier blocks, then a block's, or as many zeros as lags."""
    return 2 * (lags + 1) + BLOCK + 2 * WIDTH


def memory_floats(variables: int, rows: int, size: int, lags: int) -> int:
    fixed = workspace_floats(variables) + WIDTH * size + buffers_floats(variables, rows)
    return fixed + variables * _history_floats(lags)


@inline
def _write_scores(
    work: Workspace, plane: LaneArray, per_sigma: float, method: Method, scores: Pointer, pitch: int
) -> int:
    """Write the scores of the block's used rows side by side, as lags count only those. Returns how many there are."""
    variables = work.variables
    gaps = as_lanes(work.point)
    levers = as_lanes(work.spare)
    weights = struct_at(BlockColumn, work.columns, variables)
    kind = method.kind
    kept = 0
    for step in range(work.steps):
        centre_row(work, step, plane, gaps)
        w = values_at(weights, step) if weights.values else repeat(1.0)
        e = residual(plane, variables, gaps) * per_sigma
        used = (e == e) & (w > 0.0) & (as_lanes(work.lengths)[0] > float(step))
        leverage = repeat(0.0)
        for k in range(variables):
            levers[k] = (
                repeat(1.0 if k == 0 else 0.0) if kind == RESIDUALS else transformed(plane, variables, gaps, k, k)
            )
            leverage = muladd(levers[k], levers[k], leverage)
        if kind != RESIDUALS and kind != PLAIN:
            free = 1.0 - leverage if method.counted else muladd(-w, leverage, 1.0)
            free = where(free > _LEAST_FREEDOM, free, nan if per_sigma else 1.0)
            e = e / (free if kind == FULL_LEVERAGE else sqrt(free))
        if kind == RESIDUALS or method.counted:  # The products of a row that occurred w times count w times.
            w = sqrt(w)
        for k in range(variables):
            score = w * e * levers[k]
            store(scores, k * pitch + kept, score if bits(used) == ALL else packed(score, used))
        kept += how_many(used)
    return kept


@routine
def _add_boxes(work: Workspace, scores: Pointer, pitch: int, count: int, span: int) -> None:
    """Add the products of the boxes that end at the first `count` scores. The `span` before them are at hand too.

    Each box is the one before it, plus the score that enters, less the one that leaves. `seen` holds the latest.
    """
    out_of_line()
    latest = as_lanes(work.seen)
    for first in range(0, count, _STRETCH_ROWS):
        rows = _STRETCH_ROWS if first + _STRETCH_ROWS < count else count - first
        steps = (rows + WIDTH - 1) // WIDTH
        for k in range(work.variables):
            own = advance(scores, k * pitch + first)
            boxes = stretch_column(work, k)
            box = latest[k]
            for step in range(steps):
                live = first_lanes(rows - step * WIDTH)
                entering = load(own, step * WIDTH)
                if span > 1:
                    change = where(live, entering - load(own, step * WIDTH - span), 0.0)
                    entering = running(change) + box
                    box = repeat(lane(entering, WIDTH - 1))
                boxes[step] = where(live, entering, 0.0)
            latest[k] = box
        add_products(work, first // WIDTH, steps)


@inline
def _write_products(work: Workspace, record: Pointer) -> None:
    at = 0
    for j in range(work.variables):
        for k in range(j, work.variables):
            record[at] = lane(total(as_lanes(work.products)[j * (work.variables + 1) + k]), 0)
            at += 1


@kernel
def score_along(first: int, last: int, scoring: Scoring, segments: Segments, memory: NDArray, out: NDArray) -> None:
    """As `scores_along.score_along`. Each of the `lines` is a plane, and then its 1/σ. `memory` starts as zeros."""
    columns, planes, method = scoring
    bounds, order, fits = segments
    lags = method.lags
    variables = len(columns) - 1
    size = planes.shape[1]
    work = make_workspace(start_of(memory), variables)
    plane = as_lanes(advance(start_of(memory), workspace_floats(variables)))
    buffers = as_floats(advance(plane, size))
    all_rows = bounds[len(bounds) - 1] - bounds[0]
    span = lags + 1
    scores = advance(buffers, buffers_floats(variables, all_rows) + span)
    pitch = _history_floats(lags)
    edge = lags if out.shape[2] > rows_at(variables) + 1 else 0
    for flat in range(first, last):
        segment, series = divmod(flat, out.shape[1])
        record = advance(start_of(out), flat * out.shape[2])
        last_edge, first_edge = edges(record, edge, variables)
        for field in range(size):
            plane[field] = repeat(planes[fits[segment, series], field])
        clear(as_lanes(work.products), (variables + 1) * (variables + 3))  # And `sums` and `seen`.
        for k in range(variables):
            for i in range(k * pitch - span, k * pitch):
                scores[i] = 0.0
        seen = 0
        for start in range(bounds[segment], bounds[segment + 1], BLOCK):
            count = BLOCK if start + BLOCK < bounds[segment + 1] else bounds[segment + 1] - start
            rows = RowRange(series, start, count, order, False)
            read_block(work, start_of(columns), rows, buffers, buffer_floats(all_rows))
            count = _write_scores(work, plane, lane(plane[size - 1], 0), method, scores, pitch)
            _add_boxes(work, scores, pitch, count, span)
            for k in range(variables):
                own = advance(scores, k * pitch)
                for i in range(edge - seen if edge < seen + count else count):
                    first_edge[(seen + i) * variables + k] = own[i]
                for i in range(-span, 0):
                    own[i] = own[i + count]
            seen += count
        for k in range(variables):
            own = advance(scores, k * pitch)
            for i in range(lags):
                own[i] = 0.0
            for i in range(edge):
                last_edge[i * variables + k] = own[-1 - i]
        _add_boxes(work, scores, pitch, lags, span)
        _write_products(work, record)
        record[rows_at(variables)] = seen
        sum_edges(record, edge, variables)
