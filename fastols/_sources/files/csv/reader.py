"""CSV files in pieces, which any thread can split into cells and read as values."""

import functools
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ...streams.arrow_arrays import pyarrow, to_floats
from ...streams.batches import Wanted, batch_bytes, naming, place_among
from ..paths import File
from ..pieces import Piece
from . import totals
from .cells import Cells, Clues, Example
from .columns import ColumnReader, clues_of_decimals
from .header import Header, read_header
from .options import CsvOptions
from .splitting import Rows, first_row, split_blocks
from .text import Block, CsvText, shown

# Blocks of 0.1 to 32 MB parse equally fast, but each column and each key has a cost for every block.
_BLOCK_SHARE = 3  # A block has a third of the bytes of a batch.
_COLUMNS_PER_BLOCK = 8
_MOST_WIDENING = 4
_MEMORY_PER_BYTE = 4  # A block's text, Arrow's copy of it, its cells and its values are all in memory at once.
_SUMMED_COLUMNS = 4


class Findings(NamedTuple):
    """What a chunk adds to what is known of all the files."""

    clues: dict[str, Clues]
    sums: list[totals.Sums]


class Read(NamedTuple):
    columns: dict[str, Any]
    lengths: list[int]  # The rows in each piece.
    place: Callable[[int], str]
    findings: Findings


def _sums(values: NDArray, starts: NDArray) -> NDArray:
    """Of each stretch, without its missing values."""
    sums = np.add.reduceat(values, starts)
    return np.add.reduceat(np.where(np.isnan(values), 0, values), starts) if np.isnan(sums).any() else sums


class CsvReader:
    """Reads all CSV files of one fit."""

    def __init__(self, wanted: Wanted, options: CsvOptions) -> None:
        self._wanted = wanted
        self._options = options
        self._columns = ColumnReader(wanted, options)
        self._sums: totals.Sums | None = None

    def pieces(self, file: File, wanted: Wanted) -> Iterator[Piece[Rows]]:
        source = CsvText(file, self._options)
        size = batch_bytes() // _BLOCK_SHARE * min(1 + len(wanted.names) // _COLUMNS_PER_BLOCK, _MOST_WIDENING)
        with source.opened() as reader:
            header, text, offset = read_header(reader, wanted, set(file.partition), self._options)
            earlier = None
            for block in source.blocks(reader, text, offset, header.dialect, size):
                if block.is_last and self._options.skip_footer != 0:
                    self._check_label(source, header, block, earlier)
                earlier = block
                yield Piece(
                    file,
                    content=Rows(source, header, block),
                    place=functools.partial(source.place, header.dialect, block.offset, block.length),
                    size=_MEMORY_PER_BYTE * block.length,
                    done=1.0 if block.is_last else reader.position() / max(file.size, 1),
                )

    @staticmethod
    def _check_label(source: CsvText, header: Header, block: Block, earlier: Block | None) -> None:
        start = totals.labelled_last_line(block.text, earlier.text if earlier else b"", header.dialect)
        if start is not None:
            line = source.line_at(block.offset + start)
            raise ValueError(f"line {line} seems to hold totals ({shown(block.text[start:])}): {totals.remedy(source)}")

    def read(self, pieces: Sequence[Piece[Rows]]) -> Read:
        """The values in pieces with equal headers."""
        decimals = self._columns.sure_decimals(first_row(pieces[0].content))
        cells, lengths = split_blocks([piece.content for piece in pieces], decimals)
        place = place_among([piece.place for piece in pieces], lengths)
        values = {}
        clues = {}
        with naming([piece.file.name for piece in pieces]):
            for name, column in cells.items():
                if column.type == pyarrow().float64():
                    values[name] = column
                    clues[name] = clues_of_decimals(Example(name, decimals[name], functools.partial(place, 0)))
                else:
                    clues[name] = Clues()
                    values[name] = self._columns.values(Cells(name, column, place, clues[name]))
        sums = [] if self._options.skip_footer == 0 else self._sums_of(values, pieces, lengths)
        for name, column in values.items():
            if not isinstance(column, np.ndarray):
                values[name] = pyarrow().chunked_array([column])
        return Read(values, lengths, place, Findings(clues, sums))

    def _sums_of(self, values: dict[str, Any], pieces: Sequence[Piece[Rows]], lengths: list[int]) -> list[totals.Sums]:
        names = [*self._wanted.xs[:1], *self._wanted.ys][:_SUMMED_COLUMNS]
        filled = [(piece, length) for piece, length in zip(pieces, lengths) if length]
        if not filled or any(getattr(values.get(name), "type", None) != pyarrow().float64() for name in names):
            return []
        columns = [to_floats(values[name]) for name in names]
        ends = np.cumsum([length for _, length in filled])
        starts = np.concatenate([[0], ends[:-1]])
        with np.errstate(all="ignore"):
            sums = np.stack([_sums(column, starts) for column in columns], 1)
        lasts = np.stack([column[ends - 1] for column in columns], 1)
        found = []
        for (piece, length), start, piece_sums, last in zip(filled, starts, sums, lasts):
            last_place = functools.partial(piece.place, length - 1) if piece.content.block.is_last else None
            kept = []
            if length <= totals.SHORT_FILE_ROWS:
                kept.append(np.stack([column[start : start + length] for column in columns], 1))
            found.append(totals.Sums(piece.content.source, length, piece_sums, last, last_place, kept))
        return found

    def start(self) -> None:
        self._columns.start()
        self._sums = None

    def note(self, findings: Findings) -> None:
        self._columns.add(findings.clues)
        for sums in findings.sums:
            self._sums = sums.after(self._sums)
            self._sums.check()

    def finish(self) -> bool:
        """Refuse what is still in doubt. Returns whether all rows were read as they should be."""
        return self._columns.finish()
