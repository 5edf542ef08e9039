"""Keys that are hashed, and keys that change while they are read."""

import decimal
import uuid

import numpy as np
import polars as pl
import pyarrow as pa
import pytest

import fastols
from fastols._keys import codes, encoding, grouping, numbering
from fastols._reduce.rows import key_values

BYTES = [b"", b"\xff", b"\x00", b"\x00\x00", b"a" * 12, b"a" * 13, b"a" * 9 + b"\xff" + b"a" * 20, b"a" * 30]
DECIMALS = [decimal.Decimal(text) for text in ("-1.50", "0.00", "2.25", "10.00", "-300.01")]
TYPED_KEYS = [
    (BYTES, pa.binary()),
    (BYTES, pa.large_binary()),
    (BYTES, pa.binary_view()),
    ([b"ab\x00", b"\xff\xff\xff", b"abc"], pa.binary(3)),
    ([uuid.UUID(int=3**70), uuid.UUID(int=5)], pa.uuid()),
    (DECIMALS, pa.decimal64(9, 2)),
    (DECIMALS, pa.decimal128(20, 2)),
    (DECIMALS, pa.decimal256(50, 2)),
]


@pytest.mark.parametrize("distinct, kind", TYPED_KEYS, ids=str)
def test_keys_read_as_bytes_are_their_objects(distinct, kind):
    keys = [*distinct, None] * 5
    x = np.arange(len(keys) - 1.0)
    column = pa.array(keys, kind)
    containers = [column[1:], pa.chunked_array([column[1:3], column[3:]])]
    if kind in (pa.binary(), pa.decimal128(20, 2)):
        containers.append(pl.Series(column[1:]))
    expected = fastols.fit(x, x * x, by=keys[1:])
    for container in containers:
        fit = fastols.fit(x, x * x, by=container)
        assert repr(fit.keys) == repr(expected.keys)
        np.testing.assert_array_equal(fit.slope, expected.slope)


@pytest.mark.parametrize("text", [False, True])
def test_threads_share_a_table_that_grows(text, eager_threads, monkeypatch):
    monkeypatch.setattr(numbering, "_FIRST_ROOM", 3)
    keys = np.random.default_rng(0).integers(0, 20_000, 100_000) << 40
    keys = np.char.add("a long name for ", keys.astype(str)) if text else keys
    distinct, counts = np.unique(keys, return_counts=True)
    fit = fastols.fit(np.ones(len(keys)), np.ones(len(keys)), by=pl.Series(keys), threads=8)
    assert fit.keys.tolist() == distinct.tolist()
    assert fit.n.tolist() == counts.tolist()


def test_objects_that_are_freed_meanwhile_are_not_revived(monkeypatch):
    keys = np.array([f"old {i}" for i in range(3)], object).repeat(3000)

    def number_then_replace(*arguments):
        found = numbering.numbered(*arguments)
        keys[:] = "new"
        return found

    monkeypatch.setattr(encoding, "numbered", number_then_replace)
    assert fastols.fit(np.ones(len(keys)), np.ones(len(keys)), by=keys).keys.tolist() == ["new"]


@pytest.mark.parametrize("sort", [lambda groups: groups.sort(), lambda groups: groups.sort_part(0, 1000)])
def test_a_sort_notices_keys_that_change(sort, monkeypatch):
    keys = np.arange(1000) % 10
    groups = grouping.group(key_values([keys], len(keys)), 1)
    visit = codes.visit_codes

    def visit_then_change(*arguments):
        visit(*arguments)
        keys[:] = 9

    monkeypatch.setattr(codes, "visit_codes", visit_then_change)
    with pytest.raises(RuntimeError, match="keys changed"):
        sort(groups)
