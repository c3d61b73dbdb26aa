"""Single operators through the torch.compile backend: results and gradients against PyTorch's in FP64."""

import anylane
import pytest
import torch
from frameworks.torch_checks import assert_close, compiled
from torch.nn import functional as f

pytestmark = pytest.mark.filterwarnings("error::anylane.torch.FallbackWarning")


def tied(x):
    return (2 * x).round().detach() + (x - x.detach())


def normalized(x, scale, shift, training=True):
    mean, variance = torch.zeros_like(scale).detach(), torch.full_like(scale, 2).detach()
    return f.batch_norm(x, mean, variance, scale, shift, training), mean, variance


def assigned(x, part):
    x = f.pad(x, (1, 2)).repeat(1, 2)
    x[:, 3:5] *= part
    x[1] = x[0].cumsum(0)
    return x


IMAGES = 2, 20, 9, 7
# A function, and the shapes of its arguments.
CASES = {
    "convolution": (lambda x, w, b: f.conv2d(x, w, b, padding=1), IMAGES, (33, 20, 3, 3), (33,)),
    "pointwise": (f.conv2d, (3, 32, 5, 6), (16, 32, 1, 1)),
    "strided": (lambda x, w: f.conv2d(x, w, stride=2, padding=1), (2, 16, 10, 7), (24, 16, 3, 3)),
    "stem": (lambda x, w: f.conv2d(x, w, stride=2, padding=3), (2, 3, 14, 11), (16, 3, 7, 7)),
    "shortcut": (lambda x, w: f.conv2d(x, w, stride=2), (2, 16, 6, 6), (32, 16, 1, 1)),
    "depthwise": (lambda x, w: f.conv2d(x, w, padding=1, groups=20), IMAGES, (20, 1, 3, 3)),
    "grouped": (lambda x, w: f.conv2d(x, w, None, (3, 1), (0, 2), (1, 2), 4), IMAGES, (12, 5, 2, 3)),
    "transposed": (lambda x, w, b: f.conv_transpose2d(x, w, b, 2), IMAGES, (20, 16, 2, 2), (16,)),
    "transposed, padded": (lambda x, w: f.conv_transpose2d(x, w, None, 2, 1, 1, 2), IMAGES, (20, 3, 3, 3)),
    "one-dimensional": (lambda x, w: f.conv1d(x, w, stride=2), (2, 6, 21), (5, 6, 4)),
    "batch norm": (normalized, IMAGES, (20,), (20,)),
    "batch norm, far from zero": (lambda x, *affine: normalized(x + 40, *affine), IMAGES, (20,), (20,)),
    "batch norm, frozen": (lambda *tensors: normalized(*tensors, training=False), IMAGES, (20,), (20,)),
    "batch norm of rows": (lambda x: f.batch_norm(x, None, None, training=True), (9, 5)),
    "activations": (lambda x: (f.silu(x), f.relu(x), x.sigmoid(), f.relu6(4 * x), f.hardswish(x), f.gelu(x)), (5, 37)),
    "max pool": (lambda x: f.max_pool2d(x, 3, 2, 1), IMAGES),
    "max pool, ties": (lambda x: f.max_pool2d(tied(x), 5, 1, 2), IMAGES),
    "max pool, uneven": (lambda x: f.max_pool2d(tied(x), (2, 3), (3, 2), (1, 0), (2, 1), ceil_mode=True), IMAGES),
    "average pools": (lambda x: (f.avg_pool2d(x, 3, 2, 1), f.adaptive_avg_pool2d(x, (3, 1)), x.mean((2, 3))), IMAGES),
    "channels last": (lambda x: f.adaptive_avg_pool2d(2 * x.permute(0, 3, 1, 2), 1).sin(), IMAGES),
    "upsampling": (lambda x: f.interpolate(x, scale_factor=2.0), IMAGES),
    "resizing": (lambda x: (f.interpolate(x, (12, 5)), f.interpolate(x, (11, 9), mode="bilinear")), (1, 2, 9, 7)),
    "split and join": (lambda x: torch.cat([*x.chunk(2, 1)[::-1], x[:, 3:9] * x[:, 0, None]], 1), IMAGES),
    "linear": (f.linear, (5, 19), (11, 19), (11,)),
    "attention": (f.scaled_dot_product_attention, (2, 2, 7, 8), (2, 2, 9, 8), (2, 2, 9, 6)),
    "layer norm": (lambda x, *affine: f.layer_norm(x, (19,), *affine).log_softmax(2), (3, 4, 19), (19,), (19,)),
    "group norm": (lambda x, *affine: f.group_norm(x, 4, *affine), IMAGES, (20,), (20,)),
    "selection": (
        lambda x: (x.topk(3, 1)[0], x.max(2)[0], x.gather(2, x.min(2, True)[1] // 2 % 3).flip(0, 1)),
        (2, 5, 9),
    ),
    "assignment": (assigned, (3, 8), (3, 2)),
    "embedding": (lambda table: f.embedding(torch.tensor([[1, 4], [4, 0]]), table), (6, 5)),
}
# A software GPU takes seconds to compile each of the others, whose kernels have tests of their own.
ON_EVERY_DEVICE = {"convolution", "strided", "batch norm", "max pool, ties", "upsampling"}


def results_and_gradients(function, arguments):
    arguments = [argument.detach().requires_grad_() for argument in arguments]
    results = function(*arguments)
    results = [results] if isinstance(results, torch.Tensor) else list(results)
    generator = torch.Generator().manual_seed(1)
    loss = sum((result * torch.randn(result.shape, generator=generator)).sum() for result in results)
    return results + list(torch.autograd.grad(loss, arguments))


@pytest.mark.parametrize("name", CASES)
def test_results_and_gradients_are_pytorchs(name, device, full_size):
    if device != "cpu" and not full_size and name not in ON_EVERY_DEVICE:
        pytest.skip("it runs on a GPU with --full-size")
    function, *shapes = CASES[name]
    torch.manual_seed(0)
    arguments = [torch.randn(shape) for shape in shapes]
    expected = results_and_gradients(function, [argument.double() for argument in arguments])
    for ours, theirs in zip(results_and_gradients(compiled(function, device), arguments), expected, strict=True):
        assert_close(ours, theirs, 1e-4)


SMALL = torch.tensor([-128, -7, 0, 6, 127], dtype=torch.int8)
EXACT = {
    "floor division": (lambda x: (x // 3, x // -3, x % 3, x % -3), SMALL),
    "rounded integers": (lambda x: (x.floor(), x.ceil(), x.round()), SMALL),
    "any byte": (lambda x: (x.any(0), x.all(0)), SMALL.byte()),
    "numbers beyond half": (
        lambda x: (x * 2.0**17, x / 2.0**17, x * 2.0**-30),
        torch.tensor([2.0**-4, 2.0**14]).half(),
    ),
}


@pytest.mark.parametrize("name", EXACT)
def test_other_types_are_exact(name, device):
    function, x = EXACT[name]
    torch.testing.assert_close(compiled(function, device)(x), function(x), rtol=0, atol=0)


def test_a_half_bias_gradient_sums_more_pixels_than_half_can_count():
    bias = torch.zeros(1, dtype=torch.half, requires_grad=True)
    result = compiled(f.conv2d, "cpu")(torch.ones(1, 1, 256, 256).half(), torch.ones(1, 1, 1, 1).half(), bias)
    result.backward(torch.full_like(result, 2.0**-10))
    assert bias.grad == 64


def of_a_scalar(x):
    first = torch.tensor(0)
    moved = x.flip(0), x.gather(0, first), x.index_select(0, first), x.scatter(0, first, x), x.topk(1)[0]
    return *moved, x.softmax(0), x.log_softmax(0), x.cumsum(0), x.any(0), *torch.var_mean(x, 0, correction=0)


LEFT_TO_PYTORCH = {
    "an axis of a scalar": (of_a_scalar, torch.tensor(1.5)),
    "numbers beyond the type": (lambda x: (x + 300, x < 300), SMALL),
    "windows of integers": (
        lambda x: (f.max_pool2d(x, 2), f.avg_pool2d(x, 2), f.conv2d(x, x)),
        torch.arange(4).view(1, 1, 2, 2),
    ),
    "many axes": (lambda x: (2 * x[None], x.repeat([2] * 8), x.topk(1)[0]), torch.arange(256.0).view([2] * 8)),
}


@pytest.mark.parametrize("name", LEFT_TO_PYTORCH)
def test_what_anylane_would_refuse_falls_back(name):
    function, x = LEFT_TO_PYTORCH[name]
    with pytest.warns(anylane.torch.FallbackWarning):
        torch.testing.assert_close(compiled(function, "cpu")(x), function(x))


def test_an_empty_batch_has_zero_gradients():
    weights = torch.ones(2, 3, 1, 1, requires_grad=True)
    with pytest.warns(anylane.torch.FallbackWarning):
        compiled(f.conv2d, "cpu")(torch.ones(0, 3, 4, 4), weights).sum().backward()
    assert not weights.grad.any()


@pytest.mark.parametrize(
    "function",
    [
        lambda x, index: f.embedding(index, x),
        lambda x, index: x.index_select(0, index),
        lambda x, index: x.gather(0, index[None]),
        lambda x, index: x.scatter_add(0, index[None], x[:1, :1]),
    ],
    ids=["embedding", "select", "gather", "scatter"],
)
def test_a_negative_index_is_an_error_where_it_is_in_pytorch(function):
    fast, x = compiled(function, "cpu"), torch.arange(6.0).view(3, 2)
    assert torch.equal(fast(x, torch.tensor([2])), function(x, torch.tensor([2])))
    with pytest.raises(anylane.Error, match="out of range"):
        fast(x, torch.tensor([-1]))
