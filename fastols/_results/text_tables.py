"""Numbers, names and tables as text and as HTML."""

from html import escape
from typing import Any, Self
from unicodedata import combining, east_asian_width

Table = list[list[str]]  # The header, then the rows.

_STARS = ((0.001, "***"), (0.01, "**"), (0.05, "*"), (0.1, "."))
_STAR_KEY = ("---", "Signif. codes:  " + "  ".join(f"{mark} p < {bound}" for bound, mark in _STARS))


class Summary(str):
    """Text that a prompt shows without quotes, and a notebook as a table."""

    _html: str

    def __new__(cls, text: str, html: str) -> Self:
        summary = super().__new__(cls, text)
        summary._html = html
        return summary

    def __repr__(self) -> str:
        return str(self)

    def _repr_html_(self) -> str:
        return self._html

    def __reduce__(self) -> tuple[Any, ...]:
        return str, (str(self),)


def number(value: Any, digits: int = 4) -> str:
    if 10**digits - 0.5 <= abs(value) < 1e9:  # Shorter than with an exponent, and easier to read.
        return f"{value:.0f}"
    return "NaN" if value != value else f"{value + 0.0:.{digits}g}"


def degrees(df: Any) -> str:
    """Degrees of freedom: every digit of a whole number."""
    return number(df, 15 if df % 1 == 0 else 4)


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}" if count == 1 else f"{count:,} {noun}s"


def p_value(value: Any) -> str:
    return "<1e-300" if value < 1e-300 else number(value, 3)


def stars(p: Any) -> str:
    """R's mark for a p-value, padded so that it lies flush left."""
    return next((mark for bound, mark in _STARS if p < bound), "").ljust(3)


def star_key(table: Table) -> tuple[str, ...]:
    """The lines that explain the marks in a table's last column, if it has any."""
    return _STAR_KEY if any(row[-1].strip() for row in table) else ()


def printable(value: Any, limit: int = 200) -> str:
    """A user's name or key on one line, with no control characters, and without its middle if it is long."""
    shown = str(value)
    if len(shown) > limit:
        shown = f"{shown[: limit // 2]}...{shown[-(limit // 2 - 3) :]}"
    if shown.isprintable():
        return shown
    return "".join(c if c.isprintable() else repr(c)[1:-1] for c in shown)


def _width(cell: str) -> int:
    """In a terminal, East Asian characters take two columns, and combining accents none."""
    if cell.isascii():
        return len(cell)
    return sum(2 if east_asian_width(c) in ("W", "F") else 1 for c in cell if not combining(c))


def aligned(table: Table, labels: int = 1) -> list[str]:
    """A line for each row. The first `labels` columns are flush left, and the others flush right."""
    columns = []
    for i, column in enumerate(zip(*table)):
        pad = str.ljust if i < labels else str.rjust
        widths = list(map(_width, column))
        widest = max(widths)
        columns.append([pad(cell, len(cell) + widest - width) for cell, width in zip(column, widths)])
    return ["  ".join(row).rstrip() for row in zip(*columns)]


def _html_row(tag: str, cells: list[str]) -> str:
    return "<tr>" + "".join(f"<{tag}>{escape(cell)}</{tag}>" for cell in cells) + "</tr>"


def html_page(title: str, tables: list[tuple[str, Table]], footer: list[str]) -> str:
    """A title, tables with their captions, and lines of notes."""
    parts = [f"<p><b>{escape(title)}</b></p>"]
    for caption, (header, *rows) in tables:
        body = "".join(_html_row("td", row) for row in rows)
        if caption:
            parts.append(f"<p>{escape(caption)}</p>")
        parts.append(f"<table><thead>{_html_row('th', header)}</thead><tbody>{body}</tbody></table>")
    parts.append(f"<p>{'<br>'.join(map(escape, footer))}</p>")
    # Without these classes, notebooks typeset names that hold a "$".
    return f'<div class="tex2jax_ignore mathjax_ignore">{"".join(parts)}</div>'
