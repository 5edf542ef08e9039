"""`Lanes`: eight float64 values that kernels treat as one number.

Arithmetic, comparisons and the functions below take floats and lanes alike, and round alike. So the state
maths is written once, and runs on one state or on eight with the same bits.
"""

import functools
import math
import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba.core import cgutils, types
from numba.core.registry import cpu_target
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

from .memory import llvm_call

Real = Any  # A float, or lanes.
Truth = Any  # A bool, or one per lane.

WIDTH = 8
_I32, _I64 = ir.IntType(32), ir.IntType(64)
_REALS = ir.VectorType(ir.DoubleType(), WIDTH)
_WORDS = ir.VectorType(_I64, WIDTH)
_TRUTHS = ir.VectorType(ir.IntType(1), WIDTH)


class _Lanes(types.Type):
    pass


class _Mask(types.Type):
    pass


@functools.cache
def _parts() -> list[range]:
    """The lanes that each instruction works on. A mask is a vector for each of these parts.

    Without AVX-512's mask registers, LLVM would pack eight truths into one register, and unpack them for each use. In
    two halves they stay as the comparisons leave them: an update and a merge then take 61 ns, not 84 (Zen 3).
    """
    _, cpu, features = cpu_target.target_context.codegen().magic_tuple()
    size = WIDTH if "+avx512f" in features or cpu == "x86-64-v4" else WIDTH // 2
    return [range(first, first + size) for first in range(0, WIDTH, size)]


def _mask_type() -> Any:
    parts = _parts()
    return ir.ArrayType(ir.VectorType(ir.IntType(1), len(parts[0])), len(parts))


LANES = _Lanes("fastols.Lanes")
MASK = _Mask("fastols.Mask")
register_model(_Lanes)(lambda manager, kind: models.PrimitiveModel(manager, kind, _REALS))
register_model(_Mask)(lambda manager, kind: models.PrimitiveModel(manager, kind, _mask_type()))


def where(condition: Truth, if_true: Real, if_false: Real) -> Real:
    return if_true if condition else if_false


def muladd(a: Real, b: Real, c: Real) -> Real:
    """a·b + c, fused where the CPU can."""
    return a * b + c


def sqrt(value: Real) -> Real:
    return math.sqrt(value)


def _shuffle(builder: Any, a: Any, b: Any, picks: list[int]) -> Any:
    return builder.shuffle_vector(a, b, ir.VectorType(_I32, len(picks))(picks))


def _repeat(builder: Any, value: Any) -> Any:
    single = builder.insert_element(ir.VectorType(value.type, WIDTH)(None), value, _I32(0))
    return _shuffle(builder, single, single, [0] * WIDTH)


def _split(builder: Any, value: Any) -> list[Any]:
    """A mask's vectors, or a vector cut in the same way."""
    if isinstance(value.type, ir.ArrayType):
        return cgutils.unpack_tuple(builder, value)
    return [_shuffle(builder, value, value, [*part]) for part in _parts()]


def _math(name: str) -> Callable[..., Any]:
    def emit(builder: Any, *terms: Any) -> Any:
        suffix = f"v{terms[0].type.count}f64" if isinstance(terms[0].type, ir.VectorType) else "f64"
        return llvm_call(builder, f"llvm.{name}.{suffix}", terms[0].type, [*terms])

    return emit


def _equal(builder: Any, a: Any, b: Any) -> Any:
    """The fence emits no code. Without it, LLVM would test freshly loaded lanes for NaN whole, and split the mask."""
    if len(_parts()) > 1:
        fence = _math("arithmetic.fence")
        a, b = fence(builder, a), fence(builder, b)
    return builder.fcmp_ordered("==", a, b)


