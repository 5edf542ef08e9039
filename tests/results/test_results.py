"""What is read from a Fit: values at new rows, crossings, some of many fits, tables."""

import copy
import datetime
import pickle

import narwhals as nw
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import statsmodels.api as sm
from pytest import approx

import fastols
from fastols._results.fields import FIELD_NAMES

RNG = np.random.default_rng(0)
X, Y, KEYS = RNG.normal(size=30), RNG.normal(size=30), np.array(list("cab" * 10))
CUBE = RNG.normal(size=(30, 4, 9))
BACKENDS = ["pandas", "polars", "pyarrow"]


@pytest.fixture
def line():
    return fastols.fit([0, 1, 2], [1, 3, 5])


@pytest.fixture
def grouped():
    return fastols.fit(X, Y, by=KEYS)


def test_predict_keeps_the_shape_of_x(line):
    for single in (3, 3.0, np.int8(3), np.array(3)):
        assert line.predict(single) == 7 and type(line.predict(single)) is float
    assert line.predict([3, None]) == approx([7, np.nan], nan_ok=True)
    assert line.predict(CUBE) == approx(1 + 2 * CUBE)
    assert line.residuals(CUBE, CUBE) == approx(-1 - CUBE)
    assert (line.predict(X[:, None]).shape, line.predict([]).shape) == ((30,), (0,))
    assert line.predict([True, False]).tolist() == [3, 1]


def test_residuals(line):
    assert line.residuals([1, None, 2], [4, 0, None]) == approx([1, np.nan, np.nan], nan_ok=True)
    assert (line.residuals(1, 4), line.residuals(1, [4, 5]).tolist()) == (1, [1, 2])
    assert line.residuals(None, [1, 4]).tolist() == [0, 1]


@pytest.mark.parametrize("intercept", [True, False])
@pytest.mark.parametrize("weights", [None, np.exp(Y[::-1])])
def test_intervals_against_statsmodels(intercept, weights):
    design, new = sm.add_constant if intercept else lambda x: x[:, None], np.array([-5, 0.1, 2])
    peer = sm.WLS(Y, design(X), 1.0 if weights is None else weights).fit().get_prediction(design(new), weights=1.0)
    fit = fastols.fit(X, Y, weights=weights, intercept=intercept)
    assert np.transpose(fit.interval(new)) == approx(peer.conf_int())
    assert np.transpose(fit.interval(new, "prediction", 0.8, weights=None if weights is None else 1)) == approx(
        peer.conf_int(obs=True, alpha=0.2)
    )
    assert fit.interval(2) == approx(peer.conf_int()[-1])


def test_groups_at_new_rows(grouped, eager_threads):
    x, by = np.tile([1, 2, 3, 4], 1500), ["b", "unseen", "a", None] * 1500
    found = np.array([grouped.predict(x, by=by), grouped.residuals(x, x, by=by), *grouped.interval(x, by=by)])
    for row, key in ((0, "b"), (5998, "a")):
        alone = fastols.fit(X[key == KEYS], Y[key == KEYS])
        assert found[:, row] == approx(
            [alone.predict(x[row]), alone.residuals(x[row], x[row]), *alone.interval(x[row])]
        )
    assert np.isnan(found[:, 1::2]).all()


def test_one_value_stands_for_every_row(grouped):
    at_two = grouped.intercept + 2 * grouped.slope
    assert grouped.predict(2) == approx(at_two)
    assert grouped.predict(2, by="b") == approx(at_two[1])
    assert grouped.predict(2, by=["c", "a"]) == approx(at_two[[2, 0]])
    assert grouped.predict([2, 2], by="b") == approx(at_two[[1, 1]])
    assert grouped.interval(2)[0][1] == grouped.group("b").interval(2)[0]
    pairs = fastols.fit(X, Y, by=(KEYS, [1] * 30))
    assert pairs.predict(2, by=("b", 1)) == approx(at_two[1])


@pytest.mark.parametrize("convert", [dict, pd.DataFrame, pl.DataFrame, pa.table])
def test_new_rows_by_name(convert, grouped):
    data = convert({"x": X, "y": Y, "k": KEYS})
    fit, expected = fastols.fit("x", "y", data=data, by="k"), grouped.residuals(X, Y, by=KEYS)
    assert (fit.residuals("x", "y", data=data, by="k") == expected).all()
    assert (fit.residuals("x", "y", data=data) == expected).all()
    assert (fit.predict(0, data=data) == grouped.predict(0, by=KEYS)).all()


