"""Regular expressions for dates: the spellings that need no option, and those that `strptime` codes describe.

Their named groups are the fields that `dates` puts together. Arrow's own `strptime` knows no fractions of a second,
ignores zone names, and takes 24 for the year 24.
"""

import functools
import re

MONTHS = (
    "january", "february", "march", "april", "may", "june", "july", "august", "september", "october", "november",
    "december",
)  # fmt: skip

_YEAR = r"(?P<year>\d{4})"
_SHORT_YEAR = r"(?P<short_year>\d\d)"
_ANY_YEAR = f"(?:{_YEAR}|{_SHORT_YEAR})"
_MONTH = r"(?P<month>\d\d?)"
_MONTH_NAME = f"(?P<month_name>{'|'.join(f'{name}|{name[:3]}' for name in MONTHS)}|sept)"
_DAY = r"(?P<day>\d\d?)"
_NTH_DAY = f"{_DAY}(?:st|nd|rd|th)?"
_WEEKDAY = r"(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*"
_HOUR = r"(?P<hour>\d\d?)"
_FRACTION = r"(?P<fraction>\d{1,9})"
_HALF = "(?P<half>am|pm)"
_ZONE = r"(?P<zone>(?:utc|gmt)? ?[-+]\d\d?(?::?\d\d)?|[a-z][a-z/_]*)"
_TIME = rf"(?:[t ,]+{_HOUR}(?::(?P<minute>\d\d)(?::(?P<second>\d\d)(?:[.,]{_FRACTION})?)?)? ?{_HALF}? ?{_ZONE}?)?"
_DAYS = (
    f"{_YEAR}[-/.]{_MONTH}[-/.]{_DAY}",
    rf"{_DAY}\. ?{_MONTH}\. ?{_ANY_YEAR}",
    rf"(?P<left>\d\d?)[-/](?P<right>\d\d?)[-/]{_ANY_YEAR}",  # The day and the month, in either order.
    f"{_NTH_DAY}[-/. ]*{_MONTH_NAME}[-/., ]*{_ANY_YEAR}",
    f"{_MONTH_NAME}[-/. ]+{_NTH_DAY}[-/, ]+{_YEAR}",
    f"{_YEAR}[-/ ]{_MONTH_NAME}[-/ ]{_DAY}",
)
_WHOLE_MONTHS = (
    rf"{_YEAR}[-/](?P<month_or_season>\d\d)",
    f"{_MONTH}[-/]{_YEAR}",
    f"{_MONTH_NAME}[-/., ]*{_YEAR}",
    f"{_YEAR}[-/ ]{_MONTH_NAME}",
)
SPELLINGS = (*(f"(?:{_WEEKDAY},? )?{day}{_TIME}" for day in _DAYS), *_WHOLE_MONTHS)

_SHORTHANDS = {"%F": "%Y-%m-%d", "%T": "%H:%M:%S", "%D": "%m/%d/%y", "%R": "%H:%M"}
_CODES = {
    "Y": _YEAR, "y": _SHORT_YEAR, "m": _MONTH, "b": _MONTH_NAME, "B": _MONTH_NAME, "h": _MONTH_NAME, "d": _DAY,
    "e": _DAY, "a": _WEEKDAY, "A": _WEEKDAY, "H": _HOUR, "I": _HOUR, "p": _HALF, "M": r"(?P<minute>\d\d?)",
    "S": r"(?P<second>\d\d?)", "f": _FRACTION, "g": _FRACTION, "n": _FRACTION, "z": _ZONE, "Z": _ZONE, "%": "%",
}  # fmt: skip


@functools.lru_cache(16)
def pattern_of(date_format: str) -> str | None:
    """None if the format has rare codes, such as weeks, which are left to Python's `strptime`."""
    parts = re.findall(r"%-?.|\s+|.", re.sub("%.", lambda code: _SHORTHANDS.get(code[0], code[0]), date_format))
    codes = _CODES | {"Z": "[a-z]+"} if "%z" in parts else _CODES  # Beside an offset, a zone's name adds nothing.
    pattern = ""
    for part in parts:
        if not part.startswith("%"):
            pattern += r"\s+" if part.isspace() else part if part.isalnum() or not part.isascii() else "\\" + part
        elif len(part) > 1 and part[-1] in codes:
            pattern += codes[part[-1]]
        else:
            return None
    if re.search("%[YymdHIMS]%[YymdHIMS]", date_format):  # 2024131 could be two dates.
        pattern = pattern.replace(r"\d\d?)", r"\d\d)")
    fields = re.findall(r"\?P<(\w+)>", pattern)
    return pattern if fields and len(set(fields)) == len(fields) else None
