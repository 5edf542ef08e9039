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
# Rows may take the larger room only where it is free: if they are all that there is to read, or if so many keys would
# take as much in merges. Benchmark: bench/file_memory.py.
USUAL_BYTES = 80 << 20
MOST_BYTES = 256 << 20
_MERGE_BYTES_PER_KEY = 400
# A text key costs as much in each chunk as some 30 rows. Benchmarks: "CSV file" and "Parquet file, 1M int keys".
_ENOUGH_ROWS_PER_KEY = 128  # With this many, a chunk is reduced on its own.
_GATHERED_ROWS_PER_KEY = 384


def crowded_keys(chunk: Chunk) -> int:
    """Roughly how many keys there are, if the chunk has too few rows for them. Else 0."""
    keys = Wanted.of(chunk.request).keys
    if not keys or chunk.rows < 8 * SAMPLE_ROWS or chunk.types is None:
        return 0
    sample = [chunk.columns[name][:SAMPLE_ROWS] for name in keys]
    if len(sample) == 1 and sample[0].type == pyarrow().string():  # As in CSV. Arrow spares us making their labels.
        distinct = len(sample[0].unique())
    else:
        distinct = len(group(key_values(sample, SAMPLE_ROWS), 1).occurring())
    if 2 * distinct < SAMPLE_ROWS:
        return 0
    # As for birthdays: n draws from k keys repeat about n² / 2k times.
    estimate = SAMPLE_ROWS**2 // (2 * (SAMPLE_ROWS - distinct) + 1)
    return estimate if chunk.rows < _ENOUGH_ROWS_PER_KEY * estimate else 0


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
        self._is_first = True

    def add(self, chunk: Chunk, keys: int, share_read: float) -> Iterator[Chunk]:
        """Yields what is ready to be reduced. `share_read` is that of all rows with this chunk, or 0 if unknown."""
        size = sum(column.nbytes for column in chunk.columns.values())
        if self._chunks:
            first = self._chunks[0]
            room_if_all_fit = MOST_BYTES * share_read if self._is_first else 0
            room = min(max(USUAL_BYTES, room_if_all_fit, _MERGE_BYTES_PER_KEY * keys), MOST_BYTES)
            if (first.types, first.series) != (chunk.types, chunk.series) or self._bytes + size > room:
                yield from self.rest()
        self._chunks.append(chunk)
        self._rows += chunk.rows
        self._bytes += size
        if self._rows >= _GATHERED_ROWS_PER_KEY * keys:
            yield from self.rest()

    def rest(self) -> Iterator[Chunk]:
        chunks = self._chunks
        if 2 * self._bytes > USUAL_BYTES:
            pyarrow().default_memory_pool().release_unused()  # The fit needs memory that Arrow would keep for itself.
        self._chunks = []
        self._rows = self._bytes = 0
        if chunks:
            self._is_first = False
            yield joined(chunks)
