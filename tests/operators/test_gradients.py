"""The operators of training, without PyTorch: by the identities that define a gradient, and with bad arguments."""

import anylane
import numpy as np
import pytest
from operators.single_node import reals

IMAGES = reals(2, 6, 7, 5)


def run(device, operator, *arrays, outputs=1, **attributes):
    graph, feeds = anylane.Graph(), {f"x{index}": array for index, array in enumerate(arrays)}
    names = [graph.input(name, array.shape, array.dtype) for name, array in feeds.items()]
    graph.output(*graph.node(operator, *names, outputs=outputs, **attributes))
    return list(anylane.load(graph, device).run(feeds).values())


def test_a_weight_gradient_is_the_adjoint_of_its_convolution(device):
    window = {"kernel_shape": [3, 2], "strides": [2, 1], "pads": [1, 0, 2, 1], "group": 2}
    weights = reals(4, 3, 3, 2)
    (result,) = run("cpu", "Conv", IMAGES, weights, **window)
    (gradient,) = run(device, "anylane.ConvWeightGradient", result, IMAGES, **window)
    assert np.vdot(gradient, weights) == pytest.approx(np.vdot(result, result), rel=1e-5)


def test_a_pool_sends_each_gradient_to_the_first_maximum(device):
    x, window = IMAGES.round(), {"kernel_shape": [3, 2], "strides": [2, 1], "pads": [1, 1, 1, 0]}
    maxima, places = run("cpu", "MaxPool", x, outputs=2, **window)
    gradient = reals(*maxima.shape)
    expected = np.bincount(places.ravel(), gradient.ravel(), x.size).reshape(x.shape)
    np.testing.assert_allclose(run(device, "anylane.MaxPoolGradient", gradient, x, **window)[0], expected, atol=1e-6)


def test_moments_survive_a_large_mean(device):
    x = IMAGES + 1000
    mean, variance = run(device, "anylane.ChannelMoments", x, outputs=2)
    np.testing.assert_allclose(mean, x.mean((0, 2, 3), np.float64), 1e-6)
    np.testing.assert_allclose(variance, x.var((0, 2, 3), np.float64), 1e-4)


ONE_BY_ONE = {"kernel_shape": [1, 1]}


@pytest.mark.parametrize(
    ("operator", "arrays", "attributes", "message"),
    [
        ("ChannelMoments", [reals(3)], {}, "rank"),
        ("ChannelMoments", [reals(0, 3)], {}, "empty"),
        ("ChannelMoments", [IMAGES.astype(np.float64)], {}, "not supported for float64"),
        ("BatchNormalizationGradient", [IMAGES, IMAGES, reals(6), reals(5), reals(6)], {}, "shape"),
        ("BatchNormalizationGradient", [IMAGES[:1], IMAGES, reals(6), reals(6), reals(6)], {}, "shape"),
        ("ConvWeightGradient", [IMAGES, IMAGES], {}, "kernel_shape"),
        ("ConvWeightGradient", [IMAGES, IMAGES], {"kernel_shape": [3, 3]}, "shape"),
        ("ConvWeightGradient", [IMAGES, IMAGES], {**ONE_BY_ONE, "group": 4}, "do not make 4 groups"),
        ("ConvWeightGradient", [IMAGES.astype(np.int32)] * 2, ONE_BY_ONE, "not supported for int32"),
        ("MaxPoolGradient", [IMAGES[:, :2], IMAGES], ONE_BY_ONE, "channels"),
        ("MaxPoolGradient", [IMAGES[0]] * 2, {"kernel_shape": [1]}, "rank"),
    ],
)
def test_bad_arguments_are_named(operator, arrays, attributes, message):
    with pytest.raises(anylane.Error, match=f"{operator}.*{message}"):
        run("cpu", f"anylane.{operator}", *arrays, **attributes)
