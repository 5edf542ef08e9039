"""Every workload. Importing a module enters its rows in the table."""

from . import one_fit  # isort: skip
from . import groups, series
from .table import WORKLOADS

__all__ = ["WORKLOADS", "groups", "one_fit", "series"]
