"""Parquet and Arrow IPC files, in batches. `done` is the share of the file that has been read."""

import functools
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from ..._columns.request import Request
from ..streams.batches import Batch, Wanted, arrow_batches, from_arrow, pyarrow, row_words

_WHOLE_BATCHES = 4  # A row group of up to this many batches is decoded in one go, beside others.
_READ_BYTES = 1 << 20


def _open(source: Any, **options: Any) -> Any:
    # Spark's INT96 times would wrap around as nanoseconds, outside the years 1678 to 2262.
    options |= {"pre_buffer": False, "page_checksum_verification": True, "coerce_int96_timestamp_unit": "us"}
    return pyarrow("parquet").ParquetFile(source, **options)


def _runs(sizes: list[int], rows: int) -> Iterator[range]:
    """Neighbouring row groups, joined until they hold about `rows` rows."""
    start = held = 0
    for stop, size in enumerate(sizes):
        if held and held + size > rows:
            yield range(start, stop)
            start, held = stop, 0
        held += size
    if sizes:
        yield range(start, len(sizes))


def _coded_keys(metadata: Any, wanted: Wanted) -> list[str]:
    """The text keys that the file stores as small codes: those need never be spelt out row by row."""
    if not metadata.num_row_groups:
        return []
    chunks = map(metadata.row_group(0).column, range(metadata.num_columns))
    return [
        chunk.path_in_schema
        for chunk in chunks
        if chunk.path_in_schema in wanted.keys
        and wanted.only_key(chunk.path_in_schema)
        and chunk.physical_type == "BYTE_ARRAY"
        and chunk.total_uncompressed_size < 4 * chunk.num_values
    ]


def parquet_batches(path: Path, request: Request, threads: int) -> Iterator[Batch]:
    wanted = Wanted.of(request)
    with pyarrow().OSFile(str(path)) as source:
        file = _open(source)
        wanted.check(file.schema_arrow.names)
        metadata, first = file.metadata, 0
        sizes = [metadata.row_group(i).num_rows for i in range(metadata.num_row_groups)]
        options = {"metadata": metadata, "read_dictionary": _coded_keys(metadata, wanted)}

        def load(groups: range) -> Request:
            with pyarrow().OSFile(str(path)) as own:  # A reader serves one thread.
                table = _open(own, **options).read_row_groups(groups, wanted.names, use_threads=False)
            return from_arrow(table, request)

        if not sizes:
            yield from arrow_batches([], file.schema_arrow, request, str(path))
        for groups in _runs(sizes, wanted.batch_rows):
            rows = sum(sizes[groups.start : groups.stop])
            if rows <= _WHOLE_BATCHES * wanted.batch_rows:
                batches: Any = [
                    Batch(functools.partial(load, groups), rows, functools.partial(row_words, str(path), first))
                ]
            else:
                file = _open(source, buffer_size=_READ_BYTES, **options)
                pieces = file.iter_batches(wanted.batch_rows, groups, wanted.names, use_threads=threads > 1)
                batches = arrow_batches(pieces, file.schema_arrow, request, str(path), first)
            for batch in batches:
                first += batch.rows
                yield batch._replace(done=first / max(metadata.num_rows, 1))


def _validated(piece: Any) -> Any:
    piece.validate(full=True)  # Kernels trust offsets and codes, which a damaged file may have wrong.
    return piece


def ipc_batches(path: Path, request: Request, threads: int) -> Iterator[Batch]:
    wanted, ipc = Wanted.of(request), pyarrow("ipc")
    with pyarrow().OSFile(str(path)) as source:
        has_footer = source.read_at(6, 0) == b"ARROW1"  # The file format and the stream format share their endings.

        def reopened(**options: Any) -> Any:
            source.seek(0)
            opener = ipc.open_file if has_footer else ipc.open_stream
            return opener(source, options=ipc.IpcReadOptions(use_threads=threads > 1, **options))

        known = reopened().schema.names
        wanted.check(known)
        reader, done = reopened(included_fields=sorted(map(known.index, wanted.names))), 0.0

        def pieces() -> Iterator[Any]:
            nonlocal done
            for i, piece in enumerate(
                map(reader.get_batch, range(reader.num_record_batches)) if has_footer else reader
            ):
                done = (i + 1) / reader.num_record_batches if has_footer else source.tell() / source.size()
                yield _validated(piece)

        for batch in arrow_batches(pieces(), reader.schema, request, str(path)):
            yield batch._replace(done=done)
