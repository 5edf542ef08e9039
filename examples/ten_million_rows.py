"""Fit ten million rows, and print the summary."""

import time

import numpy as np

import fastols

rng = np.random.default_rng(0)
x = rng.normal(10, 3, 10_000_000)
y = 1 + 0.5 * x + rng.normal(size=x.size)

fastols.fit(x, y)  # The first call ever compiles the kernels, which takes a few seconds. They are cached on disk.
start = time.perf_counter()
fit = fastols.fit(x, y)
seconds = time.perf_counter() - start

print(fit.summary())
print(f"\n{fit.n:,} rows in {seconds * 1000:.1f} ms")