def _define(function: Any, emit: Callable[..., Any], result: Any, *forms: tuple[Any, ...]) -> None:
    """Teach Numba `function` for each form of arguments. Scalars among lanes are repeated to lanes."""

    def result_of(kinds: Any) -> Any:
        return result if LANES in kinds or MASK in kinds else types.float64

    def infer(*kinds: Any) -> Any:
        plain = tuple(types.float64 if isinstance(kind, types.Number) else kind for kind in kinds)
        return result_of(plain)(*plain) if plain in forms else None

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        if signature.return_type == types.float64:
            return emit(builder, *arguments)
        operands = [
            _split(builder, value if kind in (LANES, MASK) else _repeat(builder, value))
            for kind, value in zip(signature.args, arguments)
        ]
        parts = [emit(builder, *terms) for terms in zip(*operands)]
        if signature.return_type == MASK:
            return cgutils.pack_array(builder, parts)
        return _shuffle(builder, parts[0], parts[-1], [*range(WIDTH)])

    typers = [lambda a: infer(a), lambda a, b: infer(a, b), lambda a, b, c: infer(a, b, c)]
    type_callable(function)(lambda _: typers[len(forms[0]) - 1])
    for form in forms:
        lower_builtin(function, *form)(generate)


def _define_operations() -> None:
    real = types.float64
    build = ir.IRBuilder
    mixed = [(LANES, LANES), (LANES, real), (real, LANES)]
    pairs = [*mixed, (real, real)]
    for name, emit in {"add": build.fadd, "sub": build.fsub, "mul": build.fmul, "truediv": build.fdiv}.items():
        _define(getattr(operator, name), emit, LANES, *mixed)
    for name, sign in {"lt": "<", "le": "<=", "gt": ">", "ge": ">="}.items():
        _define(getattr(operator, name), lambda b, p, q, sign=sign: b.fcmp_ordered(sign, p, q), MASK, *mixed)
    _define(operator.eq, _equal, MASK, *mixed)
    _define(operator.ne, lambda b, p, q: b.fcmp_unordered("!=", p, q), MASK, *mixed)
    for function, emit in {operator.and_: build.and_, operator.or_: build.or_}.items():
        _define(function, emit, MASK, (MASK, MASK), (MASK, types.boolean))
    _define(operator.invert, build.not_, MASK, (MASK,))
    _define(operator.neg, build.fneg, LANES, (LANES,))
    _define(abs, _math("fabs"), LANES, (LANES,))
    _define(sqrt, _math("sqrt"), LANES, (LANES,), (real,))
    _define(muladd, _math("fmuladd"), LANES, *[(a, *rest) for a in (LANES, real) for rest in pairs])
    _define(where, build.select, LANES, *[(c, *rest) for c in (MASK, types.boolean) for rest in pairs])


_define_operations()


def _operation(result: Any, parameters: tuple[Any, ...], emit: Callable[..., Any]) -> tuple[Any, Any]:
    return result(*parameters), lambda context, builder, signature, arguments: emit(builder, *arguments)


def _vector_at(builder: Any, items: Any, index: Any) -> Any:
    return builder.bitcast(builder.gep(items, [index]), _REALS.as_pointer())


def _first(builder: Any, count: Any) -> Any:
    return builder.icmp_signed("<", _WORDS(list(range(WIDTH))), _repeat(builder, count))


@intrinsic
def repeat(_: Any, value: Any) -> Any:
    return _operation(LANES, (types.float64,), _repeat)


@intrinsic
def lanes_of(_: Any, values: Any) -> Any:
    """A tuple of eight floats as lanes."""

    def emit(builder: Any, packed: Any) -> Any:
        lanes = _REALS(None)
        for i, value in enumerate(cgutils.unpack_tuple(builder, packed)):
            lanes = builder.insert_element(lanes, value, _I32(i))
        return lanes

    return _operation(LANES, (types.UniTuple(types.float64, WIDTH),), emit)


@intrinsic
def first_lanes(_: Any, count: Any) -> Any:
    """True in the first `count` lanes."""
    return _operation(MASK, (types.int64,), lambda b, count: cgutils.pack_array(b, _split(b, _first(b, count))))


@intrinsic
def lane(_: Any, values: Any, index: Any) -> Any:
    return _operation(types.float64, (LANES, types.int64), ir.IRBuilder.extract_element)


