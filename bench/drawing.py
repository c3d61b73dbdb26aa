"""Draws timm architectures at random, one from each of timm's source files, so that no family crowds out the rest."""

import random
from collections.abc import Iterator

import timm
import torch

from bench.suite import Network

MAX_PARAMETERS = 40e6
MAX_SIDE = 256
TRIES = 4  # for a member that is small enough


def small_enough(name: str) -> tuple[int, ...] | None:
    """The architecture's own input size, unless that or the architecture is large."""
    try:
        with torch.device("meta"):
            module = timm.create_model(name)
    except (NotImplementedError, RuntimeError):  # A few compute while they are constructed.
        module = timm.create_model(name)
    shape = tuple(module.pretrained_cfg["input_size"])
    small = sum(parameter.numel() for parameter in module.parameters()) <= MAX_PARAMETERS and shape[1] <= MAX_SIDE
    return shape if small else None


def draw(seed: int) -> Iterator[Network]:
    chance = random.Random(seed)
    families = timm.list_modules()
    for family in chance.sample(families, len(families)):
        members = timm.list_models(module=family)
        exporter = chance.choice(["torchscript", "dynamo"])
        for name in chance.sample(members, min(TRIES, len(members))):
            if shape := small_enough(name):
                yield Network(f"{name}.{exporter}", f"timm/{name}", (1, *shape), exporter=exporter)
                break
