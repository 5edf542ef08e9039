"""Small calls skip steps of the general path. They must give just what it gives, to the bit."""

import gc
import weakref
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import xarray as xr
from hypothesis import given
from hypothesis import strategies as st

import fastols
from fastols import _accumulator, _fit
from fastols._prepared import signatures
from fastols._prepared.cache import PreparedCalls
from fastols._reduce import plain
from tests.hard_data import hard_rows

TABLES = {
    "dict": dict,
    "lists": lambda columns: {name: values.tolist() for name, values in columns.items()},
    "pandas": pd.DataFrame,
    "Polars": pl.DataFrame,
    "Arrow": pa.table,
    "Arrow in chunks": lambda columns: pa.Table.from_batches(pa.table(columns).to_batches(7)),
    "Polars in chunks": lambda columns: pl.concat(pl.DataFrame(columns).iter_slices(7), rechunk=False),
}
RNG = np.random.default_rng(0)


def outcome(call):
    try:
        fit = call()
    except (ValueError, TypeError) as error:
        return repr(error)
    fit = fit.fit() if isinstance(fit, fastols.Accumulator) else fit
    return [fit.slope, fit.intercept, fit.r2, fit.to_dict(), fit.summary(), type(fit.to_frame()), fit.n_omitted]


def assert_as_general(calls, prepared=True):
    """The calls, in order, give what the general path gives; and some of them are answered by a prepared call."""
    answers = []

    class Watched(PreparedCalls):
        def run(self, call, options):
            answers.append(super().run(call, options))
            return answers[-1]

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(plain, "MOST_ROWS", -1)
        for module in (_fit, _accumulator):
            patch.setattr(module, "_prepared", Watched())
        found = [outcome(call) for call in calls]
        patch.setattr(signatures, "MOST_VALUES", -1)
        np.testing.assert_equal(found, [outcome(call) for call in calls])
    assert not prepared or any(answer is not None for answer in answers)


def fitting(*rows, **options):
    return lambda: fastols.fit(*rows, **options)


@pytest.mark.parametrize("kind", ["normal", "long integers", "float32"])
def test_one_kernel_call_gives_the_general_bits(kind, monkeypatch):
    def everything(fit):
        bands = [*fit.interval(x), *fit.interval(x, "prediction", 0.9)]
        rows = [fit.predict(x), fit.residuals(x, y), *bands, fit.predict(2.5), fit.interval(2.5)]
        return [outcome(lambda: fit), rows, [type(row) for row in rows]]

    x, y = hard_rows(kind, 2100)
    assert "_plain" in vars(fastols.fit(x, y))
    found = everything(fastols.fit(x, y))
    monkeypatch.setattr(plain, "MOST_ROWS", -1)
    monkeypatch.setattr(signatures, "MOST_VALUES", -1)
    np.testing.assert_equal(found, everything(fastols.fit(x, y)))


@pytest.mark.parametrize("table", TABLES.values(), ids=TABLES)
@pytest.mark.parametrize("by", [None, "shop"])
@pytest.mark.parametrize("named", [True, False])
def test_every_container(table, by, named):
    def call(length, x_name):
        x, y = RNG.normal(size=(2, length))
        data = table({x_name: x, "units": y, "shop": np.arange(length) % 3})
        if named:
            return fitting(x_name, "units", data=data, by=by)
        return fitting(data[x_name], data["units"], by=by and data[by])

    assert_as_general([call(length, name) for name in ("price", "cost") for length in (30, 9, 70, 2100)])


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"intercept": False},
        {"nan_policy": "propagate"},
        {"cov_type": "HC3"},
        {"cov_type": "AR1"},
        {"cov_type": "HAC", "lags": 3},
    ],
    ids=str,
)
@pytest.mark.parametrize("weighted", [False, True])
def test_one_line(options, weighted):
    calls = []
    for length in (20, 20, 50, 3000, 1, 0, 70_000, 7):
        x, y, w = RNG.random((length, 3)).T
        y[5::9] = np.nan if length == 3000 else 0
        calls.append(fitting(x, y, weights=w if weighted else None, **options))
    calls += [fitting(x, y[:-1], weights=w if weighted else None, **options), fitting(x, y, weights=-w, **options)]
    assert_as_general(calls)


