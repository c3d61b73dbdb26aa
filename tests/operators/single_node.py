"""Models of one node, and the arrays to feed them."""

import zlib
from dataclasses import dataclass

import anylane
import numpy as np
import onnx
from onnx import helper, numpy_helper

MICROSOFT = "com.microsoft"


@dataclass(frozen=True)
class Fixed:
    """An input that is a constant of the model. A list of integers is one too; a bare array is fed at run time."""

    array: np.ndarray


def _generator(*key):
    return np.random.default_rng(zlib.crc32(repr(key).encode()))


def reals(*shape, low=-2.0, high=2.0, dtype=np.float32):
    return _generator(shape, low, high).uniform(low, high, shape).astype(dtype)


def integers(*shape, low, high, dtype=np.int64):
    """From `low` to `high`, both included."""
    return np.asarray(_generator(shape, low, high).integers(low, high, shape, dtype, endpoint=True))


def fixed(value, dtype=np.float32):
    return Fixed(np.asarray(value, dtype))


@dataclass
class Node:
    operator: str
    inputs: tuple
    attributes: dict
    opset: int
    output_count: int

    def __repr__(self):
        return f"{self.operator.removeprefix(MICROSOFT + '.')}-{self.opset}"

    def feeds(self):
        return {f"x{i}": value for i, value in enumerate(self.inputs) if isinstance(value, np.ndarray)}

    def model(self):
        domain, _, name = self.operator.rpartition(".")
        inputs = ["" if value is None else f"x{i}" for i, value in enumerate(self.inputs)]
        outputs = [f"y{i}" for i in range(self.output_count)]
        proto = helper.make_node(name, inputs, outputs, domain=domain)
        for key, value in self.attributes.items():
            kind = onnx.AttributeProto.INTS if isinstance(value, list) and not value else None
            proto.attribute.append(helper.make_attribute(key, value, attr_type=kind))
        declared = [
            helper.make_tensor_value_info(key, helper.np_dtype_to_tensor_dtype(array.dtype), array.shape)
            for key, array in self.feeds().items()
        ]
        constants = [
            numpy_helper.from_array(value.array, key)
            for key, value in zip(inputs, self.inputs, strict=True)
            if isinstance(value, Fixed)
        ]
        results = [helper.make_empty_tensor_value_info(key) for key in outputs]
        graph = helper.make_graph([proto], name, declared, results, constants)
        opsets = [helper.make_opsetid("", self.opset), helper.make_opsetid(MICROSOFT, 1)]
        return helper.make_model(graph, opset_imports=opsets, ir_version=10).SerializeToString()

    def run(self, device="cpu"):
        return list(anylane.load(self.model(), device, threads=1).run(self.feeds()).values())


def node(operator, *inputs, opset=21, outputs=1, **attributes):
    inputs = tuple(fixed(value, np.int64) if isinstance(value, list | int) else value for value in inputs)
    return Node(operator, inputs, attributes, opset, outputs)
