"""The files that `fastols fit` reads. Those that can be read only once, such as standard input, are copied first."""

import contextlib
import io
import shutil
import sys
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path

from .._sources.files.paths import File, expand

_STANDARD_INPUT = File("-", "standard input", 0, is_regular=False)


def files_named(names: Sequence[str]) -> list[File]:
    """As `expand`, where "-" stands for standard input."""
    paths = [name for name in names if name != "-"]
    files = expand(paths) if paths else []
    if "-" in names:
        before = names[: names.index("-")]
        files.insert(len(expand(before)) if before else 0, _STANDARD_INPUT)
    return files


def locations(files: Sequence[File]) -> Iterator[str | int]:
    """Paths, and the descriptor of standard input: it may be a redirected file."""
    for file in files:
        with contextlib.suppress(io.UnsupportedOperation):
            yield sys.stdin.fileno() if file is _STANDARD_INPUT else file.path


def _copied(file: File, stem: Path) -> File:
    copy = stem.with_suffix(Path(file.path).suffix)  # The ending says its format.
    with contextlib.ExitStack() as opened:
        pipe = sys.stdin.buffer if file is _STANDARD_INPUT else opened.enter_context(open(file.path, "rb"))
        shutil.copyfileobj(pipe, opened.enter_context(copy.open("wb")))
    return File(str(copy), file.name, copy.stat().st_size)


@contextlib.contextmanager
def rereadable(files: Sequence[File]) -> Iterator[list[File]]:
    """The files, with a copy in place of each pipe for as long as the block lasts."""
    with tempfile.TemporaryDirectory(prefix="fastols-") as folder:
        yield [file if file.is_regular else _copied(file, Path(folder, str(i))) for i, file in enumerate(files)]
