"""Arrow memory, from any library, through the Arrow C stream interface. PyArrow is not needed."""

import ctypes
import functools
from ctypes import POINTER, c_char_p, c_int, c_int64, c_void_p
from fractions import Fraction
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._compile.arrays import address_of
from .._compile.capsules import capsule_pointer
from . import arrow_stream, readers
from .arrow_stream import Chunk
from .column import BITS, PAIR, Column, Items, array_column, gatherer
from .reading import Piece
from .text import FIXED, LARGE_OFFSETS, OFFSETS, VIEWS, Text, piece_table


class _Schema(ctypes.Structure):
    _fields_ = [
        ("format", c_char_p), ("name", c_char_p), ("metadata", c_void_p), ("flags", c_int64),
        ("n_children", c_int64), ("children", c_void_p), ("dictionary", c_void_p),
        ("release", ctypes.PYFUNCTYPE(None, c_void_p)), ("private_data", c_void_p),
    ]  # fmt: skip


class _Stream(ctypes.Structure):
    _fields_ = [
        ("get_schema", ctypes.PYFUNCTYPE(c_int, c_void_p, POINTER(_Schema))),
        ("get_next", c_void_p),
        ("get_last_error", ctypes.PYFUNCTYPE(c_char_p, c_void_p)),
    ]


_UNITS = {"s": "s", "m": "ms", "u": "us", "n": "ns"}
_DTYPES = {
    **{code: np.dtype(name) for code, name in zip("bcCsSiIlLefg", "?bBhHiIqQefd")},
    **{f"ts{code}": np.dtype(f"M8[{unit}]") for code, unit in _UNITS.items()},
    **{f"t{kind}{code}": np.dtype(f"m8[{unit}]") for code, unit in _UNITS.items() for kind in "Dt"},
    "tdD": np.dtype("M8[D]"),
    "tdm": np.dtype("M8[ms]"),
}
_NARROW_TIMES = ("tdD", "tts", "ttm")
_TEXT_LAYOUTS = {"u": (OFFSETS, 4), "U": (LARGE_OFFSETS, 8), "vu": (VIEWS, 16)}  # With the bytes in an item.
_BINARY_LAYOUTS = {"z": (OFFSETS, 4), "Z": (LARGE_OFFSETS, 8), "vz": (VIEWS, 16)}
_LENGTH = Chunk._fields.index("length")


class _Chunks:
    """A stream's type, and its chunks as `arrow_stream` lays them out. They are valid while this object lives."""

    _exchange = staticmethod(arrow_stream.exchange_chunks)  # Still reachable while the interpreter shuts down.
    _held = None

    def __init__(self, source: Any) -> None:
        capsule = source.__arrow_c_stream__()
        address = capsule_pointer(capsule, b"arrow_array_stream")
        stream = _Stream.from_address(address)
        schema = _Schema()
        taken = arrow_stream.FAILED
        if not stream.get_schema(address, schema):
            self.format = "dictionary" if schema.dictionary else schema.format.decode()
            schema.release(ctypes.addressof(schema))
            held = np.zeros((2, arrow_stream.CHUNK_WORDS), np.int64)
            taken = self._exchange(address, held, 0)
            self._held = held
            while taken == len(held):
                self._held = held = np.concatenate([held, np.zeros((7 * taken, held.shape[1]), np.int64)])
                taken = self._exchange(address, held, taken)
        if taken == arrow_stream.FAILED:
            raise ValueError(f"cannot read this Arrow column: {stream.get_last_error(address)}")
        rows = held[:taken]
        if taken != 1 or not rows[0, _LENGTH]:
            rows = rows[rows[:, _LENGTH] > 0]
        self.fields: Any = Chunk(*rows.T)  # Each is an array, over the chunks that have rows.
        self.starts = np.zeros(len(rows) + 1, np.int64)
        rows[:, _LENGTH].cumsum(out=self.starts[1:])

    def __del__(self) -> None:
        if self._held is not None:
            self._exchange(0, self._held, 0)


def _items(starts: Any, addresses: NDArray, size: int | None, owner: object) -> Items:
    """Chunks as one run of items. `size` is None for bits."""
    stride, gather = (1, BITS) if size is None else (size, gatherer(size))
    if len(addresses) < 2:
        return Items(sum(addresses.tolist()), (stride,), stride, gather, owner)
    pieces = Piece(first=starts[:-1], end=starts[1:], origin=addresses - starts[:-1] * stride)
    return Items(0, (stride,), stride, gather, owner, np.column_stack(pieces))


def _text(chunks: _Chunks, layout: int, size: int, decode: Any = None) -> Text:
    fields = chunks.fields
    data = fields.buffers + 16 if layout == VIEWS else fields.data  # Views index the buffers after the first two.
    pieces = piece_table(chunks.starts, fields.values + fields.offset * size, size, data, fields.validity)
    return Text((int(chunks.starts[-1]),), layout, pieces, chunks, size, decode)


def _validity(chunks: _Chunks) -> Items | None:
    bits = chunks.fields.validity
    if not np.count_nonzero(bits):
        return None
    all_valid = np.full(chunks.fields.length[bits == 0].max(initial=0) // 8 + 1, 0xFF, np.uint8)
    return _items(chunks.starts, np.where(bits, bits, 8 * address_of(all_valid)), None, all_valid)


def read_arrow(source: Any) -> Column | Text | None:
    """The column behind `source.__arrow_c_stream__`, or None if the kernels cannot read its type."""
    chunks = _Chunks(source)
    code, _, detail = chunks.format.partition(":")
    fields = chunks.fields
    starts = chunks.starts
    if code in _TEXT_LAYOUTS:
        return _text(chunks, *_TEXT_LAYOUTS[code])
    if code in _BINARY_LAYOUTS:
        return _text(chunks, *_BINARY_LAYOUTS[code], decode=list)
    if code == "w":
        return _text(chunks, FIXED, int(detail), decode=list)
    if code == "d":
        _, scale, bits = map(int, [*detail.split(","), "128"][:3])
        convert = (readers.widen_decimal, "uint32") if bits > 64 else (readers.widen_ticks, f"int{bits}")
        column = _model(PAIR)._replace(convert=convert, factor=Fraction(10) ** -scale)
        size = bits // 8
    elif code in _NARROW_TIMES:
        reader = readers.widen_days if code == "tdD" else readers.widen_ticks
        column = _model(_DTYPES[code])._replace(convert=(reader, "int32"))
        size = 4
    elif code in _DTYPES:
        column = _model(_DTYPES[code])
        size = _DTYPES[code].itemsize
    else:
        return None
    if code == "b":
        values = _items(starts, 8 * fields.values + fields.offset, None, chunks)
    else:
        values = _items(starts, fields.values + fields.offset * size, size, chunks)
    mask = _validity(chunks)
    masked = 0 if mask else column.masked
    zone = detail if code.startswith("ts") and detail else None
    shape = (int(starts[-1]),)
    return Column(shape, column.dtype, values, column.convert, column.factor, mask, masked, zone, column.null)


@functools.cache
def _model(dtype: np.dtype) -> Column:
    return array_column(np.zeros(0, dtype))
