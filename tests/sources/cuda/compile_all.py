"""python -m tests.sources.cuda.compile_all LAUNCHES: compile recorded launches for sm_90, with no device."""

import pickle
import sys
from pathlib import Path
from types import SimpleNamespace
from unittest import mock

from cuda.core import Linker, LinkerOptions, ObjectCode
from numba import cuda

from fastols._compile.cuda_target import device_kernel

HOPPER = (9, 0)


def compiled(kernel, choices, arguments):
    """PTX and machine code."""
    dispatcher = device_kernel(kernel, choices)
    # Numba asks the current device what to compile device functions for, whatever it was told for the kernel.
    with mock.patch("numba.cuda.dispatcher.get_current_device", lambda: SimpleNamespace(compute_capability=HOPPER)):
        ptx, _ = cuda.compile_ptx(dispatcher.py_func, tuple(map(dispatcher.typeof_pyval, arguments)), cc=HOPPER)
    linker = Linker(ObjectCode.from_ptx(ptx.encode()), options=LinkerOptions(arch="sm_90"))
    return ptx, bytes(linker.link("cubin").code)


if __name__ == "__main__":
    path = Path(sys.argv[1])
    path.write_bytes(pickle.dumps([compiled(*launch) for launch in pickle.loads(path.read_bytes())]))
