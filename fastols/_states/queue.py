"""Tables of states that wait to be merged."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from .._columns.labels import holds
from .kind import ONE_PREDICTOR
from .metadata import Metadata, joined
from .pairwise import MergeTree
from .table import StateTable, combine

_FAN_IN = 32  # Tables that merge at once: a merge costs more per call than per table.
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

    The average cost of adding a table is in proportion to its own size.
    """

    tree: MergeTree[StateTable] = MergeTree(_FAN_IN)
    metadata: Metadata | None = None
    floats: int = 0

    @property
    def parts(self) -> tuple[StateTable, ...]:
        return self.tree.parts

    def plus(self, part: StateTable, threads: int = 1) -> "MergeQueue":
        metadata = joined(self.metadata, part.metadata) if self.metadata else part.metadata
        tree = self.tree.plus(part, lambda *parts: combine(parts, threads))
        parts = tree.parts
        floats = self.floats + part.states.size if parts[-1] is part else sum(held.states.size for held in parts)
        too_large = floats > 2 * parts[0].states.size + _SLACK
        if len(parts) > 1 and (too_large or (part.keys and _may_clash(part, self.parts))):
            whole = combine(parts, threads)
            return MergeQueue(MergeTree(_FAN_IN, (whole,), tree.depths[:1]), metadata, whole.states.size)
        return MergeQueue(tree, metadata, floats)

    def whole(self, threads: int = 1) -> StateTable:
        """The merge of all tables. With none, no kind of state is known yet, and it is that of one predictor."""
        if len(self.parts) > 1:
            return combine(self.parts, threads)
        return self.parts[0] if self.parts else StateTable(ONE_PREDICTOR.empty(), (), Metadata(x_kind=None))
