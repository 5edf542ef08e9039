"""Whether a Dask DataFrame's rows have a defined order."""

from typing import Any

# The base classes of Dask's steps that sort their rows, and of those that leave them in any order.
_SORTS = {"BaseSetIndexSortValues", "SetIndexBlockwise"}
_SHUFFLES = {"ShuffleBase", "Merge", "GroupByBase", "DropDuplicates", "Unique", "Sample"}


def is_ordered(frame: Any) -> bool:
    """A step whose divisions are known has its rows in the order of their index."""
    waiting, visited = [frame.expr], set()
    while waiting:
        step = waiting.pop()
        kinds = {kind.__name__ for kind in type(step).__mro__}
        if step._name in visited or kinds & _SORTS:
            continue
        if "Sample" in kinds or (kinds & _SHUFFLES and not step.known_divisions):
            return False
        visited.add(step._name)
        waiting += step.dependencies()
    return True
