"""Every kind of column, in every container, through every public call: NumPy's answer, or the same refusal."""

import datetime
import pickle
from decimal import Decimal
from typing import Any, NamedTuple

import dask
import dask.dataframe as dd
import duckdb
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import xarray as xr
from pytest import approx

import fastols

STEPS = np.array([0, 1, 3, 4, 7, 8, 9, 12])
ARM = np.array([1, 1, 0, 0, 1, 0, 1, 0])
GAP = np.arange(8) == 2
Y = np.array([5.0, 6, 1, 2, 7, 3, 9, 2.5])
OTHER = np.array([1.0, 4, 2, 8, 5, 7, 3, 6])
SHOP = np.array([0, 0, 0, 0, 1, 1, 1, 1])
HOURS = np.datetime64("2024-10-26T22", "us") + STEPS * np.timedelta64(1, "h")  # The clocks go back among these.
MONTHS = np.datetime64("2023-11") + STEPS
ARMS = np.array(["pre", "post"])[ARM]


class Kind(NamedTuple):
    column: Any  # For pandas, which the other containers are made from.
    plain: Any  # The same values for NumPy, or the words of their refusal as x.
    is_number: bool = False
    polars: Any = None  # Where Polars has a type of its own.
    arrow: Any = None
    lost_in: tuple = ()  # The containers that have no way to say this.


def dictionary(indices, entries, **options):
    return pa.DictionaryArray.from_arrays(pa.array(indices, pa.int8()), pa.array(entries), **options)


UNDECLARED = ("lists", "netcdf-like", "duckdb", "xarray")
KINDS = {
    "floats": Kind(STEPS / 4, STEPS / 4, True),
    "nulls": Kind(pd.arrays.IntegerArray(np.where(GAP, -9999, STEPS), GAP), np.where(GAP, np.nan, STEPS), True),
    "long integers": Kind(STEPS + 2**60, STEPS + 2**60, True),
    "decimals": Kind([Decimal(int(step)) / 4 for step in STEPS], STEPS / 4, True),
    "dictionary of numbers": Kind(2020 + 4 * ARM, 2020 + 4 * ARM, True, arrow=dictionary(1 - ARM, [2024, 2020])),
    "128-bit integers": Kind(STEPS, STEPS, True, polars=pl.Series(STEPS, dtype=pl.Int128)),
    "booleans": Kind(ARM > 0, ARM > 0, True),
    "text": Kind(ARMS, ARM == 0),
    "dictionary of text": Kind(
        ARMS, ARM == 0, polars=pl.Series(ARMS, dtype=pl.Categorical), arrow=dictionary(ARM, ["pre", "post"])
    ),
    "declared categories": Kind(
        pd.Categorical(ARMS, ["pre", "post"]), ARM > 0, polars=pl.Series(ARMS, dtype=pl.Enum(["pre", "post"])),
        lost_in=UNDECLARED,
    ),
    "dates": Kind(HOURS, HOURS),
    "zoned dates": Kind(pd.DatetimeIndex(HOURS, tz="UTC").tz_convert("Europe/Berlin"), HOURS, lost_in=("netcdf-like",)),
    "periods": Kind(pd.PeriodIndex(MONTHS, freq="M"), MONTHS, lost_in=("duckdb",)),
    "durations": Kind(HOURS - HOURS[0], HOURS - HOURS[0], lost_in=("duckdb",)),
    "text of numbers": Kind((2020 + 4 * ARM).astype(str), "x holds numbers as text or categories"),
    "text of dates": Kind(np.array(["2024-01-31", "2023-05-01"])[ARM], "x holds dates as text or categories"),
    "categories of numbers": Kind(
        pd.Categorical(2020 + 4 * ARM), "x holds numbers as text or categories",
        polars=pl.Series((2020 + 4 * ARM).astype(str), dtype=pl.Enum(["2020", "2024"])),
        lost_in=(*UNDECLARED, "parquet", "table from parquet"),
    ),
    "three arms": Kind(np.array(["a", "b", "c"])[STEPS % 3], "x has 3 levels"),
}  # fmt: skip


class LikeNetcdf:
    """It gives its values, with their mask, only through `__array__`."""

    def __init__(self, series):
        hidden = series.fillna(-9999).to_numpy(int) if series.dtype == "Int64" else series.to_numpy()
        self.values = np.ma.MaskedArray(hidden, series.isna())

    def __len__(self):
        return len(self.values)

    def __array__(self, dtype=None, copy=None):
        return self.values


