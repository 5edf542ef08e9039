"""Every way to give several predictors, from every source, gives one answer."""

import io
import json

import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import xarray as xr
from numpy.testing import assert_allclose

import fastols
from fastols._cli import main

X = ["a", "day", "arm"]


@pytest.fixture
def df():
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"a": rng.normal(size=90), "day": pd.date_range("2024-01-01", periods=90, tz="Asia/Tokyo")})
    table["arm"] = ["new"] * 40 + ["base", "new"] * 25  # Early chunks have only the second level.
    table["y"] = table.a + 0.1 * np.arange(90) + (table.arm == "new") + rng.normal(size=90)
    table.loc[3, "a"] = table.loc[7, "day"] = table.loc[9, "arm"] = None
    return table.assign(key=np.arange(90) // 2 % 2)


def expected_slopes(df):
    rows = df.dropna()
    days = (rows.day - rows.day.min()).dt.days
    return np.linalg.lstsq(np.column_stack([rows.a, days, rows.arm == "new", np.ones(len(rows))]), rows.y)[0][:3]


TABLES = {
    "pandas": lambda df: df,
    "dict": dict,
    "Polars": pl.from_pandas,
    "Arrow": pa.Table.from_pandas,
    "Dask": lambda df: dd.from_pandas(df, 5),
}


@pytest.mark.parametrize("table", TABLES)
def test_names_dicts_and_frames(df, table):
    data = TABLES[table](df)
    fits = [
        fastols.fit(X, "y", data=data, per="day"),
        fastols.fit(df.columns[:3], "y", data=data, per="day"),
        fastols.fit({name: data[name] for name in X}, data["y"], per="day"),
        fastols.fit(TABLES[table](df[X]), data["y"], per="day"),
    ]
    for fit in fits:
        assert_allclose(fit.slope, expected_slopes(df), rtol=1e-11)
        assert (fit.predictors, fit.n_omitted) == (tuple(X), 3)
    fitted = fits[0].predict(X[::-1], data=data)
    assert hasattr(fitted, "compute") == (table == "Dask")
    assert_allclose(np.asarray(fitted), fits[0].predict(df))


@pytest.mark.parametrize(
    "matrix", [np.array, np.asfortranarray, np.ma.masked_invalid, np.ndarray.tolist, da.from_array]
)
def test_matrices(matrix):
    x = np.random.default_rng(0).normal(size=(30, 3))
    y = 5 + x @ [1, 2, 3]
    x[4, 1] = np.nan
    fit = fastols.fit(matrix(x), y)
    assert_allclose([*fit.slope, fit.intercept], [1, 2, 3, 5])
    assert (fit.predictors, fit.n) == (("x0", "x1", "x2"), 29)
    assert_allclose(np.asarray(fit.predict(matrix(x)))[5:], y[5:])


def test_structured_and_labelled_arrays():
    x = np.random.default_rng(0).normal(size=(30, 2))
    y = x @ [1, 2]
    rows = fastols.Accumulator().update(np.rec.fromarrays(x[:10].T, names=["u", "v"]), y[:10])
    rows.update(np.rec.fromarrays(x[10:20].T[::-1], names=["v", "u"]), y[10:20])
    rows.update(xr.DataArray(x[20:, ::-1], {"term": ["v", "u"]}, ("row", "term")), y[20:])
    assert rows.fit().to_dict(["slope", "n"]) == pytest.approx({"slope_u": 1, "slope_v": 2, "n": 30})


def test_with_an_axis_a_matrix_is_one_predictor_for_each_series():
    x = np.random.default_rng(0).normal(size=(30, 3))
    assert_allclose(fastols.fit(x, x * [1, 2, 3], axis=0).slope, [1, 2, 3])
    assert np.ndim(fastols.fit(x[:, :1], x[:, 1]).slope) == 0
    assert fastols.fit(pd.DataFrame(x), pd.DataFrame(x[:, :2] ** 2)).slope.shape == (2, 3)


@pytest.mark.parametrize("table", [dict, pd.DataFrame])
def test_a_list_of_values_beside_a_table_is_one_predictor(table):
    data = table({0: [5, 5, 7, 7], 1: [2, 3, 5, 8], "y": [1, 4, 1, 4], "key": [7] * 4})
    assert fastols.fit([0, 1, 0, 1], "y", data=data).slope == pytest.approx(3)
    fits = fastols.fit(["off", "on", "off", "on"], "y", data=data, by="key")
    assert_allclose(fits.predict(["on", "off"], by="key", data=table({"key": [7, 7]})), [4, 1])
    assert fastols.fit([0, 1], "y", data=data).predictors == ("0", "1")


def test_distinct_values_for_each_row_of_a_numbered_frame():
    assert fastols.fit([0, 1, 2], 3, data=pd.DataFrame(np.arange(12).reshape(3, 4))).slope == pytest.approx(4)


def test_later_chunks_are_matched_by_name(df, tmp_path):
    whole = fastols.Accumulator(per="day").update(X, "y", data=df[:20])
    whole.save(tmp_path / "early")
    whole = fastols.Accumulator.load(tmp_path / "early").update(X[::-1], "y", data=df[20:50])
    whole.update(df[X[::-1]][50:70], df.y[50:70]).update({name: df[name][70:] for name in X[::-1]}, df.y[70:])
    assert_allclose(whole.fit().slope, expected_slopes(df), rtol=1e-11)
    other_order = fastols.Accumulator(per="day").update(X[::-1], "y", data=df)
    refused = {
        "different orders": lambda: whole + other_order,
        "on the predictors": lambda: whole.update(["key", "day", "arm"], "y", data=df),
        "one predictor": lambda: whole.update("day", "y", data=df),
        "'a'.*numbers.*dates": lambda: whole.update({"a": df.day, "day": df.day, "arm": df.arm}, df.y),
    }
    for message, call in refused.items():
        with pytest.raises(ValueError, match=message):
            call()
    assert whole.n == 87


@pytest.mark.parametrize("source", ["parquet", "csv", "lazy"])
def test_files_and_queries(df, source, tmp_path):
    for i, part in enumerate((df[:30], df[30:])):
        part.to_parquet(tmp_path / f"{i}.parquet")
        part.to_csv(tmp_path / f"{i}.csv", index=False)
    data = pl.from_pandas(df).lazy() if source == "lazy" else str(tmp_path / f"*.{source}")
    for options in ({"cov_type": "HAC", "lags": 4, "by": "key"}, {"cluster": "key"}):
        fit, in_memory = (fastols.fit(X, "y", data=rows, per="day", **options) for rows in (data, df))
        assert_allclose([fit.slope, fit.slope_stderr], [in_memory.slope, in_memory.slope_stderr], rtol=1e-10)
    renamed = fastols.fit(dict(zip("uvw", X)), "y", data=data, per="day")
    rows = (
        fastols.Accumulator(per="day").update(df.columns[:3], "y", data=data).update(df.columns[2::-1], "y", data=data)
    )
    assert_allclose([renamed.slope, rows.fit().slope], [expected_slopes(df)] * 2, rtol=1e-10)
    assert renamed.predictors == ("u", "v", "w")


def test_the_command_line(df, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    options = ["-x", "a", "-x", "day", "-x", "arm", "-y", "y", "--per", "day"]
    for name, part in (("early", df[:30]), ("late", df[30:])):
        part.to_csv(f"{name}.csv", index=False)
        assert main(["fit", f"{name}.csv", *options, "--save", f"{name}.state", "-o", f"{name}.json"]) == 0
    assert json.loads((tmp_path / "early.json").read_text())[0]["status"] == "constant_x"
    assert main(["merge", "early.state", "late.state", "--format", "csv"]) == 0
    table = pd.read_csv(io.StringIO(capsys.readouterr().out))
    assert_allclose(table.loc[0, [f"slope_{name}" for name in X]].astype(float), expected_slopes(df), rtol=1e-11)


@pytest.mark.parametrize("window", [None, 30])
def test_polars_expressions(df, window):
    lazy, x = pl.from_pandas(df).lazy(), ["a", pl.col("day")]
    options = {"by": "key", "window": window, "per": "day"}
    found = lazy.select(
        fastols.expr(x, "y", **options), fastols.expr(x, "y", stats="r2", **options),
        fastols.expr(x, "y", stats=["slope_t", "residual"], **options),
    ).collect()  # fmt: skip
    rows = df[df.key == 0][-(window or 90) :]
    fit = fastols.fit(["a", "day"], "y", data=rows, per="day")
    assert found["slope"][-1] == pytest.approx({"slope_a": fit.slope[0], "slope_day": fit.slope[1]})
    assert found["r2"][-1] == pytest.approx(fit.r2)
    expected = {"slope_t_a": fit.slope_t[0], "slope_t_day": fit.slope_t[1], "residual": fit.residuals(rows, rows.y)[-1]}
    assert found["fit"][-1] == pytest.approx(expected)


def test_a_dict_names_expressions():
    x = {"t": "a", "square": pl.col("a") ** 2}
    found = pl.DataFrame({"a": [0, 1, 2, 3], "y": [1, 6, 17, 34]}).select(fastols.expr(x, "y"))
    assert found["slope"][0] == pytest.approx({"slope_t": 2, "slope_square": 3})


def test_the_sums_of_an_accumulator():
    x = np.random.default_rng(0).normal(size=(30, 3))
    rows = fastols.Accumulator().update(x[:, :2], x[:, 2])
    assert_allclose(np.column_stack([rows.sum_xx, rows.sum_xy]), x[:, :2].T @ x)
    assert_allclose([*rows.sum_x, rows.sum_y, rows.sum_yy], [*x.sum(0), x[:, 2] @ x[:, 2]])


def test_refusals(df):
    wide = np.broadcast_to(0.0, (10**9, 33))
    refused = {
        "33 predictors.*at most 32": lambda: fastols.fit(wide, wide[:, 0]),
        "more than one predictor is named 'a'": lambda: fastols.fit(["a", "a"], "y", data=df),
        "x is empty": lambda: fastols.fit([], "y", data=df),
        "x 'b' has 3 rows": lambda: fastols.fit({"a": df.a, "b": [1, 2, 3]}, df.y),
        "x 'b' have different indexes": lambda: fastols.fit({"a": df.a, "b": df.key[::-1]}, df.y),
        "the predictor 'b'": lambda: fastols.fit({"a": df.a, "b": list("pqr") * 30}, df.y),
        "needs an x of dates": lambda: fastols.fit(["a", "key"], "y", data=df, per="day"),
        "mixes names and columns": lambda: fastols.fit(["a", df.key], "y", data=df),
        "axis=0.*pass x as a dict": lambda: fastols.fit(np.eye(3), np.eye(3)),
        "a dict of its columns": lambda: fastols.fit(df[X], np.ones((90, 2))),
        "differ in length": lambda: fastols.fit([[1, 2], [3], [4, 5]], [1, 2, 3]),
    }
    for message, call in refused.items():
        with pytest.raises(ValueError, match=message):
            call()
