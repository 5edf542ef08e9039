"""`Fit`: one line or many. Here are the methods that pick some of them, and that turn them into tables."""

from collections.abc import Iterable, Iterator
from types import ModuleType
from typing import Any

from numpy.typing import NDArray

from .._keys.lookup import key_positions
from .._storage import pickles
from .._types import Backend, Frame, XarrayDataset
from . import frames, indexing, xarrays
from .fields import FIELD_NAMES, ON_REQUEST, by_column, checked_names, usual_names
from .fit_display import FitDisplay
from .fit_fields import as_field
from .fit_inference import ConfidenceIntervals, FitInference  # noqa: F401  Pickles of 0.1.0 seek the first here.


@pickles.public
class Fit(FitInference, FitDisplay):
    """The result of `fit`: immutable, picklable, and without the rows.

    Its fields are computed on first use. They are Python scalars for one line, read-only arrays for many, and
    DataArrays for many from xarray. Many fits are indexed by position as an array is, and by key with `group`.

    Examples
    --------
    >>> fits = fastols.fit([1, 2, 1, 2], [3, 5, 4, 1], by=["a", "a", "b", "b"])
    >>> fits.slope
    array([ 2., -3.])
    >>> fits[fits.slope < 0].keys.tolist()
    ['b']
    """

    def __getstate__(self) -> pickles.Pickled:
        return pickles.pack_model(self._model)

    def __setstate__(self, pickled: pickles.Pickled) -> None:
        self.__dict__["_model"] = pickles.unpack_model(pickled)

    def group(self, key: object) -> "Fit":
        """One group's fit.

        Parameters
        ----------
        key
            A tuple for several key columns, and None for the missing key.

        Returns
        -------
        Fit

        Raises
        ------
        KeyError
            If no group has that key.

        Examples
        --------
        >>> fastols.fit([1, 2, 1, 2], [3, 5, 4, 1], by=["a", "a", "b", "b"]).group("b").slope
        -3.0
        """
        if not self._model.table.keys:
            raise ValueError("this fit has no groups: pass by= to fit")
        position = key_positions(self._model.table.keys).get(indexing.as_key(key, self._model.table.keys))
        if position is None:
            raise KeyError(key)
        return self[position]

    def __len__(self) -> int:
        if not self._model.shape:
            raise TypeError("a single fit has no length")
        return self._model.shape[0]

    def __bool__(self) -> bool:
        return True

    def __getitem__(self, index: Any) -> "Fit":
        if isinstance(index, str):
            raise TypeError(
                f"fits are indexed by position: use .group({index!r}) for a key, or an attribute for a field"
            )
        return Fit(indexing.subset(self._model, index))

    def __iter__(self) -> Iterator["Fit"]:
        return map(self.__getitem__, range(len(self)))

    def _chosen(self, stats: Iterable[str] | None, level: float, writable: bool = False) -> dict[str, NDArray]:
        names = usual_names(self._model) if stats is None else checked_names(stats, (*FIELD_NAMES, *ON_REQUEST))
        fields = self._fields.at_level(level)
        if writable:
            return fields.writable(names)
        fields.compute(names)
        return {name: fields[name] for name in names}

    def to_dict(self, stats: Iterable[str] | None = None, level: float = 0.95) -> dict[str, Any]:
        """The columns of `to_frame`, with no need for a dataframe library.

        Parameters
        ----------
        stats, level
            As in `to_frame`.

        Returns
        -------
        dict
            Of NumPy arrays, or of scalars for one fit.

        Examples
        --------
        >>> fastols.fit([1, 2, 3], [3, 5, 7]).to_dict(["slope", "n"])
        {'slope': 2.0, 'n': 3}
        """
        fields = by_column(self._chosen(stats, level), self._model.predictors)
        if not self._model.shape:
            if stats is None and not self._model.predictors:  # The attributes are kept from call to call.
                return {name: getattr(self, name) for name in fields}
            return {name: as_field(self._model.table, values, name) for name, values in fields.items()}
        keys = {name: labels.public() for name, labels in frames.label_columns(self._model.table, fields).items()}
        if "status" in fields:
            fields["status"] = frames.status_names(fields["status"])
        return keys | {name: values.reshape(-1) for name, values in fields.items()}

    def to_frame(
        self, stats: Iterable[str] | None = None, backend: Backend | ModuleType | None = None, *, level: float = 0.95
    ) -> Frame:
        """A table with a row for each fit: its keys, then its fields.

        Parameters
        ----------
        stats : list of str, optional
            The fields to give; the default is all. These can be named too: "slope_lower", "slope_upper",
            "intercept_lower" and "intercept_upper", the ends of confidence intervals; and "slope_qvalue", the
            Benjamini-Hochberg q-value among the fits that have a p-value.
        backend : {"pandas", "polars", "pyarrow"}, optional
            The default is the library that the data came in, else the first of these that is installed.
        level : float, default 0.95
            That of the intervals.

        Returns
        -------
        DataFrame or Table

        Examples
        --------
        >>> fastols.fit([1, 2, 1, 2], [3, 5, 4, 1], by=["a", "a", "b", "b"]).to_frame(["slope", "n"])
          key  slope  n
        0   a    2.0  2
        1   b   -3.0  2
        """
        table = self._model.table
        library = frames.backend_name(backend or table.metadata.names.library)
        mutable = library == "pandas"
        fields = by_column(self._chosen(stats, level, writable=mutable), self._model.predictors)
        return frames.make_frame(frames.label_columns(table, fields), fields, library, copy=not mutable)

    def to_xarray(self, stats: Iterable[str] | None = None, level: float = 0.95) -> XarrayDataset:
        """The fields as the variables of an xarray Dataset.

        Parameters
        ----------
        stats, level
            As in `to_frame`.

        Returns
        -------
        xarray.Dataset

        Examples
        --------
        >>> fits = fastols.fit([1, 2, 1, 2], [3, 5, 4, 1], by=["a", "a", "b", "b"])
        >>> fits.to_xarray(["slope"]).slope.sel(key="b").item()
        -3.0
        """
        return xarrays.dataset(self._chosen(stats, level), self._model.table, self._model.options, FIELD_NAMES)
