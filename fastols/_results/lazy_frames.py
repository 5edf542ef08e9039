"""Values at the rows of Dask frames, as Dask frames. Each task runs the code for rows in memory."""

import functools
import importlib
from collections.abc import Callable, Sequence
from typing import Any

from .._columns.libraries import is_scalar
from .._columns.pairing import is_dask_frame, is_dask_index

_MOST_NAMES = 64  # A longer list is a column.


def _replaced(argument: Any, replace: Callable[[Any], Any]) -> Any:
    if isinstance(argument, dict):
        return {name: replace(column) for name, column in argument.items()}
    if isinstance(argument, list | tuple):
        return type(argument)(map(replace, argument))
    return replace(argument)


def _is_in_memory(argument: Any) -> bool:
    """Whether this is a column or a table outside Dask's frames, and not a name or a single value."""
    if isinstance(argument, list | tuple):
        return len(argument) > _MOST_NAMES or not all(isinstance(i, str) or is_dask_frame(i) for i in argument)
    return not is_dask_frame(argument) and not is_scalar(argument)


def _at_partition(template: list[Any], labelled: Any, evaluate: Callable[..., Any], *partitions: Any) -> Any:
    """`template` has the arguments, with ... in place of each partition. An interval's ends lie side by side."""
    pandas = importlib.import_module("pandas")
    remaining = iter(partitions)
    values = evaluate(*(_replaced(argument, lambda i: next(remaining) if i is ... else i) for argument in template))
    index = getattr(labelled, "index", labelled)
    if isinstance(values, tuple):
        return pandas.concat([pandas.DataFrame(end, index) for end in values], axis=1, ignore_index=True)
    return pandas.Series(values, index) if values.ndim == 1 else pandas.DataFrame(values, index)


def _ends(sides: Any) -> list[Any]:
    width = len(sides.columns) // 2
    if width == 1:
        return [sides[0].rename(None), sides[1].rename(None)]
    return [sides[list(range(width))], sides[list(range(width, 2 * width))]]


def _column_labels(x: Any, y: Any, series: Sequence[Any] | None, width: int) -> Any:
    """Those of the frames that were given, or else those of the fit's series."""
    given = [frame.columns for frame in (y, x) if is_dask_frame(frame) and frame.ndim == 2]
    return next((labels for labels in (*given, series or ()) if len(labels) == width), list(range(width)))


def of_partitions(
    evaluate: Callable[..., Any], arguments: list[Any], series: Sequence[Any] | None, interval: bool
) -> Any:
    """evaluate(x, y, by, data) as a Dask collection, if all of these `arguments` that hold rows are Dask frames.

    Else None, and also for x=None, which would count from 0 again in every partition.
    """
    x, y, *_ = arguments
    columns = [*x.values(), *arguments[1:]] if isinstance(x, dict) else arguments
    if x is None or any(map(_is_in_memory, columns)):
        return None
    frames: list[Any] = []

    def taken_out(item: Any) -> Any:
        if not is_dask_frame(item):
            return item
        frames.append(item)
        return ...

    task = functools.partial(_at_partition, [_replaced(argument, taken_out) for argument in arguments])
    if not frames:
        return None
    from dask import delayed
    from dask.dataframe.utils import make_meta

    from .._sources.dask.grid import partitioned_alike

    frames = partitioned_alike(frames)
    # After arithmetic an Index no longer holds the rows' labels, so it gives the result none.
    labelled = next((frame for frame in frames if not is_dask_index(frame)), frames[0])
    first, *empty = (make_meta(frame)[:0] for frame in (labelled, *frames))
    meta = task(first, evaluate, *empty)  # A run on no rows raises now what the arguments would raise later.
    result = labelled.map_partitions(task, delayed(evaluate, traverse=False), *frames, meta=meta)
    results = _ends(result) if interval else [result]
    if is_dask_index(labelled):
        results = [frame.to_dask_array() for frame in results]
    elif results[0].ndim == 2:
        for frame in results:
            frame.columns = _column_labels(x, y, series, len(frame.columns))
    return tuple(results) if interval else results[0]
