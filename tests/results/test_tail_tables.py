"""P-values that are interpolated agree with SciPy's, far into the tails."""

import numpy as np
import pytest
from scipy.special import stdtr

from fastols._results import student


@pytest.mark.parametrize("dfs", [[1], [2, 3, 28], [0.37, 98.61], [248, 4998], [10**7]])
def test_interpolated_p_values(dfs, eager_threads):
    rng = np.random.default_rng(0)
    t = rng.choice([-1, 1], 90_000) * 10 ** rng.uniform(-3, 4, 90_000)
    df = rng.choice(np.array(dfs, float), len(t))
    t[:8] = 0, 1e-300, np.inf, -np.inf, np.nan, 1e200, 0, 3
    df[6:11] = np.nan, 0, np.nan, 7, 5e9
    assert student._common_tables(df).dfs.tolist() == dfs

    p = student.two_sided_p(t, df, threads=1)
    expected = 2 * stdtr(df, -abs(t))
    np.testing.assert_array_equal(np.isnan(p), np.isnan(expected))
    assert p[0] == 1 and np.nanmax(p) == 1
    known = expected > 0
    assert (p[expected == 0] == 0).all()
    tolerance = 1e-13 if dfs == [1] else 5e-15  # For one df, SciPy's own values scatter that much near t = 0.
    assert (abs(p / np.where(known, expected, 1) - 1)[known] <= tolerance * (1 - np.log(expected[known]))).all()
    np.testing.assert_array_equal(student.two_sided_p(t, df, t, threads=3), p)