@intrinsic
def load(_: Any, items: Any, index: Any) -> Any:
    """items[index : index + 8], as they lie in memory."""
    return _operation(LANES, (items, types.int64), lambda b, *at: b.load(_vector_at(b, *at), align=1))


@intrinsic
def load_first(_: Any, items: Any, index: Any, count: Any) -> Any:
    """Like `load`, but touches only `count` items, which may be float32; the other lanes are NaN."""

    def emit(builder: Any, pointer: Any, index: Any, count: Any) -> Any:
        narrow = items.dtype == types.float32
        kind = ir.VectorType(ir.FloatType(), WIDTH) if narrow else _REALS
        at = builder.bitcast(builder.gep(pointer, [index]), kind.as_pointer())
        arguments = [at, _I32(1), _first(builder, count), kind([math.nan] * WIDTH)]
        values = llvm_call(builder, f"llvm.masked.load.v8f{32 if narrow else 64}.p0", kind, arguments)
        return builder.fpext(values, _REALS) if narrow else values

    return _operation(LANES, (items, types.int64, types.int64), emit)


@intrinsic
def store(_: Any, items: Any, index: Any, values: Any) -> Any:
    def emit(builder: Any, items: Any, index: Any, values: Any) -> Any:
        builder.store(values, _vector_at(builder, items, index), align=1)
        return cgutils.voidptr_t(None)

    return _operation(types.none, (items, types.int64, LANES), emit)


@intrinsic
def store_first(_: Any, items: Any, index: Any, values: Any, count: Any) -> Any:
    """Like `store`, but writes only `count` items."""

    def emit(builder: Any, items: Any, index: Any, values: Any, count: Any) -> Any:
        arguments = [values, _vector_at(builder, items, index), _I32(1), _first(builder, count)]
        llvm_call(builder, "llvm.masked.store.v8f64.p0", ir.VoidType(), arguments)
        return cgutils.voidptr_t(None)

    return _operation(types.none, (items, types.int64, LANES, types.int64), emit)


@intrinsic
def total(_: Any, values: Any) -> Any:
    """The sum of the lanes, in every lane."""

    def emit(builder: Any, sums: Any) -> Any:
        for gap in (4, 2, 1):
            sums = builder.fadd(sums, _shuffle(builder, sums, sums, [i ^ gap for i in range(WIDTH)]))
        return sums

    return _operation(LANES, (LANES,), emit)


@intrinsic
def running(_: Any, values: Any) -> Any:
    """In each lane, the sum of the lanes up to it."""

    def emit(builder: Any, sums: Any) -> Any:
        for gap in (1, 2, 4):
            picks = [i - gap if i >= gap else WIDTH for i in range(WIDTH)]
            sums = builder.fadd(sums, _shuffle(builder, sums, _REALS([0.0] * WIDTH), picks))
        return sums

    return _operation(LANES, (LANES,), emit)


@intrinsic
def either(_: Any, a: Any, b: Any) -> Any:
    """The bits of both: not zero wherever one of them is not."""

    def emit(builder: Any, a: Any, b: Any) -> Any:
        return builder.bitcast(builder.or_(builder.bitcast(a, _WORDS), builder.bitcast(b, _WORDS)), _REALS)

    return _operation(LANES, (LANES, LANES), emit)


def _bits(builder: Any, truths: Any) -> Any:
    return builder.zext(builder.bitcast(truths, ir.IntType(truths.type.count)), _I64)


@intrinsic
def bits(_: Any, mask: Any) -> Any:
    """A mask as an integer, lane 0 lowest: 0 for none, `ALL` for all."""

    def emit(builder: Any, mask: Any) -> Any:
        word = _I64(0)
        for lanes, truths in zip(_parts(), _split(builder, mask)):
            word = builder.or_(word, builder.shl(_bits(builder, truths), _I64(lanes.start)))
        return word

    return _operation(types.int64, (MASK,), emit)


ALL = (1 << WIDTH) - 1


@intrinsic
def mask_of(_: Any, byte: Any) -> Any:
    """The inverse of `bits`."""

    def emit(builder: Any, byte: Any) -> Any:
        return cgutils.pack_array(builder, _split(builder, builder.bitcast(byte, _TRUTHS)))

    return _operation(MASK, (types.uint8,), emit)


