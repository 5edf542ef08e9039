"""States in memory, and merging many of them without losing digits."""

import numpy as np
from numpy.typing import NDArray

from .._compile.decorators import inline, kernel, routine
from .._compile.lanes import WIDTH, Truth, bits, load, load_square, repeat, store, store_square, transpose, where
from .._compile.memory import Pointer, address, advance, greater, lesser, out_of_line, scratch, start_of
from .state import FIELDS, State, empty_state, merge

LANES_STATE = FIELDS * WIDTH  # Floats in a state of lanes.
STACK = 48 * LANES_STATE  # Floats in a stack for `push`.


@inline
def get(table: Pointer, at: int, step: int) -> State:
    """The state whose fields lie `step` floats apart, from table[at] on. On a GPU, `table` is an array."""
    return State(
        table[at], table[at + step], table[at + 2 * step], table[at + 3 * step], table[at + 4 * step],
        table[at + 5 * step], table[at + 6 * step], table[at + 7 * step], table[at + 8 * step], table[at + 9 * step],
    )  # fmt: skip


@inline
def put(table: Pointer, at: int, step: int, state: State) -> None:
    (
        table[at], table[at + step], table[at + 2 * step], table[at + 3 * step], table[at + 4 * step],
        table[at + 5 * step], table[at + 6 * step], table[at + 7 * step], table[at + 8 * step], table[at + 9 * step],
    ) = state  # fmt: skip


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
    head = transpose(load_square(table, starts, 0))
    tail = transpose(load_square(table, starts, FIELDS - WIDTH))
    return State(head[0], head[1], head[2], head[3], head[4], head[5], head[6], head[7], tail[6], tail[7])


@inline
def put_eight(table: Pointer, starts: Pointer, s: State) -> None:
    """The inverse of `get_eight`."""
    store_square(table, starts, 0, transpose((s[0], s[1], s[2], s[3], s[4], s[5], s[6], s[7])))
    store_square(table, starts, FIELDS - WIDTH, transpose((s[2], s[3], s[4], s[5], s[6], s[7], s[8], s[9])))


@inline
def _eight_starts(table: Pointer, first: int, end: int, starts: Pointer, spare: Pointer) -> None:
    """Those of states first..first + 8. States from `end` on may be another thread's, so a spare one stands in."""
    for j in range(WIDTH):
        starts[j] = (first + j) * FIELDS if first + j < end else (address(spare) - address(table)) >> 3


@inline
def put_eight_at(table: Pointer, first: int, end: int, state: State) -> None:
    """Put lanes at states first..first + 8 of a table, or as many as lie before `end`."""
    starts = scratch(WIDTH, np.int64)
    _eight_starts(table, first, end, starts, scratch(FIELDS, np.float64))
    put_eight(table, starts, state)


@inline
def merge_eight_into(table: Pointer, first: int, end: int, state: State) -> None:
    """As `put_eight_at`, but merged with the states that are there."""
    spare = scratch(FIELDS, np.float64)
    for field in range(FIELDS):
        spare[field] = 0.0
    starts = scratch(WIDTH, np.int64)
    _eight_starts(table, first, end, starts, spare)
    held = get_eight(table, starts)
    if bits((held.n != 0.0) | (held.missing != 0.0) | (held.weight != 0.0)):
        state = merge(held, state)
    put_eight(table, starts, state)


@routine
def _merge_top(stack: Pointer, depth: int) -> None:
    out_of_line()
    put_lanes(stack, depth - 1, merge(get_lanes(stack, depth - 1), get_lanes(stack, depth)))


@inline
def push(stack: Pointer, depth: int, pushed: int, state: State) -> int:
    """Pairwise summation, for states: rounding then grows with log n. Returns the stack's new depth.

    The stack holds one state for each set bit of `pushed`, and merges them as a binary counter carries:

        after 5:  [1234] [5]        after 6:  [1234] [56]        after 8:  [12345678]
    """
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
def or_empty(s: State, keep: Truth) -> State:
    return State(
        where(keep, s[0], 0.0), where(keep, s[1], 0.0), where(keep, s[2], 0.0), where(keep, s[3], 0.0),
        where(keep, s[4], 0.0), where(keep, s[5], 0.0), where(keep, s[6], 0.0), where(keep, s[7], 0.0),
        where(keep, s[8], 0.0), where(keep, s[9], 0.0),
    )  # fmt: skip


@kernel
def merge_runs(first: int, last: int, states: NDArray, order: NDArray, bounds: NDArray, out: NDArray) -> None:
    """out[g, s] = the merge of states[order[bounds[g] : bounds[g + 1]], s], for flat (g, s) in first..last."""
    stack = scratch(STACK, np.float64)
    width = states.shape[1]
    # Each lane merges one (g, s).
    run_starts = scratch(WIDTH, np.int64)
    run_lengths = scratch(WIDTH, np.int64)
    series = scratch(WIDTH, np.int64)
    starts = scratch(WIDTH, np.int64)
    running = scratch(WIDTH, np.float64)  # 0 where a shorter run among the eight has ended.
    for flat in range(first, last, WIDTH):
        live = lesser(WIDTH, last - flat)
        longest = 0
        for j in range(live):
            group, series[j] = divmod(flat + j, width)
            run_starts[j] = bounds[group]
            run_lengths[j] = bounds[group + 1] - bounds[group]
            longest = greater(longest, run_lengths[j])
        depth = 0
        for i in range(longest):
            for j in range(WIDTH):
                runs_on = j < live and i < run_lengths[j]
                starts[j] = (order[run_starts[j] + i] * width + series[j]) * FIELDS if runs_on else 0
                running[j] = runs_on
            depth = push(stack, depth, i, or_empty(get_eight(start_of(states), starts), load(running, 0) > 0.0))
        drain(stack, depth)
        for j in range(live):
            put(start_of(out), (flat + j) * FIELDS, 1, get(stack, j, WIDTH))
