"""CSV files through DuckDB's reader, set so that it guesses nothing but the separator and skips no row."""

import contextlib
import csv
import functools
import glob
import gzip
import itertools
import re
import unicodedata
from collections.abc import Iterator
from pathlib import Path
from typing import Any, TextIO

from .._extras import require
from .batches import Batch, Loaded, Wanted, rebatched
from .csv_cells import EXACT_BELOW, BadCell, Cells, CsvOptions, as_keys, remedy, shows_decimals
from .request import Request, unknown_column

_DIALECT = """quote='"', escape='"', comment='', strict_mode=true, hive_partitioning=false"""
_HEAD_ROWS = 1000
_USUAL_COMPRESSION = 3
_PIECE_ROWS = 1 << 17
_ROWS_WORTH_RECOUNTING = 1 << 21  # To name a line, the file is read again up to it.


def _literal(text: str) -> str:
    return "'" + text.replace("'", "''") + "'"


def _folded(name: str) -> str:
    return " ".join(unicodedata.normalize("NFC", name).casefold().split())


def open_text(path: Path, encoding: str = "utf-8-sig", errors: str = "replace") -> TextIO:
    opener: Any = gzip.open if path.suffix.lower() == ".gz" else open
    return opener(path, "rt", encoding=encoding, errors=errors)


class _File:
    def __init__(self, database: Any, path: Path, name: str, options: CsvOptions) -> None:
        self.database, self.path, self.name, self.options = database, path, name, options
        compression = {".gz": "gzip", ".zst": "zstd"}.get(path.suffix.lower(), "none")
        source = _literal(glob.escape(str(path.absolute())))
        self._arguments = f"{source}, compression='{compression}', skip={options.skip_rows:d}, {_DIALECT}"
        self._text_bytes = path.stat().st_size * (1 if compression == "none" else _USUAL_COMPRESSION)
        self.separator, self.width = ",", 0
        self.row_share = 0.0  # Roughly the share of the file that one row takes, for the progress bar.

    def head(self) -> list[tuple[str | None, ...]]:
        """The header as it was typed, then the first rows."""
        # Uneven rows would make the sniffer settle on one wide column. They are found, by line, when rows are read.
        sniff = f"sniff_csv({self._arguments}, header=false, all_varchar=true, ignore_errors=true, sample_size={_HEAD_ROWS})"
        [(self.separator, self.width)] = self.database.sql(f"SELECT Delimiter, len(Columns) FROM {sniff}").fetchall()
        rows = self.database.sql(f"FROM {self.rows(header=False)} LIMIT {_HEAD_ROWS}").fetchall()
        characters = sum(len("".join(filter(None, row))) + self.width for row in rows[-100:])
        self.row_share = characters / max(len(rows[-100:]), 1) / max(self._text_bytes, 1)
        return rows

    def rows(self, header: bool) -> str:
        """SQL for the rows as text, in columns c0, c1, ..."""
        columns = ", ".join(f"c{i}: 'VARCHAR'" for i in range(self.width))
        layout = f"auto_detect=false, header={header}, delim={_literal(self.separator)}, columns={{{columns}}}"
        return f"read_csv({self._arguments}, {layout})"

    def place(self, first: int, row: int) -> str:
        """Empty rows and line breaks within quotes set lines apart from rows, and DuckDB numbers neither."""
        if first + row < _ROWS_WORTH_RECOUNTING and self.path.suffix.lower() != ".zst":
            with open_text(self.path) as text, contextlib.suppress(csv.Error):
                lines = csv.reader(itertools.islice(text, self.options.skip_rows, None), delimiter=self.separator)
                if next(itertools.islice(filter(any, lines), first + row + 1, None), None):
                    return f"line {self.options.skip_rows + lines.line_num} of {self.name}"
        return f"data row {first + row + 1} of {self.name}"

    def explain(self, names: list[str], error: Exception) -> ValueError:
        """What is really wrong, from the reader's or the header's complaint and a look at the first lines."""
        message = str(error)
        with open_text(self.path) as text:
            lines = text.read(1 << 16).split("\n")
        if not "".join(lines).strip():
            return ValueError("the file is empty")
        if "\0" in lines[0] or "not utf-8 encoded" in message or "Invalid unicode" in message:
            likely = "utf-16" if "\0" in lines[0] else "cp1252"
            return ValueError(f"the text is not UTF-8: {remedy(f'--encoding, such as --encoding {likely}')}")
        headers = [i for i, line in enumerate(lines[:100]) if all(_folded(name) in _folded(line) for name in names)]
        if headers and headers[0] > self.options.skip_rows:
            return ValueError(f"the header seems to be on line {headers[0] + 1}: {remedy(f'--skip-rows {headers[0]}')}")
        if type(error) is ValueError:
            return error
        line = re.search(r"Error on Line: (\d+)", message)
        where = f"line {line[1]}" if line else "a line"
        if counts := re.search(r"Expected Number of Columns: (\d+) Found: (\d+)", message):
            expected, found = map(int, counts.groups())
            comparison = "more cells than" if found > expected else f"only {found} of"
            return ValueError(f"{where} has {comparison} the header's {expected} columns")
        if "unterminated quote" in message:
            return ValueError(f"{where} has a quote that is not closed, or text after a closing quote")
        if "invalid state" in message or "Error when sniffing" in message:
            return ValueError("cannot split it into rows: it mixes kinds of line end (CRLF, LF), or has a stray quote")
        return ValueError(f"cannot read it as CSV: {' '.join(message.split('Possible')[0].split())[:300]}")


