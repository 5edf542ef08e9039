"""Some of many fits: by position, as NumPy indexes, or by key."""

import math
import operator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._columns.labelled import Coordinate, Dimensions
from .._columns.labels import Labels, common_family, holds
from .._columns.scalars import parsed_date, typed
from .._keys.lookup import hashable
from .._states.metadata import Metadata
from .._states.model import Absorbed, Model
from .._states.table import StateTable

Pick = int | slice | NDArray  # What an index takes from one dimension. An integer drops that dimension.


def _plain(part: Any) -> Any:
    """One part of an index as an int, a slice, an array, None or an ellipsis."""
    if part is None or part is ... or isinstance(part, slice):
        return part
    array = np.asarray(part)
    if not array.ndim and array.dtype.kind in "iu":
        return operator.index(array)
    return array.astype(np.intp) if isinstance(part, list) and not array.size else array


def _picks(index: tuple[Any, ...], rank: int) -> list[Pick] | None:
    """A pick for each dimension, or None if the index adds, merges or reorders dimensions."""
    arrays = [i for i, part in enumerate(index) if part is None or isinstance(part, np.ndarray)]
    if len(arrays) > 1 or any(np.ndim(index[i]) != 1 for i in arrays):
        return None
    # NumPy counts integers as arrays here: if a slice lies between two, their dimension moves to the front.
    advanced = [i for i, part in enumerate(index) if isinstance(part, int | np.ndarray)]
    if arrays and arrays != [0] and advanced[-1] - advanced[0] >= len(advanced):
        return None
    gap = next((i for i, part in enumerate(index) if part is ...), len(index))
    before, after = index[:gap], index[gap + 1 :]
    return [*before, *[slice(None)] * (rank - len(before) - len(after)), *after]


def _stays(pick: Pick) -> bool:
    return not isinstance(pick, int)


def _picked_dimensions(dimensions: Dimensions, picks: list[Pick]) -> Dimensions:
    by_name = dict(zip(dimensions.others, picks))

    def kept(dims: tuple[str, ...]) -> tuple[str, ...]:
        return tuple(dim for dim in dims if _stays(by_name[dim]))

    def picked(coordinate: Coordinate) -> Coordinate:
        values: Any = coordinate.values
        for position, dim in reversed(list(enumerate(coordinate.dims))):
            values = values[(*[slice(None)] * position, by_name[dim], ...)]
        return coordinate._replace(dims=kept(coordinate.dims), values=values)

    # One place of a stacked dimension is told by its levels alone.
    coordinates = {name: picked(c) for name, c in dimensions.coordinates.items() if not c.levels or kept(c.dims)}
    return dimensions._replace(others=kept(dimensions.others), coordinates=coordinates)


def _picked_series(metadata: Metadata, picks: list[Pick]) -> Metadata:
    """The meaning after picks from the series' dimensions."""
    names = metadata.names
    if names.series is not None:
        *picks, last = picks
        chosen: Any = np.array(names.series, object)[last]
        names = names._replace(series=tuple(chosen) or None) if _stays(last) else names._replace(series=None, y=chosen)
    if names.dimensions:
        names = names._replace(dimensions=_picked_dimensions(names.dimensions, picks))
    stays = [_stays(pick) for pick in picks]
    return metadata._replace(axis=sum(stays[: metadata.axis]) if any(stays) else None, names=names)


def _without_keys(metadata: Metadata) -> Metadata:
    return metadata._replace(key_families=(), names=metadata.names._replace(keys=()))


def _relabelled(table: StateTable, states: NDArray, picks: list[Pick] | None) -> StateTable:
    keys: tuple[Labels, ...] = ()
    if picks is None:  # The labels no longer apply.
        metadata = table.metadata._replace(axis=0, names=table.metadata.names._replace(series=None, dimensions=None))
    else:
        metadata = _picked_series(table.metadata, picks[bool(table.keys) :])
        if table.keys and _stays(picks[0]):
            keys = tuple(labels.take(picks[0]) for labels in table.keys)
    metadata = metadata._replace(series_shape=states.shape[bool(keys) : -1])
    return StateTable(states, keys, metadata if keys else _without_keys(metadata))


