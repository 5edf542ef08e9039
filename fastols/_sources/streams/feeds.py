"""Arrow streams, Polars LazyFrames and DuckDB relations, read in batches."""

import functools
import sys
from collections.abc import Iterator
from typing import Any

from ..._columns.request import Request, listed
from .batches import Batch, Feed, Wanted, arrow_batches, pyarrow, row_words
from .duckdb_rows import fetching
from .ordering import lazy_frame_is_ordered, relation_is_ordered


class ArrowStream(Feed):
    name = "the Arrow stream"
    rereadable = False
    library = "pyarrow"

    def __init__(self, request: Request) -> None:
        self._request = request

    def batches(self, threads: int) -> Iterator[Batch]:
        reader, reader_class = self._request.data, pyarrow().RecordBatchReader
        reader = reader if isinstance(reader, reader_class) else reader_class.from_stream(reader)
        Wanted.of(self._request).check(reader.schema.names)
        yield from arrow_batches(reader, reader.schema, self._request, self.name)


class LazyFrame(Feed):
    name = "the LazyFrame"
    library = "polars"

    def __init__(self, request: Request) -> None:
        self._request = request

    @property
    def ordered(self) -> bool:  # type: ignore[override]
        return lazy_frame_is_ordered(self._request.data, listed(self._request.by))

    def _batch(self, frame: Any, first: int) -> Batch:
        load = functools.partial(self._request._replace, data=frame)
        return Batch(load, len(frame), functools.partial(row_words, self.name, first))

    def batches(self, threads: int) -> Iterator[Batch]:
        """The rows stay in Polars, whose columns have their own reader: Arrow lacks some of its types."""
        polars = sys.modules["polars"]
        wanted = Wanted.of(self._request)
        known = self._request.data.collect_schema().names()
        wanted.check(known)
        # A name may read as a pattern, so columns are picked by position.
        lazy = self._request.data.select(polars.nth(known.index(name)) for name in wanted.names)
        held = polars.DataFrame(schema=lazy.collect_schema())
        first = 0
        for piece in lazy.collect_batches(engine="streaming"):  # Its pieces differ from run to run.
            held = polars.concat([held, piece], rechunk=False)
            while len(held) >= wanted.batch_rows:
                yield self._batch(held[: wanted.batch_rows], first)
                held = held[wanted.batch_rows :]
                first += wanted.batch_rows
        if len(held) or not first:
            yield self._batch(held, first)


class Relation(Feed):
    name = "the DuckDB relation"

    def __init__(self, request: Request) -> None:
        self._request = request

    @property
    def ordered(self) -> bool:  # type: ignore[override]
        return relation_is_ordered(self._request.data, listed(self._request.by))

    def batches(self, threads: int) -> Iterator[Batch]:
        wanted, relation = Wanted.of(self._request), self._request.data
        wanted.check(relation.columns)
        relation = relation.project(", ".join('"{}"'.format(name.replace('"', '""')) for name in wanted.names))
        for name, kind in zip(wanted.names, relation.types):
            if str(kind) == "INTERVAL":
                raise TypeError(f"{name!r} is an INTERVAL, which may count months: select its epoch(), in seconds")
        # A relation has no public way to its connection. Without one, Ctrl-C waits for the next rows.
        interrupt, _ = getattr(getattr(relation, "_con", None), "interrupt", lambda: None), pyarrow()
        with fetching(relation, interrupt) as (schema, pieces):
            yield from arrow_batches(pieces, schema, self._request, "the DuckDB relation", steady=False, duckdb=True)


def open_stream(request: Request) -> Feed:
    data = request.data
    if "polars" in sys.modules and isinstance(data, sys.modules["polars"].LazyFrame):
        return LazyFrame(request)
    if "duckdb" in sys.modules and isinstance(data, sys.modules["duckdb"].DuckDBPyRelation):
        return Relation(request)
    if hasattr(type(data), "__arrow_c_stream__") and type(data).__name__ not in ("Series", "ChunkedArray"):
        return ArrowStream(request)
    raise TypeError(
        "data must be a table, a dict of columns, a path, a glob, a list of paths, an Arrow stream, a LazyFrame or "
        f"a DuckDB relation; found {type(data).__name__}. Chunks of any other kind can go to Accumulator.update"
    )
