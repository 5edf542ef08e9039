"""One fit per key."""

import datetime
import subprocess
import sys
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import statsmodels.api as sm
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx

import fastols
from fastols._columns.reading import CHUNK
from tests.reference import MANY_FITS, assert_exact


def rows(n):
    return np.random.default_rng(0).normal(size=(2, n))


def assert_groups(fit, x, y, codes):
    """The fit's groups are those of `codes`, in their order, by sums that share nothing with the kernels."""
    codes = np.unique(codes, return_inverse=True)[1]
    n = np.bincount(codes)
    dx, dy = x - (np.bincount(codes, x) / n)[codes], y - (np.bincount(codes, y) / n)[codes]
    np.testing.assert_array_equal(fit.n, n)
    slopes = np.bincount(codes, dx * dy)[n > 1] / np.bincount(codes, dx * dx)[n > 1]
    np.testing.assert_allclose(fit.slope[n > 1], slopes, rtol=1e-7, atol=1e-12)


def test_a_bad_group_does_not_stop_the_rest():
    fit = fastols.fit([1, 2, 4, 5, 2, 2, 2], [1, 3, 4, 9, 1, 2, 6], by=list("aaabccc"))
    assert fit.slope == approx([13 / 14, np.nan, np.nan], nan_ok=True)
    assert fit.status.tolist() == ["ok", "too_few_rows", "constant_x"]
    assert (fit.keys.tolist(), fit.n.tolist()) == (["a", "b", "c"], [3, 1, 3])


def test_first_two_x_tie():
    x, y = [0.3, 0.3, 0.1 + 0.2, 1, 2], [0, 1, 2, 3, 4]
    assert_exact(fastols.fit(x, y, by=[7] * 5)[0], x, y, tolerance=MANY_FITS)


def test_groups_years_apart_and_nanoseconds_apart_within():
    starts = np.array(["1700", "2024", "2250"], "M8[ns]")
    x, y = (np.array([1, 2, 4, 7, 9])[:, None] + starts).ravel(), np.repeat([2, 3, 7, 11, 12], 3)
    assert fastols.fit(x, y, by=[0, 1, 2] * 5, per="ns").slope == approx([150 / 113] * 3, rel=1e-13)


def test_a_key_with_no_usable_row_still_occurs():
    fit = fastols.fit([1, 2, 3, None], [1, 2, 3, 4], by=list("aabc"), weights=[1, 1, 0, 1])
    assert (fit.keys.tolist(), fit.n.tolist(), fit.n_omitted) == (["a", "b", "c"], [2, 0, 0], 1)


def test_nan_policy_is_per_group():
    fit = fastols.fit([1, 2, 3, 1, 2], [1, 2, None, 1, 3], by=list("aaabb"), nan_policy="propagate")
    assert (fit.status.tolist(), fit.slope[1]) == (["missing", "ok"], 2)


def test_positions_count_within_each_group():
    fit = fastols.fit(None, [0, 10, None, 7, 4, 4], by=list("ababab"))
    assert (fit.slope.tolist(), fit.intercept.tolist()) == ([2, -3], [0, 10])


def chunked(values, kind=None):
    whole = pa.array([values[-1], *values], kind)
    return pa.chunked_array([whole[1:4], whole[4:4], whole[4:]])


def masked(dtype):
    return lambda v: np.ma.array([v[-1] if k is None else k for k in v], dtype, mask=[k is None for k in v])


def own_dictionaries(values):
    return pa.chunked_array([pa.array(part, pa.string()).dictionary_encode() for part in (values[:3], values[3:])])


