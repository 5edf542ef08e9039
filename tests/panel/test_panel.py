"""`absorb` and `cluster`."""

import json
import math
import pickle

import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
import xarray as xr

import fastols
from fastols import _fit
from fastols._cli import main
from fastols._panel import second_pass
from fastols._prepared.cache import PreparedCalls
from fastols._states import runs

from .reference import assert_panel, exact_panel, panel

MODELS = [
    {"absorb": "firm"},
    {"cluster": "firm"},
    {"absorb": "firm", "cluster": "firm"},
    {"absorb": "firm", "cluster": "region"},
    {"absorb": "firm", "cluster": "year"},
]
each_model = pytest.mark.parametrize("model", MODELS, ids=lambda model: "-".join(model.values()))


def accumulated(data, by, **options):
    accumulator = fastols.Accumulator(intercept=options.pop("intercept", True))
    for start in range(0, len(data["x"]), 70):
        accumulator.update("x", "y", data={n: c[start : start + 70] for n, c in data.items()}, by=by, **options)
    return accumulator


def rows_where(data, keep):
    return {name: column[keep] for name, column in data.items()}


@pytest.mark.parametrize(
    "model, expected",
    [
        ({"absorb": "firm"}, {"slope": 0.18984066, "slope_stderr": 0.01715235, "df": 208, "r2": 0.370648}),
        ({"absorb": "firm", "cluster": "firm"}, {"slope_stderr": 0.03747737, "df": 10}),
        ({"absorb": "firm", "cluster": "year"}, {"slope_stderr": 0.0555131, "df": 19}),
        ({"cluster": "firm"}, {"slope": 0.14109258, "slope_stderr": 0.01399373}),
    ],
)
def test_grunfeld(reference_data, model, expected):
    path = reference_data / "real/grunfeld.csv"
    for data in (path, pd.read_csv(path)):
        assert fastols.fit("value", "invest", data=data, **model).to_dict(expected) == pytest.approx(expected, rel=2e-6)


@each_model
@pytest.mark.parametrize("weights, offset", [(None, 0), ("w", 1e12)])
def test_exact(model, weights, offset, monkeypatch):
    monkeypatch.setattr(runs, "_PIECE", 4)
    data = panel(1, offset=offset)
    truth = exact_panel(data, weights=weights, **model)
    assert_panel(fastols.fit("x", "y", data=data, weights=weights, **model), truth)
    keys = list(dict.fromkeys(model.values()))[::-1]
    assert_panel(accumulated(data, keys, weights=weights).fit(**model), truth)
    arrays = {role: data[name].copy() for role, name in model.items()}
    assert_panel(fastols.fit(data["x"], data["y"], weights=weights and data["w"], **arrays), truth)


def test_clusters_through_the_origin():
    data = panel()
    fit = fastols.fit("x", "y", data=data, cluster="firm", intercept=False, weights="w")
    assert_panel(fit, exact_panel(data, cluster="firm", intercept=False, weights="w"))


@each_model
def test_groups_and_series(model, monkeypatch):
    monkeypatch.setattr(second_pass, "_SERIES_AT_ONCE", 1)
    data = panel(2)
    named = fastols.fit("x", ["y", "other"], data=data, by="side", weights="w", **model)
    cube = np.stack([data["y"], data["other"]])
    sliced = fastols.fit("x", cube, data=data, axis=1, by="side", weights="w", **model)
    merged = accumulated(data, [*dict.fromkeys(model.values()), "side"], weights="w").fit(**model)
    for side in (0, 1):
        for i, y in enumerate(["y", "other"]):
            truth = exact_panel(rows_where(data, data["side"] == side), weights="w", y=y, **model)
            for fit in [named[side, i], sliced.group(side)[i], *([] if i else [merged[side]])]:
                assert_panel(fit, truth)
    assert list(named.to_frame(["slope"]).columns) == ["side", "series", "slope"]


