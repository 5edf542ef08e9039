"""The ways into a `queue`. Each holds the GIL throughout, so that threads take turns, and see whole rows.

`memory` is always the queue's array. Other arrays are contiguous float64, checked by the caller.
"""

from math import nan
from typing import NamedTuple

import numpy as np

from .._columns.readers import split_integer
from .._compile.decorators import inline
from .._compile.lanes import WIDTH, Real, load, load_first, repeat, store
from .._compile.memory import Pointer, address, pointer, to_int
from .._compile.objects import PyObject, array_of, as_float, as_integer, is_none, tuple_item
from .._compile.structs import Reference, struct_at
from .._compile.tuples import lane_tuples, tuples
from .._math.finish import Line
from .._math.state import FIELDS
from .._windows.times import Time
from .queue import (
    NUMBERS,
    POSITIONS,
    READY,
    Places,
    Queue,
    Row,
    Tables,
    add_row,
    line_of_window,
    make_room,
    many_series,
    one_series,
    places_of,
    prefetch_slot,
    window_slope,
    window_state,
    window_statistic,
)

_ROW_FIELDS = len(Row._fields)


class _Input(NamedTuple):
    """An array of shape (rows, series), where either may be 1 to broadcast."""

    floats: Pointer  # Null if there is none.
    row_stride: int
    series: int


@inline
def _floats(array: PyObject) -> Pointer:
    return pointer(array_of(array).data, np.float64)


@inline
def _queue(memory: PyObject) -> Reference:
    return struct_at(Queue, _floats(memory), 0)


@inline
def _absent() -> _Input:
    return _Input(pointer(0, np.float64), to_int(0), to_int(1))


@inline
def _input(array: PyObject) -> _Input:
    if is_none(array):
        return _absent()
    shape = pointer(array_of(array).shape, np.int64)
    return _Input(_floats(array), shape[1] if shape[0] > 1 else 0, shape[1])


@inline
def _value(source: _Input, row: int, default: float) -> float:
    return source.floats[row * source.row_stride] if address(source.floats) else default


@inline
def _values(source: _Input, row: int, first: int, default: float) -> Real:
    """Eight series from `first` on. Those beyond the last are missing."""
    if source.series == 1:
        return repeat(_value(source, row, default))
    at = row * source.row_stride + first
    if first + WIDTH <= source.series:
        return load(source.floats, at)
    return load_first(source.floats, at, source.series - first)


@inline
def _position(queue: Queue) -> float:
    """The x of the row that `make_room` has just counted, where x counts rows."""
    return float(queue.progress.pushed - 1 + queue.progress.skipped)


@inline
def _number(value: PyObject) -> tuple[bool, float, float]:
    """(whether it is a float or a 64-bit int, the nearest float, the remainder)."""
    is_float, real = as_float(value)
    if is_float:
        return True, real, 0.0
    is_integer, integer = as_integer(value)
    high, low = split_integer(integer)
    return is_integer, high, low


@inline
def _push(queue: Reference, row: Row, counts_rows: bool, time: Time, seconds_back: int) -> float | None:
    tables = one_series(queue)
    if make_room(queue, tables, time, seconds_back) != READY:
        return None
    if counts_rows:
        row = Row(_position(queue), 0.0, row.y, row.y_low, row.weight)
    places = places_of(queue, tables)
    add_row(queue, tables, places, to_int(0), row)
    return window_slope(queue, tables, places, to_int(0))


def push_objects(memory: PyObject, x: PyObject, y: PyObject, weight: PyObject, on: PyObject) -> float | None:
    """Push a row of plain Python numbers, and return the slope. For anything else, do nothing and return None."""
    queue = _queue(memory)
    counts_rows = queue.settings.direct_x == POSITIONS
    x_is_plain, x_high, x_low = (is_none(x), 0.0, 0.0) if queue.settings.direct_x != NUMBERS else _number(x)
    y_is_plain, y_high, y_low = _number(y)
    weight_is_plain, weight_high, _ = _number(weight)
    on_is_plain, on_high, on_low = _number(on) if queue.settings.timed else (is_none(on), 0.0, 0.0)
    are_plain = x_is_plain and y_is_plain and weight_is_plain and on_is_plain
    if not (queue.settings.direct_x and are_plain) or weight_high < 0:
        return None
    return _push(queue, Row(x_high, x_low, y_high, y_low, weight_high), counts_rows, Time(on_high, on_low), to_int(0))


def push_floats(
    memory: PyObject, counts_rows: int, x: float, x_low: float, y: float, y_low: float, weight: float,
    time: float, time_low: float, seconds_back: int,
) -> float | None:  # fmt: skip
    """Push a row of one series, and return the slope; or None if the queue was not READY."""
    return _push(_queue(memory), Row(x, x_low, y, y_low, weight), counts_rows != 0, Time(time, time_low), seconds_back)


