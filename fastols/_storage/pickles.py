"""What pickles hold: the versioned format, under a public class's name. Nothing that may move is named in one."""

from typing import TypeVar

from .._columns.options import Options
from .._states.model import CLASSICAL, Absorbed, Model
from .._states.table import StateTable
from . import format as saved_format
from .format import Header, Members

Class = TypeVar("Class", bound=type)
Pickled = tuple[Header, Members]


def public(cls: Class) -> Class:
    """Make pickles find a class as `fastols.Name`, wherever it is defined."""
    cls.__module__ = __name__.partition(".")[0]
    return cls


def unpack(pickled: Pickled) -> tuple[Options, StateTable | None]:
    try:
        return saved_format.unpack(*pickled)
    except saved_format.NewerVersionError as error:
        raise ValueError(f"this pickle {error}") from None


def pack_model(model: Model) -> Pickled:
    header, members = saved_format.pack(model.options, model.table)
    header["cov_type"] = model.cov_type
    header["covariances"] = saved_format.put(
        members, "covariances", model.covariances if model.covariances.size else None
    )
    header["overrides"] = {
        name: saved_format.put(members, f"override_{name}", values) for name, values in model.overrides.items()
    }
    header["absorbed"] = model.absorbed and {
        "name": model.absorbed.name,
        "keys": saved_format.pack_labels(members, "absorbed", model.absorbed.keys),
        "states": saved_format.put(members, "absorbed_states", model.absorbed.states),
        "bounds": saved_format.put(members, "absorbed_bounds", model.absorbed.bounds),
    }
    return header, members


def _unpack_absorbed(members: Members, entry: Header) -> Absorbed:
    keys = saved_format.unpack_labels(members, entry["keys"])
    return Absorbed(entry["name"], keys, saved_format.get(members, entry["states"]), members[entry["bounds"]])


def unpack_model(pickled: Pickled) -> Model:
    header, members = pickled
    options, table = unpack(pickled)
    assert table is not None
    covariances = members[header["covariances"]] if header["covariances"] else CLASSICAL
    overrides = {name: members[member] for name, member in header["overrides"].items()}
    absorbed = header["absorbed"] and _unpack_absorbed(members, header["absorbed"])
    return Model(table, options, covariances, header["cov_type"], overrides, absorbed)
