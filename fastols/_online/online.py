"""`Online`: an expanding, rolling or decaying fit that takes its rows as they come."""

import functools
import math
from collections.abc import Callable
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from .._columns.options import whole_number
from .._compile.lanes import WIDTH
from .._compile.objects import direct
from .._storage import pickles
from .._types import ColumnLike, DurationLike
from .._types import Floats as Results
from .._windows import calendar_cuts
from .._windows.definitions import Clock
from . import kernels, memory
from .fields import OnlineFields
from .history import read_history
from .inputs import ABSENT, NUMBERS, Chunk, agreed_labels, is_plain_row, is_single, out_of_order, row_of, scalar_of
from .queue import ROWS, Progress
from .setup import POSITIONS, Arguments, Setup, following, set_up

_FORMAT = 1  # Of pickles. Their arrays are laid out as `queue.Tables` says.


def _never(*arguments: object) -> None:
    """For many series, until their x is known to hold numbers."""


def _push_array(series: int, width: int, held: NDArray, x: Any, y: Any, weight: Any, on: Any) -> NDArray | None:
    """As `kernels.push_objects`, for many series: an unweighted row of one float and an array of them."""
    if on is None and type(weight) is float and weight == 1.0 and isinstance(x, float) and is_plain_row(y, series):
        slopes = np.empty(width)
        chunk = (np.array(x, ndmin=2), None, np.ascontiguousarray(y)[None], None, None, None, None, None)
        if direct(kernels.extend_many)(held, chunk, 0, 1, slopes):
            return slopes[:series]
    return None


def _need_numbers(name: str, clock: Clock | None) -> None:
    if clock and clock != NUMBERS:
        raise TypeError(f"{name} must hold numbers, found {clock.kind}: divide by a duration to choose their unit")


