"""Every kind of column gives the fit of its values, is read where it lies, and stays as it was."""

import array
import datetime
import gc
import tracemalloc
import zoneinfo
from decimal import Decimal
from fractions import Fraction

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx

import fastols
from tests.reference import MANY_FITS, assert_exact

RNG = np.random.default_rng(0)
X, Y = RNG.integers(1, 100, (2, 5000))  # More rows than a kernel reads at once.
GAPS = RNG.random(len(X)) < 0.1
WITH_GAPS = [None if gap else value for value, gap in zip(X.tolist(), GAPS)]
SUMS = ("n", "mean_x", "mean_y", "sxx", "sxy", "syy")
DTYPES = ["i1", "u1", "i2", "u2", "i4", "u4", "i8", "u8", "f2", "f4", "f8", "g"]


def unaligned(values):
    raw = np.zeros(values.nbytes + 1, np.uint8)[1:].view(values.dtype)
    raw[:] = values
    return raw


LAYOUTS = {
    "contiguous": lambda a: a,
    "swapped": lambda a: a.astype(a.dtype.newbyteorder()),
    "strided": lambda a: a.repeat(3)[::3],
    "reversed": lambda a: a[::-1].copy()[::-1],
    "unaligned": unaligned,
    "record field": lambda a: np.rec.fromarrays([np.zeros(len(a), "u1"), a])["f1"],
    "column": lambda a: a[:, None],
    "read-only": lambda a: np.frombuffer(a.tobytes(), a.dtype),
    "masked, with no mask": np.ma.array,
}


def assert_reads_as(column, values):
    """The column gives the same fit as the plain `values` do, as x, y and weights."""
    plain = np.array(values, float)
    for role in ("x", "y", "weights"):
        found, expected = (fastols.fit(**{"x": Y, "y": Y[::-1], role: given}) for given in (column, plain))
        assert (
            found.to_dict(SUMS) == approx(expected.to_dict(SUMS), rel=1e-12) and found.n_omitted == expected.n_omitted
        )


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("dtype", DTYPES)
def test_numpy(dtype, layout):
    column = LAYOUTS[layout](X.astype(dtype))
    assert_reads_as(column, X)
    assert (np.ravel(column) == X).all()


@pytest.mark.parametrize("dtype", [*DTYPES, "O", ">f8"])
def test_masked(dtype):
    assert_reads_as(np.ma.array(X.astype(dtype).repeat(2), mask=GAPS.repeat(2))[::2], WITH_GAPS)


def test_a_mask_of_another_shape_is_refused():
    class Odd(np.ndarray):
        mask = np.zeros(3, bool)

    with pytest.raises(ValueError, match="mask"):
        fastols.fit(X.view(Odd), Y)


def test_memory_map(tmp_path):
    X.astype(">f4").tofile(tmp_path / "x")
    assert_reads_as(np.memmap(tmp_path / "x", ">f4", "r"), X)


def test_every_half_float():
    x = np.arange(2**16, dtype=np.uint16).view(np.float16)
    line = fastols.fit([0, 1], [0, 1], intercept=False)
    finite = ~np.isinf(x)
    np.testing.assert_array_equal(line.predict(x)[finite], [float(value) for value in x[finite]])


def test_long_doubles_keep_their_digits():
    x = np.longdouble(2) ** np.finfo(np.longdouble).nmant + X[:50]
    for column in (x, list(x)):
        assert fastols.fit(column, Y[:50]).slope == approx(fastols.fit(X[:50], Y[:50]).slope, rel=1e-13)


def chunks(values, kind=None):
    """Chunks of many sizes, each a slice that starts within a byte of its validity bits."""
    whole, cuts = pa.array([*values[:3], *values], kind), [0, 0, 1, 12, 2100, 2107, len(values)]
    return pa.chunked_array([whole[3 + a : 3 + b] for a, b in zip(cuts, cuts[1:])])


def decimals(values):
    return [value and Decimal(value) for value in values]


