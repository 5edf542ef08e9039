"""Dask input on a real cluster: separate processes on loopback, which start with an empty compile cache."""

import os
import threading

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pytest
import xarray as xr
from distributed import Client, LocalCluster

import fastols
from tests.reference import MANY_FITS, assert_exact
from tests.sources.dask.test_dask import assert_same, cube, from_parts, table


@pytest.fixture(scope="module")
def cache(tmp_path_factory):
    return tmp_path_factory.mktemp("compile-cache")


@pytest.fixture(scope="module")
def client(cache, tmp_path_factory):
    options = {
        "host": "127.0.0.1",
        "dashboard_address": None,
        "scheduler_kwargs": {"dashboard": False, "dashboard_address": "127.0.0.1:0"},
        "local_directory": str(tmp_path_factory.mktemp("workers")),
        "env": {"NUMBA_CACHE_DIR": str(cache), "FASTOLS_NUM_THREADS": "4"},
    }
    with LocalCluster(n_workers=2, threads_per_worker=1, **options) as cluster, Client(cluster) as client:
        yield client


def in_memory(*args, **options):
    return fastols.fit(*args, data=table(), **options)


def test_empty_partitions_and_a_cold_cache(client, cache):
    frame = table()
    lazy = from_parts([frame[:0], *(frame[i : i + 15] for i in range(0, 300, 15)), frame[:0], frame[:0]])
    found = fastols.fit("x", "y", data=lazy, by="k")
    for key, rows in frame.groupby("k"):
        assert_exact(found.group(key), rows.x, rows.y, tolerance=MANY_FITS)
    assert list(cache.rglob("*.kernel")), "the workers did not compile"
    assert os.getpid() not in client.run(os.getpid).values()
    with dask.config.set(scheduler="sync"):
        np.testing.assert_array_equal(found.slope, fastols.fit("x", "y", data=lazy, by="k").slope)


def test_persisted_partitions_and_robust_errors(client):
    lazy, options = dd.from_pandas(table(), 5).persist(), {"cov_type": "HAC", "lags": 3}
    assert_same(fastols.fit("x", "y", data=lazy, by="k", **options), in_memory("x", "y", by="k", **options))
    assert_same(fastols.fit(lazy.x, table().y.to_numpy(), **options), in_memory("x", "y", **options))


def test_xarray(client):
    eager = xr.DataArray(cube(), {"t": np.arange(40.0)}, ("t", "lat", "lon"))
    found = fastols.fit("t", eager.chunk(t=15, lon=4), axis="t", cov_type="AR1")
    assert_same(found, fastols.fit("t", eager, axis="t", cov_type="AR1"))


def test_a_workers_error_reaches_the_caller(client):
    with pytest.raises(TypeError, match="y must hold numbers"):
        fastols.fit("x", "text", data=dd.from_pandas(table(), 3))


def test_only_states_travel_and_no_threads_are_added(client):
    def received(dask_worker):
        return sum(transfer["total"] for transfer in dask_worker.transfer_incoming_log)

    before, rng = sum(client.run(received).values()), da.random.default_rng(0)
    x, y = (rng.normal(size=12 << 20, chunks=1 << 20) for _ in "xy")
    assert fastols.fit(x, y).n == len(x)
    frame = dd.from_dask_array(rng.normal(size=(6 << 19, 2), chunks=(1 << 19, 2)), ["x", "y"])
    assert fastols.fit(frame.x, frame.y).n == 6 << 19
    assert 0 < sum(client.run(received).values()) - before < 1e6  # One chunk of one column has 4 to 8 MB.
    threads = client.run(lambda: [thread.name for thread in threading.enumerate()])
    assert not any("fastols" in names for names in threads.values())


def test_a_worker_killed_mid_run(client, tmp_path):
    frame, marker = table(), tmp_path / "killed"

    def read(start):
        reads = tmp_path / f"reads of {os.getpid()}"
        with reads.open("a") as log:
            log.write(".")
        if len(reads.read_text()) == 4:  # This worker now holds states that no other has.
            try:
                marker.touch(exist_ok=False)
                os._exit(1)
            except FileExistsError:
                pass
        return frame[start : start + 10]

    lazy = dd.from_map(read, range(0, 300, 10), meta=frame[:0], enforce_metadata=False)
    survived = fastols.fit("x", "y", data=lazy, by="k")
    assert marker.exists()
    assert_same(survived, in_memory("x", "y", by="k"))
    np.testing.assert_array_equal(survived.slope, fastols.fit("x", "y", data=lazy, by="k").slope)
