"""What a call asks for: a `Request` as the user gave it, and the `Selection` that `selecting` makes of it."""

from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

from .._wording import option
from .labelled import Dimensions
from .libraries import library_of
from .pairing import AxisLabels
from .predictors import Predictors
from .tables import is_table


class Request(NamedTuple):
    """The arguments that say which rows to fit, as the user gave them."""

    x: Any
    y: Any
    data: Any = None
    by: Any = None
    axis: Any = None
    weights: Any = None
    on: Any = None
    weights_role: str = "weights"  # Their parameter's name, for messages.

    def with_counts(self, counts: Any) -> "Request":
        """Counts travel as a request's weights, with `Options.counted` set."""
        if counts is None:
            return self
        if self.weights is not None:
            raise ValueError(
                f"give {option('weights')} for precisions or {option('counts')} for repeated rows, not both"
            )
        return self._replace(weights=counts, weights_role="counts")


class Names(NamedTuple):
    """What results need in order to answer in the caller's terms."""

    x: str = "x"
    y: str = "y"
    keys: tuple[str, ...] = ()
    series: tuple[str, ...] | None = None  # For a list of names as y.
    library: str | None = None
    dimensions: Dimensions | None = None  # For xarray input, and for the columns of a frame.
    named: bool = False  # Whether x and y came with their names.
    x_units: str | None = None  # From xarray's attributes.
    y_units: str | None = None
    predictors: tuple[str, ...] = ()  # For several. `x` is then their sum, as a formula has it.
    predictor_units: tuple[str | None, ...] = ()

    @property
    def xarray_dimensions(self) -> Dimensions | None:
        """The dimensions, if results are to be DataArrays."""
        return self.dimensions if self.dimensions and self.dimensions.from_xarray else None

    @property
    def x_roles(self) -> list[str]:
        """The words for each predictor's column in messages."""
        return [f"x {name!r}" for name in self.predictors] or ["x"]

    def swaps(self, other: "Names") -> bool:
        """Whether one's x is the other's y, and the reverse."""
        return self.named and other.named and self.x != self.y and (self.x, self.y) == (other.y, other.x)


class Selection(NamedTuple):
    """A request's columns, each still in the user's own kind of array."""

    x: Any  # Several are `Predictors`.
    ys: list[Any]
    keys: list[Any]
    axis: int | None
    weights: Any
    on: Any
    names: Names
    labels: AxisLabels = {}
    key_roles: tuple[str, ...] = ()  # For messages: the parameter that each key column came in, such as "by".

    @property
    def xs(self) -> tuple[Any, ...]:
        return self.x.columns if isinstance(self.x, Predictors) else (self.x,)


class KeyColumns(list):
    """A `by` that is known to list key columns, or their names, and not to be one column of keys.

    Its last columns may have come in other parameters, such as "absorb". Those are its `roles`.
    """

    def __init__(self, columns: Iterable[Any] = (), roles: Iterable[str] = ()) -> None:
        super().__init__(columns)
        self.roles = tuple(roles)


def listed(names: Any) -> list[Any]:
    """`by` or `y` as a list of its names or columns."""
    return [] if names is None else list(names) if isinstance(names, list | tuple) else [names]


def listed_predictors(x: Any) -> list[Any]:
    """x as a list of its names or columns."""
    return list(x.values()) if isinstance(x, Mapping) else listed(x)


def column_names(request: Request) -> list[str]:
    """The distinct columns that a request uses, for sources that can only be read by name."""
    used = [*listed_predictors(request.x), *listed(request.y), *listed(request.by), *listed(request.weights)]
    if not all(isinstance(name, str) for name in used):
        raise TypeError("with this kind of data, x, y, by, weights and the like must be column names")
    return list(dict.fromkeys(used))


def default_key_names(count: int) -> tuple[str, ...]:
    return ("key",) if count == 1 else tuple(f"key_{i}" for i in range(count))


def with_table(request: Request) -> Request:
    """An xarray object as y is a table too: its coordinates can be named, and a Dataset's variables are its series."""
    if library_of(request.y) != "xarray" or not is_table(request.y):
        return request
    if not hasattr(type(request.y), "data_vars"):
        return request if request.data is not None else request._replace(data=request.y)
    if request.data is not None or not request.y.data_vars:
        raise ValueError("a Dataset as y needs at least one variable, and takes the place of data=")
    return request._replace(data=request.y, y=list(request.y.data_vars))


def columns_of(selection: Selection) -> list[Any]:
    return [*selection.xs, selection.weights, selection.on, *selection.ys, *selection.keys]


def with_columns(selection: Selection, columns: list[Any]) -> Selection:
    predictors = len(selection.xs)
    x = Predictors(tuple(columns[:predictors])) if isinstance(selection.x, Predictors) else columns[0]
    weights, on, *rest = columns[predictors:]
    count = len(selection.ys)
    return selection._replace(x=x, weights=weights, on=on, ys=rest[:count], keys=rest[count:])
