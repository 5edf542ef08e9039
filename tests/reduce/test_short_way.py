"""Small calls skip the general way. They must give just what it gives."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import fastols
from fastols._reduce import plain
from tests.hard_data import hard_rows

TABLES = {
    "dict": dict,
    "lists": lambda columns: {name: values.tolist() for name, values in columns.items()},
    "pandas": pd.DataFrame,
    "Polars": pl.DataFrame,
    "Arrow": pa.table,
}


def everything(fit, x, y):
    bands = [*fit.interval(x), *fit.interval(x, "prediction", 0.9)]
    rows = [fit.predict(x), fit.residuals(x, y), *bands, fit.predict(2.5), fit.interval(2.5)]
    return [fit.to_dict(), fit.summary(), type(fit.to_frame()), fit.n_omitted, rows, [type(row) for row in rows]]


@pytest.mark.parametrize("table", TABLES)
@pytest.mark.parametrize("kind", ["normal", "long integers", "float32"])
@pytest.mark.parametrize("named", [True, False])
def test_the_same_as_the_general_way(table, kind, named, monkeypatch):
    x, y = hard_rows(kind, 2100)
    data = TABLES[table]({"price": x, "units": y})
    arguments = ("price", "units") if named else (data["price"], data["units"])
    short = fastols.fit(*arguments, data=data if named else None)
    assert "_plain" in vars(short)
    found = everything(short, x, y)
    monkeypatch.setattr(plain, "MOST_ROWS", -1)
    np.testing.assert_equal(found, everything(fastols.fit(*arguments, data=data if named else None), x, y))


def test_what_the_short_way_must_leave_alone():
    x = pd.Series([1.0, 2, 4])
    with pytest.raises(ValueError, match="indexes"):
        fastols.fit("x", "y", data={"x": x, "y": x[::-1]})
    assert fastols.fit(pl.Series([2**60, None, 2**60 + 1]), pl.Series([1, 2, 3])).slope == 2
    assert fastols.fit([-1, 2**63 + 1, 2**63 + 2], [0, 0, 0]).slope == 0
    assert fastols.fit(x, x).predict(np.zeros(0)).shape == (0,)
