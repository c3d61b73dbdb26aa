"""Rewrites that only a GPU gains from leave the steps that they promise, and the right result."""

from itertools import pairwise

import pytest
from compiler.nets import Net

GPU = "llvmpipe"


def block_with_shortcut(net, join, stride=1):
    x = net.Relu(net.conv(net.input(1, 3, 128 * stride, 128 * stride), 3, 16, 1))
    body = net.conv(net.Relu(net.conv(x, 16, 16, 1, strides=[stride] * 2)), 16, 256, 1)
    return net.conv(join(body, net.conv(x, 16, 256, 1, strides=[stride] * 2)), 256, 16, 1, strides=[8, 8])


@pytest.mark.parametrize("stride", [1, 2])
def test_a_large_shortcut_joins_the_last_convolution_of_its_block(stride):
    net = Net()
    output = block_with_shortcut(net, lambda body, shortcut: net.Relu(net.Add(body, shortcut)), stride)
    steps = net.steps(output, GPU)
    assert (steps["convolve"], steps["map"]) == (4, stride - 1)


def test_a_shortcut_that_is_added_after_the_activation_stays():
    net = Net()
    output = block_with_shortcut(net, lambda body, shortcut: net.Add(net.Relu(body), shortcut))
    assert net.steps(output, GPU) == {"convolve": 5}


def test_a_feature_pyramid_needs_no_upsampled_copy():
    net = Net()
    fine = net.conv(net.input(1, 3, 10, 10), 3, 16)
    coarse = net.Resize(net.conv(fine, 16, 32, strides=[2, 2]), "", [1.0, 1.0, 2.0, 2.0], mode="nearest")
    assert net.steps(net.Relu(net.conv(net.Concat(coarse, fine, axis=1), 48, 16, 1)), GPU) == {"convolve": 4}


@pytest.mark.parametrize("channels", [5, 32])
def test_a_pyramid_of_pools_runs_side_by_side(channels):
    net = Net()
    levels = [net.conv(net.input(2, 3, 11, 14), 3, channels)]
    for _ in range(3):
        levels.append(net.MaxPool(levels[-1], kernel_shape=[5, 5], pads=[2] * 4))
    steps = net.compile(net.conv(net.Concat(*levels, axis=1), 4 * channels, 8, 1), GPU).profile()
    assert len({step.stage for step in steps if step.primitive == "pool"}) == 1


def test_the_arena_is_no_larger_than_two_neighbouring_tensors():
    net = Net()
    y = net.input(1, 3, 8, 8)
    for inputs, outputs in pairwise([3, 48, 32, 32, 48, 4]):
        y = net.conv(y, inputs, outputs)
    assert net.compile(y, GPU).info().working_bytes == (48 + 32) * 8 * 8 * 4
