"""Threads that decode, and that are all gone when a read ends.

The standard executor refuses work once the main thread has ended, as it has for `atexit`. And a thread that is still
inside Arrow when Python exits aborts the process.
"""

import atexit
import contextlib
import queue
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import Future, wait
from typing import Any, Self

_WAIT_SECONDS = 0.05
_EXIT_WAIT_SECONDS = 5.0  # A stream may never give its next batch.

_exiting = False
_daemon_reads: dict[threading.Event, threading.Thread] = {}  # Each event is set when its thread's read ends.


class Workers:
    """Up to `count` threads. Leaving the block drops the tasks that wait, and joins those that run."""

    def __init__(self, count: int) -> None:
        self._count = count
        self._threads: list[threading.Thread] = []
        self._tasks: queue.SimpleQueue[tuple[Future, Callable[[], Any]] | None] = queue.SimpleQueue()
        self._closed = False

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self._closed = True
        for _ in range(self._count):
            self._tasks.put(None)
        for thread in self._threads:
            thread.join()

    def submit(self, task: Callable[[], Any]) -> Future:
        if len(self._threads) < self._count:
            thread = threading.Thread(target=self._serve, name="fastols")
            with contextlib.suppress(RuntimeError):  # No more threads can start, or Python is exiting.
                thread.start()
                self._threads.append(thread)
        future: Future = Future()
        if self._threads:
            self._tasks.put((future, task))
        else:
            future.set_result(task())
        return future

    def _serve(self) -> None:
        while (item := self._tasks.get()) and not self._closed:
            _fulfil(*item)
            del item  # It holds a batch.


def _fulfil(future: Future, task: Callable[[], Any]) -> None:
    try:
        future.set_result(task())
    except BaseException as error:
        future.set_exception(error)


def finishes_soon(future: Future) -> bool:
    return bool(wait([future], _WAIT_SECONDS).done)


def awaited(future: Future) -> Any:
    """Its result. Once Polars has been imported, Ctrl-C ends no wait, and is only noticed between waits."""
    while not (future.done() or finishes_soon(future)):
        stop_if_exiting()
    return future.result()


def stop_if_exiting() -> None:
    """End a daemon thread here, quietly, before Python ends it at a worse place."""
    if _exiting and threading.current_thread().daemon:
        raise SystemExit


@contextlib.contextmanager
def delaying_exit() -> Iterator[None]:
    """Python waits for the block, which must call `stop_if_exiting` often. It does so anyway for other threads."""
    ended = threading.Event()
    try:
        if threading.current_thread().daemon:
            _daemon_reads[ended] = threading.current_thread()
        stop_if_exiting()
        yield
    finally:
        _daemon_reads.pop(ended, None)
        ended.set()


@atexit.register
def _await_daemon_reads() -> None:
    global _exiting
    _exiting = True
    for ended, thread in _daemon_reads.copy().items():
        if thread.is_alive():  # After a fork, it isn't.
            ended.wait(_EXIT_WAIT_SECONDS)
