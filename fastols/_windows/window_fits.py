"""`WindowFits`: one fit for each row of the input."""

from types import ModuleType
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .._columns.request import Names
from .._results import frames
from .._results.fields import FIELD_NAMES
from .._states.metadata import Metadata
from .._states.table import StateTable
from .._types import Backend, Floats, Frame, Integers, Strings, XarrayDataset

WINDOW_FIELDS = (*FIELD_NAMES, "fitted", "residual")


class RowIndex(NamedTuple):
    """A pandas index, and the axis of the results that it labels."""

    labels: Any
    axis: int


class WindowFits:
    """The statistics that were asked for, as attributes, each in the order and shape of the input.

    They mean what a `Fit`'s do. `fitted` and `residual` are those of each row against its own window's line.

    Examples
    --------
    >>> fits = fastols.rolling([0, 1, 2, 3], [0, 1, 4, 9], 2, stats=["slope", "n"])
    >>> fits.slope
    array([nan,  1.,  3.,  5.])
    >>> fits
    WindowFits(slope, n; shape (4,))
    """

    slope: Floats
    intercept: Floats
    slope_stderr: Floats
    intercept_stderr: Floats
    slope_t: Floats
    intercept_t: Floats
    slope_pvalue: Floats
    intercept_pvalue: Floats
    f: Floats
    df: Floats
    r: Floats
    r2: Floats
    adj_r2: Floats
    rss: Floats
    sigma: Floats
    n: Integers
    mean_x: Floats
    mean_y: Floats
    sxx: Floats
    sxy: Floats
    syy: Floats
    status: Strings
    fitted: Floats
    residual: Floats

    _fields: dict[str, NDArray]
    _names: Names
    _axis: int
    _index: RowIndex | None

    def __init__(self, fields: dict[str, NDArray], names: Names, axis: int, index: RowIndex | None) -> None:
        for values in fields.values():
            values.flags.writeable = False
        self.__dict__.update(_fields=fields, _names=names, _axis=axis, _index=index)

    @property
    def stats(self) -> tuple[str, ...]:
        """The names of the statistics that were computed."""
        return tuple(self._fields)

    @property
    def shape(self) -> tuple[int, ...]:
        """The shape of each statistic."""
        return next(iter(self._fields.values())).shape

    def _statistic(self, name: str) -> Any:
        if name not in WINDOW_FIELDS:
            raise AttributeError(f"'WindowFits' object has no attribute {name!r}")
        if name not in self._fields:
            raise AttributeError(f"{name} was not computed: add it to stats, as in stats={(*self._fields, name)}")
        values = self._plain(name)
        if not self._names.dimensions:
            return values
        return frames.data_array(values, *frames.fit_dimensions(self._as_fits()), name)

    if not TYPE_CHECKING:  # A type checker would otherwise accept any name.
        __getattr__ = _statistic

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
        """Each statistic as a NumPy array.

        Examples
        --------
        >>> fastols.rolling([0, 1, 2], [0, 1, 4], 2, stats=["slope"]).to_dict()
        {'slope': array([nan,  1.,  3.])}
        """
        return {name: self._plain(name) for name in self._fields}

    def to_xarray(self) -> XarrayDataset:
        """An xarray Dataset with one variable per statistic.

        Examples
        --------
        >>> list(fastols.rolling([0, 1, 2], [0, 1, 4], 2).to_xarray())
        ['slope', 'intercept']
        """
        return frames.dataset(self._fields, *frames.fit_dimensions(self._as_fits()))

    def to_frame(self, backend: Backend | ModuleType | None = None) -> Frame:
        """A table with a row for each result, in C order. A pandas index is kept.

        Parameters
        ----------
        backend : {"pandas", "polars", "pyarrow"}, optional
            The default is the library that the data came in, else the first of these that is installed.

        Returns
        -------
        DataFrame or Table

        Examples
        --------
        >>> fastols.rolling([0, 1, 2], [0, 1, 4], 2).to_frame()
           slope  intercept
        0    NaN        NaN
        1    1.0        0.0
        2    3.0       -2.0
        """
        labels = frames.label_columns(self._as_fits(), self._fields)
        frame = frames.make_frame(labels, self._fields, backend or self._names.library)
        if self._index and hasattr(frame, "index"):
            index, axis = self._index
            if len(self.shape) > 1:
                index = index.take(np.broadcast_to(np.indices(self.shape, sparse=True)[axis], self.shape).ravel())
            frame.index = index
        return frame
