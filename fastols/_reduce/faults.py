"""Finding the first row that is missing, infinite or of negative weight, so that an error can name it.

The states show whether there is such a row, so rows are searched only when an error will follow.
"""

import itertools
import math
from math import inf

import numpy as np
from numpy.typing import NDArray

from .._columns.described import Described
from .._columns.options import Options
from .._columns.reading import BLOCK, ROW_BUFFERS, RowRange, item, read_rows
from .._columns.shapes import Layout
from .._compile.decorators import kernel
from .._compile.memory import lesser, scratch, start_of
from .._math.state import INFINITE_ROW, MISSING, MISSING_ROW, NEGATIVE_WEIGHT, WEIGHT, has_fault, row_state
from .._states.table import StateTable
from .rows import Rows
from .several import faults as several_faults

Place = tuple[int, ...]  # A row, then its index along each dimension of the series.


def faults_in(table: StateTable, options: Options) -> list[int]:
    """The faults that these states show and that will be an error, the gravest first."""
    states = table.states
    faults = []
    if table.metadata.weighted and not (states[..., WEIGHT] >= 0).all():
        faults.append(NEGATIVE_WEIGHT)
    if options.nan_policy == "raise" and states[..., MISSING].any():
        faults.append(MISSING_ROW)
    if states.ndim == 1 and states[WEIGHT] == inf:  # Among many fits, it is only a status.
        faults.append(INFINITE_ROW)
    return faults


@kernel
def find_row(columns: NDArray, length: int, width: int, fault: int) -> tuple[int, int]:
    """The first (row, series) with the given fault, or (-1, -1)."""
    buffers = scratch(ROW_BUFFERS, np.float64)
    found = (-1, -1)
    for start in range(0, length, BLOCK):
        count = lesser(BLOCK, length - start)
        for series in range(width):
            x, y, w = read_rows(start_of(columns), RowRange(series, start, count, 0, False), buffers, 8)
            for i in range(count):
                if has_fault(row_state(x.values[i], 0.0, y.values[i], 0.0, item(w.values, i, 1.0)), fault):
                    found = (start + i, series)
                    count = i  # In the other series, only an earlier row counts.
                    break
        if found[0] >= 0:
            break
    return found


def first_place(rows: Rows, fault: int) -> Place | None:
    found = []
    if fault == INFINITE_ROW and len(rows.xs) > 1:  # It counts only in a row that no other predictor lacks.
        found += [several_faults.first_infinity((*rows.xs, y, rows.weights)) for y in rows.ys]
    else:
        for x, y in itertools.product(rows.xs, rows.ys):
            described = Described(x, y, rows.weights)
            found.append(find_row(described.words, rows.length, rows.width, fault))
    row, series = min((place for place in found if place[0] >= 0), default=(-1, -1))
    return None if row < 0 else (row, *map(int, np.unravel_index(series, rows.layout.shape[1:])))


def first_places(rows: Rows, table: StateTable, options: Options) -> dict[int, Place]:
    """For a chunk whose rows will be gone when the error is raised: the first place of each of the `faults_in` it."""
    places = {fault: first_place(rows, fault) for fault in faults_in(table, options)}
    return {fault: place for fault, place in places.items() if place}


def place_words(place: Place | None, layout: Layout) -> str:
    if place is None:
        return "a row"
    row, *index = place
    index.insert(layout.axis, row)
    return f"row {row}, at index {tuple(index)}" if math.prod(layout.shape[1:]) > 1 else f"row {row}"
