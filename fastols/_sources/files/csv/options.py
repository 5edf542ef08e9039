"""How to read CSV, as `scan_csv` and the command line are told."""

from typing import NamedTuple

_NAMED_SEPARATORS = {"tab": "\t", "\\t": "\t", "space": " "}


class CsvOptions(NamedTuple):
    """As `scan_csv` describes them."""

    separator: str | None = None
    decimal: str | None = None
    date_format: str | None = None
    encoding: str | None = None
    missing: tuple[str, ...] = ()
    skip_rows: int = 0
    skip_footer: int | None = None


def checked_separator(text: str) -> str:
    character = _NAMED_SEPARATORS.get(text, text)
    if len(character) != 1 or character in '"\r\n\0':
        raise ValueError(f"expected one character, tab or space as the separator, found {text!r}")
    return character


def checked_encoding(name: str) -> str:
    try:
        "a".encode(name)
    except LookupError:
        raise ValueError(f"unknown encoding {name!r}: try cp1252, latin-1 or utf-16") from None
    return name
