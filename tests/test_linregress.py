import copy
import inspect
import pickle
import subprocess
import sys
import warnings

import numpy as np
import pandas as pd
import polars as pl
import pytest
import scipy
import scipy.stats
import xarray as xr
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from hypothesis.extra import numpy as hnp

from fastols import linregress
from fastols._reduce import plain
from tests import reference
from tests.hard_data import hard_rows

needs_scipy = pytest.mark.skipif(
    not scipy.__version__.startswith("1.17."), reason="other versions of SciPy treat the special cases differently"
)
ALTERNATIVES, POLICIES = ("two-sided", "less", "greater"), ("propagate", "omit", "raise")
X, Y = np.array([1.0, 2, 3, 5, 8]), np.array([2.0, 1, 5, 4, 9])


def six(result):
    return np.array([*result, result.intercept_stderr])


def outcome(function, *arguments, **options):
    """The six values or the error, and the warnings."""
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        try:
            values = six(function(*arguments, **options))
        except (ValueError, TypeError) as error:
            return error, None
    return values, {(w.category, str(w.message).split(";")[0].split(" in ")[0]) for w in caught}


def assert_like_scipy(*arguments, rtol=1e-7, **options):
    (ours, our_warnings), (theirs, their_warnings) = (
        outcome(function, *arguments, **options) for function in (linregress, scipy.stats.linregress)
    )
    if isinstance(theirs, Exception):
        assert isinstance(ours, ValueError if isinstance(theirs, ValueError) else TypeError), (ours, theirs)
        return
    assert not isinstance(ours, Exception), ours
    assert ours.shape == theirs.shape
    np.testing.assert_allclose(ours, theirs, rtol=rtol, atol=rtol)
    assert our_warnings == their_warnings


@st.composite
def calls(draw):
    shapes = draw(
        hnp.mutually_broadcastable_shapes(
            num_shapes=2, max_dims=3, min_side=draw(st.sampled_from([0, 1, 2, 3])), max_side=6
        )
    )
    full, rng = shapes.result_shape, np.random.default_rng(draw(st.integers(0, 999)))
    axes = (
        st.integers(-len(full) - 1, len(full))
        if draw(st.integers(0, 9)) == 0
        else st.integers(-1, max(len(full) - 1, 0))
    )
    axis = draw(axes | st.none() | hnp.valid_tuple_axes(len(full), min_size=1) if full else axes)
    arrays = []
    for shape in shapes.input_shapes:
        array = rng.normal(size=full if axis is None or draw(st.integers(0, 3)) else shape)
        array[rng.random(array.shape) < draw(st.sampled_from([0, 0, 0.1, 0.6]))] = np.nan
        array = (
            np.array(np.round(array * 2**20), order=draw(st.sampled_from("CF"))) / 2**20
        )  # Means of equal y stay exact.
        masked = draw(st.sampled_from([0, 0, 0.2])) if array.ndim else 0
        arrays.append(np.ma.array(array, mask=rng.random(array.shape) < masked) if masked else array)
    options = {"axis": axis, "nan_policy": draw(st.sampled_from(POLICIES)), "keepdims": draw(st.booleans())}
    return (*arrays, draw(st.sampled_from(ALTERNATIVES))), options


@needs_scipy
@settings(max_examples=1000)
@given(calls())
def test_agrees_with_scipy(call):
    arguments, options = call
    try:
        assert_like_scipy(*arguments, **options)
    except AttributeError:  # SciPy fails to keep the dimension of a fit of two rows.
        assume(not options["keepdims"])
        raise


@needs_scipy
@pytest.mark.parametrize("alternative", ALTERNATIVES)
@pytest.mark.parametrize("nan_policy", POLICIES)
@pytest.mark.parametrize(
    "x, y",
    [
        ([], []), ([1], [2]), (1, 2), ([1, 2], [3, 5]), ([1, 2], [5, 3]), ([1, 2], [3, 3]), ([1, 1], [3, 5]),
        ([1, 2, 3], [4, 4, 4]), ([1, 2, 3], 4), ([0.1] * 3, [1, 2, 4]), ([1, 2, 3], [1, 2, 1]), (X, Y), (X, -Y),
        ([1, 2, np.nan], [1, 3, 2]), ([1, 1, 1], [1, 3, np.nan]), ([1, 1, 2], [1, 3, np.nan]), ([np.nan], [1]),
        ([1, 2, np.inf], [1, 3, 2]), ([1, 2, 3], [1, 3, -np.inf]), ([1, 1, 1], [1, 3, np.inf]), ([np.inf], [1]),
        ([np.inf] * 3, [1, 3, 2]), ([1, 2, 4, np.inf], [1, 3, 2, np.nan]), ([1, 2, 3], [1, 2]),
        (np.c_[X, X], np.c_[Y, Y + np.inf]), (np.c_[X, 0 * X], np.c_[Y, Y]), (X[:, None], np.c_[Y, 0 * Y]),
        (np.ma.array(X, mask=X > 7), np.where(X > 7, np.nan, Y)), (np.ma.array(X, mask=X > 1), Y),
        (np.ma.array(np.where(X > 7, np.nan, X), mask=X > 7), Y), (np.ma.array(X.astype(int), mask=X > 7), Y),
    ],
)  # fmt: skip
def test_special_cases_agree_with_scipy(x, y, nan_policy, alternative):
    assert_like_scipy(x, y, alternative, nan_policy=nan_policy)


