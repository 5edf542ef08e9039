"""How many threads run."""

import copy
import math
import os
import signal

import numpy as np
import pytest

import fastols
from fastols._compile import pool, threads
from fastols._reduce import plain

VARIABLES = ("FASTOLS_NUM_THREADS", "NUMBA_NUM_THREADS", "OMP_NUM_THREADS")


@pytest.mark.parametrize(
    "settings, quota, expected",
    [
        (("", "", ""), math.inf, 8),
        (("", "", ""), 2.5, 3),
        (("", "", ""), 0.1, 1),
        (("", "2", ""), math.inf, 2),
        (("", "", "3,1"), math.inf, 3),
        (("", "6", "5"), 7, 5),
        (("", "64", "many"), math.inf, 8),
        (("12", "2", "1"), 1, 12),
    ],
)
def test_the_default(settings, quota, expected, monkeypatch):
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(8), raising=False)
    monkeypatch.setattr(threads, "cpu_quota", lambda: quota)
    for name, setting in zip(VARIABLES, settings):
        monkeypatch.setenv(name, setting)
    assert threads.thread_count(None) == expected


@pytest.mark.parametrize("setting", ["0", "two"])
def test_a_bad_setting_of_our_own(setting, monkeypatch):
    monkeypatch.setenv("FASTOLS_NUM_THREADS", setting)
    with pytest.raises(ValueError, match="FASTOLS_NUM_THREADS"):
        threads.thread_count(None)


@pytest.mark.parametrize(
    "membership, files, expected",
    [
        ("0::/", {"cpu.max": "150000 100000"}, 1.5),
        ("0::/", {"cpu.max": "max 100000"}, math.inf),
        ("0::/jobs/7", {"jobs/cpu.max": "200000 100000", "jobs/7/cpu.max": "400000 100000"}, 2),
        ("3:cpu,cpuacct:/box/1", {"cpu,cpuacct/cpu.cfs_quota_us": "300", "cpu,cpuacct/cpu.cfs_period_us": "100"}, 3),
        ("1:cpu:/", {"cpu/cpu.cfs_quota_us": "-1", "cpu/cpu.cfs_period_us": "100000"}, math.inf),
    ],
)
def test_a_containers_quota(membership, files, expected, tmp_path):
    contents = {"proc/self/cgroup": membership} | {f"sys/fs/cgroup/{name}": text for name, text in files.items()}
    for name, text in contents.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text + "\n")
    assert threads.cpu_quota(tmp_path) == expected


def test_one_thread_holds_for_all_that_follows(eager_threads, monkeypatch):
    monkeypatch.setenv("FASTOLS_NUM_THREADS", "4")
    offered = []
    monkeypatch.setattr(pool._Pool, "offer", lambda *_: offered.append(True))
    x = np.arange(6000.0)
    y = np.sin(x)
    keys = np.arange(6000) % 500

    def accumulator():
        return fastols.Accumulator().update(x, y, by=keys, threads=1).update(x, y, by=keys, threads=1)

    grouped = [fastols.fit(x, y, by=keys, threads=1, cov_type=kind) for kind in ("classical", "classical", "HC1")]
    for fit in (*grouped, accumulator().fit(), fastols.merge([accumulator() for _ in range(20)]).fit()):
        fit.to_dict()
        fit[:400].test(slope=1.0)
        fit.interval(x, by=keys)
        fit.residuals(x, y, by=keys)
    monkeypatch.setattr(plain, "MOST_ROWS", 1 << 19)
    fastols.fit(x, y, threads=1).predict(x.reshape(-1, 2))
    assert not offered

    fastols.fit(x, y, by=keys)
    assert offered


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
@pytest.mark.filterwarnings("ignore:.*fork.*")
@pytest.mark.parametrize("made", [lambda own: own, copy.deepcopy])
def test_a_child_gets_an_accumulator_whose_lock_is_free(made):
    accumulator = made(fastols.Accumulator().update([1, 2], [3, 5]))
    with accumulator._lock:  # As another thread would hold it.
        child = os.fork()
        if not child:
            signal.alarm(20)
            os._exit(accumulator.update([3], [7]).n)
    assert os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]) == 3
