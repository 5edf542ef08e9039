"""The columns of PyArrow, with the meaning that their tables give them. Memory, streams and files all come here."""

import functools
import json
import sys
import uuid
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._extras import require
from .arrow import read_arrow
from .categories import checked_codes, declared, encoded, in_own_order
from .labels import Labels, concatenate
from .scalars import typed
from .text import Text
from .values import Values, from_array, from_sequence

NOT_UTF8 = "a column of text holds bytes that are not UTF-8: decode it first, or cast it to binary"


def _chunked(column: Any) -> Any:
    pyarrow = sys.modules["pyarrow"]
    return column if isinstance(column, pyarrow.ChunkedArray) else pyarrow.chunked_array([column])


def _is_text(kind: Any) -> bool:
    pyarrow = sys.modules["pyarrow"]
    return kind in (pyarrow.string(), pyarrow.large_string(), pyarrow.string_view())


def _without_extension(storage: Any, name: str, metadata: bytes) -> Any:
    """The values of an extension type, in a type of Arrow's own. Stored numbers may stand for anything."""
    pyarrow = sys.modules["pyarrow"]
    if name == "pandas.period":
        pandas = require("pandas", "reading pandas periods")
        counts = storage.fill_null(pandas.NaT.value).to_numpy()
        periods = pandas.PeriodIndex.from_ordinals(counts, freq=json.loads(metadata)["freq"])
        return pyarrow.chunked_array([periods.to_timestamp()])
    if name == "arrow.bool8":
        return storage.cast(pyarrow.bool_())
    if name == "arrow.opaque":  # Such as DuckDB's BIGNUM, whose bytes would pass for two levels.
        raise TypeError(
            f"only its database can read a column's type ({name!r}): cast it in the query, to DOUBLE or VARCHAR"
        )
    if pyarrow.types.is_primitive(storage.type) or pyarrow.types.is_decimal(storage.type):
        raise TypeError(
            f"a column has the Arrow extension type {name!r}, whose meaning is unknown: if its stored values are what "
            f"you mean, cast it to {storage.type}"
        )
    return storage


def _unwrapped(column: Any) -> Any:
    """A column whose type may be a registered extension. Those that Python has objects for stay as they are."""
    name = getattr(column.type, "extension_name", None)
    if name in (None, "arrow.uuid", "pandas.interval"):
        return column
    metadata = getattr(column.type, "__arrow_ext_serialize__", bytes)()
    storage = [chunk.storage for chunk in column.chunks]
    return _without_extension(sys.modules["pyarrow"].chunked_array(storage, column.type.storage_type), name, metadata)


def as_declared(column: Any) -> Any:
    """A dictionary column whose type says that the order of its entries counts."""
    pyarrow = sys.modules["pyarrow"]
    ordered = functools.partial(pyarrow.DictionaryArray.from_arrays, ordered=True, safe=False)
    chunks = [ordered(chunk.indices, chunk.dictionary) for chunk in column.chunks]
    return pyarrow.chunked_array(chunks, pyarrow.dictionary(column.type.index_type, column.type.value_type, True))


def _holds_categories(field: Any, schema: Any) -> bool:
    """Most dictionaries are in order of appearance. Those of pandas' categories and Polars' enums are declared."""
    if any(key.startswith(b"_PL_ENUM") for key in field.metadata or ()):
        return True
    columns = (schema.pandas_metadata or {}).get("columns", ())
    return any(c["field_name"] == field.name and c["pandas_type"] == "categorical" for c in columns)


def arrow_column(table: Any, name: str | int) -> Any:
    """A table's column, in a type that says all that the table's metadata does."""
    pyarrow = sys.modules["pyarrow"]
    field = table.schema.field(name)
    column = _chunked(table.column(name))
    if pyarrow.types.is_dictionary(field.type):
        return as_declared(column) if _holds_categories(field, table.schema) else column
    metadata = field.metadata or {}
    if b"ARROW:extension:name" in metadata and not hasattr(field.type, "extension_name"):  # It is not registered.
        extension = metadata[b"ARROW:extension:name"].decode()
        return _without_extension(column, extension, metadata.get(b"ARROW:extension:metadata", b""))
    return column


