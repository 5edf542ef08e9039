"""The features together: any split, order, container and thread count gives the exact fit."""

import pickle

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
from hypothesis import given
from hypothesis import strategies as st

import fastols
from tests.hard_data import KINDS, hard_rows, hard_weights, with_gaps
from tests.reference import MANY_FITS, assert_exact


def in_pieces(table):
    return pa.Table.from_batches(table.to_batches(max_chunksize=37), table.schema)


CONTAINERS = {
    "dict": lambda columns: columns,
    "lists": lambda columns: {name: values.tolist() for name, values in columns.items()},
    "strided": lambda columns: {name: values.repeat(2)[::2] for name, values in columns.items()},
    "Arrow": lambda columns: in_pieces(pa.table(columns)),
    "Polars": lambda columns: pl.from_arrow(in_pieces(pa.table(columns)), rechunk=False),
    "pandas": lambda columns: pa.table(columns).to_pandas(types_mapper=pd.ArrowDtype),
    "stream": lambda columns: in_pieces(pa.table(columns)).to_reader(),
}
KEYS = {
    "dense": lambda codes: codes - 3,
    "sparse": lambda codes: codes * 2**50,
    "floats": lambda codes: codes / 3,
    "text": lambda codes: np.char.zfill(codes.astype(str), 20),
}


@given(
    kind=st.sampled_from(sorted(KINDS.keys() - {"tiny start"})),
    n=st.sampled_from([9, 300, 2500]),
    groups=st.sampled_from([1, 4, 60]),
    key_kind=st.sampled_from(sorted(KEYS)),
    containers=st.lists(st.sampled_from(sorted(CONTAINERS)), min_size=1, max_size=5),
    weighted=st.booleans(),
    intercept=st.booleans(),
    threads=st.integers(1, 4),
    seed=st.integers(0, 99),
)
def test_one_answer(eager_threads, tmp_path, kind, n, groups, key_kind, containers, weighted, intercept, threads, seed):
    rng, (x, y) = np.random.default_rng(seed), hard_rows(kind, n, seed)
    y, keys, w = with_gaps(y, seed=seed), KEYS[key_kind](rng.integers(0, groups, n)), hard_weights(n, seed)
    parts = []
    for container, rows in zip(containers, np.array_split(rng.permutation(n), len(containers))):
        data = CONTAINERS[container]({"x": x[rows], "y": y[rows], "w": w[rows], "key": keys[rows]})
        part = fastols.Accumulator(intercept=intercept)
        parts.append(part.update("x", "y", data=data, by="key", weights="w" if weighted else None, threads=threads))
    parts[0].save(tmp_path / "state")
    fit = fastols.merge([*pickle.loads(pickle.dumps(parts[1:])), fastols.Accumulator.load(tmp_path / "state")]).fit()
    assert fit.keys.tolist() == np.unique(keys).tolist()
    assert fit.n_omitted == y.mask.sum()
    for key in fit.keys[::7]:
        rows = keys == key
        assert_exact(
            fit.group(key), x[rows], y[rows], w[rows] if weighted else None, intercept=intercept, tolerance=MANY_FITS
        )
