"""Paths, globs and folders to a list of files, in which each file stands once."""

import errno
import functools
import glob
import os
import re
import stat
import urllib.parse
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, Literal, NamedTuple

Format = Literal["parquet", "arrow", "csv"]

_PARQUET = re.compile(r"\.(parquet(\.(gzip|gz|snappy|zstd))?|parq|pq)$")  # A codec is that within the file.
_ARROW = (".arrow", ".arrows", ".feather", ".ipc")
_OTHER_FORMATS = re.compile(r"\.(xlsx?|ods|jsonl?|ndjson|orc|avro|zip|bz2|xz|zst|tar(\.gz)?|tgz)$")
_HIDDEN = re.compile(r"\..*|_[^=]*")  # Files and folders. _id=7 is a partition.
_DOCUMENT = re.compile(r"(readme|licen[cs]e)(\.(txt|rst|html|pdf))?|.*\.md", re.IGNORECASE)
_LEFT_BY_TOOLS = re.compile(r"~\$.*|.*(~|\.bak|\.crc)|thumbs\.db|desktop\.ini", re.IGNORECASE)
_NOT_SPANNED = re.compile(r"\..*|_temporary")  # By **. Spark keeps the rows of unfinished tasks in _temporary.
_MARKER = re.compile(r"_[^.]*")  # Such as _SUCCESS and _metadata.
_TABLE_LOGS = {"_delta_log": "Delta Lake", ".hoodie": "Hudi"}


class File(NamedTuple):
    path: str
    name: str  # For messages: `path` may be a copy.
    size: int
    is_regular: bool = True
    partition: dict[str, str] = {}  # From the key=value folders that it lies in.

    @property
    def format(self) -> Format:
        path = self.path.lower()
        return "parquet" if _PARQUET.search(path) else "arrow" if path.endswith(_ARROW) else "csv"

    @property
    def is_gzipped(self) -> bool:
        return self.path.lower().endswith(".gz")


def _natural(path: str) -> list[Any]:
    """part-2 comes before part-10. The order is the same whichever slash separates the folders."""
    path = path.replace(os.sep, "/")
    return [[int(part) if i % 2 else part for i, part in enumerate(re.split(r"([0-9]+)", path))], path]


def _partition(path: str) -> dict[str, str]:
    return _partition_of_folder(os.path.abspath(os.path.dirname(path)))


@functools.lru_cache(16)
def _partition_of_folder(folder: str) -> dict[str, str]:
    pairs = (name.split("=", 1) for name in folder.split(os.sep) if "=" in name)
    return {urllib.parse.unquote(key): urllib.parse.unquote(value) for key, value in pairs}


def _identity(path: str, status: os.stat_result) -> tuple[Any, ...]:
    """What every way to one file has in common. Equal files of two partitions may be hard links, but are two."""
    if not status.st_ino:
        return (os.path.realpath(path),)
    partition = _partition(os.path.realpath(path)) if status.st_nlink > 1 and stat.S_ISREG(status.st_mode) else {}
    return status.st_dev, status.st_ino, *partition.items()


def _folders(top: str, skipped: re.Pattern[str]) -> Iterator[tuple[str, list[os.DirEntry[str]]]]:
    """The folder and all below it, each with its entries, and each once. Links come last, so true names win."""
    seen = set()
    waiting, links = [top], list[str]()
    while waiting or links:
        folder = (waiting or links).pop()
        identity = _identity(folder, os.stat(folder or os.curdir))
        if identity in seen:
            continue
        seen.add(identity)
        entries = sorted(os.scandir(folder or os.curdir), key=lambda entry: entry.name, reverse=True)
        yield folder, entries
        for entry in entries:
            if entry.is_dir() and not skipped.fullmatch(entry.name):
                (links if entry.is_symlink() else waiting).append(os.path.join(folder, entry.name))


def _is_data(name: str) -> bool:
    return not any(kind.fullmatch(name) for kind in (_HIDDEN, _DOCUMENT, _LEFT_BY_TOOLS))


def _files_in(top: str) -> Iterator[str]:
    for folder, entries in _folders(top, _HIDDEN):
        for entry in entries:
            if entry.name in _TABLE_LOGS:
                raise ValueError(
                    f"{folder} is a {_TABLE_LOGS[entry.name]} table, whose files may hold rows that were deleted: "
                    "open it with its own library, and pass a PyArrow Dataset or a LazyFrame"
                )
            if not entry.is_dir() and _is_data(entry.name):
                yield os.path.join(folder, entry.name)


def _matches(pattern: str) -> Iterator[str]:
    """As a recursive `glob.glob`, which would follow links that lead in a circle."""
    parts = re.split(r"(?<![^/\\])\*\*(?:[/\\]|$)", pattern, maxsplit=1)
    if len(parts) == 1:
        yield from glob.glob(pattern)
        return
    above, below = parts
    for top in glob.glob(above) if above else [""]:
        for folder, _ in _folders(top, _NOT_SPANNED):
            found = _matches(os.path.join(glob.escape(folder), below or "*"))
            yield from (path for path in found if below or not os.path.isdir(path))


def _found(pattern: str) -> list[tuple[str, os.stat_result]]:
    """A path that exists is taken literally; any other is a glob. Either must lead to some file."""
    paths: Iterable[str] = [pattern]
    if not os.path.lexists(pattern):
        paths = (path for path in _matches(pattern) if not _MARKER.fullmatch(os.path.basename(path)))
    found = []
    for path in paths:
        status = os.stat(path)
        found += (
            [(file, os.stat(file)) for file in _files_in(path)] if stat.S_ISDIR(status.st_mode) else [(path, status)]
        )
    if not found and "://" in pattern:
        raise FileNotFoundError(errno.ENOENT, "Not a local path: download it, or pass a PyArrow Dataset", pattern)
    if not found:
        reason = "No file matches" if glob.escape(pattern) != pattern else "No such file"
        raise FileNotFoundError(errno.ENOENT, "No file in this folder" if os.path.isdir(pattern) else reason, pattern)
    return sorted(found, key=lambda pair: _natural(pair[0]))


def expand(patterns: Sequence[str | os.PathLike[str]]) -> list[File]:
    """The files, in the order of the patterns. One that is reached again keeps its first place."""
    if not patterns:
        raise ValueError("the list of files is empty")
    files: dict[tuple[Any, ...], File] = {}
    for pattern in patterns:
        for path, status in _found(os.path.expanduser(os.fsdecode(pattern))):
            if ending := _OTHER_FORMATS.search(path.lower()):
                raise ValueError(f"{path}: cannot read {ending[0]} files: save it as Parquet, CSV or Arrow")
            identity = _identity(path, status)
            file = File(path, path, status.st_size, stat.S_ISREG(status.st_mode), _partition(path))
            if identity not in files or len(file.partition) > len(files[identity].partition):
                files[identity] = file
    return list(files.values())