TEXT = [
    "",
    "a",
    "a long key that differs in the 1iddle only",
    "a long key that differs in the 2iddle only",
    "ab",
    "é",
    "😀",
]
DAYS = [datetime.date(1800, 1, 1), datetime.date(2020, 1, 1), datetime.date(2020, 1, 2)]
DURATIONS = [datetime.timedelta(-1), datetime.timedelta(0, 1)]
DECIMALS = [Decimal("-1.5"), Decimal("0.1"), Decimal("2.25")]
FLOATS = [-np.inf, -1.5, 0.0, 0.25, np.inf]
KEYS = {
    "small": ([-3, 0, 2], [list, masked("i1"), masked(">i4"), pd.array, pd.Categorical, pl.Series, chunked]),
    "int64": ([-(2**63), -1, 0, 2**63 - 1], [list, masked("i8"), pd.array, pl.Series, chunked]),
    "top of int64": ([2**63 - 2, 2**63 - 1], [list, masked("i8")]),
    "uint64": ([0, 2**63 - 1, 2**63, 2**64 - 1], [list, masked("u8"), lambda v: chunked(v, pa.uint64())]),
    "beyond 64 bits": ([-1, 2**64, 2**64 + 1], [list, lambda v: pl.Series(v, dtype=pl.Int128)]),
    "floats": (FLOATS, [list, *map(masked, ["f2", "f4", ">f8", "g"]), pd.Series, pl.Series, chunked]),
    "booleans": ([False, True], [list, masked("?"), pd.array, pl.Series, chunked]),
    "decimals": (DECIMALS, [list, pl.Series, chunked, lambda v: chunked(v, pa.decimal64(5, 2))]),
    "decimals in pandas": (DECIMALS, [lambda v: pd.arrays.ArrowExtensionArray(chunked(v))]),
    "dates": (DAYS, [list, lambda v: np.array(v, "M8[D]"), pl.Series, chunked]),
    "durations": (DURATIONS, [list, lambda v: pd.Series(v, dtype="m8[us]"), pl.Series, chunked]),
    "bytes": ([b"a", b"b\xff"], [list, masked("S2"), pl.Series, chunked]),
    "text": (
        TEXT,
        [
            list, masked("U50"), lambda v: np.array(v, np.dtypes.StringDType(na_object=None)), pd.Series,
            pd.Categorical, lambda v: pd.Series(v, dtype=object), lambda v: pd.array(v, "string[python]"), pl.Series,
            lambda v: pl.Series(v, dtype=pl.Categorical), lambda v: pl.Series(v, dtype=pl.Enum(TEXT)), chunked,
            lambda v: chunked(v, pa.large_string()), lambda v: chunked(v, pa.string_view()), own_dictionaries,
        ],
    ),
}  # fmt: skip


@pytest.mark.parametrize("missing", [False, True])
@pytest.mark.parametrize(
    "keys, convert",
    [pytest.param(keys, c, id=f"{name}-{i}") for name, (keys, ways) in KEYS.items() for i, c in enumerate(ways)],
)
def test_every_kind_of_key(keys, convert, missing, eager_threads):
    codes = np.r_[len(keys) if missing else 1, np.random.default_rng(0).integers(0, len(keys) + missing, 5000), 0]
    (x, y), by = rows(len(codes)), convert([[*keys, None][code] for code in codes])
    fit = fastols.fit(x, y, by=by, threads=3)
    assert_groups(fit, x, y, codes)
    assert fit.keys[: len(keys)].tolist() == keys and pd.isna(fit.keys[-1]) == missing
    assert [fit.group(key).slope for key in [*keys, *[None] * missing]] == fit.slope.tolist()
    assert fit.predict(x, by=by) == approx(fit.intercept[codes] + fit.slope[codes] * x)


@pytest.mark.parametrize("dtype", ["U3", ">U3", "S3"])
def test_fixed_width_text_in_any_stride(dtype):
    by, (x, y) = np.array(["b", "abc", "", "b"] * 5, dtype), rows(10)
    for keys in (by[::2], by[::-2], np.broadcast_to(by[1], 10), by[:10, None]):
        fit = fastols.fit(x, y, by=keys)
        assert fit.keys.tolist() == sorted(set(keys.ravel().tolist()))
        assert_groups(fit, x, y, keys.ravel())


def test_a_date_beyond_the_keys_resolution_is_not_among_them():
    fit = fastols.fit(*rows(4), by=np.array([0, 0, 1, 1], "M8[ns]"))
    with pytest.raises(KeyError):
        fit.group(np.datetime64("3000-01-01"))


def test_keys_that_are_equal_in_value():
    assert fastols.fit(*rows(4), by=np.array([0.0, -0.0, np.nan, -np.nan])).n.tolist() == [2, 2]
    assert fastols.fit(*rows(5), by=[1, 1.0, None, float("nan"), pd.NA]).n.tolist() == [2, 3]


@pytest.mark.parametrize("ordered", [False, True])
def test_a_dictionary_with_repeats_and_nulls(ordered):
    repeats = pa.DictionaryArray.from_arrays([0, 1, 2, 3, None], ["b", "a", "b", None], ordered=ordered)
    for by in (repeats, pa.chunked_array([repeats[:2], repeats[2:]])):
        fit = fastols.fit(*rows(5), by=by)
        assert dict(zip(fit.keys, fit.n)) == {"b": 2, "a": 1, None: 2}


@pytest.mark.parametrize("convert", [pd.Categorical, lambda v, order: pl.Series(v, dtype=pl.Enum(order))])
def test_categories_keep_their_order_and_unused_ones_shift_nothing(convert):
    fit = fastols.fit(*rows(6), by=convert([None, "low", "high", "high", "low", "low"], ["none", "low", "mid", "high"]))
    assert (fit.keys.tolist(), fit.n.tolist()) == (["low", "high", None], [3, 2, 1])


