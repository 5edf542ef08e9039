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
from .._math.state import WEIGHT, N
from .._reduce.driver import reduce
from .._reduce.rows import Rows
from .._states.kind import StateKind
from .._states.planes import cross_products, two_part_means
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
    kind: StateKind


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
    kind = table.metadata.state_kind
    return Reread(fits, table.states.reshape(-1, kind.size), courses_of(rows) if dated else None, kind)


def joined_rereads(earlier: Reread, later: Reread) -> Reread:
    numbers = np.concatenate([earlier.fits, later.fits])
    order = numbers.argsort(kind="stable")
    fits, starts = np.unique(numbers[order], return_index=True)
    states = merge_by(
        np.concatenate([earlier.states, later.states]), order, np.append(starts, len(order)), 1, earlier.kind
    )
    if earlier.courses is None:
        return Reread(fits, states, None, earlier.kind)
    courses = np.zeros((2, len(fits)), COURSE)
    for own, part in zip(courses, (earlier, later)):
        own[fits.searchsorted(part.fits)] = part.courses
    return Reread(fits, states, followed_by(*courses), earlier.kind)


def check_same_rows(found: Reread, states: NDArray) -> None:
    """`states` has a row for each fit of the first pass. Both must have the same counts, means and covariances."""
    again = np.zeros(states.shape)
    again[found.fits] = found.states
    with np.errstate(all="ignore"):  # A fit with an infinity has NaN here, and is never found to differ.
        means, new_means = (two_part_means(part)[0] for part in (states, again))
        products, new_products = (cross_products(part) / part[:, WEIGHT, None, None] for part in (states, again))
        spreads = np.sqrt(products.diagonal(0, 1, 2))
        slack = _OF_THE_SPREAD * spreads + _OF_THE_SIZE * abs(means)
        product_slack = slack[:, None] * (spreads + slack)[..., None]
        differs = (abs(means - new_means) > slack).any(1)
        differs |= (abs(products - new_products) > product_slack + product_slack.mT).any((1, 2))
    if (states[:, N] != again[:, N]).any() or (differs & np.isfinite(states[:, WEIGHT])).any():
        raise ValueError(OTHER_ROWS)
