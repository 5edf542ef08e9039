"""How many threads run."""

import math
import os

import pytest

from fastols._compile import threads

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
