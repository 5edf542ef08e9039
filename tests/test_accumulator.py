"""Rows in chunks: any split gives the fit of all, in memory and through files."""

import concurrent.futures
import copy
import io
import json
import os
import pickle
import zipfile
from decimal import Decimal
from pathlib import Path, PurePosixPath

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx

import fastols
from fastols import Accumulator
from fastols._states import queue
from tests.hard_data import KINDS, hard_rows, hard_weights
from tests.reference import MANY_FITS, assert_exact

X, Y = np.random.default_rng(0).normal(size=(2, 60))
KEYS = np.array(list("cab" * 20))
DAYS = np.arange(60).astype("M8[D]")
FORMAT_1 = Path(__file__).with_name("format_1.state")


def holding(*columns, **options):
    return Accumulator().update(*columns, **options)


def assert_same(a, b):
    np.testing.assert_equal(a.fit().to_dict(), b.fit().to_dict())


@given(st.sampled_from(list(KINDS)), st.lists(st.integers(0, 200), max_size=70), st.booleans(), st.randoms())
def test_any_split_in_any_order(kind, cuts, intercept, random):
    (x, y), w = hard_rows(kind, 200), hard_weights(200)
    parts = np.split(np.arange(200), sorted(cuts))
    random.shuffle(parts)
    shards = [Accumulator(intercept=intercept) for _ in range(3)]
    for rows in parts:
        random.choice(shards).update(x[rows], y[rows], weights=w[rows])
    assert_exact(fastols.merge(shards).fit(), x, y, w, intercept=intercept, tolerance=MANY_FITS)


def test_a_long_run_of_single_rows():
    (x, y), accumulator = hard_rows("two clocks", 3000), Accumulator()
    for i in range(3000):
        accumulator.update(x[i : i + 1], y[i : i + 1])
    assert_exact(accumulator.fit(), x, y)


@pytest.mark.parametrize("slack", [0, queue._SLACK])
def test_new_keys_in_later_chunks(monkeypatch, slack):
    monkeypatch.setattr(queue, "_SLACK", slack)
    (x, y), accumulator = hard_rows("nanoseconds", 700), Accumulator()
    keys = [None if i % 50 == 7 else f"k{-i // 40}" for i in range(700)]
    for i in range(0, 700, 10):
        assert accumulator.update(x[i : i + 10], y[i : i + 10], by=keys[i : i + 10]) is accumulator
    assert accumulator.keys.tolist() == [*sorted(set(keys) - {None}), None]
    for key, fit in zip(accumulator.keys, accumulator.fit()):
        rows = [k == key for k in keys]
        assert_exact(fit, x[rows], y[rows], tolerance=MANY_FITS)


@pytest.mark.parametrize(
    "a, b, keys",
    [
        (np.array([1, 2], "i1"), np.array([2.0, 2.5]), [1, 2, 2.5]),
        (np.array([1, 2]), np.array([2, 2**64 - 1], "u8"), [1, 2, 2**64 - 1]),
        (np.array([-1, 2]), np.array([2, 2**64 - 1], "u8"), [-1, 2, 2**64 - 1]),
        (np.array([2, 2**53 + 1]), np.array([0.5, 2]), [0.5, 2, 2**53 + 1]),
        ([1, 2], [Decimal(2), Decimal("2.5")], [1, 2, 2.5]),
        (np.array([1, 2], "m8[s]"), np.array([2000, 2001], "m8[ms]"), np.array([1000, 2000, 2001], "m8[ms]").tolist()),
        (pd.Categorical([*"zm"], [*"zma"]), pd.Categorical([*"ma"], [*"zma"]), [*"zma"]),
        (pd.Categorical([*"zm"], [*"zm"]), pl.Series([*"ma"], dtype=pl.Enum([*"zma"])), [*"zma"]),
        (pd.Categorical([30, 20], [30, 20, 10]), pd.Categorical([20, 10], [30, 20, 10]), [30, 20, 10]),
        (pd.Categorical([*"zm"], [*"zm"]), np.array([*"ma"]), [*"amz"]),
    ],
)
def test_keys_of_different_types_meet(a, b, keys):
    merged = holding(X[:2], Y[:2], by=a) + holding(X[:0], Y[:0], by=[]) + holding(X[:2], Y[:2], by=b)
    assert (merged.keys.tolist(), merged.n.tolist()) == (keys, [1, 2, 1])
    assert merged.update([1], [1], by=[None]).n.tolist() == [1, 2, 1, 1]


