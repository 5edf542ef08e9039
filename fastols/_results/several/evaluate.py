"""Fits of several predictors at new rows: fitted values, residuals and variances."""

import numpy as np
from numpy.typing import NDArray

from ..._columns.reading import BLOCK, RowRange
from ..._compile.decorators import kernel
from ..._compile.lane_arrays import as_lanes
from ..._compile.lanes import WIDTH, store_first
from ..._compile.memory import advance, scratch, start_of
from ..._math.factor import gather_states
from ..._reduce.several.along import buffer_floats, buffers_floats, read_block
from ..._reduce.several.at_rows import centre_row, fitted, residual, squared_norm
from ..._reduce.several.workspace import make_workspace, workspace_floats

FITTED, RESIDUAL, VARIANCE = range(3)


def memory_floats(variables: int, rows: int, size: int) -> int:
    return workspace_floats(variables) + WIDTH * size + buffers_floats(variables, rows)


@kernel
def evaluate_rows(
    first: int, last: int, columns: NDArray, groups: NDArray, series_fits: int, planes: NDArray, which: int,
    memory: NDArray, out: NDArray,
) -> None:  # fmt: skip
    """Fill flat (series, block) first..last of `out`, which is (series, row).

    A row belongs to planes[(groups[row] + 1) × series_fits + series], so the first planes are those of unseen keys.
    Without `groups` it is planes[series]. With one fit for each group, all series share it.
    """
    variables = len(columns) - 1
    length = out.shape[1]
    size = planes.shape[1]
    work = make_workspace(start_of(memory), variables)
    plane = as_lanes(advance(start_of(memory), workspace_floats(variables)))
    buffers = advance(start_of(memory), workspace_floats(variables) + WIDTH * size)
    gaps = as_lanes(work.sums)
    starts = scratch(WIDTH, np.int64)
    for j in range(WIDTH):
        starts[j] = -1
    blocks = (length + BLOCK - 1) // BLOCK
    for flat in range(first, last):
        series = flat // blocks
        begin = flat % blocks * BLOCK
        end = begin + BLOCK if begin + BLOCK < length else length
        read_block(
            work, start_of(columns), RowRange(series, begin, end - begin, 0, False), buffers, buffer_floats(length)
        )
        for step in range(work.steps):
            row = begin + step * WIDTH
            changed = False
            for j in range(WIDTH if len(groups) or not step else 0):
                group = groups[row + j if row + j < end else row] + 1 if len(groups) else 0
                start = (group * series_fits + (series if series_fits > 1 else 0)) * size
                changed |= start != starts[j]
                starts[j] = start
            if changed:
                gather_states(start_of(planes), starts, size, plane)
            centre_row(work, step, plane, gaps)
            if which == VARIANCE:
                value = squared_norm(plane, variables, gaps)
            else:
                value = residual(plane, variables, gaps) if which == RESIDUAL else fitted(plane, variables, gaps)
            store_first(start_of(out), series * length + row, value, end - row)
