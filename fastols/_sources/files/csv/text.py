"""A CSV file's text as UTF-8, in blocks of whole rows. Lines are counted only when a message needs one."""

import contextlib
import gzip
import io
import itertools
import re
import zlib
from collections.abc import Iterator
from typing import Any, BinaryIO, NamedTuple

from ...._wording import option
from ..paths import File
from .dialect import Dialect, count_lines, line_start
from .options import CsvOptions

LONGEST_ROW = 64 << 20
UNIT_SEPARATOR = "\x1f"  # It stands in for a separator outside ASCII, which PyArrow cannot split at.
_LINE_END = re.compile(rb"\r\n?|\n")
_STEP_BYTES = 1 << 22
_TAIL_BYTES = 1 << 12
_SHOWN_CHARACTERS = 80


class Block(NamedTuple):
    """Whole rows, each with its line end. Cutting them out of `buffer` would take a tenth as long as parsing them."""

    buffer: bytes
    length: int
    offset: int  # In the file's text.
    tidy_quotes: bool  # Whether every quote stands right beside a separator.
    is_last: bool

    @property
    def text(self) -> bytes:
        return self.buffer[: self.length]


class Reader:
    """A file's text, from its start."""

    def __init__(self, stored: BinaryIO, is_gzipped: bool, options: CsvOptions) -> None:
        self.ended = False
        self._stored = stored
        self._stream: Any = gzip.GzipFile(fileobj=stored) if is_gzipped else stored
        self._wide_separator = options.separator if has_wide_separator(options) else None
        if options.encoding or self._wide_separator:
            self._stream = io.TextIOWrapper(self._stream, options.encoding or "utf-8", newline="")

    def position(self) -> int:
        """In the file as it is stored."""
        return self._stored.tell()

    def extended(self, text: bytes, size: int) -> bytes:
        """The text that was read last, and at least `size` more bytes unless the file has `ended`."""
        if text and self._stream is self._stored and len(text) < size:  # Reading it again spares copying the rest.
            self._stored.seek(-len(text), io.SEEK_CUR)
            return self.extended(b"", len(text) + size)
        more = self._stream.read(size)
        self.ended = len(more) < size
        if isinstance(more, str):
            more = (more.replace(self._wide_separator, UNIT_SEPARATOR) if self._wide_separator else more).encode()
        return text + more


def shown(line: bytes) -> str:
    text = (line[: 4 * _SHOWN_CHARACTERS].decode(errors="replace").splitlines() or [""])[0]
    return repr(text[:_SHOWN_CHARACTERS]) + "..." * (len(text) > _SHOWN_CHARACTERS)


def has_wide_separator(options: CsvOptions) -> bool:
    return not (options.separator or "").isascii()


class CsvText:
    def __init__(self, file: File, options: CsvOptions) -> None:
        self.file = file
        self.options = options

    @contextlib.contextmanager
    def opened(self) -> Iterator[Reader]:
        try:
            with open(self.file.path, "rb") as stored:
                yield Reader(stored, self.file.is_gzipped, self.options)
        except (EOFError, gzip.BadGzipFile, zlib.error) as damage:
            raise ValueError(f"the gzip file is damaged: {damage}") from None
        except UnicodeError as error:
            raise ValueError(f"the text is not {self.options.encoding or 'UTF-8'}: {error}") from None

    def blocks(self, reader: Reader, text: bytes, offset: int, dialect: Dialect, size: int) -> Iterator[Block]:
        """The rows from `offset` on, of which `text` has been read already. There is at least one block."""
        footer = self.options.skip_footer or 0
        while True:
            if not reader.ended and len(text) < 2 * size:
                text = reader.extended(text, size)
            if reader.ended and len(text) < 2 * size:
                break
            # The footer and one more line are held back, so that the last block has the last row.
            stop = _without_last_lines(text, footer + 1, dialect)
            if len(text) >= 2 * size:
                stop = min(stop, line_start(text, size) or stop)
            end, tidy_quotes = dialect.whole_rows(text, stop)
            if end < stop and not dialect.has_open_quote(text[end:stop]):
                raise self._unsound_quotes(text, offset, end)
            if end:
                yield Block(text, end, offset, tidy_quotes, False)
                text = text[end:]
                offset += end
            elif len(text) > LONGEST_ROW:
                line = self.line_at(offset)
                raise ValueError(f"line {line} has a quote that is not closed, or starts a row of over 64 MB")
            else:
                size = max(size, len(text))
        stop = _without_last_lines(text, footer, dialect)
        text = text[:stop] if text.endswith((b"\n", b"\r"), 0, stop) else text[:stop] + b"\n"
        end, tidy_quotes = dialect.whole_rows(text, len(text))
        if end < len(text):
            raise self._unsound_quotes(text, offset, end)
        yield Block(text, end, offset, tidy_quotes, True)

    def _unsound_quotes(self, text: bytes, offset: int, start: int) -> ValueError:
        line = self.line_at(offset + start)
        return ValueError(
            f"line {line} has a quote that is not closed, or text after a closing quote: {shown(text[start:])}"
        )

    def _skip(self, reader: Reader, offset: int) -> tuple[int, bytes]:
        """Read up to the offset. Returns the number of its line, and any text that was read beyond it."""
        line = 1
        text = b""
        last_byte = b""
        while offset and (text := reader.extended(b"", min(offset, _STEP_BYTES))):
            passed, text = text[:offset], text[offset:]
            line += count_lines(last_byte + passed) - count_lines(last_byte)
            last_byte = passed[-1:]
            offset -= len(passed)
        return line, text

    def line_at(self, offset: int) -> int:
        with self.opened() as reader:
            return self._skip(reader, offset)[0]

    def place(self, dialect: Dialect, offset: int, length: int, row: int) -> str:
        """Words for a row of the block at `offset`, which is read again."""
        with self.opened() as reader:
            line, text = self._skip(reader, offset)
            text = reader.extended(text, length)[:length]
        start, _ = next(itertools.islice(dialect.rows(text), row, None), (0, b""))
        return f"line {line + count_lines(text[:start])} of {self.file.name}"

    def footer_option(self, lines: int) -> str:
        """The option that skips this many more lines at the end."""
        return option("skip_footer", (self.options.skip_footer or 0) + lines)


def _without_last_lines(text: bytes, count: int, dialect: Dialect) -> int:
    """Where the text ends without its last `count` lines. Blank lines after or before those go too."""
    end = _filled_end(text, len(text), dialect)
    for _ in range(min(count, end)):
        start = line_start(text, end)
        end = max(start - 1 - text.endswith(b"\r\n", 0, start), 0)
    end = _filled_end(text, end, dialect)
    if not end:
        return 0
    line_end = _LINE_END.search(text, end)
    return line_end.end() if line_end else len(text)


def _filled_end(text: bytes, end: int, dialect: Dialect) -> int:
    """Just after the last character before `end` that is no space, separator or line end."""
    blanks = b" \t\r\n\x1a" + dialect.separator.encode()
    while end:
        start = max(end - _TAIL_BYTES, 0)
        end = start + len(text[start:end].rstrip(blanks))
        if end > start:
            break
    return end
