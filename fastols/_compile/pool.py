"""A small pool for kernels that release the GIL. Any thread may call it, also after a fork."""

import os
import queue
import threading
from collections.abc import Callable
from typing import Any

from .threads import thread_count as thread_count

# Waking a thread costs about as much as fitting this many rows. Benchmark: "one fit, 1M rows".
SHARE_FROM = 1 << 19
_ROWS_PER_TASK = 1 << 21  # Short enough for threads to finish together, and for Ctrl-C to be felt.


class _Job:
    """Tasks that the caller works through, helped by whichever workers are free."""

    def __init__(self, task: Callable[[int], Any], count: int) -> None:
        self.task: Any = task
        self.results: list[Any] = [None] * count
        self.errors: list[BaseException] = []
        self.waiting = list(range(count - 1, -1, -1))
        self.finished: queue.SimpleQueue[None] = queue.SimpleQueue()

    def work(self) -> None:
        while True:
            try:
                index = self.waiting.pop()
            except IndexError:
                return
            try:
                if not self.errors:
                    self.results[index] = self.task(index)
            except BaseException as error:
                self.errors.append(error)
            self.finished.put(None)


class _Pool:
    def __init__(self) -> None:
        self.jobs: queue.SimpleQueue[_Job] = queue.SimpleQueue()
        self.workers = 0
        self.lock = threading.Lock()

    def offer(self, job: _Job, helpers: int) -> None:
        with self.lock:
            while self.workers < helpers:
                try:
                    threading.Thread(target=self._serve, name="fastols", daemon=True).start()
                except RuntimeError:  # No more threads, or the interpreter is exiting: the caller does the work.
                    break
                self.workers += 1
        for _ in range(min(helpers, self.workers)):
            self.jobs.put(job)

    def _serve(self) -> None:
        while True:
            self.jobs.get().work()


_pool = _Pool()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_pool.__init__)  # type: ignore[misc]


def run(task: Callable[[int], Any], count: int, threads: int) -> list[Any]:
    """[task(i) for i in range(count)], on up to `threads` threads.

    A task must hold what owns the memory it reads: after Ctrl-C it may outlive the call.
    """
    if threads == 1 or count < 2:
        return [task(index) for index in range(count)]
    job = _Job(task, count)
    _pool.offer(job, min(threads, count) - 1)
    job.work()
    for _ in range(count):
        job.finished.get()
    results = job.results
    job.task, job.results = None, []  # A late worker must not keep the data alive.
    if job.errors:
        raise job.errors[0]
    return results


def useful_threads(threads: int, rows: int) -> int:
    """The threads worth waking for work that takes as long as fitting `rows` contiguous rows."""
    return max(1, min(threads, 2 * rows // SHARE_FROM))


def run_ranges(task: Callable[[int, int], Any], items: int, rows: int, threads: int) -> list[Any]:
    """task(first, last) over ranges that cover 0..items. `rows` is the work, as for `useful_threads`."""
    threads = useful_threads(threads, rows)
    count = min(items, threads * max(1, rows // (threads * _ROWS_PER_TASK)))
    return run(lambda index: task(items * index // count, items * (index + 1) // count), count, threads)
