"""Moving fits on threads: the rows are cut into strips, and each batch of strips is answered on its own."""

import functools
import math
from collections.abc import Callable, Sequence
from fractions import Fraction
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .._columns import readers
from .._columns.column import Column, viewed
from .._columns.described import Described
from .._columns.options import Options
from .._compile import pool
from .._compile.arrays import address_of
from .._compile.structs import pack
from .._math.finish import INTERCEPT
from .._reduce.driver import reduce
from .._reduce.rows import Rows
from .._reduce.series import Columns, lead_column
from .._sources.source import Source
from .._states.planes import PER_PREDICTOR, scales_of
from . import calendar_cuts
from .decay import Pass
from .kernels import MOST_WINDOW_PREDICTORS, ONE_PREDICTOR_KERNELS, Kernels, several_kernels
from .months import Months
from .pivots import Slide
from .segment_tree import LEAF
from .shortcuts import choice
from .shortcuts.rounds import ROUND, batch_count
from .strips import NO_CARRY, STRIP, Job, Output, Strip
from .times import IN_ORDER, Time

# One result takes as long as fitting this many contiguous rows. Benchmarks: "rolling, 8M rows" and "one fit, 1M rows".
ROWS_PER_RESULT = 24
# The same for a shortcut. Its tasks then write megabytes each, and threads seldom wait for the same fresh huge page.
_ROWS_PER_SHORTCUT = 6
# Decay starts a strip at little cost, and shorter ones fill the lanes sooner. Benchmark: "ewm, 1,000 rows".
_DECAY_STRIP = STRIP // 2
# A shorter window's middle holds at most three leaves, which repay no pass over all rows.
# Benchmark: "rolling, window 1,000".
_TREE_FROM = 4 * LEAF
_CALENDAR_ROWS = 1 << 16  # The calendar's temporary arrays then stay in the cache.


class RowWindow(NamedTuple):
    """The `length` rows that end `shift` rows after the current one."""

    length: int
    shift: int


class TimeWindow(NamedTuple):
    """It reaches back by any `months`, and then by `extent`. If it is closed on the `left`, it is open on the right."""

    extent: Fraction
    left: bool
    months: Months | None = None


class Decay(NamedTuple):
    """A row weighs exp(rate × age), with age in `on` if there is one, and in rows if not."""

    rate: float


Window = RowWindow | TimeWindow | Decay


class Arrangement(NamedTuple):
    """The rows sorted by group, and cut into strips."""

    order: NDArray | None  # Each position's row, unless they are the same.
    bounds: NDArray | None  # Where each group's positions start and end, if there are groups.
    strips: NDArray | None  # Their `Strip`s, in the order to work on them.
    longest_group: int


