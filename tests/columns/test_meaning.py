"""What a column means survives the way in, and a refusal's advice works."""

import cftime
import dask.array as da
import dask.dataframe as dd
import duckdb
import narwhals
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import xarray as xr
from pytest import approx

import fastols
from fastols._columns.libraries import is_on_gpu
from fastols._columns.spelling import spelt_by

Y = [1.0, 2, 9, 10]
MASKED = np.ma.masked_equal([1.0, -9999, 3, 4], -9999)


def test_a_partition_column_read_back(tmp_path):
    pd.DataFrame({"year": [2020, 2020, 2024, 2024], "y": Y}).to_parquet(tmp_path / "f", partition_cols=["year"])
    assert fastols.fit("year", "y", data=pq.read_table(tmp_path / "f")).slope == 2
    frame = pd.read_parquet(tmp_path / "f")
    with pytest.raises(ValueError, match=r"x\.astype\(float\)"):
        fastols.fit("year", "y", data=frame)
    assert fastols.fit(frame.year.astype(float), frame.y).slope == 2


@pytest.mark.parametrize(
    "column, conversion",
    [
        (pl.Series(["2", "2", "4", "4"], dtype=pl.Enum(["2", "4"])), "x.cast(pl.String).cast(pl.Float64)"),
        (pl.Series(["2024-01-01", "2024-01-02", "2024-01-03", "2024-01-05"]), "x.cast(pl.String).str.to_datetime()"),
        (pd.Series(pd.date_range("2024", periods=2).repeat(2), dtype="category"), "pd.to_datetime(x.astype(str))"),
        (pa.array(["2", "2", "4", "4"]).dictionary_encode(), 'x.cast("double")'),
        (pa.array(["2024-01-01"] * 2 + ["2024-01-05"] * 2).dictionary_encode(), 'x.cast("timestamp[us]")'),
        (pd.Series(["1.5", "2", "n/a", "7"]), 'pd.to_numeric(x.astype(str), errors="coerce")'),
    ],
)
def test_the_conversion_that_is_advised_works(column, conversion):
    with pytest.raises(ValueError) as refusal:
        fastols.fit(column, Y)
    assert conversion in str(refusal.value) and "by=" not in str(refusal.value)
    assert fastols.fit(eval(conversion, {"x": column, "pl": pl, "pd": pd}), Y).slope > 0


@pytest.mark.parametrize(
    "levels",
    [["0", "1"], [0, 1], ["2", "control"], ["June", "May"], ["1a", "1b"], ["0-9", "10-19"], ["octane87", "octane91"]],
)
def test_levels_that_are_no_quantities(levels):
    x = pd.Categorical(np.repeat(levels, 2))
    assert fastols.fit(x, Y).slope == 8
    assert fastols.Accumulator().update(list(x[:2]), Y[:2]).update(list(x[2:]), Y[2:]).fit().slope == 8


def test_levels_that_turn_out_to_be_numbers():
    with pytest.raises(ValueError, match="numbers as text"):
        fastols.Accumulator().update(["2020"], [1]).update(["2024"], [2])


@pytest.mark.parametrize(
    "text",
    ["2024-01", "2024Q1", "31/01/2024", "3 Mar 2025", "Mar 3, 2025", "Jan-24", "2024-01-31 12:00:01+01:00"]
    + ["Mon, 01 Jan 2024", "March 1st, 2024", "1 Sept. 2024", "01/Jan/2024:10:00:00", "May, 2024", "2024-01-31Z"],
)
def test_spellings_of_dates(text):
    assert spelt_by(text) == "dates"


@pytest.mark.parametrize(
    "y",
    [
        da.from_array(MASKED, 2),
        xr.DataArray(da.from_array(MASKED, 2)),
        narwhals.from_native(pl.Series(MASKED.tolist()), series_only=True),
    ],
    ids=type,
)
def test_masks_within_wrappers(y):
    assert fastols.fit(range(4), y).slope == approx(1)
    assert fastols.linregress(range(4), y, nan_policy="omit").slope == approx(1)
    assert fastols.rolling(range(4), y, 4, min_periods=3).slope[-1] == approx(1)
    assert np.isnan(np.asarray(fastols.fit([0, 1], [1, 2]).residuals(range(4), y))[1])
    assert np.isnan(np.asarray(fastols.fit([0, 1], [1, 2]).crossing(y))[1])


def test_masked_rows_in_a_list():
    assert fastols.fit(range(4), [np.arange(4.0), MASKED], axis=1).slope == approx([1, 1])


def test_masked_keys_in_a_list():
    assert fastols.fit(range(4), Y, by=list(np.ma.masked_equal([9, 9, 0, 0], 9))).keys.tolist() == [0, None]


def test_any_byte_but_zero_is_true():
    flags = np.array([0, 255, 0, 2], np.uint8).view(bool)
    assert fastols.fit(flags, Y).slope == 1
    assert fastols.fit(range(4), flags).mean_y == 0.5
    assert fastols.fit(range(4), np.ma.MaskedArray(Y, flags)).n == 2
    assert fastols.fit(range(4), Y, by=flags).n.tolist() == [2, 2]
    assert fastols.fit(range(4), Y, by=np.ma.MaskedArray([1, 1, 1, 1], flags)).n.tolist() == [2, 2]


