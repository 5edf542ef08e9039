"""Small calls that reach every kernel between them, with NumPy alone. Those that compile longest come first."""

import contextlib
from collections.abc import Callable

import numpy as np

import fastols

from .._columns import arrow_stream, readers, stacking
from .._columns.column import array_column
from .._columns.text import OFFSETS, Text, piece_table
from .._compile.arrays import address_of
from .._compile.decorators import callback
from .._keys.grouping import group
from .._robust import stretches
from .._robust.hac_sums import record_size

_ROWS = 6000  # More than a hash table's first size, and than the windows that need no tree.
_X = np.sin(np.arange(_ROWS))
_Y = np.cos(np.arange(_ROWS))
_KEYS = np.arange(_ROWS) % 7
_DATES = np.arange(_ROWS).astype("M8[h]")
_SERIES = _Y.reshape(-1, 20)
_MATRIX = np.column_stack([_X, _X * _X])

_UNSIGNED = ("uint8", "uint16", "uint32", "uint64")
_NARROW_INTEGERS = ("int8", "int16", "int32", "uint8", "uint16", "uint32")
# Each reader, and the types of item that it is called for.
_READERS = {
    readers.gather_items: _UNSIGNED,
    readers.gather_swapped: _UNSIGNED[1:],
    readers.gather_booleans: ["uint8"],
    readers.gather_bits: ["uint8"],
    readers.gather_wide: ["uint32"],
    readers.gather_positions: ["float64"],
    readers.apply_mask: ["uint8"],
    readers.widen: [*_NARROW_INTEGERS, "float32"],
    readers.widen_long: ["int64", "uint64"],
    readers.widen_half: ["uint16"],
    readers.widen_extended: ["uint64"],
    readers.widen_pairs: ["float64"],
    readers.widen_decimal: ["uint32"],
    readers.widen_nanoseconds: ["int64"],
    readers.widen_ticks: ["int32", "int64"],
    readers.widen_dates: ["int64"],
    readers.widen_days: ["int32"],
    readers.integer_words: _NARROW_INTEGERS,
    readers.float_words: ["float32", "float64"],
}


def _rolling() -> None:
    fastols.expanding(_X, _Y)
    fastols.rolling(_DATES, _Y, "1mo")


def _rolling_shortcuts() -> None:
    for _ in range(3):  # The third of like calls is prepared.
        fastols.rolling(_X, _Y, 30)
    fastols.rolling(_X, _Y, 5000)
    fastols.rolling(None, _Y, 30)


def _decay() -> None:
    fastols.ewm(_X, _Y, halflife=9)
    fastols.ewm(_X, _Y, halflife=9, stats="r2")


def _online() -> None:
    for series, y in ((None, _Y[:9]), (20, _SERIES[:9])):
        live = fastols.Online("1mo", series=series).extend(_DATES[:9], y)
        live.push(_DATES[9], y[0])
        live.predict(_DATES[0])
        live.r2  # noqa: B018


def _jit() -> None:
    """Arrays of other types compile with the user's code."""
    for weights in (None, _X * _X):
        state = fastols.jit.reduce(_X, _Y, weights)
    fastols.jit.finish(fastols.jit.merge(state, fastols.jit.add(state, 1.0, 2.0)))


def _groups() -> None:
    fastols.fit(_X, _Y, by=_KEYS).to_dict()
    fastols.fit(_X, _Y, by=_X)
    many = np.arange(100_000) % 10_000
    fastols.fit(many, many, by=many, threads=2)


def _series() -> None:
    for _ in range(3):
        fastols.fit(None, _SERIES, axis=0)
    fastols.fit(None, _SERIES.T.copy(), axis=1)
    fastols.fit(None, np.tile(_Y, 30).reshape(3, -1), axis=0).to_dict()  # So many p-values come from a table.


