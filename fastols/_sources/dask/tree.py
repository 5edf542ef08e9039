"""The shape of the Dask graph: one task for each block, from reading it on, and a tree of merges."""

import uuid
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from dask import config
from dask.core import get_deps
from dask.delayed import Delayed
from dask.highlevelgraph import HighLevelGraph
from dask.task_spec import Alias, Task, TaskRef
from numpy.typing import NDArray

_FAN_IN = 8
_MOST_INPUTS = 4  # As x, y, weights and keys. More are likely a reduction, whose inputs should run side by side.


def unique_name(purpose: str) -> str:
    """A name for tasks. Dask would otherwise hash all that they refer to."""
    return f"fastols-{purpose}-{uuid.uuid4().hex}"


def _own_steps(graph: dict[Any, Any], readers: dict[Any, set], key: Any, most_inputs: int) -> Iterator[Any]:
    """The tasks that lead to `key` and serve nothing else: chains, which may meet once.

    Dask fuses single chains only. It would read x on one worker and y on another, and then move the rows.
    """
    step = graph.get(key)
    if isinstance(step, Task | Alias) and len(readers[key]) <= 1:
        yield step
        if len(step.dependencies) <= most_inputs:
            for source in step.dependencies:
                yield from _own_steps(graph, readers, source, most_inputs if len(step.dependencies) == 1 else 1)


def reduce_blocks(array: Any, functions: NDArray, merge: Callable[..., Any]) -> list[Any]:
    """Each block through its own function, then merged in order along the first dimension. A Delayed per result."""
    fuse = config.get("optimization.fuse.active", None) is not False  # Users turn it off to keep annotations.
    blocks, chunk_name, merge_name = array.to_delayed(optimize_graph=fuse), unique_name("chunk"), unique_name("merge")
    graph = dict(blocks.flat[0].dask) if fuse else {}
    readers, tasks, roots = get_deps(graph)[1], {}, []
    for across in np.ndindex(blocks.shape[1:]):
        level: list[Any] = []
        for along, (block, function) in enumerate(zip(blocks[:, *across], functions[:, *across])):
            key = (chunk_name, along, *across)
            steps = [*_own_steps(graph, readers, block.key, _MOST_INPUTS), Task(key, function, TaskRef(block.key))]
            tasks[key] = Task.fuse(*steps, key=key)
            level.append(key)
        while len(level) > 1:
            batches, level = [level[i : i + _FAN_IN] for i in range(0, len(level), _FAN_IN)], []
            for batch in batches:
                level.append((merge_name, len(tasks)))
                tasks[level[-1]] = Task(level[-1], merge, *map(TaskRef, batch))
        roots += level
    whole = HighLevelGraph.from_collections(merge_name, tasks, dependencies=[blocks.flat[0]])
    return [Delayed(root, whole, layer=merge_name) for root in roots]
