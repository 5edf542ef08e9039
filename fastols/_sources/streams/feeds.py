"""Arrow streams, Polars LazyFrames and DuckDB relations, read in batches."""

import json
import sys
from collections.abc import Iterator

from ..._columns.request import Request
from .batches import Batch, Feed, Wanted, arrow_batches, pyarrow
from .duckdb_rows import fetching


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

    def batches(self, threads: int) -> Iterator[Batch]:
        polars, wanted, lazy = sys.modules["polars"], Wanted.of(self._request), self._request.data
        known = lazy.collect_schema().names()
        wanted.check(known)
        lazy = lazy.select(polars.nth(known.index(name)) for name in wanted.names)  # A name may read as a pattern.
        level, _ = polars.CompatLevel.newest(), pyarrow()
        schema = polars.DataFrame(schema=lazy.collect_schema()).to_arrow(compat_level=level).schema
        tables = (frame.to_arrow(compat_level=level) for frame in lazy.collect_batches(engine="streaming"))
        pieces = (piece for table in tables for piece in table.to_batches())
        yield from arrow_batches(pieces, schema, self._request, self.name, steady=False)


class Relation(Feed):
    name = "a DuckDB relation without a final ORDER BY"

    def __init__(self, request: Request) -> None:
        self._request = request

    @property
    def ordered(self) -> bool:  # type: ignore[override]
        with sys.modules["duckdb"].connect() as database:
            (tree,) = database.execute("SELECT json_serialize_sql(?)", [self._request.data.sql_query()]).fetchone()
        statements = json.loads(tree).get("statements", ())
        return any(step["type"] == "ORDER_MODIFIER" for one in statements for step in one["node"]["modifiers"])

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
            yield from arrow_batches(pieces, schema, self._request, "the DuckDB relation", steady=False, enums=True)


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
