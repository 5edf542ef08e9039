"""Cells as dates and times, and whether the day or the month comes first. What could be misread is refused."""

import collections
import datetime
import re
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...._wording import option
from ...streams.arrow_arrays import cast_or_none, from_numpy, from_texts, pyarrow, to_flags, to_numpy
from .cells import Cells, Clue, Clues, anchored, matches
from .date_patterns import MONTHS, SPELLINGS, pattern_of

DAY_FIRST, MONTH_FIRST = "day first", "month first"
_PIVOT = 69  # As in POSIX, two-digit years run from 1969 to 2068.
_ABSENT = -(1 << 20)  # For a field that a cell doesn't spell.
_ZONE_NAME = 1 << 20  # In place of an offset, for a zone that has only a name.
_WIDEST_OFFSET = 16 * 60  # In minutes. No zone has ever been further from UTC.
_LIKE_A_SPAN = re.compile(r"[T ]\d\d:\d\d-\d\d:\d\d$")  # Arrow takes the end of 20:00-21:00 for an offset.
_NANOSECOND_YEARS = range(1679, 2262)
_CLOCK = ("hour", "minute", "second", "fraction")
_CLOCK_CODES = (
    (r"\d+:\d+", "%H:%M"), (r"(?<=%M:)\d+", "%S"), (r"(?<=%S[.,])\d+", "%f"), ("[ap]m", "%p"),
    (r"(z|utc|gmt|[-+][\d:]+)$", "%z"),
)  # fmt: skip
Fields = collections.defaultdict[str, NDArray]


def spells_date(cell: str, date_format: str | None = None) -> bool:
    """Whether it is spelt in this format, or in one that needs none."""
    if date_format and fits_format(cell, date_format):
        return True
    return any(matches(pattern, cell) for pattern in SPELLINGS)


def fits_format(cell: str, date_format: str) -> bool:
    pattern = pattern_of(date_format)
    return matches(pattern, cell) if pattern else _as_iso(cell, date_format) is not None


def _as_iso(cell: str, date_format: str) -> str | None:
    try:
        return datetime.datetime.strptime(cell, date_format).isoformat()
    except (ValueError, re.error):
        return None


def iso_dates(cells: Cells) -> Any:
    """The fast path, for cells that Arrow reads as they are. None if there is any other."""
    for row, cell in cells.first_cells(1):
        if re.match(r"\d{4}-\d\d-\d\d", cell) and not _LIKE_A_SPAN.search(cell):
            zoned = re.search(r"[T ].*(Z|[-+][0-9:]+)$", cell)
            cells.decode()
            dates = cast_or_none(cells.array, pyarrow().timestamp("ns", "UTC" if zoned else None))
            if dates is not None:
                cells.note(Clue.OFFSET if zoned else Clue.NO_OFFSET, row)
            return dates
    return None


def spelt_dates(cells: Cells, date_format: str | None, settled: str | None) -> Any:
    """Trimmed cells as dates of any spelling. `settled` is the column's order, if all of it has been seen."""
    coded = cells.array.dictionary_encode()  # In most tables, each date stands on many rows.
    first_rows = _first_rows(coded.indices)
    place = cells.place
    distinct = Cells(cells.name, coded.dictionary, lambda code: place(int(first_rows[code])), cells.clues)
    fields = _fields(distinct, date_format)
    _order_day_and_month(distinct, fields, settled)
    return _times(distinct, fields).take(coded.indices)


def _first_rows(codes: Any) -> NDArray:
    """The row at which each code first occurs. Codes are given out in that order."""
    highest = np.maximum.accumulate(np.where(to_flags(codes.is_valid()), to_numpy(codes, np.int32), -1))
    return np.flatnonzero(np.diff(highest, prepend=-1))


def _fields(cells: Cells, date_format: str | None) -> Fields:
    """Each named group of the patterns as an integer for each cell."""
    patterns: tuple[str, ...] = SPELLINGS
    reason = f"is not a date of a known spelling: pass its format, such as {option('date_format', '%d/%m/%Y')}"
    if date_format:
        reason = f"does not match {option('date_format', date_format)}"
        if pattern := pattern_of(date_format):
            patterns = (pattern,)
        else:
            texts = [_as_iso(cell, date_format) for cell in cells.array.to_pylist()]
            cells.refuse_any(np.array([text is None for text in texts]), reason)
            cells.array = from_texts(texts)
    fields: Fields = collections.defaultdict(lambda: np.full(len(cells.array), _ABSENT))
    for pattern, rows, matching in cells.sorted_by({pattern: pattern for pattern in patterns}, lambda _: reason):
        groups = pyarrow("compute").extract_regex(matching, anchored(pattern))
        for group, texts in zip(groups.type, groups.flatten()):
            fields[group.name][rows] = _integers(group.name, texts)
    return fields


