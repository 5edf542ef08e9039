"""The exact oracle: least squares in rational arithmetic, and the documented error bounds."""

import math
from fractions import Fraction
from typing import NamedTuple

import numpy as np

ONE_FIT, MANY_FITS, WINDOWS = 1e-14, 1e-12, 1e-11


class Exact(NamedTuple):
    """The sums are about (centre_x, centre_y): the means, or the origin."""

    n: int
    weight: Fraction
    centre_x: Fraction
    centre_y: Fraction
    sxx: Fraction
    sxy: Fraction
    syy: Fraction

    @property
    def slope(self):
        return self.sxy / self.sxx

    @property
    def rss(self):
        return self.syy - self.sxy * self.slope

    def predict(self, x):
        return self.centre_y + self.slope * (Fraction(x) - self.centre_x)

    @property
    def slope_scale(self):
        return root(self.syy / self.sxx)

    def predict_scale(self, x):
        distance = float(abs(Fraction(x) - self.centre_x))
        return 10 * (float(abs(self.centre_y)) + root(self.syy / self.weight) + distance * self.slope_scale)


def root(value):
    """The square root of a fraction that may itself lie outside float64's range."""
    shift = (value.numerator.bit_length() - value.denominator.bit_length()) // 2
    return math.ldexp(math.sqrt(value / Fraction(4) ** shift), shift)


def _integers(values):
    """Values as integers over one denominator."""
    ratios = [value.as_integer_ratio() for value in values]
    denominator = math.lcm(*{d for _, d in ratios})
    return [n * (denominator // d) for n, d in ratios], denominator


def _listed(values):
    return values.tolist() if isinstance(values, np.ndarray) else list(values)


def exact(x, y, weights=None, intercept=True):
    """The fit of the usable rows, or None if they have no slope."""
    weights = [1] * len(x) if weights is None else _listed(weights)
    rows = [r for r in zip(_listed(x), _listed(y), weights) if all(v is not None and v == v for v in r) and r[2] > 0]
    if not rows or any(abs(v) == math.inf for row in rows for v in row):
        return None
    (xs, dx), (ys, dy), (ws, dw) = map(_integers, zip(*rows))

    def total(a, b, scale):
        return Fraction(sum(w * p * q for w, p, q in zip(ws, a, b)), dw * scale)

    ones = [1] * len(rows)
    weight = total(ones, ones, 1)
    cx, cy = (total(xs, ones, dx) / weight, total(ys, ones, dy) / weight) if intercept else (Fraction(0),) * 2
    sxx = total(xs, xs, dx * dx) - weight * cx * cx
    sxy = total(xs, ys, dx * dy) - weight * cx * cy
    syy = total(ys, ys, dy * dy) - weight * cy * cy
    return Exact(len(rows), weight, cx, cy, sxx, sxy, syy) if sxx else None


def assert_close(name, found, expected, bound):
    assert math.isfinite(found), f"{name} is {found}, not {float(expected)}"
    error = float(abs(Fraction(found) - Fraction(expected)))
    assert error <= bound, f"{name} is {found!r}, not {float(expected)!r}: off by {error:.3g}, allowed {bound:.3g}"


def assert_line(slope, intercept, rss, truth, tolerance, unit=1):
    if truth is None:
        assert math.isnan(slope)
        return
    assert_close("slope", slope, truth.slope * unit, tolerance * truth.slope_scale * unit)
    assert_close("intercept", intercept, truth.predict(0), tolerance * truth.predict_scale(0))
    assert_close("root of RSS", math.sqrt(rss), root(truth.rss), tolerance * root(truth.syy))


def assert_exact(fit, x, y, weights=None, *, intercept=True, tolerance=ONE_FIT, unit=1):
    """`fit` is the fit of these rows, within the documented bounds."""
    truth = exact(x, y, weights, intercept)
    assert_line(fit.slope, fit.intercept, fit.rss, truth, tolerance, unit)
    assert truth is None or fit.n == truth.n
