"""Released pickles keep opening, and new ones name nothing that may move."""

import io
import pickle
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from pandas.testing import assert_frame_equal

import fastols

from .released_cases import CASES, X, Y, stored_objects

RELEASED = Path(__file__).with_name("released")


@pytest.fixture(scope="module")
def today():
    return dict(stored_objects(fastols))


def assert_same(found, expected):
    assert type(found) is type(expected) and repr(found) == repr(expected)
    if isinstance(found, fastols.Accumulator):
        if not np.any(expected.n):
            return
        found, expected = found.fit(), expected.fit()
    assert_frame_equal(found.to_frame(), expected.to_frame(), rtol=1e-13)
    if isinstance(found, fastols.WindowFits):
        assert type(found.slope) is type(expected.slope)
        return
    assert (found.summary(), found.levels, type(found.slope)) == (
        expected.summary(),
        expected.levels,
        type(expected.slope),
    )


@pytest.mark.parametrize("path", sorted(RELEASED.glob("*.pickle")), ids=lambda path: path.stem)
def test_a_released_pickle_opens_whole(path, today):
    old = pickle.loads(path.read_bytes())
    assert_same(old, today[path.stem])
    assert_same(pickle.loads(pickle.dumps(old)), today[path.stem])


@pytest.mark.parametrize("name", CASES)
def test_a_released_accumulator_goes_on(name, today, tmp_path):
    x, y, rows, _ = CASES[name]
    pickle.loads((RELEASED / f"accumulator_{name}.pickle").read_bytes()).update(x, y, **rows).save(tmp_path / "state")
    new = today[f"accumulator_{name}"]
    assert_same(fastols.Accumulator.load(tmp_path / "state"), new + new)


def test_a_released_pickle_opens_before_any_import():
    code = f"import pickle; print(pickle.load(open({str(RELEASED / 'fit_plain.pickle')!r}, 'rb')).n)"
    assert subprocess.check_output([sys.executable, "-c", code], cwd=Path(fastols.__file__).parents[1]).strip() == b"8"


def test_new_pickles_name_only_public_classes(today):
    named = set()

    class Watching(pickle.Unpickler):
        def find_class(self, module, name):
            named.add(f"{module}.{name}")
            return super().find_class(module, name)

    Watching(io.BytesIO(pickle.dumps([today, fastols.rolling(X, Y, 3)]))).load()
    assert {name for name in named if "fastols" in name} == {"fastols.Fit", "fastols.Accumulator", "fastols.WindowFits"}


def test_a_newer_pickle_is_named(today):
    header, members = today["fit_plain"].__getstate__()
    with pytest.raises(ValueError, match="format version 99.*upgrade"):
        object.__new__(fastols.Fit).__setstate__((header | {"version": 99}, members))


def test_released_intervals_find_their_class(today):
    assert pickle.loads(b"cfastols._results.fit\nConfidenceIntervals\n.") is type(today["fit_plain"].conf_int())
