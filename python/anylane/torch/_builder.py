"""What the translation of an ATen operator is written with."""

# ruff: noqa: ANN401 (what a traced graph holds has no static type)
from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch.fx import Node

from .._graph import Graph

# With ONNX's numbers for them.
DTYPES = {
    torch.float32: 1,
    torch.uint8: 2,
    torch.int8: 3,
    torch.int16: 5,
    torch.int32: 6,
    torch.int64: 7,
    torch.bool: 9,
    torch.float16: 10,
}
MAX_RANK = 8


def dtype_name(dtype: torch.dtype) -> str:
    return str(dtype).removeprefix("torch.")


def require(condition: object) -> None:
    """Leaves this use of the operator to PyTorch unless the condition holds."""
    if not condition:
        raise NotImplementedError


class Value(str):
    """The name of a tensor in a graph, with what PyTorch knows of it."""

    __slots__ = ("dtype", "known", "shape")
    shape: tuple[int, ...]
    dtype: torch.dtype
    known: torch.Tensor | None
    """The elements of a constant."""

    def __new__(cls, name: str, like: torch.Tensor, known: torch.Tensor | None = None) -> Value:
        value = super().__new__(cls, name)
        value.shape, value.dtype, value.known = tuple(like.shape), like.dtype, known
        return value


class Builder:
    """Adds nodes for one node of PyTorch's. Calling it adds an ONNX operator."""

    def __init__(self, graph: Graph, node: Node) -> None:
        self.graph, self.node = graph, node
        self.result: Any = node.meta.get("val")

    def __call__(self, operator: str, *inputs: object, **attributes: Any) -> str:
        return self.several(1, operator, *inputs, **attributes)[0]

    def several(self, count: int, operator: str, *inputs: object, **attributes: Any) -> tuple[str, ...]:
        """An operator with `count` outputs. A list among the inputs becomes a constant of integers."""
        arrays = [np.array(item, np.int64) if isinstance(item, list | tuple) else item for item in inputs]
        return self.graph.node(operator, *arrays, outputs=count, name=self.node.name, **attributes)

    def typed(self, value: Value | float, dtype: torch.dtype | None = None) -> str:
        """A tensor or number in the given type, by default the result's."""
        dtype = dtype or self.result.dtype
        if isinstance(value, Value):
            return value if value.dtype == dtype else self("Cast", value, to=DTYPES[dtype])
        try:
            number = torch.scalar_tensor(value, dtype=dtype)
        except RuntimeError as error:  # It does not fit, and each operator has its own way with that.
            raise NotImplementedError from error
        return self.graph.constant(number.numpy())

    def mixed(self, operator: str, *inputs: Value | float) -> str:
        """An operator whose inputs all take the result's type, except that none is rounded to half beforehand."""
        if self.result.dtype == torch.float16 and any(getattr(item, "dtype", None) != torch.float16 for item in inputs):
            wide = self(operator, *(self.typed(item, torch.float32) for item in inputs))
            return self("Cast", wide, to=DTYPES[torch.float16])
        return self(operator, *map(self.typed, inputs))

    def reshape(self, value: str, shape: Sequence[int]) -> str:
        return self("Reshape", value, tuple(shape), allowzero=1)

    def slice(self, value: str, axis: int, start: int, end: int, step: int = 1) -> str:
        return self("Slice", value, [start], [end], [axis], [step])

    def constant(self, tensor: torch.Tensor) -> Value:
        """What the tensor repeats is stored once."""
        core = tensor.detach()[tuple(slice(None if stride else 1) for stride in tensor.stride())]
        name = self.graph.constant(core.numpy())
        return Value(name if core.shape == tensor.shape else self("Expand", name, tuple(tensor.shape)), tensor, tensor)
