"""Moving the chosen lanes to the front, without a branch: each moves by 1, 2 and 4 places, or doesn't."""

from typing import Any

import numpy as np
from numba.core import types
from numba.extending import intrinsic

from .decorators import inline
from .lanes import LANES, WIDTH, Real, Truth, _shuffle, bits, mask_of, where
from .memory import to_int


def _plan(mask: int) -> list[int]:
    """For each of the three moves, the lanes that receive a value; and how many lanes are chosen."""
    chosen = [i for i in range(WIDTH) if mask >> i & 1]
    receivers = [0, 0, 0]
    for target, place in enumerate(chosen):
        for move in range(3):
            if (place - target) >> move & 1:
                place -= 1 << move
                receivers[move] |= 1 << place
    return [*receivers, len(chosen)]


_PLANS = np.array([_plan(mask) for mask in range(1 << WIDTH)], np.uint8)


@intrinsic(prefer_literal=True)
def _forward(_: Any, values: Any, places: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return _shuffle(builder, arguments[0], arguments[0], [i + places.literal_value for i in range(WIDTH)])

    return (LANES(LANES, places), generate) if isinstance(places, types.IntegerLiteral) else None


@inline
def packed(values: Real, chosen: Truth) -> Real:
    """The chosen lanes first, in order. The other lanes hold any of the values."""
    values = where(mask_of(_PLANS[bits(chosen), 0]), _forward(values, 1), values)
    values = where(mask_of(_PLANS[bits(chosen), 1]), _forward(values, 2), values)
    return where(mask_of(_PLANS[bits(chosen), 2]), _forward(values, 4), values)


@inline
def how_many(chosen: Truth) -> int:
    return to_int(_PLANS[bits(chosen), 3])
