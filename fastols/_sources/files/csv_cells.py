"""The text in a CSV column as numbers, dates or keys. What could be misread is refused."""

import decimal
import re
import unicodedata
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from ..._columns.labels import objects
from ..._wording import terms
from ..streams.batches import pyarrow

EXACT_BELOW = 2**53  # From here on, a float64 cannot hold every integer.
_MISSING = ("", "na", "n/a", "#n/a", "nan", "null")
_INTEGER = r"^[-+]?[0-9]+$"
_NUMBER = r"(?i)^[-+]?(([0-9]+\.?[0-9]*|\.[0-9]+)(e[-+]?[0-9]+)?|inf|infinity)$"
_LONG = r"^[-+]?[0-9]{16,20}(\.[0-9]*)?$"
_MAYBE_THOUSANDS = r"^[-+]?[1-9][0-9]{0,2}\.[0-9]{3}$"
_ISO_DATE = r"^[0-9]{4}-[0-9]{2}-[0-9]{2}"
_OFFSET = r"[T ].*(Z|[-+][0-9:]+)$"
_MONTH = r"\b(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\b"
_LIKE_A_DATE = rf"(?i)\d[-/.]\d+[-/.]\d|^\d{{4}}[-/]\d|\d[-/]\d{{4}}|\d:\d\d|{_MONTH}.*\d"
_PROBE = 256  # A cast that fails on many cells is slow, so a few are tried first.


class CsvOptions(NamedTuple):
    decimal: str | None = None
    date_format: str | None = None
    skip_rows: int = 0
    separator: str | None = None


class BadCell(Exception):
    """Its arguments are the cell's row, and what is wrong with it."""


def remedy(option: str) -> str:
    return f"pass {option}" + terms(
        python=" (in Python, pass your own DuckDB relation or LazyFrame as data)", command_line=""
    )


def _matches(cells: Any, pattern: str) -> Any:
    return pyarrow("compute").match_substring_regex(cells, pattern)


def _first(flags: Any, value: bool = True) -> int:
    """The first row where `flags` is `value` and not null, or -1."""
    return pyarrow("compute").index(flags, value).as_py()


def _cast(cells: Any, kind: Any) -> Any:
    """None if any cell is not of this kind."""
    try:
        cells[:_PROBE].cast(kind)
        return cells.cast(kind)
    except pyarrow().ArrowInvalid:
        return None


def _lowest_byte(cells: Any) -> int:
    """Of all the text, as signed bytes: those outside ASCII are negative."""
    lowest = 127
    for chunk in filter(len, cells.chunks):
        _, offsets, text = chunk.buffers()
        start, stop = np.frombuffer(offsets, np.int32)[[chunk.offset, chunk.offset + len(chunk)]]
        lowest = int(np.frombuffer(text or b"", np.int8)[start:stop].min(initial=lowest))
    return lowest


def _present(cells: Any) -> Any:
    """Trimmed, and null where they say that the value is missing."""
    compute, arrow = pyarrow("compute"), pyarrow()
    cells = compute.utf8_trim_whitespace(cells)
    return compute.if_else(compute.is_in(compute.ascii_lower(cells), arrow.array(_MISSING)), None, cells)


def as_keys(cells: Any) -> Any:
    """Trimmed and NFC-normalised. Only an empty cell is missing."""
    if _lowest_byte(cells) > ord(" "):
        return cells
    arrow, coded = pyarrow(), cells.combine_chunks().dictionary_encode()
    tidy = [unicodedata.normalize("NFC", key.strip()) or None for key in coded.dictionary.to_pylist()]
    return arrow.chunked_array([arrow.array(tidy, arrow.string()).take(coded.indices)])


def _refusal(cell: str, is_x: bool, mark: str | None) -> str:
    if re.fullmatch(r"[-+]?[0-9.,]*[0-9]", cell) and not re.fullmatch(r"\d\d?\.\d\d?\.\d+|\d{4}\.\d\d?\.\d\d?", cell):
        if mark:
            return f"is not a number with the decimal mark {mark!r}"
        return f"is not a plain number: to say which is the decimal mark, {remedy('--decimal , or --decimal .')}"
    if is_x and re.search(_LIKE_A_DATE, cell):
        return f"is neither a number nor an ISO date (2024-12-31 23:59): {remedy('--date-format, such as %d/%m/%Y')}"
    return "is not a number"


def shows_decimals(cells: list[str | None]) -> bool:
    """Whether some cell can only be a number with a decimal point."""
    return any(
        re.fullmatch(r"\s*-?[0-9]{0,15}\.[0-9]+\s*", c) and not re.match(_MAYBE_THOUSANDS, c.strip())
        for c in cells
        if c
    )


