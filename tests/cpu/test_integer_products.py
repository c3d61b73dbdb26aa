"""Quantised products run on the float kernels, and their integers must still be exact."""

import anylane
import numpy as np
import pytest
from onnx import TensorProto, helper, numpy_helper

GENERATOR = np.random.default_rng(0)


def run(device, nodes, x, constants, precision=None):
    graph = helper.make_graph(
        nodes,
        "g",
        [helper.make_tensor_value_info("x", helper.np_dtype_to_tensor_dtype(x.dtype), x.shape)],
        [helper.make_empty_tensor_value_info("y")],
        [numpy_helper.from_array(np.asarray(array), name) for name, array in constants.items()],
    )
    return anylane.load(helper.make_model(graph).SerializeToString(), device, precision=precision).run(x)["y"]


def convolved(x, weights):
    windows = np.lib.stride_tricks.sliding_window_view(x[0].astype(np.int64), weights.shape[2:], (1, 2))
    return np.tensordot(weights.astype(np.int64), windows, [(1, 2, 3), (0, 3, 4)])[None]


def levels(shape, lowest=0):
    return GENERATOR.integers(lowest, 256, shape).astype(np.uint8)


# From one digit of the weights at a time to six, and then too many terms for any.
@pytest.mark.parametrize("terms", [258, 259, 6000, 30000, 65793, 65794])
def test_the_largest_sums_are_exact(device, terms):
    x, weights = levels((3, terms), 250), levels((terms, 5), 0 if terms > 2**15 else 250)
    node = helper.make_node("MatMulInteger", ["x", "w", "", "zero"], ["y"])
    zero = np.array([0, 0, 0, 1, 255], np.uint8)
    actual = run(device, [node], x, {"w": weights, "zero": zero})
    assert np.array_equal(actual, (x.astype(np.int64) @ (weights.astype(np.int64) - zero)).astype(np.int32))


@pytest.mark.parametrize("precision", ["fp32", "fp16"])
def test_a_convolution_that_would_suit_winograd_is_exact(device, precision):
    x, weights = levels((1, 64, 18, 18)), levels((32, 64, 3, 3))
    actual = run(device, [helper.make_node("ConvInteger", ["x", "w"], ["y"])], x, {"w": weights}, precision)
    assert actual.dtype == np.int32
    assert np.array_equal(actual, convolved(x, weights))


def test_sums_stay_integers_for_a_reader_besides_a_cast(device):
    x, weights = levels((1, 64, 6, 6), 200), levels((16, 64, 3, 3), 200)
    nodes = [
        helper.make_node("ConvInteger", ["x", "w"], ["sums"]),
        helper.make_node("Cast", ["sums"], ["reals"], to=TensorProto.FLOAT),
        helper.make_node("Cast", ["reals"], ["rounded"], to=TensorProto.INT32),
        helper.make_node("Sub", ["sums", "rounded"], ["y"]),
    ]
    sums = convolved(x, weights)
    expected = sums - sums.astype(np.float32).astype(np.int64)
    assert expected.any()
    assert np.array_equal(run(device, nodes, x, {"w": weights}), expected)


def test_requantised_ties_round_to_even(device):
    x, weights = levels((1, 32, 18, 18)), GENERATOR.integers(-1, 2, (32, 32, 3, 3)).astype(np.int8)
    constants = {"one": np.float32(1), "middle": np.uint8(128), "w": weights, "zero": np.int8(0), "s": np.float32(16)}
    node = helper.make_node("QLinearConv", ["x", "one", "middle", "w", "one", "zero", "s", "middle"], ["y"])
    expected = (np.round(convolved(x.astype(np.int64) - 128, weights) / 16) + 128).clip(0, 255)
    assert np.array_equal(run(device, [node], x, constants), expected)
