"""Parquet and Arrow files, and streams."""

import decimal
import signal
import threading

import duckdb
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.csv
import pyarrow.dataset
import pyarrow.parquet as pq
import pytest

import fastols
from fastols._columns.options import Options
from fastols._columns.request import Request
from fastols._math.state import N
from fastols._sources.files import feed, parquet
from fastols._sources.streams import batches, gathering, pipeline, source
from tests.reference import MANY_FITS, assert_exact

pytestmark = pytest.mark.usefixtures("small_batches")


@pytest.fixture
def small_batches(monkeypatch):
    monkeypatch.setattr(parquet, "_PEEKED_ROWS", 16)
    monkeypatch.setattr(batches, "BATCH_CELLS", 120)


def make_table(n=700, seed=0):
    rng = np.random.default_rng(seed)
    x = 1e9 + rng.normal(size=n)
    y = pa.array(3 * x + rng.normal(size=n), mask=rng.random(n) < 0.05)
    return pa.table({"other": ["?"] * n, "x": x, "y": y, "w": rng.random(n), "k": rng.choice(list("dbca"), n)})


def written(writer, name, **options):
    def write(table, folder):
        writer(table, str(folder / name), **options)
        return folder / name

    return write


def write_ipc(table, path, new=pa.ipc.new_file, **options):
    with new(path, table.schema, options=pa.ipc.IpcWriteOptions(**options)) as writer:
        writer.write_table(table, 90)


def shards(table, folder):
    for i, first in enumerate(range(0, len(table), 60)):
        pq.write_table(table[first : first + 60], folder / f"part-{i}.parquet")
    return str(folder / "part-*.parquet")


def relation(table, folder):
    return duckdb.connect().from_arrow(table.append_column("i", [np.arange(len(table))])).order("i")


REREADABLE = {
    "small row groups": written(pq.write_table, "a.parquet", row_group_size=13),
    "one large row group": written(pq.write_table, "a.parquet.gzip", compression="gzip"),
    "Polars Parquet": written(lambda table, path: pl.from_arrow(table).write_parquet(path), "a.parquet"),
    "Arrow file": written(write_ipc, "a.feather", compression="zstd"),
    "Polars Arrow file": written(lambda table, path: pl.from_arrow(table).write_ipc(path), "a.arrow"),
    "Arrow stream file": written(write_ipc, "a.arrows", new=pa.ipc.new_stream),
    "CSV": written(pyarrow.csv.write_csv, "a.csv"),
    "glob": shards,
    "LazyFrame": lambda table, folder: pl.from_arrow(table).lazy(),
    "relation": relation,
    "Dataset": lambda table, folder: pyarrow.dataset.dataset(written(pq.write_table, "a.pq")(table, folder)),
}
SOURCES = REREADABLE | {"stream": lambda table, folder: table.to_reader(7)}


@pytest.mark.parametrize("kind", SOURCES)
def test_groups_are_exact_and_bits_ignore_threads(kind, tmp_path):
    table = make_table()
    fits = [
        fastols.fit("x", "y", data=SOURCES[kind](table, tmp_path), by="k", weights="w", threads=t) for t in (1, 3, 16)
    ]
    assert fits[0].keys.tolist() == list("abcd")
    assert fits[0].n_omitted == table["y"].null_count
    for key, rows in table.to_pandas().groupby("k"):
        assert_exact(fits[0].group(key), rows.x, rows.y, rows.w, tolerance=MANY_FITS)
    assert fits[0].slope.tobytes() == fits[1].slope.tobytes() == fits[2].slope.tobytes()


@pytest.mark.parametrize("kind", REREADABLE)
@pytest.mark.parametrize("options", [{"cov_type": "HC3"}, {"cov_type": "HAC", "lags": 3, "by": "k"}])
def test_robust_errors_read_twice_in_order(kind, options, tmp_path):
    table = make_table()
    found = fastols.fit("w", ["y", "x"], data=SOURCES[kind](table, tmp_path), **options)
    np.testing.assert_allclose(
        found.slope_stderr, fastols.fit("w", ["y", "x"], data=table, **options).slope_stderr, 1e-9
    )


@pytest.mark.parametrize("kind", sorted(SOURCES.keys() - {"glob", "CSV"}))
def test_no_rows(kind, tmp_path):
    empty = make_table()[:0]
    assert len(fastols.fit("x", "y", data=SOURCES[kind](empty, tmp_path), by="k")) == 0
    with pytest.raises(ValueError, match="too few rows"):
        fastols.fit("x", "y", data=SOURCES[kind](empty, tmp_path))


