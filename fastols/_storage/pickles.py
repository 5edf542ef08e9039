"""What pickles hold: the versioned format, under a public class's name. Nothing that may move is named in one."""

from typing import TypeVar

from .._columns.options import Options
from .._states.model import CLASSICAL, Model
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
    return header, members


def unpack_model(pickled: Pickled) -> Model:
    header, members = pickled
    options, table = unpack(pickled)
    assert table is not None
    covariances = members[header["covariances"]] if header["covariances"] else CLASSICAL
    return Model(table, options, covariances, header["cov_type"])
