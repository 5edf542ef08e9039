"""Dask data that is already in the memory of a cluster of separate processes."""

import atexit
import functools

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import xarray as xr
from distributed import Client, LocalCluster, wait

import fastols

from .table import OURS, line_data, read, slow, workload

_CHUNKS = 8


@functools.cache
def _client():
    """One cluster for all rows, with a process per core. It is no default, so other workloads never see it."""
    cluster = LocalCluster(
        n_workers=min(dask.system.CPU_COUNT, _CHUNKS), threads_per_worker=1, host="127.0.0.1", dashboard_address=None,
        scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
    )  # fmt: skip
    client = Client(cluster, set_as_default=False)
    atexit.register(cluster.close)
    atexit.register(client.close)
    return client


def _on_cluster(call):
    def run():
        with dask.config.set(scheduler=_client()):
            return call()

    return run


def _persisted(*collections):
    held = _client().persist(collections)
    with _client().as_current():
        wait(held)
    return held


def _line(mean_x, mean_y, sxx, sxy, syy):
    return sxy / sxx, mean_y - sxy / sxx * mean_x, sxy * sxy / (sxx * syy)


def _partition(seed, length, keys):
    x, y = line_data(length, seed)
    return pd.DataFrame({"x": x, "y": y, "key": np.random.default_rng(seed).integers(0, keys, length)})


def _covariances(frame):
    """This gives no means, and so no intercept: it does less than the others."""
    cov = frame.groupby("key")[["x", "y"]].cov().compute()
    of_x = cov.xs("x", level=1).sort_index()
    return (of_x.y / of_x.x,)


def _raw_sums(frame):
    """Sums of raw products lose all digits at large offsets, but are Dask's quickest way."""
    products = frame.assign(xx=frame.x * frame.x, xy=frame.x * frame.y, yy=frame.y * frame.y, n=1.0)
    s = products.groupby("key").sum().compute().sort_index()
    return _line(s.x / s.n, s.y / s.n, s.xx - s.x * s.x / s.n, s.xy - s.x * s.y / s.n, s.yy - s.y * s.y / s.n)


def groups(rows, keys, peer):
    length = rows(16_000_000) // _CHUNKS
    (frame,) = _persisted(dd.from_map(_partition, range(_CHUNKS), length=length, keys=min(keys, length // 100)))
    return {
        OURS: _on_cluster(lambda: read(fastols.fit("x", "y", data=frame, by="key"))),
        {_covariances: "Dask groupby.cov", _raw_sums: "Dask groupby.sum"}[peer]: _on_cluster(lambda: peer(frame)),
    }


def _centred(x, y):
    mean_x, mean_y = x.mean(), y.mean(axis=0)
    dx, dy = x - mean_x, y - mean_y
    return _line(*dask.compute(mean_x, mean_y, dx @ dx, dx @ dy, (dy * dy).sum(axis=0)))


def _block_sums(x, y):
    """Raw sums in one task per chunk: the least that Dask can be asked to do."""

    def sums(x, y):
        return np.array([[len(x), x.sum(), y.sum(), x @ x, x @ y, y @ y]])

    n, sx, sy, xx, xy, yy = da.map_blocks(sums, x, y, new_axis=1, chunks=(1, 6), dtype=float).compute().sum(axis=0)
    return _line(sx / n, sy / n, xx - sx * sx / n, xy - sx * sy / n, yy - sy * sy / n)


def one_fit(rows):
    length = rows(64_000_000)
    # Stacked, so that the matching chunks of x and y lie on one worker.
    both = da.random.default_rng(0).normal(size=(2, length), chunks=(2, -(-length // _CHUNKS)))
    (both,) = _persisted(both.cumsum(axis=0))
    x, y = both[0], both[1]
    return {
        OURS: _on_cluster(lambda: read(fastols.fit(x, y))),
        "Dask map_blocks, raw sums": _on_cluster(lambda: _block_sums(x, y)),
        "Dask by hand, centred": _on_cluster(lambda: _centred(x, y)),
    }


def series(rows, along):
    x, count = np.arange(1000.0), rows(50_000)
    chunks = (len(x) // _CHUNKS, -1) if along else (-1, -(-count // _CHUNKS))
    (y,) = _persisted(da.random.default_rng(0).normal(size=(len(x), count), chunks=chunks) + x[:, None] / 100)
    cube = xr.DataArray(y, {"time": x}, ("time", "pixel"))
    calls = {
        OURS: _on_cluster(lambda: read(fastols.fit(x, y, axis=0))),
        "Dask by hand, centred": _on_cluster(lambda: _centred(x, y)),
    }
    if not along:
        calls["xarray polyfit"] = slow(_on_cluster(lambda: (cube.polyfit("time", 1).polyfit_coefficients[0].values,)))
    return calls


workload("cluster, 16M rows, 10 keys", 3, groups, keys=10, peer=_covariances)
workload("cluster, 16M rows, 500 keys", 3, groups, keys=500, peer=_covariances)
workload("cluster, 16M rows, 2,000 keys, against raw sums", None, groups, keys=2000, peer=_raw_sums)
workload("cluster, one fit of 64M rows", None, one_fit)
workload("cluster, 1,000 steps × 50,000 series, chunked along", None, series, along=True)
workload("cluster, 1,000 steps × 50,000 series, chunked across", None, series, along=False)