def arrow_objects(column: Any) -> list[Any]:
    """The values as Python objects."""
    column = _unwrapped(_chunked(column))
    if sys.modules["pyarrow"].types.is_dictionary(column.type):
        return arrow_objects(_decoded(column))
    if getattr(column.type, "extension_name", None) == "pandas.interval":
        return list(column.type.to_pandas_dtype().__from_arrow__(column))
    try:
        return column.to_pylist()
    except UnicodeDecodeError:
        raise ValueError(NOT_UTF8) from None


def _entries(chunk: Any) -> Any:
    """A chunk's dictionary. Arrow can neither take from string views nor hash them."""
    is_view = sys.modules["pyarrow"].types.is_string_view(chunk.type.value_type)
    return chunk.dictionary.cast("large_string") if is_view else chunk.dictionary


def _indices(positions: NDArray) -> Any:
    """As an Arrow array. PyArrow's own conversion imports pandas, which is slow, and fails while Python exits."""
    pyarrow = sys.modules["pyarrow"]
    data = pyarrow.py_buffer(np.ascontiguousarray(positions, np.int64))
    return pyarrow.Array.from_buffers(pyarrow.int64(), len(positions), [None, data])


def _taken(values: Any, indices: Any) -> Any:
    """Unlike a cast or `unify_dictionaries`, `take` checks each index, and never follows one under a null."""
    try:
        return values.take(indices)
    except IndexError as error:
        raise ValueError(f"a dictionary column is damaged: {error}") from None


def _decoded(column: Any) -> Any:
    chunks = [_taken(_entries(chunk), chunk.indices) for chunk in column.chunks]
    return sys.modules["pyarrow"].chunked_array(chunks, None if chunks else column.type.value_type)


def _share_a_dictionary(column: Any) -> bool:
    first = column.chunk(0).dictionary
    return all(chunk.dictionary.equals(first) for chunk in column.chunks[1:])


def _unified(column: Any) -> tuple[Any, Any]:
    """Codes for all chunks, and the one dictionary that they index."""
    pyarrow = sys.modules["pyarrow"]
    if _share_a_dictionary(column):
        return pyarrow.chunked_array([chunk.indices for chunk in column.chunks]), _entries(column.chunk(0))
    dictionaries = [_entries(chunk) for chunk in column.chunks]
    entries = pyarrow.concat_arrays(dictionaries)
    places = _indices(np.arange(len(entries)))
    if _is_text(entries.type):  # Other entries are few, and may stay repeated.
        distinct = entries.dictionary_encode()
        entries = distinct.dictionary
        places = distinct.indices
    starts = np.cumsum([0, *map(len, dictionaries)])
    codes = [_taken(places[start:stop], chunk.indices) for chunk, start, stop in zip(column.chunks, starts, starts[1:])]
    return pyarrow.chunked_array(codes), entries


def _declared_entries(column: Any, entries: Any) -> Labels:
    """Chunks may declare only some of the categories. Their orders join as those of separate batches do."""
    labels = typed(arrow_objects(entries))
    if _share_a_dictionary(column):
        return in_own_order(labels)
    orders = [in_own_order(typed(arrow_objects(chunk.dictionary))) for chunk in column.chunks]
    return labels._replace(categories=concatenate(orders).categories)


def _from_dictionary(column: Any) -> Values:
    if not column.num_chunks or not (column.type.ordered or _is_text(column.type.value_type)):
        return from_pyarrow(_decoded(column))  # The dictionary is only an encoding: numbers in it are numbers.
    codes, entries = _unified(column)
    if column.type.ordered:
        return declared(read_arrow(codes), _declared_entries(column, entries))

    def labels_of(used: NDArray) -> Labels:
        return typed(arrow_objects(entries.take(_indices(checked_codes(used, len(entries))))))

    return encoded(read_arrow(codes), labels_of)


def from_pyarrow(column: Any) -> Values:
    """An Array or a ChunkedArray."""
    pyarrow = sys.modules["pyarrow"]
    if not isinstance(column, pyarrow.Array | pyarrow.ChunkedArray):
        return from_array(np.asarray(column))
    column = _unwrapped(_chunked(column))
    if pyarrow.types.is_dictionary(column.type):
        return _from_dictionary(column)
    if pyarrow.types.is_run_end_encoded(column.type):
        return from_pyarrow(require("pyarrow.compute", "reading Arrow").run_end_decode(column))
    values = read_arrow(column) or from_sequence(arrow_objects(column))
    if isinstance(values, Text) and getattr(column.type, "extension_name", None) == "arrow.uuid":
        return values._replace(decode=lambda contents: [uuid.UUID(bytes=content) for content in contents])
    return values