@pytest.mark.parametrize("dtype", ["?", "i1", "u2", "i8", "u8", "f2", "f4", ">f8", "g"])
def test_any_real_dtype(dtype):
    x, y = (X - 1).astype(dtype), (Y - 1).astype(dtype)
    expected = six(scipy.stats.linregress(x.astype(float), y.astype(float)))
    assert six(linregress(x, y)) == pytest.approx(expected, rel=1e-12)
    assert six(linregress(x[None], y[None], axis=1))[:, 0] == pytest.approx(expected, rel=1e-12)


@pytest.mark.parametrize("kind", [list, tuple, pl.Series, xr.DataArray, lambda v: pd.Series(v, v, "Float64")])
def test_columns_pair_by_position(kind):
    assert linregress(kind(X), kind(Y)) == linregress(X, Y)


@pytest.mark.parametrize("alternative", ALTERNATIVES)
def test_long_input_takes_the_same_values(alternative, monkeypatch):
    short = linregress(X, Y, alternative)
    monkeypatch.setattr(plain, "MOST_ROWS", -1)
    long = linregress(X, Y, alternative)
    assert six(long) == pytest.approx(six(short), rel=1e-15)
    assert {type(v) for result in (short, long) for v in result._asdict().values()} == {np.float64}


def test_keeps_the_digits_that_scipy_loses():
    x, y = hard_rows("nanoseconds", 300)
    truth, result = reference.exact(x, y), linregress(x, y)
    assert result.slope == pytest.approx(float(truth.slope), abs=1e-14 * truth.slope_scale)
    assert result.stderr == pytest.approx(reference.root(truth.rss / truth.sxx / 298), rel=1e-12)
    assert linregress(X, 2 * X)[2:] == (1, 0, 0)


def test_two_rows_keep_their_dimension():
    assert six(linregress([1, 2], [3, 5], keepdims=True)).tolist() == [[2], [1], [1], [0], [0], [0]]


def test_far_tails():
    x = np.arange(200.0)
    y = x + 10 * np.sin(x)
    p = linregress(x, y).pvalue
    assert p == pytest.approx(scipy.stats.linregress(x, y).pvalue, rel=1e-9, abs=0)
    assert (linregress(x, y, "greater").pvalue, linregress(x, y, "less").pvalue) == (p / 2, 1)


@pytest.mark.parametrize("x_power, y_power", [(600, 0), (-600, 0), (0, 600), (0, -600), (700, 700)])
def test_extreme_scales(x_power, y_power):
    slope_unit, y_unit = 2.0 ** (y_power - x_power), 2.0**y_power
    units, x, y = [slope_unit, y_unit, 1, 1, slope_unit, y_unit], X * 2.0**x_power, Y * y_unit
    assert six(linregress(x, y)) / units == pytest.approx(six(linregress(X, Y)))
    both = six(linregress(np.c_[[*X, 1], [*x, np.nan]], np.c_[[*Y, np.nan], [*y, 1e300]], nan_policy="omit"))
    assert both[:, 1] / units == pytest.approx(both[:, 0])


@pytest.mark.parametrize(
    "arguments, options, error, message",
    [
        ((X, Y, "both"), {}, ValueError, "`alternative` must be 'less', 'greater', or 'two-sided'."),
        ((X, Y), {"nan_policy": "drop"}, ValueError, "nan_policy must be one of"),
        ((X, Y * np.nan), {"nan_policy": "raise"}, ValueError, "The input contains nan values"),
        ((X * 0, Y), {}, ValueError, "Cannot calculate a linear regression if all x values are identical"),
        ((X, Y[1:]), {}, ValueError, "Array shapes are incompatible for broadcasting."),
        ((X, Y[1:]), {"axis": None}, ValueError, "same size"),
        ((X, Y), {"axis": 1}, np.exceptions.AxisError, "out of bounds"),
        ((X * 1j, Y), {}, TypeError, "real numbers"),
        ((list("ababa"), Y), {}, TypeError, "fastols.fit takes"),
        ((X.astype("M8[D]"), Y), {}, TypeError, "fastols.fit takes"),
    ],
)
def test_errors(arguments, options, error, message):
    with pytest.raises(error, match=message):
        linregress(*arguments, **options)


def test_warnings_point_at_the_caller():
    with pytest.warns(RuntimeWarning) as caught:
        linregress([1], [1]), linregress(X, Y + np.inf)
    assert [warning.filename for warning in caught] == [__file__] * 2


def test_result():
    result = linregress(X, Y)
    slope, intercept, rvalue, pvalue, stderr = result
    assert (slope, intercept, rvalue, pvalue, stderr, result.intercept_stderr) == tuple(result._asdict().values())
    for twin in (pickle.loads(pickle.dumps(result)), copy.deepcopy(result), result._replace(slope=slope)):
        assert (type(twin), twin._asdict()) == (type(result), result._asdict())
    theirs = scipy.stats.linregress(X, Y)
    assert repr(result) == repr(type(theirs)(*result, intercept_stderr=result.intercept_stderr))


@needs_scipy
def test_signature():
    ours, theirs = (inspect.signature(f).parameters.values() for f in (linregress, scipy.stats.linregress))
    assert [(p.name, p.kind, p.default) for p in ours] == [(p.name, p.kind, p.default) for p in theirs]


def test_scipy_stats_is_not_imported():
    code = "from fastols import linregress as f; import sys; f([1, 2, 4], [1, 3, 2]); f([[1], [2]], [[1], [3]])"
    subprocess.run([sys.executable, "-c", f"{code}; assert 'scipy.stats' not in sys.modules"], check=True)
