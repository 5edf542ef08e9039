"""The exact fit of every window at once: whole numbers lose nothing when running totals are subtracted."""

import math
from fractions import Fraction

import numpy as np

from tests.reference import WINDOWS, Exact, _integers, assert_close


def exact_windows(x, y, weights, intercept, starts, ends):
    """As `reference.exact`, for each range of rows starts[i]..ends[i]."""
    rows = list(zip(x.tolist(), y.tolist(), [1] * len(x) if weights is None else weights.tolist()))
    used = [all(v is not None and v == v for v in row) and row[2] > 0 for row in rows]
    finite = [use and all(map(math.isfinite, row)) for use, row in zip(used, rows)]
    columns = zip(*(row if keep else (0, 0, 0) for row, keep in zip(rows, finite)))
    (x, dx), (y, dy), (w, dw) = ((np.array(values, object), scale) for values, scale in map(_integers, columns))
    terms = np.array([used, finite, w, w * x, w * y, w * x * x, w * x * y, w * y * y], object).T
    totals = np.vstack([np.zeros(8, object), terms]).cumsum(0)
    for n, n_finite, sw, sx, sy, sxx, sxy, syy in totals[ends] - totals[starts]:
        sx, sy, scale = sx * intercept, sy * intercept, sw * dw
        if n > n_finite or sxx * sw == sx * sx:
            yield None
            continue
        yield Exact(
            n, Fraction(sw, dw), Fraction(sx, sw * dx), Fraction(sy, sw * dy),
            Fraction(sxx * sw - sx * sx, scale * dx * dx), Fraction(sxy * sw - sx * sy, scale * dx * dy),
            Fraction(syy * sw - sy * sy, scale * dy * dy),
        )  # fmt: skip


def assert_lines(slopes, intercepts, truths, min_periods):
    for row, (slope, intercept, truth) in enumerate(zip(slopes.tolist(), intercepts.tolist(), truths, strict=True)):
        if truth is None or truth.n < min_periods:
            assert math.isnan(slope), f"slope {row} is {slope}"
            assert math.isnan(intercept), f"intercept {row} is {intercept}"
        else:
            assert_close(f"slope {row}", slope, truth.slope, WINDOWS * truth.slope_scale)
            assert_close(f"intercept {row}", intercept, truth.predict(0), WINDOWS * truth.predict_scale(0))
