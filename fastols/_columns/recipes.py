"""Objects that users pass for a column, but that only say how to make one, or hold several."""

import sys
from typing import Any

from .libraries import library_of


def _periods_of(grouper: Any) -> str:
    """The code for the keys that a pandas Grouper of times stands for."""
    if grouper.key is not None:
        dates = f"df[{grouper.key!r}].dt"
    else:
        dates = "df.index" if grouper.level is None else f"df.index.get_level_values({grouper.level!r})"
    pandas = sys.modules["pandas"]
    if isinstance(grouper.freq, pandas.offsets.Tick | pandas.offsets.Day):
        return f"{dates}.floor({grouper.freq.freqstr!r})"
    period = pandas.tseries.frequencies.get_period_alias(grouper.freq.freqstr)
    return f"{dates}.to_period({period!r})" if period else "df.groupby(grouper).ngroup()"


def refuse_recipe(argument: Any) -> None:
    """Raise an error that says what to pass instead, if the argument is such an object."""
    library = library_of(argument)
    kind = type(argument).__name__
    if library == "pandas" and kind == "TimeGrouper":
        raise TypeError(f"by takes keys, not a pd.Grouper: pass each row's period, as in by={_periods_of(argument)}")
    if library == "pandas" and kind.endswith(("Grouper", "GroupBy")):
        raise TypeError(f"expected a column, found a pandas {kind}: pass the name of the key, or its values, as by=")
    if library == "polars" and kind == "Expr":
        raise TypeError(
            "expected a column or its name, found a Polars expression: add it with with_columns, and name it"
        )
    if kind in ("LazyFrame", "DuckDBPyRelation") or (library, kind) == ("xarray", "Dataset"):
        raise TypeError(f"expected a column or its name, found a {kind}: pass it as data=, and name its columns")
