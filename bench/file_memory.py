"""python -m bench.file_memory [ROWS...]: the whole process's peak memory as files grow, as Markdown.

At the default sizes, 10M and 100M rows, the largest file takes 4 GB of the temporary folder while it is read.
"""

import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet as pq

from .groups import table_of

_PIECE = 1_000_000
# getrusage would count the parent's memory too, since its peak is inherited.
_CHILD = """
import re, sys, fastols
path, series, threads = sys.argv[1], int(sys.argv[2]), int(sys.argv[3]) or None
y = [f"y{i}" for i in range(series)] or "y"
fit = fastols.fit("x", y, data=path, by=None if series else "key", threads=threads)
print(fit.n.sum() // max(series, 1), re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1])
"""
_WRITERS = {
    "Parquet": ("rows.parquet", pq.ParquetWriter, {}),
    "Parquet, 64M-row groups": ("rows.parquet", pq.ParquetWriter, {"row_group_size": 1 << 26}),
    "Arrow": ("rows.arrow", pa.ipc.new_file, {}),
    "CSV": ("rows.csv", pyarrow.csv.CSVWriter, {}),
}


def peak_megabytes(kind, table, series=0, threads=0):
    """Of a fit by key, or with `series`, of that many y columns."""
    name, writer_class, options = _WRITERS[kind]
    with tempfile.TemporaryDirectory() as folder:
        path = str(Path(folder, name))
        with writer_class(path, table.schema) as writer:
            writer.write_table(table, **options)
        command = [sys.executable, "-c", _CHILD, path, str(series), str(threads)]
        count, kilobytes = map(int, subprocess.check_output(command).split())
    assert count == len(table)
    return kilobytes * 1024 / 1e6


def long_table(rows, kind="shuffled", keys=2000):
    piece = table_of(kind, keys, min(rows, _PIECE)).to_arrow()
    return pa.concat_tables([piece] * (rows // len(piece)))


def wide_table(rows, columns):
    values = np.random.default_rng(0).normal(size=rows + columns)
    return pa.table({"x": values[:rows], **{f"y{i}": values[i + 1 :][:rows] for i in range(columns)}})


def main():
    sizes = [int(float(size)) for size in sys.argv[1:]] or [10**7, 10**8]
    headings = [*(f"{rows:,} rows" for rows in sizes), "the last on 16 threads", "the last with 100,000 text keys"]
    print("| file, 2,000 keys |", " | ".join(headings), "|\n|---|" + "--:|" * len(headings))
    for kind in _WRITERS:
        peak_megabytes(kind, long_table(10_000))  # Compiling takes memory of its own, once.
        peaks = [peak_megabytes(kind, long_table(rows)) for rows in sizes]
        peaks.append(peak_megabytes(kind, long_table(sizes[-1]), threads=16))
        peaks.append(peak_megabytes(kind, long_table(sizes[-1], "text", 100_000)))
        print(f"| {kind} |", " | ".join(f"{peak:.0f} MB" for peak in peaks), "|", flush=True)
    print("\n| wide file | 1,000 y columns | 1 of 10,000 columns, 400 rows |\n|---|--:|--:|")
    for kind, rows in [("Parquet", 150_000), ("CSV", 20_000)]:
        peak_megabytes(kind, wide_table(100, 10), series=10)
        many = peak_megabytes(kind, wide_table(rows, 1000), series=1000)
        print(f"| {kind} | {many:.0f} MB | {peak_megabytes(kind, wide_table(400, 10_000), series=1):.0f} MB |")


if __name__ == "__main__":
    main()
