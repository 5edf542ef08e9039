"""What the GPU path takes, what it refuses, and whose work it waits for."""

import importlib
import subprocess
import sys
from types import SimpleNamespace

import numpy as np
import pytest

import fastols
from tests.hard_data import hard_rows
from tests.reference import MANY_FITS, assert_exact
from tests.sources.cuda.support import OnDevice, cuda, moved, on_gpu, on_simulator, quiet_simulator

pytestmark = quiet_simulator
X, Y = hard_rows("normal", 40)
KEYS = np.arange(40) % 2


def changed(values, index, value):
    values = values.copy()
    values[index] = value
    return values


def test_host_work_leaves_cuda_alone():
    script = (
        "import sys, fastols; fastols.fit([1, 2, 4], [1, 2, 3]);"
        "assert not [name for name in sys.modules if 'cuda' in name and name != '_numba_cuda_redirector']"
    )
    subprocess.run([sys.executable, "-c", script], check=True)


@pytest.mark.parametrize("name", ["x", "y", "weights", "by"])
def test_a_host_column_among_device_columns(name):
    given = {"x": X, "y": Y, "weights": abs(X), "by": KEYS}
    with pytest.raises(ValueError, match=f"{name} is in host memory"):
        fastols.fit(**{**moved(given), name: given[name]})


@pytest.mark.parametrize(
    "options, error, message",
    [
        ({"cov_type": "HC1"}, ValueError, "HC1.*GPU"),
        ({"per": "day"}, ValueError, "needs an x of dates"),
        ({"x": None, "by": KEYS}, ValueError, "x=None"),
        ({"by": KEYS * 0.5}, TypeError, "by must hold integers"),
        ({"by": KEYS[1:]}, ValueError, "one key for each of the 40 rows"),
        ({"x": X[1:]}, ValueError, "lengths differ"),
        ({"y": np.ones((40, 2))}, ValueError, "axis=0"),
        ({"x": X.astype("f2")}, TypeError, "found float16"),
        ({"y": Y + 1j}, TypeError, "found complex128"),
        ({"x": X.astype(">f8")}, TypeError, "found >f8"),
        ({"x": KEYS.astype("M8[s]")}, TypeError, "found datetime64"),
        ({"x": np.zeros(40, "f8,u1")["f0"]}, ValueError, "not aligned"),
        ({"x": X[:0], "y": Y[:0]}, ValueError, "too few rows"),
        ({"x": np.full(40, 0.1)}, ValueError, "x is constant"),
        ({"y": changed(Y, [17, 30], -np.inf)}, ValueError, "row 17 has an infinite"),
        ({"weights": changed(abs(X), 3, np.inf)}, ValueError, "row 3 has an infinite"),
        ({"weights": changed(abs(X), [9, 10], -1), "by": KEYS}, ValueError, "negative, but row 9 has"),
        ({"weights": changed(abs(X), 9, -1), "y": changed(Y, 9, np.nan)}, ValueError, "negative, but row 9 has"),
        ({"x": changed(X, [21, 39], np.nan), "nan_policy": "raise"}, ValueError, "row 21 has a missing"),
        (
            {"y": changed(np.ones((2, 40, 3), order="F"), (1, 5, 2), np.nan), "axis": 1, "nan_policy": "raise"},
            ValueError,
            r"row 5, at index \(1, 5, 2\)",
        ),
    ],
)
def test_refusals(options, error, message):
    with pytest.raises(error, match=message):
        fastols.fit(**moved({"x": X, "y": Y, **options}))


def test_a_mask_is_not_ignored():
    with pytest.raises(ValueError, match="x has a mask"):
        fastols.fit(OnDevice(X, mask=OnDevice(X > 0)), OnDevice(Y))


@pytest.mark.parametrize(
    "call",
    [
        lambda fit, x, y: fit.predict(x),
        lambda fit, x, y: fit.predict(X, by=x),
        lambda fit, x, y: fit[0].interval(x),
        lambda fit, x, y: fit[0].residuals(X, y),
        lambda fit, x, y: fit[0].summary(x, y),
        lambda fit, x, y: fit[0].plot(x, y),
        lambda fit, x, y: fastols.rolling(x, y, 5),
        lambda fit, x, y: fastols.expanding(X, Y, by=x),
        lambda fit, x, y: fastols.ewm("x", "y", span=3, data={"x": X, "y": y}),
        lambda fit, x, y: fastols.linregress(x, y),
        lambda fit, x, y: fastols.linregress(X, y),
    ],
)
def test_calls_without_a_gpu_path_refuse_and_copy_nothing(call):
    with pytest.raises(TypeError, match="only fit and Accumulator.update take arrays on a GPU"):
        call(fastols.fit(X, Y, by=KEYS), *moved((X, Y)))


def test_no_rows_give_no_groups():
    assert fastols.fit(*moved((X[:0], Y[:0])), by=moved(KEYS[:0])).slope.shape == (0,)


@on_simulator
def test_arrays_on_two_gpus(monkeypatch):
    x, y = moved((X, Y))
    second = y.__cuda_array_interface__["data"][0]
    monkeypatch.setattr("fastols._sources.cuda.device.Simulator.holding", lambda address: int(address == second))
    with pytest.raises(ValueError, match="x is on GPU 0, y is on GPU 1"):
        fastols.fit(x, y)