@pytest.mark.parametrize("kind", SOURCES)
def test_unknown_column(kind, tmp_path):
    with pytest.raises(ValueError, match=r"no column 'others' \(did you mean 'other'"):
        fastols.fit("x", "others", data=SOURCES[kind](make_table(), tmp_path))


def test_files_may_differ(tmp_path):
    x, y, keys = [1, 2, 4, 5.5, 7, 8.25, 9, 11], [2, 1, 5, 4, 9, 7, 12, 10], list("babacbac")
    parts = [
        pa.table({"x": pa.array(x[:3], pa.int16()), "y": y[:3], "k": pa.array(keys[:3]).dictionary_encode()}),
        pa.table({"k": pa.array([], pa.int64()), "y": pa.nulls(0), "x": pa.array([], pa.float32())}),
        pa.table({"k": keys[3:6], "y": [decimal.Decimal(v) for v in y[3:6]], "x": pa.array(x[3:6], pa.float32())}),
    ]
    paths = [written(pq.write_table, f"{i}.parquet")(part, tmp_path) for i, part in enumerate(parts)]
    paths.append(written(pyarrow.csv.write_csv, "3.csv")(pa.table({"y": y[6:], "x": x[6:], "k": keys[6:]}), tmp_path))
    fit, whole = fastols.fit("x", "y", data=paths, by="k"), fastols.fit(x, y, by=keys)
    assert fit.keys.tolist() == list("abc")
    np.testing.assert_allclose(fit.slope, whole.slope, 1e-13)
    assert_exact(fastols.Accumulator().update("x", "y", data=paths).fit(), x, y, tolerance=MANY_FITS)


def test_times_as_spark_writes_them(tmp_path):
    days = np.array(["0001-01-01", "2024-01-01", "9999-12-31"], "M8[D]")
    table = pa.table({"x": days.astype("M8[us]"), "y": days.astype(int)})
    pq.write_table(table, tmp_path / "a.parquet", use_deprecated_int96_timestamps=True, store_schema=False)
    assert fastols.fit("x", "y", data=tmp_path / "a.parquet", per="day").slope == pytest.approx(1)


@pytest.mark.parametrize("registered", [True, False])
def test_periods_are_their_first_instants(registered):
    table = pa.Table.from_pandas(
        pd.DataFrame({"x": pd.PeriodIndex(["2024-01", None, "2024-02"], freq="M"), "y": [0, 5, 31]})
    )
    if not registered:
        metadata = {"ARROW:extension:name": "pandas.period", "ARROW:extension:metadata": '{"freq": "M"}'}
        table = table.set_column(0, pa.field("x", pa.int64(), metadata=metadata), table["x"].cast("int64"))
    assert fastols.fit("x", "y", data=table.to_reader(), per="day").slope == pytest.approx(1)


def test_types_of_a_relation():
    query = "SELECT ['high', 'low'][i % 2 + 1]::ENUM('low', 'high') AS k, to_days(i::INT) AS d, i FROM range(4) t(i)"
    rows = duckdb.connect().sql(query)
    assert fastols.fit("i", "i", data=rows, by="k").keys.tolist() == ["low", "high"]
    with pytest.raises(TypeError, match="'d' is an INTERVAL"):
        fastols.fit("d", "i", data=rows)


def test_coded_numbers_are_numbers():
    coded = pa.array([1.0, 2.0, 4.0, 1.0]).dictionary_encode()
    assert fastols.fit("x", "y", data=pa.table({"x": coded, "y": coded}).to_reader()).slope == pytest.approx(1)


def _categories(values):
    frame = {"k": values, "y": [float(value == "low") + i % 3 / 10 for i, value in enumerate(values)]}
    order = ["low", "high"]
    return {
        "text": (pa.table(frame), sorted(order)),
        "dictionary": (pa.table({**frame, "k": pa.array(values).dictionary_encode()}), sorted(order)),
        "Polars Categorical": (pl.DataFrame(frame).cast({"k": pl.Categorical}), sorted(order)),
        "Polars Enum": (pl.DataFrame(frame).cast({"k": pl.Enum(order)}), order),
        "pandas": (pa.Table.from_pandas(pd.DataFrame(frame).astype({"k": pd.CategoricalDtype(order)})), order),
    }


