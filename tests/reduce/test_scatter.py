"""Each way that rows reach their groups' states: sums, slots, runs, busy groups, and groups shared among threads."""

import numpy as np
import pytest

import fastols
from fastols._reduce.grouped import strategies
from tests.hard_data import hard_rows, with_gaps
from tests.reference import MANY_FITS, assert_exact

N = 150_000
KEYS = {
    "few": lambda rng: rng.integers(0, 5, N),
    "many": lambda rng: rng.integers(0, 30_000, N),
    "skewed": lambda rng: np.minimum(rng.zipf(1.3, N), 4000),
    "busy groups that change": lambda rng: (np.minimum(rng.zipf(1.5, N), 3000) + np.arange(N) // 40_000 * 513) % 4000,
    "long runs": lambda rng: np.sort(rng.integers(0, 2000, N)),
    "one run each, in any order": lambda rng: rng.permutation(N // 50).repeat(50),
    "long runs in any order": lambda rng: rng.integers(0, 4000, N // 50).repeat(50),
    "short runs": lambda rng: np.sort(rng.integers(0, 40_000, N)),
    "short runs in any order": lambda rng: rng.integers(0, 4000, N // 5).repeat(5),
    "one giant among short runs": lambda rng: np.sort(np.where(rng.random(N) < 0.9, 99, rng.integers(0, 4000, N))),
}


@pytest.fixture(params=[0, 1 << 30], ids=["as many groups", "as few groups"])
def any_strategy(request, monkeypatch):
    monkeypatch.setattr(strategies, "FEW_GROUPS", request.param)
    monkeypatch.setattr(strategies, "_FEWEST_ROUND_CHUNKS", 1)
    monkeypatch.setattr(strategies, "_MOST_CHUNKS_PER_TASK", 1)


@pytest.mark.parametrize("kind", KEYS)
@pytest.mark.parametrize("messy", [False, True])
def test_exact_and_the_same_on_any_threads(kind, messy, eager_threads, any_strategy):
    rng = np.random.default_rng(0)
    x, y = hard_rows("nanoseconds" if messy else "normal", N)
    keys = KEYS[kind](rng)
    y = with_gaps(y) if messy else y
    w = rng.integers(0, 4, N) if messy else None
    fit, *others = (fastols.fit(x, y, by=keys, weights=w, threads=threads) for threads in (1, 2, 7))
    for other in others:
        np.testing.assert_array_equal([fit.slope, fit.rss, fit.mean_x], [other.slope, other.rss, other.mean_x])
    usable = ~y.mask & (w > 0) if messy else np.ones(N)
    np.testing.assert_array_equal(fit.n, np.bincount(keys, usable)[fit.keys])
    for key in [fit.keys[np.argmax(fit.n)], *fit.keys[:: len(fit) // 4 + 1]]:
        rows = keys == key
        assert_exact(fit.group(key), x[rows], y[rows], None if w is None else w[rows], tolerance=MANY_FITS)


def _far_first_row(n):
    """Equal terms round the same way every time, and the first row, which is the guess, is as far as may pass."""
    x = np.resize([0.1, 0.7], n)
    x[0] = 0.4 + 0.3 * 5.4
    return x, x / 3 + np.resize([0.03, 0.03, -0.03, -0.03], n)


def _slope_turns(n):
    x = np.arange(n) * 1.0
    return x, np.where(x < n // 20, 1e9 * x, 5.0)


def _around_the_last_exact_integer(n):
    x = 2**53 + np.where(np.arange(n) % 5000 < 1500, 1, -2) - np.arange(n) % 2 * 4
    return x, np.arange(n) % 7


@pytest.mark.parametrize("rows", [_far_first_row, _slope_turns, _around_the_last_exact_integer])
def test_rows_that_are_hard_for_sums(rows):
    x, y = rows(60_000)
    fit = fastols.fit(np.repeat(x, 2), np.repeat(y, 2), by=np.arange(2 * len(x)) % 2)
    assert_exact(fit.group(1), x, y, tolerance=MANY_FITS)
