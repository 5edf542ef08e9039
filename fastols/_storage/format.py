"""The versioned format: a header of plain values, and the arrays that it names. Files and pickles both hold it.

docs/format.md describes it. What version 2 added is absent from version 1, and is read with a default.
"""

from fractions import Fraction
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._columns.durations import Duration
from .._columns.labelled import Coordinate, Dimensions
from .._columns.labels import Labels
from .._columns.options import Options, one_of
from .._columns.request import Names
from .._math.factor import MEANS, MOST_PREDICTORS, state_size
from .._states.metadata import Metadata
from .._states.table import StateTable

FORMAT = "fastols-state"
VERSION = 2

Header = dict[str, Any]
Members = dict[str, NDArray]

# The arrays that hold a state, in the order of `State`'s fields.
_QUANTITIES = ("n", "n_missing", "sum_w", "mean_x", "mean_x_low", "mean_y", "mean_y_low", "sxx", "slope", "rss")
_COUNTS = ("n", "n_missing")


class NewerVersionError(ValueError):
    pass


def put(members: Members, name: str, array: NDArray | None) -> str | None:
    """Add an array. What stands for it in the header is its member's name."""
    if array is None:
        return None
    member = f"{name}.json" if array.dtype == object else f"{name}.npy"
    members[member] = array
    return member


def get(members: Members, member: str | None) -> Any:
    return None if member is None else members[member]


def pack_labels(members: Members, name: str, labels: Labels) -> Header:
    parts = ("values", "missing", "categories")
    return {part: put(members, f"{name}_{part}", getattr(labels, part)) for part in parts} | {"zone": labels.zone}


def unpack_labels(members: Members, entry: Header) -> Labels:
    values, missing, categories = (get(members, entry[part]) for part in ("values", "missing", "categories"))
    return Labels(values, missing, entry["zone"], categories)


def _pack_dimensions(members: Members, dimensions: Dimensions) -> Header:
    coordinates = {
        name: {
            "dims": coordinate.dims,
            "values": put(members, f"coordinate{i}", coordinate.values),
            "attrs": coordinate.attrs,
            "zone": coordinate.zone,
            "levels": coordinate.levels,
        }
        for i, (name, coordinate) in enumerate(dimensions.coordinates.items())
    }
    return dimensions._asdict() | {"coordinates": coordinates}


def _unpack_dimensions(members: Members, entry: Header) -> Dimensions:
    coordinates = {
        name: Coordinate(
            tuple(coordinate["dims"]),
            members[coordinate["values"]],
            coordinate.get("attrs", {}),
            coordinate.get("zone"),
            tuple(coordinate.get("levels", ())),
        )
        for name, coordinate in entry["coordinates"].items()
    }
    return Dimensions(entry["axis"], tuple(entry["others"]), coordinates, entry.get("from_xarray", True))


def _places(predictors: int) -> dict[str, int | slice]:
    """Where in a state each array lies. With several predictors, those with a slice have a last axis of their own."""
    if not predictors:
        return {name: place for place, name in enumerate(_QUANTITIES)}
    y = MEANS + 2 * predictors
    places: list[int | slice] = [*range(MEANS), slice(MEANS, y, 2), slice(MEANS + 1, y, 2), y, y + 1]
    return dict(zip(_QUANTITIES, places)) | {"factor": slice(y + 2, None)}


def _pack_x(members: Members, name: str, units: str | None, metadata: Metadata, levels_name: str) -> Header:
    return {
        "name": name,
        "kind": metadata.x_kind,
        "zone": metadata.zone,
        "calendar": metadata.calendar,
        "levels": metadata.levels and pack_labels(members, levels_name, metadata.levels),
        "units": units,
    }


def _unpack_x(members: Members, x: Header) -> Metadata:
    return Metadata(
        x_kind=x["kind"] and one_of("x's kind", x["kind"], ("numbers", "dates", "durations", "levels")),
        zone=x["zone"],
        calendar=x.get("calendar"),
        levels=x["levels"] and unpack_labels(members, x["levels"]),
        epsilon=float(x.get("epsilon", 0.0)),
    )


def _unpack_states(members: Members, predictors: int) -> NDArray:
    _expect(predictors <= MOST_PREDICTORS, "too many predictors")
    states = np.empty((*members["n.npy"].shape, state_size(max(predictors, 1) + 1)))
    for name, place in _places(predictors).items():
        _expect(members[f"{name}.npy"].shape == states[..., place].shape, f"a misshapen {name}")
        states[..., place] = members[f"{name}.npy"]
    return states


