import functools
import itertools
import tracemalloc
from fractions import Fraction

import numpy as np
import pytest
import statsmodels.api as sm
from hypothesis import given, settings
from hypothesis import strategies as st

import fastols
from fastols import _fit
from fastols._columns.request import Request
from fastols._sources.source import InMemory, Source
from tests import reference
from tests.hard_data import hard_rows

TYPES = [("HC0", None), ("HC1", None), ("HC2", None), ("HC3", None), ("HAC", 0), ("HAC", 1), ("HAC", 7), ("HAC", 90)]
every_type = pytest.mark.parametrize("cov_type, lags", [*TYPES, ("AR1", None)])


def uneven_rows(n, seed=0):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=n)
    return (x, 1 + x + np.convolve(rng.normal(size=n + 1), [1, 0.6], "valid") * (1 + abs(x)), rng.uniform(0.5, 2, n))


def errors(fit):
    return np.array([fit.slope_stderr, fit.intercept_stderr, fit.slope_pvalue, fit.df])


@pytest.mark.parametrize("cov_type, lags", TYPES)
@pytest.mark.parametrize("n, intercept, weighted", [(60, True, False), (60, False, True), (140_001, True, True)])
def test_agrees_with_statsmodels(cov_type, lags, n, intercept, weighted):
    x, y, w = uneven_rows(n)
    y[3::11], w[5::13] = np.nan, 0 if weighted else 1
    kept = np.isfinite(y) & (w > 0)
    design = sm.add_constant(x[kept]) if intercept else x[kept, None]
    model = sm.WLS(y[kept], design, w[kept] if weighted else 1.0)
    theirs = model.fit(cov_type=cov_type, use_t=True, cov_kwds=None if lags is None else {"maxlags": lags})
    ours = fastols.fit(x, y, weights=w if weighted else None, intercept=intercept, cov_type=cov_type, lags=lags)
    assert ours.slope_stderr == pytest.approx(theirs.bse[-1], rel=1e-11)
    assert ours.slope_pvalue == pytest.approx(theirs.pvalues[-1], rel=1e-8)
    assert ours.f == pytest.approx(theirs.tvalues[-1] ** 2, rel=1e-10)
    assert ours.conf_int().slope == pytest.approx(theirs.conf_int()[-1], rel=1e-10)
    assert not intercept or ours.intercept_stderr == pytest.approx(theirs.bse[0], rel=1e-11)
    assert np.transpose(ours.interval(x[kept][:5])) == pytest.approx(theirs.get_prediction(design[:5]).conf_int())


@every_type
@pytest.mark.parametrize("n", [400, 300_000])
def test_groups_and_series_match_single_fits(cov_type, lags, n):
    x, y, w = uneven_rows(n)
    keys, options = (np.random.default_rng(1).choice(3, n, p=[0.8, 0.15, 0.05]), {"cov_type": cov_type, "lags": lags})
    cube = np.stack([y, y[::-1], np.where(x > 1, np.nan, y)], 1)
    grouped, series = (fastols.fit(x, y, by=keys, weights=w, **options), fastols.fit(x, cube, axis=0, **options))
    both = fastols.fit(x, cube, axis=0, by=keys, **options)
    named = fastols.fit("x", ["a", "b"], data={"x": x, "a": y, "b": cube[:, 2]}, by=keys, **options)
    for i in range(3):
        rows = keys == i
        assert errors(grouped[i]) == pytest.approx(errors(fastols.fit(x[rows], y[rows], weights=w[rows], **options)))
        assert errors(series[i]) == pytest.approx(errors(fastols.fit(x, cube[:, i], **options)))
        assert errors(both[i, 2]) == pytest.approx(errors(fastols.fit(x[rows], cube[rows, 2], **options)))
        assert errors(named[i, 1]) == pytest.approx(errors(both[i, 2]))


