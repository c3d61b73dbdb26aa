"""The torch.compile backend as a whole: autograd's ways, fallbacks, mixed precision and memory."""

import copy

import anylane
import anylane.torch
import pytest
import torch
from frameworks.torch_checks import assert_close, assert_same_gradients, compiled
from torch import nn

pytestmark = pytest.mark.filterwarnings("error::anylane.torch.FallbackWarning")


@pytest.fixture
def network():
    torch.manual_seed(0)
    return nn.Sequential(nn.Conv2d(3, 16, 3, bias=False), nn.BatchNorm2d(16), nn.SiLU(), nn.Conv2d(16, 4, 1))


@pytest.fixture
def runs(monkeypatch):
    """The model and inputs of each run."""
    calls, run = [], anylane.Model.run
    monkeypatch.setattr(anylane.Model, "run", lambda *call, **options: calls.append(call) or run(*call, **options))
    return calls


def test_passes_interleave_and_repeat(network):
    reference, fast = copy.deepcopy(network).double(), compiled(network, "cpu")
    batches = [torch.randn(count, 3, 8, 8) for count in (2, 2, 3)]
    for function, dtype in (fast, torch.float32), (reference, torch.float64):
        losses = [function(batch.to(dtype)).square().mean() for batch in batches]
        losses[0].backward(retain_graph=True)
        function(batches[1].to(dtype) + 1)
        sum(losses).backward()
    assert_same_gradients(network, reference, 1e-4)
    for ours, theirs in zip(network.buffers(), reference.buffers(), strict=True):
        assert_close(ours, theirs, 1e-5)


def test_activations_stay_on_the_device_and_are_not_copied(network, device, runs):
    fast = compiled(network, device)
    for _ in range(2):
        fast(torch.randn(2, 3, 8, 8)).sum().backward()
    (forward, inputs), (_, first), _, (_, second) = runs
    assert [name for name, value in first.items() if not isinstance(value, anylane.Tensor)] == ["tangents_1"]
    assert all(first[name] is second[name] for name in first if name != "tangents_1")
    # Only the normalization reads and writes all of the first layer's result.
    steps = forward.session(inputs).profile()
    assert sum(step.primitive == "map" and step.bytes >= 2 * 4 * 2 * 16 * 6 * 6 for step in steps) == 1


@pytest.mark.parametrize("freeze", [False, True])
def test_inference_follows_the_weights(network, freeze, runs):
    fast, images = compiled(network.eval(), "cpu", freeze=freeze), torch.randn(2, 3, 8, 8)
    with torch.no_grad():
        for _ in range(2):
            assert_close(fast(images), network(images), 1e-5)
            network[0].weight.mul_(-2)
            network[1].running_mean.add_(1)
    assert (len(runs[0][0].inputs) == 1) == freeze


def test_freezing_finds_the_weights_when_inputs_share_memory():
    def function(first, second, shift):
        total = first + second
        first += 1
        return layer(total) + shift

    layer, ours = nn.Linear(2, 2), torch.randn(3, 2)
    fast, theirs = compiled(function, "cpu", freeze=True), ours.clone()
    with torch.no_grad(), pytest.warns(anylane.torch.FallbackWarning, match="as_strided"):
        results = [fast(ours[:2], ours[1:], torch.full((2,), shift)) for shift in (1.0, 2.0)]
    for result, shift in zip(results, (1.0, 2.0), strict=True):
        assert_close(result, function(theirs[:2], theirs[1:], shift), 1e-5)


def test_weights_made_in_inference_mode_are_followed():
    with torch.inference_mode():
        layer, x = nn.Linear(2, 2), torch.randn(3, 2)
        fast = compiled(layer, "cpu", freeze=True)
        for _ in range(2):
            assert_close(fast(x), layer(x), 1e-5)
            layer.weight.mul_(-2)


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
def test_batch_statistics_stay_wide_under_autocast(dtype):
    layers, images = [nn.BatchNorm2d(3) for _ in range(2)], (1000 * torch.randn(2, 3, 4, 4)).to(dtype)
    with torch.autocast("cpu", dtype), pytest.warns(anylane.torch.FallbackWarning, match="batch_norm"):
        results = [function(images) for function in (compiled(layers[0], "cpu"), layers[1])]
    torch.stack(results).float().square().sum().backward()
    assert_close(layers[0].running_var, layers[1].running_var, 1e-5)
    assert_same_gradients(*layers, 1e-5)


def test_what_is_lacking_is_named_and_runs_in_pytorch(network):
    def function(network, images):
        return network[3](network[:3](images).sort(1).values.lgamma())

    reference, images = copy.deepcopy(network).double(), torch.randn(2, 3, 8, 8)
    network[2], reference[2] = nn.Softplus(), nn.Softplus()
    with pytest.warns(anylane.torch.FallbackWarning, match="aten.lgamma.*aten.sort"):
        compiled(function, "cpu")(network, images).sum().backward()
    function(reference, images.double()).sum().backward()
    assert_same_gradients(network, reference, 1e-4)


def test_pytorch_finds_memory_as_it_would_have_left_it():
    def function(x):
        return (2 * x)[1:].as_strided((2, 3), (1, 2)).exp()

    x = torch.randn(3, 4)
    with pytest.warns(anylane.torch.FallbackWarning, match="as_strided"):
        assert_close(compiled(function, "cpu")(x), function(x), 1e-6)