@pytest.mark.parametrize("kind", _categories(["low"]))
@pytest.mark.parametrize("first", ["low", "high"])
@pytest.mark.parametrize("rows", [10, 300])
def test_only_declared_categories_keep_their_order(kind, first, rows, tmp_path):
    frame, order = _categories([first] * rows + ["low", "high"] * 4)[kind]
    if isinstance(frame, pl.DataFrame):
        frame.write_parquet(tmp_path / "a.parquet")
        frame.write_ipc(tmp_path / "a.arrow")
    else:
        pq.write_table(frame, tmp_path / "a.parquet")
        write_ipc(frame, str(tmp_path / "a.arrow"))
    for data in [*tmp_path.iterdir(), *([frame.lazy()] if isinstance(frame, pl.DataFrame) else [])]:
        assert fastols.fit("y", "y", data=data, by="k").keys.tolist() == order, data
        fit = fastols.fit("k", "y", data=data)
        assert (list(fit.levels), fit.slope > 0) == (order, order[1] == "low"), data


@pytest.mark.parametrize("kind", ["small row groups", "one large row group", "Arrow file", "stream", "CSV"])
@pytest.mark.parametrize(("value", "options"), [(np.inf, {}), (None, {"nan_policy": "raise"}), (-1.0, {})])
def test_a_bad_row_is_named(kind, value, options, tmp_path):
    table = pa.table({"x": np.arange(500.0), "y": np.arange(500.0), "w": [1.0] * 321 + [value] * 179})
    data = SOURCES[kind](table, tmp_path)
    with pytest.raises(ValueError) as error:
        fastols.fit("x", "y", data=data, weights="w", **options)
    place = {"stream": "row 321 of the Arrow stream", "CSV": f"line 323 of {data}"}.get(kind, f"row 321 of {data}")
    assert place in str(error.value)


@pytest.mark.parametrize("kind", ["small row groups", "Arrow file", "Arrow stream file"])
@pytest.mark.parametrize("kept", [0, 0.6])
def test_a_damaged_file_is_named_and_nothing_is_added(kind, kept, tmp_path):
    good, bad = written(pq.write_table, "good.parquet")(make_table(), tmp_path), SOURCES[kind](make_table(), tmp_path)
    bad.write_bytes(bad.read_bytes()[: int(kept * bad.stat().st_size)])
    accumulator = fastols.Accumulator()
    with pytest.raises(ValueError, match=f"{bad.name} is damaged"):
        accumulator.update("x", "y", data=[good, bad])
    assert accumulator.n == 0


def test_files_that_cannot_merge_are_named(tmp_path):
    pq.write_table(pa.table({"x": [1, 2], "y": [1, 2]}), tmp_path / "a.parquet")
    pq.write_table(pa.table({"x": np.array([1, 2], "M8[s]"), "y": [1, 2]}), tmp_path / "b.parquet")
    with pytest.raises(ValueError, match="b.parquet: cannot merge an x of numbers with an x of dates"):
        fastols.fit("x", "y", data=tmp_path / "*.parquet")


@pytest.mark.parametrize(
    ("x", "data", "error", "words"),
    [
        ("x", "absent.parquet", FileNotFoundError, "absent.parquet"),
        ("x", "absent-*.csv", FileNotFoundError, "No file matches"),
        ("x", [], ValueError, "list of files is empty"),
        ("x", 3, TypeError, "found int"),
        ("x", [{"x": 1}], TypeError, "found list"),
        ("x", np.zeros((3, 2)), TypeError, "found ndarray"),
        ("x", pl.Series([1]), TypeError, "found Series"),
        (None, pl.LazyFrame({"y": [1]}), ValueError, "x=None"),
        ([1, 2], pl.LazyFrame({"y": [1, 2]}), TypeError, "column names"),
    ],
)
def test_refusals(x, data, error, words):
    with pytest.raises(error, match=words):
        fastols.fit(x, "y", data=data)


def test_robust_errors_refuse_what_they_cannot_trust():
    reader, database = make_table().to_reader(), duckdb.connect()
    with pytest.raises(ValueError, match="twice"):
        fastols.fit("x", "y", data=reader, cov_type="HC1")
    assert len(reader.read_all()) == 700
    with pytest.raises(ValueError, match="ORDER BY"):
        fastols.fit("x", "y", data=database.from_arrow(make_table()), cov_type="AR1")
    lengths = iter([50, 40])
    changing = pl.defer(lambda: pl.from_arrow(make_table(next(lengths))), schema=pl.from_arrow(make_table()).schema)
    with pytest.raises(ValueError, match="found 50 and then 40"):
        fastols.fit("x", "y", data=changing, cov_type="HC1")


