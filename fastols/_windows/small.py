"""The prepared form of a moving fit; see `_prepared`.

A call like an earlier one takes up that one's job, points it at the new arrays, and runs the same kernels as `moving`.
"""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._columns.column import array_column, positions
from .._columns.described import Described
from .._columns.reading import ColumnStruct
from .._compile import pool
from .._compile.arrays import address_of, array_object
from .._compile.decorators import inline, kernel
from .._compile.memory import address, advance, pointer, start_of
from .._compile.structs import pack, struct_at
from .._compile.threads import thread_count
from .._math.state import FIELDS
from .._reduce.along import reduce_along
from . import decay
from .decay import Pass
from .kernels import ONE_PREDICTOR_KERNELS
from .moving import ROWS_PER_RESULT, Decay, RowWindow, needs_tree, row_slide, work_space
from .segment_tree import LEAF, build_tree
from .shortcuts.choice import shortcut_for
from .shortcuts.rounds import ROUND, batch_count
from .strips import Job, Output, columns_of

# Up to here, a second thread saves a shortcut no more than the general path costs. Benchmark: "ewm, 100,000 rows".
MOST_ROWS = 3 << 16
_WORK = max(ONE_PREDICTOR_KERNELS.roll_work, ONE_PREDICTOR_KERNELS.decay_work)
_SPARE_WORK: list[NDArray] = []  # Allocating it anew could cost a page fault for each 4 kB.


@inline
def _aim_column(column: ColumnStruct, array_id: int) -> None:
    items: Any = column.values
    items.address = array_object(array_id).data
    items.stride = pointer(array_object(array_id).strides, np.int64)[0]


@kernel
def _aim(words: NDArray, x_id: int, y_id: int, out: NDArray) -> None:
    """Point a `Job` at the arrays with these ids, or 0 for no x, and at a row of `out` for each output."""
    job = struct_at(Job, words, 0)
    if x_id:
        _aim_column(columns_of(job).x, x_id)
    _aim_column(columns_of(job).y, y_id)
    for k in range(job.output_count):
        struct_at(Output, job.outputs, k).address = address(advance(start_of(out), k * job.length))


class SmallJob:
    """It serves one call at a time."""

    def __init__(
        self, job: Job, x_type: Any, y_type: Any, window: RowWindow | Decay, wanted: list[int], threads: int | None
    ) -> None:
        self._threads = threads
        x = positions(job.length) if x_type is None else array_column(np.zeros(0, x_type))
        self._columns = Described(x, array_column(np.zeros(0, y_type)), None)
        self._outputs = pack([Output(statistic, 0) for statistic in wanted])
        self._shape = (len(wanted), job.length)
        self._batches = batch_count(job)
        self._rounds = -(-self._batches // ROUND)
        self._pending = np.empty(self._batches, np.uint8)
        self._first_pass = None
        self._tree = None
        self._kernel: Callable[..., int]
        if isinstance(window, Decay):
            self._carries = np.empty((job.strip_count, 1, decay.CARRY))
            self._opens_group = np.arange(job.strip_count) == 0
            settings: Any = Pass(window.rate, False, address_of(self._carries))
            if job.strip_count > 1:
                self._first_pass = pack([settings._replace(answers=False)])
            self._kernel = ONE_PREDICTOR_KERNELS.decay
        else:
            settings = row_slide(window, job.length)
            if needs_tree(settings, job.length):
                self._leaf_bounds = np.arange(0, job.length + 1, LEAF)
                leaves = len(self._leaf_bounds) - 1
                self._tree = np.zeros((2 * leaves, 1, FIELDS))
                settings = settings._replace(tree=address_of(self._tree), leaves=leaves)
            self._kernel = ONE_PREDICTOR_KERNELS.roll
        self._settings = pack([settings])
        self._shortcut = shortcut_for(job, settings, counts_rows=x_type is None)
        pending = address_of(self._pending) if self._shortcut else 0
        columns = address_of(self._columns.words)
        outputs = address_of(self._outputs)
        self._job = pack([job._replace(columns=columns, outputs=outputs, pending=pending)])

    def _run(self, settings: NDArray, work: NDArray, arrays: tuple) -> None:
        if self._shortcut and self._shortcut(0, self._rounds, self._job, settings, work):
            return
        cost = self._shape[1] * ROWS_PER_RESULT
        if cost < pool.SHARE_FROM:
            self._kernel(0, self._batches, self._job, settings, work)
        else:
            task = functools.partial(self._task, settings, arrays)
            pool.run_ranges(task, self._batches, cost, thread_count(self._threads))

    def _task(self, settings: NDArray, arrays: tuple, first: int, last: int) -> None:
        """It holds the `arrays`, as it may outlive an interrupted call."""
        self._kernel(first, last, self._job, settings, work_space(_WORK))

    def answer(self, x: NDArray | None, y: NDArray) -> NDArray:
        """A row for each statistic."""
        try:
            work = _SPARE_WORK.pop()
        except IndexError:
            work = work_space(_WORK)
        out = np.empty(self._shape)
        _aim(self._job, 0 if x is None else id(x), id(y), out)
        if self._tree is not None:
            leaves = len(self._tree) // 2
            reduce_along(0, leaves, self._columns.words, self._leaf_bounds, 0, self._tree[leaves:])
            build_tree(self._tree)
        arrays = (x, y, out)
        if self._first_pass is not None:
            self._run(self._first_pass, work, arrays)
            decay.chain(self._opens_group, self._carries)
        self._run(self._settings, work, arrays)
        _SPARE_WORK.append(work)
        return out
