"""xarray in, labelled arrays out."""

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from pytest import approx
from xarray.testing import assert_allclose, assert_identical

import fastols


@pytest.fixture
def cube():
    coords = {
        "lat": ("lat", [-30.0, 0.0, 30.0], {"units": "degrees_north"}),
        "time": pd.date_range("2000", periods=36, freq="MS"),
        "lon": [10, 20, 30],
        "area": (("lat", "lon"), np.arange(9).reshape(3, 3)),
        "height": 2,
    }
    values = np.random.default_rng(0).normal(size=(3, 36, 3))
    return xr.DataArray(values, coords, ("lat", "time", "lon"), "temp")


def trend(cube, **options):
    return fastols.fit("time", cube, axis="time", per="year", **options)


def test_fields_keep_the_other_coordinates(cube):
    fit, plain = trend(cube), fastols.fit(cube.time.values, cube.values, axis=1, per="year")
    assert_identical(fit.slope, cube.isel(time=0, drop=True).copy(data=plain.slope).rename("slope"))
    assert fit.status.dims == fit.conf_int().slope[0].dims == fit.crossing(0).dims == ("lat", "lon")
    per_nanosecond = cube.polyfit("time", 1).polyfit_coefficients.sel(degree=1)
    assert fit.slope.values == approx(per_nanosecond.values * 365.25 * 86400e9)


def test_every_way_to_say_it(cube):
    expected = trend(cube).slope
    for fit in (
        fastols.fit(cube.time, cube, axis=1, per="year"),
        fastols.fit(cube.time.values, cube, axis="time", per="year"),
        fastols.fit("time", "temp", data=cube.to_dataset(), axis="time", per="year"),
    ):
        assert_identical(fit.slope, expected)


def test_dimensions_pair_by_name(cube):
    x, weights = (cube**3).transpose("lon", "time", "lat"), cube.lon
    fit = fastols.fit(x, cube, weights=weights, axis="time")
    plain = fastols.fit(cube.values**3, cube.values, weights=weights.values[None, None], axis=1)
    assert fit.rss.dims == ("lat", "lon") and fit.rss.values == approx(plain.rss)


def test_a_labelled_x_beside_a_plain_square_keeps_the_axis():
    y = np.random.default_rng(0).normal(size=(4, 4))
    for axis in (0, 1, -1):
        found = fastols.fit(xr.DataArray([1, 2, 4, 8], dims="t"), y, axis=axis).slope
        assert (found == fastols.fit([1, 2, 4, 8], y, axis=axis).slope).all()


def test_one_series_gives_scalars(cube):
    series = cube[0, :, 0]
    fit = fastols.fit("time", series, per="year")
    assert fit.slope == approx(trend(cube).slope[0, 0].item()) and type(fit.slope) is float
    assert_allclose(fit.residuals("time", series), series - fit.predict(series.time))
    assert type(fit.predict(series.time.values)) is np.ndarray


def test_positions_need_a_dimension_without_a_coordinate(cube):
    with pytest.raises(ValueError, match=r"y\['time'\]"):
        fastols.fit(None, cube, axis="time")
    bare = cube.drop_vars("time")
    fit = fastols.fit(None, bare, axis="time")
    assert fit.slope.values == approx(fastols.fit(None, cube.values, axis=1).slope)
    assert fit.residuals(None, bare).dims == cube.dims


def test_refusals(cube):
    with pytest.raises(ValueError, match="different coordinates"):
        fastols.fit(cube.isel(lat=[2, 1, 0]), cube, axis="time")
    with pytest.raises(ValueError, match="one dimension"):
        fastols.fit("time", cube)
    with pytest.raises(ValueError, match="none of the dimensions"):
        fastols.fit("time", cube, axis="depth")
    with pytest.raises(ValueError, match="no column 'tim'"):
        fastols.fit("tim", cube, axis="time")
    with pytest.raises(ValueError, match="differ from the fit's"):
        trend(cube).residuals("time", cube.isel(lat=[2, 1, 0]))


def test_values_at_new_rows_are_labelled(cube):
    fit = trend(cube)
    fitted = fit.predict(cube.time)
    assert fitted.dims == cube.dims and (fitted.time == cube.time).all()
    for y in (cube, cube.transpose("time", "lon", "lat")):
        assert_allclose(fit.residuals("time", y), cube - fitted)
    assert_allclose(fit.residuals("time", "temp", data=cube.to_dataset()), cube - fitted)
    assert_allclose(fit.predict(cube.time.values), fitted.drop_vars("time"))
    assert_allclose(fit.predict(cube.time.rename(time="when")), fitted.rename(time="when"))
    for one in (cube.time[5], cube.time.values[5], "2000-06-01"):
        assert_allclose(fit.predict(one), fitted.isel(time=5, drop=True))
    lower, upper = fit.interval(cube.time, "prediction")
    assert_allclose((lower + upper) / 2, fitted)