@pytest.mark.parametrize("interruption", [KeyboardInterrupt(), RuntimeError(), RuntimeError("Query interrupted")])
def test_a_stream_is_pulled_by_the_caller_and_its_errors_pass(interruption):
    table, pullers = make_table(), set()

    def pieces():
        for piece in table.to_batches(50):
            pullers.add(threading.current_thread())
            yield piece
        raise interruption

    with pytest.raises(KeyboardInterrupt if interruption.args else type(interruption)):
        fastols.fit("x", "y", data=pa.RecordBatchReader.from_batches(table.schema, pieces()), threads=4)
    assert pullers == {threading.current_thread()}


@pytest.mark.parametrize(
    "rows", ["sum(hash(i) % 7) AS y FROM {} GROUP BY 1", "i AS y FROM {} WHERE i < 3e6 OR hash(i) = 1"]
)
def test_ctrl_c_stops_a_query_that_would_run_for_days(rows, monkeypatch):
    monkeypatch.setattr(batches, "BATCH_CELLS", 1 << 20)
    database = duckdb.connect()
    endless = database.sql("SELECT i % 1000 AS x, " + rows.format("range(100_000_000_000_000) AS t(i)"))
    threading.Timer(0.5, signal.raise_signal, [signal.SIGINT]).start()
    rescued = []
    rescue = threading.Timer(30, lambda: (rescued.append(True), database.interrupt()))
    rescue.start()
    with pytest.raises(KeyboardInterrupt):
        fastols.fit("x", "y", data=endless)
    rescue.cancel()
    assert not rescued
    assert database.sql("SELECT 1").fetchall() == [(1,)]


def test_dictionaries_of_string_views():
    pieces = [pl.Series(keys, dtype=pl.Categorical) for keys in (["b", "a", None], ["c", "a", "b"])]
    keys = pa.chunked_array([piece.to_arrow(compat_level=pl.CompatLevel.newest()) for piece in pieces])
    assert keys.type.value_type == pa.string_view()
    fit = fastols.fit(range(6), [0, 0, 0, 0, 6, 5], by=keys)
    assert (fit.keys.tolist(), fit.slope[:2].tolist()) == (["a", "b", "c", None], [2, 1])


def test_wide_pieces_end_a_batch_early(monkeypatch):
    monkeypatch.setattr(batches, "MOST_HELD_BYTES", 10_000)
    table = make_table(20)
    pieces = [piece.take([0, 1]) for piece in table.to_batches(2)]
    found = list(batches.rebatched(pieces, table.schema, ["x"], 1000, steady=True))
    assert [(first, len(part)) for first, part in found] == [(0, 6), (6, 6), (12, 6), (18, 2)]


def test_odd_column_names():
    frame = pl.DataFrame({'a "b"; --': [1, 2, 4], "^.*$": [2, 4, 8], "*": [1, 1, 1]})
    for data in (frame.lazy(), duckdb.connect().from_arrow(frame.to_arrow())):
        assert fastols.fit('a "b"; --', "^.*$", data=data).slope == pytest.approx(2)


def test_results_answer_in_a_fitting_library(tmp_path):
    for kind, frame in [("glob", pd.DataFrame), ("LazyFrame", pl.DataFrame), ("stream", pa.Table)]:
        assert isinstance(fastols.fit("x", "y", data=SOURCES[kind](make_table(), tmp_path), by="k").to_frame(), frame)


@pytest.mark.parametrize(("kind", "words"), [("glob", "100%"), ("CSV", "100%"), ("stream", "700 rows")])
def test_progress(kind, words, tmp_path, capsys):
    fastols.fit("x", "y", data=SOURCES[kind](make_table(), tmp_path))
    assert capsys.readouterr() == ("", "")
    fastols.fit("x", "y", data=SOURCES[kind](make_table(), tmp_path), progress=True)
    assert words in capsys.readouterr().err


@pytest.mark.parametrize("kind", ["small row groups", "one large row group", "Arrow file"])
def test_an_index_that_pandas_stored_as_a_range(kind, tmp_path):
    frame = pd.DataFrame({"y": np.arange(500.0) ** 2}, pd.RangeIndex(3000, 2000, -2, name="year"))
    table = pa.Table.from_pandas(frame)
    assert_exact(
        fastols.fit("year", "y", data=SOURCES[kind](table, tmp_path)), frame.index, frame.y, tolerance=MANY_FITS
    )
    with pytest.raises(ValueError, match="has 500 rows, but the file has 400"):
        fastols.fit("year", "y", data=SOURCES[kind](table[100:], tmp_path))


