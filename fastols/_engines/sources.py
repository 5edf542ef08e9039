"""Where a request's rows are decides who reduces them."""

from collections.abc import Callable
from typing import TypeVar

from .._inputs.options import Options
from .._inputs.request import Request, select
from .._kernels import evaluate
from .._kernels.state import MISSING, WEIGHT
from . import cpu
from .partial import Partial
from .rows import Rows, locate, prepare

Result = TypeVar("Result")
Task = Callable[[Request, tuple[slice, ...], int], Result]


class Source:
    """Rows, wherever they are. Making one reads none of them."""

    name = "data in memory"  # For messages.
    rereadable = True
    ordered = True
    rows: Rows | None = None  # After `reduce`, if all rows are at hand.

    def reduce(self, options: Options, threads: int) -> Partial:
        """The states of all rows. `options` lets a long job `check` its chunks, and fail early."""
        raise NotImplementedError

    def fold(self, task: Task[Result], join: Callable[[Result, Result], Result], threads: int) -> Result:
        """For rereadable rows that aren't at hand: task(chunk, region, threads) for every chunk, joined.

        A chunk is a request for rows in memory, and there is at least one. `region` says which series it
        holds, as slices of the dimensions other than the fitted one; () means all. `join` is associative,
        and takes earlier rows first.
        """
        raise NotImplementedError

    def place(self, fault: int) -> str:
        """Words for the first row with one of `evaluate`'s faults."""
        return (self.rows and locate(self.rows, fault)) or "a row"

    def check(self, partial: Partial, options: Options) -> Partial:
        """Raise what holds for any number of fits, and for a chunk as for the whole."""
        states, _, meaning = partial
        options.unit(meaning.x_kind)
        if meaning.weighted and not (states[..., WEIGHT] >= 0).all():
            raise ValueError(
                f"weights must not be negative, but {self.place(evaluate.NEGATIVE_WEIGHT)} has one that is"
            )
        if options.nan_policy == "raise" and states[..., MISSING].any():
            raise ValueError(f'{self.place(evaluate.MISSING_ROW)} has a missing value, and nan_policy="raise"')
        return partial


class InMemory(Source):
    def __init__(self, request: Request) -> None:
        self._request = request

    def reduce(self, options: Options, threads: int) -> Partial:
        self.rows = prepare(select(self._request), threads)
        return self.check(cpu.reduce(self.rows, threads), options)
