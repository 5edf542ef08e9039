"""The disk cache of compiled kernels.

Numba's own index sees edits to one source file only, and racing processes can cross its entries. Here each compiled
variant is one file, named after the toolchain, the CPU, and the source of every module that its kernel could reach.
"""

import contextlib
import functools
import hashlib
import importlib.resources
import importlib.util
import pickle
import re
import sys
from collections.abc import Callable, Iterator
from importlib.resources.abc import Traversable
from pathlib import Path
from typing import Any

import llvmlite
import numba
from numba.core import caching, serialize
from numba.core.compiler import CompileResult
from numba.core.runtime import rtsys

from .._atomic import replacing
from .cpus import portable_cpus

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


# Set by `fastols warm`. It must compile for its own CPU even where portable code would do, and fail if it cannot save.
warming = False


class KernelCache(caching.NullCache):
    """Takes the place of Numba's cache, for one function. It also reads from folders that it cannot write to."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self._function = function
        self._module = function.__module__
        self._name = f"{self._module.rpartition('.')[2]}.{function.__name__}"

    @property
    def cache_path(self) -> str | None:
        """The first folder that is writable: in NUMBA_CACHE_DIR, beside the source, or in the user's cache."""
        try:
            return caching.FunctionCache(self._function).cache_path
        except RuntimeError:
            return None

    def _folders(self) -> Iterator[Path]:
        user_provided, in_tree, *_ = caching.CacheImpl._locator_classes  # Their names differ between releases.
        locator = user_provided if numba.config.CACHE_DIR else in_tree
        yield Path(locator(self._function, self._function.__code__.co_filename).get_cache_path())
        if self.cache_path:
            yield Path(self.cache_path)

    def _file_name(self, sources: str, signature: object, target: tuple[str, str, str]) -> str:
        """`target` is LLVM's triple, CPU and features."""
        tools = (sys.version, numba.__version__, llvmlite.__version__, numba.config.BOUNDSCHECK)
        return f"{self._name}.{sources}.{_digest(repr((signature, target, tools)).encode())}.kernel"

    def load_overload(self, signature: object, context: Any) -> object:
        # Numba's own cache would first import every implementation that it has, which doubles start-up.
        rtsys.initialize(context)
        sources = source_digest(self._module)
        if sources is None:
            return None
        own = context.codegen().magic_tuple()
        portable = [(own[0], cpu, "") for cpu in portable_cpus() if not warming]
        for target in (own, *portable):
            for folder in self._folders():
                content = _checked_content(folder / self._file_name(sources, signature, target))
                if content is not None:
                    return CompileResult._rebuild(context, *pickle.loads(content))
        return None

    def save_overload(self, signature: object, compiled: Any) -> None:
        sources = source_digest(self._module)
        if sources is None or self.cache_path is None or compiled.library.has_dynamic_globals:
            return
        folder = Path(self.cache_path)
        content = serialize.dumps(compiled._reduce())
        # A full disk only costs the next process a compile.
        with contextlib.nullcontext() if warming else contextlib.suppress(OSError):
            folder.mkdir(parents=True, exist_ok=True)
            _store(folder / self._file_name(sources, signature, compiled.codegen.magic_tuple()), content)
            for variant in folder.glob(f"{self._name}.*.kernel"):
                if sources not in variant.name:
                    variant.unlink(missing_ok=True)


def _store(path: Path, content: bytes) -> None:
    try:
        with replacing(path) as file:
            file.write(_digest(content).encode() + b"\n" + content)
    except PermissionError:
        # Windows replaces no file that another process is reading. That process compiled the same kernel.
        if _checked_content(path) is None:
            raise


def _checked_content(path: Path) -> bytes | None:
    """A cached file's content, unless it is absent or damaged."""
    with contextlib.suppress(OSError):
        checksum, _, content = path.read_bytes().partition(b"\n")
        if checksum == _digest(content).encode():
            return content
    return None
