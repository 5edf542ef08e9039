"""Finding the first row that is missing, infinite or of negative weight, so that an error can name it."""

import math
from math import inf

import numpy as np
from numpy.typing import NDArray

from .._columns.described import Described
from .._columns.reading import BLOCK, ROW_BUFFERS, RowRange, item, read_rows
from .._columns.shapes import Layout
from .._compile.decorators import kernel
from .._compile.memory import scratch, start_of
from .._math.state import row_state
from .rows import Rows

MISSING_ROW, INFINITE_ROW, NEGATIVE_WEIGHT = range(3)


@kernel
def find_row(columns: NDArray, length: int, width: int, fault: int) -> tuple[int, int]:
    """The first (row, series) with the given fault, or (-1, -1)."""
    buffers, found = scratch(ROW_BUFFERS, np.float64), (-1, -1)
    for start in range(0, length, BLOCK):
        count = BLOCK if start + BLOCK < length else length - start
        for series in range(width):
            x, y, w = read_rows(start_of(columns), RowRange(series, start, count, 0, False), buffers, 8)
            for i in range(count):
                row = row_state(x.values[i], 0.0, y.values[i], 0.0, item(w.values, i, 1.0))
                if row.missing if fault == MISSING_ROW else row.weight == (inf if fault == INFINITE_ROW else -inf):
                    found, count = (start + i, series), i
                    break
        if found[0] >= 0:
            break
    return found


def first_place(rows: Rows, fault: int) -> tuple[int, ...] | None:
    """The first (row, *series) with one of the `faults`."""
    found = []
    for y in rows.ys:
        described = Described(rows.x, y, rows.weights)
        found.append(find_row(described.words, rows.length, rows.width, fault))
    row, series = min((place for place in found if place[0] >= 0), default=(-1, -1))
    return None if row < 0 else (row, *map(int, np.unravel_index(series, rows.layout.shape[1:])))


def place_words(place: tuple[int, ...] | None, layout: Layout) -> str:
    if place is None:
        return "a row"
    row, *index = place
    index.insert(layout.axis, row)
    return f"row {row}, at index {tuple(index)}" if math.prod(layout.shape[1:]) > 1 else f"row {row}"


def locate(rows: Rows, fault: int) -> str:
    """Words for the first row with one of the `faults`, or "" if none has it."""
    place = first_place(rows, fault)
    return place_words(place, rows.layout) if place else ""
