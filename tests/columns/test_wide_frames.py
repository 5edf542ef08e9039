"""Many columns, which are read as one array, give what they give one by one."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import fastols
from fastols._columns import frame_arrays

NAMES = ["c3", "c0", "c2"]
CONTAINERS = [pd.DataFrame, pl.DataFrame, pa.table, lambda columns: pd.DataFrame(columns).convert_dtypes()]


def _columns():
    rng = np.random.default_rng(0)
    columns = {name: rng.normal(size=40) for name in ("x", "c0", "c1", "c2", "c3")}
    columns["c2"][5] = np.nan
    return columns | {"w": rng.integers(1, 4, 40), "key": np.arange(40) % 3, "t": np.arange(40) * 2.0}


@pytest.mark.parametrize("container", CONTAINERS)
@pytest.mark.parametrize(
    "call",
    [
        lambda data: fastols.fit("x", NAMES, data=data),
        lambda data: fastols.fit(None, NAMES, data=data, by="key", weights="w", cov_type="HC1"),
        lambda data: fastols.fit(["x", "c1"], NAMES, data=data, counts="w"),
        lambda data: fastols.rolling("x", NAMES, 9, data=data, by="key", stats=["slope_stderr"]),
        lambda data: fastols.ewm("x", NAMES, halflife=9, on="t", data=data, stats=["slope"]),
    ],
)
def test_a_long_list_of_names(container, call, monkeypatch):
    data = container(_columns())
    expected = call(data).to_dict()
    monkeypatch.setattr(frame_arrays, "_FEWEST_NAMES", 2)
    assert frame_arrays.named_array(data, NAMES).shape == (40, 3)
    found = call(data).to_dict()
    assert list(found) == list(expected)
    for name, values in expected.items():
        if np.asarray(values).dtype.kind == "f":
            np.testing.assert_allclose(found[name], values, 1e-9, 1e-12)
        else:
            np.testing.assert_array_equal(found[name], values)


@pytest.mark.parametrize("container", CONTAINERS)
def test_an_unknown_name_among_many(container, monkeypatch):
    monkeypatch.setattr(frame_arrays, "_FEWEST_NAMES", 2)
    with pytest.raises((KeyError, ValueError), match="c9"):
        fastols.fit("x", [*NAMES, "c9"], data=container(_columns()))


@pytest.mark.parametrize("offset", [0, 2**62, -(2**62)])
def test_nullable_integers_keep_their_digits(offset):
    columns = {"a": [offset + 1, None, offset + 5, offset + 7], "b": [0, 3, 6, None]}
    for frame in (pd.DataFrame(columns, dtype="Int64"), pl.DataFrame(columns)):
        assert fastols.fit([0, 1, 2, 3], frame, axis=0).slope == pytest.approx([2, 3], rel=1e-14)
