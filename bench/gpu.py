"""Rows that are already on a GPU, against CuPy and PyTorch by hand. Skipped without a GPU and one of them."""

import importlib
import importlib.util
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import pytest

import fastols

from .table import FLOOR, OURS, line_data, read, workload


class _Library(NamedTuple):
    module: Any
    on_device: Callable  # Shares the memory of an array that is there already.
    on_host: Callable
    variance: Callable


def _libraries():
    found = {}
    if importlib.util.find_spec("cupy") and (cupy := importlib.import_module("cupy")).cuda.is_available():
        found["CuPy"] = _Library(cupy, cupy.asarray, cupy.asnumpy, cupy.var)
    if importlib.util.find_spec("torch") and (torch := importlib.import_module("torch")).cuda.is_available():
        found["PyTorch"] = _Library(
            torch,
            lambda values: torch.as_tensor(values, device="cuda"),
            lambda values: values.cpu().numpy(),
            lambda values, axis: values.var(axis, correction=0),
        )
    if not found or not importlib.util.find_spec("numba_cuda"):
        pytest.skip("needs a GPU, the cuda extra, and CuPy or PyTorch")
    return found


def _answer(library, mean_x, mean_y, sxx, sxy, syy):
    """Like ours, the results end on the host."""
    slope = sxy / sxx
    return tuple(library.on_host(library.module.stack([slope, mean_y - slope * mean_x, slope * sxy / syy])))


def _centred(library, x, y, axis=0):
    mean_x = x.mean()
    dx = x - mean_x
    sxy, syy = dx @ y if axis == 0 else y @ dx, library.variance(y, axis) * len(x)
    return _answer(library, mean_x, y.mean(axis), dx @ dx, sxy, syy)


def _binned(library, x, y, keys):
    n = library.module.bincount(keys)
    mean_x, mean_y = (library.module.bincount(keys, values) / n for values in (x, y))
    dx, dy = x - mean_x[keys], y - mean_y[keys]
    sums = (library.module.bincount(keys, a * b) for a, b in ((dx, dx), (dx, dy), (dy, dy)))
    return _answer(library, mean_x, mean_y, *sums)


def _contenders(libraries, ours, theirs, arrays, **options):
    """Also a bare read of the arrays: the card's measured bandwidth."""
    first = next(iter(libraries.values()))
    arrays = [*map(first.on_device, arrays)]
    calls = {OURS: lambda: read(ours(*arrays)), FLOOR: lambda: float(sum(values.sum() for values in arrays))}
    for name, library in libraries.items():
        own = [*map(library.on_device, arrays)]
        calls[name] = lambda library=library, own=own: theirs(library, *own, **options)
    return calls


def one_fit(rows, dtype):
    libraries = _libraries()
    return _contenders(libraries, fastols.fit, _centred, [v.astype(dtype) for v in line_data(rows(500_000_000))])


def series(rows, axis):
    libraries, x, count = _libraries(), np.arange(500.0), rows(1_000_000)
    y = np.random.default_rng(0).normal(size=(count, 500) if axis else (500, count))
    y += (x if axis else x[:, None]) / 100
    return _contenders(libraries, lambda x, y: fastols.fit(x, y, axis=axis), _centred, [x, y], axis=axis)


def groups(rows, skewed):
    libraries, length, count, rng = _libraries(), rows(500_000_000), rows(100_000), np.random.default_rng(1)
    keys = rng.integers(0, count, length)
    if skewed:
        keys[rng.random(length) < 0.5] = 1
    return _contenders(libraries, lambda x, y, by: fastols.fit(x, y, by=by), _binned, [*line_data(length), keys])


workload("GPU, 500M rows", 3, one_fit, dtype="f8")
workload("GPU, 500M rows, float32", 3, one_fit, dtype="f4")
for axis in (0, 1):
    workload(f"GPU, 500 steps × 1M series, axis {axis}", 3, series, axis=axis)
workload("GPU, 500M rows, 100,000 shuffled keys", 3, groups, skewed=False)
workload("GPU, 500M rows, 100,000 keys, one on half the rows", 3, groups, skewed=True)
