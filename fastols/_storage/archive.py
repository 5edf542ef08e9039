"""Saved accumulators: a zip of `header.json` and `.npy` arrays, without pickle. See docs/format.md."""

import decimal
import io
import json
import os
import zipfile
from fractions import Fraction
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._atomic import replacing
from .._columns.durations import Duration
from .._columns.labelled import Coordinate, Dimensions
from .._columns.labels import Labels, objects
from .._columns.options import Options, one_of
from .._columns.request import Names
from .._states.metadata import Metadata
from .._states.table import StateTable

FORMAT, VERSION = "fastols-state", 1

# The quantities in the file, in the order of `State`'s fields.
_QUANTITIES = ("n", "n_missing", "sum_w", "mean_x", "mean_x_low", "mean_y", "mean_y_low", "sxx", "slope", "rss")
_EXACT_TYPES: dict[str, Any] = {"Decimal": decimal.Decimal, "Fraction": Fraction, "bytes": bytes.fromhex}


def _to_json(value: Any) -> dict[str, str]:
    kind = type(value).__name__
    if kind not in _EXACT_TYPES:
        raise TypeError(f"cannot save a key of type {kind}: use text, numbers or dates")
    return {kind: value.hex() if isinstance(value, bytes) else str(value)}


def _from_json(value: Any) -> Any:
    return next(_EXACT_TYPES[kind](text) for kind, text in value.items()) if isinstance(value, dict) else value


def _expect(holds: Any, fault: str) -> None:
    if not holds:
        raise ValueError(f"it has {fault}")


class _Archive:
    """Arrays go into the zip; what stands for them in the header is their member's name."""

    def __init__(self, file: zipfile.ZipFile) -> None:
        self.file = file

    def put(self, name: str, array: NDArray | None) -> str | None:
        if array is None:
            return None
        if array.dtype == object:
            content = json.dumps({"shape": array.shape, "items": array.ravel().tolist()}, default=_to_json)
            self.file.writestr(f"{name}.json", content)
            return f"{name}.json"
        with self.file.open(f"{name}.npy", "w", force_zip64=True) as member:
            np.save(member, array, allow_pickle=False)
        return f"{name}.npy"

    def get(self, member: str | None) -> Any:
        if member is None:
            return None
        content = self.file.read(member)  # Reading a member whole checks its CRC.
        if member.endswith(".npy"):
            array = np.load(io.BytesIO(content), allow_pickle=False)
            return array.astype(array.dtype.newbyteorder("="), copy=False)
        listing = json.loads(content)
        return objects([_from_json(item) for item in listing["items"]]).reshape(listing["shape"])

    def put_labels(self, name: str, labels: Labels) -> dict[str, Any]:
        arrays = {
            part: self.put(f"{name}_{part}", getattr(labels, part)) for part in ("values", "missing", "categories")
        }
        return {**arrays, "zone": labels.zone}

    def get_labels(self, entry: dict[str, Any]) -> Labels:
        values, missing, categories = (self.get(entry[part]) for part in ("values", "missing", "categories"))
        known_type = values.dtype.kind in "biumMO" or values.dtype in (np.float32, np.float64)
        _expect(values.ndim == 1 and known_type, "keys or levels of an unknown type")
        _expect(missing is None or (missing.shape, missing.dtype) == (values.shape, bool), "a misshapen mask of keys")
        labels = Labels(values, missing, entry["zone"], categories)
        declared = categories is None or set(labels.present().tolist()) <= set(categories.tolist())
        _expect(declared, "keys that are not among their categories")
        return labels


