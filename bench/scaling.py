"""python -m bench.scaling: what ten times the rows, groups or window costs in time and in extra memory."""

import timeit
import tracemalloc

import numpy as np

import fastols

from .table import line_data


def _keys(n, groups):
    return np.random.default_rng(1).integers(0, groups, n)


def _fit(n, convert=lambda values: values, **options):
    x, y = map(convert, line_data(n))
    return lambda: fastols.fit(x, y, **options).slope


def _moving(function, n, *window, **options):
    x, y = line_data(n)
    return lambda: function(x, y, *window, **options).slope


M = 10**6
CASES = {
    "one fit: 3M to 30M rows": lambda k: _fit(3 * M * k),
    "the same, every other float32": lambda k: _fit(6 * M * k, lambda values: values.astype("f4")[::2]),
    "2,000 groups: 1M to 10M rows": lambda k: _fit(M * k, by=_keys(M * k, 2000)),
    "8M rows: 100,000 to 1M groups": lambda k: _fit(8 * M, by=_keys(8 * M, 100_000 * k)),
    "the same, sparse keys": lambda k: _fit(8 * M, by=_keys(8 * M, 100_000 * k) << 40),
    "100 steps: 20,000 to 200,000 series": lambda k: _fit(2 * M * k, lambda values: values.reshape(100, -1), axis=0),
    "window 30: 1M to 10M rows": lambda k: _moving(fastols.rolling, M * k, 30),
    "4M rows: window 100,000 to 1M": lambda k: _moving(fastols.rolling, 4 * M, 100_000 * k),
    "the same, windows of time": lambda k: _moving(fastols.rolling, 4 * M, width=100_000 * k, on=np.arange(4 * M)),
    "expanding: 1M to 10M rows": lambda k: _moving(fastols.expanding, M * k),
    "ewm: 1M to 10M rows": lambda k: _moving(fastols.ewm, M * k, span=50),
}


def _cost(call):
    """Seconds, and the peak of allocated megabytes, results included."""
    seconds = min(timeit.repeat(call, number=1, repeat=6))
    tracemalloc.start()
    call()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return seconds, peak / M


def main():
    print("| ten times as much | time grows by | peak memory, results included |\n|---|--:|--:|")
    for name, build in CASES.items():
        (time, memory), (time_10, memory_10) = _cost(build(1)), _cost(build(10))
        print(f"| {name} | {time_10 / time:.1f}× | {memory:.3g} to {memory_10:.3g} MB |", flush=True)


if __name__ == "__main__":
    main()
