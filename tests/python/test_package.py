"""The Python package: what it takes, what it gives, and how it fails."""

import gc
import threading
import warnings
from concurrent.futures import ThreadPoolExecutor

import anylane
import numpy as np
import pytest
from tiny_models import CONVOLUTION, model, random, reference

NEGATE = model("(float[a,b] x) => (float[a,b] y) { y = Neg(x) }")


def test_runs_from_a_path_and_from_bytes(device, tmp_path):
    path = tmp_path / "модель 1.onnx"
    path.write_bytes(CONVOLUTION)
    x = random(2, 3, 9, 7)
    for source in (path, str(path), CONVOLUTION, memoryview(CONVOLUTION)):
        results = anylane.load(source, device).run({"x": x})
        np.testing.assert_allclose(results["y"], reference(CONVOLUTION, x), atol=1e-5)


def test_describes_the_model_and_its_device():
    loaded = anylane.load(CONVOLUTION)
    assert loaded.inputs == (anylane.TensorInfo("x", (None, 3, None, None), np.dtype("float32")),)
    assert [info.name for info in loaded.outputs] == ["y"]
    assert (loaded.metadata("author"), loaded.metadata("other")) == ("nobody", None)
    assert loaded.device == anylane.devices()[-1]
    assert "software" in loaded.device_reason
    assert [device.kind for device in anylane.devices()] == ["software", "cpu"]
    assert anylane.load(CONVOLUTION, anylane.devices()[0]).device.id == "vulkan:0"


def test_outputs_come_in_order_and_can_be_chosen(device):
    x = random(1, 3, 5, 5)
    results = anylane.load(CONVOLUTION, device, outputs=["y", "c"]).run(x)
    assert list(results) == ["y", "c"]
    assert results["c"].min() < 0
    np.testing.assert_array_equal(results["y"], np.maximum(results["c"], 0))


def test_results_outlive_later_runs_and_the_model(device):
    loaded = anylane.load(NEGATE, device)
    inputs = [random(*shape, seed=seed) for seed, shape in enumerate([(2, 3), (2, 3), (5, 1), (0, 3), (2, 3)])]
    results = [loaded.run(x)["y"] for x in inputs]
    del loaded
    gc.collect()
    for x, y in zip(inputs, results, strict=True):
        np.testing.assert_array_equal(y, -x, strict=True)


class DLPackOnly:
    def __init__(self, array):
        self.__dlpack__, self.__dlpack_device__ = array.__dlpack__, array.__dlpack_device__


def unaligned(x):
    return np.frombuffer(b"_" + x.tobytes(), x.dtype, offset=1).reshape(x.shape)


@pytest.mark.parametrize(
    "form",
    [
        np.asfortranarray,
        lambda x: x.repeat(2, 1)[:, ::2],
        lambda x: x.astype(">f4"),
        unaligned,
        DLPackOnly,
        memoryview,
        np.ndarray.tolist,
    ],
)
def test_takes_any_array(form):
    x = random(3, 4)
    np.testing.assert_array_equal(anylane.load(NEGATE).run(form(x))["y"], -x, strict=True)


@pytest.mark.parametrize("name", ["bool", "uint8", "int16", "int64", "float16", "bfloat16"])
def test_keeps_types_and_scalars(device, name):
    loaded = anylane.load(model(f"({name} x) => ({name} y) {{ y = Identity(x) }}"), device)
    result = loaded.run(1)["y"]
    assert (result.dtype.name, result.shape, float(result)) == (name, (), 1)


def test_output_whose_size_depends_on_the_data(device):
    loaded = anylane.load(model("(float[n] x) => (int64[1,m] y) { y = NonZero(x) }"), device)
    assert loaded.run([0, 1, 0, 2])["y"].tolist() == [[1, 3]]
    assert loaded.run([0, 0, 5, 0])["y"].tolist() == [[2]]
    assert loaded.run([0, 0, 0, 0])["y"].shape == (1, 0)


@pytest.mark.parametrize(
    ("inputs", "message"),
    [
        ({}, r"inputs are \['x'\]"),
        ({"x": random(1, 3, 4, 4), "z": 1}, "'z'"),
        (random(1, 2, 4, 4), r'"x".*\[1, 2, 4, 4\]'),
        (np.zeros((1, 3, 4, 4)), "float64"),
        (np.zeros((1, 3, 4, 4), complex), "complex128"),
        (np.zeros([1] * 9, np.float32), "axes"),
        ([[1], [2, 3]], "cannot take a list"),
        (None, "object"),
    ],
)
def test_bad_inputs_raise_and_leave_the_model_usable(inputs, message):
    loaded = anylane.load(CONVOLUTION)
    with pytest.raises(anylane.Error, match=message):
        loaded.run(inputs)
    assert loaded.run(random(1, 3, 4, 4))["y"].shape == (1, 4, 4, 4)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"source": "missing.onnx"}, "missing.onnx"),
        ({"source": "a\0b"}, "null"),
        ({"source": CONVOLUTION[:100]}, "truncated"),
        ({"device": "gpu"}, "GPU"),
        ({"precision": "fp8"}, "fp16, fp32"),
        ({"threads": -1}, "thread"),
        ({"outputs": ["nothing"]}, "nothing"),
    ],
)
def test_bad_loads_raise(arguments, message):
    with pytest.raises(anylane.Error, match=message):
        anylane.load(**{"source": CONVOLUTION, **arguments})


def test_threads_share_a_model(device):
    loaded = anylane.load(CONVOLUTION, device)
    start = threading.Barrier(8)

    def work(seed):
        x = random(1, 3, 8 + seed % 2, 8, seed=seed)
        expected = reference(CONVOLUTION, x)
        start.wait()
        for _ in range(20):
            np.testing.assert_allclose(loaded.run(x)["y"], expected, atol=1e-5)

    with ThreadPoolExecutor(8) as pool:
        list(pool.map(work, range(8)))


def test_overflow_is_redone_and_said_once():
    content = model(
        "(float[1,16,4,4] x) => (float[1,16,4,4] y) { a = Conv(x, w)\n b = Relu(a)\n y = Conv(b, w) }",
        w=np.full((16, 16, 1, 1), 100, np.float32),
    )
    loaded, x = anylane.load(content, "llvmpipe", "fp16"), np.full((1, 16, 4, 4), 100, np.float32)
    with warnings.catch_warnings(record=True) as said:
        warnings.simplefilter("always")
        results = [loaded.run(x)["y"] for _ in range(2)]
    assert ["overflowed" in str(warning.message) for warning in said] == [True]
    np.testing.assert_allclose(results, 100 * 1600 * 1600, rtol=1e-5)


def test_session_keeps_tensors_on_the_device(device):
    x = random(1, 3, 8, 8)
    expected = reference(CONVOLUTION, x)
    session = anylane.load(CONVOLUTION, device).session(x)
    x[:] = 0
    with pytest.raises(anylane.Error, match="not run"):
        session.outputs()
    session.run()
    np.testing.assert_allclose(session.outputs()["y"], expected, atol=1e-5)
    assert session.info().operations >= 2 * 27 * expected.size
    assert any("convolve" in step.nodes for step in session.profile())
