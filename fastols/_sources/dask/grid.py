"""Columns cut into one grid of chunks, so that one task holds all that it needs of them."""

import copy
import functools
import itertools
import math
from collections.abc import Callable, Sequence
from typing import Any

import dask.array as da
import numpy as np
from dask import config

from ..._columns.pairing import is_dask_frame, is_dask_index
from ..._columns.shapes import Layout, line_up
from ..._columns.tables import cut
from ..._math.state import FIELDS
from .columns import Named, Roles, Sizes, chunks_of, is_array, role_of
from .tree import unique_name

JOB = "job"  # The slot in which a chunk finds what to do.

_STATE_BYTES = 8 * FIELDS
_HEAVY_STATES = 1 << 20  # Bytes of states per chunk, from which it matters that they outweigh its rows.
_THICK = 128  # Rows. With this many, a chunk of float32 weighs six times its states.


class _Unknown(int):
    """A length that `line_up` can compare and show."""

    def __repr__(self) -> str:
        return "unknown"


def _is_known(sizes: Sizes) -> bool:
    return not math.isnan(sum(sizes))


def _gather(slots: Sequence[str | dict[str, Any]], *blocks: Any) -> dict[str, Any]:
    """Each block under its slot. A table has several slots, each with the name of a column or index level."""
    found = {}
    for slot, block in zip(slots, blocks):
        if isinstance(slot, str):
            found[slot] = block
        else:
            found |= {
                s: block[name] if name in block else block.index.get_level_values(name) for s, name in slot.items()
            }
    return found


def _length(first: Any, *_: Any) -> int:
    return len(first)


def partitioned_alike(frames: list[Any]) -> list[Any]:
    """An Index is paired by position: after arithmetic, its divisions are its new values and no longer labels."""
    labelled = [frame for frame in frames if not is_dask_index(frame)]
    if all(frame.known_divisions for frame in labelled) and len({frame.divisions for frame in labelled}) > 1:
        first, last = min(f.divisions[0] for f in labelled), max(f.divisions[-1] for f in labelled)
        divisions = [first, *max((frame.divisions for frame in labelled), key=len)[1:-1], last]
        frames = [f if is_dask_index(f) else f.repartition(divisions=divisions, force=True) for f in frames]
    if len({frame.npartitions for frame in frames}) > 1:
        raise ValueError(
            f"these Dask columns have {' and '.join(str(frame.npartitions) for frame in frames)} partitions and "
            "unknown divisions, so their rows can't be paired: take them from one DataFrame, or pass "
            ".to_dask_array() to pair by position"
        )
    return frames


class _Frames:
    """The columns that come from Dask DataFrames, partitioned alike."""

    def __init__(self, table: Any, columns: dict[str, Any]) -> None:
        named = {slot: column.name for slot, column in columns.items() if isinstance(column, Named)}
        self.slots: list[Any] = [slot for slot in columns if slot not in named]
        frames = [columns[slot] for slot in self.slots]
        if named:  # Asking for only these columns lets Dask skip the others in files.
            self.slots.append(named)
            frames.append(table[[name for name in table.columns if name in named.values()]])
        self.frames = partitioned_alike(frames)

    def _mapped(self, function: Callable[..., Any], *shared: Any) -> list[Any]:
        """The optimizer may join partitions, so only the result says how many there are."""
        mapped = self.frames[0].map_partitions(
            function, *self.frames[1:], *shared, meta=(None, object), enforce_metadata=False, clear_divisions=True
        )
        # It would join the small files behind one frame with no regard for the other frames.
        with config.set({"optimization.tune.active": False} if len(self.frames) > 1 else {}):
            return mapped.to_delayed()

    def lengths(self) -> Sizes:
        return da.compute(*self._mapped(_length))

    def gathered(self, job: Any) -> Any:
        """A Dask array in form only: each block is a dict of one partition's columns."""
        parts = self._mapped(functools.partial(_gather, [*self.slots, JOB]), job)
        name = unique_name("partition")
        graph = {**parts[0].dask, **{(name, i): part.key for i, part in enumerate(parts)}}
        return da.Array(graph, name, ((math.nan,) * len(parts),), meta=np.empty(0, object))


