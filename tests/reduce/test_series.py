"""One fit per slice along an axis."""

import itertools

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx

import fastols
from fastols._columns.reading import CHUNK


def noise(*shape, seed=0):
    return np.random.default_rng(seed).normal(size=shape)


def assert_series(fit, x, y, axis, weights=1.0):
    """Against NumPy's masked sums. All three arrays broadcast."""
    x, y, weights = np.broadcast_arrays(*(np.ma.filled(np.ma.asarray(a, float), np.nan) for a in (x, y, weights)))
    used = ~np.isnan(x + y + weights)
    x, y, w = (np.where(used, a, 0) for a in (x, y, weights))
    with np.errstate(invalid="ignore"):
        dx, dy = (a - (w * a).sum(axis, keepdims=True) / w.sum(axis, keepdims=True) for a in (x, y))
        slope = np.where(used.sum(axis) > 1, (w * dx * dy).sum(axis) / (w * dx * dx).sum(axis), np.nan)
    assert np.shape(fit.slope) == slope.shape
    np.testing.assert_array_equal(fit.n, used.sum(axis))
    np.testing.assert_allclose(fit.slope, slope, rtol=1e-7, atol=1e-12)


@pytest.mark.parametrize("order", list(itertools.permutations(range(3))))
@pytest.mark.parametrize("axis", [0, 1, 2, -1])
def test_any_axis_in_any_memory_order(axis, order):
    x, y = noise(2, 9, 70, 16).transpose(0, *np.add(order, 1))
    shared = np.expand_dims(noise(y.shape[axis]), [d for d in range(3) if d != axis % 3])
    assert_series(fastols.fit(x, y, axis=axis), x, y, axis)
    assert_series(fastols.fit(shared.ravel(), y, axis=axis), shared, y, axis)
    assert_series(fastols.fit(x, shared.ravel(), axis=axis), x, shared, axis)


@given(st.data())
def test_any_broadcast_stride_dtype_and_gaps(data):
    shape = data.draw(st.lists(st.sampled_from([1, 2, 3, 8, 13]), min_size=2, max_size=4))
    axis = data.draw(st.integers(0, len(shape) - 1))
    shape[axis] = data.draw(st.sampled_from([0, 1, 5, 40, 70]))

    def array(seed):
        own = [n if d == axis or data.draw(st.booleans()) else 1 for d, n in enumerate(shape)]
        order, step = data.draw(st.permutations(range(len(own)))), data.draw(st.sampled_from([1, 1, 2, -1]))
        values = np.exp(noise(*[own[d] * abs(step) for d in order], seed=seed))
        values = values.astype(data.draw(st.sampled_from(["f8", "f4", ">f8"])))
        values = np.ma.masked_greater(values, 4) if data.draw(st.booleans()) else values
        return values[(slice(None, None, step),) * len(own)].transpose(np.argsort(order))

    x, y, weights = array(1), array(2), array(3) if data.draw(st.booleans()) else None
    assert_series(fastols.fit(x, y, weights=weights, axis=axis), x, y, axis, 1.0 if weights is None else weights)


@pytest.mark.parametrize("shape", [(200, 1100), (2 * CHUNK + 5, 9), (3, 2100), (2100, 3)])
@pytest.mark.parametrize("order", "CF")
def test_the_same_bits_on_any_threads(shape, order, eager_threads):
    x, y = noise(shape[0], 1, seed=1), np.array(noise(*shape), order=order)
    alone, shared = (fastols.fit(x, y, axis=0, threads=threads) for threads in (1, 5))
    assert_series(alone, x, y, 0)
    assert (alone.slope.tobytes(), alone.rss.tobytes()) == (shared.slope.tobytes(), shared.rss.tobytes())


@pytest.mark.parametrize("width", [3, 16])
def test_each_series_drops_its_own_rows(width):
    y = np.outer(np.arange(4.0), np.arange(width))
    y[1:, 0], y[:, 1], y[2, 2] = np.nan, np.nan, np.nan
    fit = fastols.fit(None, y, axis=0)
    assert (fit.n[:3].tolist(), fit.n_omitted) == ([1, 0, 3], 8)
    assert fit.status[:3].tolist() == ["too_few_rows", "too_few_rows", "ok"]
    assert fit.slope[2:] == approx(np.arange(2, width))


def test_errors_name_the_index():
    y = noise(3, 4, 5)
    y[1, 2, 3] = np.nan
    with pytest.raises(ValueError, match=r"row 2, at index \(1, 2, 3\)"):
        fastols.fit(None, y, axis=1, nan_policy="raise")


def test_dates_and_levels_along_an_axis():
    y, steps = noise(10, 6), np.arange(6)
    assert_series(fastols.fit(pd.date_range("2020", periods=6), y, axis=1, per="day"), steps, y, 1)
    assert_series(fastols.fit(list("ababab"), y, axis=1), steps % 2, y, 1)


def test_a_dataframe_of_series():
    y = noise(20, 3)
    assert_series(fastols.fit(None, pd.DataFrame(y), axis=0), np.arange(20)[:, None], y, 0)


@pytest.mark.parametrize("convert", [pd.DataFrame, pl.DataFrame, pa.table])
def test_long_integers_beside_floats_in_a_frame(convert):
    x = convert({"a": [1.0, 2.0, 4.0], "b": [2**60 + 1, 2**60 + 2, 2**60 + 4]})
    assert fastols.fit(x, [2, 4, 8], axis=0).slope == approx([2, 2])


def test_one_dimension_gives_one_fit():
    assert fastols.fit([1, 2, 3], [2, 4, 6], axis=0).slope == fastols.fit([1, 2, 3], [2, 4, 6], axis=-1).slope == 2


@pytest.mark.parametrize("others", [(3,), (2, 2), (4, 5), (0,)])
@pytest.mark.parametrize("axis", [0, -1])
def test_groups_along_an_axis(others, axis):
    y, x, month = np.moveaxis(noise(60, *others), 0, axis), noise(60, seed=1), np.arange(60) % 12
    fit = fastols.fit(x, y, axis=axis, by=month)
    assert fit.slope.shape == (12, *others)
    for key in (0, 7):
        alone = fastols.fit(x[month == key], y.compress(month == key, axis), axis=axis)
        assert fit.group(key).slope == approx(alone.slope)
        assert fit.residuals(x, y, by=month).compress(month == key, axis) == approx(
            alone.residuals(x[month == key], y.compress(month == key, axis))
        )


def test_no_series_and_no_rows():
    assert fastols.fit(None, np.zeros((5, 0, 2)), axis=0).predict([1, 2, 3]).shape == (3, 0, 2)
    assert fastols.fit(None, np.zeros((0, 9)), axis=0).status.tolist() == ["too_few_rows"] * 9
    assert fastols.fit(None, np.zeros((0, 9)), axis=0, by=[]).slope.shape == (0, 9)


@pytest.mark.parametrize(
    "x, axis, message",
    [
        (np.ones(3), 0, "x has 3 rows"),
        (np.ones(1), 0, "x has 1 rows"),
        (np.ones((4, 2)), 0, r"x has shape \(4, 2\)"),
        (np.ones(4), 2, "out of range"),
        (np.ones(4), 0.0, "integer"),
        (np.ones(4), None, "axis=0"),
    ],
)
def test_shapes_that_do_not_match(x, axis, message):
    with pytest.raises(ValueError, match=message):
        fastols.fit(x, np.ones((4, 3)), axis=axis)
