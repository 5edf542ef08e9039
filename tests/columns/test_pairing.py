"""Labelled inputs agree on every axis that they share, or are refused; and results carry their labels."""

import pickle

import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import xarray as xr
from pandas.testing import assert_frame_equal
from pytest import approx

import fastols
from fastols import Accumulator

X = pd.DataFrame({"a": [1.0, 2, 3, 4], "b": [10.0, 30, 20, 50]})
Y = X * [2, 3]
DAYS = pd.date_range("2024-01-01", periods=4)
LIBRARIES = {"pandas": lambda frame: frame, "polars": pl.from_pandas, "arrow": pa.table}
EVERY_LIBRARY = pytest.mark.parametrize("library", LIBRARIES.values(), ids=LIBRARIES)
CALLS = {
    "fit": fastols.fit,
    "update": lambda *rows, **options: Accumulator().update(*rows, **options),
    "rolling": lambda x, y, **options: fastols.rolling(x, y, 2, **options),
    "expanding": fastols.expanding,
    "ewm": lambda x, y, **options: fastols.ewm(x, y, halflife=2, **options),
}
SERIES = pd.Series([1.0, 2, 4, 7], [3, 2, 1, 0])


def along_time(values, labels):
    return xr.DataArray(np.asarray(values), {"time": labels})


MISMATCHES = {
    "columns": (X, Y[["b", "a"]], {"axis": 0}),
    "columns, without an axis": (X.a, Y, {"weights": X[["b", "a"]]}),
    "columns of Polars": (pl.from_pandas(X), pl.from_pandas(Y[["b", "a"]]), {"axis": 0}),
    "columns of two libraries": (pa.table(X), Y[["b", "a"]], {"axis": 0}),
    "columns of Dask": (dd.from_pandas(X, 2), dd.from_pandas(Y[["b", "a"]], 2), {"axis": 0}),
    "a Series along the columns": (pd.Series([1, 2], ["b", "a"]), Y, {"axis": 1}),
    "keys along the columns": ([1, 2], Y, {"axis": 1, "by": pd.Series([1, 1], ["b", "a"])}),
    "rows": (SERIES, Y, {}),
    "Dask Series": (dd.from_pandas(SERIES, 1, sort=False), dd.from_pandas(Y.a, 1, sort=False), {}),
    "a Series and a DataArray": (SERIES, along_time(Y.a, range(4)), {}),
    "a Dask Series and a DataArray": (dd.from_pandas(SERIES, 1, sort=False), along_time(Y.a, range(4)), {}),
    "a frame and a DataArray": (X[["b", "a"]], xr.DataArray(Y), {"axis": 0}),
    "DataArrays beside a plain cube": (
        along_time(X.a, range(4)), np.ones((4, 2)), {"axis": 0, "weights": along_time(X.a, [3, 2, 1, 0])}
    ),
}  # fmt: skip


@pytest.mark.parametrize("call", CALLS.values(), ids=CALLS)
@pytest.mark.parametrize("x, y, options", MISMATCHES.values(), ids=MISMATCHES)
def test_labels_that_differ_are_refused(call, x, y, options):
    with pytest.raises(ValueError, match="different indexes or column labels"):
        call(x, y, **options)


def test_the_advice_pairs_by_position():
    assert fastols.fit(X.to_numpy(), Y[["b", "a"]], axis=0).slope == approx([33, 0.12571429])


def test_labels_that_agree():
    assert fastols.fit(X, Y, axis=0).slope == approx([2, 3])
    assert fastols.fit(X[["a"]], Y, axis=0).slope == approx([2, 33])
    assert fastols.fit(X[["a"]], Y[["b"]]).slope == approx(33)
    square = pd.DataFrame([[1.0, 3], [2, 8]], ["p", "q"], ["a", "b"])
    assert fastols.fit(pd.Series([0, 2], ["a", "b"]), square, axis=1).slope == approx([1, 3])
    assert fastols.fit(X.a, along_time(Y.a, range(4))).slope == approx(2)