def test_bins_as_keys():
    x, y = rows(100)
    bins = pd.cut(x, [-9, 0, 9])
    fit = fastols.fit(x, y, by=bins)
    assert_groups(fit, x, y, x > 0)
    assert fit.to_frame()["key"].tolist() == list(bins.categories)
    assert fit.group(pd.Interval(0, 9)).n == (x > 0).sum()


def test_category_codes_out_of_range():
    by = pa.DictionaryArray.from_arrays(pa.array([0, 5]), pa.array(["a"]), safe=False)
    with pytest.raises(ValueError, match="category codes"):
        fastols.fit([1, 2], [1, 2], by=by)


def test_polars_categories_of_other_columns_do_not_show():
    others = pl.Series([f"other {i}" for i in range(1000)], dtype=pl.Categorical)
    fit = fastols.fit(*rows(3), by=others.gather([999, 100, 999]))
    assert (fit.keys.tolist(), fit.n.tolist()) == (["other 100", "other 999"], [1, 2])


@pytest.mark.parametrize(
    "by, error, message",
    [
        ([1, "a", 1], ValueError, "mixes numbers and text"),
        ([1, 2], ValueError, "each of the 3 rows"),
        (([1, 2, 3], [1, 2]), ValueError, "each of the 3 rows"),
        (np.zeros((3, 2)), ValueError, "each of the 3 rows"),
        (7, ValueError, "each of the 3 rows"),
        ([1j, 2j, 1j], TypeError, "sortable"),
    ],
)
def test_bad_keys(by, error, message):
    with pytest.raises(error, match=message):
        fastols.fit(*rows(3), by=by)


KEY_COLUMNS = st.sampled_from([[0, 1, 2], [-(2**62), 5, 2**62], [0, 9000, 16000], ["a", "b", "c"], [0.5, 1.5, 2.5]])


@given(st.lists(KEY_COLUMNS, min_size=2, max_size=8), st.integers(0, 60), st.integers(0, 99))
def test_several_key_columns(choices, n, seed):
    (x, y), picks = rows(n), np.random.default_rng(seed).integers(0, 4, (n, len(choices)))
    fit = fastols.fit(x, y, by=tuple([[*keys, None][i] for i in column] for keys, column in zip(choices, picks.T)))
    distinct, codes = np.unique(picks, axis=0, return_inverse=True)
    assert_groups(fit, x, y, codes.ravel())
    for found, keys, column in zip(fit.keys, choices, distinct.T):
        assert [None if pd.isna(key) else key for key in found] == [[*keys, None][i] for i in column]


@pytest.mark.parametrize(
    "convert", [pd.DataFrame, pl.DataFrame, pa.table, lambda t: pd.MultiIndex.from_frame(pd.DataFrame(t))]
)
def test_a_frame_of_keys(convert):
    fit = fastols.fit(*rows(3), by=convert({"a": ["u", "v", "u"], "b": [2, 1, 2]}))
    assert [keys.tolist() for keys in fit.keys] == [["u", "v"], [2, 1]] and fit.group(("u", 2)).n == 2


def test_key_ranges_whose_product_leaves_64_bits():
    (x, y), codes = rows(6000), np.arange(6000) // 2
    fit = fastols.fit(x, y, by=tuple(codes * step for step in range(1, 9)))
    assert_groups(fit, x, y, codes)
    assert (fit.keys[7] == 8 * np.arange(3000)).all()


