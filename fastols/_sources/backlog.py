"""Small chunks wait to join an accumulator's queue together: joining costs more per chunk than fitting one does.

Grouped chunks wait as copies of their rows, and ungrouped ones as their states.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy import ndarray

from .._columns.options import Options
from .._columns.request import Request
from .._states.metadata import Metadata
from .._states.queue import MergeQueue
from .._states.table import StateTable, merge_first_axis
from .source import InMemory

_LARGEST_CHUNK = 8192
_MOST_ROWS = 1 << 16
_MOST_CHUNKS = 256

# What chunks share that wait together: the types of grouped arrays, or the metadata of ungrouped states. Once one chunk
# of a form has been accepted, no other can fail.
Form = tuple[Any, ...] | Metadata


def plain_form(x: Any, y: Any, keys: Any) -> Form | None:
    """For a small grouped chunk of plain arrays, its form."""
    if not (type(x) is type(y) is type(keys) is ndarray and x.ndim == 1 and x.shape == y.shape == keys.shape):
        return None
    plain = x.dtype.kind in "iufM" and y.dtype.kind in "iuf" and keys.dtype.kind in "iuU"
    return (x.dtype, y.dtype, keys.dtype.kind) if plain and 0 < len(x) <= _LARGEST_CHUNK else None


class Backlog(NamedTuple):
    """A queue, and the chunks of one `form` that are still to join it. Immutable, like the queue."""

    queue: MergeQueue = MergeQueue()
    form: Form | None = None
    chunks: tuple[Any, ...] = ()
    rows: int = 0

    def settled(self) -> MergeQueue:
        if not self.chunks:
            return self.queue
        if isinstance(self.form, Metadata):
            return self.queue.plus(StateTable(merge_first_axis(np.array(self.chunks), 1), (), self.form))
        x, y, keys = map(np.concatenate, zip(*self.chunks))
        return self.queue.plus(InMemory(Request(x, y, by=keys)).reduce(Options(), 1))

    def deferring(self, chunk: tuple[Any, ...], rows: int) -> "Backlog":
        """With one more chunk of its form, which holds this many rows."""
        queue, form, chunks, held = self
        more = Backlog(queue, form, (*chunks, chunk), held + rows)
        return more if held + rows < _MOST_ROWS and len(chunks) < _MOST_CHUNKS else Backlog(more.settled(), form)

    def plus(self, part: StateTable, threads: int, form: Form | None) -> "Backlog":
        """With the states of a chunk of the given form. One with no usable row says nothing of those to come."""
        return Backlog(self.settled().plus(part, threads), form if part.metadata.x_kind else None)
