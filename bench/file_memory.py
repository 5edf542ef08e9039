"""python -m bench.file_memory [ROWS...]: the whole process's peak memory as files grow, as Markdown.

At the default sizes, 10M and 100M rows, the largest file takes 4 GB of the temporary folder while it is read.
"""

import subprocess
import sys
import tempfile
from pathlib import Path

import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet as pq

from .groups import table_of

_PIECE = 1_000_000
# getrusage would count the parent's memory too, since its peak is inherited.
_CHILD = """
import re, sys, fastols
fit = fastols.fit("x", "y", data=sys.argv[1], by="key")
print(fit.n.sum(), re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1])
"""
_WRITERS = {
    "Parquet": ("rows.parquet", pq.ParquetWriter, {}),
    "Parquet, 64M-row groups": ("rows.parquet", pq.ParquetWriter, {"row_group_size": 1 << 26}),
    "Arrow": ("rows.arrow", pa.ipc.new_file, {}),
    "CSV": ("rows.csv", pyarrow.csv.CSVWriter, {}),
}


def peak_megabytes(kind, rows):
    (name, writer_class, options), piece = _WRITERS[kind], table_of("shuffled", 2000, min(rows, _PIECE)).to_arrow()
    table = pa.concat_tables([piece] * (rows // len(piece)))
    with tempfile.TemporaryDirectory() as folder:
        path = str(Path(folder, name))
        with writer_class(path, table.schema) as writer:
            writer.write_table(table, **options)
        count, kilobytes = map(int, subprocess.check_output([sys.executable, "-c", _CHILD, path]).split())
    assert count == len(table)
    return kilobytes * 1024 / 1e6


def main():
    sizes = [int(float(size)) for size in sys.argv[1:]] or [10**7, 10**8]
    print("| file, 2,000 keys |", " | ".join(f"{rows:,} rows" for rows in sizes), "|\n|---|" + "--:|" * len(sizes))
    for kind in _WRITERS:
        peak_megabytes(kind, 10_000)  # Compiling takes memory of its own, once.
        print(f"| {kind} |", " | ".join(f"{peak_megabytes(kind, rows):.0f} MB" for rows in sizes), "|", flush=True)


if __name__ == "__main__":
    main()
