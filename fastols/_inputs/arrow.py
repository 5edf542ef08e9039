"""Arrow memory, from any library, through the Arrow C stream interface. PyArrow is not needed."""

import ctypes
import functools
from ctypes import POINTER, c_char_p, c_int, c_int64, c_void_p
from fractions import Fraction
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .._kernels import hashing, readers
from .column import BITS, PAIR, Column, Items, address_of, array_column, gatherer

_Release = ctypes.PYFUNCTYPE(None, c_void_p)


class _Owned(ctypes.Structure):
    def __del__(self) -> None:
        if self.release:
            self.release(self.addressof(self))

    addressof = staticmethod(ctypes.addressof)  # Still reachable while the interpreter shuts down.


class _Schema(_Owned):
    _fields_ = [
        ("format", c_char_p), ("name", c_char_p), ("metadata", c_void_p), ("flags", c_int64),
        ("n_children", c_int64), ("children", c_void_p), ("dictionary", c_void_p),
        ("release", _Release), ("private_data", c_void_p),
    ]  # fmt: skip


class _Array(_Owned):
    _fields_ = [
        ("length", c_int64), ("null_count", c_int64), ("offset", c_int64), ("n_buffers", c_int64),
        ("n_children", c_int64), ("buffers", POINTER(c_int64)), ("children", c_void_p),
        ("dictionary", c_void_p), ("release", _Release), ("private_data", c_void_p),
    ]  # fmt: skip


class _Stream(ctypes.Structure):
    _fields_ = [
        ("get_schema", ctypes.PYFUNCTYPE(c_int, c_void_p, POINTER(_Schema))),
        ("get_next", ctypes.PYFUNCTYPE(c_int, c_void_p, POINTER(_Array))),
        ("get_last_error", ctypes.PYFUNCTYPE(c_char_p, c_void_p)),
    ]


_capsule_pointer = ctypes.PYFUNCTYPE(c_void_p, ctypes.py_object, c_char_p)(("PyCapsule_GetPointer", ctypes.pythonapi))

_UNITS = {"s": "s", "m": "ms", "u": "us", "n": "ns"}
_DTYPES = {
    **{code: np.dtype(name) for code, name in zip("bcCsSiIlLefg", "?bBhHiIqQefd")},
    **{f"ts{code}": np.dtype(f"M8[{unit}]") for code, unit in _UNITS.items()},
    **{f"t{kind}{code}": np.dtype(f"m8[{unit}]") for code, unit in _UNITS.items() for kind in "Dt"},
    "tdD": np.dtype("M8[D]"),
    "tdm": np.dtype("M8[ms]"),
}
_NARROW_TIMES = ("tdD", "tts", "ttm")
_TEXT_LAYOUTS = {"u": (hashing.OFFSETS, 4), "U": (hashing.LARGE_OFFSETS, 8), "vu": (hashing.VIEWS, 16)}


class Text(NamedTuple):
    """Strings, as `hashing` reads them."""

    shape: tuple[int, ...]
    layout: int
    pieces: NDArray
    owner: Any
    width: int = 0


def _chunks(source: Any) -> tuple[str, list[_Array]]:
    capsule = source.__arrow_c_stream__()
    address = _capsule_pointer(capsule, b"arrow_array_stream")
    stream, schema, chunks = _Stream.from_address(address), _Schema(), []
    failed = stream.get_schema(address, schema)
    while not failed and not (failed := stream.get_next(address, chunk := _Array())) and chunk.release:
        if chunk.length:
            chunks.append(chunk)
    if failed:
        raise ValueError(f"cannot read this Arrow column: {stream.get_last_error(address)}")
    return "dictionary" if schema.dictionary else schema.format.decode(), chunks


def _validity(chunk: _Array) -> int:
    """The bit address of the chunk's first validity bit, or 0 if it has no nulls."""
    return 8 * chunk.buffers[0] + chunk.offset if chunk.null_count and chunk.buffers[0] else 0


def _items(starts: list[int], addresses: list[int], size: int | None, owner: object) -> Items:
    """Chunks as one run of items. `size` is None for bits."""
    stride, gather = (1, BITS) if size is None else (size, gatherer(size))
    if len(addresses) < 2:
        return Items(sum(addresses), (stride,), stride, gather, owner)
    origins = [address - start * stride for address, start in zip(addresses, starts)]
    return Items(0, (stride,), stride, gather, owner, np.array([len(origins), *starts, *origins], np.int64))


def _text(code: str, starts: list[int], chunks: list[_Array]) -> Text:
    layout, size = _TEXT_LAYOUTS[code]
    pieces = []
    for start, stop, chunk in zip(starts, starts[1:], chunks):
        data = ctypes.addressof(chunk.buffers.contents) + 16 if layout == hashing.VIEWS else chunk.buffers[2]
        pieces.append((start, stop, chunk.buffers[1] + chunk.offset * size, data, _validity(chunk)))
    return Text((starts[-1],), layout, np.array(pieces, np.int64).reshape(-1, 5), chunks)


def read_arrow(source: Any) -> Column | Text | None:
    """The column behind `source.__arrow_c_stream__`, or None if the kernels cannot read its type."""
    form, chunks = _chunks(source)
    code, _, detail = form.partition(":")
    starts = [0]
    for chunk in chunks:
        starts.append(starts[-1] + chunk.length)
    if code in _TEXT_LAYOUTS:
        return _text(code, starts, chunks)
    if code == "d":
        _, scale, bits = map(int, [*detail.split(","), "128"][:3])
        convert = (readers.widen_decimal, "uint32") if bits > 64 else (readers.widen_ticks, f"int{bits}")
        column, size = _model(PAIR)._replace(convert=convert, factor=Fraction(10) ** -scale), bits // 8
    elif code in _NARROW_TIMES:
        column, size = _model(_DTYPES[code])._replace(convert=(readers.widen_ticks, "int32")), 4
    elif code in _DTYPES:
        column, size = _model(_DTYPES[code]), _DTYPES[code].itemsize
    else:
        return None
    if code == "b":
        values = _items(starts, [8 * chunk.buffers[1] + chunk.offset for chunk in chunks], None, chunks)
    else:
        values = _items(starts, [chunk.buffers[1] + chunk.offset * size for chunk in chunks], size, chunks)
    mask, masked, validity = None, column.masked, [_validity(chunk) for chunk in chunks]
    if any(validity):
        longest = max((chunk.length for chunk, bits in zip(chunks, validity) if not bits), default=0)
        all_valid = np.full(longest // 8 + 1, 0xFF, np.uint8)
        mask, masked = (_items(starts, [bits or 8 * address_of(all_valid) for bits in validity], None, all_valid), 0)
    zone = detail if code.startswith("ts") and detail else None
    return Column((starts[-1],), column.dtype, values, column.convert, column.factor, mask, masked, zone, column.null)


@functools.cache
def _model(dtype: np.dtype) -> Column:
    return array_column(np.zeros(0, dtype))
