"""Every workload. Importing a module enters its rows in the table."""

import importlib
import importlib.util

from .table import WORKLOADS

__all__ = ["WORKLOADS"]

for module in ("one_fit", "groups", "series", "windows", "robust", "drop_in", "files", "cluster", "gpu"):
    if importlib.util.find_spec(f"{__package__}.{module}"):
        importlib.import_module(f"{__package__}.{module}")