def _offset_minutes(zone: str) -> int:
    if zone in ("z", "utc", "gmt"):
        return 0
    offset = re.fullmatch(r"(?:utc|gmt)? ?([-+])(\d\d?):?([0-5]\d)?", zone)
    if not offset:
        return _ZONE_NAME
    minutes = 60 * int(offset[2]) + int(offset[3] or 0)
    return -minutes if offset[1] == "-" else minutes


_WORDS: dict[str, Callable[[str], int]] = {
    "month_name": lambda name: 1 + [month[:3] for month in MONTHS].index(name[:3]),
    "half": {"am": 0, "pm": 12}.__getitem__,
    "zone": _offset_minutes,
}


def _integers(field: str, texts: Any) -> NDArray:
    compute = pyarrow("compute")
    if field in _WORDS:
        coded = texts.dictionary_encode()
        values = [_WORDS[field](word.casefold()) if word else _ABSENT for word in coded.dictionary.to_pylist()]
        return np.array(values, np.int64)[to_numpy(coded.indices, np.int32)]
    spelt = to_numpy(compute.binary_length(texts), np.int32) > 0
    if not spelt.any():
        return np.full(len(texts), _ABSENT)
    digits = compute.ascii_rpad(texts, 9 if field == "fraction" else 1, "0")
    return np.where(spelt, to_numpy(digits.cast("int64"), np.int64), _ABSENT)


def _either(fields: Fields, *names: str, default: int) -> NDArray:
    """For each cell, the one of these fields that it spells."""
    values = np.maximum.reduce([fields[name] for name in names])
    return np.where(values == _ABSENT, default, values)


def _order_day_and_month(cells: Cells, fields: Fields, settled: str | None) -> None:
    """Fill in the day and the month of dates such as 01/02/2024."""
    if "left" not in fields:
        return
    left, right, short_year = fields["left"], fields["right"], fields["short_year"]
    spelt = left != _ABSENT
    may_start_with_year = (short_year >= 1) & (short_year <= 31) & (right <= 12)
    cells.note_any(Clue.DAY_FIRST, (left > 12) & (right <= 12))
    cells.note_any(Clue.MONTH_FIRST, (right > 12) & (left <= 12))
    cells.note_any(Clue.DAY_OR_YEAR_FIRST, spelt & may_start_with_year)
    cells.note_any(Clue.NOT_YEAR_FIRST, spelt & ~may_start_with_year)
    order = _shown_order(cells.clues) or settled or DAY_FIRST
    doubtful = spelt & (left != right) & (left <= 12) & (right <= 12)
    if doubtful.any():
        cells.note_any(Clue.DAY_OR_MONTH_FIRST, doubtful)
        cells.clues.guesses.add(order)
    day, month = (left, right) if order == DAY_FIRST else (right, left)
    fields["day"][spelt] = day[spelt]
    fields["month"][spelt] = month[spelt]


def _years(cells: Cells, fields: Fields) -> NDArray:
    short = fields["short_year"]
    spelt = short != _ABSENT
    if spelt.any():
        for year, row in zip(*np.unique(short, return_index=True)):
            if year != _ABSENT:
                cells.clues.short_years[int(year)] = cells.example(int(row))
    years = np.where(spelt, short + np.where(short < _PIVOT, 2000, 1900), _either(fields, "year", default=1900))
    if "month_or_season" in fields:
        following = fields["month_or_season"] == (years + 1) % 100
        cells.note_any(Clue.MONTH_OR_SEASON, following)
        cells.note_any(Clue.MONTH, ~following)
    return years