def written(data, path):
    frame = pl.DataFrame(data)
    frame.write_csv(path) if path.suffix == ".csv" else frame.write_parquet(path)
    return path


SOURCES = {
    "pandas": lambda data, _: pd.DataFrame(data).astype({"firm": "category", "year": str}),
    "polars": lambda data, _: pl.DataFrame(data),
    "lazy polars": lambda data, _: pl.LazyFrame(data),
    "arrow stream": lambda data, _: pa.table(data).to_reader(50),
    "xarray": lambda data, _: xr.Dataset({name: ("row", column) for name, column in data.items()}),
    "dask": lambda data, _: dd.from_pandas(pd.DataFrame(data), 3),
    "parquet": lambda data, folder: written(data, folder / "rows.parquet"),
    "csv": lambda data, folder: written(data, folder / "rows.csv"),
}


@pytest.mark.parametrize("source", SOURCES)
def test_sources(source, tmp_path):
    data = panel(3)
    for model in MODELS[1:3] + MODELS[4:]:
        fit = fastols.fit("x", "y", data=SOURCES[source](data, tmp_path), weights="w", **model)
        assert_panel(fit, exact_panel(data, weights="w", **model))


def test_command_line(tmp_path, capsys):
    data = panel(4)
    model = ["--absorb", "firm", "--cluster", "year", "--format", "json"]
    for side in (0, 1):
        shard = written(rows_where(data, data["side"] == side), tmp_path / f"{side}.parquet")
        extras = ["--save", f"{shard}.state", "--plot", str(tmp_path / "plot.png")]
        assert main(["fit", str(shard), "-x", "x", "-y", "y", *model, *extras]) == 0
    capsys.readouterr()
    truth = exact_panel(data, "firm", "year")
    for command in (["fit", f"{tmp_path}/*.parquet", "-x", "x", "-y", "y"], ["merge", f"{tmp_path}/*.state"]):
        assert main([*command, *model]) == 0
        (found,) = json.loads(capsys.readouterr().out)
        assert (found["slope_stderr"], found["n"], found["intercept"]) == (
            pytest.approx(truth.slope_stderr),
            truth.n,
            None,
        )


def test_a_repeated_call_gives_the_same_bits(monkeypatch):
    def run(seed):
        data = panel(seed)
        roles = (["absorb"], ["cluster"], ["absorb", "cluster"])
        fits = [fastols.fit(data["x"], data["y"], **dict.fromkeys(own, data["firm"])) for own in roles]
        return [(fit.slope, fit.slope_stderr, fit.summary(), np.array(fit.predict(1.0)).tobytes()) for fit in fits]

    monkeypatch.setattr(_fit, "_prepared", PreparedCalls())
    expected = run(1)
    run(2)
    monkeypatch.setattr(_fit, "open_source", None)
    assert run(1) == expected


def test_threads_change_no_bit(eager_threads):
    data = panel(5, 150_000)
    for model in MODELS[2::2]:
        one, several = (fastols.fit("x", "y", data=data, threads=threads, **model) for threads in (1, 5))
        assert (one.slope, one.slope_stderr) == (several.slope, several.slope_stderr)


@each_model
def test_a_missing_key_is_a_missing_row(model):
    data = panel(6)
    key = list(model.values())[-1]
    gone = (np.arange(240) % 17 == 5) & ~np.isnan(data["y"])
    gaps = data | {key: np.where(gone, np.nan, data[key])}
    fit = fastols.fit("x", "y", data=gaps, **model)
    assert_panel(fit, exact_panel(rows_where(data, ~gone), **model))
    assert fit.n_omitted == (gone | np.isnan(data["y"])).sum()
    complete = rows_where(gaps, ~np.isnan(data["y"]))
    assert fastols.fit("x", "y", data=complete, nan_policy="propagate", **model).status == "missing"
    with pytest.raises(ValueError, match=f"missing value in '{key}'"):
        fastols.fit("x", "y", data=complete, nan_policy="raise", **model)


