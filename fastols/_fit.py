"""`fit`: the main way in, and its steps, which the command line takes too."""

import functools
from collections.abc import Callable
from typing import NamedTuple

from ._columns.options import Options
from ._columns.request import Request
from ._compile.pool import thread_count
from ._panel.driver import Panel, model_of_cells, only_key, panel_model
from ._prepared.cache import Prepared, PreparedCalls
from ._prepared.extra_keys import prepare_with_key
from ._prepared.fits import fit_arrays, prepare_fit
from ._prepared.signatures import Arrays, matrix_call, plain_call
from ._prepared.xarray_calls import xarray_call
from ._results.absorbed_errors import with_absorbed_errors
from ._results.errors import answered
from ._results.fit import Fit
from ._robust.covariance import Robust, with_robust_errors
from ._sources.dispatch import open_source
from ._sources.extra_keys import with_extra_keys
from ._sources.source import InMemory, Source
from ._states.model import Model
from ._types import Axis, ColumnLike, CovType, Data, DurationLike, NanPolicy
from ._wording import option

_prepared = PreparedCalls()


def fit(
    x: ColumnLike,
    y: ColumnLike,
    *,
    data: Data = None,
    by: ColumnLike = None,
    axis: Axis | None = None,
    weights: ColumnLike = None,
    counts: ColumnLike = None,
    absorb: ColumnLike = None,
    cluster: ColumnLike = None,
    intercept: bool = True,
    per: DurationLike | None = None,
    nan_policy: NanPolicy = "omit",
    cov_type: CovType = "classical",
    lags: int | None = None,
    threads: int | None = None,
    progress: bool | None = None,
) -> Fit:
    """Fit y = intercept + slope·x by least squares: one line, or one for each group or series.

    Parameters
    ----------
    x : array-like, column name or None, or several predictors
        The predictor: numbers, dates, durations or two levels. None stands for 0, 1, 2, ... Up to 32 predictors
        come as a list of names or a dict of columns, or without `axis` as a frame or a 2-D array.
    y : array-like, column name or list of names
        The response. A list of names gives one fit for each.
    data : table, dict, xarray Dataset, path, stream or Dask DataFrame, optional
        Where names are looked up. Files and streams are read in one pass, in bounded memory.
    by : array-like, column name or list of them, optional
        Key columns: one fit for each key that occurs, sorted.
    axis : int or str, optional
        One fit for each slice along this axis or xarray dimension.
    weights : array-like or column name, optional
        Precision weights. A row of weight 0 is no observation.
    counts : array-like or column name, optional
        Instead of `weights`: how often each row occurred. The result is that of the repeated rows.
    absorb : array-like or column name, optional
        A key column whose groups each get an intercept of their own, and share the slope (fixed effects).
    cluster : array-like or column name, optional
        A key column within whose groups errors may be correlated. It gives cluster-robust standard errors.
    intercept : bool, default True
        False fits through the origin.
    per : str or timedelta, optional
        For an x of dates, the slope's unit, such as "day". The default is a second.
    nan_policy : {"omit", "raise", "propagate"}, default "omit"
        What to do with rows that hold a NaN, null, NaT or masked value.
    cov_type : {"classical", "HC0", "HC1", "HC2", "HC3", "HAC", "AR1"}, default "classical"
        The kind of standard errors.
    lags : int, optional
        The lags for "HAC".
    threads : int, optional
        The default is FASTOLS_NUM_THREADS, else the CPUs available, within NUMBA_NUM_THREADS and OMP_NUM_THREADS.
        It also holds for the result's fields and predictions. Results don't depend on it.
    progress : bool, optional
        For files and streams: whether to show a bar. The default is on a terminal, for long work.

    Returns
    -------
    Fit
        Its fields are scalars for one line, and arrays for many.

    Raises
    ------
    ValueError
        If a single fit has no answer. Among many, such a fit gets a `status` and NaN instead.

    Examples
    --------
    >>> import fastols
    >>> fastols.fit([1, 2, 3, 4], [3, 5, 6, 9])
    Fit(slope=1.9, intercept=1, r2=0.962667, n=4)
    >>> sales = {"store": ["a", "a", "b", "b"], "price": [1, 2, 1, 3], "units": [9, 7, 8, 2]}
    >>> fastols.fit("price", "units", data=sales, by="store").slope
    array([-2., -3.])
    """
    ordinary = counts is None and absorb is None and cluster is None
    one_fit = ordinary and data is by is axis is per is lags is progress is None
    if one_fit and intercept is True and nan_policy == "omit" and cov_type == "classical":
        result = fit_arrays(x, y, weights) if threads is None or thread_count(threads) else None
        if result is not None:
            if threads is not None:
                result.__dict__["_threads"] = threads
            return result
    key = by if ordinary else only_key(absorb, cluster) if by is counts is None else None
    call = plain_call(x, y, weights, key, data) if ordinary or key is not None else None
    if call is None and ordinary and by is axis is weights is None:
        call = xarray_call(x, y, data) or matrix_call(x, y, data)
    options = (axis, intercept, per, nan_policy, cov_type, lags, threads, absorb is None, cluster is None)
    if call and (result := _prepared.run(call, options)) is not None:
        return result

    plan = Plan(Options.checked(intercept, per, nan_policy), Robust.checked(cov_type, lags), thread_count(threads))
    request = Request(x, y, data, by, axis, weights)
    if not ordinary:
        plan, request = plan.extended(request, counts, absorb, cluster)
    source = open_source(request, progress)
    result = fit_source(source, plan)
    if call and ordinary:
        _prepared.offer(call, options, functools.partial(prepare_fit, axis, result._model, plan.robust))
    elif call:
        _prepared.offer(call, options, functools.partial(_prepare_panel, source, plan))
    return result


