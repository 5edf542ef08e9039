"""Where rows end, so that text can be cut between them, and the tidying that PyArrow's parser needs.

As in that parser, a quote opens a cell only at the cell's start. Anywhere else it is a plain character.
"""

import functools
import re
from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

QUOTE, TAB, SPACE, LF, CR = b'"\t \n\r'
Text = bytes | memoryview


def line_start(text: bytes, position: int) -> int:
    """Of the line that holds this position."""
    after_lf = text.rfind(b"\n", 0, position) + 1
    return max(after_lf, text.rfind(b"\r", after_lf, position) + 1)


def count_lines(text: Text) -> int:
    """Its line ends, of any kind."""
    codes = np.frombuffer(text, np.uint8)
    ends = codes == LF
    if (returns := codes == CR).any():
        ends |= returns & ~np.append(ends[1:], False)
    return int(np.count_nonzero(ends))


def _is_any_of(codes: NDArray, *wanted: int) -> NDArray:
    return functools.reduce(np.logical_or, (codes == code for code in wanted))


class Dialect:
    """Rows whose cells are set apart by one ASCII character. A space stands for any run of spaces and tabs."""

    def __init__(self, separator: str) -> None:
        self.separator = separator
        self.aligned = separator == " "
        between = " \t" if self.aligned else re.escape(separator)
        padding = "" if self.aligned else " *+"
        quoted = r'"(?:[^"]++|"")*+"'
        cell = rf'(?:{padding}{quoted}{padding}|(?!{padding}")[^{between}\r\n]*+)'
        row = rf"{cell}(?:[{between}]{cell})*+"
        blank = rf'(?:[ \t{between}\x1a]|"")*+'
        self._beside_quotes = (*between.encode(), QUOTE, LF, CR) if self.aligned else (ord(separator), QUOTE, LF, CR)
        self._row = re.compile(rf"({row})(?:\r\n?|\n|\Z)".encode())
        self._whole_rows = re.compile(rf"(?:{row}(?:\r\n?|\n))*+".encode())
        self._open_row = re.compile(rf'(?:{cell}[{between}])*+{padding}"(?:[^"]++|"")*+\Z'.encode())
        self._padded_quote = re.compile(rf"(?<![^{between}\r\n]){padding}({quoted}){padding}".encode())
        self._blank = re.compile(blank.encode())
        self._blank_line = re.compile(rf"\n(?=[^\r\n]){blank}(?![^\r\n])".encode())
        self._blank_line_after_cr = re.compile(rf"\r(?=[^\r\n]){blank}(?![^\r\n])".encode())
        lead = f"[{between}]+" if self.aligned else f"[{between}]"
        self._cell = re.compile(rf'{lead} *(?:"((?:[^"]++|"")*+)")?([^{between}]*)')

    def cells(self, row: bytes) -> list[str]:
        """One row's cells, trimmed. It serves headers and messages: PyArrow splits the rest."""
        text = row.decode(errors="replace")
        text = self.separator + (text.strip() if self.aligned else text)
        return [(quoted.replace('""', '"') + plain).strip() for quoted, plain in self._cell.findall(text)]

    def is_blank(self, row: bytes) -> bool:
        """Whether it holds only spaces and empty cells."""
        return bool(self._blank.fullmatch(row))

    def rows(self, text: bytes) -> Iterator[tuple[int, bytes]]:
        """Each row that isn't blank, and where it starts. The text's quotes must be sound."""
        return ((row.start(), row[1]) for row in self._row.finditer(text) if not self.is_blank(row[1]))

    def whole_rows(self, text: bytes, stop: int) -> tuple[int, bool]:
        """Where the last whole row before `stop` ends, and whether all quotes stand right beside separators.

        `stop` is the start of a line. A row whose quotes are not sound ends the search.
        """
        if text.find(b'"', 0, stop) < 0:
            return stop, True
        codes = np.frombuffer(text, np.uint8, stop)
        quotes = np.flatnonzero(codes == QUOTE)
        # The text ends with a line end, so index -1 serves a quote at the very start.
        neighbours = np.concatenate([codes[quotes[::2] - 1], codes[quotes[1::2] + 1]])
        if not _is_any_of(neighbours, *self._beside_quotes).all():
            sound = self._whole_rows.match(text, 0, stop)
            return sound.end() if sound else 0, False
        # Every quote opens or closes a cell, so a line end after an even number of them ends a row.
        while (before := int(quotes.searchsorted(stop))) % 2:
            stop = line_start(text, quotes[before - 1])
        return stop, True

    def has_open_quote(self, text: bytes) -> bool:
        """Whether the row that starts the text is sound so far, but ends within quotes."""
        return bool(self._open_row.match(text))

    def without_padded_quotes(self, text: bytes) -> bytes:
        """PyArrow would take the quotes of `1, "a"` as part of the cell."""
        return self._padded_quote.sub(rb"\1", text)

    def has_blank_rows(self, text: Text) -> bool:
        """Whether there are any but empty lines, which PyArrow skips itself."""
        return len(self.without_blank_rows(text)) < len(text)

    def without_blank_rows(self, text: Text) -> bytes:
        # A pattern that starts with one fixed character is searched for many times faster.
        text = self._blank_line.sub(b"\n", b"\n" + text)
        return self._blank_line_after_cr.sub(b"\r", text)[1:]

    def with_single_spaces(self, text: bytes) -> bytes:
        """Aligned columns with one space between cells, and none at the ends of a line."""
        codes = np.frombuffer(b"\n" + text, np.uint8)
        gap = _is_any_of(codes, SPACE, TAB)
        if QUOTE in text:
            gap &= ~self._within_quotes(text)
        keep = ~gap
        keep[:-1] |= ~(gap | _is_any_of(codes, LF, CR))[1:]  # Of each gap, the space before a cell remains.
        codes = np.where(gap, np.uint8(SPACE), codes)[keep]
        indent = gap[keep][1:] & _is_any_of(codes[:-1], LF, CR)
        return codes[1:][~indent].tobytes()

    def _within_quotes(self, text: bytes) -> NDArray:
        """A flag for each byte, after one for the line end before the text."""
        edges = np.zeros(len(text) + 2, bool)
        edges[1:][[edge for cell in self._padded_quote.finditer(text) for edge in cell.span()]] = True
        return np.logical_xor.accumulate(edges)[:-1]


dialect_of = functools.lru_cache(16)(Dialect)