@pytest.mark.parametrize("axis", [0, 1, -1])
@pytest.mark.parametrize("shape", [(60, 21), (5, 3), (9, 1)])
@pytest.mark.parametrize("x_kind", ["none", "shared", "own", "dates"])
def test_series(axis, shape, x_kind):
    def call(order):
        y = np.array(RNG.normal(size=shape), order=order)
        y[RNG.random(shape) < 0.1] = np.nan
        steps = RNG.permutation(shape[axis])
        x = {"none": None, "shared": steps, "own": y**3, "dates": steps.astype("M8[D]")}[x_kind]
        return fitting(x, y, axis=axis, per="day" if x_kind == "dates" else None)

    assert_as_general([*map(call, "CCCFFFC")])


KEY_KINDS = {
    "dense": lambda codes: codes - 3,
    "narrow": lambda codes: (codes % 256).astype(np.uint8),
    "unsigned": lambda codes: (codes - 1).astype(np.uint64),
    "sparse": lambda codes: codes * 10**12,
    "text": lambda codes: codes.astype("U4"),
    "dates": lambda codes: codes.astype("M8[D]"),
}


@given(
    st.sampled_from(list(KEY_KINDS)),
    st.lists(
        st.tuples(st.sampled_from([1, 40, 2000, 12_000, 70_000]), st.sampled_from([2, 50, 52, 400])),
        min_size=1,
        max_size=3,
    ),
    st.booleans(),
)
def test_groups(kind, sizes, weighted):
    def call(length, groups):
        rng = np.random.default_rng(length + groups)
        x, y, w = rng.random((3, length))
        y[::11] = np.nan
        keys = KEY_KINDS[kind](rng.integers(0, groups, length))
        w[keys == keys[0]] *= groups != 52
        return fitting(x, y, by=keys, weights=w if weighted else None)

    assert_as_general([call(*size) for size in [(2000, 50)] * 3 + sizes * 3])


@pytest.mark.parametrize("table", [pl.DataFrame, pa.table])
@pytest.mark.parametrize("by", [None, "shop", "half"])
@pytest.mark.parametrize("nan_policy", ["omit", "propagate"])
def test_nulls(table, by, nan_policy):
    def call(length):
        x, y, w = (pa.array(values, mask=values < 0.1) for values in RNG.random((3, length)))
        shop = np.arange(length) % 3
        data = table({"x": x, "y": y, "w": w, "shop": shop, "half": pa.array(shop / 2, mask=shop == 1)})
        return fitting("x", "y", data=data, weights="w", by=by, nan_policy=nan_policy)

    assert_as_general([*map(call, (30, 30, 70, 2100))], prepared=by != "half" and nan_policy == "omit")


@pytest.mark.parametrize("named", [True, False])
def test_one_line_through_xarray(named):
    def call(length, units="m", y_name="y", shift=0, **scalars):
        steps = np.arange(length)
        x = xr.DataArray(RNG.random(length), {"step": steps, **scalars}, "step", "x", {"units": units})
        y = xr.DataArray(RNG.random(length), {"step": steps + shift, **scalars}, "step", y_name, {"units": "kg"})
        return fitting("x", y_name, data=xr.Dataset({"x": x, y_name: y})) if named else fitting(x, y)

    calls = [call(20), call(30), call(9), call(9, units="km"), call(9, y_name="z"), call(9, site=1), call(9, site=2)]
    assert_as_general([*calls, call(20, shift=0 if named else 1)])
    for again in calls * 2:
        found = again().to_xarray()
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(signatures, "MOST_VALUES", -1)
            xr.testing.assert_identical(found, again().to_xarray())