def test_chunks_differ_in_dtype_and_resolution():
    dated = Accumulator(per="day").update([], []).update([None], [1])
    dated.update(DAYS[:1], Y[:1]).update(DAYS[1:30].astype("M8[ns]"), Y[1:30]).update(DAYS[30:].tolist(), list(Y[30:]))
    assert_exact(dated.fit(), np.arange(60), Y, tolerance=MANY_FITS)
    mixed = holding(np.array([1, 2], "u1"), [2, 3]).update(np.array([4, 7, 9], "f4"), np.array([7, 11, 12]))
    assert mixed.fit().slope == approx(150 / 113)


@pytest.mark.parametrize("convert, slope", [(list, 2), (lambda v: pd.Categorical(v, ["b", "a"]), -2)])
@pytest.mark.parametrize("by", [None, [0, 0]])
def test_a_chunk_may_hold_one_level_alone(convert, slope, by):
    accumulator = Accumulator()
    for level, y in [("b", 3)] * 40 + [(None, 9), ("a", 1)]:
        accumulator.update(convert([level] * 2), [y - 1, y + 1], by=by)
    assert accumulator.fit().slope == approx(slope)


def test_series_in_chunks():
    cube, month = np.random.default_rng(1).normal(size=(3, 60, 9)), np.arange(60) // 25
    for by in (None, month):
        shards = [holding(X[s], cube[:, s], axis=1, by=by if by is None else by[s]) for s in (slice(33), slice(33, 60))]
        assert sum(shards).fit().slope_stderr == approx(fastols.fit(X, cube, axis=1, by=by).slope_stderr)