@intrinsic
def has_repeats(_: Any, words: Any, index: Any) -> Any:
    """Whether two of the integers words[index : index + 8] are equal."""

    def emit(builder: Any, *at: Any) -> Any:
        values = builder.bitcast(builder.load(_vector_at(builder, *at), align=1), _WORDS)
        found = _TRUTHS(None)
        for gap in range(1, WIDTH // 2 + 1):
            turned = _shuffle(builder, values, values, [(i + gap) % WIDTH for i in range(WIDTH)])
            found = builder.or_(found, builder.icmp_signed("==", values, turned))
        return builder.icmp_signed("!=", _bits(builder, found), _I64(0))

    return _operation(types.boolean, (words, types.int64), emit)


@intrinsic
def changes(_: Any, words: Any, index: Any) -> Any:
    """Bit i is set where words[index + i] differs from the next."""

    def emit(builder: Any, items: Any, index: Any) -> Any:
        places = (_vector_at(builder, items, at) for at in (index, builder.add(index, _I64(1))))
        return _bits(
            builder, builder.icmp_signed("!=", *(builder.bitcast(builder.load(at, align=1), _WORDS) for at in places))
        )

    return _operation(types.int64, (words, types.int64), emit)


@intrinsic
def transpose(_: Any, square: Any) -> Any:
    """Eight lanes values with rows and columns exchanged."""

    def emit(builder: Any, packed: Any) -> Any:
        rows = cgutils.unpack_tuple(builder, packed)
        for gap in (1, 2, 4):
            low = [i + WIDTH - gap if i & gap else i for i in range(WIDTH)]
            high = [i + WIDTH if i & gap else i + gap for i in range(WIDTH)]
            rows = [_shuffle(builder, rows[i & ~gap], rows[i | gap], high if i & gap else low) for i in range(WIDTH)]
        return cgutils.pack_array(builder, rows)

    return _operation(square, (square,), emit)


@intrinsic
def load_square(_: Any, items: Any, starts: Any, shift: Any) -> Any:
    """The eight lanes values at items[starts[i] + shift]."""

    def emit(builder: Any, *arguments: Any) -> Any:
        return cgutils.pack_array(builder, [builder.load(at, align=1) for at in _square_at(builder, *arguments)])

    return _operation(types.UniTuple(LANES, WIDTH), (items, starts, types.int64), emit)


@intrinsic
def store_square(_: Any, items: Any, starts: Any, shift: Any, square: Any) -> Any:
    def emit(builder: Any, items: Any, starts: Any, shift: Any, packed: Any) -> Any:
        for at, row in zip(_square_at(builder, items, starts, shift), cgutils.unpack_tuple(builder, packed)):
            builder.store(row, at, align=1)
        return cgutils.voidptr_t(None)

    return _operation(types.none, (items, starts, types.int64, square), emit)


@intrinsic
def gather(_: Any, items: Any, starts: Any, shift: Any) -> Any:
    """items[starts[i] + shift] in lane i, by single loads: the CPU's own gather is slower."""

    def emit(builder: Any, *arguments: Any) -> Any:
        values = _REALS(None)
        for i, at in enumerate(_square_at(builder, *arguments)):
            values = builder.insert_element(
                values, builder.load(builder.bitcast(at, _REALS.element.as_pointer())), _I32(i)
            )
        return values

    return _operation(LANES, (items, starts, types.int64), emit)


def _square_at(builder: Any, items: Any, starts: Any, shift: Any) -> list[Any]:
    """By integer arithmetic, so that `starts` may reach from one buffer, or from address 0, into others."""
    origin = builder.add(builder.ptrtoint(items, _I64), builder.shl(shift, _I64(3)))
    offsets = (builder.shl(builder.load(builder.gep(starts, [_I64(i)])), _I64(3)) for i in range(WIDTH))
    return [builder.inttoptr(builder.add(origin, offset), _REALS.as_pointer()) for offset in offsets]
