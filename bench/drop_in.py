"""`linregress` against SciPy's, p-value included, and plots of many rows."""

import io

import numpy as np
import scipy.stats
from matplotlib.figure import Figure

import fastols

from .one_fit import bare_read
from .table import FLOOR, OURS, line_data, slow, workload


def _both(x, y, **options):
    return {OURS: lambda: fastols.linregress(x, y, **options), "SciPy": lambda: scipy.stats.linregress(x, y, **options)}


def one_line(rows, n, kind=np.asarray):
    x, y = map(kind, line_data(rows(n)))
    return _both(x, y) | ({FLOOR: lambda: bare_read(x, y)} if n >= 10**7 else {})


def slices(rows):
    x, y = (values.reshape(100, -1) for values in line_data(100 * (rows(200_000) // 100)))
    return _both(x, y)


def plot(rows):
    x, y = line_data(rows(10_000_000))
    fit = fastols.fit(x, y)

    def saved(draw):
        figure = Figure()
        draw(figure.subplots())
        figure.savefig(io.BytesIO(), format="png")
        return (fit.slope,)

    return {
        OURS: lambda: saved(lambda ax: fit.plot(x, y, ax=ax)),
        "Matplotlib hist2d": lambda: saved(lambda ax: ax.hist2d(x, y, (200, 150), norm="log")),
        "Matplotlib pixel markers": slow(lambda: saved(lambda ax: ax.plot(x, y, ","))),
    }


workload("linregress, 100 rows", 20, one_line, n=100)
workload("linregress, 100 rows in lists", None, one_line, n=100, kind=np.ndarray.tolist)
workload("linregress, 10,000 rows", None, one_line, n=10_000)
workload("linregress, 1M rows", None, one_line, n=10**6)
workload("linregress, 10M rows", 20, one_line, n=10**7)
workload("linregress, 2,000 slices of 100 rows", None, slices)
workload("plot of 10M rows, saved as PNG", None, plot)
