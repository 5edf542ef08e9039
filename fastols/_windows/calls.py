"""`rolling`, `expanding` and `ewm`: one fit for each row."""

import math
import numbers
import sys
from collections.abc import Iterable
from fractions import Fraction
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .._columns.column import Column
from .._columns.convert import as_column, as_values
from .._columns.durations import as_duration, is_duration
from .._columns.options import Options, flag, one_of, whole_number
from .._columns.request import Request, select
from .._compile.pool import thread_count
from .._math.finish import STATISTICS
from .._reduce.rows import Rows, prepare
from .._results.fields import INTEGER_FIELDS, P_VALUES, checked_names
from .._results.student import two_sided_p
from .._types import Axis, Closed, ColumnLike, Data, DurationLike
from .moving import Decay, RowWindow, TimeWindow, Window, moving_statistics
from .window_fits import WINDOW_FIELDS, WindowFits

_KERNEL_STATISTICS = (*STATISTICS, "fitted", "residual")
_INFERENCE = {"slope_stderr", "intercept_stderr", *P_VALUES, *P_VALUES.values(), "f", "df", "sigma", "adj_r2"}


class _Common(NamedTuple):
    """The arguments that all three take."""

    data: Data
    by: ColumnLike
    axis: Axis | None
    weights: ColumnLike
    intercept: bool
    per: DurationLike | None
    threads: int | None
    stats: Iterable[str]


class _Clock(NamedTuple):
    """What the option `name` is measured in: `on`, or else x."""

    on: Any
    name: str
    holds_times: bool


