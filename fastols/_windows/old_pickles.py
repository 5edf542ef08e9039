"""What the pickle of a `WindowFits` from version 0.1.0 calls to rebuild it."""

from typing import Any, NamedTuple

from numpy.typing import NDArray

from .._columns.options import Options
from .._columns.request import Names
from .._states.metadata import Metadata
from .window_fits import WindowFits


class RowIndex(NamedTuple):
    """A pandas index, and the axis of the results that it labels."""

    labels: Any
    axis: int


def window_fits(fields: dict[str, NDArray], names: Names, axis: int, index: RowIndex | None) -> WindowFits:
    labels = {index.axis: index.labels} if index else {}
    return WindowFits(fields, Metadata(names=names), Options(), axis, labels)
