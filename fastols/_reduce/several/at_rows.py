"""A fitted plane at the rows of a block: what predictions and the second pass of robust errors share.

Here a plane is what `Planes.packed` writes, in lanes:

    the centre     for each variable, a float and its remainder
    the slopes     one for each predictor
    a matrix       (p + 1)² items by rows, to apply to (1, x − centre); only if variances or scores are wanted
"""

from ..._compile.decorators import inline
from ..._compile.lane_arrays import LaneArray
from ..._compile.lanes import Real, muladd, repeat
from ..._compile.memory import advance
from ..._compile.structs import struct_at
from .workspace import BlockColumn, Workspace, gap_at


@inline
def centre_row(work: Workspace, step: int, plane: LaneArray, gaps: LaneArray) -> None:
    """How far each variable lies from the centre, to its last digit. y may be absent."""
    for k in range(work.variables):
        column = struct_at(BlockColumn, work.columns, k)
        if column.values:
            gaps[k] = gap_at(column, step, advance(plane, 2 * k))


@inline
def _rise(plane: LaneArray, variables: int, gaps: LaneArray) -> Real:
    rise = repeat(0.0)
    for j in range(variables - 1):
        rise = muladd(plane[2 * variables + j], gaps[j], rise)
    return rise


@inline
def fitted(plane: LaneArray, variables: int, gaps: LaneArray) -> Real:
    return (_rise(plane, variables, gaps) + plane[2 * variables - 1]) + plane[2 * variables - 2]


@inline
def residual(plane: LaneArray, variables: int, gaps: LaneArray) -> Real:
    return gaps[variables - 1] - _rise(plane, variables, gaps)


@inline
def transformed(plane: LaneArray, variables: int, gaps: LaneArray, k: int, terms: int) -> Real:
    """Item k of the matrix times (1, gaps), where that row of the matrix is 0 beyond `terms` gaps."""
    row = advance(plane, (3 + k) * variables - 1)
    value = row[0]
    for j in range(terms):
        value = muladd(row[j + 1], gaps[j], value)
    return value


@inline
def squared_norm(plane: LaneArray, variables: int, gaps: LaneArray) -> Real:
    total = repeat(0.0)
    for k in range(variables):
        value = transformed(plane, variables, gaps, k, variables - 1)
        total = muladd(value, value, total)
    return total
