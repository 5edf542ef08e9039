"""Finding where the keys change, for rows that already lie together by group."""

import numpy as np
from numpy.typing import NDArray

from .codes import read_codes
from .columns import BLOCK
from .compiler import kernel
from .memory import scratch

_STEP = 64  # Rows compared at once.


@kernel
def find_runs(first: int, last: int, digits: NDArray, out: NDArray) -> int:
    """Write (first row, code) for each run of one code. Returns how many, or -1 if `out` can't hold them."""
    codes, found, current = scratch(BLOCK, np.int64), 0, -1
    for start in range(first, last, BLOCK):
        count = BLOCK if start + BLOCK < last else last - start
        read_codes(digits, start, count, codes)
        for at in range(0, count, _STEP):
            stop, changed = at + _STEP if at + _STEP < count else count, 0
            for i in range(at, stop):
                changed |= codes[i] ^ current
            for i in range(at, stop if changed else at):
                if codes[i] != current:
                    if found == len(out):
                        return -1
                    current = codes[i]
                    out[found, 0], out[found, 1] = start + i, current
                    found += 1
    return found
