"""The rows of `Online.extend`: all checked before any is taken, and then copied a chunk at a time."""

from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np

from .._columns.column import Column
from .._columns.predictors import takes_one
from .._columns.request import Request
from .._columns.selecting import select
from .._reduce.rows import numbers
from .._windows.calendar_cuts import seconds_back
from .._windows.definitions import Clock, clock_of
from .._windows.months import Months
from .inputs import ABSENT, Chunk, Floats, column_of, floats_of, out_of_order
from .queue import Progress
from .setup import POSITIONS

_CHUNK_VALUES = 1 << 16  # Their copies stay in the cache, and other threads wait a few milliseconds at most.


def _floats(column: Column | None, first: int, last: int) -> Floats:
    return floats_of(column, first, last) if column else ABSENT


class History(NamedTuple):
    x: Column | None
    y: Column
    weights: Column | None
    on: Column | None
    x_clock: Clock
    on_clock: Clock | None

    @property
    def length(self) -> int:
        return self.y.shape[0]

    def with_x_as_on(self) -> "History":
        if self.x and self.x.shape[1:] not in ((), (1,)):
            raise ValueError("on must be one column, but x differs by series: pass on=")
        return self._replace(on=self.x, on_clock=self.x_clock)

    def _ranges(self, first: int) -> Iterator[tuple[int, int]]:
        rows = -(-_CHUNK_VALUES // self.y.shape[-1]) if len(self.y.shape) > 1 else _CHUNK_VALUES
        return ((start, min(start + rows, self.length)) for start in range(first, self.length, rows))

    def check(self, progress: Progress) -> None:
        """Refuse negative weights, and times that are out of order among themselves or after those of `progress`."""
        latest, latest_low = progress.time, progress.time_low
        for first, last in self._ranges(0) if self.weights or self.on else ():
            if self.weights and (negative := _floats(self.weights, first, last).high < 0).any():
                raise ValueError(f"weights must not be negative, but row {first + negative.any(1).argmax()} is")
            if self.on:
                times, lows = _floats(self.on, first, last)
                with np.errstate(invalid="ignore", over="ignore"):
                    gaps = np.diff(times[:, 0], prepend=latest)
                    gaps += np.diff(np.zeros(len(times)) if lows is None else lows[:, 0], prepend=latest_low)
                if (wrong := ~((gaps >= 0) & np.isfinite(times[:, 0]))).any():
                    raise out_of_order(f"row {first + wrong.argmax()}")
                latest = times[-1, 0]
                latest_low = 0.0 if lows is None else lows[-1, 0]

    def chunks(self, start: int, months: Months | None) -> Iterator[tuple[Chunk, int]]:
        """The rows from `start` on, and how many each chunk has."""
        for first, last in self._ranges(start):
            x, y, weights, on = (_floats(column, first, last) for column in (self.x, self.y, self.weights, self.on))
            reach = seconds_back(months, *on).astype(np.float64)[:, None] if months else None
            yield Chunk(x.high, x.low, y.high, y.low, weights.high, on.high, on.low, reach), last - first


def read_history(x: Any, y: Any, weights: Any, on: Any, series: int | None) -> History:
    one_predictor = "Online takes one predictor, and with series=k a y of shape (rows, k)"
    if isinstance(x, Mapping):
        raise takes_one("Online", len(x))
    selection = select(Request(x, y, None, None, 0, weights, on))  # It holds the rows' labels to each other.
    x_column = None if x is None else column_of(selection.x, "x")
    on_column = None if on is None else column_of(selection.on, "on")
    history = History(
        x=x_column,
        y=numbers(selection.ys[0], "y"),
        weights=None if weights is None else numbers(selection.weights, "weights"),
        on=on_column,
        x_clock=clock_of(x_column, x) if x_column else POSITIONS,
        on_clock=clock_of(on_column, on) if on_column else None,
    )
    rows = history.y.shape[:1]
    shared = [rows, (*rows, 1)]
    each = [(*rows, series or 1)]
    allowed = {
        "y": each if series and series > 1 else shared,
        "x": shared + each,
        "weights": shared + each,
        "on": shared,
    }
    for name, shapes in allowed.items():
        column = getattr(history, name)
        if column and (not column.shape or column.shape not in shapes):
            if not column.shape:
                raise ValueError(f"{name} must be a column of values, found a single value: use push for one row")
            hint = f": {one_predictor}" if column.shape[:1] == rows else ""
            raise ValueError(f"{name} must have shape {shapes[0]}, found {column.shape}{hint}")
    return history
