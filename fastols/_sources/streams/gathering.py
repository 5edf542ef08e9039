"""Chunks with many distinct keys wait, to be reduced together.

A state takes more room than a row, and merging states takes longer than fitting rows. So with few rows for each key,
reducing every chunk on its own would make the data larger, and the merges would take most of the time.
"""

from collections.abc import Iterator

from ..._keys.grouping import group
from ..._reduce.rows import key_values
from .arrow_arrays import pyarrow
from .batches import Chunk, Wanted, joined

SAMPLE_ROWS = 2048
MOST_BYTES = 256 << 20
_ENOUGH_ROWS_PER_KEY = 32  # With this many, a chunk is reduced on its own.
_GATHERED_ROWS_PER_KEY = 128


def rows_worth_gathering(chunk: Chunk) -> int:
    """How many rows like these to reduce at once, or 0 if these are enough."""
    keys = Wanted.of(chunk.request).keys
    if not keys or chunk.rows < 8 * SAMPLE_ROWS or chunk.types is None:
        return 0
    sample = key_values([chunk.columns[name][:SAMPLE_ROWS] for name in keys], SAMPLE_ROWS)
    distinct = len(group(sample, 1).occurring())
    if 2 * distinct < SAMPLE_ROWS:
        return 0
    # As for birthdays: n draws from k keys repeat about n² / 2k times.
    estimate = SAMPLE_ROWS**2 // (2 * (SAMPLE_ROWS - distinct) + 1)
    return _GATHERED_ROWS_PER_KEY * estimate if chunk.rows < _ENOUGH_ROWS_PER_KEY * estimate else 0


def compacted(chunk: Chunk) -> Chunk:
    """With narrow offsets for its text, so that more rows can wait."""
    arrow = pyarrow()
    columns = {
        name: column.cast("string") if column.type == arrow.large_string() and column.nbytes < MOST_BYTES else column
        for name, column in chunk.columns.items()
    }
    return chunk._replace(columns=columns)


class Gathering:
    def __init__(self) -> None:
        self._chunks: list[Chunk] = []
        self._rows = 0
        self._bytes = 0

    def add(self, chunk: Chunk, rows_wanted: int) -> Iterator[Chunk]:
        """Yields what is ready to be reduced."""
        size = sum(column.nbytes for column in chunk.columns.values())
        if self._chunks:
            first = self._chunks[0]
            if (first.types, first.series) != (chunk.types, chunk.series) or self._bytes + size > MOST_BYTES:
                yield from self.rest()
        self._chunks.append(chunk)
        self._rows += chunk.rows
        self._bytes += size
        if self._rows >= rows_wanted:
            yield from self.rest()

    def rest(self) -> Iterator[Chunk]:
        chunks = self._chunks
        self._chunks = []
        self._rows = self._bytes = 0
        if chunks:
            yield joined(chunks)
