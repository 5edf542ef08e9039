"""Each ticker's betas on three factors, over a rolling year and over the whole sample."""

import numpy as np
import pandas as pd

import fastols

rng = np.random.default_rng(0)
days = pd.bdate_range("2020-01-01", periods=1000, name="day")
factors = pd.DataFrame(rng.normal(0, 0.01, (len(days), 3)), days, ["mkt", "smb", "hml"])
true_betas = {"AAA": [0.6, 0.0, 0.5], "BBB": [1.0, 0.8, -0.2], "CCC": [1.7, -0.4, 0.0]}

# One long table, with a row for each ticker and day.
returns = pd.concat(
    factors.assign(ticker=ticker, ret=factors @ betas + rng.normal(0, 0.008, len(days))).reset_index()
    for ticker, betas in true_betas.items()
).sort_values("day", kind="stable", ignore_index=True)

# closed="left" keeps each day out of its own window, so the residual is an out-of-sample abnormal return.
windows = fastols.rolling(
    ["mkt", "smb", "hml"], "ret", 252, data=returns, by="ticker", closed="left", stats=["slope", "residual"]
)
print(returns[["day", "ticker"]].join(windows.to_frame()).tail(3).to_string(index=False), end="\n\n")

whole = fastols.fit(["mkt", "smb", "hml"], "ret", data=returns, by="ticker", cov_type="HC3")
print(whole.group("BBB").summary())
