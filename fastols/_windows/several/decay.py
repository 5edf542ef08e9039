"""Exponentially weighted fits of several predictors, in the three passes of `_windows.decay`.

A carry is a state, the low parts that it leaves out (see `ageing`), and the factor by which it ages earlier rows.
"""

from math import inf

import numpy as np
from numpy.typing import NDArray

from ..._compile.decorators import inline, kernel
from ..._compile.lane_arrays import LaneArray, as_floats, as_lanes
from ..._compile.lanes import WIDTH, Real, repeat, where
from ..._compile.memory import address, advance, scratch, start_of
from ..._compile.structs import struct_at
from ..._math.factor import MEANS, add_point, clear, copy, gather_states, merge, put_lane, state_size, triangle_row
from ..._math.finish import SMALLEST_SQUARES
from ..._math.plane import make_reading
from ..._math.state import FLOOR, WEIGHT, N
from ..._reduce.several.workspace import read_point
from ..ageing import FADED_SLOPE
from ..decay import FACTORS, Pass, age_by_rows, age_lanes, load_carries, store_carries
from ..strips import BATCH_WORK, assign_lanes, new_batch
from ..times import IN_ORDER
from .results import keep_state, new_results, read_own_rows, results_floats


@inline
def carry_size(variables: int) -> int:
    return state_size(variables) + variables + 1


def work_floats(variables: int, outputs: int) -> int:
    return BATCH_WORK + results_floats(variables, outputs) + 2 * WIDTH * carry_size(variables)


@inline
def _age(state: LaneArray, variables: int, factor: Real) -> None:
    """As `ageing.aged`."""
    weight = state[WEIGHT] * factor
    gone = weight < SMALLEST_SQUARES
    state[WEIGHT] = where(gone, 0.0, weight)
    for j in range(variables):
        row = triangle_row(state, variables, j)
        pivot = row[j] * factor
        row[j] = where(gone | (pivot < FLOOR), 0.0, pivot)


@inline
def _take_lows(carry: LaneArray, variables: int, count: Real, new_lows: LaneArray, gap: int) -> None:
    """Leave out the low parts of newer rows instead, if there are any. They lie `gap` apart."""
    lows = advance(carry, state_size(variables))
    for k in range(variables):
        new = where(count > 0.0, new_lows[k * gap], lows[k])
        carry[MEANS + 2 * k + 1] = carry[MEANS + 2 * k + 1] + (lows[k] - new)
        lows[k] = new


@inline
def _ready_to_finish(carry: LaneArray, variables: int, out: LaneArray) -> None:
    """As `ageing.ready_to_finish`."""
    size = state_size(variables)
    last = variables - 1
    copy(carry, out, size)
    flat = triangle_row(out, variables, last)[last] < SMALLEST_SQUARES
    for j in range(last):
        flat = flat & (abs(triangle_row(out, variables, j)[last]) < FADED_SLOPE)
    for k in range(variables):
        out[MEANS + 2 * k + 1] = out[MEANS + 2 * k + 1] + carry[size + k]
        row = triangle_row(out, variables, k)
        row[last] = where(flat, 0.0, row[last])


@kernel
def decay(first: int, last: int, job: NDArray, window: NDArray, work: NDArray, scales: NDArray) -> int:
    """As `_windows.decay.decay`. `scales` are those of `make_reading`."""
    batch = new_batch(job, work)
    this_pass = struct_at(Pass, window, 0)
    results = new_results(batch, make_reading(scales, batch.job.intercept != 0, False))
    variables = results.reading.variables
    size = carry_size(variables)
    carry = as_lanes(advance(batch.rest, results_floats(variables, batch.job.output_count)))
    point = advance(carry, size)
    factors = scratch(FACTORS, np.float64)
    age_by_rows(this_pass, factors)
    disorder = IN_ORDER
    for number in range(first, last):
        steps = assign_lanes(batch, number)
        load_carries(batch, this_pass, as_floats(carry), size)
        disorder = min(disorder, age_lanes(batch, this_pass, factors, as_floats(advance(carry, size - 1))))
        read_own_rows(batch, results, steps)
        for step in range(steps):
            read_point(address(results.own_rows), variables, step, repeat(inf), point)
            _take_lows(carry, variables, point[N], advance(point, MEANS + 1), 2)
            for k in range(variables):
                point[MEANS + 2 * k + 1] = repeat(0.0)
            _age(carry, variables, as_lanes(factors)[step if this_pass.timed else 0])
            add_point(carry, point, variables)
            if this_pass.answers:
                _ready_to_finish(carry, variables, point)
                keep_state(batch, results, step, steps, point)
        if not this_pass.answers:
            store_carries(batch, this_pass, as_floats(carry), size)
    return disorder


@kernel
def chain(opens_group: NDArray, carries: NDArray, variables: int, work: NDArray) -> None:
    """As `_windows.decay.chain`, for eight series at a time. `work` holds two carries in lanes."""
    strip_count, series_count, size = carries.shape
    earlier = as_lanes(start_of(work))
    own = advance(earlier, size)
    starts = scratch(WIDTH, np.int64)
    for series in range(0, series_count, WIDTH):
        live = min(WIDTH, series_count - series)
        for strip in range(strip_count):
            if opens_group[strip]:
                clear(earlier, size)
            for j in range(WIDTH):
                starts[j] = (strip * series_count + series + min(j, live - 1)) * size
            gather_states(start_of(carries), starts, size, own)
            for j in range(live):
                put_lane(earlier, j, size, advance(start_of(carries), starts[j]))
            _age(earlier, variables, own[size - 1])
            _take_lows(earlier, variables, own[N], advance(own, state_size(variables)), 1)
            merge(earlier, own, variables)
