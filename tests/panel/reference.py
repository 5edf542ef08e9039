"""Fixed effects and clustered errors from their definitions, in rational arithmetic."""

import math
from collections import defaultdict
from fractions import Fraction
from typing import NamedTuple

import numpy as np
import pytest

from ..reference import MANY_FITS, root


class Truth(NamedTuple):
    n: int
    df: int
    slope: float
    slope_stderr: float
    r2: float
    sigma: float
    intercept_stderr: float


def panel(seed=0, rows=240, offset=0.0):
    """Unbalanced, with missing rows, rows of weight 0, firms of one row, and a firm whose x is constant."""
    rng = np.random.default_rng(seed)
    firm = np.minimum(rng.geometric(0.15, rows), 14)
    firm[:3] = [20, 21, 22]
    x = np.where(firm == 5, 2.5, rng.normal(size=rows) + firm)
    y = 0.7 * x + 3 * np.sin(firm) + rng.normal(size=rows) * (1 + firm % 3)
    y[rng.choice(rows, 6)] = np.nan
    w = rng.uniform(0.2, 3, rows) * (rng.random(rows) > 0.03)
    keys = {"firm": firm, "region": firm // 3, "year": rng.integers(0, 7, rows), "side": rng.integers(0, 2, rows)}
    return {"x": x + offset, "y": y + offset, "other": rng.normal(size=rows), "w": w, **keys}


def _members(keys, rows):
    members = defaultdict(list)
    for i in rows:
        members[keys[i]].append(i)
    return list(members.values())


def exact_panel(data, absorb=None, cluster=None, weights=None, intercept=True, y="y"):
    w = data[weights] if weights else np.ones(len(data["x"]))
    rows = np.flatnonzero(np.isfinite(data["x"] + data[y]) & (w > 0)).tolist()
    groups = [group for group in _members(data[absorb], rows) if len(group) > 1] if absorb else [rows]
    rows = [i for group in groups for i in group]
    w, xs, ys = ({i: Fraction(float(column[i])) for i in rows} for column in (w, data["x"], data[y]))
    weight = sum(w.values())
    mean_x = sum(w[i] * xs[i] for i in rows) / weight
    for group in groups if intercept else ():
        for values in (xs, ys):
            mean = sum(w[i] * values[i] for i in group) / sum(w[i] for i in group)
            values.update({i: values[i] - mean for i in group})
    sxx, sxy, syy = (sum(w[i] * a[i] * b[i] for i in rows) for a, b in ((xs, xs), (xs, ys), (ys, ys)))
    slope = sxy / sxx
    rss = syy - slope * sxy
    n = len(rows)
    df = n - 1 - len(groups) * intercept
    sigma = root(rss / df)
    slope_variance = rss / df / sxx
    intercept_variance = rss / df * (1 / weight + mean_x**2 / sxx)
    if cluster:
        clusters = _members(data[cluster], rows)
        nested = absorb and all(len(set(data[cluster][group])) == 1 for group in groups)
        factor = Fraction(len(clusters), len(clusters) - 1) * (n - 1) / (n - 2 if nested else df)

        def variance(pull):
            return factor * sum(sum(w[i] * (ys[i] - slope * xs[i]) * pull(i) for i in c) ** 2 for c in clusters)

        slope_variance = variance(lambda i: xs[i] / sxx)
        intercept_variance = variance(lambda i: 1 / weight - mean_x * xs[i] / sxx)
        df = len(clusters) - 1
    intercept_stderr = root(intercept_variance) if intercept and not absorb else math.nan
    return Truth(n, df, float(slope), root(slope_variance), float(1 - rss / syy), sigma, intercept_stderr)


def assert_panel(fit, truth):
    found = [getattr(fit, name) for name in Truth._fields]
    assert found == pytest.approx(list(truth), rel=MANY_FITS, abs=0, nan_ok=True)
