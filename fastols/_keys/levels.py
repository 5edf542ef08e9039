"""An x of text or categories as 0 and 1. It is coded a slice at a time, and kept as one bit per row."""

import numpy as np
from numpy.typing import NDArray

from .._columns.column import Column, bit_column
from .._columns.labels import Labels, concatenate, rank
from .._columns.values import Categories, Values, sliced
from .grouping import Grouping, group, match

_SLICE = 1 << 19  # Rows; a multiple of 8.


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
    (length,), given = values.shape, levels is not None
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
        if len(levels.values) > 2:
            raise too_many_levels((_found(values, threads)[2] if length > _SLICE else levels).values)
        positions = range(len(used)) if levels is found else _positions(found, levels, threads)
        for position, rows in zip(positions, _packed_rows(grouping, used)):
            for bits in (present, ones)[: 1 + position]:
                bits[first // 8 :][: len(rows)] |= rows
    assert levels is not None
    return bit_column(ones, present, length), levels


def too_many_levels(levels: NDArray) -> ValueError:
    shown = ", ".join(map(repr, levels[:4].tolist())) + (", ..." if len(levels) > 4 else "")
    return ValueError(
        f"x has {len(levels)} levels ({shown}), but a line compares only two; for one fit per level, use by="
    )