def _pack_table(members: Members, table: StateTable) -> Header:
    metadata = table.metadata
    names = metadata.names
    for name, place in _places(len(metadata.predictors)).items():
        put(members, name, np.array(table.states[..., place], np.int64 if name in _COUNTS else np.float64))
    return {
        "x": _pack_x(members, names.x, names.x_units, metadata, "levels"),
        "predictors": [
            _pack_x(members, name, units, x, f"levels{j}") | {"epsilon": x.epsilon}
            for j, (name, units, x) in enumerate(zip(names.predictors, names.predictor_units, metadata.predictors))
        ],
        "y": {"name": names.y, "series": names.series, "units": names.y_units},
        "named": names.named,
        "keys": [
            {"name": name, **pack_labels(members, f"key{i}", labels)}
            for i, (name, labels) in enumerate(zip(names.keys, table.keys))
        ],
        "weighted": metadata.weighted,
        "axis": metadata.axis,
        "dimensions": names.dimensions and _pack_dimensions(members, names.dimensions),
        "library": names.library,
    }


def _unpack_table(members: Members, contents: Header) -> StateTable:
    predictors = contents.get("predictors", [])
    states = _unpack_states(members, len(predictors))
    x, y = contents["x"], contents["y"]
    keys = tuple(unpack_labels(members, entry) for entry in contents["keys"])
    names = Names(
        x=x["name"],
        y=y["name"],
        keys=tuple(entry["name"] for entry in contents["keys"]),
        series=y["series"] and tuple(y["series"]),
        library=contents["library"],
        dimensions=contents["dimensions"] and _unpack_dimensions(members, contents["dimensions"]),
        named=contents.get("named", (x["name"], y["name"]) != ("x", "y")),
        x_units=x.get("units"),
        y_units=y.get("units"),
        predictors=tuple(entry["name"] for entry in predictors),
        predictor_units=tuple(entry.get("units") for entry in predictors),
    )
    metadata = _unpack_x(members, x)._replace(
        axis=contents["axis"],
        weighted=contents["weighted"],
        key_families=tuple(labels.family() for labels in keys),
        series_shape=states.shape[bool(keys) : -1],
        names=names,
    )
    if predictors:
        metadata = metadata.with_predictors(_unpack_x(members, entry) for entry in predictors)
    return StateTable(states, keys, metadata)


def pack(options: Options, table: StateTable | None) -> tuple[Header, Members]:
    members: Members = {}
    per = options.per
    header = {
        "format": FORMAT,
        "version": VERSION,
        "intercept": options.intercept,
        "per": per and {"nanoseconds": str(per.nanoseconds), "text": per.text, "years": str(per.years)},
        "nan_policy": options.nan_policy,
        "contents": table and _pack_table(members, table),
    }
    return header, members


def unpack(header: Header, members: Members) -> tuple[Options, StateTable | None]:
    one_of("its format", header["format"], (FORMAT,))
    if header["version"] > VERSION:
        raise NewerVersionError(f"has format version {header['version']}, newer than {VERSION}: upgrade fastols")
    options = Options.checked(header["intercept"], None, header["nan_policy"])
    if per := header["per"]:
        options = options._replace(
            per=Duration(Fraction(per["nanoseconds"]), per["text"], Fraction(per.get("years", 0)))
        )
    return options, header["contents"] and _unpack_table(members, header["contents"])


def _expect(holds: Any, fault: str) -> None:
    if not holds:
        raise ValueError(f"it has {fault}")


def _check_labels(labels: Labels) -> None:
    values, missing, _, categories = labels
    known_type = values.dtype.kind in "biumMO" or values.dtype in (np.float32, np.float64)
    _expect(values.ndim == 1 and known_type, "keys or levels of an unknown type")
    _expect(missing is None or (missing.shape, missing.dtype) == (values.shape, bool), "a misshapen mask of keys")
    declared = categories is None or set(labels.present().tolist()) <= set(categories.tolist())
    _expect(declared, "keys that are not among their categories")


def check(table: StateTable) -> None:
    """Refuse what no accumulator could have written. Any program may write a file, and kernels trust its shapes."""
    states, keys, metadata = table
    series = metadata.names.series
    others = len(metadata.series_shape) - bool(series)
    for labels in filter(None, (*keys, metadata.levels, *(x.levels for x in metadata.predictors))):
        _check_labels(labels)
    _expect((states[..., :3] >= 0).all(), "a negative count or weight")
    _expect(all(labels.values.shape == states.shape[:-1][:1] for labels in keys), "more or fewer keys than states")
    _expect(not series or metadata.series_shape[-1:] == (len(series),), "more or fewer series than states")
    _expect(metadata.axis in range(others + 1) if others else metadata.axis is None, "an axis out of range")
