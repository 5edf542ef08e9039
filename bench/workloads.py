"""Every workload. Importing a module enters its rows in the table."""

import importlib

from .table import WORKLOADS

__all__ = ["WORKLOADS"]

for module in ("one_fit", "groups", "series", "windows", "robust", "drop_in", "files", "cluster", "gpu", "corners"):
    importlib.import_module(f"{__package__}.{module}")
