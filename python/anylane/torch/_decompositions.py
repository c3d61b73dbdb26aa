"""How AOTAutograd is asked to break operators down into those that are translated."""

# ruff: noqa: ANN401 (what a traced graph holds has no static type)
from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from torch._decomp import core_aten_decompositions, get_decompositions

from ._operators import TRANSLATIONS, aten

_BEYOND_CORE = [
    aten.native_layer_norm, aten.native_layer_norm_backward, aten.native_group_norm, aten.native_group_norm_backward,
    aten.select_scatter, aten.clamp.Tensor, aten.embedding_dense_backward,
]  # fmt: skip


def _normalize_batch(x: Tensor, scale: Tensor | None, shift: Tensor | None, epsilon: float) -> tuple[Tensor, ...]:
    """With the statistics apart, the backward pass can repeat the rest rather than save its result."""
    variance, mean = torch.var_mean(x, [0, *range(2, x.dim())], correction=0)
    result = aten._native_batch_norm_legit_no_training(x, scale, shift, mean, variance, 0.0, epsilon)[0]
    return result, mean, torch.rsqrt(variance + epsilon), variance


def _batch_norm(x: Tensor, scale: Tensor | None, shift: Tensor | None, *rest: Any) -> Any:
    """With or without running statistics. Narrower types need wider statistics, and are left to PyTorch."""
    *running, training, momentum, epsilon = rest
    if not training or x.dtype != torch.float32:
        return NotImplemented
    result, mean, inverse_deviation, variance = _normalize_batch(x, scale, shift, epsilon)
    count = x.numel() // x.shape[1]
    shares = (mean, momentum), (variance, momentum * count / max(count - 1, 1))
    updated = (old * (1 - momentum) + new * share for old, (new, share) in zip(running, shares, strict=False))
    return result, mean, inverse_deviation, *updated


@functools.cache
def decompositions() -> dict[Any, Callable[..., Any]]:
    table = dict(core_aten_decompositions()) | get_decompositions(_BEYOND_CORE)
    gradient = aten.native_batch_norm_backward.default
    frozen_gradient = get_decompositions([gradient])[gradient]
    return {target: function for target, function in table.items() if target not in TRANSLATIONS} | {
        aten._native_batch_norm_legit_functional.default: _batch_norm,
        aten._native_batch_norm_legit.no_stats: _batch_norm,
        gradient: lambda *arguments: NotImplemented if arguments[7] else frozen_gradient(*arguments),
    }
