"""`linregress`: SciPy's interface and conventions over our kernels.

Errors and warnings open with SciPy's words, because callers match on them.
"""

import importlib
import math
import warnings
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy import float64
from numpy.lib.array_utils import normalize_axis_tuple
from numpy.typing import ArrayLike, NDArray
from scipy.special.cython_special import stdtr  # For one value, three times as fast as the ufunc.

from ._columns.libraries import is_lazy, library_of, refuse_gpu
from ._columns.options import Options, one_of
from ._columns.request import Request
from ._compile.pool import thread_count
from ._math import finish
from ._math.slope_test import REPORTED, report
from ._math.state import MISSING, N
from ._reduce.plain import fit_plain
from ._results.evaluation import statistics
from ._results.student import SIDES, one_sided_p, two_sided_p
from ._sources.source import InMemory
from ._states.model import Model
from ._types import Alternative, Floats, NanPolicy

_POLICIES = ("propagate", "omit", "raise")
_TOO_SMALL = {  # By (there are many slices, NaNs were omitted).
    (False, False): "One or more sample arguments is too small",
    (False, True): "After omitting NaNs, one or more sample arguments is too small",
    (True, False): "All axis-slices of one or more sample arguments are too small",
    (True, True): "After omitting NaNs, one or more axis-slices of one or more sample arguments is too small",
}
# The rows of the array that `_fitted` gives. The p-value takes the place of t, which leaves the result's six values.
_SLOPE, _INTERCEPT, _R, _T, _STDERR, _INTERCEPT_STDERR, _N, _STATUS = range(8)


class _FiveValues(NamedTuple):
    slope: Floats
    intercept: Floats
    rvalue: Floats
    pvalue: Floats
    stderr: Floats


class LinregressResult(_FiveValues):
    """Unpacks as five values; `intercept_stderr` is an attribute only."""

    intercept_stderr: Floats
    _extra_fields = ("intercept_stderr",)

    def __new__(cls, *values: Any, intercept_stderr: Any = math.nan, **named: Any) -> "LinregressResult":
        result = super().__new__(cls, *values, **named)
        result.intercept_stderr = intercept_stderr
        return result

    def _asdict(self) -> dict[str, Any]:
        return super()._asdict() | {"intercept_stderr": self.intercept_stderr}

    def _replace(self, **changes: Any) -> "LinregressResult":
        return LinregressResult(**self._asdict() | changes)

    def __repr__(self) -> str:
        return f"{super().__repr__()[:-1]}, intercept_stderr={self.intercept_stderr!r})"


def _result(five_values: Sequence[Any], intercept_stderr: Any) -> LinregressResult:
    result = tuple.__new__(LinregressResult, five_values)  # Skips two Python-level calls.
    result.intercept_stderr = intercept_stderr
    return result


def _on_host(value: Any) -> NDArray:
    refuse_gpu(value)  # NumPy might copy the rows unasked.
    if is_lazy(value):  # Dask's own conversion would drop a mask.
        value = (value.data if library_of(value) == "xarray" else value).compute()
    return np.asanyarray(value)


def _rearranged(array: NDArray, shape: tuple[int, ...], axes: tuple[int, ...]) -> NDArray:
    """Broadcast, with `axes` merged into a last one. For one axis this copies nothing."""
    moved = np.moveaxis(np.broadcast_to(array, shape), axes, range(-len(axes), 0))
    kept = moved.shape[: moved.ndim - len(axes)]
    return moved.reshape(*kept, math.prod(moved.shape[len(kept) :]))


def _sample(array: NDArray, shape: tuple[int, ...], axes: tuple[int, ...]) -> NDArray:
    """The array `_rearranged`, with its mask if that hides any value."""
    values = _rearranged(np.asarray(array), shape, axes)
    mask = getattr(array, "mask", None)
    if mask is None or not mask.any():
        return values
    return np.ma.MaskedArray(values, _rearranged(mask, shape, axes))


