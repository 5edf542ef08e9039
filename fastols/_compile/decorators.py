"""How kernels are compiled: one set of options for all."""

import contextlib
import functools
from collections.abc import Callable, Iterator
from typing import Any, TypeVar

import numba
from numba.core import types
from numba.core.ccallback import CFunc
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler
from numba.core.compiler_lock import global_compiler_lock
from numba.extending import register_jitable

from .._forks import wait_before_fork
from .cache import KernelCache

Function = TypeVar("Function", bound=Callable[..., Any])

# No fastmath: the compiler must not reorder the shifts that keep the digits. No reference counts:
# kernels allocate nothing.
_OPTIONS = {"fastmath": False, "error_model": "numpy", "_nrt": False}

wait_before_fork(global_compiler_lock)  # Numba holds it while it compiles a kernel, or loads one from the cache.


@contextlib.contextmanager
def _jit_enabled() -> Iterator[None]:
    """NUMBA_DISABLE_JIT is for debugging a program's own functions. Ours read raw memory, so they compile anyway."""
    with global_compiler_lock:
        disabled = numba.config.DISABLE_JIT
        numba.config.DISABLE_JIT = False
        try:
            yield
        finally:
            numba.config.DISABLE_JIT = disabled


class _KernelCompiler(Compiler):
    def compile_extra(self, function: Callable[..., Any]) -> Any:
        with _jit_enabled():
            return super().compile_extra(function)


def kernel(function: Function) -> Function:
    """An entry point: Python calls it, and it runs without the GIL."""
    with _jit_enabled():
        dispatcher = numba.njit(nogil=True, no_cfunc_wrapper=True, pipeline_class=_KernelCompiler, **_OPTIONS)(function)
    dispatcher._cache = KernelCache(function)
    return dispatcher


def bound(function: Any, *arguments: Any) -> functools.partial:
    """A kernel with its arguments, to be called again and again without Numba working out their types each time.

    Its `func` takes other arguments too. Nothing checks that they have the same types.
    """
    return functools.partial(function.compile(tuple(map(numba.typeof, arguments))), *arguments)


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
        self.state.library = _HelperLibrary(self.state.targetctx.codegen(), function.__name__)
        return super().compile_extra(function)


_HELPER = {"pipeline_class": _HelperCompiler, "no_cfunc_wrapper": True, **_OPTIONS}


def inline(function: Function) -> Function:
    """A helper compiled into its callers. It stays a plain Python function too."""
    return register_jitable(forceinline=True, **_HELPER)(function)


def routine(function: Function) -> Function:
    """A helper too large to repeat at each call. It opens with `memory.out_of_line()`.

    Its options are those of `inline`: Numba would compile a helper again for a caller with other options.
    """
    return inline(function)


_CALLBACKS: list[CFunc] = []  # Their machine code lives as long as they do.


@functools.cache
def callback(function: Callable[..., int], first: str) -> int:
    """The address of `function`, for `memory.call`.

    Its first argument points to items of the dtype named `first`; the others are integers. Kernels reach
    each dtype's reader through such an address, so they are compiled once for all dtypes.
    """
    arguments = (types.CPointer(getattr(types, first)), *[types.int64] * (function.__code__.co_argcount - 1))
    compiled = CFunc(function, (arguments, types.int64), locals={}, options=dict(_OPTIONS))
    compiled._cache = KernelCache(function)
    with _jit_enabled():
        compiled.compile()
    _CALLBACKS.append(compiled)
    return compiled.address
