"""Which sensors drift? A line for each device, from a month of daily files that are never in memory together."""

import tempfile
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

import fastols

DEVICES, READINGS_PER_DAY = 200, 50_000
START = np.datetime64("2025-03-01", "ms")
DRIFTING = {17: 0.02, 88: -0.015, 142: 0.03}  # In degrees a day.


def write_logs(folder):
    rng, names = np.random.default_rng(0), np.array([f"probe-{i:03}" for i in range(DEVICES)])
    level, drift = rng.normal(20, 2, DEVICES), np.array([DRIFTING.get(i, 0) for i in range(DEVICES)])
    for day in range(30):
        device, days = rng.integers(0, DEVICES, READINGS_PER_DAY), day + np.sort(rng.random(READINGS_PER_DAY))
        columns = {
            "device": names[device],
            "timestamp": START + (days * 86_400_000).astype("m8[ms]"),
            "reading": level[device] + drift[device] * days + rng.normal(0, 0.5, READINGS_PER_DAY),
        }
        pq.write_table(pa.table(columns), folder / f"day-{day}.parquet")


with tempfile.TemporaryDirectory() as name:
    write_logs(Path(name))
    fits = fastols.fit("timestamp", "reading", data=Path(name, "day-*.parquet"), by="device", per="day")

# With this many tests, a few small p-values are expected by chance: share the 1% among them.
drifting = fits[fits.slope_pvalue < 0.01 / len(fits)]
print(f"{len(drifting)} of {len(fits)} devices drift, in {fits.n.sum():,} readings:")
for device, lower, upper in zip(drifting.keys, *drifting.conf_int().slope):
    print(f"  {device}: {lower:+.4f} to {upper:+.4f} degrees a day")
