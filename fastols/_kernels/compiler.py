"""How kernels are compiled: one set of options, and a disk cache that cannot go stale."""

import contextlib
import functools
import hashlib
import os
import pickle
import sys
import uuid
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import llvmlite
import numba
from numba.core import caching, serialize, types
from numba.core.ccallback import CFunc
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler
from numba.core.runtime import rtsys
from numba.extending import register_jitable

Function = TypeVar("Function", bound=Callable[..., Any])

# No fastmath: the compiler must not reorder the shifts that keep the digits. No reference counts:
# kernels allocate nothing.
_OPTIONS = {"fastmath": False, "error_model": "numpy", "_nrt": False}


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:20]


def _has(owner: object, *names: str) -> bool:
    """Guards each override of Numba's private parts: a release without them costs compile time, not results."""
    return all(hasattr(owner, name) for name in names)


@functools.cache
def _source_digest() -> str:
    return _digest(b"".join(path.read_bytes() for path in sorted(Path(__file__).parent.glob("*.py"))))


class _CacheFiles:
    """One self-contained file per compiled variant, named after everything that shaped it.

    Numba's own index sees edits to one source file only, and racing processes can cross its entries.
    """

    def __init__(self, folder: str, name: str) -> None:
        self._folder, self._name = Path(folder), name

    def _path(self, key: object) -> Path:
        tools = (sys.version, numba.__version__, llvmlite.__version__, numba.config.BOUNDSCHECK)
        return self._folder / f"{self._name}.{_source_digest()}.{_digest(repr((key, tools)).encode())}.kernel"

    def load(self, key: object) -> object:
        with contextlib.suppress(OSError):
            checksum, _, content = self._path(key).read_bytes().partition(b"\n")
            if checksum == _digest(content).encode():
                return pickle.loads(content)
        return None

    def save(self, key: object, compiled: object) -> None:
        content = serialize.dumps(compiled)
        partial = self._folder / f"{uuid.uuid4().hex}.partial"
        partial.write_bytes(_digest(content).encode() + b"\n" + content)
        os.replace(partial, self._path(key))
        for outdated in self._folder.glob("*.kernel"):
            if _source_digest() not in outdated.name:
                outdated.unlink(missing_ok=True)


class _Cache(caching.FunctionCache):
    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)
        if not _has(self, "_cache_file", "_load_overload"):
            raise RuntimeError("this Numba would use its own index, which can go stale")
        self._cache_file = _CacheFiles(self.cache_path, function.__name__)

    def load_overload(self, signature: object, context: Any) -> object:
        # The base method first imports every implementation that Numba has, which doubles start-up.
        rtsys.initialize(context)
        return self._load_overload(signature, context)

    def save_overload(self, signature: object, compiled: object) -> None:
        with contextlib.suppress(OSError):  # A full disk only costs the next process a compile.
            super().save_overload(signature, compiled)


def _cache_for(function: Callable[..., Any]) -> object:
    try:
        return _Cache(function)
    except RuntimeError:  # No folder is writable, or Numba has changed.
        return caching.NullCache()


def kernel(function: Function) -> Function:
    """An entry point: Python calls it, and it runs without the GIL."""
    dispatcher = numba.njit(nogil=True, no_cfunc_wrapper=True, **_OPTIONS)(function)
    dispatcher._cache = _cache_for(function)
    return dispatcher


class _HelperLibrary(JITCodeLibrary):
    """Holds a helper's IR for its callers. Numba would optimise it and emit it again at each level of nesting."""

    def _optimize_final_module(self) -> None:
        self._shared_module = self._final_module.clone()
        for shared, own in zip(self._shared_module.functions, self._final_module.functions):
            if not own.is_declaration:
                shared.linkage, own.linkage = "linkonce_odr", "available_externally"

    def get_pointer_to_function(self, name: str) -> int:
        self._ensure_finalized()
        return 0


class _HelperCompiler(Compiler):
    def compile_extra(self, function: Callable[..., Any]) -> Any:
        library = _HelperLibrary(self.state.targetctx.codegen(), function.__name__)
        if _has(library, "_final_module", "_shared_module", "_ensure_finalized"):
            self.state.library = library
        return super().compile_extra(function)


_HELPER = {"pipeline_class": _HelperCompiler, "no_cfunc_wrapper": True, **_OPTIONS}


def inline(function: Function) -> Function:
    """A helper compiled into its callers. It stays a plain Python function too."""
    return register_jitable(forceinline=True, **_HELPER)(function)


def routine(function: Function) -> Function:
    """A helper too large to repeat at each call. It opens with `memory.out_of_line()`."""
    return register_jitable(forceinline=False, **_HELPER)(function)


_CALLBACKS: list[CFunc] = []  # Their machine code lives as long as they do.


@functools.cache
def callback(function: Callable[..., int], first: str) -> int:
    """The address of `function`, for `memory.call`.

    Its first argument points to items of the dtype named `first`; the others are integers. Kernels reach
    each dtype's reader through such an address, so they are compiled once for all dtypes.
    """
    arguments = (types.CPointer(getattr(types, first)), *[types.int64] * (function.__code__.co_argcount - 1))
    compiled = CFunc(function, (arguments, types.int64), locals={}, options=dict(_OPTIONS))
    compiled._cache = _cache_for(function)
    compiled.compile()
    _CALLBACKS.append(compiled)
    return compiled.address
