"""Dask data to states: a task per chunk and a tree of merges, on the active scheduler."""

import functools
import itertools
import operator
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
from dask import compute, delayed

from .._inputs.convert import is_on_gpu
from .._inputs.options import Options
from .._inputs.request import Request, select
from .._kernels import evaluate
from .._kernels.state import FIELDS, MISSING, WEIGHT
from . import cpu
from .dask_columns import Roles, resolve
from .dask_grid import JOB, Grid
from .dask_tree import reduce_blocks, unique_name
from .partial import Partial, combine, joined
from .rows import Rows, first_place, place_words, prepare
from .sources import Result, Source, Task

_THREADS = 1  # Dask runs a task per core already.

Region = tuple[slice, ...]


class UnevenChunks(ValueError):
    """Columns whose lengths were unknown turned out to be cut at different rows."""


class _Tally(NamedTuple):
    """The states of consecutive rows, and the first (row, *series) with each fault that will be an error."""

    partial: Partial
    length: int
    faults: dict[int, tuple[int, ...]]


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


def _first_rows(rows: Rows, faults: list[int], region: Region) -> dict[int, tuple[int, ...]]:
    corner, places = (0, *(span.start for span in region)), {fault: first_place(rows, fault) for fault in faults}
    return {fault: tuple(map(operator.add, corner, place)) for fault, place in places.items() if place}


def _tally(options: Options, roles: Roles, request: Request, region: Region, threads: int) -> _Tally:
    rows = prepare(select(request)._replace(names=roles.names), threads)
    partial = cpu.reduce(rows, threads)
    states = partial.states
    options.unit(partial.meaning.x_kind)
    suspected = {
        evaluate.NEGATIVE_WEIGHT: rows.weights and not (states[..., WEIGHT] >= 0).all(),
        evaluate.MISSING_ROW: options.nan_policy == "raise" and states[..., MISSING].any(),
        evaluate.INFINITE_ROW: states.ndim == 1 and states[WEIGHT] == np.inf,
    }
    return _Tally(partial, rows.length, _first_rows(rows, [fault for fault in suspected if suspected[fault]], region))


def _merged(*tallies: _Tally) -> _Tally:
    length = 0
    faults: dict[int, tuple[int, ...]] = {}
    for tally in tallies:
        faults = {fault: (length + row, *series) for fault, (row, *series) in tally.faults.items()} | faults
        length += tally.length
    return _Tally(combine([tally.partial for tally in tallies], _THREADS), length, faults)


def _pairwise(join: Callable[[Result, Result], Result], *parts: Result) -> Result:
    half = len(parts) // 2
    return join(_pairwise(join, *parts[:half]), _pairwise(join, *parts[half:])) if half else parts[0]


def _regions(grid: Grid) -> list[Region]:
    return list(itertools.product(*grid.slices[1:]))


def _trees(grid: Grid, roles: Roles, merge: Callable[..., Any]) -> list[Any]:
    """For each of the grid's regions, a Delayed that runs the job on its chunks and merges them in order."""
    gathered, local_parts, row_dimensions = grid.gathered(), grid.local_parts(), grid.row_dimensions()
    steps = np.empty(gathered.numblocks, object)
    for across, region in zip(np.ndindex(steps.shape[1:]), _regions(grid)):
        for along in range(len(steps)):
            steps[along, *across] = _Chunk(roles, row_dimensions, local_parts((along, *across)), region).run
    return reduce_blocks(gathered, steps, merge)


def _side_by_side(parts: Sequence[Partial], grid: Grid) -> Partial:
    """The parts hold different series of the same rows, so they have the same keys."""
    if len(parts) == 1:
        return parts[0]
    first, others = parts[0], grid.layout.shape[1:]
    shape, groups = (*others, *first.meaning.series_shape[len(others) :]), first.states.shape[: bool(first.keys)]
    states = np.empty((*groups, *shape, FIELDS))
    for part, region in zip(parts, _regions(grid)):
        states[(*[slice(None)] * len(groups), *region)] = part.states
    meaning = functools.reduce(joined, (part.meaning._replace(series_shape=shape) for part in parts))
    return Partial(states, first.keys, meaning)


class DaskSource(Source):
    name = "Dask data"

    def __init__(self, request: Request) -> None:
        self._table, self._columns, roles = resolve(request)
        self._dimensions = roles.names.dimensions  # Coordinates may be large, and workers have no use for them.
        self._roles = roles._replace(names=roles.names._replace(dimensions=None))
        self._faults: dict[int, tuple[int, ...]] = {}

    def graph(self, options: Options, count: bool = False) -> list[Any]:
        """The first pass, not yet run: a Delayed for each block of series."""
        job = functools.partial(_tally, options, self._roles)
        self._grid = Grid(self._table, self._columns, self._roles, job, count)
        return _trees(self._grid, self._roles, _merged)

    def reduce(self, options: Options, threads: int) -> Partial:
        try:
            tallies = compute(*self.graph(options))
        except UnevenChunks:
            tallies = compute(*self.graph(options, count=True))
        for fault in {fault for tally in tallies for fault in tally.faults}:
            self._faults[fault] = min(tally.faults[fault] for tally in tallies if fault in tally.faults)
        states, keys, meaning = _side_by_side([tally.partial for tally in tallies], self._grid)
        names = meaning.names._replace(dimensions=self._dimensions and self._dimensions.without_axis())
        return self.check(Partial(states, keys, meaning._replace(names=names)), options)

    def fold(self, task: Task[Result], join: Callable[[Result, Result], Result], threads: int) -> Result:
        # The task may hold every fit's line. Under a key of its own it is sent once to a worker, not once per chunk.
        grid = self._grid.for_job(delayed(task, name=unique_name("job"), traverse=False))
        return _pairwise(join, *compute(*_trees(grid, self._roles, functools.partial(_pairwise, join))))

    def place(self, fault: int) -> str:
        return place_words(self._faults.get(fault), self._grid.layout)