def test_a_plain_fit_at_labelled_rows(cube):
    fit, labelled = fastols.fit(cube.time.values, cube.values, axis=1), trend(cube)
    assert fit.predict(cube.time) == approx(labelled.predict(cube.time).values)
    assert_allclose(fit.residuals(cube.time, cube), labelled.residuals("time", cube))


def test_crossing_pairs_by_name(cube):
    fit = fastols.fit(cube**3, cube, axis="time")
    assert_allclose(fit.crossing(fit.mean_y.T), fit.mean_x)
    assert_allclose(fit.crossing(cube.lat).sel(lat=30), fit.crossing(30).sel(lat=30))


def test_a_trend_per_month_and_pixel(cube):
    fit = trend(cube, by="time.month")
    assert fit.slope.dims == ("month", "lat", "lon") and fit.slope.month.values.tolist() == [*range(1, 13)]
    assert_allclose(fit.slope.sel(month=3, drop=True), trend(cube[:, 2::12]).slope)
    assert_allclose(fit.group(3).slope, trend(cube[:, 2::12]).slope)
    residuals = fit.residuals("time", cube)
    assert_allclose(residuals, cube - fit.predict(cube.time, by="time.month"))
    assert_allclose(residuals, cube - fit.predict(cube.time, by=cube.time.dt.month))
    assert_allclose(residuals[:, 2::12], fit.group(3).residuals("time", cube[:, 2::12]))
    assert_allclose(fit.predict("2001-01-01").sel(month=3, drop=True), fit.predict("2001-01-01", by=3))


def test_several_variables(cube):
    data = xr.Dataset({"temp": cube, "rain": 2 * cube.T})
    fit = fastols.fit("time", ["temp", "rain"], data=data, axis="time")
    assert fit.slope.dims == ("lat", "lon", "series")
    assert_allclose(fit.slope.sel(series="rain", drop=True), 2 * fit[..., 0].slope)
    residuals = fit.residuals("time", ["temp", "rain"], data=data)
    assert_allclose(
        residuals.sel(series="temp", drop=True), cube - fit.predict(cube.time).sel(series="temp", drop=True)
    )


@pytest.mark.parametrize("index", [0, (slice(1, None), 2), (..., [2, 0]), (1, [2, 0]), [True, False, True]])
def test_indexing_keeps_coordinates(cube, index):
    fit = trend(cube)
    assert_identical(fit[index].slope, fit.slope[index])
    assert fit[index].predict(cube.time).sizes == {"time": 36, **fit.slope[index].sizes}


def test_tables_of_pixels(cube):
    fit = trend(cube)
    dataset, frame = fit.to_xarray(), fit.to_frame(["slope"])
    assert_identical(dataset.slope, fit.slope)
    assert_identical(dataset.status, fit.status)
    assert frame.set_index(["lat", "lon"]).slope.to_dict() == fit.slope.to_series().to_dict()


def test_a_coordinate_named_like_a_field(cube):
    fit = trend(cube.rename(lat="r", height="sigma"))
    dataset = fit.to_xarray()
    assert (
        (dataset.r.values == fit.r.values).all() and dataset.sigma.dims == ("r_key", "lon") and dataset.sigma_key == 2
    )


def test_one_line_at_a_labelled_cube(cube):
    fit = fastols.fit(cube[0, :, 0], cube[1, :, 1])
    assert_allclose(fit.predict(cube), fit.intercept + fit.slope * cube)


def test_to_xarray_of_plain_fits():
    data = {"x": [1, 2, 1, 2], "y": [1, 2, 3, 5], "Sepal.Kind": list("aabb"), "j": [0] * 4}
    assert fastols.fit("x", "y", data=data).to_xarray().n == 4
    assert fastols.fit("x", "y", data=data, by="Sepal.Kind").to_xarray().slope.sel({"Sepal.Kind": "b"}) == 2
    assert fastols.fit("x", ["x", "y"], data=data, by=["j", "Sepal.Kind"]).to_xarray().slope.dims == ("group", "series")


def test_accumulated_along_time(cube, tmp_path):
    accumulator = fastols.Accumulator(per="year")
    for _, year in cube.groupby("time.year"):
        accumulator.update("time", year, axis="time")
    accumulator.save(tmp_path / "state")
    assert_allclose(fastols.Accumulator.load(tmp_path / "state").fit().slope, trend(cube).slope)
    for other in (cube.assign_coords(lon=[1, 2, 3]), cube.T):
        with pytest.raises(ValueError, match="coordinates differ"):
            accumulator.update("time", other, axis="time")


def saved(cube, folder, **options):
    fastols.Accumulator(per="year").update("time", cube, axis="time", **options).save(folder / "state")
    return fastols.Accumulator.load(folder / "state").update("time", cube, axis="time", **options).fit()


