"""The table of workloads. Each is a function that builds its data and returns the contenders."""

import functools
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import polars as pl

OURS = "fastols"
FLOOR = "bare read"  # Not a peer: the time that memory alone takes.


class Workload(NamedTuple):
    name: str
    goal: float | None  # The fastest peer's time over ours.
    build: Callable  # Takes `rows`, which scales a size; returns {contender: call}.


WORKLOADS: list[Workload] = []


def workload(name, goal, build, /, **options):
    WORKLOADS.append(Workload(name, goal, functools.partial(build, **options)))


def slow(call):
    """Mark one of the usual slow ways: it gets one turn only."""
    call.slow = True
    return call


def read(fit):
    """What every timed fit goes on to do."""
    return fit.slope, fit.intercept, fit.r2


def line_data(n, seed=0):
    rng = np.random.default_rng(seed)
    x = rng.normal(10, 3, n)
    return x, 1 + 0.5 * x + rng.normal(size=n)


def slopes_of(result):
    """A contender's slopes, in key order, for checking that all agree."""
    if isinstance(result, pl.DataFrame):
        keys = [name for name in result.columns if name.startswith("key")]
        return (result.sort(keys) if keys else result)["slope"].to_numpy()
    if isinstance(result, tuple):
        return np.ravel(result[0])
    return np.ravel(result["slope"])
