"""What each column's cells mean, judged by all of them together.

Every batch is read on its own, on any thread. It reads a doubtful cell, such as 1,200 or 01/02/2024, as its other
cells suggest, and reports its clues. Once all clues are in, a column either has one reading or is refused. If a batch
guessed otherwise, the files are read again. So the outcome doesn't depend on how the rows are split or ordered.
"""

import re
from typing import Any

from ...._wording import option
from ...streams.arrow_arrays import pyarrow
from ...streams.batches import Wanted
from . import dates, numbers
from .cells import Cells, Clue, Clues, Example
from .date_patterns import MONTHS
from .options import CsvOptions
from .text import UNIT_SEPARATOR, has_wide_separator

_PROBE_CELLS = 64
_MOST_WORDS = 64  # With more distinct words than two, x is refused anyway.
_LIKE_A_DATE = re.compile(r"\d[-/.]\d+[-/.]\d|\d{4}|\d:\d\d")
_MONTH_AND_NUMBER = re.compile(rf"(?:{'|'.join(month[:3] for month in MONTHS)})([-/ ])\d\d", re.IGNORECASE)
_KIND_NAMES = {Clue.NUMBER: "a number", Clue.DATE: "a date"}


def clues_of_decimals(first: Example) -> Clues:
    """Those of plain numbers, the first of which is among the `sure_decimals`."""
    return Clues(dict.fromkeys((Clue.NUMBER, Clue.POINT, Clue.NO_DATE), first))


class ColumnReader:
    """Reads the wanted columns of all CSV files of one fit."""

    def __init__(self, wanted: Wanted, options: CsvOptions) -> None:
        self._wanted = wanted
        self._options = options
        self._settled: dict[str, str] = {}  # A column's decimal mark or order of dates, once all of it was seen.
        self._clues: dict[str, Clues] = {}

    def sure_decimals(self, row: dict[str, str]) -> dict[str, str]:
        """The cells of a row that can only be decimals. Their columns can be parsed straight to floats."""
        options = self._options
        if options.decimal == "," or options.missing:
            return {}
        return {
            name: cell
            for name, cell in row.items()
            if (name in self._wanted.numbers or (name in self._wanted.xs and not options.date_format))
            and numbers.is_sure_decimal(cell)
        }

    def values(self, cells: Cells) -> Any:
        """The cells as their part in the fit needs them. Any thread may call this."""
        if self._wanted.only_key(cells.name):
            return self._keys(cells)
        if cells.name in self._wanted.numbers:
            return self._numbers(cells)
        return self._predictor(cells)

    def _keys(self, cells: Cells) -> Any:
        keys = cells.as_keys()
        if has_wide_separator(self._options):
            return pyarrow("compute").replace_substring(keys, UNIT_SEPARATOR, self._options.separator)
        return keys

    def _plain_numbers(self, cells: Cells) -> Any:
        """None unless all cells are plain numbers or missing. By then, the missing ones have been dropped."""
        settled = self._settled.get(cells.name)
        values = None if self._options.missing else numbers.plain_numbers(cells, self._options, settled)
        if values is None:
            cells.drop_missing(self._options)
            values = numbers.plain_numbers(cells, self._options, settled)
        return values

    def _numbers(self, cells: Cells) -> Any:
        values = self._plain_numbers(cells)
        if values is None:
            return numbers.spelt_numbers(cells, self._options, self._settled.get(cells.name))
        return values

    def _predictor(self, cells: Cells) -> Any:
        """An x holds numbers, dates or words. Its first cells say which, and all others must be of that kind."""
        options = self._options
        settled = self._settled.get(cells.name)
        if not (options.date_format or options.missing) and (values := dates.iso_dates(cells)) is not None:
            return self._noting(Clue.DATE, cells, values)
        first = [cell for _, cell in cells.first_cells(1)]
        if options.date_format or options.missing or not all(map(numbers.spells_number, first)):
            cells.drop_missing(options)
        if cells.array.null_count == len(cells.array):
            return pyarrow().nulls(len(cells.array), "float64")
        for _, cell in cells.first_cells(_PROBE_CELLS):
            # Among several predictors, the format is for those that are spelt in it.
            if options.date_format and (len(self._wanted.xs) == 1 or dates.fits_format(cell, options.date_format)):
                return self._noting(Clue.DATE, cells, dates.spelt_dates(cells, options.date_format, settled))
            if numbers.spells_number(cell):
                values = self._numbers(cells)
                if not options.decimal:
                    numbers.note_digits_of_dates(cells, values)
                return self._noting(Clue.NUMBER, cells, values)
            if dates.spells_date(cell):
                values = dates.iso_dates(cells)
                return self._noting(Clue.DATE, cells, values or dates.spelt_dates(cells, None, settled))
        self._check_words(cells)
        return self._noting(Clue.WORD, cells, self._keys(cells))

    @staticmethod
    def _noting(kind: Clue, cells: Cells, values: Any) -> Any:
        for row, _ in cells.first_cells(1):
            cells.note(kind, row)
        return values

    @staticmethod
    def _check_words(cells: Cells) -> None:
        """Levels start with a letter. Anything else is more likely a broken number or date."""
        for word in cells.array.unique().drop_null()[:_MOST_WORDS].to_pylist():
            is_value = numbers.spells_number(word) or dates.spells_date(word)
            month = _MONTH_AND_NUMBER.fullmatch(word)  # As spreadsheets show months: Jan-24.
            if word[0].isalpha() and not (is_value or month):
                continue
            example = cells.example(cells.array.to_pylist().index(word))
            if is_value:
                first_row, _ = next(cells.first_cells(1))
                raise cells.example(first_row).refusal(f"is not a number or a date, unlike {example}")
            if month:
                with_year, with_day = (option("date_format", f"%b{month[1]}{code}") for code in ("%y", "%d"))
                raise example.refusal(f"may end in a year or a day: pass {with_year} or {with_day}")
            if _LIKE_A_DATE.search(word):
                date_format = option("date_format", "%d/%m/%Y")
                raise example.refusal(f"is not a number, nor a known date: pass its format, such as {date_format}")
            raise example.refusal(numbers.why_no_number(word, CsvOptions()))

    def start(self) -> None:
        self._clues = {}

    def add(self, found: dict[str, Clues]) -> None:
        """Take a batch's clues, in the order of the files, and refuse at once what could not be merged."""
        for name, later in found.items():
            clues = self._clues.setdefault(name, Clues())
            clues.add(later)
            dates.check_offsets(clues)
            kinds = [kind for kind in (Clue.NUMBER, Clue.DATE, Clue.WORD) if kind in clues.examples]
            if len(kinds) > 1:
                expected, other = kinds[:2]
                raise clues.examples[other].refusal(
                    f"is not {_KIND_NAMES[expected]}, unlike {clues.examples[expected]}"
                )

    def finish(self) -> bool:
        """Settle each column, or refuse it. Returns whether every batch read it that way."""
        comma = next(filter(None, map(numbers.decimal_comma_example, self._clues.values())), None)
        for name, clues in self._clues.items():
            is_dates = Clue.DATE in clues.examples
            self._settled[name] = dates.settled_order(clues) if is_dates else numbers.settled_mark(clues, comma)
        return all(clues.guesses <= {self._settled[name]} for name, clues in self._clues.items())
