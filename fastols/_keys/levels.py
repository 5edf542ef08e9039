"""An x of text or categories as 0 and 1. It is coded a slice at a time, and kept as one bit per row."""

import numpy as np
from numpy.typing import NDArray

from .._columns.categories import Categories
from .._columns.column import Column, bit_column
from .._columns.labels import Labels, concatenate, rank
from .._columns.spelling import are_codes, spelt_by
from .._columns.values import Values, sliced
from .._wording import terms
from .grouping import Grouping, group, match

_SLICE = 1 << 19  # Rows; a multiple of 8.


_CONVERSIONS = {
    "numbers": (
        'x.astype(float) in NumPy or pandas, x.cast(pl.String).cast(pl.Float64) in Polars, or x.cast("double") in Arrow'
    ),
    "dates": (
        "pd.to_datetime(x.astype(str)) in pandas, x.cast(pl.String).str.to_datetime() in Polars, or "
        'x.cast("timestamp[us]") in Arrow'
    ),
    "durations": "pd.to_timedelta(x.astype(str))",
}
_SAMPLE = 1000  # Levels looked at to see what they spell.


def check_levels(levels: Labels) -> None:
    """Refuse levels that cannot be coded 0 and 1. One alone is never refused: the other may come in a later chunk."""
    if len(levels.values) < 2 or levels.values.dtype == bool:
        return
    sample = list(levels.values[:: len(levels.values) // _SAMPLE + 1])
    spelt = [spelt_by(level) for level in sample]
    shown = ", ".join(repr(str(level)) for level in levels.values[:4]) + (", ..." if len(levels.values) > 4 else "")
    kind = max(_CONVERSIONS, key=spelt.count)
    if all(spelt) and not (set(spelt) == {"numbers"} and len(sample) == 2 and are_codes(sample)):
        kind = "dates" if "dates" in spelt else kind
        advice = terms(python=f"convert them, as in {_CONVERSIONS[kind]}", command_line=f"store them as {kind}")
        raise ValueError(
            f"x holds {kind} as text or categories ({shown}), and coding them 0 and 1 would lose their distance: "
            f"{advice}. To compare two groups, make x a boolean"
        )
    if len(levels.values) == 2:
        return
    if 2 * spelt.count(kind) > len(sample):
        converter = {"numbers": "to_numeric", "dates": "to_datetime", "durations": "to_timedelta"}[kind]
        raise ValueError(
            f"x holds {kind} as text, and other text such as {str(sample[spelt.index(None)])!r}: "
            f"make that missing, and convert the rest, as in pd.{converter}"
            '(x.astype(str), errors="coerce")'
        )
    raise ValueError(
        f"x has {len(levels.values)} levels ({shown}), but a line compares only two: keep the rows of two levels, or "
        "test all of them with fastols.anova(x, y). As predictors, each level but one takes a 0/1 column"
    )


def _found(values: Values, threads: int) -> tuple[Grouping, NDArray, Labels]:
    """The grouping by x, and the codes and labels of the levels that occur."""
    grouping = group([values], threads)
    used = grouping.occurring()
    (labels,) = grouping.labels(used)
    if labels.missing is None:
        return grouping, used, labels
    return grouping, used[~labels.missing], labels.take(~labels.missing)


def _packed_rows(grouping: Grouping, used: NDArray) -> list[NDArray]:
    """For each of the codes `used`, a bit for each row that has it."""
    codes = grouping.codes()
    return [np.packbits(codes == code, bitorder="little") for code in used]


def _positions(found: Labels, levels: Labels, threads: int) -> NDArray:
    positions = match((found,), (levels,), threads)
    if (positions < 0).any():
        unknown = found.values[positions < 0].tolist()[0]
        raise ValueError(f"x holds {unknown!r}, but the fit's levels are {levels.values.tolist()}")
    return positions


def coded(values: Values, levels: Labels | None, threads: int) -> tuple[Column, Labels]:
    """The column of codes and its levels: those given, else two declared categories, else those that occur."""
    if len(values.shape) != 1:
        raise ValueError(f"an x of text or categories must be one column, found shape {values.shape}")
    (length,) = values.shape
    given = levels is not None
    declared = values.declared if isinstance(values, Categories) else None
    ones, present = np.zeros((2, -(-length // 8)), np.uint8)
    for first in range(0, length or 1, _SLICE):
        last = min(first + _SLICE, length)
        grouping, used, found = _found(sliced(values, first, last) if length > _SLICE else values, threads)
        if levels is None:
            levels = found._replace(values=declared) if declared is not None and len(declared) == 2 else found
        elif not given and len(found.values):
            ranks, widened = rank(concatenate([levels, found]))
            if len(levels.values) == 1 and ranks[0]:  # The only level so far turns out to be the second.
                ones[:] = present
            levels = widened
        if not given:
            check_levels(_found(values, threads)[2] if len(levels.values) > 2 and length > _SLICE else levels)
        positions = range(len(used)) if levels is found else _positions(found, levels, threads)
        for position, rows in zip(positions, _packed_rows(grouping, used)):
            for bits in (present, ones)[: 1 + position]:
                bits[first // 8 :][: len(rows)] |= rows
    assert levels is not None
    return bit_column(ones, present, length), levels
