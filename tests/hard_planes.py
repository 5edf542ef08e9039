"""Rows of several predictors that cost ordinary methods their digits."""

import numpy as np

KINDS = (
    "normal", "offsets", "scales", "correlated", "tiny noise", "exact", "epoch and harmonic", "nanoseconds", "float32",
    "late dummy", "months", "spike", "powers", "gaps",
)  # fmt: skip


def hard_plane(kind, n, seed=0):
    """A list of predictors, and y."""
    rng = np.random.default_rng(seed)
    a, b, c, noise = rng.normal(size=(4, n))
    steps = np.arange(n)
    y = 1 + 2 * a - b + 0.5 * c + noise
    match kind:
        case "normal":
            return [a, b, c], y
        case "offsets":
            return [a + 1e12, b - 1e9, c + 1e12], y + 1e12
        case "scales":
            return [a * 1e-100, b * 1e100, c], y * 1e20
        case "correlated":
            return [a, a + 1e-4 * b, a + 1e-4 * b + 1e-7 * c], y
        case "tiny noise":
            return [a, b, c], y - noise * (1 - 1e-9)
        case "exact":
            xs = list(rng.integers(-99, 99, (3, n)))
            return xs, 7 + 3 * xs[0] - 2 * xs[1] + xs[2]
        case "epoch and harmonic":
            return [1.7e9 + 3600.0 * steps, np.sin(steps / 4), np.cos(steps / 4)], y + steps
        case "nanoseconds":
            return [1_700_000_000_000_000_000 + 7 * steps + rng.integers(0, 5, n), b], y
        case "float32":
            return [(a + 1e4).astype("f4"), b.astype("f4"), (c > 0)], y.astype("f4")
        case "late dummy":
            return [a, 1.0 * (steps >= 0.8 * n), a + b], y
        case "months":  # In most stretches of rows, most are constant and the rest add up to 1.
            return [*(1.0 * (steps * 12 // n % 6 == month) for month in range(1, 6)), a], y
        case "spike":
            return [np.where(steps == n // 3, 1e9, a), b, c], np.where(steps == n // 3, -1e9, y)
        case "powers":
            return [(2 + steps / n) ** power for power in range(1, 6)], y
        case "gaps":
            a[rng.random(n) < 0.1] = c[rng.random(n) < 0.1] = y[rng.random(n) < 0.1] = np.nan
            return [a, b, c], y
    raise ValueError(kind)


def named(xs):
    return {f"v{j}": x for j, x in enumerate(xs)}


def nist_plane(folder, name):
    """All but Longley are polynomials."""
    y, *xs = np.loadtxt(folder / "nist" / f"{name}.dat", skiprows=60).T
    degree = {"Pontius": 2, "Wampler1": 5, "Wampler5": 5, "Filip": 10}.get(name)
    return [xs[0] ** power for power in range(1, degree + 1)] if degree else xs, y
