"""A request's columns, of which some are Dask's: named and checked, with nothing computed."""

import math
from collections import Counter
from dataclasses import dataclass
from typing import Any, NamedTuple

from dask.delayed import Delayed

from ..._columns.convert import as_values
from ..._columns.libraries import library_of
from ..._columns.pairing import is_dask_frame
from ..._columns.request import KeyColumns, Names, Request
from ..._columns.selecting import select

Sizes = tuple[Any, ...]  # The lengths of the chunks along one dimension: NaN where Dask doesn't know them.


@dataclass
class Named:
    """A column or index level of the DataFrame given as `data`. All such columns come from one read."""

    name: Any


def is_array(value: Any) -> bool:
    return library_of(value) == "dask" and hasattr(type(value), "rechunk")


def _check_kind(value: Any, name: str) -> None:
    if isinstance(value, Delayed):
        raise TypeError(
            f"{name} is a dask.delayed, whose shape is unknown: compute it, "
            "or wrap it with dask.array.from_delayed or dask.dataframe.from_delayed"
        )
    if library_of(value) == "dask" and not (is_array(value) or is_dask_frame(value)):
        raise TypeError(f"{name} must be a Dask array, Series or DataFrame, found a {type(value).__name__}")


def chunks_of(column: Any) -> tuple[Sizes, ...]:
    """A column in memory is one chunk."""
    if is_array(column):
        return column.chunks
    if isinstance(column, Named) or is_dask_frame(column):
        return ((math.nan,), (len(column.columns),)) if getattr(column, "ndim", 1) == 2 else ((math.nan,),)
    return tuple((length,) for length in as_values(column).shape)


def role_of(key_slot: str) -> str:
    """The parameter that a key column came in."""
    return key_slot.partition(" ")[0]


class Roles(NamedTuple):
    """Which column is which. Columns go by slots, such as "x" and "by 0", that read well in messages."""

    ys: tuple[str, ...]
    keys: tuple[str, ...]
    axis: int | None
    names: Names

    def request(self, columns: dict[str, Any]) -> Request:
        y = list(self.ys) if self.names.series else "y"
        x = dict(zip(self.names.predictors, self.names.x_roles)) or "x"
        by = KeyColumns(self.keys, map(role_of, self.keys))
        return Request(x, y, columns, by or None, self.axis, "weights" if "weights" in columns else None)


def _stand_in(table: Any) -> dict[Any, Named | None]:
    """The table's names, for `select` to pick from. It takes None for a name that is ambiguous."""
    from dask.dataframe.utils import make_meta

    counts = Counter(table.columns)
    levels = [name for name in make_meta(table).index.names if name is not None]
    return {name: Named(name) if counts[name] < 2 else None for name in [*counts, *levels]}


def resolve(request: Request) -> tuple[Any, dict[str, Any], Roles]:
    """The Dask DataFrame that `Named` columns belong to, every column by its slot, and their roles."""
    if request.x is None:
        raise ValueError(
            "x=None would count from 0 again in every chunk: pass each row's position as x, "
            "as in fit(np.arange(len(y)), y), or the coordinate or index that y has"
        )
    _check_kind(request.data, "data")
    table = request.data if is_dask_frame(request.data) and request.data.ndim == 2 else None
    selection = select(request if table is None else request._replace(data=_stand_in(table)), lazy=True)
    names = selection.names
    slots = tuple(f"y {name!r}" for name in names.series) if names.series else ("y",)
    ys = dict(zip(slots, selection.ys))
    numbered = len(selection.keys) > 1 or "x" in selection.key_roles  # An ANOVA's x is a key, and has its own slot too.
    key_slots = [f"{role} {i}" if numbered else role for i, role in enumerate(selection.key_roles)]
    keys = dict(zip(key_slots, selection.keys))
    xs = dict(zip(names.x_roles, selection.xs))
    columns = {**xs, **ys, **keys} | ({} if selection.weights is None else {"weights": selection.weights})
    for slot, column in columns.items():
        _check_kind(column, slot)
    library = "pandas" if table is not None or any(map(is_dask_frame, columns.values())) else names.library
    names = names._replace(library=library)
    if selection.axis not in (None, 0, -2) or any(getattr(column, "ndim", 1) > 2 for column in columns.values()):
        # A DataFrame's rows may then be series, not observations.
        columns = {slot: c.to_dask_array() if is_dask_frame(c) and c.ndim == 2 else c for slot, c in columns.items()}
    return table, columns, Roles(slots, tuple(keys), selection.axis, names)
