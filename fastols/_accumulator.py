"""`Accumulator`: a fit whose rows arrive in chunks, from any thread or machine."""

import functools
import os
from collections.abc import Iterable
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ._columns.options import Options
from ._columns.predictors import in_order
from ._columns.request import Request
from ._columns.tables import is_frame
from ._compile.pool import thread_count
from ._forks import renewed_lock
from ._math.finish import OK
from ._math.state import WEIGHT, N
from ._panel.driver import panel_model_of_table
from ._prepared.cache import PreparedCalls
from ._prepared.reducers import prepare_reducer
from ._prepared.signatures import plain_call
from ._reduce.plain import PLAIN_METADATA, fit_plain
from ._results.errors import answered
from ._results.fit import Fit
from ._sources.backlog import Backlog, Form, plain_form
from ._sources.dispatch import open_source
from ._sources.moments import table_from_moments
from ._states.model import Model
from ._states.planes import cross_products, scales_of, two_part_means
from ._states.table import StateTable
from ._storage import archive, pickles
from ._storage import format as saved_format
from ._types import Axis, ColumnLike, Data, DurationLike, Floats, Integers, NanPolicy


def _as_sum(values: NDArray) -> Any:
    return values if values.ndim else values.item()


_prepared = PreparedCalls()


@pickles.public
class Accumulator:
    """The state of all rows seen so far. Any split of the rows, merged in any order, gives their fit.

    Parameters
    ----------
    intercept, per, nan_policy
        As in `fit`.

    Examples
    --------
    >>> east = fastols.Accumulator().update([1, 2], [3, 5])
    >>> west = fastols.Accumulator().update([3, 4], [7, 9])
    >>> (east + west).fit().slope
    2.0
    """

    def __init__(
        self, *, intercept: bool = True, per: DurationLike | None = None, nan_policy: NanPolicy = "omit"
    ) -> None:
        self._options = Options.checked(intercept, per, nan_policy)
        self._backlog = Backlog()
        self._merged: tuple[Backlog, StateTable] | None = None  # The last `_whole`, and what it was of.
        self._lock = renewed_lock(self)
        self._threads: int | None = None  # The last that an update was given. It holds for reading and merging too.

    def update(
        self,
        x: ColumnLike,
        y: ColumnLike,
        *,
        data: Data = None,
        by: ColumnLike = None,
        axis: Axis | None = None,
        weights: ColumnLike = None,
        counts: ColumnLike = None,
        threads: int | None = None,
    ) -> Self:
        """Add a chunk of rows. If this raises, nothing was added.

        Parameters
        ----------
        x, y, data, by, axis, weights, counts, threads
            As in `fit`. Keys need not be known in advance.

        Returns
        -------
        Accumulator
            This one.

        Examples
        --------
        >>> rows = fastols.Accumulator()
        >>> rows.update([1, 2], [3, 5], by=["a", "a"]).update([3], [7], by=["b"])
        Accumulator(3 rows in 2 fits)
        """
        if x is None:
            raise ValueError("x=None would count from 0 again in every chunk: pass each row's position as x")
        if threads is not None:
            self._threads = thread_count(threads)
        known = self._backlog.queue.metadata
        if known and known.predictors and (axis is None or not is_frame(x)):
            x = in_order(x, data, known.names.predictors)
        if counts is not None:
            threads = thread_count(threads)
            source = open_source(Request(x, y, data, by, axis, weights).with_counts(counts))
            return self._add(source.reduce(self._options._replace(counted=True), threads), threads)
        form = None
        if data is None and axis is None and self._options.nan_policy != "raise":
            if by is None and not self._options.per and self._add_line(x, y, weights):
                return self
            form = plain_form(x, y, by) if weights is None else None
            if form and self._defer(form, (x.copy(), y.copy(), by.copy()), len(x)):
                return self
        return self._add(self._reduced(Request(x, y, data, by, axis, weights), threads), thread_count(threads), form)

    def _add_line(self, x: Any, y: Any, weights: Any) -> bool:
        """Add a small ungrouped chunk of plain arrays, if that is what it is and it has an answer of its own."""
        answer = fit_plain(x, y, weights)
        if not answer or answer[0][0] != OK:
            return False
        state = answer[1]
        metadata = PLAIN_METADATA[weights is not None]
        if not self._defer(metadata, state, 0):
            self._add(StateTable(np.array(state), (), metadata), 1, metadata)
        return True

    def _defer(self, form: Form, chunk: tuple[Any, ...], rows: int) -> bool:
        with self._lock:
            if form is not self._backlog.form and form != self._backlog.form:
                return False
            self._backlog = self._backlog.deferring(chunk, rows)
            self._merged = None
        return True

    def _reduced(self, request: Request, threads: int | None) -> StateTable:
        x, y, data, by, axis, weights, *_ = request
        call = plain_call(x, y, weights, by, data) if self._options.nan_policy != "raise" else None
        options = (axis, self._options.per)
        table = call and _prepared.run(call, options)
        if not table:
            table = open_source(request).reduce(self._options, thread_count(threads))
            if call:
                _prepared.offer(call, options, functools.partial(prepare_reducer, axis, table))
        return table

    def _add(self, table: StateTable, threads: int, form: Form | None = None) -> Self:
        with self._lock:
            self._backlog, self._merged = self._backlog.plus(table, threads, form), None
        return self

    def _whole(self) -> StateTable:
        """The backlog stays as it is, so that reading between updates changes no bit of a later result."""
        backlog, merged = self._backlog, self._merged
        if merged is None or merged[0] is not backlog:
            merged = self._merged = backlog, backlog.settled().whole(thread_count(self._threads))
        return merged[1]

    def _contents(self) -> StateTable | None:
        return self._whole() if self._backlog.queue.parts else None

    def fit(self, absorb: str | None = None, cluster: str | None = None) -> Fit:
        """The fit of the rows so far. More may be added afterwards.

        Parameters
        ----------
        absorb, cluster : str, optional
            As in `fit`, but each names one of the key columns. There is a fit for each key of the others.

        Returns
        -------
        Fit

        Examples
        --------
        >>> fastols.Accumulator().update([1, 2, 3], [3, 5, 7]).fit()
        Fit(slope=2, intercept=1, r2=1, n=3)
        >>> shop = {"store": list("aabb"), "price": [1, 2, 5, 6], "units": [9, 7, 30, 28]}
        >>> fastols.Accumulator().update("price", "units", data=shop, by="store").fit(absorb="store").slope
        -2.0
        """
        return answered(self._model(absorb, cluster))

    def _model(self, absorb: str | None, cluster: str | None) -> Model:
        if absorb is None and cluster is None:
            return Model(self._whole(), self._options, threads=self._threads)
        model = panel_model_of_table(self._whole(), absorb, cluster, self._options, thread_count(self._threads))
        return model._replace(threads=self._threads)

    def __add__(self, other: "Accumulator") -> "Accumulator":
        return merge([self, other]) if isinstance(other, Accumulator) else NotImplemented

    def __radd__(self, other: object) -> "Accumulator":
        return merge([self]) if isinstance(other, int) and other == 0 else NotImplemented  # As `sum` starts.

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write a versioned file, atomically and without pickle.

        Parameters
        ----------
        path : str or path-like

        Examples
        --------
        >>> fastols.Accumulator().update([1, 2, 3], [3, 5, 7]).save("rows.state")
        """
        archive.save(path, self._options, self._contents())

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> Self:
        """Read what `save` wrote.

        Parameters
        ----------
        path : str or path-like

        Returns
        -------
        Accumulator

        Raises
        ------
        ValueError
            If the file is damaged, or of a newer format.

        Examples
        --------
        >>> fastols.Accumulator().update([1, 2, 3], [3, 5, 7]).save("rows.state")
        >>> fastols.Accumulator.load("rows.state")
        Accumulator(3 rows)
        """
        return cls._holding(*archive.load(path))

    @classmethod
    def _holding(cls, options: Options, table: StateTable | None) -> Self:
        """The pickles of version 0.1.0 call this by name."""
        accumulator = cls()
        accumulator._options = options
        return accumulator if table is None else accumulator._add(table, 1)

    def __getstate__(self) -> pickles.Pickled:
        return saved_format.pack(self._options, self._contents())

    def __setstate__(self, pickled: pickles.Pickled) -> None:
        vars(self).update(vars(Accumulator._holding(*pickles.unpack(pickled))))
        self._lock = renewed_lock(self)

    @classmethod
    def from_moments(
        cls,
        *,
        n: ArrayLike,
        mean_x: ArrayLike,
        mean_y: ArrayLike,
        sxx: ArrayLike,
        sxy: ArrayLike,
        syy: ArrayLike,
        keys: ColumnLike = None,
    ) -> Self:
        """An accumulator from counts, means and centred sums, such as SQL's regr_* give.

        It is only as accurate as they are: its RSS is a difference, clamped at 0.

        Parameters
        ----------
        n, mean_x, mean_y, sxx, sxy, syy : scalar or array-like
            Scalars, or one value for each key.
        keys : array-like or list of them, optional

        Returns
        -------
        Accumulator

        Examples
        --------
        >>> fastols.Accumulator.from_moments(n=3, mean_x=2, mean_y=5, sxx=2, sxy=4, syy=8).fit().slope
        2.0
        """
        return cls._holding(Options(), table_from_moments(n, mean_x, mean_y, sxx, sxy, syy, keys))

    @property
    def keys(self) -> Any:
        """The keys seen so far, as in `Fit.keys`."""
        return self._whole().public_keys()

    @property
    def n(self) -> Integers:
        """The rows used."""
        return _as_sum(self._whole().states[..., N].astype(np.int64))

    @property
    def sum_w(self) -> Floats:
        """Σw"""
        return _as_sum(self._whole().states[..., WEIGHT].copy())

    def _sum(self, variables: str) -> Any:
        """Σw times one or two of x and y, with x in units of `per`. Each x of several adds an axis."""
        states, _, metadata = self._whole()
        if metadata.predictors:
            units = scales_of(metadata, self._options)[0]
        else:
            units = np.array([self._options.unit(metadata.x_kind, metadata.calendar)])
        units = np.append(units, 1.0)
        with np.errstate(all="ignore"):
            means = two_part_means(states)[0] / units
            sums = states[..., WEIGHT, None] * means
            if len(variables) == 2:
                sums = cross_products(states) / units / units[:, None] + sums[..., None] * means[..., None, :]
        places = {"x": slice(-1) if metadata.predictors else 0, "y": -1}
        return _as_sum(sums[..., *(places[name] for name in variables)])

    @property
    def sum_x(self) -> Floats:
        """Σwx"""
        return self._sum("x")

    @property
    def sum_y(self) -> Floats:
        """Σwy"""
        return self._sum("y")

    @property
    def sum_xx(self) -> Floats:
        """Σwx²; for several predictors, the matrix of their products."""
        return self._sum("xx")

    @property
    def sum_xy(self) -> Floats:
        """Σwxy"""
        return self._sum("xy")

    @property
    def sum_yy(self) -> Floats:
        """Σwy²"""
        return self._sum("yy")

    def __repr__(self) -> str:
        n = np.asarray(self.n)
        return f"Accumulator({n.sum():,} rows" + (f" in {n.size:,} fits)" if n.ndim else ")")


def merge(accumulators: Iterable[Accumulator]) -> Accumulator:
    """A new accumulator with the rows of all. They stay as they are.

    Parameters
    ----------
    accumulators : iterable of Accumulator
        With the same options, and the same kinds of x, keys and series.

    Returns
    -------
    Accumulator

    Examples
    --------
    >>> shards = [fastols.Accumulator().update([x], [2 * x + 1]) for x in range(5)]
    >>> fastols.merge(shards).fit().slope
    2.0
    """
    merged = None
    threads = 0
    for accumulator in accumulators:
        if not isinstance(accumulator, Accumulator):
            raise TypeError(f"merge takes Accumulators, found {type(accumulator).__name__}")
        if merged is None:
            merged = Accumulator._holding(accumulator._options, None)
            merged._backlog = accumulator._backlog
            merged._threads = accumulator._threads
            continue
        for name, a, b in zip(Options._fields, merged._options.comparable(), accumulator._options.comparable()):
            if a != b:
                raise ValueError(f"cannot merge accumulators that differ in {name}")
        if accumulator._threads:
            merged._threads = min(accumulator._threads, merged._threads or accumulator._threads)
        threads = merged._threads or threads or thread_count(None)
        for part in accumulator._backlog.settled().parts:
            merged._add(part, threads)
    return merged or Accumulator()
