"""After `fastols warm` nothing compiles: on this CPU, on another, and in an install that cannot be written to.

With FASTOLS_EXPECT_WARM set, conftest.py also holds the whole suite to that.
"""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import fastols
from fastols._cli import main
from fastols._compile.cpus import portable_cpus

PACKAGE = Path(fastols.__file__).parent
WARM = "from fastols._warm.workers import compile_features; print(*compile_features(['Arrow'], {cpu!r}))"
COUNT_COMPILES = """
from numba.core import event
from fastols._warm.features import FEATURES
with event.install_recorder("numba:compile") as recorder:
    FEATURES["Arrow"]()
print(len(recorder.buffer))
"""
UNREACHED = """
import importlib, pkgutil, sys, fastols
sys.modules.update(dict.fromkeys(["pandas", "polars", "pyarrow", "xarray", "dask", "matplotlib", "duckdb"]))
from numba.core.dispatcher import Dispatcher
from fastols._warm.features import FEATURES
for feature in FEATURES.values():
    feature()
for module in pkgutil.walk_packages(fastols.__path__, "fastols."):
    if not {"cuda", "cuda_target", "dask", "jit", "_jit", "__main__"} & set(module.name.split(".")):
        for name, value in vars(importlib.import_module(module.name)).items():
            if isinstance(value, Dispatcher) and not value.overloads:
                print(module.name, name)
"""


def run(code, folder=PACKAGE.parent, **variables):
    inherited = {name: value for name, value in os.environ.items() if folder == PACKAGE.parent or "NUMBA" not in name}
    environment = inherited | {"PYTHONPATH": str(folder)} | variables
    return subprocess.check_output([sys.executable, "-c", code], cwd=folder, env=environment, text=True).strip()


def test_the_features_reach_every_kernel_without_an_extra():
    assert run(UNREACHED) == ""


@pytest.mark.skipif("x86-64-v3" not in portable_cpus(), reason="needs AVX2")
def test_a_portable_cache_in_a_read_only_install(tmp_path):
    shutil.copytree(PACKAGE, tmp_path / "built" / "fastols", ignore=shutil.ignore_patterns("__pycache__"))
    assert run(WARM.format(cpu="x86-64-v3"), tmp_path / "built") == "Arrow"
    moved = (tmp_path / "built").rename(tmp_path / "deployed")
    assert run(COUNT_COMPILES, moved, NUMBA_CPU_NAME="haswell") == "0"
    # Permissions don't stop root, so this is how Numba comes to find no writable folder.
    no_folder = "import tempfile\ndef refuse(**_): raise PermissionError\ntempfile.TemporaryFile = refuse\n"
    assert run(no_folder + COUNT_COMPILES, moved) == "0"
    chooses = "from fastols._compile.cpus import portable_cpus; print(portable_cpus()[0])"
    assert run(chooses, moved, NUMBA_CPU_FEATURES="-avx2") == "x86-64-v2"


def test_an_unknown_cpu(capsys):
    assert main(["warm", "--cpu", "pentium9"]) == 1
    assert portable_cpus()[0] in capsys.readouterr().err