def test_dropout_uses_one_mask_in_both_passes():
    x = torch.ones(1000, requires_grad=True)
    fast = compiled(nn.Dropout(0.5), "cpu")
    with pytest.warns(anylane.torch.FallbackWarning, match="dropout"):
        result = fast(x)
    result.sum().backward()
    assert 400 < result.count_nonzero() < 600
    assert torch.equal(x.grad, result)
    assert not torch.equal(fast(x), result)


def test_a_seed_gives_pytorchs_random_numbers():
    def function(x):
        return nn.functional.dropout(2 * x) + torch.rand(20)

    torch.manual_seed(0)
    expected = function(torch.ones(20))
    torch.manual_seed(0)
    with pytest.warns(anylane.torch.FallbackWarning, match="dropout"):
        assert_close(compiled(function, "cpu")(torch.ones(20)), expected, 1e-6)


def test_a_number_that_varies_keeps_the_sign_of_zero():
    fast = compiled(lambda x, factor: x * factor, "cpu")
    assert [bool(fast(torch.ones(1), factor).signbit()) for factor in (1.0, 2.0, 0.0, -0.0)] == [False] * 3 + [True]


def test_views_mutations_and_numbers_keep_their_meaning():
    def function(x, total, factor):
        total += x.detach().sum()
        y = x * factor
        return y, y.t()[1:], x[0], torch.arange(3.0)

    fast, x, total = compiled(function, "cpu"), torch.randn(3, 4, requires_grad=True), torch.zeros(())
    for factor in 2.0, 3.0, 4.5:
        results = fast(x, total, factor)
        for ours, theirs in zip(results, function(x, torch.zeros(()), factor), strict=True):
            assert_close(ours, theirs, 1e-6)
        assert results[1].untyped_storage() is results[0].untyped_storage()
        results[3].zero_()
    assert_close(total, 3 * x.sum(), 1e-6)


@pytest.mark.parametrize(("loss_scale", "gain"), [(1e-9, 1), (1e9, 1), (1, 3e4)])
def test_mixed_precision_scales_any_loss(network, device, loss_scale, gain, runs):
    """The gain makes the first try overflow, which costs no step."""
    if device == "cpu":
        pytest.skip("the CPU gains nothing from FP16")
    with torch.no_grad():
        network[3].weight *= gain
    reference, images = copy.deepcopy(network).double(), torch.randn(2, 3, 8, 8)
    fast = compiled(network, device, precision="fp16")
    for _ in range(3):
        (fast(images).square().mean() * loss_scale).backward()
        (reference(images.double()).square().mean() * loss_scale).backward()
        assert_same_gradients(network, reference, 1e-2)
    session = runs[-1][0].session(runs[-1][1])
    session.run()
    assert session.info().half_precision
    assert not session.info().overflowed


def test_activations_too_large_for_half_lead_to_fp32(network, device):
    if device == "cpu":
        pytest.skip("the CPU gains nothing from FP16")
    reference, images = copy.deepcopy(network).double(), 1e6 * torch.randn(2, 3, 8, 8)
    with pytest.warns(RuntimeWarning, match="now trains in FP32"):
        compiled(network, device, precision="fp16")(images).square().mean().backward()
    reference(images.double()).square().mean().backward()
    assert_same_gradients(network, reference, 1e-3)


class Clipped(torch.autograd.Function):
    @staticmethod
    def forward(_context, x):
        return 2 * x

    @staticmethod
    def backward(_context, gradient):
        return 2 * gradient.clamp(-1, 1)


@pytest.mark.parametrize(
    ("function", "dtype"), [(lambda x: 2 * x.float(), torch.float16), (lambda x: Clipped.apply(x), torch.float32)]
)
def test_gradients_that_cannot_be_scaled_lead_to_fp32(function, dtype, device):
    if device == "cpu":
        pytest.skip("the CPU gains nothing from FP16")
    x = torch.ones(4, dtype=dtype, requires_grad=True)
    with pytest.warns(RuntimeWarning, match="now trains in FP32"):
        compiled(function, device, precision="fp16")(x).mean().backward()
    assert x.grad.tolist() == [0.5] * 4


def test_a_network_of_halves_may_overflow(device):
    def function(x, weights):
        return nn.functional.conv2d(nn.functional.conv2d(x, weights), weights).sigmoid()

    x, weights = torch.full((1, 16, 4, 4), 1e4).half(), torch.ones(16, 16, 1, 1).half().requires_grad_()
    assert compiled(function, device)(x, weights).eq(1).all()


def test_a_batch_that_does_not_fit_says_what_it_needs(network, device):
    fast = compiled(network, device)
    with pytest.raises(anylane.Error, match=r"does not fit: it needs about [\d.]+ GiB, and .* has [\d.]+ [GM]iB"):
        fast(torch.zeros(()).expand(4096, 3, 2048, 2048))
    assert fast(torch.randn(2, 3, 8, 8)).isfinite().all()


def test_idle_shapes_give_up_their_memory(network, monkeypatch, runs):
    monkeypatch.setattr(anylane.torch._memory, "_IDLE_SHARE", 0)
    fast = compiled(network, "cpu")
    for size in 64, 64, 65, 64:
        fast(torch.randn(2, 3, size, size)).sum().backward()
    first, again, _, later = (model for model, _ in runs[::2])
    assert first is again
    assert first is not later


def test_an_unknown_option_is_named(network):
    with pytest.raises(Exception, match=r"the options are .* not \['speed'\]"):
        compiled(network, "cpu", speed=9)(torch.randn(2, 3, 8, 8))