@EVERY_LIBRARY
def test_later_rows_are_held_to_the_labels(library, tmp_path):
    x, y, swapped = X.a.to_numpy(), library(Y), library(Y[["b", "a"]])
    Accumulator().update(x, Y.to_numpy(), axis=0).update(x, y).save(tmp_path / "state")
    accumulator = Accumulator.load(tmp_path / "state")
    with pytest.raises(ValueError, match="column labels"):
        accumulator.update(x, swapped)
    for fit in (fastols.fit(x, y), accumulator.fit(), fastols.fit("x", ["a", "b"], data=Y.assign(x=x))):
        assert fit.residuals(x, y)[:, 0] == approx(0)
        assert fit.residuals("x", ["a", "b"], data=Y.assign(x=x)) == approx(fit.residuals(x, y))
        with pytest.raises(ValueError, match="differ from the fit's|this fit's series"):
            fit.residuals(x, swapped)
    assert accumulator.update("x", ["a", "b"], data=Y.assign(x=x)).n.tolist() == [12, 12]


def test_x_and_y_may_not_change_places(tmp_path):
    Accumulator().update([1, 2], [1, 2]).update("a", "b", data=X).save(tmp_path / "state")
    accumulator = Accumulator.load(tmp_path / "state")
    with pytest.raises(ValueError, match="'b' on 'a' with a fit of 'a' on 'b'"):
        accumulator + Accumulator().update(X.b, X.a)
    with pytest.raises(ValueError, match="other way round"):
        accumulator.fit().residuals("b", "a", data=X)
    assert Accumulator().update([1], [1]).update("y", "x", data={"x": [2], "y": [2]}).n == 2


def test_key_columns_pair_by_name():
    data = {"x": [1, 2] * 2, "y": [1, 2, 3, 9], "i": [0, 0, 1, 1], "j": [1, 1, 0, 0]}
    fit = fastols.fit("x", "y", data=data, by=["i", "j"])
    assert fit.predict("x", by=["j", "i"], data=data) == approx(data["y"])


@pytest.mark.parametrize(
    "y, axis",
    [
        (Y.set_axis(DAYS).T, 1),
        (Y.set_axis(DAYS.astype(str)).T, 1),
        (pl.from_pandas(Y.set_axis(DAYS.astype(str)).T), 1),
        (Y.a.set_axis(pd.MultiIndex.from_arrays([list("ppqq"), DAYS])), None),
        (Y.set_axis(DAYS.to_period("D")), None),
    ],
)
def test_dates_are_never_counted(y, axis):
    for call in (fastols.fit, fastols.expanding):
        with pytest.raises(ValueError, match="x=None counts rows"):
            call(None, y, axis=axis)


def test_dates_across_the_rows_are_only_labels():
    assert fastols.fit(None, Y.set_axis(DAYS), axis=1).to_frame(["slope"]).series.tolist() == DAYS.tolist()


@EVERY_LIBRARY
@pytest.mark.parametrize("axis", [None, 0])
def test_a_frame_gives_a_labelled_fit_for_each_column(library, axis):
    fit = pickle.loads(pickle.dumps(fastols.fit(X.a.to_numpy(), library(Y), axis=axis)))
    assert type(fit.slope) is np.ndarray and fit.slope == approx([2, 33])
    assert type(fit.to_frame()) is type(library(Y))
    assert fit.to_frame(backend="pandas").series.tolist() == ["a", "b"]
    assert fit.to_xarray().slope.sel(series="b") == approx(33)
    assert fit[::-1].to_dict(["n"])["series"].tolist() == ["b", "a"]


@pytest.mark.parametrize(
    "labels",
    [[7, 5], [0.5, "b"], DAYS[:2], DAYS[:2].tz_localize("Asia/Tokyo"), DAYS[:2].to_period("D"), [("p", 1), ("q", 2)]],
    ids=str,
)
def test_labels_of_any_type_are_saved(labels, tmp_path):
    y = Y.set_axis(pd.Index(labels), axis=1)
    Accumulator().update(X.a, y).save(tmp_path / "state")
    fit = Accumulator.load(tmp_path / "state").update(X.a, y).fit()
    assert fit.to_frame().series.tolist() == list(labels) == fit.to_xarray().series.to_index().tolist()
    assert len(fit.to_frame(backend="polars")) == len(fit.to_frame(backend="pyarrow")) == 2
    assert "2 fits" in fit.summary()
    assert fastols.fit(labels[0], labels[1], data=y).slope == approx(16.5)


