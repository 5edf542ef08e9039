"""Simple linear regression at memory speed and full accuracy."""

from ._accumulator import Accumulator, merge
from ._api import fit
from ._results.fit import Fit

__all__ = ["Accumulator", "Fit", "fit", "merge"]
