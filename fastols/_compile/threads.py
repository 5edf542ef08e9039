"""How many threads a call may use."""

import functools
import math
import os
from pathlib import Path

# Schedulers such as joblib and Dask set these in their workers, so that N workers don't start N threads each.
_SHARED_LIMITS = ("NUMBA_NUM_THREADS", "OMP_NUM_THREADS")


def _quota_of(group: Path) -> float:
    """The CPUs' worth of time that one Linux control group allows, by the files of version 2 or version 1."""
    for names in (["cpu.max"], ["cpu.cfs_quota_us", "cpu.cfs_period_us"]):
        try:
            quota, period = " ".join((group / name).read_text() for name in names).split()
        except (OSError, ValueError):
            continue
        if quota.isdecimal():  # No limit is "max" or -1.
            return int(quota) / int(period)
    return math.inf


@functools.cache
def cpu_quota(root: Path = Path("/")) -> float:
    """The tightest quota on this process's control group and those around it, or infinity."""
    try:
        memberships = (root / "proc/self/cgroup").read_text().splitlines()
    except OSError:
        return math.inf
    quota = math.inf
    for membership in memberships:
        _, controllers, path = membership.split(":", 2)
        if not controllers or "cpu" in controllers.split(","):
            # A container may see its own group at the top, whatever the path says.
            own = Path(path.lstrip("/"))
            for group in (own, *own.parents):
                quota = min(quota, _quota_of(root / "sys/fs/cgroup" / controllers / group))
    return quota


def _default_threads() -> int:
    setting = os.environ.get("FASTOLS_NUM_THREADS", "").strip()
    if setting:
        if not setting.isdecimal() or int(setting) < 1:
            raise ValueError(f"FASTOLS_NUM_THREADS must be a positive integer, found {setting!r}")
        return int(setting)
    cpus = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    threads = math.ceil(min(cpus, cpu_quota()))
    for name in _SHARED_LIMITS:
        limit = os.environ.get(name, "").partition(",")[0].strip()  # OpenMP takes one for each level of nesting.
        if limit.isdecimal() and 0 < int(limit) < threads:
            threads = int(limit)
    return threads


def thread_count(threads: int | None) -> int:
    """The option `threads`, checked, or its default."""
    if threads is None:
        return _default_threads()
    if isinstance(threads, bool) or not hasattr(threads, "__index__") or threads < 1:
        raise ValueError(f"threads must be a positive integer, found {threads!r}")
    return int(threads)
