"""Small grouped chunks wait, as copies, to be reduced together: grouping costs more per call than per row."""

from typing import Any, NamedTuple

import numpy as np
from numpy import ndarray

from .._columns.options import Options
from .._columns.request import Request
from .._states.queue import MergeQueue
from .._states.table import StateTable
from .source import InMemory

_LARGEST_CHUNK = 8192
_MOST_ROWS = 1 << 16
_MOST_CHUNKS = 256


def plain_form(x: Any, y: Any, keys: Any) -> tuple[Any, ...] | None:
    """For a small chunk of plain arrays, its types. Once one chunk of a form was accepted, no other can fail."""
    if not (type(x) is type(y) is type(keys) is ndarray and x.ndim == 1 and x.shape == y.shape == keys.shape):
        return None
    plain = x.dtype.kind in "iufM" and y.dtype.kind in "iuf" and keys.dtype.kind in "iuU"
    return (x.dtype, y.dtype, keys.dtype.kind) if plain and 0 < len(x) <= _LARGEST_CHUNK else None


class Backlog(NamedTuple):
    """A pile, and the chunks of one `form` that are still to join it. Immutable, like the pile."""

    queue: MergeQueue = MergeQueue()
    form: tuple[Any, ...] | None = None
    chunks: tuple[tuple[ndarray, ndarray, ndarray], ...] = ()
    rows: int = 0

    def settled(self) -> MergeQueue:
        if not self.chunks:
            return self.queue
        x, y, keys = map(np.concatenate, zip(*self.chunks))
        return self.queue.plus(InMemory(Request(x, y, by=keys)).reduce(Options(), 1))

    def deferring(self, x: ndarray, y: ndarray, keys: ndarray) -> "Backlog":
        more = Backlog(self.queue, self.form, (*self.chunks, (x.copy(), y.copy(), keys.copy())), self.rows + len(x))
        return (
            more if more.rows < _MOST_ROWS and len(more.chunks) < _MOST_CHUNKS else Backlog(more.settled(), self.form)
        )

    def plus(self, part: StateTable, threads: int, form: tuple[Any, ...] | None) -> "Backlog":
        """With the states of a chunk of the given form. One with no usable row says nothing of those to come."""
        return Backlog(self.settled().plus(part, threads), form if part.metadata.x_kind else None)
