"""Whether each fit's dates come in order, rising or falling. HAC and AR1 mean nothing if they don't."""

import numpy as np
from numpy.typing import NDArray

from .._columns.column import Column, array_column, viewed
from .._columns.described import Described
from .._columns.reading import BLOCK, ROW_BUFFERS, RowRange, item, read_rows
from .._compile.decorators import kernel
from .._compile.memory import scratch, start_of
from .._reduce.rows import Rows
from .._states.metadata import Metadata

# The course of a fit's usable rows. Each date is a float and its remainder; the rest are 0 or 1.
COURSE = np.dtype([(name, "f8") for name in ("seen", "rises", "falls", "first", "first_low", "last", "last_low")])


@kernel
def _follow(columns: NDArray, length: int, codes: NDArray, courses: NDArray) -> None:
    """Fill courses[code, series]. Without `codes`, all rows have the code 0."""
    buffers = scratch(ROW_BUFFERS, np.float64)
    for start in range(0, length, BLOCK):
        count = BLOCK if start + BLOCK < length else length - start
        for series in range(courses.shape[1]):
            x, y, w = read_rows(start_of(columns), RowRange(series, start, count, 0, False), buffers, 8)
            for i in range(count):
                date, low = x.values[i], item(x.low, i, 0.0)
                if date != date or y.values[i] != y.values[i] or not item(w.values, i, 1.0) > 0.0:
                    continue
                course = courses[codes[start + i] if len(codes) else 0, series]
                if course.seen:
                    step = (date - course.last) + (low - course.last_low)
                    if step > 0.0:
                        course.rises = 1.0
                    if step < 0.0:
                        course.falls = 1.0
                else:
                    course.seen = 1.0
                    course.first = date
                    course.first_low = low
                course.last, course.last_low = date, low


def _dates(rows: Rows) -> Column:
    """Of several predictors, the first that holds dates counts. A chunk without any has no usable row."""
    if rows.times or not rows.metadata.predictors:
        return (rows.times or rows.xs)[0]
    return viewed(array_column(np.full(1, np.nan)), rows.layout.shape, [None] * len(rows.layout.shape))


def courses_of(rows: Rows) -> NDArray:
    """The course of each fit that these rows have a part in, in the order of their table of states."""
    dates = _dates(rows)
    grouping = rows.grouping
    codes = grouping.codes() if grouping else np.zeros(0, np.int64)
    courses = np.zeros((len(rows.ys), grouping.slots if grouping else 1, rows.width), COURSE)
    for y, own in zip(rows.ys, courses):
        described = Described(dates, y, rows.weights)
        _follow(described.words, rows.length, codes, own)
    return np.moveaxis(courses[:, grouping.occurring()] if grouping else courses, 0, -1).ravel()


def followed_by(earlier: NDArray, later: NDArray) -> NDArray:
    """The courses of the earlier rows and then the later ones."""
    both = (earlier["seen"] > 0) & (later["seen"] > 0)
    with np.errstate(invalid="ignore"):
        step = (later["first"] - earlier["last"]) + (later["first_low"] - earlier["last_low"])
    joined = np.where(earlier["seen"] > 0, earlier, later)
    joined["rises"] = np.maximum.reduce([earlier["rises"], later["rises"], both & (step > 0)])
    joined["falls"] = np.maximum.reduce([earlier["falls"], later["falls"], both & (step < 0)])
    for end in ("last", "last_low"):
        joined[end] = np.where(both, later[end], joined[end])
    return joined


def are_monotone(courses: NDArray) -> bool:
    return not np.logical_and(courses["rises"], courses["falls"]).any()


def in_order(rows: Rows) -> bool:
    """For rows that are all in memory. Series mostly share their dates, and then one look at those settles it."""
    dates = _dates(rows)
    if rows.width * len(rows.ys) > 1 and not any(dates.values.strides[1:]) and not dates.mask:
        dates = dates._replace(shape=dates.shape[:1])
        layout = rows.layout._replace(shape=dates.shape)
        if are_monotone(courses_of(Rows((dates,), [dates], None, rows.grouping, layout, Metadata()))):
            return True
    return are_monotone(courses_of(rows))