def test_groups_held_by_unequal_numbers_of_chunks():
    accumulator = Accumulator()
    for count in range(1, 21):
        accumulator.update(X[: 3 * count], Y[: 3 * count], by=np.arange(3 * count) // 3)
    fastols.fit(X * np.nan, Y, by=KEYS)  # Leaves NaN on the stack, for a merge that reads what it never wrote.
    assert accumulator.n.tolist() == [*range(60, 0, -3)]
    assert accumulator.fit().slope == approx(fastols.fit(X, Y, by=np.arange(60) // 3).slope)


def test_empty_is_an_exact_identity():
    for accumulator in (holding(X, Y), holding(DAYS, Y, by=KEYS)):
        assert_same(Accumulator() + accumulator + Accumulator(), accumulator)
    assert_same(holding([], []) + holding(X, Y) + holding([], []), holding(X, Y))
    assert (fastols.merge([]).n, Accumulator().keys, Accumulator().sum_xy) == (0, None, 0)


def test_operands_stay_as_they_are():
    a, b = holding(X, Y), holding(X[:9], Y[:9])
    for derived in (a + b, fastols.merge([a]), copy.copy(a)):
        derived.update(X, Y)
    earlier = a.fit()
    assert (a.n, b.n, a.update(X, Y).n, earlier.n) == (60, 9, 120, 60)


def test_reading_changes_no_bit():
    read, unread = Accumulator(), Accumulator()
    for i in range(60):
        unread.update(X[: i + 1], Y[: i + 1])
        assert read.update(X[: i + 1], Y[: i + 1]).n == (i + 1) * (i + 2) // 2
    assert_same(read, unread)


@pytest.mark.parametrize(
    "x, y, message", [([], [], "too few"), ([1, 1], [1, 2], "constant"), ([1, np.inf], [1, 2], "infinite")]
)
def test_a_missing_answer_shows_at_fit(x, y, message):
    accumulator = holding(np.array(x), np.array(y))
    with pytest.raises(ValueError, match=message):
        accumulator.fit()


def test_nan_policy():
    y = np.r_[Y[1:], np.nan]
    assert holding(X, y).update(X, y).fit().n_omitted == 2
    assert Accumulator(nan_policy="propagate").update(X, y).update(X, Y).fit().status == "missing"
    with pytest.raises(ValueError, match="row 59"):
        Accumulator(nan_policy="raise").update(X, y)


@pytest.mark.parametrize(
    "change, message",
    [
        ({"x": DAYS}, "numbers with an x of dates"),
        ({"x": None}, "x=None"),
        ({"x": X[:5]}, "lengths differ"),
        ({"weights": X}, "negative"),
        ({"by": None}, "ungrouped"),
        ({"by": (KEYS, KEYS)}, "2 key column"),
        ({"by": np.arange(60)}, "text with keys that are numbers"),
        ({"by": pd.cut(X, 2)}, "text with keys that are Interval"),
        ({"y": np.ones((60, 2)), "axis": 0}, "different series"),
    ],
)
def test_an_update_that_fails_changes_nothing(change, message):
    accumulator = holding(X, Y, by=KEYS)
    with pytest.raises(ValueError, match=message):
        accumulator.update(**{"x": X, "y": Y, "by": KEYS} | change)
    assert_same(accumulator, holding(X, Y, by=KEYS))


def test_unlike_things_do_not_merge():
    data = {"x": X, "y": Y, "a": KEYS, "b": KEYS}
    for a, b, message in [
        (Accumulator(), Accumulator(intercept=False), "intercept"),
        (Accumulator(per="day"), Accumulator(per="1h"), "per"),
        (Accumulator(), Accumulator(nan_policy="raise"), "nan_policy"),
        (holding(DAYS, Y), holding(pd.DatetimeIndex(DAYS, tz="UTC"), Y), "time zone"),
        (holding(["a", "b"], [1, 2]), holding(["c"], [1]), "3 levels"),
        (holding(["a", "b"], [1, 2]), holding(pd.Categorical(["a"], ["b", "a"]), [1]), "different orders"),
        (holding("x", "y", data=data, by=["a", "b"]), holding("x", "y", data=data, by=["b", "a"]), "different orders"),
        (holding("x", ["x", "y"], data=data), holding("x", ["y", "x"], data=data), "different series"),
    ]:
        with pytest.raises(ValueError, match=message):
            a + b
    assert (Accumulator(per="day") + Accumulator(per="24h")).n == 0
    with pytest.raises(TypeError, match="found Fit"):
        fastols.merge([fastols.fit(X, Y)])


def test_threads_share_one():
    accumulator = Accumulator()
    with concurrent.futures.ThreadPoolExecutor(8) as threads:
        counts = list(threads.map(lambda _: accumulator.update(X, Y, by=KEYS).n.tolist(), range(200)))
    assert accumulator.n.tolist() == [4000] * 3 and all(a == b == c for a, b, c in counts)
    assert accumulator.fit().slope == approx(fastols.fit(X, Y, by=KEYS).slope, rel=1e-12)


def test_plain_sums():
    x, w = np.arange(60), np.exp(X)
    terms = {"w": 1, "x": x, "y": Y, "xx": x * x, "xy": x * Y, "yy": Y * Y}
    one, many = holding(x, Y, weights=w), Accumulator(per="day").update(DAYS, Y, weights=w, by=x % 2)
    for name, term in terms.items():
        assert getattr(one, f"sum_{name}") == approx((w * term).sum())
        assert getattr(many, f"sum_{name}") == approx(np.bincount(x % 2, w * term))
    assert (repr(one), repr(many)) == ("Accumulator(60 rows)", "Accumulator(60 rows in 2 fits)")


MOMENTS = ("n", "mean_x", "mean_y", "sxx", "sxy", "syy")


def test_from_moments():
    one = Accumulator.from_moments(**fastols.fit(X[:20], Y[:20]).to_dict(MOMENTS)).update(X[20:], Y[20:])
    assert_exact(one.fit(), X, Y, tolerance=MANY_FITS)
    fit = fastols.fit(X, Y, by=KEYS)
    many = Accumulator.from_moments(**{name: getattr(fit, name)[::-1] for name in MOMENTS}, keys=[*"cba"])
    assert many.fit().slope_stderr == approx(fit.slope_stderr)
    assert Accumulator.from_moments(n=3, mean_x=0, mean_y=0, sxx=1, sxy=1, syy=1 - 1e-16).fit().rss == 0
    assert Accumulator.from_moments(**dict.fromkeys(MOMENTS) | {"n": 0}).n == 0


@pytest.mark.parametrize("change", [{"n": 1.5}, {"sxx": -1}, {"mean_x": None}, {"keys": ["a", "b"]}])
def test_bad_moments(change):
    with pytest.raises(ValueError, match="must|sum of squares"):
        Accumulator.from_moments(**dict.fromkeys(MOMENTS, 2) | change)


SAVED = {
    "one line": lambda: Accumulator(intercept=False, nan_policy="raise").update(X, Y),
    "dates": lambda: Accumulator(per="year").update(pd.DatetimeIndex(DAYS, tz="Asia/Tokyo"), Y),
    "levels": lambda: holding(pd.Categorical(["b", "a", "a"] * 20, ["b", "a"]), Y),
    "keys": lambda: holding(X, Y, by=([None, "é\0", ""] * 20, [1, None] * 30, DAYS[:2].repeat(30))),
    "odd keys": lambda: holding(X, Y, by=([Decimal("0.10"), 10**30] * 30, [b"\xff"] * 60, [np.nan, -np.inf] * 30)),
    "categories": lambda: holding(X, Y, by=pd.Categorical(KEYS, [*"cbaz"])),
    "no groups": lambda: holding([], [], by=[]),
    "series": lambda: holding(X, np.outer([1, 2], Y), axis=1, by=KEYS, weights=abs(X)),
    "names": lambda: holding("x", ["x", "y"], data=pl.DataFrame({"x": X, "y": Y})),
    "infinite": lambda: holding([1, np.inf], [1, 2], by=[1, 1]),
}


@pytest.mark.parametrize("kind", SAVED)
def test_saving_and_pickling_keep_everything(kind, tmp_path):
    accumulator = SAVED[kind]()
    accumulator.save(tmp_path / "state")
    for again in (Accumulator.load(str(tmp_path / "state")), pickle.loads(pickle.dumps(accumulator))):
        assert_same(again, accumulator)
        assert_same(again + accumulator, accumulator + accumulator)
        assert again.fit().summary() == accumulator.fit().summary()
        assert type(again.fit().to_frame()) is type(accumulator.fit().to_frame())


def test_an_empty_accumulator_saves_its_options(tmp_path):
    Accumulator(per="day").save(tmp_path / "state")
    assert Accumulator.load(tmp_path / "state").update(DAYS, np.arange(60), by=KEYS).fit().slope == approx([1] * 3)


def test_a_save_that_fails_leaves_the_old_file(tmp_path):
    holding(X, Y).save(tmp_path / "state")
    with pytest.raises(TypeError, match="cannot save a key of type PurePosixPath"):
        holding(X, Y, by=[PurePosixPath("a")] * 60).save(tmp_path / "state")
    assert os.listdir(tmp_path) == ["state"] and Accumulator.load(tmp_path / "state").n == 60
    with pytest.raises(FileNotFoundError, match=r"nowhere\W+state"):
        holding(X, Y).save(tmp_path / "nowhere" / "state")


@pytest.mark.skipif(os.name != "nt", reason="needs Windows, which replaces no file that is open")
@pytest.mark.parametrize("mode", [0o600, 0o400])
def test_a_save_that_is_denied_leaves_only_the_old_file(mode, tmp_path):
    holding(X, Y).save(path := tmp_path / "state")
    path.chmod(mode)
    with open(path, "rb"), pytest.raises(PermissionError, match="state"):
        Accumulator().save(path)
    assert os.listdir(tmp_path) == ["state"] and Accumulator.load(path).n == 60


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="needs named pipes")
def test_a_pipe_is_written_to_and_not_replaced(tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    with open(os.open(pipe, os.O_RDONLY | os.O_NONBLOCK), "rb") as reader:
        holding(X, Y).save(pipe)
        (tmp_path / "state").write_bytes(reader.read())
    assert pipe.is_fifo() and Accumulator.load(tmp_path / "state").n == 60


def test_a_file_of_format_1():
    """It holds, by sensor, these (day of January 2024 in UTC, level, weight), with the slope per day:

    north    (1, 2, 1), (2, 3, 2), (4, 7, 1), (5, missing, 1)
    south    (1, 10, 0.5), (3, 6, 0.5), (9, 0, 0)
    missing  (7, 1, 3)
    """
    accumulator = Accumulator.load(FORMAT_1)
    assert accumulator.keys.tolist() == ["north", "south", None]
    assert (accumulator.n.tolist(), accumulator.sum_w.tolist()) == ([3, 2, 1], [4, 1, 3])
    fit, days = accumulator.fit(), np.array([1, 2, 4]) + 19_722
    assert_exact(fit[0], days, [2, 3, 7], [1, 2, 1])
    assert (fit.slope[1], fit.status[2], fit.n_omitted) == (approx(-2), "too_few_rows", 1)
    assert fit.predict(pd.Timestamp("2024-01-02", tz="UTC"), by="south") == approx(8)
    assert fit.summary().startswith("level ~ time, by sensor, weighted")


def test_damage_anywhere_is_refused_or_harmless(tmp_path):
    content, path = FORMAT_1.read_bytes(), tmp_path / "damaged.state"
    for at in range(0, len(content), 23):
        for damaged in (content[:at], content[:at] + bytes([content[at] ^ 0x10]) + content[at + 1 :]):
            path.write_bytes(damaged)
            try:
                loaded = Accumulator.load(path)
            except ValueError as error:
                assert "damaged.state is damaged" in str(error)
            else:
                assert_same(loaded, Accumulator.load(FORMAT_1))


def rewritten(path, member, change):
    with zipfile.ZipFile(FORMAT_1) as old, zipfile.ZipFile(path, "w") as new:
        for name in old.namelist():
            new.writestr(name, change(old.read(name)) if name == member else old.read(name))
    return path


def test_a_newer_file_is_refused(tmp_path):
    path = rewritten(tmp_path / "new.state", "header.json", lambda old: json.dumps(json.loads(old) | {"version": 3}))
    with pytest.raises(ValueError, match="new.state has format version 3"):
        Accumulator.load(path)


@pytest.mark.parametrize(
    "member, array",
    [
        ("key0_missing.npy", np.zeros(1, bool)),
        ("n.npy", np.array([3, -2, 1])),
        ("sxx.npy", np.zeros(2)),
        ("sxx.npy", np.array([None] * 3)),
    ],
)
def test_a_file_that_contradicts_itself(tmp_path, member, array):
    np.save(content := io.BytesIO(), array)
    with pytest.raises(ValueError, match="odd.state is damaged"):
        Accumulator.load(rewritten(tmp_path / "odd.state", member, lambda _: content.getvalue()))


@pytest.mark.parametrize("size", [3, 900])
def test_small_grouped_chunks_in_a_reused_buffer(size):
    rng, accumulator = np.random.default_rng(0), fastols.Accumulator()
    rows, buffer = rng.integers(0, 20, (3, 300 * size)), np.empty((3, size), int)
    for i, chunk in enumerate(np.split(rows, 300, axis=1)):
        buffer[:] = chunk
        accumulator.update(buffer[0].astype("f4") if i % 280 == 5 else buffer[0], buffer[1], by=buffer[2])
        if i == 7:
            snapshot = accumulator + fastols.Accumulator()
            with pytest.raises(ValueError, match="text"):
                accumulator.update(buffer[0], buffer[1], by=buffer[2].astype(str))
    assert snapshot.n.sum() == 8 * size
    whole = fastols.fit(rows[0], rows[1], by=rows[2])
    np.testing.assert_array_equal(accumulator.n, whole.n)
    np.testing.assert_allclose((fastols.Accumulator() + accumulator).fit().slope, whole.slope, atol=1e-14)


@pytest.mark.parametrize("order", [1, -1])
def test_date_keys_with_no_common_resolution_fail_the_update(order):
    first, second = [np.array(["1500-01-01"] * 2, "M8[D]"), np.array([1, 1], "M8[ns]")][::order]
    accumulator = fastols.Accumulator().update([1, 2], [1, 3], by=first)
    with pytest.raises(ValueError, match="resolution"):
        accumulator.update([1, 2], [1, 3], by=second)
    assert accumulator.fit().slope.tolist() == [2]
