"""Arrays on a GPU: the rows stay there, and only states come back."""

import math

import numpy as np
from numpy.typing import NDArray

from ..._columns.labels import Labels
from ..._columns.options import Options
from ..._columns.predictors import takes_one
from ..._columns.request import Request
from ..._columns.selecting import select
from ..._columns.shapes import line_up
from ..._math.state import FIELDS, MISSING
from ..._reduce.counts import as_repeated
from ..._reduce.driver import table_of
from ..._reduce.faults import place_words
from ..._reduce.rows import laid_out, predictor
from ..._states.metadata import Metadata
from ..._states.table import StateTable
from ..source import Source
from . import groups as cuda_groups
from . import reduce as cuda_reduce
from .arrays import DeviceArray, device_array
from .device import Gpu, device_of


def _key_array(value: object, name: str, length: int) -> DeviceArray:
    key = device_array(value, name)
    if key.dtype.kind == "f":
        raise TypeError(f"on a GPU, by must hold integers or booleans; found {key.dtype}")
    if key.shape not in ((length,), (length, 1)):
        raise ValueError(f"by must have one key for each of the {length} rows, found shape {key.shape}")
    return key


class CudaSource(Source):
    name = "fitting on a GPU"
    rereadable = False

    def __init__(self, request: Request) -> None:
        selection = select(request)
        if selection.names.predictors:
            raise takes_one(self.name, len(selection.xs), "copy the arrays to the host")
        if selection.x is None and selection.keys:
            raise ValueError("on a GPU, x=None can't count the rows within groups: pass each row's position as x")
        names = self._names = selection.names
        labels = [f"y {name!r}" for name in names.series] if names.series else ["y"]
        optional = {"x": selection.x, "weights": selection.weights}
        given = {name: value for name, value in optional.items() if value is not None} | dict(zip(labels, selection.ys))
        arrays = {name: device_array(value, name) for name, value in given.items()}
        layout = self._layout = line_up({name: array.shape for name, array in arrays.items()}, selection.axis)
        self._ys = [cuda_reduce.DeviceRows(arrays.get("x"), arrays[y], arrays.get("weights"), layout) for y in labels]
        key_names = [f"by[{i}]" for i in range(len(selection.keys))] if selection.keys[1:] else ["by"]
        keys = {name: _key_array(key, name, layout.shape[0]) for name, key in zip(key_names, selection.keys)}
        self._keys = list(keys.values())
        self._arrays = arrays | keys

    def _metadata(self) -> Metadata:
        x, _, weights, layout = self._ys[0]
        x_metadata = predictor(np.zeros(0, x.dtype), 1)[1] if x and x.dtype == bool else Metadata()
        return laid_out(x_metadata, self._names, layout, weighted=weights is not None)

    def _no_states(self, groups: int) -> list[NDArray]:
        return [np.zeros((groups, *self._layout.shape[1:], FIELDS)) for _ in self._ys]

    def _reduce_on(self, gpu: Gpu, ys: list[cuda_reduce.DeviceRows]) -> tuple[list[NDArray], tuple[Labels, ...]]:
        """Returning drops every buffer on the device, before that is closed."""
        groups = cuda_groups.group(gpu, self._keys) if self._keys else None
        if groups and not math.prod(self._layout.shape):
            return self._no_states(len(groups.lengths)), groups.keys
        return [cuda_reduce.reduce(gpu, rows, groups) for rows in ys], groups.keys if groups else ()

    def _states(self, ys: list[cuda_reduce.DeviceRows]) -> tuple[list[NDArray], tuple[Labels, ...]]:
        if math.prod(self._layout.shape[:1] if self._keys else self._layout.shape):
            with device_of(self._arrays) as gpu:
                states, keys = self._reduce_on(gpu, ys)
        else:
            keys = tuple(Labels(np.zeros(0, key.dtype)) for key in self._keys)
            states = self._no_states(0 if keys else 1)
        return states if keys else [only_segment for (only_segment,) in states], keys

    def reduce(self, options: Options, threads: int) -> StateTable:
        metadata = self._metadata()
        options.unit(metadata.x_kind)
        counts = self._arrays["weights"] if options.counted else None
        if counts and counts.dtype.kind == "f":
            raise TypeError(f"on a GPU, counts must hold integers; found {counts.dtype}")
        states, keys = self._states([rows._replace(x=rows.y) if options.y_alone else rows for rows in self._ys])
        if counts:
            any_missing = any(own[..., MISSING].any() for own in states)
            totals = self._states([self._ys[0]._replace(x=counts, y=counts)])[0][0] if any_missing else None
            states = [as_repeated(own, totals) for own in states]
            metadata = metadata._replace(weighted=False)
        return self.check(table_of(states, keys, metadata), options)

    def place(self, fault: int) -> str:
        shape = self._layout.shape
        with device_of(self._arrays) as gpu:
            flat = min(cuda_reduce.first_fault(gpu, rows, fault) for rows in self._ys)
        place = tuple(map(int, np.unravel_index(flat, shape))) if flat < math.prod(shape) else None
        return place_words(place, self._layout)
