"""python -m bench.startup: the first call of each feature, in a new process with an empty compile cache."""

import os
import subprocess
import sys
import tempfile

_SETUP = """
import time
import numpy as np
x, keys, long = np.arange(2000.0), np.arange(2000) % 7, np.arange(2e6)
y, text, dates = x * x, keys.astype(str), np.arange(2000).astype("M8[s]")
start = time.perf_counter()
import fastols
{call}
print(time.perf_counter() - start)
"""

FIRST_CALLS = {
    "fit": (3, "fastols.fit(x, y).slope"),
    "fit of lists": (3, "fastols.fit([1, 2, 4], [1, 3, 4]).slope"),
    "fit of 2M rows": (3, "fastols.fit(long, long).slope"),
    "fit and summary": (8, "fastols.fit(x, y).summary(x, y)"),
    "groups": (8, "fastols.fit(x, y, by=keys).slope"),
    "text keys and dates": (8, "fastols.fit(dates, y, by=text).slope"),
    "series": (8, "fastols.fit(None, y.reshape(100, 20), axis=0).slope"),
    "robust errors": (8, "fastols.fit(x, y, cov_type='HAC', lags=3).slope_stderr"),
    "rolling": (8, "fastols.rolling(x, y, 30)"),
    "rolling by time and group": (8, "fastols.rolling(dates, y, '1min', by=keys)"),
    "expanding": (8, "fastols.expanding(x, y)"),
    "ewm": (8, "fastols.ewm(x, y, span=9)"),
    "linregress": (8, "fastols.linregress(x, y)"),
    "several predictors": (8, "fastols.fit({'a': x, 'b': keys}, y).slope"),
    "Online": (8, "fastols.Online(30).push(1.0, 2.0)"),
    "warm": (90, "import fastols._warm.workers as warm; list(warm.compile_features(warm.FEATURES, None))"),
}


def _seconds(call, cache):
    command = [sys.executable, "-c", _SETUP.format(call=call)]
    return float(subprocess.check_output(command, env={**os.environ, "NUMBA_CACHE_DIR": cache}))


def main():
    print("| first call, import included | empty cache | limit | warm cache |\n|---|--:|--:|--:|")
    for name, (limit, call) in FIRST_CALLS.items():
        with tempfile.TemporaryDirectory() as cache:
            print(f"| {name} | {_seconds(call, cache):.1f} s | {limit} s | {_seconds(call, cache):.2f} s |", flush=True)


if __name__ == "__main__":
    main()
