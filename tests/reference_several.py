"""The exact oracle for several predictors, and the documented error bound."""

import math
from fractions import Fraction
from typing import NamedTuple

import numpy as np

from .reference import ONE_FIT, _integers, _listed, assert_close, root


class ExactPlane(NamedTuple):
    """The sums are about `centre`: the means, or the origin. y comes last."""

    n: int
    weight: Fraction
    centre: list
    products: list
    inverse: list  # Of the predictors' products.
    slopes: list

    @property
    def rss(self):
        return self.products[-1][-1] - sum(b * row[-1] for b, row in zip(self.slopes, self.products))

    @property
    def intercept(self):
        return self.predict([0] * len(self.slopes))

    def predict(self, x):
        return self.centre[-1] + sum(b * (Fraction(v) - c) for b, v, c in zip(self.slopes, x, self.centre))

    @property
    def norms(self):
        return np.array([root(row[j]) for j, row in enumerate(self.products)])

    @property
    def condition(self):
        """κ of the centred predictors scaled to norm 1, from two largest eigenvalues, which rounding doesn't hurt."""
        norms = [Fraction(norm) for norm in self.norms[:-1]]
        scaled = [[float(v / a / b) for v, b in zip(row, norms)] for row, a in zip(self.products, norms)]
        inverse = [[float(v * a * b) for v, b in zip(row, norms)] for row, a in zip(self.inverse, norms)]
        return math.sqrt(np.linalg.norm(scaled, 2) * np.linalg.norm(inverse, 2))

    @property
    def size(self):
        """‖b·S‖ + √Syy"""
        return math.hypot(*(float(b) * s for b, s in zip(self.slopes, self.norms))) + self.norms[-1]

    @property
    def scale(self):
        """What tol multiplies in the bound on |error of b_j|·S_j."""
        return self.condition * (self.size + self.condition * root(self.rss))


def _inverse(matrix):
    size = len(matrix)
    rows = [[*row, *(Fraction(i == j) for j in range(size))] for i, row in enumerate(matrix)]
    for j in range(size):
        if not rows[j][j]:
            return None
        pivot = rows[j] = [value / rows[j][j] for value in rows[j]]
        rows = [row if row is pivot else [a - row[j] * b for a, b in zip(row, pivot)] for row in rows]
    return [row[size:] for row in rows]


def exact_plane(xs, y, weights=None, intercept=True):
    """The fit of the usable rows of the columns `xs`, or None if they don't determine one."""
    weights = [1] * len(y) if weights is None else _listed(weights)
    rows = zip(*map(_listed, xs), _listed(y), weights)
    rows = [row for row in rows if all(v is not None and v == v for v in row) and row[-1] > 0]
    if not rows or any(abs(v) == math.inf for row in rows for v in row):
        return None
    *columns, (ws, scale) = [(np.array(values, object), d) for values, d in map(_integers, zip(*rows))]
    weight = Fraction(ws.sum(), scale)
    centre = [Fraction(ws @ values, scale * d) / weight * intercept for values, d in columns]
    products = [
        [Fraction((ws * a) @ b, scale * da * db) - weight * ca * cb for (b, db), cb in zip(columns, centre)]
        for (a, da), ca in zip(columns, centre)
    ]
    inverse = _inverse([row[:-1] for row in products[:-1]])
    if inverse is None:
        return None
    slopes = [sum(a * b for a, b in zip(row, products[-1])) for row in inverse]
    return ExactPlane(len(rows), weight, centre, products, inverse, slopes)


def assert_plane(slopes, intercept, rss, truth, tolerance, units=None):
    if truth is None:
        assert np.isnan(slopes).all()
        return
    bounds = tolerance * truth.scale / truth.norms[:-1]
    for j, unit in enumerate(units or [1] * len(slopes)):
        assert_close(f"slope {j}", float(slopes[j]), truth.slopes[j] * unit, bounds[j] * unit)
    reach = sum(bound * abs(float(centre)) for bound, centre in zip(bounds, truth.centre))
    height = tolerance * (abs(float(truth.centre[-1])) + truth.size / root(truth.weight))
    assert_close("intercept", float(intercept), truth.intercept, 10 * (reach + height))
    assert_close("root of RSS", math.sqrt(rss), root(truth.rss), tolerance * truth.size)


def assert_exact_plane(fit, xs, y, weights=None, *, intercept=True, tolerance=ONE_FIT, units=None):
    """`fit` is the fit of these rows, within the documented bounds."""
    truth = exact_plane(xs, y, weights, intercept)
    assert_plane(fit.slope, fit.intercept, fit.rss, truth, tolerance, units)
    assert truth is None or fit.n == truth.n
