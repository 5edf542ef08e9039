"""`expr`: fits inside a Polars query. All groups are fitted in one call, on Polars' own memory."""

import functools
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ._columns.options import Options
from ._columns.predictors import check_count
from ._columns.request import Request, listed, listed_predictors
from ._compile.pool import thread_count
from ._extras import require
from ._fit import Plan, fit, fit_source
from ._keys.grouping import Grouping
from ._math.finish import STATUSES
from ._results import evaluate
from ._results.fields import by_column, checked_names
from ._results.fit import Fit
from ._results.new_rows import values_at_rows
from ._robust.covariance import Robust
from ._sources.source import InMemory
from ._types import Closed, CovType, DurationLike, NanPolicy, PolarsColumn, PolarsExpr
from ._windows.calls import ewm, rolling
from ._windows.window_fits import WINDOW_FIELDS

_AT_ROWS = {"fitted": evaluate.FITTED, "residual": evaluate.RESIDUAL}
_FEW_ROWS = 8192  # Up to here, a search for each key beats the general path. Benchmark: "expr, 2,000 rows".


def expr(
    x: PolarsColumn | Sequence[PolarsColumn] | Mapping[str, PolarsColumn] | None,
    y: PolarsColumn,
    *,
    by: PolarsColumn | Sequence[PolarsColumn] | None = None,
    window: int | DurationLike | None = None,
    stats: str | Sequence[str] = "slope",
    weights: PolarsColumn | None = None,
    intercept: bool = True,
    per: DurationLike | None = None,
    nan_policy: NanPolicy = "omit",
    cov_type: CovType = "classical",
    lags: int | None = None,
    width: float | None = None,
    halflife: float | DurationLike | None = None,
    on: PolarsColumn | None = None,
    min_periods: int | None = None,
    closed: Closed = "right",
    center: bool = False,
    threads: int | None = None,
) -> PolarsExpr:
    """A Polars expression with a value for each row: from its group's fit, or from its window's.

    Use `by` and not `.over()`, which would make one call for each group.

    Parameters
    ----------
    x, y : column name or expression
        As in `fit`. x may be a list or a dict of them, for several predictors.
    by : column name, expression or list of them, optional
        The key columns. Without them, all rows are one group.
    window, width, halflife : optional
        One of them gives moving fits: the first two as in `rolling`, and `halflife` as in `ewm`.
    stats : str or list of str, default "slope"
        Any of `Fit`'s per-fit fields, "fitted" and "residual". One name gives a column, and a list gives a struct.
        With several predictors, a field that each has gives a struct too, of "slope_mkt" and so on.
    weights, intercept, per, threads
        As in `fit`.
    nan_policy, cov_type, lags
        As in `fit`. Moving fits take none of these.
    on, min_periods, closed, center
        As in `rolling`. Only moving fits take these.

    Returns
    -------
    polars.Expr
        It is named after its statistic, or "fit" for a list of them. A fit without an answer gives null.

    Examples
    --------
    >>> import polars as pl
    >>> sales = pl.LazyFrame({"shop": ["a", "a", "b", "b", "c"], "price": [1, 2, 1, 3, 1], "units": [9, 7, 8, 2, 5]})
    >>> sales.with_columns(fastols.expr("price", "units", by="shop")).collect()["slope"].to_list()
    [-2.0, -2.0, -3.0, -3.0, None]
    """
    polars = require("polars", "fastols.expr")
    names = checked_names(stats, WINDOW_FIELDS)
    if not names:
        raise ValueError("stats is empty: name at least one, such as 'slope'")
    plan = Plan(Options.checked(intercept, per, nan_policy), Robust.checked(cov_type, lags), thread_count(threads))
    moving = _moving_options(window, width, halflife, on, min_periods, closed, center)
    if moving is None:
        options = {"intercept": intercept, "per": per, "nan_policy": nan_policy, "cov_type": cov_type, "lags": lags}
        compute = functools.partial(_of_groups, names, plan, options)
    elif plan.robust or nan_policy != "omit":
        raise ValueError("moving fits omit missing rows and have classical errors: they take no nan_policy or cov_type")
    else:
        compute = functools.partial(
            _of_windows, names, moving | {"intercept": intercept, "per": per, "threads": threads}
        )
    predictors = _predictor_names(x) if isinstance(x, list | tuple | Mapping) else ()
    given: dict[str, Any] = {f"x {name}": column for name, column in zip(predictors, listed_predictors(x))} or {"x": x}
    given |= {"y": y, "weights": weights, "on": on} | {f"by {i}": key for i, key in enumerate(listed(by))}
    inputs = {role: _as_expression(role, column) for role, column in given.items() if column is not None or role == "y"}
    columns = by_column(dict.fromkeys(names, np.empty(len(predictors))), predictors)
    dtypes = {name: {"n": polars.Int64, "status": polars.String}.get(name, polars.Float64) for name in columns}
    single = isinstance(stats, str) and stats in columns
    batch = _Batch(compute, tuple(inputs), predictors, single)
    result = polars.map_batches(list(inputs.values()), batch, dtypes[names[0]] if single else polars.Struct(dtypes))
    return result.alias(stats if isinstance(stats, str) else "fit")


