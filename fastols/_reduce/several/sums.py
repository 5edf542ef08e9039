"""The sums of products of a block's columns, taken about a guess: about p² multiply-adds a row, and no division.

A stretch of rows at a time stays in the first-level cache, and goes through these steps:

    centre on the guess ──▶ zero unused rows, scale by √w ──▶ apply the inverse of the guess's U ──▶ sum the products
"""

from typing import NamedTuple

import numpy as np

from ..._compile.decorators import inline, routine
from ..._compile.lane_arrays import LaneArray, as_lanes
from ..._compile.lanes import ALL, WIDTH, Real, Truth, bits, either, gather, load, muladd, repeat, sqrt, where
from ..._compile.memory import advance, out_of_line, pointer, prefetch, scratch
from ..._compile.structs import struct_at
from ..._math.factor import MEANS, clear, triangle_row
from .workspace import PITCH, STRETCH, BlockColumn, Workspace, gap_at, values_at


class Tally(NamedTuple):
    """What each lane holds of a block's rows."""

    n: Real
    weight: Real
    weightless: Real
    lowest_weight: Real


@inline
def stretch_column(work: Workspace, k: int) -> LaneArray:
    return advance(as_lanes(work.stretch), k * PITCH)


@inline
def _centre_column(
    column: BlockColumn, first: int, steps: int, gap: int, centre: LaneArray, out: LaneArray
) -> tuple[Real, Truth]:
    """Returns the bits of all results, which are 0 only if those all are; and the lanes in which none is missing."""
    high = centre[0]
    low = centre[1]
    seen = repeat(0.0)
    whole = seen == 0.0
    if column.low or column.narrow:
        for i in range(steps):
            step = first + i * gap
            prefetch(column.ahead + step * column.ahead_step)
            value = out[i] = gap_at(column, step, centre)
            seen = either(seen, value)
            whole = whole & (value == value)
        return seen, whole
    # The two common cases get loops of their own, with all that they need in registers.
    values = advance(pointer(column.values, np.float64), first * column.step)
    stride = gap * column.step
    ahead = column.ahead + first * column.ahead_step
    ahead_step = column.ahead_step >> 1  # `add_products` prefetches the second half.
    if column.lane_starts:
        starts = scratch(WIDTH, np.int64)
        for j in range(WIDTH):
            starts[j] = pointer(column.lane_starts, np.int64)[j]
        for i in range(steps):
            prefetch(ahead + i * ahead_step)
            value = out[i] = (gather(values, starts, i * stride) - high) - low
            seen = either(seen, value)
            whole = whole & (value == value)
    else:
        for i in range(steps):
            prefetch(ahead + i * ahead_step)
            value = out[i] = (load(values, i * stride) - high) - low
            seen = either(seen, value)
            whole = whole & (value == value)
    return seen, whole


@inline
def _weigh(work: Workspace, first: int, steps: int, gap: int, gappy: int, tally: Tally) -> Tally:
    """Scale each row by the root of its weight, which is 0 if it is unused. `gappy` has a bit for columns with NaN."""
    n, weight, weightless, lowest = tally
    roots = stretch_column(work, work.variables)
    length = as_lanes(work.lengths)[0]
    for i in range(steps):
        roots[i] = where(length > float(first + i * gap), 1.0, 0.0)
    for k in range(work.variables):
        values = stretch_column(work, k)
        for i in range(steps if gappy >> k & 1 else 0):
            roots[i] = where(values[i] == values[i], roots[i], 0.0)
    weights = struct_at(BlockColumn, work.columns, work.variables)
    stretch_weight = repeat(0.0)
    for i in range(steps):
        used = roots[i] > 0.0
        if weights.values:
            step = first + i * gap
            prefetch(weights.ahead + step * weights.ahead_step)
            w = values_at(weights, step)
            lowest = where((w < lowest) & (length > float(step)), w, lowest)
            weightless = where(used & (w == 0.0), weightless + 1.0, weightless)
            used = used & (w > 0.0)
            w = where(used, w, 0.0)
            stretch_weight = stretch_weight + w
            roots[i] = sqrt(w)
        n = where(used, n + 1.0, n)
    seen = as_lanes(work.seen)
    for k in range(work.variables):
        values = stretch_column(work, k)
        size = repeat(0.0)
        for i in range(steps):
            value = where(roots[i] > 0.0, values[i], 0.0)
            size = size + abs(value)
            values[i] = value * roots[i]
        seen[k] = seen[k] + size
    return Tally(n, weight + stretch_weight if weights.values else n, weightless, lowest)


@routine
def centre_stretch(work: Workspace, first: int, steps: int, gap: int, tally: Tally) -> Tally:
    """Fill the stretch with `steps` steps of the block, `gap` apart, centred on the guess and weighted."""
    out_of_line()
    stretch_seen = as_lanes(work.point)
    gappy = 0
    for k in range(work.variables):
        column = struct_at(BlockColumn, work.columns, k)
        centre = advance(as_lanes(work.guess), MEANS + 2 * k)
        stretch_seen[k], whole = _centre_column(column, first, steps, gap, centre, stretch_column(work, k))
        if bits(whole) != ALL:
            gappy |= 1 << k
    ragged = bits(as_lanes(work.lengths)[0] <= float(first + (steps - 1) * gap))
    if gappy or ragged or struct_at(BlockColumn, work.columns, work.variables).values:
        return _weigh(work, first, steps, gap, gappy, tally)
    roots = stretch_column(work, work.variables)
    for i in range(steps):
        roots[i] = repeat(1.0)
    seen = as_lanes(work.seen)
    for k in range(work.variables):
        seen[k] = seen[k] + where(stretch_seen[k] != 0.0, 1.0, 0.0)
    n = tally.n + float(steps)
    return Tally(n, n, tally.weightless, tally.lowest_weight)


