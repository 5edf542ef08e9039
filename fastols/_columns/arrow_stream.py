"""Taking the chunks of an Arrow C stream, and giving them back. A column may have many thousands."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from .._compile.decorators import inline, kernel
from .._compile.memory import address, call, pointer
from .._compile.structs import struct_at, words_in


class ArrowStream(NamedTuple):
    """How Arrow's `struct ArrowArrayStream` opens."""

    get_schema: int
    get_next: int


class Chunk(NamedTuple):
    """Arrow's `struct ArrowArray`, then the addresses that `exchange_chunks` reads from its buffers."""

    length: int
    null_count: int
    offset: int
    buffer_count: int
    child_count: int
    buffers: int
    children: int
    dictionary: int
    release: int
    private_data: int

    validity: int  # The address of the first row's validity bit, counted in bits; or 0 if the chunk has no nulls.
    values: int
    data: int


CHUNK_WORDS = words_in(Chunk)
FAILED = -1


@inline
def buffer_address(chunk: Chunk, index: int) -> int:
    return pointer(chunk.buffers, np.int64)[index] if index < chunk.buffer_count else 0


@kernel
def exchange_chunks(stream: int, chunks: NDArray, taken: int) -> int:
    """Fill chunks[taken:] until the stream ends, and return the rows now filled. For stream 0, release all rows."""
    for row in range(taken, len(chunks)):
        chunk = struct_at(Chunk, chunks, row)
        if not stream:
            if chunk.release:
                call(chunk.release, (address(chunk),))
            continue
        error_code = np.int32(call(struct_at(ArrowStream, stream, 0).get_next, (stream, address(chunk))))
        if error_code:
            chunk.release = 0
            return FAILED
        if not chunk.release:
            return row
        bitmap = buffer_address(chunk, 0)
        chunk.validity = 8 * bitmap + chunk.offset if chunk.null_count and bitmap else 0
        chunk.values = buffer_address(chunk, 1)
        chunk.data = buffer_address(chunk, 2)
    return len(chunks)
