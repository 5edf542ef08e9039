"""A warming trend for each station, fitted together with the yearly cycle that would otherwise hide and bias it."""

import numpy as np
import pandas as pd

import fastols

rng = np.random.default_rng(0)
time = pd.date_range("2015-01-01", "2024-07-01", freq="W")  # It starts in winter, and ends in summer.
angle = 2 * np.pi * time.day_of_year.to_numpy() / 365.25
decades = (time - time[0]).days.to_numpy() / 3652.5
true_trends = {"coast": 0.2, "plain": 0.4, "mountain": 0.6}
temperatures = pd.DataFrame(
    {
        name: 10 + trend * decades - 9 * np.cos(angle) + rng.normal(0, 0.5, len(time))
        for name, trend in true_trends.items()
    },
    time,
)

alone = fastols.fit(time, temperatures, per="decade")
seasonal = fastols.fit({"time": time, "cos": np.cos(angle), "sin": np.sin(angle)}, temperatures, per="decade")

table = seasonal.to_frame(["slope", "slope_stderr"])[["series", "slope_time", "slope_stderr_time"]]
table = table.assign(truth=list(true_trends.values()), without_seasons=alone.slope, its_stderr=alone.slope_stderr)
print("Degrees per decade:", table.round(2).to_string(index=False), sep="\n")
