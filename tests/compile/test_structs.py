"""Structs with named fields, and the layout of NumPy's own."""

from typing import NamedTuple

import numpy as np
import pytest

from fastols._compile.arrays import address_of, check_array_layout
from fastols._compile.decorators import kernel
from fastols._compile.structs import pack, struct_at, words_in


class Inner(NamedTuple):
    whole: int
    real: float


class Outer(NamedTuple):
    before: int
    inner: Inner
    after: float


@kernel
def _update(table, address):
    second = struct_at(Outer, table, 1)
    second.inner.real = struct_at(Outer, address, 0).after + second.before
    second.inner.whole += 1
    second.after = 3


def test_kernels_read_and_write_what_python_packed():
    first = Outer(1, Inner(2, 0.5), 0.25)
    table = pack([first, Outer(-7, Inner(2**62, 1.5), 9.0)])
    assert table.shape == (2, words_in(Outer)) == (2, 4)
    _update(table, address_of(table))
    assert np.array_equal(table, pack([first, Outer(-7, Inner(2**62 + 1, -6.75), 3.0)]))


def test_another_layout_of_arrays_is_refused():
    check_array_layout()
    with pytest.raises(ImportError, match="cannot read the arrays"):
        check_array_layout(header=8)
