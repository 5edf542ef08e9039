"""python -m bench.accuracy: correct digits of the slope and of its standard error, beside the peers'."""

import math
import warnings
from fractions import Fraction

import duckdb
import numpy as np
import polars as pl
import scipy.stats
import statsmodels.api as sm

import fastols
from tests.hard_data import hard_rows
from tests.reference import exact, root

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


def main():
    print(f"| data | {' | '.join(LIBRARIES)} |\n|---|{'--:|' * len(LIBRARIES)}")
    for name, kind in DATA.items():
        x, y = hard_rows(kind, ROWS)
        fit = exact(x, y)
        truths = fit.slope, root(fit.rss / (ROWS - 2) / fit.sxx)
        with warnings.catch_warnings(action="ignore"):
            cells = [" / ".join(map(_digits, library(x, y), truths)) for library in LIBRARIES.values()]
        print(f"| {name} | {' | '.join(cells)} |")


if __name__ == "__main__":
    main()
