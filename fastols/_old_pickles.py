"""Pickles of version 0.1.0 name the private modules of that version. These stand-ins lead to the classes' new homes.

Those classes were named tuples, pickled by position. So their successors must keep their first fields in order, and
give any later one a default.
"""

import functools
import importlib
import sys
from types import ModuleType

# For each old module: each class's old name, with its module and name today.
_MOVED: dict[str, dict[str, str]] = {
    "_engines": {},
    "_engines.evaluation": {"Model": "_states.model.Model"},
    "_engines.partial": {"Partial": "_states.table.StateTable", "Meaning": "_states.metadata.Metadata"},
    "_inputs": {},
    "_inputs.durations": {"Duration": "_columns.durations.Duration"},
    "_inputs.labelled": {"Coordinate": "_columns.labelled.Coordinate", "Dimensions": "_columns.labelled.Dimensions"},
    "_inputs.labels": {"Labels": "_columns.labels.Labels"},
    "_inputs.options": {"Options": "_columns.options.Options"},
    "_inputs.request": {"Names": "_columns.request.Names"},
    "_results.window_fits": {
        "WindowFits": "_windows.old_pickles.window_fits",
        "RowIndex": "_windows.old_pickles.RowIndex",
    },
}


def _successor(homes: dict[str, str], name: str) -> type:
    if name not in homes:
        raise AttributeError(name)
    module, _, new_name = homes[name].rpartition(".")
    return getattr(importlib.import_module(f"{__package__}.{module}"), new_name)


def install() -> None:
    """Nothing is imported until a pickle asks for it."""
    for old, homes in _MOVED.items():
        stand_in = ModuleType(f"{__package__}.{old}")
        vars(stand_in).update(__path__=[], __getattr__=functools.partial(_successor, homes))
        sys.modules[stand_in.__name__] = stand_in
