"""Each ticker's market beta, estimated from the 250 trading days before each day: no look-ahead."""

import numpy as np
import pandas as pd

import fastols

rng = np.random.default_rng(0)
days = pd.bdate_range("2020-01-01", periods=1000)
true_betas = {"AAA": 0.6, "BBB": 1.0, "CCC": 1.7}
market = rng.normal(0, 0.01, len(days))

# One long table, sorted by day, with the tickers interleaved.
prices = pd.DataFrame(
    {"day": day, "ticker": ticker, "market": move, "ret": beta * move + rng.normal(0, 0.008)}
    for day, move in zip(days, market)
    for ticker, beta in true_betas.items()
)

# closed="left" keeps each day out of its own window, so the residual is an out-of-sample abnormal return.
fits = fastols.rolling(
    "market", "ret", 250, data=prices, by="ticker", closed="left", stats=["slope", "slope_stderr", "residual"]
)
prices = prices.join(fits.to_frame().set_axis(["beta", "beta_stderr", "abnormal"], axis="columns"))
print(prices.tail(3).to_string(index=False))
