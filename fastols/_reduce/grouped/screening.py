"""Rows that go straight to their groups' states, whatever happens to the rest: long runs of one key, and odd rows."""

import numpy as np

from ..._columns.reading import BLOCK, Block, item, skipping
from ..._compile.decorators import inline, routine
from ..._compile.lanes import ALL, WIDTH, Real, Truth, bits, changes, first_lanes, load_first, repeat
from ..._compile.memory import Pointer, address, out_of_line, prefetch, scratch, to_int, trailing_zeros
from ..._math.stacks import LANES_STATE, get, merge_into
from ..._math.state import FIELDS, MISSING, row_state
from ..blocks import reduce_block

SHORTEST_RUNS = 24  # The mean length from which runs beat single rows. Benchmark: "groups, 100,000 sorted keys".
MOST_RUNS = BLOCK // SHORTEST_RUNS + 1
# Rows whose values are 0 or lie between 1 / _LARGEST and _LARGEST give sums that neither overflow nor underflow.
_LARGEST = 1e50


@inline
def count_runs(codes: Pointer, count: int) -> int:
    runs = 1
    for i in range(count - 1):
        runs += codes[i] != codes[i + 1]
    return runs


@inline
def list_runs(codes: Pointer, count: int, stops: Pointer) -> int:
    """Write where each run stops, and move its code to the front of `codes`, which has WIDTH spare items."""
    for i in range(WIDTH):
        codes[count + i] = -1
    runs = 0
    for i in range(0, count, WIDTH):
        ends = changes(codes, i)
        while ends and runs < MOST_RUNS:
            stops[runs] = i + 1 + trailing_zeros(ends)
            runs += 1
            ends &= ends - 1  # Clears the lowest bit.
    for run in range(runs):
        codes[run] = codes[stops[run] - 1]
    return runs


@inline
def _from(block: Block, start: int) -> Block:
    return skipping(block, start, (start >> 3) * block.ahead_step)


@inline
def add_run(state: Pointer, x: Block, y: Block, w: Block, rows: tuple[int, int], slope: float, ahead: int) -> float:
    """Merge some rows of a block into a state. `slope` is a guess at theirs, which is returned."""
    start, stop = rows
    for i in range(start, stop, WIDTH):
        prefetch(ahead + 8 * i)
    latest = scratch(LANES_STATE, np.float64)
    across = start < 0  # False, but no literal, for which Numba would compile `reduce_block` again.
    reduce_block(
        _from(x, start), _from(y, start), _from(w, start), stop - start, across, repeat(slope), latest, start < stop
    )
    run = get(latest, 0, WIDTH)
    merge_into(state, to_int(0), run)
    return run.slope


@routine
def add_one_row(states: Pointer, group: int, x: Block, y: Block, w: Block, i: int) -> None:
    """By Welford's update, which takes a row of any content."""
    out_of_line()
    row = row_state(x.values[i], item(x.low, i, 0.0), y.values[i], item(y.low, i, 0.0), item(w.values, i, 1.0))
    merge_into(states, group, row)


@inline
def _is_moderate(values: Real) -> Truth:
    return (abs(values) < _LARGEST) & (abs(values) > 1.0 / _LARGEST)


@inline
def _are_ordinary(x: Block, y: Block, w: Block, i: int, live: int) -> Truth:
    xs = load_first(x.values, i, live)
    ys = load_first(y.values, i, live)
    ordinary = (_is_moderate(xs) | (xs == 0.0)) & (_is_moderate(ys) | (ys == 0.0))
    if address(w.values):
        weights = load_first(w.values, i, live)
        ordinary = ordinary & _is_moderate(weights) & (weights > 0.0)
    return ordinary


@routine
def find_odd_rows(x: Block, y: Block, w: Block, count: int, out: Pointer) -> int:
    """List the rows that are missing, infinite, extreme, or without weight. Returns how many."""
    out_of_line()
    found = 0
    for i in range(0, count, WIDTH):
        if i + WIDTH <= count:
            odd = bits(_are_ordinary(x, y, w, i, to_int(WIDTH))) ^ ALL
        else:
            odd = bits(~_are_ordinary(x, y, w, i, count - i) & first_lanes(count - i))
        while odd:
            out[found] = i + trailing_zeros(odd)
            found += 1
            odd &= odd - 1
    return found


@inline
def add_odd_row(states: Pointer, group: int, x: Block, y: Block, w: Block, i: int) -> None:
    weight = item(w.values, i, 1.0)
    has_gap = x.values[i] != x.values[i] or y.values[i] != y.values[i]
    if weight >= 0.0 and (has_gap or weight == 0.0):  # The common cases need no merge.
        states[group * FIELDS + MISSING] += has_gap
    else:
        add_one_row(states, group, x, y, w, i)