def test_128_bit_integers_matter_only_where_they_are_used(tmp_path):
    frame = pl.DataFrame({"wide": [1, 2, 4], "lists": [[1], [], [2]], "x": [0, 1000, 3000], "y": [0, 2, 6]})
    types = {"wide": pl.Int128, "lists": pl.List(pl.Int128), "x": pl.Duration("ms")}
    frame.cast(types).write_parquet(tmp_path / "a.parquet")
    assert fastols.fit("x", "y", data=tmp_path / "a.parquet").slope == pytest.approx(2)
    with pytest.raises(TypeError, match="'wide' holds 128-bit integers"):
        fastols.fit("wide", "y", data=tmp_path / "a.parquet")


@pytest.mark.parametrize(("last", "keys"), [(b"west", ["east", "west"]), (b"\xff", [b"east", b"\xff"])])
def test_binary_keys_are_text_if_all_can_be(last, keys, tmp_path):
    table = pa.table({"x": range(203), "y": range(203), "k": [b"east"] * 200 + [last] * 3})
    fit = fastols.fit("x", "y", data=SOURCES["small row groups"](table, tmp_path), by="k", cov_type="HC0")
    assert (fit.keys.tolist(), fit.n.tolist()) == (keys, [200, 3])


@pytest.mark.parametrize("options", [{}, {"by": "k", "weights": "w", "cov_type": "HAC", "lags": 2}])
def test_many_columns_are_read_in_passes(options, tmp_path, monkeypatch):
    monkeypatch.setattr(feed, "_SERIES_PER_PASS", 2)
    table, names = make_table(), list("abcde")
    for shift, name in enumerate(names):
        table = table.append_column(name, [np.roll(table["y"].to_numpy(), shift)])
    found = fastols.fit("x", names, data=SOURCES["one large row group"](table, tmp_path), **options)
    expected = fastols.fit("x", names, data=table.to_pandas(), **options)
    pd.testing.assert_frame_equal(found.to_frame(), expected.to_frame(), rtol=1e-5)


@pytest.mark.parametrize("kind", ["small row groups", "CSV", "stream"])
def test_rows_with_many_keys_are_gathered(kind, tmp_path, monkeypatch):
    monkeypatch.setattr(gathering, "SAMPLE_ROWS", 2)
    monkeypatch.setattr(gathering, "MOST_BYTES", 5000)
    rows = np.arange(600)
    table = pa.table({"x": rows, "y": rows * (rows % 100), "w": 1.0 - 2 * (rows == 432), "k": rows % 100})
    fits = [fastols.fit("x", "y", data=SOURCES[kind](table, tmp_path), by="k", threads=t) for t in (1, 3)]
    np.testing.assert_allclose(fits[0].slope, np.arange(100), atol=1e-12)
    assert fits[0].slope.tobytes() == fits[1].slope.tobytes()
    with pytest.raises(ValueError, match="line 434 of" if kind == "CSV" else "row 432 of"):
        fastols.fit("x", "y", data=SOURCES[kind](table, tmp_path), by="k", weights="w")


def test_small_files_are_bundled_and_still_named(tmp_path, monkeypatch):
    monkeypatch.setattr(batches, "BATCH_CELLS", 1 << 20)
    for i in range(12):
        table = pa.table({"x": [i, i + 0.5], "y": [1.0, None if i in (3, 8) else 2.0]})
        (pq.write_table if i < 6 else pyarrow.csv.write_csv)(table, tmp_path / f"{i}.{'pq' if i < 6 else 'csv'}")
    assert fastols.fit("x", "y", data=tmp_path).n == 22
    for pattern, place in [("*.pq", "row 1 of .*3.pq"), ("*.csv", "line 3 of .*8.csv")]:
        with pytest.raises(ValueError, match=place):
            fastols.fit("x", "y", data=tmp_path / pattern, nan_policy="raise")


def test_every_thread_decodes_while_memory_allows():
    together = threading.Barrier(12, timeout=60)
    tasks = (batches.Batch(list, 1 << 20) for _ in range(24))
    arrivals = [arrival for _, arrival in pipeline.in_order(lambda batch, threads: together.wait(), tasks, 12)]
    assert sorted(arrivals) == sorted([*range(12)] * 2)


def test_a_small_file_of_many_rows_is_not_read_whole(tmp_path, monkeypatch):
    monkeypatch.setattr(batches, "BATCH_CELLS", 30_000)
    table = pa.table({"x": np.arange(100_000) // 50_000, "y": np.arange(100_000) // 50_000 * 3})
    for name, rows in [("a.parquet", 2), ("b.parquet", 100_000)]:
        pq.write_table(table[:rows], tmp_path / name)
    rows = source.StreamSource(Request("x", "y", tmp_path))
    assert rows.reduce(Options(), 2).states[N] == 100_002
    assert rows.fold(lambda chunk, region, threads: len(chunk.data["x"]), max, 2) < 20_000
