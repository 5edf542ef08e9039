"""python -m bench.cores: the work that 16 threads do, against that of 2. Two cores are enough to show it.

The goal is at most 1.5 times the CPU time, with under a tenth of it serial.
"""

import time
import timeit
from unittest import mock

import fastols
from fastols._compile import pool

from .groups import table_of
from .table import read

KEYS = [
    ("shuffled", 2000), ("shuffled", 100_000), ("shuffled", 10**6), ("sparse", 100_000), ("text", 6000),
    ("sorted", 100_000), ("clustered", 100_000), ("skewed", 100_000),
]  # fmt: skip


def _serial_seconds(call):
    """The caller's CPU time outside the pool's shared tasks."""
    run = pool.run
    shared = []

    def timed_run(task, count, threads):
        start = time.thread_time()
        results = run(task, count, threads)
        if min(count, threads) > 1:
            shared.append(time.thread_time() - start)
        return results

    with mock.patch.object(pool, "run", timed_run):
        return timeit.timeit(call, number=1, timer=time.thread_time) - sum(shared)


def _costs(frame, threads):
    def call():
        read(fastols.fit("x", "y", data=frame, by="key", threads=threads))

    total = min(timeit.repeat(call, number=1, repeat=5, timer=time.process_time))
    return total, min(_serial_seconds(call) for _ in range(2))


def main():
    print("| 8M rows | CPU time, 16 threads ÷ 2 | serial share |\n|---|--:|--:|")
    for kind, groups in KEYS:
        frame = table_of(kind, groups, 8_000_000)
        few, _ = _costs(frame, 2)
        many, serial = _costs(frame, 16)
        print(f"| {groups:,} {kind} keys | {many / few:.2f}× | {serial / many:.0%} |", flush=True)


if __name__ == "__main__":
    main()
