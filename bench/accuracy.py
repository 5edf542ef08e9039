"""python -m bench.accuracy: correct digits of the slope and of its standard error, beside the peers'.

For several predictors it gives those of the worst slope. NIST's sets join if FASTOLS_REFERENCE_DATA names their folder.
"""

import math
import os
import warnings
from fractions import Fraction
from pathlib import Path

import duckdb
import numpy as np
import polars as pl
import scipy.stats
import statsmodels.api as sm
from sklearn.linear_model import LinearRegression

import fastols
from tests.hard_data import hard_rows
from tests.hard_planes import hard_plane, nist_plane
from tests.reference import exact, root
from tests.reference_several import exact_plane

ROWS = 20_000
DATA = {
    "standard normal": "normal",
    "x + 1e9": "offset x",
    "x and y + 1e12": "offset both",
    "noise 1e-9 of the signal": "tiny noise",
    "one clock against another": "two clocks",
    "int64 nanoseconds, close together": "nanoseconds",
    "float32, x + 1e7": "float32",
}


def _from_moments(sxx, sxy, syy):
    return sxy / sxx, np.sqrt((syy - sxy * sxy / sxx) / (ROWS - 2) / sxx)


def _fastols(x, y):
    fit = fastols.fit(x, y)
    return fit.slope, fit.slope_stderr


def _scipy(x, y):
    fit = scipy.stats.linregress(x, y)
    return fit.slope, fit.stderr


def _polars(x, y):
    moments = pl.DataFrame({"x": x, "y": y}).select(a=pl.var("x"), b=pl.cov("x", "y"), c=pl.var("y"))
    return _from_moments(*moments.row(0))


def _duckdb(x, y):
    table = duckdb.from_arrow(pl.DataFrame({"x": x, "y": y}).to_arrow())
    slope, *moments = table.aggregate("regr_slope(y, x), regr_sxx(y, x), regr_sxy(y, x), regr_syy(y, x)").fetchall()[0]
    return slope, _from_moments(*moments)[1]


def _statsmodels(x, y):
    fit = sm.OLS(y, sm.add_constant(x, has_constant="add")).fit()
    return fit.params[1], fit.bse[1]


LIBRARIES = {"fastols": _fastols, "SciPy": _scipy, "Polars": _polars, "DuckDB": _duckdb, "statsmodels": _statsmodels}


def _digits(found, truth):
    if not math.isfinite(found):
        return "0"
    error = abs(Fraction(float(found)) / Fraction(truth) - 1)
    return f"{max(0, -math.log10(max(error, 1e-16))):.0f}"


PLANES = {
    "three predictors": "normal",
    "three predictors + 1e12": "offsets",
    "nearly collinear, κ = 1e7": "correlated",
    "epoch seconds and a harmonic": "epoch and harmonic",
    "int64 nanoseconds and a number": "nanoseconds",
}
PLANE_LIBRARIES = {
    "fastols": lambda xs, y: fastols.fit(dict(enumerate(xs)), y).slope,
    "statsmodels": lambda xs, y: sm.OLS(y, sm.add_constant(np.column_stack(xs), has_constant="add")).fit().params[1:],
    "scikit-learn": lambda xs, y: LinearRegression().fit(np.column_stack(xs), y).coef_,
}


def _several_predictors():
    planes = {name: hard_plane(kind, ROWS) for name, kind in PLANES.items()}
    if folder := os.environ.get("FASTOLS_REFERENCE_DATA"):
        sets = ("Longley", "Pontius", "Wampler1", "Wampler5", "Filip")
        planes |= {f"NIST {name}": nist_plane(Path(folder), name) for name in sets}
    print(f"| data | {' | '.join(PLANE_LIBRARIES)} |\n|---|{'--:|' * len(PLANE_LIBRARIES)}")
    for name, (xs, y) in planes.items():
        truths = exact_plane(xs, y).slopes
        with warnings.catch_warnings(action="ignore"):
            cells = [min(map(_digits, library(xs, y), truths), key=int) for library in PLANE_LIBRARIES.values()]
        print(f"| {name} | {' | '.join(cells)} |")


def _one_predictor():
    print(f"| data | {' | '.join(LIBRARIES)} |\n|---|{'--:|' * len(LIBRARIES)}")
    for name, kind in DATA.items():
        x, y = hard_rows(kind, ROWS)
        fit = exact(x, y)
        truths = fit.slope, root(fit.rss / (ROWS - 2) / fit.sxx)
        with warnings.catch_warnings(action="ignore"):
            cells = [" / ".join(map(_digits, library(x, y), truths)) for library in LIBRARIES.values()]
        print(f"| {name} | {' | '.join(cells)} |")


def main():
    _one_predictor()
    print()
    _several_predictors()


if __name__ == "__main__":
    main()
