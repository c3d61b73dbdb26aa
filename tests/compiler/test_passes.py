"""Each pass leaves the steps that it promises, and the right result."""

import numpy as np
import pytest
from compiler.nets import Net


def stem(net, channels=16, size=10, batch=1):
    return net.conv(net.input(batch, 3, size, size), 3, channels)


def upsampled(net, x):
    return net.Resize(
        x, "", [1.0, 1.0, 2.0, 2.0], mode="nearest", coordinate_transformation_mode="asymmetric", nearest_mode="floor"
    )


def test_constants_are_folded(device):
    net = Net()
    x = net.input(3, 5)
    table = net.Softmax(net.MatMul(net.weights(3, 4), net.weights(4, 5)))
    assert net.steps(net.Reshape(net.Add(x, table), net.Shape(x)), device) == {"map": 1}


def test_bias_activation_and_residual_cost_no_step(device):
    net = Net()
    x = stem(net)
    y = net.conv(x, 16, 16)
    assert net.steps(net.Add(net.Mul(y, net.Sigmoid(y)), x), device) == {"convolve": 2}


def test_a_comparison_and_select_fit_in_an_epilogue(device):
    net = Net()
    y = stem(net)
    assert net.steps(net.Where(net.Less(y, 0.0), net.Mul(y, 0.3), y), device) == {"convolve": 1}


def test_a_program_that_is_too_long_is_split(device):
    net = Net()
    y = net.input(7, 9)
    for i in range(30):
        y = net.Add(net.Tanh(y), 0.01 * (i + 1))
    assert 3 < net.steps(y, device)["map"] < 7


@pytest.mark.parametrize("batch", [1, 2])
def test_split_and_concat_are_views(device, batch):
    net = Net()
    first, second = net.Split(stem(net, 32, batch=batch), axis=1, outputs=2)
    joined = net.Concat(first, second, net.Add(net.conv(second, 16, 16), second), axis=1)
    assert net.steps(net.conv(joined, 48, 8, 1), device) == {"convolve": 3}


def test_a_dense_block_shares_one_buffer(device):
    net = Net()
    features = [stem(net)]
    for _ in range(3):
        features.append(net.Relu(net.conv(net.Concat(*features, axis=1), 16 * len(features), 16)))
    assert net.steps(net.conv(net.Concat(*features, axis=1), 64, 8), device) == {"convolve": 5}


def test_an_unaligned_concat_costs_one_copy(device):
    net = Net()
    x = net.input(1, 3, 9, 9)
    joined = net.Concat(net.conv(x, 3, 10), net.conv(x, 3, 13), axis=1)
    assert net.steps(net.conv(joined, 23, 8), device) == {"convolve": 3, "map": 1}


def test_transposes_around_convolutions_leave_no_step(device):
    net = Net()
    y = net.input(2, 9, 11, 3)
    for channels in 3, 32:
        y = net.Transpose(net.conv(net.Transpose(y, perm=[0, 3, 1, 2]), channels, 16), perm=[0, 2, 3, 1])
        y = net.Relu(net.Add(y, net.weights(16)))
        y = net.Concat(y, y, axis=3) if channels == 3 else y
    assert net.steps(y, device) == {"convolve": 2, "map": 1}


def test_convolutions_and_matmuls_share_a_channels_last_buffer(device):
    net = Net()
    x = stem(net, 32)
    y = net.LayerNormalization(net.Transpose(net.conv(x, 32, 32), perm=[0, 2, 3, 1]), net.weights(32), net.weights(32))
    y = net.Add(net.Transpose(net.MatMul(y, net.weights(32, 32)), perm=[0, 3, 1, 2]), x)
    assert net.steps(net.conv(y, 32, 8), device) == {"convolve": 3, "normalize": 1, "matmul": 1}


@pytest.mark.parametrize(("value", "absorbed"), [(0.0, True), (0.5, False)])
def test_only_zero_padding_goes_into_the_window(device, value, absorbed):
    net = Net()
    padded = net.Pad(stem(net), [0, 0, 1, 2, 0, 0, 3, 0], value)
    assert ("map" not in net.steps(net.conv(padded, 16, 8, pads=[0, 1, 0, 0], strides=[2, 2]), device)) == absorbed


@pytest.mark.parametrize("size", [1, 3, 4, 5])
@pytest.mark.parametrize("order", ["alone", "first", "last"])
def test_upsampling_before_a_convolution(device, size, order):
    net = Net()
    fine = stem(net)
    parts = [upsampled(net, net.conv(fine, 16, 32, strides=[2, 2]))]
    if order != "alone":
        parts.insert(order == "first", fine)
    steps = net.steps(net.Relu(net.conv(net.Concat(*parts, axis=1), 16 + 16 * len(parts), 16, size)), device)
    assert steps["map"] <= 1