class Plan(NamedTuple):
    """How to fit, whatever the rows."""

    options: Options
    robust: Robust | None
    threads: int
    panel: Panel | None = None

    def extended(
        self, request: Request, counts: ColumnLike, absorb: ColumnLike, cluster: ColumnLike
    ) -> tuple["Plan", Request]:
        """The plan for these further arguments, and the request that reads their columns too."""
        options = self.options._replace(counted=counts is not None)
        request = request.with_counts(counts)
        panel = Panel.checked(absorb, cluster, request, options, self.robust)
        robust = self.robust and self.robust._replace(counted=options.counted)
        return Plan(options, robust, self.threads, panel), with_extra_keys(request, panel.keys) if panel else request


def _prepare_panel(source: Source, plan: Plan, arrays: Arrays) -> Prepared | None:
    if plan.panel is None or plan.robust or plan.options.nan_policy == "raise":
        return None
    (role,) = plan.panel.keys
    panel = plan.panel._replace(keys={role: None})  # Nothing prepared may refer to the caller's memory.
    options = plan.options
    return prepare_with_key(source, role, lambda cells: answered(model_of_cells(cells, panel, options, 1)), arrays)


def fit_source(source: Source, plan: Plan, answer: Callable[[Model, Source], Fit] = answered) -> Fit:
    """The steps of a fit. `answer` raises if a single fit has none, which spares the second pass."""
    if plan.robust:
        plan.robust.check(source)
        if plan.panel and plan.robust.is_serial and not isinstance(source, InMemory):
            cov_type = option("cov_type", plan.robust.cov_type)
            raise ValueError(f"{cov_type} with {option('absorb')} needs the rows in memory, not {source.name}")
    if plan.panel:
        model = panel_model(source, plan.panel, plan.options, plan.threads)
    else:
        model = Model(source.reduce(plan.options, plan.threads), plan.options)
    model = model._replace(threads=plan.threads)
    result = answer(model, source)
    if not plan.robust:
        return result
    second_pass = with_absorbed_errors if model.absorbed else with_robust_errors
    return Fit(second_pass(model, plan.robust, source, plan.threads))
