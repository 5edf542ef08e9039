"""Draw a small fit, and a grouped fit of two million rows: python examples/plot_fit.py [OUTPUT.png]"""

import sys

import matplotlib.pyplot as plt
import numpy as np

import fastols

rng = np.random.default_rng(7)
figure, (left, right) = plt.subplots(1, 2, figsize=(10, 3.6), layout="constrained")

dose = rng.uniform(0, 10, 25)
trial = {"dose": dose, "response": 2 + 0.8 * dose + rng.normal(0, 1.4, 25)}
fastols.fit("dose", "response", data=trial).plot("dose", "response", data=trial, ax=left)
left.set_title("25 rows")

rows = 2_000_000
seconds, site = rng.integers(0, 365 * 86_400, rows), rng.integers(0, 3, rows)
drift = np.array([5.0, 0.5, -3.0])[site] * seconds / seconds.max()
readings = {
    "time": np.datetime64("2024-01-01", "s") + seconds,
    "temperature": 22 - 5 * site + drift + 0.4 * np.sin(seconds / 4e5) + rng.normal(0, 0.6, rows),
    "site": np.array(["boiler", "office", "warehouse"])[site],
}
trends = fastols.fit("time", "temperature", data=readings, by="site", per="year")
trends.plot("time", "temperature", data=readings, ax=right)
right.set(title="2,000,000 rows, by site", ylim=(4, 33))

path = sys.argv[1] if len(sys.argv) > 1 else "fit.png"
figure.savefig(path, dpi=90)
print(trends.summary(), f"Saved {path}", sep="\n\n")
