"""Atomic operations on the int64 at an address, for tables that threads fill together."""

from typing import Any

from llvmlite import ir
from numba.core import types
from numba.extending import intrinsic

_WORD = ir.IntType(64)


def _on_word(result: Any, arguments: int, emit: Any) -> tuple[Any, Any]:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return emit(builder, builder.inttoptr(values[0], _WORD.as_pointer()), *values[1:])

    return result(*[types.int64] * arguments), generate


@intrinsic
def load_acquire(_: Any, at: Any) -> Any:
    """The word. Whatever its writer wrote before `store_release` is then visible too."""
    return _on_word(types.int64, 1, lambda builder, word: builder.load_atomic(word, "acquire", 8))


@intrinsic
def store_release(_: Any, at: Any, value: Any) -> Any:
    def emit(builder: Any, word: Any, value: Any) -> Any:
        builder.store_atomic(value, word, "release", 8)
        return value

    return _on_word(types.int64, 2, emit)


@intrinsic
def fetch_add(_: Any, at: Any, step: Any) -> Any:
    """Add to the word, and return what it was."""
    return _on_word(types.int64, 2, lambda builder, word, step: builder.atomic_rmw("add", word, step, "monotonic"))


@intrinsic
def claim(_: Any, at: Any, value: Any) -> Any:
    """Set the word to `value` if it is 0 (compare-and-swap). Returns whether it was."""

    def emit(builder: Any, word: Any, value: Any) -> Any:
        return builder.extract_value(builder.cmpxchg(word, _WORD(0), value, "acquire", "acquire"), 1)

    return _on_word(types.boolean, 2, emit)
