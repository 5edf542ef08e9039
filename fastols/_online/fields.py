"""Reading an `Online`: each field is computed from its queue when it is asked for."""

from typing import Any, Generic, Self, TypeVar, overload

import numpy as np
from numpy.typing import NDArray

from .._compile.arrays import aligned
from .._compile.lanes import WIDTH
from .._compile.objects import direct
from .._math.finish import OK, STATISTICS, STATUSES, Line, distance, fitted
from .._results.fields import P_VALUES
from .._results.fit_fields import FitFields
from .._results.new_columns import parsed_dates
from .._results.student import two_sided_p
from .._types import ColumnLike, Floats, Integers, Strings
from .._windows.definitions import INFERENCE, clock_of
from . import kernels
from .inputs import NUMBERS, agreed_labels, column_of, floats_of, is_single, scalar_of
from .setup import POSITIONS, Setup, check_alike

Value = TypeVar("Value")
_CODES = {name: code for code, name in enumerate((*STATISTICS, "fitted", "residual"))}
_T_OF = P_VALUES | {"f_pvalue": "slope_t"}  # With one predictor, F is that t squared.
_FINISHERS = {"n": lambda n: n.astype(np.int64), "status": lambda codes: np.array(STATUSES)[codes.astype(int)]}


class _Field(Generic[Value]):
    def __init__(self, doc: str | None = None) -> None:
        self.__doc__ = doc

    def __set_name__(self, owner: type, name: str) -> None:
        self._name = name
        self.__doc__ = self.__doc__ or getattr(FitFields, name).__doc__

    @overload
    def __get__(self, instance: None, owner: type | None = None) -> Self: ...
    @overload
    def __get__(self, instance: object, owner: type | None = None) -> Value: ...
    def __get__(self, instance: Any, owner: type | None = None) -> Self | Value:
        return self if instance is None else instance._read(self._name)


class OnlineFields:
    __slots__ = ("_labels", "_memory", "_series", "_setup", "_width")
    _labels: list[Any] | None
    _memory: NDArray
    _series: int | None
    _setup: Setup
    _width: int

    slope = _Field[Floats]()
    intercept = _Field[Floats]()
    slope_stderr = _Field[Floats]()
    intercept_stderr = _Field[Floats]()
    slope_t = _Field[Floats]()
    intercept_t = _Field[Floats]()
    slope_pvalue = _Field[Floats]()
    intercept_pvalue = _Field[Floats]()
    f = _Field[Floats]()
    f_pvalue = _Field[Floats]()
    df = _Field[Floats]()
    r = _Field[Floats]()
    r2 = _Field[Floats]()
    adj_r2 = _Field[Floats]()
    rss = _Field[Floats]()
    sigma = _Field[Floats]()
    n = _Field[Integers]()
    mean_x = _Field[Floats]()
    mean_y = _Field[Floats]()
    sxx = _Field[Floats]()
    sxy = _Field[Floats]()
    syy = _Field[Floats]()
    status = _Field[Strings]()
    fitted = _Field[Floats]("The line at the latest row's x.")
    residual = _Field[Floats]("The latest row's y, less the line there.")

    def _read(self, name: str) -> Any:
        if name in INFERENCE:
            self._setup.definition.refuse_inference([name], "a halflife")
        if name in _T_OF:
            values = two_sided_p(np.atleast_1d(self._read(_T_OF[name])), np.atleast_1d(self._read("df")))
            return values if self._series else values.item()
        if not self._series:
            value = direct(kernels.statistic_of_one)(self._memory, _CODES[name])
            return int(value) if name == "n" else STATUSES[int(value)] if name == "status" else value
        values = np.empty(self._width)
        direct(kernels.statistic_of_many)(self._memory, _CODES[name], values)
        return _FINISHERS.get(name, np.asarray)(values[: self._series])

    def _line(self) -> Line:
        """Each field has a value for each series, or is a float."""
        lines = aligned(len(Line._fields) * self._width)
        if not self._series:
            direct(kernels.line_of_one)(self._memory, lines)
            return Line(*lines.tolist())
        direct(kernels.lines_of_many)(self._memory, lines)
        by_field = lines.reshape(-1, len(Line._fields), WIDTH).swapaxes(0, 1).reshape(len(Line._fields), -1)
        return Line(*by_field[:, : self._series])

    def predict(self, x: ColumnLike) -> Floats:
        """The line so far, at x.

        Parameters
        ----------
        x : scalar or array-like
            Of the kind that was pushed. With `series`, it is broadcast against them: its last axis is theirs, and any
            labels on it must be in their order.

        Returns
        -------
        float or array
            NaN where there is no line.

        Examples
        --------
        >>> fastols.Online().extend([1, 2, 3], [3, 5, 7]).predict(10)
        21.0
        """
        held = NUMBERS if self._setup.x == POSITIONS else self._setup.x
        is_one = is_single(x)
        given: Any = x
        if held and held.kind == "dates":
            given = parsed_dates([x], held.calendar, 1)[0] if is_one else parsed_dates(x, held.calendar, 1)
        high: Any
        low: Any
        if is_one:
            high, low, clock = scalar_of(given, "x")
        else:
            column = column_of(given, "x")
            clock = clock_of(column, x)
            high, low = (0.0 if part is None else part.reshape(column.shape) for part in floats_of(column, 0, len(x)))
            if self._series and column.shape[-1] not in (1, self._series):
                raise ValueError(f"x must end in an axis of the {self._series} series, found shape {column.shape}")
            if self._series:
                agreed_labels(self._labels, [x], len(column.shape))
        if held and clock:
            check_alike("x", held, clock)
        line = self._line()
        with np.errstate(all="ignore"):
            values: Any = np.where(line.status == OK, fitted(line, distance(line, high, low)), np.nan)
        return values if values.ndim else values.item()