def test_a_dask_frame_as_y():
    fit = fastols.fit(dd.from_pandas(X.a, 2), dd.from_pandas(Y, 2))
    assert fit.to_frame().set_index("series").slope.to_dict() == approx({"a": 2, "b": 33})


def test_tuples_as_column_names():
    frame = pd.concat({"in": X, "out": Y, "key": X > 0}, axis=1)
    fit = fastols.fit(("in", "a"), [("out", "a"), ("out", "b")], data=frame, by=("key", "a"))
    assert fit.slope == approx(np.array([[2, 33]]))
    with pytest.raises(ValueError, match="no column 'in'"):
        fastols.fit("in", ("out", "a"), data=frame)


def test_windows_keep_a_frames_labels():
    y = Y.set_axis(DAYS).rename_axis(columns="ticker")
    fits = pickle.loads(pickle.dumps(fastols.rolling(X.set_axis(DAYS), y, 2, axis=0)))
    assert_frame_equal(fits.to_wide("slope"), y.diff() / X.set_axis(DAYS).diff())
    assert fits.to_frame().columns.tolist() == ["series", "slope", "intercept"]
    assert fits.to_frame().loc[DAYS[1]].set_index("series").slope.to_dict() == approx({"a": 2, "b": 3})
    assert fits.to_xarray().slope.sel(series="b", index=DAYS[1]) == approx(3)
    assert_frame_equal(fastols.rolling(X.a.to_numpy(), y.T, 2, axis=1).to_wide("slope"), y.diff().T)
    listed = fastols.rolling("x", ["a", "b"], 2, data=y.assign(x=range(4)))
    assert_frame_equal(listed.to_wide("slope"), y.diff(), check_names=False)
    assert_frame_equal(fastols.rolling(range(4), y.a, 2).to_wide("slope"), y[["a"]].diff(), check_names=False)
    with pytest.raises(ValueError, match="not among the stats"):
        fits.to_wide("r2")


@pytest.mark.parametrize("library", [pl.from_pandas, pa.table])
def test_no_answer_is_null(library):
    windows = fastols.rolling(range(4), library(Y), 2)
    assert pa.table(windows.to_wide("slope")).to_pydict() == {"a": [None, 2, 2, 2], "b": [None, 60, -30, 90]}
    assert pa.table(windows.to_frame())["slope"].null_count == 2
    fit = fastols.fit("a", "b", data=library(X), by=[0, 0, 0, 1])
    assert pa.table(fit.to_frame())["slope"].to_pylist() == [approx(5), None]


def test_predictions_for_dask_frames_stay_lazy():
    table = X.assign(shop=list("ppqq"))
    frame = dd.from_pandas(table, 2)
    fit = fastols.fit("a", "b", data=table, by="shop", intercept=False)
    residuals = fit.residuals("a", "b", data=frame)
    assert isinstance(residuals, dd.Series)
    assert residuals.compute().to_numpy() == approx(fit.residuals("a", "b", data=table))
    ends = fit.interval(frame.a, by=frame.shop)
    assert np.array([end.compute() for end in ends]) == approx(np.array(fit.interval("a", data=table)))
    with pytest.raises(ValueError, match="no column 'c'"):
        fit.predict("c", data=frame)


@pytest.mark.parametrize("axis", [0, 1, 2])
@pytest.mark.parametrize("grouped", [False, True])
def test_predictions_for_dask_arrays_stay_lazy(axis, grouped):
    cube = np.random.default_rng(0).normal(size=(6, 6, 6))
    x = pd.date_range("2024", periods=6, tz="Asia/Tokyo")
    by = list("pqpqpq") if grouped else None
    fit = fastols.fit(x, cube, axis=axis, by=by)
    reads = []
    lazy = da.from_array(cube, (2, 4, 3)).map_blocks(lambda block: reads.append(1) or block, meta=cube[:0])
    residuals = fit.residuals(x, lazy, by=by)
    assert not reads and residuals.shape == cube.shape
    assert residuals.compute() == approx(fit.residuals(x, cube, by=by))
    fit = fastols.fit(cube**3, cube, axis=axis, by=by)
    assert np.array(da.compute(*fit.interval(lazy, by=by))) == approx(np.array(fit.interval(cube, by=by)))
    assert fit.predict(lazy[:, 0, 0], by=by).compute() == approx(fit.predict(cube[:, 0, 0], by=by))


