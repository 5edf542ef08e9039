import numpy as np
import pytest

import fastols
from fastols._compile import pool
from fastols._windows import moving, small
from fastols._windows.shortcuts import choice
from tests.hard_data import KINDS, hard_rows, with_gaps
from tests.reference import exact
from tests.windows.reference import assert_lines, exact_windows

USUAL_KINDS = [kind for kind in KINDS if kind != "tiny start"]


@pytest.fixture(autouse=True)
def answers(monkeypatch):
    """Whether each shortcut that ran answered all of its batches."""
    found = []
    choose = choice.shortcut_for

    def recording(*arguments):
        shortcut = choose(*arguments)
        return shortcut and (lambda *given: found.append(shortcut(*given)) or found[-1])

    monkeypatch.setattr(choice, "shortcut_for", recording)
    monkeypatch.setattr(small, "MOST_ROWS", 0)
    monkeypatch.setattr(moving, "work_space", lambda count: np.resize([np.nan, np.inf, 1e-200], count))
    return found


def by_states(call, *arguments, **options):
    return call(*arguments, **options, stats=["slope", "intercept", "rss"])


@pytest.mark.parametrize("seed", range(126))
def test_every_window_is_its_own_exact_fit(seed, answers, eager_threads):
    rng, n = np.random.default_rng(seed), 2100
    window = int(rng.choice([2, 3, 8, 30, 255, 256, 257, 258, 300, 1100]))
    min_periods = int(rng.choice([window, 2]))
    x, y = hard_rows(USUAL_KINDS[seed % len(USUAL_KINDS)], n, seed)
    y = with_gaps(y, rng.choice([0, 0.5 / window if min_periods == window else rng.random()]), seed)
    y.mask[rng.integers(n) :][: rng.integers(2 * window)] = True
    keys = rng.random(n) < rng.choice([0, 0, 0.3])
    counts_rows = rng.random() < 0.25 and not keys.any()
    options, ahead = [({}, 0), ({"closed": "left"}, -1), ({"center": True}, (window - 1) // 2)][rng.integers(3)]
    options |= {"by": keys if keys.any() else None, "min_periods": min_periods}
    fits = fastols.rolling(None if counts_rows else x, y, window, **options)
    order, ends = keys.argsort(kind="stable"), np.arange(n) + 1 + ahead
    groups = [keys[order].searchsorted(keys[order], side) for side in ("left", "right")]
    starts, ends = np.clip([ends - window, ends], *groups)
    truths = list(exact_windows((np.arange(n) if counts_rows else x)[order], y[order], None, True, starts, ends))
    assert_lines(fits.slope[order], fits.intercept[order], truths, min_periods)
    assert answers


@pytest.mark.parametrize("window", [5, 40, 300])
def test_a_spike_beside_gaps_is_no_origin_once_it_has_left(window, answers):
    rng = np.random.default_rng(0)
    x, y = rng.normal(size=(2, 4000)) * np.where(rng.random(4000) < 0.5 / window, 1e12, 1)
    y[rng.random(4000) < 0.6] = np.nan
    fits, ends = fastols.rolling(x, y, window, min_periods=2), np.arange(4000) + 1
    truths = list(exact_windows(x, y, None, True, np.maximum(ends - window, 0), ends))
    assert_lines(fits.slope, fits.intercept, truths, 2)
    assert answers == [True]


@pytest.mark.parametrize("window", [30, 300, 1100])
def test_doubtful_rounds_are_left_to_the_general_kernel(window, answers, eager_threads):
    x, y = hard_rows("normal", 3 * 2**15)
    x[40_000:42_000] *= 1e-160
    fits = fastols.rolling(x, y, window, threads=3)
    assert sorted(answers) == [False, True, True]
    expected = by_states(fastols.rolling, x, y, window)
    np.testing.assert_allclose([fits.slope, fits.intercept], [expected.slope, expected.intercept], 1e-9, 1e-9)
    np.testing.assert_array_equal(fits.slope, fastols.rolling(x, y, window, threads=1).slope)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("halflife, timed", [(0.3, False), (5.5, True), (300, False)])
def test_decay_is_the_exact_weighted_fit(kind, halflife, timed):
    x, y = hard_rows(kind, 400)
    y, on = with_gaps(y), np.random.default_rng(0).integers(0, 4, 400).cumsum() if timed else np.arange(400)
    fits = fastols.ewm(x, y, halflife=halflife, on=on if timed else None)
    expected = by_states(fastols.ewm, x, y, halflife=halflife, on=on if timed else None)
    np.testing.assert_array_equal(np.isnan(fits.slope), np.isnan(expected.slope))
    rows = [i for i in (1, 2, 50, 127, 128, 129, 200, 201, 202, 260, 399) if np.isfinite(expected.slope[i])]
    firsts = [int(on.searchsorted(on[i] - 1000 * halflife)) for i in rows]
    truths = [
        exact(x[a : i + 1], y[a : i + 1], 2 ** ((on[a : i + 1] - on[i]) / halflife)) for a, i in zip(firsts, rows)
    ]
    assert_lines(fits.slope[rows], fits.intercept[rows], truths, 2)


CALLS = {
    "short": lambda x, y, **options: fastols.rolling(x, y, 20, **options),
    "long": lambda x, y, **options: fastols.rolling(x, y, 400, **options),
    "gappy": lambda x, y, **options: fastols.rolling(x, y, 20, min_periods=15, **options),
    "expanding": lambda x, y, **options: fastols.expanding(x, y, min_periods=15, **options),
    "trend": lambda x, y, **options: fastols.rolling(None, y, 20, **options),
    "decay": lambda x, y, **options: fastols.ewm(x, y, halflife=20, **options),
}


@pytest.mark.parametrize("call", CALLS.values(), ids=CALLS)
def test_usual_rows_take_the_shortcut(call, answers):
    x, y = np.random.default_rng(0).integers(0, 3, (2, 3000))
    for values in (y, np.where(np.arange(3000) == 700, np.nan, y), np.ones(3000)):
        assert call(x, values, stats="intercept").intercept == pytest.approx(
            by_states(call, x, values).intercept, rel=1e-9, abs=1e-9, nan_ok=True
        )
    assert answers
    assert all(answers)


@pytest.mark.parametrize("call", CALLS.values(), ids=CALLS)
@pytest.mark.parametrize("x_scale, y_scale", [(1e-170, 1), (1, 1e-170), (1e-100, 1e-250), (1e160, 1), (0, 1), (1, 0)])
def test_sums_out_of_range_give_no_slope(call, x_scale, y_scale):
    x, y = np.random.default_rng(0).normal(size=(2, 1000)) * [[x_scale], [y_scale]]
    np.testing.assert_allclose(call(x, y).slope, by_states(call, x, y).slope, 1e-9)


@pytest.mark.parametrize("call", CALLS.values(), ids=CALLS)
@pytest.mark.parametrize("column", [0, 1])
def test_an_infinity(call, column):
    columns = np.random.default_rng(0).normal(size=(2, 1500))
    columns[column, 519] = np.inf
    np.testing.assert_allclose(call(*columns).slope, by_states(call, *columns).slope, 1e-9)


@pytest.mark.parametrize("call", CALLS.values(), ids=CALLS)
@pytest.mark.parametrize("share_from", [2, pool.SHARE_FROM])
def test_small_calls_give_the_same_bits(call, share_from, monkeypatch):
    monkeypatch.setattr(pool, "SHARE_FROM", share_from)
    rng = np.random.default_rng(0)
    for length, dtype, stats in [(1, "f8", "slope"), (900, ">f4", ["n", "residual"]), *[(5000, "i8", "slope")] * 2]:
        x, y = (1000 * rng.normal(size=(length, 2))).astype(dtype).T
        monkeypatch.setattr(small, "MOST_ROWS", 0)
        expected = call(x, y[::-1], stats=stats)
        monkeypatch.setattr(small, "MOST_ROWS", 5000)
        *_, fits = (call(x, y[::-1], stats=stats) for _ in range(4))  # One of the first three prepares it.
        np.testing.assert_equal(fits.to_dict(), expected.to_dict())
        assert fits.to_frame("pandas").equals(expected.to_frame("pandas"))
