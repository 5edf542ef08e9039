"""Finding the wanted columns in a Parquet or Arrow file."""

import contextlib
import json
from collections.abc import Iterator, Set
from typing import Any, NamedTuple

import numpy as np

from ..streams.arrow_arrays import from_numpy, pyarrow
from ..streams.batches import Wanted, columns_of
from .paths import File


@contextlib.contextmanager
def _reading_metadata() -> Iterator[None]:
    """What pandas stored is JSON, whose damage shows only as a key that is missing."""
    try:
        yield
    except (KeyError, AttributeError) as error:
        raise ValueError(f"its metadata is damaged: {error!r}") from None


class Selected(NamedTuple):
    stored: list[str]  # The columns to read. There is at least one, which counts the rows.
    ranges: dict[str, range]  # The indexes that pandas stored only as a start, a stop and a step.
    is_plain: bool  # Whether no metadata can change the meaning of the stored columns.

    def columns(self, table: Any, first: int) -> dict[str, Any]:
        """For a table of the `stored` columns, which starts at row `first` of the file."""
        if self.is_plain:
            columns = dict(zip(table.column_names, table.columns))
        else:
            with _reading_metadata():
                columns = columns_of(table)
        for name, index in self.ranges.items():
            part = index[first : first + len(table)]
            if len(part) < len(table):
                raise ValueError(f"the index {name!r} that pandas stored is shorter than the file")
            values = part.start + part.step * np.arange(len(part), dtype=np.int64)
            columns[name] = pyarrow().chunked_array([from_numpy(values)])
        return columns

    def check_length(self, rows: int) -> None:
        """A filtered table keeps the metadata of the whole, which then says nothing of its rows."""
        for name, index in self.ranges.items():
            if len(index) != rows:
                raise ValueError(
                    f"the index {name!r} that pandas stored has {len(index)} rows, but the file has {rows}"
                )


def _pandas_ranges(schema: Any) -> dict[str, range]:
    with _reading_metadata():
        indexes = json.loads((schema.metadata or {}).get(b"pandas", b"{}")).get("index_columns", ())
        ranges = [index for index in indexes if isinstance(index, dict) and index["name"] is not None]
        return {str(index["name"]): range(index["start"], index["stop"], index["step"]) for index in ranges}


class Selector:
    """Selects the columns of one file after another. Mostly they have the same schema, which is then judged once."""

    def __init__(self, wanted: Wanted) -> None:
        self.wanted = wanted
        self._last: tuple[Any, Set[str], Selected] | None = None

    def select(self, schema: Any, file: File) -> Selected:
        if self._last:
            last_schema, folder_keys, selected = self._last
            if folder_keys == file.partition.keys() and schema.equals(last_schema, check_metadata=True):
                return selected
        selected = _selected(schema, file, self.wanted)
        self._last = schema, file.partition.keys(), selected
        return selected


def _selected(schema: Any, file: File, wanted: Wanted) -> Selected:
    """A name stands for a stored column, else for an index of pandas, else for a key=value folder."""
    known = schema.names
    lacking = set(wanted.names).difference(known)
    ranges = _pandas_ranges(schema) if lacking else {}
    wanted.check([*known, *({*ranges, *file.partition}.difference(known))])
    stored = [name for name in wanted.names if name not in lacking] or known[:1]
    fields = map(schema.field, stored)
    is_plain = not any(field.metadata or pyarrow().types.is_dictionary(field.type) for field in fields)
    return Selected(stored, {name: ranges[name] for name in lacking.intersection(ranges)}, is_plain)
