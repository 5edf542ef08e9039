"""A request made ready for kernels, with a long list of names as y read as one column of many series."""

from .._columns.column import Column, viewed
from .._columns.frame_arrays import named_array
from .._columns.request import Request, Selection
from .._columns.selecting import select
from .._columns.shapes import line_up
from .._columns.values import numeric_column
from .rows import Rows, prepare


def select_and_prepare(request: Request, threads: int, counted: bool = False) -> tuple[Selection, Rows]:
    """The rows have one y for each name, or a single one whose series are the names. Their states are the same."""
    array = named_array(request.data, request.y) if request.axis is None else None
    if array is not None:
        # The first name stands for all, while the other columns are found, checked and lined up.
        selection = select(request._replace(y=request.y[:1]))
        selection = selection._replace(names=selection.names._replace(series=tuple(request.y)))
        rows = prepare(selection, threads, counted=counted)
        if rows.layout.shape == array.shape[:1]:

            def shared(column: Column) -> Column:
                return viewed(column, array.shape, [0, None])

            return selection, rows._replace(
                xs=tuple(map(shared, rows.xs)),
                ys=[numeric_column(array)],
                weights=rows.weights and shared(rows.weights),
                layout=line_up({"y": array.shape}, 0),
            )
    selection = select(request)
    return selection, prepare(selection, threads, counted=counted)
