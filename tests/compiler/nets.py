"""A terse way to write small ONNX networks, and to see what the compiler makes of them."""

from collections import Counter

import anylane
import numpy as np
import onnxruntime
from onnx import TensorProto, helper, numpy_helper


class Net:
    """`net.Relu(x)` adds a node and gives its output's name; arrays and numbers among its inputs become constants."""

    def __init__(self, opset=17):
        self.opset, self.nodes, self.constants, self.feeds = opset, [], [], {}
        self.random = np.random.default_rng(0)

    def input(self, *shape):
        name = f"input{len(self.feeds)}"
        self.feeds[name] = self.random.standard_normal(shape, np.float32)
        return name

    def weights(self, *shape):
        return self.random.standard_normal(shape, np.float32) / np.float32(np.sqrt(np.prod(shape[1:])))

    def conv(self, x, inputs, outputs, size=3, **attributes):
        attributes.setdefault("pads", [size // 2] * 4)
        return self.Conv(x, self.weights(outputs, inputs, size, size), self.weights(outputs), **attributes)

    def _name(self, value):
        if isinstance(value, str):
            return value
        array = np.asarray(value)
        array = array.astype(np.float32) if array.dtype == np.float64 else array
        self.constants.append(numpy_helper.from_array(array, f"constant{len(self.constants)}"))
        return self.constants[-1].name

    def __getattr__(self, operator):
        def add(*inputs, outputs=1, **attributes):
            names = [f"{operator}{len(self.nodes)}_{i}" for i in range(outputs)]
            self.nodes.append(helper.make_node(operator, [self._name(value) for value in inputs], names, **attributes))
            return names[0] if outputs == 1 else names

        return add

    def serialize(self, output):
        inputs = [helper.make_tensor_value_info(name, TensorProto.FLOAT, x.shape) for name, x in self.feeds.items()]
        outputs = [helper.make_tensor_value_info(output, TensorProto.FLOAT, None)]
        graph = helper.make_graph(self.nodes, "net", inputs, outputs, self.constants)
        return helper.make_model(
            graph, opset_imports=[helper.make_opsetid("", self.opset)], ir_version=8
        ).SerializeToString()

    def compile(self, output, device, precision=None):
        """Checks the result against ONNX Runtime's, and gives the session."""
        model = self.serialize(output)
        (expected,) = onnxruntime.InferenceSession(model).run(None, self.feeds)
        session = anylane.load(model, device=device, precision=precision).session(self.feeds)
        session.run()
        (actual,) = session.outputs().values()
        assert actual.shape == expected.shape
        assert np.linalg.norm(actual - expected) < (1e-2 if precision else 1e-4) * np.linalg.norm(expected)
        return session

    def steps(self, output, device):
        return Counter(step.primitive for step in self.compile(output, device).profile())
