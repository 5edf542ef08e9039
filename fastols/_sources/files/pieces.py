"""What the reader of each format yields."""

from collections.abc import Callable
from typing import Any, Generic, NamedTuple, TypeVar

from .paths import File

Content = TypeVar("Content")
Decode = Callable[[], dict[str, Any]]  # The content of a piece of Parquet or Arrow: it gives the wanted columns.


class Piece(NamedTuple, Generic[Content]):
    """Some rows of one file. Small pieces are bundled, since a fit costs more per call than per row."""

    file: File
    content: Content  # Not yet decoded, so that any thread can do that.
    place: Callable[[int], str]  # Words for one of its rows. It holds on to none of them.
    size: int  # Roughly the bytes that its rows take in memory.
    done: float  # The share of the file that has been read with it.