@pytest.mark.parametrize("kind", ["DATE", "TIMESTAMP", "TIMESTAMPTZ", "TIMESTAMP_S", "TIMESTAMP_NS"])
@pytest.mark.parametrize("sign", ["", "-"])
def test_an_infinite_date(kind, sign):
    rows = f"('2024-01-01', 1), ('2024-01-02', 2), ('{sign}infinity', 3)"
    relation = duckdb.connect().sql(f"SELECT t::{kind} AS x, y FROM (VALUES {rows}) AS v(t, y)")
    # Outside DuckDB, the largest count of nanoseconds is a real date; and Polars has no seconds.
    copies = {"TIMESTAMP_NS": [], "TIMESTAMP_S": [relation.to_arrow_table()]}
    for data in [relation, *copies.get(kind, [relation.to_arrow_table(), relation.pl()])]:
        with pytest.raises(ValueError, match="row 2.* infinite"):
            fastols.fit("x", "y", data=data)


def test_an_unknown_extension_type_is_refused():
    field = pa.field("x", pa.int64(), metadata={"ARROW:extension:name": "acme.week"})
    table = pa.table([[1, 2, 3, 4], Y], schema=pa.schema([field, ("y", pa.float64())]))
    for data in (table, pl.from_arrow(table)):
        with pytest.raises(TypeError, match="acme.week"):
            fastols.fit("x", "y", data=data)


def test_numbers_that_arrow_holds_as_bytes_are_no_levels():
    relation = duckdb.connect().sql("SELECT (2020 + i // 2 * 4)::BIGNUM AS x, i AS y FROM range(4) AS r(i)")
    with pytest.raises(TypeError, match="arrow.opaque"):
        fastols.fit("x", "y", data=relation)


def test_small_dictionaries_that_are_large_together():
    codes = pa.array(np.arange(100).repeat(2), pa.int8())
    for entries in (np.arange(200), np.arange(200).astype(str)):
        for ordered in (False, True):
            chunks = [pa.DictionaryArray.from_arrays(codes, half, ordered=ordered) for half in np.split(entries, 2)]
            fit = fastols.fit(range(400), range(400), by=pa.chunked_array(chunks))
            assert sorted(fit.keys) == sorted(entries) and (fit.n == 2).all()


@pytest.mark.parametrize("entries", [(["a", "b"], ["c", "a"]), ([1, 2], [3, 1])])
def test_any_index_under_a_null(entries):
    codes = pa.array(np.array([0, 2**31 - 1, 1], np.int32), mask=np.array([False, True, False]))
    keys = pa.chunked_array([pa.DictionaryArray.from_arrays(codes, pa.array(part)) for part in entries])
    assert fastols.fit(range(6), range(6), by=keys).n.tolist() == [2, 1, 1, 2]


def test_chunks_that_declare_some_of_the_categories():
    chunks = [pa.DictionaryArray.from_arrays([0, 0], part, ordered=True) for part in (["post"], ["pre", "post"])]
    assert fastols.fit(pa.chunked_array(chunks), Y).slope == -8


@pytest.mark.parametrize("content", [b"\xff", b"caf\xe9"])
def test_a_key_that_is_not_utf8(content):
    keys = pa.array([content, b"a"] * 2).view(pa.string())
    for by in (keys, keys.dictionary_encode()):
        with pytest.raises(ValueError, match="not UTF-8"):
            fastols.fit(range(4), Y, by=by)


def test_arithmetic_on_a_dask_index():
    frame = dd.from_pandas(pd.DataFrame({"y": Y}), 2)
    assert fastols.fit(frame.index / 12, frame.y).slope == approx(12 * 3.4)


def test_a_gpu_interface_on_the_instance():
    value = type("Tensor", (), {})()
    value.__cuda_array_interface__ = {}
    assert is_on_gpu(value)


@pytest.mark.parametrize("per, advice", [("MS", "30.4375d"), ("3 months", "91.3125d"), ("1q", "91.3125d")])
def test_months_as_per(per, advice):
    days = pd.date_range("2024", periods=4)
    with pytest.raises(ValueError, match=f'"{advice}"'):
        fastols.fit(days, Y, per=per)
    assert fastols.fit(days, Y, per=advice).slope == approx(3.4 * float(advice[:-1]))


@pytest.mark.parametrize("container", [list, np.array, pd.Series, pl.Series, pa.array])
def test_dates_as_text_in_predict(container):
    fit = fastols.fit(pd.date_range("2024", periods=4), [0, 1, 2, 3])
    assert fit.predict(container(["20240111", "2024-01-03", "20240111"])) == approx([10, 2, 10])
    with pytest.raises(ValueError, match="not an ISO date"):
        fit.predict(container(["24-01-11"]))


