"""Blocks of rows split into cells, by PyArrow's parser."""

import functools
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from ...streams.arrow_arrays import from_texts, pyarrow, text_bytes
from ...streams.batches import naming
from .dialect import LF, SPACE, count_lines
from .header import Header
from .text import Block, CsvText, shown

_MOST_FOOTER_LINES = 20


class Rows(NamedTuple):
    """A block, and what it takes to split it."""

    source: CsvText
    header: Header
    block: Block


def split_blocks(blocks: Sequence[Rows]) -> tuple[dict[str, Any], list[int]]:
    """The wanted columns of blocks with equal headers, as arrays of bytes, and the rows in each block."""
    header = blocks[0].header
    texts = [_tidied(rows) for rows in blocks]
    if len(blocks) > 1:
        # A call of the parser costs as much as 100 kB of text. If every line is a row, one call serves all blocks.
        lines = list(map(count_lines, texts))
        columns = _split(texts, header)
        if columns and _length(columns) == sum(lines) and not _may_hold_blank_rows(columns):
            return columns, lines
    parts = [_cells(rows, text) for rows, text in zip(blocks, texts)]
    if len(parts) == 1:
        return parts[0], [_length(parts[0])]
    columns = {name: pyarrow().concat_arrays([part[name] for part in parts]) for name in header.positions}
    return columns, list(map(_length, parts))


def _length(columns: dict[str, Any]) -> int:
    return len(next(iter(columns.values())))


def _tidied(rows: Rows) -> bytes:
    dialect, block = rows.header.dialect, rows.block
    if dialect.aligned:
        return dialect.with_single_spaces(block.text)
    return block.text if block.tidy_quotes else dialect.without_padded_quotes(block.text)


@functools.lru_cache(16)
def _arrow_options(separator: str, width: int, positions: tuple[int, ...]) -> tuple[list[str], Any, Any]:
    """The columns are named by position, and read as bytes: those that are not used may hold anything."""
    csv = pyarrow("csv")
    used = [str(position) for position in dict.fromkeys(positions)]
    as_bytes = dict.fromkeys(used, pyarrow().binary())
    return (
        [str(position) for position in range(width)],
        csv.ParseOptions(delimiter=separator, newlines_in_values=True),
        csv.ConvertOptions(column_types=as_bytes, include_columns=used, null_values=[""], strings_can_be_null=True),
    )


def _split(texts: Sequence[bytes], header: Header) -> dict[str, Any] | None:
    """The wanted columns' cells, or None if some row has too few or too many."""
    arrow, csv = pyarrow(), pyarrow("csv")
    spare = (header.width,) * header.spare_cell
    names, parsing, converting = _arrow_options(
        header.dialect.separator, header.width + header.spare_cell, (*header.positions.values(), *spare)
    )
    # Arrow lets go of its input on a thread of its own. That must not need the GIL, as Python may be exiting.
    buffer = arrow.allocate_buffer(sum(map(len, texts)) + 1)
    parts = [np.frombuffer(text, np.uint8) for text in texts]
    np.concatenate(
        [*parts, np.array([LF], np.uint8)], out=np.frombuffer(buffer, np.uint8)
    )  # It refuses an empty input.
    reading = csv.ReadOptions(use_threads=False, block_size=buffer.size, column_names=names)
    try:
        table = csv.read_csv(arrow.BufferReader(buffer), reading, parsing, converting)
    except arrow.ArrowInvalid:
        return None
    if spare and text_bytes(_whole(table[str(header.width)]))[1].max(initial=0) > SPACE:
        return None
    return {name: _whole(table[str(position)]) for name, position in header.positions.items()}


def _whole(column: Any) -> Any:
    """A chunked column of cells as one array."""
    if column.num_chunks == 1:
        return column.chunk(0)
    return column.combine_chunks() if len(column) else from_texts([]).view(column.type)


def _may_hold_blank_rows(columns: dict[str, Any]) -> bool:
    """Whether, in some row, every cell that was read is empty or ends in a space."""
    suspects: Any = True
    for column in columns.values():
        offsets, codes = text_bytes(column)
        if not column.null_count and codes.min(initial=255) > SPACE:
            return False
        if codes.size:
            suspects &= (offsets[1:] == offsets[:-1]) | (codes[offsets[1:] - 1] <= SPACE)
            if not suspects.any():
                return False
    return True


def _cells(rows: Rows, text: bytes) -> dict[str, Any]:
    """The wanted columns of one block's tidied text, without its blank rows."""
    columns = _split([text], rows.header)
    if columns is None or _may_hold_blank_rows(columns):
        filled = rows.header.dialect.without_blank_rows(text)
        if len(filled) < len(text):
            columns = _split([filled], rows.header)
    if columns is None:
        with naming([rows.source.file.name]):
            raise _uneven_row(*rows)
    return columns


def _uneven_row(source: CsvText, header: Header, block: Block) -> ValueError:
    for start, row in header.dialect.rows(block.text):
        cells = header.dialect.cells(row)
        if len(cells) == header.width + header.spare_cell and not any(cells[header.width :]):
            continue
        if len(cells) > header.width:
            fault = f"has more cells than the header's {header.width} columns"
        elif len(cells) < header.width:
            fault = f"has only {len(cells)} of the header's {header.width} columns"
        else:
            fault = "has one cell fewer than the first row, which has more cells than the header"
        hint = ""
        if len(cells) == header.width + 1 and row.startswith(b'"'):
            hint = ". If its first cell is one of R's row names, the header needs a cell for them"
        elif block.is_last and (lines := count_lines(block.text[start:])) <= _MOST_FOOTER_LINES:
            hint = f". If it starts a footer, pass {source.footer_option(lines)}" * (len(cells) < header.width)
        return ValueError(f"line {source.line_at(block.offset + start)} {fault}: {shown(row)}{hint}")
    return ValueError(f"cannot read the rows from line {source.line_at(block.offset)} on as CSV")
