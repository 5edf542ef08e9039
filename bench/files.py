"""Files, from the page cache to the fits."""

import atexit
import functools
import tempfile
from pathlib import Path

import duckdb
import polars as pl
import pyarrow.parquet as pq

import fastols

from .groups import duckdb_query, polars_groups, table_of
from .table import OURS, read, workload

WRITERS = {
    "rows.parquet": lambda frame, path: pq.write_table(frame.to_arrow(), path),
    "zstd.parquet": pl.DataFrame.write_parquet,
    "rows.csv": pl.DataFrame.write_csv,
    "rows.arrow": pl.DataFrame.write_ipc,
}
SCANNERS = {".parquet": pl.scan_parquet, ".csv": pl.scan_csv, ".arrow": pl.scan_ipc}


@functools.cache
def _folder():
    folder = tempfile.TemporaryDirectory()
    atexit.register(folder.cleanup)
    return Path(folder.name)


def from_file(rows, file, kind="shuffled", groups=2000):
    path = _folder() / file
    WRITERS[file](table_of(kind, groups, rows(8_000_000)), path)
    calls = {
        OURS: lambda: read(fastols.fit("x", "y", data=path, by="key")),
        "Polars": lambda: polars_groups(SCANNERS[path.suffix](path), ["key"]).collect(engine="streaming"),
    }
    if path.suffix != ".arrow":
        database = duckdb.connect()
        calls["DuckDB"] = lambda: database.sql(duckdb_query(f"'{path}'", ["key"])).pl()
    return calls


def from_small_files(rows, file, count):
    folder = Path(tempfile.mkdtemp(dir=_folder()))
    for number, part in enumerate(table_of("shuffled", 2000, rows(count * 2000)).iter_slices(2000)):
        WRITERS[file](part, folder / f"{number}-{file}")
    scan = SCANNERS[Path(file).suffix]
    return {
        OURS: lambda: read(fastols.fit("x", "y", data=folder, by="key")),
        "Polars": lambda: polars_groups(scan(folder / "*"), ["key"]).collect(engine="streaming"),
    }


workload("Parquet file, 8M rows, 2,000 keys", 2, from_file, file="rows.parquet")
workload("Parquet file, Zstandard in small row groups", None, from_file, file="zstd.parquet")
workload("Parquet file, 6,000 string keys", None, from_file, file="rows.parquet", kind="text", groups=6000)
workload("Parquet file, 100,000 string keys", 2, from_file, file="rows.parquet", kind="text", groups=100_000)
workload("Parquet file, 1M int keys", 2, from_file, file="rows.parquet", groups=10**6)
workload("1,000 Parquet files of 2,000 rows", 0.5, from_small_files, file="rows.parquet", count=1000)
workload("Arrow file, 8M rows, 2,000 keys", None, from_file, file="rows.arrow")
workload("CSV file, 8M rows, 2,000 keys", 0.75, from_file, file="rows.csv")
workload("200 CSV files of 2,000 rows", 0.6, from_small_files, file="rows.csv", count=200)
