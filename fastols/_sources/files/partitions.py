"""The values in `key=value` folder names, as columns."""

import re
from collections.abc import Sequence
from typing import Any

from ..streams.arrow_arrays import cast_or_none, from_texts, pyarrow
from .paths import File

_MISSING = ("", "__HIVE_DEFAULT_PARTITION__")
_NULL_WORDS = ("NULL", "null", "NaN", "nan", "None")  # Among text, these may be meant as they stand.


def _typed(texts: list[str]) -> Any:
    """As integers, decimals, dates or times, if all spell the same one of these and stay distinct. Else as text."""
    arrow = pyarrow()
    kinds = {
        r"-?\d+": arrow.int64(),
        r"(?!.{18})-?\d+(\.\d+)?(e[-+]\d+)?": arrow.float64(),
        r"\d{4}-\d\d-\d\d": arrow.date32(),
        r"\d{4}-\d\d-\d\d[ T][\d:.]+": arrow.timestamp("ns"),
    }
    present = [None if text in _MISSING + _NULL_WORDS else text for text in texts]
    for pattern, kind in kinds.items():
        if any(present) and all(re.fullmatch(pattern, text) for text in present if text):
            values = cast_or_none(from_texts(present), kind)
            if values is not None and len(values.drop_null().unique()) == len(values) - values.null_count:
                return values
    return from_texts(None if text in _MISSING else text for text in texts)


class Partitions:
    """The wanted columns that folder names can give. Each has one type across all the files."""

    def __init__(self, files: Sequence[File], names: Sequence[str]) -> None:
        self._values: dict[str, dict[str, Any]] = {}
        for name in {name for file in files for name in file.partition}.intersection(names):
            texts = list(dict.fromkeys(file.partition[name] for file in files if name in file.partition))
            self._values[name] = dict(zip(texts, _typed(texts)))

    def completed(
        self, stored: dict[str, Any], names: Sequence[str], files: Sequence[File], lengths: Sequence[int]
    ) -> dict[str, Any]:
        """The columns of these names, for so many rows of each file. Those that the files have are `stored`."""
        return {name: stored[name] if name in stored else self._column(name, files, lengths) for name in names}

    def _column(self, name: str, files: Sequence[File], lengths: Sequence[int]) -> Any:
        arrow = pyarrow()
        values = (self._values[name][file.partition[name]] for file in files)
        return arrow.chunked_array([arrow.repeat(value, rows) for value, rows in zip(values, lengths)])
