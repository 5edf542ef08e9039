"""A row at a time, and inside compiled code. Each call pushes a whole number of windows, so that it pays for flips."""

import numba
import numpy as np
import screamer

import fastols
from fastols import jit

from .table import OURS, line_data, read, workload


def pushes(rows, options, peer):
    x, y = (values.tolist() for values in line_data(1000))
    live, theirs = fastols.Online(**options), peer()

    def ours():
        for a, b in zip(x, y):
            slope = live.push(a, b)
        return (slope,)

    def screamers():
        for a, b in zip(x, y):
            result = theirs(b, a)
        return result if isinstance(result, tuple) else (result,)

    return {OURS: ours, f"screamer {type(theirs).__name__}": screamers}


def many_series(rows):
    rng = np.random.default_rng(0)
    x = rng.normal(size=250).tolist()
    y = np.outer(x, rng.random(rows(600_000) // 200)) + rng.normal(size=(250, 1))
    listed = y.tolist()
    live = fastols.Online(250, series=y.shape[1])
    objects = [screamer.RollingBeta(250) for _ in y.T]

    def ours():
        for a, row in zip(x, y):
            slopes = live.push(a, row)
        return (slopes,)

    def screamers():
        for a, row in zip(x, listed):
            results = [each(b, a) for each, b in zip(objects, row)]
        return (results,)

    return {OURS: ours, "a screamer RollingBeta each": screamers}


@numba.njit
def _compiled_fit(x, y):
    result = jit.finish(jit.reduce(x, y))
    return result.slope, result.intercept, result.r2


def compiled(rows):
    x, y = line_data(10_000)
    return {OURS: lambda: _compiled_fit(x, y), "fastols.fit": lambda: read(fastols.fit(x, y))}


workload(
    "Online, 1,000 pushes, window 250",
    1,
    pushes,
    options={"window": 250},
    peer=lambda: screamer.RollingLinearRegression(250),
)
workload(
    "Online, 1,000 pushes, halflife 20",
    None,
    pushes,
    options={"halflife": 20},
    peer=lambda: screamer.EwBeta(halflife=20),
)
workload("Online, 250 pushes of 3,000 series", 10, many_series)
workload("jit.reduce, 10,000 rows", 1, compiled)
