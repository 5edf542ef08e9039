"""HAC across chunks: the same errors as in memory, in memory that follows the rows and not groups × lags."""

import tracemalloc

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import fastols
from fastols._robust import covariance
from fastols._sources.streams import batches


def written_panel(path, keys):
    rng = np.random.default_rng(0)
    x, z, noise = rng.normal(size=(3, len(keys)))
    y = np.where(rng.random(len(keys)) < 0.1, np.nan, x + noise.cumsum() / 9)
    table = pa.table({"x": x, "z": z, "y": y, "w": rng.integers(0, 6, len(keys)), "k": keys})
    pq.write_table(table, path, row_group_size=batches.BATCH_CELLS // 4)
    return table


@pytest.mark.parametrize("x", ["x", ["x", "z"]])
@pytest.mark.parametrize("lags", [0, 2, 30])
@pytest.mark.parametrize("order", [np.sort, np.asarray])
def test_short_and_finished_stretches_join(x, lags, order, tmp_path, monkeypatch):
    monkeypatch.setattr(batches, "BATCH_CELLS", 200)
    monkeypatch.setattr(covariance, "_EDGE_FLOATS", 300)
    table = written_panel(tmp_path / "a.parquet", order(np.random.default_rng(1).geometric(0.15, 500)))
    options = {"by": "k", "weights": "w", "cov_type": "HAC", "lags": lags}
    found, expected = (fastols.fit(x, "y", data=data, **options) for data in (tmp_path, table))
    np.testing.assert_allclose(found.slope_stderr, expected.slope_stderr, 1e-9)


@pytest.mark.parametrize("keys", [np.arange(20_000) // 5, np.arange(20_000) % 4000], ids=["sorted", "interleaved"])
def test_memory_does_not_follow_groups_times_lags(keys, tmp_path, monkeypatch):
    monkeypatch.setattr(batches, "BATCH_CELLS", 20_000)
    written_panel(tmp_path / "a.parquet", keys)
    fastols.fit("x", "y", data=tmp_path, by="k", cov_type="HAC", lags=500)
    tracemalloc.start()
    fastols.fit("x", "y", data=tmp_path, by="k", cov_type="HAC", lags=500, threads=1)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < 8e6  # Whole records would take 64 MB.
