"""Cells as numbers, and which mark is the decimal one. What could be misread is refused."""

import decimal
import re
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...._columns.labels import objects
from ...._wording import option
from ...streams.arrow_arrays import cast_or_none, from_numpy, nulled, pyarrow, text_bytes, to_flags, to_floats
from .cells import Cells, Clue, Clues, Example, matches
from .options import CsvOptions

_EXACT_BELOW = 2**53  # From here on, a float64 cannot hold every integer.
_PROBE_CELLS = 8
_SIGN = "[-+\N{MINUS SIGN}]?"
_GAPS = " '\N{RIGHT SINGLE QUOTATION MARK}\N{NO-BREAK SPACE}\N{NARROW NO-BREAK SPACE}"  # They can only group thousands.
_LEAD = r"[1-9]\d{0,2}"
_GAPPED = rf"{_LEAD}(?:[{_GAPS}]\d{{3}})+"
_EXPONENT = r"e[-+]?\d+"
_SHORT = rf"[-+]?(?:\d{{1,15}}(?:\.\d*)?|\.\d+)(?:{_EXPONENT})?"
_LONG = r"^[-+]?[0-9]{16,31}(\.[0-9]*)?$"


def _with_decimal_mark(mark: str) -> str:
    return rf"(?:\d+[{mark}]\d*|[{mark}]\d+)(?:{_EXPONENT})?|{_GAPPED}[{mark}]\d*"


def _with_thousands(mark: str, other: str) -> str:
    return rf"{_LEAD}[{mark}]\d{{3}}(?:(?:[{mark}]\d{{3}})+|(?:[{mark}]\d{{3}})*[{other}]\d*)"


# A doubtful spelling comes before the sure one that includes it.
_UNSIGNED = {
    Clue.INTEGER: rf"\d+|{_GAPPED}",
    Clue.POINT_OR_THOUSANDS: rf"{_LEAD}\.\d{{3}}",
    Clue.POINT: _with_decimal_mark("."),
    Clue.COMMA_OR_THOUSANDS: rf"{_LEAD},\d{{3}}",
    Clue.COMMA: _with_decimal_mark(","),
    Clue.THOUSANDS_COMMA: _with_thousands(",", "."),
    Clue.THOUSANDS_POINT: _with_thousands(".", ","),
    Clue.NO_MARK: rf"\d+{_EXPONENT}|inf|infinity|nan(?:\(\w*\))?",
}
_SPELLINGS = {clue: f"{_SIGN}(?:{pattern})" for clue, pattern in _UNSIGNED.items()}
_ANY_NUMBER = re.compile(f"(?![-+]?nan)(?:{'|'.join(_SPELLINGS.values())})", re.IGNORECASE | re.ASCII)
_SHOWS = {".": (Clue.POINT, Clue.THOUSANDS_COMMA), ",": (Clue.COMMA, Clue.THOUSANDS_POINT)}
_DOUBTFUL = (Clue.POINT_OR_THOUSANDS, Clue.COMMA_OR_THOUSANDS)
_COMPACT_FORMATS = {6: "%Y%m", 8: "%Y%m%d", 10: "%Y%m%d%H", 12: "%Y%m%d%H%M", 14: "%Y%m%d%H%M%S"}


def spells_number(cell: str) -> bool:
    return _ANY_NUMBER.fullmatch(cell) is not None


def is_sure_decimal(cell: str) -> bool:
    """Whether it has a point that can only be decimal, and a fraction after it."""
    return matches(r"-?\d*\.\d*[1-9]\d*", cell) and not matches(_SPELLINGS[Clue.POINT_OR_THOUSANDS], cell)


def are_exact(floats: Any) -> bool:
    """Whether they surely hold every whole digit of the cells that they were read from."""
    values = to_floats(floats)
    return bool(max(np.fmax.reduce(values, initial=0), -np.fmin.reduce(values, initial=0)) < _EXACT_BELOW)


def plain_numbers(cells: Cells, options: CsvOptions, settled: str | None) -> Any:
    """The fast path, for cells that Arrow reads as they are. None if there is any other."""
    if (options.decimal or settled) == ",":
        return None
    floats = cast_or_none(cells.array, "float64")
    if floats is None:
        return None
    if not options.decimal and not _shows_mark_at_once(cells):
        cells.decode()
        _mark_of(cells, options, settled)
    return _finished(floats, cells.array, options)


def _shows_mark_at_once(cells: Cells) -> bool:
    """Whether plain numbers are soon seen to hold a sure decimal point, or none. That spares matching every cell."""
    for row, cell in cells.first_cells(_PROBE_CELLS):
        if matches(_SPELLINGS[Clue.POINT], cell) and not matches(_SPELLINGS[Clue.POINT_OR_THOUSANDS], cell):
            cells.note(Clue.POINT, row)
            return True
    codes = text_bytes(cells.array)[1]
    if (codes == ord(".")).any() or codes.max(initial=0) > ord("9"):
        return False
    for row, _ in cells.first_cells(1):
        cells.note(Clue.INTEGER, row)
    return True


def spelt_numbers(cells: Cells, options: CsvOptions, settled: str | None) -> Any:
    """Trimmed cells as numbers of any spelling. `settled` is the column's decimal mark, if all of it has been seen."""
    compute = pyarrow("compute")
    mark = _mark_of(cells, options, settled)
    plain = cells.array
    codes = text_bytes(plain)[1]
    if codes.max(initial=0) > 127:
        plain = compute.replace_substring(plain, "\N{MINUS SIGN}", "-")
    for grouping in ("," if mark == "." else ".") + _GAPS:
        if (codes == grouping.encode()[0]).any():
            plain = compute.replace_substring(plain, grouping, "")
    if mark == ",":
        plain = compute.replace_substring(plain, ",", ".")
    return _finished(plain.cast("float64"), plain, options)