@pytest.fixture
def stream_log(monkeypatch):
    """The streams that were waited for, and launched on, in order."""
    device, log = importlib.import_module("fastols._sources.cuda.device"), []

    def external_stream(handle):
        return SimpleNamespace(handle=handle, synchronize=lambda: log.append(("wait", handle)))

    def launch(gpu, *arguments, **options):
        log.append(("launch", gpu._stream.handle))
        device.Gpu.launch(gpu, *arguments, **options)

    monkeypatch.setattr(cuda, "external_stream", external_stream, raising=False)
    monkeypatch.setattr(device.Simulator, "_join", device.Gpu._join)
    monkeypatch.setattr(device.Simulator, "launch", launch)
    return log


@on_simulator
@pytest.mark.parametrize("x_stream, y_stream, waits, used", [(7, 7, [], 7), (2, 9, [9], 2), (None, None, [], 1)])
def test_every_producer_comes_first(stream_log, x_stream, y_stream, waits, used):
    fastols.fit(OnDevice(X[:20], stream=x_stream), OnDevice(Y[:20], stream=y_stream))
    assert stream_log[: len(waits) + 2] == [*(("wait", other) for other in waits), ("launch", used), ("wait", used)]


def test_cpu_tensors_stay_on_the_cpu(monkeypatch):
    torch = pytest.importorskip("torch")
    x, y = torch.tensor(X, requires_grad=True), torch.tensor(Y)
    with pytest.raises(ValueError, match="x is in host memory"):
        fastols.fit(x, OnDevice(Y))
    monkeypatch.delattr("fastols._sources.cuda.source.CudaSource")
    assert_exact(fastols.fit(x, y), X, Y)
    assert_exact(fastols.fit(x, y, by=torch.tensor(KEYS))[1], X[1::2], Y[1::2], tolerance=MANY_FITS)


@on_simulator
def test_tensors_that_claim_to_be_on_a_gpu(stream_log, monkeypatch):
    torch = pytest.importorskip("torch")
    monkeypatch.setattr(torch.Tensor, "is_cuda", True)
    monkeypatch.setattr(torch.cuda, "current_stream", lambda device: SimpleNamespace(cuda_stream=5))
    x, y = torch.tensor(X, requires_grad=True), torch.tensor(X - 1j * Y).conj().imag
    assert y.is_neg()
    assert_exact(fastols.fit(x[::2], y[::2]), X[::2], Y[::2], tolerance=MANY_FITS)
    assert stream_log[0] == ("launch", 5)
    for refused in (x.bfloat16(), x.to_sparse()):
        with pytest.raises(TypeError, match="x must be a dense tensor of float32"):
            fastols.fit(refused, y)


@on_gpu
@pytest.mark.parametrize("library", ["cupy", "torch"])
def test_rows_still_being_written_on_a_side_stream(library):
    xp = pytest.importorskip(library)
    if library == "torch" and not xp.cuda.is_available():
        pytest.skip("this PyTorch was built without CUDA")
    where = {"device": "cuda"} if library == "torch" else {}
    with xp.cuda.stream(xp.cuda.Stream()) if library == "torch" else xp.cuda.Stream(non_blocking=True):
        x = xp.arange(20_000_000, dtype=xp.float64, **where)
        y = x * 0
        fastols.fit(x, y)  # Compiling would give the stream time to finish.
        for _ in range(200):
            y += x
        assert fastols.fit(x, y).slope == pytest.approx(200, rel=1e-12)


@on_gpu
def test_the_current_device_stays_current():
    cupy = pytest.importorskip("cupy")
    last = cupy.cuda.runtime.getDeviceCount() - 1
    with cupy.cuda.Device(last):
        x, y = cupy.asarray(X), cupy.asarray(Y)
    for current in (0, last):
        with cupy.cuda.Device(current):
            assert_exact(fastols.fit(x, y), X, Y, tolerance=MANY_FITS)
            assert cupy.cuda.runtime.getDevice() == current


def test_any_byte_but_zero_is_true():
    odd = np.array([0, 255, 1, 0, 2, 255], np.uint8).view(bool)
    plain = np.array([False, True, True, False, True, True])
    x = np.array([1.0, 2, 4, 7, 8, 13])
    for arguments in ({"x": odd, "y": x}, {"x": x, "y": odd}, {"x": x, "y": x * x, "weights": odd}):
        expected = fastols.fit(**{name: plain if value is odd else value for name, value in arguments.items()})
        assert fastols.fit(**moved(arguments)).slope == pytest.approx(expected.slope, rel=1e-12)
    assert fastols.fit(*moved((x, x)), by=moved(odd)).n.tolist() == [2, 4]


def test_an_array_still_being_computed_is_awaited():
    class Pending(OnDevice):
        def block_until_ready(self):
            OnDevice.__init__(self, [2.0, 4, 8])

    assert fastols.fit(moved(np.array([1.0, 2, 4])), Pending(np.zeros(3))).slope == pytest.approx(2)
