"""Seeded inputs and weights. NumPy draws them, so they are the same under any framework and version."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from bench.compare import Array

Shape = tuple[int, ...]

VOCABULARY = 30522
CHECKED_SEED, OTHER_SEED, CALIBRATION_SEED = 1, 2, 3

# Where calibration puts a layer's mean, in standard deviations. Centred on zero, a random network is chaotic: every
# ReLU amplifies rounding by a fifth, and half precision could not be told from a fault. Here one value in six is cut.
ACTIVATION_MEAN = 1.0


def noise(shape: Shape, seed: int) -> Array:
    """Uniform, with mean 0 and variance 1."""
    values = np.random.default_rng(seed).random(shape, dtype=np.float32)
    values -= 0.5
    values *= np.float32(12**0.5)
    return values


def pooled_means(channels: int) -> Array:
    """Means for a layer after pooling. Pictures differ little there, and centring would magnify rounding."""
    return 3 * noise((channels,), CALIBRATION_SEED)


def pictures(shape: Shape, seed: int) -> Array:
    """NCHW in 0..1, with a tint and patches of several sizes: white noise would pool to the same features each time."""
    random = np.random.default_rng(seed)
    batch, channels, height, width = shape
    result = random.random((batch, channels, 1, 1), dtype=np.float32) * 0.4 + np.zeros(shape, np.float32)
    for side in (1, 5, 23):
        patches = random.random((batch, channels, -(-height // side), -(-width // side)), dtype=np.float32) * 0.2
        result += patches.repeat(side, axis=2).repeat(side, axis=3)[:, :, :height, :width]
    return result


def sample(shape: Shape, seed: int) -> Array:
    """Token numbers for [batch, length], pictures otherwise."""
    return np.random.default_rng(seed).integers(VOCABULARY, size=shape) if len(shape) == 2 else pictures(shape, seed)


def text_inputs(tokens: Array) -> dict[str, Array]:
    """The last three tokens of each text are padding."""
    mask = np.ones_like(tokens)
    mask[:, -3:] = 0
    return {"input_ids": tokens, "attention_mask": mask, "token_type_ids": np.zeros_like(tokens)}


def feed(declared: Sequence[Any], array: Array) -> dict[str, Array]:
    """Names a sample for a model with these inputs."""
    return {declared[0].name: array} if len(declared) == 1 else text_inputs(array)


def calibration_sample(shape: Shape) -> Array:
    """A batch with the same statistics as `shape`, cut down to what calibration needs."""
    return sample((8, shape[1], *(min(side, 256) for side in shape[2:])), CALIBRATION_SEED)
