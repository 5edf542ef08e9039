import copy
import datetime
import pickle
import sys
import threading
from decimal import Decimal
from fractions import Fraction
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import xarray as xr

import fastols
from fastols import Online
from fastols._online import history, memory
from fastols._windows.definitions import INFERENCE
from fastols._windows.window_fits import WINDOW_FIELDS
from tests.hard_data import KINDS, hard_rows, hard_weights, with_gaps
from tests.reference import WINDOWS, assert_exact, exact
from tests.windows.reference import assert_lines, exact_windows

MODES = {
    "expanding": {},
    "rows": {"window": 20},
    "width": {"width": 70},
    "halflife": {"halflife": 9},
    "timed halflife": {"halflife": 9},
}


def times_for(mode, n):
    return np.random.default_rng(0).choice([0, 1, 2, 40], n, p=[0.4, 0.3, 0.29, 0.01]).cumsum() + 2**62 if (
        mode in ("width", "timed halflife")
    ) else None  # fmt: skip


def at_once(x, y, options, **more):
    call = fastols.ewm if "halflife" in options else fastols.rolling if options else fastols.expanding
    return call(x, y, **options, **{name: value for name, value in more.items() if value is not None})


@pytest.mark.parametrize("kind", [kind for kind in KINDS if kind != "tiny start"])
@pytest.mark.parametrize("mode", ["expanding", "rows", "width"])
def test_every_push_is_its_own_exact_fit(kind, mode):
    n, weighted = 300, len(kind) % 2
    (x, y), on = hard_rows(kind, n), times_for(mode, n)
    y, weights = with_gaps(y), hard_weights(n) if weighted else np.ones(n)
    live, lines = Online(**MODES[mode], min_periods=3), []
    for row in zip(x.tolist(), y.tolist(), weights.tolist(), [None] * n if on is None else on.tolist()):
        lines.append((live.push(*row), live.intercept))
        np.testing.assert_equal(lines[-1][0], live.slope)
    ends = np.arange(n) + 1
    starts = (
        on.searchsorted(on - 70, "right") if mode == "width" else np.maximum(ends - MODES[mode].get("window", n), 0)
    )
    assert_lines(*np.transpose(lines), list(exact_windows(x, y, weights, True, starts, ends)), 3)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("mode", ["halflife", "timed halflife"])
def test_decay_is_the_exact_weighted_fit(kind, mode):
    """Just after a fold, where both levels count."""
    (x, y), on = hard_rows(kind, 4110), times_for(mode, 4110)
    ages = np.arange(4110) if on is None else on - on[0]
    live = Online(halflife=40).extend(x, with_gaps(y), on=on)
    truth = exact(x, with_gaps(y), 2 ** ((ages - ages[-1]) / 40))
    assert_lines(np.array([live.slope]), np.array([live.intercept]), [truth], 2)
    live = Online(halflife=4).extend(x, with_gaps(y), on=on)
    expected = fastols.ewm(x, with_gaps(y), halflife=4, on=on, stats="status").status[-1]
    assert live.status == expected


@pytest.mark.parametrize("series", [None, 11])
@pytest.mark.parametrize("intercept", [True, False])
@pytest.mark.parametrize("mode", MODES)
def test_every_field_is_that_of_the_last_row(mode, intercept, series):
    rng, on = np.random.default_rng(1), times_for(mode, 150)
    x, y, weights = rng.random((3, 150, series) if series else (3, 150))
    y[rng.random(y.shape) < 0.02], weights[70] = np.nan, 0
    names = [name for name in WINDOW_FIELDS if "halflife" not in mode or name not in INFERENCE]
    fits = at_once(x, y, MODES[mode], weights=weights, on=on, intercept=intercept, axis=0, stats=names)
    live = Online(**MODES[mode], series=series, intercept=intercept)
    assert np.isnan(live.slope).all()
    for i in range(150):
        slope = live.push(x[i], y[i], weights[i], None if on is None else on[i])
        np.testing.assert_allclose(slope, fits.slope[i], 1e-9)
        for name in names if i % 14 == 0 else ():
            check = np.testing.assert_array_equal if name in ("status", "n") else np.testing.assert_allclose
            check(getattr(live, name), getattr(fits, name)[i], **({} if name in ("status", "n") else {"atol": 1e-9}))
    np.testing.assert_allclose(live.predict(x[-1]), fits.fitted[-1], 1e-9)


