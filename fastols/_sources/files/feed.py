"""Files as a feed: each goes to its format's reader, and the pieces that those yield are bundled into batches."""

import functools
import itertools
from collections.abc import Iterator
from typing import Any, NamedTuple

from ..._columns.request import Request
from ..._wording import option
from ..streams.arrow_arrays import pyarrow
from ..streams.batches import Batch, Chunk, Feed, ReadAgain, Wanted, batch_bytes, joined, naming
from .arrow_schema import Selector
from .csv.header import Header
from .csv.reader import CsvReader
from .csv.splitting import Rows
from .ipc import ipc_pieces
from .parquet import NotSmall, is_small, is_too_wide, parquet_pieces, small_piece
from .partitions import Partitions
from .paths import File
from .pieces import Decode, Piece
from .scan import file_set

# Opening and decoding a piece takes about as long as decoding this share of a batch, however few rows it has.
_PIECES_PER_BATCH = 128
_SERIES_PER_PASS = 32


class _Learnt(NamedTuple):
    """What a pass may find out too late."""

    keys_of_bytes: frozenset[str] = frozenset()  # Binary keys that are not all text.
    few_bytes_many_rows: bool = False  # Whether some small Parquet file is compressed too well to be read whole.


class Files(Feed):
    name = "the files"

    def __init__(self, request: Request) -> None:
        self._request = request
        self._set = file_set(request.data)
        files = self._set.files
        for file in files:
            if not file.is_regular:
                raise ValueError(f"{file.name} is not a regular file: save it first, or pass a stream")
        self.size = sum(file.size for file in files)
        self.typed_keys = any(file.format == "csv" for file in files)
        self._wanted = Wanted.of(request)
        self._csv = CsvReader(self._wanted, self._set.csv)
        self._partitions = Partitions(files, self._wanted.names)
        self._learnt = _Learnt()
        self._assumed = _Learnt()  # It stays as it is during a pass, since other threads rely on it.

    def _passes(self) -> list[slice | None]:
        """The series to read in each pass over the files. None stands for all."""
        series = len(self._wanted.ys)
        parquet = [file for file in self._set.files if file.format == "parquet"]
        if series > 2 * _SERIES_PER_PASS and parquet:
            largest = max(parquet, key=lambda file: file.size)
            with naming([largest.name]):
                if is_too_wide(largest, self._wanted):
                    return [slice(first, first + _SERIES_PER_PASS) for first in range(0, series, _SERIES_PER_PASS)]
        return [None]

    def _pieces(self, wanted: Wanted, threads: int) -> Iterator[tuple[Piece, float]]:
        """Each piece, and the bytes of all files that have been read with it."""
        before = 0
        selector = Selector(wanted)
        for file in self._set.files:
            if file.format == "parquet" and is_small(file) and not self._assumed.few_bytes_many_rows:
                yield small_piece(file, selector), before + file.size
            else:
                with naming([file.name]):
                    for piece in self._pieces_of(file, selector, threads):
                        yield piece, before + piece.done * file.size
            before += file.size

    def _pieces_of(self, file: File, selector: Selector, threads: int) -> Iterator[Piece]:
        if file.format == "csv":
            return self._csv.pieces(file, selector.wanted)
        return (parquet_pieces if file.format == "parquet" else ipc_pieces)(file, selector, threads)

    def batches(self, threads: int) -> Iterator[Batch]:
        pyarrow()  # If it is not installed, that is the first thing to say.
        self._csv.start()
        self._assumed = self._learnt
        passes = self._passes()
        for number, series in enumerate(passes):
            request = self._request._replace(y=self._wanted.ys[series]) if series else self._request
            for bundle, size, done in _bundles(self._pieces(Wanted.of(request), threads)):
                load = functools.partial(self._chunks, bundle, request, series)
                yield Batch(load, size, (number * (self.size or 0) + done) / len(passes))

    def _chunks(self, bundle: list[Piece], request: Request, series: slice | None) -> list[Chunk]:
        """Neighbouring pieces whose columns have the same types make one chunk."""
        wanted = Wanted.of(request)
        chunks = []
        for header, run in itertools.groupby(bundle, _csv_header):
            if header:
                chunks.append(self._csv_chunk(list(run), request, wanted))
            else:
                decoded = (self._arrow_chunk(piece, request, wanted) for piece in run)
                chunks += [joined(list(alike)) for _, alike in itertools.groupby(decoded, lambda chunk: chunk.types)]
        return [chunk._replace(series=series) for chunk in chunks]

    def _csv_chunk(self, pieces: list[Piece[Rows]], request: Request, wanted: Wanted) -> Chunk:
        stored, lengths, place, findings = self._csv.read(pieces)
        files = [piece.file for piece in pieces]
        columns = self._partitions.completed(stored, wanted.names, files, lengths)
        return Chunk(request, columns, sum(lengths), place, tuple(file.name for file in files), findings=findings)

    def _arrow_chunk(self, piece: Piece[Decode], request: Request, wanted: Wanted) -> Chunk:
        with naming([piece.file.name]):
            try:
                stored = piece.content()
            except NotSmall:
                self._learnt = self._learnt._replace(few_bytes_many_rows=True)
                raise ReadAgain from None
            self._check_dates(stored)
            rows = len(next(iter(stored.values())))
            columns = self._partitions.completed(stored, wanted.names, [piece.file], [rows])
            for name in filter(wanted.only_key, wanted.keys):
                columns[name] = self._as_text(name, columns[name])
        return Chunk(request, columns, rows, piece.place, (piece.file.name,))

    def _check_dates(self, stored: dict[str, Any]) -> None:
        """A format of dates is not applied to Parquet or Arrow, where 20241231 would pass as a number."""
        x, *other_xs = self._wanted.xs
        if self._set.csv.date_format and not other_xs and x in stored and pyarrow().types.is_integer(stored[x].type):
            raise ValueError(f"{x!r} holds integers, and {option('date_format')} is only for CSV: save them as dates")

    def _as_text(self, name: str, keys: Any) -> Any:
        """Many writers store text without saying that it is. Keys stay bytes only if some are not UTF-8."""
        arrow = pyarrow()
        kind = keys.type.value_type if arrow.types.is_dictionary(keys.type) else keys.type
        if kind not in _binary_types() or name in self._assumed.keys_of_bytes:
            return keys
        try:
            return keys.cast(kind).cast(arrow.large_string())
        except arrow.ArrowInvalid:
            self._learnt = self._learnt._replace(keys_of_bytes=self._learnt.keys_of_bytes | {name})
            raise ReadAgain from None

    def note(self, findings: Any) -> None:
        self._csv.note(findings)

    def finish(self, rows: int) -> None:
        if not self._csv.finish():
            raise ReadAgain
        if not rows and self.typed_keys and self._set.needs_rows:
            first, *others = self._set.files
            raise ValueError(f"{first.name} has a header but no rows" + ", nor has any other file" * bool(others))


@functools.cache
def _binary_types() -> tuple[Any, ...]:
    return pyarrow().binary(), pyarrow().large_binary(), pyarrow().binary_view()


def _csv_header(piece: Piece) -> Header | None:
    return piece.content.header if isinstance(piece.content, Rows) else None


def _bundles(pieces: Iterator[tuple[Piece, float]]) -> Iterator[tuple[list[Piece], int, float]]:
    """Pieces that fill about a batch together, with their size and the bytes done."""
    limit = batch_bytes()
    bundle: list[Piece] = []
    size = 0
    for piece, done in pieces:
        bundle.append(piece)
        size += piece.size + limit // _PIECES_PER_BATCH
        if 4 * size >= 3 * limit:
            yield bundle, size, done
            bundle = []
            size = 0
    if bundle:
        yield bundle, size, done
