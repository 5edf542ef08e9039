"""Dask data to states: a task per chunk and a tree of merges, on the active scheduler."""

import functools
import itertools
import operator
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
from dask import compute, delayed

from ..._columns.libraries import is_on_gpu
from ..._columns.options import Options
from ..._columns.pairing import is_dask_frame
from ..._columns.request import Request
from ..._columns.selecting import select
from ..._reduce.driver import reduce
from ..._reduce.faults import Place, first_places, place_words
from ..._reduce.rows import prepare
from ..._states.metadata import joined
from ..._states.pairwise import merge_pairwise
from ..._states.table import StateTable, combine
from ..source import Result, Source, Task
from .columns import Roles, resolve
from .grid import JOB, Grid
from .ordering import is_ordered
from .tree import reduce_blocks, unique_name

_THREADS = 1  # Dask runs a task per core already.

Region = tuple[slice, ...]


class UnevenChunks(ValueError):
    """Columns whose lengths were unknown turned out to be cut at different rows."""


class _Tally(NamedTuple):
    """The states of consecutive rows, and the first place with each fault that will be an error."""

    table: StateTable
    length: int
    faults: dict[int, Place]


class _Chunk(NamedTuple):
    """What a task knows of its chunk before Dask hands it the rest."""

    roles: Roles
    row_dimensions: dict[str, int]
    local: dict[str, Any]
    region: Region

    def run(self, gathered: dict[str, Any]) -> Any:
        columns = gathered | self.local
        job = columns.pop(JOB)
        if any(map(is_on_gpu, gathered.values())):
            raise TypeError("these Dask chunks are on a GPU: pass each to Accumulator.update, and merge the results")
        # Checked here, since a lone row would otherwise broadcast.
        lengths = {
            s: columns[s].shape[d] if d else len(columns[s]) for s, d in self.row_dimensions.items() if s in gathered
        }
        if len(set(lengths.values())) > 1:
            raise UnevenChunks(f"the lengths differ within a partition: {lengths}; take the columns from one DataFrame")
        return job(self.roles.request(columns), self.region, _THREADS)


def _tally(options: Options, roles: Roles, request: Request, region: Region, threads: int) -> _Tally:
    selection = select(request)._replace(names=roles.names)
    if options.y_alone:
        selection = selection._replace(x=selection.ys[0])
    rows = prepare(selection, threads, counted=options.counted)
    table = reduce(rows, threads, options)
    options.unit(table.metadata.x_kind)
    corner = (0, *(span.start for span in region))
    places = first_places(rows, table, options)
    return _Tally(table, rows.length, {fault: tuple(map(operator.add, corner, at)) for fault, at in places.items()})


def _merged(*tallies: _Tally) -> _Tally:
    length = 0
    faults: dict[int, Place] = {}
    for tally in tallies:
        for fault, (row, *series) in tally.faults.items():
            faults.setdefault(fault, (length + row, *series))
        length += tally.length
    return _Tally(combine([tally.table for tally in tallies], _THREADS), length, faults)


def _joined(join: Callable[[Result, Result], Result], *parts: Result) -> Result:
    return merge_pairwise(parts, join)


def _regions(grid: Grid) -> list[Region]:
    return list(itertools.product(*grid.slices[1:]))


def _trees(grid: Grid, roles: Roles, merge: Callable[..., Any]) -> list[Any]:
    """For each of the grid's regions, a Delayed that runs the job on its chunks and merges them in order."""
    gathered = grid.gathered()
    local_parts = grid.local_parts()
    row_dimensions = grid.row_dimensions()
    steps = np.empty(gathered.numblocks, object)
    for across, region in zip(np.ndindex(steps.shape[1:]), _regions(grid)):
        for along in range(len(steps)):
            steps[along, *across] = _Chunk(roles, row_dimensions, local_parts((along, *across)), region).run
    return reduce_blocks(gathered, steps, merge)


def _side_by_side(parts: Sequence[StateTable], grid: Grid) -> StateTable:
    """The parts hold different series of the same rows, so they have the same keys."""
    if len(parts) == 1:
        return parts[0]
    first = parts[0]
    others = grid.layout.shape[1:]
    shape = (*others, *first.metadata.series_shape[len(others) :])
    groups = first.states.shape[:1] if first.keys else ()
    states = np.empty((*groups, *shape, first.metadata.state_kind.size))
    for part, region in zip(parts, _regions(grid)):
        states[(*[slice(None)] * len(groups), *region)] = part.states
    metadata = functools.reduce(joined, (part.metadata._replace(series_shape=shape) for part in parts))
    return StateTable(states, first.keys, metadata)


class DaskSource(Source):
    name = "Dask data"

    def __init__(self, request: Request) -> None:
        self._table, self._columns, roles = resolve(request)
        self._dimensions = roles.names.dimensions  # Coordinates may be large, and workers have no use for them.
        self._roles = roles._replace(names=roles.names._replace(dimensions=None))
        self._faults: dict[int, Place] = {}

    @property
    def ordered(self) -> bool:  # type: ignore[override]
        frames = filter(is_dask_frame, (self._table, *self._columns.values()))
        return all(is_ordered(frame, self._roles.names.keys) for frame in frames)

    def graph(self, options: Options, count: bool = False) -> list[Any]:
        """The first pass, not yet run: a Delayed for each block of series."""
        job = functools.partial(_tally, options, self._roles)
        self._grid = Grid(self._table, self._columns, self._roles, job, count)
        return _trees(self._grid, self._roles, _merged)

    def reduce(self, options: Options, threads: int) -> StateTable:
        try:
            tallies = compute(*self.graph(options))
        except UnevenChunks:
            tallies = compute(*self.graph(options, count=True))
        for fault in {fault for tally in tallies for fault in tally.faults}:
            self._faults[fault] = min(tally.faults[fault] for tally in tallies if fault in tally.faults)
        states, keys, metadata = _side_by_side([tally.table for tally in tallies], self._grid)
        names = metadata.names._replace(dimensions=self._dimensions and self._dimensions.without_axis())
        return self.check(StateTable(states, keys, metadata._replace(names=names)), options)

    def fold(self, task: Task[Result], join: Callable[[Result, Result], Result], threads: int) -> Result:
        # The task may hold every fit's line. Under a key of its own it is sent once to a worker, not once per chunk.
        grid = self._grid.for_job(delayed(task, name=unique_name("job"), traverse=False))
        return merge_pairwise(compute(*_trees(grid, self._roles, functools.partial(_joined, join))), join)

    def place(self, fault: int) -> str:
        return place_words(self._faults.get(fault), self._grid.layout)
