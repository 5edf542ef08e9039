"""Parquet files, in pieces.

Nothing here asks for a column chunk's metadata: if that is damaged, PyArrow aborts the process instead of raising.
"""

import base64
import functools
from collections.abc import Iterator
from typing import Any

from ..streams.arrow_arrays import pyarrow
from ..streams.batches import Wanted, batch_bytes, rebatched, row_words
from .arrow_schema import Selected, Selector
from .paths import File
from .pieces import Decode, Piece
from .wide_integers import footer_without_wide_integers

_WHOLE_BATCHES = 4  # A row group of up to this many batches is decoded in one go, beside others.
_SMALL_FILES_PER_BATCH = 48  # A file is small if this many would fit in a batch: 256 kB.
_USUAL_EXPANSION = 4  # How many times larger a small file's rows are in memory.
_MOST_EXPANSION = 16
_READ_BYTES = 1 << 18
_PEEKED_ROWS = 1 << 14


def _opened(source: Any, **options: Any) -> Any:
    # Spark's INT96 times would wrap around as nanoseconds, outside the years 1678 to 2262.
    return pyarrow("parquet").ParquetFile(
        source, pre_buffer=False, page_checksum_verification=True, coerce_int96_timestamp_unit="us", **options
    )


def _first_opened(source: Any, wanted: Wanted) -> Any:
    try:
        return _opened(source)
    except pyarrow().ArrowNotImplementedError:
        return _opened(source, metadata=footer_without_wide_integers(source, wanted.names))


def _group_sizes(metadata: Any) -> list[int]:
    sizes = [metadata.row_group(i).num_rows for i in range(metadata.num_row_groups)]
    _check_rows(sum(sizes), metadata.num_rows)
    return sizes


def _check_rows(found: int, declared: int) -> None:
    if found != declared:
        raise pyarrow().ArrowInvalid(f"it has {found} rows where its footer says {declared}")


@functools.lru_cache(4)  # The files of one set mostly have the same.
def _written_floats(stored_schema: bytes) -> dict[str, Any]:
    """The float columns of the Arrow schema that most writers keep in the footer, with their types."""
    arrow = pyarrow()
    schema = pyarrow("ipc").read_schema(arrow.py_buffer(base64.b64decode(stored_schema)))
    return {field.name: field.type for field in schema if field.type in (arrow.float32(), arrow.float64())}


def _check_floats(metadata: Any, schema: Any, names: list[str]) -> None:
    """If damage changes a column's type, PyArrow reads its bytes as other numbers."""
    stored_schema = (metadata.metadata or {}).get(b"ARROW:schema")
    written = _written_floats(stored_schema) if stored_schema else {}
    for name in written.keys() & names:
        if schema.field(name).type != written[name]:
            raise pyarrow().ArrowInvalid(f"its footer gives {name!r} two types")


def _runs(sizes: list[int], rows: int) -> Iterator[range]:
    """Neighbouring row groups, joined until they hold about `rows` rows."""
    start = held = 0
    for stop, size in enumerate(sizes):
        if held and held + size > rows:
            yield range(start, stop)
            start = stop
            held = 0
        held += size
    yield range(start, len(sizes))


def _coded_keys(source: Any, parquet: Any, wanted: Wanted, selected: Selected) -> list[str]:
    """The text keys with few distinct values. Read as codes, they need never be spelt out row by row."""
    if parquet.metadata.num_rows < 4 * _PEEKED_ROWS:
        return []
    arrow = pyarrow()
    keys = [name for name in selected.stored if wanted.only_key(name)]
    texts = (arrow.string(), arrow.large_string(), arrow.string_view())
    keys = [name for name in keys if parquet.schema_arrow.field(name).type in texts]
    if not keys:
        return []
    peeking = _opened(source, metadata=parquet.metadata, read_dictionary=keys, buffer_size=_READ_BYTES)
    for first in peeking.iter_batches(_PEEKED_ROWS, columns=keys, use_threads=False):
        return [name for name in keys if 2 * len(first[name].dictionary) < _PEEKED_ROWS]
    return []


def is_too_wide(file: File, wanted: Wanted) -> bool:
    """Whether all the columns would be decoded side by side, which takes a few megabytes for each."""
    with pyarrow().OSFile(file.path) as source:
        sizes = _group_sizes(_first_opened(source, wanted).metadata)
    return max(sizes, default=0) > _WHOLE_BATCHES * wanted.batch_rows


def _checked(parquet: Any, file: File, selector: Selector) -> tuple[Selected, list[int]]:
    """The columns to read, and the rows in each row group."""
    schema = parquet.schema_arrow
    metadata = parquet.metadata
    selected = selector.select(schema, file)
    selected.check_length(metadata.num_rows)
    _check_floats(metadata, schema, selected.stored)
    return selected, _group_sizes(metadata)


class NotSmall(Exception):
    """A small file holds too many rows to be read whole."""


def is_small(file: File) -> bool:
    return _SMALL_FILES_PER_BATCH * file.size <= batch_bytes()


def small_piece(file: File, selector: Selector) -> Piece[Decode]:
    """A whole file. Opening it takes as long as decoding it, so that too is left to the thread that decodes it."""

    def read() -> dict[str, Any]:
        with pyarrow().OSFile(file.path) as source:
            parquet = _first_opened(source, selector.wanted)
            selected, sizes = _checked(parquet, file, selector)
            if selector.wanted.size_of(sum(sizes)) > _MOST_EXPANSION * file.size:
                raise NotSmall
            table = parquet.read(selected.stored, use_threads=False)
        _check_rows(len(table), sum(sizes))
        return selected.columns(table, 0)

    return Piece(file, read, functools.partial(row_words, file.name, 0), _USUAL_EXPANSION * file.size, 1.0)


def parquet_pieces(file: File, selector: Selector, threads: int) -> Iterator[Piece[Decode]]:
    arrow = pyarrow()
    wanted = selector.wanted
    with arrow.OSFile(file.path) as source:
        parquet = _first_opened(source, wanted)
        selected, sizes = _checked(parquet, file, selector)
        schema = parquet.schema_arrow
        metadata = parquet.metadata
        options = {"metadata": metadata, "read_dictionary": _coded_keys(source, parquet, wanted, selected)}

        def read(groups: range, first: int, rows: int) -> dict[str, Any]:
            with arrow.OSFile(file.path) as own:  # A reader serves one thread.
                table = _opened(own, **options).read_row_groups(groups, selected.stored, use_threads=False)
            _check_rows(len(table), rows)
            return selected.columns(table, first)

        def piece(read: Decode, first: int, rows: int) -> Piece[Decode]:
            place = functools.partial(row_words, file.name, first)
            return Piece(file, read, place, wanted.size_of(rows), (first + rows) / max(metadata.num_rows, 1))

        start = 0
        for groups in _runs(sizes, wanted.batch_rows):
            rows = sum(sizes[groups.start : groups.stop])
            if rows <= _WHOLE_BATCHES * wanted.batch_rows:
                yield piece(functools.partial(read, groups, start, rows), start, rows)
            else:
                streaming = _opened(source, buffer_size=_READ_BYTES, **options)
                parts = streaming.iter_batches(wanted.batch_rows, groups, selected.stored, use_threads=threads > 1)
                for first, table in rebatched(parts, schema, selected.stored, wanted.batch_rows, steady=False):
                    yield piece(functools.partial(selected.columns, table, start + first), start + first, len(table))
                _check_rows(first + len(table), rows)
            start += rows