def exact_slope_stderr(x, y, cov_type, lags):
    truth = reference.exact(x, y)
    dx = [Fraction(value) - truth.centre_x for value in x.tolist()]
    e = [Fraction(b) - truth.predict(a) for a, b in zip(x.tolist(), y.tolist())]
    free = [1 - Fraction(1, truth.n) - d * d / truth.sxx for d in dx]
    power = {"HC2": 1, "HC3": 2}.get(cov_type, 0)
    meat = sum((d * r) ** 2 / f**power for d, r, f in zip(dx, e, free))
    for lag in range(1, (lags or 0) + 1):
        products = (dx[t] * e[t] * dx[t - lag] * e[t - lag] for t in range(lag, truth.n))
        meat += 2 * (1 - Fraction(lag, lags + 1)) * sum(products)
    return reference.root(meat / truth.sxx**2 * (Fraction(truth.n, truth.n - 2) if cov_type == "HC1" else 1))


@pytest.mark.parametrize("cov_type, lags", TYPES)
def test_agrees_with_exact_arithmetic_under_large_offsets(cov_type, lags):
    x, y, _ = uneven_rows(40)
    x, y = (x * 1000).astype(np.int64) + 2**60, y + 1e12
    found = fastols.fit(x, y, cov_type=cov_type, lags=lags).slope_stderr
    assert found == pytest.approx(exact_slope_stderr(x, y, cov_type, lags), rel=1e-13, abs=0)


class Chunks(Source):
    """Rows that are only ever seen a chunk at a time, as those of files are."""

    def __init__(self, request, cuts):
        self.request, self.cuts = request, [0, *sorted(cuts), len(request.x)]

    def reduce(self, options, threads):
        return InMemory(self.request).reduce(options, threads)

    def fold(self, task, join, threads):
        columns = {name: getattr(self.request, name) for name in ("x", "y", "by", "weights")}
        chunks = [{k: v if v is None else v[a:b] for k, v in columns.items()} for a, b in itertools.pairwise(self.cuts)]
        return functools.reduce(join, [task(Request(**chunk), (), threads) for chunk in chunks])


@settings(max_examples=250)
@given(
    st.sampled_from([*TYPES, ("HAC", 2), ("HAC", 3), ("AR1", None)]),
    st.sampled_from(["shuffled", "sorted", "together", "two runs each"]),
    st.sampled_from([1, 3, 12]),
    st.none() | st.lists(st.integers(0, 300), max_size=6),
)
def test_every_walk_matches_single_fits(choice, order, count, cuts):
    (x, y, w), options = uneven_rows(300), dict(zip(("cov_type", "lags"), choice))
    y[3::11], w[5::13], rng = np.nan, 0, np.random.default_rng(2)
    keys = rng.integers(0, count, 300)
    keys = {
        "shuffled": keys,
        "sorted": np.sort(keys),
        "together": rng.permutation(count)[np.sort(keys)],
        "two runs each": np.sort(keys.reshape(2, -1)).ravel(),
    }[order]
    with pytest.MonkeyPatch.context() as patch:
        if cuts is not None:
            patch.setattr(_fit, "open_source", lambda request, _: Chunks(request, cuts))
        grouped, pooled = (fastols.fit(x, y, by=by, weights=w, **options) for by in (3 * keys, None))
    assert errors(pooled) == pytest.approx(errors(fastols.fit(x, y, weights=w, **options)), rel=1e-10)
    for key in range(count):
        alone = fastols.fit(x[keys == key], y[keys == key], weights=w[keys == key], **options)
        assert errors(grouped[key]) == pytest.approx(errors(alone), rel=1e-10, nan_ok=True)


@pytest.mark.parametrize("by", [None, np.zeros(0, int)])
def test_no_fits(by):
    assert not fastols.fit(np.zeros(0), np.zeros((0, 0)), axis=0, by=by, cov_type="AR1").slope_stderr.size
    assert not fastols.fit([], [], by=[], cov_type="HC1").slope_stderr.size


