"""Every way of walking rows, against exact arithmetic."""

import numpy as np
import pytest

import fastols
from tests.hard_data import KINDS, hard_rows, hard_weights, with_gaps
from tests.reference import MANY_FITS, ONE_FIT, assert_close, assert_exact, exact

every_kind = pytest.mark.parametrize("kind", KINDS)


@every_kind
@pytest.mark.parametrize("n", [3, 7, 100, 1025, 20_000])
def test_one_fit(kind, n):
    x, y = hard_rows(kind, n)
    assert_exact(fastols.fit(x, y), x, y)
    assert_exact(fastols.fit(x, y, intercept=False), x, y, intercept=False)


@every_kind
@pytest.mark.parametrize("n", [20, 5000])
def test_weights_and_gaps(kind, n):
    (x, y), w = hard_rows(kind, n), hard_weights(n)
    assert_exact(fastols.fit(x, y, weights=w), x, y, w)
    assert_exact(fastols.fit(x, with_gaps(y), weights=w), x, with_gaps(y), w)
    assert_exact(fastols.fit(with_gaps(x), y), with_gaps(x), y)


@pytest.mark.parametrize("kind", ["two values", "two clocks", "nanoseconds"])
def test_many_chunks(kind):
    x, y = hard_rows(kind, 600_000)
    assert_exact(fastols.fit(x, y), x, y)


def test_light_outlier_as_first_guess():
    (x, y), w = hard_rows("normal", 101), np.ones(101)
    x[50], y[50], w[50] = 1e60, -1e60, 1e-130
    assert_exact(fastols.fit(x, y, weights=w), x, y, w)


@every_kind
def test_predictions(kind):
    x, y = hard_rows(kind, 300)
    truth = exact(x, y)
    for new, found in zip(x[::37].tolist(), fastols.fit(x, y).predict(x[::37])):
        assert_close("prediction", found, truth.predict(new), ONE_FIT * truth.predict_scale(new))


@every_kind
@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("groups, ordered", [(3, False), (3, True), (150, False), (150, True), (1500, False)])
def test_groups(kind, groups, ordered, weighted):
    (x, y), keys = hard_rows(kind, 6000), np.random.default_rng(1).integers(0, groups, 6000)
    keys, w = np.sort(keys) if ordered else keys, hard_weights(6000) if weighted else np.ones(6000)
    y = with_gaps(y) if weighted else y
    fit = fastols.fit(x, y, by=keys, weights=w if weighted else None)
    for key in fit.keys[:: groups // 30 + 1]:
        rows = keys == key
        if fit.group(key).status != "out_of_range" or kind != "tiny start":
            assert_exact(fit.group(key), x[rows], y[rows], w[rows], tolerance=MANY_FITS)


@pytest.mark.parametrize("kind", ["two values", "two clocks"])
@pytest.mark.parametrize("weighted", [False, True])
def test_a_long_group_among_many_short_ones(kind, weighted):
    x, y = hard_rows(kind, 400_000)
    keys = np.where(np.arange(len(x)) % 4, 0, np.arange(len(x)))
    fit = fastols.fit(x, y, by=keys, weights=np.full(len(x), 0.1) if weighted else None)
    rows = keys == 0
    assert_exact(fit[0], x[rows], y[rows], [0.1] * rows.sum() if weighted else None, tolerance=MANY_FITS)


@every_kind
@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("n", [5, 300])
def test_series(kind, order, n):
    x, y = (np.array(np.transpose(v), order=order) for v in zip(*(hard_rows(kind, n, seed) for seed in range(19))))
    w = hard_weights(n)
    plain, weighted = fastols.fit(x, y, axis=0), fastols.fit(x, with_gaps(y), axis=0, weights=w)
    for i in range(0, 19, 3):
        assert_exact(plain[i], x[:, i], y[:, i], tolerance=MANY_FITS)
        if weighted[i].status != "out_of_range" or kind != "tiny start":
            assert_exact(weighted[i], x[:, i], with_gaps(y)[:, i], w, tolerance=MANY_FITS)


@every_kind
@pytest.mark.parametrize("pieces", [2, 40, 700])
def test_any_split_merged_in_any_order(kind, pieces):
    (x, y), w, rng = hard_rows(kind, 1000), hard_weights(1000), np.random.default_rng(pieces)
    cuts = np.sort(rng.integers(0, 1001, pieces))
    parts = [fastols.Accumulator().update(a, b, weights=c) for a, b, c in zip(*(np.split(v, cuts) for v in (x, y, w)))]
    assert_exact(fastols.merge(parts[i] for i in rng.permutation(len(parts))).fit(), x, y, w, tolerance=MANY_FITS)


def test_a_line_of_whole_numbers_stays_exact_across_blocks():
    x = np.arange(2_000_000)
    fit = fastols.fit(x, 2 * x + 1)
    assert (fit.slope, fit.r2) == (2, 1)


EXTREME_SCALES = {
    "heavy rows that nearly share x": ([1e-170, 2e-170, 4e-170, 1, 2, 4], [1, 3, 2, 5, 1, 4], [1e60] * 6),
    "the same without weights": ([1e-140, 2e-140, 4e-140, 1e30, 2e30, 4e30], [1, 3, 2, 5, 1, 4], None),
    "far rows of almost no weight": ([1, 2, 4, 1e200, 3e200], [1, 3, 2, 4e200, 1e200], [1e200] * 3 + [1e-200] * 2),
    "tiny weights": ([1e140, 2e140, 4e140, 7e140], [1e140, 3e140, 2e140, 5e140], [3e-308, 4e-308, 5e-308, 3e-308]),
}


@pytest.mark.parametrize("case", EXTREME_SCALES)
def test_extreme_scales_in_one_fit(case):
    x, y, w = (values and np.array(values, float) for values in EXTREME_SCALES[case])
    assert_exact(fastols.fit(x, y, weights=w), x, y, w)
    assert_exact(fastols.fit(x, y, weights=w, by=np.zeros(len(x), int)).group(0), x, y, w)
    halves = [fastols.Accumulator().update(x[h], y[h], weights=w if w is None else w[h]) for h in np.s_[:3, 3:]]
    assert_exact(fastols.merge(halves).fit(), x, y, w)


def test_subnormal_weights_are_out_of_range():
    x = np.array([1e140, 2e140, 4e140])
    assert fastols.fit(x, x[::-1], weights=np.full(3, 1e-320), by=[0, 0, 0]).status.tolist() == ["out_of_range"]