def test_updates():
    def accumulated():
        accumulator = fastols.Accumulator()
        for chunk in range(70):
            x, y = hard_rows("normal", 50 + chunk)
            accumulator.update(
                "x", "y", by="k", data={"x": x, "y": y * chunk, "k": np.arange(len(x)) % (4 + chunk // 60)}
            )
        return accumulator

    assert_as_general([accumulated])


@pytest.mark.parametrize("table", TABLES.values(), ids=TABLES)
@pytest.mark.parametrize("x", ["x", None])
def test_windows(table, x, monkeypatch):
    def frames():
        tables = [table({"x": rows[:, 0], "y": rows[:, 1]}) for rows in samples]
        fits = [fastols.rolling(x, "y", 5, data=data, stats=["slope", "n"]) for data in tables]
        return [
            (type(fit.to_frame()), fit.to_frame("pandas").to_dict(), list(fit.to_wide("n", "pandas"))) for fit in fits
        ]

    samples = [RNG.normal(size=(length, 2)) for length in (20, 20, 20, 21)]
    found = frames()
    monkeypatch.setattr(signatures, "MOST_VALUES", -1)
    np.testing.assert_equal(found, frames())


def test_a_prepared_window_takes_each_calls_index():
    for start in range(4):
        y = pd.Series([1.0, 2, 4], [start, 7, 9])
        assert fastols.rolling(y, y, 2).to_frame().index.tolist() == [start, 7, 9]


def test_what_depends_on_more_than_the_signature():
    y = pd.Series([1.0, 2, 4])
    dated = y.set_axis(pd.date_range("2024", periods=3))
    calls = [fitting(y, y)] * 3 + [fitting(y, y[::-1]), fitting(y, y.rename("other"))]
    calls += [fitting(None, y)] * 3 + [fitting(None, dated)]
    calls += [fitting(None, np.eye(3), axis=1)] * 3 + [fitting(None, np.eye(3), axis=True)]
    calls += [fitting(pl.Series([1, 2, 3]), pl.Series([1, 2, 3]))] * 3
    calls += [fitting(pl.Series([2**60, None, 2**60 + 1]), pl.Series([1, 2, 3]))]
    calls += [fitting([1, 2, 3], [0, 1, 0])] * 3 + [fitting([-1, 2**63 + 1, 2**63 + 2], [0, 1, 0])]
    calls += [fitting(np.arange(3).astype("M8[M]"), y.values)] * 3 + [fitting(y, y, per=["day"])]
    assert_as_general(calls)


@pytest.mark.parametrize("form", ["names", "columns"])
@pytest.mark.parametrize("table", TABLES)
def test_several_named_predictors(table, form):
    def call(a, b, y, names=("a", "b")):
        x = dict(zip(names, (a, b)))
        if form == "names":
            return fitting(list(names), "y", data=TABLES[table](x | {"y": y}))
        return fitting(TABLES[table](x), TABLES[table]({"y": y})["y"])

    a, b, y = RNG.normal(size=(3, 2100))
    whole = np.arange(2100) % 7
    columns = [(a, b, y), (b[:9], a[:9], y[:9]), (a, np.where(whole, b, np.nan), y), (a, 2 * a, y), (a, b, y + 1)]
    columns += [(a, whole + 2**60, y), (whole**2, whole + 2**60, y), (a.astype("f4"), b.astype("f4"), whole)]
    assert_as_general([call(*rows) for rows in columns for _ in range(3)] + [call(a, b, y, ("b", "a"))])


def test_several_predictors_pair_with_y_at_every_call():
    frame = pd.DataFrame(RNG.normal(size=(20, 3)), columns=["a", "b", "y"])
    for x in (frame[["a", "b"]], dict(frame[["a", "b"]])):
        assert_as_general([fitting(x, y) for y in [frame.y] * 3 + [frame.y[::-1], frame.y[1:], None]])


def test_nothing_prepared_keeps_or_shares_the_callers_memory():
    fits = []
    for slope in range(4):
        y = slope * np.arange(20.0).reshape(10, 2)
        fits.append(fastols.fit(None, y, axis=0))
        reference = weakref.ref(y)
        del y
        gc.collect()
        assert reference() is None
    assert [fit.mean_y[0] for fit in fits] == [0, 9, 18, 27]


def test_threads_share_prepared_calls():
    x, keys = np.arange(2000.0), np.arange(2000) % 5

    def slopes(slope):
        return {fastols.fit(x, slope * x, by=keys).slope.round(9).mean() for _ in range(200)}

    with ThreadPoolExecutor(4) as callers:
        assert list(callers.map(slopes, range(4))) == [{0}, {1}, {2}, {3}]
