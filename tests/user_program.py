"""A user's program, for test_types.py. Each ignored error must occur, since mypy reports an ignore that is unused."""

import math
from typing import assert_type

import numpy as np
from numpy.typing import NDArray

import fastols


def percent(share: float) -> str:
    return f"{100 * share:.1f}%"


def largest(values: NDArray[np.float64]) -> float:
    return float(values.max())


x = np.arange(8.0)
y = x**2
one = fastols.fit(x, y, cov_type="HC3", nan_policy="raise")
percent(one.r2)
percent(math.sqrt(one.slope**2 + 1) / one.n)
percent(one.predict(3.0) - one.conf_int().slope[0])
rows: int = one.n
if one.status == "ok" and one.slope_pvalue < 0.05:
    assert_type(one.summary(), str)

many = fastols.fit(x, y, by=x // 4)
largest(many.slope)
largest(2 * many.slope - many.intercept)
largest(many.slope[(many.slope > 0) & (many.status == "ok")])
percent((many.slope_pvalue < 0.05).mean())
assert_type(many[many.n > 2].group(1.0), fastols.Fit)

moving = fastols.rolling(x, y, 3, stats=["slope", "residual"], closed="left")
largest(moving.residual)
percent(fastols.ewm(x, y, halflife=2).slope[-1])
percent(fastols.linregress(x, y, "less").pvalue)

total = fastols.merge([fastols.Accumulator().update(x, y), fastols.Accumulator()])
percent(total.sum_w / total.fit().n)
assert_type(fastols.__version__, str)


def mistakes() -> None:
    _text: str = one.slope  # type: ignore[assignment]
    _count: int = one.slope  # type: ignore[assignment]
    _texts: str = moving.slope  # type: ignore[assignment]
    print(one.slop)  # type: ignore[attr-defined]
    print(moving.slop)  # type: ignore[attr-defined]
    fastols.fit(x, y, cov_type="HC9")  # type: ignore[arg-type]
    fastols.rolling(x, y, 3, closed="both")  # type: ignore[arg-type]
    fastols.expanding(x, y, wieghts=x)  # type: ignore[call-arg]
    one.interval(1.0, "predict")  # type: ignore[arg-type]