def test_rows_are_read_as_with_a_dummy_for_each_group():
    frame = pd.DataFrame(panel(7)).dropna().query("w > 0")
    theirs = smf.wls("y ~ x + C(firm)", frame, weights=frame.w).fit()
    fit = pickle.loads(pickle.dumps(fastols.fit("x", "y", data=frame, absorb="firm", weights="w")))
    assert math.isnan(fit.intercept) and np.isnan(fit.conf_int().intercept).all()
    assert fit.predict("x", data=frame) == pytest.approx(theirs.fittedvalues.to_numpy())
    assert fit.residuals(frame.x, frame.y, absorb=frame.firm) == pytest.approx(theirs.resid.to_numpy(), abs=1e-12)
    bands = theirs.get_prediction(frame, weights=frame.w).summary_frame()
    assert fit.interval("x", data=frame)[0] == pytest.approx(bands.mean_ci_lower.to_numpy())
    assert fit.interval("x", "prediction", data=frame, weights="w")[1] == pytest.approx(bands.obs_ci_upper.to_numpy())
    assert fit.predict(0.0, absorb=1) == fit.predict(0.0)[0] == pytest.approx(theirs.params["Intercept"])
    assert fit.crossing(fit.predict(4.0, absorb=2), absorb=2) == pytest.approx(4)
    assert math.isnan(fit.predict(0.0, absorb=99))
    with pytest.raises(ValueError, match="absorb="):
        fit.predict(frame.x)


@pytest.mark.parametrize("cov_type, lags", [("HC0", None), ("HC1", None), ("HC3", None), ("HAC", 3), ("AR1", None)])
def test_robust_errors_are_those_of_dummies(cov_type, lags):
    frame = pd.DataFrame(panel(9))
    frame["firm"] = frame.firm.where(frame.index % 50 != 7)
    options = {"absorb": "firm", "weights": "w", "cov_type": cov_type, "lags": lags}
    fits = fastols.fit("x", ["other", "y"], data=frame, by="side", **options)
    used = frame.dropna().query("w > 0 and side == 1").groupby("firm").filter(lambda rows: len(rows) > 1)
    theirs = smf.wls("y ~ x + C(firm)", used, weights=used.w).fit()
    if cov_type == "AR1":
        e = theirs.wresid.to_numpy()
        rho = max(e[1:] @ e[:-1] / (e @ e), 0)
        df = len(e) * (1 - rho) / (1 + rho) - len(theirs.params)
        assert (fits.rho[1, 1], fits.df[1, 1]) == pytest.approx((rho, df))
        expected = theirs.bse["x"] * math.sqrt(theirs.df_resid / df)
    else:
        # statsmodels takes a weighted fit's leverage from the unweighted design, so it gets the whitened rows.
        whitened = sm.OLS(theirs.model.wendog, theirs.model.wexog)
        expected = whitened.fit(cov_type=cov_type, cov_kwds=lags and {"maxlags": lags}).bse[-1]
    assert fits.slope_stderr[1, 1] == pytest.approx(expected, rel=1e-10)
    chunked = dd.from_pandas(frame, 3)
    if cov_type.startswith("HC"):
        assert fastols.fit("x", "y", data=chunked, by="side", **options).slope_stderr[1] == pytest.approx(expected)
    else:
        with pytest.raises(ValueError, match="in memory"):
            fastols.fit("x", "y", data=chunked, **options)


@pytest.mark.parametrize("cov_type, lags", [("HC2", None), ("HAC", 2)])
def test_robust_errors_of_several_predictors(cov_type, lags):
    frame = pd.DataFrame(panel(10)).dropna()
    fit = fastols.fit(["x", "other"], "y", data=frame, absorb="year", cov_type=cov_type, lags=lags)
    theirs = smf.ols("y ~ x + other + C(year)", frame).fit(cov_type=cov_type, cov_kwds=lags and {"maxlags": lags})
    assert fit.slope_stderr == pytest.approx(theirs.bse[["x", "other"]].to_numpy(), rel=1e-10)


