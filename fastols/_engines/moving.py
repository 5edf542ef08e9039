"""Moving fits on threads: the rows are cut into strips, and every strip is answered on its own."""

import math
from collections.abc import Callable, Sequence
from fractions import Fraction
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .._inputs.column import Column, Described, address_of, viewed
from .._inputs.options import Options
from .._kernels import decay, ranges, rolling
from .._kernels.clock import IN_ORDER
from .._kernels.lanes import WIDTH
from .._kernels.state import FIELDS
from .._kernels.strips import STRIP
from . import pool
from .cpu import Triple, aligned, lead_column, reduce, reduce_segments
from .partial import Meaning
from .rows import Rows
from .sources import Source

_ROWS_PER_RESULT = 24  # One result takes as long as fitting this many contiguous rows.
_PYRAMIDS_FROM = 4 * ranges.LEAF  # Shorter ranges are as quickly read.


class RowWindow(NamedTuple):
    """The `length` rows that end `shift` rows after the current one."""

    length: int
    shift: int


class TimeWindow(NamedTuple):
    span: Fraction
    left: bool


class Decay(NamedTuple):
    """A row weighs exp(rate × age), with age in `on` if there is one, and in rows if not."""

    rate: float


Window = RowWindow | TimeWindow | Decay


class _Positions(NamedTuple):
    """The rows sorted by group, as `_kernels.strips` describes them."""

    order: NDArray | None
    strips: NDArray
    schedule: NDArray  # The strips in the order to work on them.
    longest: int


def _positions(rows: Rows) -> _Positions:
    if not rows.grouping:
        strips = np.zeros((-(-rows.length // STRIP), 4), np.int64)
        strips[:, 0], strips[:, 2], strips[:, 3] = np.arange(0, rows.length, STRIP), rows.length, np.arange(len(strips))
        return _Positions(None, strips, strips, rows.length)
    by_group, bounds, _ = rows.grouping.sort()
    # If each group's last row is in its place, all rows are.
    sizes, order = np.diff(bounds), None if np.array_equal(by_group[bounds[1:] - 1], bounds[1:] - 1) else by_group
    counts = -(-sizes // STRIP)
    begins, numbers = bounds[:-1].repeat(counts), np.arange(counts.sum())
    firsts = begins + (numbers - (counts.cumsum() - counts).repeat(counts)) * STRIP
    strips = np.stack([firsts, begins, bounds[1:].repeat(counts), numbers], 1)
    # Interleaved groups share cache lines, so strips that lie near each other in memory take their turns together.
    schedule = strips if order is None else strips.take(order[firsts].argsort(), 0)
    return _Positions(order, strips, schedule, int(sizes.max()))


def _pyramids(columns: Triple, order: NDArray | None, threads: int) -> NDArray:
    length = columns[0].shape[0]
    leaves = reduce_segments(columns, np.arange(0, length + 1, ranges.LEAF), order, threads)
    pyramids = np.concatenate([leaves, leaves])
    ranges.build_pyramids(pyramids)
    return pyramids


class _Job(NamedTuple):
    """One y's windows. It owns all that a running kernel reads."""

    columns: Triple
    described: Described
    at: _Positions
    across: bool
    model: tuple[bool, float, float]
    wanted: NDArray
    out: NDArray
    threads: int

    def run(self, kernel: Callable[..., int], work: int, *window: Any) -> None:
        order, (length, *others) = 0 if self.at.order is None else address_of(self.at.order), self.columns[0].shape

        def task(first: int, last: int) -> int:
            shared = self.described.words, order, self.at.schedule, self.across, self.model, self.wanted, self.out
            return kernel(first, last, *shared, aligned(work), *window)

        width = math.prod(others)
        batches = -(-len(self.at.strips) * width // WIDTH)
        row = min(pool.run_ranges(task, batches, length * width * _ROWS_PER_RESULT, self.threads))
        if row != IN_ORDER:
            raise ValueError(f"on must be present, finite and never decrease within a group, but row {row} breaks that")


def _decay(job: _Job, rate: float, timed: bool) -> None:
    chained = job.at.longest > STRIP
    carries = np.zeros((len(job.at.strips) * chained, math.prod(job.columns[0].shape[1:]), decay.CARRY))
    if chained:
        job.run(decay.decay, decay.WORK, rate, timed, carries, False)
        decay.chain(job.at.strips, carries)
    job.run(decay.decay, decay.WORK, rate, timed, carries, True)


def _roll(job: _Job, window: RowWindow | TimeWindow) -> None:
    longest = job.at.longest
    if isinstance(window, TimeWindow):
        high = float(window.span)
        length, shift, span = 0, -window.left, (high, float(window.span - Fraction(high)))
    else:  # Beyond the longest group, a longer reach changes nothing.
        shift = min(window.shift, longest)
        length, span = min(window.length - window.shift, longest + 1) + shift, (0.0, 0.0)
    long = min(length or longest, longest) > _PYRAMIDS_FROM
    pyramids = _pyramids(job.columns, job.at.order, job.threads) if long else np.zeros((0, 0, FIELDS))
    job.run(rolling.roll, rolling.WORK, length, shift, span, pyramids)


def _refuse_negative_weights(rows: Rows, weights: Column, threads: int) -> None:
    source = Source()
    source.rows = rows._replace(x=weights, ys=[weights], grouping=None, meaning=Meaning(None, weighted=True))
    source.check(reduce(source.rows, threads), Options())


def moving_statistics(
    rows: Rows,
    on: Column | None,
    window: Window,
    wanted: Sequence[int],
    options: Options,
    min_periods: int,
    threads: int,
) -> NDArray:
    """An array of shape (len(wanted), *the input's shape), with one more axis for a list of names as y."""
    if rows.weights:
        _refuse_negative_weights(rows, rows.weights, threads)
    length, width, codes = rows.length, rows.width, np.array(wanted, np.int64)
    strides = lead_column((rows.x, rows.ys[0], None)).values.strides
    across = width > 1 and abs(strides[-1]) < abs(strides[0])
    out = np.empty((len(rows.ys), len(codes), *((length, width) if across else (width, length))))
    model = (options.intercept, float(min(min_periods, length + 1)), options.unit(rows.meaning.x_kind))
    if out.size:
        at, clock = _positions(rows), on and viewed(on, (length,), [0])
        for y, results in zip(rows.ys, out):
            columns = rows.x, y, rows.weights
            job = _Job(columns, Described(*columns, clock), at, across, model, codes, results, threads)
            if isinstance(window, Decay):
                _decay(job, window.rate, on is not None)
            else:
                _roll(job, window)
    shaped = (out if across else out.swapaxes(2, 3)).reshape(*out.shape[:2], *rows.layout.shape)
    shaped = np.moveaxis(shaped, 2, 2 + rows.layout.axis) if rows.layout.axis else shaped
    return np.moveaxis(shaped, 0, -1) if rows.meaning.names.series else shaped[0]
