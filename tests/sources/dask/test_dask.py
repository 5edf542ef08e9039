"""Dask input on the local schedulers. tests/test_dask_cluster.py has the same on separate processes."""

import collections
import contextlib
import uuid

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import xarray as xr
from hypothesis import given
from hypothesis import strategies as st

import fastols
from fastols._columns.options import Options
from fastols._columns.request import Request
from fastols._sources.dask import grid as dask_grid
from fastols._sources.dispatch import open_source
from tests.hard_data import KINDS, hard_rows
from tests.reference import MANY_FITS, assert_exact

COVARIANCES = [("HC0", None), ("HC1", None), ("HC2", None), ("HC3", None), ("HAC", 5), ("AR1", None)]


def table(n=300):
    rng = np.random.default_rng(0)
    x = rng.normal(size=n)
    y = 1 + x + np.convolve(rng.normal(size=n + 1), [1, 0.6], "valid") * (1 + abs(x))
    y[7::31] = np.nan
    columns = {"x": x, "y": y, "z": rng.normal(size=n), "w": rng.uniform(0.5, 2, n), "k": rng.integers(0, 5, n)}
    return pd.DataFrame(columns | {"text": rng.choice(["a", "b", "c", None], n)})


def cube():
    rng = np.random.default_rng(1)
    values = rng.normal(size=(40, 5, 9)).cumsum(axis=0)
    values[rng.random(values.shape) < 0.05] = np.nan
    values[:, :2, :4] = np.nan  # A whole block of series without a row.
    return values


def from_parts(parts):
    return dd.from_map(lambda part: part, parts, meta=parts[0][:0], enforce_metadata=False)


def assert_same(found, expected):
    for field in ("slope", "intercept", "rss", "slope_stderr", "intercept_stderr", "df", "n"):
        np.testing.assert_allclose(getattr(found, field), getattr(expected, field), 1e-10, 1e-12, strict=True)
    np.testing.assert_equal([found.keys, found.levels], [expected.keys, expected.levels])
    np.testing.assert_array_equal(found.status, expected.status)
    assert found.n_omitted == expected.n_omitted


@contextlib.contextmanager
def nothing_computed():
    def refuse(*args, **options):
        raise AssertionError("something was computed")

    with dask.config.set(scheduler=refuse):
        yield


