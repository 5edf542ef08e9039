"""Named tuples of floats, or of lanes, in memory: `table[i]` loads or stores a whole one.

    states = lane_tuples(State, floats)  # In a kernel. Nothing is copied.
    states[2] = merge(states[0], states[1])

`tuples` and `lane_tuples` give pointers that are used alike, so one function can serve one series and eight.
"""

from typing import Any

from llvmlite import ir
from numba.core import cgutils, types
from numba.extending import intrinsic

from .lanes import LANES, WIDTH

_I32, _I64 = ir.IntType(32), ir.IntType(64)


def _table(layout: Any, field: Any, floats: Any) -> tuple[Any, Any]:
    kind = layout.instance_class
    table = types.CPointer(types.NamedUniTuple(field, len(kind._fields), kind))

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.bitcast(arguments[1], context.get_value_type(table))

    return table(layout, floats), generate


@intrinsic
def tuples(_: Any, layout: Any, floats: Any) -> Any:
    """The memory at a pointer as a table of `layout`s, with a float in each field."""
    return _table(layout, types.float64, floats)


@intrinsic
def lane_tuples(_: Any, layout: Any, floats: Any) -> Any:
    """The same with lanes in each field. `floats` must point to the start of a cache line."""
    return _table(layout, LANES, floats)


@intrinsic
def gather_tuple(_: Any, table: Any, indexes: Any) -> Any:
    """The tuple whose lane j is that of table[indexes[j]]. It takes single loads: the CPU's own gather is slower."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        entries, positions = arguments
        lanes = context.get_value_type(LANES)
        fields = [lanes(None)] * table.dtype.count
        for j in range(WIDTH):
            entry = builder.gep(entries, [builder.load(builder.gep(positions, [_I64(j)]))])
            floats = builder.bitcast(entry, lanes.element.as_pointer())
            for i, field in enumerate(fields):
                value = builder.load(builder.gep(floats, [_I64(i * WIDTH + j)]))
                fields[i] = builder.insert_element(field, value, _I32(j))
        return cgutils.pack_array(builder, fields)

    return table.dtype(table, indexes), generate
