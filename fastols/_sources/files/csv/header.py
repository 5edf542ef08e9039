"""Finding a file's header among titles and comments, its separator, and the first row of data under it."""

import contextlib
import functools
import itertools
import re
import unicodedata
from collections.abc import Iterator
from typing import NamedTuple

from ...._columns.tables import unknown_column
from ...._wording import option
from ...streams.batches import Wanted
from .cells import missing_marks
from .dates import spells_date
from .dialect import Dialect, dialect_of
from .numbers import spells_number
from .options import CsvOptions
from .text import LONGEST_ROW, UNIT_SEPARATOR, Reader, has_wide_separator

_SEPARATORS = ",;\t|"
_BYTE_ORDER_MARK = "\ufeff".encode()
_HEAD_BYTES = 1 << 17
_MOST_TITLE_ROWS = 10_000
_MOST_UNIT_ROWS = 20
_FEW_UNIT_ROWS = 3  # More rows of words than this, with no data below, are the data.
_SAMPLE_ROWS = 100

# A row, whatever its separator. Line breaks within a quoted cell don't end it, but titles may have stray quotes.
_EDGE = rb",;\t| \x1f\r\n"
_QUOTED = rb'(?<![^%s])(?:"[^"]*+")++(?![^%s])' % (_EDGE, _EDGE)
_STILL_OPEN = rb'(?<![^%s])(?:"[^"]*+")*+"[^"]*+\Z' % _EDGE
_ROW = re.compile(rb'(# [^\r\n]*+|(?:[^"\r\n]++|%s|")*+)(?:\r\n?|\n|\Z)' % _QUOTED)
_ROW_OF_A_PART = re.compile(rb'(# [^\r\n]*+|(?:[^"\r\n]++|%s|%s|")*+)(?:\r\n?|\n|\Z)' % (_QUOTED, _STILL_OPEN))
_SEPARATOR_LINE = re.compile(rb'"?sep=([^\w"\x80-\xff])"?[,;\t]*', re.IGNORECASE)
_BROKEN_VALUE = re.compile(r"[-+−<>~($€£. ]*\d[\W\d_e]*|err(or)?|#.+[!?]|\*+|[.?]", re.IGNORECASE)
_SHIFTED_ROW = re.compile(rb'(?<![\d.])\d{1,3},\d{3}(?!\d)|^"\d+"')  # An unquoted 1,200, or one of R's row names.


class Header(NamedTuple):
    dialect: Dialect
    positions: dict[str, int]  # Of the wanted columns that the file has.
    width: int
    spare_cell: bool = False  # Whether every row below ends in one more separator.


class _CutShort(Exception):
    """More of the file is needed."""


def read_header(reader: Reader, wanted: Wanted, optional: set[str], options: CsvOptions) -> tuple[Header, bytes, int]:
    """The header, the text that was read below it, and where that starts. The file may lack the `optional` columns."""
    text = b""
    while True:
        text = reader.extended(text, max(_HEAD_BYTES, 3 * len(text)))
        head = _Head(text, reader.ended or len(text) > LONGEST_ROW, wanted, optional, options)
        with contextlib.suppress(_CutShort):
            header, start = head.header_and_start()
            return header, text[start:], start


def _folded(name: str) -> str:
    return " ".join(unicodedata.normalize("NFC", name).casefold().split())


@functools.lru_cache(16)  # The files of one set mostly have the same header.
def _matches(row: bytes, dialect: Dialect, names: tuple[str, ...]) -> tuple[dict[str, list[int]], list[str]]:
    """For each name that the row holds, its positions: exact matches, or else those but for case and spaces."""
    cells = dialect.cells(row)
    exact: dict[str, list[int]] = {}
    loose: dict[str, list[int]] = {}
    for position, cell in enumerate(cells):
        exact.setdefault(cell, []).append(position)
        loose.setdefault(_folded(cell), []).append(position)
    found = {name: exact.get(name.strip()) or loose.get(_folded(name)) for name in names}
    return {name: positions for name, positions in found.items() if positions}, cells