class _Chunk(NamedTuple):
    """As `inputs.Chunk`."""

    x: _Input
    x_low: _Input
    y: _Input
    y_low: _Input
    weights: _Input
    on: _Input
    on_low: _Input
    seconds_back: _Input


@inline
def _chunk(arrays: PyObject) -> _Chunk:
    return _Chunk(
        _input(tuple_item(arrays, 0)),
        _input(tuple_item(arrays, 1)),
        _input(tuple_item(arrays, 2)),
        _input(tuple_item(arrays, 3)),
        _input(tuple_item(arrays, 4)),
        _input(tuple_item(arrays, 5)),
        _input(tuple_item(arrays, 6)),
        _input(tuple_item(arrays, 7)),
    )


@inline
def _is_ready(queue: Reference, tables: Tables, chunk: _Chunk, row: int) -> bool:
    time = Time(_value(chunk.on, row, 0.0), _value(chunk.on_low, row, 0.0))
    return make_room(queue, tables, time, to_int(_value(chunk.seconds_back, row, 0.0))) == READY


def extend_one(memory: PyObject, arrays: PyObject, first: int, last: int, slopes: PyObject) -> int:
    """Push rows first..last of a `Chunk`, as long as the queue is READY. Returns the row at which it stopped."""
    queue = _queue(memory)
    tables = one_series(queue)
    chunk = _chunk(arrays)
    for i in range(first, last):
        if not _is_ready(queue, tables, chunk, i):
            return i
        row = Row(
            _value(chunk.x, i, _position(queue)),
            _value(chunk.x_low, i, 0.0),
            _value(chunk.y, i, nan),
            _value(chunk.y_low, i, 0.0),
            _value(chunk.weights, i, 1.0),
        )
        add_row(queue, tables, places_of(queue, tables), to_int(0), row)
    return last


@inline
def _add_blocks(queue: Queue, tables: Tables, places: Places, chunk: _Chunk, i: int, slopes: Pointer) -> None:
    position = _position(queue)
    for block in range(tables.blocks):
        if places.oldest >= 0:
            prefetch_slot(tables, places.oldest + block, FIELDS)
            prefetch_slot(tables, places.newest + block, _ROW_FIELDS)
        series = block * WIDTH
        row = Row(
            _values(chunk.x, i, series, position),
            _values(chunk.x_low, i, series, 0.0),
            _values(chunk.y, i, series, nan),
            _values(chunk.y_low, i, series, 0.0),
            _values(chunk.weights, i, series, 1.0),
        )
        add_row(queue, tables, places, block, row)
        if address(slopes):
            store(slopes, series, window_slope(queue, tables, places, block))


def extend_many(memory: PyObject, arrays: PyObject, first: int, last: int, slopes: PyObject) -> int:
    """As `extend_one`. `slopes`, unless it is None, gets those after the last row, for all of the queue's width."""
    queue = _queue(memory)
    tables = many_series(queue)
    chunk = _chunk(arrays)
    out = _absent().floats if is_none(slopes) else _floats(slopes)
    is_plain = not address(chunk.x_low.floats) | address(chunk.y_low.floats) | address(chunk.weights.floats)
    for i in range(first, last):
        if not _is_ready(queue, tables, chunk, i):
            return i
        places = places_of(queue, tables)
        if is_plain and not (places.decays or places.has_earlier):  # This copy of the loop is compiled for just that.
            plain = _Chunk(chunk.x, _absent(), chunk.y, _absent(), _absent(), _absent(), _absent(), _absent())
            _add_blocks(queue, tables, places, plain, i, out)
        else:
            _add_blocks(queue, tables, places, chunk, i, out)
    return last


def statistic_of_one(memory: PyObject, which: int) -> float:
    queue = _queue(memory)
    tables = one_series(queue)
    return window_statistic(queue, tables, places_of(queue, tables), to_int(0), which)


def statistic_of_many(memory: PyObject, which: int, out: PyObject) -> None:
    queue = _queue(memory)
    tables = many_series(queue)
    places = places_of(queue, tables)
    for block in range(tables.blocks):
        store(_floats(out), block * WIDTH, window_statistic(queue, tables, places, block, which))


def line_of_one(memory: PyObject, out: PyObject) -> None:
    queue = _queue(memory)
    tables = one_series(queue)
    state = window_state(queue, tables, places_of(queue, tables), to_int(0))
    tuples(Line, _floats(out))[0] = line_of_window(queue, state)


def lines_of_many(memory: PyObject, out: PyObject) -> None:
    """`out` must start on a cache line."""
    queue = _queue(memory)
    tables = many_series(queue)
    places = places_of(queue, tables)
    for block in range(tables.blocks):
        lane_tuples(Line, _floats(out))[block] = line_of_window(queue, window_state(queue, tables, places, block))
