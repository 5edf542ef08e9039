"""Functions whose compiled form depends on the type of their one argument."""

from collections.abc import Callable
from typing import Any

from numba.core import errors, types
from numba.extending import overload

from .decorators import Function

_NUMBERS = (types.Integer, types.Float, types.Boolean)
_OPTIONS = {"fastmath": False, "no_cfunc_wrapper": True}


def _kind(argument: Any) -> str:
    if isinstance(argument, types.Array):
        return "vector" if argument.ndim == 1 and isinstance(argument.dtype, _NUMBERS) else ""
    if isinstance(argument, _NUMBERS):
        return "integer" if isinstance(argument, types.Integer) else "real"
    return "none" if argument == types.none else ""


def compiled_as(refusal: str, **by_kind: Callable[[Any], Any]) -> Callable[[Function], Function]:
    """Python runs the decorated function. Compiled code runs the one for the kind of its argument.

    The kinds are `integer`, `real` (floats and booleans), `vector` (a 1-D array of either) and `none`. Any other is a
    typing error, which opens with `refusal`.
    """

    def choose(argument: Any) -> Callable[[Any], Any]:
        if _kind(argument) not in by_kind:
            raise errors.TypingError(f"{refusal}; found {argument}")
        return by_kind[_kind(argument)]

    def register(function: Function) -> Function:
        overload(function, strict=False, jit_options=_OPTIONS)(choose)
        return function

    return register


def python_only(check: Function) -> Function:
    """A check of Python's objects, which compiled code skips."""
    overload(check, strict=False, jit_options=_OPTIONS)(lambda argument: lambda argument: None)
    return check