def rolling(
    x: ColumnLike,
    y: ColumnLike,
    window: int | DurationLike | None = None,
    *,
    width: float | None = None,
    on: ColumnLike = None,
    min_periods: int | None = None,
    closed: Closed = "right",
    center: bool = False,
    data: Data = None,
    by: ColumnLike = None,
    axis: Axis | None = None,
    weights: ColumnLike = None,
    intercept: bool = True,
    per: DurationLike | None = None,
    threads: int | None = None,
    stats: Iterable[str] = ("slope", "intercept"),
) -> WindowFits:
    """A fit for each row, of the rows in the window that ends there.

    Parameters
    ----------
    x, y
        As in `fit`.
    window : int, str or timedelta
        A number of rows, or a duration of `on`, such as "5min".
    width : float, optional
        Instead of `window`, for a numeric `on`: the window's width in its units.
    on : array-like or column name, optional
        Each row's time or position, which must not decrease. The default is an x of dates.
    min_periods : int, optional
        The usable rows that a window needs. The default is the window for rows, and else 2.
    closed : {"right", "left"}, default "right"
        "left" leaves out the current row, and those that tie with it.
    center : bool, default False
        For a number of rows: centre the window on the current row, as pandas does.
    data, by, axis, weights, intercept, per, threads
        As in `fit`. The data must be in memory.
    stats : list of str, default ("slope", "intercept")
        The fields to compute: any of a Fit's, "fitted" and "residual".

    Returns
    -------
    WindowFits
        In the order and shape of the input; NaN where there is no answer.

    Examples
    --------
    >>> fastols.rolling([0, 1, 2, 3, 4], [0, 1, 4, 9, 16], 3).slope
    array([nan, nan,  2.,  4.,  6.])
    """
    common = _Common(data, by, axis, weights, intercept, per, threads, stats)
    left = one_of("closed", closed, ("right", "left")) == "left"
    center = flag("center", center)
    if (window is None) == (width is None):
        raise ValueError("give either window (rows or a duration) or width (in the units of a numeric on)")
    if width is None and not is_duration(window):
        length = whole_number("window", window, 1)
        if on is not None:
            raise ValueError(f"window={length} counts rows, so it takes no on=: give a duration, or width={length}")
        if min_periods is not None and whole_number("min_periods", min_periods, 0) > length:
            raise ValueError(f"min_periods={min_periods} is more than window={length}")
        if center and left:
            raise ValueError('closed="left" uses only the past, but center=True reaches into the future: choose one')
        rows = RowWindow(length, (length - 1) // 2 * center - left)
        return _move(x, y, rows, length if min_periods is None else min_periods, common)
    if center:
        raise ValueError("center=True needs a window that counts rows")
    if width is not None and on is None:
        raise ValueError("width is in the units of on: pass on= too, such as on=x")
    span = as_duration(window, "window").nanoseconds if width is None else _positive("width", width)
    clock = _Clock(on, "window", True) if width is None else _Clock(on, "width", False)
    return _move(x, y, TimeWindow(span, left), 2 if min_periods is None else min_periods, common, clock)


def expanding(
    x: ColumnLike,
    y: ColumnLike,
    *,
    min_periods: int = 2,
    data: Data = None,
    by: ColumnLike = None,
    axis: Axis | None = None,
    weights: ColumnLike = None,
    intercept: bool = True,
    per: DurationLike | None = None,
    threads: int | None = None,
    stats: Iterable[str] = ("slope", "intercept"),
) -> WindowFits:
    """A fit for each row, of all rows up to it.

    Parameters
    ----------
    x, y
        As in `fit`.
    min_periods : int, default 2
        The usable rows that a fit needs.
    data, by, axis, weights, intercept, per, threads
        As in `fit`. The data must be in memory.
    stats : list of str, default ("slope", "intercept")
        The fields to compute: any of a Fit's, "fitted" and "residual".

    Returns
    -------
    WindowFits
        In the order and shape of the input; NaN where there is no answer.

    Examples
    --------
    >>> fastols.expanding([0, 1, 2, 3, 4], [0, 1, 4, 9, 16]).slope
    array([nan,  1.,  2.,  3.,  4.])
    """
    common = _Common(data, by, axis, weights, intercept, per, threads, stats)
    return _move(x, y, RowWindow(1 << 62, 0), min_periods, common)


def ewm(
    x: ColumnLike,
    y: ColumnLike,
    *,
    halflife: float | DurationLike | None = None,
    span: float | None = None,
    alpha: float | None = None,
    on: ColumnLike = None,
    min_periods: int = 2,
    data: Data = None,
    by: ColumnLike = None,
    axis: Axis | None = None,
    weights: ColumnLike = None,
    intercept: bool = True,
    per: DurationLike | None = None,
    threads: int | None = None,
    stats: Iterable[str] = ("slope", "intercept"),
) -> WindowFits:
    """A fit for each row, of all rows up to it, each weighted by 2^(−age / halflife).

    Parameters
    ----------
    x, y
        As in `fit`.
    halflife : float, str or timedelta
        In rows, or in the units of `on`.
    span, alpha : float
        Instead of `halflife`: a decay by rows, as in pandas.
    on : array-like or column name, optional
        Each row's time or position, which must not decrease. For a duration, the default is an x of dates.
    min_periods : int, default 2
        The usable rows that a fit needs.
    data, by, axis, weights, intercept, per, threads
        As in `fit`. The data must be in memory.
    stats : list of str, default ("slope", "intercept")
        The fields to compute: those of a Fit that are not errors or tests, "fitted" and "residual".

    Returns
    -------
    WindowFits
        In the order and shape of the input; NaN where there is no answer.

    Examples
    --------
    >>> fastols.ewm([0, 1, 2, 3], [0, 1, 4, 9], halflife=1).slope.round(2)
    array([ nan, 1.  , 2.23, 3.56])
    """
    common = _Common(data, by, axis, weights, intercept, per, threads, stats)
    if sum(value is not None for value in (halflife, span, alpha)) != 1:
        raise ValueError("give exactly one of halflife, span and alpha")
    if halflife is not None:
        timed = is_duration(halflife)
        half = as_duration(halflife, "halflife").nanoseconds if timed else _positive("halflife", halflife)
        clock = _Clock(on, "halflife", timed) if timed or on is not None else None
        rate = max(-math.log(2) / half, -sys.float_info.max)  # Finite, so that rows which tie have a weight.
        return _move(x, y, Decay(rate), min_periods, common, clock)
    if on is not None:
        raise ValueError("span and alpha decay by rows, so they take no on=: give halflife instead")
    share = _positive("alpha", alpha) if span is None else 2 / (_positive("span", span) + 1)
    if share > 1:
        raise ValueError(
            f"alpha must be at most 1, found {alpha}" if span is None else f"span must be at least 1, found {span}"
        )
    return _move(x, y, Decay(math.log1p(-share) if share < 1 else -math.inf), min_periods, common)


def _positive(name: str, value: Any) -> Fraction:
    is_number = isinstance(value, numbers.Real) and not isinstance(value, bool | np.timedelta64)
    number = (int(value) if isinstance(value, np.integer) else value) if is_number else 0
    number = float(number) if isinstance(number, np.floating) else number
    if not 0 < number <= sys.float_info.max:
        raise ValueError(f"{name} must be a positive, finite number, found {value!r}")
    return Fraction(number)


def _times(clock: _Clock, rows: Rows) -> Column:
    on, name, holds_times = clock
    if on is None and rows.length and rows.metadata.x_kind not in ("dates", "durations"):
        raise ValueError(f"{name} is a duration, but x holds no dates: pass them as on=")
    column = rows.x if on is None else as_column(as_values(on))
    if column is None:
        raise TypeError("on must hold dates, durations or numbers, found text or categories")
    if any(column.values.strides[1:]) if on is None else column.shape not in ((rows.length,), (rows.length, 1)):
        raise ValueError(f"on must be one column of {rows.length} rows, found shape {column.shape}")
    if rows.length and holds_times != (column.dtype.kind in "mM"):
        fix = f"give {'width' if name == 'window' else name} as a number" if holds_times else "give a duration instead"
        raise ValueError(f"{name} doesn't suit an on of {'numbers' if holds_times else 'dates or durations'}: {fix}")
    return column


def _wanted(stats: Iterable[str], window: Window) -> tuple[str, ...]:
    names = checked_names(stats, WINDOW_FIELDS)
    if not names:
        raise ValueError("stats is empty: name at least one, such as 'slope'")
    if isinstance(window, Decay) and (refused := [name for name in names if name in _INFERENCE]):
        raise ValueError(f"ewm gives no {', '.join(refused)}: decay weights don't justify inference")
    return names


def _kernel_names(names: tuple[str, ...]) -> list[str]:
    """What the kernels compute for `names`: a p-value takes the place of its t, and needs df."""
    needs_df = P_VALUES.keys() & names and "df" not in names
    return [P_VALUES.get(name, name) for name in names] + (["df"] if needs_df else [])


def _fields(names: tuple[str, ...], results: list[NDArray], threads: int) -> dict[str, NDArray]:
    """Finish what the kernels computed for `_kernel_names(names)`."""
    fields = dict(zip(names, results))
    for name, values in fields.items():
        if name in P_VALUES:
            t, df = values.ravel("K"), fields.get("df", results[-1]).ravel("K")  # Views, in the order of memory.
            two_sided_p(t, df, t, threads)
        elif name in INTEGER_FIELDS:
            fields[name] = values.astype(INTEGER_FIELDS[name])
    return fields


def _move(x: Any, y: Any, window: Window, min_periods: Any, common: _Common, clock: _Clock | None = None) -> WindowFits:
    request = Request(x, y, common.data, common.by, common.axis, common.weights, clock.on if clock else None)
    names = _wanted(common.stats, window)
    options = Options.checked(common.intercept, common.per, "omit")
    min_periods = whole_number("min_periods", min_periods, 0)
    threads = thread_count(common.threads)

    selection = select(request)
    rows = prepare(selection, threads)
    times = _times(clock._replace(on=selection.on), rows) if clock else None
    wanted = [_KERNEL_STATISTICS.index(name) for name in _kernel_names(names)]
    results = moving_statistics(rows, times, window, wanted, options, min_periods, threads)
    metadata = rows.metadata._replace(names=selection.names)
    return WindowFits(_fields(names, results, threads), metadata, options, rows.layout.axis, selection.labels)
