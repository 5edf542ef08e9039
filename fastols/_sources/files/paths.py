"""Paths and globs to files, and each file to its reader."""

import contextlib
import errno
import glob
import os
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from ..._columns.request import Request
from ..streams.batches import Batch, Feed, naming
from .arrow_files import ipc_batches, parquet_batches
from .csv_cells import CsvOptions
from .csv_reader import CsvReader

_READERS = {
    **dict.fromkeys((".parquet", ".parq", ".pq"), parquet_batches),
    **dict.fromkeys((".arrow", ".arrows", ".feather", ".ipc"), ipc_batches),
}
_PARQUET_CODEC = re.compile(r"(?<=\.parquet)\.(gzip|gz|snappy|zstd)$")  # It names the compression within the file.
_OTHER_FORMATS = (".xlsx", ".xls", ".ods", ".json", ".jsonl", ".ndjson", ".orc", ".avro", ".zip", ".bz2", ".xz", ".zst")


class File(NamedTuple):
    path: Path
    name: str  # For messages: `path` may be a copy.

    @property
    def reader(self) -> Any:
        """None for CSV."""
        return _READERS.get(Path(_PARQUET_CODEC.sub("", self.path.name.lower())).suffix)

    @property
    def is_csv(self) -> bool:
        return self.reader is None


class FileSet(NamedTuple):
    """What `data` stands for when it names files. The command line makes its own, with options."""

    files: list[File]
    csv: CsvOptions = CsvOptions()
    needs_rows: bool = True


def names_files(data: object) -> bool:
    paths = data if isinstance(data, list | tuple) else [data]
    return isinstance(data, FileSet) or all(isinstance(path, str | os.PathLike) for path in paths)


def _natural(path: str) -> list[Any]:
    """part-2 comes before part-10."""
    return [[int(part) if i % 2 else part for i, part in enumerate(re.split(r"([0-9]+)", path))], path]


def expand(patterns: Sequence[str | os.PathLike[str]]) -> list[File]:
    """A path that exists is taken literally; any other is a glob, which must match something."""
    if not patterns:
        raise ValueError("the list of files is empty")
    paths = []
    for pattern in (os.path.expanduser(os.fsdecode(given)) for given in patterns):
        found = [pattern] if os.path.lexists(pattern) else sorted(glob.glob(pattern, recursive=True), key=_natural)
        if pattern.endswith("**"):
            found = [path for path in found if not os.path.isdir(path)]
        if not found:
            reason = "No file matches" if glob.escape(pattern) != pattern else "No such file"
            raise FileNotFoundError(errno.ENOENT, reason, pattern)
        paths += found
    for path in paths:
        if os.path.isdir(path):
            raise ValueError(
                f"{path} is a folder: name its files with a glob, such as {os.path.join(path, '*.parquet')}"
            )
        if (suffix := Path(path).suffix.lower()) in _OTHER_FORMATS:
            raise ValueError(f"{path}: cannot read {suffix} files: save it as Parquet, CSV or Arrow")
    return [File(Path(path), path) for path in paths]


class Files(Feed):
    name = "the files"

    def __init__(self, request: Request) -> None:
        data, self._request = request.data, request
        self._set = (
            data if isinstance(data, FileSet) else FileSet(expand(data if isinstance(data, list | tuple) else [data]))
        )
        for file in self._set.files:
            if file.path.exists() and not file.path.is_file():
                raise ValueError(f"{file.name} is not a regular file: save it first, or pass a stream")
        self._sizes = [file.path.stat().st_size for file in self._set.files]
        self.size, self.typed_keys = sum(self._sizes), any(file.is_csv for file in self._set.files)

    def batches(self, threads: int) -> Iterator[Batch]:
        files, before, rows = self._set.files, 0, 0
        with contextlib.closing(CsvReader(self._request, self._set.csv, threads)) as csv:
            for file, size in zip(files, self._sizes):
                reader = file.reader
                batches = reader(file.path, self._request, threads) if reader else csv.batches(file.path, file.name)
                with naming(file.name):
                    for batch in batches:
                        rows += batch.rows
                        yield batch._replace(file=file.name, done=before + batch.done * size)
                before += size
        if not rows and self.typed_keys and self._set.needs_rows:
            raise ValueError(
                f"{files[0].name} has a header but no rows" + (", nor has any other file" * (len(files) > 1))
            )