def _moving_options(
    window: Any, width: Any, halflife: Any, on: Any, min_periods: Any, closed: str, center: bool
) -> dict[str, Any] | None:
    """The arguments for `rolling` or `ewm`, or None if the fits don't move."""
    options = {} if min_periods is None else {"min_periods": min_periods}
    is_rolling = window is not None or width is not None
    if is_rolling and halflife is None:
        return options | {"window": window, "width": width, "closed": closed, "center": center}
    if is_rolling or closed != "right" or center:
        raise ValueError("closed and center need a window or a width, which halflife excludes")
    if halflife is not None:
        return options | {"halflife": halflife}
    if options or on is not None:
        raise ValueError("on and min_periods are for moving fits: pass window, width or halflife too")
    return None


def _as_expression(role: str, column: Any) -> Any:
    polars = require("polars", "fastols.expr")
    if not isinstance(column, str | polars.Expr):
        raise TypeError(f"{role.split()[0]} must be a column's name or an expression, found {type(column).__name__}")
    expression = polars.col(column) if isinstance(column, str) else column
    if expression.meta.has_multiple_outputs():
        raise ValueError(f"{role.split()[0]} must stand for one column, but {column} may select several")
    return expression


def _predictor_names(x: Sequence[Any] | Mapping[str, Any]) -> tuple[str, ...]:
    check_count(len(x))
    if isinstance(x, Mapping):
        names = tuple(map(str, x))
    else:
        names = tuple(_as_expression("x", column).meta.output_name() for column in x)
    if len(set(names)) < len(names):
        raise ValueError(f"the predictors' names must differ, found {names}: give each an .alias()")
    return names


class _Batch(NamedTuple):
    """What Polars calls with whole columns, one for each of `roles`."""

    compute: Any
    roles: tuple[str, ...]
    predictors: tuple[str, ...]
    single: bool

    def __call__(self, columns: Sequence[Any]) -> Any:
        polars = require("polars", "fastols.expr")
        given = dict(zip(self.roles, columns))
        length = next((len(column) for column in columns if len(column) != 1), 1)
        for role, column in given.items():
            if len(column) == 1 != length:  # A literal.
                given[role] = column.new_from_index(0, length)
        keys = tuple(column for role, column in given.items() if role.startswith("by"))
        x = {name: given[f"x {name}"] for name in self.predictors} or given.get("x")
        request = Request(x, given["y"], by=keys or None, weights=given.get("weights"), on=given.get("on"))
        series = [_as_series(polars, name, values) for name, values in self.compute(request).items()]
        return series[0] if self.single else polars.DataFrame(series).to_struct()


def _as_series(polars: Any, name: str, values: NDArray) -> Any:
    if name == "status":
        return polars.Series(name, STATUSES).gather(values)
    return polars.Series(name, values, nan_to_null=True)


def _for_each_row(values: NDArray, grouping: Grouping | None, used: Any, length: int) -> NDArray:
    """Each group's value at its rows. `Grouping.codes` looks up words of 64 bits, on threads."""
    if grouping is None:
        return np.full(length, values)
    words = np.zeros(grouping.slots, np.float64 if values.dtype.kind == "f" else np.int64)
    words[used] = values
    return grouping.codes(words.view(np.int64)).view(words.dtype)


def _of_few_rows(names: tuple[str, ...], options: dict[str, Any], request: Request) -> dict[str, NDArray] | None:
    """By one integer key, through `fit`, which prepares small calls that repeat."""
    if request.by is None or len(request.by) > 1 or len(request.y) > _FEW_ROWS or _AT_ROWS.keys() & names:
        return None
    (key,) = request.by
    if isinstance(request.x, dict) or str(key.dtype) not in ("Int64", "Int32") or key.null_count():
        return None
    fits = fit(request.x, request.y, by=key, weights=request.weights, threads=1, **options)
    groups = np.searchsorted(fits.keys, key.to_numpy())
    fits._fields.compute(names)
    return {name: fits._fields[name][groups] for name in names}


def _of_groups(names: tuple[str, ...], plan: Plan, options: dict[str, Any], request: Request) -> dict[str, NDArray]:
    if results := _of_few_rows(names, options, request):
        return results
    source = InMemory(request)
    fits = fit_source(source, plan, lambda model, _: Fit(model))  # No answer is null here, and never an error.
    rows = source.rows
    assert rows is not None
    used = rows.grouping and rows.grouping.occurring()
    groups = None
    if rows.grouping and _AT_ROWS.keys() & names:
        groups = _for_each_row(np.arange(len(fits)), rows.grouping, used, rows.length)
    fits._fields.compute(name for name in names if name not in _AT_ROWS)
    fields = {name: np.empty(0) if name in _AT_ROWS else fits._fields[name] for name in names}
    results = {}
    for name, values in by_column(fields, fits._model.predictors).items():
        if name in _AT_ROWS:
            y = rows.ys[0] if name == "residual" else None
            results[name] = values_at_rows(fits._model, _AT_ROWS[name], rows.xs, y, groups, rows.layout)
        else:
            results[name] = _for_each_row(values, rows.grouping, used, rows.length)
    return results


def _of_windows(names: tuple[str, ...], options: dict[str, Any], request: Request) -> dict[str, NDArray]:
    move: Any = ewm if "halflife" in options else rolling
    fits = move(request.x, request.y, by=request.by, weights=request.weights, on=request.on, stats=names, **options)
    return fits._columns
