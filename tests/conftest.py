import os
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

from fastols._compile import pool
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
