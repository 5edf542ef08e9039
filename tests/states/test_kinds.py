"""Tables and their queue work for any kind of state."""

from dataclasses import dataclass

import numpy as np
import pytest

from fastols._columns.labels import Labels
from fastols._states.metadata import Metadata
from fastols._states.queue import MergeQueue
from fastols._states.table import StateTable


@dataclass(frozen=True)
class Totals:
    size: int

    def empty(self):
        return np.zeros(self.size)

    def merge_runs(self, first, last, states, order, bounds, out):
        for group, series in list(np.ndindex(out.shape[:2]))[first:last]:
            out[group, series] = states[order[bounds[group] : bounds[group + 1]], series].sum(0)


def test_a_queue_merges_by_key_with_the_tables_own_kind():
    keys = Labels(np.array([7, 3]))
    metadata = Metadata(key_families=(keys.family(),), state_kind=Totals(4))
    queue = MergeQueue()
    for _ in range(40):
        queue = queue.plus(StateTable(np.array([[1.0, 0, 1, 5], [2, 0, 2, 9]]), (keys,), metadata))
    whole = queue.whole()
    assert whole.public_keys().tolist() == [3, 7]
    assert whole.states.tolist() == [[80, 0, 80, 360], [40, 0, 40, 200]]


def test_different_kinds_do_not_merge():
    queue = MergeQueue().plus(StateTable(np.zeros(10)))
    with pytest.raises(ValueError, match="cannot merge a fit of one predictor with"):
        queue.plus(StateTable(np.zeros(4), (), Metadata(state_kind=Totals(4))))
