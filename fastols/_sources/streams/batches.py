"""Rows that arrive in pieces: what files and streams have in common."""

import contextlib
import functools
import os
from collections.abc import Callable, Iterable, Iterator
from typing import Any, NamedTuple

from ..._columns.arrow import read_arrow
from ..._columns.column import with_infinite_dates
from ..._columns.libraries import library_of
from ..._columns.pyarrow_columns import arrow_column, as_declared
from ..._columns.request import Request, column_names, listed
from ..._columns.tables import unknown_column
from ..._extras import require

BATCH_CELLS = 3 << 19  # Enough to hide the cost of a call and of its keys; several batches are in flight at once.
BATCH_BYTES = 48 << 20
_PIECE_OVERHEAD = 4096  # Roughly the bytes that even a one-row piece holds on to.


class Wanted(NamedTuple):
    """The columns to read, by their part in the fit."""

    names: list[str]
    x: str
    numbers: list[str]  # Every y, and the weights.
    keys: list[str]

    @classmethod
    def of(cls, request: Request) -> "Wanted":
        if request.x is None:
            raise ValueError("x=None would count rows, which files and streams don't number: name a column as x")
        names, ys = column_names(request), listed(request.y)
        if not (isinstance(request.x, str) and isinstance(request.weights, str | None) and ys):
            raise TypeError("x and weights must each name one column, and y at least one")
        return cls(names, request.x, [*ys, *listed(request.weights)], listed(request.by))

    @property
    def batch_rows(self) -> int:
        return max(BATCH_CELLS // len(self.names), 1)

    def only_key(self, name: str) -> bool:
        return name != self.x and name not in self.numbers

    def check(self, known: list[str]) -> None:
        for name in self.names:
            if name not in known:
                raise unknown_column(name, known)
            if known.count(name) > 1:
                raise ValueError(f"more than one column is named {name!r}")


class Batch(NamedTuple):
    load: Callable[[], Request]  # For rows in memory. Any thread may call it, so decoding that can wait is done here.
    rows: int
    place: Callable[[int], str]  # Words for one of its rows.
    file: str | None = None
    done: float = 0  # The bytes of all files that have been read with it, roughly.


class Feed:
    """Something that yields batches. Making one reads no rows."""

    name: str
    rereadable = True
    ordered = True
    library: str | None = None  # The one that results answer in.
    size: int | None = None  # In bytes, if known.
    typed_keys = False  # Whether keys are text as someone typed it, where integers sort as numbers.

    def batches(self, threads: int) -> Iterator[Batch]:
        """At least one batch, cut the same way for any number of threads."""
        raise NotImplementedError


def pyarrow(module: str = "") -> Any:
    return require(f"pyarrow.{module}".rstrip("."), "reading files and streams")


def rebatched(
    pieces: Iterable[Any], schema: Any, names: list[str], rows: int, steady: bool
) -> Iterator[tuple[int, Any]]:
    """Record batches of any size as (first row, table of `rows` rows): at least one, and nothing is copied.

    If the pieces are `steady`, cut the same way on every run, then wide ones end a table early.
    """
    table_of = pyarrow().Table.from_batches
    held: list[Any] = []
    first = count = size = 0
    for piece in pieces:
        # The columns that are left out count too: those of a foreign stream are only freed together.
        size, piece = size + piece.get_total_buffer_size() + _PIECE_OVERHEAD, piece.select(names)
        while count + len(piece) >= rows:
            yield first, table_of([*held, piece[: rows - count]])
            piece, held, first, count, size = piece[rows - count :], [], first + rows, 0, 0
        if len(piece):
            held.append(piece)
            count += len(piece)
        if steady and size > BATCH_BYTES and count:
            yield first, table_of(held)
            held, first, count, size = [], first + count, 0, 0
    if count or not first:
        yield first, table_of(held) if held else table_of([], schema).select(names)


def _from_duckdb(column: Any) -> Any:
    """DuckDB's only dictionaries are its enums, and it has infinite dates even in nanoseconds."""
    types = pyarrow().types
    if types.is_dictionary(column.type):
        return as_declared(column)
    if types.is_timestamp(column.type) and column.type.unit == "ns":
        return with_infinite_dates(read_arrow(column))
    return column


def from_arrow(table: Any, request: Request, duckdb: bool = False) -> Request:
    columns = {name: arrow_column(table, i) for i, name in enumerate(table.column_names)}
    if duckdb:
        columns = {name: _from_duckdb(column) for name, column in columns.items()}
    return request._replace(data=columns)


def row_words(origin: str, first: int, row: int) -> str:
    return f"row {first + row} of {origin}"


def arrow_batches(
    pieces: Iterable[Any],
    schema: Any,
    request: Request,
    origin: str,
    start: int = 0,
    steady: bool = True,
    duckdb: bool = False,
) -> Iterator[Batch]:
    wanted = Wanted.of(request)
    for first, table in rebatched(pieces, schema, wanted.names, wanted.batch_rows, steady):
        load = functools.partial(from_arrow, table, request, duckdb)
        yield Batch(load, len(table), functools.partial(row_words, origin, start + first))


@contextlib.contextmanager
def naming(file: str | None) -> Iterator[None]:
    """Errors raised in the block say which file they are about."""
    try:
        yield
    except Exception as error:
        about_input = isinstance(error, ValueError | TypeError | OSError) or library_of(error) == "pyarrow"
        if file is None or not about_input or isinstance(error, MemoryError) or getattr(error, "filename", None):
            raise
        if isinstance(error, OSError) and error.errno:
            raise OSError(error.errno, os.strerror(error.errno), file) from None
        if type(error) not in (ValueError, TypeError):
            raise ValueError(f"{file} is damaged, or is not in the format that its name says: {error}") from None
        if f" of {file}" in str(error):
            raise
        raise type(error)(f"{file}: {error}") from None
