"""Shuffled rows of many groups, summed where they come: each row adds its products to its group's slot.

A slot's sums are about its group's first row. That is a poor guess for some groups, which show it when their sums are
factored. Their rows are then picked out, and go through the general walks.

    a slot:   missing │ the first row │ … ║ n │ W │ the sums │ the sums of products │ …
"""

from math import inf, nan

import numpy as np
from numpy.typing import NDArray

from ..._columns.reading import BLOCK, RowRange
from ..._compile.decorators import inline, kernel, routine
from ..._compile.lane_arrays import LaneArray, as_floats, as_lanes
from ..._compile.lanes import ALL, WIDTH, Truth, bits, gather, repeat, sqrt, transpose, where
from ..._compile.memory import Pointer, address, advance, lesser, out_of_line, prefetch, scratch, start_of
from ..._compile.structs import struct_at
from ..._keys.codes import read_codes
from ..._math.factor import MEANS, clear, put_lane, state_size
from ..._math.state import MISSING, WEIGHT, N
from .along import buffer_floats, buffers_floats, read_block
from .blocks import TINY, factor_products, forget_guess, write_state
from .sums import Tally
from .workspace import BlockColumn, Workspace, low_at, make_workspace, read_point, values_at, workspace_floats

MOST_SCATTERED = 8  # Predictors. With more, adding to a slot takes longer than picking the row by its number.
_MISSING, _ORIGIN = range(2)  # The origin opens with NaN until the group has a row.
_N, _WEIGHT, _SUMS = range(3)
# A sum of n terms is off by about √n roundings, and cancellation magnifies that. This much leaves 12 digits.
_MOST_ROUNDINGS = 2000.0
_AHEAD = 16  # Rows by which slots are prefetched. Benchmark: "3 predictors, 4M rows, 100,000 keys".
_CACHED = 1 << 15  # So many floats of slots stay in the second-level cache.
_CODES = BLOCK + _AHEAD + WIDTH


@inline
def _lines(variables: int) -> tuple[int, int]:
    """The cache lines of a slot's two parts."""
    terms = _SUMS + variables + (variables * (variables + 1) >> 1)
    return (_ORIGIN + variables + WIDTH - 1) // WIDTH, (terms + WIDTH - 1) // WIDTH


def slot_floats(variables: int) -> int:
    return WIDTH * sum(_lines(variables))


def memory_floats(variables: int) -> int:
    return workspace_floats(variables) + buffers_floats(variables, BLOCK)


@routine
def _read_awkward_step(work: Workspace, step: int, slots: Pointer, starts: Pointer, terms: LaneArray) -> None:
    """As `_read_step`, for rows of any content. It counts those that are missing, and gives new groups an origin."""
    out_of_line()
    point = as_lanes(work.point)
    read_point(work.columns, work.variables, step, as_lanes(work.lengths)[0], point)
    for j in range(WIDTH):
        row = advance(as_floats(point), j)
        slot = advance(slots, starts[j])
        slot[_MISSING] += row[MISSING * WIDTH]
        if slot[_ORIGIN] != slot[_ORIGIN] and row[WEIGHT * WIDTH] > 0.0:
            for k in range(work.variables):
                slot[_ORIGIN + k] = row[(MEANS + 2 * k) * WIDTH]
    terms[_N] = point[N]
    terms[_WEIGHT] = point[WEIGHT]
    for k in range(work.variables):
        gap = (point[MEANS + 2 * k] - gather(slots, starts, _ORIGIN + k)) + point[MEANS + 2 * k + 1]
        as_lanes(work.sums)[k] = where(point[WEIGHT] > 0.0, gap, 0.0)


@inline
def _read_step(work: Workspace, step: int, slots: Pointer, starts: Pointer, terms: LaneArray) -> None:
    """Write n and W to the terms, and to the workspace's `sums` how far each variable lies from its origin."""
    weights = struct_at(BlockColumn, work.columns, work.variables)
    weight = size = repeat(1.0)
    if weights.values:
        prefetch(weights.ahead + step * weights.ahead_step)
        weight = size = values_at(weights, step)
    for k in range(work.variables):
        column = struct_at(BlockColumn, work.columns, k)
        prefetch(column.ahead + step * column.ahead_step)
        gap = values_at(column, step) - gather(slots, starts, _ORIGIN + k)
        if column.low:
            gap = gap + low_at(column, step)
        as_lanes(work.sums)[k] = gap
        size = size + abs(gap)
    terms[_N] = repeat(1.0)
    terms[_WEIGHT] = weight
    if bits((size < inf) & (weight > 0.0) & (as_lanes(work.lengths)[0] > float(step))) != ALL:
        _read_awkward_step(work, step, slots, starts, terms)