@pytest.mark.parametrize("series", [None, 3])
@pytest.mark.parametrize("mode", MODES)
def test_pushes_chunks_and_pickles_give_the_same_bits(mode, series, monkeypatch):
    monkeypatch.setattr(history, "_CHUNK_VALUES", 100)
    monkeypatch.setattr(memory, "_ALLOCATED_AT_ONCE", 0)
    options = {"window": 150} if mode == "rows" else MODES[mode]
    y, on = np.random.default_rng(2).normal(size=(1500, series) if series else 1500), times_for(mode, 1500)
    pushed, extended = Online(**options, series=series), Online(**options, series=series)
    for i in range(1500):
        pushed.push(None, y[i], on=None if on is None else int(on[i]))
    for rows in np.split(np.arange(1500), [0, 1, 70, 1300]):
        extended = pickle.loads(pickle.dumps(extended))
        assert extended.extend(None, y[rows], on=None if on is None else on[rows]) is extended
    np.testing.assert_array_equal([pushed.intercept, pushed.rss], [extended.intercept, extended.rss])
    np.testing.assert_allclose(pushed.intercept, at_once(None, y, options, on=on, axis=0).intercept[-1], 1e-9)


@pytest.mark.parametrize("window", [None, 7, 4200])
def test_many_series_are_each_their_own(window, monkeypatch):
    monkeypatch.setattr(memory, "_ALLOCATED_AT_ONCE", 0)
    x, *ys = np.random.default_rng(4).normal(size=(10, 8500))
    live = Online(window, series=9)
    for value, row in zip(x, np.array(ys).T):
        slopes = live.push(value, row)
    assert slopes.tolist() == [Online(window).extend(x, y).slope for y in ys]


def test_a_pickle_of_format_1_goes_on():
    content = (Path(__file__).parent / "format_1.pickle").read_bytes()
    assert b"fastols._" not in content
    one, many = pickle.loads(content)
    assert one.push(5, 25) == 8
    assert many.push(datetime.date(2024, 1, 6), [25, -5]) == pytest.approx([8, -1])


@pytest.mark.parametrize("spike", [1e9, 1e300, np.inf])
def test_a_spike_that_has_left_leaves_no_trace(spike):
    live = Online(4).extend([0.1, spike, 0.4, 0.3], [0.2, -spike, 0.7, 0.5])
    slopes = [live.push(x, y) for x, y in zip([0.5, 0.8, 0.6, 0.9, 0.7, 1.2], [0.9, 1.4, 1.3, 1.6, 1.5, 2.2])]
    assert slopes[-4:] == pytest.approx([49 / 26, 1.5, 0.8, 10 / 7], rel=1e-14)


@pytest.mark.parametrize("window", [None, 1_000_000])
def test_rounding_does_not_grow_with_the_rows(window):
    x = np.resize([0.1, 0.7], 2_000_100)
    live = Online(window).extend(x, 3 * x)
    assert live.sxx == pytest.approx(float(live.n * (Fraction(0.7) - Fraction(0.1)) ** 2 / 4), rel=WINDOWS / 10)


def test_memory_follows_the_window():
    live = Online(width=10).extend(None, np.ones(50_000), on=np.zeros(50_000))
    assert len(pickle.dumps(live)) > 1e6
    live.extend(None, np.ones(1000), on=np.arange(1000))
    assert live.n == 10
    assert live._memory.nbytes < 10_000
    assert Online(10**30, min_periods=2).extend([1, 2], [1, 3]).slope == 2
    assert Online(10**12, series=1000)._memory.nbytes < 1e7


@pytest.mark.parametrize(
    "convert, unit",
    [
        (lambda i: 10**18 + i, 1),
        (lambda i: 10**20 + i, 1),
        (lambda i: np.uint64(2**63 + i), 1),
        (lambda i: np.int8(i), 1),
        (lambda i: np.array(i), 1),
        (lambda i: Decimal(10**20 + i), 1),
        (lambda i: Fraction(i, 3), 3),
        (lambda i: np.datetime64("2024", "ns") + np.timedelta64(i, "ns"), 1e9),
        (lambda i: pd.Timestamp("2024", tz="Asia/Tokyo") + pd.Timedelta(i), 1e9),
        (lambda i: datetime.datetime(2024, 1, 1, microsecond=i), 1e6),
        (lambda i: datetime.datetime(2024, 1, 1, microsecond=i, tzinfo=datetime.UTC), 1e6),
        (lambda i: datetime.date(2024, 1, 1 + i), 1 / 86_400),
        (lambda i: pd.Period("2024-01-01", "D") + i, 1 / 86_400),
        (lambda i: datetime.timedelta(9000, 0, i), 1e6),
        (lambda i: pd.Timedelta(10**18 + i), 1e9),
    ],
)
def test_scalars_keep_every_digit(convert, unit):
    for live, wrap in ((Online(3), float), (Online(3, series=2), lambda y: [y, y])):
        for i in (0, 1, 3, 4):
            live.push(convert(i), wrap(2.0 * i))
        assert live.slope == pytest.approx(2 * unit, rel=1e-14)
        assert live.predict(convert(7)) == pytest.approx(14, rel=1e-14)


