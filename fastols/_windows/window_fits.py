"""`WindowFits`: one fit for each row of the input."""

from types import ModuleType
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from .._columns.labelled import index_coordinate
from .._columns.libraries import library_of
from .._columns.options import Options
from .._columns.pairing import AxisLabels
from .._results import frames, xarrays
from .._results.fields import FIELD_NAMES, PER_PREDICTOR, by_column
from .._states.metadata import Metadata
from .._states.table import StateTable
from .._storage import format as saved_format
from .._storage import pickles
from .._types import Backend, Floats, Frame, Integers, Strings, XarrayDataset

WINDOW_FIELDS = (*FIELD_NAMES, "f_pvalue", "fitted", "residual")


@pickles.public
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
    f_pvalue: Floats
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
    _metadata: Metadata
    _options: Options
    _axis: int
    _labels: AxisLabels

    def __init__(
        self, fields: dict[str, NDArray], metadata: Metadata, options: Options, axis: int, labels: AxisLabels
    ) -> None:
        """`metadata` has the labels of the fitted axis too, and `labels` are those that a frame or Series had."""
        for values in fields.values():
            values.setflags(write=False)
        self.__dict__.update(_fields=fields, _metadata=metadata, _options=options, _axis=axis, _labels=labels)
        if not metadata.names.xarray_dimensions and "status" not in fields:  # Then `__getattr__` has nothing to add.
            self.__dict__.update(fields)

    @property
    def stats(self) -> tuple[str, ...]:
        """The names of the statistics that were computed."""
        return tuple(self._fields)

    @property
    def shape(self) -> tuple[int, ...]:
        """The shape of each statistic, without any last axis of predictors."""
        name, values = next(iter(self._fields.items()))
        return values.shape[:-1] if self._metadata.predictors and name in PER_PREDICTOR else values.shape

    @property
    def predictors(self) -> tuple[str, ...]:
        """The predictors' names, in the order of the slopes."""
        return self._metadata.names.predictors or (self._metadata.names.x,)

    @property
    def _columns(self) -> dict[str, NDArray]:
        return by_column(self._fields, self._metadata.names.predictors)

    def _statistic(self, name: str) -> Any:
        if name not in WINDOW_FIELDS:
            raise AttributeError(f"'WindowFits' object has no attribute {name!r}")
        if name not in self._fields:
            raise AttributeError(f"{name} was not computed: add it to stats, as in stats={(*self._fields, name)}")
        values = self._plain(name)
        if not self._metadata.names.xarray_dimensions:
            return values
        units = xarrays.units_of(name, self._metadata, self._options)
        return xarrays.data_array(values, *xarrays.field_dimensions(self._as_fits(), values.ndim), name, units)

    if not TYPE_CHECKING:  # A type checker would otherwise accept any name.
        __getattr__ = _statistic

    def __setattr__(self, name: str, value: object) -> None:
        raise AttributeError(f"WindowFits is immutable: cannot set {name!r}")

    def __getstate__(self) -> tuple[Any, ...]:
        no_states = StateTable(self._metadata.state_kind.empty(), (), self._metadata)
        return saved_format.pack(self._options, no_states), self._fields, self._axis, self._labels

    def __setstate__(self, pickled: tuple[Any, ...]) -> None:
        packed, fields, axis, labels = pickled
        options, table = pickles.unpack(packed)
        assert table is not None
        WindowFits.__init__(self, fields, table.metadata, options, axis, labels)

    def __dir__(self) -> list[str]:
        return sorted({*super().__dir__(), *self._fields})

    def __len__(self) -> int:
        return self.shape[0]

    def __repr__(self) -> str:
        return f"WindowFits({', '.join(self._fields)}; shape {self.shape})"

    def _plain(self, name: str) -> NDArray:
        return frames.status_names(self._fields[name]) if name == "status" else self._fields[name]

    def _as_fits(self, with_rows: bool = True) -> StateTable:
        """What labels these as any fits are labelled: here the fitted axis is one more dimension."""
        names = self._metadata.names
        dimensions = names.dimensions
        if dimensions and not dimensions.from_xarray:
            rows = "columns" if self._axis else "index"
            index = self._labels.get(self._axis) if with_rows else None
            coordinates = {} if index is None else {rows: index_coordinate(rows, index)}
            dimensions = dimensions._replace(axis=rows, coordinates=dimensions.coordinates | coordinates)
        if dimensions:
            before, after = dimensions.others[: self._axis], dimensions.others[self._axis :]
            dimensions = dimensions._replace(others=(*before, dimensions.axis, *after))
        metadata = self._metadata._replace(series_shape=self.shape, names=names._replace(dimensions=dimensions))
        return StateTable(np.empty((*self.shape, 0)), (), metadata)

    def _row_index(self) -> tuple[int, Any] | None:
        """The pandas index of the input's rows, and its axis. A frame's rows lie along the last axis but one."""
        rank = len(self.shape) - bool(self._metadata.names.series)
        for axis in (rank - 2, self._axis):
            index = self._labels.get(axis, ())
            if library_of(index) == "pandas" and len(index) == self.shape[axis]:
                return None if self._metadata.names.xarray_dimensions else (axis, index)
        return None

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
        return xarrays.dataset(self._fields, self._as_fits(), self._options)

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
        names = self._metadata.names
        labels = frames.label_columns(self._as_fits(with_rows=self._axis > 0), self._columns)
        if names.dimensions and not names.dimensions.from_xarray:
            labels.pop("index", None)
        frame = frames.make_frame(labels, self._columns, backend or names.library)
        row_index = self._row_index()
        if row_index and hasattr(frame, "index"):
            axis, index = row_index
            if len(self.shape) > 1:
                index = index.take(np.broadcast_to(np.indices(self.shape, sparse=True)[axis], self.shape).ravel())
            frame.index = index
        return frame

    def to_wide(self, stat: str, backend: Backend | ModuleType | None = None) -> Frame:
        """One statistic as a frame that is shaped and labelled like y.

        Parameters
        ----------
        stat : str
            One of `stats`; with several predictors, a column of `to_frame` such as "slope_mkt".
        backend : {"pandas", "polars", "pyarrow"}, optional
            As in `to_frame`.

        Returns
        -------
        DataFrame or Table

        Examples
        --------
        >>> import pandas as pd
        >>> returns = pd.DataFrame({"a": [0, 1, 4], "b": [0, 2, 2]}, index=["mon", "tue", "wed"])
        >>> fastols.rolling([0, 1, 2], returns, 2).to_wide("slope")
               a    b
        mon  NaN  NaN
        tue  1.0  2.0
        wed  3.0  0.0
        """
        fields = self._columns
        if stat not in fields:
            raise ValueError(f"{stat!r} is not among the stats that were computed: {', '.join(fields)}")
        if len(self.shape) > 2:
            raise ValueError(f"a frame has two dimensions, but these fits have the shape {self.shape}: use to_xarray")
        names = self._metadata.names
        values = fields[stat] if len(self.shape) == 2 else fields[stat][:, None]
        columns = self._labels.get(1, ())
        if len(self.shape) == 1 and [*map(str, columns)] != [names.y]:  # Unless y was a frame of one column.
            columns = [names.y]
        if names.series or len(columns) != values.shape[1]:
            columns = list(names.series or range(values.shape[1]))
        index = self._labels.get(0, ())
        return frames.wide_frame(
            stat, values, index if len(index) == len(values) else None, columns, backend or names.library
        )
