"""`Anova`: the result of an F test, or of one for each group or series."""

import math
from types import ModuleType
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .._columns.labels import Labels
from .._columns.options import Options
from .._keys.grouping import group
from .._math.finish import STATUSES
from .._math.state import N
from .._states.runs import for_each_row, run_bounds, unpacked
from .._states.table import StateTable
from .._storage import format as saved_format
from .._storage import pickles
from .._types import Backend, FloatArray, Floats, Frame, Integers, Strings
from . import frames, summary
from .fit_fields import Field, Immutable, Lazy, as_field
from .text_tables import Summary, Table, aligned, degrees, html_page, number, p_value, printable, star_key, stars

_OVERVIEW_FIELDS = ("f", "pvalue", "df_model", "df", "n", "status")


class Wording(NamedTuple):
    title: str
    term: str  # What is tested.
    notes: list[str]


@pickles.public
class Anova(Immutable):
    """An analysis of variance, from `anova`, `Fit.anova` or `Fit.compare_slopes`.

    Its fields are Python scalars for one test, and arrays for many.

    Examples
    --------
    >>> test = fastols.anova(list("aaabbbccc"), [1, 2, 3, 2, 4, 6, 7, 8, 12])
    >>> test
    Anova(f=9.75, pvalue=0.013, df_model=2, df=6)
    >>> test.level_counts
    array([3, 3, 3])
    """

    f = Field[Floats]("The F statistic: the model's mean square over the residuals'.")
    pvalue = Field[Floats]("The chance of so large an F if the tested term explains nothing.")
    df_model = Field[Floats]("The degrees of freedom of the tested term.")
    df = Field[Floats]("The residual degrees of freedom.")
    ss_model = Field[Floats]("The sum of squares that the tested term explains.")
    rss = Field[Floats]("The residual sum of squares.")
    n = Field[Integers]("The rows used.")
    status = Field[Strings]('"ok", or why there is no answer.')

    _columns: dict[str, NDArray]
    _table: StateTable  # A state for each test, which is kept for its labels.
    _wording: Wording
    _cells: StateTable | None  # For a one-way ANOVA: states by the tests' keys, then by level.

    def __init__(
        self, columns: dict[str, NDArray], table: StateTable, wording: Wording, cells: StateTable | None = None
    ) -> None:
        self.__dict__.update(_columns=columns, _table=table, _wording=wording, _cells=cells)

    def __getstate__(self) -> dict[str, Any]:
        return {
            "columns": self._columns,
            "table": saved_format.pack(Options(), self._table),
            "wording": self._wording._asdict(),
            "cells": saved_format.pack(Options(), self._cells),
        }

    def __setstate__(self, pickled: dict[str, Any]) -> None:
        table, cells = (pickles.unpack(pickled[part])[1] for part in ("table", "cells"))
        assert table is not None
        Anova.__init__(self, pickled["columns"], table, Wording(**pickled["wording"]), cells)

    def _read(self, name: str) -> Any:
        return as_field(self._table, self._columns[name], name)

    @Lazy
    def keys(self) -> Any:
        """The groups' keys, as in `Fit.keys`."""
        return self._table.public_keys()

    @Lazy
    def _levels(self) -> tuple[Labels, NDArray]:
        """The levels that have rows, and each cell's position among them, or -1."""
        if self._cells is None:
            raise AttributeError("only the result of fastols.anova has levels")
        counts = self._cells.states[..., N]
        has_rows = counts.any(axis=tuple(range(1, counts.ndim)))
        grouping = group([self._cells.keys[-1].take(has_rows)], 1)
        used = grouping.occurring()
        positions = np.full(len(counts), -1)
        positions[has_rows] = used.searchsorted(grouping.codes())
        return grouping.labels(used)[0], positions

    @Lazy
    def levels(self) -> tuple[Any, ...]:
        """For a one-way ANOVA: the levels of x, sorted, or in their declared order."""
        values = self._levels[0].values
        return tuple(values if values.dtype.kind in "mM" else values.tolist())

    def _by_level(self, field: str, absent: float) -> NDArray:
        """A field of the cells' states, in the tests' shape and with a last axis of levels."""
        levels, positions = self._levels
        assert self._cells is not None
        cell = unpacked(self._cells.states)
        bounds = run_bounds(self._cells.keys[:-1], len(positions))
        tests = for_each_row(np.arange(len(bounds) - 1), bounds)
        out = np.full((len(bounds) - 1, *cell.n.shape[1:], len(levels.values)), absent)
        known = positions >= 0
        out[tests[known], ..., positions[known]] = np.where(cell.n > 0, getattr(cell, field), absent)[known]
        out.flags.writeable = False
        return out if self._table.keys else out[0]

    @Lazy
    def level_means(self) -> FloatArray:
        """For a one-way ANOVA: the mean of y at each level, along the last axis. NaN for a level without rows."""
        means = self._by_level("y", math.nan)
        unknown = ~np.isfinite(self._by_level("weight", 0.0))
        if self._columns["status"].any():
            propagated = (self._columns["status"] == STATUSES.index("missing"))[..., None]
            means = np.where(unknown | (propagated & (self._by_level("missing", 0.0) > 0)), math.nan, means)
        return means

    @Lazy
    def level_counts(self) -> NDArray[np.int64]:
        """For a one-way ANOVA: the rows at each level, along the last axis."""
        return self._by_level("n", 0.0).astype(np.int64)

    def to_frame(self, backend: Backend | ModuleType | None = None) -> Frame:
        """A table with a row for each test: its keys, then its fields.

        Parameters
        ----------
        backend : {"pandas", "polars", "pyarrow"}, optional
            As in `Fit.to_frame`.

        Returns
        -------
        DataFrame or Table

        Examples
        --------
        >>> fastols.anova(list("aaabbbccc"), [1, 2, 3, 2, 4, 6, 7, 8, 12]).to_frame().round(3)
              f  pvalue  df_model   df  ss_model   rss  n status
        0  9.75   0.013       2.0  6.0      78.0  24.0  9     ok
        """
        labels = frames.label_columns(self._table, self._columns)
        return frames.make_frame(labels, self._columns, backend or self._table.metadata.names.library)

    def _variance_table(self) -> Table:
        c = self._columns
        with np.errstate(all="ignore"):
            term = [degrees(c["df_model"]), number(c["ss_model"], 6), number(c["ss_model"] / c["df_model"], 6)]
            residuals = [degrees(c["df"]), number(c["rss"], 6), number(c["rss"] / c["df"], 6)]
        return [
            ["", "Df", "Sum Sq", "Mean Sq", "F value", "Pr(>F)", ""],
            [printable(self._wording.term), *term, number(c["f"]), p_value(c["pvalue"]), stars(c["pvalue"])],
            ["Residuals", *residuals, "", "", ""],
        ]

    def summary(self) -> str:
        """The table that R's `anova` shows; for many tests, a row for each.

        Returns
        -------
        str
            A notebook shows it as a table.

        Examples
        --------
        >>> fastols.anova(list("aaabbbccc"), [1, 2, 3, 2, 4, 6, 7, 8, 12]).summary()
        Analysis of Variance Table: y ~ x
        <BLANKLINE>
                   Df  Sum Sq  Mean Sq  F value  Pr(>F)
        x           2      78       39     9.75   0.013  *
        Residuals   6      24        4
        ---
        Signif. codes:  *** p < 0.001  ** p < 0.01  * p < 0.05  . p < 0.1
        """
        return self._summary()

    def _summary(self) -> Summary:
        status = self._columns["status"]
        footer = list(self._wording.notes)
        if status.ndim:
            shown = summary.shown_positions(status.size)
            values = {name: self._columns[name].ravel()[shown] for name in _OVERVIEW_FIELDS}
            table = summary.overview(self._table, shown, values)
            body = aligned(table, len(table[0]) - len(values))
            footer.insert(0, summary.census(status, "test"))
        else:
            table = self._variance_table()
            body = [*aligned(table), *star_key(table)]
            if status:
                footer.insert(0, f"No answer: {STATUSES[status]}.")
        title = f"Analysis of Variance Table: {self._wording.title}"
        text = "\n".join([title, "", *body, "", *footer]).rstrip()
        return Summary(text, html_page(title, [("", table)], footer))

    def _repr_html_(self) -> str:
        return self._summary()._repr_html_()

    def __repr__(self) -> str:
        c = self._columns
        if c["f"].ndim:
            return f"Anova({self._wording.title}: {summary.how_many(c['f'].shape, 'test')})"
        test = f"f={number(c['f'], 6)}, pvalue={p_value(c['pvalue'])}"
        return f"Anova({test}, df_model={degrees(c['df_model'])}, df={degrees(c['df'])})"
