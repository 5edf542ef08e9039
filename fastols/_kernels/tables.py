"""States in memory, and merging many of them without losing digits."""

import numpy as np
from numpy.typing import NDArray

from .compiler import inline, kernel, routine
from .lanes import WIDTH, load, store
from .memory import Pointer, advance, out_of_line, scratch, start_of
from .state import FIELDS, State, empty_state, merge

LANES_STATE = FIELDS * WIDTH  # Floats in a state of lanes.
STACK = 64 * FIELDS  # Floats in a stack for `push`.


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
def push(stack: Pointer, depth: int, pushed: int, state: State) -> int:
    """Merge pairwise, as a binary counter carries, so that rounding grows with log n. Returns the depth."""
    put(stack, depth * FIELDS, 1, state)
    while pushed & 1:
        merge_into(stack, depth - 1, get(stack, depth * FIELDS, 1))
        depth -= 1
        pushed >>= 1
    return depth + 1


@inline
def drain(stack: Pointer, depth: int) -> State:
    """All that was pushed, as one state."""
    while depth > 1:
        depth -= 1
        merge_into(stack, depth - 1, get(stack, depth * FIELDS, 1))
    return get(stack, 0, 1) if depth else empty_state(0.0)


@kernel
def merge_runs(first: int, last: int, states: NDArray, order: NDArray, bounds: NDArray, out: NDArray) -> None:
    """out[g, s] = the merge of states[order[bounds[g] : bounds[g + 1]], s], for flat (g, s) in first..last."""
    stack, width = scratch(STACK, np.float64), states.shape[1]
    for flat in range(first, last):
        group, series, depth = flat // width, flat % width, 0
        for i in range(bounds[group], bounds[group + 1]):
            state = get(start_of(states), (order[i] * width + series) * FIELDS, 1)
            depth = push(stack, depth, i - bounds[group], state)
        put(start_of(out), flat * FIELDS, 1, drain(stack, depth))