class Cells:
    """One column of one file, as x, y or weights. It takes the batches in order, and remembers what they showed."""

    def __init__(self, is_x: bool, mark: str | None) -> None:
        self._is_x, self._mark = is_x, mark
        self._read: Callable[[Any], Any] | None = None if is_x else self._numbers
        self._zone: str | None = None
        self._rows = 0
        self._integers, self._point_is_decimal = False, mark is not None
        self._doubtful: tuple[int, str] | None = None

    def values(self, cells: Any, parsed: Any = None) -> Any:
        """If the reader has `parsed` what it could, `cells` holds only the rest, or is None if nothing is left."""
        try:
            if parsed is not None:
                return self._completed(parsed, cells)
            self._read = self._read or self._reader_for(_present(cells).drop_null()[:_PROBE])
            return self._read(cells) if self._read else pyarrow().nulls(len(cells), "float64")
        except BadCell as bad:
            row, reason = bad.args
            raise BadCell(self._rows + row, f"{cells[row].as_py()[:80]!r} {reason}") from None
        finally:
            self._rows += len(cells if parsed is None else parsed)

    def finish(self) -> None:
        if self._doubtful and self._integers and not self._point_is_decimal:
            row, cell = self._doubtful
            meant = f"{cell!r} stands among integers, and may mean {cell.replace('.', '')}"
            raise BadCell(row, f"{meant}: to say which is the decimal mark, {remedy('--decimal . or --decimal ,')}")

    def _reader_for(self, cells: Any) -> Callable[[Any], Any] | None:
        """What x holds, from its first cells. Every later cell must be of the same kind."""
        texts = cells.to_pylist()
        if not texts:
            return None
        if dates := [text for text in texts if re.match(_ISO_DATE, text)]:
            self._zone = "UTC" if re.search(_OFFSET, dates[0]) else None
            return self._dates
        words = all(t[0].isalpha() and not re.match(_NUMBER, t) and not re.search(_LIKE_A_DATE, t) for t in texts)
        return (lambda cells: as_keys(_present(cells))) if words else self._numbers

    def _completed(self, parsed: Any, rest: Any) -> Any:
        if rest is None or rest.null_count == len(rest):
            return parsed
        if pyarrow().types.is_floating(parsed.type):
            rest = self._checked(rest)
            return _with_long_numbers(pyarrow("compute").coalesce(parsed, rest.cast("float64")), rest)
        if (row := _first(_present(rest).is_valid())) >= 0:
            raise BadCell(row, "does not match --date-format")
        return parsed

    def _checked(self, cells: Any) -> Any:
        """Cells in the one spelling that Arrow reads."""
        compute, cells = pyarrow("compute"), _present(cells)
        plain = cells = compute.replace_substring(cells, "\N{MINUS SIGN}", "-")
        if self._mark:
            other = "." if self._mark == "," else ","
            grouped = _matches(
                cells, rf"^[-+]?[1-9][0-9]{{0,2}}([{other} '\x{{a0}}\x{{202f}}][0-9]{{3}})+([{self._mark}][0-9]*)?$"
            )
            plain = compute.if_else(grouped, compute.replace_substring_regex(cells, rf"[^-0-9{self._mark}]", ""), cells)
            plain = compute.replace_substring(compute.replace_substring(plain, other, "?"), self._mark, ".")
        if (row := _first(_matches(plain, _NUMBER), False)) >= 0:
            raise BadCell(row, _refusal(cells[row].as_py(), self._is_x, self._mark))
        return compute.ascii_ltrim(plain, "+")

    def _numbers(self, cells: Any) -> Any:
        floats = None if self._mark == "," else _cast(cells, "float64")
        if floats is None:
            cells = self._checked(cells)
            floats = cells.cast("float64")
        if _lowest_byte(cells) >= ord("0") or not (self._point_is_decimal and largest(floats) < EXACT_BELOW):
            integers = _cast(cells, "int64")
            if integers is not None:
                self._integers |= integers.null_count < len(integers)
                return integers
        if not self._point_is_decimal:
            self._weigh_points(_present(cells))
        return _with_long_numbers(floats, cells) if largest(floats) >= EXACT_BELOW else floats

    def _weigh_points(self, cells: Any) -> None:
        """1.200 among integers may be 1200, unless another cell shows that the point is decimal."""
        if shows_decimals(cells[:_PROBE].to_pylist()):
            self._point_is_decimal = True
            return
        integer, doubtful = _matches(cells, _INTEGER), _matches(cells, _MAYBE_THOUSANDS)
        self._integers |= _first(integer) >= 0
        self._point_is_decimal = _first(pyarrow("compute").or_(integer, doubtful), False) >= 0
        if not self._doubtful and (row := _first(doubtful)) >= 0:
            self._doubtful = self._rows + row, cells[row].as_py()

    def _dates(self, cells: Any) -> Any:
        fine, wide = (pyarrow().timestamp(unit, self._zone) for unit in ("ns", "us"))
        if (dates := _cast(cells, fine)) is not None:
            return dates
        cells = _present(cells)
        for kind in (fine, wide):  # Nanoseconds only reach from 1678 to 2262.
            if (dates := _cast(cells, kind)) is not None:
                return dates
        first, last = 0, len(cells)
        while last - first > 1:
            middle = (first + last) // 2
            readable = any(_cast(cells[first:middle], kind) is not None for kind in (fine, wide))
            first, last = (middle, last) if readable else (first, middle)
        if _cast(cells[first:last], pyarrow().timestamp("ns", None if self._zone else "UTC")) is not None:
            raise BadCell(first, f"has {'no' if self._zone else 'an'} offset from UTC, unlike the times before it")
        raise BadCell(first, f"is not a valid ISO date; for other spellings, {remedy('--date-format')}")


def largest(floats: Any) -> float:
    """The largest magnitude, leaving out nulls and NaN."""
    # Arrow's own `to_numpy` would import pandas, and lose a Ctrl-C that came meanwhile.
    chunks = (np.frombuffer(c.buffers()[1], float, len(c), 8 * c.offset) for c in floats.drop_null().chunks if len(c))
    ends = (end.reduce(chunk, initial=0) for chunk in chunks for end in (np.fmin, np.fmax))
    return max(map(abs, ends), default=0.0)


def _with_long_numbers(floats: Any, cells: Any) -> Any:
    """The floats, but exact where a cell has more whole digits than they hold."""
    long = _matches(cells, _LONG).fill_null(False)
    if _first(long) < 0:
        return floats
    values = floats.to_numpy().astype(object)
    values[long.to_numpy()] = objects([decimal.Decimal(cell) for cell in cells.filter(long).to_pylist()])
    return values
