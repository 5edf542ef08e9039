"""`WindowFits`: one fit for each row of the input."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._inputs.labelled import Coordinate
from .._inputs.labels import Labels
from .._inputs.request import Names
from . import frames
from .fields import FIELD_NAMES

WINDOW_FIELDS = (*FIELD_NAMES, "fitted", "residual")


class WindowFits:
    """The statistics that were asked for, as attributes, each in the order and shape of the input."""

    def __init__(self, fields: dict[str, NDArray], names: Names, axis: int, index: Any) -> None:
        for values in fields.values():
            values.flags.writeable = False
        self.__dict__.update(_fields=fields, _names=names, _axis=axis, _index=index)

    @property
    def stats(self) -> tuple[str, ...]:
        return tuple(self._fields)

    @property
    def shape(self) -> tuple[int, ...]:
        return next(iter(self._fields.values())).shape

    def __getattr__(self, name: str) -> Any:
        if name not in WINDOW_FIELDS:
            raise AttributeError(f"'WindowFits' object has no attribute {name!r}")
        if name not in self._fields:
            raise AttributeError(f"{name} was not computed: add it to stats, as in stats={(*self._fields, name)}")
        values = self._plain(name)
        return frames.data_array(values, *self._dimensions(), name) if self._names.dimensions else values

    def __setattr__(self, name: str, value: object) -> None:
        raise AttributeError(f"WindowFits is immutable: cannot set {name!r}")

    def __reduce__(self) -> tuple[Any, ...]:
        return WindowFits, (self._fields, self._names, self._axis, self._index)

    def __dir__(self) -> list[str]:
        return [*super().__dir__(), *self._fields]

    def __len__(self) -> int:
        return self.shape[0]

    def __repr__(self) -> str:
        return f"WindowFits({', '.join(self._fields)}; shape {self.shape})"

    def _plain(self, name: str) -> NDArray:
        return frames.status_names(self._fields[name]) if name == "status" else self._fields[name]

    def _dimensions(self) -> tuple[tuple[str, ...], dict[str, Any]]:
        labelled, series = self._names.dimensions, self._names.series
        dims = tuple(f"dim_{i}" for i in range(len(self.shape) - bool(series)))
        coordinates = dict(labelled.coordinates) if labelled else {}
        if labelled:
            dims = (*labelled.others[: self._axis], labelled.axis, *labelled.others[self._axis :])
        if series:
            dims, coordinates["series"] = (*dims, "series"), Coordinate(("series",), np.array(series), {})
        return dims, coordinates

    def to_dict(self) -> dict[str, NDArray]:
        """Each statistic as a NumPy array."""
        return {name: self._plain(name) for name in self._fields}

    def to_xarray(self) -> Any:
        """A Dataset with one variable per statistic."""
        return frames.dataset(self._fields, *self._dimensions())

    def to_frame(self, backend: Any = None) -> Any:
        """A row per result, in C order, in the library that the data came in. A pandas index is kept."""
        (dims, coordinates), labels = self._dimensions(), {}
        for dim, places in zip(dims, np.indices(self.shape, sparse=True) if coordinates else ()):
            if dim in coordinates:
                labels[dim] = Labels(coordinates[dim].values).take(np.broadcast_to(places, self.shape).ravel())
        frame = frames.make_frame(labels, self._fields, backend or self._names.library)
        if self._index is not None and hasattr(frame, "index") and len(self._index) == len(self):
            frame.index = self._index if len(self.shape) == 1 else self._index.repeat(math.prod(self.shape[1:]))
        return frame