def _robust_errors() -> None:
    fastols.fit(_DATES, _Y, cov_type="AR1")
    fastols.fit(_X, _Y, by=_KEYS, cov_type="HAC", lags=2)
    fastols.fit(None, _SERIES, axis=0, cov_type="HC3")
    long = np.tile(_Y, 30)
    fastols.fit(None, long, cov_type="HAC", lags=2)
    # Only files and Dask come in chunks, and both need an extra.
    stretch = stretches.from_records(np.arange(1), np.full(1, 2.0), np.ones((1, record_size(1, 2))), 1, 2)
    stretches.joined(stretch, stretch)


def _one_fit() -> None:
    line = fastols.fit(_X, _Y)
    line.summary(_X, _Y)
    line.predict(_X.reshape(-1, 2))
    line.crossing(0.0)
    fastols.linregress(_X, _Y)
    fastols.linregress(_X[:3], np.resize(_Y, (20_000, 3)), axis=1)  # So many p-values are interpolated.
    fastols.Accumulator().update(_X, _Y).update(_X, _Y).fit()
    with contextlib.suppress(ValueError):  # Finding the row to name is a kernel too.
        fastols.fit(_X, _Y, weights=-np.ones(_ROWS))


def _questions() -> None:
    fastols.fit(_X, _Y, absorb=_KEYS, cluster=np.arange(_ROWS)).residuals(_X, _Y, absorb=_KEYS)
    fastols.fit(_X, _Y).influence(_X, _Y)
    fastols.anova(_KEYS, _Y, counts=np.ones(_ROWS))
    fastols.fit(_X, _Y, intercept=False).anova()


def _several_rolling() -> None:
    fastols.rolling(_MATRIX, _Y, 30)
    fastols.rolling(_MATRIX, _Y, 30, stats="r2")
    fastols.expanding(_MATRIX, _Y)
    fastols.ewm(_MATRIX, _Y, halflife=9)


def _several_one_fit() -> None:
    fastols.fit(_MATRIX, _Y).summary(_MATRIX, _Y)
    fastols.fit(_MATRIX, _Y, cov_type="HAC", lags=2).predict(_MATRIX)
    fastols.Accumulator().update(_MATRIX, _Y).update(_MATRIX, _Y).fit()


def _several_many_fits() -> None:
    series = _Y.reshape(100, 60)
    fastols.fit({"a": _X[:100], "b": _Y[:100]}, series, axis=0)
    fastols.fit({"a": _X[:100], "b": series * series}, series, axis=0)
    keys = np.arange(30 * _ROWS) % 1000
    keys[:2] = 1000  # So short a group is picked out and done again.
    fastols.fit(np.tile(_MATRIX, (30, 1)), np.tile(_Y, 30), by=keys)


def _columns() -> None:
    for reader, item_types in _READERS.items():
        for item_type in item_types:
            callback(reader, item_type)
    stacking.as_floats(array_column(_X))


def _arrow() -> None:
    """What Arrow's columns need, without a library that makes them."""
    arrow_stream.exchange_chunks(0, np.zeros((0, arrow_stream.CHUNK_WORDS), np.int64), 0)
    offsets = np.array([0, 1], np.int32)
    letters = np.frombuffer(b"a", np.uint8)
    pieces = piece_table([0, 1], address_of(offsets), data=address_of(letters))
    group([Text((1,), OFFSETS, pieces, (offsets, letters))], 1)


FEATURES: dict[str, Callable[[], None]] = {
    "rolling with several predictors": _several_rolling,
    "groups and series with several predictors": _several_many_fits,
    "several predictors": _several_one_fit,
    "rolling": _rolling,
    "rolling shortcuts": _rolling_shortcuts,
    "groups": _groups,
    "Online": _online,
    "jit": _jit,
    "ewm": _decay,
    "series": _series,
    "robust errors": _robust_errors,
    "one fit": _one_fit,
    "fixed effects": _questions,
    "column types": _columns,
    "Arrow": _arrow,
}
