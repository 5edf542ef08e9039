"""GPU kernels from rows to states.

A segment is a group's rows, or all rows. Its rows are dealt in turn to its parts, so that neighbouring
threads read neighbouring memory; one thread reduces one part of one series. No thread touches another's
state within a launch, so there is no shared memory, no barrier and nothing to race for.
"""

from math import inf
from typing import NamedTuple

from numba import cuda

from ..._compile.cuda_target import Array
from ..._math.state import FIELDS, State, merge
from ..._reduce.faults import INFINITE_ROW, MISSING_ROW
from .row_kernels import Line, Walk, read_row, reduce_walk, state_of

FAN_IN = 16
# The words for each segment, in an array or a tuple. Three more end the list: their FIRST_PART counts all parts.
FIRST_PART, FIRST_PLACE, LENGTH, SEGMENT = range(4)


class Strided(NamedTuple):
    """A column, with its strides counted in items."""

    items: Array
    start: int
    row_stride: int
    series_strides: tuple[int, ...]


class Columns(NamedTuple):
    """`shape` is that of the series, the dimension that varies fastest first."""

    x: Strided
    y: Strided
    weights: Strided
    shape: tuple[int, ...]
    width: int


def _line(column: Strided, shape: tuple[int, ...], series: int) -> Line:
    start = column.start
    for dimension in range(len(shape)):
        start += series % shape[dimension] * column.series_strides[dimension]
        series //= shape[dimension]
    return Line(column.items, start, column.row_stride)


def _walk(columns: Columns, series: int, order: Array, first: int, gap: int) -> Walk:
    x, y, weights, shape, _ = columns
    return Walk(_line(x, shape, series), _line(y, shape, series), _line(weights, shape, series), order, first, gap)


def _locate(segments: Array, part: int) -> tuple[int, int, int]:
    """The segment that holds a part, the part's number within it, and how many parts it has."""
    low, high = 0, len(segments) // SEGMENT - 1
    while high - low > 1:
        middle = (low + high) >> 1
        if segments[middle * SEGMENT + FIRST_PART] <= part:
            low = middle
        else:
            high = middle
    first = segments[low * SEGMENT + FIRST_PART]
    return low, part - first, segments[high * SEGMENT + FIRST_PART] - first


def _get(states: Array, index: int) -> State:
    s, i = states, index * FIELDS
    return State(s[i], s[i + 1], s[i + 2], s[i + 3], s[i + 4], s[i + 5], s[i + 6], s[i + 7], s[i + 8], s[i + 9])


def _put(states: Array, index: int, state: State) -> None:
    s, i = states, index * FIELDS
    s[i], s[i + 1], s[i + 2], s[i + 3], s[i + 4], s[i + 5], s[i + 6], s[i + 7], s[i + 8], s[i + 9] = state


def reduce_parts(columns: Columns, order: Array, segments: Array, parts: int, across: bool, states: Array) -> None:
    """states[part, series] = that part's state. Neighbouring threads differ in series if `across`, else in part."""
    thread, width = cuda.grid(1), columns.width
    if thread >= parts * width:
        return
    part, series = (thread // width, thread % width) if across else (thread % parts, thread // parts)
    segment, turn, turns = _locate(segments, part)
    walk = _walk(columns, series, order, segments[segment * SEGMENT + FIRST_PLACE] + turn, turns)
    steps = (segments[segment * SEGMENT + LENGTH] - turn + turns - 1) // turns
    _put(states, part * width + series, reduce_walk(walk, steps))


def merge_parts(states: Array, segments: Array, parts: int, width: int, shrunk: int, out: Array) -> None:
    """One level of a tree of merges, in place: each segment's parts, already `shrunk` times fewer, shrink by FAN_IN.

    A segment's last merge goes to out[segment, series].
    """
    thread = cuda.grid(1)
    if thread >= parts * width:
        return
    segment, turn, turns = _locate(segments, thread // width)
    before = (turns + shrunk - 1) // shrunk
    after = (before + FAN_IN - 1) // FAN_IN
    if turn >= after or (before == 1 and shrunk > 1):
        return
    state = _get(states, thread)
    for ahead in range(after, before - turn, after):
        state = merge(state, _get(states, thread + ahead * width))
    if after > 1:
        _put(states, thread, state)
    else:
        _put(out, segment * width + thread % width, state)


def find_fault(columns: Columns, length: int, fault: int, found: Array) -> None:
    """Lower found[0] to the first row·width + series with one of the `faults`."""
    for flat in range(cuda.grid(1), length * columns.width, cuda.gridsize(1)):
        row = state_of(read_row(_walk(columns, flat % columns.width, found, flat // columns.width, 0), 0))
        if row.missing > 0.0 if fault == MISSING_ROW else row.weight == (inf if fault == INFINITE_ROW else -inf):
            cuda.atomic.min(found, 0, flat)
            return