def _contents(archive: _Archive, table: StateTable) -> dict[str, Any]:
    metadata, names = table.metadata, table.metadata.names
    for i, name in enumerate(_QUANTITIES):
        archive.put(name, table.states[..., i].astype(np.int64 if i < 2 else np.float64))
    dimensions = names.dimensions and {
        "axis": names.dimensions.axis,
        "others": names.dimensions.others,
        "coordinates": {
            name: {"dims": c.dims, "values": archive.put(f"coordinate{i}", c.values)}
            for i, (name, c) in enumerate(names.dimensions.coordinates.items())
        },
    }
    return {
        "x": {
            "name": names.x,
            "kind": metadata.x_kind,
            "zone": metadata.zone,
            "levels": metadata.levels and archive.put_labels("levels", metadata.levels),
        },
        "y": {"name": names.y, "series": names.series},
        "keys": [
            {"name": n, **archive.put_labels(f"key{i}", k)} for i, (n, k) in enumerate(zip(names.keys, table.keys))
        ],
        "weighted": metadata.weighted,
        "axis": metadata.axis,
        "dimensions": dimensions,
        "library": names.library,
    }


def _states(archive: _Archive) -> NDArray:
    states = np.stack([archive.get(f"{name}.npy") for name in _QUANTITIES], -1).astype(np.float64)
    _expect((states[..., :3] >= 0).all(), "a negative count or weight")
    return states


def _dimensions(archive: _Archive, entry: dict[str, Any]) -> Dimensions:
    coordinates = {
        name: Coordinate(tuple(coordinate["dims"]), archive.get(coordinate["values"]), {})
        for name, coordinate in entry["coordinates"].items()
    }
    return Dimensions(entry["axis"], tuple(entry["others"]), coordinates)


def _table(archive: _Archive, contents: dict[str, Any]) -> StateTable:
    states, x, y = _states(archive), contents["x"], contents["y"]
    keys = tuple(archive.get_labels(entry) for entry in contents["keys"])
    names = Names(
        x["name"],
        y["name"],
        tuple(entry["name"] for entry in contents["keys"]),
        y["series"] and tuple(y["series"]),
        contents["library"],
        contents["dimensions"] and _dimensions(archive, contents["dimensions"]),
    )
    metadata = Metadata(
        x["kind"] and one_of("x's kind", x["kind"], ("numbers", "dates", "durations", "levels")),
        x["zone"],
        x["levels"] and archive.get_labels(x["levels"]),
        contents["axis"],
        contents["weighted"],
        tuple(labels.family() for labels in keys),
        states.shape[bool(keys) : -1],
        names,
    )
    others = len(metadata.series_shape) - bool(names.series)
    _expect(all(labels.values.shape == states.shape[:-1][:1] for labels in keys), "more or fewer keys than states")
    _expect(not names.series or metadata.series_shape[-1:] == (len(names.series),), "more or fewer series than states")
    _expect(metadata.axis in range(others + 1) if others else metadata.axis is None, "an axis out of range")
    return StateTable(states, keys, metadata)


def save(path: str | os.PathLike[str], options: Options, table: StateTable | None) -> None:
    with replacing(path) as file, zipfile.ZipFile(file, "w") as zipped:
        header = {
            "format": FORMAT,
            "version": VERSION,
            "intercept": options.intercept,
            "per": options.per and {"nanoseconds": str(options.per.nanoseconds), "text": options.per.text},
            "nan_policy": options.nan_policy,
            "contents": table and _contents(_Archive(zipped), table),
        }
        zipped.writestr("header.json", json.dumps(header, indent=1))


def load(path: str | os.PathLike[str]) -> tuple[Options, StateTable | None]:
    with open(path, "rb") as file:
        try:
            zipped = zipfile.ZipFile(file)
            header = json.loads(zipped.read("header.json"))
            one_of("its format", header["format"], (FORMAT,))
            if header["version"] <= VERSION:
                per = header["per"] and Duration(Fraction(header["per"]["nanoseconds"]), header["per"]["text"])
                options = Options.checked(header["intercept"], None, header["nan_policy"])._replace(per=per)
                return options, header["contents"] and _table(_Archive(zipped), header["contents"])
        except MemoryError:
            raise
        except Exception as error:  # Damage can surface as nearly any error from zipfile, json or NumPy.
            raise ValueError(f"{os.fspath(path)} is damaged, or is not a saved fastols accumulator: {error}") from None
    raise ValueError(f"{os.fspath(path)} has format version {header['version']}, newer than {VERSION}: upgrade fastols")
