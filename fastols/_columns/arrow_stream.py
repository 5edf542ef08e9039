"""Taking the chunks of an Arrow C stream, and giving them back. A column may have many thousands."""

import numpy as np
from numpy.typing import NDArray

from .._compile.decorators import kernel
from .._compile.memory import address, call, pointer, start_of

# A row of `chunks`: the ten words of Arrow's `struct ArrowArray`, then what `exchange_chunks` reads from its buffers.
LENGTH, NULL_COUNT, OFFSET, BUFFER_COUNT, _, BUFFERS, _, _, RELEASE, _, VALIDITY, VALUES, DATA = range(13)
CHUNK_WORDS = 13
FAILED = -1


@kernel
def exchange_chunks(stream: int, chunks: NDArray, taken: int) -> int:
    """Fill chunks[taken:] until the stream ends, and return the rows now filled. For stream 0, release all rows.

    VALIDITY is the bit address of a chunk's first validity bit, or 0 if it has no nulls.
    """
    for row in range(taken, len(chunks)):
        chunk, at = chunks[row], address(start_of(chunks)) + 8 * CHUNK_WORDS * row
        if not stream:
            if chunk[RELEASE]:
                call(chunk[RELEASE], (at,))
            continue
        if np.int32(call(pointer(stream, np.int64)[1], (stream, at))):
            chunk[RELEASE] = 0
            return FAILED
        if not chunk[RELEASE]:
            return row
        for buffer in range(3):
            chunk[VALIDITY + buffer] = pointer(chunk[BUFFERS], np.int64)[buffer] if buffer < chunk[BUFFER_COUNT] else 0
        chunk[VALIDITY] = 8 * chunk[VALIDITY] + chunk[OFFSET] if chunk[NULL_COUNT] and chunk[VALIDITY] else 0
    return len(chunks)
