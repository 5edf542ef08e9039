"""Arrow IPC files, in pieces."""

import functools
from collections.abc import Iterator
from typing import Any

from ..streams.arrow_arrays import pyarrow
from ..streams.batches import rebatched, row_words
from .arrow_schema import Selector
from .paths import File
from .pieces import Decode, Piece
from .wide_integers import ipc_without_wide_integers


def ipc_pieces(file: File, selector: Selector, threads: int) -> Iterator[Piece[Decode]]:
    ipc = pyarrow("ipc")
    wanted = selector.wanted
    with pyarrow().OSFile(file.path) as source:
        has_footer = source.read_at(6, 0) == b"ARROW1"  # The file format and the stream format share their endings.

        def reopened(**options: Any) -> Any:
            source.seek(0)
            opener = ipc.open_file if has_footer else ipc.open_stream
            return opener(source, options=ipc.IpcReadOptions(use_threads=threads > 1, **options))

        try:
            schema = reopened().schema
        except pyarrow().ArrowNotImplementedError:
            source = ipc_without_wide_integers(file.path, has_footer, wanted.names)
            schema = reopened().schema
        selected = selector.select(schema, file)
        reader = reopened(included_fields=sorted(map(schema.get_field_index, selected.stored)))
        done = 0.0

        def record_batches() -> Iterator[Any]:
            nonlocal done
            stored = map(reader.get_batch, range(reader.num_record_batches)) if has_footer else reader
            for count, record_batch in enumerate(stored, 1):
                done = count / reader.num_record_batches if has_footer else source.tell() / source.size()
                record_batch.validate(full=True)  # Kernels trust offsets and codes, which damage may have made wrong.
                yield record_batch

        tables = rebatched(record_batches(), reader.schema, selected.stored, wanted.batch_rows, steady=True)
        for first, table in tables:
            read = functools.partial(selected.columns, table, first)
            yield Piece(file, read, functools.partial(row_words, file.name, first), wanted.size_of(len(table)), done)
        selected.check_length(first + len(table))
