"""Whether a Dask DataFrame's rows have a defined order."""

from collections.abc import Collection
from typing import Any

# The base classes of Dask's steps that sort their rows, and of those that leave them in any order.
_SORTS = {"BaseSetIndexSortValues", "SetIndexBlockwise"}
_SHUFFLES = {"ShuffleBase", "Merge", "GroupByBase", "DropDuplicates", "Unique", "Sample"}


def _sorts_only_by(step: Any, keys: Collection[str]) -> bool:
    """Such a sort shuffles the rows of each group."""
    columns = step.by if "by" in step._parameters else [getattr(step._other, "name", step._other)]
    return all(str(column) in keys for column in columns)


def is_ordered(frame: Any, keys: Collection[str]) -> bool:
    """Whether each group's rows are. A step whose divisions are known has its rows in the order of their index."""
    waiting = [frame.expr]
    visited = set()
    while waiting:
        step = waiting.pop()
        kinds = {kind.__name__ for kind in type(step).__mro__}
        if "BaseSetIndexSortValues" in kinds and _sorts_only_by(step, keys):
            return False
        if step._name in visited or kinds & _SORTS:
            continue
        if "Sample" in kinds or (kinds & _SHUFFLES and not step.known_divisions):
            return False
        visited.add(step._name)
        waiting += step.dependencies()
    return True
