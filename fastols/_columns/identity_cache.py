"""Work on a large object that many chunks share, such as their categories, is done once while that object lives."""

import functools
import weakref
from collections.abc import Callable
from typing import Any, TypeVar

Result = TypeVar("Result")


def cached_by_identity(compute: Callable[[Any], Result]) -> Callable[[Any], Result]:
    """For objects that never change and have no hash. A result must not refer to its object, or neither is freed."""
    results: dict[int, Result] = {}

    @functools.wraps(compute)
    def cached(value: Any) -> Result:
        if id(value) not in results:
            results[id(value)] = compute(value)
            weakref.finalize(value, results.pop, id(value), None)
        return results[id(value)]

    return cached
