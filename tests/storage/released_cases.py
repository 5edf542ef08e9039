"""The calls behind the pickles in `released/`, which were written by version 0.1.0 (commit bf9102c)."""

import numpy as np
import pandas as pd
import xarray as xr

X = np.array([1.0, 2, 4, 7, 3, 5, 6, 9])
Y = np.array([2.0, 3, 9, 13, 1, 4, 4, 8])
TIMES = pd.date_range("2024-03-29", periods=8, freq="D", tz="Europe/Berlin")
TABLE = pd.DataFrame({"x": X, "y": Y, "z": Y * X, "t": TIMES, "shop": list("aaaabbbb"), "day": TIMES[:2].repeat(4)})
ARMS = pd.Categorical(["pre", "post"] * 4, ["pre", "post"])
CUBE = xr.DataArray(
    np.stack([Y, Y * X, X - Y], 1),
    {"time": TIMES.tz_localize(None), "lat": ("lat", [10.0, 20, 30], {"units": "degrees"})},
    ("time", "lat"),
    "heat",
)

# Each is (x, y, the arguments that name rows, the options of the model).
CASES = {
    "plain": (X, Y, {}, {}),
    "keyed": ("x", ["y", "z"], {"data": TABLE, "by": "shop", "weights": "x"}, {"intercept": False}),
    "zoned": ("t", "y", {"data": TABLE, "by": ["shop", "day"]}, {"per": "day"}),
    "levels": (ARMS, Y, {}, {"nan_policy": "raise"}),
    "xarray": ("time", CUBE, {"axis": "time"}, {"per": "1h"}),
}
ROBUST = {"hc3": {"cov_type": "HC3"}, "hac": {"cov_type": "HAC", "lags": 2}, "ar1": {"cov_type": "AR1"}}


def stored_objects(fastols):
    for name, (x, y, rows, options) in CASES.items():
        yield f"fit_{name}", fastols.fit(x, y, **rows, **options)
        yield f"accumulator_{name}", fastols.Accumulator(**options).update(x, y, **rows)
    for name, options in ROBUST.items():
        yield f"fit_{name}", fastols.fit("x", "y", data=TABLE, by="shop", **options)
    yield "accumulator_empty", fastols.Accumulator(per="day")
    yield "windows_series", fastols.rolling("x", ["y", "z"], 3, data=TABLE.set_index("t"), stats=["slope", "status"])
    yield "windows_xarray", fastols.expanding("time", CUBE, axis="time")
