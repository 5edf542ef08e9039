"""Many p-values of one df, interpolated from SciPy's: it takes over 100 ns for each.

log p is smooth in |t|. Each doubling of 1 + |t| is cut into equal cells, which the leading bits of that float number.
In a cell, a polynomial passes through SciPy's values at the Chebyshev nodes. Its error is below the rounding of log p,
so p has a relative error of a few times 1e-16 × |log p|, about what the last bit of t makes.
"""

import functools
from collections.abc import Callable
from math import inf, nan
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from .._compile.decorators import inline, kernel
from .._compile.lanes import muladd
from .._compile.memory import advance, reinterpret, start_of, to_int

_TERMS = 8  # A cell's coefficients fill a cache line.
_CELL_BITS = 6
_DOUBLINGS = 12
_CELLS = _DOUBLINGS << _CELL_BITS
_SHIFT = 52 - _CELL_BITS
_FIRST_CELL = 1023 << _CELL_BITS  # The leading bits of 1.0.
_SMALLEST = 1e-280  # Nearer to underflow, SciPy's values are not smooth.
VALUES_PER_TABLE = _CELLS * _TERMS


class Tables(NamedTuple):
    dfs: NDArray  # Rising.
    coefficients: (
        NDArray  # (dfs, cells, terms), of the powers of |t| minus the cell's centre. NaN where there are none.
    )


@functools.cache
def _nodes() -> tuple[NDArray, NDArray, NDArray]:
    """Each cell's nodes, as values of |t| and in half widths from its centre; and its half width."""
    edges = ((np.arange(_CELLS + 1) + _FIRST_CELL) << _SHIFT).view(np.float64) - 1.0
    half_widths = np.diff(edges)[:, None] / 2
    offsets = np.round(np.polynomial.chebyshev.chebpts1(_TERMS) * 2**20) / 2**20  # So that the nodes are exact.
    return edges[:-1, None] + half_widths * (1.0 + offsets), offsets, half_widths


def tabulate(dfs: NDArray, exact_p: Callable[[NDArray, NDArray], NDArray]) -> Tables:
    nodes, offsets, half_widths = _nodes()
    p = exact_p(nodes, dfs[:, None, None])
    middle = p[..., _TERMS // 2, None]
    with np.errstate(all="ignore"):
        # The ratios keep the digits that differences of logarithms would lose.
        coefficients = np.einsum("kn,dcn->dck", np.linalg.inv(np.vander(offsets, increasing=True)), np.log(p / middle))
        coefficients /= half_widths ** np.arange(_TERMS)
        coefficients[..., :1] += np.log(middle)
    coefficients[~(p.min(-1) >= _SMALLEST)] = nan
    past_underflow = np.pad(p[:, :-1, -1] == 0.0, [(0, 0), (1, 0)])
    coefficients[past_underflow] = [-inf] + [0.0] * (_TERMS - 1)
    return Tables(dfs, np.ascontiguousarray(coefficients))


@inline
def _position(dfs: NDArray, df: float) -> int:
    """That of the last of `dfs` that is not above `df`, or 0. A binary search without branches."""
    low = 0
    count = len(dfs)
    while count > 1:
        half = count >> 1
        low += half & -to_int(start_of(dfs)[low + half] <= df)
        count -= half
    return low


@kernel
def log_p_values(t: NDArray, df: NDArray, tables: Tables, out: NDArray, left: NDArray) -> int:
    """Write log p, and list in `left` the positions that the tables don't cover. Returns how many those are."""
    missed = 0
    for i in range(len(t)):
        size = abs(t[i])
        table = _position(tables.dfs, df[i])
        leading_bits = reinterpret(1.0 + size, np.int64) >> _SHIFT
        log_p = nan
        if leading_bits < _FIRST_CELL + _CELLS and start_of(tables.dfs)[table] == df[i]:
            centre = reinterpret((2 * leading_bits + 1) << (_SHIFT - 1), np.float64) - 1.0
            terms = advance(start_of(tables.coefficients), (table * _CELLS + leading_bits - _FIRST_CELL) * _TERMS)
            log_p = terms[_TERMS - 1]
            for power in range(_TERMS - 2, -1, -1):
                log_p = muladd(log_p, size - centre, terms[power])
        out[i] = 0.0 if log_p > 0.0 or size == 0.0 else log_p
        if log_p != log_p and size == size:
            left[missed] = i
            missed += 1
    return missed
