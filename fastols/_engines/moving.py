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


def _run_window(
    run: Callable[..., None], window: Window, columns: Triple, at: _Positions, timed: bool, threads: int
) -> None:
    if isinstance(window, Decay):
        chained = at.longest > STRIP
        carries = np.zeros((len(at.strips) * chained, math.prod(columns[0].shape[1:]), decay.CARRY))
        if chained:
            run(decay.decay, decay.WORK, window.rate, timed, carries, False)
            decay.chain(at.strips, carries)
        return run(decay.decay, decay.WORK, window.rate, timed, carries, True)
    if isinstance(window, TimeWindow):
        high = float(window.span)
        length, shift, span = 0, -window.left, (high, float(window.span - Fraction(high)))
    else:  # Beyond the longest group, a longer reach changes nothing.
        shift = min(window.shift, at.longest)
        length, span = min(window.length - window.shift, at.longest + 1) + shift, (0.0, 0.0)
    long = min(length or at.longest, at.longest) > _PYRAMIDS_FROM
    pyramids = _pyramids(columns, at.order, threads) if long else np.zeros((0, 0, FIELDS))
    return run(rolling.roll, rolling.WORK, length, shift, span, pyramids)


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
    at = _positions(rows) if length * width else None
    for y, results in zip(rows.ys, out if at else ()):
        assert at
        described = Described(rows.x, y, rows.weights, on and viewed(on, (length,), [0]))
        described.keep(at)
        shared = (
            described.words,
            0 if at.order is None else address_of(at.order),
            at.schedule,
            across,
            model,
            codes,
            results,
        )

        def run(
            kernel: Callable[..., int], work: int, *arguments: Any, shared: Any = shared, _: Any = described
        ) -> None:
            def task(first: int, last: int, _: Any = _) -> int:
                return kernel(first, last, *shared, aligned(work), *arguments)

            batches = -(-len(shared[2]) * width // WIDTH)
            row = min(pool.run_ranges(task, batches, length * width * _ROWS_PER_RESULT, threads))
            if row != rolling.IN_ORDER:
                within = " within a group" if rows.grouping else ""
                raise ValueError(f"on must not decrease{within}, be missing or be infinite, but row {row} breaks that")

        _run_window(run, window, (rows.x, y, rows.weights), at, on is not None, threads)
    shaped = (out if across else out.swapaxes(2, 3)).reshape(*out.shape[:2], *rows.layout.shape)
    shaped = np.moveaxis(shaped, 2, 2 + rows.layout.axis) if rows.layout.axis else shaped
    return np.moveaxis(shaped, 0, -1) if rows.meaning.names.series else shaped[0]