@pytest.mark.parametrize("missing", [None, np.nan, pd.NA, pd.NaT, np.datetime64("NaT", "s"), np.ma.masked])
def test_a_missing_value_keeps_its_place(missing):
    live = Online(4, min_periods=2, per="day")
    for day, y in [(1, 9.0), (2, 1.0), (3, missing), (None, 5.0), (4, 7.0)]:
        live.push(missing if day is None else datetime.date(2024, 1, day), y)
    assert (live.n, live.slope, live.predict("2024-01-05")) == pytest.approx((2, 3, 10))


@pytest.mark.parametrize("options", [{"window": "36h"}, {"window": "1mo1d"}, {"halflife": "2d"}])
def test_windows_of_dates(options):
    times = pd.date_range("2024-02-20", "2024-05-05", freq="5h", tz="Europe/Berlin")
    y = np.random.default_rng(3).normal(size=len(times))
    fits = at_once(times, y, options, per="day")
    live = Online(**options, per="day").extend(times[:100], y[:100])
    slopes = [live.push(time, value) for time, value in zip(times[100:], y[100:])]
    np.testing.assert_allclose(slopes, fits.slope[100:], 1e-9)
    many = Online(**options, series=2).extend(y, np.c_[y, -y], on=pl.Series(times))
    assert many.push(1.0, [1.0, -1.0], on=times[-1]) == pytest.approx([1, -1])


DAY = datetime.date(2024, 1, 1)
BAD = [
    (lambda live, y: live.push(1.0, y, -1.0, 9), "negative"),
    (lambda live, y: live.push(1.0, y, on=2), "never decrease"),
    (lambda live, y: live.push(1.0, y, on=np.nan), "present"),
    (lambda live, y: live.push(1.0, y, on=np.inf), "finite"),
    (lambda live, y: live.push(1.0, y), "on has held numbers"),
    (lambda live, y: live.push(1.0, y, on=DAY), "now holds dates"),
    (lambda live, y: live.push(DAY, y, on=9), "x has held numbers"),
    (lambda live, y: live.push("1", y, on=9), "text"),
    (lambda live, y: live.push(1j, y, on=9), "complex"),
    (lambda live, y: live.push(10**400, y, on=9), "out of range"),
    (lambda live, y: live.push([1.0, 2.0, 3.0], y, on=9), "x must"),
    (lambda live, y: live.push(1.0, np.ones(5), on=9), "y must"),
    (lambda live, y: live.push(1.0, DAY, on=9), "y must"),
    (lambda live, y: live.extend([1, 2, 3], [y] * 3, on=[7, 9, 8]), "row 2 "),
    (lambda live, y: live.extend([1, 2, 3], [y] * 3, on=[2, 8, 9]), "row 0 "),
    (lambda live, y: live.extend([1, 2, 3], [y] * 3, on=[7, 8, 9], weights=[1, 1, -1]), "row 2 "),
    (lambda live, y: live.extend([1, 2], [y] * 3, on=[7, 8, 9]), "shape"),
    (lambda live, y: live.extend(np.ones((3, 5)), [y] * 3, on=[7, 8, 9]), "one predictor"),
    (lambda live, y: live.extend({"a": [1], "b": [2]}, [y], on=[7]), "one predictor"),
    (lambda live, y: live.extend(None, [y], on=[7]), "x=None"),
    (lambda live, y: live.extend(1.0, 2.0, on=7), "single value|out of range"),
    (lambda live, y: live.predict(DAY), "x has held numbers"),
]


@pytest.mark.parametrize("series", [None, 2])
@pytest.mark.parametrize("call, message", BAD)
def test_a_bad_call_changes_nothing(call, message, series):
    y = np.ones(2) if series else 1.0
    live = Online(width=5, series=series).extend([1, 2, 4], [y, 2 * y, 3 * y], on=[1, 2, 3])
    before = pickle.dumps(live)
    with pytest.raises((ValueError, TypeError), match=message):
        call(live, y)
    assert pickle.dumps(live) == before


