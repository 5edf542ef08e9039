"""The fields of a `Fit`. Its methods are in the classes that build on this one, a file for each topic."""

from collections.abc import Callable
from typing import Any, Generic, Self, TypeVar, overload

import numpy as np

from .._columns.libraries import library_of
from .._columns.options import Options
from .._compile.pool import thread_count
from .._math.state import MISSING
from .._panel.absorb import group_lines
from .._states.metadata import Metadata
from .._states.model import Model
from .._states.table import StateTable
from .._types import Floats, Integers, Strings
from . import frames, xarrays
from .fields import FIELD_NAMES, Fields
from .plain_line import PlainLine
from .several.inference import slope_covariances

Value = TypeVar("Value")


class Lazy(Generic[Value]):
    """Computed on first use. Unlike `cached_property` in Python 3.11, it takes no lock that a fork could copy."""

    def __init__(self, compute: Callable[[Any], Value]) -> None:
        self._compute = compute
        self.__doc__ = compute.__doc__

    def __set_name__(self, owner: type, name: str) -> None:
        self._name = name

    @overload
    def __get__(self, instance: None, owner: type | None = None) -> Self: ...
    @overload
    def __get__(self, instance: object, owner: type | None = None) -> Value: ...
    def __get__(self, instance: object, owner: type | None = None) -> Self | Value:
        if instance is None:
            return self
        value = self._compute(instance)
        if library_of(value) == "xarray":  # Its owner may change it, so each reader gets one of their own.
            return value
        return instance.__dict__.setdefault(self._name, value)


class Field(Lazy[Value]):
    """An attribute that its owner's `_read` computes, given the name."""

    def __init__(self, doc: str) -> None:
        super().__init__(lambda owner: owner._read(self._name))
        self.__doc__ = doc


class Immutable:
    def __setattr__(self, name: str, value: object) -> None:
        raise AttributeError(f"this {type(self).__name__} is immutable: cannot set {name!r}")

    def __delattr__(self, name: str) -> None:
        raise AttributeError(f"this {type(self).__name__} is immutable: cannot delete {name!r}")


def labelled(table: StateTable, values: Any, name: str | None = None, units: str | None = None) -> Any:
    """Values for each fit in the form of a field: a scalar for one fit, and a DataArray for many from xarray."""
    if not np.ndim(values):
        return values.item() if isinstance(values, np.ndarray | np.floating) else values
    shape = table.states.shape[:-1]
    fits = values.shape[: len(shape)] if table.metadata.predictors or name == "cov" else values.shape
    if not table.metadata.names.xarray_dimensions or not shape or fits != shape:
        return values
    return xarrays.data_array(values, *xarrays.field_dimensions(table, values.ndim, FIELD_NAMES), name, units)


def as_field(table: StateTable, values: Any, name: str, options: Options | None = None) -> Any:
    """A computed field as users see it."""
    if name == "status":
        values = frames.status_names(values)
    if not values.ndim:
        value = values.item()
        return int(value) if name in ("df", "df_model") and value.is_integer() else value
    values.flags.writeable = False
    return labelled(table, values, name, options and xarrays.units_of(name, table.metadata, options))


def _levels_of(x: Metadata) -> tuple[Any, ...] | None:
    if x.levels is None:
        return None
    # `tolist` would turn nanoseconds into integers.
    return tuple(x.levels.values if x.levels.values.dtype.kind in "mM" else x.levels.values.tolist())


class FitFields(Immutable):
    slope = Field[Floats]("The change in y for one unit of x. Several predictors add a last axis, here and below.")
    intercept = Field[Floats]("The line at x = 0; exactly 0 through the origin, and NaN if groups are absorbed.")
    slope_stderr = Field[Floats]("The slope's standard error.")
    intercept_stderr = Field[Floats]("The intercept's standard error.")
    slope_t = Field[Floats]("The slope over its standard error.")
    intercept_t = Field[Floats]("The intercept over its standard error.")
    slope_pvalue = Field[Floats]("Two-sided, for a slope of 0.")
    intercept_pvalue = Field[Floats]("Two-sided, for an intercept of 0.")
    f = Field[Floats]("The F statistic, on as many degrees of freedom as there are slopes, and df.")
    f_pvalue = Field[Floats]("For all slopes being 0.")
    df = Field[Floats]("The degrees of freedom of tests and intervals.")
    r = Field[Floats]("The correlation; for several predictors, the multiple one.")
    r2 = Field[Floats]("The share of y's variation that the line explains; within the absorbed groups, if any.")
    adj_r2 = Field[Floats]("R², adjusted for the degrees of freedom.")
    rss = Field[Floats]("The residual sum of squares.")
    sigma = Field[Floats]("The residual standard error.")
    n = Field[Integers]("The rows used.")
    mean_x = Field[Floats]("The mean of x.")
    mean_y = Field[Floats]("The mean of y.")
    sxx = Field[Floats]("Σw(x − x̄)².")
    sxy = Field[Floats]("Σw(x − x̄)(y − ȳ).")
    syy = Field[Floats]("Σw(y − ȳ)².")
    status = Field[Strings]('"ok", or why there is no answer.')

    def __init__(self, model: Model) -> None:
        self.__dict__["_model"] = model

    @Lazy
    def _model(self) -> Model:
        """`fit` skips __init__ for small arrays, and leaves only the kernel's answer."""
        state, metadata = self.__dict__["_plain"]
        return Model(StateTable(np.array(state), (), metadata), threads=self.__dict__.get("_threads"))

    @Lazy
    def _fields(self) -> Fields:
        return Fields(self._model)

    @Lazy
    def _lines(self) -> Fields:
        """The fields of the lines that rows are read against: the fits', or else their absorbed groups'."""
        return Fields(group_lines(self._model)) if self._model.absorbed else self._fields

    @Lazy
    def _plain_line(self) -> PlainLine:
        return PlainLine(self._model)

    def _read(self, name: str) -> Any:
        return as_field(self._model.table, self._fields[name], name, self._model.options)

    def _labelled(self, values: Any, like: str | None = None) -> Any:
        """Values for each fit, in the unit of the field named `like`."""
        table = self._model.table
        return labelled(table, values, units=xarrays.units_of(like, table.metadata, self._model.options))

    @Lazy
    def keys(self) -> Any:
        """The groups' keys: an array, a tuple of arrays for several key columns, or None."""
        return self._model.table.public_keys()

    @Lazy
    def predictors(self) -> tuple[str, ...]:
        """The predictors' names, in the order of the slopes."""
        return self._model.predictors or (self._model.table.metadata.names.x,)

    @Lazy
    def cov(self) -> Floats:
        """The slopes' covariance matrix, on two last axes."""
        model = self._model
        if model.predictors:
            values = slope_covariances(model, thread_count(model.threads))
        else:
            with np.errstate(over="ignore"):
                values = np.square(self._fields["slope_stderr"][..., None, None])
        return as_field(model.table, values, "cov")

    @Lazy
    def levels(self) -> tuple[Any, ...] | None:
        """The two levels of x that are coded 0 and 1, or None. For several predictors, that for each."""
        metadata = self._model.table.metadata
        return tuple(map(_levels_of, metadata.predictors)) or _levels_of(metadata)

    @Lazy
    def rho(self) -> Floats | None:
        """With cov_type="AR1", the correlation of neighbouring residuals that it used; else None."""
        return self._read("rho") if self._model.cov_type == "AR1" else None

    @Lazy
    def n_omitted(self) -> int:
        """The rows left out for a missing value, over all fits."""
        omits = self._model.options.nan_policy == "omit"
        return int(self._model.table.states[..., MISSING].sum()) if omits else 0
