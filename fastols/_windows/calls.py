"""`rolling`, `expanding` and `ewm`: one fit for each row."""

import functools
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .._columns.column import Column
from .._columns.convert import as_column, as_values
from .._columns.options import Options
from .._columns.request import Request, Selection
from .._compile.pool import thread_count
from .._math.finish import STATISTICS
from .._prepared.cache import Prepared, PreparedCalls
from .._prepared.signatures import Arrays, plain_call
from .._reduce.rows import Rows
from .._reduce.wide import select_and_prepare
from .._results.fields import INTEGER_FIELDS, P_VALUES, checked_names, for_each_slope
from .._results.student import f_pvalue, two_sided_p
from .._types import Axis, Closed, ColumnLike, Data, DurationLike
from . import small
from .definitions import Definition, clock_of, decaying, growing, sliding
from .moving import TimeWindow, moving_statistics, new_job
from .window_fits import WINDOW_FIELDS, WindowFits

_KERNEL_STATISTICS = (*STATISTICS, "fitted", "residual")
_prepared = PreparedCalls()
_TESTS = P_VALUES | {"f_pvalue": "f"}
_FINISHED_IN_PYTHON = {*_TESTS, *INTEGER_FIELDS}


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
        A number of rows, or a duration of `on`, such as "5min". Months, quarters and years follow the calendar.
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
    common = (data, by, axis, weights, intercept, per, threads, stats)
    return _move(x, y, on, common, sliding, window, width, on is not None, min_periods, closed, center)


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
    common = (data, by, axis, weights, intercept, per, threads, stats)
    return _move(x, y, None, common, growing, min_periods)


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
    common = (data, by, axis, weights, intercept, per, threads, stats)
    return _move(x, y, on, common, decaying, halflife, span, alpha, on is not None, min_periods)


def _times(on: Any, option: str, rows: Rows) -> Column:
    """The column that an option is measured in: `on`, or else x."""
    if on is None and rows.length and rows.metadata.x_kind not in ("dates", "durations"):
        raise ValueError(f"{option} is a duration, but x holds no dates: pass them as on=")
    if on is None and len(rows.times) > 1:
        raise ValueError(f"{option} is a duration, and several predictors hold dates: pass the one that counts as on=")
    column = (rows.times or rows.xs)[0] if on is None else as_column(as_values(on))
    if column is None:
        raise TypeError("on must hold dates, durations or numbers, found text or categories")
    if any(column.values.strides[1:]) if on is None else column.shape not in ((rows.length,), (rows.length, 1)):
        raise ValueError(f"on must be one column of {rows.length} rows, found shape {column.shape}")
    return column


def _given_times(selection: Selection, rows: Rows, times: Column) -> Any:
    """The times as the caller gave them."""
    return next((given for given, x in zip(selection.xs, rows.xs) if x is times), selection.on)


def _wanted(stats: Iterable[str], definition: Definition) -> tuple[str, ...]:
    names = checked_names(stats, WINDOW_FIELDS)
    if not names:
        raise ValueError("stats is empty: name at least one, such as 'slope'")
    definition.refuse_inference(names, "ewm")
    return names


def _kernel_names(names: tuple[str, ...]) -> list[str]:
    """What the kernels compute for `names`: a p-value takes the place of its t, and needs df."""
    needs_df = _TESTS.keys() & names and "df" not in names
    return [_TESTS.get(name, name) for name in names] + (["df"] if needs_df else [])


def _fields(names: tuple[str, ...], results: Any, slopes: int, threads: int | None) -> dict[str, NDArray]:
    """Finish what the kernels computed for `_kernel_names(names)`."""
    fields = dict(zip(names, results))
    if _FINISHED_IN_PYTHON.isdisjoint(names):
        return fields
    df = fields.get("df", results[-1])
    for name, values in fields.items():
        if name in P_VALUES:
            if values.ndim == df.ndim:
                t = values.ravel("K")  # A view, in the order of memory.
                two_sided_p(t, df.ravel("K"), t, threads)
            else:
                t = np.ascontiguousarray(values)
                fields[name] = two_sided_p(t, for_each_slope(df, t), t, threads)
        elif name == "f_pvalue":
            fields[name] = f_pvalue(values, slopes, df)
        elif name in INTEGER_FIELDS:
            fields[name] = values.astype(INTEGER_FIELDS[name])
    return fields


def _prepare(definition: Definition, threads: int | None, fits: WindowFits, arrays: Arrays) -> Prepared | None:
    """For calls like the one that gave `fits`, if they are of a kind that can be prepared."""
    x, y, _, _ = arrays
    length = len(y)
    window = definition.window
    are_numbers = all(array.ndim == 1 and array.dtype.kind in "iuf" for array in (x, y) if array is not None)
    if not are_numbers or not 0 < length <= small.MOST_ROWS:
        return None
    if definition.option or isinstance(window, TimeWindow):
        return None
    names = fits.stats
    metadata = fits._metadata
    options = fits._options
    wanted = [_KERNEL_STATISTICS.index(name) for name in _kernel_names(names)]
    plan = new_job(length, window, wanted, options.intercept, definition.min_periods)
    job = small.SmallJob(plan, None if x is None else x.dtype, y.dtype, window, wanted, threads)

    def prepared(arrays: Arrays, index: Any) -> WindowFits | None:
        x, y, _, _ = arrays
        if x is not None and len(x) != length:
            return None
        labels = {} if index is None else {0: index}
        return WindowFits(_fields(names, job.answer(x, y), 1, threads), metadata, options, 0, labels)

    return prepared


def _move(x: Any, y: Any, on: Any, common: tuple, define: Callable[..., Definition], *arguments: Any) -> WindowFits:
    """`common` holds the fields of `_Common`. The window is define(*arguments)."""
    data, by, axis, weights, intercept, per, threads, stats = common
    call = plain_call(x, y, None, None, data) if by is axis is weights is per is on is None else None
    if call:
        _, (_, y_array, _, _), _ = call
        hashable_stats = tuple(stats) if type(stats) is list else stats
        options = (y_array.shape, intercept, threads, hashable_stats, define, *arguments)
        if (fits := _prepared.run(call, options)) is not None:
            return fits
    definition = define(*arguments)
    fits = _move_any(x, y, on, definition, _Common(*common))
    if call and isinstance(stats, str | list | tuple):
        _prepared.offer(call, options, functools.partial(_prepare, definition, threads, fits))
    return fits


def _move_any(x: Any, y: Any, on: Any, definition: Definition, common: _Common) -> WindowFits:
    names = _wanted(common.stats, definition)
    options = Options.checked(common.intercept, common.per, "omit")
    threads = thread_count(common.threads)

    selection, rows = select_and_prepare(
        Request(x, y, common.data, common.by, common.axis, common.weights, on), threads
    )
    times = _times(selection.on, definition.option, rows) if definition.option else None
    window = definition.window
    if times and rows.length:
        window = definition.window_on(clock_of(times, _given_times(selection, rows, times)))
    wanted = [_KERNEL_STATISTICS.index(name) for name in _kernel_names(names)]
    results = moving_statistics(rows, times, window, wanted, options, definition.min_periods, threads)
    metadata = rows.metadata._replace(names=selection.names)
    return WindowFits(
        _fields(names, results, len(rows.xs), threads), metadata, options, rows.layout.axis, selection.labels
    )