def test_serial_errors_of_a_deseasonalised_trend():
    months = np.arange("2000", "2020", dtype="M8[M]")
    noise = np.convolve(np.random.default_rng(0).normal(size=243), np.ones(4), "valid")
    y = noise + 10 * np.cos(np.arange(240) % 12)
    fit = fastols.fit(months, y, absorb=np.arange(240) % 12, cov_type="AR1")
    e = fit.residuals(months, y, absorb=np.arange(240) % 12)
    assert fit.rho == pytest.approx(e[1:] @ e[:-1] / (e @ e)) and fit.rho > 0.6
    with pytest.raises(ValueError, match="rise and fall"):
        fastols.fit(np.roll(months, 9), y, absorb=np.arange(240) % 12, cov_type="AR1")


def test_absorbed_groups_follow_indexing():
    data = panel(8)
    fits = fastols.fit("x", ["y", "other"], data=data, by="side", absorb="firm", cluster="year")
    whole = fits.predict("x", data=data)
    ones = rows_where(data, data["side"] == 1)
    expected = whole[data["side"] == 1]
    np.testing.assert_array_equal(fits.predict(ones["x"], by=1, absorb=ones["firm"]), expected)
    np.testing.assert_array_equal(fits[::-1].predict("x", data=data), whole)
    np.testing.assert_array_equal(fits[:, 1].predict(data["x"], by=data["side"], absorb=data["firm"]), whole[:, 1])
    np.testing.assert_array_equal(fits.group(1).predict("x", data=ones), expected)
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(fits[1, 0])).predict("x", data=ones), expected[:, 0])
    mixed = fits[[0, 1], [1, 0]]
    assert mixed.n.tolist() == [fits.n[0, 1], fits.n[1, 0]] and len(fits[:0].summary())
    with pytest.raises(ValueError, match="lost the groups"):
        mixed.predict(1.0, absorb=1)


def test_a_deseasonalised_trend():
    time = pd.date_range("2000", periods=72, freq="MS")
    years = (time - time[0]).days.to_numpy() / 365.25
    values = 5 * np.cos(time.month.to_numpy())[:, None] + years[:, None] * [0.1, 0.3]
    cube = xr.DataArray(values, {"time": time, "site": ["n", "s"]})
    fit = fastols.fit("time", cube, axis="time", absorb="time.month", per="year")
    assert fit.slope.sel(site="s") == pytest.approx(0.3)
    assert abs(fit.residuals("time", cube)).max() < 1e-12
    xr.testing.assert_allclose(fit.predict(cube.time), cube)


