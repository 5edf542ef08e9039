"""The verbs of a fit's state, for your own Numba code. They work in plain Python too.

>>> from fastols import jit
>>> state = jit.reduce(np.array([1.0, 2.0]), np.array([3.0, 5.0]))
>>> jit.finish(jit.add(state, 3.0, 7.0)).slope
2.0
"""

import collections
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from ._columns.convert import as_column, as_values
from ._columns.pairing import shared_labels
from ._compile.decorators import inline
from ._compile.overloads import compiled_as, python_only
from ._math import state as _one_level
from ._reduce.verbs import NUMBERS_ONLY, add_row, finish_levels, merge_levels, reduce_arrays, two_floats

__all__ = ["Result", "State", "add", "empty", "finish", "merge", "reduce"]

if TYPE_CHECKING:

    class State(tuple[float, ...]):
        def __new__(cls, *fields: float) -> "State": ...

else:
    # It is flat, as `prange` takes no nested tuples into its loop.
    State = collections.namedtuple(
        "State", [f"{level}_{name}" for level in ("recent", "earlier") for name in _one_level.State._fields]
    )
    State.__doc__ = "All that a fit needs of some rows: an immutable tuple of floats. `finish` reads it."

_NO_ROWS = (0.0,) * (2 * _one_level.FIELDS)


class Result(NamedTuple):
    """The numeric fields of a `Fit`, but its p-values. Without an answer, all but `n` are NaN."""

    slope: float
    intercept: float
    r2: float
    r: float
    adj_r2: float
    rss: float
    sigma: float
    slope_stderr: float
    intercept_stderr: float
    slope_t: float
    intercept_t: float
    f: float
    df: float
    mean_x: float
    mean_y: float
    sxx: float
    sxy: float
    syy: float
    n: int


def _were_rounded(values: Any, array: Any) -> bool:
    """NumPy turns integers into floats if some are missing."""
    if array.dtype != np.float64 or not (abs(array) >= 2.0**53).any():
        return False
    column = as_column(as_values(values))
    return column is None or column.dtype.kind != "f"


@compiled_as(NUMBERS_ONLY, vector=lambda values: values, none=lambda values: values)
def _vector(values: Any) -> Any:
    if values is None:
        return None
    array = values if type(values) is np.ndarray else np.ma.asarray(values)
    if array.ndim != 1 or array.dtype.kind not in "biuf" or array.itemsize > 8:
        advice = ". It takes one predictor: for several, use fastols.fit" if array.ndim == 2 else ""
        raise TypeError(f"{NUMBERS_ONLY}; found {array.dtype} of shape {array.shape}{advice}")
    if np.ma.is_masked(array):
        raise TypeError("fastols.jit takes no masked values: use NaN, as in values.filled(np.nan)")
    if array is not values and _were_rounded(values, array):
        raise TypeError("as floats, these integers would lose digits: drop the missing rows, or use fastols.fit")
    if array.dtype.char == "e":  # Numba has no float16.
        return np.asarray(array, np.float32)
    return np.asarray(array, None if array.dtype.isnative else array.dtype.newbyteorder())


@python_only
def _check_labels(columns: tuple[Any, Any, Any]) -> None:
    given = zip(("xs", "ys", "weights"), columns)
    if others := [(name, column) for name, column in given if column is not None and type(column) is not np.ndarray]:
        shared_labels(others, axis=0, rank=1, known={})


@inline
def empty() -> State:
    """The state of no rows.

    Returns
    -------
    State

    Examples
    --------
    >>> from fastols import jit
    >>> jit.finish(jit.empty()).n
    0
    """
    return State(*_NO_ROWS)


@inline
def add(state: State, x: float, y: float, weight: float = 1.0) -> State:
    """The state with one more row. A row that holds a NaN, or has weight 0, is omitted.

    Parameters
    ----------
    state : State
    x, y : float or int
        64-bit integers keep every digit.
    weight : float, default 1
        A negative one leaves the state without an answer, as an infinite value does.

    Returns
    -------
    State

    Examples
    --------
    >>> from fastols import jit
    >>> jit.finish(jit.add(jit.add(jit.empty(), 0, 1), 2, 7)).slope
    3.0
    """
    return State(*add_row(state[:], two_floats(x), two_floats(y), two_floats(weight)[0]))


@inline
def reduce(xs: ArrayLike, ys: ArrayLike, weights: ArrayLike | None = None) -> State:
    """The state of the rows of some arrays, as quickly as `fit` reads them on one thread.

    Parameters
    ----------
    xs, ys : 1-D array
        Floats, integers or booleans, of one length.
    weights : 1-D array, optional

    Returns
    -------
    State

    Examples
    --------
    >>> from fastols import jit
    >>> jit.finish(jit.reduce(np.arange(4), np.array([1, 3, np.nan, 7]))).n
    3
    """
    _check_labels((xs, ys, weights))
    return State(*reduce_arrays(_vector(xs), _vector(ys), _vector(weights)))


@inline
def merge(a: State, b: State) -> State:
    """The state of the rows of both.

    Parameters
    ----------
    a, b : State

    Returns
    -------
    State

    Examples
    --------
    >>> from fastols import jit
    >>> jit.finish(jit.merge(jit.add(jit.empty(), 0, 1), jit.add(jit.empty(), 2, 7))).slope
    3.0
    """
    return State(*merge_levels(a[:], b[:]))


@inline
def finish(state: State, intercept: bool = True) -> Result:
    """The fit of a state's rows.

    Parameters
    ----------
    state : State
    intercept : bool, default True
        False fits a line through the origin.

    Returns
    -------
    Result

    Examples
    --------
    >>> from fastols import jit
    >>> result = jit.finish(jit.reduce(np.arange(4), np.array([6, 5, 7, 10])))
    >>> round(result.slope, 2), round(result.r2, 2)
    (1.4, 0.7)
    """
    return Result(*finish_levels(state[:], bool(intercept)))
