"""Rows that arrive in pieces: what files and streams have in common."""

import bisect
import collections
import contextlib
import itertools
import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, NamedTuple

from ..._columns.libraries import library_of
from ..._columns.pyarrow_columns import arrow_column
from ..._columns.request import Request, column_names, listed, listed_predictors
from ..._columns.tables import unknown_column
from .arrow_arrays import pyarrow

BATCH_CELLS = 3 << 19  # Enough to hide the cost of a call and of its keys; several batches are in flight at once.
MOST_HELD_BYTES = 48 << 20  # By a batch of a stream, with the columns that it doesn't use.
_CELL_BYTES = 8
_PIECE_OVERHEAD = 4096  # Roughly the bytes that even a one-row piece holds on to.


def batch_bytes() -> int:
    return _CELL_BYTES * BATCH_CELLS


class Wanted(NamedTuple):
    """The columns to read, by their part in the fit."""

    names: list[str]
    xs: list[str]
    ys: list[str]
    numbers: frozenset[str]  # Every y, and the weights.
    keys: list[str]

    @classmethod
    def of(cls, request: Request) -> "Wanted":
        if request.x is None:
            raise ValueError("x=None would count rows, which files and streams don't number: name a column as x")
        names = column_names(request)
        xs = listed_predictors(request.x)
        ys = listed(request.y)
        if not (xs and ys and isinstance(request.weights, str | None)):
            raise TypeError("x and y must each name at least one column, and weights only one")
        return cls(names, xs, ys, frozenset(ys + listed(request.weights)), listed(request.by))

    @property
    def batch_rows(self) -> int:
        return max(BATCH_CELLS // len(self.names), 1)

    def size_of(self, rows: int) -> int:
        """Roughly the bytes that this many rows take."""
        return _CELL_BYTES * rows * len(self.names)

    def only_key(self, name: str) -> bool:
        return name not in self.xs and name not in self.numbers

    def check(self, known: list[str]) -> None:
        counts = collections.Counter(known)
        for name in self.names:
            if name not in counts:
                raise unknown_column(name, known)
            if counts[name] > 1:
                raise ValueError(f"more than one column is named {name!r}")


class Chunk(NamedTuple):
    """Rows in memory."""

    request: Request  # Its `data` is still the user's.
    columns: dict[str, Any]
    rows: int
    place: Callable[[int], str]  # Words for one of its rows.
    files: tuple[str, ...] = ()
    series: slice | None = None  # Which of the y it holds, if not all.
    findings: Any = None  # For `Feed.note`.

    @property
    def in_memory(self) -> Request:
        return self.request._replace(data=self.columns)

    @property
    def types(self) -> list[Any] | None:
        """Those of its columns, if all are Arrow's. Chunks of the same types can be `joined`."""
        if any(library_of(column) != "pyarrow" for column in self.columns.values()):
            return None
        return [column.type for column in self.columns.values()]


def joined(chunks: Sequence[Chunk]) -> Chunk:
    """The rows of all, without a copy."""
    first = chunks[0]
    if len(chunks) == 1:
        return first
    columns = {
        name: pyarrow().chunked_array([part for chunk in chunks for part in chunk.columns[name].chunks], column.type)
        for name, column in first.columns.items()
    }
    lengths = [chunk.rows for chunk in chunks]
    place = place_among([chunk.place for chunk in chunks], lengths)
    files = tuple(file for chunk in chunks for file in chunk.files)
    return Chunk(first.request, columns, sum(lengths), place, files, first.series)


def place_among(places: Sequence[Callable[[int], str]], lengths: Sequence[int]) -> Callable[[int], str]:
    """Words for a row of stretches that are laid end to end, from those for each stretch."""
    starts = [0, *itertools.accumulate(lengths[:-1])]

    def place(row: int) -> str:
        index = bisect.bisect_right(starts, row) - 1
        return places[index](row - starts[index])

    return place


class Batch(NamedTuple):
    """A task for one thread."""

    load: Callable[[], list[Chunk]]  # Decoding that can wait is done here.
    size: int  # Roughly the bytes that its rows take.
    done: float = 0  # The bytes of all files that have been read with it, roughly.


class ReadAgain(Exception):
    """A feed has learnt that it misread earlier rows, and will read them rightly from now on."""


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

    def note(self, findings: Any) -> None:
        """Take a chunk's findings, if it has any. They come in order, on the thread that reads the batches."""

    def finish(self, rows: int) -> None:
        """Raise what only shows once all rows have been seen."""


def rebatched(
    pieces: Iterable[Any], schema: Any, names: list[str], rows: int, steady: bool
) -> Iterator[tuple[int, Any]]:
    """Record batches of any size as (first row, table of `rows` rows): at least one, and nothing is copied.

    If the pieces are `steady`, cut the same way on every run, then wide ones end a table early.
    """
    table_of = pyarrow().Table.from_batches
    held: list[Any] = []
    first = held_rows = held_bytes = 0
    for piece in pieces:
        # The columns that are left out count too: those of a foreign stream are only freed together.
        held_bytes += piece.get_total_buffer_size() + _PIECE_OVERHEAD
        piece = piece.select(names)
        while held_rows + len(piece) >= rows:
            yield first, table_of([*held, piece[: rows - held_rows]])
            piece = piece[rows - held_rows :]
            first += rows
            held = []
            held_rows = held_bytes = 0
        if len(piece):
            held.append(piece)
            held_rows += len(piece)
        if steady and held_bytes > MOST_HELD_BYTES and held_rows:
            yield first, table_of(held)
            first += held_rows
            held = []
            held_rows = held_bytes = 0
    if held_rows or not first:
        yield first, table_of(held) if held else table_of([], schema).select(names)


def columns_of(table: Any) -> dict[str, Any]:
    """An Arrow table's columns, with the meaning that its metadata gives them."""
    return {name: arrow_column(table, position) for position, name in enumerate(table.column_names)}


def row_words(origin: str, first: int, row: int) -> str:
    return f"row {first + row} of {origin}"


@contextlib.contextmanager
def naming(files: Sequence[str]) -> Iterator[None]:
    """Errors raised in the block say which files they are about."""
    try:
        yield
    except Exception as error:
        about_input = isinstance(error, ValueError | TypeError | OSError) or library_of(error) == "pyarrow"
        if not files or not about_input or getattr(error, "filename", None):
            raise
        others = len(set(files)) - 1
        name = files[0] + f" (or one of the next {others} files)" * bool(others)
        if isinstance(error, OSError) and error.errno:
            raise OSError(error.errno, os.strerror(error.errno), name) from None
        if isinstance(error, MemoryError):
            raise MemoryError(f"{name} is damaged, or has a part that is too large for memory: {error}") from None
        if isinstance(error, NotImplementedError):
            raise ValueError(f"{name} is damaged, or holds something that PyArrow cannot read: {error}") from None
        if type(error) not in (ValueError, TypeError):
            raise ValueError(f"{name} is damaged, or is not in the format that its name says: {error}") from None
        if any(f" of {file}" in str(error) for file in files):  # It names one of their rows.
            raise
        raise type(error)(f"{name}: {error}") from None
