"""Arrays of lanes, for maths whose size is known only at run time."""

from typing import Any

from numba.core import types
from numba.extending import intrinsic

from .lanes import LANES

LaneArray = Any  # A pointer whose items are lanes: `values[i]` loads eight floats.


def _cast(place: Any, item: Any) -> tuple[Any, Any]:
    result = types.CPointer(item)
    is_address = isinstance(place, types.Integer)

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        convert = builder.inttoptr if is_address else builder.bitcast
        return convert(arguments[0], context.get_value_type(result))

    return result(types.int64 if is_address else place), generate


@intrinsic
def as_lanes(_: Any, place: Any) -> Any:
    """The lanes at a pointer or an address, which must lie at the start of a cache line."""
    return _cast(place, LANES)


@intrinsic
def as_floats(_: Any, place: Any) -> Any:
    """The same memory as floats: lane j of item i is float 8i + j."""
    return _cast(place, types.float64)