NULLABLE = {
    "list": list,
    "tuple": tuple,
    "objects": lambda v: np.array(v, object),
    "nested": lambda v: [[value] for value in v],
    "NA": lambda v: [pd.NA if value is None else value for value in v],
    "masked items": lambda v: list(np.ma.masked_invalid(np.array(v, float))),
    "NumPy scalars": lambda v: list(np.array(v, np.float32)),
    "Decimal": lambda v: [Decimal("NaN" if value is None else value) for value in v],
    "Fraction": lambda v: [value and Fraction(value) for value in v],
    "pandas": pd.Series,
    "pandas Index": lambda v: pd.Index(v, "Int64"),
    "pandas frame": lambda v: pd.DataFrame({"a": pd.array(v)}),
    "pandas array": pd.array,
    "pandas slice": lambda v: pd.Series(np.repeat(v, 2), dtype="UInt8")[::2],
    "pandas Float32": lambda v: pd.Series(v, dtype="Float32"),
    "pandas objects": lambda v: pd.Series(v, dtype=object),
    "pandas sparse": lambda v: pd.Series(np.array(v, float), dtype="Sparse[float]"),
    "pandas Arrow": lambda v: pd.Series(pd.arrays.ArrowExtensionArray(chunks(v))),
    "Polars": pl.Series,
    "Polars frame": lambda v: pl.DataFrame({"a": v}),
    "Polars chunks": lambda v: pl.concat([pl.Series([0, *v[:77]])[1:], pl.Series(v[77:])], rechunk=False),
    "Polars Int128": lambda v: pl.Series(v, dtype=pl.Int128),
    "Polars decimal": lambda v: pl.Series(decimals(v), dtype=pl.Decimal(20, 3)),
    "Polars objects": lambda v: pl.Series(v, dtype=pl.Object),
    "Arrow": pa.array,
    "Arrow half": lambda v: chunks(v).cast(pa.float32()).cast(pa.float16()),
    "Arrow runs": lambda v: pa.compute.run_end_encode(pa.array(v)),
    **{
        f"Arrow {kind}": lambda v, kind=kind: chunks(v, kind)
        for kind in ("int8", "uint16", "int64", "float32", "float64")
    },
    **{
        f"Arrow {kind}": lambda v, kind=kind: chunks(decimals(v), kind)
        for kind in (pa.decimal32(5, 2), pa.decimal64(12, 2), pa.decimal128(30, 20), pa.decimal256(70, 50))
    },
}


@pytest.mark.parametrize("kind", NULLABLE)
def test_columns_with_missing_values(kind):
    assert_reads_as(NULLABLE[kind](WITH_GAPS), WITH_GAPS)


@pytest.mark.parametrize("kind", NULLABLE)
def test_columns_gathered_by_group_and_shared_by_series(kind):
    column, plain, y = NULLABLE[kind](WITH_GAPS), np.array(WITH_GAPS, float), np.outer(Y, np.arange(9))
    for by in (None, Y % 3):
        found, expected = (fastols.fit(x, y, axis=0, by=by) for x in (column, plain))
        assert found.slope == approx(expected.slope, rel=1e-10)


@pytest.mark.parametrize("convert", [np.array, list, pd.array, pl.Series, chunks])
def test_booleans(convert):
    values = (X > 50).tolist() if convert is np.array else [value and value > 50 for value in WITH_GAPS]
    assert_reads_as(convert(values), values)


def test_other_sequences():
    assert_reads_as(array.array("h", X), X)
    assert_reads_as(range(len(X)), range(len(X)))
    assert_reads_as(pd.RangeIndex(len(X)), range(len(X)))


@pytest.mark.parametrize(
    "x",
    [
        [10**25 + k for k in (1, 2, 4, 7)],
        [2**60 + 1, 2**60 + 2, 2.0**60, 2**60 + 7],
        [-1, 2**63 + 1, 2**63 + 5, 7],
        [Decimal(f"1000000000000.00000{k}") for k in (1, 2, 4, 7)],
        pa.array([Decimal(f"-1000000000000.00000{k}") for k in (1, 2, 4, 7)]),
        [10**12 + Fraction(k, 3) for k in (1, 2, 4, 7)],
    ],
)
def test_long_numbers_keep_their_digits(x):
    assert_exact(fastols.fit(x, Y[:4]), x.to_pylist() if isinstance(x, pa.Array) else x, Y[:4], tolerance=MANY_FITS)


