"""One column's cells in one batch, and the clues that they give to how the whole column is to be read."""

import enum
import re
import unicodedata
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from ...._wording import option
from ...streams.arrow_arrays import cast_or_none, from_numpy, from_texts, nulled, pyarrow, text_bytes, to_flags
from .options import CsvOptions

MISSING = ("", "na", "n/a", "#n/a", "nan", "null")
_SHOWN_CHARACTERS = 80
Key = TypeVar("Key")


class Clue(enum.Enum):
    """What a cell shows."""

    NUMBER = enum.auto()
    DATE = enum.auto()
    WORD = enum.auto()

    INTEGER = enum.auto()  # 1200
    NO_MARK = enum.auto()  # 12e2
    POINT = enum.auto()  # 1.5
    COMMA = enum.auto()  # 1,5
    POINT_OR_THOUSANDS = enum.auto()  # 1.200
    COMMA_OR_THOUSANDS = enum.auto()  # 1,200
    THOUSANDS_POINT = enum.auto()  # 1.200,5
    THOUSANDS_COMMA = enum.auto()  # 1,200.5
    DIGITS_OF_A_DATE = enum.auto()  # 20241231
    NO_DATE = enum.auto()  # 20241232

    OFFSET = enum.auto()  # 12:00+01:00
    NO_OFFSET = enum.auto()  # 12:00
    DAY_FIRST = enum.auto()  # 31/01/2024
    MONTH_FIRST = enum.auto()  # 01/31/2024
    DAY_OR_MONTH_FIRST = enum.auto()  # 01/02/2024
    DAY_OR_YEAR_FIRST = enum.auto()  # 24/01/13
    NOT_YEAR_FIRST = enum.auto()  # 24/01/99
    MONTH_OR_SEASON = enum.auto()  # 2011-12
    MONTH = enum.auto()  # 2011-11


class Example(NamedTuple):
    column: str
    cell: str
    place: Callable[[], str]

    def refusal(self, reason: str) -> ValueError:
        return ValueError(f"{self.place()}, column {self.column!r}: {self.cell!r} {reason}")

    def __str__(self) -> str:
        return f"{self.cell!r} on {self.place()}"


@dataclass
class Clues:
    """What some of a column's cells showed."""

    examples: dict[Clue, Example] = field(default_factory=dict)  # The first cell that gave each clue.
    short_years: dict[int, Example] = field(default_factory=dict)  # The first with each two-digit year.
    guesses: set[str] = field(default_factory=set)  # The ways in which doubtful cells were read.

    def first(self, *clues: Clue) -> Example | None:
        return next((self.examples[clue] for clue in clues if clue in self.examples), None)

    def add(self, later: "Clues") -> None:
        self.examples |= {clue: example for clue, example in later.examples.items() if clue not in self.examples}
        self.short_years = later.short_years | self.short_years
        self.guesses |= later.guesses


def missing_marks(options: CsvOptions) -> set[str]:
    """In lower case."""
    return {*MISSING, *(mark.strip().lower() for mark in options.missing)}


class Cells:
    """`array` is an Arrow array, null where a cell is empty. It holds bytes until `decode` has checked them."""

    def __init__(self, name: str, array: Any, place: Callable[[int], str], clues: Clues) -> None:
        self.name = name
        self.array = array
        self.place = place
        self.clues = clues

    def _text(self, row: int) -> str:
        return self.array[row].as_buffer().to_pybytes().decode(errors="replace")

    def example(self, row: int) -> Example:
        place = self.place  # An example outlives the cells, and must not hold on to them.
        return Example(self.name, self._text(row)[:_SHOWN_CHARACTERS], lambda: place(row))

    def note(self, clue: Clue, row: int) -> None:
        if clue not in self.clues.examples:
            self.clues.examples[clue] = self.example(row)

    def note_any(self, clue: Clue, flags: NDArray) -> None:
        if flags.any():
            self.note(clue, int(flags.argmax()))

    def refuse_any(self, flags: NDArray, reason: str) -> None:
        if flags.any():
            raise self.example(int(flags.argmax())).refusal(reason)

    def present_rows(self) -> NDArray:
        return np.flatnonzero(to_flags(self.array.is_valid()))

    def first_cells(self, count: int) -> Iterator[tuple[int, str]]:
        """The first rows that are not null, each with its text."""
        rows = self.present_rows()[:count].tolist() if self.array.null_count else range(min(count, len(self.array)))
        return ((row, self._text(row)) for row in rows)

    def decode(self) -> None:
        """Make the cells trimmed text."""
        if self.array.type == pyarrow().string():
            return
        lowest = text_bytes(self.array)[1].view(np.int8).min(initial=127)  # Bytes outside ASCII are negative.
        text = self.array.view(pyarrow().string()) if lowest >= 0 else cast_or_none(self.array, "string")
        if text is None:
            cells = [cell or b"" for cell in self.array.to_pylist()]
            broken = np.array([cell.decode(errors="ignore").encode() != cell for cell in cells])
            self.refuse_any(broken, f"is not UTF-8: pass the file's encoding, such as {option('encoding', 'cp1252')}")
        if lowest <= ord(" "):
            compute = pyarrow("compute")
            text = compute.utf8_trim_whitespace(text)
            text = nulled(text, compute.is_in(text, from_texts([""])))
        self.array = text

    def drop_missing(self, options: CsvOptions) -> None:
        """Make the cells trimmed text, and null where they say that the value is missing."""
        self.decode()
        compute = pyarrow("compute")
        marks = from_texts(missing_marks(options))
        self.array = nulled(self.array, compute.is_in(compute.utf8_lower(self.array), marks))

    def as_keys(self) -> Any:
        """Trimmed and NFC-normalised."""
        self.decode()
        if text_bytes(self.array)[1].max(initial=0) < 128:
            return self.array
        coded = self.array.dictionary_encode()
        return from_texts(unicodedata.normalize("NFC", key) for key in coded.dictionary.to_pylist()).take(coded.indices)

    def sorted_by(
        self, patterns: Mapping[Key, str], reason: Callable[[str], str]
    ) -> Iterator[tuple[Key, NDArray, Any]]:
        """For each pattern that cells match: its key, their rows, and those cells. Any other cell is refused.

        The first cell that is left picks the next pattern, so a column of one spelling is searched only once.
        """
        untried = dict(patterns)
        rows = self.present_rows()
        while len(rows):
            left = self.array if len(rows) == len(self.array) else self.array.take(from_numpy(rows))
            first = left[0].as_py()
            key = next((key for key, pattern in untried.items() if matches(pattern, first)), None)
            if key is None:
                raise self.example(rows[0]).refusal(reason(first))
            found = pyarrow("compute").match_substring_regex(left, anchored(untried.pop(key)))
            flags = to_flags(found)
            yield key, rows[flags], left if flags.all() else left.filter(found)
            rows = rows[~flags]


def anchored(pattern: str) -> str:
    """For Arrow's regular expressions, to match as `matches` does."""
    return f"(?i)^(?:{pattern})$"


def matches(pattern: str, cell: str) -> bool:
    return re.fullmatch(pattern, cell, re.IGNORECASE | re.ASCII) is not None
