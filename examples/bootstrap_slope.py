"""A bootstrap interval for a slope, in one compiled loop: `fastols.jit` inside Numba's `prange`."""

import numba
import numpy as np

import fastols
from fastols import jit


@numba.njit(parallel=True)
def bootstrap_slopes(x, y, draws):
    """Each draw fits as many rows as there are, picked with replacement. It copies none of them."""
    slopes = np.empty(draws)
    for draw in numba.prange(draws):
        np.random.seed(draw)  # noqa: NPY002 (each of Numba's threads has a generator of its own)
        state = jit.empty()
        for _ in range(len(x)):
            row = np.random.randint(len(x))  # noqa: NPY002
            state = jit.add(state, x[row], y[row])
        slopes[draw] = jit.finish(state).slope
    return slopes


rng = np.random.default_rng(0)
x = rng.exponential(size=500)
y = 1 + 2 * x + x * rng.normal(size=500)  # The noise grows with x, which the classical error doesn't allow for.

slopes = bootstrap_slopes(x, y, 2000)
lower, upper = np.percentile(slopes, [2.5, 97.5])
fit = fastols.fit(x, y)
print(f"slope {fit.slope:.3f}, 95% bootstrap interval {lower:.3f} to {upper:.3f}")
print(f"standard error: bootstrap {slopes.std():.3f}, classical {fit.slope_stderr:.3f}")
