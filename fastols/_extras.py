"""Libraries that are optional, or slow to load, imported when first needed."""

import functools
import importlib
from typing import Any

from ._forks import IMPORTING

_EXTRAS = {"matplotlib": "plot", "pyarrow": "files", "tqdm": "files", "dask": "dask", "numba_cuda": "cuda"}


def require(module: str, purpose: str) -> Any:
    """Import `module`, or say what installs it."""
    package = module.partition(".")[0]
    try:
        with IMPORTING:
            return importlib.import_module(module)
    except ModuleNotFoundError as error:
        if (error.name or "").partition(".")[0] != package:
            raise
        extra = _EXTRAS.get(package)
        command = f'pip install ".[{extra}]" in a clone of fastols' if extra else f"pip install {package}"
        raise ImportError(f"{purpose} needs {package}: run {command}") from None


@functools.cache
def scipy_module(name: str) -> Any:
    return require(f"scipy.{name}", "inference")
