"""Some of many fits: by position, as NumPy indexes, or by key."""

from typing import Any

import numpy as np

from .._engines.evaluation import Model
from .._engines.partial import Partial
from .._inputs.labelled import Coordinate
from .._inputs.labels import Labels
from .._inputs.scalars import typed


def _per_dimension(index: tuple[Any, ...], rank: int) -> list[Any] | None:
    """One integer, slice or 1-D array for each dimension, if the index picks from each on its own."""
    arrays = [i for i, part in enumerate(index) if not isinstance(part, int | np.integer | slice) and part is not ...]
    if len(arrays) > 1 or any(np.ndim(index[i]) != 1 for i in arrays):
        return None
    if arrays and arrays != [0] and any(isinstance(part, int | np.integer) for part in index):
        return None
    gap = next((i for i, part in enumerate(index) if part is ...), len(index))
    return [*index[:gap], *[slice(None)] * (rank - gap - len(index[gap + 1 :])), *index[gap + 1 :]]


def _relabelled(partial: Partial, states: Any, picks: list[Any] | None) -> Partial:
    meaning, names = partial.meaning, partial.meaning.names
    if picks is None:  # The dimensions got mixed, so their labels no longer apply.
        names = names._replace(keys=(), series=None, dimensions=None)
        return Partial(
            states, (), meaning._replace(axis=0, key_families=(), series_shape=states.shape[:-1], names=names)
        )
    stays, keys = [not isinstance(pick, int | np.integer) for pick in picks], partial.keys
    if partial.keys:
        keys = tuple(labels.take(picks[0]) for labels in partial.keys) if stays[0] else ()
        picks, stays = picks[1:], stays[1:]
    if names.series:
        chosen = np.array(names.series)[picks[-1]].tolist()
        names = names._replace(series=tuple(chosen)) if stays[-1] else names._replace(series=None, y=chosen)
        picks, stays = picks[:-1], stays[:-1]
    if names.dimensions:
        by_name, coordinates = dict(zip(names.dimensions.others, picks)), {}
        others = tuple(dim for dim, kept in zip(by_name, stays) if kept)
        for name, (dims, values, attrs) in names.dimensions.coordinates.items():
            for position in reversed(range(len(dims))):
                values = values[(*[slice(None)] * position, by_name[dims[position]], ...)]
            coordinates[name] = Coordinate(tuple(dim for dim in dims if dim in others), values, attrs)
        names = names._replace(dimensions=names.dimensions._replace(others=others, coordinates=coordinates))
    meaning = meaning._replace(
        axis=sum(stays[: meaning.axis]) if any(stays) else None,
        key_families=meaning.key_families if keys else (),
        series_shape=states.shape[bool(keys) : -1],
        names=names if keys else names._replace(keys=()),
    )
    return Partial(states, keys, meaning)


def subset(model: Model, index: Any) -> Model:
    index = index if isinstance(index, tuple) else (index,)
    np.broadcast_to(False, model.shape)[index]  # NumPy words the errors.
    whole_fits = (*index, slice(None)) if any(part is ... for part in index) else (*index, ...)
    partial = _relabelled(model.partial, model.partial.states[whole_fits], _per_dimension(index, len(model.shape)))
    if not model.covariances.size:
        return model._replace(partial=partial)
    per_fit = model.covariances.T.reshape(*model.shape, 4)
    return model._replace(partial=partial, covariances=per_fit[whole_fits].reshape(-1, 4).T)


def _hashable(labels: Labels) -> list[Any]:
    values = labels.values.view(np.int64) if labels.values.dtype.kind in "mM" else labels.values
    return Labels(values.astype(object), labels.missing).public().tolist()


def key_positions(keys: tuple[Labels, ...]) -> dict[tuple[Any, ...], int]:
    return {key: position for position, key in enumerate(zip(*map(_hashable, keys)))}


def as_key(key: Any, keys: tuple[Labels, ...]) -> tuple[Any, ...]:
    """A user's key in the form that `key_positions` uses."""
    parts = key if isinstance(key, tuple) else (key,)
    if len(parts) != len(keys):
        raise ValueError(f"this fit has {len(keys)} key column(s), found the key {key!r}")
    result = []
    for part, known in zip(parts, keys):
        dtype = known.values.dtype
        one = typed([np.datetime64(part) if dtype.kind == "M" and isinstance(part, str) else part])
        if one.values.dtype.kind == dtype.kind and dtype.kind in "fmM":
            cast = one.values.astype(dtype)
            if dtype.kind != "f" and cast != one.values:
                raise KeyError(key)
            one = one._replace(values=cast)
        result += _hashable(one)
    return tuple(result)
