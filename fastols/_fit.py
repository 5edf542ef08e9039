"""`fit`: the main way in."""

from typing import Any

from ._columns.options import Options
from ._columns.request import Request
from ._compile.pool import thread_count
from ._reduce.plain import PLAIN_METADATA, fit_columns, fit_plain
from ._results.errors import answered
from ._results.fit import Fit
from ._robust.covariance import Robust, with_robust_errors
from ._sources.dispatch import open_source
from ._states.model import Model

_new = object.__new__


def fit(
    x: Any,
    y: Any,
    *,
    data: Any = None,
    by: Any = None,
    axis: int | str | None = None,
    weights: Any = None,
    intercept: bool = True,
    per: Any = None,
    nan_policy: str = "omit",
    cov_type: str = "classical",
    lags: int | None = None,
    threads: int | None = None,
    progress: bool | None = None,
) -> Fit:
    """Fit y = intercept + slope·x by least squares: one line, or one per group or series.

    x, y       Array-likes, or with `data` column names. x may hold dates, durations or two levels, or be
               None for 0, 1, 2, ... A list of names as y gives one fit per name.
    data       A table, a dict, an xarray Dataset; files, a stream, or a Dask DataFrame.
    by         One key column or several: one fit for each key that occurs, sorted.
    axis       One fit for each slice along this axis or xarray dimension.
    weights    Precision weights. A row of weight 0 is no observation.
    intercept  False fits through the origin.
    per        For an x of dates, the slope's unit, such as "day". The default is a second.
    nan_policy "omit", "raise" or "propagate", for rows with a NaN, null, NaT or masked value.
    cov_type   "classical", "HC0" to "HC3", "HAC" (with `lags`) or "AR1".
    threads    The default is FASTOLS_NUM_THREADS, else the CPUs available. Results don't depend on it.
    progress   For files and streams: whether to show a bar. The default is on a terminal, for long work.
    """
    plain_rows = by is None and axis is None and per is None and lags is None and progress is None
    if plain_rows and intercept is True and nan_policy == "omit" and cov_type == "classical":
        if threads is not None:
            thread_count(threads)
        answer, metadata = data is None and fit_plain(x, y, weights), PLAIN_METADATA[weights is not None]
        if not answer and weights is None:
            answer, metadata = fit_columns(x, y, data)
        if answer and not answer[0][0]:
            result = _new(Fit)
            known = result.__dict__
            (_, known["slope"], known["intercept"], known["r2"]), state = answer
            known["_plain"] = state, metadata
            return result
    options, threads = Options.checked(intercept, per, nan_policy), thread_count(threads)
    robust, source = (Robust.checked(cov_type, lags), open_source(Request(x, y, data, by, axis, weights), progress))
    if robust:
        robust.check(source)
    model = Model(source.reduce(options, threads), options)
    result = answered(model, source)
    return Fit(with_robust_errors(model, robust, source, threads)) if robust else result