def _picked_absorbed(model: Model, index: tuple[Any, ...], picked: StateTable) -> Absorbed:
    """The absorbed groups of the fits at `index`, which make up the table `picked`."""
    assert model.absorbed is not None
    _, keys, states, bounds = model.absorbed
    lost = model.absorbed._replace(keys=keys.take(slice(0)), states=None, bounds=bounds[:1])
    if states is None or not picked.states.size:
        return lost
    series_shape = model.table.metadata.series_shape
    series = np.broadcast_to(np.arange(math.prod(series_shape)).reshape(series_shape), model.shape)[index]
    owners = np.zeros(1, np.int64)
    if model.table.keys:
        owners = np.broadcast_to(np.arange(model.shape[0]).reshape(-1, *[1] * len(series_shape)), model.shape)[index]
    if picked.keys:
        owners = owners.reshape(len(owners), -1)[:, 0]
        series = series[0]
    else:
        owners = np.unique(owners)
        if len(owners) > 1:
            return lost
    lengths = bounds[owners + 1] - bounds[owners]
    new_bounds = np.append(0, lengths.cumsum())
    groups = np.arange(new_bounds[-1]) + (bounds[owners] - new_bounds[:-1]).repeat(lengths)
    by_series = states.reshape(len(states), math.prod(series_shape), states.shape[-1])
    states = by_series[groups.reshape(-1, *[1] * np.ndim(series)), series]
    return Absorbed(model.absorbed.name, keys.take(groups), states, new_bounds)


def subset(model: Model, index: Any) -> Model:
    index = tuple(map(_plain, index if isinstance(index, tuple) else (index,)))
    np.broadcast_to(False, model.shape)[index]  # NumPy words the errors.
    whole_fits = (*index, slice(None)) if any(part is ... for part in index) else (*index, ...)
    table = _relabelled(model.table, model.table.states[whole_fits], _picks(index, len(model.shape)))
    picked = model._replace(
        table=table,
        overrides={name: np.asarray(values[index]) for name, values in model.overrides.items()},
        absorbed=model.absorbed and _picked_absorbed(model, index, table),
    )
    if not model.covariances.size:
        return picked
    per_fit = model.covariances.T.reshape(*model.shape, len(model.covariances))
    return picked._replace(covariances=per_fit[whole_fits].reshape(-1, len(model.covariances)).T)


def _like(part: Any, known: Labels) -> Labels | None:
    """One key in the dtype of `known`, or None if it cannot be among them."""
    dtype = known.values.dtype
    key = typed([parsed_date(part) if dtype.kind == "M" else part])
    if key.missing is not None:
        return key
    if isinstance(part, np.datetime64):  # `Fit.keys` shows zoned dates as these, in UTC.
        key = key._replace(zone=known.zone)
    if key.values.dtype.kind == dtype.kind == "M":
        common_family(known.family(), key.family())
    if key.family() != known.family():
        return None
    if key.values.dtype.kind != dtype.kind or dtype.kind not in "fmM":
        return key
    if dtype.kind != "f" and not holds(dtype, key.values):
        return None
    with np.errstate(all="ignore"):
        return key._replace(values=key.values.astype(dtype))  # So 0.1 finds the float32 key that prints as 0.1.


def as_key(key: Any, keys: tuple[Labels, ...]) -> tuple[Any, ...]:
    """A user's key in the form that `lookup.key_positions` uses."""
    parts = key if isinstance(key, tuple) else (key,)
    if len(parts) != len(keys):
        raise ValueError(f"this fit has {len(keys)} key column(s), found the key {key!r}")
    parts_as_held = []
    for part, known in zip(parts, keys):
        labels = _like(part, known)
        if labels is None:
            raise KeyError(key)
        parts_as_held += hashable(labels)
    return tuple(parts_as_held)
