"""Every workload. Importing a module enters its rows in the table."""

import importlib

from .table import WORKLOADS

__all__ = ["WORKLOADS"]

MODULES = [
    "one_fit", "groups", "series", "windows", "live", "robust", "small_calls",
    "drop_in", "files", "cluster", "gpu", "corners",
    "questions", "several", "middle",
]  # fmt: skip
for module in MODULES:
    importlib.import_module(f"{__package__}.{module}")
