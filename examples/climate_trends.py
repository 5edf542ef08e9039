"""A warming trend for every pixel of a made-up temperature record, with xarray."""

import numpy as np
import xarray as xr

import fastols


def made_up_anomalies() -> xr.DataArray:
    """Forty years of monthly anomalies that warm fastest in the north, with gaps and a region never observed."""
    rng = np.random.default_rng(0)
    time = xr.date_range("1985", periods=480, freq="MS")
    lat, lon = np.arange(-87.5, 90, 5), np.arange(2.5, 360, 5)
    noise = rng.normal(0, 0.5, (len(time), len(lat), len(lon)))
    for month in range(1, len(time)):  # A warm month tends to follow a warm month.
        noise[month] += 0.5 * noise[month - 1]
    decades, per_decade = np.arange(len(time)) / 120, 0.15 + 0.4 * (lat.clip(0) / 90) ** 2
    values = (noise + np.outer(decades, per_decade)[:, :, None]).astype(np.float32)
    values[rng.random(values.shape) < 0.02] = np.nan
    values[:, :2, :12] = np.nan
    return xr.DataArray(values, {"time": time, "lat": lat, "lon": lon}, name="anomaly")


anomaly = made_up_anomalies()

# Months aren't independent, so classical errors would be too small. AR1 allows for that.
trend = fastols.fit("time", anomaly, axis="time", per="decade", cov_type="AR1")
fitted = trend.status == "ok"
print(f"{fitted.sum().item():,} of {fitted.size:,} pixels have a trend.")
print(f"It is significant at 1% in {(trend.slope_pvalue < 0.01).sum().item():,} of them.")

area = np.cos(np.deg2rad(anomaly.lat))
print(f"Mean warming by area: {trend.slope.weighted(area).mean().item():.2f} K per decade")

arctic = anomaly.sel(lat=slice(66, 90)).mean(["lat", "lon"])
line = fastols.fit("time", arctic, per="decade")
print(f"The Arctic warms by {line.slope:.2f} K per decade, and reaches +3 K in {line.crossing(3).astype('M8[Y]')}.")

by_month = fastols.fit("time", anomaly, axis="time", per="decade", by="time.month")
print("A trend per calendar month and pixel:", dict(by_month.slope.sizes))

detrended = trend.residuals("time", anomaly)
print(f"Standard deviation: {anomaly.std().item():.2f} K, and {detrended.std().item():.2f} K without the trends")
