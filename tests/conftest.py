import os
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

from fastols._compile import pool
from fastols._compile.cache import KernelCache
from fastols._prepared import signatures
from fastols._reduce import plain

settings.register_profile(
    "seeded", derandomize=True, deadline=None, max_examples=60, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


@pytest.fixture
def reference_data():
    """The folder of public reference data: nist/, real/ and csv/."""
    folder = os.environ.get("FASTOLS_REFERENCE_DATA")
    if not folder:
        pytest.skip("FASTOLS_REFERENCE_DATA is not set")
    return Path(folder)


@pytest.fixture
def eager_threads(monkeypatch):
    """Share even small inputs among threads."""
    monkeypatch.setattr(pool, "SHARE_FROM", 2)
    monkeypatch.setattr(plain, "MOST_ROWS", -1)
    monkeypatch.setattr(signatures, "MOST_VALUES", -1)


@pytest.fixture(scope="session", autouse=True)
def nothing_compiles_after_warm():
    """With FASTOLS_EXPECT_WARM set, no test in this process may compile any of the package's kernels."""
    if not os.environ.get("FASTOLS_EXPECT_WARM"):
        yield
        return
    compiled = []
    save = KernelCache.save_overload
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(KernelCache, "save_overload", lambda *given: (compiled.append(given[:2]), save(*given)))
        yield
    names = [f"{cache._name}{signature}" for cache, signature in compiled]
    # `jit.reduce` compiles for the types of the user's own arrays, and some tests have kernels of their own.
    assert [name for name in names if not name.startswith(("verbs.reduce_arrays", "test_"))] == []
