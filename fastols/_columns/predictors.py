"""An x that holds several predictors: a list of names, a dict, a frame or a matrix, taken apart into its columns."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from .._math.factor import MOST_PREDICTORS
from .libraries import is_on_gpu, is_scalar, library_of
from .pairing import LABELLED_LIBRARIES, is_dask_frame, rank_of
from .tables import column_at, has_column, is_frame, is_table, known_names

NamedColumns = list[tuple[str, Any]]


@dataclass(frozen=True)
class Predictors:
    """The columns of several predictors. It is no sequence, so that nothing can take it for one column."""

    columns: tuple[Any, ...]


def default_predictor_names(count: int) -> tuple[str, ...]:
    """Those of a matrix's columns."""
    return tuple(f"x{j}" for j in range(count))


def takes_one(what: str, count: int, advice: str = "") -> ValueError:
    found = f"x has {count}" if count > 1 else "x was given as a list or a dict"
    return ValueError(f"{what} takes one predictor, but {found}{advice and ': '}{advice}")


def check_count(count: int, advice: str = "") -> None:
    if not count:
        raise ValueError("x is empty: name at least one predictor")
    if count > MOST_PREDICTORS:
        raise ValueError(f"x has {count:,} predictors, but fastols takes at most {MOST_PREDICTORS}{advice}")


def _of_data_array(x: Any, y: Any) -> NamedColumns:
    """Its predictors lie along the dimension that y lacks, or else along its second."""
    own = [dim for dim in x.dims if dim not in getattr(y, "dims", x.dims[:1])]
    if len(own) != 1:
        raise ValueError(f"x has the dimensions {x.dims}: for one fit per slice, pass one of them as axis=")
    (dim,) = own
    check_count(x.sizes[dim])
    names = map(str, x.indexes[dim]) if dim in x.indexes else default_predictor_names(x.sizes[dim])
    return [(name, x.isel({dim: j}, drop=True)) for j, name in enumerate(names)]


def _of_matrix(x: Any, count: int) -> NamedColumns:
    advice = "each column is one, so pass separate arrays as a dict; for one fit per slice, pass axis=, as in axis=0"
    check_count(count, f": {advice}")
    if is_on_gpu(x):
        raise takes_one("fitting on a GPU", count)
    if not isinstance(x, list | tuple):
        return [(name, x[:, j]) for j, name in enumerate(default_predictor_names(count))]
    if isinstance(x[0], Mapping) or library_of(x[0]) in LABELLED_LIBRARIES:  # Their labels would be ignored.
        raise TypeError(
            f"x is a list of {type(x[0]).__name__} objects: pass several predictors as a frame, or a dict of columns"
        )
    if any(is_scalar(row) or len(row) != count for row in x):
        raise ValueError(f"the rows of x differ in length: the first has {count} predictors")
    return list(zip(default_predictor_names(count), map(list, zip(*x))))


def is_wide(x: Any) -> bool:
    """Whether this is a frame of several columns."""
    return (is_frame(x) or (is_dask_frame(x) and x.ndim == 2)) and len(known_names(x)) != 1


def _is_structured(x: Any) -> bool:
    return isinstance(x, np.ndarray) and bool(x.dtype.names)


def _frame_columns(frame: Any, positions: Iterable[int]) -> NamedColumns:
    names = known_names(frame)
    return [(str(names[j]), frame[names[j]] if _is_structured(frame) else column_at(frame, j)) for j in positions]


def _refuse_wide_array(y: Any) -> None:
    if type(y) is np.ndarray and y.shape[1:] not in ((), (1,)):
        raise ValueError(
            f"y has shape {y.shape}, so say where the rows lie, as in axis=0. Each column of x is then one series' "
            "only predictor: for several predictors, pass x as a dict of its columns"
        )


def matrix_columns(x: Any, y: Any) -> NamedColumns | None:
    """The columns of a frame, a structured array or a 2-D array, or None if x is only one column."""
    if is_wide(x) or _is_structured(x):
        count = len(known_names(x))
        _refuse_wide_array(y)
        check_count(count, "; for one fit per column, pass axis=0")
        return _frame_columns(x, range(count))
    if rank_of(x) != 2:
        return None
    count = len(x[0]) if isinstance(x, list | tuple) else x.shape[1]
    if library_of(x) == "xarray":
        return _of_data_array(x, y) if count > 1 or getattr(y, "dims", ()) == x.dims[1:] else None
    if count < 2:
        return None
    _refuse_wide_array(y)
    return _of_matrix(x, count)


def with_listed_names(x: Any, data: Any) -> Any:
    """An array of distinct column names, such as `df.columns[1:]`, as a list. Anything else stays as it is."""
    is_array = type(x) is np.ndarray or type(x).__name__ == "Index"
    if data is None or not is_array or x.ndim != 1 or x.dtype.kind not in "OUT" or len(x) > MOST_PREDICTORS:
        return x
    names = x.tolist()
    if not all(isinstance(name, str) for name in names) or len(set(names)) < len(names):
        return x
    # Beside a table in memory it may also be a short column of text. Files and streams take only names.
    return names if not is_table(data) or all(has_column(data, name) for name in names) else x


def are_values(x: list | tuple, data: Any, several: bool) -> bool:
    """Whether a list that might name columns of `data` is itself a column, such as one of two levels.

    Predictors have distinct names, and are fewer than the rows. Unless there may be `several`, only sure names count.
    """
    if len(x) <= MOST_PREDICTORS and all(isinstance(name, str) and has_column(data, name) for name in x):
        return False
    return not several or len(set(x)) < len(x) or (is_frame(data) and len(x) == len(data))


def mixes_names_and_columns(x: list | tuple) -> bool:
    items = x[:MOST_PREDICTORS]
    return any(isinstance(item, str) for item in items) and not all(map(is_scalar, items))


def _positions(labels: Sequence[Any], predictors: tuple[str, ...], surplus: bool) -> list[int]:
    """Where each predictor is among the labels; empty unless each is there once."""
    names = list(map(str, labels))
    if any(names.count(name) != 1 for name in predictors) or (len(names) > len(predictors) and not surplus):
        return []
    return [names.index(name) for name in predictors]


def in_order(x: Any, data: Any, predictors: tuple[str, ...], surplus: bool = False) -> Any:
    """x with its predictors in this order, if it names them all; with `surplus`, it may name others too."""
    x = with_listed_names(x, data)
    if isinstance(x, Mapping):
        labels = list(x)
        return {labels[j]: x[labels[j]] for j in _positions(labels, predictors, surplus)} or x
    if isinstance(x, list | tuple) and data is not None and len(x) <= MOST_PREDICTORS:
        return [x[j] for j in _positions(x, predictors, surplus)] or x
    if is_wide(x) and tuple(known_names(x)) == predictors:
        return x
    if is_frame(x) or is_wide(x) or _is_structured(x):
        return dict(_frame_columns(x, _positions(known_names(x), predictors, surplus))) or x
    if library_of(x) == "xarray" and rank_of(x) == 2:
        for dim in x.dims:
            is_short = dim in x.indexes and x.sizes[dim] <= MOST_PREDICTORS
            if is_short and (positions := _positions(x.indexes[dim], predictors, surplus)):
                return {name: x.isel({dim: j}, drop=True) for name, j in zip(predictors, positions)}
    return x