def test_positions_within_groups():
    fit = fastols.fit(None, Y, by=KEYS)
    assert (fit.residuals(None, Y, by=KEYS) == fit.residuals(np.arange(30) // 3, Y, by=KEYS)).all()


@pytest.mark.parametrize("axis", [0, 1, 2])
@pytest.mark.parametrize("count", [0, 1, 3, 2100])
def test_new_x_takes_the_place_of_the_axis(axis, count):
    fit, new = fastols.fit(X, np.moveaxis(CUBE, 0, axis), axis=axis), np.arange(count)
    expected = np.moveaxis(fit.intercept + new[:, None, None] * fit.slope, 0, axis)
    np.testing.assert_allclose(fit.predict(new), expected, atol=1e-12, strict=True)
    np.testing.assert_allclose(fit.residuals(new, expected + 1), 1)
    np.testing.assert_allclose(np.mean(fit.interval(new), axis=0), expected, atol=1e-11)
    slope, intercept = np.expand_dims(fit.slope, axis), np.expand_dims(fit.intercept, axis)
    np.testing.assert_allclose(fit.predict(expected), intercept + slope * expected, atol=1e-11)
    assert fit.predict(0) == approx(fit.intercept)


@pytest.mark.parametrize("by", [None, "k"])
def test_named_series_at_new_rows(by):
    data = {"x": X, "a": Y, "b": Y**2, "k": KEYS}
    fit, alone = (fastols.fit("x", y, data=data, by=by) for y in (["a", "b"], "b"))
    assert fit.residuals("x", ["a", "b"], data=data)[:, 1] == approx(alone.residuals("x", "b", data=data))
    assert fit.interval("x", data=data)[0][:, 1] == approx(alone.interval("x", data=data)[0])
    assert fit.predict(0) == approx(fit.intercept)
    with pytest.raises(ValueError, match="this fit's series"):
        fit.residuals("x", ["b", "a"], data=data)


def test_dates_at_new_rows():
    days = np.array(["2024-01-01", "2024-01-02", "2024-01-03"], "M8[D]")
    fit = fastols.fit(days, [0, 24, 48], per="day")
    for noon in (
        "2024-01-04T12",
        datetime.datetime(2024, 1, 4, 12),
        pd.Timestamp("2024-01-04 12:00"),
        np.datetime64("2024-01-04T12"),
    ):
        assert fit.predict(noon) == 84
    assert np.isnan([fit.predict(pd.NaT), *fit.predict([None])]).all()
    with pytest.raises(TypeError, match="holds dates, but the new x holds numbers"):
        fit.predict(3)
    with pytest.raises(ValueError, match="time zone"):
        fit.predict(pd.Timestamp("2024", tz="UTC"))


def test_zoned_dates_as_text_and_as_keys():
    times = pd.date_range("2024-01-01", periods=3, freq="h", tz="Asia/Tokyo")
    assert fastols.fit(times, [0, 1, 2]).predict(np.array(["2024-01-01T05:00+09:00", "2023-12-31 21:00Z"])) == approx(
        [5, 6]
    )
    fit = fastols.fit([1, 2, 3], [1, 2, 3], by=times, intercept=False)
    assert fit.group(fit.keys[1]).mean_x == fit.group(times[1]).mean_x == fit.group("2023-12-31T16:00Z").mean_x == 2
    assert fit.predict(5, by="2023-12-31T16:00Z") == 5


def test_levels_at_new_rows():
    fit = fastols.fit(["a", "b", "b"], [1, 2, 4])
    assert fit.predict("b") == fit.predict(1) == 3
    assert fit.predict(pd.Categorical(["b", None, "a"], ["b", "a"])) == approx([3, np.nan, 1], nan_ok=True)
    with pytest.raises(ValueError, match="x holds 'c'"):
        fit.predict(["a", "c"])


@pytest.mark.parametrize(
    "call, error, message",
    [
        (lambda line, grouped: line.predict(["a", "b"]), TypeError, "text or categories"),
        (lambda line, grouped: line.predict(np.datetime64("2020")), TypeError, "holds dates"),
        (lambda line, grouped: line.predict(None), TypeError, "x=None"),
        (lambda line, grouped: line.predict(X, by=KEYS), ValueError, "no groups"),
        (lambda line, grouped: line.residuals(X, None), TypeError, "found None"),
        (lambda line, grouped: line.residuals(X, Y[:1]), ValueError, "lengths differ"),
        (lambda line, grouped: line.interval(X, "tolerance"), ValueError, "found 'tolerance'"),
        (lambda line, grouped: line.conf_int(95), ValueError, "found 95"),
        (lambda line, grouped: line.crossing("a"), TypeError, "numbers"),
        (lambda line, grouped: line.group("a"), ValueError, "no groups"),
        (lambda line, grouped: len(line), TypeError, "no length"),
        (lambda line, grouped: line.to_frame(["slopes"]), ValueError, "'slopes'"),
        (lambda line, grouped: line.to_frame(backend="excel"), ValueError, "found 'excel'"),
        (lambda line, grouped: grouped.predict(X), ValueError, "by="),
        (lambda line, grouped: grouped.residuals(1, 1), ValueError, "by="),
        (lambda line, grouped: grouped.predict(X, by=KEYS[:5]), ValueError, "lengths differ"),
        (lambda line, grouped: grouped.predict(X, by=(KEYS, KEYS)), ValueError, "1 key column"),
        (lambda line, grouped: grouped.predict([1], by=[1]), ValueError, "text.*numbers"),
        (lambda line, grouped: grouped.group("z"), KeyError, "z"),
        (lambda line, grouped: grouped.group(1), KeyError, "1"),
        (lambda line, grouped: grouped["a"], TypeError, "group"),
        (lambda line, grouped: grouped[3], IndexError, "out of bounds"),
        (lambda line, grouped: fastols.fit(X, CUBE[:, :1], axis=0).predict(CUBE), ValueError, "series of shape"),
        (lambda line, grouped: fastols.fit(X, CUBE, axis=0).residuals(X, CUBE[:, :3]), ValueError, "don't match"),
    ],
)
def test_errors(line, grouped, call, error, message):
    with pytest.raises(error, match=message):
        call(line, grouped)


def test_crossing(line, grouped):
    assert line.crossing(7) == 3 and type(line.crossing(7)) is float
    assert line.crossing([1, 2]).tolist() == [0, 0.5]
    for y in ([7, None], np.ma.masked_equal([7, 0], 0)):
        assert line.crossing(y) == approx([3, np.nan], nan_ok=True)
    assert grouped.crossing(grouped.mean_y, by=grouped.keys) == approx(grouped.mean_x)
    assert fastols.fit([1, 2], [2, 4], intercept=False).crossing(3) == approx(1.5)
    assert np.isnan(fastols.fit([1, 2], [5, 5]).crossing(6))


def test_crossing_is_a_date_if_x_was_one():
    x = np.datetime64("2024-01-01T00:00:00.000000001") + np.arange(3).astype("m8[ns]")
    assert fastols.fit(x, [0, 1, 2]).crossing(10) == x[0] + np.timedelta64(10, "ns")
    assert fastols.fit(np.arange(3).astype("m8[h]"), [0, 1, 2]).crossing(1.5) == np.timedelta64(90, "m")
    assert np.isnat(fastols.fit(x, [1, 1, 1]).crossing(2))


@pytest.mark.parametrize("start, days", [("2024", -110_000), ("2024", 200_000), ("2500", -150_000)])
def test_crossing_beyond_the_range_of_nanoseconds(start, days):
    start = np.datetime64(start, "D")
    found = fastols.fit(start + np.arange(3).astype("m8[D]"), [0, 1, 2]).crossing(days)
    assert abs(found - (start + np.timedelta64(days, "D"))) < np.timedelta64(1, "ms")


@pytest.mark.parametrize("cov_type", ["classical", "HC1"])
@pytest.mark.parametrize(
    "index",
    [
        1, -1, np.int8(2), np.array(1), slice(None, None, -1), [2, 0], [], [True, False, True], (0, 1, 2), (..., 3),
        (1, [0, 2]), (1, slice(None), [0, 2]), ([0, 1], [2, 3]), (slice(None), None), True, np.ones((3, 4), bool), (),
    ],
    ids=str,
)  # fmt: skip
def test_indexing_follows_numpy(index, cov_type):
    fit = fastols.fit(X, CUBE, axis=0, by=KEYS, cov_type=cov_type)
    some = fit[index]
    np.testing.assert_array_equal(some.slope_stderr, fit.slope_stderr[index], strict=True)
    np.testing.assert_allclose(some.predict(0), fit.intercept[index], strict=True)
    assert len(some.to_frame()) == np.size(some.slope)


def test_some_groups_keep_their_keys(grouped):
    some = grouped[pd.Series(grouped.keys != "b")]
    assert (some.keys.tolist(), len(some), some.group("c").slope) == (["a", "c"], 2, grouped.slope[2])
    assert np.isnan(some.predict(1, by="b"))
    assert [fit.slope for fit in grouped] == grouped.slope.tolist()


def test_group_takes_a_key_in_any_form():
    fit = fastols.fit(X[:3], Y[:3], by=np.array(["2024-01-01", "2024-01-01", "NaT"], "M8[s]"))
    for key in ("2024-01-01", datetime.date(2024, 1, 1), pd.Timestamp("2024"), pd.Period("2024-01"), fit.keys[0]):
        assert fit.group(key).n == 2
    assert fit.group(pd.NaT).n == fit.group(fit.keys[1]).n == 1
    for key in ("2024-01-01T00:00:00.5", int(fit.keys[0].astype(int))):
        with pytest.raises(KeyError):
            fit.group(key)
    with pytest.raises(ValueError, match="time zone"):
        fit.group(pd.Timestamp("2024", tz="UTC"))
    assert fastols.fit(X, Y, by=np.full(30, 0.1, np.float32)).group(0.1).n == 30


@pytest.mark.parametrize("convert", [pd.DataFrame, pl.DataFrame, pa.table])
def test_to_frame_answers_in_the_library_of_the_data(convert, grouped):
    data = convert({"x": X, "y": Y, "n": KEYS})
    frame = fastols.fit("x", "y", data=data, by="n").to_frame()
    assert type(frame) is type(data) is type(fastols.fit(data["x"], data["y"]).to_frame())
    expected = {name: getattr(grouped, name).tolist() for name in FIELD_NAMES}
    assert nw.from_native(frame).to_dict(as_series=False) == {"n_key": ["a", "b", "c"], **expected}


@pytest.mark.parametrize("backend", BACKENDS)
@pytest.mark.parametrize(
    "keys",
    [
        pa.array([1, 2**62 + 1, None]),
        pa.array([1, 2**64 - 1, None], pa.uint64()),
        pa.array([0.5, 1.5, None]),
        pa.array([False, True, None]),
        pa.array(["", "b", None]),
        pa.DictionaryArray.from_arrays([0, 1, None], ["z", "a"], ordered=True),
        pa.array([0, 1, None], pa.timestamp("s")),
        pa.array([0, 1000, None], pa.timestamp("ns", "Europe/Paris")),
        pa.array([0, 1, None], pa.timestamp("us", "+05:30")),
        pa.array([0, 1, None], pa.duration("s")),
        pa.array([0, 1, None], pa.int8()).cast(pa.decimal128(5, 2)),
    ],
    ids=lambda keys: str(keys.type),
)
def test_keys_come_back_as_they_went_in(keys, backend):
    found = nw.from_native(fastols.fit(X[:3], Y[:3], by=keys).to_frame([], backend))["key"]
    assert found.to_list()[:2] == keys.to_pylist()[:2]
    assert found.is_null().to_list() == [False, False, True]


def test_keys_that_fit_no_dtype_stay_exact_in_pandas():
    assert fastols.fit(X[:2], Y[:2], by=[0.5, 2**53 + 1]).to_frame()["key"].tolist() == [0.5, 2**53 + 1]


def test_to_dict(line, grouped):
    assert line.to_dict(["slope", "status"]) == {"slope": 2, "status": "ok"}
    assert list(line.to_dict()) == list(FIELD_NAMES) == list(line.to_frame())
    assert {name: values.tolist() for name, values in grouped.to_dict("n").items()} == {"key": [*"abc"], "n": [10] * 3}


def test_a_fit_cannot_be_changed():
    fit = fastols.fit(X, Y, by=np.arange(30) % 3)
    before = copy.deepcopy(fit.to_dict())
    with pytest.raises(AttributeError, match="immutable"):
        fit.slope = 0
    with pytest.raises(AttributeError, match="immutable"):
        del fit.slope
    for values in (fit.slope, fit.n, fit.status, fit.keys, fit.to_dict()["key"], fit.to_dict()["slope_pvalue"]):
        with pytest.raises(ValueError, match="read-only"):
            values[0] = 0
    frame = fit.to_frame()
    for name in frame:
        frame.loc[0, name] = frame.loc[1, name]
    np.testing.assert_equal(fit.to_dict(), before)


def test_a_fit_does_not_follow_its_input():
    x, y, keys = X.copy(), Y.copy(), np.arange(30) % 3
    fits = fastols.fit(x, y), fastols.fit(x, y, by=keys)
    x[:] = y[:] = keys[:] = 0
    assert (fits[0].sigma, fits[1].keys.tolist()) == (fastols.fit(X, Y).sigma, [0, 1, 2])


@pytest.mark.parametrize("options", [{}, {"by": pd.Categorical(KEYS)}, {"cov_type": "HC3"}, {"intercept": False}])
def test_pickling(options):
    fit = fastols.fit(X, Y, **options)
    again = pickle.loads(pickle.dumps(fit))
    np.testing.assert_equal([again.to_dict(), again.interval(1)], [fit.to_dict(), fit.interval(1)])
