"""Columns that a source groups by beside `by`: `absorb`, `cluster`, and the levels of an ANOVA."""

from typing import Any

from .._columns.options import Options
from .._columns.request import KeyColumns, Request, Selection, default_key_names, with_table
from .._columns.resolving import key_arguments
from .._columns.values import Values
from .._reduce.rows import Rows, key_values, prepare
from .._states.table import StateTable


def one_key(role: str, argument: Any, request: Request) -> Any:
    """The one key column, or its name, that `argument` gives in any of the ways that `by` takes."""
    columns = key_arguments(argument, with_table(request).data)
    if len(columns) != 1:
        two_way = "is no two-way ANOVA" if role == "x" else "are no two-way effects or clusters"
        raise ValueError(
            f"{role} takes one column, found {len(columns)}: there {two_way}. "
            "For a group for each combination, join the columns into one"
        )
    return columns[0]


def with_extra_keys(request: Request, extra: dict[str, Any]) -> Request:
    """The request with further key columns after those of `by`. `extra` has each under its parameter's name."""
    by = key_arguments(request.by, with_table(request).data)
    return request._replace(by=KeyColumns([*by, *extra.values()], roles=extra))


def rows_and_keys(selection: Selection, roles: list[str], options: Options, threads: int) -> tuple[Rows, list[Values]]:
    """Rows in memory, yet to be grouped, and their key columns. x=None counts within the groups of `by` alone."""
    by = selection.keys[: -len(roles)]
    x = None if options.y_alone else selection.x
    counting_keys = by if selection.x is None else []
    rows = prepare(selection._replace(x=x, keys=counting_keys), threads, counted=options.counted)
    keys = key_values(by, rows.length)
    for role, column in zip(roles, selection.keys[len(by) :]):
        keys += key_values([column], rows.length, role)
    return rows, keys


def names_by_role(names: tuple[str, ...], roles: list[str]) -> tuple[str, ...]:
    """Keys that came without names were numbered. Name `by`'s as if they were alone, and the others by their roles."""
    numbered = default_key_names(len(names))
    defaults = (*default_key_names(len(names) - len(roles)), *roles)
    return tuple(default if name == number else name for name, number, default in zip(names, numbered, defaults))


def with_key_names(table: StateTable, names: tuple[str, ...]) -> StateTable:
    return table._replace(metadata=table.metadata._replace(names=table.metadata.names._replace(keys=names)))
