"""The rows of a batch, for any number of predictors."""

from ..._columns.reading import Block, ColumnStruct
from ..._compile.decorators import inline, routine
from ..._compile.lanes import WIDTH
from ..._compile.memory import Pointer, address, advance, out_of_line
from ..._compile.structs import struct_at
from ..._reduce.several.workspace import set_column
from ..lane_rows import CACHE_LINE, read_column
from ..strips import ALL_LANES, Batch, whole_squares


@inline
def rows_floats(variables: int) -> int:
    """A `BlockColumn` for each variable and the weights, and then the values and low parts of each."""
    return (variables + 1) * (WIDTH + 2 * ALL_LANES)


@inline
def column_room(rows: Pointer, variables: int, k: int) -> Pointer:
    return advance(rows, (variables + 1) * WIDTH + 2 * k * ALL_LANES)


@routine
def read_variables(batch: Batch, variables: int, ranges: Pointer, steps: int, rows: Pointer) -> None:
    """As `lane_rows.read_lanes`, into `rows_floats` of memory."""
    out_of_line()
    for k in range(variables + 1):
        column = struct_at(ColumnStruct, batch.job.columns, k)
        found = read_column(batch, column, ranges, whole_squares(steps), column_room(rows, variables, k))
        set_column(address(rows), k, Block(found.values, found.low, WIDTH, found.ahead, CACHE_LINE, False), 0)
