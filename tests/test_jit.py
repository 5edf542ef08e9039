import doctest
import os
import pickle
import subprocess
import sys
from fractions import Fraction
from pathlib import Path

import numba
import numpy as np
import pandas as pd
import polars as pl
import pytest

import fastols
from fastols import jit
from fastols._math.finish import STATISTICS
from tests.hard_data import KINDS, hard_rows, hard_weights, with_gaps
from tests.reference import MANY_FITS, assert_exact


@numba.njit(fastmath=True)
def row_by_row(xs, ys, weights):
    state = jit.empty()
    for i in range(len(xs)):
        state = jit.add(state, xs[i], ys[i], weight=weights[i])
    return jit.finish(state)


@pytest.mark.parametrize("kind", KINDS)
def test_every_verb_meets_the_bound(kind):
    (x, y), weights = hard_rows(kind, 5000), hard_weights(5000)
    weights = with_gaps(weights).filled(np.nan)
    assert_exact(jit.finish(jit.reduce(x, y, weights)), x, y, weights)
    assert_exact(row_by_row(x, y, weights), x, y, weights, tolerance=MANY_FITS)
    state = jit.empty()
    for part in np.array_split(np.arange(5000), 7):
        state = jit.merge(jit.reduce(x[part], y[part], weights[part]), state)
    assert_exact(jit.finish(state, intercept=False), x, y, weights, intercept=False, tolerance=MANY_FITS)


def test_a_result_holds_the_fields_of_fit():
    x, y = hard_rows("normal", 5000)
    result = jit.finish(jit.reduce(x, y))._asdict()
    assert tuple(result) == STATISTICS[:-1]
    assert result == {name: getattr(fastols.fit(x, y), name) for name in result}
    assert type(result["n"]) is int


def test_rounding_does_not_grow_with_the_rows():
    x = np.resize([0.1, 0.7], 2_000_000)
    result = row_by_row(x, 3 * x, np.ones(len(x)))
    assert result.sxx == pytest.approx(float(len(x) * (Fraction(0.7) - Fraction(0.1)) ** 2 / 4), rel=MANY_FITS)


def test_arrays_of_other_types_and_strides():
    x = np.arange(2**63, 2**63 + 6000, dtype=np.uint64)[::-2]
    y = np.random.default_rng(0).normal(size=3000).astype(np.float32)
    weights = y > -1
    assert_exact(jit.finish(jit.reduce(x, y, weights)), x, y, weights * 1)
    assert jit.finish(jit.reduce([1.0, 2.0], np.array([3, 5], ">f8"))).slope == 2


def test_python_integers_keep_every_digit():
    state = jit.add(jit.add(jit.empty(), 10**25, 1), 10**25 + 2, 7)
    assert jit.finish(pickle.loads(pickle.dumps(state))).slope == 3


@pytest.mark.parametrize("row", [(1.0, 5.0), (np.nan, 5.0), (2.0, 5.0, 0.0), (2.0, np.inf), (2.0, 5.0, -1.0)])
def test_without_an_answer_all_but_n_is_nan(row):
    state = jit.merge(jit.add(jit.empty(), 1.0, 1.0), jit.add(jit.empty(), *row))
    assert np.isnan(jit.finish(state)[:-1]).all()
    assert np.isnan(jit.finish(jit.reduce(np.zeros(0), np.zeros(0)))[:-1]).all()


def test_bad_input():
    with pytest.raises(ValueError, match="lengths differ"):
        jit.reduce(np.ones(3), np.ones(2))
    with pytest.raises(ValueError, match="lengths differ"):
        jit.reduce(np.ones(3), np.ones(3), np.ones(4))
    for bad in (np.ones((3, 1)), np.zeros(3, "M8[s]"), ["a"] * 3):
        with pytest.raises(TypeError, match="1-D arrays"):
            jit.reduce(bad, np.ones(3))
    with pytest.raises(TypeError, match="masked"):
        jit.reduce(np.ma.masked_equal([1, 2, 3], 2), np.ones(3))
    with pytest.raises(TypeError, match="takes numbers"):
        jit.add(jit.empty(), "1", 2)
    with pytest.raises(numba.TypingError, match="1-D arrays"):
        numba.njit(lambda xs: jit.reduce(xs, xs))(np.ones((2, 2)))


def test_plain_python_pairs_labels_and_keeps_digits():
    x = pd.Series([1.0, 2, 3])
    assert jit.finish(jit.reduce(x.to_numpy(np.float16), 2 * x, x)).slope == pytest.approx(2)
    assert jit.finish(jit.reduce(x * 2.0**60, x * 2.0**61)).slope == 2
    for columns in [(x, x[::-1]), (x.to_numpy(), x, x[::-1])]:
        with pytest.raises(ValueError, match="different indexes"):
            jit.reduce(*columns)
    with pytest.raises(TypeError, match="lose digits"):
        jit.reduce(pl.Series([2**60, None, 2**60 + 1]), x)


PROGRAM = """
import numba, numpy as np
from fastols import jit

@numba.njit(parallel=True, fastmath=True, cache=True)
def slopes(xs, ys, history):
    out = np.empty(len(ys))
    for i in numba.prange(len(ys)):
        out[i] = jit.finish(jit.add(jit.merge(history, jit.reduce(xs, ys[i])), 2**60 + 1, 1.0 * i)).slope
    return out

xs = 2**60 + np.arange(100)
found = slopes(xs, np.outer(np.arange(4.0), np.arange(100)), jit.add(jit.empty(), 2**60, 0))
assert abs(found - np.arange(4)).max() < 1e-14, found
print(sum(slopes.stats.cache_hits.values()))
"""


def test_a_parallel_function_with_fastmath_is_cached(tmp_path):
    (tmp_path / "program.py").write_text(PROGRAM)
    environment = {**os.environ, "PYTHONPATH": str(Path(fastols.__file__).parent.parent)}
    command = [sys.executable, "-W", "error::Warning:program", "program.py"]
    hits = [subprocess.check_output(command, cwd=tmp_path, env=environment, text=True).strip() for _ in range(2)]
    assert hits == ["0", "1"]


def test_the_docstrings_examples():
    failed, attempted = doctest.testmod(jit, extraglobs={"np": np})
    assert attempted > 5 and not failed
