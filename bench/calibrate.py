"""Gives a PyTorch module seeded weights under which its result depends on its input and rounding stays small."""

import torch
from torch import Tensor, nn

from bench.seeded import ACTIVATION_MEAN, Shape, calibration_sample, noise, pooled_means

CONVOLUTIONS = (nn.Conv1d, nn.Conv2d, nn.ConvTranspose2d)


def seed_parameters(module: nn.Module) -> None:
    """Frozen parameters, such as YOLO's box bins, are constants of the architecture and stay."""
    for seed, (name, parameter) in enumerate(module.named_parameters()):
        if not parameter.requires_grad:
            continue
        values = torch.from_numpy(noise((parameter.numel(),), seed)).reshape(parameter.shape)
        if parameter.squeeze().dim() > 1:
            parameter.copy_(values.mul_(parameter[0].numel() ** -0.5))
        else:
            parameter.copy_(values * 0.1 + (0.0 if name.endswith("bias") else 1.0))


def calibrate_norm(norm: nn.Module, inputs: tuple[Tensor, ...]) -> None:
    values = inputs[0].transpose(0, 1).flatten(1)
    variance = values.var(dim=1)
    norm.running_mean.copy_(values.mean(dim=1))
    norm.running_var.copy_(variance + 0.1 * variance.mean())  # A nearly still channel must not become an amplifier.
    if norm.bias is not None:
        norm.bias += ACTIVATION_MEAN


def target_mean(layer: nn.Module, output: Tensor) -> Tensor | float:
    if output[0].numel() == len(layer.bias):
        return torch.from_numpy(pooled_means(len(layer.bias)))
    return ACTIVATION_MEAN if isinstance(layer, CONVOLUTIONS) else 0.0


def calibrate_layer(layer: nn.Module, inputs: tuple[Tensor, ...], output: Tensor) -> Tensor:
    """Scales a layer to unit variance, and moves its mean where a bias lets it."""
    axis = output.dim() - 1 if isinstance(layer, nn.Linear) else 1
    values = output.transpose(0, axis).flatten(1)
    mean = values.mean(dim=1, keepdim=True)
    centred = layer.bias is not None
    spread = (values - mean if centred else values).square().mean().sqrt()
    if spread < 1e-6:  # It does not see the input: a position embedding, say.
        return output
    layer.weight /= spread
    if centred:
        layer.bias.copy_((layer.bias - mean[:, 0]) / spread + target_mean(layer, output))
    return layer.forward(*inputs)


def calibrate(module: nn.Module, shape: Shape) -> None:
    """One pass over a seeded batch sets each layer from what the layers before it now give."""
    hooks = []
    for layer in module.modules():
        if getattr(layer, "running_mean", None) is not None:
            hooks.append(layer.register_forward_pre_hook(calibrate_norm))
        elif isinstance(layer, (nn.Linear, *CONVOLUTIONS)) and layer.weight.requires_grad:
            hooks.append(layer.register_forward_hook(calibrate_layer))
    with torch.no_grad():
        seed_parameters(module)
        module(torch.from_numpy(calibration_sample(shape)))
    for hook in hooks:
        hook.remove()
