"""Processes, threads, kills and caches: what a program around fastols may do to it."""

import multiprocessing
import os
import shutil
import signal
import subprocess
import sys
import textwrap
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

import fastols
from fastols._compile import pool
from tests.hard_data import hard_rows

PACKAGE = Path(fastols.__file__).parent
# A small kernel, which is quick to compile, that inlines a helper from another file.
PROBE = """
import numpy as np
from fastols._results.evaluate import read_headline
state = np.array([3.0, 0, 3, 1, 0, 5, 0, 2, 2, 1])
print(read_headline(state, True, False, 1.0)[1], sum(read_headline.stats.cache_hits.values()))
"""
posix_only = pytest.mark.skipif(os.name != "posix", reason="needs fork, signals or mprotect")


def start(code, folder=PACKAGE.parent, **environment):
    inherited = {
        name: value for name, value in os.environ.items() if name != "NUMBA_CACHE_DIR" or folder == PACKAGE.parent
    }
    command, variables = (
        [sys.executable, "-c", textwrap.dedent(code)],
        {**inherited, "PYTHONPATH": str(folder), **environment},
    )
    return subprocess.Popen(command, cwd=folder, env=variables, stdout=subprocess.PIPE, text=True)


def finish(process):
    output = process.communicate(timeout=300)[0]
    assert process.returncode == 0
    return output.split()


@pytest.fixture
def install(tmp_path):
    shutil.copytree(PACKAGE, tmp_path / "fastols", ignore=shutil.ignore_patterns("__pycache__"))
    return tmp_path


def negate_slopes(install):
    helper = install / "fastols" / "_math" / "finish.py"
    helper.write_bytes(helper.read_bytes().replace(b"return line.slope * unit", b"return -line.slope * unit"))


def test_import_and_a_fit_load_nothing_optional():
    code = """
        import sys, fastols
        print("numba" in sys.modules)
        fastols.fit([1, 2, 4, 5], [1, 3, 4, 4], by=list("aabb")).to_dict(["slope"])
        print(*{"pandas", "polars", "pyarrow", "narwhals", "xarray", "dask", "numba.cuda.api"} & set(sys.modules))
    """
    assert finish(start(code)) == ["False"]


def test_eight_processes_fill_one_cache(install):
    dtypes = ["f4", "i2", "u1", "i8"] * 2  # Variants of one function, which a shared index would cross.
    code = "import numpy as np, fastols; x = np.arange(9, dtype='{}'); print(fastols.fit(x, 2 * x).slope)"
    for _ in ("empty", "warm"):
        processes = [start(code.format(dtype), install) for dtype in dtypes]
        assert [finish(process) for process in processes] == [["2.0"]] * 8


def test_an_upgrade_never_runs_old_code(install):
    assert [finish(start(PROBE, install)) for _ in range(2)] == [["2.0", "0"], ["2.0", "1"]]
    negate_slopes(install)
    assert finish(start(PROBE, install)) == ["-2.0", "0"]
    assert len(list(install.rglob("*.kernel"))) == 1


def test_a_damaged_cache_is_rebuilt(install):
    finish(start(PROBE, install))
    (cached,) = install.rglob("*.kernel")
    cached.write_bytes(cached.read_bytes()[:-50])
    assert [finish(start(PROBE, install)) for _ in range(2)] == [["2.0", "0"], ["2.0", "1"]]


def test_warming_a_kernel_that_another_process_is_reading(install):
    finish(start(PROBE, install))
    (cached,) = install.rglob("*.kernel")
    late = "from fastols._compile import cache; cache.warming = True; cache.KernelCache.load_overload = lambda *_: None"
    with open(cached, "rb"):
        assert finish(start(late + PROBE, install)) == ["2.0", "0"]
    assert not list(install.rglob("*.partial"))
    assert finish(start(PROBE, install)) == ["2.0", "1"]


def test_no_writable_cache(install):
    # Permissions don't stop root, but a file in a folder's place stops everyone.
    blocked = install / "fastols" / "_results" / "__pycache__"
    blocked.touch()
    assert finish(start(PROBE, install, HOME=str(blocked), XDG_CACHE_HOME=str(blocked))) == ["2.0", "0"]
    assert not list(install.rglob("*.kernel"))


def test_an_upgrade_under_a_live_process_caches_no_old_code(install):
    upgrade = """
import pathlib, fastols._results.evaluate
helper = pathlib.Path("fastols/_math/finish.py")
helper.write_bytes(helper.read_bytes().replace(b"return line.slope * unit", b"return -line.slope * unit"))
"""
    assert finish(start(upgrade + PROBE, install)) == ["2.0", "0"]
    assert finish(start(PROBE, install)) == ["-2.0", "0"]