@pytest.mark.parametrize(("size", "stride", "pad"), [(2, 2, 0), (3, 2, 1), (4, 2, 1), (1, 2, 0), (5, 3, 2)])
def test_a_transposed_convolution_takes_an_epilogue(device, size, stride, pad):
    net = Net()
    y = net.ConvTranspose(
        stem(net, size=5), net.weights(16, 16, size, size), net.weights(16), strides=[stride] * 2, pads=[pad] * 4
    )
    assert net.steps(net.Tanh(y), device)["map"] == 0 or size < stride


@pytest.mark.parametrize("count_include_pad", [0, 1])
def test_an_average_pool_goes_after_a_convolution_that_drops_channels(device, count_include_pad):
    net = Net()
    pooled = net.AveragePool(stem(net, 32), kernel_shape=[3, 3], pads=[1] * 4, count_include_pad=count_include_pad)
    steps = net.compile(net.Relu(net.conv(pooled, 32, 8, 1)), device).profile()
    assert [step.primitive for step in steps] == ["convolve", "convolve", "pool"]


@pytest.mark.parametrize("axis", [-1, 1])
@pytest.mark.parametrize("centred", [True, False])
def test_a_spelled_out_normalization_is_one_step(device, axis, centred):
    net = Net(opset=11)
    x = net.input(2, 6, 6)
    x = net.Sub(x, net.ReduceMean(x, axes=[axis])) if centred else x
    y = net.Div(x, net.Sqrt(net.Add(net.ReduceMean(net.Pow(x, 2.0), axes=[axis]), 0.1)))
    assert net.steps(net.Add(net.Mul(y, net.weights(6)), net.weights(6)), device) == {"normalize": 1}


def test_means_along_different_axes_are_not_one_normalization(device):
    net = Net(opset=11)
    x = net.input(6, 6)
    x = net.Sub(x, net.ReduceMean(x, axes=[0]))
    assert net.steps(net.Div(x, net.Sqrt(net.Add(net.ReduceMean(net.Mul(x, x), axes=[1]), 0.1))), device)["reduce"] == 1


@pytest.mark.parametrize("channels_first", [False, True])
def test_attention_is_one_step(channels_first):
    net = Net()
    queries, keys, values = net.Split(net.input(2, 3, 11, 24), axis=3, outputs=3)
    scores = net.MatMul(net.Mul(queries, 0.6), net.Mul(net.Transpose(keys, perm=[0, 1, 3, 2]), 0.5))
    weights = net.Softmax(net.Add(scores, net.input(2, 1, 1, 11)))
    if channels_first:
        y = net.MatMul(net.Transpose(values, perm=[0, 1, 3, 2]), net.Transpose(weights, perm=[0, 1, 3, 2]))
    else:
        y = net.MatMul(weights, values)
    assert net.steps(y, "cpu") == {"attend": 1}


def test_branches_share_their_stages():
    net = Net()
    x = stem(net)
    branches = [net.conv(net.conv(x, 16, 16), 16, 16) for _ in range(3)]
    steps = net.compile(net.conv(net.Concat(*branches, axis=1), 48, 8), "llvmpipe").profile()
    assert (len(steps), steps[-1].stage + 1) == (8, 4)


def test_a_pyramid_of_pools_is_one_stage():
    net = Net()
    levels = [stem(net, size=7)]
    for _ in range(3):
        levels.append(net.MaxPool(levels[-1], kernel_shape=[3, 5], pads=[1, 2, 1, 2]))
    steps = net.compile(net.conv(net.Concat(*levels, axis=1), 64, 8, 1), "llvmpipe").profile()
    assert [step.stage for step in steps] == [0, 1, 1, 1, 2]


def test_a_chain_needs_memory_for_two_tensors(device):
    net = Net()
    y = stem(net, size=16)
    for _ in range(9):
        y = net.conv(y, 16, 16)
    assert net.compile(y, device).info().working_bytes <= 2 * 16 * 16 * 16 * 4


def test_what_follows_the_last_convolution_stays_in_fp32():
    net = Net()
    y = net.Add(net.conv(stem(net), 16, 8), np.float32(1e6))
    info = net.compile(net.Concat(net.Mul(y, 2.0), net.Neg(y), axis=1), "llvmpipe", "fp16").info()
    assert info.half_precision
    assert not info.overflowed


def test_thousands_of_live_tensors_keep_their_own_memory():
    net = Net()
    x = net.input(2, 8)
    kept = [net.Softmax(net.Mul(x, 0.001 * i)) for i in range(1200)]
    for tensor in kept:
        x = net.Softmax(net.Mul(net.Add(x, tensor), 3.0))
    assert net.steps(net.Concat(x, *kept, axis=0), "cpu")["normalize"] == 2400
