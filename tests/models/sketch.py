"""Writes ONNX networks without a framework. Each node runs as it is added, so that its weights can be calibrated."""

from dataclasses import dataclass

import numpy as np
from onnx import TensorProto, helper, numpy_helper

from bench import seeded
from bench.reference import oracle

OPSET = 20


@dataclass(frozen=True)
class Value:
    name: str
    array: np.ndarray  # for the calibration batch

    @property
    def channels(self):
        return self.array.shape[1]


def declare(name, array, shape=None):
    return helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(array.dtype), shape)


def serialize(nodes, inputs, outputs, constants):
    graph = helper.make_graph(nodes, "sketch", inputs, outputs, constants)
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", OPSET)], ir_version=9).SerializeToString()


class Sketch:
    """The batch is left open, so reshapes copy it with a 0."""

    def __init__(self, shape):
        self.input = Value("input", seeded.sample((4, *shape[1:]), seeded.CALIBRATION_SEED))
        self.nodes, self.constants = [], []
        self.draws = 0

    def noise(self, *shape):
        self.draws += 1
        return seeded.noise(shape, self.draws)

    def constant(self, value):
        array = np.asarray(value)
        array = array.astype(np.float32) if array.dtype == np.float64 else array
        self.constants.append(numpy_helper.from_array(array, f"constant_{len(self.constants)}"))
        return Value(self.constants[-1].name, array)

    def add(self, operator, *operands, results=1, **attributes):
        """Operands that are not values become constants, and None leaves one out."""
        values = [each if each is None or isinstance(each, Value) else self.constant(each) for each in operands]
        names = [f"{operator}_{len(self.nodes)}_{index}" for index in range(results)]
        node = helper.make_node(operator, [each.name if each else "" for each in values], names, names[0], **attributes)
        self.nodes.append(node)
        feeds = {each.name: each.array for each in values if each}
        inputs = [declare(name, array) for name, array in feeds.items()]
        arrays = oracle(serialize([node], inputs, map(helper.make_empty_tensor_value_info, names), [])).run(None, feeds)
        made = [Value(name, array) for name, array in zip(names, arrays, strict=True)]
        return made[0] if results == 1 else made

    def calibrated(self, operator, x, weights, mean, spread, **attributes):
        trial = self.add(operator, x, weights, **attributes).array
        del self.nodes[-1], self.constants[-1]
        values = trial.swapaxes(0, 1).reshape(trial.shape[1], -1)
        gain = np.float32(spread / np.sqrt(values.var(axis=1).mean()))
        bias = mean - gain * values.mean(axis=1) + 0.1 * self.noise(len(values))
        return self.add(operator, x, weights * gain, bias, **attributes)

    def convolve(self, x, channels, kernel=1, stride=1, groups=1, mean=seeded.ACTIVATION_MEAN, spread=1, **attributes):
        kernel = kernel if isinstance(kernel, tuple) else (kernel, kernel)
        attributes = attributes or {"pads": [side // 2 for side in kernel] * 2}
        weights = self.noise(channels, x.channels // groups, *kernel)
        return self.calibrated("Conv", x, weights, mean, spread, strides=[stride] * 2, group=groups, **attributes)

    def normalize(self, x):
        scale, bias = (mean + 0.1 * self.noise(x.channels) for mean in (1, seeded.ACTIVATION_MEAN))
        return self.add("BatchNormalization", x, scale, bias, x.array.mean((0, 2, 3)), x.array.var((0, 2, 3)) + 0.1)

    def project(self, x, features):
        """Along the last axis."""
        depth = x.array.shape[-1]
        product = self.add("MatMul", x, self.noise(depth, features) * depth**-0.5)
        return self.add("Add", product, 0.1 * self.noise(features))

    def finish(self, *outputs):
        declared = declare("input", self.input.array, ["batch", *self.input.array.shape[1:]])
        results = [helper.make_tensor_value_info(each.name, TensorProto.FLOAT, None) for each in outputs]
        return serialize(self.nodes, [declared], results, self.constants)
