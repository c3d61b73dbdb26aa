"""The denoiser and the upscalers, which no model package holds."""

from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional

LEAK = 0.2
RESIDUAL_SCALE = 0.2
FEATURES = 32


def convolution(inputs: int, outputs: int) -> nn.Module:
    return nn.Conv2d(inputs, outputs, 3, padding=1)


def relu_chain(*channels: int) -> nn.Module:
    return nn.Sequential(*(nn.Sequential(convolution(*pair), nn.ReLU()) for pair in pairwise(channels)))


def leaky(inputs: int = FEATURES, outputs: int = FEATURES) -> nn.Module:
    return nn.Sequential(convolution(inputs, outputs), nn.LeakyReLU(LEAK))


class UNet(nn.Module):
    """Open Image Denoise's network. Height and width are multiples of 16."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        encoder = [(channels, 32, 32), (32, 48), (48, 64), (64, 80)]
        decoder = [(96 + 64, 112, 112), (112 + 48, 96, 96), (96 + 32, 64, 64), (64 + channels, 64, 32)]
        self.encoder = nn.ModuleList(relu_chain(*level) for level in encoder)
        self.bottom = relu_chain(80, 96, 96)
        self.decoder = nn.ModuleList(relu_chain(*level) for level in decoder)
        self.last = convolution(32, 3)

    def forward(self, x: Tensor) -> Tensor:
        skips = []
        for level in self.encoder:
            skips.append(x)
            x = functional.max_pool2d(level(x), 2)
        x = self.bottom(x)
        for level in self.decoder:
            x = level(torch.cat([functional.interpolate(x, scale_factor=2.0), skips.pop()], dim=1))
        return self.last(x)


class Residual(nn.Sequential):
    def __init__(self, *layers: nn.Module, scale: float = 1.0) -> None:
        super().__init__(*layers)
        self.scale = scale

    def forward(self, x: Tensor) -> Tensor:
        branch = super().forward(x)
        return x + (branch if self.scale == 1.0 else branch * self.scale)


class Dense(nn.Module):
    """Five convolutions, each of which sees all the results before it."""

    def __init__(self) -> None:
        super().__init__()
        self.layers = nn.ModuleList(leaky(FEATURES * count) for count in range(1, 5))
        self.last = convolution(FEATURES * 5, FEATURES)

    def forward(self, x: Tensor) -> Tensor:
        seen = [x, self.layers[0](x)]
        for layer in self.layers[1:]:
            seen.append(layer(torch.cat(seen, dim=1)))
        return self.last(torch.cat(seen, dim=1))


def residual_in_residual(depth: int) -> nn.Module:
    return Residual(*(Residual(Dense(), scale=RESIDUAL_SCALE) for _ in range(depth)), scale=RESIDUAL_SCALE)


def esrgan() -> nn.Module:
    trunk = Residual(*(residual_in_residual(3) for _ in range(3)), convolution(FEATURES, FEATURES))
    upsample = nn.Upsample(scale_factor=2.0)
    return nn.Sequential(convolution(3, FEATURES), trunk, upsample, leaky(), leaky(), convolution(FEATURES, 3))


def radeon_esrgan() -> nn.Module:
    """The layers of RadeonML's esrgan-03x2x32."""
    trunk = Residual(*(residual_in_residual(2) for _ in range(3)), leaky())
    return nn.Sequential(leaky(3), trunk, leaky(), nn.PixelShuffle(2), leaky(FEATURES // 4), convolution(FEATURES, 3))


class RadeonFast(nn.Module):
    """The layers of RadeonML's upscale2x_fast."""

    def __init__(self) -> None:
        super().__init__()
        self.first = leaky(3)
        self.pairs = nn.ModuleList(nn.Sequential(leaky(), leaky()) for _ in range(3))
        merge = nn.Conv2d(FEATURES * 4, FEATURES, 1)
        self.last = nn.Sequential(merge, nn.LeakyReLU(LEAK), leaky(), relu_chain(FEATURES, 12), nn.PixelShuffle(2))

    def forward(self, x: Tensor) -> Tensor:
        seen = [self.first(x)]
        for pair in self.pairs:
            seen.append(pair(seen[-1]))
        return self.last(torch.cat(seen[1:] + seen[:1], dim=1))