def _times(cells: Cells, fields: Fields) -> Any:
    """The fields as an Arrow array of timestamps."""
    year = _years(cells, fields)
    month = _either(fields, "month", "month_name", "month_or_season", default=1)
    day = _either(fields, "day", default=1)
    hour, minute, second, nanoseconds = (_either(fields, name, default=0) for name in _CLOCK)
    months = (12 * (year - 1970) + month - 1).astype("M8[M]")
    days = months.astype("M8[D]") + (day - 1)
    has_half = fields["half"] != _ABSENT
    valid = (month >= 1) & (month <= 12) & (days.astype("M8[M]") == months) & ~(has_half & (hour > 12))
    hour = np.where(has_half, hour % 12 + fields["half"], hour)
    seconds = 3600 * hour + 60 * minute + second
    valid &= (minute < 60) & (second < 60) & (seconds + (nanoseconds > 0) <= 86_400)  # Loggers end a day at 24:00.
    cells.refuse_any(~valid, "is not a valid date or time")

    named = fields["zone"] == _ZONE_NAME
    cells.refuse_any(named, "has a zone abbreviation, which may stand for several: write its offset, such as +01:00")
    zoned = fields["zone"] != _ABSENT
    too_wide = zoned & (np.abs(fields["zone"]) > _WIDEST_OFFSET)
    cells.refuse_any(too_wide, "has an offset that no time zone has: if it is a span of time, keep only its start")
    cells.note_any(Clue.OFFSET, zoned)
    cells.note_any(Clue.NO_OFFSET, ~zoned)
    seconds += 86_400 * days.astype(np.int64) - 60 * _either(fields, "zone", default=0)
    if year.min() in _NANOSECOND_YEARS and year.max() in _NANOSECOND_YEARS:
        unit = "ns"
        ticks = seconds * 10**9 + nanoseconds
    else:
        unit = "us"
        ticks = seconds * 10**6 + nanoseconds // 1000
    return from_numpy(ticks).view(pyarrow().timestamp(unit, "UTC" if zoned.any() else None))


def _formats_like(cell: str) -> tuple[str, str]:
    """The `date_format` options that read a date such as 01/02/2024 day first, and month first."""
    date_format = re.sub(r"\d+([-/])\d+([-/])\d{4}", r"%d\1%m\2%Y", cell)
    date_format = re.sub(r"\d+([-/])\d+([-/])\d\d", r"%d\1%m\2%y", date_format)
    for spelling, code in _CLOCK_CODES:
        date_format = re.sub(spelling, code, date_format, count=1, flags=re.IGNORECASE)
    date_format = date_format.replace("%H", "%I") if "%p" in date_format else date_format
    return option("date_format", date_format), option("date_format", re.sub("%d(.)%m", r"%m\1%d", date_format))


def _shown_order(clues: Clues) -> str | None:
    day, month = clues.first(Clue.DAY_FIRST), clues.first(Clue.MONTH_FIRST)
    if day and month:
        raise month.refusal(f"has the month first, but {day} has the day first")
    return DAY_FIRST if day else MONTH_FIRST if month else None


def check_offsets(clues: Clues) -> None:
    """Either all times have an offset from UTC, or none."""
    found = [(clue, example) for clue, example in clues.examples.items() if clue in (Clue.OFFSET, Clue.NO_OFFSET)]
    if len(found) > 1:
        (_, other), (clue, example) = found
        raise example.refusal(f"has {'an' if clue is Clue.OFFSET else 'no'} offset from UTC, unlike {other}")


def settled_order(clues: Clues) -> str:
    """Whether the day or the month comes first in a whole column."""
    order = _shown_order(clues)
    if not order and (doubtful := clues.first(Clue.DAY_OR_MONTH_FIRST)):
        day_first, month_first = _formats_like(doubtful.cell)
        raise doubtful.refusal(f"may have the day or the month first: pass {day_first} or {month_first}")
    if (doubtful := clues.first(Clue.DAY_OR_YEAR_FIRST)) and not clues.first(Clue.NOT_YEAR_FIRST):
        day_first, _ = _formats_like(doubtful.cell)
        raise doubtful.refusal(f"may have its year first or last: pass its format, such as {day_first}")
    if (doubtful := clues.first(Clue.MONTH_OR_SEASON)) and not clues.first(Clue.MONTH):
        months = option("date_format", f"%Y{doubtful.cell[4]}%m")
        raise doubtful.refusal(f"may be a month, or a season of two years: for months, pass {months}")
    _check_centuries(clues)
    return order or DAY_FIRST


def _check_centuries(clues: Clues) -> None:
    """Two-digit years on both sides of the pivot are sure only if their widest gap lies across it, as for 98 to 02."""
    years = sorted(clues.short_years, key=lambda year: (year - _PIVOT) % 100)
    if years and years[0] >= _PIVOT > years[-1]:
        gaps = np.diff(years) % 100
        if gaps.max() >= years[0] - years[-1]:
            raise clues.short_years[years[-1]].refusal(
                f"has a two-digit year, which would lie {100 + years[-1] - years[0]} years after that of "
                f"{clues.short_years[years[0]]}: write the years with four digits"
            )
