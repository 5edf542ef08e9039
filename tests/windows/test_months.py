import datetime

import cftime
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import fastols
from fastols._windows import moving
from tests.windows.reference import assert_lines, exact_windows

ZONES = [None, "UTC", "America/New_York", "America/Sao_Paulo", "Australia/Lord_Howe"]


def counts(on, window, **options):
    return fastols.rolling(None, np.zeros(len(on)), window, on=on, stats="n", **options).n


@pytest.mark.parametrize("zone", ZONES)
@pytest.mark.parametrize("window", ["1mo", "1q", "1y", "8mo", "1mo15d", "1mo48h", "1y6mo1w1ns"])
def test_every_half_hour_as_in_polars(zone, window, monkeypatch):
    monkeypatch.setattr(moving, "_CALENDAR_ROWS", 20_000)
    start, end = datetime.datetime(2018, 1, 1), datetime.datetime(2020, 4, 2)
    frame = pl.DataFrame({"t": pl.datetime_range(start, end, "30m", time_unit="ns", time_zone=zone, eager=True)})
    np.testing.assert_array_equal(counts(frame["t"], window), frame.rolling("t", period=window).agg(pl.len())["len"])


@pytest.mark.parametrize("closed", ["right", "left"])
@pytest.mark.parametrize("zone", [None, "Europe/London"])
def test_groups_and_ties_are_their_own_exact_fit(closed, zone, eager_threads):
    rng = np.random.default_rng(0)
    times = np.datetime64("1969-06-01", "ms") + rng.choice([0, 1, 6, 30], 3000).cumsum() * 3_600_000
    frame = pl.DataFrame(
        {"t": times, "key": rng.integers(0, 3, 3000), "x": rng.normal(size=3000), "y": rng.random(3000)}
    )
    frame = frame.with_columns(pl.col("t").dt.replace_time_zone(zone and "UTC"))
    frame = frame.with_columns(pl.col("t").dt.convert_time_zone(zone)) if zone else frame
    fits = fastols.rolling("x", "y", "2 months", on="t", by="key", data=frame, closed=closed)
    for (key,), part in frame.group_by("key"):
        ticks, cuts = part["t"].to_numpy(), np.maximum.accumulate(part["t"].dt.offset_by("-2mo").to_numpy())
        ends = ticks.searchsorted(ticks) if closed == "left" else np.arange(len(part)) + 1
        truths = list(exact_windows(*part["x", "y"].to_numpy().T, None, True, ticks.searchsorted(cuts, closed), ends))
        rows = frame["key"].to_numpy() == key
        assert_lines(fits.slope[rows], fits.intercept[rows], truths, 2)


def test_the_end_of_a_shorter_month_to_the_nanosecond():
    times = np.datetime64("2023-02-28", "ns") + np.array([0, 1, 2, 31 * 86_400 * 10**9 + 1])
    assert counts(times, "1mo")[-1] == 2
    assert counts(times, "1mo", closed="left")[-1] == 2
    assert counts(np.array(["2023-02-28", "2023-03-01", "2024-02-29"], "M8[D]"), np.timedelta64(1, "Y"))[-1] == 2


def test_a_zone_that_has_no_name():
    """In UTC the last of these is in February, and a month before it is 28 January."""
    times = pd.to_datetime(["2023-01-30T12:00+09:00", "2023-02-15T12:00+09:00", "2023-03-01T03:00+09:00"])
    for on in (times, pd.Series(times), list(times.to_pydatetime()), pa.array(times)):
        assert counts(on, "1mo").tolist() == [1, 2, 2]
    assert counts(times.tz_convert("UTC"), "1mo").tolist() == [1, 2, 3]


@pytest.mark.parametrize("calendar", ["360_day", "noleap", "all_leap", "julian"])
def test_the_calendars_of_climate_models(calendar):
    dates = cftime.num2date(np.arange(900), "days since 1899-01-01", calendar)
    for date, count in zip(dates[365:], counts(dates, "1q")[365:]):
        year, month = divmod(date.year * 12 + date.month - 4, 12)
        first = date.replace(year=year, month=month + 1, day=1)
        assert count == (date - first.replace(day=min(date.day, first.daysinmonth))).days


def test_far_dates_and_long_windows():
    times = np.array(["-5000-01-01", "2000-01-01", "12000-01-01"], "M8[s]")
    for on in (times, pa.array(times).cast(pa.timestamp("s", "Europe/Paris"))):
        assert counts(on, "8000y").tolist() == [1, 2, 1]
        assert counts(on, f"{10**30}y").tolist() == [1, 2, 3]


def test_where_months_have_no_length():
    elapsed = np.array([0, 365, 366], "m8[D]")
    assert counts(elapsed, "1y").tolist() == [1, 2, 2]
    with pytest.raises(ValueError, match='"30.4375d"'):
        counts(elapsed, "1mo")
    with pytest.raises(ValueError, match='"91.3125d"'):
        fastols.ewm(np.datetime64("2024") + elapsed, [1, 2, 4], halflife="1q")
    with pytest.raises(ValueError, match="row 1 "):
        counts(pd.to_datetime(["2024-03-01", None, "2024-01-01"]).tz_localize("Asia/Tokyo"), "1mo")