def _thickened(array: Any, dimension: int) -> Any:
    """Chunks of a few steps and many series, as from a file per day, are lighter to move than their states."""
    rows = array.chunksize[dimension]
    width = math.prod(array.chunksize) // max(array.chunksize[dimension], 1)
    thin = array.numblocks[dimension] > 1 and rows * array.itemsize < _STATE_BYTES and array.dtype != object
    if not (thin and width * _STATE_BYTES >= _HEAVY_STATES):
        return array
    return array.rechunk({d: _THICK if d == dimension else "auto" for d in range(array.ndim)})


class Grid:
    """`sizes` has the chunks' lengths along each dimension of `layout`: the fitted one first.

    Rows of unknown number are paired chunk by chunk where that is possible and `count` is false. Otherwise
    they are counted first, which is a pass of its own.
    """

    def __init__(self, table: Any, columns: dict[str, Any], roles: Roles, job: Any, count: bool = False) -> None:
        self._roles = roles
        self._chunks = {slot: chunks_of(column) for slot, column in columns.items()}
        framed = {slot: c for slot, c in columns.items() if isinstance(c, Named) or is_dask_frame(c)}
        self._arrays = {slot: column for slot, column in columns.items() if is_array(column)}
        self._local = {slot: c for slot, c in columns.items() if slot not in framed and slot not in self._arrays}
        self._frames = _Frames(table, framed) if framed else None
        self._job = job
        self._partitions: Any = self._frames.gathered(job) if self._frames else None
        if self._partitions is not None:
            self._chunks |= {slot: (self._partitions.chunks[0], *self._chunks[slot][1:]) for slot in framed}
        if count or not self._can_pair():
            self._count(list(framed))
        self.layout = self._line_up()
        self._places = {slot: self._place(slot) for slot in columns}
        self.sizes = self._choose_sizes(list(framed))

    def _shape(self, slot: str) -> tuple[int, ...]:
        return tuple(sum(sizes) if _is_known(sizes) else _Unknown() for sizes in self._chunks[slot])

    def _line_up(self) -> Layout:
        keys = self._roles.keys
        layout = line_up({slot: self._shape(slot) for slot in self._chunks if slot not in keys}, self._roles.axis)
        length = layout.shape[0]
        for slot in keys:
            shape = self._shape(slot)
            if shape not in ((length,), (length, 1)):
                raise ValueError(
                    f"{role_of(slot)} must have one key for each of the {length} rows, found shape {shape}"
                )
        return layout

    def _can_pair(self) -> bool:
        """Whether each column is unknown along the fitted axis alone, in as many chunks as the others."""
        unknown = {
            slot: [(d, len(sizes)) for d, sizes in enumerate(chunks) if not _is_known(sizes)]
            for slot, chunks in self._chunks.items()
            if chunks
        }
        if any(len(found) != 1 for found in unknown.values()) or len({found[0][1] for found in unknown.values()}) > 1:
            return False
        layout = self._line_up()
        return all(
            slot in self._roles.keys or layout.dimensions(self._shape(slot))[0] == found[0][0]
            for slot, found in unknown.items()
        )

    def _count(self, framed: list[str]) -> None:
        if self._frames:
            lengths = self._frames.lengths()
            self._chunks |= {slot: (lengths, *self._chunks[slot][1:]) for slot in framed}
        for slot, array in self._arrays.items():
            if not all(map(_is_known, array.chunks)):
                self._arrays[slot] = array.copy().compute_chunk_sizes()
                self._chunks[slot] = self._arrays[slot].chunks

    def _place(self, slot: str) -> list[int | None]:
        """For each of a column's dimensions, the layout's that it runs along; None where it broadcasts."""
        shape = self._shape(slot)
        fed = self.layout.dimensions(shape[:1] if slot in self._roles.keys else shape)
        return [
            fed.index(d) if d in fed and n == self.layout.shape[fed.index(d)] else None for d, n in enumerate(shape)
        ]

    def _choose_sizes(self, framed: list[str]) -> list[Sizes]:
        """Partitions keep their bounds, or else the largest array does. The others are cut to match."""
        arrays = self._arrays
        paired = not all(map(_is_known, itertools.chain(*self._chunks.values())))
        leaders = sorted(arrays, key=lambda s: (math.prod(n or 1 for n in self._shape(s)), arrays[s].npartitions))
        if leaders and not (framed or paired) and 0 in self._places[leaders[-1]]:
            largest = leaders[-1]
            self._chunks[largest] = _thickened(arrays[largest], self._places[largest].index(0)).chunks
        sizes: list[Sizes] = [(length,) for length in self.layout.shape]
        for slot in leaders + framed:
            for place, chunks in zip(self._places[slot], self._chunks[slot]):
                if place is not None:
                    sizes[place] = chunks
        return sizes

    def for_job(self, job: Any) -> "Grid":
        other = copy.copy(self)
        other._job = job
        other._partitions = self._frames.gathered(job) if self._frames else None
        return other

    def gathered(self) -> Any:
        """A Dask array in form only: each block is a dict of the job and the chunk's Dask columns."""
        if not self._arrays and len(self.sizes) == 1:
            return self._partitions
        slots: list[Any] = [JOB]
        arguments = [self._job, None]
        if self._frames:
            slots = [{slot: slot for slot in [JOB, *self._chunks] if slot not in (*self._arrays, *self._local)}]
            arguments = [self._partitions, (0,)]
        for slot, array in self._arrays.items():
            places = self._places[slot]
            wanted = [(1,) if place is None else self.sizes[place] for place in places]
            array = array.rechunk({d: sizes for d, sizes in enumerate(wanted) if _is_known(sizes)})
            fed = self.layout.dimensions(array.shape[:1] if slot in self._roles.keys else array.shape)
            if len(fed) - fed.count(None) < array.ndim:  # A column of shape (n, 1).
                array = array[:, 0]
            slots.append(slot)
            arguments += [array, tuple(fed.index(d) for d in range(array.ndim))]
        covered = {d for dimensions in arguments[1::2] if dimensions for d in dimensions}
        return da.blockwise(
            functools.partial(_gather, slots), tuple(range(len(self.sizes))), *arguments,
            new_axes={d: 1 for d in range(len(self.sizes)) if d not in covered},
            name=unique_name("gather"), meta=np.empty((0,) * len(self.sizes), object), align_arrays=False,
        )  # fmt: skip

    @functools.cached_property
    def slices(self) -> list[list[slice]]:
        """For each dimension, each chunk's place along it."""
        return [list(itertools.starmap(slice, itertools.pairwise([0, *itertools.accumulate(s)]))) for s in self.sizes]

    def local_parts(self) -> Callable[[tuple[int, ...]], dict[str, Any]]:
        """A function from a chunk's index to its parts of the columns in memory. Equal parts are shared."""

        @functools.cache
        def part(slot: str, index: tuple[int, ...]) -> Any:
            spans = (slice(0, 1) if p is None else self.slices[p][i] for p, i in zip(self._places[slot], index))
            return cut(self._local[slot], tuple(spans))

        return lambda index: {
            slot: part(slot, tuple(0 if p is None else index[p] for p in self._places[slot])) for slot in self._local
        }

    def row_dimensions(self) -> dict[str, int]:
        """For each column that runs along the fitted axis, which of its dimensions does."""
        return {slot: places.index(0) for slot, places in self._places.items() if 0 in places}
