"""One CSV file as DuckDB reads it, set to guess nothing but the separator and to skip no row."""

import contextlib
import csv
import glob
import gzip
import itertools
import re
import threading
import unicodedata
import zlib
from collections.abc import Collection, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, TextIO

from ..._columns.tables import unknown_column
from ..streams.duckdb_rows import awaited
from .csv_cells import CsvOptions, remedy

_DIALECT = """quote='"', escape='"', comment='', strict_mode=true, hive_partitioning=false"""
_ROW = re.compile(r"""((?:(?<![^,;\t|\n])(?:"[^"]*")+|[^\n])*)\n""")  # Line breaks within quotes don't end one.
_NO_CELL = "'\n\n'"  # No unquoted cell can hold this.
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


@contextlib.contextmanager
def _naming_damage() -> Iterator[None]:
    try:
        yield
    except (EOFError, gzip.BadGzipFile, zlib.error) as damage:
        raise ValueError(f"the gzip file is damaged: {damage}") from None


def _holds_cells(row: str, names: list[str], between: str) -> bool:
    """Whether every name stands in the row, set apart by characters of the class `between`."""
    row = _folded(row.replace("\t", "|"))
    return all(re.search(rf'(^|{between})[" ]*{re.escape(_folded(name))}[" ]*($|{between})', row) for name in names)


class CsvFile:
    def __init__(self, database: Any, path: Path, name: str, options: CsvOptions) -> None:
        self.database, self.path, self.name, self.options = database, path, name, options
        self._gzipped = path.suffix.lower() == ".gz"
        with _naming_damage(), open_text(path) as text:
            self._first_rows: list[str] = _ROW.findall(text.read(1 << 16) + "\n")
        self._skipped = self._rows_above_header()
        source, compression = sql_text(glob.escape(str(path.absolute()))), "gzip" if self._gzipped else "none"
        self._arguments = f"{source}, compression='{compression}', skip={self._skipped}, {_DIALECT}"
        self._text_bytes = path.stat().st_size * (_USUAL_COMPRESSION if self._gzipped else 1)
        self.separator, self.width = ",", 0
        self.row_share = 0.0  # Roughly the share of the file that one row takes, for the progress bar.

    def _rows_above_header(self) -> int:
        """Those that the user skips, and then empty ones: DuckDB would take the first of them for the header."""
        for number, row in enumerate(self._first_rows):
            if number >= self.options.skip_rows and row.strip(',;|" \t'):
                return number
        if not "".join(self._first_rows).strip():
            raise ValueError("the file is empty")
        return self.options.skip_rows

    @contextlib.contextmanager
    def checking_gzip(self) -> Iterator[None]:
        """DuckDB ignores gzip's checksum, so another thread verifies it during the block."""
        abandoned = threading.Event()

        def read_through() -> None:
            with _naming_damage(), gzip.open(self.path) as file:
                while not abandoned.is_set() and file.read(1 << 22):
                    pass

        with ThreadPoolExecutor(1, "fastols") as thread:
            try:
                check = thread.submit(read_through) if self._gzipped else None
                yield
                if check:
                    awaited(check)
            finally:
                abandoned.set()

    def head(self) -> list[tuple[str | None, ...]]:
        """The header as it was typed, then the first rows."""
        # Uneven rows would make the sniffer settle on one wide column. They are found, by line, when rows are read.
        lenient = f"header=false, all_varchar=true, ignore_errors=true, sample_size={_HEAD_ROWS}"
        given = f", delim={sql_text(self.options.separator)}" if self.options.separator else ""
        sniff = f"sniff_csv({self._arguments}, {lenient}{given})"
        [(self.separator, self.width)] = self.database.sql(f"SELECT Delimiter, len(Columns) FROM {sniff}").fetchall()
        rows = self.database.sql(f"FROM {self.rows(header=False)} LIMIT {_HEAD_ROWS}").fetchall()
        if not rows:
            raise ValueError("no header is left below the rows that are skipped")
        characters = sum(len("".join(filter(None, row))) + self.width for row in rows[-100:])
        self.row_share = characters / max(len(rows[-100:]), 1) / max(self._text_bytes, 1)
        return rows

    def _ends_rows_with_separator(self) -> bool:
        """Some programs put one after every row but the header."""
        text = "\n".join(self._first_rows[self._skipped :]).splitlines(keepends=True)
        rows = filter(None, csv.reader(text, delimiter=self.separator))
        return next(itertools.islice(rows, 1, None), [])[self.width :] == [""]

    def rows(self, header: bool, floats: Collection[int] = ()) -> str:
        """SQL for the rows, in columns c0, c1, ...: text, but for those at the positions in `floats`."""
        columns = ", ".join(f"c{i}: '{'DOUBLE' if i in floats else 'VARCHAR'}'" for i in range(self.width))
        layout = f"auto_detect=false, header={header}, delim={sql_text(self.separator)}, columns={{{columns}}}"
        if not self._ends_rows_with_separator():
            # DuckDB overlooks a surplus cell if it is null. That would hide an unquoted 1,200 before an empty cell.
            layout += f", nullstr={_NO_CELL}, allow_quoted_nulls=false"
        return f"read_csv({self._arguments}, {layout}, buffer_size={_BUFFER_BYTES})"

    def place(self, first: int, row: int) -> str:
        """Empty rows and line breaks within quotes set lines apart from rows, and DuckDB numbers neither."""
        if first + row < _ROWS_WORTH_RECOUNTING:
            with open_text(self.path) as text, contextlib.suppress(csv.Error):
                lines = csv.reader(text, delimiter=self.separator)
                rows = filter(any, itertools.islice(lines, self._skipped, None))
                if next(itertools.islice(rows, first + row + 1, None), None):
                    return f"line {lines.line_num} of {self.name}"
        return f"data row {first + row + 1} of {self.name}"

    def explain(self, names: list[str], error: Exception) -> ValueError:
        """What is really wrong, from the reader's or the header's complaint and a look at the first lines."""
        message, rows = str(error), self._first_rows[:100]
        if "\0" in rows[0] and not re.match("\ufffd{0,2}\0?([^\0]\0){2}|\ufffd{2}", rows[0]):
            return ValueError("it is not text; other formats need their name's ending: .parquet, .arrow or .csv.gz")
        if "\0" in rows[0] or "not utf-8 encoded" in message or "Invalid unicode" in message:
            likely = "utf-16" if "\0" in rows[0] else "cp1252"
            return ValueError(f"the text is not UTF-8: {remedy(f'--encoding, such as --encoding {likely}')}")
        header = next((i for i, row in enumerate(rows) if _holds_cells(row, names, "[,;|]")), None)
        if header is not None and header != self._skipped:
            return ValueError(f"the header seems to be row {header + 1}: {remedy(f'--skip-rows {header}')}")
        if message.startswith("no column") and _holds_cells("".join(rows[self._skipped :][:1]), names, "[,;| ]"):
            unsure = remedy("--separator, such as ';', tab or space")
            return ValueError(f"{message}. If the cells were split wrongly, {unsure}")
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
        if "Maximum line size" in message:
            return ValueError("a row is longer than 2 MB, or has a quote that is not closed")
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
