"""`Fit`: one line or many, and all that can be read from them."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np

from .._columns.options import one_of
from .._math.state import MISSING
from .._states.model import Model
from .._states.table import StateTable
from . import evaluate, frames, indexing, prediction, summary
from .crossing import crossing
from .fields import FIELD_NAMES, Fields, checked_names
from .student import critical_t


class _Lazy:
    """Computed on first use. Unlike `cached_property` in Python 3.11, it takes no lock that a fork could copy."""

    def __init__(self, compute: Callable[..., Any]) -> None:
        self._compute, self.__doc__ = compute, compute.__doc__

    def __set_name__(self, owner: type, name: str) -> None:
        self._name = name

    def __get__(self, fit: Any, owner: type | None = None) -> Any:
        return self if fit is None else fit.__dict__.setdefault(self._name, self._compute(fit))


class _Field(_Lazy):
    def __init__(self, doc: str) -> None:
        super().__init__(lambda fit: fit._read(self._name))
        self.__doc__ = doc


class ConfidenceIntervals(NamedTuple):
    """Each is (lower, upper)."""

    slope: tuple[Any, Any]
    intercept: tuple[Any, Any]


class Fit:
    """The result of `fit`. Fields are Python scalars for one line, and arrays for many."""

    slope = _Field("The change in y for one unit of x.")
    intercept = _Field("The line at x = 0; exactly 0 through the origin.")
    slope_stderr = _Field("The slope's standard error.")
    intercept_stderr = _Field("The intercept's standard error.")
    slope_t = _Field("The slope over its standard error.")
    intercept_t = _Field("The intercept over its standard error.")
    slope_pvalue = _Field("Two-sided, for a slope of 0.")
    intercept_pvalue = _Field("Two-sided, for an intercept of 0.")
    f = _Field("The F statistic, on 1 and df degrees of freedom.")
    df = _Field("The residual degrees of freedom.")
    r = _Field("The correlation.")
    r2 = _Field("The share of y's variation that the line explains.")
    adj_r2 = _Field("R², adjusted for the degrees of freedom.")
    rss = _Field("The residual sum of squares.")
    sigma = _Field("The residual standard error.")
    n = _Field("The rows used.")
    mean_x = _Field("The mean of x.")
    mean_y = _Field("The mean of y.")
    sxx = _Field("Σw(x − x̄)².")
    sxy = _Field("Σw(x − x̄)(y − ȳ).")
    syy = _Field("Σw(y − ȳ)².")
    status = _Field('"ok", or why there is no answer.')

    def __init__(self, model: Model) -> None:
        self.__dict__["_model"] = model

    @_Lazy
    def _model(self) -> Model:
        """`fit` skips __init__ for small arrays, and leaves only the kernel's answer."""
        state, metadata = self.__dict__["_plain"]
        return Model(StateTable(np.array(state), (), metadata))

    @_Lazy
    def _fields(self) -> Fields:
        return Fields(self._model)

    def _read(self, name: str) -> Any:
        values = frames.status_names(self._fields[name]) if name == "status" else self._fields[name]
        if not self._model.shape:
            value = values.item()
            return int(value) if name == "df" and value.is_integer() else value
        values.flags.writeable = False
        return self._labelled(values, name)

    def _labelled(self, values: Any, name: str | None = None) -> Any:
        """Values for each fit, in the form of a field."""
        table = self._model.table
        if not np.ndim(values):
            return values.item() if isinstance(values, np.ndarray | np.floating) else values
        if not table.metadata.names.dimensions or values.shape != self._model.shape:
            return values
        return frames.data_array(values, *frames.fit_dimensions(table, FIELD_NAMES), name)

    @_Lazy
    def keys(self) -> Any:
        """The groups' keys: an array, a tuple of arrays for several key columns, or None."""
        return self._model.table.public_keys()

    @_Lazy
    def levels(self) -> tuple[Any, ...] | None:
        """The two levels of x that are coded 0 and 1, or None."""
        levels = self._model.table.metadata.levels
        return levels and tuple(levels.values if levels.values.dtype.kind in "mM" else levels.values.tolist())

    @_Lazy
    def n_omitted(self) -> int:
        """The rows left out for a missing value, over all fits."""
        omits = self._model.options.nan_policy == "omit"
        return int(self._model.table.states[..., MISSING].sum()) if omits else 0

    def __setattr__(self, name: str, value: object) -> None:
        raise AttributeError(f"a Fit is immutable: cannot set {name!r}")

    def __delattr__(self, name: str) -> None:
        raise AttributeError(f"a Fit is immutable: cannot delete {name!r}")

    def __reduce__(self) -> tuple[Any, ...]:
        return Fit, (self._model,)

    def conf_int(self, level: float = 0.95) -> ConfidenceIntervals:
        """Confidence intervals for the slope and the intercept."""
        fields = self._fields
        t = critical_t(fields["df"], level)

        def around(name: str) -> tuple[Any, Any]:
            margin = t * fields[f"{name}_stderr"]
            return self._labelled(fields[name] - margin), self._labelled(fields[name] + margin)

        return ConfidenceIntervals(around("slope"), around("intercept"))

    def predict(self, x: Any, *, by: Any = None, data: Any = None) -> Any:
        """The line at x. For a grouped fit, `by` gives each row's group; an unseen key gives NaN."""
        return prediction.at_new_rows(self._model, evaluate.FITTED, x, None, by, data)

    def interval(
        self, x: Any, kind: str = "confidence", level: float = 0.95, *, by: Any = None, data: Any = None
    ) -> tuple[Any, Any]:
        """(lower, upper) for the mean at x, or with kind="prediction" for one new row of weight 1."""
        for_mean = one_of("kind", kind, ("confidence", "prediction")) == "confidence"
        which = evaluate.MEAN_STDERR if for_mean else evaluate.NEW_STDERR
        return prediction.at_new_rows(self._model, which, x, None, by, data, critical_t(self._fields["df"], level))

    def residuals(self, x: Any, y: Any, *, by: Any = None, data: Any = None) -> Any:
        """y minus the line at x, in row order; NaN for missing rows."""
        if y is None:
            raise TypeError("residuals need the rows' y, found None")
        return prediction.at_new_rows(self._model, evaluate.RESIDUAL, x, y, by, data)

    def crossing(self, y: Any) -> Any:
        """The x at which the line reaches y: a date if x was one; NaN or NaT for a flat line."""
        return self._labelled(crossing(self._model, frames.in_order_of(self._model.table, y, FIELD_NAMES)))

    @_Lazy
    def _positions(self) -> dict[tuple[Any, ...], int]:
        return indexing.key_positions(self._model.table.keys)

    def group(self, key: Any) -> "Fit":
        """One group's fit. The key is a tuple for several columns, and None for the missing key."""
        if not self._model.table.keys:
            raise ValueError("this fit has no groups: pass by= to fit")
        position = self._positions.get(indexing.as_key(key, self._model.table.keys))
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

    def _chosen(self, stats: Iterable[str] | None) -> dict[str, Any]:
        names = FIELD_NAMES if stats is None else checked_names(stats)
        self._fields.compute(names)
        return {name: self._fields[name] for name in names}

    def to_dict(self, stats: Iterable[str] | None = None) -> dict[str, Any]:
        """The columns of `to_frame` as NumPy arrays, or as scalars for one fit."""
        fields = self._chosen(stats)
        if not self._model.shape:
            return {name: getattr(self, name) for name in fields}
        keys = {name: labels.public() for name, labels in frames.label_columns(self._model.table, fields).items()}
        return keys | {
            name: (frames.status_names(v) if name == "status" else v).reshape(-1) for name, v in fields.items()
        }

    def to_frame(self, stats: Iterable[str] | None = None, backend: Any = None) -> Any:
        """Key columns, then the fields in `stats`, a row per fit, in the library that the data came in."""
        table, names = self._model.table, FIELD_NAMES if stats is None else checked_names(stats)
        backend = frames.backend_name(backend or table.metadata.names.library)
        mutable = backend == "pandas"
        fields = self._fields.handed_over(names) if mutable else self._chosen(names)
        return frames.make_frame(frames.label_columns(table, names), fields, backend, copy=not mutable)

    def to_xarray(self, stats: Iterable[str] | None = None) -> Any:
        """A Dataset with one variable per field."""
        return frames.dataset(self._chosen(stats), *frames.fit_dimensions(self._model.table, FIELD_NAMES))

    def summary(self, x: Any = None, y: Any = None) -> str:
        """What R's `summary(lm)` shows; given the rows, the residuals' quartiles too. For many fits, a table."""
        return summary.text(self._fields, None if y is None or self._model.shape else self.residuals(x, y))

    def __repr__(self) -> str:
        return summary.one_line(self._fields)

    def _repr_html_(self) -> str:
        return summary.html(self._fields)

    def plot(self, x: Any, y: Any, *, by: Any = None, data: Any = None, ax: Any = None) -> Any:
        """Draw the rows, the line and both bands with Matplotlib. Returns the Axes."""
        from .plots import plot_fit

        return plot_fit(self._fields, x, y, by, data, ax)

    def plot_residuals(self, x: Any, y: Any, *, by: Any = None, data: Any = None, ax: Any = None) -> Any:
        """Draw the residuals against x with Matplotlib. Returns the Axes."""
        from .plots import plot_residuals

        return plot_residuals(self._fields, x, y, by, data, ax)