DAYS = [value and datetime.date(1970, 1, 1) + datetime.timedelta(value) for value in WITH_GAPS]
MIDNIGHTS = [day and datetime.datetime(day.year, day.month, day.day) for day in DAYS]
IN_TOKYO = [t and t.replace(tzinfo=datetime.UTC).astimezone(zoneinfo.ZoneInfo("Asia/Tokyo")) for t in MIDNIGHTS]
SPANS = [value and datetime.timedelta(value) for value in WITH_GAPS]
TIMES = {
    "dates": lambda: DAYS,
    "datetimes": lambda: MIDNIGHTS,
    "zoned": lambda: IN_TOKYO,
    "timedeltas": lambda: SPANS,
    "swapped": lambda: np.array(DAYS, "M8[s]").astype(">M8[s]"),
    "NumPy scalars": lambda: list(np.array(DAYS, "M8[h]")),
    "pandas": lambda: pd.Series(MIDNIGHTS),
    "pandas Index": lambda: pd.DatetimeIndex(MIDNIGHTS),
    "pandas array": lambda: pd.array(pd.DatetimeIndex(MIDNIGHTS)),
    "pandas zoned": lambda: pd.Series(IN_TOKYO),
    "pandas zoned Index": lambda: pd.DatetimeIndex(IN_TOKYO),
    "pandas zoned frame": lambda: pd.DataFrame({"a": IN_TOKYO}),
    "pandas durations": lambda: pd.TimedeltaIndex(SPANS),
    "pandas periods": lambda: pd.DatetimeIndex(MIDNIGHTS).to_period("D"),
    "list of periods": lambda: list(pd.DatetimeIndex(MIDNIGHTS).to_period("D")),
    "Polars dates": lambda: pl.Series(DAYS),
    "Polars zoned": lambda: pl.Series(IN_TOKYO),
    "Polars durations": lambda: pl.Series(SPANS),
    "Arrow date32": lambda: chunks(DAYS),
    "Arrow date64": lambda: chunks(DAYS, pa.date64()),
    "Arrow zoned": lambda: chunks(IN_TOKYO, pa.timestamp("s", "+09:00")),
    "Arrow durations": lambda: chunks(SPANS, pa.duration("ms")),
}


@pytest.mark.parametrize("kind", TIMES)
def test_times(kind):
    x = TIMES[kind]()
    fit, expected = fastols.fit(x, Y, per="day"), fastols.fit(WITH_GAPS, Y)
    assert fit.to_dict(SUMS) == approx(expected.to_dict(SUMS), rel=1e-11)
    np.testing.assert_allclose(fit.predict(x), expected.predict(WITH_GAPS))


@given(st.data())
def test_any_arrow_slices(data):
    kind = data.draw(st.sampled_from([pa.bool_(), pa.int16(), pa.float64()]))
    pieces = []
    for values in data.draw(st.lists(st.lists(st.sampled_from([0, 1, 1, None]), max_size=40), max_size=4)):
        pieces.append(pa.array(values, pa.int8()).cast(kind)[data.draw(st.integers(0, len(values))) :])
    column = pa.chunked_array(pieces, kind)
    found = fastols.fit([0, 1], [0, 1]).predict(column)
    np.testing.assert_array_equal(found, np.array(column.to_pylist(), float))


NOTHING = {
    "list": lambda n: [None] * n,
    "floats": lambda n: np.full(n, np.nan),
    "masked": lambda n: np.ma.masked_all(n, int),
    "masked text": lambda n: np.ma.masked_all(n, "U1"),
    "NaT": lambda n: np.full(n, "NaT", "M8[s]"),
    "pandas": lambda n: pd.array([None] * n, "Int8"),
    "pandas text": lambda n: pd.array([None] * n, "string"),
    "pandas categories": lambda n: pd.Categorical([None] * n),
    "Polars": lambda n: pl.Series([None] * n),
    "Polars text": lambda n: pl.Series([None] * n, dtype=pl.String),
    "Polars categories": lambda n: pl.Series([None] * n, dtype=pl.Categorical),
    "Arrow": pa.nulls,
    "Arrow text": lambda n: pa.nulls(n, pa.string()),
    "Arrow decimal": lambda n: pa.nulls(n, pa.decimal128(5, 2)),
    "Arrow dictionary": lambda n: pa.nulls(n, pa.dictionary(pa.int8(), pa.string())),
    "no Arrow chunks": lambda n: pa.chunked_array([[None]] * n, pa.bool_()),
}