def test_many_lags_and_many_groups_take_little_memory():
    x, y, _ = uneven_rows(110_000)
    keys = np.maximum(np.arange(len(x)) - 70_000, 0) // 4  # One long group, and 10,000 short ones.
    alone = fastols.fit(x[keys == 0], y[keys == 0], cov_type="HAC", lags=1000)
    fastols.fit(x[:9], y[:9], by=keys[:9], cov_type="HAC", lags=1)  # Compiling takes memory too.
    tracemalloc.start()
    grouped = fastols.fit(x, y, by=keys, cov_type="HAC", lags=1000)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 30e6
    assert errors(grouped[0]) == pytest.approx(errors(alone))


@every_type
def test_offsets_and_scales_cost_no_digits(cov_type, lags):
    x, y = hard_rows("nanoseconds", 500)
    y, options = np.round(y * 1024) / 1024, {"cov_type": cov_type, "lags": lags}
    near = fastols.fit(x - x[0], y, **options).slope_stderr
    assert fastols.fit(x, y + 2.0**40, **options).slope_stderr == pytest.approx(near, rel=1e-12)
    scaled = fastols.fit((x - x[0]) * 2.0**-330, y * 2.0**330, **options)
    assert scaled.slope_stderr == pytest.approx(near * 2.0**660, rel=1e-12)


