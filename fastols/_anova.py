"""`anova`: one-way analysis of variance. Its levels are one more key column, so it works from any source."""

import functools

from ._columns.options import Options
from ._columns.request import Request, listed
from ._columns.selecting import select
from ._compile.pool import thread_count
from ._keys.grouping import group
from ._prepared.cache import PreparedCalls
from ._prepared.extra_keys import prepare_with_key
from ._prepared.signatures import plain_call
from ._results.anova import Anova
from ._results.variance import anova_of_levels
from ._sources.dispatch import open_source
from ._sources.extra_keys import names_by_role, one_key, rows_and_keys, with_extra_keys, with_key_names
from ._sources.source import InMemory, Source
from ._states.runs import omitting_missing_keys
from ._states.table import StateTable
from ._types import Axis, ColumnLike, Data, NanPolicy

_prepared = PreparedCalls()


def anova(
    x: ColumnLike,
    y: ColumnLike,
    *,
    data: Data = None,
    by: ColumnLike = None,
    axis: Axis | None = None,
    weights: ColumnLike = None,
    counts: ColumnLike = None,
    nan_policy: NanPolicy = "omit",
    threads: int | None = None,
) -> Anova:
    """One-way ANOVA: the F test of whether y has the same mean at every level of x.

    Parameters
    ----------
    x : array-like or column name
        Each row's level: text, categories, numbers or dates. A row without one is missing.
    y, data, by, axis, weights, counts, nan_policy, threads
        As in `fit`.

    Returns
    -------
    Anova
        One test, or one for each group or series.

    Raises
    ------
    ValueError
        If a single test has no answer, as when x has one level. Among many, it gets a `status` and NaN instead.

    Examples
    --------
    >>> test = fastols.anova(list("aaabbbccc"), [1, 2, 3, 2, 4, 6, 7, 8, 12])
    >>> print(f"F = {test.f:.2f}, p = {test.pvalue:.3f}")
    F = 9.75, p = 0.013
    >>> test.levels, test.level_means
    (('a', 'b', 'c'), array([2., 4., 9.]))
    """
    if x is None:
        raise TypeError("anova needs each row's level as x, found None")
    call = plain_call(y, y, weights, x, data) if by is axis is counts is None and nan_policy != "raise" else None
    if call and (result := _prepared.run(call, (nan_policy, threads))) is not None:
        return result

    options = Options.checked(True, None, nan_policy)._replace(counted=counts is not None, y_alone=True)
    usable_threads = thread_count(threads)
    request = Request(x, y, data, by, axis, weights).with_counts(counts)
    request = with_extra_keys(request, {"x": one_key("x", x, request)})
    # Sources want an x, though it is not used. The name of a y spares files from parsing the levels as a predictor.
    if isinstance(y, str) or (data is not None and isinstance(y, list | tuple) and y and isinstance(y[0], str)):
        request = request._replace(x=listed(y)[0])
    source = open_source(request)
    result = anova_of_levels(_levels_table(source, options, usable_threads), options, source, usable_threads)
    if call:
        finish = functools.partial(anova_of_levels, options=options, source=Source(), threads=1)
        _prepared.offer(call, (nan_policy, threads), functools.partial(prepare_with_key, source, "x", finish))
    return result


def _levels_table(source: Source, options: Options, threads: int) -> StateTable:
    if isinstance(source, InMemory):
        rows, keys = rows_and_keys(select(source.request), ["x"], options, threads)
        table = source.reduce_rows(rows._replace(grouping=group(keys, threads)), options, threads)
    else:
        table = source.reduce(options, threads)
    table = with_key_names(table, names_by_role(table.metadata.names.keys, ["x"]))
    return omitting_missing_keys(table, len(table.keys) - 1, options.nan_policy)
