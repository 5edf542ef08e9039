"""The simulator runs any Python. This shows that the kernels also compile, for the arguments that they get."""

import os
import pickle
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import fastols
from tests.hard_data import hard_rows
from tests.sources.cuda.support import HAS_COMPILER, moved, on_simulator, quiet_simulator

pytestmark = [quiet_simulator, on_simulator, pytest.mark.skipif(not HAS_COMPILER, reason="needs the cuda extra")]


def _on_host(argument):
    if isinstance(argument, tuple):
        return getattr(type(argument), "_make", tuple)(map(_on_host, argument))
    return argument.copy_to_host() if hasattr(argument, "copy_to_host") else argument


def _use_every_kernel_and_reader():
    (x, y), keys = hard_rows("normal", 40), np.arange(40) % 2
    fastols.fit(*moved((x, y)))
    fastols.fit(*moved((np.arange(40), y.astype("f4"))), weights=moved(abs(x)), by=moved((keys, keys > 0)))
    with pytest.raises(ValueError, match="row 0"):
        fastols.fit(None, moved(np.ones((2, 2, 40), "u8")), axis=2, weights=moved(-np.ones(40, "i1")))


def test_kernels_compile_for_sm_90(monkeypatch, tmp_path):
    from fastols._sources.cuda import fit_kernels as cuda_fits
    from fastols._sources.cuda import key_kernels as cuda_keys
    from fastols._sources.cuda.device import Gpu

    launches, launch = [], Gpu.launch

    def record(gpu, kernel, threads, *arguments, choices=()):
        launches.append((kernel, choices, _on_host(arguments)))
        launch(gpu, kernel, threads, *arguments, choices=choices)

    monkeypatch.setattr(Gpu, "launch", record)
    _use_every_kernel_and_reader()
    for module in (cuda_fits, cuda_keys):
        own = [f for name, f in vars(module).items() if getattr(f, "__globals__", 0) is vars(module) and name[0] != "_"]
        assert set(own) <= {kernel for kernel, _, _ in launches}

    path = tmp_path / "launches"
    path.write_bytes(pickle.dumps(launches))
    environment = {**os.environ, "NUMBA_ENABLE_CUDASIM": "0"}
    command = [sys.executable, "-m", "tests.sources.cuda.compile_all", path]
    subprocess.run(command, env=environment, cwd=Path(__file__).parents[3], check=True)
    for (kernel, _, _), (ptx, cubin) in zip(launches, pickle.loads(path.read_bytes()), strict=True):
        assert ".target sm_90" in ptx and cubin.startswith(b"\x7fELF"), kernel.__name__
        # Numba types a mix of signed and unsigned integers as a float, which the simulator would not show.
        assert kernel.__module__ != cuda_keys.__name__ or ".f64" not in ptx, kernel.__name__
        assert not any(f"{operation}.f32" in ptx for operation in ("add", "sub", "mul", "fma.rn")), kernel.__name__
