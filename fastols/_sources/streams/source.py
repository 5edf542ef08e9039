"""Files and streams: batches are decoded and reduced on several threads, and merged in their own order."""

import collections
import contextlib
import functools
import importlib.util
import sys
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np

from ..._columns.labels import number_order
from ..._columns.options import Options, flag
from ..._columns.request import Request
from ..._extras import require
from ..._reduce.faults import first_place, first_places
from ..._states.pairwise import merge_pairwise
from ..._states.queue import MergeQueue
from ..._states.table import StateTable, combine
from ..files.feed import Files
from ..files.scan import names_files
from ..source import InMemory, Result, Source, Task
from .batches import Batch, Chunk, Feed, ReadAgain, Wanted, naming
from .duckdb_rows import interruptible
from .feeds import open_stream
from .gathering import Gathering, compacted, crowded_keys
from .pipeline import in_order
from .workers import delaying_exit, stop_if_exiting

_QUIET_SECONDS = 1.0  # By default, only longer work shows a bar.


class _ChunkInMemory(InMemory):
    """Names its rows as the file or stream counts them."""

    def __init__(self, chunk: Chunk) -> None:
        super().__init__(chunk.in_memory)
        self._place = chunk.place

    def place(self, fault: int) -> str:
        found = self.rows and first_place(self.rows, fault)
        return self._place(found[0]) if found else "a row"


class _Reduced(NamedTuple):
    table: StateTable
    files: tuple[str, ...]
    first_series: int
    faults: dict[int, Callable[[], str]]  # Words for the first row of each. By the time they are needed, it is gone.


class _Waiting(NamedTuple):
    """A chunk that is to be reduced with others."""

    chunk: Chunk
    keys: int


def _reduced(chunk: Chunk, options: Options, threads: int) -> _Reduced:
    source = _ChunkInMemory(chunk)
    table = source.reduce(options, threads)
    assert source.rows is not None
    places = first_places(source.rows, table, options)
    faults: dict[int, Callable[[], str]] = {
        fault: functools.partial(chunk.place, place[0]) for fault, place in places.items()
    }
    return _Reduced(table, chunk.files, chunk.series.start if chunk.series else 0, faults)


def _side_by_side(tables: list[StateTable]) -> StateTable:
    """Tables of the same rows, each for some of the series, as one."""
    first = tables[0]
    if len(tables) == 1:
        return first
    series = tuple(name for table in tables for name in table.metadata.names.series or ())
    metadata = first.metadata._replace(series_shape=(len(series),), names=first.metadata.names._replace(series=series))
    return StateTable(np.concatenate([table.states for table in tables], -2), first.keys, metadata)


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
        self.name = self.feed.name
        self.rereadable = self.feed.rereadable
        self.count = 0  # The rows of the last pass.
        self._share_read = 0.0  # Of the files, in the pass that is under way.
        self._progress = None if progress is None else flag("progress", progress)
        self._faults: dict[int, Callable[[], str]] = {}

    @property
    def ordered(self) -> bool:  # type: ignore[override]
        with interruptible():
            return self.feed.ordered

    def _bar(self) -> Any:
        by_default = self._progress is None and sys.stderr and sys.stderr.isatty() and importlib.util.find_spec("tqdm")
        if not (self._progress or by_default):
            return contextlib.nullcontext()
        return require("tqdm.auto", "progress=True").tqdm(
            desc="fastols", total=self.feed.size, unit=" rows" if self.feed.size is None else "B", unit_scale=True,
            delay=0 if self._progress else _QUIET_SECONDS, leave=bool(self._progress),
        )  # fmt: skip

    @contextlib.contextmanager
    def _pass(self, work: Callable[[Chunk, int], Result], threads: int) -> Iterator[Iterator[Result]]:
        """work(chunk, threads) for every chunk, in order. No thread of the pass outlives the block."""

        def work_on_batch(batch: Batch, threads: int) -> list[tuple[int, Any, Result]]:
            found = []
            for chunk in batch.load():
                new_rows = 0 if chunk.series and chunk.series.start else chunk.rows
                with naming(chunk.files):
                    found.append((new_rows, chunk.findings, work(chunk, threads)))
            return found

        def results() -> Iterator[Result]:
            self.count = 0
            for done, found in outcomes:
                self._share_read = done / self.feed.size if self.feed.size else 0.0
                for rows, findings, result in found:
                    stop_if_exiting()
                    self.count += rows
                    if findings is not None:
                        self.feed.note(findings)
                    yield result
                if bar is not None:
                    bar.update(max((self.count if self.feed.size is None else round(done)) - bar.n, 0))
            self.feed.finish(self.count)

        with (
            delaying_exit(),
            interruptible(),
            self._bar() as bar,
            contextlib.closing(self.feed.batches(threads)) as batches,  # type: ignore[type-var]
            contextlib.closing(in_order(work_on_batch, batches, threads)) as outcomes,
        ):
            yield results()

    def _merged(self, options: Options, threads: int) -> StateTable:
        def work(chunk: Chunk, threads: int) -> _Reduced | _Waiting:
            keys = crowded_keys(chunk)
            return _Waiting(compacted(chunk), keys) if keys else _reduced(chunk, options, threads)

        def reduce_gathered(chunk: Chunk) -> _Reduced:
            with naming(chunk.files):
                return _reduced(chunk, options, threads)

        def parts(results: Iterator[_Reduced | _Waiting]) -> Iterator[_Reduced]:
            gathering = Gathering()
            for result in results:
                if isinstance(result, _Waiting):
                    yield from map(reduce_gathered, gathering.add(*result, self._share_read))
                else:
                    yield result
            yield from map(reduce_gathered, gathering.rest())

        queues: dict[int, MergeQueue] = collections.defaultdict(MergeQueue)
        self._faults = {}
        with self._pass(work, threads) as results:
            for part in parts(results):
                with naming(part.files):
                    queues[part.first_series] = queues[part.first_series].plus(part.table, threads)
                self._faults = part.faults | self._faults
            return _side_by_side([queues[first].whole(threads) for first in sorted(queues)])

    def reduce(self, options: Options, threads: int) -> StateTable:
        whole = None
        while whole is None:
            with contextlib.suppress(ReadAgain):
                whole = self._merged(options, threads)
        if self.feed.typed_keys:
            whole = _in_number_order(whole, threads)
        names = whole.metadata.names._replace(library=self.feed.library)
        return whole._replace(metadata=whole.metadata._replace(names=names))

    def fold(self, task: Task[Result], join: Callable[[Result, Result], Result], threads: int) -> Result:
        def work(chunk: Chunk, threads: int) -> Result:
            return task(chunk.in_memory, (chunk.series,) if chunk.series else (), threads)

        first_count = self.count
        try:
            with self._pass(work, threads) as results:
                joined = merge_pairwise(results, join)
        except ReadAgain:
            raise ValueError("the files changed between two passes over their rows") from None
        if self.count != first_count:
            raise ValueError(f"robust errors read the rows twice, but found {first_count:,} and then {self.count:,}")
        return joined

    def place(self, fault: int) -> str:
        return self._faults[fault]() if fault in self._faults else "a row"
