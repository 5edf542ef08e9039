"""Finding where the keys change, for rows that already lie together by group."""

import numpy as np
from numpy.typing import NDArray

from .._columns.reading import BLOCK
from .._compile.decorators import kernel
from .._compile.lanes import WIDTH, changes
from .._compile.memory import advance, lesser, scratch
from .codes import read_codes

_CODES = BLOCK + 2 * WIDTH  # With room for the code before a block, and for padding after it.


@kernel
def find_runs(first: int, last: int, encodings: NDArray, out: NDArray) -> int:
    """Write (first row, code) for each run of one code. Returns how many, or -1 if `out` can't hold them."""
    codes = advance(scratch(_CODES, np.int64), WIDTH)
    found = 0
    codes[-1] = -1
    for start in range(first, last, BLOCK):
        count = lesser(BLOCK, last - start)
        read_codes(encodings, start, count, codes)
        for i in range(count, count + WIDTH):
            codes[i] = codes[count - 1]
        for at in range(0, count, WIDTH):
            for i in range(at, at + WIDTH if changes(codes, at - 1) else at):
                if codes[i] != codes[i - 1]:
                    if found == len(out):
                        return -1
                    out[found, 0], out[found, 1] = start + i, codes[i]
                    found += 1
        codes[-1] = codes[count - 1]
    return found
