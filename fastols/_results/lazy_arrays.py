"""Values at the rows of Dask arrays, as Dask arrays. Each task runs the code for rows in memory."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._columns.convert import as_values
from .._columns.libraries import is_lazy
from .._columns.request import Selection, columns_of, with_columns
from .._columns.shapes import Layout, Shape
from .._columns.tables import cut
from .._states.model import Model
from .indexing import subset
from .new_rows import labelled_rows, layout_of, rows_of


@dataclass
class _Job:
    """All that a block's task needs beside its Dask columns. Dask sends it to each worker once.

    Columns go by their positions in `columns_of(selection)`.
    """

    model: Model
    which: int
    critical: NDArray | None
    selection: Selection  # With None for each lazy column.
    singles: set[str]
    lazy: list[int]
    shapes: dict[int, Shape]  # Of the columns that are not single values.
    layout: Layout

    @property
    def rank(self) -> int:
        """The result's axes, without that of a list of names."""
        return len(self.layout.shape) - bool(self.model.table.metadata.names.series)

    def axes(self, column: int) -> tuple[int, ...]:
        """As arrays line up: a 1-D column lies along the rows' axis, and the others broadcast."""
        count = len(self.shapes[column])
        return (self.layout.axis,) * count if 1 in (count, self.rank) else tuple(range(self.rank - count, self.rank))


def _at_block(job: _Job, *blocks: Any) -> NDArray:
    """`blocks` are the lazy columns' blocks, and then the block's positions along each axis."""
    positions = blocks[len(job.lazy) :]
    spans = [slice(at[0], at[-1] + 1) if len(at) else slice(0, 0) for at in positions]
    columns = columns_of(job.selection)
    for i, block in zip(job.lazy, blocks):
        columns[i] = block
    for i in job.shapes.keys() - job.lazy:
        index = (slice(0, 1) if length == 1 else spans[axis] for axis, length in zip(job.axes(i), job.shapes[i]))
        columns[i] = cut(columns[i], tuple(index))
    model = job.model
    critical = job.critical
    axis = job.layout.axis
    if model.table.metadata.axis is not None:
        every_group = [slice(None)] * bool(model.table.keys)
        fits = (*every_group, *spans[:axis], *spans[axis + 1 :])
        model = subset(model, fits)
        critical = None if critical is None else critical[fits]
    rows = rows_of(model, with_columns(job.selection, columns), job.singles)
    ends = () if critical is None else (2,)
    values = np.moveaxis(rows.values(job.which, critical), len(ends), len(ends) + rows.layout.axis)
    # A block of shape (n, 1) was read as one column, and gets its last axis back.
    return values.reshape(*ends, *map(len, positions), *job.layout.shape[job.rank :])


def _graph(job: _Job, columns: list[Any]) -> Any:
    import dask.array as da
    from dask import delayed

    arguments: list[Any] = [delayed(job, traverse=False), None]
    for i in job.lazy:
        is_one_column = job.rank == 1 and columns[i].ndim == 2
        arguments += [columns[i][:, 0], (0,)] if is_one_column else [columns[i], job.axes(i)]
    # Dask cuts these positions as it cuts the columns, so each task learns where its block lies.
    length, *others = job.layout.shape[: job.rank]
    others.insert(job.layout.axis, length)
    for axis, size in enumerate(others):
        arguments += [da.arange(size, chunks=-1), (axis,)]
    ends = {} if job.critical is None else {-1: 2}
    names = {job.rank: job.layout.shape[-1]} if job.model.table.metadata.names.series else {}
    axes = (*ends, *range(job.rank), *names)
    return da.blockwise(_at_block, axes, *arguments, new_axes=ends | names, meta=np.empty((0,) * len(axes)))


def of_blocks(model: Model, which: int, critical: NDArray | None, selection: Selection, singles: set[str]) -> Any:
    """The values as a Dask array, labelled if the rows are. None if the columns must be computed for them."""
    columns = columns_of(selection)
    lazy = [i for i, column in enumerate(columns) if is_lazy(column)]
    needs_all_rows = model.table.keys and (selection.x is None or not selection.keys)
    if needs_all_rows or any(not hasattr(type(columns[i]), "rechunk") or not columns[i].ndim for i in lazy):
        return None
    for i in lazy:
        if np.isnan(columns[i].size):
            columns[i] = columns[i].copy().compute_chunk_sizes()
    roles = [*selection.names.x_roles, "weights", "on", *["y"] * len(selection.ys), *selection.key_roles]
    shapes = {
        i: column.shape if i in lazy else as_values(column).shape
        for i, column in enumerate(columns)
        if column is not None and roles[i] not in singles
    }
    named_shapes = {f"{roles[i]}{i - roles.index(roles[i]) or ''}": shape for i, shape in shapes.items()}
    layout = layout_of(named_shapes, model.table.metadata)
    if selection.x is None:
        columns[0] = np.arange(layout.shape[0])
        shapes[0] = layout.shape[:1]
    in_memory = with_columns(selection, [None if i in lazy else column for i, column in enumerate(columns)])
    without_labels = in_memory._replace(names=selection.names._replace(dimensions=None), labels={})
    job = _Job(model, which, critical, without_labels, singles, lazy, shapes, layout)
    values = _graph(job, columns)
    if critical is None:
        return labelled_rows(values, model, layout, selection)
    return labelled_rows(values[0], model, layout, selection), labelled_rows(values[1], model, layout, selection)