@pytest.mark.parametrize(
    "options, row, message",
    [
        ({"window": 5, "halflife": 2}, {}, "not both"),
        ({"window": 0}, {}, "at least 1"),
        ({"window": 2, "min_periods": 3}, {}, "more than window"),
        ({"series": 0}, {}, "series"),
        ({"window": 2}, {"on": 1}, "counts rows"),
        ({}, {"on": 1}, "every row stays"),
        ({"width": 2}, {}, "pass on="),
        ({"window": "1h"}, {}, "no dates"),
        ({"window": "1h"}, {"on": 1}, "give width"),
        ({"halflife": 2}, {"on": DAY}, "give a duration"),
        ({"halflife": "1mo"}, {}, "no fixed length"),
        ({"per": "day"}, {}, "per="),
    ],
)
def test_bad_options(options, row, message):
    with pytest.raises(ValueError, match=message):
        Online(**options).push(1.0, 2.0, **row)


def test_decay_gives_no_inference():
    with pytest.raises(ValueError, match="inference"):
        Online(halflife=2).slope_stderr  # noqa: B018


def test_series_are_held_to_their_labels():
    frame = pd.DataFrame({"a": [1.0, 2], "b": [1.0, 4]})
    live = Online(series=2).extend(pd.Series([0, 1]), frame)
    assert live.push(2, pd.Series({"a": 3, "b": 7})).tolist() == [1, 3]
    assert live.predict([[0], [1]]).tolist() == [[1, 1], [2, 4]]
    with pytest.raises(ValueError, match="labelled differently"):
        copy.copy(live).push(3, pd.Series({"b": 10, "a": 4}))
    with pytest.raises(ValueError, match="labelled differently"):
        live.extend([3, 4], pl.from_pandas(frame[["b", "a"]]))
    assert live.predict(pd.Series({"a": 1, "b": 10})).tolist() == [2, 31]
    for swapped in (pd.Series({"b": 10, "a": 1}), frame[["b", "a"]], xr.DataArray([10, 1], {"series": ["b", "a"]})):
        with pytest.raises(ValueError, match="labelled differently"):
            live.predict(swapped)


def test_a_frame_of_one_column_is_the_x_of_all_series():
    frame = pd.DataFrame({"market": [0, 1], "a": [1.0, 2], "b": [1.0, 4]})
    live = Online(series=2).extend(frame[["market"]], frame[["a", "b"]])
    assert live.predict(frame[["market"]]).tolist() == [[1, 1], [2, 4]]


@pytest.mark.parametrize("container", [pa.array, xr.DataArray, lambda values: map(np.array, values)])
@pytest.mark.parametrize("x", [2**60 + np.arange(3), (2**60 + np.arange(3)).astype("M8[ns]")])
def test_the_items_of_any_container_are_pushed_with_every_digit(container, x):
    live = Online(per="ns" if x.dtype.kind == "M" else None)
    for row in zip(container(x), container(np.array([1.0, np.nan, 5]))):
        live.push(*row)
    assert (live.slope, live.n, live.predict(row[0])) == (2, 2, 5)


@pytest.mark.parametrize("container", [list, pd.Series, pl.Series, pa.array])
def test_utc_is_a_time_zone_in_every_container(container):
    *history, today = (datetime.datetime(2020, 1, day, tzinfo=datetime.UTC) for day in (1, 2, 3))
    live = Online("1mo", per="day").extend(container(history), [1, 3])
    with pytest.raises(ValueError, match="time zone"):
        live.push(today.replace(tzinfo=None), 5)
    assert live.push(today, 5) == pytest.approx(2)


@pytest.mark.parametrize("container", [list, np.array, pd.Series, pl.Series])
@pytest.mark.parametrize("zone, suffix", [(None, ""), ("UTC", "T00:00Z")])
def test_predict_takes_dates_as_text(container, zone, suffix):
    live = Online().extend(pd.date_range("2020-01-01", periods=3, tz=zone), [1, 2, 3])
    assert live.predict(container([f"2020-01-05{suffix}", f"2020-01-07{suffix}"])) == pytest.approx([5, 7])


@pytest.mark.parametrize("options", [{"width": 1}, {"window": 10**9, "min_periods": 2}])
def test_threads_lose_no_row(options):
    live, on, interval = Online(**options), 0 if "width" in options else None, sys.getswitchinterval()
    x, y = hard_rows("normal", 20_000)

    def work(part):
        for rows in np.split(part, 20):
            live.extend(x[rows[:50]], y[rows[:50]], on=None if on is None else np.zeros(50))
            for row in rows[50:]:
                live.push(x[row], y[row], on=on)

    threads = [threading.Thread(target=work, args=[part]) for part in np.split(np.arange(20_000), 4)]
    sys.setswitchinterval(1e-6)
    try:
        for thread in threads:
            thread.start()
        for thread in threads:
            thread.join()
    finally:
        sys.setswitchinterval(interval)
    assert_exact(live, x, y, tolerance=WINDOWS)
