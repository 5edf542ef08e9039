"""Counts: rows are reduced with them as weights, and then each state's n is its weight."""

import math

import numpy as np
from numpy.typing import NDArray

from .._columns.column import Column
from .._columns.described import Described
from .._columns.reading import BLOCK, ROW_BUFFERS, RowRange, read_rows
from .._compile import pool
from .._compile.decorators import kernel
from .._compile.memory import scratch, start_of
from .._math.state import MISSING, WEIGHT, N
from .._wording import option


@kernel
def find_fraction(first: int, last: int, columns: NDArray, width: int) -> float:
    """A value in rows first..last of the first column that is infinite or no whole number; else 0."""
    buffers = scratch(ROW_BUFFERS, np.float64)
    for start in range(first, last, BLOCK):
        count = BLOCK if start + BLOCK < last else last - start
        for series in range(width):
            values = read_rows(start_of(columns), RowRange(series, start, count, 0, False), buffers, 8)[0].values
            any_odd = False
            for i in range(count):
                any_odd |= (values[i] - np.floor(values[i]) != 0.0) & (values[i] == values[i])
            for i in range(count if any_odd else 0):
                if values[i] - np.floor(values[i]) != 0.0 and values[i] == values[i]:
                    return values[i]
    return 0.0


def refuse_fractions(counts: Column, threads: int) -> None:
    if counts.dtype.kind in "biu":
        return
    length, *others = counts.shape
    width = math.prod(others) if any(counts.values.strides[1:]) else 1
    described = Described(counts, None, None)
    found = pool.run_ranges(lambda a, b: find_fraction(a, b, described.words, width), length, length * width, threads)
    if any(found):
        value = next(filter(None, found))
        raise ValueError(f"counts must be whole numbers, found {value}: for precision weights, use {option('weights')}")


def as_repeated(states: NDArray, totals: NDArray | None) -> NDArray:
    """The states of the repeated rows, given those with the counts as weights.

    If rows were missing, `totals` are the states of the counts alone, weighted by themselves.
    """
    weight = states[..., WEIGHT]
    if not (weight >= 0).all():
        raise ValueError("counts must not be negative")
    states = states.copy()
    finite = np.isfinite(weight)
    states[..., N] = np.where(finite, weight, states[..., N])
    if totals is not None:
        left_out = totals[..., WEIGHT] - np.where(finite, weight, 0.0) + totals[..., MISSING]
        states[..., MISSING] = np.where(finite & (left_out >= 0), left_out, states[..., MISSING])
    return states
