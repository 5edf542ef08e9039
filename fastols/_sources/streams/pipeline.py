"""Batches go to threads as they are read, and their results come back in the same order."""

import collections
import functools
import itertools
from collections.abc import Callable, Collection, Generator, Iterator
from concurrent.futures import Future
from typing import NamedTuple

from ..source import Result
from .batches import Batch
from .workers import Workers, awaited

BYTES_IN_FLIGHT = 200 << 20  # This, and not the threads, bounds the batches that are in memory at once.


class _Running(NamedTuple):
    future: Future
    size: int
    done: float


def in_order(
    work: Callable[[Batch, int], Result], batches: Iterator[Batch], threads: int
) -> Generator[tuple[float, Result], None, None]:
    """Each batch's `done` and work(batch, threads). Only the caller's thread pulls `batches`, as streams may demand."""
    ahead = collections.deque(itertools.islice(batches, 2 if threads > 1 else 0))
    alone = len(ahead) < 2
    batches = itertools.chain((ahead.popleft() for _ in range(len(ahead))), batches)
    if alone:
        yield from ((batch.done, work(batch, threads)) for batch in batches)
        return
    running: collections.deque[_Running] = collections.deque()
    with Workers(threads) as workers:
        for batch in batches:
            room = max(BYTES_IN_FLIGHT // max(batch.size, 1), 2)
            share = max(threads // room, 1)  # Threads that get no batch of their own help within the others.
            running.append(_Running(workers.submit(functools.partial(work, batch, share)), batch.size, batch.done))
            while running and (running[0].future.done() or _is_full(running, threads)):
                yield running[0].done, awaited(running.popleft().future)
        while running:
            yield running[0].done, awaited(running.popleft().future)


def _is_full(running: Collection[_Running], threads: int) -> bool:
    """One batch may wait for a thread. However large they are, two may run."""
    return len(running) > threads + 1 or (len(running) > 2 and sum(each.size for each in running) > BYTES_IN_FLIGHT)