def in_pandas(kind):
    return pd.DataFrame({"c": kind.column, "y": Y, "other": OTHER, "shop": SHOP})


def in_arrow(kind):
    table = pa.Table.from_pandas(in_pandas(kind), preserve_index=False)
    return table if kind.arrow is None else table.set_column(0, "c", kind.arrow).replace_schema_metadata()


def in_polars(kind):
    frame = pl.from_arrow(pa.Table.from_pandas(in_pandas(kind), preserve_index=False))
    return frame if kind.polars is None else frame.with_columns(c=kind.polars)


def in_chunks(kind):
    table = in_arrow(kind)
    return pa.concat_tables([table[:3], table[3:3], table[3:]])


def in_file(kind, folder, write, name):
    write(in_arrow(kind), folder / name)
    return folder / name


def write_ipc(table, path):
    with pa.ipc.new_file(path, table.schema) as writer:
        writer.write_table(table, 3)


def split(frame, part):
    return {name: part(frame, name) for name in ("c", "y", "other", "shop")}


def as_list(frame, name):
    return [v.to_pydatetime() if isinstance(v, pd.Timestamp) else v for v in frame[name].tolist()]


IN_MEMORY = {
    "pandas": lambda kind, _: in_pandas(kind),
    "pandas index": lambda kind, _: in_pandas(kind).set_index("c", append=True),
    "pandas frames of one column": lambda kind, _: split(in_pandas(kind), lambda frame, name: frame[[name]]),
    "polars": lambda kind, _: in_polars(kind),
    "polars frames of one column": lambda kind, _: split(in_polars(kind), pl.DataFrame.select),
    "arrow": lambda kind, _: in_arrow(kind),
    "arrow chunks": lambda kind, _: in_chunks(kind),
    "arrow batch": lambda kind, _: in_arrow(kind).to_batches()[0],
    "arrow tables of one column": lambda kind, _: split(in_arrow(kind), lambda table, name: table.select([name])),
    "table from parquet": lambda kind, folder: pq.read_table(in_file(kind, folder, pq.write_table, "t.parquet")),
    "xarray": lambda kind, _: xr.Dataset(split(in_pandas(kind), lambda frame, name: ("row", frame[name]))),
    "lists": lambda kind, _: split(in_pandas(kind), as_list),
    "netcdf-like": lambda kind, _: split(in_pandas(kind), lambda frame, name: LikeNetcdf(frame[name])),
    "dask series": lambda kind, _: split(in_dask(kind), lambda frame, name: frame[name]),
}
ELSEWHERE = {
    "parquet": lambda kind, folder: in_file(kind, folder, pq.write_table, "t.parquet"),
    "arrow file": lambda kind, folder: in_file(kind, folder, write_ipc, "t.arrow"),
    "arrow stream": lambda kind, _: in_chunks(kind).to_reader(),
    "lazy frame": lambda kind, _: in_polars(kind).lazy(),
    "duckdb": lambda kind, _: duckdb.connect().from_arrow(in_arrow(kind)),
    "dask": lambda kind, _: in_dask(kind),
}


def in_dask(kind):
    with dask.config.set({"dataframe.convert-string": False}):  # It would turn decimals into text.
        return dd.from_pandas(in_pandas(kind), 3)


def line(fit):
    return [fit.slope, fit.rss, fit.n]


def fitted(data):
    return fastols.fit("c", "y", data=data)


def accumulated(data):
    return line(pickle.loads(pickle.dumps(fastols.Accumulator().update("c", "y", data=data))).fit())


