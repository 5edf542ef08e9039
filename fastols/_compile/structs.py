"""Structs in raw memory, whose fields kernels read and write by name.

A layout is a NamedTuple of `int` and `float` fields, eight bytes each, and of other layouts:

    class Piece(NamedTuple):
        first: int
        end: int

    piece = struct_at(Piece, table, 3)  # In a kernel: the fourth struct in `table`. Nothing is copied.
    piece.end += 1

Each access is one load or store at a constant offset. Python makes such a table with `pack`, and names the columns of
a flat one with `Piece(*table.T)`.
"""

import functools
import struct
from collections.abc import Sequence
from typing import Any

import numpy as np
from llvmlite import ir
from numba.core import types
from numba.core.typing.templates import AttributeTemplate, infer_getattr
from numba.extending import intrinsic, lower_getattr_generic, lower_setattr_generic, models, register_model
from numpy.typing import NDArray

Reference = Any  # What `struct_at` returns. Code that only reads one annotates it with its layout.

_WORD = ir.IntType(64)
_CODES = {int: "q", float: "d"}


@functools.cache
def _codes(layout: type) -> str:
    """A letter of the `struct` module for each word."""
    return _CODES.get(layout) or "".join(map(_codes, layout.__annotations__.values()))


def words_in(layout: type) -> int:
    return len(_codes(layout))


@functools.cache
def _packer(layout: type) -> struct.Struct:
    return struct.Struct(_codes(layout))


def _flat(fields: tuple) -> list[Any]:
    words: list[Any] = []
    for field in fields:
        if isinstance(field, tuple):
            words += _flat(field)
        else:
            words.append(field)
    return words


def pack(structs: Sequence[tuple]) -> NDArray:
    """An int64 table with a row for each struct. There is at least one, and all have the same layout."""
    packer = _packer(type(structs[0]))
    table = np.empty((len(structs), packer.size // 8), np.int64)
    for row, fields in enumerate(structs):
        packer.pack_into(table.data, row * packer.size, *_flat(fields))
    return table


class _Reference(types.Type):
    def __init__(self, layout: type) -> None:
        self.layout = layout
        super().__init__(f"{layout.__module__}.{layout.__name__}*")

    def field_type(self, name: str) -> Any:
        kind = self.layout.__annotations__[name]
        return {int: types.int64, float: types.float64}.get(kind) or _Reference(kind)

    def field_pointer(self, builder: Any, start: Any, name: str) -> Any:
        kinds = self.layout.__annotations__
        before = list(kinds.values())[: list(kinds).index(name)]
        return builder.gep(start, [_WORD(sum(map(words_in, before)))])


register_model(_Reference)(lambda manager, kind: models.PrimitiveModel(manager, kind, _WORD.as_pointer()))


@infer_getattr
class _Fields(AttributeTemplate):
    key = _Reference

    def generic_resolve(self, reference: _Reference, name: str) -> Any:
        return reference.field_type(name) if name in reference.layout.__annotations__ else None


@lower_getattr_generic(_Reference)
def _get_field(context: Any, builder: Any, reference: _Reference, start: Any, name: str) -> Any:
    kind = reference.field_type(name)
    at = reference.field_pointer(builder, start, name)
    if isinstance(kind, _Reference):
        return at
    return builder.bitcast(builder.load(at), context.get_value_type(kind))


@lower_setattr_generic(_Reference)
def _set_field(context: Any, builder: Any, signature: Any, arguments: Any, name: str) -> None:
    reference, given = signature.args
    start, value = arguments
    value = context.cast(builder, value, given, reference.field_type(name))
    builder.store(builder.bitcast(value, _WORD), reference.field_pointer(builder, start, name))


@intrinsic
def struct_at(_: Any, layout: Any, table: Any, index: Any) -> Any:
    """Struct number `index` of those that start at `table`: an array, a pointer, an address or another struct."""
    size = words_in(layout.instance_class)
    if isinstance(table, types.Integer):
        table = types.int64

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        _, start, position = arguments
        if isinstance(table, types.Array):
            start = context.make_array(table)(context, builder, start).data
        convert = builder.inttoptr if table == types.int64 else builder.bitcast
        return builder.gep(convert(start, _WORD.as_pointer()), [builder.mul(position, _WORD(size))])

    return _Reference(layout.instance_class)(layout, table, types.int64), generate
