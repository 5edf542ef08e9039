"""Each way that rows reach their groups' states: runs, short runs, busy groups, and tables split among threads."""

import numpy as np
import pytest

import fastols
from tests.hard_data import hard_rows, with_gaps
from tests.reference import MANY_FITS, assert_exact

N = 150_000
KEYS = {
    "few": lambda rng: rng.integers(0, 5, N),
    "skewed": lambda rng: np.minimum(rng.zipf(1.3, N), 4000),
    "busy groups that change": lambda rng: (np.minimum(rng.zipf(1.5, N), 3000) + np.arange(N) // 40_000 * 513) % 4000,
    "long runs": lambda rng: np.sort(rng.integers(0, 2000, N)),
    "long runs in any order": lambda rng: rng.integers(0, 4000, N // 50).repeat(50),
    "short runs": lambda rng: np.sort(rng.integers(0, 40_000, N)),
    "one giant among short runs": lambda rng: np.sort(np.where(rng.random(N) < 0.5, 999, rng.integers(0, 20_000, N))),
}


@pytest.mark.parametrize("kind", KEYS)
@pytest.mark.parametrize("messy", [False, True])
def test_exact_and_the_same_on_any_threads(kind, messy, eager_threads):
    rng = np.random.default_rng(0)
    (x, y), keys = hard_rows("nanoseconds" if messy else "normal", N), KEYS[kind](rng)
    y, w = with_gaps(y) if messy else y, rng.integers(0, 4, N) if messy else None
    fit, *others = (fastols.fit(x, y, by=keys, weights=w, threads=threads) for threads in (1, 2, 7))
    for other in others:
        np.testing.assert_array_equal([fit.slope, fit.rss, fit.mean_x], [other.slope, other.rss, other.mean_x])
    usable = ~y.mask & (w > 0) if messy else np.ones(N)
    np.testing.assert_array_equal(fit.n, np.bincount(keys, usable)[fit.keys])
    for key in [*fit.keys[np.argsort(-fit.n)[:3]], *fit.keys[:: len(fit) // 10 + 1]]:
        rows = keys == key
        assert_exact(fit.group(key), x[rows], y[rows], None if w is None else w[rows], tolerance=MANY_FITS)