AS_X = {
    "fit": lambda data: line(fitted(data)),
    "by": lambda data: line(fastols.fit("c", "y", data=data, by="shop")),
    "names": lambda data: line(fastols.fit("c", ["y", "other"], data=data)),
    "update": accumulated,
    "cluster": lambda data: line(fastols.fit("c", "y", data=data, cluster="shop")),
    "HC3": lambda data: fastols.fit("c", "y", data=data, cov_type="HC3").slope_stderr,
}
AS_X_IN_MEMORY = {
    "rolling": lambda data: fastols.rolling("c", "y", 5, data=data, min_periods=3).slope,
    "expanding": lambda data: fastols.expanding("c", "y", data=data).slope,
    "ewm": lambda data: fastols.ewm("c", "y", halflife=3, data=data).slope,
    "predict": lambda data: fitted(data).predict("c", data=data),
    "interval": lambda data: fitted(data).interval("c", data=data),
    "influence": lambda data: fitted(data).influence("c", "y", data=data).leverage,
    "residuals": lambda data: fitted(data).residuals("c", "y", data=data),
}
AS_NUMBERS = {
    "anova": lambda data: fastols.anova("shop", "c", data=data).f,
    "y": lambda data: line(fastols.fit("other", "c", data=data)),
    "weights": lambda data: line(fastols.fit("other", "y", data=data, weights="c")),
}


def cases(calls_of):
    return [
        pytest.param(name, container, calls, id=f"{name} in {container}")
        for name, kind in KINDS.items()
        for container in IN_MEMORY | ELSEWHERE
        if container not in kind.lost_in and (calls := calls_of(kind, container))
    ]


def calls_with_x(kind, container):
    calls = AS_X | (AS_X_IN_MEMORY if container in IN_MEMORY else {}) | (AS_NUMBERS if kind.is_number else {})
    return {name: call for name, call in calls.items() if (name, container) != ("HC3", "arrow stream")}


def build(name, container, folder):
    return (IN_MEMORY | ELSEWHERE)[container](KINDS[name], folder)


@pytest.mark.parametrize("name, container, calls", cases(calls_with_x))
def test_as_x_y_and_weights(name, container, calls, tmp_path):
    plain = KINDS[name].plain
    data = build(name, container, tmp_path)
    for call_name, call in calls.items():
        data = build(name, container, tmp_path) if container == "arrow stream" else data
        if isinstance(plain, str):
            with pytest.raises(ValueError, match=plain):
                call(data)
        else:
            expected = np.array(call({"c": plain, "y": Y, "other": OTHER, "shop": SHOP}), float)
            assert np.array(call(data), float) == approx(expected, rel=1e-11, abs=0, nan_ok=True), call_name


@pytest.mark.parametrize("name, container, _", cases(lambda *_: True))
def test_as_keys(name, container, _, tmp_path):
    codes, distinct = pd.factorize(in_pandas(KINDS[name])["c"], sort=True)
    codes[codes < 0] = len(distinct)
    expected = fastols.fit(OTHER, Y, by=codes, intercept=False)
    fit = fastols.fit("other", "y", data=build(name, container, tmp_path), by="c", intercept=False)
    assert np.asarray(fit.slope) == approx(expected.slope)
    assert np.asarray(fit.predict(np.ones(len(fit)), by=fit.keys)) == approx(expected.slope)
    if container in IN_MEMORY:
        data = build(name, container, tmp_path)
        assert np.asarray(fit.predict("other", by="c", data=data)) == approx(expected.predict(OTHER, by=codes))


@pytest.mark.parametrize("name, container, _", cases(lambda kind, _: not kind.is_number))
def test_only_numbers_are_a_y(name, container, _, tmp_path):
    with pytest.raises(TypeError, match="y must hold numbers"):
        fastols.fit("other", "c", data=build(name, container, tmp_path))


@pytest.mark.parametrize("name", ["nulls", "long integers", "decimals", "dates", "zoned dates", "periods"])
@pytest.mark.parametrize("library", [in_pandas, in_polars, in_arrow])
def test_a_frame_keeps_what_its_columns_keep(name, library):
    frame = library(KINDS[name])
    if library is in_pandas:
        twice = frame[["c"]].assign(d=frame["c"])
    elif library is in_polars:
        twice = frame.select("c", d="c")
    else:
        twice = frame.select(["c"]).append_column(frame.field("c").with_name("d"), frame["c"])
    assert fastols.fit(twice, Y, axis=0).slope == approx(fastols.fit(KINDS[name].plain, Y).slope, rel=1e-12, abs=0)


def test_the_hour_that_a_clock_repeats_is_two_keys():
    hour = datetime.datetime(2024, 10, 27, 2, 30, tzinfo=KINDS["zoned dates"].column.tz)
    assert fastols.fit(OTHER, Y, by=[hour.replace(fold=fold) for fold in SHOP.tolist()]).n.tolist() == [4, 4]