@every_type
def test_threads_change_no_bits(cov_type, lags, eager_threads):
    x, y, _ = uneven_rows(300_000)
    for by in (None, np.arange(len(x)) % 7, np.arange(len(x)) // 70_000):
        found = [errors(fastols.fit(x, y, by=by, cov_type=cov_type, lags=lags, threads=t)) for t in (1, 5)]
        np.testing.assert_array_equal(*found)


@every_type
def test_fits_without_a_full_answer(cov_type, lags):
    x, y = [1, 2, 3, 4, 1, 2, 5, 5, 5, 9], [7, 7, 7, 7, 1, 2, 1, 2, 3, 1]
    fit = fastols.fit(x, y, by=list("aaaabbcccd"), cov_type=cov_type, lags=lags)
    np.testing.assert_array_equal(fit.slope_stderr, [0, np.nan, np.nan, np.nan])
    np.testing.assert_array_equal(fit.slope, [0, 1, np.nan, np.nan])


def test_a_row_that_the_line_must_pass_through_has_no_leverage_correction():
    assert np.isnan(fastols.fit([0, 0, 0, 1], [1, 2, 4, 3], cov_type="HC3").slope_stderr)


def test_ar1_shrinks_the_sample():
    x, y, _ = uneven_rows(200)
    classical, ar1 = fastols.fit(x, y), fastols.fit(x, y, cov_type="AR1")
    e = classical.residuals(x, y)
    rho = e[1:] @ e[:-1] / (e @ e)
    assert rho > 0
    assert ar1.df == pytest.approx(200 * (1 - rho) / (1 + rho) - 2)
    assert ar1.slope_stderr == pytest.approx(np.sqrt(classical.rss / ar1.df / classical.sxx))
    zigzag = (-1.0) ** np.arange(200)
    assert errors(fastols.fit(x, zigzag, cov_type="AR1")) == pytest.approx(errors(fastols.fit(x, zigzag)))
    wave = fastols.fit(None, np.cos(np.linspace(0, 2 * np.pi, 20)), cov_type="AR1")
    assert np.isnan([wave.df, wave.slope_stderr, wave.slope_pvalue]).all()


def test_ar1_tames_false_trends():
    noise = np.random.default_rng(0).normal(size=(300, 4000))
    for t in range(1, 300):
        noise[t] += 0.6 * noise[t - 1]
    share = {
        c: (fastols.fit(None, noise[100:], axis=0, cov_type=c).slope_pvalue < 0.05).mean() for c in ("classical", "AR1")
    }
    assert 0.28 < share["classical"] < 0.38
    assert 0.03 < share["AR1"] < 0.08


@pytest.mark.parametrize(
    "options, message",
    [
        ({"cov_type": "HC4"}, "HC4"),
        ({"cov_type": "HAC"}, "needs lags"),
        ({"lags": 3}, "no other takes it"),
        ({"cov_type": "HAC", "lags": -1}, "at least 0"),
        ({"cov_type": "HAC", "lags": 10**12}, "more than the rows"),
    ],
)
def test_bad_options(options, message):
    with pytest.raises(ValueError, match=message):
        fastols.fit(np.arange(4.0), np.arange(4.0), **options)


@pytest.mark.parametrize("cov_type, lags", [*TYPES, ("HAC", 32), ("AR1", None)])
@pytest.mark.parametrize(
    "shape, dtype, weighted, grouped",
    [((150, 16), "f4", False, False), ((9, 2, 523), "f8", True, False), ((150, 11), "i8", False, True)],
)
def test_eight_series_at_a_time_match_single_fits(cov_type, lags, shape, dtype, weighted, grouped):
    rng, options = np.random.default_rng(3), {"cov_type": cov_type, "lags": lags}
    x = rng.integers(0, 10**6, shape[0]) + (2**60 if dtype == "i8" else 0)
    y = np.ma.masked_where(rng.random(shape) < 0.15, (100 * rng.normal(size=shape).cumsum(0)).astype(dtype))
    y[..., 2], y[..., 4], y[:3, ..., 5] = np.ma.masked, 7, np.ma.masked
    y = y if dtype == "i8" else y.filled(np.nan)
    w = rng.integers(0, 9, shape) if weighted else None
    keys = rng.integers(0, 2, len(x)) if grouped else np.zeros(len(x), int)
    found = errors(fastols.fit(x, y, axis=0, weights=w, by=keys if grouped else None, **options))
    for key, index in itertools.product(range(1 + grouped), np.ndindex(shape[1:])):
        if index[-1] < 16 or index[-1] > 505:
            rows, at = (keys == key, *index), (key, *index) if grouped else index
            one_group = {"weights": w[rows] if weighted else None, "by": keys[rows[0]]}  # It may have no answer.
            alone = errors(fastols.fit(x[rows[0]], y[rows], **one_group, **options))[:, 0]
            assert found[:, *at] == pytest.approx(alone, rel=1e-9, nan_ok=True)


def test_long_interleaved_series(eager_threads):
    x, y, _ = uneven_rows(140_001)
    cube = y[:, None] * np.arange(1, 10)
    for options in ({"cov_type": "HC3"}, {"cov_type": "HAC", "lags": 4}):
        one, several = (fastols.fit(x, cube, axis=0, threads=t, **options).slope_stderr for t in (1, 5))
        np.testing.assert_array_equal(one, several)
        assert one == pytest.approx(fastols.fit(x, y, **options).slope_stderr * np.arange(1, 10), rel=1e-12)


def test_lags_skip_every_pattern_of_gaps():
    x, y, _ = uneven_rows(8 * 256)
    kept = np.unpackbits(np.arange(256, dtype=np.uint8)[::-1]).astype(bool)
    gappy = fastols.fit(x, np.where(kept, y, np.nan), cov_type="HAC", lags=3)
    assert errors(gappy) == pytest.approx(errors(fastols.fit(x[kept], y[kept], cov_type="HAC", lags=3)), rel=1e-11)


def test_a_table_of_groups_larger_than_the_cache():
    (x, y, _), keys = uneven_rows(150_000), np.random.default_rng(1).integers(0, 10_000, 150_000)
    options, order = {"cov_type": "HAC", "lags": 3}, keys.argsort(kind="stable")
    together = fastols.fit(x[order], y[order], by=keys[order], **options)
    np.testing.assert_allclose(fastols.fit(x, y, by=keys, **options).slope_stderr, together.slope_stderr, 1e-9)
