"""States whose rows lose weight with age.

Such a state is kept less the low parts of its latest row. Otherwise the mean of timestamps that have gone flat would
stall a rounding away from them, and that gap would pass for a spread of x.
"""

from typing import NamedTuple

from .._compile.decorators import inline
from .._compile.lanes import Real, muladd, where
from .._math.finish import SMALLEST_SQUARES
from .._math.state import FLOOR, State

FADED_SLOPE = 1e-270


class Lows(NamedTuple):
    """The low parts that a state leaves out."""

    x: Real
    y: Real


@inline
def aged(s: State, factor: Real) -> State:
    """The state with every weight multiplied by `factor`.

    What falls below the normal floats becomes 0, as it has lost its digits and would be slow. Once the weight has gone,
    the spread goes too, or it would outvote new rows.
    """
    weight = s.weight * factor
    gone = weight < SMALLEST_SQUARES
    sxx = s.sxx * factor
    sxx = where(gone | (sxx < FLOOR), 0.0, sxx)
    rss = s.rss * factor
    rss = where(gone | (rss < FLOOR), 0.0, rss)
    return State(s.n, s.missing, where(gone, 0.0, weight), s.x, s.x_low, s.y, s.y_low, sxx, s.slope, rss)


@inline
def shifted(s: State, dx: Real, dy: Real) -> State:
    """The state of the same rows, moved by as little as a low part."""
    return State(s.n, s.missing, s.weight, s.x, s.x_low + dx, s.y, s.y_low + dy, s.sxx, s.slope, s.rss)


@inline
def lows_after(lows: Lows, row: State) -> Lows:
    """A row that is not used leaves them as they are."""
    return Lows(where(row.n > 0.0, row.x_low, lows.x), where(row.n > 0.0, row.y_low, lows.y))


@inline
def ready_to_finish(state: State, lows: Lows) -> State:
    """With its low parts back. Once a flat y has worn its spread and slope away, the slope is 0, not out of range."""
    s = shifted(state, lows.x, lows.y)
    flat = (abs(s.slope) < FADED_SLOPE) & (muladd(s.slope * s.sxx, s.slope, s.rss) < SMALLEST_SQUARES)
    slope = where(flat, 0.0, s.slope)
    rss = where(flat, 0.0, s.rss)
    return State(s.n, s.missing, s.weight, s.x, s.x_low, s.y, s.y_low, s.sxx, slope, rss)
