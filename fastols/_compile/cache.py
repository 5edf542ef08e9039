"""The disk cache of compiled kernels.

Numba's own index sees edits to one source file only, and racing processes can cross its entries. Here each compiled
variant is one file, named after the toolchain, the CPU, and the source of every module that its kernel could reach.
"""

import contextlib
import functools
import hashlib
import importlib.resources
import importlib.util
import os
import pickle
import re
import sys
import uuid
from collections.abc import Callable, Iterator
from importlib.resources.abc import Traversable
from pathlib import Path
from typing import Any

import llvmlite
import numba
from numba.core import caching, serialize
from numba.core.runtime import rtsys

_PACKAGE = __name__.partition(".")[0]
_RELATIVE_IMPORT = re.compile(rb"\nfrom (\.[\w.]*) import (\([^)]*\)|.*)")


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:20]


def _source_files(folder: Traversable, package: str) -> Iterator[tuple[str, Traversable]]:
    for entry in folder.iterdir():
        if entry.name.endswith(".py"):
            yield f"{package}.{entry.name.removesuffix('.py')}", entry
        elif entry.name != "__pycache__" and entry.is_dir():
            yield from _source_files(entry, f"{package}.{entry.name}")


# Read before any kernel is imported, so that they describe the code in memory. Traversables also work within a zip.
_FILES = dict(_source_files(importlib.resources.files(_PACKAGE), _PACKAGE))
_SOURCES = {module: file.read_bytes() for module, file in _FILES.items()}


@functools.cache
def _reached_from(module: str) -> frozenset[str]:
    """A module, and all that it imports from the package at any depth. Imports have no cycles."""
    imported = set()
    for relative, names in _RELATIVE_IMPORT.findall(_SOURCES[module]):
        base = importlib.util.resolve_name(relative.decode(), module.rpartition(".")[0])
        imported |= {base, *(f"{base}.{name}" for name in re.findall(r"\w+", names.decode()))}
    return frozenset([module]).union(*map(_reached_from, imported & _SOURCES.keys()))


def source_digest(module: str) -> str | None:
    """Stands for all the code that a module's kernels may be compiled from.

    It is None if that code is unknown: its source is absent, or an upgrade has replaced it under this process.
    """
    if module not in _SOURCES:
        return None
    reached = sorted(_reached_from(module))
    with contextlib.suppress(OSError):
        if all(_FILES[name].read_bytes() == _SOURCES[name] for name in reached):
            return _digest(b"".join(_SOURCES[name] for name in reached))
    return None


class _CacheFiles:
    """Takes the place of Numba's index, for one function."""

    def __init__(self, folder: str, function: Callable[..., Any]) -> None:
        self._folder = Path(folder)
        self._module = function.__module__
        self._name = f"{self._module.rpartition('.')[2]}.{function.__name__}"

    def _path(self, sources: str, key: object) -> Path:
        tools = (sys.version, numba.__version__, llvmlite.__version__, numba.config.BOUNDSCHECK)
        return self._folder / f"{self._name}.{sources}.{_digest(repr((key, tools)).encode())}.kernel"

    def load(self, key: object) -> object:
        sources = source_digest(self._module)
        if sources is None:
            return None
        with contextlib.suppress(OSError):
            checksum, _, content = self._path(sources, key).read_bytes().partition(b"\n")
            if checksum == _digest(content).encode():
                return pickle.loads(content)
        return None

    def save(self, key: object, compiled: object) -> None:
        sources = source_digest(self._module)
        if sources is None:
            return
        content = serialize.dumps(compiled)
        unfinished = self._folder / f"{uuid.uuid4().hex}.partial"
        unfinished.write_bytes(_digest(content).encode() + b"\n" + content)
        os.replace(unfinished, self._path(sources, key))
        for variant in self._folder.glob(f"{self._name}.*.kernel"):
            if sources not in variant.name:
                variant.unlink(missing_ok=True)


class _Cache(caching.FunctionCache):
    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)
        self._cache_file = _CacheFiles(self.cache_path, function)

    def load_overload(self, signature: object, context: Any) -> object:
        # The base method first imports every implementation that Numba has, which doubles start-up.
        rtsys.initialize(context)
        return self._load_overload(signature, context)

    def save_overload(self, signature: object, compiled: object) -> None:
        with contextlib.suppress(OSError):  # A full disk only costs the next process a compile.
            super().save_overload(signature, compiled)


def cache_for(function: Callable[..., Any]) -> object:
    try:
        return _Cache(function)
    except RuntimeError:  # No folder is writable.
        return caching.NullCache()