def _position(name: str, header: list[str]) -> int:
    """The column of this name, or failing that, the one that differs only in case or spaces."""
    for same in (str.strip, _folded):
        found = [i for i, cell in enumerate(header) if same(cell) == same(name)]
        if len(found) > 1:
            raise ValueError(f"more than one column is named {name!r}")
        if found:
            return found[0]
    raise unknown_column(name, header)


def _query(file: _File, wanted: Wanted) -> tuple[str, list[str]]:
    """SQL for the wanted columns, and its own: `text0`, `text1` and so on, and `parsed0` where DuckDB can parse."""
    first, *sample = file.head() or [()]
    header, outputs, parsers = [(cell or "").strip() for cell in first], {}, []
    for i, name in enumerate(wanted.names):
        position = _position(name, header)
        text, parsed = f"c{position}", f"parsed{i}"
        if wanted.only_key(name):
            outputs[f"text{i}"] = text
        elif name == wanted.x and file.options.date_format:
            parsers.append(f"try_strptime(trim({text}), {_literal(file.options.date_format)}) AS {parsed}")
            outputs |= {parsed: parsed, f"text{i}": f"CASE WHEN {parsed} IS NULL THEN {text} END"}
        elif not file.options.decimal and shows_decimals([r[position] for r in sample]):
            # Only a short cut: what it cannot parse exactly still arrives as text.
            parsers.append(f"try_cast({text} AS DOUBLE) AS {parsed}")
            outputs |= {
                parsed: parsed,
                f"text{i}": f"CASE WHEN abs({parsed}) < {EXACT_BELOW} THEN NULL ELSE {text} END",
            }
        else:
            outputs[f"text{i}"] = text
    filled = f"coalesce({', '.join(f'c{i}' for i in range(file.width))}) IS NOT NULL"  # Spreadsheets save ",,,".
    rows = f"SELECT {', '.join(['*', *parsers])} FROM {file.rows(header=True)} WHERE {filled}"
    return f"SELECT {', '.join(f'{sql} AS {name}' for name, sql in outputs.items())} FROM ({rows})", list(outputs)


class CsvReader:
    """Reads any number of files on one connection, opened when first needed."""

    def __init__(self, request: Request, options: CsvOptions, threads: int) -> None:
        self._request, self._wanted, self._options, self._threads = request, Wanted.of(request), options, threads
        self._database: Any = None

    def close(self) -> None:
        if self._database:
            self._database.close()

    def _connected(self, duckdb: Any) -> Any:
        if not self._database:
            settings = {"autoinstall_known_extensions": False, "enable_external_file_cache": False}
            self._database = duckdb.connect(config={**settings, "threads": min(self._threads, 8)})
            self._database.execute("SET TimeZone = 'UTC'; SET enable_progress_bar = false").fetchall()
        return self._database

    def _tables(self, file: _File, duckdb: Any) -> Iterator[tuple[int, Any]]:
        try:
            query, outputs = _query(file, self._wanted)
            with contextlib.closing(file.database.sql(query).to_arrow_reader(_PIECE_ROWS)) as reader:
                yield from rebatched(reader, reader.schema, outputs, self._wanted.batch_rows)
        except (duckdb.Error, OSError, ValueError) as error:
            raise file.explain(self._wanted.names, error) from None

    def batches(self, path: Path, name: str) -> Iterator[Batch]:
        duckdb, wanted = require("duckdb", "reading CSV"), self._wanted
        file = _File(self._connected(duckdb), path, name, self._options)
        readers = {
            n: Cells(n not in wanted.numbers, self._options.decimal) for n in wanted.names if not wanted.only_key(n)
        }

        @contextlib.contextmanager
        def naming_cell(column: str) -> Iterator[None]:
            try:
                yield
            except BadCell as bad:
                raise ValueError(f"{file.place(0, bad.args[0])}, column {column!r}: {bad.args[1]}") from None

        for first, table in self._tables(file, duckdb):
            found, values = dict(zip(table.column_names, table.columns)), {}
            for column, reader in readers.items():
                i = wanted.names.index(column)
                with naming_cell(column):
                    values[column] = reader.values(found[f"text{i}"], found.get(f"parsed{i}"))
            keys = {key: found[f"text{i}"] for i, key in enumerate(wanted.names) if key not in values}
            load, done = functools.partial(self._loaded, values, keys), min((first + len(table)) * file.row_share, 1)
            yield Batch(load, len(table), functools.partial(file.place, first), done=done)
        for column, reader in readers.items():
            with naming_cell(column):
                reader.finish()

    def _loaded(self, values: dict[str, Any], keys: dict[str, Any]) -> Loaded:
        return Loaded(self._request._replace(data={name: as_keys(cells) for name, cells in keys.items()} | values))
