"""GPU kernels from rows to states.

A segment is a group's rows, or all rows. Its rows are dealt in turn to its parts, so that neighbouring
threads read neighbouring memory; one thread reduces one part of one series. No thread touches another's
state within a launch, so there is no shared memory, no barrier and nothing to race for.

    rows of a segment    0 1 2 3 4 5 6 7 8
    their parts          a b c a b c a b c      then a tree of merges joins a, b and c
"""

from typing import NamedTuple

from numba import cuda

from ..._compile.cuda_target import Array
from ..._math.stacks import get, put
from ..._math.state import FIELDS, has_fault, merge
from .row_kernels import Series, Walk, read_row, reduce_walk, state_of

FAN_IN = 16


class Segments(NamedTuple):
    """Each field is an array or a tuple, with an item for each segment."""

    first_parts: Array  # One more item ends it: the number of all parts.
    first_places: Array  # Where the segment's rows start in the order.
    lengths: Array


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


def _series(column: Strided, shape: tuple[int, ...], series: int) -> Series:
    start = column.start
    for dimension in range(len(shape)):
        start += series % shape[dimension] * column.series_strides[dimension]
        series //= shape[dimension]
    return Series(column.items, start, column.row_stride)


def _walk(columns: Columns, series: int, order: Array, first: int, gap: int) -> Walk:
    x, y, weights, shape, _ = columns
    return Walk(
        _series(x, shape, series), _series(y, shape, series), _series(weights, shape, series), order, first, gap
    )


def _locate(segments: Segments, part: int) -> tuple[int, int, int]:
    """The segment that holds a part, the part's number within it, and how many parts it has."""
    first_parts = segments.first_parts
    low, high = 0, len(first_parts) - 1
    while high - low > 1:
        middle = (low + high) >> 1
        if first_parts[middle] <= part:
            low = middle
        else:
            high = middle
    return low, part - first_parts[low], first_parts[high] - first_parts[low]


def reduce_parts(columns: Columns, order: Array, segments: Segments, parts: int, across: bool, states: Array) -> None:
    """states[part, series] = that part's state. Neighbouring threads differ in series if `across`, else in part."""
    thread = cuda.grid(1)
    width = columns.width
    if thread >= parts * width:
        return
    part, series = (thread // width, thread % width) if across else (thread % parts, thread // parts)
    segment, turn, turns = _locate(segments, part)
    walk = _walk(columns, series, order, segments.first_places[segment] + turn, turns)
    steps = (segments.lengths[segment] - turn + turns - 1) // turns
    put(states, (part * width + series) * FIELDS, 1, reduce_walk(walk, steps))


def merge_parts(states: Array, segments: Segments, parts: int, width: int, shrunk: int, out: Array) -> None:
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
    state = get(states, thread * FIELDS, 1)
    for ahead in range(after, before - turn, after):
        state = merge(state, get(states, (thread + ahead * width) * FIELDS, 1))
    if after > 1:
        put(states, thread * FIELDS, 1, state)
    else:
        put(out, (segment * width + thread % width) * FIELDS, 1, state)


def find_fault(columns: Columns, length: int, fault: int, found: Array) -> None:
    """Lower found[0] to the first row·width + series with this fault."""
    for flat in range(cuda.grid(1), length * columns.width, cuda.gridsize(1)):
        row = state_of(read_row(_walk(columns, flat % columns.width, found, flat // columns.width, 0), 0))
        if has_fault(row, fault):
            cuda.atomic.min(found, 0, flat)
            return
