"""Moving fits on threads: the rows are cut into strips, and every strip is answered on its own."""

from collections.abc import Callable, Sequence
from fractions import Fraction
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .._columns.column import Column, viewed
from .._columns.described import Described
from .._columns.options import Options
from .._compile import pool
from .._compile.arrays import address_of, aligned
from .._compile.lanes import WIDTH
from .._math.state import FIELDS
from .._reduce.driver import reduce
from .._reduce.rows import Rows
from .._reduce.series import Triple, lead_column, reduce_segments
from .._sources.source import Source
from .._states.metadata import Metadata
from . import decay, ranges, rolling
from .strips import STRIP
from .times import IN_ORDER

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
    """The rows sorted by group, as `strips` describes them."""

    order: NDArray | None
    strips: NDArray  # In the order to work on them. A group's only strip needs no carry: -1.
    longest: int


def _strips(bounds: NDArray) -> NDArray:
    counts = -(-np.diff(bounds) // STRIP)
    strips = np.empty((counts.sum(), 4), np.int64)
    strips[:, 0] = (bounds[:-1] - (counts.cumsum() - counts) * STRIP).repeat(counts) + np.arange(len(strips)) * STRIP
    strips[:, 1], strips[:, 2] = bounds[:-1].repeat(counts), bounds[1:].repeat(counts)
    chained = (counts > 1).repeat(counts)
    strips[:, 3] = chained.cumsum() * chained - 1
    return strips


def _positions(rows: Rows) -> _Positions:
    if not rows.grouping:
        strips = np.zeros((-(-rows.length // STRIP), 4), np.int64)
        strips[:, 0], strips[:, 2], strips[:, 3] = np.arange(0, rows.length, STRIP), rows.length, np.arange(len(strips))
        return _Positions(None, strips, rows.length)
    order, bounds = rows.grouping.sort()[:2]
    strips, longest = _strips(bounds), int(np.diff(bounds).max())
    if np.array_equal(order[bounds[1:] - 1], bounds[1:] - 1):  # If each group's last row is in its place, all rows are.
        return _Positions(None, strips, longest)
    # Interleaved groups share cache lines, so strips that lie near each other in memory take their turns together.
    return _Positions(order, strips.take(order[strips[:, 0]].argsort(), 0), longest)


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
    grid: tuple[int, int, bool]  # This and the next two as `strips.make_job` takes them.
    model: tuple[bool, float, float]
    outputs: NDArray
    threads: int

    def run(self, kernel: Callable[..., int], strips: NDArray, work: int, *window: Any) -> int:
        """Returns the first row of these strips whose time is out of order, or IN_ORDER."""
        order, (length, width, _) = 0 if self.at.order is None else address_of(self.at.order), self.grid

        def task(first: int, last: int) -> int:
            shared = self.described.words, order, strips, self.grid, self.model, self.outputs
            return kernel(first, last, *shared, aligned(work), *window)

        batches = -(-len(strips) * width // WIDTH)
        return min(pool.run_ranges(task, batches, length * width * _ROWS_PER_RESULT, self.threads))


def _decay(job: _Job, rate: float, timed: bool) -> int:
    carries = np.zeros((0, 0, decay.CARRY))
    if job.at.longest > STRIP:
        chained = job.at.strips[job.at.strips[:, 3] >= 0]
        carries = np.zeros((len(chained), job.grid[1], decay.CARRY))
        job.run(decay.decay, chained, decay.WORK, rate, timed, carries, False)
        opens = np.empty(len(chained), bool)
        opens[chained[:, 3]] = chained[:, 0] == chained[:, 1]
        decay.chain(opens, carries)
    return job.run(decay.decay, job.at.strips, decay.WORK, rate, timed, carries, True)


def _roll(job: _Job, window: RowWindow | TimeWindow) -> int:
    longest = job.at.longest
    if isinstance(window, TimeWindow):
        high = float(window.span)
        length, shift, span = 0, -window.left, (high, float(window.span - Fraction(high)))
    else:  # Beyond the longest group, a longer reach changes nothing.
        shift = min(window.shift, longest)
        length, span = min(window.length - window.shift, longest + 1) + shift, (0.0, 0.0)
    long = min(length or longest, longest) > _PYRAMIDS_FROM
    pyramids = _pyramids(job.columns, job.at.order, job.threads) if long else np.zeros((0, 0, FIELDS))
    return job.run(rolling.roll, job.at.strips, rolling.WORK, length, shift, span, pyramids)


def _refuse_negative_weights(rows: Rows, weights: Column, threads: int) -> None:
    source = Source()
    source.rows = rows._replace(x=weights, ys=[weights], grouping=None, metadata=Metadata(None, weighted=True))
    source.check(reduce(source.rows, threads), Options())


def moving_statistics(
    rows: Rows,
    on: Column | None,
    window: Window,
    wanted: Sequence[int],
    options: Options,
    min_periods: int,
    threads: int,
) -> list[NDArray]:
    """An array for each of `wanted`, in the input's shape, with one more axis for a list of names as y."""
    if rows.weights:
        _refuse_negative_weights(rows, rows.weights, threads)
    length, width = rows.length, rows.width
    strides = lead_column((rows.x, rows.ys[0], None)).values.strides
    across = width > 1 and abs(strides[-1]) < abs(strides[0])
    results = [np.empty((len(rows.ys), *((length, width) if across else (width, length)))) for _ in wanted]
    model = (options.intercept, float(min(min_periods, length + 1)), options.unit(rows.metadata.x_kind))
    if length * width:
        at, clock = _positions(rows), on and viewed(on, (length,), [0])
        for i, y in enumerate(rows.ys):
            columns, described = (rows.x, y, rows.weights), Described(rows.x, y, rows.weights, clock)
            described.keep(results)
            outputs = np.array([(which, address_of(out[i])) for which, out in zip(wanted, results)], np.int64)
            job = _Job(columns, described, at, (length, width, across), model, outputs, threads)
            row = _decay(job, window.rate, on is not None) if isinstance(window, Decay) else _roll(job, window)
            if row != IN_ORDER:
                raise ValueError(
                    f"on must be present, finite and never decrease within a group, but row {row} breaks that"
                )
    return [_in_input_shape(out if across else out.swapaxes(1, 2), rows) for out in results]


def _in_input_shape(results: NDArray, rows: Rows) -> NDArray:
    """From (y, row, series)."""
    shaped = results.reshape(len(results), *rows.layout.shape)
    shaped = np.moveaxis(shaped, 1, 1 + rows.layout.axis) if rows.layout.axis else shaped
    return np.moveaxis(shaped, 0, -1) if rows.metadata.names.series else shaped[0]
