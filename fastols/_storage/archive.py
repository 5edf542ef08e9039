"""Saved accumulators: the format's header and arrays in a zip, without pickle. See docs/format.md."""

import io
import json
import os
import zipfile
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._atomic import replacing
from .._columns.labels import objects
from .._columns.options import Options
from .._states.table import StateTable
from . import format as saved_format
from .json_labels import from_json, to_json


def _write_member(zipped: zipfile.ZipFile, name: str, array: NDArray) -> None:
    if array.dtype == object:
        items = [*map(to_json, array.ravel().tolist())]
        zipped.writestr(name, json.dumps({"shape": array.shape, "items": items}))
    else:
        with zipped.open(name, "w", force_zip64=True) as member:
            np.save(member, array, allow_pickle=False)


class _Members(dict[str, NDArray]):
    """A zip's arrays, each read when it is asked for."""

    def __init__(self, zipped: zipfile.ZipFile) -> None:
        self._zipped = zipped

    def __missing__(self, name: str) -> NDArray:
        content = self._zipped.read(name)  # Reading a member whole checks its CRC.
        if name.endswith(".npy"):
            array = np.load(io.BytesIO(content), allow_pickle=False)
            return array.astype(array.dtype.newbyteorder("="), copy=False)
        listing = json.loads(content)
        return objects([*map(from_json, listing["items"])]).reshape(listing["shape"])


def _attribute(value: Any) -> Any:
    """An xarray attribute that JSON has no type for."""
    return value.tolist() if isinstance(value, np.ndarray | np.number | np.bool_) else str(value)


def save(path: str | os.PathLike[str], options: Options, table: StateTable | None) -> None:
    header, members = saved_format.pack(options, table)
    with replacing(path) as file, zipfile.ZipFile(file, "w") as zipped:
        for name, array in members.items():
            _write_member(zipped, name, array)
        zipped.writestr("header.json", json.dumps(header, indent=1, default=_attribute))


def load(path: str | os.PathLike[str]) -> tuple[Options, StateTable | None]:
    with open(path, "rb") as file:
        try:
            zipped = zipfile.ZipFile(file)
            options, table = saved_format.unpack(json.loads(zipped.read("header.json")), _Members(zipped))
            if table is not None:
                saved_format.check(table)
        except saved_format.NewerVersionError as error:
            raise ValueError(f"{os.fspath(path)} {error}") from None
        except MemoryError:
            raise
        except Exception as error:  # Damage can surface as nearly any error from zipfile, json or NumPy.
            raise ValueError(f"{os.fspath(path)} is damaged, or is not a saved fastols accumulator: {error}") from None
    return options, table
