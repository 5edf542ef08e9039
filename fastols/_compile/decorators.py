"""How kernels are compiled: one set of options for all."""

import functools
from collections.abc import Callable
from typing import Any, TypeVar

import numba
from numba.core import types
from numba.core.ccallback import CFunc
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler
from numba.extending import register_jitable

from .cache import cache_for, has_all

Function = TypeVar("Function", bound=Callable[..., Any])

# No fastmath: the compiler must not reorder the shifts that keep the digits. No reference counts:
# kernels allocate nothing.
_OPTIONS = {"fastmath": False, "error_model": "numpy", "_nrt": False}


def kernel(function: Function) -> Function:
    """An entry point: Python calls it, and it runs without the GIL."""
    dispatcher = numba.njit(nogil=True, no_cfunc_wrapper=True, **_OPTIONS)(function)
    dispatcher._cache = cache_for(function)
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
        if has_all(library, "_final_module", "_shared_module", "_ensure_finalized"):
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
    compiled._cache = cache_for(function)
    compiled.compile()
    _CALLBACKS.append(compiled)
    return compiled.address
