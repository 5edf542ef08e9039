"""Labels that are really numbers or dates. Coded as two levels, or counted as rows, they would lose their distance."""

import re
from collections.abc import Sequence
from typing import Any

import numpy as np

from .labels import family_of

_NUMBER = re.compile(r"[-+−]?(\d[\d,' ]*\.?\d*|\.\d+)(e[-+]?\d+)?|\d[\d.]*,\d+", re.IGNORECASE)
_MONTH = r"""(
    jan(uary)? | feb(ruary)? | mar(ch)? | apr(il)? | may | june? | july? | aug(ust)? | sep(t|tember)? | oct(ober)?
    | nov(ember)? | dec(ember)?
)\.?"""
_WEEKDAY = r"(mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,?\ "
_DAY = r"\d\d?(st|nd|rd|th)?"
_DATE = re.compile(
    rf"""({_WEEKDAY})?(
        \d{{4}}[-/.]\d\d?[-/.]\d\d? | \d\d?[-/.]\d\d?[-/.]\d\d(\d\d)? | \d{{8}}T\d+Z?
        | \d{{4}}[-/M](0?[1-9]|1[0-2]) | (0?[1-9]|1[0-2])[-/]\d{{4}}
        | \d{{4}}[-\ ]?(Q[1-4]|W\d\d) | Q[1-4][-\ ]\d{{4}}
        | ({_DAY}[-/\ ]?)?{_MONTH},?[-/\ ]?({_DAY},?[-\ ])?\d\d(\d\d)? | \d{{4}}[-\ ]{_MONTH}([-\ ]\d\d?)?
    )(Z | ,?[T:\ ]\d\d?(:\d\d.*)?)?""",
    re.IGNORECASE | re.VERBOSE,
)


def spelt_by(label: Any) -> str | None:
    """ "numbers", "dates" or "durations" if the label is one or spells one, and else None."""
    if isinstance(label, bytes):
        label = label.decode("latin-1")
    if isinstance(label, str):
        text = label.strip()
        return "dates" if _DATE.fullmatch(text) else "numbers" if _NUMBER.fullmatch(text) else None
    family = family_of(type(label))
    if family == "cftime":
        return "dates"
    return family if family in ("numbers", "dates", "durations") else None


def are_codes(labels: Sequence[Any]) -> bool:
    """Whether these numbers, or their spellings, are only 0 and 1."""
    spellings = (label.decode("latin-1") if isinstance(label, bytes) else label for label in labels)
    return all(
        re.fullmatch(r"\s*[01](\.0*)?\s*", label) if isinstance(label, str) else np.isin(label, (0, 1))
        for label in spellings
    )
