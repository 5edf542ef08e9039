"""Several predictors against exact arithmetic: one fit, groups, series and merges."""

from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import fastols
from fastols._reduce.several import driver

from ..hard_planes import KINDS, hard_plane, named, nist_plane
from ..reference import MANY_FITS
from ..reference_several import assert_exact_plane, exact_plane


@pytest.mark.parametrize("n", [40, 4101])
@pytest.mark.parametrize("kind", KINDS)
def test_one_fit(kind, n):
    xs, y = hard_plane(kind, n)
    assert_exact_plane(fastols.fit(named(xs), y), xs, y)


@pytest.mark.parametrize("kind", KINDS)
def test_uneven_weights(kind):
    xs, y = hard_plane(kind, 300)
    weights = np.random.default_rng(1).lognormal(0, 3, 300) * (np.arange(300) % 7 > 0)
    assert_exact_plane(fastols.fit(named(xs), y, weights=weights), xs, y, weights)


@pytest.mark.parametrize("kind", ["normal", "correlated", "scales", "epoch and harmonic", "gaps"])
def test_through_the_origin(kind):
    xs, y = hard_plane(kind, 300)
    xs = [*xs, np.ones(300)]
    fit = fastols.fit(named(xs), y, intercept=False)
    assert_exact_plane(fit, xs, y, intercept=False)
    assert fit.intercept == 0 and np.isnan(fit.intercept_stderr)


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize(("p", "n"), [(2, 3), (4, 200), (9, 2104), (32, 90)])
def test_a_matrix_of_any_width(p, n, order):
    rng = np.random.default_rng(p)
    x = np.asarray(rng.integers(-9, 10, (n, p)).cumsum(1) + 1e6, order=order)
    y = rng.integers(-99, 99, n) + x[:, 0]
    assert_exact_plane(fastols.fit(x, y), x.T, y)


@pytest.mark.parametrize(
    ("name", "digits"), [("Longley", 13), ("Pontius", 13), ("Wampler1", 9), ("Wampler5", 6), ("Filip", 7)]
)
def test_nist(reference_data, name, digits):
    xs, y = nist_plane(reference_data, name)
    found = fastols.fit(np.column_stack(xs), y).slope
    errors = [abs(Fraction(a) / b - 1) for a, b in zip(found, exact_plane(xs, y).slopes)]
    assert max(errors) < 10.0**-digits


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("chunk", [1, 3, 50])
def test_any_split_into_chunks(kind, chunk):
    xs, y = hard_plane(kind, 120)
    accumulator = fastols.Accumulator()
    for start in range(0, 120, chunk):
        accumulator.update(named(x[start : start + chunk] for x in xs), y[start : start + chunk])
    assert_exact_plane(accumulator.fit(), xs, y, tolerance=MANY_FITS)


@pytest.mark.parametrize("in_order", [True, False])
@pytest.mark.parametrize("kind", KINDS)
def test_short_and_long_groups(kind, in_order):
    sizes = [30, 1, 300, 12, 2, 256, 257, 25, 31, 64, 19]
    parts = [hard_plane(kind, size, seed) for seed, size in enumerate(sizes)]
    xs = [np.concatenate(columns) for columns in zip(*(xs for xs, _ in parts))]
    y = np.concatenate([y for _, y in parts])
    keys = np.repeat(np.arange(len(sizes))[::-1], sizes)
    rows = np.arange(len(y)) if in_order else np.random.default_rng(0).permutation(len(y))
    fits = fastols.fit(named(x[rows] for x in xs), y[rows], by=keys[rows])
    for fit, (own_xs, own_y) in zip(fits, parts[::-1]):
        assert_exact_plane(fit, own_xs, own_y, tolerance=MANY_FITS)


@pytest.mark.parametrize("layout", ["C", "F", "float32"])
@pytest.mark.parametrize("kind", ["normal", "offsets", "correlated", "tiny noise", "nanoseconds", "late dummy", "gaps"])
def test_series_that_share_their_predictors(kind, layout):
    xs, y = hard_plane(kind, 150)
    cube = y[:, None] + np.random.default_rng(2).normal(size=(150, 43)) * (np.arange(43) % 3 > 0)
    cube[7, 1] = cube[:, 41] = np.nan
    cube[:, 2] = 5
    cube = cube.astype("f4") if layout == "float32" else np.asarray(cube, order=layout)
    fits = fastols.fit(named(xs), cube, axis=0)
    for series in (0, 1, 2, 4, 41, 42):
        assert_exact_plane(fits[series], xs, cube[:, series], tolerance=MANY_FITS)


