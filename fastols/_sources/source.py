"""Where a request's rows are decides who reduces them."""

from collections.abc import Callable
from typing import TypeVar

from .._columns.options import Options
from .._columns.request import Request
from .._math.finish import OUT_OF_RANGE
from .._math.state import INFINITE_ROW, MISSING_ROW, NEGATIVE_WEIGHT
from .._reduce.driver import reduce
from .._reduce.faults import faults_in, first_place, place_words
from .._reduce.rows import Rows
from .._reduce.wide import select_and_prepare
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

    def unusable_values(self, status: float) -> str:
        """Why a single result's status is NON_FINITE or OUT_OF_RANGE."""
        if status == OUT_OF_RANGE:
            return "the spread of x or y is out of range for float64 (beyond about 1e±150): rescale it"
        if self.rows and not first_place(self.rows, INFINITE_ROW):
            return "the sum of the weights is out of range for float64: rescale them"
        return f"{self.place(INFINITE_ROW)} has an infinite x, y or weight"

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
        self.request = request

    def reduce(self, options: Options, threads: int) -> StateTable:
        _, rows = select_and_prepare(self.request, threads, options.counted)
        return self.reduce_rows(rows, options, threads)

    def reduce_rows(self, rows: Rows, options: Options, threads: int) -> StateTable:
        """`reduce`, for a caller that has made the request's rows ready in a way of its own."""
        self.rows = rows
        return self.check(reduce(rows, threads, options), options)
