"""The labels that results get back: the dimensions and coordinates of xarray input, or of a frame's columns."""

import datetime
import sys
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .labels import objects
from .pairing import AxisLabels, Index, holds_times, rank_of
from .scalars import zone_name


class Coordinate(NamedTuple):
    dims: tuple[str, ...]
    values: NDArray  # Zoned dates are in UTC. A stacked dimension has positions here, and its labels in its levels.
    attrs: dict[str, Any]
    zone: str | None = None
    levels: tuple[str, ...] = ()  # For a stacked dimension, the coordinates that make up its MultiIndex.


def same_labels(a: NDArray, b: NDArray) -> bool:
    if a.shape != b.shape or (a.dtype.kind in "mM") != (b.dtype.kind in "mM"):
        return False
    return bool(np.all((a == b) | ((a != a) & (b != b))))


class Dimensions(NamedTuple):
    axis: str  # The fitted dimension.
    others: tuple[str, ...]
    coordinates: dict[str, Coordinate]
    from_xarray: bool = True  # If not, the labels are a frame's, and fields stay NumPy arrays.

    def without_axis(self) -> "Dimensions":
        kept = {name: coordinate for name, coordinate in self.coordinates.items() if self.axis not in coordinate.dims}
        return self._replace(coordinates=kept)

    def axis_coordinate(self) -> str | None:
        """The name of what says where rows lie along the fitted dimension: dates, or else its index."""
        for name, values in self.labels_along(self.axis).items():
            if name and (values.dtype.kind == "M" or (values.dtype == object and holds_times(list(values[:1])))):
                return name
        return self.axis if self.axis in self.coordinates else None

    def labels_along(self, dim: str) -> dict[str, NDArray]:
        """What tells a dimension's places apart: its index, or else any coordinates that lie along it."""
        index = self.coordinates.get(dim)
        if index and not index.levels:
            return {"": index.values}
        return {name: c.values for name, c in self.coordinates.items() if c.dims == (dim,) and name != dim}

    def agrees_with(self, other: "Dimensions") -> bool:
        named = self.from_xarray and other.from_xarray
        if self.others != other.others if named else len(self.others) != len(other.others):
            return False
        pairs = zip(map(self.labels_along, self.others), map(other.labels_along, other.others))
        return all(same_labels(a[name], b[name]) for a, b in pairs for name in a.keys() & b.keys())


def index_coordinate(dim: str, index: Index, attrs: dict[str, Any] | None = None) -> Coordinate:
    """A copy of the labels, which results may then keep."""
    if isinstance(index, list):
        return Coordinate((dim,), objects(index), attrs or {})
    tz = getattr(index, "tz", None)
    is_offset = isinstance(tz, datetime.timezone) and tz.utcoffset(None)
    zone = datetime.time(tzinfo=tz).isoformat().removeprefix("00:00:00") if is_offset else zone_name(tz)
    values = (index.tz_convert(None) if zone else index).to_numpy(copy=True)
    if values.dtype == object and index.nlevels == 1 and index.hasnans:
        values[index.isna()] = None  # pandas' NA would not even equal itself.
    return Coordinate((dim,), values, attrs or {}, zone)


def frame_dimensions(labels: AxisLabels, axis: int, rank: int, name: str) -> Dimensions | None:
    """Dimensions for the labels of a frame's series. `name` is for the last dimension that has any."""
    others = [position for position in range(rank) if position != axis]
    labelled = [position for position in others if position in labels]
    if not labelled:
        return None
    dims = {position: f"dim_{i}" for i, position in enumerate(others)} | {labelled[-1]: name}
    coordinates = {dims[position]: index_coordinate(dims[position], labels[position]) for position in labelled}
    return Dimensions("index", tuple(dims.values()), coordinates, from_xarray=False)


def has_dimensions(columns: list[Any]) -> bool:
    """Whether labels name every dimension. A labelled x beside a plain cube is only a column of values."""
    labelled = sys.modules["xarray"].DataArray
    dims = {dim for column in columns if isinstance(column, labelled) for dim in column.dims}
    return len(dims) >= max(1, *map(rank_of, columns))


def _coordinate(array: Any, name: str, fitted: str) -> Coordinate:
    variable = array.coords.variables[name]
    attrs = dict(variable.attrs)
    if variable.chunks and fitted in variable.dims:  # Only windows and predictions keep it, so it stays lazy.
        return Coordinate(variable.dims, variable.data, attrs)
    if variable.ndim != 1:
        return Coordinate(variable.dims, np.array(variable.to_numpy()), attrs)
    levels = array.xindexes.get_all_coords(name) if name in array.xindexes else ()
    if len(levels) > 1 and name in variable.dims:
        stacked = tuple(level for level in levels if level != name)
        return Coordinate(variable.dims, np.arange(variable.size), attrs, levels=stacked)
    return index_coordinate(variable.dims[0], variable.to_index(), attrs)


def check_aligned(columns: list[Any]) -> None:
    xarray = sys.modules["xarray"]
    try:
        xarray.align(*(column for column in columns if isinstance(column, xarray.DataArray)), join="exact", copy=False)
    except ValueError as error:
        raise ValueError(f"these xarray inputs have different coordinates; align them first ({error})") from None


def strip_labels(columns: list[Any], leading: list[Any], axis: Any) -> tuple[list[Any], int, Dimensions, AxisLabels]:
    """Plain arrays with their dimensions lined up, the fitted axis, and their labels. Arrays stay lazy and uncopied.

    `leading` has the same columns, with those first whose order of dimensions the results should take.
    """
    xarray = sys.modules["xarray"]
    arrays = [column for column in leading if isinstance(column, xarray.DataArray)]
    dims = tuple(dict.fromkeys(dim for array in sorted(arrays, key=lambda a: -a.ndim) for dim in array.dims))
    if axis is None and len(dims) != 1:
        raise ValueError(f"one fit takes one dimension; for one fit per slice, pass axis= one of {dims}")
    if isinstance(axis, bool | float) or axis not in (None, *dims, *range(-len(dims), len(dims))):
        raise ValueError(f"axis={axis!r} is none of the dimensions {dims}")
    fitted = axis if axis in dims else dims[axis or 0]
    owners = {name: array for array in arrays[::-1] for name in array.coords}
    coordinates = {name: _coordinate(array, name, fitted) for name, array in owners.items()}
    indexes = {
        dims.index(dim): owners[dim].indexes[dim] for dim in dims if dim in owners and dim in owners[dim].xindexes
    }

    def plain(column: Any) -> Any:
        if not isinstance(column, xarray.DataArray):
            return column
        if column.dims == (fitted,):
            return column.data
        lined_up = column.transpose(*dims, missing_dims="ignore").data
        return lined_up[tuple(slice(None) if dim in column.dims else None for dim in dims)]

    others = tuple(dim for dim in dims if dim != fitted)
    return [plain(column) for column in columns], dims.index(fitted), Dimensions(fitted, others, coordinates), indexes
