"""Values at the rows of Dask frames, as Dask frames. Each task runs the code for rows in memory."""

import functools
import importlib
from collections.abc import Callable
from typing import Any

from .._columns.libraries import is_scalar
from .._columns.pairing import is_dask_frame

_MOST_NAMES = 64  # A longer list is a column.


def _replaced(argument: Any, replace: Callable[[Any], Any]) -> Any:
    if isinstance(argument, list | tuple):
        return type(argument)(map(replace, argument))
    return replace(argument)


def _is_in_memory(argument: Any) -> bool:
    """Whether this is a column or a table outside Dask's frames, and not a name or a single value."""
    if isinstance(argument, list | tuple):
        return len(argument) > _MOST_NAMES or not all(isinstance(i, str) or is_dask_frame(i) for i in argument)
    return not is_dask_frame(argument) and not is_scalar(argument)


def _at_partition(template: list[Any], first: Any, evaluate: Callable[..., Any], *others: Any) -> Any:
    """`template` has the arguments, with ... in place of each partition. An interval's ends lie side by side."""
    pandas = importlib.import_module("pandas")
    partitions = iter([first, *others])
    values = evaluate(*(_replaced(argument, lambda i: next(partitions) if i is ... else i) for argument in template))
    index = getattr(first, "index", first)
    if isinstance(values, tuple):
        return pandas.concat([pandas.DataFrame(end, index) for end in values], axis=1, ignore_index=True)
    return pandas.Series(values, index) if values.ndim == 1 else pandas.DataFrame(values, index)


def _ends(sides: Any) -> tuple[Any, Any]:
    width = len(sides.columns) // 2
    if width == 1:
        return sides[0].rename(None), sides[1].rename(None)
    upper = {width + i: i for i in range(width)}
    return sides[list(range(width))], sides[list(upper)].rename(columns=upper)


def of_partitions(evaluate: Callable[..., Any], arguments: list[Any], interval: bool) -> Any:
    """evaluate(*arguments) as a Dask Series or DataFrame, if all that hold rows are Dask frames. Else None."""
    if any(map(_is_in_memory, arguments)):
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

    first, *others = (make_meta(frame)[:0] for frame in frames)
    meta = task(first, evaluate, *others)  # A run on no rows raises now what the arguments would raise later.
    first, *others = partitioned_alike(frames)
    result = first.map_partitions(task, delayed(evaluate, traverse=False), *others, meta=meta)
    return _ends(result) if interval else result
