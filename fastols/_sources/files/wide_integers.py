"""Opening a Parquet or Arrow file in which Polars saved 128-bit integers.

PyArrow refuses the whole file when its Arrow schema names such a type. Dropping that schema would lose the other
columns' zones, durations and enums. So the integers are renamed as 64-bit ones in a copy of it, and never read.
"""

import base64
import mmap
import re
import struct
from collections.abc import Collection, Iterator
from typing import Any

from ..streams.arrow_arrays import pyarrow

_STORED_SCHEMA = re.compile(rb"ARROW:schema\x18[\x80-\xff]*[\x00-\x7f]([A-Za-z0-9+/=]+)")  # A Thrift key and value.
_MESSAGE_START = 8  # After a marker and a length.
_IPC_TAIL = 10  # The footer's length, and "ARROW1".

# The slots of FlatBuffers tables, from Arrow's Message.fbs, File.fbs and Schema.fbs.
_MESSAGE_HEADER = 2
_FOOTER_SCHEMA = 1
_SCHEMA_FIELDS = 1
_FIELD_NAME = 0
_FIELD_TYPE_TAG = 2
_FIELD_TYPE = 3
_FIELD_CHILDREN = 5
_INT_BIT_WIDTH = 0
_INT_TAG = 2


class _Schema:
    """Bytes that hold an Arrow schema. Tables, strings and vectors are named by their positions."""

    def __init__(self, data: bytearray | mmap.mmap) -> None:
        self.data = data

    def _number(self, code: str, position: int) -> int:
        return struct.unpack_from(f"<{code}", self.data, position)[0]

    def _target(self, position: int) -> int:
        return position + self._number("I", position)

    def _slot(self, table: int, slot: int) -> int:
        """The position of a table's value, or 0 if it has none."""
        layout = table - self._number("i", table)
        entry = 4 + 2 * slot
        offset = self._number("H", layout + entry) if entry < self._number("H", layout) else 0
        return offset and table + offset

    def _tables(self, table: int, slot: int) -> Iterator[int]:
        if position := self._slot(table, slot):
            vector = self._target(position)
            yield from (self._target(vector + 4 + 4 * i) for i in range(self._number("I", vector)))

    def _narrow(self, field: int) -> bool:
        """Returns whether the field, or one within it, was too wide."""
        found = [self._narrow(child) for child in self._tables(field, _FIELD_CHILDREN)]
        if self.data[self._slot(field, _FIELD_TYPE_TAG)] == _INT_TAG:
            width = self._slot(self._target(self._slot(field, _FIELD_TYPE)), _INT_BIT_WIDTH)
            if self._number("i", width) > 64:
                struct.pack_into("<i", self.data, width, 64)
                return True
        return any(found)

    def _name(self, field: int) -> str:
        string = self._target(self._slot(field, _FIELD_NAME))
        start = string + 4
        return self.data[start : start + self._number("I", string)].decode()

    def narrow_integers(self, root: int, slot: int, used: Collection[str]) -> None:
        """In the schema that the table at `root` has in this slot. The `used` columns must have none."""
        try:
            schema = self._target(self._slot(self._target(root), slot))
            wide = [self._name(field) for field in self._tables(schema, _SCHEMA_FIELDS) if self._narrow(field)]
        except (struct.error, IndexError, RecursionError) as error:
            raise pyarrow().ArrowInvalid(f"its Arrow schema is not valid: {error}") from None
        for name in wide:
            if name in used:
                raise TypeError(
                    f"{name!r} holds 128-bit integers, which PyArrow cannot read: save them as Int64 or Decimal"
                )


def ipc_without_wide_integers(path: str, has_footer: bool, used: Collection[str]) -> Any:
    """An Arrow file, opened through a private mapping: only the pages of its schema are copied."""
    with open(path, "rb") as file:
        mapped = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_COPY)
    if has_footer:
        footer_length = int.from_bytes(mapped[-_IPC_TAIL:][:4], "little")
        _Schema(mapped).narrow_integers(len(mapped) - _IPC_TAIL - footer_length, _FOOTER_SCHEMA, used)
    else:
        _Schema(mapped).narrow_integers(_MESSAGE_START, _MESSAGE_HEADER, used)
    return pyarrow().BufferReader(pyarrow().py_buffer(mapped))


def footer_without_wide_integers(source: Any, used: Collection[str]) -> Any:
    """A Parquet file's metadata. Raises PyArrow's error if that was not the trouble."""
    length = int.from_bytes(source.read_at(4, source.size() - 8), "little") + 8
    footer = source.read_at(length, source.size() - length)
    if stored := _STORED_SCHEMA.search(footer):
        schema = _Schema(bytearray(base64.b64decode(stored[1])))
        schema.narrow_integers(_MESSAGE_START, _MESSAGE_HEADER, used)
        footer = footer[: stored.start(1)] + base64.b64encode(schema.data) + footer[stored.end(1) :]
    return pyarrow("parquet").read_metadata(pyarrow().BufferReader(b"PAR1" + footer))
