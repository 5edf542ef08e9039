"""What a second pass over chunks must confirm: that it read the first pass's rows, and that their dates were in order.

A query may sample its rows, or hold a random number, and a file may be rewritten between the passes.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from .._columns.labels import Labels
from .._columns.options import Options
from .._keys.lookup import positions_among
from .._math.state import State
from .._reduce.driver import reduce
from .._reduce.rows import Rows
from .._states.table import merge_by
from .order import COURSE, courses_of, followed_by

OTHER_ROWS = (
    "robust errors read the rows twice, but the second read found other rows: the query samples or holds random "
    "values, or the data changed. Collect or save its rows first"
)
# The passes merge in different orders, and a query's own sums may differ in their last digits from run to run.
_OF_THE_SPREAD = 1e-9
_OF_THE_SIZE = 1e-14


class Reread(NamedTuple):
    """The states that some rows give to the fits with these flat numbers, and the `order.COURSE` of their dates."""

    fits: NDArray
    states: NDArray
    courses: NDArray | None


def reread(
    rows: Rows,
    region: tuple[slice, ...],
    shape: tuple[int, ...],
    keys: tuple[Labels, ...],
    dated: bool,
    counted: bool,
    threads: int,
) -> Reread:
    """`shape` and `keys` are those of all fits, and `region` says which series these rows hold."""
    table = reduce(rows, threads, Options(counted=counted))
    series_shape = shape[bool(keys) :]
    fits = np.arange(math.prod(series_shape)).reshape(series_shape)[region].ravel()
    if keys:
        groups = positions_among(table.keys, keys, threads)
        if (groups < 0).any():
            raise ValueError(OTHER_ROWS)
        fits = (groups[:, None] * math.prod(series_shape) + fits).ravel()
    return Reread(fits, table.states.reshape(-1, table.states.shape[-1]), courses_of(rows) if dated else None)


def joined_rereads(earlier: Reread, later: Reread) -> Reread:
    numbers = np.concatenate([earlier.fits, later.fits])
    order = numbers.argsort(kind="stable")
    fits, starts = np.unique(numbers[order], return_index=True)
    states = merge_by(np.concatenate([earlier.states, later.states]), order, np.append(starts, len(order)), 1)
    if earlier.courses is None:
        return Reread(fits, states, None)
    courses = np.zeros((2, len(fits)), COURSE)
    for own, part in zip(courses, (earlier, later)):
        own[fits.searchsorted(part.fits)] = part.courses
    return Reread(fits, states, followed_by(*courses))


def check_same_rows(found: Reread, states: NDArray) -> None:
    """`states` has a row for each fit of the first pass."""
    again = np.zeros(states.shape)
    again[found.fits] = found.states
    a, b = State(*states.T), State(*again.T)
    with np.errstate(all="ignore"):  # A fit with an infinity has NaN here, and is never found to differ.
        spread_x, spread_y = np.sqrt(a.sxx / a.weight), np.sqrt((a.rss + a.slope * a.sxx * a.slope) / a.weight)
        slack_x = _OF_THE_SPREAD * spread_x + _OF_THE_SIZE * abs(a.x)
        slack_y = _OF_THE_SPREAD * spread_y + _OF_THE_SIZE * abs(a.y) + abs(a.slope) * slack_x
        differences = [
            abs(a.x - b.x) > slack_x,
            abs(np.sqrt(b.sxx / b.weight) - spread_x) > slack_x,
            abs(a.y - b.y) > slack_y,
            abs(a.slope - b.slope) * spread_x > slack_y,
            abs(np.sqrt(a.rss / a.weight) - np.sqrt(b.rss / b.weight)) > slack_y,
        ]
    if (a.n != b.n).any() or (np.any(differences, axis=0) & np.isfinite(a.weight)).any():
        raise ValueError(OTHER_ROWS)
