"""States in memory, and merging many of them without losing digits."""

import numpy as np
from numpy.typing import NDArray

from .._compile.decorators import inline, kernel, routine
from .._compile.lanes import WIDTH, Real, load, load_square, repeat, store, transpose, where
from .._compile.memory import Pointer, advance, out_of_line, scratch, start_of
from .state import FIELDS, State, empty_state, merge

LANES_STATE = FIELDS * WIDTH  # Floats in a state of lanes.
STACK = 48 * LANES_STATE  # Floats in a stack for `push`.


@inline
def get(table: Pointer, at: int, step: int) -> State:
    """The state whose fields lie `step` floats apart, from table[at] on."""
    p, s = advance(table, at), step
    return State(p[0], p[s], p[2 * s], p[3 * s], p[4 * s], p[5 * s], p[6 * s], p[7 * s], p[8 * s], p[9 * s])


@inline
def put(table: Pointer, at: int, step: int, state: State) -> None:
    p, s = advance(table, at), step
    p[0], p[s], p[2 * s], p[3 * s], p[4 * s], p[5 * s], p[6 * s], p[7 * s], p[8 * s], p[9 * s] = state


@inline
def get_lanes(table: Pointer, index: int) -> State:
    p = advance(table, index * LANES_STATE)
    return State(
        load(p, 0), load(p, 8), load(p, 16), load(p, 24), load(p, 32),
        load(p, 40), load(p, 48), load(p, 56), load(p, 64), load(p, 72),
    )  # fmt: skip


@inline
def put_lanes(table: Pointer, index: int, state: State) -> None:
    p = advance(table, index * LANES_STATE)
    store(p, 0, state[0]), store(p, 8, state[1]), store(p, 16, state[2]), store(p, 24, state[3])
    store(p, 32, state[4]), store(p, 40, state[5]), store(p, 48, state[6]), store(p, 56, state[7])
    store(p, 64, state[8]), store(p, 72, state[9])


@routine
def merge_into(table: Pointer, index: int, state: State) -> None:
    out_of_line()
    held = get(table, index * FIELDS, 1)
    untouched = held.n == 0.0 and held.missing == 0.0 and held.weight == 0.0
    put(table, index * FIELDS, 1, state if untouched else merge(held, state))


@inline
def get_eight(table: Pointer, starts: Pointer) -> State:
    """The states at table[starts[0]], ..., table[starts[7]], as lanes."""
    a, b = transpose(load_square(table, starts, 0)), transpose(load_square(table, starts, FIELDS - WIDTH))
    return State(a[0], a[1], a[2], a[3], a[4], a[5], a[6], a[7], b[6], b[7])


@routine
def _merge_top(stack: Pointer, depth: int) -> None:
    out_of_line()
    put_lanes(stack, depth - 1, merge(get_lanes(stack, depth - 1), get_lanes(stack, depth)))


@inline
def push(stack: Pointer, depth: int, pushed: int, state: State) -> int:
    """Merge lanes pairwise, as a binary counter carries, so that rounding grows with log n. Returns the depth."""
    put_lanes(stack, depth, state)
    while pushed & 1:
        _merge_top(stack, depth)
        depth -= 1
        pushed >>= 1
    return depth + 1


@inline
def drain(stack: Pointer, depth: int) -> None:
    """Leave all that was pushed as the stack's first state."""
    if not depth:
        put_lanes(stack, 0, empty_state(repeat(0.0)))
    while depth > 1:
        depth -= 1
        _merge_top(stack, depth)


@inline
def _or_empty(s: State, keep: Real) -> State:
    return State(
        where(keep, s[0], 0.0), where(keep, s[1], 0.0), where(keep, s[2], 0.0), where(keep, s[3], 0.0),
        where(keep, s[4], 0.0), where(keep, s[5], 0.0), where(keep, s[6], 0.0), where(keep, s[7], 0.0),
        where(keep, s[8], 0.0), where(keep, s[9], 0.0),
    )  # fmt: skip


@kernel
def merge_runs(first: int, last: int, states: NDArray, order: NDArray, bounds: NDArray, out: NDArray) -> None:
    """out[g, s] = the merge of states[order[bounds[g] : bounds[g + 1]], s], for flat (g, s) in first..last."""
    stack, width = scratch(STACK, np.float64), states.shape[1]
    starts, groups, series = scratch(WIDTH, np.int64), scratch(WIDTH, np.int64), scratch(WIDTH, np.int64)
    running = scratch(WIDTH, np.float64)  # 0 where a shorter run among the eight has ended.
    for flat in range(first, last, WIDTH):
        live, longest, depth = WIDTH if flat + WIDTH < last else last - flat, 0, 0
        for j in range(live):
            groups[j], series[j] = divmod(flat + j, width)
            length = bounds[groups[j] + 1] - bounds[groups[j]]
            longest = length if length > longest else longest
        for i in range(longest):
            for j in range(WIDTH):
                starts[j], running[j] = 0, 0.0
                if j < live and bounds[groups[j]] + i < bounds[groups[j] + 1]:
                    starts[j], running[j] = (order[bounds[groups[j]] + i] * width + series[j]) * FIELDS, 1.0
            depth = push(stack, depth, i, _or_empty(get_eight(start_of(states), starts), load(running, 0) > 0.0))
        drain(stack, depth)
        for j in range(live):
            put(start_of(out), (flat + j) * FIELDS, 1, get(stack, j, WIDTH))
