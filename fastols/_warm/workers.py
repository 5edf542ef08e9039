"""Features compile side by side, in new processes: Numba compiles under one lock, and picks its CPU only once."""

import os
import subprocess
import sys
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor, as_completed

from .._compile import cache, cpus
from .._compile.pool import thread_count
from .features import FEATURES

_MOST_WORKERS = 4  # Each takes about 400 MB, and more would only compile the same shared kernels at once.


def compile_features(names: Iterable[str], cpu: str | None) -> Iterator[str]:
    """Each name, once that feature's kernels are in the cache. `cpu` is a portable one, or None for this machine's."""
    environment = {**os.environ, **(cpus.environment_for(cpu) if cpu else {}), "PYTHONPATH": os.pathsep.join(sys.path)}
    if cache.KernelCache(compile_features).cache_path is None:
        raise OSError("no folder for the compiled kernels is writable: set NUMBA_CACHE_DIR to one that is")

    def compile_one(name: str) -> str:
        worker = subprocess.run([sys.executable, "-m", __name__, name], env=environment, capture_output=True, text=True)
        if worker.returncode:
            reason = worker.stderr.strip().rpartition("\n")[2] or f"exit status {worker.returncode}"
            raise OSError(f"could not compile the kernels for {name}: {reason}")
        return name

    executor = ThreadPoolExecutor(min(thread_count(None), _MOST_WORKERS))
    try:
        for finished in as_completed([executor.submit(compile_one, name) for name in names]):
            yield finished.result()
    finally:
        executor.shutdown(cancel_futures=True)


if __name__ == "__main__":
    cache.warming = True
    FEATURES[sys.argv[1]]()