def test_no_x_counts_the_rows_of_each_fit():
    month = np.arange(48) % 12
    y = 0.5 * np.arange(48) + np.cos(month)
    fit = fastols.fit(None, y, absorb=month)
    assert fit.slope == pytest.approx(0.5)
    assert abs(fit.residuals(None, y, absorb=month)).max() < 1e-13
    halves = fastols.fit(None, y, by=np.arange(48) // 24, absorb=month)
    assert halves.to_dict(["slope"]) == {"key": pytest.approx([0, 1]), "slope": pytest.approx([0.5, 0.5])}


@pytest.mark.parametrize(
    "x, options, status, words",
    [
        ([1, 2, 3, 4], {"cluster": [1, 1, 1, 1]}, "one_cluster", "one cluster"),
        ([1, 2, 3, 4], {"absorb": [1, 1, 2, 2], "cluster": [1, 1, 1, 1]}, "one_cluster", "one cluster"),
        ([1, 2, 3, 4], dict.fromkeys(["absorb", "cluster"], [1, 1, 1, 2]), "one_cluster", "one cluster"),
        ([1, 1, 3, 3], {"absorb": [1, 1, 2, 2]}, "constant_x", "no variation within any group"),
        ([1, 2, 3, 4], {"absorb": [1, 2, 3, 4]}, "too_few_rows", "no variation within any group"),
        ([1, 2, 3, np.inf], {"absorb": [1, 1, 1, 2], "cluster": [1, 2, 1, 2]}, "non_finite", "row 3 has an infinite"),
    ],
)
def test_no_answer(x, options, status, words):
    y = [1, 3, 2, 5]
    with pytest.raises(ValueError, match=words):
        fastols.fit(x, y, **options)
    both = {role: [*keys, 1, 1, 2, 2] for role, keys in options.items()}
    fits = fastols.fit([*x, 1, 2, 4, 7], y * 2, by=[0] * 4 + [1] * 4, **both)
    assert fits.status.tolist() == [status, "ok"] == [fit.status for fit in pickle.loads(pickle.dumps(fits))]
    assert np.isnan([fits.slope[0], fits.slope_stderr[0], fits.predict(1.0)[0]]).all()


@each_model
def test_no_rows(model):
    empty = rows_where(panel(), slice(0))
    with pytest.raises(ValueError, match="too few rows"):
        fastols.fit("x", "y", data=empty, **model)
    assert len(fastols.fit("x", "y", data=empty, by="side", **model).slope_stderr) == 0


@pytest.mark.parametrize(
    "options, words",
    [
        ({"absorb": ["firm", "year"]}, "absorb takes one column"),
        ({"cluster": ("firm", "year")}, "cluster takes one column"),
        ({"absorb": "firm", "intercept": False}, "origin"),
        ({"cluster": "firm", "cov_type": "HC1"}, "cov_type"),
        ({"cluster": np.arange(5)}, "cluster must have one key for each of the 240 rows"),
        ({"absorb": "frim"}, "did you mean 'firm'"),
    ],
)
def test_refusals(options, words):
    with pytest.raises(ValueError, match=words):
        fastols.fit("x", "y", data=panel(), **options)


@pytest.mark.parametrize("role", ["absorb", "cluster", "counts"])
@pytest.mark.parametrize("grouped", [False, True])
def test_a_column_that_does_not_pair_is_called_by_its_parameter(role, grouped):
    frame = pd.DataFrame(panel())
    by = frame.side if grouped else None
    with pytest.raises(ValueError, match=f"y and {role} have different indexes"):
        fastols.fit(frame.x, frame.y, by=by, **{role: frame.year[::-1]})
    if role != "counts":
        with pytest.raises(ValueError, match=f"{role} must have one key"):
            fastols.fit(frame.x, dd.from_pandas(frame.y, 2), by=by, **{role: np.arange(5)})
    if role == "absorb":
        fit = fastols.fit(frame.x, frame.y, by=by, absorb=frame.year)
        with pytest.raises(ValueError, match="y and absorb have different indexes"):
            fit.residuals(frame.x, frame.y, by=by, absorb=frame.year[::-1])
        with pytest.raises(ValueError, match="absorb (has 5 rows|must have one key)"):
            fit.residuals(frame.x, frame.y, by=by, absorb=np.arange(5))


def test_an_accumulator_takes_only_its_keys():
    with pytest.raises(ValueError, match="key column.*'firm'"):
        accumulated(panel(), "firm").fit(absorb="year")
    with pytest.raises(ValueError, match="without by="):
        accumulated(panel(), None).fit(cluster="firm")


def test_summary():
    text = fastols.fit("x", "y", data=panel(), absorb="firm", cluster="year").summary()
    truth = exact_panel(panel(), "firm")
    assert text.startswith("y ~ x | firm") and "(Intercept)" not in text
    for words in ("Within R-squared", "clustered by year", "on 1 and 6 DF", f"on {truth.df} degrees", "of one row"):
        assert words in text