def _samples(x: NDArray, y: NDArray, axis: Any) -> tuple[NDArray, NDArray, tuple[int, ...]]:
    """x and y in one shape with the rows last, and the axes that the fit uses up."""
    for name, array in (("x", x), ("y", y)):
        if array.dtype.kind not in "biuf":
            hint = "; fastols.fit takes dates and text as x" if array.dtype.kind != "c" else ""
            raise TypeError(f"{name} must hold real numbers, found dtype {array.dtype}{hint}")
    if axis is None:
        if x.size != y.size:
            raise ValueError(f"x and y must have the same size, found {x.size} and {y.size}")
        used = tuple(range(max(x.ndim, y.ndim, 1)))
        return _sample(x, x.shape, tuple(range(x.ndim))), _sample(y, y.shape, tuple(range(y.ndim))), used
    try:
        shape = np.broadcast_shapes(x.shape, y.shape, (1,))
    except ValueError:
        raise ValueError(f"Array shapes are incompatible for broadcasting. Found {x.shape} and {y.shape}") from None
    used = normalize_axis_tuple(axis, len(shape), "axis")
    return _sample(x, shape, used), _sample(y, shape, used), used


def _fitted(x: NDArray, y: NDArray) -> tuple[NDArray, NDArray]:
    """Each slice's REPORTED statistics, n and status, without its missing rows; and whether it had any."""
    table = InMemory(Request(x, y, axis=-1)).reduce(Options(), thread_count(None))
    return statistics(Model(table), (*REPORTED, finish.COUNT, finish.STATUS)), table.states[..., MISSING] > 0


def _usable(x: NDArray, y: NDArray, slices: NDArray) -> list[Any]:
    """Some slices of x and y, with every missing row masked in both."""
    missing = np.ma.filled(np.isnan(x[slices]) | np.isnan(y[slices]), True)
    return [np.ma.MaskedArray(np.ma.getdata(sample[slices]), missing) for sample in (x, y)]


def _rescaled_fit(x: Any, y: Any) -> NDArray:
    """For values whose squares leave float64: fit them scaled by powers of two, which is exact."""
    x_power, y_power = (np.frexp(abs(sample).max(-1).filled(0) * 1.0)[1] for sample in (x, y))
    with np.errstate(all="ignore"):
        found, _ = _fitted(np.ldexp(x * 1.0, -x_power[:, None]), np.ldexp(y * 1.0, -y_power[:, None]))
        for row in (_SLOPE, _STDERR):
            found[row] = np.ldexp(found[row], y_power - x_power)
        for row in (_INTERCEPT, _INTERCEPT_STDERR):
            found[row] = np.ldexp(found[row], y_power)
    return found


def _warn_too_small(many: bool, omitted: bool) -> None:
    # SciPy's own class, so that existing filters still apply. It is private, and older than 1.14 lacks it.
    category = getattr(importlib.import_module("scipy.stats._axis_nan_policy"), "SmallSampleWarning", RuntimeWarning)
    warnings.warn(f"{_TOO_SMALL[many, omitted]}; a line needs 2 rows, so the result is NaN.", category, stacklevel=4)