@pytest.mark.parametrize("axis", [0, 1, 2])
def test_series_with_their_own_predictors_weights_and_groups(axis):
    rng = np.random.default_rng(3)
    own, y = rng.normal(size=(2, 140, 2, 9))
    time, weights, keys = np.arange(140) + 10**18, rng.random(140), np.arange(140) % 2
    x = {"time": time, "own": np.moveaxis(own, 0, axis).copy()}
    fits = fastols.fit(x, np.moveaxis(y, 0, axis).copy(), axis=axis, weights=weights, by=keys)
    assert fits.slope.shape == (2, 2, 9, 2)
    for key, i, j in [(0, 0, 0), (1, 1, 8), (0, 1, 3)]:
        xs = [time[key::2], own[key::2, i, j]]
        assert_exact_plane(fits[key, i, j], xs, y[key::2, i, j], weights[key::2], tolerance=MANY_FITS)


def test_the_bits_do_not_depend_on_the_threads(eager_threads):
    n = 300_000
    xs, y = hard_plane("late dummy", n)
    rng = np.random.default_rng(0)
    calls = [{}, {"by": rng.integers(0, 15, n)}, {"by": rng.integers(0, 9000, n)}, {"by": np.arange(n) // 37}]
    for options in calls:
        one, many = (fastols.fit(named(xs), y, threads=threads, **options) for threads in (1, 5))
        assert np.array_equal(one.slope, many.slope, equal_nan=True) and np.array_equal(one.rss, many.rss, True)
    keys = calls[1]["by"]  # These are sorted in parts.
    fit = fastols.fit(named(xs), y, by=keys).group(7)
    assert_exact_plane(fit, [x[keys == 7] for x in xs], y[keys == 7], tolerance=MANY_FITS)


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("kind", KINDS)
def test_rows_that_are_summed_where_they_come(kind, weighted, monkeypatch):
    monkeypatch.setattr(driver, "CHUNK", 1)
    xs, y = hard_plane(kind, 2500)
    rng = np.random.default_rng(0)
    keys = np.minimum(rng.geometric(0.2, 2500), 60) * 2  # From one row to hundreds, with unused codes between.
    weights = rng.lognormal(0, 2, 2500) * (keys != 8) * (rng.random(2500) < 0.9) if weighted else None
    y = np.where(np.arange(2500) == (keys == 6).argmax(), np.inf, y)
    fits = fastols.fit(named(xs), y, by=keys, weights=weights)
    assert np.array_equal(fits.keys, np.unique(keys)) and fits.n_omitted == np.isnan([*xs, y]).any(0).sum()
    for key, fit in zip(fits.keys, fits):
        own = keys == key
        if fit.status != "collinear" or own.sum() > 12:
            rows = [x[own] for x in xs], y[own], None if weights is None else weights[own]
            assert_exact_plane(fit, *rows, tolerance=MANY_FITS)


def _collinear(name):
    a, b, c = np.random.default_rng(0).normal(size=(3, 500))
    return {
        "a sum": [a, b, a + b],
        "a sum with offsets": [a + 1e9, b + 1e9, (a + 1e9) + (b + 1e9)],
        "a difference with offsets": [a + 1e9, (a + 1e9) + b, b],
        "temperatures": [c, 20 + a, (20 + a) * 9 / 5 + 32],
        "temperatures in float32": [c, (20 + a).astype("f4"), ((20 + a) * 9 / 5 + 32).astype("f4")],
        "a complement": [a > 0, c, a <= 0],
        "a copy": [a, b, a],
    }[name], c + a * a


@pytest.mark.parametrize(
    "name",
    ["a sum", "a sum with offsets", "a difference with offsets", "temperatures", "temperatures in float32",
     "a complement", "a copy"],
)  # fmt: skip
def test_collinear_predictors(name):
    xs, y = _collinear(name)
    with pytest.raises(ValueError, match="'v2' is collinear"):
        fastols.fit(named(xs), y)
    assert set(fastols.fit(named(xs), y, by=np.arange(500) % 10).status) == {"collinear"}
    assert set(fastols.rolling(named(xs), y, 40, stats=["status"]).status[39:]) == {"collinear"}
    assert np.isnan(fastols.rolling(named(xs), y, 40).slope).all()


def test_exact_integers_are_not_collinear_for_their_offset():
    rng = np.random.default_rng(0)
    sent = 1_700_000_000_000_000_000 + 10**6 * np.arange(200)
    xs, y = [sent, sent + rng.integers(0, 100, 200)], rng.normal(size=200)
    assert_exact_plane(fastols.fit(named(xs), y), xs, y)


def test_each_group_has_its_own_status():
    (a, b, c), y = hard_plane("normal", 160)
    keys = np.arange(160) // 20
    b[keys == 1] = 0.1
    c[keys == 2] = (a - b)[keys == 2]
    y[63:80] = np.nan
    a[85] = np.inf
    a[keys == 5] *= 1e-170
    y[124:140] = np.nan
    fits = fastols.fit(named([a, b, c]), y, by=keys)
    statuses = ["ok", "constant_x", "collinear", "too_few_rows", "non_finite", "out_of_range", "ok", "ok"]
    assert list(fits.status) == statuses
    assert np.array_equal(np.isnan(fits.slope).all(1), fits.status != "ok")
    assert fits.df[6] == 0 and fits.rss[6] == 0 and np.isnan(fits.slope_stderr[6]).all()
    assert_exact_plane(fits[7], [x[140:] for x in (a, b, c)], y[140:], tolerance=MANY_FITS)


def test_a_single_fit_says_why_it_has_no_answer():
    a, b, y = np.random.default_rng(0).normal(size=(3, 9))
    with pytest.raises(ValueError, match="'ones' is constant.*intercept"):
        fastols.fit({"ones": np.ones(9), "a": a}, y)
    with pytest.raises(ValueError, match="at least 3 usable, found 2"):
        fastols.fit({"a": a[:2], "b": b[:2]}, y[:2])
    a[2], b[2], b[5] = np.nan, np.inf, -np.inf
    with pytest.raises(ValueError, match="row 5 has an infinite"):
        fastols.fit({"a": a, "b": b}, y)
    with pytest.raises(ValueError, match="row 2 has a missing"):
        fastols.fit({"b": b, "a": a}, y, nan_policy="raise")
    with pytest.raises(ValueError, match="row 8 has one"):
        fastols.fit({"y": y, "y2": y * y}, y, weights=[1] * 8 + [-1])
    assert np.isnan(fastols.fit({"a": a, "y2": y * y}, y, nan_policy="propagate").slope).all()


def test_counts_stand_for_repeated_rows():
    xs, y = hard_plane("normal", 30)
    counts = np.arange(30) % 4
    fit = fastols.fit(named(xs), y, counts=counts)
    repeated = fastols.fit(named(x.repeat(counts) for x in xs), y.repeat(counts))
    assert fit.n == repeated.n
    np.testing.assert_allclose(fit.slope_stderr, repeated.slope_stderr, rtol=1e-13)


@given(st.data())
def test_small_tables_with_ties(data):
    """Few distinct values make blocks that are constant or collinear in every way."""
    p, n = data.draw(st.integers(2, 5)), data.draw(st.integers(1, 30))
    rng = np.random.default_rng(data.draw(st.integers(0, 1 << 30)))
    xs = list(np.sort(rng.integers(0, 3, (p, n)), data.draw(st.sampled_from([0, 1]))) * 0.1)
    y = rng.integers(0, 4, n) * 0.7
    cut = data.draw(st.integers(0, n))
    accumulator = fastols.Accumulator()
    for part in (slice(cut), slice(cut, n)):
        accumulator.update(named(x[part] for x in xs), y[part], by=np.zeros(n, int)[part])
    assert_exact_plane(accumulator.fit()[0], xs, y, tolerance=MANY_FITS)
