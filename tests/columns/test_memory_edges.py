"""Kernels read through raw pointers. Here every input touches a page that may not be read, so a stray read crashes."""

import ctypes
import mmap
import sys

import numpy as np
import pyarrow as pa
import pytest

import fastols

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="needs mprotect")
LENGTHS = [1, 2, 7, 8, 9, 17, 64, 2049]


@pytest.fixture(params=["end", "start"])
def fenced(request):
    """Copies bytes to memory whose end, or whose start, lies against a forbidden page."""

    def copy(content):
        page = mmap.PAGESIZE
        room = -(-len(content) // page) * page
        memory = np.frombuffer(mmap.mmap(-1, room + 2 * page), np.uint8)
        for offset in (0, page + room):
            assert (
                ctypes.CDLL(None).mprotect(ctypes.c_void_p(memory.ctypes.data + offset), ctypes.c_size_t(page), 0) == 0
            )
        inside = memory[page + (room - len(content) if request.param == "end" else 0) :][: len(content)]
        inside[:] = np.frombuffer(content, np.uint8)
        return inside

    return copy


def every_walk(x, y, by):
    """The slopes from each way of reading the rows."""
    wide = np.outer(np.arange(len(y)), np.arange(9))
    grouped = fastols.fit(x, y, by=by, weights=y)
    return [
        fastols.Accumulator().update(x, y, weights=y).sum_xy,
        grouped.slope,
        grouped.residuals(x, y, by=by),
        fastols.fit(x, wide, axis=0).slope,
        fastols.fit(x, wide, axis=0, by=by).slope,
        fastols.fit(x, y, by=by, cov_type="HAC", lags=2).slope_stderr,
        fastols.fit(x, y, by=by, weights=y, cov_type="HC3").slope_stderr,
        fastols.rolling(x, y, 3, center=True, min_periods=2).slope,
        fastols.expanding(x, y, by=by, weights=y, stats="residual").residual,
        fastols.ewm(x, y, halflife=2).slope,
    ]


@pytest.mark.parametrize("dtype", ["i1", "i4", "i8", "f2", "f4", "f8", ">f8", "g"])
def test_numpy_columns(fenced, dtype):
    for n in LENGTHS:
        plain = (np.arange(n) % 5).astype(dtype)
        edge = fenced(plain.tobytes()).view(dtype)
        masked = np.ma.array(edge, mask=fenced(bytes(n)).view(bool))
        for column, expected in ((edge, plain), (edge[::-1], plain[::-1]), (masked, plain)):
            np.testing.assert_equal(every_walk(column, column, column), every_walk(expected, expected, expected))


@pytest.mark.parametrize("dtype", ["f4", "f8", "i2"])
@pytest.mark.parametrize("shape", [(3, 8), (3, 13), (70, 16), (70, 9), (9, 70), (2, 520)])
def test_numpy_panels(fenced, dtype, shape):
    plain = np.random.default_rng(0).integers(1, 99, shape).astype(dtype)
    edge = fenced(plain.tobytes()).view(dtype).reshape(shape)
    for axis in (0, 1):
        found, expected = (fastols.fit(None, y, weights=y, axis=axis) for y in (edge, plain))
        np.testing.assert_equal(found.residuals(None, edge), expected.residuals(None, plain))
        np.testing.assert_equal(*(fastols.rolling(None, y, 2, axis=axis).slope for y in (edge, plain)))
        np.testing.assert_equal(*(fastols.fit(None, y, axis=axis, cov_type="HC0").slope_t for y in (edge, plain)))


@pytest.mark.parametrize("dtype", ["i8", "f8"])
def test_the_times_of_windows(fenced, dtype):
    for n in [*LENGTHS, 256, 512]:
        plain = np.arange(n).astype(dtype) // 2
        both = fenced(plain.tobytes()).view(dtype), plain
        np.testing.assert_equal(*(fastols.rolling(t, t, width=300, on=t, closed="left").slope for t in both))
        np.testing.assert_equal(*(fastols.ewm(t, t, halflife=3, on=t).slope for t in both))


@pytest.mark.parametrize("kind", [pa.bool_(), pa.int16(), pa.float64(), pa.decimal128(9, 2), pa.string()], ids=str)
def test_arrow_columns(fenced, kind):
    for n in LENGTHS:
        plain = pa.array([None if i % 7 == 0 else i % 2 for i in range(n + 3)], pa.int8()).cast(kind)
        bits = -(-len(plain) // 8)
        sizes = (
            [4 * len(plain) + 4, len(plain) - plain.null_count]
            if kind == pa.string()
            else [-(-len(plain) * kind.bit_width // 8)]
        )
        buffers = [pa.py_buffer(fenced(b.to_pybytes()[:size])) for b, size in zip(plain.buffers(), [bits, *sizes])]
        edge, y = pa.Array.from_buffers(kind, len(plain), buffers), np.arange(2.0 * n + 3)
        found, expected = (pa.chunked_array([column[3:], column]) for column in (edge, plain))
        np.testing.assert_equal(every_walk(found, y, found), every_walk(expected, y, expected))


@pytest.mark.parametrize("width", [1, 3, 4, 7, 8, 9, 16, 17, 25])
def test_fixed_width_text(fenced, width):
    keys = fenced(b"a" * width + b"b" * width + b"a" * width).view(f"S{width}")
    assert fastols.fit([1, 2, 3], [1, 2, 3], by=keys).n.tolist() == [2, 1]
