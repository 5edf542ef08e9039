"""The one check that labelled inputs agree on every axis that they share. Rows are then paired by position."""

import sys
from collections.abc import Iterator, Sequence
from typing import Any

from .libraries import FRAME_LIBRARIES, library_of
from .spelling import spelt_by
from .tables import is_frame, known_names

Index = Any  # A pandas Index, or the list of a frame's column names.
AxisLabels = dict[int, Index]  # By the axis's position in the inputs' common shape.

LABELLED_LIBRARIES = frozenset([*FRAME_LIBRARIES, "xarray", "dask"])


def rank_of(column: Any) -> int:
    """The number of dimensions. Unlike `np.ndim`, it converts and computes nothing."""
    if isinstance(getattr(column, "ndim", None), int):
        return column.ndim
    if isinstance(getattr(column, "shape", None), tuple):
        return len(column.shape)
    if isinstance(column, list | tuple):
        return 1 + (rank_of(column[0]) if column else 0)
    return int(hasattr(column, "__len__") and not isinstance(column, str | bytes))


def is_dask_frame(value: Any) -> bool:
    """Whether this is a Dask DataFrame, Series or Index."""
    return library_of(value) == "dask" and hasattr(type(value), "repartition") and value.ndim > 0


def is_dask_index(value: Any) -> bool:
    return is_dask_frame(value) and isinstance(value, sys.modules["dask.dataframe"].Index)


def indexes_of(column: Any, compute: bool = False) -> list[Index | None]:
    """The labels along each of a column's dimensions. Those of Dask's rows are only known if one may `compute`."""
    library = library_of(column)
    if library == "pandas" and hasattr(column, "axes"):
        return column.axes
    if library == "xarray" and hasattr(type(column), "indexes"):  # A Variable has none.
        return [column.indexes.get(dim) for dim in column.dims]
    if is_dask_frame(column) and not is_dask_index(column):
        rows = column.index.compute() if compute else None
        return [rows, column.columns] if column.ndim == 2 else [rows]
    return [None, known_names(column)] if is_frame(column) else []


def _shown(index: Index) -> str:
    return f"[{', '.join(map(repr, list(index[:4])))}{', ...' if len(index) > 4 else ''}]"


def _are_equal(a: Index, b: Index) -> bool:
    if isinstance(a, list) or isinstance(b, list):
        return list(a) == list(b)
    if getattr(a, "tz", None) and getattr(b, "tz", None):  # The same instants are the same labels, in any zone.
        b = b.tz_convert(a.tz)
    return a.equals(b)


def _require_equal(first: tuple[str, Index], second: tuple[str, Index]) -> None:
    (first_name, a), (second_name, b) = first, second
    # Lengths that differ either broadcast, or are refused with the shapes.
    if a is b or len(a) != len(b) or _are_equal(a, b):
        return
    start = next((i for i, (left, right) in enumerate(zip(a, b)) if repr(left) != repr(right)), 0)
    raise ValueError(
        f"{first_name} and {second_name} have different indexes or column labels: from position {start}, "
        f"{_shown(a[start:])} against {_shown(b[start:])}. Pairing them by label and by position would differ, so "
        "align them first, or pass .to_numpy() to pair by position (for Dask, .to_dask_array())"
    )


def _placed(column: Any, axis: int, rank: int, compute: bool) -> Iterator[tuple[int, Index]]:
    """As arrays line up: a 1-D column lies along the fitted axis, and the others broadcast."""
    indexes = indexes_of(column, compute)
    positions = [axis] if len(indexes) == 1 else range(rank - len(indexes), rank)
    for position, index in zip(positions, indexes):
        if index is not None:
            yield position, index


def shared_labels(columns: Sequence[tuple[str, Any]], axis: int, rank: int, known: AxisLabels) -> AxisLabels:
    """The labels of each axis that has any, from `known` and from the named columns. They must agree."""
    found = {position: ("the xarray input", index) for position, index in known.items()}
    # Dask's tasks compare partitions with each other and with pandas. Only other labels need the index computed.
    compute = axis != 0 or axis in known or any(library_of(column) == "xarray" for _, column in columns)
    for name, column in columns:
        for position, index in _placed(column, axis, rank, compute):
            if position not in found or len(found[position][1]) == 1 != len(index):
                found[position] = name, index
            elif position == axis or len(index) > 1:  # A lone column's name is no label: it broadcasts.
                _require_equal(found[position], (name, index))
    return {position: index for position, (_, index) in found.items()}


def holds_times(index: Index) -> bool:
    """Whether labels are dates or durations, or one of their levels is. Text that spells dates counts too."""
    if getattr(index, "nlevels", 1) > 1:
        return any(map(holds_times, index.levels))
    if hasattr(type(index), "left"):  # Intervals.
        return holds_times(index.left)
    if not isinstance(index, list) and index.dtype.kind in "mMiuf":
        return index.dtype.kind in "mM"
    return len(index) > 0 and any(spelt_by(index[end]) in ("dates", "durations") for end in (0, -1))
