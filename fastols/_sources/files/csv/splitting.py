"""Blocks of rows split into cells, by PyArrow's parser."""

import itertools
from collections.abc import Collection, Sequence
from typing import Any, NamedTuple

import numpy as np

from ...streams.arrow_arrays import pyarrow, text_bytes, to_flags
from ...streams.batches import naming
from .cells import MISSING
from .dialect import SPACE, Text, count_lines
from .header import Header
from .numbers import are_exact, spells_number
from .text import Block, CsvText, shown

_MISSING_DECIMALS = [*MISSING, *map(str.upper, MISSING)]
_MOST_FOOTER_LINES = 20


class Rows(NamedTuple):
    """A block, and what it takes to split it."""

    source: CsvText
    header: Header
    block: Block


def first_row(rows: Rows) -> dict[str, str]:
    """The wanted cells of the block's first row, if it has one, and if no column is wanted under two names."""
    positions = rows.header.positions
    for start, row in itertools.islice(rows.header.dialect.rows(rows.block.buffer), 1):
        cells = rows.header.dialect.cells(row)
        is_sound = start < rows.block.length and len(cells) >= rows.header.width
        if is_sound and len(set(positions.values())) == len(positions):
            return {name: cells[position] for name, position in positions.items()}
    return {}


def split_blocks(blocks: Sequence[Rows], decimals: Collection[str]) -> tuple[dict[str, Any], list[int]]:
    """The wanted columns of blocks with equal headers, and the rows in each block.

    A column holds bytes, and nulls for empty cells. Those among `decimals` hold floats instead, if all can.
    """
    header = blocks[0].header
    texts = [_tidied(rows) for rows in blocks]
    columns = _split(texts, header, decimals)
    if columns and not (_may_hold_blank_rows(columns) and any(map(header.dialect.has_blank_rows, texts))):
        # A call of the parser costs as much as 100 kB of text. If every line is a row, one call serves all blocks.
        lengths = list(map(count_lines, texts)) if len(texts) > 1 else [_length(columns)]
        if sum(lengths) == _length(columns):
            return columns, lengths
    parts = [_cells(rows, text) for rows, text in zip(blocks, texts)]
    columns = {name: pyarrow().concat_arrays([part[name] for part in parts]) for name in header.positions}
    return columns, list(map(_length, parts))


def _length(columns: dict[str, Any]) -> int:
    return len(next(iter(columns.values())))


def _tidied(rows: Rows) -> Text:
    dialect = rows.header.dialect
    block = rows.block
    if dialect.aligned:
        return dialect.with_single_spaces(block.text)
    return memoryview(block.buffer)[: block.length] if block.tidy_quotes else dialect.without_padded_quotes(block.text)


def _cells(rows: Rows, text: Text) -> dict[str, Any]:
    """The wanted columns of one block's tidied text as bytes, without its blank rows."""
    columns = _split([rows.header.dialect.without_blank_rows(text)], rows.header, ())
    if columns is None:
        with naming([rows.source.file.name]):
            raise _uneven_row(*rows)
    return columns


def _split(texts: Sequence[Text], header: Header, decimals: Collection[str]) -> dict[str, Any] | None:
    """The wanted columns. None if a row has too few or too many cells, or if floats cannot hold the `decimals`."""
    arrow = pyarrow()
    csv = pyarrow("csv")
    # Columns are named by position. Those that are not used may hold anything.
    types = {str(at): arrow.float64() if name in decimals else arrow.binary() for name, at in header.positions.items()}
    spare = str(header.width)
    if header.spare_cell:
        types[spare] = arrow.binary()
    # Arrow lets go of its input on a thread of its own. That must not need the GIL, as Python may be exiting.
    buffer = arrow.allocate_buffer(sum(map(len, texts)) + 1)
    parts = [np.frombuffer(text, np.uint8) for text in (*texts, b"\n")]  # It refuses an empty input.
    np.concatenate(parts, out=np.frombuffer(buffer, np.uint8))
    names = list(map(str, range(header.width + header.spare_cell)))
    try:
        table = csv.read_csv(
            arrow.BufferReader(buffer),
            csv.ReadOptions(use_threads=False, block_size=buffer.size, column_names=names),
            csv.ParseOptions(delimiter=header.dialect.separator, newlines_in_values=True),
            csv.ConvertOptions(column_types=types, include_columns=list(types), null_values=_MISSING_DECIMALS),
        )
    except arrow.ArrowInvalid:
        return None
    if header.spare_cell and text_bytes(_whole(table[spare]))[1].max(initial=0) > SPACE:
        return None
    columns = {name: _whole(table[str(at)]) for name, at in header.positions.items()}
    return columns if all(are_exact(columns[name]) for name in decimals) else None


def _whole(column: Any) -> Any:
    """A chunked column as one array, with nulls for empty cells."""
    arrow = pyarrow()
    if not len(column):
        return arrow.nulls(0, column.type)
    array = column.chunk(0) if column.num_chunks == 1 else column.combine_chunks()
    if array.type != arrow.binary():
        return array
    offsets, _ = text_bytes(array)
    filled = offsets[1:] != offsets[:-1]
    if filled.all():
        return array
    validity = arrow.py_buffer(np.packbits(filled, bitorder="little"))
    return arrow.Array.from_buffers(array.type, len(array), [validity, *array.buffers()[1:]])


def _may_hold_blank_rows(columns: dict[str, Any]) -> bool:
    """Whether, in some row, every cell that was read is missing or ends in a space."""
    suspects: Any = True
    for column in columns.values():
        blank = to_flags(column.is_null()) if column.null_count else False
        if column.type == pyarrow().binary():
            offsets, codes = text_bytes(column)
            if codes.min(initial=255) <= SPACE:
                blank = blank | (codes[offsets[1:] - 1] <= SPACE)
        suspects = suspects & blank
        if not np.any(suspects):
            return False
    return True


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
        lines_left = count_lines(block.text[start:])
        if len(cells) == header.width + 1 and row.startswith(b'"'):
            hint = ". If its first cell is one of R's row names, the header needs a cell for them"
        elif block.is_last and lines_left <= _MOST_FOOTER_LINES and not spells_number(cells[0]):
            hint = f". If it starts a footer, pass {source.footer_option(lines_left)}"
        return ValueError(f"line {source.line_at(block.offset + start)} {fault}: {shown(row)}{hint}")
    return ValueError(f"cannot read the rows from line {source.line_at(block.offset)} on as CSV")
