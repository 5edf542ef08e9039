"""Kernels that hold the GIL, and take Python objects as they are: the quickest way from Python into compiled code.

While one runs, no other thread does. It must call nothing that could run Python code.
"""

import functools
from collections.abc import Callable
from typing import Any, NewType

from llvmlite import ir
from numba.core import cgutils, types
from numba.extending import NativeValue, intrinsic, models, register_model, unbox

from .arrays import ArrayObject, array_object
from .decorators import inline, kernel
from .memory import llvm_call


class _Object(types.Type):
    """A borrowed reference."""


register_model(_Object)(models.OpaqueModel)
unbox(_Object)(lambda kind, value, _: NativeValue(value))
_OBJECT = _Object("fastols.PyObject")

PyObject = NewType("PyObject", object)
_TYPES = {float: types.float64, int: types.int64, PyObject: _OBJECT}
_I32, _I64 = ir.IntType(32), ir.IntType(64)
_DISPATCHERS: list[object] = []  # Their machine code lives as long as they do.
_FIELDS_AT = object.__basicsize__  # The header ends with the address of the object's type.


@functools.cache
def direct(function: Callable[..., Any]) -> Callable[..., Any]:
    """`function`, compiled for its annotations: float, int or PyObject. A call skips Numba's dispatch on types."""
    parameters = [kind for name, kind in function.__annotations__.items() if name != "return"]
    dispatcher: Any = kernel(function)
    dispatcher.targetoptions["nogil"] = False
    _DISPATCHERS.append(dispatcher)
    return dispatcher.compile(tuple(_TYPES[kind] for kind in parameters))


def _of_object(result: Any, emit: Callable[..., Any]) -> tuple[Any, Any]:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return emit(builder, context.get_python_api(builder), arguments[0])

    return result(_OBJECT), generate


def _field(builder: Any, value: Any, offset: int, kind: Any) -> Any:
    return builder.load(builder.inttoptr(builder.add(builder.ptrtoint(value, _I64), _I64(offset)), kind.as_pointer()))


def _type_of(builder: Any, value: Any) -> Any:
    return _field(builder, value, _FIELDS_AT - 8, value.type)


@intrinsic
def id_of(_: Any, value: Any) -> Any:
    return _of_object(types.int64, lambda builder, _, value: builder.ptrtoint(value, _I64))


@inline
def array_of(array: PyObject) -> ArrayObject:
    """The caller must have checked that it is a NumPy array."""
    return array_object(id_of(array))


@intrinsic
def is_none(_: Any, value: Any) -> Any:
    return _of_object(types.boolean, lambda builder, api, value: builder.icmp_unsigned("==", value, api.borrow_none()))


@intrinsic
def as_float(_: Any, value: Any) -> Any:
    """(whether it is a `float`, as NumPy's float64 also is; its value)."""

    def emit(builder: Any, api: Any, value: Any) -> Any:
        kind = _type_of(builder, value)
        float_type = api.get_c_object("PyFloat_Type")
        is_float = cgutils.alloca_once_value(builder, builder.icmp_unsigned("==", kind, float_type))
        with cgutils.if_unlikely(builder, builder.not_(builder.load(is_float))):
            is_subtype = llvm_call(builder, "PyType_IsSubtype", _I32, [kind, float_type])
            builder.store(builder.icmp_signed("!=", is_subtype, _I32(0)), is_float)
        number = cgutils.alloca_once_value(builder, ir.DoubleType()(0))
        with builder.if_then(builder.load(is_float)):
            builder.store(_field(builder, value, _FIELDS_AT, ir.DoubleType()), number)
        return cgutils.make_anonymous_struct(builder, [builder.load(is_float), builder.load(number)])

    return _of_object(types.Tuple([types.boolean, types.float64]), emit)


@intrinsic
def as_integer(_: Any, value: Any) -> Any:
    """(whether it is a plain `int` that fits 64 bits; its value)."""

    def emit(builder: Any, api: Any, value: Any) -> Any:
        overflow = cgutils.alloca_once_value(builder, _I32(1))
        number = cgutils.alloca_once_value(builder, _I64(0))
        with builder.if_then(builder.icmp_unsigned("==", _type_of(builder, value), api.get_c_object("PyLong_Type"))):
            builder.store(llvm_call(builder, "PyLong_AsLongLongAndOverflow", _I64, [value, overflow]), number)
        fits = builder.icmp_signed("==", builder.load(overflow), _I32(0))
        return cgutils.make_anonymous_struct(builder, [fits, builder.load(number)])

    return _of_object(types.Tuple([types.boolean, types.int64]), emit)


@intrinsic
def tuple_item(_: Any, items: Any, index: Any) -> Any:
    """The caller must have checked that it is a tuple, and long enough."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return llvm_call(builder, "PyTuple_GetItem", arguments[0].type, [*arguments])

    return _OBJECT(_OBJECT, types.int64), generate