def _slices(x: NDArray, y: NDArray, side: int, nan_policy: str) -> NDArray:
    """The six values of the result for each slice along the last axis."""
    found, has_nan = _fitted(x, y)
    if np.ma.isMaskedArray(x) or np.ma.isMaskedArray(y):  # Masked rows are left out under any policy.
        has_nan = np.asarray((np.ma.filled(np.isnan(x), False) | np.ma.filled(np.isnan(y), False)).any(axis=-1))
    if nan_policy == "raise" and has_nan.any():
        raise ValueError("The input contains nan values")
    r, t, n, status = (found[row, ...] for row in (_R, _T, _N, _STATUS))  # Views, which see later changes.
    wanted = ~has_nan | (nan_policy == "omit")
    omitted = nan_policy == "omit" and bool(has_nan.any())
    many = x.ndim > 1

    constant = (wanted & (status == finish.CONSTANT_X)).any()
    infinite = wanted & (n > 1) & (status == finish.NON_FINITE)
    extreme = wanted & (n > 1) & (status == finish.OUT_OF_RANGE)
    if infinite.any():
        xs, _ = _usable(x, y, infinite)
        constant |= (xs.min(axis=-1) == xs.max(axis=-1)).any()
    if constant:
        raise ValueError("Cannot calculate a linear regression if all x values are identical")
    if infinite.any():
        warnings.warn("invalid value encountered in linregress: x or y is infinite", RuntimeWarning, stacklevel=3)
    if (wanted & (n < 2)).any() and (omitted or not many or not x.size):
        _warn_too_small(many, omitted)
    if extreme.any():
        found[:, extreme] = _rescaled_fit(*_usable(x, y, extreme))

    # SciPy's conventions: two rows are a certain line, and more rows of equal y have no standard errors.
    flat = np.isnan(r)
    p = two_sided_p(t, np.asarray(n - 2))
    two_rows = (n == 2) & (status == finish.OK)
    found[_T] = np.where(two_rows, flat, one_sided_p(p, t, side) if side else p)
    for row in (_STDERR, _INTERCEPT_STDERR):
        found[row] = np.where(two_rows, 0, np.where(flat, np.nan, found[row]))
    np.copyto(found, np.nan, where=~wanted)
    return found[:_N]


def _one_small_fit(x: NDArray, y: NDArray, side: int, nan_policy: str) -> LinregressResult | None:
    """The fast path for two plain 1-D arrays. None leaves the call to `_slices`, which knows SciPy's special cases."""
    answer = fit_plain(x, y, None)
    if not answer:
        return None
    state = answer[1]
    if state[MISSING] and nan_policy != "omit":
        return None
    slope, intercept, r, t, stderr, intercept_stderr = report(*state)
    if t != t:
        return None
    p = 2 * stdtr(state[N] - 2, -abs(t))
    if side:
        p = one_sided_p(p, t, side)
    values = float64(slope), float64(intercept), float64(r), float64(p), float64(stderr)
    return _result(values, float64(intercept_stderr))


def linregress(
    x: ArrayLike,
    y: ArrayLike,
    alternative: Alternative = "two-sided",
    *,
    axis: int | tuple[int, ...] | None = 0,
    nan_policy: NanPolicy = "propagate",
    keepdims: bool = False,
) -> LinregressResult:
    """A drop-in for `scipy.stats.linregress`.

    Parameters
    ----------
    x, y : array-like
        Real numbers that broadcast together. Masked rows are left out.
    alternative : {"two-sided", "less", "greater"}, default "two-sided"
        "less" and "greater" test for a slope below or above 0.
    axis : int, tuple of int or None, default 0
        The axis or axes that hold the rows. None flattens both arrays.
    nan_policy : {"propagate", "omit", "raise"}, default "propagate"
        "propagate" makes a slice with a NaN all NaN, and "omit" drops the row.
    keepdims : bool, default False
        Whether the fitted axes stay in the result, with length 1.

    Returns
    -------
    LinregressResult
        It unpacks as (slope, intercept, rvalue, pvalue, stderr), and also has `intercept_stderr`.

    Examples
    --------
    >>> result = fastols.linregress([1, 2, 3, 4], [6, 5, 7, 10])
    >>> print(f"{result.slope:.2f} ± {result.stderr:.2f}")
    1.40 ± 0.65
    """
    xs = x if type(x) is np.ndarray else _on_host(x)
    ys = y if type(y) is np.ndarray else _on_host(y)
    side = SIDES.get(alternative)
    if side is None:
        raise ValueError(f"`alternative` must be 'less', 'greater', or 'two-sided'. Found {alternative!r}")
    if nan_policy not in _POLICIES:
        one_of("nan_policy", nan_policy, _POLICIES)
    if not keepdims and axis in (0, -1, None):
        small = _one_small_fit(xs, ys, side, nan_policy)
        if small is not None:
            return small
    xs, ys, used = _samples(xs, ys, axis)
    values = [np.expand_dims(value, used) if keepdims else value for value in _slices(xs, ys, side, nan_policy)]
    return _result(values[:_INTERCEPT_STDERR], values[_INTERCEPT_STDERR])
