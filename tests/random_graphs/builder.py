"""Builds one random ONNX graph, keeping track of its values' shapes."""

import math
import random
from dataclasses import dataclass

import numpy as np
from onnx import TensorProto, helper, numpy_helper

OPSET = 21
ELEMENT_LIMIT = 30_000


@dataclass(frozen=True)
class Value:
    """A float32 tensor, with elements that are roughly of size 1."""

    name: str
    shape: tuple[int, ...]

    @property
    def rank(self):
        return len(self.shape)

    @property
    def size(self):
        return math.prod(self.shape)

    def resized(self, axis, size):
        return (*self.shape[:axis], size, *self.shape[axis + 1 :])


class Builder:
    def __init__(self, seed):
        self.random = random.Random(seed)
        self.numbers = np.random.default_rng(seed)
        self.nodes, self.constants, self.inputs, self.values = [], [], [], []
        self.aligned = self.chance(50)
        self._names = 0

    def chance(self, percent):
        return self.random.random() * 100 < percent

    def channels(self):
        """Half of the graphs keep to whole blocks of channels, where concatenating and splitting need no copy."""
        if self.chance(90 if self.aligned else 15):
            return self.random.choice([16, 16, 32, 48])
        return self.random.choice([1, 2, 3, 4, 5, 8, 12, 15, 17, 20, 24, 33])

    def name(self, stem):
        self._names += 1
        return f"{stem}{self._names}"

    def constant(self, array, dtype=np.float32):
        self.constants.append(numpy_helper.from_array(np.asarray(array, dtype), self.name("c")))
        return self.constants[-1].name

    def integers(self, values):
        return self.constant(values, np.int64)

    def weights(self, shape, deviation=1.0, mean=0.0):
        return Value(self.constant(self.numbers.normal(mean, deviation, shape)), tuple(shape))

    def input(self, shape):
        self.inputs.append(Value(self.name("x"), tuple(shape)))
        self.values.append(self.inputs[-1])
        return self.inputs[-1]

    def raw(self, operator, inputs, output_count=1, **attributes):
        """Adds a node whose outputs nothing else will pick up, and gives their names."""
        outputs = [self.name(operator.lower()) for _ in range(output_count)]
        names = [value.name if isinstance(value, Value) else value for value in inputs]
        self.nodes.append(helper.make_node(operator, names, outputs, outputs[0], **attributes))
        return outputs

    def add(self, operator, inputs, shape=None, **attributes):
        """Adds a node whose output has the given shape, or that of its inputs broadcast together."""
        if shape is None:
            shape = np.broadcast_shapes(*(value.shape for value in inputs if isinstance(value, Value)))
        self.values.append(Value(self.raw(operator, inputs, **attributes)[0], tuple(shape)))
        return self.values[-1]

    def earlier(self, accepts):
        candidates = [value for value in self.values if accepts(value)]
        return self.random.choice(candidates) if candidates else None

    def model(self, outputs):
        def declare(value, shape):
            return helper.make_tensor_value_info(value.name, TensorProto.FLOAT, shape)

        is_open = self.chance(30)
        inputs = [declare(value, [None] * value.rank if is_open else value.shape) for value in self.inputs]
        graph = helper.make_graph(self.nodes, "random", inputs, [declare(v, v.shape) for v in outputs], self.constants)
        return helper.make_model(graph, opset_imports=[helper.make_opsetid("", OPSET)], ir_version=10)