def test_a_stacked_dimension_unstacks(cube, tmp_path):
    cube = cube.isel(lat=[2, 0, 1])
    stacked = cube.stack(pixel=("lat", "lon"))
    for fit in (trend(stacked), saved(stacked, tmp_path), trend(stacked.chunk(time=9))):
        assert_allclose(fit.slope.unstack(), trend(cube).slope)
        assert_allclose(fit.to_xarray().slope.unstack(), trend(cube).slope)
        assert_allclose(
            fit.residuals("time", stacked).unstack().transpose(*cube.dims), trend(cube).residuals("time", cube)
        )
        assert fit.to_frame(["n"]).columns.tolist() == ["lat", "lon", "n"]
        assert fit[1:3].slope.indexes["pixel"].equals(stacked.indexes["pixel"][1:3]) and type(fit[0].slope) is float
    assert fastols.rolling("time", stacked, 3, axis="time").slope.unstack().sizes == cube.sizes
    with pytest.raises(ValueError, match="differ from the fit's"):
        trend(stacked).residuals("time", stacked[:, ::-1])


@pytest.mark.parametrize(
    "index",
    [
        pd.interval_range(0, 3),
        pd.date_range("2024", periods=3, tz="Asia/Tokyo"),
        pd.period_range("2024", periods=3, freq="M"),
        xr.date_range("2024", periods=3, calendar="noleap", use_cftime=True),
    ],
    ids=lambda index: type(index).__name__,
)
def test_results_keep_their_indexes(cube, index, tmp_path):
    cube = cube.assign_coords(lon=index)
    for fit in (trend(cube), saved(cube, tmp_path)):
        assert fit.slope.indexes["lon"].equals(cube.indexes["lon"])
        assert (cube - fit.predict(cube.time)).sizes == cube.sizes
    keys = index.to_timestamp() if isinstance(index, pd.PeriodIndex) else index  # A period is its first instant.
    assert fastols.fit(range(6), range(6), by=index.repeat(2)).to_xarray().indexes["key"].tolist() == keys.tolist()


def test_results_are_writable_and_the_fit_stays(cube):
    fit = trend(cube)
    before = fit.slope.copy()
    for result in (fit.slope, fit.to_xarray().slope, fastols.rolling("time", cube, 3, axis="time").slope):
        result[0] = 0
        result.area[0] = -1
    assert_identical(fit.slope, before)
    assert cube.area.min() == 0


def test_units(cube, tmp_path):
    cube.attrs["units"] = "K"
    for fit in (trend(cube), saved(cube, tmp_path)):
        units = {name: variable.attrs.get("units") for name, variable in fit.to_xarray().items()}
        assert (units["slope"], units["intercept"], units["rss"], units["r2"]) == ("K / year", "K", "K^2", None)
        assert fit.slope.units == fit.conf_int().slope[0].units == "K / year"
        assert fit.residuals("time", cube).units == "K" and fit.slope.lat.units == "degrees_north"
    assert fastols.fit(cube.assign_attrs(units="m s-1"), cube, axis="time").slope.units == "K / (m s-1)"
    with pytest.raises(ValueError, match="degC"):
        trend(cube).residuals("time", cube.assign_attrs(units="degC"))


@pytest.mark.parametrize("lazy", [False, True])
def test_a_dataset_as_y(cube, lazy):
    data = xr.Dataset({"temp": cube, "rain": 2 * cube})
    given = data.chunk(time=12) if lazy else data
    fit = trend(given)
    assert_allclose(fit.slope.sel(series="rain", drop=True), 2 * trend(cube).slope)
    residuals = fit.residuals("time", given)
    assert (residuals.chunks is not None) == lazy
    assert_allclose(residuals.sel(series="temp", drop=True), trend(cube).residuals("time", cube))


def test_a_fixed_offset_is_kept(cube):
    cube = cube.assign_coords(time=cube.indexes["time"].tz_localize("+05:30"))
    assert fastols.rolling("time", cube, 3, axis="time").slope.indexes["time"].dtype == cube.indexes["time"].dtype


def test_a_variable_is_an_array(cube):
    assert fastols.fit(cube.time.variable, cube.variable, axis=1, per="year").slope == approx(trend(cube).slope.values)


@pytest.mark.parametrize("time", ["plain", "zoned", "noleap"])
def test_a_fit_takes_back_its_crossings(cube, time):
    dates = xr.date_range("2000", periods=36, freq="MS", calendar="noleap", use_cftime=True)
    zoned = cube.indexes["time"].tz_localize("Asia/Tokyo")
    fit = trend(cube.assign_coords(time={"plain": cube.time, "zoned": zoned, "noleap": dates}[time]))
    crossings = fit.crossing(fit.mean_y + 0.01)
    for x in (crossings, crossings.T, crossings.chunk(1)):
        assert_allclose(fit.predict(x), fit.mean_y + 0.01)
    with pytest.raises(ValueError, match="differ from the fit's"):
        fit.predict(crossings[::-1])


def test_dates_beside_a_dimension_are_never_counted(cube):
    beside = cube.assign_coords(step=("time", range(36))).swap_dims(time="step").drop_vars("step")
    with pytest.raises(ValueError, match=r"fit\(y\['time'\], y\)"):
        fastols.fit(None, beside, axis="step")
    assert_allclose(fastols.fit(beside["time"], beside, axis="step", per="year").slope, trend(cube).slope)