@pickles.public
class Online(OnlineFields):
    """A fit that takes one row at a time. Its fields are those of the last row of `expanding`, `rolling` or `ewm`.

    Parameters
    ----------
    window : int, str or timedelta, optional
        As in `rolling`: a number of rows, or a duration of `on`. By default, every row stays.
    width : float, optional
        Instead of `window`, for a numeric `on`: the window's width in its units.
    halflife : float, str or timedelta, optional
        Instead of `window`, as in `ewm`: in rows, or in the units of `on`.
    min_periods : int, optional
        The usable rows that a fit needs. The default is the window for rows, and else 2.
    series : int, optional
        For so many fits at once. Then y, and each field, has a value for each.
    intercept, per
        As in `fit`.

    Examples
    --------
    >>> live = fastols.Online(3)
    >>> [live.push(x, x * x) for x in range(5)]
    [nan, nan, 2.0, 4.0, 6.0]
    >>> live.n, live.mean_x
    (3, 3.0)
    """

    __slots__ = ("__weakref__", "_arguments", "_push_objects", "_started")

    def __init__(
        self,
        window: int | DurationLike | None = None,
        *,
        width: float | None = None,
        halflife: float | DurationLike | None = None,
        min_periods: int | None = None,
        series: int | None = None,
        intercept: bool = True,
        per: DurationLike | None = None,
    ) -> None:
        self._arguments = Arguments(window, width, halflife, min_periods, series, intercept, per)
        self._series = None if series is None else whole_number("series", series, 1)
        self._width = -(-self._series // WIDTH) * WIDTH if self._series else 1
        self._setup = set_up(self._arguments, None, None)
        self._started = False
        self._labels = None
        self._memory = memory.new_memory(self._width, self._setup.settings)
        self._push_objects: Callable[..., Any] = _never if self._series else direct(kernels.push_objects)

    def push(self, x: Any, y: Any, weight: Any = 1.0, on: Any = None) -> Results:
        """Take one row. If this raises, nothing has changed.

        Parameters
        ----------
        x : number, date, duration or None
            None in every row counts them. With `series`, x may be an array with a value for each.
        y : number, or with `series` an array
            A row with a NaN keeps its place in a window, but is in no sum.
        weight : number or array, default 1
        on : number, date or duration, optional
            The row's time, which must not decrease. For a duration as `window` or `halflife`, the default is x.

        Returns
        -------
        float, or with `series` an array
            The slope so far; NaN while there is none.

        Examples
        --------
        >>> betas = fastols.Online(series=2)
        >>> _ = betas.push(0.0, [1.0, 1.0])
        >>> betas.push(2.0, [3.0, 7.0])
        array([1., 3.])
        """
        slope = self._push_objects(self._memory, x, y, weight, on)
        if slope is not None:
            return slope
        return self._push_many(x, y, weight, on) if self._series else self._push_one(x, y, weight, on)

    def _push_one(self, x: Any, y: Any, weight: Any, on: Any) -> Any:
        x_high, x_low, x_clock = scalar_of(x, "x")
        y_high, y_low, y_clock = scalar_of(y, "y")
        weight, _, weight_clock = scalar_of(weight, "weight")
        _need_numbers("y", y_clock)
        _need_numbers("weight", weight_clock)
        if weight < 0:
            raise ValueError(f"weight must not be negative, found {weight}")
        time, time_low, seconds_back = self._begin_row(x, x_clock, on, None)
        counts_rows = self._setup.x is POSITIONS
        push = direct(kernels.push_floats)
        while True:
            held = self._memory
            slope = push(held, counts_rows, x_high, x_low, y_high, y_low, weight, time, time_low, seconds_back)
            if slope is not None:
                return slope
            self._resize(held, time, time_low)

    def _push_many(self, x: Any, y: Any, weight: Any, on: Any) -> Any:
        series: Any = self._series
        if series > 1 and is_single(y):
            raise ValueError(f"y must have a value for each of the {series} series, found a single value")
        xs, x_clock = row_of(x, "x", series)
        ys, y_clock = row_of(y, "y", series)
        _need_numbers("y", y_clock)
        weights = ABSENT
        if type(weight) is not float or weight != 1.0:
            weights, weight_clock = row_of(weight, "weight", series)
            _need_numbers("weight", weight_clock)
            if (weights.high < 0).any():
                raise ValueError(f"weight must not be negative, found {np.nanmin(weights.high)}")
        labels = agreed_labels(self._labels, [y, x, weight], 1)
        timing = self._begin_row(x, x_clock, on, labels)
        times = np.array(timing).reshape(3, 1, 1) if self._setup.on else (None, None, None)
        slopes = np.empty(self._width)
        self._extend(Chunk(*(ABSENT if self._setup.x is POSITIONS else xs), *ys, weights.high, *times), 1, slopes)
        return slopes[:series]

    def _begin_row(self, x: Any, x_clock: Clock | None, on: Any, labels: list[Any] | None) -> tuple[float, float, int]:
        """Make the last checks of a row, and adopt what it shows. Returns its time, and how far any months reach."""
        if x is None and self._setup.x in (None, POSITIONS):
            x_clock = POSITIONS
        if on is None and self._takes_x_as_on(x_clock):
            if not is_single(x):
                raise ValueError("on must be a single time, but x differs by series: pass on=")
            on = np.nan if x is None else x
        time, time_low, on_clock = (0.0, 0.0, None) if on is None else scalar_of(on, "on")
        if not math.isfinite(time):
            raise out_of_order("this row")
        setup = self._setup
        if not self._started or x_clock != setup.x or on_clock != setup.on:
            setup = following(setup, self._arguments, self._started, x_clock, on_clock)
        seconds_back = 0
        if setup.months:
            seconds_back = int(calendar_cuts.seconds_back(setup.months, np.array([time]), np.array([time_low]))[0])
        if setup is not self._setup or labels is not self._labels:
            self._check_order(self._memory, time, time_low)
            self._adopt(setup, labels)
        return time, time_low, seconds_back

    def _takes_x_as_on(self, x_clock: Clock | None) -> bool:
        definition = self._setup.definition
        if definition.duration is None:
            return False
        if x_clock in (NUMBERS, POSITIONS):
            raise ValueError(f"{definition.option} is a duration, but x holds no dates: pass them as on=")
        return True

    def _adopt(self, setup: Setup, labels: list[Any] | None) -> None:
        memory.write_settings(self._memory, setup.settings)
        self._setup = setup
        self._labels = labels
        self._started = True
        if self._series and setup.x == NUMBERS and not setup.on:
            self._push_objects = functools.partial(_push_array, self._series, self._width)

    def _check_order(self, held: NDArray, time: float, time_low: float) -> None:
        latest = memory.progress_of(held)
        elapsed = (time - latest.time) + (time_low - latest.time_low)
        if self._setup.on and not (elapsed >= 0 and math.isfinite(time)):
            raise out_of_order("this row")

    def _resize(self, held: NDArray, time: float, time_low: float) -> None:
        """After `held` has refused a row: either for its time, or because it must be resized."""
        self._check_order(held, time, time_low)
        replacement = memory.resized(held)
        if self._memory is held:  # Another thread may have been quicker.
            self._memory = replacement

    def _extend(self, chunk: Chunk, rows: int, slopes: NDArray | None = None) -> None:
        extend = direct(kernels.extend_many if self._series else kernels.extend_one)
        done = 0
        while True:
            held = self._memory
            done = extend(held, chunk, done, rows, slopes)
            if done == rows:
                return
            time, time_low = (0.0 if part is None else part[done, 0] for part in (chunk.on, chunk.on_low))
            self._resize(held, time, time_low)

    def extend(self, x: ColumnLike, y: ColumnLike, *, weights: ColumnLike = None, on: ColumnLike = None) -> Self:
        """Take many rows, such as the history. If this raises, nothing has changed.

        Parameters
        ----------
        x, y, weights, on : array-like
            As in `push`, with a value for each row. With `series`, y has shape (rows, series), as x and weights may.

        Returns
        -------
        Online
            This one.

        Examples
        --------
        >>> fastols.Online(3).extend([0, 1, 2, 3, 4], [0, 1, 4, 9, 16]).slope
        6.0
        """
        labels = agreed_labels(self._labels, [y, x, weights], 2) if self._series else None
        history = read_history(x, y, weights, on, self._series)
        if not history.length:
            return self
        if history.on is None and self._takes_x_as_on(history.x_clock):
            history = history.with_x_as_on()
        setup = following(self._setup, self._arguments, self._started, history.x_clock, history.on_clock)
        history.check(memory.progress_of(self._memory))
        self._adopt(setup, labels)
        first = 0
        if setup.settings.kind == ROWS:
            # Skipping whole windows leaves each flip of the queue at the same row, and so changes no bit.
            first = max(history.length // setup.settings.rows - 3, 0) * setup.settings.rows
            memory.count_skipped(self._memory, first)
        for chunk, rows in history.chunks(first, setup.months):
            self._extend(chunk, rows)
        return self

    def __repr__(self) -> str:
        given = {name: value for name, value in self._arguments._asdict().items() if value is not None}
        return f"Online({', '.join(f'{name}={value!r}' for name, value in given.items())})"

    def __getstate__(self) -> dict[str, Any]:
        contents = memory.contents_of(memory.snapshot(self._memory))
        return {
            **contents._asdict(),
            "format": _FORMAT,
            "arguments": self._arguments._asdict(),
            "progress": contents.progress._asdict(),
            "x": self._setup.x and tuple(self._setup.x),
            "on": self._setup.on and tuple(self._setup.on),
            "labels": self._labels,
        }

    def __setstate__(self, state: dict[str, Any]) -> None:
        if state["format"] > _FORMAT:
            raise ValueError(f"this pickle has format {state['format']}, from a newer fastols: upgrade to read it")
        Online.__init__(self, **state["arguments"])
        progress = Progress(**state["progress"])
        if progress.pushed:
            x, on = (fields and Clock(*fields) for fields in (state["x"], state["on"]))
            self._adopt(set_up(self._arguments, POSITIONS if x == POSITIONS else x, on), state["labels"])
            contents = memory.Contents(progress, state["back"], state["slots"], state["times"])
            self._memory = memory.new_memory(self._width, self._setup.settings, contents)