@st.composite
def chunkings(draw, length):
    """Uneven chunks, some of them empty."""
    cuts = sorted(draw(st.lists(st.integers(0, length), max_size=min(length // 2, 11))))
    return tuple(np.diff([0, *cuts, length]).tolist())


@pytest.mark.parametrize("kind", KINDS)
def test_hard_data_through_three_levels_of_merges(kind):
    x, y = hard_rows(kind, 700)
    assert_exact(fastols.fit(da.from_array(x, 10), da.from_array(y, 10)), x, y, tolerance=MANY_FITS)


@given(st.data())
def test_any_chunks_and_any_mix_with_numpy(data):
    rank = data.draw(st.integers(1, 3))
    axis, rng = data.draw(st.integers(-rank, rank - 1)), np.random.default_rng(0)
    shape = [data.draw(st.integers(1, 5)) for _ in range(rank)]
    shape[axis] = 24

    def column():
        shapes = [(24,), shape, *([[1, *shape[1:]], [*shape[:-1], 1]] if rank > 1 else []), *[shape[1:]] * (rank > 2)]
        return rng.uniform(1, 2, data.draw(st.sampled_from(shapes)))

    def lazy(array):
        return da.from_array(array, tuple(data.draw(chunkings(n)) for n in array.shape))

    columns = {"x": rng.normal(size=data.draw(st.sampled_from([24, shape]))), "y": rng.normal(size=shape)}
    columns |= {"weights": column()} if data.draw(st.booleans()) else {}
    columns |= {"by": np.arange(24) % 3} if data.draw(st.booleans()) else {}
    chosen = data.draw(st.sets(st.sampled_from(sorted(columns)), min_size=1))
    mixed = {name: lazy(array) if name in chosen else array for name, array in columns.items()}
    options = {"axis": axis, "cov_type": data.draw(st.sampled_from(["classical", "AR1"]))}
    assert_same(fastols.fit(**mixed, **options), fastols.fit(**columns, **options))


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"by": "k", "weights": "w"},
        {"by": ["text", "k"], "intercept": False},
        {"by": "k", "y": ["y", "z"], "nan_policy": "propagate"},
    ],
)
def test_dataframes(options):
    frame, options = table(), {"x": "x", "y": "y"} | options
    parts = [frame[:0], frame[:1], frame[1:90], frame[:0], frame[90:], frame[:0]]
    expected = fastols.fit(data=frame, **options)
    for lazy in (dd.from_pandas(frame, 11), from_parts(parts)):
        found = fastols.fit(data=lazy, **options)
        assert_same(found, expected)
        pd.testing.assert_frame_equal(found.to_frame(), expected.to_frame())


def test_groups_are_exact():
    x, y = hard_rows("nanoseconds", 600)
    frame = pd.DataFrame({"x": x, "y": y, "k": np.arange(600) % 7})
    fit = fastols.fit("x", "y", data=dd.from_pandas(frame, 20), by="k")
    for k in range(7):
        assert_exact(fit.group(k), x[k::7], y[k::7], tolerance=MANY_FITS)


def test_series_indexes_and_expressions():
    frame = table().set_index(pd.date_range("2024-01-01", periods=300, freq="h", tz="Asia/Tokyo", name="time"))
    lazy, expected = dd.from_pandas(frame, 4), fastols.fit("time", "y", data=frame, by="k", per="day")
    assert_same(fastols.fit("time", "y", data=lazy, by="k", per="day"), expected)
    assert_same(fastols.fit(lazy.index, lazy.y, by=lazy.k, per="day"), expected)
    assert_same(fastols.fit(lazy.index, "y", data=lazy, by=lazy.k + 0, per="day"), expected)
    assert_same(fastols.fit(lazy.x, dd.from_pandas(frame.y, 7)), fastols.fit(frame.x, frame.y))
    assert_same(fastols.fit(lazy[["x"]], lazy.y), fastols.fit(frame.x, frame.y))
    assert_same(fastols.fit(lazy.x, lazy[["y", "z"]], axis=0), fastols.fit(frame.x, frame[["y", "z"]], axis=0))
    wide = ["x", "z", "w"]
    assert_same(fastols.fit([1, 2, 4], lazy[wide], axis=1), fastols.fit([1, 2, 4], frame[wide], axis=1))
    assert fastols.fit(lazy.x, lazy.y).summary() == fastols.fit(frame.x, frame.y).summary()


def test_series_that_do_not_pair_are_refused():
    frame = table()
    lazy = dd.from_pandas(frame, 3)
    with pytest.raises(ValueError, match="different indexes"):
        fastols.fit(lazy.x, frame.y[::-1])
    with pytest.raises(ValueError, match="different indexes"):
        fastols.fit(lazy.x, from_parts([frame.y[100:200], frame.y[:100], frame.y[200:]]))
    with pytest.raises(ValueError, match="lengths differ"):
        fastols.fit(lazy.x, lazy.y.dropna())
    with pytest.raises(ValueError, match="3 and 1 partitions"):
        fastols.fit(lazy.x, from_parts([frame.y]))


@pytest.mark.parametrize("kind", [np.asarray, list, pd.Series, pl.Series, pa.array, np.ma.masked_invalid, da.asarray])
def test_partitions_mixed_with_other_columns(kind):
    frame = table()
    lazy, expected = dd.from_pandas(frame, 4), fastols.fit("x", "y", data=frame, by="k", cov_type="HC1")
    y, keys = kind(frame.y.to_numpy()), kind(frame.k.to_numpy())
    assert_same(fastols.fit("x", y, data=lazy, by=keys, cov_type="HC1"), expected)
    assert_same(fastols.fit(da.from_array(frame.x.to_numpy(), 70), y, by=keys, cov_type="HC1"), expected)


def test_files_that_the_optimizer_joins(tmp_path):
    frame = table().assign(**{f"unused {i}": np.random.default_rng(i).normal(size=300) for i in range(20)})
    dd.from_pandas(frame, 12).to_parquet(tmp_path)
    lazy, expected = dd.read_parquet(tmp_path), fastols.fit("x", "y", data=frame)
    assert_same(fastols.fit("x", "y", data=lazy), expected)
    assert_same(fastols.fit(lazy.x, lazy.y), expected)
    assert_same(fastols.fit("x", frame.y.to_numpy(), data=lazy), expected)
    assert_same(fastols.fit(lazy.x, lazy.y.values), expected)
    assert_same(fastols.fit(lazy.x, dd.from_pandas(frame.y, 12)), expected)


def test_shuffled_and_merged_frames_keep_their_rows_together():
    frame = table()
    left, right = dd.from_pandas(frame[["x", "z"]], 5), dd.from_pandas(frame[["y", "z", "k"]], 4)
    merged, expected = left.merge(right, on="z"), fastols.fit("x", "y", data=frame, by="k")
    assert_same(fastols.fit("x", "y", data=merged, by="k"), expected)
    assert_same(fastols.fit(merged.x, merged.y, by=merged.k), expected)


def test_unknown_chunk_sizes():
    x, y = table().x.to_numpy(), cube().reshape(300, 6)
    kept = x > 0

    def filtered(array, chunks):
        return da.from_array(array, chunks)[da.from_array(kept, chunks[:1])]

    lazy_y, expected = filtered(y, (100, 4)), fastols.fit(x[kept], y[kept], axis=0, cov_type="HAC", lags=2)
    for lazy_x in (filtered(x, (100,)), filtered(x, (110,)), filtered(x, (60,)), x[kept], da.from_array(x[kept], 50)):
        assert_same(fastols.fit(lazy_x, lazy_y, axis=0, cov_type="HAC", lags=2), expected)
    assert np.isnan(lazy_y.shape[0]), "the caller's array was changed"
    assert_same(fastols.fit(np.arange(6), lazy_y, axis=1), fastols.fit(np.arange(6), y[kept], axis=1))
    assert_same(fastols.fit(lazy_y + 1, lazy_y**2, axis=1), fastols.fit(y[kept] + 1, y[kept] ** 2, axis=1))


def test_a_lone_row_does_not_broadcast_over_a_chunk():
    x, y = np.random.default_rng(0).normal(size=(2, 6, 2))
    lazy_x, lazy_y = (da.from_array(a, (c, 2)) for a, c in ((x, (1, 5)), (y, (5, 1))))
    found = fastols.fit(lazy_x[lazy_x[:, 0] < 99], lazy_y[lazy_y[:, 0] < 99], axis=0)
    assert_same(found, fastols.fit(x, y, axis=0))


def test_dicts_columns_and_masks():
    columns = {name: column.to_numpy() for name, column in table().items()}
    lazy = {name: da.from_array(column, 70) for name, column in columns.items()}
    options = {"by": ["k", "text"], "weights": "w"}
    assert_same(
        fastols.fit("x", ("y", "z"), data=lazy, **options), fastols.fit("x", ["y", "z"], data=columns, **options)
    )
    x, y, k = columns["x"], np.ma.masked_greater(columns["y"], 2), columns["k"]
    found = fastols.fit(lazy["x"][:, None], da.from_array(y, 110), by=lazy["k"][:, None])
    assert_same(found, fastols.fit(x, y, by=k))
    assert found.summary() == fastols.fit(x, y, by=k).summary(), "names of tasks must not show"


@pytest.mark.parametrize("chunks", [{"time": 7}, {"lat": 2, "lon": 4}, {"time": 15, "lat": 2, "lon": 4}])
@pytest.mark.parametrize("by", [None, "time.month"])
def test_xarray(chunks, by):
    coordinates = {"time": pd.date_range("2020-01-01", periods=40, freq="2D"), "lat": range(5), "lon": range(9)}
    eager = xr.DataArray(cube(), coordinates, name="heat").transpose("lat", "time", "lon")
    lazy, options = eager.chunk(chunks), {"axis": "time", "per": "year", "by": by}
    expected = fastols.fit("time", eager, **options)
    for found in (
        fastols.fit(lazy.time, lazy, **options),
        fastols.fit("time", "heat", data=lazy.to_dataset(), **options),
    ):
        assert isinstance(found.slope.data, np.ndarray)
        xr.testing.assert_allclose(found.to_xarray(), expected.to_xarray(), rtol=1e-10)


def test_thin_chunks_are_joined_before_their_states_outweigh_them(monkeypatch):
    x, y = np.arange(40), cube()
    monkeypatch.setattr(dask_grid, "_HEAVY_STATES", 0)
    monkeypatch.setattr(dask_grid, "_THICK", 16)
    source = open_source(Request(x, da.from_array(y, (1, 5, 9)), axis=0))
    source.graph(Options())
    assert source._grid.sizes[0] == (16, 16, 8)
    assert_same(fastols.fit(x, da.from_array(y, (1, 5, 9)), axis=0), fastols.fit(x, y, axis=0))


@pytest.mark.parametrize("cov_type, lags", COVARIANCES)
def test_robust_errors(cov_type, lags):
    frame, options = table(), {"cov_type": cov_type, "lags": lags}
    lazy = from_parts([frame[:0], *(frame[i : i + 3] for i in range(0, 30, 3)), frame[:0], frame[30:]])
    for more in ({"y": "y"}, {"y": ["y", "z"], "by": "text", "weights": "w"}):
        assert_same(fastols.fit("x", data=lazy, **more, **options), fastols.fit("x", data=frame, **more, **options))
    x, y = np.arange(40), cube()
    for by in (None, x % 2):
        found = fastols.fit(x, da.from_array(y, (9, 2, 4)), axis=0, by=by, **options)
        assert_same(found, fastols.fit(x, y, axis=0, by=by, **options))


@pytest.mark.parametrize("dtype", [str, object, "category", pd.CategoricalDtype(["old", "new"])])
def test_a_partition_may_hold_one_level_of_x(dtype):
    frame = table().assign(x=np.repeat(["old", "new", "old"], 100))
    lazy, frame = dd.from_pandas(frame, 6).astype({"x": dtype}), frame.astype({"x": dtype})
    assert_same(fastols.fit("x", "y", data=lazy, cov_type="HC2"), fastols.fit("x", "y", data=frame, cov_type="HC2"))


def test_accumulators_take_dask_input():
    frame = table()
    total = fastols.Accumulator().update("x", "y", data=dd.from_pandas(frame[:200], 3), by="k")
    total.update("x", "y", data=frame[200:], by="k")
    assert_same(total.fit(), fastols.fit("x", "y", data=frame, by="k"))


def test_no_rows_at_all():
    empty = from_parts([table()[:0]] * 3)
    assert len(fastols.fit("x", "y", data=empty, by="text")) == 0
    assert fastols.fit(np.arange(4), da.zeros((4, 0), chunks=2), axis=0).slope.shape == (0,)
    with pytest.raises(ValueError, match="too few rows"):
        fastols.fit("x", "y", data=empty)


def test_errors_name_the_first_row_of_the_whole():
    frame = table().fillna({"y": 0})
    frame.loc[[170, 290], "y"], frame.loc[[201, 250], "w"], frame.loc[222, "z"] = np.nan, -1, np.inf
    lazy = dd.from_pandas(frame, 20)
    with pytest.raises(ValueError, match="row 170 has a missing value"):
        fastols.fit("x", "y", data=lazy, nan_policy="raise")
    with pytest.raises(ValueError, match="negative, but row 201"):
        fastols.fit("x", "y", data=lazy, weights="w", by="k")
    with pytest.raises(ValueError, match="row 222 has an infinite"):
        fastols.fit("x", "z", data=lazy)
    y = np.ones((6, 20, 5))
    y[4, 13, 3] = y[0, 15, 0] = np.nan
    with pytest.raises(ValueError, match=r"row 13, at index \(4, 13, 3\)"):
        fastols.fit(np.arange(20), da.from_array(y, 3), axis=1, nan_policy="raise")


def test_a_single_series_names_its_row_as_in_memory():
    y = np.array([[[1.0]], [[2]], [[np.nan]]])
    for values in (y, da.from_array(y, 2)):
        with pytest.raises(ValueError, match="^row 2 has a missing"):
            fastols.fit(np.arange(3), values, axis=0, nan_policy="raise")


def test_wrong_types_are_named():
    lazy = dd.from_pandas(table(), 2)
    with pytest.raises(TypeError, match="y 'text' must hold numbers"):
        fastols.fit("x", ["y", "text"], data=lazy)
    with pytest.raises(ValueError, match="3 levels"):
        fastols.fit("text", "y", data=lazy)
    with pytest.raises(ValueError, match="needs an x of dates"):
        fastols.fit("x", "y", data=lazy, per="day")


def test_bad_calls_fail_before_anything_is_computed():
    lazy, ones = dd.from_pandas(table(), 2), da.ones(10, chunks=4)
    calls = [
        (ValueError, "no column 'txet' .did you mean 'text'", lambda: fastols.fit("x", "y", data=lazy, by="txet")),
        (ValueError, "more than one column", lambda: fastols.fit("x", "y", data=lazy.rename(columns={"z": "y"}))),
        (ValueError, "x=None", lambda: fastols.fit(None, ones)),
        (ValueError, "x has 9 rows, y has 10 rows", lambda: fastols.fit(np.arange(9), ones)),
        (ValueError, "one key for each of the 10 rows", lambda: fastols.fit(ones, ones, by=ones[1:])),
        (
            ValueError,
            r"\(unknown, 2\), but one fit takes",
            lambda: fastols.fit(lazy.y, lazy[["x", "z"]].to_dask_array()),
        ),
        (TypeError, "found a Scalar", lambda: fastols.fit(lazy.x, lazy.y.sum())),
        (TypeError, "found a GroupBy", lambda: fastols.fit("x", "y", data=lazy.groupby("k"))),
    ]
    for error, message, call in calls:
        with nothing_computed(), pytest.raises(error, match=message):
            call()


@pytest.mark.parametrize("name", ["x", "y", "by", "weights"])
def test_a_bare_delayed_is_named(name):
    columns = dict.fromkeys(["x", "y", "by", "weights"], np.arange(4)) | {name: dask.delayed(np.arange)(4)}
    for options in (columns, {**{key: key for key in columns}, "data": columns}):
        with nothing_computed(), pytest.raises(TypeError, match=f"{name} is a dask.delayed.*from_delayed"):
            fastols.fit(**options)
    with nothing_computed(), pytest.raises(TypeError, match="data is a dask.delayed"):
        fastols.fit("x", "y", data=dask.delayed(table)())


def test_chunks_on_a_gpu_are_named():
    on_gpu = type("OnGpu", (np.ndarray,), {"__cuda_array_interface__": {}})
    with pytest.raises(TypeError, match="Dask chunks are on a GPU"):
        fastols.fit(np.arange(4), da.ones(4, chunks=2).map_blocks(lambda block: block.view(on_gpu)))


def test_a_lazy_coordinate_is_read_once_and_chunk_by_chunk():
    values, hours, reads = cube(), np.arange(40.0) ** 1.5, []

    def read(block):
        reads.append(len(block))
        return block

    lazy = da.from_array(hours, 10).map_blocks(read, meta=hours[:0])
    heat = xr.DataArray(da.from_array(values, 10), {"hour": ("time", lazy)}, ("time", "row", "column"))
    with nothing_computed():
        open_source(Request("hour", heat, axis="time")).graph(Options())
    found = fastols.fit("hour", heat, axis="time").slope
    assert reads == [10] * 4
    assert "hour" not in found.coords
    np.testing.assert_allclose(found, fastols.fit(hours, values, axis=0).slope, 1e-10)


def counted_requests():
    """Requests for ten chunks, and how often each was read."""
    frame, reads = table(), collections.Counter()

    def read(i):
        reads[i] += 1
        return frame[30 * i : 30 * i + 30]

    lazy = dd.from_map(read, range(10), meta=frame[:0], enforce_metadata=False, label=uuid.uuid4().hex)
    blocks = [da.from_delayed(dask.delayed(read)(i)[["x", "y"]].to_numpy(), (30, 2), float) for i in range(10)]
    array, positive = da.concatenate(blocks), lazy[lazy.x > 0]
    labelled = xr.Dataset({"t": ("row", array[:, 0]), "both": (("row", "column"), array)})
    kept = array[array[:, 0] > 0]
    return reads, {
        "frame": Request("x", "y", lazy, by="k", weights="w"),
        "series": Request(positive.x, positive.y * 2, by=positive.k),
        "arrays": Request(array[:, 0], array[:, 1]),
        "unknown sizes": Request(kept[:, 0], kept[:, 1]),
        "xarray": Request("t", "both", labelled, axis="row"),
    }


@pytest.mark.parametrize("kind", counted_requests()[1])
def test_the_graph_is_lazy_and_reads_each_partition_once(kind):
    reads, requests = counted_requests()
    with nothing_computed():
        open_source(requests[kind]).graph(Options())
    assert not reads
    x, y, data, by, axis, weights, *_ = requests[kind]
    fastols.fit(x, y, data=data, by=by, axis=axis, weights=weights)
    assert reads == dict.fromkeys(range(10), 1)


def test_only_the_columns_in_use_are_read():
    frame, asked = table(), set()

    def read(i, columns=None):
        asked.update(columns or frame.columns)
        return frame[columns or frame.columns]

    fastols.fit("x", "y", data=dd.from_map(read, range(3), meta=frame[:0], enforce_metadata=False), by="k")
    assert asked == {"x", "y", "k"}


def test_annotations_survive_when_fusion_is_off():
    with dask.config.set({"optimization.fuse.active": False}):
        with dask.annotate(retries=3):
            x = da.arange(20, chunks=5) ** 2
        (root,) = open_source(Request(x, x + 1)).graph(Options())
        assert {"retries": 3} in [layer.annotations for layer in root.dask.layers.values()]
        assert fastols.fit(x, x + 1).intercept == pytest.approx(1)