@pytest.mark.parametrize("n", [0, 3])
@pytest.mark.parametrize("kind", NOTHING)
def test_empty_and_all_missing_columns(kind, n):
    column = NOTHING[kind](n)
    with pytest.raises(ValueError, match="too few rows"):
        fastols.fit(column, Y[:n])
    assert fastols.fit(column, Y[:n], by=[0] * n).n_omitted == n
    for by in (column, (column, column)):
        fit = fastols.fit(X[:n], Y[:n], by=by)
        assert fit.n.tolist() == ([3] if n else [])
        assert {len(fit.to_frame(backend=name)) for name in ("pandas", "polars", "pyarrow")} == {len(fit)}
        assert np.isfinite(fit.predict(X[:n], by=by)).all()


TABLE = {"x": X, "y": Y, "w": X + Y}
TABLES = [dict, pd.DataFrame, pl.DataFrame, pa.table, pa.record_batch, lambda t: pd.DataFrame(t).to_records()]


@pytest.mark.parametrize("convert", TABLES)
def test_tables(convert):
    data, expected = convert(TABLE), fastols.fit(X, Y, weights=X + Y).slope
    assert fastols.fit("x", "y", weights="w", data=data).slope == expected
    assert fastols.fit(X, "y", weights=X + Y, data=data).slope == expected
    for name in ("z", 0):
        with pytest.raises(ValueError, match=f"no column {name!r}.*'x', 'y', 'w'"):
            fastols.fit(name, "y", data=data)


def test_pandas_names():
    expected = fastols.fit(X, Y).slope
    assert fastols.fit("x", "y", data=pd.DataFrame(TABLE).set_index("x")).slope == expected
    numbered = pd.DataFrame({1: Y, 0: X})
    fit = fastols.fit(0, 1, data=numbered)
    assert fit.slope == expected and (fit.residuals(0, 1, data=numbered) == fit.residuals(X, Y)).all()


@pytest.mark.parametrize("data", [pd.DataFrame([[1, 2, 3]], columns=[*"xxy"]), pa.table([[1], [2], [3]], [*"xxy"])])
def test_a_name_that_two_columns_have(data):
    with pytest.raises(ValueError, match="more than one column"):
        fastols.fit("x", "y", data=data)


def test_a_fit_holds_none_of_its_input():
    gc.collect()
    before = pa.total_allocated_bytes()
    keys = chunks([f"a long key, number {i % 3}" for i in range(len(X))])
    fit = fastols.fit(chunks(WITH_GAPS), Y, by=(keys, keys.dictionary_encode()))
    del keys
    assert pa.total_allocated_bytes() == before
    assert fit.keys[0].tolist() == [f"a long key, number {i}" for i in range(3)]


ROWS = 3_000_000
LARGE = {
    "float64": lambda a: a.astype(float),
    "strided int8": lambda a: a.repeat(2)[::2],
    "swapped": lambda a: a.astype(">f4"),
    "masked": lambda a: np.ma.masked_equal(a, 0),
    "dates": lambda a: a.astype("M8[s]"),
    "pandas": lambda a: pd.Series(a, dtype="Int64"),
    "pandas zoned": lambda a: pd.DatetimeIndex(a.astype("M8[s]"), tz="UTC"),
    "Polars": lambda a: pl.Series(a).replace(0, None),
    "Arrow": lambda a: pa.chunked_array([a[:5], pa.array(a[5:], mask=a[5:] == 0)]),
    "positions": lambda a: None,
}


def peak_memory(x, y):
    fastols.fit(x, y)  # Compiling allocates.
    tracemalloc.start()
    try:
        fastols.fit(x, y)
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("kind", LARGE)
def test_input_is_not_copied(kind):
    values = np.arange(ROWS).astype(np.int8)
    assert peak_memory(LARGE[kind](values), values) < ROWS / 10


@pytest.mark.parametrize(
    "convert",
    [np.array(["a", "b"]).take, np.array(["a", "b"], object).take, lambda c: pd.Categorical.from_codes(c, ["a", "b"])],
)
def test_two_levels_need_no_code_per_row(convert):
    codes = np.arange(ROWS).astype(np.int8) & 1
    assert peak_memory(convert(codes), codes) < 4 * ROWS


@pytest.mark.parametrize("error", [AttributeError, RuntimeError])
def test_a_host_array_whose_class_could_be_on_a_gpu(error):
    class Anywhere:
        def __array__(self, dtype=None, copy=None):
            return np.array([1.0, 3, 5])

        @property
        def __cuda_array_interface__(self):
            raise error("not on a GPU")

    assert fastols.fit([0, 1, 2], Anywhere()).slope == 2
