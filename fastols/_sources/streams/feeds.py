"""Arrow streams, PyArrow Datasets, Polars LazyFrames and DuckDB relations, read in batches."""

import functools
import sys
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from ..._columns.arrow import read_arrow
from ..._columns.column import with_infinite_dates
from ..._columns.pyarrow_columns import as_declared
from ..._columns.request import Request, listed
from .arrow_arrays import pyarrow
from .batches import Batch, Chunk, Feed, Wanted, columns_of, rebatched, row_words
from .duckdb_rows import fetching
from .ordering import lazy_frame_is_ordered, relation_is_ordered


class _Stream(Feed):
    def __init__(self, request: Request) -> None:
        self._request = request
        self._wanted = Wanted.of(request)

    def _batch(self, table: Any, first: int, columns: Callable[[Any], dict[str, Any]] = columns_of) -> Batch:
        """For a table that starts at row `first`."""
        place = functools.partial(row_words, self.name, first)
        size = self._wanted.size_of(len(table))
        return Batch(lambda: [Chunk(self._request, columns(table), len(table), place)], size)

    def _tables(self, pieces: Iterable[Any], schema: Any, steady: bool) -> Iterator[tuple[int, Any]]:
        return rebatched(pieces, schema, self._wanted.names, self._wanted.batch_rows, steady)


class ArrowStream(_Stream):
    name = "the Arrow stream"
    rereadable = False
    library = "pyarrow"

    def batches(self, threads: int) -> Iterator[Batch]:
        reader = self._request.data
        if not isinstance(reader, pyarrow().RecordBatchReader):
            reader = pyarrow().RecordBatchReader.from_stream(reader)
        self._wanted.check(reader.schema.names)
        for first, table in self._tables(reader, reader.schema, steady=True):
            yield self._batch(table, first)


class Dataset(_Stream):
    name = "the Dataset"
    library = "pyarrow"

    def batches(self, threads: int) -> Iterator[Batch]:
        dataset = self._request.data
        self._wanted.check(dataset.schema.names)
        options = {}
        if getattr(getattr(dataset, "format", None), "default_extname", None) == "parquet":
            # By default, Arrow fetches a whole file before it decodes any of it.
            scanning = pyarrow("dataset").ParquetFragmentScanOptions
            options["fragment_scan_options"] = scanning(pre_buffer=False, use_buffered_stream=True)
        scanner = dataset.scanner(
            columns=self._wanted.names, batch_size=self._wanted.batch_rows, batch_readahead=1, fragment_readahead=1,
            use_threads=threads > 1, **options,
        )  # fmt: skip
        for first, table in self._tables(scanner.to_batches(), scanner.projected_schema, steady=False):
            yield self._batch(table, first)


class LazyFrame(_Stream):
    name = "the LazyFrame"
    library = "polars"

    @property
    def ordered(self) -> bool:  # type: ignore[override]
        return lazy_frame_is_ordered(self._request.data, listed(self._request.by))

    def batches(self, threads: int) -> Iterator[Batch]:
        """The rows stay in Polars, whose columns have their own reader: Arrow lacks some of its types."""
        polars = sys.modules["polars"]
        rows = self._wanted.batch_rows
        known = self._request.data.collect_schema().names()
        self._wanted.check(known)
        # A name may read as a pattern, so columns are picked by position.
        lazy = self._request.data.select(polars.nth(known.index(name)) for name in self._wanted.names)
        held = polars.DataFrame(schema=lazy.collect_schema())
        first = 0
        for piece in lazy.collect_batches(engine="streaming"):  # Its pieces differ from run to run.
            held = polars.concat([held, piece], rechunk=False)
            while len(held) >= rows:
                yield self._batch(held[:rows], first, polars.DataFrame.to_dict)
                held = held[rows:]
                first += rows
        if len(held) or not first:
            yield self._batch(held, first, polars.DataFrame.to_dict)


def _from_duckdb(column: Any) -> Any:
    """DuckDB's only dictionaries are its enums, and it has infinite dates even in nanoseconds."""
    types = pyarrow().types
    if types.is_dictionary(column.type):
        return as_declared(column)
    if types.is_timestamp(column.type) and column.type.unit == "ns":
        return with_infinite_dates(read_arrow(column))
    return column


def _duckdb_columns(table: Any) -> dict[str, Any]:
    return {name: _from_duckdb(column) for name, column in columns_of(table).items()}


class Relation(_Stream):
    name = "the DuckDB relation"

    @property
    def ordered(self) -> bool:  # type: ignore[override]
        return relation_is_ordered(self._request.data, listed(self._request.by))

    def batches(self, threads: int) -> Iterator[Batch]:
        pyarrow()  # DuckDB needs it too, but would not say what installs it.
        names = self._wanted.names
        self._wanted.check(self._request.data.columns)
        relation = self._request.data.project(", ".join('"{}"'.format(name.replace('"', '""')) for name in names))
        for name, kind in zip(names, relation.types):
            if str(kind) == "INTERVAL":
                raise TypeError(f"{name!r} is an INTERVAL, which may count months: select its epoch(), in seconds")
        # A relation has no public way to its connection. Without one, Ctrl-C waits for the next rows.
        interrupt = getattr(getattr(relation, "_con", None), "interrupt", lambda: None)
        with fetching(relation, interrupt) as (schema, pieces):
            for first, table in self._tables(pieces, schema, steady=False):
                yield self._batch(table, first, _duckdb_columns)


def open_stream(request: Request) -> Feed:
    data = request.data
    feeds = {
        ("polars", "LazyFrame"): LazyFrame,
        ("duckdb", "DuckDBPyRelation"): Relation,
        ("pyarrow.dataset", "Dataset"): Dataset,
    }
    for (module, kind), feed in feeds.items():
        if module in sys.modules and isinstance(data, getattr(sys.modules[module], kind)):
            return feed(request)
    if hasattr(type(data), "__arrow_c_stream__") and type(data).__name__ not in ("Series", "ChunkedArray"):
        return ArrowStream(request)
    raise TypeError(
        "data must be a table, a dict of columns, a path, a glob, a list of paths, an Arrow stream or Dataset, a "
        f"LazyFrame or a DuckDB relation; found {type(data).__name__}. Chunks of any other kind can go to "
        "Accumulator.update"
    )
