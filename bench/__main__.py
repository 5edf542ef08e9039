"""python -m bench [-k EXPRESSION]: time the workloads, and print the ratios as Markdown."""

import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

from .table import FLOOR, OURS


def _time(seconds):
    scale, unit = (1e6, "µs") if seconds < 1e-3 else (1e3, "ms") if seconds < 1 else (1, "s")
    return f"{seconds * scale:.3g} {unit}"


def _row(name, goal, seconds):
    ours = seconds.pop(OURS)
    floor = seconds.pop(FLOOR, None)
    peer = min(seconds, key=seconds.get)
    ratio = seconds.pop(peer) / ours
    others = [f"{name} {time / ours:.3g}×" for name, time in seconds.items()]
    others += [f"ours is {ours / floor:.2f} × a bare read"] if floor else []
    verdict = "" if goal is None else f"{goal}×" + (" (missed)" if ratio < goal else "")
    return f"| {name} | {_time(ours)} | {peer} | **{ratio:.3g}×** | {verdict} | {', '.join(others)} |"


def main():
    # These two, where a machine sets them, slow NumPy down.
    environment = {k: v for k, v in os.environ.items() if k not in ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE")}
    with tempfile.TemporaryDirectory() as folder:
        results = Path(folder, "results.json")
        command = ["pytest", "-q", Path(__file__).parent, f"--benchmark-json={results}", "--benchmark-quiet"]
        status = subprocess.call([sys.executable, "-m", *command, *sys.argv[1:]], env=environment, stdout=sys.stderr)
        runs = json.loads(results.read_text() or '{"benchmarks": []}')["benchmarks"]
    print("| workload | fastols | fastest peer | its time ÷ ours | goal | others |\n|---|--:|---|--:|---|---|")
    for run in runs:
        print(_row(**run["extra_info"]))
    return status


if __name__ == "__main__":
    sys.exit(main())
