"""`absorb`, `cluster`, `counts` and `anova` of arrays on a GPU."""

import numpy as np
import pytest

import fastols

from ...panel.reference import assert_panel, exact_panel, panel
from .support import moved, quiet_simulator

pytestmark = quiet_simulator
DATA = panel(rows=40) | {"times": np.arange(40) % 3}


def test_absorb_and_cluster():
    fit = fastols.fit("x", "y", data=moved(DATA), absorb="region", cluster="side")
    assert_panel(fit, exact_panel(DATA, "region", "side"))


def test_anova_with_counts():
    found, expected = (fastols.anova("side", "y", data=data, counts="times") for data in (moved(DATA), DATA))
    assert (found.f, found.df) == pytest.approx((expected.f, expected.df), rel=1e-12)
    assert found.summary() == expected.summary()
    with pytest.raises(TypeError, match="counts must hold integers"):
        fastols.fit("x", "y", data=moved(DATA), counts="w")
