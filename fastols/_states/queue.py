"""Tables of states that wait to be merged."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from .._columns.labels import holds
from .kind import ONE_PREDICTOR
from .metadata import Metadata, joined
from .table import StateTable, combine

_BATCH = 32  # Tables that merge at once: a merge costs more per call than per table.
_SLACK = 10 << 17  # Floats. Beyond this, and twice the size of the oldest table, all merge to save memory.


def _may_clash(part: StateTable, held: Sequence[StateTable]) -> bool:
    """Whether date keys might have no resolution in common. Merging them now then fails one update, not every read."""
    for i, labels in enumerate(part.keys):
        if labels.values.dtype.kind in "mM":
            dtypes = {other.keys[i].values.dtype for other in held if other.keys[i].family()} or {labels.values.dtype}
            if len(dtypes | {labels.values.dtype}) > 1 and not holds(np.result_type(*dtypes), labels.present()):
                return True
    return False


class MergeQueue(NamedTuple):
    """Tables of one kind of state that wait to be merged. Immutable, so an update that fails leaves no trace.

    They merge in batches of equal depth, as a counter carries. That keeps chains of merges short, and the
    average cost of adding one in proportion to its own size.
    """

    parts: tuple[StateTable, ...] = ()
    depths: tuple[int, ...] = ()
    metadata: Metadata | None = None
    floats: int = 0

    def plus(self, part: StateTable, threads: int = 1) -> "MergeQueue":
        metadata = joined(self.metadata, part.metadata) if self.metadata else part.metadata
        parts = (*self.parts, part)
        depths = (*self.depths, 0)
        floats = self.floats + part.states.size
        while len(parts) >= _BATCH and depths[-_BATCH] == depths[-1]:
            parts = (*parts[:-_BATCH], combine(parts[-_BATCH:], threads))
            depths = (*depths[:-_BATCH], depths[-1] + 1)
            floats = sum(part.states.size for part in parts)
        too_large = floats > 2 * parts[0].states.size + _SLACK
        if len(parts) > 1 and (too_large or (part.keys and _may_clash(part, self.parts))):
            whole = combine(parts, threads)
            return MergeQueue((whole,), depths[:1], metadata, whole.states.size)
        return MergeQueue(parts, depths, metadata, floats)

    def whole(self, threads: int = 1) -> StateTable:
        """The merge of all tables. With none, no kind of state is known yet, and it is that of one predictor."""
        if len(self.parts) > 1:
            return combine(self.parts, threads)
        return self.parts[0] if self.parts else StateTable(ONE_PREDICTOR.empty(), (), Metadata(x_kind=None))
