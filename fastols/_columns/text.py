"""A column of text, and the ways in which its bytes may lie in memory."""

from typing import Any, NamedTuple

from numpy.typing import NDArray

# How text lies in memory. A piece is (first row, end row, address of its items, of its bytes, of its
# validity bit or 0); for FIXED the fourth is the stride.
WORDS, FIXED, OFFSETS, LARGE_OFFSETS, VIEWS, SPANS = range(6)


class Text(NamedTuple):
    """Strings, as `hashing` reads them."""

    shape: tuple[int, ...]
    layout: int
    pieces: NDArray
    owner: Any
    width: int = 0
