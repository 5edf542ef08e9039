"""Times the table with pytest-benchmark. With --benchmark-disable it is a smoke test on small data."""

import time

import numpy as np
import pytest

from .table import FLOOR, OURS, slopes_of
from .workloads import WORKLOADS

TURNS = 4  # Contenders take turns, so that a noisy moment can't favour one.
_SECONDS_PER_TURN = 0.12
_BLAS_USERS = ("NumPy", "SciPy", "statsmodels", "xarray", "Polars, then")
_BLAS_PAUSE = 0.3  # Its threads spin on after a call, and would slow whoever comes next.


def _check_agreement(calls):
    ours = slopes_of(calls[OURS]())
    for name, call in calls.items():
        if name not in (OURS, FLOOR):
            theirs = slopes_of(call())
            both = np.isfinite(ours) & np.isfinite(theirs)
            # Peers lose digits on a few ill-conditioned fits; a different question would differ on most.
            agree = np.isclose(theirs[both], ours[both], rtol=2e-3, atol=1e-3 * np.median(abs(ours[both])))
            assert agree.mean() > 0.999, f"{name} disagrees"
            assert both.sum() >= 0.9 * np.isfinite(ours).sum(), f"{name} answers less"


def _turn(call):
    """The call's best time in a short turn."""
    best, batch, deadline = np.inf, 1, time.perf_counter() + _SECONDS_PER_TURN
    while best == np.inf or time.perf_counter() < deadline:
        start = time.perf_counter()
        for _ in range(batch):
            call()
        best = min(best, (time.perf_counter() - start) / batch)
        batch = max(1, int(1e-3 / best))
    return best


@pytest.mark.parametrize("workload", WORKLOADS, ids=lambda workload: workload.name)
def test_speed(benchmark, workload):
    with np.errstate(all="ignore"):
        calls = workload.build((lambda n: min(n, max(n // 200, 5000))) if benchmark.disabled else (lambda n: n))
        _check_agreement(calls)
        seconds = dict.fromkeys(calls, np.inf)
        for turn in range(0 if benchmark.disabled else TURNS):
            for name, call in calls.items():
                if turn == 0 or not hasattr(call, "slow"):
                    seconds[name] = min(seconds[name], _turn(call))
                    time.sleep(_BLAS_PAUSE if name.startswith(_BLAS_USERS) else 0)
    benchmark.extra_info.update(name=workload.name, goal=workload.goal, seconds=seconds)
    benchmark.pedantic(calls[OURS], rounds=3)
