"""New rows for a fit that absorbs groups: each is read against its group's line, so its keys are `by` and `absorb`."""

from typing import Any

from .._columns.libraries import is_scalar, library_of
from .._columns.request import KeyColumns
from .._columns.resolving import key_arguments
from .._columns.stacking import as_floats
from .._states.model import Model
from .new_rows import new_rows

_ROLES = ("absorb",)


def _line_keys(model: Model, by: Any, absorb: Any, data: Any, by_name: bool) -> Any:
    """`by` and `absorb` as the one `by` of the groups' lines. With `by_name`, either defaults to the fit's column."""
    assert model.absorbed is not None
    names = model.table.metadata.names.keys
    if by is not None and not names:
        raise ValueError("this fit has no groups but the absorbed ones, so it takes no by=: pass absorb=")
    if by_name:
        by = KeyColumns(names) if by is None else by
        absorb = model.absorbed.name if absorb is None else absorb
        return KeyColumns([*key_arguments(by, data), *key_arguments(absorb, data)], _ROLES)
    if absorb is None:
        raise ValueError(
            f"this fit has an intercept for each {model.absorbed.name!r}: say which each row is in, with absorb="
        )
    if not names:
        return absorb if is_scalar(absorb) else KeyColumns(key_arguments(absorb, None), _ROLES)
    if by is None:
        raise ValueError("this fit has one slope per group: say which group each row is in, with by=")
    parts = [*by, absorb] if isinstance(by, tuple) and len(names) > 1 else [*key_arguments(by, None), absorb]
    columns = [part for part in parts if not is_scalar(part)]
    if not columns:
        return tuple(parts)
    return KeyColumns(([part] * len(columns[0]) if is_scalar(part) else part for part in parts), _ROLES)


def x_and_keys(model: Model, x: Any, y: Any, by: Any, absorb: Any, data: Any) -> tuple[Any, Any]:
    """The x and the `by` with which to read these rows against the model's lines, or its absorbed groups'."""
    if model.absorbed is None:
        if absorb is not None:
            raise ValueError("this fit absorbs no groups, so it takes no absorb=")
        return x, by
    labelled = any(library_of(value) == "xarray" and not is_scalar(value) for value in (x, y))
    names_a_coordinate = absorb is None or (isinstance(absorb, str) and absorb == model.absorbed.name)
    by_name = data is not None or (labelled and names_a_coordinate)
    if by is None and absorb is None and not by_name and is_scalar(x) and y is None:
        return x, None  # One x is read off every group's line.
    keys = _line_keys(model, by, absorb, data, by_name)
    if x is None:  # It counts the rows of each fit, and not those of each absorbed group.
        x = as_floats(new_rows(model, None, y, by, data).x)
    return x, keys