def _strips_of_groups(bounds: NDArray, strip_length: int) -> NDArray:
    counts = -(-np.diff(bounds) // strip_length)
    place_in_group = np.arange(counts.sum()) - (counts.cumsum() - counts).repeat(counts)
    group_first: Any = bounds[:-1].repeat(counts)
    has_carry = (counts > 1).repeat(counts)
    strips = Strip(
        first=group_first + place_in_group * strip_length,
        group_first=group_first,
        group_last=bounds[1:].repeat(counts),  # type: ignore[arg-type]
        carry=np.where(has_carry, has_carry.cumsum() - 1, NO_CARRY),  # type: ignore[arg-type]
    )
    return np.column_stack(strips)


def arrange(rows: Rows, strip_length: int) -> Arrangement:
    if not rows.grouping:
        return Arrangement(None, None, None, rows.length)
    order, bounds, _ = rows.grouping.sort()
    strips = _strips_of_groups(bounds, strip_length)
    longest_group = int(np.diff(bounds).max())
    group_ends = bounds[1:] - 1
    if np.array_equal(order[group_ends], group_ends):  # If each group's last row is in its place, all rows are.
        return Arrangement(None, bounds, strips, longest_group)
    # Interleaved groups share cache lines, so strips that lie near each other in memory take their turns together.
    first_rows = order[Strip(*strips.T).first]
    return Arrangement(order, bounds, strips.take(first_rows.argsort(), 0), longest_group)


def as_time(value: Fraction) -> Time:
    high = float(value)
    return Time(high, float(value - Fraction(high)))


def row_slide(window: RowWindow, longest_group: int) -> Slide:
    """Reaching beyond the longest group changes nothing, so the window is cut to fit 64 bits."""
    ahead = min(window.shift, longest_group)
    behind = min(window.length - window.shift, longest_group + 1)
    return Slide(rows=behind + ahead, shift=ahead)


def needs_tree(slide: Slide, longest_group: int) -> bool:
    return min(slide.rows or math.inf, longest_group) > _TREE_FROM


def new_job(length: int, window: Window, wanted: Sequence[int], intercept: bool, min_periods: int) -> Job:
    """For one series of numbers, with an output for each of `wanted`."""
    strip_length = _DECAY_STRIP if isinstance(window, Decay) else STRIP
    return Job(
        length=length,
        series_count=1,
        strip_count=-(-length // strip_length),
        strip_length=strip_length,
        across=False,
        intercept=intercept,
        min_periods=min(min_periods, length + 1),
        unit=1.0,
        output_count=len(wanted),
        detailed=max(wanted) > INTERCEPT,
    )


class _Mover:
    """Runs the kernels on one call's rows. It owns all the memory that they reach by address."""

    def __init__(self, rows: Rows, on: Column | None, job: Job, kernels: Kernels, threads: int) -> None:
        self._kernels = kernels
        self._owners: list[object] = []
        self._takes_shortcuts = not rows.metadata.predictors and not rows.weights
        self._counts_rows = rows.xs[0].values.gather[0] is readers.gather_positions and not rows.grouping
        self._threads = threads
        self._order, self._bounds, self._strips, self._longest_group = arrange(rows, job.strip_length)
        self._job = job._replace(
            on=self._described(viewed(on, (rows.length,), [0])) if on else 0,
            order=self._address(self._order),
            strips=self._address(self._strips),
            strip_count=job.strip_count if self._strips is None else len(self._strips),
        )

    def _address(self, array: NDArray | None) -> int:
        self._owners.append(array)
        return 0 if array is None else address_of(array)

    def _described(self, *columns: Column | None) -> int:
        described = Described(*columns)
        self._owners.append(described)
        return address_of(described.words)

    def settings(self, window: Window) -> Slide | Pass:
        """The window as its kernel takes it."""
        if isinstance(window, Decay):
            return Pass(window.rate, timed=self._job.on != 0)
        if isinstance(window, RowWindow):
            return row_slide(window, self._longest_group)
        extent = as_time(window.extent)
        cuts = self._cuts(window.months, extent) if window.months else None
        return Slide(extent=extent.high, extent_low=extent.low, left=window.left, cuts=self._address(cuts))

    def answer(self, columns: Columns, settings: Slide | Pass, outputs: list[tuple[int, int, NDArray]]) -> None:
        """Write each statistic of one y to its array. Each of `outputs` also says which predictor it is about."""
        table = pack([Output(statistic, self._address(out), predictor) for statistic, predictor, out in outputs])
        job = self._job._replace(columns=self._described(*columns), outputs=self._address(table))
        if isinstance(settings, Pass):
            if self._longest_group > job.strip_length:
                settings = settings._replace(carries=self._address(self._carries(job, settings)))
            row = self._run(self._kernels.decay, job, settings, self._kernels.decay_work)
        else:
            if needs_tree(settings, self._longest_group):
                tree = self._tree(columns)
                settings = settings._replace(tree=self._address(tree), leaves=len(tree) // 2)
            row = self._run(self._kernels.roll, job, settings, self._kernels.roll_work)
        if row != IN_ORDER:
            raise ValueError(f"on must be present, finite and never decrease within a group, but row {row} breaks that")

    def _run(self, kernel: Callable[..., int], job: Job, settings: Slide | Pass, work: int) -> int:
        """Returns the first row whose time is out of order, or IN_ORDER."""
        batches = batch_count(job)
        results = job.length * job.series_count
        shortcut = choice.shortcut_for(job, settings, self._counts_rows)
        if shortcut and self._takes_shortcuts:
            job = job._replace(pending=self._address(np.empty(batches, np.uint8)))
            task = functools.partial(self._task, shortcut, pack([job]), pack([settings]), choice.WORK)
            if all(pool.run_ranges(task, -(-batches // ROUND), results * _ROWS_PER_SHORTCUT, self._threads)):
                return IN_ORDER
        task = functools.partial(self._task, kernel, pack([job]), pack([settings]), work)
        return min(pool.run_ranges(task, batches, results * ROWS_PER_RESULT * self._kernels.cost, self._threads))

    def _task(self, kernel: Callable[..., Any], job: NDArray, settings: NDArray, work: int, *part: int) -> Any:
        """A method, so that a task which outlives an interrupted call keeps the memory alive."""
        return kernel(*part, job, settings, work_space(work))

    def _carries(self, job: Job, settings: Pass) -> NDArray:
        if self._strips is None:
            opens_group = np.arange(job.strip_count) == 0
        else:
            table = self._strips[Strip(*self._strips.T).carry != NO_CARRY]
            job = job._replace(strips=self._address(table), strip_count=len(table))
            strips = Strip(*table.T)
            opens_group = np.empty(len(table), bool)
            opens_group[strips.carry] = strips.first == strips.group_first
        carries = np.empty((job.strip_count, job.series_count, self._kernels.carry_size))
        first_pass = settings._replace(carries=self._address(carries), answers=False)
        self._run(self._kernels.decay, job, first_pass, self._kernels.decay_work)
        self._kernels.chain(opens_group, carries)
        return carries

    def _tree(self, columns: Columns) -> NDArray:
        leaves = self._kernels.walk(columns, np.arange(0, self._job.length + 1, LEAF), self._order, self._threads)
        tree = np.concatenate([leaves, leaves])
        self._kernels.build_tree(tree)
        return tree

    def _cuts(self, months: Months, rest: Time) -> NDArray:
        job = pack([self._job])
        length = self._job.length
        seconds = np.empty(length, np.int64)
        calendar_cuts.read_seconds(job, seconds)
        for first in range(0, length, _CALENDAR_ROWS):
            part = seconds[first : first + _CALENDAR_ROWS]
            part[:] = months.seconds_back(part)
        cuts = np.empty((2, length))
        calendar_cuts.write_cuts(
            job, np.array([0, length]) if self._bounds is None else self._bounds, seconds, rest, cuts
        )
        return cuts


def work_space(floats: int) -> NDArray:
    return np.empty(floats)


def _refuse_negative_weights(rows: Rows, weights: Column, threads: int) -> None:
    source = Source()
    source.rows = rows.alone(weights)._replace(grouping=None)
    source.check(reduce(source.rows, threads), Options())


def _lie_across(rows: Rows) -> bool:
    """Whether neighbouring series are nearer in memory than neighbouring rows."""
    if rows.width <= 1:
        return False
    strides = lead_column((*rows.xs, rows.ys[0], None)).values.strides
    return abs(strides[-1]) < abs(strides[0])


def moving_statistics(
    rows: Rows,
    on: Column | None,
    window: Window,
    wanted: Sequence[int],
    options: Options,
    min_periods: int,
    threads: int,
) -> list[NDArray]:
    """An array for each of `wanted`, in the input's shape, then any axes of y's names and of predictors."""
    predictors = len(rows.metadata.predictors)
    if predictors > MOST_WINDOW_PREDICTORS:
        raise ValueError(f"x has {predictors} predictors, but windows take at most {MOST_WINDOW_PREDICTORS}")
    counts = [predictors if predictors and which in PER_PREDICTOR else 1 for which in wanted]
    if rows.weights:
        _refuse_negative_weights(rows, rows.weights, threads)
    job = new_job(rows.length, window, wanted, options.intercept, min_periods)._replace(
        series_count=rows.width,
        across=_lie_across(rows),
        unit=options.unit(rows.metadata.x_kind, rows.metadata.calendar),
        output_count=sum(counts),
    )
    kernels = ONE_PREDICTOR_KERNELS
    if predictors:
        by_sums = isinstance(window, RowWindow) and options.intercept and not job.detailed
        kernels = several_kernels(scales_of(rows.metadata, options), job.output_count, by_sums)
    shape = (rows.length, rows.width) if job.across else (rows.width, rows.length)
    results = [np.empty((len(rows.ys), count, *shape)) for count in counts]
    if rows.length and rows.width:
        mover = _Mover(rows, on, job, kernels, threads)
        settings = mover.settings(window)
        for i, y in enumerate(rows.ys):
            outputs = [(which, j, out) for which, result in zip(wanted, results) for j, out in enumerate(result[i])]
            mover.answer((*rows.xs, y, rows.weights), settings, outputs)
    shaped = [_in_input_shape(out if job.across else out.swapaxes(2, 3), rows) for out in results]
    return [out if predictors and which in PER_PREDICTOR else out[..., 0] for which, out in zip(wanted, shaped)]


def _in_input_shape(results: NDArray, rows: Rows) -> NDArray:
    """From (y, predictor, row, series), with the predictors last."""
    shaped = results.reshape(*results.shape[:2], *rows.layout.shape)
    axes = list(range(3, shaped.ndim))
    axes.insert(rows.layout.axis, 2)
    shaped = shaped.transpose(*axes, 0, 1)
    return shaped if len(rows.ys) == len(rows.metadata.names.series or ()) else shaped[..., 0, :]
