"""Where a request's rows are decides who reduces them."""

from typing import NamedTuple

from .._inputs.options import Options
from .._inputs.request import Request, select
from .._kernels import evaluate
from .._kernels.state import MISSING, WEIGHT
from . import cpu
from .partial import Partial
from .rows import Rows, locate, prepare


class Reduced(NamedTuple):
    partial: Partial
    rows: Rows | None = None  # Where the rows are at hand, errors can name one.


def check(reduced: Reduced, options: Options) -> None:
    """Raise what holds for any number of fits, and for chunks as for the whole."""
    (states, _, meaning), rows = reduced
    options.unit(meaning.x_kind)
    if meaning.weighted and not (states[..., WEIGHT] >= 0).all():
        raise ValueError(
            f"weights must not be negative, but {place(rows, evaluate.NEGATIVE_WEIGHT)} has one that is"
        )
    if options.nan_policy == "raise" and states[..., MISSING].any():
        raise ValueError(f'{place(rows, evaluate.MISSING_ROW)} has a missing value, and nan_policy="raise"')


def place(rows: Rows | None, fault: int) -> str:
    return (rows and locate(rows, fault)) or "a row"


def reduce_in_memory(request: Request, threads: int) -> Reduced:
    rows = prepare(select(request), threads)
    return Reduced(cpu.reduce(rows, threads), rows)


def reduce_request(request: Request, options: Options, threads: int, progress: bool | None = None) -> Reduced:
    reduced = reduce_in_memory(request, threads)
    check(reduced, options)
    return reduced
