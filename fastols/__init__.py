"""Simple linear regression at memory speed and full accuracy.

>>> import fastols
>>> fastols.fit([1, 2, 3], [3, 5, 7]).slope
2.0
"""

import importlib
from typing import TYPE_CHECKING, Any

from . import _forks, _old_pickles

__version__ = "0.2.0"
__all__ = [
    "Accumulator",
    "Anova",
    "Fit",
    "Online",
    "WindowFits",
    "anova",
    "ewm",
    "expanding",
    "expr",
    "fit",
    "linregress",
    "merge",
    "rolling",
    "scan_csv",
]

_old_pickles.install()

if TYPE_CHECKING:
    from . import jit as jit
    from ._accumulator import Accumulator, merge
    from ._anova import anova
    from ._expr import expr
    from ._fit import fit
    from ._linregress import linregress
    from ._online.online import Online
    from ._results.anova import Anova
    from ._results.fit import Fit
    from ._results.fit_inference import ConfidenceIntervals as ConfidenceIntervals
    from ._results.fit_inference import TTest as TTest
    from ._results.influence import Influence as Influence
    from ._sources.files.scan import scan_csv
    from ._windows.calls import ewm, expanding, rolling
    from ._windows.window_fits import WindowFits
else:
    _HOMES = {
        "Accumulator": "_accumulator",
        "merge": "_accumulator",
        "fit": "_fit",
        "expr": "_expr",
        "anova": "_anova",
        "Anova": "_results.anova",
        "linregress": "_linregress",
        "scan_csv": "_sources.files.scan",
        "Fit": "_results.fit",
        "ConfidenceIntervals": "_results.fit_inference",
        "TTest": "_results.fit_inference",
        "Influence": "_results.influence",
        "Online": "_online.online",
        "WindowFits": "_windows.window_fits",
        "ewm": "_windows.calls",
        "expanding": "_windows.calls",
        "rolling": "_windows.calls",
    }

    def __getattr__(name: str) -> Any:
        """Names load on first use, so that `fastols --help` need not wait for Numba."""
        if name not in _HOMES and name != "jit":
            raise AttributeError(f"module 'fastols' has no attribute {name!r}")
        with _forks.IMPORTING:
            module = importlib.import_module(f".{_HOMES.get(name, name)}", __name__)
        return module if name == "jit" else globals().setdefault(name, getattr(module, name))

    def __dir__() -> list[str]:
        return sorted({*__all__, "jit", *globals()})
