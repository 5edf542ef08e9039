"""The GPU kernels against exact arithmetic, and against the CPU for shapes and statuses."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import fastols
from tests.hard_data import KINDS, hard_rows, hard_weights
from tests.reference import MANY_FITS, assert_close, assert_exact, exact
from tests.sources.cuda.support import moved, quiet_simulator, rows

pytestmark = quiet_simulator
every_kind = pytest.mark.parametrize("kind", KINDS)


def device_fit(x, y, **options):
    return fastols.fit(moved(x), moved(y), **moved(options))


def check(fit, x, y, weights=None, **options):
    if fit.status != "out_of_range" or abs(x).min() > 1e-150:
        assert_exact(fit, x, y, weights, tolerance=MANY_FITS, **options)


def gappy(values, seed=0):
    return np.where(np.random.default_rng(seed).random(values.shape) < 0.1, np.nan, values)


def check_like_cpu(x, y, **options):
    found, expected = device_fit(x, y, **options), fastols.fit(x, y, **options)
    for name in ("status", "n", "n_omitted", "keys", "levels"):
        np.testing.assert_array_equal(getattr(found, name), getattr(expected, name), strict=True)
    for name in ("slope", "intercept", "r2"):
        np.testing.assert_allclose(getattr(found, name), getattr(expected, name), rtol=1e-9, atol=1e-9, strict=True)
    return found


@every_kind
@pytest.mark.parametrize("n", [3, 30, rows(1300, 200_000)])
def test_one_fit(kind, n):
    x, y = hard_rows(kind, n)
    check(device_fit(x, y), x, y)


@every_kind
def test_threads_with_their_most_rows(kind, monkeypatch):
    for device in ("Gpu", "Simulator"):
        monkeypatch.setattr(f"fastols._sources.cuda.device.{device}.busy_threads", 1)
    monkeypatch.setattr("fastols._sources.cuda.reduce._SECTOR", 1)
    x, y = hard_rows(kind, 2048, seed=1)
    check(device_fit(x, y), x, y)


@every_kind
def test_weights_and_gaps(kind):
    (x, y), w = hard_rows(kind, rows(700, 50_000)), hard_weights(rows(700, 50_000))
    y, w = gappy(y), gappy(w, 1)
    fit = device_fit(x, y, weights=w)
    check(fit, x, y, w)
    assert fit.n_omitted == np.isnan(y + w).sum()


@every_kind
@pytest.mark.parametrize("order", "CF")
def test_series(kind, order):
    n = rows(150, 3000)
    x, y = (np.array(np.transpose(v), order=order) for v in zip(*(hard_rows(kind, n, seed) for seed in range(5))))
    fit = device_fit(x, y, axis=0)
    for i in range(5):
        check(fit[i], x[:, i], y[:, i])


@every_kind
def test_groups(kind):
    n = rows(400, 50_000)
    (x, y), keys = hard_rows(kind, n), np.random.default_rng(1).geometric(0.5, n).clip(0, 5)
    fit = device_fit(x, y, by=keys)
    assert fit.keys.tolist() == [1, 2, 3, 4, 5]
    for key in fit.keys:
        check(fit.group(key), x[keys == key], y[keys == key])


def test_through_the_origin_and_predictions():
    x, y = hard_rows("nanoseconds", 200)
    check(device_fit(x, y, intercept=False), x, y, intercept=False)
    truth, new = exact(x, y), int(x[7])
    predicted = device_fit(x, y).predict([new])[0]
    assert_close("prediction", predicted, truth.predict(new), MANY_FITS * truth.predict_scale(new))


@pytest.mark.parametrize("far, light", [(1e3, 1e-9), (1e60, 1e-130)])
def test_light_outlier_as_first_origin(far, light):
    (x, y), w = hard_rows("normal", 30), np.ones(30)
    x[0], y[0], w[0] = far, -far, light
    check(device_fit(x, y, weights=w), x, y, w)


@pytest.mark.parametrize("dtype", ["f4", "i1", "u1", "i2", "u2", "i4", "u4", "i8", "u8"])
def test_every_dtype_in_every_role(dtype):
    top = 2**24 if dtype == "f4" else np.iinfo(dtype).max
    x, y = np.array(top, dtype) - np.random.default_rng(0).integers(0, 100, (2, 60)).astype(dtype)
    w = (np.arange(60) % 4).astype(dtype)
    check(device_fit(x, y, weights=w), x, y, w)
    if dtype != "f4":
        keys = np.array([np.iinfo(dtype).min, 0, top], dtype)[np.arange(60) % 3]
        check_like_cpu(x, y, by=keys)


def test_booleans():
    x, y = hard_rows("normal", 50)
    assert check_like_cpu(x > 0, y).levels == (False, True)
    check_like_cpu(x, y > 0, by=np.arange(50) % 2 == 0)


def test_positions_as_x():
    y = gappy(np.random.default_rng(0).normal(size=(3, 140)))
    check(device_fit(None, y[0]), np.arange(140), y[0])
    check_like_cpu(None, y, axis=1)


@settings(max_examples=30)
@given(st.data())
def test_any_shape_and_strides(data):
    shape = data.draw(st.lists(st.integers(0, 4), min_size=1, max_size=4))
    axis = data.draw(st.integers(-len(shape), len(shape) - 1))
    shape[axis] = data.draw(st.sampled_from([4, 9, 40]))
    rng = np.random.default_rng(shape)

    def array(shape):
        order = data.draw(st.permutations(range(len(shape))))
        steps = [data.draw(st.sampled_from([1, 2, -1, -2])) for _ in shape]
        base = rng.random([abs(steps[d]) * shape[d] for d in order]).transpose(np.argsort(order))
        return base[tuple(slice(None, None, step) for step in steps)]

    shared = [n if d == axis % len(shape) or data.draw(st.booleans()) else 1 for d, n in enumerate(shape)]
    x, weights = (array(data.draw(st.sampled_from([shape, shared, [shape[axis]]]))) for _ in "xw")
    by = (np.arange(2 * shape[axis]) // 2 % 2)[::-2] if data.draw(st.booleans()) else None
    check_like_cpu(x, array(shape), axis=axis, weights=weights, by=by)


def test_broadcast_views_and_single_columns():
    x, y = hard_rows("normal", 40)
    check_like_cpu(x[:, None], y[:, None], by=(np.arange(40) % 3)[:, None])
    check_like_cpu(np.broadcast_to(x, (3, 40)), np.stack([y, -y, x]), axis=1, weights=np.array(2.0))


def test_statuses():
    x, y = np.tile(np.arange(70.0) * 0.1, (8, 1)), np.random.default_rng(0).normal(size=(8, 70))
    x[0], y[1], y[2, 1:], y[3, 40], y[4, 2:], y[5] = 0.1, 0.7, np.nan, np.inf, np.nan, np.nan
    x[6] *= 1e-170
    x[7] = 1 + 2.0**-52 * (np.arange(70) == 50)
    fit = check_like_cpu(x, y, axis=1)
    assert set(fit.status) == {"constant_x", "ok", "too_few_rows", "non_finite", "out_of_range"}
    assert fit.slope[1] == fit.rss[1] == 0
    check_like_cpu(x, y, axis=1, nan_policy="propagate")


@pytest.mark.parametrize("ordered", [False, True])
def test_sparse_keys_outgrow_the_table(ordered, monkeypatch):
    monkeypatch.setattr("fastols._sources.cuda.groups._FIRST_BITS", 1)
    monkeypatch.setattr("fastols._sources.cuda.groups._SHORT_ORDER", 0)
    n, rng = rows(400, 1_000_000), np.random.default_rng(0)
    keys = rng.choice(np.r_[0, -(2**63), 2**63 - 1, rng.integers(-(2**63), 2**63 - 1, n // 10)], n)
    check_like_cpu(*hard_rows("normal", n), by=np.sort(keys) if ordered else keys)


def test_searches_that_run_too_long(monkeypatch):
    from fastols._compile import cuda_target
    from fastols._sources.cuda import key_kernels as cuda_keys

    monkeypatch.setattr(cuda_keys, "_MOST_PROBES", 2)
    monkeypatch.setattr("fastols._sources.cuda.groups._FIRST_BITS", 7)
    monkeypatch.setattr(cuda_target, "_COMPILED", {})
    check_like_cpu(*hard_rows("normal", 60), by=np.arange(60) << 40)


def test_one_key_on_most_rows(monkeypatch):
    monkeypatch.setattr("fastols._sources.cuda.groups._FIRST_BITS", 3)  # Leaves room for copies of each counter.
    monkeypatch.setattr("fastols._sources.cuda.reduce._FEWEST_ROWS", 2)
    monkeypatch.setattr("fastols._sources.cuda.reduce._MOST_ROWS", 2)  # Three levels of merges, beside none.
    n = rows(600, 100_000)
    (x, y), keys = hard_rows("two clocks", n), np.r_[1, 1, np.full(n - 32, 7), np.zeros(30, int)]
    fit = device_fit(x, y, by=keys)
    for key in (0, 1, 7):
        check(fit.group(key), x[keys == key], y[keys == key])


def test_a_key_whose_rows_are_all_unusable_still_occurs():
    (x, y), keys = hard_rows("normal", 30), np.arange(30) % 3
    fit = check_like_cpu(x, np.where(keys == 1, np.nan, y), by=keys, weights=1.0 * (keys != 2))
    assert fit.n.tolist() == [10, 0, 0]


def test_several_keys_and_several_ys():
    rng = np.random.default_rng(0)
    keys = {"a": rng.integers(-1, 2, 200) << 60, "b": rng.integers(0, 2, 200).astype("u1"), "c": rng.random(200) < 0.5}
    data = {**keys, **dict(zip("xyz", rng.normal(size=(3, 200))))}
    found, expected = (fastols.fit("x", ["y", "z"], data=d, by=[*keys]) for d in (moved(data), data))
    np.testing.assert_allclose(found.slope, expected.slope, rtol=1e-10, strict=True)
    for ours, theirs in zip(found.keys, expected.keys, strict=True):
        np.testing.assert_array_equal(ours, theirs, strict=True)


@pytest.mark.parametrize("grouped", [False, True])
def test_chunks_from_host_and_device_share_an_accumulator(grouped):
    (x, y), keys, accumulator = hard_rows("offset both", 300), np.arange(300) // 200, fastols.Accumulator()
    for i, part in enumerate(np.split(np.arange(300), [0, 0, 0, 1, 1, 100, 220])):
        place = (lambda value: value) if i % 3 == 2 else moved
        accumulator.update(place(x[part]), place(y[part]), by=place(keys[part]) if grouped else None)
    if grouped:
        check(accumulator.fit().group(0), x[:200], y[:200])
        check(accumulator.fit().group(1), x[200:], y[200:])
    else:
        check(accumulator.fit(), x, y)