@inline
def substitute(work: Workspace, steps: int, k: int) -> None:
    """Take from column k what the guess says that the earlier ones explain, four steps at a time."""
    variables = work.variables
    stretch = as_lanes(work.stretch)
    first_factor = advance(triangle_row(as_lanes(work.guess), variables, 0), k)
    for i in range(0, steps, 4):
        out = advance(stretch, k * PITCH + i)
        a, b, c, d = out[0], out[1], out[2], out[3]
        factors = first_factor
        for j in range(k):
            earlier = advance(stretch, j * PITCH + i)
            factor = -factors[0]
            a = muladd(factor, earlier[0], a)
            b = muladd(factor, earlier[1], b)
            c = muladd(factor, earlier[2], c)
            d = muladd(factor, earlier[3], d)
            factors = advance(factors, variables - 1 - j)
        out[0], out[1], out[2], out[3] = a, b, c, d


@inline
def _second_half(work: Workspace, k: int, first: int, steps: int) -> tuple[int, int]:
    """What centring left to prefetch of column k, and the bytes to move on at each step."""
    column = struct_at(BlockColumn, work.columns, k if k < work.variables else work.variables)
    return column.ahead + (first + (steps >> 1)) * column.ahead_step, column.ahead_step >> 1


@routine
def add_products(work: Workspace, first: int, steps: int) -> None:
    """Two columns against two at a time: four sums, whose terms take four loads, fill the registers of AVX2.

    Each of these loops also prefetches half a column, so that memory is busy during the arithmetic.
    """
    out_of_line()
    variables = work.variables
    stretch = as_lanes(work.stretch)
    products = as_lanes(work.products)
    sums = as_lanes(work.sums)
    loops = 0
    padded = variables + 1
    roots = advance(stretch, variables * PITCH)
    for j in range(0, variables, 2):
        a = advance(stretch, j * PITCH)
        b = advance(a, PITCH)
        upper = advance(products, j * padded)
        lower = advance(upper, padded)
        aa = ab = bb = sum_a = sum_b = repeat(0.0)
        ahead, ahead_step = _second_half(work, loops, first, steps)
        loops += 1
        for i in range(steps):
            prefetch(ahead + i * ahead_step)
            aa = muladd(a[i], a[i], aa)
            ab = muladd(a[i], b[i], ab)
            bb = muladd(b[i], b[i], bb)
            sum_a = muladd(a[i], roots[i], sum_a)
            sum_b = muladd(b[i], roots[i], sum_b)
        upper[j] = upper[j] + aa
        upper[j + 1] = upper[j + 1] + ab
        lower[j + 1] = lower[j + 1] + bb
        sums[j] = sums[j] + sum_a
        sums[j + 1] = sums[j + 1] + sum_b
        for k in range(j + 2, variables, 2):
            c = advance(stretch, k * PITCH)
            d = advance(c, PITCH)
            ac = ad = bc = bd = repeat(0.0)
            ahead, ahead_step = _second_half(work, loops, first, steps)
            loops += 1
            for i in range(steps):
                prefetch(ahead + i * ahead_step)
                ac = muladd(a[i], c[i], ac)
                ad = muladd(a[i], d[i], ad)
                bc = muladd(b[i], c[i], bc)
                bd = muladd(b[i], d[i], bd)
            upper[k] = upper[k] + ac
            upper[k + 1] = upper[k + 1] + ad
            lower[k] = lower[k] + bc
            lower[k + 1] = lower[k + 1] + bd


@inline
def guessed_columns(work: Workspace) -> int:
    """A bit for each column of the guess's U that holds anything above its diagonal."""
    found = 0
    for j in range(work.variables):
        row = triangle_row(as_lanes(work.guess), work.variables, j)
        for k in range(j + 1, work.variables):
            found |= (bits(row[k] != 0.0) != 0) << k
    return found


@inline
def no_rows() -> Tally:
    zero = repeat(0.0)
    return Tally(zero, zero, zero, zero)


@inline
def sum_block(work: Workspace) -> Tally:
    """Fill in `products`, `sums` and `seen`, for each lane."""
    variables = work.variables
    padded = variables + 1
    clear(as_lanes(work.products), padded * (padded + 2))  # The three lie in a row.
    guessed = guessed_columns(work)
    tally = no_rows()
    for first in range(0, work.steps, STRETCH):
        steps = STRETCH if first + STRETCH < work.steps else work.steps - first
        tally = centre_stretch(work, first, steps, 1, tally)
        for k in range(1, variables):
            if guessed >> k & 1:
                substitute(work, steps, k)
        add_products(work, first, steps)
    return tally
