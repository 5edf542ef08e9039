"""A small fit of a plain matrix in one kernel call, as `_reduce.arrays` does for one predictor."""

import numpy as np
from numpy.typing import NDArray

from ..._columns.reading import COLUMN_WORDS, ColumnStruct, RowRange
from ..._compile.arrays import array_object
from ..._compile.decorators import kernel
from ..._compile.lane_arrays import as_floats, as_lanes
from ..._compile.lanes import lane
from ..._compile.memory import address, advance, pointer, scratch, start_of
from ..._compile.structs import struct_at
from ..._math.factor import MOST_PREDICTORS, MOST_VARIABLES, put_lane, state_size
from ..._math.plane import STATUS, Reading, intercept, plane_size, r2, slope, solve
from ..arrays import describe_array
from .along import buffer_floats, reduce_range
from .workspace import make_workspace, workspace_floats

_COLUMNS = (MOST_VARIABLES + 1) * COLUMN_WORDS


@kernel
def fit_matrix(x: int, x_type: int, y: int, y_type: int, epsilon: float, memory: NDArray, out: NDArray) -> tuple:
    """The status, intercept and R² of one fit with an intercept. `out` gets its slopes, and then its state."""
    matrix = array_object(x)
    length, count = pointer(matrix.shape, np.int64)[0], pointer(matrix.shape, np.int64)[1]
    columns = scratch(_COLUMNS, np.int64)
    epsilons = scratch(MOST_PREDICTORS, np.float64)
    for j in range(count + 2):
        describe_array(columns, j, x if j < count else y, x_type if j < count else y_type if j == count else 0)
        if j < count:
            struct_at(ColumnStruct, columns, j).values.address += j * pointer(matrix.strides, np.int64)[1]
            epsilons[j] = epsilon
    variables = count + 1
    start = pointer((address(start_of(memory)) + 63) & -64, np.float64)
    state = as_lanes(advance(start, workspace_floats(variables)))
    plane = advance(state, state_size(variables))
    buffers = as_floats(advance(plane, plane_size(variables)))
    rows = RowRange(0, 0, length, 0, False)
    reduce_range(make_workspace(start, variables), columns, rows, buffers, buffer_floats(length), state)
    solve(state, Reading(variables, True, False, epsilons, epsilons), plane)  # Solving reads no units.
    for j in range(count):
        out[j] = lane(slope(plane, variables, j), 0)
    put_lane(state, 0, state_size(variables), advance(start_of(out), count))
    return lane(plane[STATUS], 0), lane(intercept(plane, state, variables), 0), lane(r2(plane), 0)