@inline
def _add_step(work: Workspace, step: int, slots: Pointer, starts: Pointer) -> None:
    """Form the terms of eight rows in lanes, and add them row by row, since two may share a slot."""
    variables = work.variables
    gaps = as_lanes(work.sums)
    terms = as_lanes(work.stretch)
    _read_step(work, step, slots, starts, terms)
    weight = terms[_WEIGHT]
    products = advance(terms, _SUMS + variables)
    for k in range(variables):
        weighted = weight * gaps[k]
        terms[_SUMS + k] = weighted
        for j in range(0, k + 1, 2):  # Any one too many is overwritten, or lies beyond the slot's sums.
            products[j] = weighted * gaps[j]
            products[j + 1] = weighted * gaps[j + 1]
        products = advance(products, k + 1)
    origin_lines, sum_lines = _lines(variables)
    for line in range(sum_lines):
        t = advance(terms, line * WIDTH)
        rows = transpose((t[0], t[1], t[2], t[3], t[4], t[5], t[6], t[7]))
        for j in range(WIDTH):
            sums = advance(as_lanes(advance(slots, starts[j])), origin_lines + line)
            sums[0] = sums[0] + rows[j]


@inline
def _factor_slots(work: Workspace, slots: Pointer, starts: Pointer) -> Truth:
    """Put the states of eight slots in the workspace's result. Returns where they have kept their digits."""
    variables = work.variables
    sums = advance(slots, WIDTH * _lines(variables)[0])
    n = gather(sums, starts, _N)
    weight = gather(sums, starts, _WEIGHT)
    sound = (weight >= 0.0) & (weight < inf) & ((n > float(variables)) | (n < 2.0))
    at = _SUMS + variables
    for k in range(variables):
        as_lanes(work.guess)[MEANS + 2 * k] = where(n > 0.0, gather(slots, starts, _ORIGIN + k), 0.0)
        total = gather(sums, starts, _SUMS + k)
        as_lanes(work.sums)[k] = total
        for j in range(k + 1):
            as_lanes(work.products)[j * (variables + 1) + k] = gather(sums, starts, at + j)
        at += k + 1
        squares = as_lanes(work.products)[k * (variables + 2)]
        sound = sound & (((squares > TINY) & (squares < inf)) | ((squares == 0.0) & (total == 0.0)))
    x_share, y_share = factor_products(work, weight, as_lanes(work.seen))
    zero = repeat(0.0)
    write_state(work, Tally(n, weight, zero, zero), n + gather(slots, starts, _MISSING))
    return sound & (where(x_share < y_share, x_share, y_share) * _MOST_ROUNDINGS >= sqrt(n))


@kernel
def scatter_rows(
    first: int, last: int, columns: NDArray, keys: NDArray, slots: NDArray, memory: NDArray, out: NDArray, redo: NDArray
) -> None:
    """out[code] = the state of that group's rows among first..last, unless redo[code] is set. `slots` start as 0."""
    variables = len(columns) - 1
    work = make_workspace(start_of(memory), variables)
    buffers = advance(start_of(memory), workspace_floats(variables))
    origin_lines, sum_lines = _lines(variables)
    size = WIDTH * (origin_lines + sum_lines)
    table = start_of(slots)
    starts = scratch(_CODES, np.int64)
    clear(as_lanes(work.stretch), WIDTH * sum_lines)
    for code in range(len(out)):
        table[code * size + _ORIGIN] = nan
    for start in range(first, last, BLOCK):
        count = lesser(BLOCK, last - start)
        read_codes(keys, start, count, starts)
        for i in range(count):
            starts[i] *= size
        for i in range(count, count + _AHEAD + WIDTH):
            starts[i] = 0
        read_block(work, start_of(columns), RowRange(0, start, count, 0, False), buffers, buffer_floats(BLOCK))
        for step in range(work.steps):
            for line in range(0, size if len(slots) > _CACHED else 0, WIDTH):
                for i in range(WIDTH):
                    prefetch(address(table) + 8 * (starts[step * WIDTH + _AHEAD + i] + line))
            _add_step(work, step, table, advance(starts, step * WIDTH))
    forget_guess(work)
    for code in range(0, len(out), WIDTH):
        live = lesser(WIDTH, len(out) - code)
        for j in range(WIDTH):
            starts[j] = (code + lesser(j, live - 1)) * size
        sound = bits(_factor_slots(work, table, starts))
        for j in range(live):
            put_lane(as_lanes(work.result), j, state_size(variables), advance(start_of(out), (code + j) * out.shape[1]))
            redo[code + j] = not sound >> j & 1


@kernel
def pick_rows(first: int, last: int, keys: NDArray, chosen: NDArray, out: NDArray) -> int:
    """Write (row, code) for each row in first..last whose code is `chosen`. Returns how many."""
    codes = scratch(BLOCK, np.int64)
    found = 0
    for start in range(first, last, BLOCK):
        count = lesser(BLOCK, last - start)
        read_codes(keys, start, count, codes)
        for i in range(count):
            if chosen[codes[i]]:
                out[found, 0] = start + i
                out[found, 1] = codes[i]
                found += 1
    return found
