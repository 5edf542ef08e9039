"""The columns of new rows in a fit's terms: x of its kind, y for its series, and keys among its groups."""

import functools
import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._columns.calendars import parse_in_calendar
from .._columns.column import Column, array_column
from .._columns.convert import as_column, as_keys, as_values
from .._columns.labels import Labels, objects
from .._columns.libraries import library_of
from .._columns.pairing import rank_of
from .._columns.request import Selection
from .._columns.scalars import is_null, parsed_date
from .._columns.stacking import stacked
from .._columns.tables import column_at, is_frame, known_names
from .._keys.grouping import Grouping, group
from .._keys.lookup import positions_among
from .._reduce.rows import key_values, numbers, predictor
from .._states.metadata import Metadata, about_predictor, series_names


def _are_utc(column: Any) -> bool:
    """NumPy's dates have no zone. They are how a zoned fit hands back its keys and crossings: in UTC."""
    if isinstance(column, list | tuple):
        return all(isinstance(item, np.datetime64) or is_null(item) for item in column)
    return library_of(column) in ("numpy", "xarray") and column.dtype.kind == "M"


def parsed_dates(x: Any, calendar: str | None, threads: int) -> Any:
    """Text, in any container, as the dates that it spells. Each distinct text is parsed once."""
    parse = parsed_date if calendar is None else functools.partial(parse_in_calendar, calendar=calendar)
    if isinstance(x, list | tuple) and rank_of(x) == 1:
        return [parse(item) if isinstance(item, str) else item for item in x]
    values = as_values(x)
    column = as_column(values)
    if column is not None or len(values.shape) != 1:
        return column or x
    grouping = group([values], threads)
    used = grouping.occurring()
    (texts,) = grouping.labels(used)
    dates = np.full(grouping.slots, None)
    dates[used] = objects([parse(text) if isinstance(text, str) else text for text in texts.public()])
    return dates[grouping.codes()].tolist()


def _new_x(x: Any, metadata: Metadata, threads: int) -> Column:
    """x as a column, if it is of the fit's kind. For two levels, their codes will do."""
    if isinstance(x, list) and x and all(map(is_null, x)):  # These could stand for any kind.
        return array_column(np.full(len(x), np.nan))
    given = parsed_dates(x, metadata.calendar, threads) if metadata.x_kind == "dates" else x
    if metadata.x_kind in ("numbers", "durations"):
        given = as_column(as_values(x))
        if given is None:
            raise TypeError(f"this fit's x holds {metadata.x_kind}, but the new x holds text or categories")
    column, found = predictor(given, threads, metadata.levels)
    if not math.prod(column.shape) or not found.x_kind or not metadata.x_kind:
        return column
    kind = "numbers" if column.dtype == bool and not metadata.levels else found.x_kind
    if kind != metadata.x_kind and (kind, metadata.x_kind) != ("numbers", "levels"):
        raise TypeError(f"this fit's x holds {metadata.x_kind}, but the new x holds {kind}")
    if bool(found.zone) != bool(metadata.zone) and not (metadata.zone and _are_utc(x)):
        fix = f'give the new x its zone, as in x.tz_localize({metadata.zone!r}) or "2024-01-31T12:00Z"'
        raise ValueError(
            f"cannot mix dates with a time zone and dates without one: {fix if metadata.zone else 'the fit has none'}"
        )
    if found.calendar != metadata.calendar:
        own, new = metadata.calendar or "standard", found.calendar or "standard"
        raise ValueError(f"this fit's dates are in the {own} calendar, but the new x is in the {new} one")
    return column


def new_xs(selection: Selection, metadata: Metadata, threads: int) -> tuple[Column, ...]:
    if not metadata.predictors:
        return (_new_x(selection.x, metadata, threads),)
    columns = []
    for name, x, meaning in zip(metadata.names.predictors, selection.xs, metadata.predictors):
        with about_predictor(name):
            columns.append(_new_x(x, meaning, threads))
    return tuple(columns)


def new_ys(selection: Selection, metadata: Metadata) -> list[Column]:
    """A list of names and a frame of the same columns may stand for each other."""
    given = selection.ys
    names = selection.names.series
    if given[0] is None:
        return []
    if metadata.names.series and is_frame(given[0]):
        names = tuple(map(str, known_names(given[0])))
        given = [column_at(given[0], i) for i in range(len(names))]
    if (names or metadata.names.series) and names != series_names(metadata):
        raise ValueError(f"y must name this fit's series, {series_names(metadata)}; found {names}")
    ys = [numbers(column, "y") for column in given]
    return [stacked(ys)] if names and not metadata.names.series else ys


def new_grouping(selection: Selection, threads: int) -> Grouping | None:
    if not selection.keys:
        return None
    keys = [as_keys(selection.keys[0])]
    shape = keys[0].shape
    if len(shape) != 1:
        raise ValueError(f"{selection.key_roles[0]} must have one key for each row, found shape {shape}")
    for role, column in zip(selection.key_roles[1:], selection.keys[1:]):
        keys += key_values([column], shape[0], role)
    return group(keys, threads)


def group_positions(grouping: Grouping, columns: list[Any], keys: tuple[Labels, ...]) -> NDArray:
    """Each row's position among `keys`, or -1. `grouping` is that of `columns`."""
    used = grouping.occurring()
    found = list(grouping.labels(used))
    for i, (column, known) in enumerate(zip(columns, keys)):
        if known.zone and _are_utc(column):
            found[i] = found[i]._replace(zone=known.zone)
    of_code = np.full(grouping.slots, -1)
    of_code[used] = positions_among(tuple(found), keys, grouping.threads)
    return grouping.codes(of_code)
