"""CSV files in batches: DuckDB splits the rows into cells, and `csv_cells` says what they mean."""

import contextlib
import functools
from collections.abc import Generator, Iterator
from pathlib import Path
from typing import Any

from ..._columns.request import Request
from ..._extras import require
from ..streams.batches import Batch, Wanted, pyarrow, rebatched
from ..streams.duckdb_rows import fetching
from .csv_cells import EXACT_BELOW, BadCell, Cells, CsvOptions, as_keys, largest, shows_decimals
from .csv_file import CsvFile, position, sql_text

_BATCH_TEXT_BYTES = 24 << 20  # Tidying keys copies them, and several batches are in flight at once.
_MOST_THREADS = 4  # Each of DuckDB's holds its own buffers.
_MEMORY_BYTES = 50_000_000  # DuckDB keeps the buffers that it has finished with, until it reaches its limit.
_BYTES_PER_THREAD = 30_000_000
_BYTES_PER_COLUMN = 500_000  # Wide files need more, for a vector of each column on each thread.
Table = dict[str, Any]
Tables = Generator[Table, None, None]


def _reader_errors() -> tuple[type[Exception], ...]:
    return require("duckdb", "reading CSV").Error, OSError, ValueError  # The last two come by way of Arrow.


class _Scan:
    """The wanted columns of one file. The i-th arrives as `text{i}`, as `parsed{i}`, or as both.

    DuckDB parses dates in a given format, and columns whose first rows show decimals. That is only a short cut: any
    cell that it cannot parse exactly arrives as text.
    """

    def __init__(self, file: CsvFile, wanted: Wanted, threads: int) -> None:
        first, *sample = file.head() or [()]
        header = [(cell or "").strip() for cell in first]
        positions = [position(name, header) for name in wanted.names]
        row_bytes = sum(len(row[at] or "") for row in sample for at in positions) // max(len(sample), 1)
        self._file, self._rows = file, max(min(wanted.batch_rows, _BATCH_TEXT_BYTES // (row_bytes + 1)), 1)
        memory = _MEMORY_BYTES + threads * _BYTES_PER_THREAD + file.width * _BYTES_PER_COLUMN
        file.database.execute(f"SET memory_limit = '{memory}B'").fetchall()
        self._outputs: dict[str, str] = {}
        self._leftovers: dict[str, str] = {}
        self._floats: dict[str, int] = {}  # With their positions in the file.
        for i, (name, at) in enumerate(zip(wanted.names, positions)):
            text, parsed, date_format = f"c{at}", f"parsed{i}", file.options.date_format
            if name == wanted.x and date_format:
                self._outputs[parsed] = f"try_strptime(trim({text}), {sql_text(date_format)})"
                # Whatever the format, DuckDB takes "infinity" and "epoch". For %Y, it takes "24" as the year 24.
                is_date = f"year({parsed}) >= 100 AND {text} NOT ILIKE '%epoch%'"
                self._leftovers[f"text{i}"] = f"CASE WHEN {is_date} THEN NULL ELSE {text} END"
            elif not (wanted.only_key(name) or file.options.decimal) and shows_decimals([row[at] for row in sample]):
                self._outputs[parsed] = f"try_cast({text} AS DOUBLE)"
                self._leftovers[f"text{i}"] = f"CASE WHEN abs({parsed}) < {EXACT_BELOW} THEN NULL ELSE {text} END"
                self._floats[parsed] = at
            else:
                self._outputs[f"text{i}"] = f"nullif({text}, '')"
        self._starts_plain = not file.options.date_format and all(
            (row[at] or "")[-1:].isdigit() for row in sample for at in self._floats.values()
        )

    def _read(self, query: str, names: list[str]) -> Tables:
        database = self._file.database
        with fetching(database.sql(query), database.interrupt) as (schema, pieces):
            for _, table in rebatched(pieces, schema, names, self._rows, steady=False):
                yield dict(zip(names, table.columns))

    def _has_gaps(self, table: Table) -> bool:
        """Whether it may hold an empty row, or a cell that should have arrived as text."""
        return all(column.null_count for column in table.values()) or any(
            table[name].null_count or largest(table[name]) >= EXACT_BELOW for name in self._floats
        )

    def tables(self) -> Tables:
        """Looking out for leftovers and empty rows takes a quarter longer, so it starts at the first sign of one."""
        file, names, done = self._file, list(self._outputs), 0
        outputs = ", ".join(f"{sql} AS {name}" for name, sql in self._outputs.items())
        if self._starts_plain:
            plain = self._read(f"SELECT {outputs} FROM {file.rows(True, self._floats.values())}", names)
            # An error is such a sign too. Unless it is about a cell that isn't a number, it will come up again.
            with contextlib.closing(plain), contextlib.suppress(*_reader_errors()):
                for table in plain:
                    if self._has_gaps(table):
                        break
                    done += len(table[names[0]])
                    yield table
                else:
                    return
        cells = ", ".join(f"nullif(c{i}, '')" for i in range(file.width))
        filled = f"coalesce({cells}) IS NOT NULL"  # Spreadsheets save ",,,".
        chosen = ", ".join([*names, *(f"{sql} AS {name}" for name, sql in self._leftovers.items())])
        query = f"SELECT {chosen} FROM (SELECT *, {outputs} FROM {file.rows(True)} WHERE {filled})"
        for table in self._read(query, [*names, *self._leftovers]):
            if done:
                done -= len(table[names[0]])  # Both reads cut the same tables. SQL's OFFSET would use one thread.
            else:
                yield table


@contextlib.contextmanager
def _naming_cell(file: CsvFile, column: str) -> Iterator[None]:
    try:
        yield
    except BadCell as bad:
        raise ValueError(f"{file.place(0, bad.args[0])}, column {column!r}: {bad.args[1]}") from None


class CsvReader:
    """Reads any number of files on one connection, opened when first needed."""

    def __init__(self, request: Request, options: CsvOptions, threads: int) -> None:
        self._request, self._wanted, self._options = request, Wanted.of(request), options
        self._threads = min(threads, _MOST_THREADS)
        self._database: Any = None

    def close(self) -> None:
        if self._database:
            self._database.close()

    def _connected(self) -> Any:
        if not self._database:
            pyarrow()  # DuckDB needs it too, but would not say what installs it.
            settings = {"autoinstall_known_extensions": False, "enable_external_file_cache": False}
            self._database = require("duckdb", "reading CSV").connect(
                config={**settings, "threads": self._threads, "temp_directory": ""}
            )
            zone = ["TimeZone = 'UTC'"] if self._options.date_format else []
            for setting in ("enable_progress_bar = false", *zone):
                self._database.execute(f"SET {setting}").fetchall()
        return self._database

    def _tables(self, file: CsvFile) -> Tables:
        try:
            yield from _Scan(file, self._wanted, self._threads).tables()
        except _reader_errors() as error:
            raise file.explain(self._wanted.names, error) from None

    def batches(self, path: Path, name: str) -> Iterator[Batch]:
        file, wanted, first = CsvFile(self._connected(), path, name, self._options), self._wanted, 0
        readers = {
            n: Cells(n not in wanted.numbers, self._options.decimal) for n in wanted.names if not wanted.only_key(n)
        }
        with file.checking_gzip(), contextlib.closing(self._tables(file)) as tables:
            for table in tables:
                values, keys = {}, {}
                for i, column in enumerate(wanted.names):
                    if column in readers:
                        with _naming_cell(file, column):
                            values[column] = readers[column].values(table.get(f"text{i}"), table.get(f"parsed{i}"))
                    else:
                        keys[column] = table[f"text{i}"]
                rows, place = len(values[wanted.x]), functools.partial(file.place, first)
                first += rows
                yield Batch(
                    functools.partial(self._loaded, values, keys), rows, place, done=min(first * file.row_share, 1)
                )
        for column, reader in readers.items():
            with _naming_cell(file, column):
                reader.finish()

    def _loaded(self, values: Table, keys: Table) -> Request:
        return self._request._replace(data={name: as_keys(cells) for name, cells in keys.items()} | values)
