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

from ..._states.pairwise import merge_pairwise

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
    blocks = array.to_delayed(optimize_graph=fuse)
    graph = dict(blocks.flat[0].dask) if fuse else {}
    _, readers = get_deps(graph)
    chunk_name, merge_name = unique_name("chunk"), unique_name("merge")
    tasks: dict[Any, Task] = {}

    def add_chunk(*index: int) -> Any:
        key = (chunk_name, *index)
        block = blocks[index].key
        steps = [*_own_steps(graph, readers, block, _MOST_INPUTS), Task(key, functions[index], TaskRef(block))]
        tasks[key] = Task.fuse(*steps, key=key)
        return key

    def add_merge(*parts: Any) -> Any:
        key = (merge_name, len(tasks))
        tasks[key] = Task(key, merge, *map(TaskRef, parts))
        return key

    roots = []
    for across in np.ndindex(blocks.shape[1:]):
        chunks = [add_chunk(along, *across) for along in range(len(blocks))]
        roots.append(merge_pairwise(chunks, add_merge, _FAN_IN))
    whole = HighLevelGraph.from_collections(merge_name, tasks, dependencies=[blocks.flat[0]])
    return [Delayed(root, whole, layer=merge_name) for root in roots]
