"""One CSV file as DuckDB reads it, set to guess nothing but the separator and to skip no row."""

import contextlib
import csv
import glob
import gzip
import itertools
import re
import unicodedata
import zlib
from collections.abc import Collection
from pathlib import Path
from typing import Any, TextIO

from .csv_cells import CsvOptions, remedy
from .request import unknown_column

_DIALECT = """quote='"', escape='"', comment='', strict_mode=true, hive_partitioning=false"""
_HEAD_ROWS = 1000
_BUFFER_BYTES = 8_000_000  # As fast as the default, in a quarter of the memory. Smaller ones are slower.
_USUAL_COMPRESSION = 3
_ROWS_WORTH_RECOUNTING = 1 << 21  # To name a line, the file is read again up to it.


def sql_text(text: str) -> str:
    return "'" + text.replace("'", "''") + "'"


def _folded(name: str) -> str:
    return " ".join(unicodedata.normalize("NFC", name).casefold().split())


def open_text(path: Path, encoding: str = "utf-8-sig", errors: str = "replace") -> TextIO:
    opener: Any = gzip.open if path.suffix.lower() == ".gz" else open
    return opener(path, "rt", encoding=encoding, errors=errors)


class CsvFile:
    def __init__(self, database: Any, path: Path, name: str, options: CsvOptions) -> None:
        self.database, self.path, self.name, self.options = database, path, name, options
        compression = "gzip" if path.suffix.lower() == ".gz" else "none"
        source = sql_text(glob.escape(str(path.absolute())))
        self._arguments = f"{source}, compression='{compression}', skip={self._lines_above_header()}, {_DIALECT}"
        self._text_bytes = path.stat().st_size * (1 if compression == "none" else _USUAL_COMPRESSION)
        self.separator, self.width = ",", 0
        self.row_share = 0.0  # Roughly the share of the file that one row takes, for the progress bar.

    def _lines_above_header(self) -> int:
        """Those that the user skips, and then empty ones: DuckDB would take the first of them for the header."""
        lines = self._first_lines()
        for number, line in enumerate(lines):
            if number >= self.options.skip_rows and line.strip(",; \t"):
                return number
        if not "".join(lines).strip():
            raise ValueError("the file is empty")
        return self.options.skip_rows

    def _first_lines(self) -> list[str]:
        try:
            with open_text(self.path) as text:
                return text.read(1 << 16).split("\n")
        except (EOFError, gzip.BadGzipFile, zlib.error) as damage:
            raise ValueError(f"the gzip file is damaged: {damage}") from None

    def head(self) -> list[tuple[str | None, ...]]:
        """The header as it was typed, then the first rows."""
        # Uneven rows would make the sniffer settle on one wide column. They are found, by line, when rows are read.
        lenient = f"header=false, all_varchar=true, ignore_errors=true, sample_size={_HEAD_ROWS}"
        sniff = f"sniff_csv({self._arguments}, {lenient})"
        [(self.separator, self.width)] = self.database.sql(f"SELECT Delimiter, len(Columns) FROM {sniff}").fetchall()
        rows = self.database.sql(f"FROM {self.rows(header=False)} LIMIT {_HEAD_ROWS}").fetchall()
        characters = sum(len("".join(filter(None, row))) + self.width for row in rows[-100:])
        self.row_share = characters / max(len(rows[-100:]), 1) / max(self._text_bytes, 1)
        return rows

    def rows(self, header: bool, floats: Collection[int] = ()) -> str:
        """SQL for the rows, in columns c0, c1, ...: text, but for those at the positions in `floats`."""
        columns = ", ".join(f"c{i}: '{'DOUBLE' if i in floats else 'VARCHAR'}'" for i in range(self.width))
        layout = f"auto_detect=false, header={header}, delim={sql_text(self.separator)}, columns={{{columns}}}"
        return f"read_csv({self._arguments}, {layout}, buffer_size={_BUFFER_BYTES})"

    def place(self, first: int, row: int) -> str:
        """Empty rows and line breaks within quotes set lines apart from rows, and DuckDB numbers neither."""
        if first + row < _ROWS_WORTH_RECOUNTING:
            with open_text(self.path) as text, contextlib.suppress(csv.Error):
                lines = csv.reader(itertools.islice(text, self.options.skip_rows, None), delimiter=self.separator)
                if next(itertools.islice(filter(any, lines), first + row + 1, None), None):
                    return f"line {self.options.skip_rows + lines.line_num} of {self.name}"
        return f"data row {first + row + 1} of {self.name}"

    def explain(self, names: list[str], error: Exception) -> ValueError:
        """What is really wrong, from the reader's or the header's complaint and a look at the first lines."""
        message, lines = str(error), self._first_lines()
        if "\0" in lines[0] or "not utf-8 encoded" in message or "Invalid unicode" in message:
            likely = "utf-16" if "\0" in lines[0] else "cp1252"
            return ValueError(f"the text is not UTF-8: {remedy(f'--encoding, such as --encoding {likely}')}")
        headers = [i for i, line in enumerate(lines[:100]) if all(_folded(name) in _folded(line) for name in names)]
        if headers and headers[0] > self._lines_above_header():
            return ValueError(f"the header seems to be on line {headers[0] + 1}: {remedy(f'--skip-rows {headers[0]}')}")
        if type(error) is ValueError:
            return error
        if "format specifier" in message:
            return ValueError(f"--date-format {self.options.date_format!r} is not valid: {message.rpartition(': ')[2]}")
        line = re.search(r"Error on Line: (\d+)", message)
        where = f"line {line[1]}" if line else "a line"
        if re.search(r"Original Line: [ \t\r]+\n", message):
            return ValueError(f"{where} holds nothing but spaces: delete them")
        if counts := re.search(r"Expected Number of Columns: (\d+) Found: (\d+)", message):
            expected, found = map(int, counts.groups())
            comparison = "more cells than" if found > expected else f"only {found} of"
            return ValueError(f"{where} has {comparison} the header's {expected} columns")
        if "unterminated quote" in message:
            return ValueError(f"{where} has a quote that is not closed, or text after a closing quote")
        if "invalid state" in message or "Error when sniffing" in message:
            evened = remedy("--encoding utf-8, which evens them out")
            return ValueError(f"it has a stray quote, or mixes kinds of line end (CRLF, LF): for those, {evened}")
        return ValueError(f"cannot read it as CSV: {' '.join(message.split('Possible')[0].split())[:300]}")


def position(name: str, header: list[str]) -> int:
    """The column of this name, or failing that, the one that differs only in case or spaces."""
    for same in (str.strip, _folded):
        found = [i for i, cell in enumerate(header) if same(cell) == same(name)]
        if len(found) > 1:
            raise ValueError(f"more than one column is named {name!r}")
        if found:
            return found[0]
    raise unknown_column(name, header)
