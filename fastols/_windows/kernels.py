"""The kernels of moving fits, for each kind of state."""

import functools
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from .._compile.arrays import aligned
from .._compile.lanes import WIDTH
from .._reduce import series
from .._reduce.several import driver as several_driver
from .._states.kind import SeveralPredictors
from .._states.table import merge_by
from . import decay, rolling, segment_tree
from .several import decay as several_decay
from .several import rolling as several_rolling
from .several import window_sums
from .times import IN_ORDER

MOST_WINDOW_PREDICTORS = 8  # The stacks of states that a thread scans then take 4 MB.


class Kernels(NamedTuple):
    """Each is called as that of one predictor is."""

    roll: Callable[..., int]
    roll_work: int
    decay: Callable[..., int]
    decay_work: int
    carry_size: int
    chain: Callable[[NDArray, NDArray], None]
    walk: series.Walk  # It makes the leaves of the segment tree.
    build_tree: Callable[[NDArray], None]
    cost: int  # The time of a result, in results of one predictor.


ONE_PREDICTOR_KERNELS = Kernels(
    roll=rolling.roll,
    roll_work=rolling.WORK,
    decay=decay.decay,
    decay_work=decay.WORK,
    carry_size=decay.CARRY,
    chain=decay.chain,
    walk=series.reduce_segments,
    build_tree=segment_tree.build_tree,
    cost=1,
)


def _build_tree(kind: SeveralPredictors, tree: NDArray) -> None:
    """As `segment_tree.build_tree`, a level at a time. Node 0 becomes the empty state."""
    last = len(tree) // 2
    while last > 1:
        first = (last + 1) // 2
        children = np.arange(2 * (last - first) + 1)
        tree[first:last] = merge_by(tree[2 * first : 2 * last], children, children[::2].copy(), 1, kind)
        last = first
    tree[0] = 0.0


def several_kernels(scales: NDArray, outputs: int, by_sums: bool) -> Kernels:
    """`scales` are those of `plane.make_reading`. `by_sums` says that `window_sums` can give all that is wanted."""
    kind = SeveralPredictors(scales.shape[1])
    variables = kind.count + 1
    carry_size = several_decay.carry_size(variables)

    def roll(first: int, last: int, job: NDArray, window: NDArray, work: NDArray) -> int:
        numbers = np.arange(first, last)
        if by_sums:
            numbers = numbers[: window_sums.roll_by_sums(numbers, job, window, work, scales)]
        return several_rolling.roll(numbers, job, window, work, scales) if len(numbers) else IN_ORDER

    def chain(opens_group: NDArray, carries: NDArray) -> None:
        several_decay.chain(opens_group, carries, variables, aligned(2 * WIDTH * carry_size))

    return Kernels(
        roll=roll,
        roll_work=max(several_rolling.work_floats(variables, outputs), window_sums.work_floats(variables)),
        decay=functools.partial(several_decay.decay, scales=scales),
        decay_work=several_decay.work_floats(variables, outputs),
        carry_size=carry_size,
        chain=chain,
        walk=several_driver.reduce_segments,
        build_tree=functools.partial(_build_tree, kind),
        cost=several_driver.row_cost(kind.count),
    )
