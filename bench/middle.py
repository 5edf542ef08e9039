"""Workloads of the other modules, cut to 100,000 rows. There Python's share and the kernels' are about equal."""

from .table import WORKLOADS, workload

SOURCES = {
    "one fit, 5% null in Polars": "one fit, 8M rows, 5% null in Polars",
    "one fit, x in datetime64[ns]": "one fit, 8M rows, x in datetime64[ns]",
    "10 int keys": "groups, 8M rows, 10 int keys",
    "2,000 int keys from pandas": "groups, 2,000 int keys from pandas",
    "6,000 string keys": "groups, 6,000 string keys",
    "2,000 decimal keys": "groups, 2,000 decimal keys",
    "rolling, window 5,000": "rolling, window 5,000",
    "rolling trend": "rolling trend, x=None, window 30",
    "rolling, 5-minute window": "rolling, 5-minute window, 2M rows",
    "expr, 2,000 keys": "expr, 8M rows, 2,000 keys",
    "3 predictors": "3 predictors, 8M rows, columns",
    "3 predictors, 2,000 keys": "3 predictors, 4M rows, 2,000 keys",
    "residuals, 2,000 keys": "corner: residuals, 8M rows, 2,000 keys",
}


def cut_short(rows, whole):
    return whole(lambda n: rows(min(n, 100_000)))


builds = {entry.name: entry.build for entry in WORKLOADS}
for name, source in SOURCES.items():
    workload(f"100,000 rows: {name}", 2, cut_short, whole=builds[source])
