"""What the numbers in states stand for, and whether two sets of states may merge."""

import contextlib
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np

from .._columns.labels import Labels, common_family, concatenate, rank
from .._columns.predictors import default_predictor_names
from .._columns.request import Names, default_key_names
from .._keys.levels import check_levels
from .kind import ONE_PREDICTOR, SeveralPredictors, StateKind


class Metadata(NamedTuple):
    """What the numbers in states stand for."""

    x_kind: str | None = "numbers"  # Or "dates", "durations", "levels"; None while no x has been seen.
    zone: str | None = None
    levels: Labels | None = None
    axis: int | None = None  # Where the fitted axis lay, if there were others.
    weighted: bool = False
    key_families: tuple[str | None, ...] = ()
    series_shape: tuple[int, ...] = ()
    names: Names = Names()
    state_kind: StateKind = ONE_PREDICTOR
    calendar: str | None = None  # For dates in one of cftime's calendars.
    predictors: tuple["Metadata", ...] = ()  # For several: what each means, as if it were the only one.
    epsilon: float = 0.0  # For one of those: the relative error that rounding may have left in its values.

    @property
    def each_x(self) -> tuple["Metadata", ...]:
        """What each predictor means, be there one or several."""
        return self.predictors or (self,)

    def with_predictors(self, predictors: Iterable["Metadata"]) -> "Metadata":
        """`x_kind` then says whether any of them holds dates, or else durations."""
        predictors = tuple(predictors)
        kinds = [x.x_kind for x in predictors]
        kind = next((kind for kind in ("dates", "durations", None) if kind in kinds), "numbers")
        return self._replace(x_kind=kind, state_kind=SeveralPredictors(len(predictors)), predictors=predictors)


@contextlib.contextmanager
def about_predictor(name: str) -> Iterator[None]:
    """Errors that speak of x say which of several it is."""
    try:
        yield
    except (ValueError, TypeError) as error:
        if type(error) not in (ValueError, TypeError):
            raise
        raise type(error)(f"the predictor {name!r}: {error}") from None


def _joined_levels(a: Labels | None, b: Labels | None) -> Labels | None:
    if a is None or b is None or a is b:
        return a or b
    ranks, levels = rank(concatenate([a, b]))
    if len(levels.values) > max(len(a.values), len(b.values)):
        check_levels(levels)
    if any(part.tolist() == [1, 0] for part in np.split(ranks, [len(a.values)])):
        raise ValueError("the two levels of x come in different orders: use booleans, or declare the same categories")
    return levels


def series_labels(metadata: Metadata) -> list[Any] | None:
    """The labels of the series, if they were a list of names or the columns of a frame."""
    names = metadata.names
    if names.series or not names.dimensions or names.dimensions.from_xarray or len(metadata.series_shape) != 1:
        return list(names.series) if names.series else None
    return list(names.dimensions.coordinates[names.dimensions.others[0]].values)


def series_names(metadata: Metadata) -> tuple[str, ...] | None:
    labels = series_labels(metadata)
    return None if labels is None else tuple(map(str, labels))


def _check_series(a: Metadata, b: Metadata) -> None:
    listed = a.names.series or b.names.series
    if a.series_shape != b.series_shape or (listed and series_names(a) != series_names(b)):
        found = [series_names(m) or m.series_shape for m in (a, b)]
        raise ValueError(f"cannot merge different series: {found[0]} and {found[1]}")
    if a.names.dimensions and b.names.dimensions and not a.names.dimensions.agrees_with(b.names.dimensions):
        raise ValueError(
            "cannot merge rows whose column labels, other dimensions or their coordinates differ: give every chunk "
            "the same ones, in the same order"
        )


def _joined_predictor_names(a: Names, b: Names) -> Names:
    """A matrix's columns have no names, so they pair with any by position."""
    unnamed = default_predictor_names(len(a.predictors))
    if a.predictors != b.predictors:
        if sorted(a.predictors) == sorted(b.predictors):
            raise ValueError(f"cannot merge predictors in different orders: {a.predictors} and {b.predictors}")
        if unnamed not in (a.predictors, b.predictors):
            raise ValueError(f"cannot merge a fit on the predictors {a.predictors} with one on {b.predictors}")
    units = tuple(map(_joined_units, a.predictor_units, b.predictor_units))
    named = b if a.predictors == unnamed else a
    return a._replace(x=named.x, predictors=named.predictors, predictor_units=units)


def _joined_units(a: str | None, b: str | None) -> str | None:
    if a and b and a != b:
        raise ValueError(f"cannot merge values in {a!r} with values in {b!r}: convert their units first")
    return a or b


def _joined_names(a: Names, b: Names) -> Names:
    """A label that only one side has is kept, so that later chunks are held to it."""
    if a.swaps(b):
        raise ValueError(f"cannot merge a fit of {a.y!r} on {a.x!r} with a fit of {b.y!r} on {b.x!r}")
    if a.keys != b.keys and sorted(a.keys) == sorted(b.keys):
        raise ValueError(f"cannot merge keys in different orders: {a.keys} and {b.keys}")
    if b.named and not a.named:
        a = a._replace(x=b.x, y=b.y, named=True)
    if b.dimensions and not a.dimensions and a.series == b.series:
        a = a._replace(dimensions=b.dimensions)
    if a.keys != b.keys and a.keys == default_key_names(len(a.keys)):
        a = a._replace(keys=b.keys)
    return a._replace(x_units=_joined_units(a.x_units, b.x_units), y_units=_joined_units(a.y_units, b.y_units))


def _joined_predictors(a: Metadata, b: Metadata) -> Metadata:
    names = _joined_predictor_names(a.names, b.names)
    predictors = []
    for name, own, other in zip(names.predictors, a.predictors, b.predictors):
        with about_predictor(name):
            predictors.append(joined(own, other))
    return a._replace(names=names).with_predictors(predictors)


def joined(a: Metadata, b: Metadata) -> Metadata:
    """The meaning of the merge of two states, if they are alike enough to have one."""
    if a is b:
        return a
    if a.state_kind != b.state_kind:
        raise ValueError(f"cannot merge a fit of {a.state_kind} with a fit of {b.state_kind}")
    if a.predictors:
        a = _joined_predictors(a, b)
    elif a.x_kind and b.x_kind and a.x_kind != b.x_kind:
        raise ValueError(f"cannot merge an x of {a.x_kind} with an x of {b.x_kind}")
    if a.x_kind and b.x_kind and (a.zone is None) != (b.zone is None):
        raise ValueError("cannot merge dates with a time zone and dates without one")
    if a.x_kind and b.x_kind and a.calendar != b.calendar:
        raise ValueError(
            f"cannot merge dates in the calendars {a.calendar or 'standard'} and {b.calendar or 'standard'}"
        )
    if len(a.key_families) != len(b.key_families):
        counts = [f"grouped by {len(m.key_families)} key column(s)" if m.key_families else "ungrouped" for m in (a, b)]
        raise ValueError(f"cannot merge rows that are {counts[0]} with rows that are {counts[1]}")
    _check_series(a, b)
    if b.x_kind and not a.x_kind and not a.predictors:  # A chunk without a usable row says less.
        a, b = b, a
    return a._replace(
        names=_joined_names(a.names, b.names),
        levels=_joined_levels(a.levels, b.levels),
        weighted=a.weighted or b.weighted,
        epsilon=max(a.epsilon, b.epsilon),
        key_families=tuple(map(common_family, a.key_families, b.key_families)),
    )
