"""Noticing a last row of totals, by its label or by its sums. Counted as data, it would outweigh all other rows."""

import re
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ...._wording import option
from .dialect import Dialect, line_start
from .text import CsvText

_WORDS = "(?:grand |sub-?)?totals?|sum|summe|(?:ins)?gesamt|totales?|totaal|totalt|suma|итого|合计|合計"
_LABEL = re.compile(f"(?:{_WORDS}):?", re.IGNORECASE)
# Only in the first cell: elsewhere these may be notes. pandas calls its margins "All".
_FIRST_LABEL = re.compile(rf"(?:{_WORDS})\b.*|(?:all|average|mean):?", re.IGNORECASE)
_FEWEST_ROWS = 4  # Above the last. With fewer, plain data adds up by chance: 0 + 1 + 2 is 3.
_TOLERANCE = 1e-9
SHORT_FILE_ROWS = 64  # Up to this many rows are kept, to see whether they add up by chance.


def remedy(text: CsvText) -> str:
    return f"pass {text.footer_option(1)} to leave it out, or {option('skip_footer', 0)} if it is data"


def labelled_last_line(text: bytes, earlier: bytes, dialect: Dialect) -> int | None:
    """Where the last line starts, if a cell of it says "Total". A label that other rows have too is a category."""
    start = line_start(text, len(text) - 1 - text.endswith(b"\r\n"))
    line = text[start:].rstrip(b"\r\n")
    if line.count(b'"') % 2:  # It is the end of a cell of several lines.
        return None
    for position, cell in enumerate(filter(None, dialect.cells(line))):
        if (_LABEL if position else _FIRST_LABEL).fullmatch(cell):
            edge = rf'[^{re.escape(dialect.separator)}"\s]'
            again = re.compile(rf"(?<!{edge}){re.escape(cell)}(?!{edge})".encode())
            if not (again.search(earlier) or again.search(text, 0, start)):
                return start
    return None


def _add_up_by_chance(values: NDArray) -> bool:
    """Whether the last of these rows, which is the sum of the others, is as likely to be data.

    So it is if it only repeats each column's one value among zeros. So it is too if the columns are multiples of each
    other, as 1, 2, 3, 4, 10 and its double are: then only one sum was met, and the row lies on the line anyway.
    """
    above, last = values[:-1], values[-1]
    shares = above / last
    are_multiples = np.allclose(shares, shares[:, :1], rtol=_TOLERANCE, atol=0)
    return are_multiples or bool((np.count_nonzero(above, axis=0) == 1).all())


class Sums(NamedTuple):
    """Of the x and a few of the y in a stretch of one file's rows."""

    text: CsvText
    rows: int
    sums: NDArray
    last: NDArray  # The last row, which is in the sums too.
    last_place: Callable[[], str] | None  # If the file ends here.
    values: list[NDArray]  # The rows themselves, in parts, while there are no more than SHORT_FILE_ROWS.

    def after(self, earlier: "Sums | None") -> "Sums":
        """With the stretch before, if that is of the same file."""
        if earlier is None or earlier.text is not self.text:
            return self
        rows = earlier.rows + self.rows
        values = earlier.values + self.values if rows <= SHORT_FILE_ROWS else []
        with np.errstate(all="ignore"):
            return self._replace(rows=rows, sums=earlier.sums + self.sums, values=values)

    def check(self) -> None:
        """Refuse a file whose last row is the sum of the others."""
        if not self.last_place or self.rows <= _FEWEST_ROWS:
            return
        pairs = zip(self.sums.tolist(), self.last.tolist())
        adds_up = all(abs(total - 2 * last) < _TOLERANCE * abs(last) for total, last in pairs)
        if adds_up and not (self.values and _add_up_by_chance(np.concatenate(self.values))):
            raise ValueError(f"{self.last_place()} holds the totals of the rows above: {remedy(self.text)}")
