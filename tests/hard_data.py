"""Seeded rows on which naive formulas lose their digits."""

import numpy as np


def _spike(rng, n, position):
    x, y = rng.normal(size=(2, n))
    x[position], y[position] = 1e9, -1e9
    return x, y


def _near_tie(rng, n):
    x = rng.normal(size=n)
    x[: n // 2 + 1] = np.where(np.arange(n // 2 + 1) % 2, 0.3, 0.1 + 0.2)
    return x, rng.normal(size=n)


def _line(x, rng, slope=2.0, noise=1.0, offset=0.0):
    return x, offset + slope * (x - x[0]) + noise * rng.normal(size=len(x))


KINDS = {
    "normal": lambda rng, n: _line(rng.normal(size=n), rng),
    "offset x": lambda rng, n: _line(1e9 + rng.normal(size=n), rng),
    "offset both": lambda rng, n: _line(1e12 + rng.normal(size=n), rng, offset=1e12),
    "tiny noise": lambda rng, n: _line(rng.normal(size=n), rng, noise=1e-9),
    "exact line": lambda rng, n: _line(np.arange(n) * 1.0, rng, slope=3.0, noise=0.0, offset=1.0),
    "rounded line": lambda rng, n: _line(np.arange(n) * 0.1, rng, slope=1 / 3, noise=0.0),
    "two clocks": lambda rng, n: _line(1.7e9 + np.arange(n) * 0.37, rng, 1.00001, 1e-6, 1.7e9),
    "nanoseconds": lambda rng, n: _line(1_700_000_000_000_000_000 + rng.integers(1, 9, n).cumsum(), rng),
    "long integers": lambda rng, n: (2**62 + rng.integers(0, 99, n).cumsum(), -(2**62) + rng.integers(0, 999, n)),
    "whole range": lambda rng, n: tuple(rng.integers(-(2**63), 2**63 - 1, (2, n))),
    "two values": lambda rng, n: _line(np.where(np.arange(n) % 3, 0.1, 0.7), rng, noise=0.01),
    "random walk": lambda rng, n: tuple(rng.normal(size=(2, n)).cumsum(axis=1)),
    "heavy tails": lambda rng, n: tuple(rng.standard_cauchy((2, n)) ** 3),
    "first outlier": lambda rng, n: _spike(rng, n, 0),
    "middle outlier": lambda rng, n: _spike(rng, n, n // 2),
    "near ties": _near_tie,
    "steps": lambda rng, n: (np.arange(n) // (n // 3 + 1) * 0.1, np.arange(n) // (n // 5 + 1) * 0.7),
    "huge by tiny": lambda rng, n: (1e100 * rng.normal(size=n), 1e-100 * rng.normal(size=n)),
    "tiny by huge": lambda rng, n: (1e-100 * rng.normal(size=n), 1e100 * rng.normal(size=n)),
    "tiny start": lambda rng, n: (rng.normal(size=n) * np.where(np.arange(n) < n // 2, 1e-161, 1), rng.normal(size=n)),
    "float32": lambda rng, n: tuple(v.astype("f4") for v in _line(1e7 + rng.integers(1, 5, n).cumsum(), rng)),
}


def hard_rows(kind, n, seed=0):
    return KINDS[kind](np.random.default_rng([seed, n]), n)


def hard_weights(n, seed=0):
    """Twelve orders of magnitude, and some zeros."""
    rng = np.random.default_rng([seed, n, 1])
    return 10.0 ** rng.uniform(-6, 6, n) * (rng.random(n) > 0.05)


def with_gaps(values, share=0.1, seed=0):
    return np.ma.masked_array(values, np.random.default_rng([seed, 2]).random(values.shape) < share)