class _Head:
    """The start of a file's text."""

    def __init__(self, text: bytes, is_whole: bool, wanted: Wanted, optional: set[str], options: CsvOptions) -> None:
        self._is_whole = is_whole
        self._text = text
        self._wanted = wanted
        self._options = options
        self._names = tuple(wanted.names)
        self._required = [name for name in wanted.names if name not in optional]
        self._start = len(_BYTE_ORDER_MARK) if text.startswith(_BYTE_ORDER_MARK) else 0
        self._separators = UNIT_SEPARATOR if has_wide_separator(options) else options.separator or _SEPARATORS

    def _rows(self, start: int) -> Iterator[tuple[bytes, int]]:
        """Each row from `start` on, and where the next one starts."""
        text = self._text[self._start :] if self._start else self._text  # So that a quote can open the first cell.
        for row in (_ROW if self._is_whole else _ROW_OF_A_PART).finditer(text, max(start - self._start, 0)):
            if row.end() == len(text) and not self._is_whole:
                raise _CutShort
            if row[0]:
                yield row[1], self._start + row.end()

    def _as_header(self, row: bytes, separators: str) -> Header | None:
        """If the row holds the required columns. A header may be written as a comment."""
        spellings = [row]
        if row.startswith(b"#"):
            spellings.insert(0 if separators == " " else 1, row[1:])
        present = [separator for separator in separators if ord(separator) in row] or separators[0]
        for spelling, separator in itertools.product(spellings, present):
            found, cells = _matches(spelling, dialect_of(separator), self._names)
            if found and all(name in found for name in self._required):
                for name, positions in found.items():
                    if len(positions) > 1:
                        raise ValueError(f"more than one column is named {name!r}")
                return Header(dialect_of(separator), {name: at for name, (at,) in found.items()}, len(cells))
        return None

    def header_and_start(self) -> tuple[Header, int]:
        """The header, and where the data starts."""
        skipped = min(self._options.skip_rows, len(self._text))
        in_comment = None
        for row, end in itertools.islice(self._rows(0), skipped, skipped + _MOST_TITLE_ROWS):
            if not self._options.separator and (declared := _SEPARATOR_LINE.fullmatch(row)):
                self._separators = declared[1].decode()
            elif header := self._as_header(row, self._separators):
                if not row.startswith(b"#"):
                    return self._with_data(header, end, row)
                in_comment = header, end, row  # It may only speak of the columns, with the true header below it.
            elif in_comment and row.strip() and not row.startswith(b"#"):
                break
        if in_comment:
            return self._with_data(*in_comment)
        raise self._no_header()

    def _filled_rows(self, dialect: Dialect, start: int) -> Iterator[tuple[bytes, int]]:
        return ((row, end) for row, end in self._rows(start) if not dialect.is_blank(row))

    def _with_data(self, header: Header, start: int, header_row: bytes) -> tuple[Header, int]:
        """Skip the rows of units or further headings under the header, and see how wide the data is."""
        dialect = header.dialect
        above: list[tuple[list[str], int]] = []  # Rows with no value in any column that is used.
        for row, end in itertools.islice(self._filled_rows(dialect, start), _MOST_UNIT_ROWS + 1):
            cells = dialect.cells(row)
            if self._value_columns(header, cells):
                break
            if (lower := self._as_header(row, dialect.separator)) and lower != header:
                return self._with_data(lower, end, row)  # The row above was a title that names the columns.
            above.append((cells, end))
        else:
            if len(above) > _FEW_UNIT_ROWS:
                return header, start
            cells = []
        measured = {*self._wanted.numbers, *self._value_columns(header, cells).intersection(self._wanted.xs)}
        for words, end in above:
            if not self._is_heading(header, words, measured) or self._has_keys_of_data(header, words, end, measured):
                break
            start = end
        if len(cells) == header.width + 1 and not cells[-1] and not self._may_be_shifted(dialect, start):
            return header._replace(spare_cell=True), start
        if len(cells) == header.width - 1 > max(header.positions.values()) and not dialect.cells(header_row)[-1]:
            return header._replace(width=len(cells)), start  # Only the header ends in a separator.
        return header, start

    def _value_columns(self, header: Header, cells: list[str]) -> set[str]:
        """The used columns in which this row holds a number or a date. Among many, the first few tell."""
        used = itertools.islice(header.positions.items(), 64)
        return {name for name, at in used if at < len(cells) and self._is_value(cells[at])}

    def _is_value(self, cell: str) -> bool:
        return spells_number(cell) or spells_date(cell, self._options.date_format)

    def _is_heading(self, header: Header, cells: list[str], measured: set[str]) -> bool:
        """Whether a row with no value holds units or names. If not, it is data whose values are missing or broken."""
        if cells[0].startswith("#") and len(cells) != header.width:
            return True
        used = {name: cells[at] for name, at in header.positions.items() if at < len(cells)}
        if len(cells) == header.width and not any(used.values()):
            return not any(map(self._is_value, cells))
        marks = missing_marks(self._options)
        words = [cell for name, cell in used.items() if name in measured and cell.lower() not in marks]
        return not all(map(_BROKEN_VALUE.fullmatch, words))

    def _has_keys_of_data(self, header: Header, cells: list[str], below: int, measured: set[str]) -> bool:
        """Whether a row of data soon below has the same keys and levels. Then this is data too, however broken."""
        labels = {at: cells[at] for name, at in header.positions.items() if name not in measured and at < len(cells)}
        marks = missing_marks(self._options)
        if not any(label[:1].isalpha() and label.lower() not in marks for label in labels.values()):
            return False  # A row of units may have an empty cell or a dash for a key, as data may.
        for row, _ in itertools.islice(self._filled_rows(header.dialect, below), _SAMPLE_ROWS):
            lower = header.dialect.cells(row)
            if labels.items() <= dict(enumerate(lower)).items() and self._value_columns(header, lower):
                return True
        return False

    def _may_be_shifted(self, dialect: Dialect, start: int) -> bool:
        """Whether the surplus cell of every row could as well lie before an empty last column."""
        rows = itertools.islice(self._filled_rows(dialect, start), _SAMPLE_ROWS)
        return all(_SHIFTED_ROW.search(row) for row, _ in rows)

    def _no_header(self) -> ValueError:
        """Why no row holds the columns."""
        rows = [row for row, _ in itertools.islice(self._rows(0), _MOST_TITLE_ROWS)]
        skipped = self._options.skip_rows
        if not any(row.strip() for row in rows):
            return ValueError("the file is empty")
        if b"\0" in self._text[:1000]:
            if re.match(rb"\xff\xfe|\xfe\xff|\0?(?:[^\0]\0){2}", self._text):
                return ValueError(f"the text is not UTF-8: pass its encoding, such as {option('encoding', 'utf-16')}")
            return ValueError("it is not text; other formats need their name's ending: .parquet, .arrow or .csv.gz")
        for number, row in enumerate(rows[:skipped]):
            if self._as_header(row, self._separators):
                return ValueError(f"the header seems to be row {number + 1}: pass {option('skip_rows', number)}")
        if not rows[skipped:]:
            return ValueError("no header is left below the rows that are skipped")
        return self._lacking_column(rows[skipped:][:_SAMPLE_ROWS])

    def _lacking_column(self, rows: list[bytes]) -> ValueError:
        """For the row and separator that come closest to the columns asked for."""
        readings = [_matches(row, dialect_of(mark), self._names) for row in rows for mark in self._separators]
        found, cells = max(readings, key=lambda reading: (len(reading[0]), len(reading[1])))
        name = next((name for name in self._required if name not in found), self._names[0])
        error = unknown_column(name, cells)
        if not name.isascii() and "\ufffd" in "".join(cells):
            return ValueError(
                f"{error}. The text is not UTF-8: pass its encoding, such as {option('encoding', 'cp1252')}"
            )
        for mark in " " + _SEPARATORS + ":^~":
            if any(self._as_header(row, mark) for row in rows):
                separator = option("separator", {" ": "space", "\t": "tab"}.get(mark, mark))
                return ValueError(f"{error}. If the cells were split wrongly, pass {separator}")
        return error