def test_a_zoned_fit_takes_back_what_it_gives():
    days = pd.date_range("2024", periods=4, tz="Asia/Tokyo")
    fit = fastols.fit(days, Y)
    assert fit.predict(fit.crossing(7)) == approx(7)
    assert fit.predict(fit.crossing([7, 8])) == approx([7, 8])
    for naive in ("2024-01-02", days.tz_localize(None)):
        with pytest.raises(ValueError, match="time zone"):
            fit.predict(naive)


@pytest.mark.parametrize("freq", ["MS", "ME", "W", "QE", "YS", "D", "12h", "2MS"])
@pytest.mark.parametrize("where", ["key", "level", "index"])
def test_the_advice_for_a_grouper_gives_its_groups(freq, where):
    frame = pd.DataFrame({"date": pd.date_range("2023-12-20", periods=400, freq="7h"), "x": range(400), "y": 1.0})
    frame = frame if where == "key" else frame.set_index("date", append=where == "level")
    grouper = pd.Grouper(freq=freq, **({} if where == "index" else {where: "date"}))
    with pytest.raises(TypeError) as refusal:
        fastols.fit("x", "y", data=frame, by=grouper)
    by = eval(str(refusal.value).rpartition("by=")[2], {"df": frame, "grouper": grouper})
    assert fastols.fit("x", "y", data=frame, by=by).n.tolist() == frame.groupby(grouper).size().tolist()


@pytest.mark.parametrize(
    "column",
    [pl.LazyFrame({"x": Y}), duckdb.sql("SELECT 1"), xr.Dataset({"x": ("row", Y)}), pd.Series(Y).groupby(Y)],
    ids=lambda column: type(column).__name__,
)
def test_what_is_no_column_is_named(column):
    with pytest.raises(TypeError, match=f"expected a column.*{type(column).__name__}: pass"):
        fastols.fit(Y, Y, weights=column)


def test_single_values_of_every_library():
    fit = fastols.fit([0, 1], [1, 3])
    assert np.isnan([fit.predict(x) for x in (np.ma.masked, np.ma.array(5.0, mask=True), pa.scalar(None))]).all()
    twos = np.ma.array(2.0), pa.scalar(2), dd.from_pandas(pd.Series([1, 3]), 2).mean()
    assert [fit.predict(x) for x in twos] == [5, 5, 5]
    assert fastols.fit(range(4), Y, by=np.ma.masked_equal([0, 0, 9, 9], 9)).predict(0, by=np.ma.masked) == approx(7)


@pytest.mark.parametrize(
    "moments, cause",
    [({"sxy": 70}, "more than 1"), ({"sxx": 0}, "more than 1"), ({"n": 1}, "one row"), ({"n": 2}, "two rows")],
)
def test_impossible_moments(moments, cause):
    with pytest.raises(ValueError, match=cause):
        fastols.Accumulator.from_moments(**{"n": 4, "mean_x": 0, "mean_y": 0, "sxx": 5, "sxy": 7, "syy": 14} | moments)


def test_a_centred_window_cannot_use_only_the_past():
    with pytest.raises(ValueError, match="future"):
        fastols.rolling(range(4), Y, 3, closed="left", center=True)


@pytest.mark.parametrize("calendar", ["360_day", "noleap", "all_leap"])
def test_a_calendar_has_its_own_year(calendar, tmp_path):
    time = xr.date_range("1850", periods=5, freq="YS", calendar=calendar, use_cftime=True)
    cube = xr.DataArray(np.outer(range(5), [1.0, 2]), {"time": time, "lat": [0, 30]})
    fastols.Accumulator(per="year").update("time", cube, axis="time").save(tmp_path / "state")
    accumulator = fastols.Accumulator.load(tmp_path / "state")
    for fit in (fastols.fit("time", cube.chunk(2), axis="time", per="year"), accumulator.fit()):
        assert fit.slope.values == approx([1, 2], rel=1e-14)
        assert fit.residuals("time", cube).values == approx(np.zeros((5, 2)), abs=1e-12)
        assert fit[0].predict("1860-01-01") == approx(10)
        assert fit[0].predict(fit[0].crossing(3)) == approx(3)
        assert abs(fit[0].crossing(3) - cftime.datetime(1853, 1, 1, calendar=calendar)).total_seconds() < 1e-3
    assert fastols.rolling("time", cube, 2, axis="time", per="year").slope[-1].values == approx([1, 2])
    with pytest.raises(ValueError, match="calendar"):
        accumulator.update(pd.date_range("2024", periods=5), cube.values, axis=0)
    with pytest.raises(ValueError, match="calendar"):
        accumulator.fit().predict(np.datetime64("2024"))


def test_dates_as_text_in_a_calendar():
    fit = fastols.fit([cftime.Datetime360Day(2000, month, 1) for month in (1, 2)], [0, 30])
    texts = ["2000", "2000-03", "20000230", "2000-02-30T12:00", "2000-02-30 18:00+06:00"]
    assert fit.predict(texts) == approx([0, 60, 59, 59.5, 59.5])
    for text in ("00-02-11", "2000-02-11 noon"):
        with pytest.raises(ValueError, match="ISO|isoformat"):
            fit.predict(text)
