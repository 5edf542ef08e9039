"""Simple linear regression at memory speed and full accuracy."""

import importlib
from typing import TYPE_CHECKING, Any

__all__ = ["Accumulator", "Fit", "WindowFits", "ewm", "expanding", "fit", "linregress", "merge", "rolling"]

if TYPE_CHECKING:
    from ._accumulator import Accumulator, merge
    from ._api import fit
    from ._linregress import linregress
    from ._results.fit import Fit
    from ._results.window_fits import WindowFits
    from ._windows import ewm, expanding, rolling
else:
    _HOMES = {
        "Accumulator": "_accumulator",
        "merge": "_accumulator",
        "fit": "_api",
        "linregress": "_linregress",
        "Fit": "_results.fit",
        "WindowFits": "_results.window_fits",
        "ewm": "_windows",
        "expanding": "_windows",
        "rolling": "_windows",
    }

    def __getattr__(name: str) -> Any:
        """Names load on first use, so that `fastols --help` need not wait for Numba."""
        if name not in _HOMES:
            raise AttributeError(f"module 'fastols' has no attribute {name!r}")
        return globals().setdefault(name, getattr(importlib.import_module(f".{_HOMES[name]}", __name__), name))

    def __dir__() -> list[str]:
        return sorted({*__all__, *globals()})
