"""Where a request's rows are decides who reduces them."""

from collections.abc import Callable
from typing import TypeVar

from .._columns.options import Options
from .._columns.request import Request, select
from .._math.state import MISSING_ROW, NEGATIVE_WEIGHT
from .._reduce.driver import reduce
from .._reduce.faults import faults_in, first_place, place_words
from .._reduce.rows import Rows, prepare
from .._states.table import StateTable

Result = TypeVar("Result")
Task = Callable[[Request, tuple[slice, ...], int], Result]


class Source:
    """Rows, wherever they are. Making one reads none of them."""

    name = "data in memory"  # For messages.
    rereadable = True
    ordered = True
    rows: Rows | None = None  # After `reduce`, if all rows are at hand.

    def reduce(self, options: Options, threads: int) -> StateTable:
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
        """Words for the first row with this fault."""
        return place_words(first_place(self.rows, fault), self.rows.layout) if self.rows else "a row"

    def check(self, table: StateTable, options: Options) -> StateTable:
        """Raise what holds for any number of fits, and for a chunk as for the whole."""
        options.unit(table.metadata.x_kind)
        faults = faults_in(table, options)
        if NEGATIVE_WEIGHT in faults:
            raise ValueError(f"weights must not be negative, but {self.place(NEGATIVE_WEIGHT)} has one that is")
        if MISSING_ROW in faults:
            raise ValueError(f'{self.place(MISSING_ROW)} has a missing value, and nan_policy="raise"')
        return table


class InMemory(Source):
    def __init__(self, request: Request) -> None:
        self._request = request

    def reduce(self, options: Options, threads: int) -> StateTable:
        self.rows = prepare(select(self._request), threads)
        return self.check(reduce(self.rows, threads), options)