@pytest.mark.parametrize("shape", [(2, 3), (2, 3, 1)])
def test_one_line_at_the_blocks_of_a_cube(shape):
    x = np.arange(6.0).reshape(shape)
    fit = fastols.fit(X.a, X.b)
    assert fit.predict(da.from_array(x, 2)).compute() == approx(fit.predict(x))
    assert np.array(da.compute(*fit.interval(da.from_array(x, 2)))) == approx(np.array(fit.interval(x)))


def test_rows_are_counted_across_partitions():
    fit = fastols.fit(None, X.b)
    assert fit.residuals(None, dd.from_pandas(X, 2).b) == approx([-1, 8, -13, 6])


@pytest.mark.parametrize("divisions", ["known", "unknown"])
def test_predictions_at_a_dask_index_belong_to_its_rows(divisions):
    frame = dd.from_pandas(X, 2) if divisions == "known" else dd.from_pandas(X, 2).clear_divisions()
    fit = fastols.fit(frame.index / 12, frame.b)
    found = frame.assign(fitted=fit.predict(frame.index / 12), residual=fit.residuals(frame.index / 12, frame.b))
    assert found.fitted.compute().tolist() == approx([11, 22, 33, 44])
    assert found.residual.compute().tolist() == approx([-1, 8, -13, 6])


@pytest.mark.parametrize("labels", [["a", "b"], [7, 3]])
def test_predictions_for_a_dask_frame_keep_its_columns(labels):
    frame = dd.from_pandas(Y.set_axis(labels, axis=1), 2)
    x = dd.from_pandas(X.a, 2)
    fit = fastols.fit(x, frame)
    assert_frame_equal((frame - fit.predict(x)).compute(), fit.residuals(x, frame).compute(), atol=1e-12)
    assert [end.compute().columns.tolist() for end in fit.interval(x)] == [labels, labels]


def test_dask_frames_with_a_fit_for_each_row():
    x, y = dd.from_pandas(X.T, 2), dd.from_pandas(Y.T, 2)
    assert fastols.fit(x, y, axis=1).residuals(x, y) == approx(np.zeros((2, 4)), abs=1e-12)


@EVERY_LIBRARY
@pytest.mark.parametrize("y", [Y, ["a", "b"]], ids=["frame", "names"])
def test_values_for_each_series_are_held_to_the_labels(library, y):
    fit = fastols.fit(X.a, y, data=Y)
    assert fit.crossing(library(Y.mean().to_frame().T)) == approx(np.full((1, 2), 2.5))
    for values in (library(Y[["b", "a"]][:1]), Y.mean()[::-1]):
        with pytest.raises(ValueError, match="labels differ"):
            fit.crossing(values)


def test_a_missing_label_equals_itself():
    frame = Y.set_axis(pd.Index(["a", None], dtype="string"), axis=1)
    assert Accumulator().update(X.a, frame).update(X.a, frame).fit().n.tolist() == [8, 8]


def test_the_same_instants_pair_in_any_zone():
    x = X.a.set_axis(DAYS.tz_localize("UTC"))
    assert fastols.fit(x, 2 * x.tz_convert("Asia/Tokyo")).slope == 2
    with pytest.raises(ValueError, match="different indexes"):
        fastols.fit(x, X.a.set_axis(DAYS.tz_localize("Asia/Tokyo")))


def test_intervals_of_dates_are_never_counted():
    with pytest.raises(ValueError, match="x=None counts"):
        fastols.fit(None, X.a.set_axis(pd.interval_range(DAYS[0], periods=4)))


def test_a_frame_of_one_column_keeps_its_label():
    assert fastols.rolling(X.a, Y[["a"]].set_axis([7], axis=1), 2).to_wide("slope").columns.tolist() == [7]
    assert fastols.rolling(X[["a"]], Y.b, 2).to_wide("slope").columns.tolist() == ["b"]


@pytest.mark.parametrize("labels", [[0, 1, 2], pd.MultiIndex.from_product([["p"], list("abc")])], ids=["int", "tuple"])
def test_keys_default_to_columns_of_any_name(labels):
    frame = X.assign(shop=list("ppqq")).set_axis(labels, axis=1)
    fit = fastols.fit(labels[0], labels[1], by=labels[2], data=frame)
    assert fit.predict(labels[0], data=frame) == approx(X.b.to_numpy())
