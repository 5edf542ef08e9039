"""Raw memory for kernels: pointers, stack buffers, prefetches and calls by address."""

from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba.core import cgutils, types
from numba.extending import intrinsic

Pointer = Any
to_int: Any = np.int64  # A cast inside kernels, where `int` is that type too.
_I32, _I64 = ir.IntType(32), ir.IntType(64)


def llvm_call(builder: Any, name: str, result: Any, arguments: list[Any]) -> Any:
    signature = ir.FunctionType(result, [argument.type for argument in arguments])
    return builder.call(cgutils.get_or_insert_function(builder.module, signature, name), arguments)


def _instruction(result: Any, parameters: tuple[Any, ...], emit: Callable[..., Any]) -> tuple[Any, Any]:
    """What `intrinsic` wants, from `emit(builder, LLVM result type, *arguments)`."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return emit(builder, context.get_value_type(result), *arguments)

    return result(*parameters), generate


@intrinsic
def pointer(_: Any, address: Any, dtype: Any) -> Any:
    """A pointer to items of `dtype` at an integer address."""
    result = types.CPointer(dtype.dtype)
    return _instruction(result, (types.int64, dtype), lambda b, kind, at, _: b.inttoptr(at, kind))


@intrinsic
def pointer_like(_: Any, address: Any, model: Any) -> Any:
    """A pointer of the same type as `model`."""
    return _instruction(model, (types.int64, model), lambda b, kind, at, _: b.inttoptr(at, kind))


@intrinsic
def address(_: Any, items: Any) -> Any:
    return _instruction(types.int64, (items,), lambda b, kind, at: b.ptrtoint(at, kind))


@intrinsic
def start_of(_: Any, array: Any) -> Any:
    """A pointer to an array's first item."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return context.make_array(array)(context, builder, arguments[0]).data

    return types.CPointer(array.dtype)(array), generate


@intrinsic
def advance(_: Any, items: Any, count: Any) -> Any:
    return _instruction(items, (items, types.int64), lambda b, _, at, step: b.gep(at, [step]))


@intrinsic(prefer_literal=True)
def scratch(_: Any, count: Any, dtype: Any) -> Any:
    """A constant number of items on the calling function's stack, aligned to a cache line."""

    def emit(builder: Any, kind: Any, *_: Any) -> Any:
        with builder.goto_entry_block():
            items = builder.alloca(kind.pointee, size=count.literal_value)
        items.align = 64
        return items

    return _instruction(types.CPointer(dtype.dtype), (count, dtype), emit)


@intrinsic
def prefetch(_: Any, at: Any) -> Any:
    """Start loading the cache line at an address, which need not be valid."""

    def emit(builder: Any, kind: Any, at: Any) -> Any:
        line = builder.inttoptr(at, cgutils.voidptr_t)
        llvm_call(builder, "llvm.prefetch.p0", ir.VoidType(), [line, _I32(0), _I32(3), _I32(1)])
        return kind(None)

    return _instruction(types.none, (types.int64,), emit)


@intrinsic
def out_of_line(_: Any) -> Any:
    """Keep the calling function from being inlined, and so from being compiled again and again."""

    def emit(builder: Any, kind: Any) -> Any:
        builder.function.attributes.discard("alwaysinline")
        builder.function.attributes.add("noinline")
        return kind(None)

    return _instruction(types.none, (), emit)


@intrinsic
def call(_: Any, function: Any, arguments: Any) -> Any:
    """Call the `decorators.callback` at an address with a tuple of integers."""

    def emit(builder: Any, _: Any, at: Any, packed: Any) -> Any:
        signature = ir.FunctionType(_I64, [_I64] * len(arguments))
        return builder.call(builder.inttoptr(at, signature.as_pointer()), cgutils.unpack_tuple(builder, packed))

    return _instruction(types.int64, (types.int64, types.UniTuple(types.int64, len(arguments))), emit)


@intrinsic
def reinterpret(_: Any, value: Any, dtype: Any) -> Any:
    """The same bits as another type of the same width."""
    return _instruction(dtype.dtype, (value, dtype), lambda b, kind, bits, _: b.bitcast(bits, kind))


@intrinsic
def swap_bytes(_: Any, word: Any) -> Any:
    return _instruction(word, (word,), lambda b, _, value: b.bswap(value))


@intrinsic
def lesser(_: Any, a: Any, b: Any) -> Any:
    """`min` of two integers, as one instruction that needs no compiling."""
    word = types.int64
    return _instruction(
        word, (word, word), lambda builder, _, a, b: builder.select(builder.icmp_signed("<", a, b), a, b)
    )


@intrinsic
def greater(_: Any, a: Any, b: Any) -> Any:
    """`max` of two integers."""
    word = types.int64
    return _instruction(
        word, (word, word), lambda builder, _, a, b: builder.select(builder.icmp_signed(">", a, b), a, b)
    )


@intrinsic
def trailing_zeros(_: Any, word: Any) -> Any:
    """The position of the lowest set bit."""
    return _instruction(word, (word,), lambda b, _, value: b.cttz(value, ir.IntType(1)(0)))


@intrinsic
def exact_fma(_: Any, a: Any, b: Any, c: Any) -> Any:
    """a·b + c, rounded once on every CPU."""
    real = types.float64
    return _instruction(real, (real,) * 3, lambda b, kind, *terms: llvm_call(b, "llvm.fma.f64", kind, [*terms]))
