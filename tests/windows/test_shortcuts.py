import numpy as np
import pytest

import fastols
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
    monkeypatch.setattr(choice, "_ROUND_ROWS", 0)
    monkeypatch.setattr(small, "MOST_ROWS", 0)
    monkeypatch.setattr(moving, "work_space", lambda count: np.resize([np.nan, np.inf, 1e-200], count))
    return found


def by_states(call, *arguments, **options):
    return call(*arguments, **options, stats=["slope", "intercept", "rss"])


@pytest.mark.parametrize("seed", range(84))
def test_every_full_window_is_its_own_exact_fit(seed, answers, eager_threads):
    rng, n = np.random.default_rng(seed), 2100
    window = int(rng.choice([2, 3, 30, 255, 256, 257, 258, 300, 1100]))
    x, y = hard_rows(USUAL_KINDS[seed % len(USUAL_KINDS)], n, seed)
    y, keys = with_gaps(y, rng.choice([0, 0.5 / window]), seed), rng.random(n) < 0.3 * (seed % 5 == 0)
    counts_rows, options = seed % 4 == 3 and seed % 5 > 0, [{}, {"closed": "left"}, {"center": True}][seed % 3]
    fits = fastols.rolling(None if counts_rows else x, y, window, by=keys if keys.any() else None, **options)
    order = keys.argsort(kind="stable")
    ends = np.arange(n) + [1, 0, 1 + (window - 1) // 2][seed % 3]
    starts, ends = np.clip(
        [ends - window, ends], *(keys[order].searchsorted(keys[order], side) for side in ("left", "right"))
    )
    truths = list(exact_windows((np.arange(n) if counts_rows else x)[order], y[order], None, True, starts, ends))
    assert_lines(fits.slope[order], fits.intercept[order], truths, window)
    assert answers


@pytest.mark.parametrize("window", [30, 300, 1100])
@pytest.mark.parametrize("counts_rows", [False, True])
def test_gaps_are_left_to_the_general_kernel(window, counts_rows, answers, eager_threads):
    """The start of the rows is a gap, and so spoils the first round. The second is clean, and the third is not."""
    x, y = hard_rows("normal", 3 * 2**15)
    y[80_000:80_900] = np.nan
    x = None if counts_rows else x
    fits = fastols.rolling(x, y, window, min_periods=5, threads=3)
    assert sorted(answers) == [False, False, True]
    expected = by_states(fastols.rolling, x, y, window, min_periods=5)
    np.testing.assert_allclose([fits.slope, fits.intercept], [expected.slope, expected.intercept], 1e-9, 1e-9)
    np.testing.assert_array_equal(fits.slope, fastols.rolling(x, y, window, min_periods=5, threads=1).slope)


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


@pytest.mark.parametrize("call", [*CALLS.values(), fastols.expanding])
def test_small_calls_give_the_same_bits(call, monkeypatch):
    rng = np.random.default_rng(0)
    for length, dtype, stats in [(1, "f8", "slope"), (900, ">f4", ["n", "residual"]), *[(5000, "i8", "slope")] * 2]:
        x, y = (1000 * rng.normal(size=(length, 2))).astype(dtype).T
        monkeypatch.setattr(small, "MOST_ROWS", 0)
        expected = call(x, y[::-1], stats=stats)
        monkeypatch.setattr(small, "MOST_ROWS", 5000)
        *_, fits = (call(x, y[::-1], stats=stats) for _ in range(4))  # One of the first three prepares it.
        np.testing.assert_equal(fits.to_dict(), expected.to_dict())
        assert fits.to_frame("pandas").equals(expected.to_frame("pandas"))