N = 5 * CHUNK + 11
SPREADS = {
    "two": lambda rng: rng.integers(0, 2, N),
    "hundreds": lambda rng: rng.integers(0, 300, N),
    "thousands": lambda rng: rng.integers(-3000, 3000, N),
    "few rows each": lambda rng: rng.integers(0, N // 4, N),
    "one row each": lambda rng: rng.permutation(N),
    "mostly unused codes": lambda rng: rng.integers(0, 2000, N) * 100,
    "sparse": lambda rng: rng.integers(-(2**62), 2**62, 20_000)[rng.integers(0, 20_000, N)],
    "skewed": lambda rng: rng.zipf(1.5, N) % 5000,
    "sorted": lambda rng: np.sort(rng.integers(0, 3000, N)),
    "sorted, short runs": lambda rng: np.arange(N) // 3,
    "falling": lambda rng: -np.arange(N) // 100,
}


@pytest.mark.parametrize("spread", SPREADS)
def test_any_spread_of_keys_gives_the_same_bits_on_any_threads(spread, eager_threads):
    (x, y), keys = rows(N), SPREADS[spread](np.random.default_rng(1))
    alone, *shared = (fastols.fit(x, y, by=keys, threads=threads) for threads in (1, 2, 7))
    assert_groups(alone, x, y, keys)
    for fit in shared:
        assert (fit.keys == np.unique(keys)).all()
        assert (fit.slope.tobytes(), fit.rss.tobytes()) == (alone.slope.tobytes(), alone.rss.tobytes())


@pytest.mark.parametrize("gap", [slice(5, 9), slice(CHUNK, 2 * CHUNK), slice(0, CHUNK)])
@pytest.mark.parametrize(
    "convert",
    [
        lambda codes: pd.Categorical.from_codes(codes, range(N)),
        lambda codes: np.where(codes < 0, np.datetime64("NaT", "D"), codes.astype("M8[D]")),
        lambda codes: np.ma.masked_less(codes, 0),
    ],
)
def test_missing_keys_among_sorted_ones_lose_no_row(convert, gap, eager_threads):
    (x, y), codes = rows(N), np.arange(N) // 100
    codes[gap] = -1
    assert_groups(fastols.fit(x, y, by=convert(codes), threads=4), x, y, codes % N)


def test_text_objects_that_rows_do_not_share(eager_threads):
    (x, y), codes = rows(10_000), np.arange(10_000) % 2500
    assert_groups(fastols.fit(x, y, by=[f"key {code:04}" for code in codes]), x, y, codes)


def test_a_list_of_names_as_y():
    (x, y), keys = rows(50), np.arange(50) % 3
    data = pl.DataFrame({"x": x, "b": y, "a": (100 * y).astype(int), "k": keys, "j": keys > 0})
    fit = fastols.fit("x", ["b", "a"], data=data, by=["j", "k"])
    for i, name in enumerate("ba"):
        assert_groups(fit[:, i], x, data[name].to_numpy(), keys)
    frame = fit.to_frame("slope")
    assert frame.columns == ["j", "k", "series", "slope"]
    assert frame.row(3) == (True, 1, "a", fit.slope[1, 1])


@pytest.mark.parametrize(
    "file, x, y, by",
    [
        ("gapminder.tsv", "year", "lifeExp", ["continent", "country"]),
        ("grunfeld.csv", "value", "invest", ["firm"]),
        ("penguins.csv", "flipper_length_mm", "body_mass_g", ["species", "sex"]),
        ("penguins.csv", "sex", "body_mass_g", ["species"]),
    ],
)
def test_real_panels(reference_data, file, x, y, by):
    data = pd.read_csv(reference_data / "real" / file, sep="\t" if file.endswith("tsv") else ",")
    expected = []
    for _, group in data.groupby(by, dropna=False):
        group = group.dropna(subset=[x, y])
        peer = sm.OLS(group[y], sm.add_constant(group[x].eq("male") * 1.0 if x == "sex" else group[x])).fit()
        expected.append([*peer.params, *peer.bse, *peer.pvalues, peer.rsquared, peer.nobs])
    stats = ["intercept", "slope", "intercept_stderr", "slope_stderr", "intercept_pvalue", "slope_pvalue", "r2", "n"]
    for table in (data, pl.from_pandas(data), pa.Table.from_pandas(data)):
        found = fastols.fit(x, y, data=table, by=by).to_frame(stats, "pandas")
        np.testing.assert_allclose(found[stats], expected, rtol=1e-7)


def test_grouping_needs_no_dataframe_library():
    script = """
import sys
sys.modules.update(dict.fromkeys(["pandas", "polars", "pyarrow", "xarray", "narwhals", "dask"]))
import numpy as np, fastols
x, y, by = [1, 2, 1, 2], [1, 3, 5, 4], (["a", "a", None, None], np.array([7, 7, 9, 9]))
for fit in (fastols.fit(x, y, by=by), fastols.Accumulator().update("x", "y", data={"x": x, "y": y}, by=by).fit()):
    assert fit.to_dict()["slope"].tolist() == [2, -1] and fit.group(("a", 7)).slope == 2
    assert fit.predict(x, by=by).tolist() == y and "2 fits" in fit.summary()
try:
    fit.to_frame()
except ImportError as error:
    print(error)
"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert "to_dict()" in done.stdout, done.stderr


@pytest.mark.parametrize("start", ["", "one long shared start/"])
def test_text_keys_sort_by_code_point(start):
    rng, letters = np.random.default_rng(0), ["", "\0", "a", "aaaaaaaa", "b", "é", "\uffff", "😀"]
    keys = [start + "".join(letters[i] for i in row) for row in rng.integers(0, len(letters), (500, 4))]
    for column in (pa.array([*keys, None]), pl.Series([None, *keys])):
        assert fastols.fit(None, np.arange(501), by=column).keys.tolist() == [*sorted(set(keys)), None]