def _mark_of(cells: Cells, options: CsvOptions, settled: str | None) -> str:
    """Check every cell's spelling, and choose the decimal mark to read them with."""
    clues = cells.clues
    if options.decimal:
        excluded = _SHOWS["," if options.decimal == "." else "."]
        allowed = {clue: pattern for clue, pattern in _SPELLINGS.items() if clue not in excluded}
        for _ in cells.sorted_by(allowed, lambda cell: why_no_number(cell, options)):
            pass
        return options.decimal
    for clue, rows, _ in cells.sorted_by(_SPELLINGS, lambda cell: why_no_number(cell, options)):
        cells.note(clue, rows[0])
    mark = _shown_mark(clues) or settled or ("," if clues.first(Clue.COMMA_OR_THOUSANDS) else ".")
    if clues.first(*_DOUBTFUL):
        clues.guesses.add(mark)
    return mark


def why_no_number(cell: str, options: CsvOptions) -> str:
    if options.decimal and spells_number(cell):
        return f"is not a number with the decimal mark {options.decimal!r}"
    if len(cell) < 20 and not re.search(r"\d", cell):
        return f"is not a number: if it marks a missing value, pass {option('missing', cell)}"
    return "is not a number"


def _finished(floats: Any, plain: Any, options: CsvOptions) -> Any:
    """Without the numbers that are declared missing, and exact where a cell has more whole digits than floats hold."""
    compute = pyarrow("compute")
    # -999 also stands for -999.0.
    marks = [mark.strip().replace(options.decimal or ".", ".") for mark in options.missing]
    numbers = [float(mark) for mark in marks if matches(_SHORT, mark)]
    if numbers:
        floats = nulled(floats, compute.is_in(floats, from_numpy(np.array(numbers))))
    if are_exact(floats):
        return floats
    plain = nulled(plain, floats.is_null(nan_is_null=True)).cast("string")
    if (integers := cast_or_none(plain, "int64")) is not None:
        return integers
    long = compute.match_substring_regex(plain, _LONG)
    if not long.true_count:
        return floats
    exact = to_floats(floats).astype(object)
    exact[to_flags(long)] = objects([decimal.Decimal(cell) for cell in plain.filter(long).to_pylist()])
    return exact


def note_digits_of_dates(cells: Cells, numbers: Any) -> None:
    """Note whether all of an x's numbers spell dates, as 20241231 does."""
    values = to_floats(numbers) if getattr(numbers, "type", None) == pyarrow().float64() else None
    for row, _ in cells.first_cells(1):
        if values is None or not (190_000 < values[row] < 10**14 or np.isnan(values[row])):
            cells.note(Clue.NO_DATE, row)
        elif (rows := np.flatnonzero(~np.isnan(values))).size:
            all_dates = _spell_dates(values[rows[:_PROBE_CELLS]]) and _spell_dates(values[rows])
            cells.note(Clue.DIGITS_OF_A_DATE if all_dates else Clue.NO_DATE, rows[0])


def _spell_dates(values: NDArray) -> bool:
    digits = len(f"{values[0]:.0f}")
    if digits not in _COMPACT_FORMATS or not ((values > 0) & (values < 10**14) & (values == values.round())).all():
        return False
    rest = values.astype(np.int64)
    ranges = [(1, 12), (1, 31), (0, 24), (0, 59), (0, 59)][: digits // 2 - 2]
    for lowest, highest in reversed(ranges):
        rest, part = np.divmod(rest, 100)
        if part.min() < lowest or part.max() > highest:
            return False
    # Six digits spell a month far more often by chance, and ten that start with 17 or 18 are seconds since 1970.
    earliest = 1900 if digits in (6, 10) else 1700
    return bool(rest.min() >= earliest and rest.max() <= 2100)


def _which_mark() -> str:
    return f"to say which is the decimal mark, pass {option('decimal', '.')} or {option('decimal', ',')}"


def _shown_mark(clues: Clues) -> str | None:
    point, comma = clues.first(*_SHOWS["."]), clues.first(*_SHOWS[","])
    if point and comma:
        raise comma.refusal(f"has a decimal comma, but {point} has a decimal point: {_which_mark()}")
    return "." if point else "," if comma else None


def decimal_comma_example(clues: Clues) -> Example | None:
    return clues.first(*_SHOWS[","])


def settled_mark(clues: Clues, comma_elsewhere: Example | None) -> str:
    """The decimal mark of a whole column. `comma_elsewhere` is any column's cell with a decimal comma."""
    mark = _shown_mark(clues)
    point, comma = clues.first(Clue.POINT_OR_THOUSANDS), clues.first(Clue.COMMA_OR_THOUSANDS)
    if comma and mark != "," and not clues.first(Clue.THOUSANDS_COMMA):
        raise comma.refusal(
            f"may mean {comma.cell.replace(',', '')} or {comma.cell.replace(',', '.')}: {_which_mark()}"
        )
    if point and mark != "." and not clues.first(Clue.THOUSANDS_POINT):
        company = "among integers" if clues.first(Clue.INTEGER) else comma_elsewhere and "beside decimal commas"
        if company:
            raise point.refusal(f"stands {company}, and may mean {point.cell.replace('.', '')}: {_which_mark()}")
    if (date := clues.first(Clue.DIGITS_OF_A_DATE)) and not clues.first(Clue.NO_DATE):
        date_format = _COMPACT_FORMATS.get(len(date.cell.partition(".")[0]), "%Y%m%d")
        raise date.refusal(
            f"and every other x spell dates: pass {option('date_format', date_format)} to read them as dates, or "
            f"{option('decimal', '.')} to read them as numbers"
        )
    return mark or "."