def test_an_upgrade_of_a_zip_never_runs_old_code(install):
    def run_zipped():
        archive = shutil.make_archive(install / "elsewhere" / "package", "zip", install, "fastols")
        code = f"import fastols; assert fastols.__file__.startswith({archive!r})" + PROBE
        cache = str(install / "cache")
        return finish(start(code, install / "elsewhere", PYTHONPATH=archive, HOME=cache, XDG_CACHE_HOME=cache))[0]

    assert run_zipped() == "2.0"
    negate_slopes(install)
    assert run_zipped() == "-2.0"


def test_with_numbas_jit_disabled(install):
    code = """
        import numba, numpy as np, fastols
        x = np.arange(9, dtype="i2")
        print(fastols.fit(x, 2 * x).slope, numba.njit(own := lambda: 0) is own)
    """
    assert finish(start(code, install, NUMBA_DISABLE_JIT="1")) == ["2.0", "True"]


def threaded_slopes(_=None):
    x, y = hard_rows("normal", 1_200_000)
    by = np.arange(len(x)) % 3
    return (
        fastols.fit(x, y, threads=3).slope,
        *fastols.fit(x, y, by=by, threads=3).slope,
        fastols.rolling(x, y, 9).slope[-1],
    )


@pytest.mark.filterwarnings("ignore:.*fork.*")
@pytest.mark.parametrize("method", [m for m in ("fork", "spawn") if m in multiprocessing.get_all_start_methods()])
def test_child_processes(method):
    expected = threaded_slopes()  # The pool's threads now exist, and a fork won't copy them.
    with multiprocessing.get_context(method).Pool(2) as children:
        assert children.map_async(threaded_slopes, range(2)).get(120) == [expected] * 2


def test_many_calling_threads():
    with ThreadPoolExecutor(8) as callers:
        assert set(callers.map(threaded_slopes, range(16))) == {threaded_slopes()}


def test_kernels_fit_a_small_stack():
    code = """
        import threading, numpy as np
        from concurrent.futures import ThreadPoolExecutor
        from tests.columns.test_memory_edges import every_walk
        x = np.arange(5000)
        threading.stack_size(512 * 1024)
        print(ThreadPoolExecutor().submit(every_walk, x, x, x % 3).result()[1])
    """
    assert finish(start(code)) == ["[1.", "1.", "1.]"]


def test_a_fit_while_the_interpreter_exits():
    code = """
        import atexit, numpy as np, fastols
        x = np.arange(2e6)
        fastols.fit(x, x, threads=1)
        atexit.register(lambda: print(fastols.fit(x, 2 * x, threads=2).slope))
    """
    assert finish(start(code)) == ["2.0"]


def test_an_error_in_one_task_reaches_the_caller():
    with pytest.raises(ZeroDivisionError):
        pool.run(lambda i: 1 / (i - 5), 20, 4)
    assert pool.run(lambda i: i, 20, 4) == list(range(20))


@posix_only
def test_a_fork_while_another_thread_loads_a_kernel():
    code = """
        import os, signal, threading, time, fastols
        from fastols._compile import cache
        fit, load, loading = fastols.fit, cache.KernelCache.load_overload, threading.Event()
        def slow_load(*arguments):
            loading.set()
            time.sleep(0.1)
            return load(*arguments)
        cache.KernelCache.load_overload = slow_load
        threading.Thread(target=fit, args=([1, 2, 3], [2, 4, 6])).start()
        loading.wait()
        if not os.fork():
            signal.alarm(120)
            print(fit([1, 2, 3], [2, 4, 6]).slope, flush=True)
            os._exit(0)
        os.wait()
    """
    assert finish(start(code, PYTHONWARNINGS="ignore")) == ["2.0"]


@posix_only
def test_a_fork_while_another_thread_imports_scipy():
    code = """
        import os, signal, sys, threading, time, fastols
        fit, importing = fastols.fit([1, 2, 3, 4], [2, 4, 6, 9]), threading.Event()
        def slow_import(event, arguments):
            if event == "import" and arguments[0].startswith("scipy.special.") and not importing.is_set():
                importing.set()
                time.sleep(0.1)
        sys.addaudithook(slow_import)
        threading.Thread(target=fit.conf_int).start()
        assert importing.wait(60)
        if not os.fork():
            signal.alarm(60)
            print(fit.slope_pvalue < 0.01, flush=True)
            os._exit(0)
        os.wait()
    """
    assert finish(start(code, PYTHONWARNINGS="ignore")) == ["True"]


@posix_only
def test_a_kill_during_save_leaves_a_whole_file(tmp_path):
    path = tmp_path / "state"
    code = f"""
        import numpy as np, fastols
        x = np.arange(300_000)
        accumulator = fastols.Accumulator().update(x, 2 * x, by=x // 3)
        while True:
            accumulator.save({str(path)!r})
            print(flush=True)
    """
    for delay in (0.003, 0.011, 0.023):
        with start(code) as process:
            process.stdout.readline()
            time.sleep(delay)
            process.send_signal(signal.SIGKILL)
        assert fastols.Accumulator.load(path).n.sum() == 300_000
