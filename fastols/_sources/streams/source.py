"""Files and streams: batches are decoded and reduced on several threads, and merged in their own order."""

import collections
import contextlib
import functools
import importlib.util
import itertools
import sys
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any

import numpy as np

from ..._columns.labels import number_order
from ..._columns.options import Options, flag
from ..._columns.request import Request
from ..._extras import require
from ..._reduce import faults
from ..._states.queue import MergeQueue
from ..._states.table import StateTable, combine
from ..files.paths import Files, names_files
from ..source import InMemory, Result, Source, Task
from .batches import Batch, Feed, Wanted, naming
from .feeds import open_stream

_MOST_WORKERS = 6  # Each holds a batch. Further threads share the work within batches.
_QUIET_SECONDS = 1.0  # By default, only longer work shows a bar.


class _BatchInMemory(InMemory):
    """Names its rows as the file or stream counts them."""

    def __init__(self, request: Request, place: Callable[[int], str]) -> None:
        super().__init__(request)
        self._place = place

    def row(self, fault: int) -> int | None:
        number = super().place(fault).removeprefix("row ")
        return int(number) if number.isdecimal() else None

    def place(self, fault: int) -> str:
        row = self.row(fault)
        return "a row" if row is None else self._place(row)


def _in_order(
    work: Callable[[Batch, int], Result], batches: Iterator[Batch], threads: int
) -> Iterator[tuple[Batch, Result]]:
    """Each batch with work(batch, threads). Only the caller's thread touches `batches`, as some streams demand."""
    ahead = collections.deque(itertools.islice(batches, 2 if threads > 1 else 0))
    alone, workers = len(ahead) < 2, min(threads, _MOST_WORKERS)
    batches = itertools.chain((ahead.popleft() for _ in range(len(ahead))), batches)
    if alone:
        yield from ((batch, work(batch, threads)) for batch in batches)
        return
    executor = ThreadPoolExecutor(workers, "fastols")
    running: collections.deque[tuple[Batch, Future]] = collections.deque()
    try:
        for batch in batches:
            running.append((batch, executor.submit(work, batch, threads // workers)))
            while running and (len(running) > workers + 1 or running[0][1].done()):
                yield running[0][0], running.popleft()[1].result()
        yield from ((batch, future.result()) for batch, future in running)
    finally:
        executor.shutdown(wait=False, cancel_futures=True)


@contextlib.contextmanager
def _interruptible() -> Iterator[None]:
    """DuckDB turns Ctrl-C into an error, which callers must not take for a fault in the data."""
    try:
        yield
    except RuntimeError as error:
        if str(error) == "Query interrupted":
            raise KeyboardInterrupt from None
        raise


def _in_number_order(table: StateTable, threads: int) -> StateTable:
    """Text keys that are all integers are declared to sort as numbers. Merges keep to that."""
    orders = [number_order(labels.present()) if labels.family() == "text" else None for labels in table.keys]
    if all(order is None for order in orders):
        return table
    keys = (k if order is None else k._replace(categories=order) for k, order in zip(table.keys, orders))
    return combine([table._replace(keys=tuple(keys))], threads)


class StreamSource(Source):
    def __init__(self, request: Request, progress: bool | None = None) -> None:
        self.feed: Feed = Files(request) if names_files(request.data) else open_stream(request)
        Wanted.of(request)
        self.name, self.rereadable = self.feed.name, self.feed.rereadable
        self._progress = None if progress is None else flag("progress", progress)
        self.count = 0  # After `reduce`, the rows read.
        self._infinity: Callable[[], str] | None = None

    @property
    def ordered(self) -> bool:  # type: ignore[override]
        return self.feed.ordered

    def _bar(self) -> Any:
        by_default = self._progress is None and sys.stderr and sys.stderr.isatty() and importlib.util.find_spec("tqdm")
        if not (self._progress or by_default):
            return contextlib.nullcontext()
        return require("tqdm.auto", "progress=True").tqdm(
            desc="fastols", total=self.feed.size, unit=" rows" if self.feed.size is None else "B", unit_scale=True,
            delay=0 if self._progress else _QUIET_SECONDS, leave=bool(self._progress),
        )  # fmt: skip

    def _each(self, work: Callable[[Batch, int], Result], take: Callable[[Result], None], threads: int) -> int:
        """take(work(batch, threads)) for every batch, in order. Returns the number of rows."""

        def named_work(batch: Batch, threads: int) -> Result:
            with naming(batch.file):
                return work(batch, threads)

        count = 0
        with (
            _interruptible(),
            self._bar() as bar,
            contextlib.closing(self.feed.batches(threads)) as batches,  # type: ignore[type-var]
            contextlib.closing(_in_order(named_work, batches, threads)) as results,  # type: ignore[type-var]
        ):
            for batch, result in results:
                with naming(batch.file):
                    take(result)
                count += batch.rows
                if bar is not None:
                    bar.update(batch.rows if self.feed.size is None else max(int(batch.done) - bar.n, 0))
            if bar is not None and self.feed.size:
                bar.update(self.feed.size - bar.n)
        return count

    def reduce(self, options: Options, threads: int) -> StateTable:
        queue = MergeQueue()

        def work(batch: Batch, threads: int) -> tuple[StateTable, Callable[[], str] | None]:
            source = _BatchInMemory(batch.load(), batch.place)
            part = source.reduce(options, threads)
            # Only a single fit reports an infinity, and by then its rows are gone.
            suspect = part.states.ndim == 1 and not np.isfinite(part.states).all()
            row = source.row(faults.INFINITE_ROW) if suspect else None
            return part, None if row is None else functools.partial(batch.place, row)

        def take(result: tuple[StateTable, Callable[[], str] | None]) -> None:
            nonlocal queue
            queue, self._infinity = queue.plus(result[0], threads), self._infinity or result[1]

        self.count = self._each(work, take, threads)
        whole = queue.whole(threads)
        whole = _in_number_order(whole, threads) if self.feed.typed_keys else whole
        names = whole.metadata.names._replace(library=self.feed.library)
        return whole._replace(metadata=whole.metadata._replace(names=names))

    def fold(self, task: Task[Result], join: Callable[[Result, Result], Result], threads: int) -> Result:
        stack: list[tuple[int, Result]] = []  # Results join as a counter carries, which keeps chains of sums short.

        def take(result: Result) -> None:
            count = 1
            while stack and stack[-1][0] == count:
                earlier, other = stack.pop()
                count, result = count + earlier, join(other, result)
            stack.append((count, result))

        count = self._each(lambda batch, threads: task(batch.load(), (), threads), take, threads)
        if count != self.count:
            raise ValueError(f"robust errors read the rows twice, but found {self.count:,} and then {count:,}")
        return functools.reduce(join, (result for _, result in stack))

    def place(self, fault: int) -> str:
        return self._infinity() if self._infinity and fault == faults.INFINITE_ROW else "a row"
