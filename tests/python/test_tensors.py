"""Tensors that stay on the device."""

import anylane
import numpy as np
import pytest
from tiny_models import CONVOLUTION, model, random, reference

SUM_AND_PRODUCT = model("(float[n] a, float[n] b) => (float[n] s, float[n] p) { s = Add(a, b)\n p = Mul(a, b) }")


def test_tensor_holds_a_copy(device):
    x = random(3, 4)
    tensor = anylane.Tensor(x.T, device)
    expected = x.T.copy()
    x[:] = 0
    assert (tensor.shape, tensor.dtype, tensor.nbytes) == ((4, 3), np.float32, 48)
    for copy in (tensor.numpy(), np.asarray(tensor), np.from_dlpack(tensor)):
        np.testing.assert_array_equal(copy, expected, strict=True)
    tensor.write(-expected)
    np.testing.assert_array_equal(tensor.numpy(), -expected)
    with pytest.raises(anylane.Error, match=r"\[4, 3\], not float32 \[3, 4\]"):
        tensor.write(x)


def test_outputs_pass_between_models(device):
    first = anylane.load(CONVOLUTION, device)
    second = anylane.load(model("(float[n,c,h,w] x) => (float[n,c,h,w] y) { y = Neg(x) }"), first.device)
    pictures = [random(1, 3, 6, 5, seed=seed) for seed in range(3)]
    middles = [first.run(anylane.Tensor(x, device), on_device=True)["y"] for x in pictures]
    for x, middle in zip(pictures, middles, strict=True):
        assert isinstance(middle, anylane.Tensor)
        assert middle.device == first.device
        np.testing.assert_allclose(second.run(middle)["y"], -reference(CONVOLUTION, x), atol=1e-5)


def test_chosen_outputs_stay_and_others_are_written_in_place(device):
    loaded, a, b = anylane.load(SUM_AND_PRODUCT, device), random(5), random(5, seed=1)
    results = loaded.run({"a": anylane.Tensor(a, device), "b": b}, on_device=["p"])
    assert [type(value) for value in results.values()] == [np.ndarray, anylane.Tensor]
    np.testing.assert_array_equal(results["p"].numpy(), a * b)

    into = {"p": np.empty(5, np.float32), "s": anylane.Tensor.empty([5], "float32", loaded.device)}
    results = loaded.run({"a": a, "b": b}, into=into)
    assert [id(value) for value in results.values()] == [id(into["s"]), id(into["p"])]
    np.testing.assert_array_equal([into["s"].numpy(), into["p"]], [a + b, a * b])


def test_output_whose_size_depends_on_the_data_can_stay(device):
    loaded = anylane.load(model("(float[n] x) => (int64[1,m] y) { y = NonZero(x) }"), device)
    results = [loaded.run(x, on_device="y")["y"] for x in ([0, 1, 0, 2], [3, 3, 0, 0], [0, 0, 0, 0])]
    assert [result.numpy().tolist() for result in results] == [[[1, 3]], [[0, 1]], [[]]]


@pytest.mark.parametrize(("origin", "device"), [("cpu", "llvmpipe"), ("llvmpipe", "cpu"), ("cpu", "cpu")])
def test_tensor_of_another_device_is_taken(origin, device):
    a = random(5)
    results = anylane.load(SUM_AND_PRODUCT, device, threads=1).run({"a": anylane.Tensor(a, origin), "b": a})
    np.testing.assert_array_equal(results["s"], a + a)


def test_wrong_targets_raise_and_leave_the_model_usable(device):
    loaded, a = anylane.load(SUM_AND_PRODUCT, device), anylane.Tensor(random(4), device)
    for options, message in [
        ({"on_device": ["z"]}, r"not \['z'\]"),
        ({"into": {"z": a}}, r"not \['z'\]"),
        ({"into": {"s": a}}, "bound twice"),
        ({"into": {"s": anylane.Tensor.empty([3], device=device)}}, r"its tensor is float32 \[3\]"),
        ({"into": {"s": np.empty(4)}}, "its tensor is float64"),
        ({"into": {"s": [0.0] * 4}}, "only into an array"),
        ({"into": {"s": np.empty(8, np.float32)[::2]}}, "contiguous"),
        ({"into": {"s": np.frombuffer(bytes(16), np.float32)}}, "writable"),
    ]:
        with pytest.raises(anylane.Error, match=message):
            loaded.run({"a": a, "b": a}, **options)
    np.testing.assert_array_equal(loaded.run({"a": a, "b": a})["s"], 2 * a.numpy())
