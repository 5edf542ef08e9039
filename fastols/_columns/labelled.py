"""xarray in: plain arrays with their dimensions lined up, and the labels to put back on results."""

import sys
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray


class Coordinate(NamedTuple):
    dims: tuple[str, ...]
    values: NDArray
    attrs: dict[str, Any]


class Dimensions(NamedTuple):
    axis: str  # The fitted dimension.
    others: tuple[str, ...]
    coordinates: dict[str, Coordinate]

    def without_axis(self) -> "Dimensions":
        kept = {name: coordinate for name, coordinate in self.coordinates.items() if self.axis not in coordinate.dims}
        return self._replace(coordinates=kept)

    def agrees_with(self, other: "Dimensions") -> bool:
        indexes = [(self.coordinates.get(name), other.coordinates.get(name)) for name in self.others]
        return self.others == other.others and all(np.array_equal(a.values, b.values) for a, b in indexes if a and b)


def has_dimensions(columns: list[Any]) -> bool:
    """Whether labels name every dimension. A labelled x beside a plain cube is only a column of values."""
    labelled = sys.modules["xarray"].DataArray
    dims = {dim for column in columns if isinstance(column, labelled) for dim in column.dims}
    return len(dims) >= max(1, *(_rank(column) for column in columns))


def _rank(column: Any) -> int:
    if isinstance(column, list | tuple):
        return 1 + (_rank(column[0]) if column else 0)
    return len(getattr(column, "shape", ()))


def strip_labels(columns: list[Any], axis: Any, key_count: int) -> tuple[list[Any], int | None, Dimensions]:
    """Columns are x, weights, on, the ys, then `key_count` keys. Arrays stay lazy, and are never copied."""
    xarray = sys.modules["xarray"]
    order = [*range(3, len(columns) - key_count), *range(3), *range(len(columns) - key_count, len(columns))]
    arrays = [columns[i] for i in order if isinstance(columns[i], xarray.DataArray)]
    try:
        xarray.align(*arrays, join="exact", copy=False)
    except ValueError as error:
        raise ValueError(f"these xarray inputs have different coordinates; align them first ({error})") from None
    dims = tuple(dict.fromkeys(dim for array in sorted(arrays, key=lambda a: -a.ndim) for dim in array.dims))
    if axis is None and len(dims) != 1:
        raise ValueError(f"fastols fits one predictor; for one fit per slice, pass axis= one of {dims}")
    if isinstance(axis, bool | float) or axis not in (None, *dims, *range(-len(dims), len(dims))):
        raise ValueError(f"axis={axis!r} is none of the dimensions {dims}")
    name = axis if axis in dims else dims[axis or 0]
    coordinates = {
        key: Coordinate(
            coordinate.dims,
            coordinate.data if coordinate.chunks and name in coordinate.dims else coordinate.to_numpy(),
            dict(coordinate.attrs),
        )
        for array in arrays[::-1]
        for key, coordinate in array.coords.items()
    }
    if columns[0] is None and name in coordinates:
        raise ValueError(f"x=None counts positions, but {name!r} has a coordinate: pass it, as in fit(y[{name!r}], y)")

    def plain(column: Any) -> Any:
        if not isinstance(column, xarray.DataArray):
            return column
        if column.dims == (name,):
            return column.data
        lined_up = column.transpose(*dims, missing_dims="ignore").data
        return lined_up[tuple(slice(None) if dim in column.dims else None for dim in dims)]

    others = tuple(dim for dim in dims if dim != name)
    return [plain(column) for column in columns], dims.index(name), Dimensions(name, others, coordinates)
