"""`WindowFits`: one fit for each row of the input."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .._columns.request import Names
from .._results import frames
from .._results.fields import FIELD_NAMES
from .._states.metadata import Metadata
from .._states.table import StateTable

WINDOW_FIELDS = (*FIELD_NAMES, "fitted", "residual")


class RowIndex(NamedTuple):
    """A pandas index, and the axis of the results that it labels."""

    labels: Any
    axis: int


class WindowFits:
    """The statistics that were asked for, as attributes, each in the order and shape of the input."""

    def __init__(self, fields: dict[str, NDArray], names: Names, axis: int, index: RowIndex | None) -> None:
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
        if not self._names.dimensions:
            return values
        return frames.data_array(values, *frames.fit_dimensions(self._as_fits()), name)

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

    def _as_fits(self) -> StateTable:
        """What `frames` needs to label these as it does any fits: here the fitted axis is one more dimension."""
        labelled = self._names.dimensions
        if labelled:
            others = (*labelled.others[: self._axis], labelled.axis, *labelled.others[self._axis :])
            labelled = labelled._replace(others=others)
        metadata = Metadata(series_shape=self.shape, names=self._names._replace(dimensions=labelled))
        return StateTable(np.empty((*self.shape, 0)), (), metadata)

    def to_dict(self) -> dict[str, NDArray]:
        """Each statistic as a NumPy array."""
        return {name: self._plain(name) for name in self._fields}

    def to_xarray(self) -> Any:
        """A Dataset with one variable per statistic."""
        return frames.dataset(self._fields, *frames.fit_dimensions(self._as_fits()))

    def to_frame(self, backend: Any = None) -> Any:
        """A row per result, in C order, in the library that the data came in. A pandas index is kept."""
        labels = frames.label_columns(self._as_fits(), self._fields)
        frame = frames.make_frame(labels, self._fields, backend or self._names.library)
        if self._index and hasattr(frame, "index"):
            index, axis = self._index
            if len(self.shape) > 1:
                index = index.take(np.broadcast_to(np.indices(self.shape, sparse=True)[axis], self.shape).ravel())
            frame.index = index
        return frame
